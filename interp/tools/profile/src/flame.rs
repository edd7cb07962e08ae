//! The profiler: samples summed by stack and by line, and a flame graph of them at the end.

use crate::calls::{MOST_FRAMES, walk};
use crate::names::{Names, entry, table_and_list};
use crate::sampler::{Sampler, Sink};
use hashbrown::HashMap;
use lisp_text::source_file::printable_lines;
use lisp_vm::observer::Observation;
use lisp_vm::*;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;
use tracer::sampling::Interruption;

/// A sample cannot allocate, so each table has its room from the start. A stack that finds none is cut short.
const MOST_STACKS: usize = 200_000;
const MOST_LINES: usize = 14_000;
const INTERVAL: Duration = Duration::from_millis(2);
const HOTTEST: usize = 10;
/// The name of the time in which no Lisp function runs.
const OUTSIDE: &str = "(start-up)";

/// A stack: a function, and the stack that called it. The first node is the empty one.
struct Node {
    caller: u32,
    name: u32,
    /// The time spent with exactly this stack.
    nanoseconds: u64,
}

struct Profile {
    names: Names,
    nodes: Vec<Node>,
    /// By caller and name.
    callees: HashMap<(u32, u32), u32>,
    /// By file and line.
    lines: HashMap<(u32, u32), u64>,
    /// The names in the sample that is being taken, innermost first.
    stack: Vec<u32>,
}

impl Sink for Profile {
    fn take(&mut self, vm: &Leaf, nanoseconds: u64, at: Interruption) {
        let position = walk(vm, at, |name| {
            // A function that calls itself makes one box, not a tower.
            let name = self.names.number(name).filter(|name| self.stack.last() != Some(name));
            self.stack.extend(name.filter(|_| self.stack.len() < MOST_FRAMES));
        });
        let mut node = 0;
        for name in self.stack.drain(..).rev() {
            let new = || {
                self.nodes.push(Node { caller: node, name, nanoseconds: 0 });
                self.nodes.len() as u32 - 1
            };
            let Some(&mut callee) = entry(&mut self.callees, (node, name), new) else { break };
            node = callee;
        }
        self.nodes[node as usize].nanoseconds += nanoseconds;
        if let Some(time) = position.and_then(|at| entry(&mut self.lines, (at.file, at.line), || 0)) {
            *time += nanoseconds;
        }
    }
}

impl Profile {
    fn new() -> Profile {
        let (mut names, (callees, mut nodes)) = (Names::new(), table_and_list(MOST_STACKS));
        // A graph of nothing at all is an error, so the empty stack starts with one unit of it.
        nodes.push(Node { caller: 0, name: 0, nanoseconds: 1000 });
        names.number(OUTSIDE.as_bytes());
        let (lines, stack) = (HashMap::with_capacity(MOST_LINES), Vec::with_capacity(MOST_FRAMES));
        Profile { names, nodes, callees, lines, stack }
    }

    /// Each name, with look-alikes for the characters that mean something in a folded stack.
    fn labels(&self) -> Vec<String> {
        let harmless = |char: char| match char {
            ';' => '\u{FF1B}',
            _ if char.is_whitespace() => '\u{A0}',
            _ if char.is_control() || matches!(char, '\u{FFFE}' | '\u{FFFF}') => char::REPLACEMENT_CHARACTER,
            _ => char,
        };
        self.names.all().map(|name| String::from_utf8_lossy(name).chars().map(harmless).collect()).collect()
    }

    fn draw(&self, labels: &[String], file: &File) -> io::Result<()> {
        let folded = |node: &Node| {
            let callers = std::iter::successors(Some(node), |node| {
                (node.caller != 0).then(|| &self.nodes[node.caller as usize])
            });
            let mut names: Vec<&str> = callers.map(|node| &*labels[node.name as usize]).collect();
            names.reverse();
            format!("{} {}", names.join(";"), node.nanoseconds / 1000)
        };
        let lines: Vec<String> = self.nodes.iter().filter(|node| node.nanoseconds > 0).map(folded).collect();
        let mut options = inferno::flamegraph::Options::default();
        (options.title, options.count_name) = ("Processor time by Lisp function".into(), "µs".into());
        (options.hash, options.min_width) = (true, 0.05);
        let mut out = BufWriter::new(file);
        inferno::flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut out)
            .map_err(io::Error::other)?;
        out.flush()
    }

    fn summary(&self, vm: &Leaf, labels: &[String]) -> String {
        let mut functions = HashMap::<u32, u64>::new();
        self.nodes.iter().for_each(|node| *functions.entry(node.name).or_default() += node.nanoseconds);
        let total: u64 = functions.values().sum();
        let share = |time: u64| format!("{:5.1}%", 100.0 * time as f64 / total as f64);
        let mut text = format!("spoor: profiled {:.2} s of processor time\n", total as f64 / 1e9);
        text += "Hottest functions, without what they call:\n";
        for (name, time) in hottest(&functions) {
            text += &format!("  {}  {}\n", share(time), labels[name as usize]);
        }
        if !self.lines.is_empty() {
            text += "Hottest lines, with the primitives and byte-code that they call:\n";
        }
        let mut sources = HashMap::new();
        for ((file, line), time) in hottest(&self.lines) {
            let name = vm.source_file_name(file);
            let lines = sources
                .entry(file)
                .or_insert_with(|| printable_lines(&std::fs::read(name).unwrap_or_default()));
            let source: String =
                lines.get(line as usize - 1).map_or("", |line| line.trim()).chars().take(80).collect();
            text += &format!("  {}  {name}:{line}: {source}\n", share(time));
        }
        text
    }
}

fn hottest<K: Copy + Ord>(times: &HashMap<K, u64>) -> Vec<(K, u64)> {
    let mut times: Vec<(K, u64)> =
        times.iter().map(|(&key, &time)| (key, time)).filter(|&(_, time)| time > 0).collect();
    times.sort_unstable_by_key(|&(key, time)| (std::cmp::Reverse(time), key));
    times.truncate(HOTTEST);
    times
}

/// Starts the profiler, which writes its flame graph to `path` when the program ends. Call this before any Lisp runs.
pub fn start_profile(vm: &mut Vm, path: &Path) -> io::Result<()> {
    let (file, mut sampler) = (File::create(path)?, Sampler::new(vm, Profile::new(), INTERVAL)?);
    vm.add_observer(Box::new(move |vm, observation| {
        if let Observation::End = observation {
            let profile = sampler.stop();
            let labels = profile.labels();
            let failure = profile
                .draw(&labels, &file)
                .err()
                .map(|error| format!("spoor: cannot write the flame graph: {error}\n"));
            // There is nowhere to report that this failed.
            let _ = write!(io::stderr(), "{}{}", profile.summary(vm, &labels), failure.unwrap_or_default());
        }
    }));
    Ok(())
}
