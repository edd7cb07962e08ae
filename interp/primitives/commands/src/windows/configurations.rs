//! Saving and restoring the tree of windows.

use super::*;

object_type!(Configuration, WINDOW_CONFIGURATION, "window-configuration-p" {
    buffer set_buffer: Buffer,
    root set_root: Window,
    selected set_selected: Window,
    /// A (WINDOW . COPY) for each window.
    windows set_windows: Value,
    scrolled_window set_scrolled_window: Value,
});

impl Configuration {
    fn pairs(self) -> impl Iterator<Item = (Window, Window)> {
        self.windows()
            .items()
            .filter_map(|entry| Window::of(entry.car_safe()).zip(Window::of(entry.cdr_safe())))
    }
}

fn copy_layout(vm: &mut Vm, from: Window, to: Window) {
    to.take_area_of(vm, from);
    to.set_parent(vm, from.parent());
    to.set_children(vm, from.children());
    to.set_row(vm, from.is_row());
    to.set_hscroll(vm, from.hscroll());
    to.set_left_margin(vm, from.left_margin());
    to.set_right_margin(vm, from.right_margin());
    to.set_dedicated(vm, from.dedicated());
    to.set_combination_limit(vm, from.combination_limit());
    to.set_display_table(vm, from.display_table());
}

fn copy_contents(vm: &mut Vm, from: Window, to: Window, buffer: Buffer) {
    to.set_buffer(vm, Some(buffer));
    for marker in [Window::point, Window::old_point, Window::start] {
        marker(to).set(vm, buffer, marker(from).position());
        marker(to).set_advances(vm, marker(from).advances());
    }
}

#[primitive("current-window-configuration")]
pub(crate) fn current_configuration(vm: &mut Vm, frame: OrNil) -> Result<Configuration> {
    let (frame, configuration, mut saved) =
        (frame::live(vm, frame)?, Configuration::blank(vm), ListBuilder::default());
    for window in windows_in(frame.root().tree(vm)).chain([frame.minibuffer()]) {
        let copy = Window::unnumbered(vm);
        copy_layout(vm, window, copy);
        if let Some(buffer) = window.buffer() {
            copy_contents(vm, window, copy, buffer);
            if window == frame.window() {
                copy.point().set(vm, buffer, buffer.point());
            }
        }
        for name in var!(vm, "window-persistent-parameters")
            .items()
            .filter(|entry| entry.cdr_safe().is_non_nil())
            .map(Value::car_safe)
        {
            let parameters =
                vm.alist_with(copy.parameters(), name, window.parameters().assq(name).map_or(NIL, Cons::cdr));
            copy.set_parameters(vm, parameters);
        }
        let entry = vm.cons(window, copy);
        saved.push(vm, entry);
    }
    let scrolled = if crate::minibuffer::depth(vm) > 0 { var!(vm, "minibuffer-scroll-window") } else { NIL };
    configuration.set_buffer(vm, vm.buffer());
    configuration.set_root(vm, frame.root());
    configuration.set_selected(vm, frame.window());
    configuration.set_windows(vm, saved.finish());
    configuration.set_scrolled_window(vm, scrolled);
    Ok(configuration)
}

/// Restores a window. If its buffer has been killed since, returns what `window-restore-killed-buffer-windows` is told.
fn restore(
    vm: &mut Vm,
    window: Window,
    copy: Window,
    last_buffer: Option<Buffer>,
    keeps_contents: bool,
) -> Result<Option<Value>> {
    copy_layout(vm, copy, window);
    for entry in copy.parameters().items() {
        if entry.cdr_safe().is_non_nil() || window.parameters().assq(entry.car_safe()).is_some() {
            let parameters = vm.alist_with(window.parameters(), entry.car_safe(), entry.cdr_safe());
            window.set_parameters(vm, parameters);
        }
    }
    let Some(buffer) = copy.buffer().filter(|_| !keeps_contents) else { return Ok(None) };
    if buffer.is_live() {
        copy_contents(vm, copy, window, buffer);
        return Ok(None);
    }
    let other =
        last_buffer.map_or_else(|| lisp_buffer::other_buffer(vm, vm.buffer().into(), true, NIL), Ok)?;
    window.show(vm, other, 1);
    if last_buffer.is_none() {
        window.point().set(vm, other, other.start());
        window.set_dedicated(vm, NIL);
    }
    let facts = list!(
        vm,
        window,
        buffer,
        copy.start().position(),
        copy.point().position(),
        copy.dedicated(),
        last_buffer.is_some()
    );
    Ok(Some(facts).filter(|_| !window.is_minibuffer()))
}

#[primitive("set-window-configuration")]
pub(crate) fn set_configuration(
    vm: &mut Vm,
    configuration: Configuration,
    _keep_frame: OrNil,
    keep_minibuffer: OrNil,
) -> Result<bool> {
    let (frame, chosen) = (selected(vm)?, configuration.selected());
    // Point is not restored in the buffer that was current.
    let current = Some(configuration.buffer()).filter(|buffer| buffer.is_live()).map(|buffer| {
        let is_in_other_window = chosen != frame.window()
            && chosen.buffer() == Some(buffer)
            && (buffer != vm.buffer() || frame.window().buffer() == Some(buffer));
        (buffer, if is_in_other_window { chosen.point().position() } else { buffer.point() })
    });
    for (window, copy) in configuration.pairs().filter(|pair| !pair.0.is_minibuffer()) {
        if window.buffer().is_some()
            && copy.buffer().is_some_and(|buffer| buffer.is_live() && window.buffer() != Some(buffer))
        {
            call!(vm, "record-window-buffer", window)?;
        }
    }
    let (old, mut last_buffers, mut orphans) = (frame.window(), NIL, NIL);
    old.buffer().into_iter().for_each(|buffer| old.point().set(vm, buffer, buffer.point()));
    for window in leaves(vm, frame, false) {
        last_buffers = cons!(vm, cons!(vm, window, window.buffer()), last_buffers);
    }
    frame.root().discard(vm, frame);
    for (window, copy) in configuration.pairs() {
        let last_buffer = last_buffers
            .assq(window)
            .and_then(|entry| Buffer::of(entry.cdr()))
            .filter(|buffer| buffer.is_live());
        if let Some(facts) =
            restore(vm, window, copy, last_buffer, window.is_minibuffer() && keep_minibuffer.is_non_nil())?
        {
            orphans = vm.cons(facts, orphans);
        }
        if window.buffer() == Some(vm.buffer())
            && window.buffer() == copy.buffer()
            && vm.buffer() != configuration.buffer()
        {
            vm.buffer().goto(vm, window.point().position());
        }
    }
    frame.set_root(vm, configuration.root());
    frame.set_window(vm, chosen);
    if let Some(shown) = chosen.buffer() {
        shown.goto(
            vm,
            current
                .filter(|current| current.0 == shown)
                .map_or(chosen.point().position(), |current| current.1),
        );
        buffers::note_selection(vm, frame, shown, Some(chosen));
    }
    frame::lay_out(vm, frame)?;
    let policy = var!(vm, "window-restore-killed-buffer-windows");
    for facts in
        orphans.items().filter(|facts| facts.nth(5).is_nil() && facts.car_safe() != Value::from(frame.root()))
    {
        if matches!(
            (policy.symbol_name(vm), facts.nth(4).is_non_nil()),
            ("delete", _) | ("nil" | "dedicated", true)
        ) {
            let _ = vm.handling(sym::ERROR, |vm| call!(vm, "delete-window", facts.car_safe()))?;
        }
    }
    if chosen.buffer().is_some() {
        select(vm, chosen.into(), false)?;
    }
    if let Some((buffer, point)) = current.filter(|current| current.0.is_live()) {
        vm.set_buffer(buffer);
        if frame.window().buffer() != Some(buffer) {
            buffer.goto(vm, point);
        }
    }
    set_var!(vm, "minibuffer-scroll-window", configuration.scrolled_window())?;
    if lisp_control::functionp(vm, policy) {
        let _ = vm.handling(sym::ERROR, |vm| call!(vm, policy, frame, orphans, sym!(vm, "configuration")))?;
    }
    Ok(true)
}

#[primitive("window-configuration-p")]
fn is_configuration(object: Value) -> bool {
    Configuration::of(object).is_some()
}

#[primitive("window-configuration-frame")]
fn configuration_frame(vm: &mut Vm, _configuration: Configuration) -> Result<Frame> {
    selected(vm)
}

/// Runs the local functions in each window that has some, and then the global ones.
#[primitive("run-window-configuration-change-hook")]
pub(super) fn run_configuration_hook(vm: &mut Vm, frame: OrNil) -> Result<()> {
    let (frame, hook) = (frame::live(vm, frame)?, sym!(vm, "window-configuration-change-hook"));
    let run = |vm: &mut Vm, functions: Value| {
        functions
            .items()
            .filter(|&function| function != T)
            .try_for_each(|function| vm.funcall(function, &[]).map(drop))
    };
    let (shown, original, shared) = (shown_buffer(vm)?, frame.window(), hook.default_value(vm));
    vm.in_buffer(shown, |vm| {
        for window in leaves(vm, frame, false) {
            if let Some(buffer) = window.buffer().filter(|&buffer| hook.is_local_in(vm, buffer)) {
                vm.protecting(
                    |vm| {
                        select(vm, window.into(), true).and_then(|_| {
                            let own = hook.value_in(vm, buffer);
                            run(vm, own)
                        })
                    },
                    |vm| {
                        if original.buffer().is_some() {
                            select(vm, original.into(), true).map(drop)
                        } else {
                            Ok(())
                        }
                    },
                )?;
            }
        }
        run(vm, shared)
    })
}

#[primitive("window-configuration-equal-p")]
fn configurations_equal(a: Configuration, b: Configuration) -> bool {
    let layout = |configuration: Configuration| {
        configuration.pairs().map(move |(window, copy)| {
            let areas = Axis::BOTH.map(|axis| (copy.pixels(axis), copy.cells(axis)));
            (
                window == configuration.selected(),
                copy.buffer(),
                areas,
                copy.display_table(),
                copy.left_margin(),
                copy.right_margin(),
            )
        })
    };
    a.buffer() == b.buffer() && layout(a).eq(layout(b))
}
