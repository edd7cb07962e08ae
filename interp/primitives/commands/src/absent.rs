//! What Emacs answers when it is built without a feature, or has no display, daemon or input to use it with.

use crate::windows::{self, Window};
use lisp_vm::*;

/// Declares primitives that do nothing but give a value.
macro_rules! answers {
    ($($value:expr => { $($name:literal $function:ident ($($required:ident)*; $($optional:ident)*))* })*) => {$($(
        #[primitive($name)]
        #[allow(unused_variables)]
        fn $function($($required: Value,)* $($optional: OrNil),*) -> Value { $value }
    )*)*};
}

answers! {
    NIL => {
        "native-comp-available-p" native_compilation(;)
        "set-quit-char" set_quit_char(char;)
        "daemonp" is_daemon(;)
        "pdumper-stats" dump_statistics(;)
        "display-supports-face-attributes-p" supports_attributes(attributes; display)
        "clear-face-cache" clear_face_cache(; thoroughly)
        "clear-font-cache" clear_font_cache(;)
        "clear-composition-cache" clear_composition_cache(;)
        "set-buffer-redisplay" set_redisplay(symbol value operation place;)
        "redraw-display" redraw_display(;)
        "menu-or-popup-active-p" is_menu_active(;)
        "long-line-optimizations-p" long_lines(;)
        "current-message" current_message(;)
        "next-read-file-uses-dialog-p" uses_dialog(;)
    }
    given => {
        "tty-suppress-bold-inverse-default-colors" suppress_bold(given;)
        "force-mode-line-update" update_mode_line(; given)
    }
}

/// Batch mode draws no mode lines, and Emacs formats none.
#[primitive("format-mode-line")]
fn format_mode_line(
    vm: &mut Vm,
    _format: Value,
    _face: OrNil,
    window: OrNil,
    buffer: OrNil,
) -> Result<&'static str> {
    if window.is_non_nil() {
        vm.check::<Window>(window)?;
    }
    if buffer.is_non_nil() {
        vm.check::<Buffer>(buffer)?;
    }
    Ok("")
}

queries! {
    (vm: &mut Vm, _line: OrNil, window: OrNil), vm, window;
    "window-line-height" window_line_height: windows::live => NIL;
}

queries! {
    (vm: &mut Vm, window: OrNil, _first: OrNil, _last: OrNil, _body: OrNil, _inverse: OrNil, _left: OrNil), vm, window;
    "window-lines-pixel-dimensions" line_dimensions: windows::live => NIL;
}

#[primitive("fringe-bitmaps-at-pos")]
fn fringe_bitmaps(vm: &mut Vm, position: OrNil, window: OrNil) -> Result<()> {
    let window = windows::any(vm, window)?;
    if position.is_non_nil()
        && vm.check::<Position>(position)?.within(vm.buffer().start(), vm.buffer().end()).is_none()
    {
        return Err(signal!(vm, "args-out-of-range", window, position));
    }
    Ok(())
}

/// No line has been displayed.
#[primitive("bidi-resolved-levels")]
fn resolved_levels(_line: Option<Fixnum>) {}

/// There is no cache of newlines to check.
#[primitive("newline-cache-check")]
fn check_newline_cache(_buffer: Option<Buffer>) {}

/// There is no mouse.
#[primitive("display--update-for-mouse-movement")]
fn update_for_mouse(_x: Fixnum, _y: Fixnum) {}

/// Batch mode has no terminal to give back. Emacs aborts.
#[primitive("suspend-emacs")]
fn suspend(vm: &mut Vm, _input: Option<LispString>) -> Result<()> {
    let hook = sym!(vm, "suspend-hook");
    lisp_control::run_hook_with_args(vm, hook, &[])?;
    Err(vm.error("Cannot suspend without a terminal"))
}

/// The raw form is the code of Emacs's own matcher.
#[primitive("re--describe-compiled")]
fn describe_regexp(vm: &mut Vm, pattern: LispString, _raw: OrNil) -> Result<()> {
    let empty = vm.string("");
    lisp_search::matches(vm, pattern, empty, false)?;
    Err(vm.error("Not available: rebuild with --enable-checking"))
}

#[primitive("daemon-initialized")]
fn daemon_initialized(vm: &mut Vm) -> Result<()> {
    Err(vm.error("This function can only be called if emacs is run as a daemon"))
}

/// Streams have no text mode here.
#[primitive("set-binary-mode")]
fn set_binary_mode(vm: &mut Vm, stream: Symbol, _mode: Value) -> Result<bool> {
    match Value::from(stream).symbol_name(vm) {
        "stdin" | "stdout" | "stderr" => Ok(true),
        _ => Err(vm.error_about("unsupported stream", &[stream.into()])),
    }
}
