//! Running on Emacs's own Lisp library.

mod additions;
mod arguments;
mod boot;
mod cache;
mod location;
mod native;
mod sources;

pub(crate) use arguments::takes_next;
pub use location::Library;
pub(crate) use location::UserFiles;
pub(crate) use sources::Stamp;

use crate::report::reporting_errors;
use lisp_notation::{Streams, external_string};
use lisp_vm::*;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

/// A name as bytes. startup.el decodes it, once it knows the locale.
fn name_of(vm: &Leaf, path: &Path) -> LispString {
    vm.string_of_bytes(path.as_os_str().as_encoded_bytes(), false)
}

fn search_path(vm: &mut Vm, variable: &str, default: Value, for_empty: Value) -> Value {
    let Some(text) = std::env::var_os(variable) else { return default };
    let groups: Vec<Value> = std::env::split_paths(&text)
        .map(|path| if path.as_os_str().is_empty() { for_empty } else { list!(vm, name_of(vm, &path)) })
        .collect();
    vm.list_of(groups.into_iter().flat_map(Value::items))
}

/// Sets what differs from one process to the next.
fn describe_process(vm: &mut Vm, library: &Library, options: &arguments::Options) -> Result<()> {
    lisp_system::adopt_process(vm)?;
    lisp_system::identify_user(vm);
    set_var!(vm, "gcs-done", 0i64)?;
    set_var!(vm, "gc-elapsed", 0.0)?;
    let (program, here) =
        (std::env::current_exe().unwrap_or_else(|_| PathBuf::from(&options.arguments[0])), list!(vm, "."));
    set_var!(vm, "invocation-name", name_of(vm, Path::new(program.file_name().unwrap_or_default())))?;
    set_var!(vm, "invocation-directory", name_of(vm, &program.with_file_name("")))?;
    let helpers = list!(vm, name_of(vm, &library.program_directory()));
    let (general, helpers) =
        (search_path(vm, "PATH", NIL, here), search_path(vm, "EMACSPATH", helpers, here));
    set_var!(vm, "exec-path", vm.list_of(general.items().chain(helpers.items())))?;
    let first_helpers = vm.check(helpers.car_safe()).and_then(|name| lisp_system::path(vm, name))?;
    set_var!(vm, "exec-directory", name_of(vm, &first_helpers.join("")))?;
    set_var!(
        vm,
        "shell-file-name",
        external_string(vm, std::env::var_os("SHELL").unwrap_or("/bin/sh".into()).as_encoded_bytes())
    )?;
    set_var!(
        vm,
        "temporary-file-directory",
        external_string(vm, std::env::temp_dir().join("").as_os_str().as_encoded_bytes())
    )?;
    let sites: Vec<LispString> = library
        .site_directories()
        .filter(|_| !options.skips_site_lisp)
        .map(|path| name_of(vm, &path))
        .collect();
    let own = name_of(vm, &library.directory);
    let standard = vm.list_of(sites.into_iter().chain([own]));
    set_var!(vm, "load-path", search_path(vm, "EMACSLOADPATH", standard, standard))?;
    let arguments: Vec<LispString> = options
        .arguments
        .iter()
        .map(|argument| vm.string_of_bytes(argument.as_encoded_bytes(), false))
        .collect();
    set_var!(vm, "command-line-args", vm.list_of(arguments))
}

/// Starts from the library, and lets its startup.el act on the arguments. Returns the exit status.
pub(crate) fn run(vm: &mut Vm, library: &Library, arguments: &[OsString]) -> u8 {
    let options = match arguments::Options::of(arguments) {
        Ok(options) => options,
        Err(problem) => {
            vm.extension::<Streams>().message(format!("spoor: {problem}").as_bytes());
            return 1;
        }
    };
    if options.wants_version {
        // Build scripts read the version of Emacs from the first line.
        let (own, directory) = (env!("CARGO_PKG_VERSION"), library.directory.display());
        let text =
            format!("GNU Emacs {}\nspoor {own}, on the Lisp library in {directory}\n", library.version);
        vm.extension::<Streams>().print(text.as_bytes());
        return 0;
    } else if options.wants_help {
        vm.extension::<Streams>().print(crate::command_line::USAGE.as_bytes());
        return 0;
    }
    if let Some(directory) = &options.directory
        && let Err(error) = std::env::set_current_dir(directory)
    {
        vm.extension::<Streams>()
            .message(format!("spoor: Can't chdir to {}: {error}", directory.display()).as_bytes());
        return 1;
    }
    let succeeded = start(vm, library, &options);
    lisp_control::run_exit_hooks(vm);
    if succeeded { 0 } else { crate::command_line::FAILURE }
}

/// Gives a new machine the library as `emacs -Q --batch` has it, and says whether that worked.
pub fn boot_library(vm: &mut Vm, library: &Library) -> bool {
    // At the end of its arguments, startup.el would end the process.
    let arguments = ["spoor", "-Q", "--eval", "(throw 'top-level nil)"].map(OsString::from);
    arguments::Options::of(&arguments).is_ok_and(|options| start(vm, library, &options))
}

fn start(vm: &mut Vm, library: &Library, options: &arguments::Options) -> bool {
    let cache = cache::Cache::of(library);
    if !cache.as_ref().is_some_and(|cache| cache.restore(vm)) {
        if std::io::stderr().is_terminal() {
            eprintln!("spoor: preparing Emacs {}'s Lisp library", library.version);
        }
        let started = std::time::SystemTime::now();
        if !reporting_errors(vm, |vm| boot::load(vm, library)) {
            return false;
        }

        // A failure only means that the next run boots too.
        let _ = cache.as_ref().map(|cache| cache.save(vm, started));
    }
    *vm.extension() = cache.map(|cache| cache.transcripts()).unwrap_or_default();
    lisp_buffer::connect(vm);
    additions::await_features(vm);
    if options.checks_modules {
        lisp_modules::enable_assertions(vm);
    }
    reporting_errors(vm, |vm| {
        describe_process(vm, library, options)?;
        let tag = quote!(vm, "top-level");
        vm.catching(tag, |vm| {
            let form = var!(vm, "top-level");
            lisp_control::eval(vm, form, Some(T))
        })
        .map(drop)
    })
}
