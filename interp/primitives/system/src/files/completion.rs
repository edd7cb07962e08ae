//! Completing the names in a directory.

use super::directories::{Entry, entries};
use super::handlers::delegate;
use super::names::{as_directory, directory_file_name};
use crate::host::codings::name_bytes;
use crate::{File, name_of, path};
use lisp_vm::*;
use nix::dir::Type;
use std::path::Path;

/// How many characters two names share, from the given places on.
fn shared(
    vm: &mut Vm,
    (a, a_start): (LispString, usize),
    b: LispString,
    ignores_case: bool,
) -> Result<usize> {
    let start = Value::natural(a_start);
    let order = lisp_data::compare_strings(vm, a, start, NIL, b, NIL, NIL, ignores_case.then_some(T))?;
    Ok(order.as_fixnum().map_or(b.len(), |order| order.unsigned_abs() as usize - 1))
}

struct Request {
    prefix: LispString,
    prefix_bytes: Vec<u8>,
    predicate: Value,
    ignores_case: bool,
}

/// An entry that starts with the prefix.
struct Candidate {
    name: LispString,
    is_directory: bool,
    is_longer: bool,
}

impl Request {
    fn new(vm: &mut Vm, prefix: LispString, predicate: Value) -> Result<Request> {
        let ignores_case = var!(vm, "completion-ignore-case").is_non_nil();
        Ok(Request { prefix, prefix_bytes: name_bytes(vm, prefix)?, predicate, ignores_case })
    }

    fn candidate(&self, vm: &mut Vm, folder: &Path, entry: &Entry) -> Result<Option<Candidate>> {
        let bytes = entry.name.as_os_str().as_encoded_bytes();
        if bytes.len() < self.prefix_bytes.len()
            || !self.ignores_case && !bytes.starts_with(&self.prefix_bytes)
        {
            return Ok(None);
        }
        let name = name_of(vm, &entry.name)?;
        if self.ignores_case && shared(vm, (name, 0), self.prefix, true)? < self.prefix.len() {
            return Ok(None);
        }
        let is_directory = match entry.kind {
            Some(Type::Symlink) | None => folder.join(&entry.name).is_dir(),
            kind => kind == Some(Type::Directory),
        };
        Ok(Some(Candidate { name, is_directory, is_longer: bytes.len() > self.prefix_bytes.len() }))
    }

    /// Whether a name counts only if there is no other: for its ending, or because every directory has it.
    fn is_dull(&self, vm: &mut Vm, candidate: &Candidate) -> Result<bool> {
        if candidate.is_directory && matches!(candidate.name.bytes(vm), b"." | b"..") {
            return Ok(true);
        }
        let endings = var!(vm, "completion-ignored-extensions").items().filter_map(Value::as_string);
        for ending in endings.filter(|_| candidate.is_longer) {
            let len = match (candidate.is_directory, ending.bytes(vm)) {
                (true, [_, .., b'/']) => ending.len() - 1,
                (true, _) => continue,
                (false, _) => ending.len(),
            };
            if let Some(start) = candidate.name.len().checked_sub(len)
                && shared(vm, (candidate.name, start), ending, self.ignores_case)? >= len
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The name as it is offered, if the regexps and the predicate let it through.
    fn offer(&self, vm: &mut Vm, candidate: &Candidate) -> Result<Option<LispString>> {
        for pattern in var!(vm, "completion-regexp-list").items() {
            let pattern = vm.check(pattern)?;
            if lisp_search::matches(vm, pattern, candidate.name, self.ignores_case)?.is_none() {
                return Ok(None);
            }
        }
        let name = if candidate.is_directory { as_directory(vm, candidate.name)? } else { candidate.name };
        Ok((self.predicate.is_nil() || call!(vm, self.predicate, name)?.is_non_nil()).then_some(name))
    }

    /// Visits candidates for as long as `visit` says that more could matter.
    fn for_each(
        &self,
        vm: &mut Vm,
        directory: LispString,
        mut visit: impl FnMut(&mut Vm, Candidate) -> Result<bool>,
    ) -> Result<()> {
        vm.with_bindings(|vm| {
            bind!(vm, "default-directory", directory)?;
            let folder = directory_file_name(vm, directory).and_then(|name| path(vm, name))?;
            for entry in entries(vm, &folder, directory)? {
                if self.candidate(vm, &folder, &entry)?.map(|candidate| visit(vm, candidate)).transpose()?
                    == Some(false)
                {
                    break;
                }
            }
            Ok(())
        })
    }
}

/// What the names so far have in common.
struct Common {
    /// The name whose case the answer takes.
    model: LispString,
    len: usize,
    is_unique: bool,
}

impl Common {
    fn with(self, vm: &mut Vm, request: &Request, name: LispString, is_directory: bool) -> Result<Common> {
        let len = shared(vm, (self.model, 0), name, request.ignores_case)?.min(self.len);
        // Where case is ignored, a whole name is the best model, and then one that keeps the case of the prefix.
        let (is_whole, model_len) = (len == name.len(), len + usize::from(is_directory));
        let mut keeps_case = |name| Ok(shared(vm, (name, 0), request.prefix, false)? >= request.prefix.len());
        let is_better = request.ignores_case
            && (is_whole && model_len < self.model.len()
                || is_whole == (model_len == self.model.len())
                    && keeps_case(name)?
                    && !keeps_case(self.model)?);
        Ok(Common { model: if is_better { name } else { self.model }, len, is_unique: false })
    }
}

#[primitive("file-name-all-completions")]
fn all_completions(vm: &mut Vm, prefix: LispString, File(directory): File) -> Result<Value> {
    delegate!(vm, "file-name-all-completions", [directory, prefix], prefix, directory);
    let (request, mut names) = (Request::new(vm, prefix, NIL)?, NIL);
    request.for_each(vm, directory, |vm, candidate| {
        names = request.offer(vm, &candidate)?.map_or(names, |name| vm.cons(name, names));
        Ok(true)
    })?;
    Ok(names)
}

#[primitive("file-name-completion")]
fn completion(vm: &mut Vm, prefix: LispString, File(directory): File, predicate: OrNil) -> Result<Value> {
    delegate!(vm, "file-name-completion", [directory, prefix], prefix, directory, predicate);
    let (request, mut common, mut are_all_dull) =
        (Request::new(vm, prefix, predicate)?, None::<Common>, true);
    request.for_each(vm, directory, |vm, candidate| {
        match (request.is_dull(vm, &candidate)?, are_all_dull) {
            (true, false) => return Ok(true),
            (false, true) => (common, are_all_dull) = (None, false),
            _ => {}
        }
        if let Some(name) = request.offer(vm, &candidate)? {
            common = Some(match common.take() {
                Some(common) => common.with(vm, &request, name, candidate.is_directory)?,
                None => Common { model: name, len: name.len(), is_unique: true },
            });
        }
        let shortest = if request.ignores_case { 0 } else { prefix.len() };
        Ok(are_all_dull || common.as_ref().is_none_or(|common| common.is_unique || common.len > shortest))
    })?;
    match common {
        None => Ok(NIL),
        Some(common) if common.is_unique && vm.equal(common.model.into(), prefix.into())? => Ok(T),
        Some(common) => lisp_data::substring(vm, common.model.into(), None, Some(Value::natural(common.len))),
    }
}
