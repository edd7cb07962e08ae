//! The instructions that look a number up in code conversion maps.
//!
//! A map is [FIRST VALUE...] or [t VALUE FIRST END]. Each instruction has a register for the number, and a status
//! register, which says at which map to start and ends up saying which one had the number.

use super::{Halt, Machine, Step};
use lisp_vm::*;

/// How deep sets of maps may nest.
const DEEPEST: usize = 30;
const NOT_FOUND: i32 = -1;

/// What a map has for a number.
enum Entry {
    Missing,
    Number(i32),
    /// `t`
    Original,
    /// `lambda`
    Stop,
    Program(Value),
    Invalid,
}

fn map(vm: &Leaf, id: i32) -> Option<Slots> {
    let maps = var!(vm, "code-conversion-map-vector").as_vector()?;
    Some(maps.slots().try_get(id.try_into().ok()?)?.cdr_safe().as_vector()?.slots())
}

fn element(map: Slots, number: i64) -> Option<Value> {
    match map.try_get(0)? {
        T if map.len() == 4 => {
            (map.get(2).as_fixnum()?..map.get(3).as_fixnum()?).contains(&number).then(|| map.get(1))
        }
        first => map.try_get(1 + usize::try_from(number - first.as_fixnum()?).ok()?),
    }
}

fn entry(map: Option<Slots>, number: i32) -> Entry {
    let small = |value: Value| i32::try_from(value.as_fixnum()?).ok().map(Entry::Number);
    match map.and_then(|map| element(map, number.into())).unwrap_or(NIL) {
        NIL => Entry::Missing,
        T => Entry::Original,
        symbol if symbol == sym::LAMBDA => Entry::Stop,
        symbol if symbol.is_symbol() => Entry::Program(symbol),
        pair if pair.is_cons() => {
            small(pair.cdr_safe()).filter(|_| pair.car_safe().is_fixnum()).unwrap_or(Entry::Missing)
        }
        other => small(other).unwrap_or(Entry::Invalid),
    }
}

/// A set of maps that is being gone through.
#[derive(Clone, Copy)]
struct Set {
    /// The index that follows its last item.
    end: usize,
    /// The number as it was when the set was entered.
    original: i32,
}

impl Machine<'_> {
    /// Takes a count, and that many words.
    fn fetch_row(&mut self) -> Step<Vec<i32>> {
        (0..self.fetch()?).map(|_| self.fetch()).collect()
    }

    pub(super) fn map_single(&mut self, vm: &mut Vm, number: usize, status: usize) -> Step {
        let map = map(vm, self.fetch()?).filter(|map| map.try_get(0).is_some_and(Value::is_fixnum));
        self.registers[status] = 0;
        match entry(map, self.registers[number]) {
            Entry::Missing | Entry::Invalid => self.registers[status] = NOT_FOUND,
            Entry::Number(mapped) => self.registers[number] = mapped,
            Entry::Original => {}
            Entry::Stop => return Err(Halt::Invalid),
            Entry::Program(name) => self.enter(vm, name)?,
        }
        Ok(())
    }

    /// Uses the first map that has the number.
    pub(super) fn map_first(&mut self, vm: &mut Vm, number: usize, status: usize) -> Step {
        for (index, id) in self.fetch_row()?.into_iter().enumerate().skip(self.registers[status] as usize) {
            match entry(map(vm, id), self.registers[number]) {
                Entry::Missing => continue,
                Entry::Invalid => return Err(Halt::Invalid),
                Entry::Program(name) => return self.enter(vm, name),
                Entry::Number(mapped) => self.registers[number] = mapped,
                Entry::Original | Entry::Stop => {}
            }
            self.registers[status] = index as i32;
            return Ok(());
        }
        self.registers[status] = NOT_FOUND;
        Ok(())
    }

    /// Runs a program that stands in a map, to its end. Three results stand for nil, `t` and `lambda`.
    fn ask(&mut self, vm: &mut Vm, name: Value, number: usize) -> Step<Entry> {
        if std::mem::replace(&mut self.is_mapping, true) {
            return Err(Halt::Invalid);
        }
        let depth = self.callers.len();
        let mut outcome = self.enter(vm, name);
        while outcome.is_ok() && self.callers.len() > depth {
            outcome = self.step(vm);
        }
        self.is_mapping = false;
        outcome.map(|()| match self.registers[number] {
            -1 => Entry::Missing,
            -2 => Entry::Original,
            -3 => Entry::Stop,
            mapped => Entry::Number(mapped),
        })
    }

    /// Passes the number through nested sets of maps. A negative item opens a set of so many items. A map that has the
    /// number ends its set, and a set in which none has it ends the one around it too.
    pub(super) fn map_through(&mut self, vm: &mut Vm, number: usize, status: usize) -> Step {
        let (items, mut current) = (self.fetch_row()?, self.registers[number]);
        let mut index = std::mem::replace(&mut self.registers[status], NOT_FOUND) as usize;
        let mut sets = vec![Set { end: items.len(), original: current }];
        while let Some(&set) = sets.last() {
            let Some(&item) = items.get(index).filter(|_| index < set.end) else {
                sets.pop();
                index = sets.pop().map_or(index, |outer| outer.end);
                continue;
            };
            index += 1;
            if item < 0 {
                if sets.len() >= DEEPEST {
                    return Err(Halt::Invalid);
                }
                sets.push(Set { end: index + item.unsigned_abs() as usize, original: current });
                continue;
            }
            let mut found = entry(map(vm, item), current);
            if !matches!(found, Entry::Missing) {
                self.registers[status] = index as i32 - 1;
            }
            if let Entry::Program(name) = found {
                self.registers[number] = set.original;
                found = self.ask(vm, name, number)?;
            }
            match found {
                Entry::Missing => {}
                Entry::Number(mapped) => {
                    (current, index) = (mapped, set.end);
                    sets.pop();
                }
                Entry::Original => current = set.original,
                Entry::Stop => index = set.end,
                Entry::Program(_) | Entry::Invalid => return Err(Halt::Invalid),
            }
        }
        self.registers[number] = current;
        Ok(())
    }
}
