//! What Lisp reads and writes of one window. A terminal has no fringes, scroll bars or dividers.

use super::*;

fn internal(vm: &mut Vm, window: Value) -> Result<Window> {
    match Window::of(window).filter(|window| window.is_valid()) {
        Some(window) if window.buffer().is_none() => Ok(window),
        Some(_) => Err(vm.error("Combination limit is meaningful for internal windows only")),
        None => Err(vm.wrong_type("window-valid-p", window)),
    }
}

/// The minibuffer's window comes after the root.
fn siblings(frame: Frame, window: Window) -> impl Iterator<Item = Window> {
    let top = [frame.root(), frame.minibuffer()].into_iter().filter(move |_| window.parent().is_none());
    window.parent().into_iter().flat_map(Window::members).chain(top)
}

queries! {
    (vm: &mut Vm, window: OrNil, flag: bool), vm, window;
    "window-total-width" total_width: valid => window.columns();
    "window-total-height" total_height: valid => window.lines();
    "window-body-width" body_width "window-text-width" text_width: live => window.body_width(selected(vm)?);
    "window-body-height" body_height "window-text-height" text_height: live => window.body_height(vm);
    "window-normal-size" normal_size: valid => window.normal(Axis::of(flag));
    "window-end" window_end: live => window.buffer().map(|buffer| buffer.limit().saturating_sub(window.unshown_tail()).max(1));
    "window-vscroll" vscroll: live => 0u32;
}

queries! {
    (vm: &mut Vm, window: OrNil), vm, window;
    "window-buffer" window_buffer: any => window.buffer();
    "internal-show-cursor-p" shows_cursor: any => !window.hides_cursor();
    "window-frame" window_frame: valid => selected(vm)?;
    "window-minibuffer-p" is_minibuffer: valid => window.is_minibuffer();
    "window-parent" parent: valid => window.parent();
    "window-top-child" top_child: valid => window.members().next().filter(|_| !window.is_row());
    "window-left-child" left_child: valid => window.members().next().filter(|_| window.is_row());
    "window-next-sibling" next_sibling: valid => siblings(selected(vm)?, window).skip_while(|&other| other != window).nth(1);
    "window-prev-sibling" previous_sibling: valid => siblings(selected(vm)?, window).take_while(|&other| other != window).last();
    "window-left-column" left_column: valid => window.column();
    "window-top-line" top_line: valid => window.line();
    "window-pixel-left" pixel_left: valid => window.left();
    "window-pixel-top" pixel_top: valid => window.top();
    "window-pixel-width" pixel_width: valid => window.width();
    "window-pixel-height" pixel_height: valid => window.height();
    "window-new-pixel" new_pixel: valid => window.new_pixel();
    "window-new-total" new_total: valid => window.new_total();
    "window-new-normal" new_normal: valid => window.new_normal();
    "window-mode-line-height" mode_line_height: live => window.decorations(vm).mode_line;
    "window-header-line-height" header_line_height: live => window.decorations(vm).header;
    "window-tab-line-height" tab_line_height: live => window.decorations(vm).tabs;
    "window-use-time" use_time: live => window.use_time();
    "window-start" window_start: live => window.start().get();
    "window-point" window_point: live => if window == selected(vm)?.window() { window.buffer().map(Buffer::point) } else { window.point().get() };
    "window-old-point" old_point: live => window.old_point().get();
    "window-hscroll" hscroll: live => window.hscroll();
    "window-dedicated-p" dedicated: live => window.dedicated();
    "window-prev-buffers" previous_buffers: live => window.previous_buffers();
    "window-next-buffers" next_buffers: live => window.next_buffers();
    "window-display-table" display_table: live => window.display_table();
    "window-cursor-type" cursor_type: live => window.cursor_type();
    "window-parameters" window_parameters: valid => lisp_data::copy_alist(vm, window.parameters())?;
    "window-margins" window_margins: live => cons!(vm, Some(window.left_margin()).filter(|&width| width > 0), Some(window.right_margin()).filter(|&width| width > 0));
    "window-fringes" window_fringes: live => list!(vm, 0u32, 0u32, NIL, NIL);
    "window-scroll-bars" window_scroll_bars: live => list!(vm, NIL, 0u32, T, NIL, 0u32, T, NIL);
    "window-right-divider-width" right_divider "window-bottom-divider-width" bottom_divider "window-scroll-bar-width" scroll_bar_width "window-scroll-bar-height" scroll_bar_height: live => 0u32;
    "window-old-buffer" old_buffer: live => if window.old_buffer().is_some() && window.recorded_at() != selected(vm)?.recordings() { T } else { value!(vm, window.old_buffer()) };
    "window-old-pixel-width" old_width: valid => window.old_width();
    "window-old-pixel-height" old_height: valid => window.old_height();
    "window-old-body-pixel-width" old_body_width: live => window.old_body_width();
    "window-old-body-pixel-height" old_body_height: live => window.old_body_height();
}

queries! {
    (vm: &mut Vm, window: Value), vm, window;
    "window-combination-limit" combination_limit: internal => window.combination_limit();
}

queries! {
    (vm: &mut Vm, window: Value, value: Value), vm, window;
    "set-window-dedicated-p" set_dedicated: live => { window.set_dedicated(vm, value); value };
    "set-window-prev-buffers" set_previous_buffers: live => { window.set_previous_buffers(vm, value); value };
    "set-window-next-buffers" set_next_buffers: live => { window.set_next_buffers(vm, value); value };
    "set-window-display-table" set_display_table: live => { window.set_display_table(vm, value); value };
    "set-window-combination-limit" set_combination_limit: internal => { window.set_combination_limit(vm, value); value };
    "internal-show-cursor" show_cursor: any => window.set_hides_cursor(vm, value.is_nil());
    "window-parameter" window_parameter: any => window.parameters().assq(value).map_or(NIL, Cons::cdr);
}

queries! {
    (vm: &mut Vm, window: Value, _left: Value, _right: OrNil, _outside: OrNil, _persistent: OrNil), vm, window;
    "set-window-fringes" set_fringes: live => NIL;
}

queries! {
    (vm: &mut Vm, window: Value, _width: OrNil, _side: OrNil, _height: OrNil, _edge: OrNil, _persistent: OrNil), vm, window;
    "set-window-scroll-bars" set_scroll_bars: live => NIL;
}

#[primitive("set-window-vscroll")]
fn set_vscroll(vm: &mut Vm, window: Value, amount: Value, _pixels: OrNil, _preserve: OrNil) -> Result<u32> {
    live(vm, window).and_then(|_| lisp_data::float(vm, amount)).map(|_| 0)
}

#[primitive("set-window-cursor-type")]
fn set_cursor_type(vm: &mut Vm, window: Value, kind: Value) -> Result<Value> {
    let window = live(vm, window)?;
    let is_known = match kind.as_cons() {
        Some(sized) => {
            matches!(sized.car().symbol_name(vm), "box" | "bar" | "hbar") && sized.cdr().is_fixnum()
        }
        None => matches!(kind.symbol_name(vm), "nil" | "t" | "box" | "hollow" | "bar" | "hbar"),
    };
    if !is_known {
        bail!(vm, "Invalid cursor type");
    }
    window.set_cursor_type(vm, kind);
    Ok(kind)
}

#[primitive("set-window-hscroll")]
fn set_hscroll(vm: &mut Vm, window: Value, Fixnum(columns): Fixnum) -> Result<i64> {
    live(vm, window).map(|window| window.set_hscroll(vm, columns.max(0))).map(|()| columns.max(0))
}

#[primitive("set-window-new-normal")]
fn set_new_normal(vm: &mut Vm, window: Value, size: OrNil) -> Result<Value> {
    valid(vm, window).map(|window| window.set_new_normal(vm, size)).map(|()| size)
}

#[primitive("set-window-new-pixel")]
fn set_new_pixel(vm: &mut Vm, window: Value, size: Value, add: bool) -> Result<i64> {
    let window = valid(vm, window)?;
    let base = if add { window.new_pixel() } else { 0 };
    let size = base + frame::bounded(vm, size, -base)?;
    window.set_new_pixel(vm, size);
    Ok(size)
}

#[primitive("set-window-new-total")]
fn set_new_total(vm: &mut Vm, window: Value, size: Value, add: bool) -> Result<i64> {
    let (window, Fixnum(size)) = (valid(vm, window)?, vm.check(size)?);
    // Sizes are added up, so they are kept small.
    let size = (size + if add { window.new_total() } else { 0 }).clamp(i32::MIN.into(), i32::MAX.into());
    window.set_new_total(vm, size);
    Ok(size)
}

#[primitive("set-window-point")]
fn set_window_point(vm: &mut Vm, window: Value, position: Value) -> Result<Value> {
    let window = live(vm, window)?;
    if let Some(buffer) = window.buffer()
        && window == selected(vm)?.window()
    {
        let at = Position::of_fixnum_or_marker(vm, position)?.clamp(buffer.start(), buffer.end());
        buffer.goto(vm, at);
        return Ok(position);
    }
    move_marker(vm, window, window.point(), position)
}

fn move_marker(vm: &mut Vm, window: Window, marker: Marker, position: Value) -> Result<Value> {
    match window.buffer().filter(|_| position.is_non_nil()) {
        Some(buffer) => {
            let at = Position::of_fixnum_or_marker(vm, position)?.clamp(buffer.start(), buffer.end());
            marker.set(vm, buffer, at)
        }
        None => marker.detach(vm),
    }
    Ok(position)
}

#[primitive("set-window-start")]
fn set_window_start(vm: &mut Vm, window: Value, position: Value, _no_force: OrNil) -> Result<Value> {
    live(vm, window).and_then(|window| move_marker(vm, window, window.start(), position))
}

#[primitive("set-window-margins")]
fn set_window_margins(vm: &mut Vm, window: Value, left: Value, right: OrNil) -> Result<bool> {
    live(vm, window)?.set_margins(vm, left, right)
}

#[primitive("set-window-parameter")]
fn set_window_parameter(vm: &mut Vm, window: Value, name: Value, value: Value) -> Result<Value> {
    let window = any(vm, window)?;
    let parameters = vm.alist_with(window.parameters(), name, value);
    window.set_parameters(vm, parameters);
    Ok(value)
}

#[primitive("set-minibuffer-window")]
fn set_minibuffer_window(vm: &mut Vm, window: Window) -> Result<Window> {
    if window.is_minibuffer() { Ok(window) } else { Err(vm.error("Window is not a minibuffer window")) }
}
