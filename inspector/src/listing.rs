//! One trace, step by step: source, bytecode, IR before and after optimizing, and machine code.

use crate::disassembly::disassemble;
use crate::profile::{Location, Profile};
use serde::Serialize;
use std::collections::BTreeMap;
use std::io;
use trace_log::Kind;

#[derive(Serialize)]
pub struct Listing {
    pub id: u64,
    pub kind: Kind,
    pub parent: Option<u64>,
    pub ending: String,
    /// How often each pass and fold rule removed or moved something.
    pub removed: BTreeMap<String, u32>,
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub struct Step {
    #[serde(flatten)]
    pub location: Location,
    /// Only where the line differs from the last step's.
    pub source: Option<String>,
    pub bytecode: String,
    pub recorded: Vec<String>,
    pub optimized: Vec<String>,
    pub machine_code: Vec<String>,
}

pub fn listing(profile: &Profile, id: u64) -> io::Result<Listing> {
    let missing = || {
        io::Error::other(format!(
            "there is no trace {id}; the log has {}, which `list` shows",
            profile.traces.len()
        ))
    };
    let info = profile.trace(id).ok_or_else(missing)?;
    let trace = &info.trace;
    let mut steps: Vec<Step> = Vec::new();
    for (index, step) in trace.steps.iter().enumerate() {
        let location = profile.locate(info.place(index));
        let is_new_line = steps.last().is_none_or(|last| last.location != location);
        let source = is_new_line.then(|| profile.text_of(location.key).unwrap_or_default().to_string());
        let (recorded, optimized, machine_code) = Default::default();
        steps.push(Step {
            location,
            source,
            bytecode: step.bytecode.clone(),
            recorded,
            optimized,
            machine_code,
        });
    }
    trace.recorded.iter().for_each(|(step, text)| steps[*step].recorded.push(text.clone()));
    trace.optimized.iter().for_each(|(step, text)| steps[*step].optimized.push(text.clone()));
    let code = hex::decode(&trace.machine_code)
        .map_err(|_| io::Error::other(format!("the machine code of trace {id} is damaged")))?;
    for (offset, text) in disassemble(&profile.header.cpu, &code) {
        let passed = trace.offsets.partition_point(|&(start, _)| start <= offset);
        steps[passed.checked_sub(1).map_or(0, |index| trace.offsets[index].1)]
            .machine_code
            .push(format!("{offset:04x}  {text}"));
    }
    Ok(Listing {
        id,
        kind: trace.kind,
        parent: trace.parent.map(|exit| exit.trace),
        ending: trace.ending.clone(),
        removed: trace.removed.clone(),
        steps,
    })
}

impl Listing {
    pub fn removals(&self) -> String {
        let counts: Vec<String> =
            self.removed.iter().map(|(name, count)| format!("{name} {count}")).collect();
        if counts.is_empty() { "nothing".to_string() } else { counts.join(", ") }
    }
}
