//! Saving and restoring the tree of windows.

use super::*;

object_type!(Configuration, WINDOW_CONFIGURATION, "window-configuration-p" {
    buffer set_buffer: Buffer,
    root set_root: Window,
    selected set_selected: Window,
    /// A (WINDOW . COPY) for each window.
    windows set_windows: Value,
});

fn slots(window: Value) -> Option<Slots> {
    window.as_object().map(Object::slots)
}

#[primitive("current-window-configuration")]
pub(crate) fn current_configuration(vm: &mut Vm, _frame: OrNil) -> Result<Configuration> {
    let (frame, configuration, mut saved) = (selected(vm)?, Configuration::blank(vm), NIL);
    for window in frame.root().tree() {
        let fields: Rooted<Value> = slots(window.into()).into_iter().flat_map(Slots::iter).collect();
        let copy = vm.object(ObjectKind::WINDOW, &fields);
        let (copy, point): (Window, _) = (vm.check(copy.into())?, Marker::blank(vm));
        if let Some(buffer) = window.buffer() {
            point.set(
                vm,
                buffer,
                if window == frame.window() { buffer.point() } else { window.point().position() },
            );
        }
        copy.set_point(vm, point);
        saved = cons!(vm, vm.cons(window, copy), saved);
    }
    configuration.set_buffer(vm, vm.buffer());
    configuration.set_root(vm, frame.root());
    configuration.set_selected(vm, frame.window());
    configuration.set_windows(vm, saved);
    Ok(configuration)
}

#[primitive("set-window-configuration")]
pub(crate) fn set_configuration(
    vm: &mut Vm,
    configuration: Configuration,
    _keep_frame: OrNil,
    _keep_minibuffer: OrNil,
) -> Result<bool> {
    let (frame, current) = (
        selected(vm)?,
        Some(configuration.buffer()).filter(|buffer| buffer.is_live()).unwrap_or(vm.buffer()),
    );
    frame.root().tree().into_iter().for_each(|window| window.discard(vm));
    for entry in configuration.windows().items() {
        let (window, copy): (Window, Window) = (vm.check(entry.car_safe())?, vm.check(entry.cdr_safe())?);
        let point = window.point();
        for (to, from) in slots(window.into()).into_iter().zip(slots(copy.into())) {
            from.iter().enumerate().for_each(|(index, value)| to.set(vm, index, value));
        }
        window.set_point(vm, point);
        match window.buffer() {
            Some(buffer) if !buffer.is_live() => window.show(vm, current),
            Some(buffer) if window == configuration.selected() && buffer != current => {
                buffer.goto(vm, copy.point().position())
            }
            Some(buffer) => point.set(vm, buffer, copy.point().position()),
            None => {}
        }
    }
    frame.set_root(vm, configuration.root());
    frame.set_window(vm, configuration.selected());
    // Emacs lays the frame out again here, which takes the menu bar's line from a sole window.
    if frame.root().buffer().is_some() && has_menu_bar(vm, frame) {
        frame.root().place(vm, [0, 1, COLUMNS as i64, LINES as i64 - 2]);
        frame.minibuffer().set_top(vm, LINES as i64 - 1);
    }
    vm.set_buffer(current);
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

#[primitive("run-window-configuration-change-hook")]
fn run_configuration_hook(vm: &mut Vm, _frame: OrNil) -> Result<()> {
    vm.run_hook("window-configuration-change-hook")
}

#[primitive("window-configuration-equal-p")]
fn configurations_equal(a: Configuration, b: Configuration) -> bool {
    let layout = |configuration: Configuration| {
        let copies = configuration.windows().items().filter_map(|entry| Window::of(entry.cdr_safe()));
        copies.map(|copy| (copy.number(), copy.buffer(), copy.area()))
    };
    a.buffer() == b.buffer() && a.selected() == b.selected() && layout(a).eq(layout(b))
}
