//! Moving over comments.

use crate::cursor::{Cursor, Outline};
use crate::parse_state::{Goal, State};

use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;

pub(crate) const FENCED: u8 = 4;

/// The kind of a comment, and how deep in it a scan is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Comment {
    pub style: u8,
    /// Zero for a comment that does not nest.
    pub depth: i64,
}

impl Comment {
    pub fn delimited_by(main: Syntax, other: Syntax) -> Comment {
        Comment { style: main.style(other), depth: (main.nests() || other.nests()).into() }
    }

    fn is_like(self, other: Comment) -> bool {
        self.style == other.style && (self.depth > 0) == (other.depth > 0)
    }
}

impl Cursor<'_> {
    /// The comment that the character just passed opens, if any. The cursor passes a second character of it.
    #[inline(always)]
    pub fn comment_opened_by(&mut self, first: Syntax, limit: usize) -> Result<Option<Comment>> {
        if first.begins_opener()
            && let Some(second) = self.step_if(limit, |_, second| second.ends_opener())?
        {
            return Ok(Some(Comment::delimited_by(second, first)));
        }
        Ok(match first.class() {
            class::COMMENT => Some(Comment::delimited_by(first, Syntax::default())),
            class::COMMENT_FENCE => Some(Comment { style: FENCED, depth: 0 }),
            _ => None,
        })
    }

    /// Moves past the end of the comment that the cursor is in, and says whether that is before `limit`.
    /// `pending` is a character just passed that may begin a delimiter, on entry and on failure.
    pub fn finish_comment(
        &mut self,
        comment: &mut Comment,
        pending: &mut Syntax,
        limit: usize,
    ) -> Result<bool> {
        let (escapes, none) = (var!(&self.vm, "comment-end-can-be-escaped").is_non_nil(), Syntax::default());
        while self.position() < limit {
            if !(pending.is_escape() || pending.begins_opener() || pending.begins_closer()) {
                self.skim_inside(limit, true);
            }
            let (previous, (_, syntax)) = (std::mem::take(pending), self.next()?);
            let is_own = |main, other| Comment::delimited_by(main, other).is_like(*comment);
            if escapes && previous.is_escape() {
                continue;
            } else if previous.begins_closer() && syntax.ends_closer() && is_own(previous, syntax)
                || syntax.class() == class::END_COMMENT && is_own(syntax, none)
                || syntax.class() == class::COMMENT_FENCE && comment.style == FENCED
            {
                if comment.depth <= 1 {
                    return Ok(true);
                }
                comment.depth -= 1;
            } else if comment.depth > 0
                && (previous.begins_opener() && syntax.ends_opener() && is_own(syntax, previous)
                    || syntax.class() == class::COMMENT && is_own(syntax, none))
            {
                comment.depth += 1;
            } else {
                *pending = syntax;
            }
        }
        Ok(false)
    }

    /// If the character just moved back over ends a comment, moves to where that starts.
    pub fn back_over_comment(&mut self, last: Syntax) -> Result<bool> {
        let from = self.at;
        let first = if last.ends_closer() {
            self.step_if(self.start, |_, first| first.begins_closer())?
        } else {
            None
        };
        let kind = match (first, last.class()) {
            (Some(first), _) if !self.is_quoted()? => Comment::delimited_by(first, last),
            (_, class::END_COMMENT) => {
                self.at = from;
                Comment::delimited_by(last, Syntax::default())
            }
            _ => {
                self.at = from;
                return Ok(false);
            }
        };
        let is_escaped = var!(&self.vm, "comment-end-can-be-escaped").is_non_nil() && self.is_quoted()?;
        match if is_escaped { None } else { self.comment_start(kind)? } {
            Some(start) => self.goto(start),
            None => self.at = from,
        }
        Ok(self.at != from)
    }

    /// Where the comment starts that a closer of this kind at the cursor ends. Looking back decides that unless
    /// a string, another comment or overlapping delimiters may hide the opener: then the text is parsed forward.
    fn comment_start(&mut self, kind: Comment) -> Result<Option<usize>> {
        let (closer, none) = (self.position(), Syntax::default());
        let escapes = var!(&self.vm, "comment-end-can-be-escaped").is_non_nil();
        let (mut start, mut later, mut depth) = (None, none, kind.depth);
        let (mut open_quote, mut is_doubtful, nests) = (None, false, kind.depth > 0);
        while self.position() > self.start {
            let (char, syntax) = self.back()?;
            let own = |comment: Comment| comment.is_like(kind);
            let opens_pair =
                syntax.begins_opener() && later.ends_opener() && own(Comment::delimited_by(later, syntax));
            let closes_pair = syntax.begins_closer() && later.ends_closer();
            let opens =
                opens_pair || syntax.class() == class::COMMENT && own(Comment::delimited_by(syntax, none));
            let closed = match syntax.class() {
                _ if closes_pair && !(opens_pair && start.is_none()) => {
                    Some(Comment::delimited_by(syntax, later))
                }
                class::END_COMMENT if !opens_pair => Some(Comment::delimited_by(syntax, none)),
                _ => None,
            };
            later = syntax;
            let quote = match syntax.class() {
                class::STRING => Some((class::STRING, char)),
                fence @ (class::STRING_FENCE | class::COMMENT_FENCE) => Some((fence, 0)),
                _ => None,
            };
            if !opens && closed.is_none() && quote.is_none()
                || (closed.is_none() || escapes) && self.is_quoted()?
            {
                continue;
            }
            // The character before may make a different delimiter with this one.
            if (opens || closes_pair) && self.position() > self.start {
                let (here, (_, before)) = (self.at, self.back()?);
                self.at = here;
                if before.begins_closer() && syntax.ends_closer() && (opens || nests)
                    || before.begins_opener()
                        && syntax.ends_opener()
                        && (closes_pair || nests)
                        && own(Comment::delimited_by(syntax, before))
                {
                    return self.parsed_comment_start(kind, closer);
                }
            }
            match closed {
                Some(closed) if own(closed) && nests => depth += 1,
                Some(closed) if own(closed) => break,
                Some(_) => is_doubtful |= start.is_some() || char != b'\n'.into(),
                None if opens && (is_doubtful || open_quote.is_some()) => {
                    return self.parsed_comment_start(kind, closer);
                }
                None if opens && depth == 1 => return Ok(Some(self.position())),
                None if opens && nests => depth -= 1,
                None if opens => start = Some(self.position()),
                None if open_quote.is_none() => open_quote = quote,
                None if open_quote == quote => open_quote = None,
                None => is_doubtful = true,
            }
        }
        Ok(start)
    }

    fn parsed_comment_start(&mut self, kind: Comment, closer: usize) -> Result<Option<usize>> {
        let mut state = State::default();
        if var!(&self.vm, "comment-use-syntax-ppss").is_non_nil()
            && sym!(&self.vm, "syntax-ppss").function(&self.vm).is_non_nil()
        {
            state = self.vm.change(|vm| {
                let (point, before, vm) = (vm.buffer().point(), Outline::of(vm), vm.lisp()?);
                let state = State::of_list(call!(vm, "syntax-ppss", closer)?);
                if Outline::of(vm) != before {
                    bail!(vm, "syntax-ppss modified the buffer!");
                }
                vm.buffer().goto(vm, point);
                Ok(state)
            })?;
            self.refresh();
            self.goto(closer);
        } else {
            self.goto(self.start);
            self.parse(&mut state, closer, Goal::default())?;
        }
        // Inside a comment of another kind, the closer may end one that starts within it.
        while let Some(outer) = state.start.filter(|&start| {
            state.comment.is_some_and(|comment| comment != kind)
                && (self.start..closer.saturating_sub(2)).contains(&start)
        }) {
            state = State::default();
            self.goto(outer + 2);
            self.parse(&mut state, closer, Goal::default())?;
        }
        Ok(state
            .comment
            .filter(|&comment| comment == kind)
            .and(state.start)
            .filter(|start| (self.start..closer).contains(start)))
    }

    /// Moves back to the fence that matches the one just moved back over.
    pub fn back_to_fence(&mut self, fence: u8) -> Result<bool> {
        while self.position() > self.start {
            if self.back()?.1.class() == fence && !self.is_quoted()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn pass_comment(&mut self) -> Result<bool> {
        while self.position() < self.end {
            let (from, (char, syntax)) = (self.at, self.next()?);
            if let Some(mut comment) = self.comment_opened_by(syntax, self.end)? {
                return self.finish_comment(&mut comment, &mut Syntax::default(), self.end);
            } else if syntax.class() != class::SPACE
                && (syntax.class() != class::END_COMMENT || char != b'\n'.into())
            {
                self.at = from;
                break;
            }
        }
        Ok(false)
    }

    fn pass_comment_backward(&mut self) -> Result<bool> {
        while self.position() > self.start {
            let (from, (char, syntax)) = (self.at, self.back()?);
            if if syntax.class() == class::COMMENT_FENCE {
                self.back_to_fence(class::COMMENT_FENCE)?
            } else {
                self.back_over_comment(syntax)?
            } {
                return Ok(true);
            } else if !(syntax.class() == class::SPACE && !self.is_quoted()?
                || syntax.class() == class::END_COMMENT && char == b'\n'.into())
            {
                self.at = from;
                break;
            }
        }
        Ok(false)
    }
}

#[primitive("forward-comment", writes(EDITOR))]
fn forward_comment(vm: &mut Attempt, Fixnum(count): Fixnum) -> Result<bool> {
    let (mut cursor, mut left) = (Cursor::at_point(vm), count.abs());
    while left > 0 && if count > 0 { cursor.pass_comment()? } else { cursor.pass_comment_backward()? } {
        left -= 1;
    }
    cursor.set_point();
    Ok(left == 0)
}
