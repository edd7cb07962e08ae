//! Turns stack slots into variables. Each value put in a slot starts as a variable of its own, and those that
//! reach the same read become one.

use crate::expr::{Role, Var, Variables};
use crate::{Reason, TOO_LARGE};
use hashbrown::HashMap;

const MOST_LIVE_SLOTS: usize = 1 << 22;

#[derive(Default)]
pub struct Webs {
    /// What a block has last put in a slot, or else found there.
    current: HashMap<(usize, u32), Var>,
    /// The slots that blocks read before they write them.
    unresolved: Vec<(usize, u32, Var)>,
    merged_into: HashMap<Var, Var>,
}

/// Where the stack that a block starts with comes from.
#[derive(Default)]
pub struct Sources {
    pub blocks: Vec<usize>,
    /// A handler also sees whatever this extent has stored.
    pub guarded: Option<usize>,
}

impl Webs {
    pub fn write(&mut self, block: usize, slot: u32, var: Var) {
        self.current.insert((block, slot), var);
    }

    pub fn read(&mut self, variables: &mut Variables, block: usize, slot: u32) -> Var {
        *self.current.entry((block, slot)).or_insert_with(|| {
            let var = variables.add(Role::Temporary);
            self.unresolved.push((block, slot, var));
            var
        })
    }

    /// `stored` has the variables that each extent puts in each slot under its handlers.
    pub fn resolve(
        &mut self,
        variables: &mut Variables,
        sources: &[Sources],
        stored: &HashMap<(usize, u32), Vec<Var>>,
    ) -> Result<(), Reason> {
        while let Some((block, slot, var)) = self.unresolved.pop() {
            if self.current.len() > MOST_LIVE_SLOTS {
                return Err(TOO_LARGE);
            }
            for &source in &sources[block].blocks {
                let other = self.read(variables, source, slot);
                self.merge(variables, var, other);
            }
            let stores = sources[block].guarded.and_then(|extent| stored.get(&(extent, slot)));
            stores.into_iter().flatten().for_each(|&other| self.merge(variables, var, other));
        }
        Ok(())
    }

    /// The variable that stands for the whole web.
    pub fn root(&mut self, mut var: Var) -> Var {
        let mut root = var;
        while let Some(&next) = self.merged_into.get(&root) {
            root = next;
        }
        while var != root {
            var = self.merged_into.insert(var, root).unwrap_or(root);
        }
        root
    }

    fn merge(&mut self, variables: &Variables, a: Var, b: Var) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b {
            let (minor, major) = if variables[a].role > variables[b].role { (b, a) } else { (a, b) };
            self.merged_into.insert(minor, major);
        }
    }
}
