//! The figures of a run, and their tables.

use crate::about;
use crate::measure::Run;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

const SPOOR: &str = "spoor";
/// The column of spoor's times in a saved run.
const SAVED: &str = "saved";

#[derive(Serialize, Deserialize, Clone)]
pub struct Timing {
    pub median_seconds: f64,
    /// Half the distance from the fastest run to the slowest, as a share of the median.
    pub spread: f64,
    pub peak_bytes: u64,
}

#[derive(Serialize, Deserialize, Default)]
pub struct Row {
    pub name: String,
    pub timings: BTreeMap<String, Timing>,
    pub failures: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub runs: u32,
    pub contestants: Vec<String>,
    pub absent: Vec<String>,
    pub programs: Vec<Row>,
    /// For each other contestant: how many times faster spoor is, over the programs that both ran.
    pub geometric_means: BTreeMap<String, f64>,
}

impl Timing {
    pub fn of(runs: &[Run]) -> Timing {
        let mut seconds: Vec<f64> = runs.iter().map(|run| run.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        let median_seconds = seconds[(seconds.len() - 1) / 2].midpoint(seconds[seconds.len() / 2]);
        let spread = (seconds[seconds.len() - 1] - seconds[0]) / 2.0 / median_seconds;
        Timing {
            median_seconds,
            spread,
            peak_bytes: runs.iter().map(|run| run.peak_bytes).max().unwrap_or(0),
        }
    }
}

impl Row {
    pub fn speed_up(&self, over: &str) -> Option<f64> {
        Some(self.timings.get(over)?.median_seconds / self.timings.get(SPOOR)?.median_seconds)
    }
}

impl Results {
    pub fn new(
        runs: u32,
        mut contestants: Vec<String>,
        absent: Vec<String>,
        mut programs: Vec<Row>,
        saved: Option<&Results>,
    ) -> Results {
        if let Some(saved) = saved {
            contestants.push(SAVED.to_string());
            for row in &mut programs {
                let earlier = saved
                    .programs
                    .iter()
                    .find(|earlier| earlier.name == row.name)
                    .and_then(|earlier| earlier.timings.get(SPOOR));
                row.timings.extend(earlier.map(|timing| (SAVED.to_string(), timing.clone())));
            }
        }
        let mean = |name: &String| {
            let logarithms: Vec<f64> =
                programs.iter().filter_map(|row| row.speed_up(name)).map(f64::ln).collect();
            (!logarithms.is_empty())
                .then(|| (name.clone(), (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()))
        };
        Results {
            runs,
            geometric_means: contestants[1..].iter().filter_map(mean).collect(),
            contestants,
            absent,
            programs,
        }
    }

    pub fn read(path: &Path) -> io::Result<Results> {
        let bytes = std::fs::read(path).map_err(about(path))?;
        serde_json::from_slice(&bytes).map_err(|error| {
            about(path)(io::Error::other(format!("this is not the output of `spoor-bench --json`: {error}")))
        })
    }

    /// Tables in Markdown, aligned so that they also read well as they are.
    pub fn text(&self) -> String {
        let mut times = self.cells(|row, name, timing| {
            let speed_up = row
                .speed_up(name)
                .filter(|_| name != SPOOR)
                .map_or(String::new(), |factor| format!(" ({factor:.2}x)"));
            format!("{:.3} ±{:.0}%{speed_up}", timing.median_seconds, 100.0 * timing.spread)
        });
        let means = self
            .contestants
            .iter()
            .map(|name| self.geometric_means.get(name).map_or(String::new(), |mean| format!("{mean:.2}x")));
        times.push(["geometric mean".to_string()].into_iter().chain(means).collect());
        let memory =
            self.cells(|_, _, timing| format!("{:.0}", timing.peak_bytes as f64 / f64::from(1 << 20)));
        let mut out = format!(
            "Seconds: the median of {} runs, its spread, and how many times faster spoor is.\n\n{}",
            self.runs,
            table(&times)
        );
        out += &format!("\nPeak memory in MB.\n\n{}", table(&memory));
        out.extend(self.absent.iter().map(|absent| format!("\nAbsent: {absent}.")));
        for row in &self.programs {
            out.extend(
                row.failures
                    .iter()
                    .map(|(name, trouble)| format!("\nFailed: {} on {name} {trouble}", row.name)),
            );
        }
        out.trim_end().to_string() + "\n"
    }

    fn cells(&self, cell: impl Fn(&Row, &str, &Timing) -> String) -> Vec<Vec<String>> {
        let titles = ["program".to_string()].into_iter().chain(self.contestants.iter().cloned()).collect();
        let rows = self.programs.iter().map(|row| {
            let cells = self.contestants.iter().map(|name| match row.timings.get(name) {
                Some(timing) => cell(row, name, timing),
                None => if row.failures.contains_key(name) { "failed" } else { "" }.to_string(),
            });
            [row.name.clone()].into_iter().chain(cells).collect()
        });
        [titles].into_iter().chain(rows).collect()
    }
}

pub fn table(rows: &[Vec<String>]) -> String {
    let widths: Vec<usize> = (0..rows[0].len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).max(2))
        .collect();
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut lines: Vec<String> = rows
        .iter()
        .map(|row| {
            line(
                row.iter()
                    .zip(&widths)
                    .enumerate()
                    .map(
                        |(column, (cell, &width))| {
                            if column == 0 { format!("{cell:width$}") } else { format!("{cell:>width$}") }
                        },
                    )
                    .collect(),
            )
        })
        .collect();
    lines.insert(
        1,
        line(
            widths
                .iter()
                .enumerate()
                .map(|(column, &width)| "-".repeat(width - 1) + if column == 0 { "-" } else { ":" })
                .collect(),
        ),
    );
    lines.concat()
}
