//! The programs to run: the user's, or the built-in ones, which the binary carries.

use crate::about;
use include_dir::{Dir, include_dir};
use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    /// Loops, calls, floats, allocation and dispatch, on the embedded core
    Kernels,
    /// The byte-compiler, Org, font-lock and other real programs
    Apps,
    Startup,
    /// Each primitive at three sizes, beside Emacs. Names choose the workloads that start with them.
    Primitives,
}

const SUITES: [(Suite, Dir); 3] = [
    (Suite::Kernels, include_dir!("$CARGO_MANIFEST_DIR/kernels")),
    (Suite::Apps, include_dir!("$CARGO_MANIFEST_DIR/apps")),
    (Suite::Startup, include_dir!("$CARGO_MANIFEST_DIR/startup")),
];

pub struct Program {
    pub name: String,
    /// Its twins in other languages lie beside it.
    pub path: PathBuf,
    pub expected: Option<Vec<u8>>,
    pub needs_only_core: bool,
}

fn program(path: &Path, needs_only_core: bool) -> io::Result<Program> {
    let path = std::fs::canonicalize(path).map_err(about(path))?;
    let expected = path.with_extension("out");
    let expected =
        expected.exists().then(|| std::fs::read(&expected).map_err(about(&expected))).transpose()?;
    Ok(Program {
        name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        path,
        expected,
        needs_only_core,
    })
}

pub fn choose(named: &[PathBuf], suite: Suite, scratch: &Path) -> io::Result<Vec<Program>> {
    let mut built_in = Vec::new();
    for (index, (suite, files)) in SUITES.iter().enumerate() {
        let folder = scratch.join(format!("suite-{index}"));
        std::fs::create_dir(&folder)?;
        files.extract(&folder)?;
        for file in
            files.files().filter(|file| file.path().extension().is_some_and(|extension| extension == "el"))
        {
            built_in.push((*suite, folder.join(file.path())));
        }
    }
    if named.is_empty() {
        return built_in
            .iter()
            .filter(|(other, _)| *other == suite)
            .map(|(_, path)| program(path, suite == Suite::Kernels))
            .collect();
    }
    let find = |name: &PathBuf| match built_in
        .iter()
        .find(|(_, path)| !name.is_file() && path.file_stem() == Some(name.as_os_str()))
    {
        Some((suite, path)) => program(path, *suite == Suite::Kernels),
        None => program(name, false),
    };
    named.iter().map(find).collect()
}
