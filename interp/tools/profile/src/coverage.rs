//! Writing how often each line ran, in lcov's format.

use lisp_text::source_file::printable_lines;
use lisp_vm::observer::Observation;
use lisp_vm::*;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

fn write(vm: &Leaf, is_wanted: impl Fn(&str) -> bool, file: &File) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    for (index, last_read, mut counts) in vm.line_counts() {
        let name = vm.source_file_name(index);
        // No report can be made on a file that is gone, and the format has no escape for a newline.
        let Some(bytes) =
            (is_wanted(name) && !name.contains('\n')).then(|| std::fs::read(name).ok()).flatten()
        else {
            continue;
        };
        // Where the run ended before `load` got there, nothing ran, and the text alone must tell what is code.
        let unread = (1..).zip(printable_lines(&bytes)).skip(last_read as usize);
        counts
            .extend(unread.filter(|(_, text)| text.trim_start().starts_with('(')).map(|(line, _)| (line, 0)));
        if counts.is_empty() {
            continue;
        }
        writeln!(out, "TN:\nSF:{name}")?;
        counts.iter().try_for_each(|(line, count)| writeln!(out, "DA:{line},{count}"))?;
        let hit = counts.values().filter(|&&count| count > 0).count();
        writeln!(out, "LF:{}\nLH:{hit}\nend_of_record", counts.len())?;
    }
    out.flush()
}

/// Starts counting. When the program ends, the source files that are wanted go to `path`. Call this before any Lisp runs.
pub fn start_coverage(
    vm: &mut Leaf,
    path: &Path,
    is_wanted: impl Fn(&str) -> bool + 'static,
) -> io::Result<()> {
    let file = File::create(path)?;
    vm.start_covering();
    vm.add_observer(Box::new(move |vm, observation| {
        if let Observation::End = observation
            && let Err(error) = write(vm, &is_wanted, &file)
        {
            eprintln!("spoor: cannot write the coverage: {error}");
        }
    }));
    Ok(())
}
