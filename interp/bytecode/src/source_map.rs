//! What the built-in compiler remembers of the source, so that the evaluator's frames can be rebuilt on demand.

use crate::lap::{SourcePosition, Variable};
use lisp_heap::Value;

/// An index into `SourceMap::sites`. Zero is the function or loop itself.
pub type SiteId = u32;
/// An index into `SourceMap::locals`.
pub type LocalId = u32;
/// The innermost of the variables in scope.
pub type Scope = Option<LocalId>;

/// A list that the evaluator would have a frame for.
pub struct Site {
    pub form: Value,
    /// The form that it is a part or the expansion of, which has a lower index.
    pub parent: SiteId,
    /// Its own, or else its parent's.
    pub position: Option<SourcePosition>,
    /// As the form begins.
    pub scope: Scope,
}

pub struct Local {
    pub variable: Variable,
    pub role: Role,
    pub outer: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// The parameter at this index, which nothing assigns or captures.
    Argument(u32),
    /// A loop's working copy of a variable from outside.
    Copy,
}

#[derive(Default)]
pub struct SourceMap {
    pub sites: Vec<Site>,
    pub locals: Vec<Local>,
    /// Whether the code is that of a loop, in a function that the evaluator runs.
    pub is_loop: bool,
}

impl SourceMap {
    /// `site` and those around it, innermost first.
    pub fn enclosing(&self, site: SiteId) -> impl Iterator<Item = SiteId> {
        std::iter::successors(Some(site), |&site| Some(self[site].parent)).take_while(|&site| site != 0)
    }

    /// How many levels of `max-lisp-eval-depth` the evaluator could use in these forms, apart from the functions they call.
    pub fn deepest_nesting(&self) -> u16 {
        /// For `funcall` of a primitive, and for the expander of a macro that is left in the source.
        const SPARE: u16 = 12;
        let mut depths = vec![0; self.sites.len()];
        (1..depths.len()).for_each(|site| depths[site] = depths[self.sites[site].parent as usize] + 1);
        depths.into_iter().max().unwrap_or(0) + SPARE
    }

    /// Innermost first.
    pub fn locals_in(&self, scope: Scope) -> impl Iterator<Item = (LocalId, &Local)> {
        let local = |scope: Scope| Some((scope?, &self.locals[scope? as usize]));
        std::iter::successors(local(scope), move |(_, inner)| local(inner.outer))
    }
}

impl std::ops::Index<SiteId> for SourceMap {
    type Output = Site;

    fn index(&self, site: SiteId) -> &Site {
        &self.sites[site as usize]
    }
}
