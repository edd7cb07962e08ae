//! The commands on compiled files.

use crate::about;
use interp::Vm;
use lisp_decompile::Report;
use serde_json::json;
use std::io::{self, Write};
use std::path::Path;

/// Prints what `tool` makes of a file, and fails if it could not do all of it.
pub fn show(path: &Path, tool: fn(&mut Vm, &[u8]) -> Report, json: bool) -> io::Result<()> {
    let bytes = std::fs::read(path).map_err(about(path))?;
    let report = Vm::run(|vm| {
        interp::install(vm);
        tool(vm, &bytes)
    })?;
    if json {
        let failures =
            report.failures.iter().map(|failure| json!({ "name": failure.name, "reason": failure.reason }));
        let whole = json!({
            "text": report.text,
            "functions": report.functions,
            "failed_functions": report.failed_functions,
            "failures": failures.collect::<Vec<_>>(),
        });
        writeln!(io::stdout(), "{whole:#}")?;
    } else {
        io::stdout().write_all(report.text.as_bytes())?;
    }
    let lines = report.failures.iter().map(|failure| {
        crate::terminal::plain(format!("{}: {}: {}", path.display(), failure.name, failure.reason))
    });
    match lines.collect::<Vec<_>>().join("\nspoor-trace: ") {
        problems if problems.is_empty() => Ok(()),
        problems => Err(io::Error::other(problems)),
    }
}
