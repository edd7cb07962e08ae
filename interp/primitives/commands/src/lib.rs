//! The editor as batch mode has it: keymaps, commands, completion, documentation, and one frame with its
//! windows and faces.
#![forbid(unsafe_code)]

#[macro_use]
mod queries;

mod absent;
mod arguments;
mod binding_lists;
mod colors;
mod command_loop;
mod completion;
mod documentation;
mod events;
mod faces;
mod fonts;
mod frame;
mod interactive;
mod key_sequences;
mod keyboard;
mod keymaps;
mod macros;
mod menus;
mod messages;
mod minibuffer;
mod point_adjustment;
mod screen;
mod self_insert;
mod terminal;
mod waiting;
mod windows;

pub use messages::call_safely;

/// Makes the frame and its windows, and so links in this crate's primitives.
pub fn install(vm: &mut lisp_vm::Vm) -> lisp_vm::Result<()> {
    frame::selected(vm).map(drop)
}
