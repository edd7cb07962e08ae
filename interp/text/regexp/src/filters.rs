//! Quick tests that rule out a place or a whole text, by bytes that every match must have.

use crate::compile::{Bytes, Step};
use crate::parse::Anchor;

/// What tells the two cases of an ASCII letter apart.
const CASE_BIT: u8 = 0x20;
/// So many places are tested at once, by vector instructions.
const LANES: usize = 16;

/// The first byte of every match and a later one, each with `CASE_BIT` set.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    bytes: [u8; 2],
    distance: usize,
}

impl Pair {
    /// `sets` has the bytes that each set may start with.
    pub fn of(steps: &[Step], sets: &[Bytes]) -> Option<Pair> {
        let takes_text = |step: &&Step| !matches!(step, Step::Save(_) | Step::Close { .. } | Step::Anchor(_));
        let mut bytes = steps.iter().filter(takes_text).map_while(|&step| match step {
            Step::Byte(byte) => Some(byte | CASE_BIT),
            Step::Set(set) => {
                let mut members = sets[set as usize].iter().map(|byte| byte | CASE_BIT);
                members.next().filter(|first| first.is_ascii() && members.all(|other| other == *first))
            }
            _ => None,
        });
        let (first, (last, distance)) = (bytes.next()?, bytes.zip(1..).last()?);
        Some(Pair { bytes: [first, last], distance })
    }

    #[inline(always)]
    fn fits(self, (first, later): (&u8, &u8)) -> bool {
        (first | CASE_BIT == self.bytes[0]) & (later | CASE_BIT == self.bytes[1])
    }

    #[inline(always)]
    fn fits_none(self, (firsts, laters): (&[u8; LANES], &[u8; LANES])) -> bool {
        !firsts.iter().zip(laters).fold(false, |any, bytes| any | self.fits(bytes))
    }

    /// The two bytes for each of the first `starts` places of `text`, as far as it has both.
    #[inline(always)]
    fn rows(self, text: &[u8], starts: usize) -> (&[u8], &[u8]) {
        let laters = text.get(self.distance..).unwrap_or_default();
        let len = starts.min(laters.len());
        (&text[..len], &laters[..len])
    }

    /// The first of those places that has the pair.
    #[inline]
    pub fn find(self, text: &[u8], starts: usize) -> Option<usize> {
        let (firsts, laters) = self.rows(text, starts);
        let blocks = firsts.as_chunks().0.iter().zip(laters.as_chunks().0);
        let passed = LANES * blocks.take_while(|&blocks| self.fits_none(blocks)).count();
        let found = firsts[passed..].iter().zip(&laters[passed..]).position(|bytes| self.fits(bytes));
        found.map(|found| passed + found)
    }

    #[inline]
    pub fn find_last(self, text: &[u8], starts: usize) -> Option<usize> {
        let (firsts, laters) = self.rows(text, starts);
        let blocks = firsts.as_rchunks().1.iter().zip(laters.as_rchunks().1).rev();
        let left = firsts.len() - LANES * blocks.take_while(|&blocks| self.fits_none(blocks)).count();
        firsts[..left].iter().zip(&laters[..left]).rposition(|bytes| self.fits(bytes))
    }
}

/// If every match takes the text's last character, as with a file's suffix: the ASCII bytes that this may be, among others.
pub(crate) fn endings(steps: &[Step], sets: &[Bytes]) -> Option<Bytes> {
    let is_mark = |step: &Step| matches!(step, Step::Close { .. } | Step::Accept);
    let end = steps.iter().rposition(|step| !is_mark(step))?;
    matches!(steps[end], Step::Anchor(Anchor::TextEnd)).then_some(())?;
    // Whether a match can get from each step to that anchor without taking any text.
    let (mut is_at_end, mut endings, mut changed) = (vec![false; end + 1], Bytes::default(), true);
    is_at_end[end] = true;
    while std::mem::take(&mut changed) {
        for index in (0..end).rev() {
            // A step that leads past the anchor spoils it all.
            let (reaches, is_last) =
                (|step: u32| is_at_end.get(step as usize).copied(), is_at_end[index + 1]);
            let (taken, gets_there) = match steps[index] {
                Step::Byte(byte) => (Bytes::of([byte]), false),
                Step::Set(set) => (sets[set as usize], false),
                Step::Run { set, min, .. } => (sets[set as usize], is_last && min == 0),
                Step::Anchor(_) | Step::Save(_) | Step::Close { .. } => (Bytes::default(), is_last),
                Step::Fork { first, second } => (Bytes::default(), reaches(first)? | reaches(second)?),
                Step::Jump(target) => (Bytes::default(), reaches(target)?),
                Step::ExitIfEmpty { exit, .. } => (Bytes::default(), reaches(exit)? | is_last),
                Step::Backreference(_) | Step::Accept => return None,
            };
            if is_last {
                endings = endings.union(taken);
            }
            changed |= std::mem::replace(&mut is_at_end[index], gets_there) != gets_there;
        }
    }
    (!is_at_end[0]).then_some(endings)
}
