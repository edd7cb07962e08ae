//! Finding a file along a list of directories, with a list of suffixes.

use super::folder_filter::{FolderFilter, Verdict};
use super::listings::Listing;
use crate::files::errors::{errno, means_absent};
use crate::files::queries::{access, is_readable};
use crate::{expand_file_name, failure, find_handler, is_directory, path, unquoted};
use lisp_vm::*;
use nix::errno::Errno;
use nix::unistd::AccessFlags;
use std::path::Path;

use std::time::SystemTime;
use std::{fs, io};

/// What makes a file the one that is looked for.
#[derive(Clone, Copy)]
pub(super) enum Test {
    /// It can be opened. Of those in one directory, the newest may be preferred to the first.
    Opens {
        prefers_newest: bool,
    },
    /// It grants these rights, as `access` numbers them.
    Grants(usize),
    Satisfies(Value),
}

pub(super) struct Found {
    pub name: LispString,
    /// None if it took a handler or a predicate to find it. A pipe can be opened only once.
    pub file: Option<fs::File>,
}

fn refuse_directory(data: fs::Metadata) -> io::Result<fs::Metadata> {
    if data.is_dir() { Err(Errno::EISDIR.into()) } else { Ok(data) }
}

fn open(vm: &mut Vm, path: &Path) -> Result<io::Result<(fs::File, SystemTime)>> {
    let opened = crate::files::pipes::open_to_read(vm, path)?;
    Ok(opened.and_then(|(file, state)| refuse_directory(state)?.modified().map(|time| (file, time))))
}

fn grants(path: &Path, rights: usize) -> io::Result<()> {
    let rights = i32::try_from(rights).ok().and_then(AccessFlags::from_bits).ok_or(Errno::EINVAL)?;
    access(path, rights)?;
    refuse_directory(path.metadata()?).map(drop)
}

impl Test {
    /// The file and its time, if it was opened.
    fn apply(
        self,
        vm: &mut Vm,
        name: LispString,
        folder: &mut Option<Listing>,
    ) -> Result<io::Result<Option<(fs::File, SystemTime)>>> {
        let (absent, operation) = (Err(Errno::ENOENT.into()), quote!(vm, "file-exists-p"));
        Ok(match self {
            Test::Grants(rights) => grants(&path(vm, name)?, rights).map(|()| None),
            Test::Opens { .. } if find_handler(vm, name, operation)?.is_none() => {
                let path = path(vm, name)?;
                if folder.is_some_and(|folder| folder.lacks(vm, path.as_os_str().as_encoded_bytes())) {
                    absent
                } else {
                    open(vm, &path)?.map(Some)
                }
            }
            Test::Opens { .. } => {
                // The handler may write to the folder.
                *folder = None;
                if is_readable(vm, name)?.is_nil() { absent } else { Ok(None) }
            }

            Test::Satisfies(predicate) => match call!(vm, predicate, name)? {
                NIL => absent,
                verdict if verdict == sym!(vm, "dir-ok") || is_directory(vm, name)?.is_nil() => Ok(None),
                _ => Err(Errno::EISDIR.into()),
            },
        })
    }
}

fn with_suffix(vm: &mut Vm, stem: LispString, suffix: LispString) -> Result<LispString> {
    let bytes = [stem.bytes(vm), suffix.bytes(vm)].concat();
    match (stem.is_multibyte(), suffix.bytes(vm).is_ascii()) {
        (is_multibyte, true) => Ok(vm.string_of_bytes(&bytes, is_multibyte && !bytes.is_ascii())),
        _ => lisp_data::concat(vm, &[stem.into(), suffix.into()]),
    }
}

/// If there is no such file, the inner error says what was wrong with the last that came close.
pub(super) fn search(
    vm: &mut Vm,
    name: LispString,
    directories: Value,
    suffixes: Value,
    test: Test,
) -> Result<std::result::Result<Found, Errno>> {
    suffixes.items().try_for_each(|suffix| vm.check::<LispString>(suffix).map(drop))?;
    let (suffixes, is_rooted, mut problem) =
        (suffixes.or(list!(vm, "")), name.bytes(vm).starts_with(b"/"), Errno::ENOENT);
    let is_worth_listing = !is_rooted && matches!(test, Test::Opens { .. }) && suffixes.cdr_safe().is_cons();
    let mut filter = None;
    for directory in directories.or(list!(vm, NIL)).items().take(if is_rooted { 1 } else { usize::MAX }) {
        if is_worth_listing
            && let Some(known) = filter.get_or_insert_with(|| FolderFilter::new(vm, name, suffixes))
        {
            match known.judge(vm, directory)? {
                Verdict::FindsNothing => continue,
                Verdict::LooksAtFiles => {}
                // The handler may change what the filter was made of.
                Verdict::MayCallHandler => filter = None,
            }
        }
        let stem =
            if is_rooted && directories.is_nil() { name } else { expand_file_name(vm, name, directory)? };
        let (stem, mut newest) = (unquoted(vm, stem), None);
        let mut folder = if is_worth_listing { Listing::around(vm, stem)? } else { None };
        for suffix in suffixes.items().filter_map(Value::as_string) {
            let name = with_suffix(vm, stem, suffix)?;
            match (test.apply(vm, name, &mut folder)?, test) {
                (Ok(Some((file, time))), Test::Opens { prefers_newest: true }) => {
                    if newest.as_ref().is_none_or(|(_, other)| time > *other) {
                        newest = Some((Found { name, file: Some(file) }, time));
                    }
                }
                (Ok(opened), _) => return Ok(Ok(Found { name, file: opened.map(|(file, _)| file) })),
                (Err(error), _) if means_absent(&error) => {}
                (Err(error), _) => problem = errno(&error),
            }
        }
        if let Some((found, _)) = newest {
            return Ok(Ok(found));
        }
    }
    Ok(Err(problem))
}

#[primitive("locate-file-internal")]
fn locate_file(
    vm: &mut Vm,
    name: LispString,
    directories: Value,
    suffixes: OrNil,
    predicate: OrNil,
) -> Result<Option<LispString>> {
    let test = match predicate {
        NIL | T => Test::Opens { prefers_newest: false },
        _ => predicate.as_natural().map_or(Test::Satisfies(predicate), Test::Grants),
    };
    Ok(search(vm, name, directories, suffixes, test)?.ok().map(|found| found.name))
}

/// The file that a program's name stands for on `exec-path`.
pub fn find_program(vm: &mut Vm, name: LispString) -> Result<LispString> {
    let (directories, suffixes) = (var!(vm, "exec-path"), var!(vm, "exec-suffixes"));
    let found = search(vm, name, directories, suffixes, Test::Grants(AccessFlags::X_OK.bits() as usize))?;
    found.map(|found| found.name).map_err(|error| failure(vm, "Searching for program", error, &[name]))
}
