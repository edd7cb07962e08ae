//! Listing bindings for help buffers. Lisp's help.el lays out all but vectors and char-tables.

use crate::events::key_description;
use crate::keymaps::{definition, global_map, keymap_at, lookup_key, minor_modes};
use lisp_text::encoding::MAX_CHAR;
use lisp_vm::*;

/// The last character before the raw bytes, at which every range is cut.
const LAST_TEXT_CHAR: u32 = 0x3F_FF7F;

#[primitive("describe-buffer-bindings")]
fn describe_buffer_bindings(vm: &mut Vm, buffer: Buffer, prefix: OrNil, menus: bool) -> Result<()> {
    let mut sections = ListBuilder::default();
    let mut add = |vm: &mut Vm, title: &str, map: Value| {
        if map.is_non_nil() {
            let section = cons!(vm, &*format!("\x0C\n{title} Bindings"), map);
            sections.push(vm, section);
        }
    };
    let (terminal, overriding) =
        (var!(vm, "overriding-terminal-local-map"), var!(vm, "overriding-local-map"));
    add(vm, "Overriding", terminal.or(overriding));
    if terminal.is_non_nil() || overriding.is_nil() {
        vm.in_buffer(buffer, |vm| {
            let (first, local) =
                (keymap_at(vm, buffer.point(), "keymap")?, keymap_at(vm, buffer.point(), "local-map")?);
            add(vm, "`keymap' Property", first);
            for (mode, map) in minor_modes(vm).pairs() {
                add(vm, &format!("`{}' Minor Mode", mode.symbol_name(vm)), map);
            }
            if local.is_nil() || local == buffer.keymap() {
                let title = format!("`{}' Major Mode", var!(vm, "major-mode").symbol_name(vm));
                add(vm, &title, buffer.keymap());
            } else {
                add(vm, "`local-map' Property", local);
            }
            Ok(())
        })?;
    }
    let describe = |vm: &mut Vm, title: Value, map: Value, shadow: Option<Value>, always_title: bool| {
        let is_translation = shadow.is_none();
        call!(
            vm,
            "help--describe-map-tree",
            map,
            !is_translation,
            shadow,
            prefix,
            title,
            !menus,
            is_translation,
            always_title,
            NIL,
            buffer
        )
    };
    let translations = |vm: &mut Vm, title: &str, variable: &str| {
        let (title, map) = (value!(vm, title), vm.intern(variable).value_or_nil(vm));
        if map.is_nil() { Ok(()) } else { describe(vm, title, map, None, false).map(drop) }
    };
    translations(vm, "Key translations", "key-translation-map")?;
    let mut shadow = NIL;
    for section in sections.finish().items() {
        describe(vm, section.car_safe(), section.cdr_safe(), Some(shadow), false)?;
        shadow = vm.cons(section.cdr_safe(), shadow);
    }
    let (title, global) = (value!(vm, "\x0C\nGlobal Bindings"), global_map(vm));
    describe(vm, title, global, Some(shadow), true)?;
    translations(vm, "\x0C\nFunction key map translations", "local-function-key-map")?;
    translations(vm, "\x0C\nInput decoding map translations", "input-decode-map")
}

/// What makes a listing one of a keymap's bindings.
#[derive(Clone, Copy)]
struct Context {
    prefix: Value,
    omits_suppressed: bool,
    shadow: Value,
    whole_map: Value,
    mentions_shadow: bool,
}

fn bound_in(vm: &mut Vm, maps: Value, char: u32) -> Result<Value> {
    let key = vm.vector(&[Value::fixnum(char.into())]);
    lookup_key(vm, maps, key.into(), true).map(|found| if found.is_fixnum() { NIL } else { found })
}

impl Context {
    /// Where the part of a range ends that is shadowed alike, and what shadows it, unless it is to be left out.
    fn narrow(self, vm: &mut Vm, from: u32, mut to: u32, command: Value) -> Result<Option<(u32, Value)>> {
        let shadow = bound_in(vm, self.shadow, from)?;
        let other = if shadow == command { NIL } else { shadow };
        if self.omits_suppressed && get!(vm, command, "suppress-keymap").is_non_nil()
            || other.is_non_nil() && !self.mentions_shadow
            || self.whole_map.is_non_nil() && bound_in(vm, self.whole_map, from)? != command
        {
            return Ok(None);
        }
        let check = var!(vm, "describe-bindings-check-shadowing-in-ranges");
        if check.is_non_nil()
            && (check != sym!(vm, "ignore-self-insert") || command != sym!(vm, "self-insert-command"))
        {
            for char in from + 1..=to {
                if !bound_in(vm, self.shadow, char).and_then(|found| vm.equal(found, shadow))? {
                    to = char - 1;
                    break;
                }
            }
        }
        Ok(Some((to, other)))
    }
}

/// The value at `from`, and the last index up to which it stays the same.
fn run_at(vm: &mut Vm, table: Value, from: u32) -> Result<Option<(Value, u32)>> {
    if let Some(table) = CharTable::of(table) {
        let limit = if from > LAST_TEXT_CHAR { MAX_CHAR } else { LAST_TEXT_CHAR };
        let own = |value: Value| value.or(table.default());
        let mut runs = table.ranges(from, limit, false).take_while(|_| from <= MAX_CHAR);
        let Some((_, to, value)) = runs.next() else { return Ok(None) };
        let to = runs.take_while(|run| own(run.2) == own(value)).last().map_or(to, |run| run.1);
        return Ok(Some((definition(vm, own(value), NIL)?, to)));
    }
    let vector = table.as_vector().ok_or_else(|| vm.wrong_type("vector-or-char-table-p", table))?;
    let mut values = vector.slots().iter().skip(from as usize);
    let Some(first) = values.next() else { return Ok(None) };
    let (first, mut to) = (definition(vm, first, NIL)?, from);
    while let Some(next) = values.next()
        && definition(vm, next, NIL).and_then(|next| vm.equal(next, first))?
    {
        to += 1;
    }
    Ok(Some((first, to)))
}

fn insert(vm: &mut Vm, text: impl IntoValue) -> Result<()> {
    let text = value!(vm, text);
    lisp_buffer::region::insert(vm, &[text])
}

fn list_runs(vm: &mut Vm, table: Value, describer: Value, context: Option<Context>) -> Result<()> {
    let insert_key = |vm: &mut Vm, char: u32| {
        let key = vm.vector(&[Value::fixnum(char.into())]);
        let mut text = key_description(vm, key.into(), context.map_or(NIL, |context| context.prefix))?;
        if context.is_some() {
            let face = [quote!(vm, "font-lock-face"), quote!(vm, "help-key-binding")];
            text = lisp_buffer::properties::propertize(vm, text, &face)?;
        }
        insert(vm, text)
    };
    let describe = |vm: &mut Vm, value: Value| match context {
        Some(_) => call!(vm, describer, value),
        None => lisp_buffer::indent_to(vm, Fixnum(16), Some(Fixnum(1)))
            .and_then(|_| call!(vm, describer, value))
            .and_then(|_| lisp_notation::terpri(vm, None, None).map(Value::from)),
    };
    bind!(vm, "standard-output", vm.buffer())?;
    let (mut next, mut is_first) = (0, true);
    while let Some((value, end)) = run_at(vm, table, next)? {
        let from = std::mem::replace(&mut next, end + 1);
        let shown = match context {
            _ if value.is_nil() => None,
            Some(context) => context.narrow(vm, from, end, value)?,
            None => Some((end, NIL)),
        };
        let Some((to, shadow)) = shown else { continue };
        next = to + 1;
        if std::mem::take(&mut is_first) {
            insert(vm, "\n")?;
        }
        insert_key(vm, from)?;
        if to > from {
            insert(vm, " .. ").and_then(|_| insert_key(vm, to))?;
        }
        describe(vm, value)?;
        if shadow.is_non_nil() {
            let by =
                if shadow.is_symbol() { format!(" by `{}'", shadow.symbol_name(vm)) } else { String::new() };
            vm.buffer().goto(vm, vm.buffer().point() - 1);
            insert(vm, &*format!("  (currently shadowed{by})"))?;
            vm.buffer().goto(vm, vm.buffer().point() + 1);
        }
    }
    if let Some(default) = CharTable::of(table).and_then(|table| table.default().non_nil()) {
        insert(vm, "default").and_then(|_| describe(vm, default))?;
    }
    Ok(())
}

#[primitive("describe-vector")]
fn describe_vector(vm: &mut Vm, table: Value, describer: OrNil) -> Result<()> {
    let describer = describer.or(sym!(vm, "princ"));
    vm.with_bindings(|vm| list_runs(vm, table, describer, None))
}

#[primitive("help--describe-vector")]
#[allow(clippy::too_many_arguments)]
fn describe_bindings(
    vm: &mut Vm,
    table: Value,
    prefix: Value,
    describer: Value,
    partial: Value,
    shadow: Value,
    whole_map: Value,
    mention_shadow: Value,
) -> Result<()> {
    let (omits_suppressed, mentions_shadow) = (partial.is_non_nil(), mention_shadow.is_non_nil());
    let context = Context { prefix, omits_suppressed, shadow, whole_map, mentions_shadow };
    vm.with_bindings(|vm| list_runs(vm, table, describer, Some(context)))
}
