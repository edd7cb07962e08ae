//! Passing over a folder of a search without expanding a name, looking for a handler or making a Lisp string for each file.

use super::folder_states::FolderStates;
use super::listings::{NameHash, are_known_absent, hash_to_look_for};
use crate::files::handlers::{handles, rules};
use lisp_search::AsciiTest;
use lisp_vm::*;

/// What a search for one name needs, until Lisp next runs.
pub(super) struct FolderFilter {
    name: Vec<u8>,
    suffixes: Vec<Vec<u8>>,
    /// Of the name's last part with each suffix, if a listing can rule them all out.
    hashes: Option<Vec<NameHash>>,
    /// Of the name's first part, if that is a folder.
    folder_hash: Option<NameHash>,
    /// Of the handlers that a search could call.
    patterns: Vec<AsciiTest>,
    states: FolderStates,
}

/// What the full search would do with one entry of the path.
pub(super) enum Verdict {
    FindsNothing,
    LooksAtFiles,
    MayCallHandler,
}

/// The bytes of a string that is the same under any coding system and has no properties.
fn plain(vm: &Leaf, text: Value) -> Option<&[u8]> {
    let bytes = text.as_string().filter(|text| text.runs().is_none())?.bytes(vm);
    (bytes.is_ascii() && !bytes.contains(&0)).then_some(bytes)
}

/// Whether a relative name stays as it is when it is expanded.
fn is_normal(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'/').all(|part| !matches!(part, b"" | b"." | b".."))
}

impl FolderFilter {
    pub fn new(vm: &mut Leaf, name: LispString, suffixes: Value) -> Option<FolderFilter> {
        let name = plain(vm, name.into()).filter(|name| is_normal(name) && !name.starts_with(b"~"))?.to_vec();
        let suffixes: Vec<Vec<u8>> =
            suffixes.items().map(|suffix| Some(plain(vm, suffix)?.to_vec())).collect::<Option<_>>()?;
        let (operations, mut patterns) =
            ([quote!(vm, "expand-file-name"), quote!(vm, "file-exists-p")], Vec::new());
        for (pattern, handler) in rules(vm) {
            if operations.iter().any(|&operation| handles(vm, handler, operation)) {
                // The full search reports a pattern that is invalid.
                patterns.push(AsciiTest::new(vm, pattern).ok()?);
            }
        }
        let is_handled = patterns.iter().map(AsciiTest::screen).any(|mut screen| {
            let whole = screen.extend(screen.empty_text(), &name);
            screen.passes(whole)
        });
        let last_part = name.rsplit(|&byte| byte == b'/').next()?;
        let hashes = suffixes.iter().map(|suffix| hash_to_look_for(&[last_part, suffix].concat())).collect();
        let folder_hash = memchr::memchr(b'/', &name).and_then(|end| hash_to_look_for(&name[..end]));
        (!is_handled).then_some(FolderFilter {
            name,
            suffixes,
            hashes,
            folder_hash,
            patterns,
            states: FolderStates::default(),
        })
    }

    pub fn judge(&mut self, vm: &mut Attempt, directory: Value) -> Result<Verdict> {
        let Some(given @ [b'/', rest @ ..]) = plain(vm, directory) else {
            return Ok(Verdict::MayCallHandler);
        };
        let inner = rest.strip_suffix(b"/").unwrap_or(rest);
        if !is_normal(inner) || inner.starts_with(b":") {
            return Ok(Verdict::MayCallHandler);
        }
        let (bare, stem) = (&given[..=inner.len()], [b"/", inner, b"/", &self.name].concat());
        let may_handle = |pattern: &AsciiTest| {
            let mut screen = pattern.screen();
            let folder = screen.extend(screen.empty_text(), bare);
            let [given, stem] = [given, &stem].map(|name| screen.extend(folder, &name[bare.len()..]));
            screen.passes(given)
                || screen.passes(stem)
                || self.suffixes.iter().any(|suffix| {
                    let file = screen.extend(stem, suffix);
                    screen.passes(file)
                })
        };
        if self.patterns.iter().any(may_handle) {
            return Ok(Verdict::MayCallHandler);
        }
        let lacks_folder = match self.folder_hash {
            Some(hash) => are_known_absent(vm, &mut self.states, &stem[..=bare.len()], &[hash])?,
            None => false,
        };
        Ok(match &self.hashes {
            _ if lacks_folder => Verdict::FindsNothing,
            Some(hashes) if are_known_absent(vm, &mut self.states, &stem, hashes)? => Verdict::FindsNothing,
            _ => Verdict::LooksAtFiles,
        })
    }
}
