//! From source to instructions, in one pass. Variables and then temporaries take slots as a stack would.

use crate::heap::Heap;
use crate::interpreter::{Instruction, Opcode};
use tracer::Slot;

type Result<T> = std::result::Result<T, String>;

const MAX_NESTING: usize = 200;
const MAX_SLOTS: Slot = 4096;
const KEYWORDS: [&str; 6] = ["fn", "let", "if", "else", "while", "return"];
const BUILT_INS: [(&str, Opcode); 4] = [
    ("print", Opcode::Print),
    ("sqrt", Opcode::SquareRoot),
    ("array", Opcode::NewArray),
    ("len", Opcode::Length),
];

/// Each with its precedence. `>` and `>=` swap their operands.
const OPERATORS: [(&str, u8, Opcode); 11] = [
    ("==", 1, Opcode::Equal),
    ("!=", 1, Opcode::NotEqual),
    ("<", 1, Opcode::Less),
    (">", 1, Opcode::Less),
    ("<=", 1, Opcode::AtMost),
    (">=", 1, Opcode::AtMost),
    ("+", 2, Opcode::Add),
    ("-", 2, Opcode::Subtract),
    ("*", 3, Opcode::Multiply),
    ("/", 3, Opcode::Divide),
    ("%", 3, Opcode::Remainder),
];

#[derive(Default)]
pub struct Function {
    pub instructions: Vec<Instruction>,
    pub lines: Vec<u32>,
    pub parameters: Slot,
    pub frame_size: Slot,
}

struct Compiler<'a> {
    tokens: Vec<(&'a str, u32)>,
    next: usize,
    heap: &'a mut Heap,
    /// The names of the functions from number one on.
    names: Vec<&'a str>,
    finished: Vec<Function>,
    function: Function,
    /// By slot.
    variables: Vec<&'a str>,
    free_slot: Slot,
    nesting: usize,
}

/// The top level of the program, and then its functions.
pub fn compile(source: &str, heap: &mut Heap) -> Result<Vec<Function>> {
    let tokens = crate::lexer::tokens(source);
    let names = tokens.windows(2).filter(|pair| pair[0].0 == "fn").map(|pair| pair[1].0).collect();
    let (finished, function, variables, next, free_slot, nesting) = Default::default();
    let mut compiler =
        Compiler { tokens, next, heap, names, finished, function, variables, free_slot, nesting };
    while !compiler.peek().is_empty() {
        if compiler.accept("fn") { compiler.definition()? } else { compiler.statement()? }
    }
    compiler.return_zero()?;
    let functions: Vec<Function> = [compiler.function].into_iter().chain(compiler.finished).collect();
    for (call, line) in
        functions.iter().flat_map(|function| function.instructions.iter().zip(&function.lines))
    {
        if matches!(call.opcode, Opcode::Call(callee) if functions[callee].parameters != call.b - call.a) {
            return Err(format!("line {line}: wrong number of arguments"));
        }
    }
    Ok(functions)
}

impl<'a> Compiler<'a> {
    fn definition(&mut self) -> Result<()> {
        let name = self.name()?;
        if self.names[..self.finished.len()].contains(&name) || BUILT_INS.iter().any(|other| other.0 == name)
        {
            return self.error(&format!("`{name}` is defined already"));
        }
        let outer = (std::mem::take(&mut self.function), std::mem::take(&mut self.variables));
        self.free_slot = 0;
        self.list(|compiler| {
            let parameter = compiler.name()?;
            compiler.variables.push(parameter);
            compiler.temporary().map(drop)
        })?;
        self.function.parameters = self.free_slot;
        self.block()?;
        self.return_zero()?;
        self.finished.push(std::mem::replace(&mut self.function, outer.0));
        self.variables = outer.1;
        Ok(())
    }

    fn return_zero(&mut self) -> Result<()> {
        let zero = self.compute(Opcode::Constant(0), 0, 0, self.free_slot)?;
        self.emit(Opcode::Return, zero, 0, 0);
        Ok(())
    }

    fn block(&mut self) -> Result<()> {
        self.expect("{")?;
        let outer = self.variables.len();
        while !self.accept("}") {
            self.nested(Self::statement)?;
        }
        self.variables.truncate(outer);
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        self.free_slot = self.variables.len() as Slot;
        if self.accept("if") {
            let branch = self.condition()?;
            self.block()?;
            if !self.accept("else") {
                self.land(branch, Opcode::JumpIfZero);
                return Ok(());
            }
            let skip = self.emit(Opcode::Jump(0), 0, 0, 0);
            self.land(branch, Opcode::JumpIfZero);
            if self.peek() == "if" {
                self.nested(Self::statement)?
            } else {
                self.block()?
            }
            self.land(skip, Opcode::Jump);
            return Ok(());
        }
        if self.accept("while") {
            let (head, branch) = (self.here(), self.condition()?);
            self.block()?;
            self.emit(Opcode::Loop(head as i32 - self.here() as i32), 0, 0, 0);
            self.land(branch, Opcode::JumpIfZero);
            return Ok(());
        }
        if self.accept("let") {
            let name = self.name()?;
            self.expect("=")?;
            self.argument()?;
            self.variables.push(name);
        } else if self.accept("return") {
            let value = self.expression(0)?;
            self.emit(Opcode::Return, value, 0, 0);
        } else {
            self.assignment_or_expression()?;
        }
        self.expect(";")
    }

    fn assignment_or_expression(&mut self) -> Result<()> {
        let (start, target) = (self.here(), self.expression(0)?);
        if !self.accept("=") {
            return Ok(());
        }
        if self.here() == start {
            let value = self.expression(0)?;
            self.emit(Opcode::Move, value, 0, target);
            return Ok(());
        }
        // What was compiled as a load turns out to be a store, which needs the operands a while longer.
        let Some(load) = self.function.instructions.pop_if(|last| last.opcode == Opcode::Load) else {
            return self.error("only a variable or an element can be assigned to");
        };
        self.function.lines.pop();
        self.free_slot = self.free_slot.max(load.a + 1).max(load.b + 1);
        let value = self.expression(0)?;
        self.emit(Opcode::Store, load.a, load.b, value);
        Ok(())
    }

    /// Returns the branch that is taken if the condition is false.
    fn condition(&mut self) -> Result<usize> {
        let value = self.expression(0)?;
        Ok(self.emit(Opcode::JumpIfZero(0), value, 0, 0))
    }

    /// Makes a jump come here.
    fn land(&mut self, jump: usize, opcode: fn(i32) -> Opcode) {
        self.function.instructions[jump].opcode = opcode((self.here() - jump) as i32);
    }

    /// Compiles operators that bind more tightly than `floor`, and returns the slot of the value.
    fn expression(&mut self, floor: u8) -> Result<Slot> {
        let (base, mut left) = (self.free_slot, self.nested(Self::operand)?);
        while let Some(&(text, precedence, opcode)) =
            OPERATORS.iter().find(|operator| operator.0 == self.peek() && operator.1 > floor)
        {
            self.take();
            let right = self.expression(precedence)?;
            let (a, b) = if text.starts_with('>') { (right, left) } else { (left, right) };
            left = self.compute(opcode, a, b, base)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Slot> {
        let base = self.free_slot;
        let mut value = if self.accept("-") {
            let minus_one = self.compute(Opcode::Constant(-2i64 as u64), 0, 0, base)?;
            let operand = self.nested(Self::operand)?;
            self.compute(Opcode::Multiply, operand, minus_one, base)?
        } else if self.accept("(") {
            let value = self.expression(0)?;
            self.expect(")").map(|()| value)?
        } else if self.peek().starts_with(|first: char| first.is_ascii_digit()) {
            let bits = self.number()?;
            self.compute(Opcode::Constant(bits), 0, 0, base)?
        } else {
            self.variable_or_call()?
        };
        while self.accept("[") {
            let index = self.expression(0)?;
            self.expect("]")?;
            value = self.compute(Opcode::Load, value, index, base)?;
        }
        Ok(value)
    }

    fn number(&mut self) -> Result<u64> {
        let text = self.take();
        let bits = if text.contains('.') {
            text.parse().ok().map(|number| self.heap.float(number))
        } else {
            text.parse::<i64>().ok().and_then(|number| number.checked_mul(2)).map(|bits| bits as u64)
        };
        bits.map_or_else(|| self.error(&format!("`{text}` is not a number in range")), Ok)
    }

    fn variable_or_call(&mut self) -> Result<Slot> {
        let (name, first) = (self.name()?, self.free_slot);
        if self.peek() != "(" {
            let slot = self.variables.iter().rposition(|&variable| variable == name);
            return slot
                .map_or_else(|| self.error(&format!("no variable `{name}`")), |slot| Ok(slot as Slot));
        }
        self.list(Self::argument)?;
        let built_in = BUILT_INS.iter().find(|built_in| built_in.0 == name);
        let opcode = match (built_in, self.names.iter().position(|&other| other == name)) {
            (Some(_), _) if self.free_slot != first + 1 => return self.error("wrong number of arguments"),
            (Some(&(_, opcode)), _) => opcode,
            (None, Some(index)) => Opcode::Call(index + 1),
            (None, None) => return self.error(&format!("no function `{name}`")),
        };
        self.compute(opcode, first, self.free_slot, first)
    }

    /// Compiles an expression into the next free slot.
    fn argument(&mut self) -> Result<()> {
        let (slot, value) = (self.free_slot, self.expression(0)?);
        if value != slot {
            self.compute(Opcode::Move, value, 0, slot)?;
        }
        Ok(())
    }

    fn list(&mut self, item: fn(&mut Self) -> Result<()>) -> Result<()> {
        self.expect("(")?;
        while !self.accept(")") {
            item(self)?;
            if self.peek() != ")" {
                self.expect(",")?;
            }
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return self.error("nested too deeply");
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    /// Frees the temporaries from `result` on, and computes into that one.
    fn compute(&mut self, opcode: Opcode, a: Slot, b: Slot, result: Slot) -> Result<Slot> {
        self.free_slot = result;
        self.emit(opcode, a, b, result);
        self.temporary()
    }

    fn temporary(&mut self) -> Result<Slot> {
        if self.free_slot == MAX_SLOTS {
            return self.error("too many variables");
        }
        self.free_slot += 1;
        self.function.frame_size = self.function.frame_size.max(self.free_slot);
        Ok(self.free_slot - 1)
    }

    fn emit(&mut self, opcode: Opcode, a: Slot, b: Slot, c: Slot) -> usize {
        self.function.lines.push(self.line());
        self.function.instructions.push(Instruction { opcode, a, b, c });
        self.here() - 1
    }

    fn here(&self) -> usize {
        self.function.instructions.len()
    }

    fn peek(&self) -> &'a str {
        self.tokens[self.next].0
    }

    fn take(&mut self) -> &'a str {
        self.next += 1;
        self.tokens[self.next - 1].0
    }

    fn accept(&mut self, token: &str) -> bool {
        self.peek() == token && self.take() == token
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { self.error(&format!("expected `{token}`")) }
    }

    fn name(&mut self) -> Result<&'a str> {
        let is_name = self.peek().starts_with(|first: char| first.is_alphabetic() || first == '_');
        if is_name && !KEYWORDS.contains(&self.peek()) {
            Ok(self.take())
        } else {
            self.error("expected a name")
        }
    }

    /// That of the last token taken.
    fn line(&self) -> u32 {
        self.tokens[self.next.saturating_sub(1)].1
    }

    fn error<T>(&self, message: &str) -> Result<T> {
        Err(format!("line {}: {message}", self.line()))
    }
}
