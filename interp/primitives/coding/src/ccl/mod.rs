//! CCL, the register machine in which Lisp can write a codec. ccl.el compiles its programs.

mod maps;

use crate::charset::{self, Charset};
use lisp_text::encoding::{self, byte_to_char, push_char};
use lisp_vm::*;

state! {
    CCL_PROGRAMS: Value;
}

/// Where a program starts. Before that are its expansion factor, and where it goes at the end of its input.
const MAIN: usize = 2;
/// The register that takes a condition, or a second result.
const FLAG: usize = 7;

/// The index that was given to `name` in a list of (NAME . DEFINITION), oldest first.
fn index_in(registry: Value, name: Value) -> Option<usize> {
    registry.items().position(|entry| entry.car_safe() == name)
}

fn register(vm: &mut Vm, registry: Value, name: Symbol, definition: Value) -> (Value, usize) {
    if let Some((entry, index)) = registry.assq(name).zip(index_in(registry, name.into())) {
        entry.set_cdr(vm, definition);
        return (registry, index);
    }
    let entry = vm.cons(name, definition);
    (vm.appended(registry, entry), registry.items().count())
}

#[primitive("register-ccl-program")]
fn register_program(vm: &mut Vm, name: Symbol, program: Value) -> Result<usize> {
    program.non_nil().map(|program| vm.check::<Vector>(program)).transpose()?;
    let programs = CCL_PROGRAMS.get(vm);
    let (programs, index) = register(vm, programs, name, program);
    CCL_PROGRAMS.set(vm, programs);
    put!(vm, name, "ccl-program-idx", index);
    Ok(index)
}

#[primitive("register-code-conversion-map")]
fn register_map(vm: &mut Vm, name: Symbol, map: Vector) -> Result<usize> {
    let known = var!(vm, "code-conversion-map-vector");
    let known = vm.check::<Vector>(known)?.slots();
    let maps = vm.list_of(known.iter().take_while(|entry| entry.is_cons()));
    let (maps, index) = register(vm, maps, name, map.into());
    let entries: Rooted<Value> =
        maps.items().chain(std::iter::repeat(NIL)).take(known.len().max(index + 1)).collect();
    set_var!(vm, "code-conversion-map-vector", vm.vector(&entries))?;
    put!(vm, name, "code-conversion-map", map);
    put!(vm, name, "code-conversion-map-id", index);
    Ok(index)
}

/// The words of a program, with the names in it replaced by their numbers.
fn words(vm: &mut Vm, program: Value) -> Option<Vec<i32>> {
    let program = CCL_PROGRAMS.get(vm).assq(program).map_or(program, Cons::cdr).as_vector()?;
    let number = |word: Value| {
        let resolved = match word.as_cons() {
            Some(pair) => pair.car().as_symbol()?.get(vm, pair.cdr()),
            None if word.is_symbol() => get!(vm, word, "translation-table-id")
                .or(get!(vm, word, "code-conversion-map-id"))
                .or(get!(vm, word, "ccl-program-idx")),
            None => word,
        };
        i32::try_from(resolved.as_fixnum()?).ok()
    };
    program.slots().iter().map(number).collect::<Option<Vec<_>>>().filter(|words| words.len() > MAIN)
}

#[primitive("ccl-program-p")]
fn is_program(vm: &mut Vm, object: Value) -> bool {
    let is_word = |word: Value| {
        word.as_fixnum().is_some() || word.is_symbol() || word.is_cons() && word.car_safe().is_symbol()
    };
    match object.as_vector() {
        Some(words) => words.slots().len() > MAIN && words.slots().iter().all(is_word),
        None => CCL_PROGRAMS.get(vm).assq(object).is_some(),
    }
}

enum Halt {
    Finished,
    NeedsInput,
    Invalid,
}

type Step<T = ()> = std::result::Result<T, Halt>;

struct Machine<'a> {
    code: Vec<i32>,
    at: usize,
    /// The programs that called this one, and where they go on.
    callers: Vec<(Vec<i32>, usize)>,
    registers: [i32; 8],
    input: &'a [u32],
    /// Whether more input may come in a later run.
    is_partial: bool,
    output: Vec<u32>,
    /// Whether it runs a program that it found in a set of maps.
    is_mapping: bool,
}

impl Machine<'_> {
    fn word(&self, offset: usize) -> Step<i32> {
        self.code.get(self.at.wrapping_add(offset)).copied().ok_or(Halt::Invalid)
    }

    fn fetch(&mut self) -> Step<i32> {
        self.word(0).inspect(|_| self.at += 1)
    }

    fn write(&mut self, char: i32) {
        self.output.push(char as u32);
    }

    /// Writes the text at `offset`: a character a word if it is marked so, and else three bytes a word.
    fn write_text(&mut self, offset: usize, len: usize) -> Step {
        let is_wide = self.word(offset)? & 0x100_0000 != 0;
        for index in 0..len {
            let char = if is_wide {
                self.word(offset + index)? & 0xFF_FFFF
            } else {
                self.word(offset + index / 3)? >> (16 - index % 3 * 8) & 0xFF
            };
            self.write(char);
        }
        Ok(())
    }

    fn read(&mut self, register: usize) -> Step {
        let (&char, rest) = self.input.split_first().ok_or(Halt::NeedsInput)?;
        (self.registers[register], self.input) = (char as i32, rest);
        Ok(())
    }

    fn compute(&mut self, operator: i32, a: i32, b: i32) -> Step<i32> {
        let (result, second) = match operator {
            0x00 => (a.wrapping_add(b), None),
            0x01 => (a.wrapping_sub(b), None),
            0x02 => (a.wrapping_mul(b), None),
            0x03 | 0x04 | 0x0C if b == 0 => return Err(Halt::Invalid),
            0x03 => (a.wrapping_div(b), None),
            0x04 => (a.wrapping_rem(b), None),
            0x05 => (a & b, None),
            0x06 => (a | b, None),
            0x07 => (a ^ b, None),
            0x08 => (a.checked_shl(b as u32).unwrap_or(0), None),
            0x09 => (a >> b.clamp(0, 31), None),
            0x0A => (a << 8 | b, None),
            0x0B => (a >> 8, Some(a & 0xFF)),
            0x0C => (a.wrapping_div(b), Some(a.wrapping_rem(b))),
            0x10..=0x15 => {
                ([a < b, a > b, a == b, a <= b, a >= b, a != b][operator as usize - 0x10].into(), None)
            }
            // From Shift-JIS to a row and a cell, and back.
            0x16 => {
                let (lead, trail) = (a & 0xFF, b & 0xFF);
                let row = 2 * (lead - if lead < 0xE0 { 0x70 } else { 0xB0 }) - i32::from(trail < 0x9F);
                (row, Some(trail - if trail >= 0x9F { 0x7E } else { 0x1F + i32::from(trail >= 0x7F) }))
            }
            0x17 => {
                let (row, cell) = (a & 0xFF, b & 0xFF);
                let shift = if row % 2 == 0 { 0x7E } else { 0x1F + i32::from(cell >= 0x60) };
                ((row + 1) / 2 + if row < 0x5F { 0x70 } else { 0xB0 }, Some(cell + shift))
            }
            _ => return Err(Halt::Invalid),
        };
        self.registers[FLAG] = second.unwrap_or(self.registers[FLAG]);
        Ok(result)
    }

    /// The character whose charset and code are in two registers.
    fn char_in(&self, vm: &mut Vm, charset: usize, code: usize) -> Step<u32> {
        let (id, code) = (self.registers[charset] as usize, self.registers[code] as u32);
        let charset = charset::by_priority(vm).find(|charset| charset.id() == id);
        if id == 0 {
            Ok(code)
        } else {
            charset.and_then(|charset| charset.decode(vm, code)).ok_or(Halt::Invalid)
        }
    }

    fn put_char(&mut self, vm: &mut Vm, char: u32, charset: usize, code: usize) {
        let found = charset::by_priority(vm).find_map(|set: Charset| Some((set.id(), set.encode(vm, char)?)));
        let (id, point) = found.unwrap_or((0, char));
        (self.registers[charset], self.registers[code]) = (id as i32, point as i32);
    }

    fn enter(&mut self, vm: &mut Vm, callee: Value) -> Step {
        const DEEPEST: usize = 256;
        let code = words(vm, callee).filter(|_| self.callers.len() < DEEPEST).ok_or(Halt::Invalid)?;
        self.callers.push((std::mem::replace(&mut self.code, code), std::mem::replace(&mut self.at, MAIN)));
        Ok(())
    }

    /// The instructions on characters, translation tables, maps and hash tables.
    fn extended(&mut self, vm: &mut Vm, command: i32, [code, charset, third]: [usize; 3]) -> Step {
        let table = |tables: Value, index: i32| {
            Ok(tables
                .as_vector()
                .and_then(|tables| tables.slots().iter().nth(index as usize))
                .ok_or(Halt::Invalid)?
                .cdr_safe())
        };
        match command {
            0x00 => {
                self.read(code).map(|()| self.put_char(vm, self.registers[code] as u32, charset, code))?
            }
            0x01 => self.output.push(self.char_in(vm, charset, code)?),
            0x02 | 0x03 => {
                let (index, char) = (
                    if command == 2 { self.registers[third] } else { self.fetch()? },
                    self.char_in(vm, charset, code)?,
                );
                let table = CharTable::of(table(var!(vm, "translation-table-vector"), index)?)
                    .filter(|_| char <= encoding::MAX_CHAR);
                self.put_char(
                    vm,
                    table.and_then(|table| table.get(char).as_char()).unwrap_or(char),
                    charset,
                    code,
                );
            }
            0x10 => self.map_first(vm, code, charset)?,
            0x11 => self.map_through(vm, code, charset)?,
            0x12 => self.map_single(vm, code, charset)?,
            0x13 | 0x14 => {
                let table = table(var!(vm, "translation-hash-table-vector"), self.fetch()?)?
                    .as_hash_table()
                    .ok_or(Halt::Invalid)?;
                let key = if command == 0x13 {
                    self.registers[charset].into()
                } else {
                    self.char_in(vm, charset, code)?.into()
                };
                let found = table.get(vm, Value::fixnum(key)).ok().flatten().and_then(Value::as_fixnum);
                match found {
                    Some(char) if command == 0x13 => {
                        let unicode = quote!(vm, "unicode");
                        self.registers[charset] = charset::find(vm, unicode).map_or(0, Charset::id) as i32;
                        self.registers[code] = char as i32;
                    }
                    Some(number) => self.registers[charset] = number as i32,
                    None => {}
                }
                self.registers[FLAG] = found.is_some().into();
            }
            _ => return Err(Halt::Invalid),
        }
        Ok(())
    }

    /// Runs one instruction. Its low five bits are the operation, the next three a register, and the rest an
    /// operand: a constant, a distance to jump, or two more registers and an operator.
    fn step(&mut self, vm: &mut Vm) -> Step {
        let word = self.fetch()?;
        let (operation, operand) = (word & 0x1F, word >> 8);
        let [own, second, third] = [word >> 5, operand, operand >> 3].map(|bits| bits as usize & 7);
        let (value, operator, count) = (self.registers[own], operand >> 6, operand.max(0) as usize);
        let target = self.at.wrapping_add_signed(operand as isize);
        let within = |index: i32, len: usize| usize::try_from(index).ok().filter(|&index| index < len);
        match operation {
            0x00 => self.registers[own] = self.registers[second],
            0x01 => self.registers[own] = operand,
            0x02 => self.registers[own] = self.fetch()?,
            0x03 => {
                if let Some(index) = within(self.registers[second], count >> 3) {
                    self.registers[own] = self.word(index)?;
                }
                self.at += count >> 3;
            }
            0x04 => self.at = target,
            0x05 => self.at = if value == 0 { target } else { self.at },
            0x06 | 0x08 => {
                self.write(if operation == 0x06 { value } else { self.word(0)? });
                self.at = target;
            }
            // These three go on to the read-and-jump that follows them.
            0x07 => self.write(value),
            0x09 => self.fetch().map(|char| self.write(char))?,
            0x0B => {
                let len = self.fetch()?.max(0) as usize;
                within(value, len).map_or(Ok(()), |index| self.word(index).map(|char| self.write(char)))?;
                self.at += len;
            }
            0x0A => self.write_text(1, self.word(0)? as usize).map(|()| self.at = target)?,
            0x0C => self.read(own).map(|()| self.at = target)?,
            0x0D | 0x10 => {
                if operation == 0x10 {
                    self.read(own)?;
                }
                self.at = self.at.wrapping_add_signed(
                    self.word(within(self.registers[own], count).unwrap_or(count))? as isize,
                );
            }
            0x0E => self.read(own)?,
            0x0F | 0x12 => {
                let right = if operation == 0x0F { self.fetch()? } else { self.registers[third] };
                self.compute(operator, self.registers[second], right).map(|char| self.write(char))?;
            }
            0x11 => self.write(value),
            0x13 => {
                let index = if own == 0 { operand } else { self.fetch()? };
                let callee = CCL_PROGRAMS.get(vm).nth(index as usize).cdr_safe();
                self.enter(vm, callee)?;
            }
            0x14 if own == 0 => self.write(operand),
            0x14 => self.write_text(0, count).map(|()| self.at += count.div_ceil(3))?,
            0x15 => {
                within(value, count).map_or(Ok(()), |index| self.word(index).map(|char| self.write(char)))?;
                self.at += count;
            }
            0x16 => (self.code, self.at) = self.callers.pop().ok_or(Halt::Finished)?,
            0x17..=0x1A => {
                let (left, right) = match operation {
                    0x17 => (value, self.fetch()?),
                    0x18 => (value, self.registers[second]),
                    0x19 => (self.registers[second], self.fetch()?),
                    _ => (self.registers[second], self.registers[third]),
                };
                self.registers[own] = self.compute(operator, left, right)?;
            }
            0x1B..=0x1E => {
                if operation >= 0x1D {
                    self.read(own)?;
                }
                let (operator, right) = (self.fetch()?, self.fetch()?);
                let right = if operation % 2 == 1 { right } else { self.registers[right as usize & 7] };
                self.registers[FLAG] = self.compute(operator, self.registers[own], right)?;
                self.at = if self.registers[FLAG] == 0 { target } else { self.at };
            }
            _ => self.extended(vm, operator, [own, second, third])?,
        }
        Ok(())
    }

    fn run(&mut self, vm: &mut Vm) -> Result<()> {
        let mut has_ended = false;
        loop {
            let start = self.at;
            match self.step(vm) {
                Ok(()) => vm.check_room(self.output.len(), 8)?,
                Err(Halt::Invalid) => bail!(vm, "Error in CCL program at {}th code", start + 1),
                Err(Halt::NeedsInput) if !self.is_partial && !has_ended => {
                    has_ended = self.callers.is_empty();
                    self.registers[self.code[start] as usize >> 5 & 7] = -1;
                    self.at = self.code[1] as usize;
                }
                Err(_) => {
                    self.at = start;
                    return Ok(());
                }
            }
        }
    }
}

fn machine<'a>(vm: &mut Vm, program: Value, input: &'a [u32]) -> Result<Machine<'a>> {
    let Some(code) = words(vm, program) else { bail!(vm, "Invalid CCL program") };
    Ok(Machine {
        code,
        at: MAIN,
        callers: Vec::new(),
        registers: [0; 8],
        input,
        is_partial: false,
        output: Vec::new(),
        is_mapping: false,
    })
}

/// What a coding system's program writes for `input`.
pub(crate) fn convert(vm: &mut Vm, program: Value, input: &[u32]) -> Result<Vec<u32>> {
    let mut machine = machine(vm, program, input)?;
    machine.run(vm).map(|()| machine.output)
}

/// Runs a machine with its registers, and then perhaps its place, kept in a vector.
fn run_with_status(vm: &mut Vm, machine: &mut Machine, status: Vector, len: usize) -> Result<()> {
    let slots = status.slots();
    if slots.len() != len {
        bail!(vm, "Length of vector {} is not {len}", if len == 8 { "REGISTERS" } else { "STATUS" });
    }
    machine.registers = std::array::from_fn(|index| slots.get(index).as_fixnum().unwrap_or(0) as i32);
    machine.at = slots
        .iter()
        .nth(8)
        .and_then(Value::as_natural)
        .filter(|at| (MAIN..machine.code.len()).contains(at))
        .unwrap_or(MAIN);
    machine.run(vm)?;
    for (index, number) in machine.registers.into_iter().chain([machine.at as i32]).take(len).enumerate() {
        slots.set(vm, index, Value::fixnum(number.into()));
    }
    Ok(())
}

#[primitive("ccl-execute")]
fn execute(vm: &mut Vm, program: Value, registers: Value) -> Result<()> {
    let (mut machine, registers) = (machine(vm, program, &[])?, vm.check(registers)?);
    run_with_status(vm, &mut machine, registers, 8)
}

#[primitive("ccl-execute-on-string")]
fn execute_on_string(
    vm: &mut Vm,
    program: Value,
    status: Value,
    string: Value,
    is_partial: bool,
    is_unibyte: bool,
) -> Result<LispString> {
    let (machine, status) = (machine(vm, program, &[])?, vm.check(status)?);
    let input: Vec<u32> = vm.check::<LispString>(string)?.chars(vm).collect();
    let mut machine = Machine { is_partial, input: &input, ..machine };
    run_with_status(vm, &mut machine, status, 9)?;
    let bytes = if is_unibyte {
        machine.output.iter().map(|&char| char as u8).collect()
    } else {
        text_of(&machine.output)
    };
    Ok(vm.string_of_bytes(&bytes, !is_unibyte))
}

pub(crate) fn text_of(chars: &[u32]) -> Vec<u8> {
    let mut text = Vec::new();
    for &char in chars {
        push_char(&mut text, if char <= encoding::MAX_CHAR { char } else { byte_to_char(char as u8) });
    }
    text
}
