//! Vectors outside the heap whose values the collector sees.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

trait Words {
    fn for_each_word(&self, visit: &mut dyn FnMut(u64));
}

impl<T> Words for Vec<T> {
    fn for_each_word(&self, visit: &mut dyn FnMut(u64)) {
        const { assert!(align_of::<T>() >= 8, "this type holds no value") };
        for index in 0..size_of_val(&self[..]) / 8 {
            // SAFETY: the word is within the elements, and aligned. Padding is read as the stack's is.
            visit(unsafe { self.as_ptr().cast::<u64>().add(index).read_volatile() });
        }
    }
}

thread_local! {
    /// A machine has its thread to itself.
    static VECTORS: RefCell<Vec<NonNull<dyn Words>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn for_each_word(mut visit: impl FnMut(u64)) {
    VECTORS.with_borrow(|all| {
        // SAFETY: a vector is listed only while its `Rooted` owns it, whose user is waiting for the collection.
        all.iter().for_each(|vector| unsafe { vector.as_ref() }.for_each_word(&mut visit))
    });
}

/// A vector of anything that has values directly inside it: typed views, pairs, structures. The elements are scanned
/// as the native stack is. What they own in turn, in a box or a vector, is not.
pub struct Rooted<T: 'static>(NonNull<Vec<T>>);

impl<T> Default for Rooted<T> {
    fn default() -> Rooted<T> {
        let vector = NonNull::from(Box::leak(Box::<Vec<T>>::default()));
        VECTORS.with_borrow_mut(|all| all.push(vector));
        Rooted(vector)
    }
}

impl<T> Drop for Rooted<T> {
    fn drop(&mut self) {
        VECTORS.with_borrow_mut(|all| {
            // The newest is nearly always the first to go.
            let index = all.iter().rposition(|other| other.cast() == self.0);
            all.swap_remove(index.expect("a rooted vector is listed"));
        });
        // SAFETY: `default` leaked this box, and nothing else refers to it now.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl<T> Deref for Rooted<T> {
    type Target = Vec<T>;

    #[inline(always)]
    fn deref(&self) -> &Vec<T> {
        // SAFETY: this owns the vector.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Rooted<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        // SAFETY: this owns the vector, and the collector only reads it.
        unsafe { self.0.as_mut() }
    }
}

impl<T> FromIterator<T> for Rooted<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Rooted<T> {
        let mut rooted = Rooted::default();
        // One at a time, since making an item may collect.
        items.into_iter().for_each(|item| rooted.push(item));
        rooted
    }
}

impl<T: Clone> Clone for Rooted<T> {
    fn clone(&self) -> Rooted<T> {
        self.iter().cloned().collect()
    }
}

/// The elements of a `Rooted`, all of which stay alive until the last is taken.
pub struct IntoIter<T: 'static>(Rooted<T>, std::ops::Range<usize>);

impl<T: Clone> IntoIterator for Rooted<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        let indices = 0..self.len();
        IntoIter(self, indices)
    }
}

impl<'a, T> IntoIterator for &'a Rooted<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Clone> Iterator for IntoIter<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.1.next().map(|index| self.0[index].clone())
    }
}

impl<T: Clone> DoubleEndedIterator for IntoIter<T> {
    fn next_back(&mut self) -> Option<T> {
        self.1.next_back().map(|index| self.0[index].clone())
    }
}
