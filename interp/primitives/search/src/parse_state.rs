//! `parse-partial-sexp`: what is open at a position.

use crate::comments::{Comment, FENCED};
use crate::cursor::Cursor;

use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;
use smallvec::SmallVec;

/// Emacs notes no list that opens within so many others, but its closing still ends the innermost that it knows.
const DEEPEST: usize = 99;

/// Where each open list starts, outermost first: a stack that may be written above its top.
struct OpenLists {
    starts: SmallVec<[usize; 48]>,
    len: usize,
}

impl Default for OpenLists {
    fn default() -> OpenLists {
        OpenLists { starts: SmallVec::from_buf([0; _]), len: 0 }
    }
}

impl OpenLists {
    #[inline(always)]
    fn with_room(&mut self, more: usize) -> &mut [usize] {
        if self.starts.len() < self.len + more {
            self.starts.resize(2 * (self.len + more), 0);
        }
        &mut self.starts
    }

    #[inline]
    fn push(&mut self, start: usize) {
        let top = self.len;
        self.with_room(1)[top] = start;
        self.len = DEEPEST.min(top + 1);
    }

    fn pop(&mut self) -> Option<usize> {
        self.len = self.len.checked_sub(1)?;
        Some(self.starts[self.len])
    }

    fn all(&self) -> &[usize] {
        &self.starts[..self.len]
    }
}

#[derive(Default)]
pub(crate) struct State {
    depth: i64,
    least_depth: i64,
    open: OpenLists,
    pub last_complete: Option<usize>,
    /// The character that ends the string, or none inside if a fence does.
    string: Option<Option<u32>>,
    pub comment: Option<Comment>,
    quoted: bool,
    /// Where the string or comment starts.
    pub start: Option<usize>,
    /// The last character, if it may be the first of two that belong together.
    pending: Syntax,
}

/// Where a parse stops early.
#[derive(Clone, Copy, Default)]
pub(crate) struct Goal {
    depth: Option<i64>,
    before_expression: bool,
    pub in_comment: bool,
    pub at_boundaries: bool,
}

impl State {
    pub fn of_list(list: Value) -> State {
        let (mut state, mut cells) = (State::default(), list.cells());
        let mut next = || cells.next().map_or(NIL, Cons::car);
        let [depth, _, _, string, comment, quoted, _, style, start, open, pending] =
            [next(), next(), next(), next(), next(), next(), next(), next(), next(), next(), next()];
        let style = style.non_nil().map_or(0, |style| style.as_natural().map_or(FENCED, |style| style as u8));
        state.depth = depth.as_fixnum().unwrap_or(0);
        open.items().filter_map(Value::as_natural).for_each(|start| state.open.push(start));
        state.string = string.non_nil().map(Value::as_char);
        state.comment =
            comment.non_nil().map(|depth| Comment { style, depth: depth.as_fixnum().unwrap_or(0) });
        (state.quoted, state.start) = (quoted.is_non_nil(), start.as_natural());
        state.pending = Syntax(pending.as_natural().unwrap_or(0) as u32);
        state
    }

    /// Notes parentheses up to one where the parse stops or the atoms before it matter, and returns those that are left. The masks have
    /// a bit for each position from `first` on. Whether the next opens is unpredictable, so no branch depends on it.
    #[inline(always)]
    pub fn pass_parentheses(&mut self, first: usize, parentheses: u64, openers: u64, goal: Goal) -> u64 {
        let (mut len, outside) = (self.open.len, self.depth - self.open.len as i64);
        let stop = goal.depth.map_or(usize::MAX, |depth| (depth - outside) as usize);
        let open = self.open.with_room(1 + (parentheses & openers).count_ones() as usize);
        let (mut left, mut least, mut opened) = (parentheses, len, false);
        while left != 0 {
            let opens = openers >> left.trailing_zeros() & 1 == 1;
            let after = (len + 2 * usize::from(opens)).wrapping_sub(1);
            if after > DEEPEST || after == stop {
                break;
            }
            open[len] = first + left.trailing_zeros() as usize;
            (len, left, least, opened) = (after, left & (left - 1), least.min(after), opens);
        }
        if left != parentheses {
            self.last_complete = (!opened).then(|| open[len]);
        }
        (self.depth, self.least_depth) = (outside + len as i64, self.least_depth.min(outside + least as i64));
        self.open.len = len;
        left
    }

    fn to_list(&self, vm: &Leaf) -> Value {
        let number_or_t = |number: Option<i64>| number.map_or(T, Value::fixnum);
        let style = match self.comment.map_or(0, |comment| comment.style) {
            0 => NIL,
            FENCED => quote!(vm, "syntax-table"),
            style => Value::fixnum(style.into()),
        };
        let opens = self.comment.is_none_or(|comment| comment.depth > 0) && self.pending.begins_opener();
        let is_pending = self.quoted || opens || self.pending.begins_closer();
        list!(
            vm,
            self.depth,
            self.open.all().last().copied(),
            self.last_complete,
            self.string.map(|end| number_or_t(end.map(i64::from))),
            self.comment.map(|comment| number_or_t(Some(comment.depth).filter(|&depth| depth > 0))),
            self.quoted,
            self.least_depth,
            style,
            self.start.filter(|_| self.string.is_some() || self.comment.is_some()),
            self.open.all().iter().rfold(NIL, |inner, &start| vm.cons(Value::natural(start), inner)),
            is_pending.then_some(self.pending.0)
        )
    }
}

impl Cursor<'_> {
    /// Moves over the character after an escape, unless the limit comes first.
    fn pass_quoted(&mut self, state: &mut State, limit: usize) -> Result<bool> {
        state.quoted = self.position() == limit;
        if !state.quoted {
            let syntax = self.next()?.1;
            state.pending = if syntax.is_escape() { Syntax::default() } else { syntax };
        }
        Ok(!state.quoted)
    }

    /// Enters a comment if the character that was just passed and the next open one, and says whether it did.
    fn enter_pending_comment(&mut self, state: &mut State, limit: usize) -> Result<bool> {
        if !state.pending.begins_opener() || self.position() >= limit {
            return Ok(false);
        }
        let (from, first) = (self.position(), Syntax(state.pending.0 & !0xFF));
        state.comment = self.comment_opened_by(first, limit)?;
        if state.comment.is_some() {
            (state.start, state.pending) = (Some(from - 1), Syntax::default());
        }
        Ok(state.comment.is_some())
    }

    pub fn parse(&mut self, state: &mut State, limit: usize, goal: Goal) -> Result<()> {
        state.least_depth = state.depth;
        // Where the atom or string that is being passed starts, if this parse saw that.
        let (mut current, mut in_atom) =
            (None, state.quoted && state.string.is_none() && state.comment.is_none());
        if state.quoted && state.comment.is_none() && !self.pass_quoted(state, limit)? {
            return Ok(());
        }
        if state.comment.is_none() && state.string.is_none() && self.enter_pending_comment(state, limit)? {
            in_atom = false;
            if goal.in_comment {
                return Ok(());
            }
        }
        let mut skimmed = if goal.before_expression { limit } else { 0 };
        loop {
            if let Some(comment) = &mut state.comment {
                let is_closed = self.finish_comment(comment, &mut state.pending, limit)?;
                state.quoted = !is_closed && state.pending.is_escape();
                state.comment = state.comment.filter(|_| !is_closed);
                if !is_closed || goal.at_boundaries {
                    return Ok(());
                }
            }
            if self.position() >= limit {
                state.last_complete = if in_atom { current } else { state.last_complete };
                return Ok(());
            }
            if state.string.is_some() {
                self.skim_inside(limit, false);
            } else if self.position() > skimmed {
                // The last character is left for the exact step below.
                let from = self.position();
                skimmed = self.skim_code(state, limit - 1, goal);
                in_atom &= self.position() == from;
            }
            let (from, (char, syntax)) = (self.at, self.next()?);
            let previous = std::mem::replace(&mut state.pending, syntax);
            if let Some(end) = state.string {
                if end.map_or(syntax.class() == class::STRING_FENCE, |end| {
                    end == char && syntax.class() == class::STRING
                }) {
                    (state.string, state.last_complete) = (None, current);
                    if goal.at_boundaries {
                        return Ok(());
                    }
                } else if syntax.is_escape() && !self.pass_quoted(state, limit)? {
                    return Ok(());
                }
                continue;
            }
            state.comment = self.comment_opened_by(syntax, limit)?;
            let kind = if state.comment.is_some() { class::COMMENT } else { syntax.class() };
            let is_atom = matches!(kind, class::WORD | class::SYMBOL | class::ESCAPE | class::CHAR_QUOTE);
            if in_atom && !is_atom && kind != class::PREFIX {
                // An atom that a comment starts within is never complete.
                let is_cut = matches!(syntax.class(), class::WORD | class::SYMBOL | class::PREFIX);
                (in_atom, state.last_complete) = (false, if is_cut { state.last_complete } else { current });
            }
            if kind != class::COMMENT && !in_atom && syntax.is_prefix() {
                continue;
            } else if goal.before_expression
                && !in_atom
                && (is_atom || matches!(kind, class::OPEN | class::STRING | class::STRING_FENCE))
            {
                (self.at, state.pending) = (from, previous);
                return Ok(());
            }
            let stops = match kind {
                _ if is_atom => {
                    current =
                        if std::mem::replace(&mut in_atom, true) { current } else { Some(from.position) };
                    if syntax.is_escape() && !self.pass_quoted(state, limit)? {
                        return Ok(());
                    }
                    // An escape does not keep a character from opening a comment.
                    in_atom = !(syntax.is_escape() && self.enter_pending_comment(state, limit)?);
                    !in_atom && goal.in_comment
                }
                class::COMMENT => {
                    (state.start, state.pending) = (Some(from.position), Syntax::default());
                    goal.in_comment
                }
                class::OPEN => {
                    (state.depth, state.last_complete) = (state.depth + 1, None);
                    state.open.push(from.position);
                    goal.depth == Some(state.depth)
                }
                class::CLOSE => {
                    state.depth -= 1;
                    (state.least_depth, state.last_complete) =
                        (state.least_depth.min(state.depth), state.open.pop().or(state.last_complete));
                    goal.depth == Some(state.depth)
                }
                class::STRING | class::STRING_FENCE => {
                    current = Some(from.position);
                    (state.string, state.start) = (Some((kind == class::STRING).then_some(char)), current);
                    goal.at_boundaries
                }
                _ => false,
            };
            if stops {
                return Ok(());
            }
        }
    }
}

#[primitive("parse-partial-sexp", writes(EDITOR))]
fn parse_partial_sexp(
    vm: &mut Attempt,
    from: Value,
    to: Value,
    depth: Option<Fixnum>,
    before_expression: bool,
    old: OrNil,
    comment_stop: OrNil,
) -> Result<Value> {
    if vm.check::<Position>(to)?.0 < vm.check::<Position>(from)?.0 {
        bail!(vm, "End position is smaller than start position");
    }
    let goal = Goal {
        depth: depth.map(|depth| depth.0),
        before_expression,
        in_comment: comment_stop.is_non_nil(),
        at_boundaries: comment_stop == sym!(vm, "syntax-table"),
    };
    vm.car(old)?;
    let (range, mut state) = (lisp_buffer::region::range(vm, from, to)?, State::of_list(old));
    let mut cursor = Cursor::new(vm, range.start);
    cursor.parse(&mut state, range.end, goal)?;
    cursor.set_point();
    Ok(state.to_list(vm))
}
