//! The reports that are a list of rows.

use crate::profile::{Location, Profile};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::Path;
use trace_log::{Failure, Kind};

#[derive(Serialize)]
pub struct TraceRow {
    pub id: u64,
    pub parent: Option<u64>,
    /// How many bridges lie on the way from its unit's entry, itself included.
    pub depth: usize,
    pub kind: Kind,
    #[serde(flatten)]
    pub location: Location,
    pub ending: String,
    pub entries: Option<u64>,
    pub bytes: usize,
    pub share: f64,
    pub invalidated: bool,
}

/// The units, costliest first, each followed by what grew from it.
pub fn tree(profile: &Profile, function: Option<&str>, file: Option<&Path>) -> Vec<TraceRow> {
    let roots = profile.traces.iter().filter(|info| info.trace.parent.is_none());
    let mut units: Vec<Vec<u64>> = roots.map(|info| profile.family(info.trace.id)).collect();
    units.sort_by_cached_key(|unit| {
        std::cmp::Reverse((unit.iter().map(|&id| profile.known(id).seconds).sum::<f64>() * 1e9) as u64)
    });
    let (mut rows, mut depths) = (Vec::new(), BTreeMap::new());
    for info in units.into_iter().flatten().map(|id| profile.known(id)) {
        let (trace, parent) = (&info.trace, info.trace.parent.map(|exit| exit.trace));
        // A sequel goes on where its parent ends, so it is not indented further.
        let depth = parent.map_or(0, |parent| depths[&parent] + usize::from(trace.kind == Kind::Bridge));
        depths.insert(trace.id, depth);
        let is_wanted = trace.places.iter().any(|place| {
            let source = place.line.and_then(|line| profile.sources.get(&line.file));
            function.is_none_or(|function| place.function == function)
                && file.is_none_or(|file| {
                    source.is_some_and(|source| {
                        Path::new(&profile.header.folder).join(&source.name).ends_with(file)
                    })
                })
        });
        rows.extend(is_wanted.then(|| TraceRow {
            id: trace.id,
            parent,
            depth,
            kind: trace.kind,
            location: profile.locate(info.place(0)),
            ending: trace.ending.clone(),
            entries: info.entries,
            bytes: trace.machine_code.len() / 2,
            share: profile.share(info.seconds),
            invalidated: info.is_invalidated,
        }));
    }
    rows
}

#[derive(Serialize)]
pub struct ExitRow {
    pub trace: u64,
    #[serde(flatten)]
    pub location: Location,
    pub kind: Failure,
    pub expected: String,
    /// The first time that it failed.
    pub met: String,
    pub failures: Option<u64>,
    pub bridge: Option<u64>,
}

pub fn exits(profile: &Profile) -> Vec<ExitRow> {
    let rows = profile.failures.values().map(|failure| {
        let bridged = failure.bridge.and_then(|bridge| profile.known(bridge).entries).unwrap_or(0);
        ExitRow {
            trace: failure.exit.trace,
            location: profile.locate(profile.place_of_exit(failure.exit)),
            kind: failure.kind,
            expected: failure.expected.clone(),
            met: failure.met.clone(),
            failures: failure.to_interpreter.map(|count| count.saturating_add(bridged)),
            bridge: failure.bridge,
        }
    });
    let mut rows: Vec<ExitRow> = rows.collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.failures));
    rows
}

#[derive(Serialize)]
pub struct AbortRow {
    pub reason: String,
    #[serde(flatten)]
    pub location: Location,
    pub count: usize,
    /// False if the JIT only waited for a more typical moment.
    pub lasting: bool,
}

pub fn aborts(profile: &Profile) -> Vec<AbortRow> {
    let mut counts = BTreeMap::<_, usize>::new();
    profile.aborts.iter().for_each(|abort| {
        *counts.entry((abort.weight == 0, &abort.reason, profile.locate(&abort.place))).or_default() += 1
    });
    counts
        .into_iter()
        .map(|((passing, reason, location), count)| AbortRow {
            reason: reason.clone(),
            location,
            count,
            lasting: !passing,
        })
        .collect()
}

#[derive(Serialize)]
pub struct InvalidationRow {
    pub cause: String,
    #[serde(flatten)]
    pub location: Location,
    pub traces: Vec<u64>,
}

pub fn invalidations(profile: &Profile) -> Vec<InvalidationRow> {
    let mut lost = BTreeMap::<_, Vec<u64>>::new();
    for invalidation in &profile.invalidations {
        lost.entry((&invalidation.cause, profile.locate(&invalidation.place)))
            .or_default()
            .extend(profile.family(invalidation.trace));
    }
    let mut rows: Vec<_> = lost
        .into_iter()
        .map(|((cause, location), traces)| InvalidationRow { cause: cause.clone(), location, traces })
        .collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.traces.len()));
    rows
}
