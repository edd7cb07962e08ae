//! Running the library's loadup.el on a new machine.

use super::{Library, name_of};
use lisp_notation::{Reader, Text};
use lisp_vm::*;

/// Defines each (KIND NAME...) of the table. A name may be (NAME VALUE).
fn define_variables(vm: &mut Vm) -> Result<()> {
    let mut reader = Reader::new(Text::new(include_bytes!("variables.eld"), true));
    while let Some(group) = reader.read_next(vm)? {
        let kind = group.car_safe().symbol_name(vm).to_owned();
        for entry in group.cdr_safe().items() {
            let variable: Symbol = vm.check(entry.car_safe().or(entry))?;
            if variable.bound_value(vm).is_none() {
                let name = variable.name(vm).to_text();
                vm.define_variable(&name, entry.nth(1));
            }
            // A number stands for a doc string that is in Emacs's DOC file.
            put!(vm, variable, "variable-documentation", 1u32);
            match &*kind {
                "per-buffer" => lisp_buffer::make_field(vm, variable),
                "local-if-set" => variable.make_local_if_set(vm),
                "integer" => variable.restrict(vm, true),
                "unlisted-boolean" => variable.restrict(vm, false),
                "boolean" => {
                    variable.restrict(vm, false);
                    set_var!(vm, "byte-boolean-vars", cons!(vm, variable, var!(vm, "byte-boolean-vars")))?;
                }
                "constant" => {
                    let value = variable.value_or_nil(vm);
                    vm.define_constant(variable, value)
                }
                _ => kind
                    .strip_suffix("-field")
                    .and_then(FieldType::named)
                    .into_iter()
                    .for_each(|kind| kind.impose(vm, variable)),
            }
        }
    }
    Ok(())
}

/// Takes the place of `garbage-collect` during the boot, which asks for one after every file.
#[primitive("internal--skip-collection")]
fn skip_collection() -> bool {
    true
}

pub(super) fn load(vm: &mut Vm, library: &Library) -> Result<()> {
    crate::install(vm);
    lisp_control::IS_BOOTING.set(vm, true);
    define_variables(vm)?;
    lisp_coding::install(vm)?;
    lisp_commands::install(vm)?;
    lisp_buffer::tables::standard_case_table(vm)?;
    set_var!(vm, "emacs-version", &*library.version)?;
    set_var!(vm, "system-configuration", &*format!("{}-unknown-linux-gnu", std::env::consts::ARCH))?;
    set_var!(vm, "data-directory", name_of(vm, &library.data_directory()))?;
    set_var!(vm, "load-path", list!(vm, name_of(vm, &library.directory)))?;
    set_var!(vm, "default-directory", name_of(vm, &library.directory.join("")))?;
    let native_files = library.native_files().fold(NIL, |files, file| vm.cons(name_of(vm, &file), files));
    let folder = name_of(vm, &library.directory.join(""));
    lisp_control::note_native_files(vm, folder, native_files)?;
    vm.defining_library(|vm| lisp_control::load_embedded(vm, include_str!("boot.el")))?;
    lisp_control::load_embedded(vm, include_str!("native-compiler.el"))?;
    set_var!(vm, "current-load-list", NIL)?;
    lisp_control::IS_BOOTING.set(vm, false);
    lisp_system::list_folders(vm, &library.directory)?;
    vm.initial_obarray().make_names_unibyte(vm);
    vm.initial_obarray().settle(vm);
    Ok(())
}
