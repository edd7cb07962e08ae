//! What Lisp reads and writes of one window.

use super::*;

queries! {
    (vm: &mut Vm, window: OrNil, flag: bool), vm, window;
    "window-total-width" total_width: valid => window.width();
    "window-total-height" total_height: valid => window.height();
    "window-body-width" body_width "window-text-width" text_width: live => window.body_width();
    "window-body-height" body_height "window-text-height" text_height: live => window.body_height(vm)?;
    "window-normal-size" normal_size: valid => if flag { window.normal_width() } else { window.normal_height() };
    "window-end" window_end: live => window.buffer().map(Buffer::limit);
}

queries! {
    (vm: &mut Vm, window: OrNil), vm, window;
    "window-buffer" window_buffer "window-old-buffer" old_buffer: any => window.buffer();
    "window-frame" window_frame: valid => selected(vm)?;
    "window-minibuffer-p" is_minibuffer: valid => window == selected(vm)?.minibuffer();
    "window-parent" parent: valid => window.parent();
    "window-top-child" top_child: valid => window.members().first().copied().filter(|_| !window.is_row());
    "window-left-child" left_child: valid => window.members().first().copied().filter(|_| window.is_row());
    "window-next-sibling" next_sibling: valid => window.sibling(1).or(Some(selected(vm)?).filter(|frame| frame.root() == window).map(Frame::minibuffer));
    "window-prev-sibling" previous_sibling: valid => window.sibling(-1).or(Some(selected(vm)?).filter(|frame| frame.minibuffer() == window).map(Frame::root));
    "window-pixel-left" pixel_left "window-left-column" left_column: valid => window.left();
    "window-pixel-top" pixel_top "window-top-line" top_line: valid => window.top();
    "window-pixel-width" pixel_width: valid => window.width();
    "window-pixel-height" pixel_height: valid => window.height();
    "window-mode-line-height" mode_line_height: live => window.line(vm, "mode-line-format")?;
    "window-header-line-height" header_line_height: live => window.line(vm, "header-line-format")?;
    "window-tab-line-height" tab_line_height: live => window.line(vm, "tab-line-format")?;
    "window-use-time" use_time: live => window.use_time();
    "window-start" window_start: live => window.start().get();
    "window-point" window_point "window-old-point" old_point: live => if window == selected(vm)?.window() { window.buffer().map(Buffer::point) } else { window.point().get() };
    "window-parameters" window_parameters: valid => lisp_data::copy_alist(vm, window.parameters())?;
    "window-margins" window_margins: live => window.margins().or(vm.cons(NIL, NIL));
    "window-fringes" window_fringes: live => list!(vm, 0u32, 0u32, NIL, NIL);
    "window-scroll-bars" window_scroll_bars: live => list!(vm, NIL, 0u32, T, NIL, 0u32, T, NIL);
}

/// Declares the reader and the writer of a field.
macro_rules! fields {
    ($($check:ident $name:literal $get:ident($window:ident) $set_name:literal $set:ident($value:ident);)*) => {$(
        #[primitive($name)]
        fn $get(vm: &mut Vm, window: $window) -> Result<Value> { $check(vm, window).map(Window::$get) }

        #[primitive($set_name)]
        fn $set(vm: &mut Vm, window: Value, value: $value) -> Result<Value> { $check(vm, window).map(|window| window.$set(vm, value)).map(|()| value) }
    )*};
}

fields! {
    live "window-dedicated-p" dedicated(OrNil) "set-window-dedicated-p" set_dedicated(Value);
    live "window-prev-buffers" previous_buffers(OrNil) "set-window-prev-buffers" set_previous_buffers(Value);
    live "window-next-buffers" next_buffers(OrNil) "set-window-next-buffers" set_next_buffers(Value);
    live "window-display-table" display_table(OrNil) "set-window-display-table" set_display_table(Value);
    live "window-hscroll" hscroll(OrNil) "set-window-hscroll" set_hscroll(Value);
    valid "window-combination-limit" combination_limit(Value) "set-window-combination-limit" set_combination_limit(Value);
    valid "window-new-normal" new_normal(OrNil) "set-window-new-normal" set_new_normal(OrNil);
}

macro_rules! sizes {
    ($($name:literal $get:ident $set_name:literal $set:ident;)*) => {$(
        #[primitive($name)]
        fn $get(vm: &mut Vm, window: OrNil) -> Result<Value> { valid(vm, window).map(Window::$get) }

        #[primitive($set_name)]
        fn $set(vm: &mut Vm, window: Value, Fixnum(size): Fixnum, add: bool) -> Result<Value> {
            let window = valid(vm, window)?;
            let size = size + window.$get().as_fixnum().filter(|_| add).unwrap_or(0);
            let size = checked_size(vm, size)?;
            window.$set(vm, size);
            Ok(window.$get())
        }
    )*};
}

sizes! {
    "window-new-pixel" new_pixel "set-window-new-pixel" set_new_pixel;
    "window-new-total" new_total "set-window-new-total" set_new_total;
}

#[primitive("set-window-point")]
fn set_window_point(vm: &mut Vm, window: Value, position: Value) -> Result<Value> {
    let (window, at) = (live(vm, window)?, vm.check::<Position>(position)?.0.max(1) as usize);
    let is_selected = window == selected_window(vm)?;
    window.buffer().into_iter().for_each(|buffer| {
        if is_selected { buffer.goto(vm, at) } else { window.point().set(vm, buffer, at) }
    });
    Ok(position)
}

#[primitive("set-window-start")]
fn set_window_start(vm: &mut Vm, window: Value, position: Value, _no_force: OrNil) -> Result<Value> {
    let window = live(vm, window)?;
    call!(vm, "set-marker", window.start(), position, window.buffer()).map(|_| position)
}

#[primitive("set-window-margins")]
fn set_window_margins(vm: &mut Vm, window: Value, left: Value, right: OrNil) -> Result<bool> {
    let margins = vm.cons(left, right);
    live(vm, window).map(|window| window.set_margins(vm, margins)).map(|()| true)
}

#[primitive("window-parameter")]
fn window_parameter(vm: &mut Vm, window: Value, name: Value) -> Result<Value> {
    Ok(any(vm, window)?.parameters().assq(name).map_or(NIL, Cons::cdr))
}

#[primitive("set-window-parameter")]
fn set_window_parameter(vm: &mut Vm, window: Value, name: Value, value: Value) -> Result<Value> {
    let window = any(vm, window)?;
    let parameters = vm.alist_with(window.parameters(), name, value);
    window.set_parameters(vm, parameters);
    Ok(value)
}
