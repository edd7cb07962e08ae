//! The Emacs Lisp runtime, assembled from its parts.
#![forbid(unsafe_code)]

mod command_line;
mod jobs;
mod library;
mod repl;
mod report;
mod signals;
mod tools;

pub use command_line::{USAGE, run_command_line};
pub use library::{Library, boot_library};
pub use lisp_control::run_exit_hooks;
pub use lisp_vm::{Result, Value, Vm};
pub use report::message_of;
pub use signals::quit_on_interrupt;
use std::path::PathBuf;

const CORE: [&str; 2] = [include_str!("core/macros.el"), include_str!("core/functions.el")];

/// Gives a new machine its primitives and variables, and no Lisp definitions.
pub fn install(vm: &mut Vm) {
    vm.define_primitives();
    lisp_data::install(vm);
    lisp_notation::install(vm);
    lisp_control::install(vm);
    lisp_buffer::install(vm);
    lisp_search::install(vm);
    lisp_system::install(vm);
    lisp_threads::install(vm);
    lisp_process::install(vm);
    lisp_ciphers::install(vm);
    lisp_modules::install(vm);
    lisp_profile::install(vm);
    lisp_sqlite::install(vm);
    lisp_treesit::install(vm);
    lisp_xml::install(vm);
}

/// Gives a new machine its variables, and the embedded core.
pub fn boot(vm: &mut Vm) -> Result<()> {
    install(vm);
    lisp_system::adopt_process(vm)?;
    vm.defining_library(|vm| CORE.iter().try_for_each(|source| lisp_control::load_embedded(vm, source)))
}

/// Reads the first form of `source`, and evaluates it with lexical binding.
pub fn eval_text(vm: &mut Vm, source: &str) -> Result<Value> {
    let source = vm.string(source);
    eval_string(vm, source)
}

fn eval_string(vm: &mut Vm, source: lisp_vm::LispString) -> Result<Value> {
    let text = lisp_notation::Excerpt::of_string(source, 0..source.len());
    let form = lisp_notation::Reader::new(text).read_next(vm)?;
    let form = form.ok_or_else(|| vm.signal_named("end-of-file", &[]))?;
    let environment = vm.empty_environment(true);
    vm.in_environment(environment, |vm| vm.eval(form))
}

/// spoor's folder below the one that an XDG variable names, or else below `default` in the home folder.
fn user_folder(variable: &str, default: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(default)))?.join("spoor"))
}
