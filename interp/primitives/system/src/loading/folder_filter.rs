//! Passing over a folder of a search without making the name of each file that it might hold.

use super::listings::are_known_absent;
use crate::files::handlers::{handles, rules};
use lisp_search::AsciiTest;
use lisp_vm::*;

/// What a search for one name needs, until Lisp next runs.
pub(super) struct FolderFilter {
    name: Vec<u8>,
    suffixes: Vec<Vec<u8>>,
    /// Of the handlers that a search could call.
    patterns: Vec<AsciiTest>,
    /// The whole name of each file in the last folder, one after the other.
    files: Vec<u8>,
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
        let suffixes =
            suffixes.items().map(|suffix| Some(plain(vm, suffix)?.to_vec())).collect::<Option<_>>()?;
        let (operations, mut patterns) =
            ([quote!(vm, "expand-file-name"), quote!(vm, "file-exists-p")], Vec::new());
        for (pattern, handler) in rules(vm) {
            if operations.iter().any(|&operation| handles(vm, handler, operation)) {
                // The full search reports a pattern that is invalid.
                patterns.push(AsciiTest::new(vm, pattern).ok()?);
            }
        }
        let is_handled = patterns.iter().any(|pattern| pattern.may_match(vm, [&name[..]].into_iter()));
        (!is_handled).then_some(FolderFilter { name, suffixes, patterns, files: Vec::new() })
    }

    /// Whether the full search would call no handler for this entry of the path, and find nothing in it.
    pub fn rules_out(&mut self, vm: &mut Attempt, directory: Value) -> Result<bool> {
        let Some(given @ [b'/', rest @ ..]) = plain(vm, directory) else { return Ok(false) };
        let inner = rest.strip_suffix(b"/").unwrap_or(rest);
        if !is_normal(inner) || inner.starts_with(b":") {
            return Ok(false);
        }
        let stem = [b"/", inner, b"/", &self.name].concat();
        self.files.clear();
        for part in self.suffixes.iter().flat_map(|suffix| [&stem, suffix]) {
            self.files.extend_from_slice(part);
        }
        let mut rest = &self.files[..];
        let files: Vec<&[u8]> =
            self.suffixes.iter().filter_map(|suffix| rest.split_off(..stem.len() + suffix.len())).collect();
        let names = || [given, &stem].into_iter().chain(files.iter().copied());
        Ok(!self.patterns.iter().any(|pattern| pattern.may_match(vm, names()))
            && are_known_absent(vm, &files)?)
    }
}
