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
        "window-system" window_system(; frame)
        "display-supports-face-attributes-p" supports_attributes(attributes; display)
        "face-font" face_font(face; frame char)
        "clear-face-cache" clear_face_cache(; thoroughly)
        "clear-font-cache" clear_font_cache(;)
        "clear-composition-cache" clear_composition_cache(;)
        "internal-set-font-selection-order" set_font_order(order;)
        "set-buffer-redisplay" set_redisplay(symbol value operation place;)
        "redraw-display" redraw_display(;)
        "redraw-frame" redraw_frame(; frame)
        "raise-frame" raise_frame(; frame)
        "lower-frame" lower_frame(; frame)
        "iconify-frame" iconify_frame(; frame)
        "redirect-frame-focus" redirect_focus(frame; target)
        "frame-ancestor-p" is_ancestor(ancestor descendant;)
        "set-mouse-position" set_mouse_position(frame x y;)
        "set-mouse-pixel-position" set_mouse_pixel_position(frame x y;)
        "menu-or-popup-active-p" is_menu_active(;)
        "set-window-fringes" set_fringes(window left; right outside persistent)
        "set-window-scroll-bars" set_scroll_bars(window; width side height edge persistent)
        "fringe-bitmaps-at-pos" fringe_bitmaps(; position window)
        "window-line-height" window_line_height(; line window)
        "window-lines-pixel-dimensions" line_dimensions(; window first last body inverse left)
        "frame-parent" frame_parent(; frame)
        "frame-focus" frame_focus(; frame)
        "pos-visible-in-window-p" is_visible(; position window partially)
        "long-line-optimizations-p" long_lines(;)
        "internal-show-cursor" show_cursor(window show;)
        "internal-char-font" char_font(position; char)
        "posn-at-point" position_on_screen(; position window)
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
        "force-window-update" update_window(; object)
        "frame-pointer-visible-p" is_pointer_visible(; frame)
        "frame-or-buffer-changed-p" has_changed(; variable)
        "internal-show-cursor-p" shows_cursor(; window)
        "frame-visible-p" is_frame_visible(frame;)
        "set-binary-mode" set_binary_mode(stream mode;)
    }
    Value::fixnum(0) => {
        "frame-internal-border-width" border_width(; frame)
        "frame-fringe-width" fringe_width(; frame)
        "frame-scroll-bar-width" scroll_bar_width(; frame)
        "frame-scroll-bar-height" scroll_bar_height(; frame)
        "frame-right-divider-width" right_divider(; frame)
        "frame-bottom-divider-width" bottom_divider(; frame)
        "window-right-divider-width" window_right_divider(; window)
        "window-bottom-divider-width" window_bottom_divider(; window)
        "window-scroll-bar-width" window_scroll_bar_width(; window)
        "window-scroll-bar-height" window_scroll_bar_height(; window)
        "window-vscroll" window_vscroll(; window pixels)
        "set-window-vscroll" set_window_vscroll(window amount; pixels preserve)
        "window-old-pixel-width" old_width(; window)
        "window-old-pixel-height" old_height(; window)
        "window-old-body-pixel-width" old_body_width(; window)
        "window-old-body-pixel-height" old_body_height(; window)
        "frame-child-frame-border-width" child_border_width(; frame)
        "tool-bar-height" tool_bar_height(; frame pixels)
        "tool-bar-pixel-width" tool_bar_width(; frame)
        "tab-bar-height" tab_bar_height(; frame pixels)
        "line-number-display-width" line_number_width(; pixels)
    }
    Value::fixnum(1) => {
        "frame-char-width" char_width(; frame)
        "frame-char-height" char_height(; frame)
        "line-pixel-height" line_height(;)
    }
}
