//! Making the library's functions look native, where its installation has native code for their file.
//!
//! Only the names of the `.eln` files are read. Which functions those hold follows from the `.elc` file.

use lisp_notation::{external_bytes, external_documentation, for_each_part};
use lisp_vm::*;
use std::collections::HashSet;

/// What Emacs's compiler calls a function without a name, before its number in the file.
const ANONYMOUS: &str = "F616e6f6e796d6f75732d6c616d626461_anonymous_lambda_";
/// The compiler has made two functions for its own use by the time it reads a file. Those that macros make shift the rest.
const FIRST_NUMBER: usize = 2;
/// Few constants nest deeper, unless they are circular.
const SHALLOW: usize = 8;

state! {
    /// The library's folder, with a slash at its end.
    LIBRARY: Value;
    /// Maps the NAME-HASH that an `.eln` file's name starts with to that file.
    NATIVE_FILES: Value;
}

upcalls! {
    fn md5(text: LispString) -> LispString = "md5";
}

/// Notes the `.eln` files that are installed with the library in `folder`.
pub fn note_native_files(vm: &mut Vm, folder: LispString, files: Value) -> Result<()> {
    let table = HashTable::new(vm, TableTest::Equal, None, 0)?;
    for file in files.items().filter_map(Value::as_string) {
        let path = file.to_text();
        if let Some((key, _)) = path.rsplit('/').next().and_then(|name| name.rsplit_once('-')) {
            let key = vm.string(key);
            table.put(vm, key.into(), file.into())?;
        }
    }
    LIBRARY.set(vm, folder.into());
    NATIVE_FILES.set(vm, table.into());
    Ok(())
}

/// A compiled file that is being loaded in the place of native code.
pub struct NativeFile<'a> {
    unit: NativeUnit,
    contents: &'a [u8],
    /// The last form, if it defines a function.
    undecided: Option<(Symbol, Closure)>,
    /// How many functions without a name have been met.
    lambdas: usize,
    /// The deep parts of the form at hand that have been visited. It may be circular.
    visited: HashSet<u64>,
}

impl<'a> NativeFile<'a> {
    pub fn being_loaded(vm: &mut Vm, contents: &'a [u8]) -> Result<Option<NativeFile<'a>>> {
        let (Some(name), Some(folder), Some(table)) = (
            var!(vm, "load-true-file-name").as_string(),
            LIBRARY.get(vm).as_string(),
            NATIVE_FILES.get(vm).as_hash_table().filter(|table| table.count() > 0),
        ) else {
            return Ok(None);
        };
        let path = external_bytes(name);
        let within = path.strip_prefix(folder.bytes(vm)).and_then(|path| path.strip_suffix(b".elc"));
        let Some(within) = within.map(String::from_utf8_lossy) else { return Ok(None) };
        let source = vm.string(&format!("//{within}.el"));
        let hash = md5(vm, source)?.to_text();
        let key = vm.string(&format!("{}-{}", within.rsplit('/').next().unwrap_or_default(), &hash[..8]));
        Ok(table.get(vm, key.into())?.map(|file| {
            let unit = NativeUnit::blank(vm);
            unit.set_file(vm, file);
            NativeFile { unit, contents, undecided: None, lambdas: FIRST_NUMBER, visited: HashSet::new() }
        }))
    }

    /// Evaluates the next top-level form.
    pub fn evaluate(&mut self, vm: &mut Vm, form: Value) -> Result<()> {
        let (defined, first) = (definition(vm, form), self.lambdas);
        // Its functions must not change once it has hashed them. They are numbered after those of the last form.
        if defined.is_none() {
            self.visit(vm, form, false, 0);
        }
        let own_lambdas = std::mem::replace(&mut self.lambdas, first) - first;
        vm.eval(form)?;
        self.settle(vm);
        (self.undecided, self.lambdas) = (defined, self.lambdas + own_lambdas);
        Ok(())
    }

    /// Makes the function of the last form native. That has to wait, since the next form is where `defsubst` declares
    /// the speed which keeps its function bytecode.
    pub fn settle(&mut self, vm: &mut Vm) {
        if let Some((name, function)) = self.undecided.take() {
            let is_native = get!(vm, name, "speed") != Value::fixnum(-1);
            self.visit_constants(vm, function, is_native, 0);
            let name = is_native.then(|| name.name(vm));
            self.finish(vm, function, name);
        }
        self.visited.clear();
    }

    fn visit_constants(&mut self, vm: &mut Vm, function: Closure, is_native: bool, depth: usize) {
        let constants = function.slots().get(Closure::ENVIRONMENT);
        for_each_part(constants, |constant| self.visit(vm, constant, is_native, depth + 1));
        if let Some(interactive) = function.slots().try_get(Closure::INTERACTIVE) {
            self.visit(vm, interactive, false, depth + 1);
        }
    }

    /// Finds the functions without a name. One is native if native code uses it as it is.
    fn visit(&mut self, vm: &mut Vm, object: Value, is_in_native: bool, depth: usize) {
        let has_parts = object.is_cons() || object.is_vector() || object.is_closure();
        if !has_parts || depth > SHALLOW && !self.visited.insert(object.bits()) {
            return;
        }
        if let Some(function) = byte_code(object) {
            let is_native = is_in_native && !is_prototype(vm, function);
            self.visit_constants(vm, function, is_native, depth);
            let name = is_native.then(|| vm.string(&format!("{ANONYMOUS}{}", self.lambdas)));
            self.finish(vm, function, name);
            self.lambdas += 1;
        } else if object.is_cons() {
            let mut tails = object.tails();
            tails.by_ref().for_each(|tail| self.visit(vm, tail.car(), false, depth + 1));
            if !tails.is_circular() {
                self.visit(vm, tails.end(), false, depth + 1);
            }
        } else {
            for_each_part(object, |part| self.visit(vm, part, false, depth + 1));
        }
    }

    /// Makes a function native under a name. The bytecode in an `.eln` file instead has its doc string, not a place in
    /// a file, which shows wherever it is inlined.
    fn finish(&self, vm: &mut Vm, function: Closure, name: Option<LispString>) {
        let place = function.slots().try_get(Closure::DOCUMENTATION).unwrap_or(NIL);
        if let Some(name) = name {
            NativeFunction::make(vm, function, name, self.unit);
        } else if let Some(rest) =
            place.cdr_safe().as_natural().and_then(|offset| self.contents.get(offset..))
        {
            let text = external_documentation(vm, rest);
            function.slots().set(vm, Closure::DOCUMENTATION, text);
        }
    }
}

/// The name and the function of a form that `defun` was compiled to.
fn definition(vm: &Leaf, form: Value) -> Option<(Symbol, Closure)> {
    let name = form.nth(1).nth(1).as_symbol().filter(|_| form.car_safe() == sym!(vm, "defalias"));
    name.zip(byte_code(form.nth(2)))
}

fn byte_code(object: Value) -> Option<Closure> {
    object.as_open_closure().filter(|closure| !closure.is_interpreted())
}

/// Whether `make-closure` copies it, or it has the type of an OClosure.
fn is_prototype(vm: &Leaf, function: Closure) -> bool {
    let constants = function.slots().get(Closure::ENVIRONMENT).as_vector();
    constants
        .and_then(|constants| constants.slots().try_get(0))
        .is_some_and(|first| first.symbol_name(vm) == "V0")
        || function
            .slots()
            .try_get(Closure::DOCUMENTATION)
            .is_some_and(|kind| kind.is_symbol() && kind.is_non_nil())
}

/// Whether `object` is a subr, and the native function that it is, unless it is a primitive.
fn check_subr(vm: &Leaf, object: Value) -> Result<Option<NativeFunction>> {
    match NativeFunction::of(object) {
        None => vm.check::<Subr>(object).map(|_| None),
        native => Ok(native),
    }
}

#[primitive("native-comp-function-p", reads)]
fn is_native(object: Value) -> bool {
    NativeFunction::of(object).is_some()
}

#[primitive("subr-native-lambda-list", reads)]
fn lambda_list(vm: &Leaf, subr: Value) -> Result<Value> {
    Ok(check_subr(vm, subr)?.map(NativeFunction::parameters).filter(|list| list.is_list()).unwrap_or(T))
}

#[primitive("subr-native-comp-unit", reads)]
fn unit(vm: &Leaf, subr: Value) -> Result<Option<Value>> {
    Ok(check_subr(vm, subr)?.map(NativeFunction::unit))
}

#[primitive("native-comp-unit-file", reads)]
fn unit_file(unit: NativeUnit) -> Value {
    unit.file()
}

/// The type of the result is what Emacs's compiler has inferred, which only the `.eln` file holds. Here it is `t`.
#[primitive("subr-type", reads)]
fn subr_type(vm: &Leaf, subr: Value) -> Result<Value> {
    let Some(bits) = check_subr(vm, subr)?.and_then(|native| native.parameters().as_natural()) else {
        return Ok(NIL);
    };
    let mut types = ListBuilder::default();
    for index in 0..bits >> 8 {
        if index == bits & 127 {
            types.push(vm, sym::AND_OPTIONAL);
        }
        types.push(vm, T);
    }
    let rest = if bits & 128 == 0 { NIL } else { list!(vm, sym::AND_REST, T) };
    Ok(list!(vm, sym::FUNCTION, types.finish_with(vm, rest), T))
}
