//! The frame's parameters. Some are stored, and some describe it.

use super::*;

fn live_buffers(vm: &mut Vm, list: Value) -> Value {
    vm.list_of(list.items().filter_map(Buffer::of).filter(|buffer| buffer.is_live()))
}

#[primitive("frame-parameters")]
fn all(vm: &mut Vm, frame: OrNil) -> Result<Value> {
    let frame = any(vm, frame)?;
    let mut all = lisp_data::copy_alist(vm, frame.parameters())?;
    for (name, color) in [("foreground-color", "unspecified-fg"), ("background-color", "unspecified-bg")] {
        let (name, color) = (vm.intern(name), value!(vm, color));
        if all.assq(name).is_none_or(|entry| !entry.cdr().is_string()) {
            all = vm.alist_with(all, name.into(), color);
        }
    }
    for (name, value) in [
        ("font", value!(vm, "tty")),
        ("name", frame.name()),
        ("height", frame.pending_size().nth(1).or(Value::fixnum(frame.text_height()))),
        ("width", frame.pending_size().nth(0).or(Value::fixnum(frame.width()))),
        ("modeline", T),
        ("unsplittable", NIL),
        ("buffer-list", live_buffers(vm, frame.recent_buffers())),
        ("buried-buffer-list", live_buffers(vm, frame.buried_buffers())),
        ("menu-bar-lines", Value::fixnum(frame.menu_bar())),
        ("tab-bar-lines", Value::fixnum(frame.tab_bar())),
    ] {
        let name = vm.intern(name);
        all = vm.alist_with(all, name.into(), value);
    }
    Ok(all)
}

#[primitive("frame-parameter")]
fn one(vm: &mut Vm, frame: Value, name: Value) -> Result<Value> {
    let (all, name): (_, Symbol) = (all(vm, frame)?, vm.check(name)?);
    Ok(all.assq(name).map_or(NIL, Cons::cdr))
}

fn rename(vm: &mut Vm, frame: Frame, name: Value) -> Result<()> {
    let is_numbered = |name: Value| {
        name.as_string().is_some_and(|name| {
            name.to_text().strip_prefix('F').is_some_and(|digits| digits.parse::<u64>().is_ok())
        })
    };
    if name.is_non_nil() {
        vm.check::<LispString>(name)?;
        if is_numbered(name) && !vm.equal(name, frame.name())? {
            bail!(vm, "Frame names of the form F<num> are usurped by Emacs");
        }
        frame.set_name(vm, name);
    } else if !is_numbered(frame.name()) {
        frame.set_number(vm, frame.number() + 1);
        let name = value!(vm, &*format!("F{}", frame.number()));
        frame.set_name(vm, name);
    }
    Ok(())
}

fn store(vm: &mut Vm, frame: Frame, name: Value, mut value: Value) -> Result<()> {
    let (bars, lines) =
        (frame.bars(), value.as_fixnum().filter(|&lines| i32::try_from(lines).is_ok()).unwrap_or(0));
    match &*name.symbol_name(vm).to_owned() {
        "buffer-list" => {
            frame.set_recent_buffers(vm, value);
            return Ok(());
        }
        "buried-buffer-list" => {
            frame.set_buried_buffers(vm, value);
            return Ok(());
        }
        "minibuffer" if value == T || value == Value::from(frame.minibuffer()) => value = T,
        "minibuffer" if Window::of(value).is_some() => {
            bail!(vm, "The ‘minibuffer’ parameter does not specify a valid minibuffer window")
        }
        "minibuffer" => bail!(vm, "Can’t change the ‘minibuffer’ parameter of this frame"),
        name @ ("parent-frame" | "delete-before") if value.is_non_nil() => {
            bail!(
                vm,
                "{} ‘{name}’ frame parameter",
                if framep(value) { "Circular specification of" } else { "Invalid" }
            )
        }
        "menu-bar-lines" => frame.set_menu_bar(vm, lines),
        "tab-bar-lines" => frame.set_tab_bar(vm, lines),
        "name" => rename(vm, frame, value)?,
        _ => {}
    }
    if frame.bars() != bars {
        size::postpone_layout(vm, frame);
    }
    let parameters = vm.alist_with(frame.parameters(), name, value);
    frame.set_parameters(vm, parameters);
    Ok(())
}

#[primitive("modify-frame-parameters")]
fn modify(vm: &mut Vm, frame: Value, changes: Value) -> Result<()> {
    let frame = live(vm, frame)?;
    for &change in ValueVec::of_list(vm, changes)?.iter().rev() {
        let (name, value) = (vm.car(change)?, change.cdr_safe());
        store(vm, frame, name, value)?;
    }
    Ok(())
}
