//! The hashes that Lisp can see. They are Emacs's, unless those depend on an address. Tables use quicker ones.

use lisp_text::emacs_hash::{self, combine};
use lisp_vm::*;
use std::collections::BTreeMap;

/// How much of a structure its hash looks at.
const DEPTH: usize = 3;
const LENGTH: usize = 7;
/// The size of a symbol in Emacs, where `t` comes second, over that of a fixnum's tag.
const HASH_OF_T: u64 = 12;

fn unsigned(number: i64) -> u64 {
    number as u64 & u64::MAX >> 2
}

#[inline(always)]
fn of_part(vm: &Leaf, part: Value, depth: usize) -> u64 {
    match part.as_fixnum() {
        _ if depth > DEPTH => 0,
        Some(number) => unsigned(number),
        None if part.is_symbol() && part != NIL && part != T => vm.hash_eq(part),
        None => of_contents(vm, part, depth),
    }
}

/// For what `of_part` does not hash itself.
fn of_contents(vm: &Leaf, object: Value, depth: usize) -> u64 {
    let add = |hash, part| combine(hash, of_part(vm, part, depth + 1));
    let of_slots = |slots: Slots| slots.iter().take(LENGTH).fold(slots.len() as u64, add);
    match object.without_position().kind() {
        Kind::Float(number) => number.to_bits(),
        Kind::Bignum(big) => big.limbs().iter().copied().fold(big.is_negative().into(), combine),
        Kind::Symbol(symbol) if NIL == symbol => 0,
        Kind::Symbol(symbol) if T == symbol => HASH_OF_T,
        Kind::String(string) => emacs_hash::of_bytes(string.bytes(vm)),
        Kind::Vector(vector) => of_slots(vector.slots()),
        Kind::Record(record) => of_slots(record.slots()),
        Kind::Cons(_) => {
            let (mut hash, mut rest) = (0, object);
            for _ in 0..if depth < DEPTH { LENGTH } else { 0 } {
                let Some(cons) = rest.as_cons() else { break };
                (hash, rest) = (add(hash, cons.car()), cons.cdr());
            }
            if rest.is_nil() { hash } else { add(hash, rest) }
        }
        _ => match object.as_bool_vector() {
            Some(bits) => bits.words(vm).iter().copied().take(LENGTH).fold(bits.len() as u64, combine),
            None => vm.hash_equal(object),
        },
    }
}

fn for_equal(vm: &Leaf, object: Value) -> u64 {
    of_part(vm, object, 0)
}

fn for_eq(vm: &Leaf, object: Value) -> u64 {
    match object.as_fixnum() {
        // Emacs mixes in three bits of tag, of which the highest is the number's lowest.
        Some(number) => unsigned(number) ^ (unsigned(number) << 2 | 2) & 7,
        None if vm.eq(object, NIL) || vm.eq(object, T) => for_equal(vm, object),
        None => vm.hash_eq(object),
    }
}

fn for_eql(vm: &Leaf, object: Value) -> u64 {
    if matches!(object.kind(), Kind::Float(_) | Kind::Bignum(_)) {
        for_equal(vm, object)
    } else {
        for_eq(vm, object)
    }
}

macro_rules! hashes {
    ($($name:literal $function:ident $hash:ident;)*) => {$(
        #[primitive($name, reads)]
        fn $function(vm: &Leaf, object: Value) -> Value {
            let hash = $hash(vm, object);
            Value::fixnum(((hash ^ hash >> 2) << 2) as i64 >> 2)
        }
    )*};
}

hashes! {
    "sxhash-eq" sxhash_eq for_eq;
    "sxhash-eql" sxhash_eql for_eql;
    "sxhash-equal" sxhash_equal for_equal;
    "sxhash-equal-including-properties" sxhash_equal_including_properties for_equal;
}

fn index_bits(table: HashTable) -> u32 {
    table.size().checked_ilog2().map_or(0, |bits| bits + 1)
}

#[primitive("internal--hash-table-index-size", reads)]
fn index_size(table: HashTable) -> usize {
    1 << index_bits(table)
}

/// The (KEY . HASH) of each entry, in the buckets that Emacs would have for them.
#[primitive("internal--hash-table-buckets")]
fn buckets(vm: &mut Vm, table: HashTable) -> Result<Value> {
    let mut entries = Rooted::default();
    for (key, _) in table.entries() {
        let hash = match table.test() {
            TableTest::Eq => for_eq(vm, key),
            TableTest::Eql => for_eql(vm, key),
            TableTest::Equal => for_equal(vm, key),
            TableTest::User { hash, .. } => vm.funcall(hash, &[key]).map(|hash| for_equal(vm, hash))?,
        };
        entries
            .push((emacs_hash::bucket(hash, index_bits(table)), cons!(vm, key, emacs_hash::shortened(hash))));
    }
    entries.sort_by_key(|entry| entry.0);
    let mut buckets = ListBuilder::default();
    for bucket in entries.chunk_by(|a, b| a.0 == b.0) {
        let newest_first = bucket.iter().fold(NIL, |older, entry| vm.cons(entry.1, older));
        buckets.push(vm, newest_first);
    }
    Ok(buckets.finish())
}

/// A (SIZE . COUNT) for each size that a bucket has.
#[primitive("internal--hash-table-histogram")]
fn histogram(vm: &mut Vm, table: HashTable) -> Result<Value> {
    let mut counts = BTreeMap::<usize, usize>::new();
    for bucket in buckets(vm, table)?.items() {
        *counts.entry(bucket.items().count()).or_default() += 1;
    }
    Ok(counts.into_iter().rev().fold(NIL, |larger, (size, count)| cons!(vm, cons!(vm, size, count), larger)))
}
