//! The primitives of higher crates that this one needs.

use lisp_vm::*;

upcalls! {
    pub fn end_of_cluster(position: usize) -> Natural = "internal--end-of-cluster";
    pub fn expand_file_name(name: LispString) -> Value = "expand-file-name";
    pub fn file_exists_p(name: Value) -> Value = "file-exists-p";
    pub fn float_time(time: Value) -> Value = "float-time";
    pub fn forward_word(count: i64) -> Value = "forward-word";
    pub fn get_buffer_window(buffer: Buffer) -> Value = "get-buffer-window";
    pub fn load(file: LispString, may_be_absent: bool, is_quiet: bool, is_whole_name: bool, needs_suffix: bool) -> Value = "load";
    pub fn lock_file(name: Value) -> Value = "lock-file";
    pub fn message(template: LispString, argument: Symbol) -> Value = "message";
    pub fn show_anew(buffer: Buffer) -> Value = "internal--show-anew";
    pub fn unlock_file(name: Value) -> Value = "unlock-file";
    pub fn window_buffer(window: Value) -> Value = "window-buffer";
}
