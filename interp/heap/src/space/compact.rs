//! A dense copy of the heap, for an image. A run pays for each page that it touches, and more for each that it changes.

use super::blocks::BLOCK;
use super::mark::{contents, shape_of};
use super::{POOLS, Pool, Shape, Space};
use crate::heap::RawHeap;
use crate::{Heap, Marker, Value, sym};
use hashbrown::{HashMap, HashSet};
use std::io;
use tracer::memory::Reservation;

impl Space {
    /// The objects that `roots` reach, roots first. A list's conses are neighbours, and so are a function's parts.
    fn reachable(&self, roots: &[Value]) -> Vec<Value> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut discover = |found: &mut Vec<Value>, value: Value| {
            let is_new = self.address_of(value).is_some() && seen.insert(value);
            found.extend(is_new.then_some(value));
            is_new
        };
        let mut starts: Vec<Value> =
            roots.iter().copied().filter(|&root| discover(&mut found, root)).collect();
        let mut pending = Vec::new();
        while let Some(object) = pending.pop().or_else(|| starts.pop()) {
            let address = self.address_of(object).expect("only objects are discovered");
            // SAFETY: the object is live, its tag says its shape, and nothing changes the heap meanwhile.
            for &part in unsafe { contents(address, shape_of(object)) }.iter() {
                if discover(&mut found, part) {
                    if part.is_symbol() { &mut starts } else { &mut pending }.push(part);
                }
            }
        }
        found
    }

    /// Copies an object of another space, whose parts still point there.
    fn adopt(&mut self, object: Value, from: &Space) -> Value {
        let (address, shape) = (from.address_of(object).expect("it is an object"), shape_of(object));
        let size = match shape {
            // SAFETY: the object is live, and has this shape.
            Shape::Slots | Shape::String => size_of_val(&*unsafe { contents(address, shape) }),
            // The bytes of a short string get a cell of their own.
            _ => object.as_bytes().map_or_else(|| from.size_of_cell(address), |bytes| 8 + bytes.len()),
        };
        let cell = Pool::fixed(shape)
            .map(|pool| self.allocate(pool))
            .unwrap_or_else(|| self.allocate_sized(shape, size));
        // SAFETY: both cells have this size at least, and lie in different arenas.
        unsafe { cell.cast::<u8>().copy_from_nonoverlapping(address as *const u8, size) };
        Value((cell as usize - if object.is_symbol() { self.base } else { 0 }) as u64 + object.tag())
    }
}

impl Heap {
    /// A copy of what is live, all old. Symbols, functions and property lists, which every run changes, come first. Then
    /// come the names of symbols, which every run reads.
    pub(super) fn compacted(&mut self) -> io::Result<Heap> {
        let buffers = self.buffers.items().filter_map(crate::Buffer::of);
        let markers: Vec<Value> =
            buffers.flat_map(|buffer| buffer.text().markers(self)).map(Value::from).collect();
        let mut roots: Vec<Value> = sym::builtins().collect();
        // Symbols lie much as they were first read, so this order keeps each file's definitions together.
        let mut interned: Vec<Value> = self.initial_obarray().symbols(self).map(Value::from).collect();
        interned.sort_unstable_by_key(|symbol| symbol.0);
        roots.extend(interned);
        roots.extend(self.image_roots().map(|root| *root).into_iter().chain(markers.iter().copied()));
        let mut objects = self.space().reachable(&roots);
        let symbols = || objects.iter().filter_map(|object| object.as_symbol());
        let properties: HashSet<Value> =
            symbols().flat_map(|symbol| symbol.plist(self).tails()).map(Value::from).collect();
        let names: HashSet<Value> = symbols()
            .map(|symbol| symbol.name(self))
            .flat_map(|name| [name.into(), name.data().into()])
            .collect();
        objects.sort_by_cached_key(|object| {
            [object.is_symbol(), object.is_closure(), properties.contains(object), names.contains(object)]
                .map(|is| !is)
        });

        let arena = Reservation::new(2 * (self.space().blocks.taken + POOLS) * BLOCK)?;
        let mut copy = Heap::empty(Space::in_arena(arena, None, Default::default())?);
        let copies: HashMap<Value, Value> =
            objects.iter().map(|&object| (object, copy.space().adopt(object, self.space()))).collect();
        debug_assert!(sym::builtins().all(|symbol| copies[&symbol] == symbol));
        let moved = |value: Value| copies.get(&value).copied().unwrap_or(value);
        for &object in copies.values() {
            let address = copy.space().address_of(object).expect("it is an object");
            // SAFETY: the copy is an initialized object of this shape, and these are its slots.
            unsafe {
                let count = contents(address, shape_of(object)).len();
                std::slice::from_raw_parts_mut(address as *mut Value, count)
                    .iter_mut()
                    .for_each(|slot| *slot = moved(*slot));
            }
        }
        copy.image_roots().into_iter().zip(self.image_roots()).for_each(|(new, old)| *new = moved(*old));

        // Buffers and hash tables keep numbers that come from addresses.
        markers
            .into_iter()
            .filter_map(|marker| Marker::of(moved(marker)))
            .for_each(|marker| marker.note_move(&copy));
        for table in objects.iter().filter_map(|&object| moved(object).as_hash_table()) {
            table.rehash(&copy).ok_or_else(|| io::Error::other("a hash table cannot be moved"))?;
        }
        let mut collection = copy.space().begin_collection(false);
        roots.into_iter().for_each(|root| collection.mark(moved(root)));
        collection.trace();
        collection.finish();
        Ok(copy)
    }
}
