//! What a thread was running when a signal came. Nothing that a handler calls here allocates or locks.

use super::{Jit, Location, Recording, UnitId};
use crate::backend::{Assembled, Lowered};
use crate::stack::{HOST, NATIVE, Stack};
use crate::{CodeRef, Language};
use std::ops::Range;

/// How far up the CPU's stack to look for the trace that called Rust.
const SEARCHED_WORDS: usize = 1 << 14;
/// How many frames that it might be are looked at.
const CANDIDATES: usize = 8;
/// How many callers vouch for a frame.
const CHECKED_CALLERS: usize = 64;
/// How far below its caller's frame a function may keep its return address. On x86-64 the call pushes it.
const SLACK_WORDS: usize = if cfg!(target_arch = "x86_64") { 0 } else { 40 };

/// Where a signal found a thread.
#[derive(Clone, Copy)]
pub struct Interruption<'a> {
    pub instruction: usize,
    /// From the stack pointer up.
    pub cpu_stack: &'a [u64],
}

pub enum Running<'a, L: Language> {
    /// The instruction before this address, in a trace. `Jit::frames_before` tells what it stands for.
    Trace(usize),
    /// A frame, with the pc at its last call.
    Code(CodeRef<L>, usize),
    Host {
        label: usize,
        words: &'a [u64],
    },
}

pub(super) struct TraceMap<L: Language> {
    unit: UnitId,
    code: Range<usize>,
    frame_size: u32,
    /// Where the work for each instruction of the interpreter starts, in order of address.
    steps: Vec<(usize, Location<L>)>,
}

/// A frame of machine code: an address for `Running::Trace`, and the index of its lowest word in the CPU's stack.
type NativeFrame = (usize, usize);

impl<L: Language> Jit<L> {
    /// Lets `whereabouts` see the innermost trace too. Call it before anything is compiled.
    pub fn map_traces(&mut self) {
        self.settings.mapped = true;
    }

    pub(super) fn map_trace(
        &mut self,
        unit: UnitId,
        recording: &Recording<L>,
        lowered: &Lowered,
        address: usize,
        assembled: &Assembled,
    ) {
        let parent = self.parent(recording);
        let mut frames =
            parent.map_or(vec![recording.origins[0]], |exit| exit.place.position.frames().to_vec());
        let mut positions = vec![Location(frames[..].into())];
        for (&origin, &callers) in recording.origins[1..].iter().zip(&recording.callers) {
            frames.truncate(callers.into());
            frames.push(origin);
            positions.push(Location(frames[..].into()));
        }
        let origins = lowered.actions.iter().map(|&(_, origin)| origin as usize);
        let mut steps: Vec<(usize, usize)> = assembled.addresses.iter().copied().zip(origins).collect();
        steps.dedup_by_key(|&mut (_, origin)| origin);
        self.maps.push(TraceMap {
            unit,
            code: address..address + assembled.code.len(),
            frame_size: lowered.frame_size,
            steps: steps.into_iter().map(|(start, origin)| (start, positions[origin].clone())).collect(),
        });
    }

    /// Whether an instruction belongs to a trace.
    pub fn holds(&self, address: usize) -> bool {
        self.native
            .as_ref()
            .is_some_and(|native| (native.first_trace..native.arena.next_address()).contains(&address))
    }

    /// The words of the native frame, and the interpreter's frames, at the instruction before `address`.
    fn state_before(&self, address: usize) -> Option<(usize, &Location<L>)> {
        let instruction =
            Some(address.wrapping_sub(1)).filter(|&at| self.tables_are_whole() && self.holds(at))?;
        if let Some(&exit) = self.call_sites.get(&address) {
            return self.exits[exit as usize]
                .as_ref()
                .map(|exit| (exit.frame_size as usize / 8, &exit.place.position));
        }
        let map = self.maps.get(self.maps.partition_point(|map| map.code.end <= instruction))?;
        // The codes of a unit that is gone may have been freed.
        self.units[map.unit].as_ref()?;
        let step = map.steps.partition_point(|&(start, _)| start <= instruction).saturating_sub(1);
        Some((map.frame_size as usize / 8, &map.steps.get(step)?.1))
    }

    /// The code and pc of each frame that a `Running::Trace` stands for, outermost first.
    pub fn frames_before(&self, address: usize) -> &[(CodeRef<L>, usize)] {
        self.state_before(address).map_or(&[], |(_, position)| position.frames())
    }

    /// The return address of a frame, and where its caller's frame starts.
    fn caller(&self, (address, bottom): NativeFrame, cpu_stack: &[u64]) -> Option<NativeFrame> {
        let top = bottom + self.state_before(address)?.0;
        let address = *cpu_stack.get(top - 1)? as usize;
        let is_entry = self.native.as_ref()?.stubs.enter_return == address;
        (is_entry || self.call_sites.contains_key(&address)).then_some((address, top))
    }

    /// Whether the callers of a frame lead to the entry of its run, or at least far.
    fn is_plausible(&self, frame: NativeFrame, cpu_stack: &[u64]) -> bool {
        let mut chain =
            std::iter::successors(Some(frame), |&frame| self.caller(frame, cpu_stack)).enumerate();
        chain.any(|(callers, (address, _))| callers == CHECKED_CALLERS || !self.holds(address))
    }

    /// Stale words look like return addresses too. Most are those of calls of other code, which count only if
    /// there is no call of Rust: the thread is then on its way into or out of that code.
    fn innermost_frame(&self, Interruption { instruction, cpu_stack }: Interruption) -> Option<NativeFrame> {
        if self.state_before(instruction + 1).is_some() {
            return Some((instruction + 1, 0));
        }
        let words = cpu_stack.iter().take(SEARCHED_WORDS).map(|&word| word as usize).zip(1..);
        let frames = words
            .filter(|&(word, _)| self.holds(word))
            .flat_map(|(word, above)| (above..=above + SLACK_WORDS).map(move |bottom| (word, bottom)))
            .filter(|&frame| self.is_plausible(frame, cpu_stack));
        let mut first = None;
        let calls_rust = |&frame: &NativeFrame| {
            first.get_or_insert(frame);
            !self.call_sites.contains_key(&frame.0)
        };
        frames.take(CANDIDATES).find(calls_rust).or(first)
    }

    /// What the thread was running, innermost first.
    pub fn whereabouts<'a>(
        &'a self,
        stack: &'a Stack,
        at: Interruption<'a>,
    ) -> impl Iterator<Item = Running<'a, L>> {
        let run_from = move |first: Option<NativeFrame>| {
            std::iter::successors(first, move |&frame| self.caller(frame, at.cpu_stack))
                .take_while(move |&(address, _)| self.holds(address.wrapping_sub(1)))
                .map(|(address, _)| Running::Trace(address))
        };
        let is_in_run = self.is_in_machine_code(stack);
        let recorded = stack.frames().flat_map(move |(frame, words)| {
            let (own, run) = match frame.code {
                HOST => (Some(Running::Host { label: frame.place, words }), None),
                NATIVE => {
                    let offset = frame.place.checked_sub(at.cpu_stack.as_ptr() as usize);
                    (None, offset.map(|offset| (words[0] as usize, offset / 8)))
                }
                code => {
                    let code = CodeRef::<L>::at(code as u64);
                    (Some(Running::Code(code, code.pc_of(frame.place))), None)
                }
            };
            own.into_iter().chain(run_from(run))
        });
        run_from(is_in_run.then(|| self.innermost_frame(at)).flatten()).chain(recorded)
    }
}
