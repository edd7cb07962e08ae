//! What Emacs answers when it is built without a feature, or has no display, daemon or input to use it with.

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
        "native-comp-function-p" is_native(object;)
        "module-function-p" is_module_function(object;)
        "user-ptrp" is_user_pointer(object;)
        "gnutls-available-p" tls(;)
        "sqlite-available-p" sqlite(;)
        "sqlitep" is_database(object;)
        "treesit-available-p" tree_sitter(;)
        "libxml-available-p" xml(;)
        "threadp" is_thread(object;)
        "mutexp" is_mutex(object;)
        "condition-variable-p" is_condition(object;)
        "fontp" is_font(object; kind)
        "daemonp" is_daemon(;)
        "pdumper-stats" dump_statistics(;)
        "display-supports-face-attributes-p" supports_attributes(attributes; display)
        "face-font" face_font(face; frame char)
        "clear-face-cache" clear_face_cache(; thoroughly)
        "clear-font-cache" clear_font_cache(;)
        "clear-composition-cache" clear_composition_cache(;)
        "internal-set-font-selection-order" set_font_order(order;)
        "set-buffer-redisplay" set_redisplay(symbol value operation place;)
        "redraw-display" redraw_display(;)
        "menu-or-popup-active-p" is_menu_active(;)
        "fringe-bitmaps-at-pos" fringe_bitmaps(; position window)
        "window-line-height" window_line_height(; line window)
        "window-lines-pixel-dimensions" line_dimensions(; window first last body inverse left)
        "long-line-optimizations-p" long_lines(;)
        "internal-show-cursor" show_cursor(window show;)
        "internal-char-font" char_font(position; char)
        "current-message" current_message(;)
        "next-read-file-uses-dialog-p" uses_dialog(;)
        "combine-after-change-execute" run_combined_hooks(;)
    }
    given => {
        "internal-set-alternative-font-family-alist" set_font_families(given;)
        "internal-set-alternative-font-registry-alist" set_font_registries(given;)
        "tty-suppress-bold-inverse-default-colors" suppress_bold(given;)
        "force-mode-line-update" update_mode_line(; given)
    }
    T => {
        "internal-show-cursor-p" shows_cursor(; window)
        "set-binary-mode" set_binary_mode(stream mode;)
    }
    Value::fixnum(1) => {
        "line-pixel-height" line_height(;)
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
        vm.check::<crate::windows::Window>(window)?;
    }
    if buffer.is_non_nil() {
        vm.check::<Buffer>(buffer)?;
    }
    Ok("")
}

#[primitive("current-bidi-paragraph-direction")]
fn paragraph_direction(vm: &mut Vm, _buffer: Option<Buffer>) -> Value {
    var!(vm, "bidi-paragraph-direction").or(sym!(vm, "left-to-right"))
}
