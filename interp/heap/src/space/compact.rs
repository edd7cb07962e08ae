//! A dense copy of the heap, for an image. A run pays for each page that it touches, and more for each that it changes.

use super::blocks::BLOCK;
use super::mark::{contents, shape_of};
use super::{GRANULE, POOLS, Pool, Shape, Space, address_in};
use crate::heap::RawHeap;
use crate::{Heap, Marker, Value, sym};
use std::io;
use tracer::memory::Reservation;

/// Numbers the granules of an arena, so that a plain table can say something of each object.
#[derive(Clone, Copy)]
struct Granules {
    base: usize,
    count: usize,
}

impl Granules {
    fn table<T: Clone + Default>(self) -> Vec<T> {
        vec![T::default(); self.count]
    }

    fn of(self, value: Value) -> Option<usize> {
        address_in(self.base, value).map(|address| (address - self.base) / GRANULE)
    }

    fn of_object(self, object: Value) -> usize {
        self.of(object).expect("it is an object")
    }

    /// What refers to the object in `granule`, which is of the same type as `like`.
    fn value_at(self, granule: usize, like: Value) -> Value {
        Value((granule * GRANULE + if like.is_symbol() { 0 } else { self.base }) as u64 + like.tag())
    }
}

impl Space {
    fn granules(&self) -> Granules {
        Granules { base: self.base, count: self.blocks.uses.len() * BLOCK / GRANULE }
    }

    /// The objects that `roots` reach, roots first. A list's conses are neighbours, and so are a function's parts.
    fn reachable(&self, roots: &[Value]) -> Vec<Value> {
        let (mut found, mut seen) = (Vec::new(), self.granules().table::<bool>());
        let mut discover = |found: &mut Vec<Value>, value: Value| {
            let is_new =
                self.granules().of(value).is_some_and(|granule| !std::mem::replace(&mut seen[granule], true));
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

    /// Copies an object of another space, whose parts still point there. Returns the granule of the copy.
    fn adopt(&mut self, object: Value, from: &Space) -> usize {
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
        (cell as usize - self.base) / GRANULE
    }
}

/// The parts of an image. Every run changes symbols, functions and property lists, and reads the names of symbols.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Rest,
    Names,
    Properties,
    Functions,
    Symbols,
}

impl Heap {
    /// The objects that `roots` reach, in the order that an image has them.
    fn in_image_order(&mut self, roots: &[Value]) -> Vec<Value> {
        let (objects, granules) = (self.space().reachable(roots), self.space().granules());
        let mut parts = granules.table::<Part>();
        for &object in &objects {
            if let Some(symbol) = object.as_symbol() {
                let name = symbol.name(self);
                [name.into(), name.data().into()]
                    .into_iter()
                    .for_each(|name| parts[granules.of_object(name)] = Part::Names);
                symbol
                    .plist(self)
                    .tails()
                    .for_each(|tail| parts[granules.of_object(tail.into())] = Part::Properties);
                parts[granules.of_object(object)] = Part::Symbols;
            } else if object.is_closure() {
                parts[granules.of_object(object)] = Part::Functions;
            }
        }
        let mut ordered = Vec::with_capacity(objects.len());
        for part in [Part::Symbols, Part::Functions, Part::Properties, Part::Names, Part::Rest] {
            ordered.extend(objects.iter().filter(|&&object| parts[granules.of_object(object)] == part));
        }
        ordered
    }

    /// A copy of what is live, all old.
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
        let objects = self.in_image_order(&roots);

        let arena = Reservation::new(2 * (self.space().blocks.taken + POOLS) * BLOCK)?;
        let mut copy = Heap::empty(Space::in_arena(arena, None, Default::default())?);
        let (old, new) = (self.space().granules(), copy.space().granules());
        let mut copies = old.table::<u32>();
        for &object in &objects {
            copies[old.of_object(object)] = copy.space().adopt(object, self.space()) as u32;
        }
        let moved =
            |value| old.of(value).map_or(value, |granule| new.value_at(copies[granule] as usize, value));
        debug_assert!(sym::builtins().all(|symbol| moved(symbol) == symbol));
        for object in objects.iter().map(|&object| moved(object)) {
            let address = copy.space().address_of(object).expect("it is an object");
            // SAFETY: the copy is an initialized object of this shape, and these are its slots.
            unsafe {
                let count = contents(address, shape_of(object)).len();
                std::slice::from_raw_parts_mut(address as *mut Value, count)
                    .iter_mut()
                    .for_each(|slot| *slot = moved(*slot));
            }
        }
        copy.image_roots()
            .into_iter()
            .zip(self.image_roots())
            .for_each(|(copied, root)| *copied = moved(*root));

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
