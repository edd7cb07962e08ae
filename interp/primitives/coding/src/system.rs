//! Coding systems: defining them, and what Lisp can ask about them.

use crate::charset::{self, Charset};
use lisp_vm::*;

state! {
    CODING_SYSTEMS: Option<HashTable>;
    SAFE_TERMINAL_CODING: Value;
    TERMINAL_CODING: Value;
    KEYBOARD_CODING: Value;
    /// For each category, the name of the coding system that stands for it. The category's variable only tells of a choice.
    PREFERRED: Value;
}

object_type!(
    /// A coding system. One whose line ends are undecided has a variant for each kind.
    Coding, CODING, "coding-system-p" {
    name set_name: Value,
    base set_base: Coding,
    aliases set_aliases: Value,
    /// `UNIX`, `DOS` or `MAC`.
    eol set_eol: Option<usize>,
    /// The vector of the variants' names.
    variants set_variants: Value,
    /// Of a base: the arguments of its definition, as a vector, and its property list.
    definition set_definition: Value,
    plist set_plist: Value,
});

pub(crate) const UNIX: usize = 0;
pub(crate) const DOS: usize = 1;
pub(crate) const MAC: usize = 2;
const EOL_NAMES: [&str; 3] = ["unix", "dos", "mac"];
/// Where the arguments that depend on the type start.
const SPECIFIC: usize = 13;

pub(crate) fn find(vm: &mut Vm, name: Value) -> Option<Coding> {
    Coding::of(CODING_SYSTEMS.get(vm)?.get(vm, name).ok()??)
}

impl Coding {
    /// The coding system of a name, which is loaded if it has to be. Nil means no conversion.
    pub fn named(vm: &mut Vm, name: Value) -> Result<Coding> {
        let name = name.or(sym!(vm, "no-conversion"));
        let symbol: Symbol = vm.check(name)?;
        if find(vm, name).is_none()
            && let Some(form) = get!(vm, name, "coding-system-define-form").non_nil()
        {
            put!(vm, symbol, "coding-system-define-form", NIL);
            lisp_control::eval(vm, form, None)?;
        }
        find(vm, name).ok_or_else(|| signal!(vm, "coding-system-error", name))
    }

    /// Whether there are any: the embedded core has none.
    pub fn are_defined(vm: &mut Vm) -> bool {
        CODING_SYSTEMS.get(vm).is_some()
    }

    fn argument(self, index: usize) -> Value {
        self.base()
            .definition()
            .as_vector()
            .and_then(|arguments| (index < arguments.slots().len()).then(|| arguments.slots().get(index)))
            .unwrap_or(NIL)
    }

    pub(crate) fn specific(self, index: usize) -> Value {
        self.argument(SPECIFIC + index)
    }

    pub fn kind(self, vm: &Leaf) -> &'static str {
        const KINDS: [&str; 10] = [
            "utf-8",
            "undecided",
            "raw-text",
            "charset",
            "utf-16",
            "iso-2022",
            "emacs-mule",
            "shift-jis",
            "big5",
            "ccl",
        ];
        let name = self.argument(2).symbol_name(vm);
        KINDS.into_iter().find(|&kind| kind == name).unwrap_or("")
    }

    pub fn property(self, vm: &mut Vm, key: &str) -> Value {
        self.base().plist().plist_get(vm.intern(key)).unwrap_or(NIL)
    }

    pub(crate) fn is_ascii_compatible(self, vm: &mut Vm) -> bool {
        self.property(vm, ":ascii-compatible-p").is_non_nil()
    }

    /// Whether it takes every charset of its type, and not a list of them.
    pub(crate) fn takes_any_charset(self) -> bool {
        !self.argument(3).is_list()
    }

    pub(crate) fn charsets(self, vm: &mut Vm) -> Rooted<Charset> {
        match self.argument(3) {
            names if names.is_list() => names.items().filter_map(|name| charset::find(vm, name)).collect(),
            _ => charset::by_priority(vm)
                .filter(|&charset| match self.kind(vm) {
                    "iso-2022" => charset.iso_final().is_non_nil(),
                    _ => crate::emacs_mule::number_of(vm, charset).is_some(),
                })
                .collect(),
        }
    }

    /// The variant with these line ends, unless this one has decided on its own.
    pub fn with_eol(self, vm: &mut Vm, eol: Option<usize>) -> Coding {
        self.variants()
            .as_vector()
            .zip(eol)
            .and_then(|(variants, eol)| find(vm, variants.slots().get(eol)))
            .unwrap_or(self)
    }

    fn register(vm: &mut Vm, name: Value, base: Option<Coding>, eol: Option<usize>) -> Result<Coding> {
        let (coding, aliases, text) =
            (Coding::blank(vm), vm.cons(name, NIL), vm.check::<Symbol>(name)?.name(vm));
        coding.set_name(vm, name);
        coding.set_base(vm, base.unwrap_or(coding));
        coding.set_aliases(vm, aliases);
        coding.set_eol(vm, eol);
        if eol.is_none() {
            let names = EOL_NAMES.map(|end| vm.intern(&format!("{}-{end}", text.to_text())).into());
            (0..3).try_for_each(|eol| Coding::register(vm, names[eol], Some(coding), Some(eol)).map(drop))?;
            let variants = vm.vector(&names);
            coding.set_variants(vm, variants.into());
        }
        coding.publish(vm, name).map(|()| coding)
    }

    fn publish(self, vm: &mut Vm, name: Value) -> Result<()> {
        let (table, text) = (CODING_SYSTEMS.get(vm), vm.check::<Symbol>(name)?.name(vm));
        if find(vm, name).is_none() {
            set_var!(vm, "coding-system-list", cons!(vm, name, var!(vm, "coding-system-list")))?;
            set_var!(
                vm,
                "coding-system-alist",
                cons!(vm, vm.cons(text, NIL), var!(vm, "coding-system-alist"))
            )?;
        }
        table.ok_or_else(|| vm.error("There are no coding systems"))?.put(vm, name, self.into())
    }

    fn category(self, vm: &mut Vm) -> &'static str {
        let (first, has_shifts) = (self.specific(0), self.specific(3).as_natural().unwrap_or(0) & 0x30 != 0);
        match self.kind(vm) {
            "utf-8" => {
                if first.is_cons() {
                    "utf-8-auto"
                } else if first.is_nil() {
                    "utf-8"
                } else {
                    "utf-8-sig"
                }
            }
            "utf-16" if first.is_cons() => "utf-16-auto",
            "utf-16" => ["utf-16-be", "utf-16-le", "utf-16-be-nosig", "utf-16-le-nosig"]
                [2 * usize::from(first.is_nil()) + usize::from(self.specific(1) == sym!(vm, "little"))],
            "iso-2022" if self.specific(3).as_natural().unwrap_or(0) & 8 != 0 => {
                if has_shifts {
                    "iso-7-else"
                } else if self.argument(3).is_cons() {
                    "iso-7-tight"
                } else {
                    "iso-7"
                }
            }
            "iso-2022" => {
                match first.as_vector().and_then(|initial| charset::find(vm, initial.slots().iter().nth(1)?))
                {
                    Some(second)
                        if self.argument(3).is_cons()
                            && self.specific(3).as_natural().unwrap_or(0) & 0x10 == 0 =>
                    {
                        if second.dimension() == 1 { "iso-8-1" } else { "iso-8-2" }
                    }
                    _ => "iso-8-else",
                }
            }
            "shift-jis" => "sjis",
            kind => ["charset", "big5", "ccl", "emacs-mule", "raw-text"]
                .into_iter()
                .find(|&other| other == kind)
                .unwrap_or("undecided"),
        }
    }
}

const NO_CONVERSION_DOC: &str =
    "Leave every byte as it is.\n\nA file that is visited this way gets a unibyte buffer.";
const UNDECIDED_DOC: &str = "Detect the coding of text that is read, and write text unchanged.";

pub(crate) fn install(vm: &mut Vm) -> Result<()> {
    CODING_SYSTEMS.set(vm, Some(HashTable::new(vm, TableTest::Eq, None, 0)?));
    for (name, kind, mnemonic) in [("no-conversion", "raw-text", 61u32), ("undecided", "undecided", 45)] {
        let (is_raw, name, kind, charsets) =
            (kind == "raw-text", vm.intern(name), vm.intern(kind), list!(vm, sym!(vm, "ascii")));
        let eol = is_raw.then_some(sym!(vm, "unix"));
        let (own_key, own_value) =
            if is_raw { (":default-char", Value::fixnum(0)) } else { (":charset-list", charsets) };
        let properties = [
            (":name", name.into()),
            (":mnemonic", value!(vm, mnemonic)),
            (":coding-type", kind.into()),
            (":ascii-compatible-p", T),
            (own_key, own_value),
            (":for-unibyte", is_raw.into()),
            (":docstring", value!(vm, if is_raw { NO_CONVERSION_DOC } else { UNDECIDED_DOC })),
            (":eol-type", value!(vm, eol)),
        ];
        let plist =
            vm.list_of(properties.into_iter().flat_map(|(key, value)| [vm.intern(key).into(), value]));
        let args = list!(
            vm, name, mnemonic, kind, charsets, T, NIL, NIL, NIL, NIL, NIL, is_raw, plist, eol, 0u32, 0u32,
            NIL
        );
        define(vm, &args.items().collect::<Rooted<_>>())?;
    }
    Ok(())
}

#[primitive("define-coding-system-internal")]
fn define(vm: &mut Vm, args: &[Value]) -> Result<()> {
    if args.len() < SPECIFIC {
        return Err(signal!(
            vm,
            "wrong-number-of-arguments",
            sym!(vm, "define-coding-system-internal"),
            args.len()
        ));
    }
    let eol = EOL_NAMES.iter().position(|&name| name == args[12].symbol_name(vm));
    let (coding, definition) = (Coding::register(vm, args[0], None, eol)?, vm.vector(args));
    coding.set_definition(vm, definition.into());
    let (category, first) = (coding.category(vm), coding.charsets(vm).first().copied());
    let is_ascii_compatible = match category {
        "utf-8" | "raw-text" | "emacs-mule" => true,
        "charset" | "sjis" | "big5" | "iso-8-1" | "iso-8-2" => {
            args[4].is_non_nil() || first.is_some_and(Charset::is_ascii_compatible)
        }
        "undecided" | "ccl" => args[4].is_non_nil(),
        _ => false,
    };
    let category = vm.intern(&format!("coding-category-{category}"));
    let plist = cons!(
        vm,
        sym!(vm, ":ascii-compatible-p"),
        cons!(vm, is_ascii_compatible, cons!(vm, sym!(vm, ":category"), vm.cons(category, args[11])))
    );
    coding.set_plist(vm, plist);
    if preferred_name(vm, category.into()).is_nil() {
        prefer(vm, category.into(), args[0]);
    }
    Ok(())
}

#[primitive("define-coding-system-alias")]
fn define_alias(vm: &mut Vm, alias: Symbol, name: Value) -> Result<()> {
    let coding = Coding::named(vm, name)?;
    for (variant, end) in
        coding.variants().as_vector().into_iter().flat_map(|variants| variants.slots().iter()).zip(EOL_NAMES)
    {
        let alias = vm.intern(&format!("{}-{end}", alias.name(vm).to_text()));
        define_alias(vm, alias, variant)?;
    }
    let aliases = vm.appended(coding.aliases(), alias);
    coding.set_aliases(vm, aliases);
    coding.publish(vm, alias.into())
}

#[primitive("coding-system-p")]
pub fn coding_system_p(vm: &mut Vm, name: Value) -> bool {
    name.is_nil() || find(vm, name).is_some() || get!(vm, name, "coding-system-define-form").is_non_nil()
}

#[primitive("check-coding-system")]
fn check_coding_system(vm: &mut Vm, name: Value) -> Result<Value> {
    Coding::named(vm, name).map(|_| name)
}

#[primitive("coding-system-base")]
fn coding_system_base(vm: &mut Vm, name: Value) -> Result<Value> {
    Ok(Coding::named(vm, name)?.base().name())
}

#[primitive("coding-system-plist")]
fn coding_system_plist(vm: &mut Vm, name: Value) -> Result<Value> {
    Ok(Coding::named(vm, name)?.base().plist())
}

#[primitive("coding-system-aliases")]
fn coding_system_aliases(vm: &mut Vm, name: Value) -> Result<Value> {
    Ok(Coding::named(vm, name)?.aliases())
}

/// A coding system, where nil does not stand for one.
fn not_nil(vm: &mut Vm, name: Value) -> Result<Coding> {
    if name.is_nil() { Err(vm.wrong_type("coding-system-p", name)) } else { Coding::named(vm, name) }
}

/// Batch mode has one terminal. Its frame stands for it too.
fn check_terminal(vm: &Leaf, terminal: Value) -> Result<()> {
    let is_terminal = [ObjectKind::TERMINAL, ObjectKind::FRAME]
        .into_iter()
        .any(|kind| terminal.as_object_of(kind).is_some());
    if terminal.is_nil() || is_terminal { Ok(()) } else { Err(vm.wrong_type("terminal-live-p", terminal)) }
}

#[primitive("coding-system-put")]
fn coding_system_put(vm: &mut Vm, name: Value, key: Value, value: Value) -> Result<Value> {
    let base = not_nil(vm, name)?.base();
    let plist = vm.plist_with(base.plist(), key, value);
    base.set_plist(vm, plist);
    Ok(value)
}

#[primitive("coding-system-eol-type")]
fn eol_type(vm: &mut Vm, name: Value) -> Result<Value> {
    let name = name.or(sym!(vm, "no-conversion"));
    find(vm, name).map_or(Ok(NIL), |coding| {
        coding
            .eol()
            .map_or_else(|| lisp_data::copy_sequence(vm, coding.variants()), |eol| Ok(Value::natural(eol)))
    })
}

pub(crate) fn preferred_name(vm: &Leaf, category: Value) -> Value {
    PREFERRED.get(vm).assq(category).map_or(NIL, Cons::cdr)
}

fn prefer(vm: &mut Leaf, category: Value, name: Value) {
    match PREFERRED.get(vm).assq(category) {
        Some(entry) => entry.set_cdr(vm, name),
        None => PREFERRED.set(vm, vm.cons(vm.cons(category, name), PREFERRED.get(vm))),
    }
}

pub(crate) fn preferred(vm: &mut Vm, category: Value) -> Option<Coding> {
    find(vm, preferred_name(vm, category))
}

/// The preferred coding system of each category, best first.
pub(crate) fn by_priority(vm: &mut Vm) -> Vec<Coding> {
    var!(vm, "coding-category-list").items().filter_map(|category| preferred(vm, category)).collect()
}

#[primitive("coding-system-priority-list")]
pub fn priority_list(vm: &mut Vm, highest: bool) -> Value {
    if highest {
        let first = var!(vm, "coding-category-list").items().find_map(|category| preferred(vm, category));
        return first.map_or(NIL, |coding| coding.base().name());
    }
    let codings = by_priority(vm);
    vm.list_of(codings.into_iter().map(|coding| coding.base().name()))
}

#[primitive("set-coding-system-priority")]
fn set_priority(vm: &mut Vm, names: &[Value]) -> Result<()> {
    names.iter().try_for_each(|&name| not_nil(vm, name).map(drop))?;
    for &name in names.iter().rev() {
        let category = not_nil(vm, name)?.property(vm, ":category");
        vm.check::<Symbol>(category)?.store(vm, name);
        prefer(vm, category, name);
        let categories = var!(vm, "coding-category-list");
        set_var!(vm, "coding-category-list", cons!(vm, category, vm.remq(category, categories)))?;
    }
    Ok(())
}

#[primitive("set-terminal-coding-system-internal")]
fn set_terminal_coding(vm: &mut Vm, name: Value, terminal: OrNil) -> Result<()> {
    check_terminal(vm, terminal)?;
    Coding::named(vm, name).map(|_| TERMINAL_CODING.set(vm, name))
}

#[primitive("set-safe-terminal-coding-system-internal")]
fn set_safe_terminal_coding(vm: &mut Vm, name: Value) -> Result<()> {
    Coding::named(vm, name).map(|_| SAFE_TERMINAL_CODING.set(vm, name))
}

#[primitive("set-keyboard-coding-system-internal")]
fn set_keyboard_coding(vm: &mut Vm, name: Value, terminal: OrNil) -> Result<()> {
    check_terminal(vm, terminal)?;
    Coding::named(vm, name).map(|_| KEYBOARD_CODING.set(vm, name))
}

#[primitive("terminal-coding-system")]
pub fn terminal_coding(vm: &mut Vm, terminal: OrNil) -> Result<Value> {
    check_terminal(vm, terminal).map(|()| TERMINAL_CODING.get(vm))
}

#[primitive("keyboard-coding-system")]
fn keyboard_coding(vm: &mut Vm, terminal: OrNil) -> Result<Value> {
    check_terminal(vm, terminal).map(|()| KEYBOARD_CODING.get(vm).or(sym!(vm, "no-conversion")))
}

#[primitive("find-operation-coding-system")]
pub fn find_operation_coding(vm: &mut Vm, operation: Value, args: &[Value]) -> Result<Value> {
    if args.is_empty() {
        bail!(vm, "Too few arguments");
    }
    let (index, rules) = match operation.symbol_name(vm) {
        "insert-file-contents" => (0, var!(vm, "file-coding-system-alist")),
        "write-region" => (2, var!(vm, "file-coding-system-alist")),
        "call-process" => (0, var!(vm, "process-coding-system-alist")),
        "call-process-region" | "start-process" => (2, var!(vm, "process-coding-system-alist")),
        "open-network-stream" => (3, var!(vm, "network-coding-system-alist")),
        _ => bail!(vm, "Invalid first argument"),
    };
    let Some(target) = args.get(index).map(|target| target.car_safe().or(*target)) else {
        bail!(vm, "Too few arguments for operation ‘{}’", operation.symbol_name(vm))
    };
    for rule in rules.items() {
        if rule.car_safe() == target
            || match rule.car_safe().as_string().zip(target.as_string()) {
                Some((pattern, name)) => lisp_search::matches(vm, pattern, name, false)?.is_some(),
                None => false,
            }
        {
            let mut choice = rule.cdr_safe();
            if choice.is_symbol() && !coding_system_p(vm, choice) {
                choice = call!(vm, choice, cons!(vm, operation, vm.list(args)))?;
            }
            return Ok(if choice.is_cons() || choice.is_nil() { choice } else { vm.cons(choice, choice) });
        }
    }
    Ok(NIL)
}
