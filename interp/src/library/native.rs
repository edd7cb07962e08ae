//! Finding the native code that is installed with a library. No file of it is opened.

use super::Library;
use std::path::{Path, PathBuf};

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter()
}

impl Library {
    /// The places that decide which files have native code, whether they exist or not.
    pub(super) fn native_directories(&self) -> Vec<PathBuf> {
        let below =
            |kind| Some(self.directory.ancestors().nth(4)?.join(kind).join("emacs").join(&self.version));
        let roots = [below("lib"), below("lib64"), self.directory.parent().map(Path::to_owned)];
        let mut folders = Vec::new();
        for root in roots.into_iter().flatten().map(|root| root.join("native-lisp")) {
            // Each build of Emacs has a folder of its own.
            folders.extend(entries(&root).flat_map(|build| [build.join("preloaded"), build]));
            folders.push(root);
        }
        folders
    }

    pub(super) fn native_files(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.native_directories().into_iter().flat_map(|folder| entries(&folder));
        files.filter(|file| file.extension().is_some_and(|extension| extension == "eln"))
    }
}
