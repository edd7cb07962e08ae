//! State that other crates keep with the machine, one value of each type. The collector does not look into it.

use crate::prelude::*;
use std::any::{Any, TypeId};
use std::cell::OnceCell;
use std::hash::{Hash, Hasher};

const SLOTS: usize = 256;

/// A table with linear probing. An entry never moves or changes its type.
pub(crate) struct Extensions([OnceCell<(TypeId, Box<dyn Any>)>; SLOTS]);

impl Default for Extensions {
    fn default() -> Extensions {
        Extensions([const { OnceCell::new() }; _])
    }
}

/// A type's identity is a hash already, so with this hasher its slot is a constant.
struct Identity(u64);

impl Hasher for Identity {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = lisp_text::hash_bytes(bytes);
    }

    #[inline(always)]
    fn write_u64(&mut self, word: u64) {
        self.0 = word;
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0
    }
}

impl Extensions {
    #[inline(always)]
    fn slot_of<E: Default + 'static>(&self) -> usize {
        let (key, mut hasher) = (TypeId::of::<E>(), Identity(0));
        key.hash(&mut hasher);
        let home = hasher.finish() as usize % SLOTS;
        if self.0[home].get().is_some_and(|entry| entry.0 == key) {
            return home;
        }
        self.find_or_add(home, key, || Box::new(E::default()))
    }

    #[cold]
    fn find_or_add(&self, home: usize, key: TypeId, new: fn() -> Box<dyn Any>) -> usize {
        let mut slots = (home..SLOTS).chain(0..home);
        slots
            .find(|&slot| self.0[slot].get_or_init(|| (key, new())).0 == key)
            .expect("there are more slots than types")
    }
}

impl Leaf {
    #[inline(always)]
    pub fn extension<E: Default + 'static>(&mut self) -> &mut E {
        let slot = self.extensions.slot_of::<E>();
        let (_, value) = self.extensions.0[slot].get_mut().expect("the slot was just found");
        // SAFETY: the value was made of this type, and stays in its slot.
        unsafe { &mut *std::ptr::from_mut(&mut **value).cast() }
    }

    #[inline(always)]
    pub fn shared_extension<E: Default + 'static>(&self) -> &E {
        let (_, value) =
            self.extensions.0[self.extensions.slot_of::<E>()].get().expect("the slot was just found");
        // SAFETY: the value was made of this type, and stays in its slot.
        unsafe { &*std::ptr::from_ref(&**value).cast() }
    }
}
