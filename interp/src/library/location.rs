//! Finding Emacs's Lisp library.

use std::io::Read;
use std::path::{Path, PathBuf};

const MAJOR_VERSION: &str = "30";
const PREFIXES: [&str; 4] = ["/usr/local", "/usr", "/opt/homebrew", "/snap/emacs/current/usr"];

pub struct Library {
    pub directory: PathBuf,
    /// Such as `30.2`.
    pub version: String,
}

/// The files that are no part of the library.
#[derive(Clone, Default)]
pub(crate) struct UserFiles {
    library: Option<PathBuf>,
}

impl UserFiles {
    pub fn beside(library: Option<&Library>) -> UserFiles {
        UserFiles { library: library.map(|library| library.directory.clone()) }
    }

    pub fn contains(&self, file: &str) -> bool {
        self.library.as_ref().is_none_or(|library| !Path::new(file).starts_with(library))
    }
}

/// The version of the Emacs that compiled the library, from the head of one of its files.
fn version_of(directory: &Path) -> Option<String> {
    let mut head = [0; 128];
    std::fs::File::open(directory.join("subr.elc")).ok()?.read_exact(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let version = head.split_once("Emacs version ")?.1.split_whitespace().next()?.to_owned();
    directory.join("loadup.el").is_file().then_some(version)
}

impl Library {
    fn at(directory: &Path) -> Result<Library, String> {
        let directory = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
        match version_of(&directory) {
            Some(version) if version.split('.').next() == Some(MAJOR_VERSION) => {
                Ok(Library { directory, version })
            }
            Some(version) => Err(format!(
                "{} is the Lisp library of Emacs {version}; spoor needs that of Emacs {MAJOR_VERSION}",
                directory.display()
            )),
            None => Err(format!(
                "{} is not Emacs's compiled Lisp library: it needs loadup.el and subr.elc",
                directory.display()
            )),
        }
    }

    /// The library that `SPOOR_LISP_DIR` names, else the newest beside an `emacs` on `PATH` or in a usual place.
    /// `None` selects the embedded core. Only a named library that will not do is an error.
    pub fn find() -> Result<Option<Library>, String> {
        match std::env::var_os("SPOOR_LISP_DIR").filter(|name| !name.is_empty()) {
            Some(name) if name == "none" => return Ok(None),
            Some(name) => return Library::at(Path::new(&name)).map(Some),
            None => {}
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let beside_programs = std::env::split_paths(&path).filter_map(|folder| {
            Some(folder.join("emacs").canonicalize().ok()?.parent()?.parent()?.to_owned())
        });
        Ok(beside_programs.chain(PREFIXES.map(PathBuf::from)).find_map(|prefix| {
            let versions = std::fs::read_dir(prefix.join("share/emacs")).ok()?.flatten();
            versions
                .filter_map(|entry| Library::at(&entry.path().join("lisp")).ok())
                .max_by(|a, b| a.version.cmp(&b.version))
        }))
    }

    pub(super) fn data_directory(&self) -> PathBuf {
        self.directory.with_file_name("etc").join("")
    }

    /// Where Emacs's helper programs are, such as `hexl`: below the library's prefix, by version and machine.
    pub(super) fn program_directory(&self) -> PathBuf {
        let below = |prefix: &Path, kind| {
            let machines = std::fs::read_dir(prefix.join(kind).join("emacs").join(&self.version)).ok()?;
            machines.flatten().map(|machine| machine.path()).min()
        };
        let installed = self
            .directory
            .ancestors()
            .nth(4)
            .and_then(|prefix| below(prefix, "libexec").or_else(|| below(prefix, "lib")));
        let built = || Some(self.directory.with_file_name("lib-src")).filter(|folder| folder.is_dir());
        installed.or_else(built).unwrap_or_else(|| self.directory.with_file_name("etc"))
    }

    pub(super) fn site_directories(&self) -> impl Iterator<Item = PathBuf> {
        self.directory
            .ancestors()
            .take(2)
            .map(|folder| folder.with_file_name("site-lisp"))
            .filter(|folder| folder.is_dir())
    }
}
