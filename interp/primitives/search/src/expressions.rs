//! Moving over balanced expressions.

use crate::cursor::Cursor;
use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;

struct Scan<'a> {
    cursor: Cursor<'a>,
    depth: i64,
    least_depth: i64,
    /// Whether atoms and strings count, or only lists.
    counts_atoms: bool,
    skips_comments: bool,
    in_pair: bool,
    /// Where the last thing at the outer level began.
    last_good: usize,
}

const UNBALANCED: &str = "Unbalanced parentheses";

impl Scan<'_> {
    fn error(&mut self, message: &str) -> Signal {
        self.error_at(message, self.cursor.position())
    }

    fn error_at(&mut self, message: &str, position: usize) -> Signal {
        let vm = &self.cursor.vm;
        signal!(vm, "scan-error", message, self.last_good, position)
    }

    /// Goes a level in or out, and says whether that ends the expression.
    fn nest(&mut self, change: i64) -> Result<bool> {
        self.depth += change;
        if self.depth != 0 && self.depth < self.least_depth {
            Err(self.error("Containing expression ends prematurely"))
        } else {
            Ok(self.depth == 0)
        }
    }

    fn pair(&mut self, char: u32, limit: usize) -> Result<bool> {
        self.cursor.step_if(limit, |other, _| other == char)?;
        self.in_pair = !self.in_pair;
        self.nest(if self.in_pair { 1 } else { -1 })
    }

    fn next(&mut self) -> Result<(u32, Syntax)> {
        if self.cursor.position() < self.cursor.end {
            self.cursor.next()
        } else {
            Err(self.error(UNBALANCED))
        }
    }

    /// Moves over one expression, and says whether there was one.
    fn forward(&mut self) -> Result<bool> {
        let end = self.cursor.end;
        while self.cursor.position() < end {
            if self.depth == self.least_depth {
                self.last_good = self.cursor.position();
            } else if self.depth != 0 {
                self.cursor.skim_list();
            }
            let ((char, syntax), counts) = (self.cursor.next()?, self.depth == 0 && self.counts_atoms);
            if self.skips_comments
                && let Some(mut comment) = self.cursor.comment_opened_by(syntax, end)?
            {
                if !self.cursor.finish_comment(&mut comment, &mut Syntax::default(), end)? && self.depth == 0
                {
                    return Ok(true);
                }
                continue;
            }
            let is_done = match syntax.class() {
                _ if syntax.is_prefix() => false,
                class::ESCAPE | class::CHAR_QUOTE | class::WORD | class::SYMBOL => {
                    let mut last = Some(syntax);
                    while let Some(syntax) = last {
                        if syntax.is_escape() {
                            self.next()?;
                        }
                        let continues = |_, next: Syntax| {
                            next.is_escape()
                                || matches!(next.class(), class::WORD | class::SYMBOL | class::PREFIX)
                        };
                        last = if counts { self.cursor.step_if(end, continues)? } else { None };
                    }
                    counts
                }
                class::PAIRED if self.counts_atoms => self.pair(char, end)?,
                class::OPEN => self.nest(1)?,
                class::CLOSE => self.nest(-1)?,
                kind @ (class::STRING | class::STRING_FENCE) => loop {
                    self.cursor.skim_inside(end, false);
                    let (other, syntax) = self.next()?;
                    if syntax.class() == kind && (kind == class::STRING_FENCE || other == char) {
                        break counts;
                    } else if syntax.is_escape() {
                        if self.cursor.position() == end {
                            // Emacs has stepped over the missing character by then.
                            return Err(self.error_at(UNBALANCED, end + 1));
                        }
                        self.next()?;
                    }
                },
                _ => false,
            };
            if is_done {
                return Ok(true);
            }
        }
        if self.depth == 0 { Ok(false) } else { Err(self.error(UNBALANCED)) }
    }

    fn back_over_atom(&mut self) -> Result<()> {
        while self.cursor.position() > self.cursor.start {
            let (from, (_, syntax)) = (self.cursor.at, self.cursor.back()?);
            if syntax.class() != class::END_COMMENT && self.cursor.is_quoted()? {
                self.cursor.back()?;
            } else if !matches!(syntax.class(), class::WORD | class::SYMBOL | class::PREFIX) {
                self.cursor.at = from;
                break;
            }
        }
        Ok(())
    }

    /// Moves over the first half of a two-character closer that ends no comment, and says whether there was one.
    fn back_over_closer(&mut self, last: Syntax) -> Result<bool> {
        Ok(last.ends_closer()
            && self.cursor.step_if(self.cursor.start, |_, first| first.begins_closer())?.is_some())
    }

    fn backward(&mut self) -> Result<bool> {
        let start = self.cursor.start;
        while self.cursor.position() > start {
            if self.depth != self.least_depth && self.depth != 0 {
                self.cursor.skim_list_backward();
            }
            let ((char, syntax), counts) = (self.cursor.back()?, self.depth == 0 && self.counts_atoms);
            if self.depth == self.least_depth {
                self.last_good = self.cursor.position();
            }
            if self.skips_comments
                && (self.cursor.back_over_comment(syntax)? || self.back_over_closer(syntax)?)
            {
                continue;
            }
            let is_quoted = syntax.class() != class::END_COMMENT && self.cursor.is_quoted()?;
            if is_quoted {
                self.cursor.back()?;
            }
            let is_done = match if is_quoted {
                class::WORD
            } else if syntax.is_prefix() {
                class::SPACE
            } else {
                syntax.class()
            } {
                class::WORD | class::SYMBOL | class::ESCAPE | class::CHAR_QUOTE if counts => {
                    self.back_over_atom().map(|()| true)?
                }
                class::PAIRED if self.counts_atoms => self.pair(char, start)?,
                class::CLOSE => self.nest(1)?,
                class::OPEN => self.nest(-1)?,
                fence @ (class::STRING_FENCE | class::COMMENT_FENCE) => {
                    match self.cursor.back_to_fence(fence)? {
                        true => counts && fence == class::STRING_FENCE,
                        false => return Err(self.error(UNBALANCED)),
                    }
                }
                class::STRING => loop {
                    if self.cursor.position() == start {
                        return Err(self.error(UNBALANCED));
                    }
                    let (other, syntax) = self.cursor.back()?;
                    if other == char && syntax.class() == class::STRING && !self.cursor.is_quoted()? {
                        break counts;
                    }
                },
                _ => false,
            };
            if is_done {
                return Ok(true);
            }
        }
        if self.depth == 0 { Ok(false) } else { Err(self.error(UNBALANCED)) }
    }
}

fn scan(
    vm: &mut Attempt,
    from: Position,
    count: i64,
    depth: i64,
    counts_atoms: bool,
) -> Result<Option<usize>> {
    let (from, skips_comments) = (
        from.clamp(vm.buffer().start(), vm.buffer().end()),
        var!(vm, "parse-sexp-ignore-comments").is_non_nil(),
    );
    let mut scan = Scan {
        cursor: Cursor::new(vm, from),
        depth,
        least_depth: depth.min(0),
        counts_atoms,
        skips_comments,
        in_pair: false,
        last_good: from,
    };
    for _ in 0..count.abs() {
        if !(if count > 0 { scan.forward()? } else { scan.backward()? }) {
            return Ok(None);
        }
    }
    Ok(Some(scan.cursor.position()))
}

#[primitive("scan-lists")]
fn scan_lists(vm: &mut Attempt, from: Fixnum, count: Fixnum, depth: Fixnum) -> Result<Option<usize>> {
    scan(vm, Position(from.0), count.0, depth.0, false)
}

#[primitive("scan-sexps")]
fn scan_sexps(vm: &mut Attempt, from: Fixnum, count: Fixnum) -> Result<Option<usize>> {
    scan(vm, Position(from.0), count.0, 0, true)
}

#[primitive("backward-prefix-chars", writes(EDITOR))]
fn backward_prefix_chars(vm: &mut Attempt) -> Result<()> {
    let mut cursor = Cursor::at_point(vm);
    while cursor
        .step_if(cursor.start, |_, syntax| syntax.class() == class::PREFIX || syntax.is_prefix())?
        .is_some()
        && !cursor.is_quoted()?
    {
        cursor.set_point();
    }
    Ok(())
}
