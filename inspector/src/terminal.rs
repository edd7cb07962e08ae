//! The reports as text. The output stream drops the colours where they are not wanted.

use crate::findings::Summary;
use crate::listing::Listing;
use crate::tables::{AbortRow, ExitRow, InvalidationRow, TraceRow};
use anstyle::{AnsiColor, Style};
use std::fmt::Display;
use trace_log::Kind;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const PLACE: Style = AnsiColor::Cyan.on_default();
const COST: Style = AnsiColor::Yellow.on_default().bold();

pub trait Report {
    fn text(&self) -> String;
}

/// A program's own text must not steer the terminal.
pub fn plain(text: impl Display) -> String {
    text.to_string().chars().map(|char| if char.is_control() { ' ' } else { char }).collect()
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn count(number: Option<u64>) -> String {
    number.map_or("?".to_string(), |number| number.to_string())
}

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Function => "function",
        Kind::Loop => "loop",
        Kind::Sequel => "sequel",
        Kind::Bridge => "bridge",
    }
}

/// Columns whose title starts with `>` are set to the right.
fn table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    if_empty: &str,
) -> String {
    let rows: Vec<[String; N]> = [titles.map(|title| title.trim_start_matches('>').to_string())]
        .into_iter()
        .chain(rows.map(|row| row.map(plain)))
        .collect();
    if rows.len() == 1 {
        return format!("{if_empty}\n");
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(100)
    });
    let line = |(index, row): (usize, &[String; N])| {
        let cell = |column: usize| match (titles[column].starts_with('>'), widths[column]) {
            (true, width) => format!("{:>width$}", row[column]),
            (false, width) => format!("{:width$}", row[column]),
        };
        let (cells, style) =
            ((0..N).map(cell).collect::<Vec<_>>(), if index == 0 { BOLD } else { Style::new() });
        format!("{style}{}{style:#}\n", cells.join("  ").trim_end())
    };
    rows.iter().enumerate().map(line).collect()
}

impl Report for Summary {
    fn text(&self) -> String {
        let mut out = format!("{BOLD}{:.3} s of processor time{BOLD:#}", self.seconds);
        out += if self.complete { "\n" } else { ", up to where the log was cut short\n" };
        for time in &self.time {
            out += format!(
                "  {:13} {:>6}  {}",
                time.activity,
                percent(time.share),
                "#".repeat((time.share * 40.0).round() as usize)
            )
            .trim_end();
            out += "\n";
        }
        out += &format!("\n{BOLD}Findings{BOLD:#}\n");
        if self.findings.is_empty() {
            out += "  Nothing stands out.\n";
        }
        for finding in &self.findings {
            out += &format!(
                "{COST}{:>6}{COST:#}  {PLACE}{}{PLACE:#}\n",
                percent(finding.share),
                plain(&finding.location)
            );
            out.extend(
                finding.source.iter().map(|source| format!("        {DIM}{}{DIM:#}\n", plain(source))),
            );
            out += &format!("        {}\n        Try: {}\n", plain(&finding.reason), finding.advice);
            out.extend(finding.trace.map(|id| format!("        {DIM}See trace {id}.{DIM:#}\n")));
        }
        if !self.hottest_lines.is_empty() {
            out += &format!("\n{BOLD}Hottest lines{BOLD:#}\n");
        }
        for line in &self.hottest_lines {
            let source = plain(line.source.as_deref().unwrap_or_default());
            out += &format!(
                "{:>6}  {PLACE}{}{PLACE:#}  {DIM}{source}{DIM:#}\n",
                percent(line.share),
                plain(&line.location)
            );
        }
        out
    }
}

impl Report for Vec<TraceRow> {
    fn text(&self) -> String {
        const DEEPEST: usize = 16;
        let rows = self.iter().map(|row| {
            let name = format!(
                "{}{} {}",
                "  ".repeat(row.depth.min(DEEPEST) + usize::from(row.parent.is_some())),
                row.id,
                kind_name(row.kind)
            );
            let ending = format!("{}{}", row.ending, if row.invalidated { ", invalidated" } else { "" });
            [
                name,
                percent(row.share),
                count(row.entries),
                row.bytes.to_string(),
                row.location.to_string(),
                ending,
            ]
        });
        table(["Trace", ">Time", ">Entries", ">Bytes", "Starts at", "Then"], rows, "No traces.")
    }
}

impl Report for Vec<ExitRow> {
    fn text(&self) -> String {
        let rows = self.iter().map(|row| {
            let goes_to = row.bridge.map_or("interpreter".to_string(), |bridge| format!("trace {bridge}"));
            [
                count(row.failures),
                row.trace.to_string(),
                row.location.to_string(),
                row.expected.clone(),
                row.met.clone(),
                goes_to,
            ]
        });
        table([">Failures", ">Trace", "Place", "Expected", "Met", "Goes to"], rows, "No guard failed.")
    }
}

impl Report for Vec<AbortRow> {
    fn text(&self) -> String {
        let outcome =
            |row: &AbortRow| if row.lasting { "stays interpreted" } else { "recorded later" }.to_string();
        let rows = self
            .iter()
            .map(|row| [row.count.to_string(), row.reason.clone(), row.location.to_string(), outcome(row)]);
        table([">Times", "Reason", "Place", "Outcome"], rows, "Nothing was aborted.")
    }
}

impl Report for Vec<InvalidationRow> {
    fn text(&self) -> String {
        const SHOWN: usize = 8;
        let rows = self.iter().map(|row| {
            let ids: Vec<String> = row
                .traces
                .iter()
                .take(SHOWN)
                .map(u64::to_string)
                .chain((row.traces.len() > SHOWN).then(|| "...".to_string()))
                .collect();
            [row.cause.clone(), row.location.to_string(), row.traces.len().to_string(), ids.join(" ")]
        });
        table(["Cause", "Done at", ">Lost", "Traces"], rows, "Nothing was invalidated.")
    }
}

impl Report for Listing {
    fn text(&self) -> String {
        let parent = self.parent.map_or(String::new(), |parent| format!(" from trace {parent}"));
        let mut out = format!(
            "{BOLD}Trace {}: a {}{parent} that {}{BOLD:#}\n",
            self.id,
            kind_name(self.kind),
            plain(&self.ending)
        );
        out += &format!("Removed or moved by the optimizer: {}\n", plain(self.removals()));
        for step in &self.steps {
            out.extend(step.source.iter().map(|source| {
                format!("\n{PLACE}{}{PLACE:#}  {BOLD}{}{BOLD:#}\n", plain(&step.location), plain(source))
            }));
            out += &format!("  {}\n", plain(&step.bytecode));
            let parts = [
                ("recorded ", DIM, &step.recorded),
                ("optimized", Style::new(), &step.optimized),
                ("machine  ", AnsiColor::Green.on_default(), &step.machine_code),
            ];
            for (title, style, lines) in parts {
                out.extend(
                    lines.iter().map(|line| format!("    {style}{title}  {}{style:#}\n", plain(line))),
                );
            }
        }
        out
    }
}
