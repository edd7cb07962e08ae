//! A random pattern's machine code finds what the matcher finds, with the same groups.

use fastrand::Rng;
use lisp_regexp::{Matcher, Regexp, Subject, Tables};
use std::ops::Range;
use tracer::Procedures;

const SEARCHES_PER_PATTERN: usize = 20;
const CHARS: [&str; 14] = ["a", "a", "b", "b", "A", "c", "1", " ", " ", "-", "\n", "é", "É", "語"];

/// A `syntax-table` property makes words of the characters at some offsets.
struct Sample {
    propertied: Range<usize>,
}

impl Tables for Sample {
    fn canonical(&self, char: u32) -> u32 {
        if self.is_upper(char) { char + 32 } else { char }
    }

    fn next_case(&self, char: u32) -> u32 {
        if self.is_upper(char) || self.is_lower(char) { char ^ 32 } else { char }
    }

    fn is_upper(&self, char: u32) -> bool {
        matches!(char, 0x41..=0x5A | 0xC9)
    }

    fn is_lower(&self, char: u32) -> bool {
        matches!(char, 0x61..=0x7A | 0xE9)
    }

    fn syntax(&mut self, char: u32, offset: Option<usize>) -> u8 {
        match char::from_u32(char) {
            _ if offset.is_some_and(|offset| self.propertied.contains(&offset)) => 2,
            Some(' ') => 0,
            Some('-') => 3,
            Some('\n') => 12,
            Some('c') => 200,
            _ => 2,
        }
    }

    fn ascii_classes(&mut self) -> [u8; 128] {
        std::array::from_fn(|char| self.syntax(char as u32, None))
    }

    fn plain_stretch(&mut self, offset: usize) -> Range<usize> {
        match offset {
            _ if offset < self.propertied.start => 0..self.propertied.start,
            _ if offset >= self.propertied.end => self.propertied.end..usize::MAX,
            _ => 0..0,
        }
    }

    fn has_category(&self, char: u32, _: u8) -> bool {
        char.is_multiple_of(2)
    }

    fn separates_words(&mut self, before: u32, after: u32) -> bool {
        (before > 0xFF) != (after > 0xFF)
    }
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn atom(rng: &mut Rng, depth: u32) -> String {
    const SETS: [&str; 16] = [
        ".",
        "[ab]",
        "[^a]",
        "[^ \n]",
        "[a-c1]",
        "[aé]",
        "[^é]",
        "[[:alpha:]]",
        "[[:space:]a]",
        "[^[:word:]]",
        "[[:upper:]]",
        r"\w",
        r"\W",
        r"\s_",
        r"\S-",
        r"\cg",
    ];
    match rng.u8(..12) {
        0..5 => pick(rng, &CHARS).into(),
        5..8 => pick(rng, &SETS).into(),
        8 if rng.u8(..4) == 0 => pick(rng, &[r"\1", r"\2"]).into(),
        _ if depth > 0 => {
            format!(r"{}{}\)", pick(rng, &[r"\(", r"\(", r"\(?:", r"\(?2:"]), pattern(rng, depth - 1))
        }
        _ => pick(rng, &["ab", "ba", "aa"]).into(),
    }
}

fn pattern(rng: &mut Rng, depth: u32) -> String {
    const ANCHORS: [&str; 11] =
        [r"\(?:^\)", r"\(?:$\)", r"\`", r"\'", r"\=", r"\b", r"\B", r"\<", r"\>", r"\_<", r"\_>"];
    const REPEATS: [&str; 11] = ["*", "*", "+", "+", "?", "*?", "+?", "??", r"\{2\}", r"\{1,7\}", r"\{5,\}"];
    let piece = |rng: &mut Rng| match rng.u8(..8) {
        0 => pick(rng, &ANCHORS).to_owned(),
        // Counted repeats of groups that may be empty would take for ever to fail.
        1..4 => match atom(rng, depth) {
            group if group.ends_with(')') => group + pick(rng, &REPEATS[..9]),
            atom => atom + pick(rng, &REPEATS),
        },
        _ => atom(rng, depth),
    };
    let branches = if rng.u8(..3) == 0 { rng.usize(2..5) } else { 1 };
    let branch = |_| (0..rng.usize(..5)).map(|_| piece(rng)).collect::<String>();
    (0..branches).map(branch).collect::<Vec<_>>().join(r"\|")
}

fn text(rng: &mut Rng) -> String {
    let piece = |rng: &mut Rng| pick(rng, &CHARS).repeat(if rng.u8(..12) == 0 { rng.usize(..20) } else { 1 });
    (0..rng.usize(..14)).map(|_| piece(rng)).collect()
}

/// The groups of the match, if there is one.
fn search(
    matcher: &mut Matcher,
    regexp: &Regexp,
    subject: &Subject,
    [from, to]: [usize; 2],
    tables: &mut Sample,
) -> Option<Vec<usize>> {
    let is_found = matcher.search(regexp, subject, from, to, tables).unwrap();
    is_found.then(|| matcher.registers[..2 * regexp.groups].to_vec())
}

fn cold_and_hot(pattern: &str, folds: bool, multibyte: bool, procedures: &Procedures) -> Option<[Regexp; 2]> {
    let chars: Vec<u32> = pattern.chars().map(u32::from).collect();
    let compile = || Regexp::new(&chars, folds, multibyte, &mut Sample { propertied: 0..0 }).ok();
    let pair = [compile()?, compile()?];
    pair[1].compile_if_hot(procedures, 0);
    Some(pair)
}

fn procedures() -> Procedures {
    Procedures::new(pipeline::host_backend().into(), 1 << 20)
}

#[test]
fn machine_code_agrees_with_the_matcher() {
    let (procedures, [mut plain, mut native]) = (procedures(), [Matcher::default(), Matcher::default()]);
    let (mut searches, mut found) = (0, 0);
    for seed in pipeline::search::seeds(2000) {
        let rng = &mut Rng::with_seed(seed);
        let (pattern, folds, multibyte) = (pattern(rng, 2), rng.bool(), rng.u8(..4) > 0);
        let Some([cold, hot]) = cold_and_hot(&pattern, folds, multibyte, &procedures) else { continue };
        for _ in 0..SEARCHES_PER_PATTERN {
            let longest = if [r"\)*", r"\)+"].iter().any(|repeat| pattern.contains(repeat)) { 6 } else { 40 };
            let text: String = text(rng).chars().take(longest).collect();
            let mut offset = |usual: usize| {
                if rng.bool() { usual } else { text.floor_char_boundary(rng.usize(..=text.len())) }
            };
            let (stop, point, propertied) = (offset(text.len()), offset(0), offset(0)..offset(0));
            let ends = [offset(0).min(stop), offset(stop).min(stop)];
            let subject = Subject { bytes: text.as_bytes(), stop, point, posix: false, is_watched: false };
            let tables = &mut Sample { propertied: propertied.start.min(propertied.end)..propertied.end };
            let expected = search(&mut plain, &cold, &subject, ends, tables);
            assert_eq!(
                search(&mut native, &hot, &subject, ends, tables),
                expected,
                "SPOOR_TEST_SEED={seed}: {pattern:?} in {text:?}, from and to {ends:?}, up to {stop}"
            );
            (searches, found) = (searches + 1, found + u64::from(expected.is_some()));
        }
    }
    println!("{searches} searches agree, of which {found} found a match");
    assert!(plain.native_attempts == 0 && native.native_attempts >= found);
    assert_eq!(procedures.code_bytes(), 0, "the code of a pattern goes with it");
}

#[test]
fn a_screen_passes_every_text_that_has_a_match() {
    let (mut matcher, mut ruled_out) = (Matcher::default(), 0);
    for seed in pipeline::search::seeds(2000) {
        let (rng, tables) = (&mut Rng::with_seed(seed), &mut Sample { propertied: 0..0 });
        let pattern = pattern(rng, 2);
        let chars: Vec<u32> = pattern.chars().map(u32::from).collect();
        let Ok(regexp) = Regexp::new(&chars, rng.bool(), true, tables) else { continue };
        for _ in 0..SEARCHES_PER_PATTERN {
            let text: String = text(rng).chars().filter(char::is_ascii).take(6).collect();
            let (bytes, mut screen) = (text.as_bytes(), regexp.screen());
            let whole = bytes.chunks(4).fold(screen.empty_text(), |start, more| screen.extend(start, more));
            if !screen.passes(whole) {
                let subject = Subject { bytes, stop: bytes.len(), point: 0, posix: false, is_watched: false };
                let found = search(&mut matcher, &regexp, &subject, [0, bytes.len()], tables);
                assert_eq!(found, None, "SPOOR_TEST_SEED={seed}: {pattern:?} in {text:?}");
                ruled_out += 1;
            }
        }
    }
    assert!(ruled_out > 0);
}

#[test]
fn the_matcher_takes_over_from_code_that_has_too_many_choices() {
    let procedures = procedures();
    // One keeps too many choices open, and one takes back too many.
    for (pattern, text, groups) in [
        (r"\(ab\|a\)*c", "ab".repeat(5000) + "c", Some(vec![0, 10_001, 9998, 10_000])),
        (r"\(?:a\|aa\)*b", "a".repeat(200), None),
    ] {
        let [_, hot] = cold_and_hot(pattern, false, true, &procedures).unwrap();
        assert!(procedures.code_bytes() > 0);
        let subject =
            Subject { bytes: text.as_bytes(), stop: text.len(), point: 0, posix: false, is_watched: false };
        let (mut matcher, mut tables) = (Matcher::default(), Sample { propertied: 0..0 });
        assert_eq!(search(&mut matcher, &hot, &subject, [0, text.len()], &mut tables), groups);
        assert_eq!(matcher.native_attempts, 0);
    }
}
