//! The maps that say which character each code of a charset stands for.

use crate::charset::{Charset, MapFiles};
use lisp_text::encoding::MAX_CHAR;
use lisp_vm::*;
use std::cell::OnceCell;
use std::path::Path;

/// Characters in a row that have codes in a row.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    /// Of the first code, among those of its charset.
    pub index: u32,
    pub char: u32,
    pub len: u32,
    /// Its place in the file.
    place: u32,
}

pub(crate) struct Map {
    by_index: Vec<Run>,
    /// Reading text does not need it.
    by_character: OnceCell<Vec<Run>>,
}

/// The first code, the last code and the first character.
type Entry = [u32; 3];

/// The value of each byte as a digit, or 16. Whether a digit is a letter cannot be foreseen, so no branch may ask.
static HEX_DIGITS: [u8; 256] = {
    let (mut values, mut byte) = ([16; 256], 0);
    while byte < 128 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            values[byte] = value as u8;
        }
        byte += 1;
    }
    values
};

/// Takes a number such as `0x1F` off the start.
#[inline(always)]
fn take_number(text: &mut &[u8]) -> Option<u32> {
    let digits = text.strip_prefix(b"0x")?;
    let (mut number, mut len) = (0u64, 0);
    while let Some(&digit @ ..16) = digits.get(len).map(|&byte| &HEX_DIGITS[usize::from(byte)]) {
        (number, len) = ((number << 4 | u64::from(digit)).min(1 << 32), len + 1);
    }
    *text = &digits[len..];
    u32::try_from(number).ok().filter(|_| len > 0)
}

/// A line is `CODE CHARACTER` or `FIRST-LAST CHARACTER`, or else a comment.
fn entry_of_line(line: &[u8]) -> Option<Entry> {
    let mut rest = line.trim_ascii_start();
    let from = take_number(&mut rest)?;
    let to = match rest.strip_prefix(b"-") {
        Some(later) => {
            rest = later;
            take_number(&mut rest)?
        }
        None => from,
    };
    Some([from, to, take_number(&mut rest.trim_ascii_start())?])
}

fn file_of_map(vm: &Leaf, name: LispString) -> Option<String> {
    let folders = var!(vm, "charset-map-path").items().filter_map(Value::as_string);
    let in_folder = |folder: LispString| {
        ["map", "TXT"].map(|suffix| format!("{}/{}.{suffix}", folder.to_text(), name.to_text()))
    };
    folders.flat_map(in_folder).find(|path| Path::new(path).is_file())
}

/// A library that lacks some maps still boots.
pub(crate) fn check_map_file(vm: &Leaf, source: Value) -> Result<()> {
    match source.as_string() {
        Some(name) if !lisp_control::IS_BOOTING.get(vm) && file_of_map(vm, name).is_none() => {
            Err(signal!(vm, "file-missing", "Loading charset map", "No such file or directory", name))
        }
        _ => Ok(()),
    }
}

state! {
    /// The name of the last map whose file was not found.
    MISSING_MAP: Value;
}

/// Runs `convert`, and signals if that lacked a map. A map is read when it is first needed, where no error can be told.
#[inline(always)]
pub(crate) fn needing_maps<T>(vm: &mut Vm, convert: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
    MISSING_MAP.set(vm, NIL);
    let result = convert(vm);
    check_map_file(vm, MISSING_MAP.get(vm)).and(result)
}

fn entries_of_file(vm: &mut Vm, name: LispString) -> Option<Vec<Entry>> {
    let Some((text, path)) = file_of_map(vm, name).and_then(|path| Some((std::fs::read(&path).ok()?, path)))
    else {
        MISSING_MAP.set(vm, name.into());
        return None;
    };
    vm.extension::<MapFiles>().0.push(path.into());
    let starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', &text).map(|end| end + 1));
    let ends = memchr::memchr_iter(b'\n', &text).chain([text.len()]);
    Some(starts.zip(ends).filter_map(|(start, end)| entry_of_line(&text[start..end])).collect())
}

/// The runs that hold `key`, where `runs` are in the order of `start`.
fn runs_around(runs: &[Run], key: u32, start: impl Fn(&Run) -> u32) -> impl Iterator<Item = &Run> {
    const MOST_OVERLAPPING: usize = 4;
    let earlier = runs[..runs.partition_point(|run| start(run) <= key)].iter().rev();
    earlier.take(MOST_OVERLAPPING).filter(move |run| key - start(run) < run.len)
}

impl Map {
    /// `source` is the name of a file, or a vector of codes and characters in turn.
    #[cold]
    pub fn read(vm: &mut Vm, charset: Charset, source: Value) -> Option<Map> {
        let entries = match source.as_vector() {
            Some(pairs) => {
                let entry = |&[code, char]: &[Value; 2]| {
                    [code, code, char].map(|number| number.as_natural().unwrap_or(0) as u32)
                };
                pairs.as_slice(vm).as_chunks().0.iter().map(entry).collect()
            }
            None => entries_of_file(vm, source.as_string()?)?,
        };
        let index_of = charset.indexer();
        let run = |([from, to, char], place): (Entry, u32)| {
            let index = index_of(from)?;
            let len = if from == to { 1 } else { (index_of(to)? + 1).checked_sub(index)? };
            (len > 0 && char.saturating_add(len) <= MAX_CHAR + 1).then_some(Run { index, char, len, place })
        };
        let mut by_index: Vec<Run> = entries.into_iter().zip(0..).filter_map(run).collect();
        by_index.sort_by_key(|run| run.index);
        Some(Map { by_index, by_character: OnceCell::new() })
    }

    pub fn has_encoded(&self) -> bool {
        self.by_character.get().is_some()
    }

    pub fn by_character(&self) -> &[Run] {
        self.by_character.get_or_init(|| {
            let mut runs = self.by_index.clone();
            runs.sort_unstable_by_key(|run| u64::from(run.char) << 32 | u64::from(run.place));
            runs
        })
    }

    /// In order of their starts.
    pub fn characters(&self) -> impl Iterator<Item = std::ops::Range<u32>> {
        self.by_character().iter().map(|run| run.char..run.char + run.len)
    }

    /// The last character for a code counts.
    pub fn character_at(&self, index: u32) -> Option<u32> {
        let run = runs_around(&self.by_index, index, |run| run.index).max_by_key(|run| run.place)?;
        Some(run.char + index - run.index)
    }

    /// The first code for a character counts.
    pub fn index_of(&self, char: u32) -> Option<u32> {
        let run = runs_around(self.by_character(), char, |run| run.char).min_by_key(|run| run.place)?;
        Some(run.index + char - run.char)
    }
}
