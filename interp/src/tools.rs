//! The options that start a tool. They come before all others, and Lisp never sees them.

use crate::library::UserFiles;
use lisp_vm::Vm;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Default)]
pub(crate) struct Tools {
    profile: Option<PathBuf>,
    coverage: Option<PathBuf>,
}

impl Tools {
    /// The tools that the arguments of the process ask for, and the other arguments.
    pub fn take_from(arguments: &[OsString]) -> (Tools, Vec<OsString>) {
        let (mut tools, mut others) = (Tools::default(), arguments.to_vec());
        while let Some(argument) = others.get(1) {
            let mut parts = argument.as_bytes().splitn(2, |&byte| byte == b'=');
            let file = match parts.next() {
                Some(b"--profile") => &mut tools.profile,
                Some(b"--coverage") => &mut tools.coverage,
                _ => break,
            };
            *file = Some(OsStr::from_bytes(parts.next().unwrap_or_default()).into());
            others.remove(1);
        }
        (tools, others)
    }

    pub fn start(&self, vm: &mut Vm) -> Result<(), String> {
        let files = vm.extension::<UserFiles>().clone();
        start("coverage", &self.coverage, |path| {
            lisp_profile::start_coverage(vm, path, move |file| files.contains(file))
        })?;
        start("profile", &self.profile, |path| lisp_profile::start_profile(vm, path))
    }
}

fn start(
    option: &str,
    path: &Option<PathBuf>,
    tool: impl FnOnce(&PathBuf) -> std::io::Result<()>,
) -> Result<(), String> {
    match path {
        None => Ok(()),
        Some(path) if path.as_os_str().is_empty() => {
            Err(format!("Option '--{option}' needs a file: --{option}=FILE"))
        }
        Some(path) => {
            tool(path).map_err(|error| format!("cannot write the {option} to {}: {error}", path.display()))
        }
    }
}
