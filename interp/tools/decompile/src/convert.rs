//! Finds the bytecode in forms and constants, and takes each function through the stages.

use crate::expr::{Expr, Kind, Role, Signature, Storage, Var, Variables};
use crate::file::{CompiledFile, as_byte_code, byte_code_call, parts_of};
use crate::{Reason, TOO_DEEP, TOO_LARGE, lift, scope, simplify, structure};

use lisp_vm::bytecode::lap::{Arity, Op};
use lisp_vm::{Closure, Leaf, NIL, T, Value, Vm, quote, sym};

/// Jumps reach no further than this many bytes.
const MOST_OPERATIONS: usize = 1 << 16;
const MOST_HEIGHT: usize = 5000;

pub struct Converter<'a> {
    pub vm: &'a mut Vm,
    pub variables: Variables,
    /// The function that is being defined, if it has a name.
    pub defining: Option<Value>,
    file: Option<CompiledFile<'a>>,
    /// Shared objects are converted once for each use, which must not get out of hand.
    budget: usize,
}

impl Expr {
    /// The function that it calls by name, and the arguments.
    pub fn callee<'a>(&self, vm: &'a Leaf) -> (&'a str, &[Expr]) {
        match (&self.kind, &self.parts[..]) {
            (Kind::Call("funcall"), [function, arguments @ ..]) => {
                (function.as_constant().map_or("", |name| name.symbol_name(vm)), arguments)
            }
            (Kind::Call(name), arguments) => (name, arguments),
            _ => ("", &[]),
        }
    }
}

/// Splits the `(fn ...)` line from a doc string.
fn split_usage(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once("\n\n") {
        Some((text, usage)) if usage.starts_with("(fn") && usage.ends_with(')') => (text, Some(usage)),
        _ => (text, None),
    }
}

/// The names in a `(fn ...)` line, as far as they are plain and fit the arity.
fn names_in(usage: &str, arity: Arity) -> impl Iterator<Item = String> {
    let is_plain = |word: &&str| {
        word.starts_with(|first: char| first.is_ascii_uppercase())
            && word.chars().all(|char| char.is_ascii_alphanumeric() || "-*".contains(char))
    };
    let words = usage.trim_end_matches(')').split_whitespace().skip(1);
    let words = words.filter(|word| !["&optional", "&rest"].contains(word));
    let named = (arity.required + arity.optional) as usize;
    let count = named + usize::from(arity.rest && words.clone().count() == named + 1);
    words.take(count).map(move |word| if is_plain(&word) { word.to_lowercase() } else { String::new() })
}

impl<'a> Converter<'a> {
    pub fn new(vm: &'a mut Vm, file: Option<CompiledFile<'a>>, budget: usize) -> Converter<'a> {
        Converter { vm, variables: Variables::default(), defining: None, file, budget }
    }

    fn spend(&mut self, steps: usize) -> Result<(), Reason> {
        self.budget = self.budget.checked_sub(steps).ok_or(TOO_LARGE)?;
        if self.vm.native_stack_is_full() { Err(TOO_DEEP) } else { Ok(()) }
    }

    pub fn top_level(&mut self, form: Value) -> Result<Expr, Reason> {
        (self.variables, self.defining) = Default::default();
        let mut expr = self.form(form, 0)?;
        crate::captures::restore_variables(&mut expr, &mut self.variables);
        Ok(expr)
    }

    /// A form that the compiler has left as Lisp, though there may be bytecode in it.
    fn form(&mut self, form: Value, depth: usize) -> Result<Expr, Reason> {
        self.spend(1)?;
        if let Some(code) = byte_code_call(self.vm, form) {
            return self.function(code, None, &[], false).map(|(_, body)| body);
        }
        let (head, mut tails) = (form.car_safe(), form.tails());
        let items: Vec<Value> = tails.by_ref().map(|tail| tail.car()).collect();
        match items[..] {
            _ if depth > MOST_HEIGHT => Err(TOO_DEEP),
            _ if form.is_symbol() => Ok(Kind::Source(form).of([])),
            [_, object] if head == sym::QUOTE || head == sym::FUNCTION && object.is_closure() => {
                self.constant(object, 0)
            }
            [_, ..] if tails.end().is_nil() => {
                let parts = items.iter().map(|&item| self.form(item, depth + 1));
                let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
                if !head.is_symbol() {
                    return Ok(Kind::List.of(parts));
                }
                parts[0] = Expr::constant(head);
                Ok(Kind::Call("funcall").of(parts))
            }
            _ => self
                .constant(form, 0)
                .map(|expr| expr.as_constant().map_or(expr, |_| Kind::Source(form).of([]))),
        }
    }

    /// The text of a doc string, or of a reference to one.
    fn documentation(&mut self, slot: Value) -> Option<String> {
        let text = match self.file {
            _ if !slot.is_cons() => slot,
            Some(file) => file.documentation(self.vm, slot)?,
            None => {
                let fetch =
                    |vm: &mut Vm| vm.handling(T, |vm| lisp_notation::fetch_documentation(vm, slot, true));
                self.vm.with_collector_paused(fetch).ok()?.ok()?
            }
        };
        text.as_string().map(|text| text.to_text())
    }

    /// Code that gives `value`, which must be built if it holds bytecode or refers to the file.
    fn constant(&mut self, value: Value, depth: usize) -> Result<Expr, Reason> {
        let name = self.file.map(|file| file.name);
        let (mut size, mut is_plain) = (0, true);
        for part in parts_of(value) {
            size += 1;
            if Some(part) == name || as_byte_code(part).is_some() {
                is_plain = false;
                break;
            }
        }
        self.spend(size)?;
        let (builder, items): (_, Vec<Value>) = match value.kind() {
            _ if is_plain => return Ok(Expr::constant(value)),
            _ if depth > MOST_HEIGHT => return Err(TOO_DEEP),
            _ if Some(value) == name => return Ok(Kind::Source(quote!(self.vm, "load-file-name")).of([])),
            lisp_vm::Kind::Closure(closure) if !closure.is_interpreted() => {
                return self.lambda(closure, Vec::new(), false);
            }
            lisp_vm::Kind::Cons(_) if value.cdr_safe().is_fixnum() && Some(value.car_safe()) == name => {
                return Ok(self
                    .documentation(value)
                    .map(|text| Kind::Documentation(text).of([]))
                    .unwrap_or_default());
            }
            lisp_vm::Kind::Cons(cons) => {
                let mut tails = value.tails();
                let items = tails.by_ref().map(|tail| tail.car()).collect();
                if tails.end().is_nil() { ("list", items) } else { ("cons", vec![cons.car(), cons.cdr()]) }
            }
            lisp_vm::Kind::Vector(vector) => ("vector", vector.slots().iter().collect()),
            lisp_vm::Kind::Record(record) => ("record", record.slots().iter().collect()),
            _ => return Err("a table or a string holds bytecode"),
        };
        let parts = items.into_iter().map(|item| self.constant(item, depth + 1));
        parts.collect::<Result<Vec<_>, _>>().map(|parts| Kind::Call(builder).of(parts))
    }

    /// A function, with the values that it captures. If `with_origins`, its forms say which byte they are from.
    pub fn lambda(
        &mut self,
        closure: Closure,
        values: Vec<Expr>,
        with_origins: bool,
    ) -> Result<Expr, Reason> {
        let slot = |index: usize| closure.slots().try_get(index);
        let about = slot(Closure::DOCUMENTATION).unwrap_or(NIL);
        let text = self.documentation(about).unwrap_or_default();
        let (text, usage) = split_usage(&text);
        let copies: Vec<Var> = values.iter().map(|_| self.variables.add(Role::Parameter)).collect();
        let is_oclosure = about.is_symbol() && about.is_non_nil();
        let captured = if is_oclosure {
            values.iter().map(|_| self.variables.add(Role::Parameter)).collect()
        } else {
            copies.clone()
        };
        let (mut signature, body) = self.function(closure, usage, &captured, with_origins)?;
        let documentation =
            if text.is_empty() { Expr::default() } else { Kind::Documentation(text.into()).of([]) };
        let interactive = slot(Closure::INTERACTIVE).map(|form| self.interactive(form)).transpose()?;
        let mut parts = vec![documentation, interactive.unwrap_or_default()];
        if is_oclosure {
            parts.extend(copies.iter().copied().map(Expr::get));
            signature.oclosure = Some((about, captured));
        }
        parts.push(body);
        Ok(Expr::bind(
            copies.into_iter().map(Storage::Local).zip(values),
            Kind::Lambda(Box::new(signature)).of(parts),
        ))
    }

    /// The slot holds a form, or a vector of that and the command's modes.
    fn interactive(&mut self, slot: Value) -> Result<Expr, Reason> {
        let (form, modes) = match slot.as_vector().map(|vector| vector.as_slice(self.vm)) {
            Some(&[form, modes]) => (form, modes),
            _ => (slot, NIL),
        };
        let mut parts = vec![Expr::constant(quote!(self.vm, "interactive"))];
        if form.is_non_nil() || modes.is_non_nil() {
            parts.push(self.form(form, 0)?);
        }
        parts.extend(modes.items().map(|mode| Kind::Source(mode).of([])));
        Ok(Kind::Call("funcall").of(parts))
    }

    fn function(
        &mut self,
        closure: Closure,
        usage: Option<&str>,
        captured: &[Var],
        with_origins: bool,
    ) -> Result<(Signature, Expr), Reason> {
        let listing = self.vm.listing(closure, captured.len())?;
        listing.depths.as_ref().map_err(|&reason| reason)?;
        let (ops, arity) = (&listing.function.ops, listing.function.arity);
        let count = arity.required as usize + arity.optional as usize + usize::from(arity.rest);
        if ops.len() + count > MOST_OPERATIONS {
            return Err(TOO_LARGE);
        }
        self.spend(ops.len() + count)?;
        let prologue = ops.iter().zip(&listing.offsets).take_while(|(_, offset)| offset.is_none());
        let dynamic: Vec<Value> = prologue
            .filter_map(|(op, _)| if let Op::VarBind(name) = *op { Some(name.into()) } else { None })
            .collect();
        let parameters: Vec<Var> = (0..count).map(|_| self.variables.add(Role::Parameter)).collect();
        for (&var, name) in parameters.iter().zip(names_in(usage.unwrap_or_default(), arity)) {
            self.variables[var].name = Some(name).filter(|name| !name.is_empty());
        }
        let on_stack = if dynamic.is_empty() { &parameters[..] } else { &[] };
        let mut graph = lift::lift(&listing, on_stack, captured, &mut self.variables)?;
        simplify::simplify(&mut graph.blocks, &mut self.variables);
        let mut body = structure::structure(graph, &mut self.variables)?;
        simplify::simplify(&mut body, &mut self.variables);
        scope::bind_variables(&mut body, &self.variables);
        if !with_origins {
            body.rewrite(&mut |node| node.origin = None);
        }
        self.expand(&mut body)?;
        if body.height() > MOST_HEIGHT {
            return Err(TOO_DEEP);
        }
        let body = Expr::bind(
            dynamic.into_iter().map(Storage::Dynamic).zip(parameters.iter().copied().map(Expr::get)),
            body,
        );
        Ok((Signature { parameters, arity, usage: usage.map(String::from), oclosure: None }, body))
    }

    /// Converts the constants in `expr`, and the calls that make closures of them.
    fn expand(&mut self, expr: &mut Expr) -> Result<(), Reason> {
        self.spend(1)?;
        if let Some(value) = expr.as_constant() {
            *expr = self.constant(value, 0)?;
            return Ok(());
        }
        let outer = self.defining;
        let made = match expr.callee(self.vm) {
            ("defalias", [name, ..]) => {
                self.defining = name.as_constant().or(outer);
                None
            }
            ("make-closure", [prototype, values @ ..]) => {
                prototype.as_constant().and_then(as_byte_code).map(|closure| (closure, values.to_vec(), None))
            }
            ("make-byte-code", arguments) => self.closure_with_documentation(arguments),
            _ => None,
        };
        match made {
            Some((closure, mut values, mut documentation)) => {
                values.iter_mut().chain(&mut documentation).try_for_each(|part| self.expand(part))?;
                *expr = self.lambda(closure, values, false)?;
                if let Some(documentation) = documentation {
                    let lambda =
                        if matches!(expr.kind, Kind::Let(_)) { expr.parts.last_mut() } else { Some(expr) };
                    lambda.into_iter().zip([documentation]).for_each(|(lambda, form)| lambda.parts[0] = form);
                }
            }
            None => expr.parts.iter_mut().try_for_each(|part| self.expand(part))?,
        }
        self.defining = outer;
        Ok(())
    }

    /// A closure whose doc string is computed is compiled to
    /// `(make-byte-code ARITY CODE (vconcat (vector VALUE...) CONSTANTS) DEPTH DOCUMENTATION INTERACTIVE)`.
    fn closure_with_documentation(
        &mut self,
        arguments: &[Expr],
    ) -> Option<(Closure, Vec<Expr>, Option<Expr>)> {
        let [arity, code, constants, depth, documentation, rest @ ..] = arguments else { return None };
        let ("vconcat", [values, constants]) = constants.callee(self.vm) else { return None };
        let ("vector", values) = values.callee(self.vm) else { return None };
        let constants = constants.as_constant()?.as_vector()?.slots().iter();
        let constants: Vec<Value> = values.iter().map(|_| NIL).chain(constants).collect();
        let mut slots = vec![
            arity.as_constant()?,
            code.as_constant()?,
            self.vm.vector(&constants).into(),
            depth.as_constant()?,
            NIL,
        ];
        slots.extend(rest.iter().map(Expr::as_constant).collect::<Option<Vec<_>>>()?);
        Some((
            self.vm.byte_code_function(&slots)?.as_closure()?,
            values.to_vec(),
            Some(documentation.clone()),
        ))
    }
}
