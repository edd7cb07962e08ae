//! The standard order of values, and sorting.

use crate::number::Number;
use crate::{text, timsort};
use lisp_vm::*;
use std::cmp::Ordering;

const MAX_DEPTH: usize = 200;

#[primitive("value<", reads)]
#[inline]
fn value_less(vm: &Leaf, a: Value, b: Value) -> Result<bool> {
    match (a.as_fixnum(), b.as_fixnum()) {
        (Some(a), Some(b)) => Ok(a < b),
        _ => Ok(compare(vm, a, b, 0)?.is_lt()),
    }
}

/// Unlike `<`, the standard order rounds a fixnum to compare it with a float.
fn rounded(number: Value) -> Option<f64> {
    number.as_float().or_else(|| Some(number.as_fixnum()? as f64))
}

/// Values of one type that has no order, and NaNs, count as equal.
fn compare(vm: &Leaf, a: Value, b: Value, depth: usize) -> Result<Ordering> {
    if depth > MAX_DEPTH {
        return Err(vm.error("Maximum depth exceeded in comparison"));
    } else if a == b {
        return Ok(Ordering::Equal);
    } else if let (Some(a), Some(b)) = (a.as_fixnum(), b.as_fixnum()) {
        return Ok(a.cmp(&b));
    } else if let (Some(a), Some(b)) = (rounded(a), rounded(b)) {
        return Ok(a.partial_cmp(&b).unwrap_or(Ordering::Equal));
    } else if let (Some(a), Some(b)) = (Number::of(a), Number::of(b)) {
        return Ok(a.compare(b).unwrap_or(Ordering::Equal));
    } else if let (Some(a), Some(b)) = (vm.as_symbol(a), vm.as_symbol(b)) {
        return Ok(text::compare(vm, a.name(vm), b.name(vm)));
    } else if let (Some(a), Some(b)) = (a.as_bool_vector(), b.as_bool_vector()) {
        let bits = |vector: BoolVector| (0..vector.len()).map(move |index| vector.get(index));
        return Ok(bits(a).cmp(bits(b)));
    }
    match (a.kind(), b.kind()) {
        (Kind::String(a), Kind::String(b)) => Ok(text::compare(vm, a, b)),
        (Kind::Cons(_), Kind::Cons(_)) => compare_lists(vm, a, b, depth),
        _ if a.is_list() && b.is_list() => Ok(a.is_cons().cmp(&b.is_cons())),
        (Kind::Vector(a), Kind::Vector(b)) => compare_slots(vm, a.slots(), b.slots(), depth),
        (Kind::Record(a), Kind::Record(b)) => compare_slots(vm, a.slots(), b.slots(), depth),
        (Kind::Object(_), Kind::Object(_))
            if a.without_position().is_symbol() && b.without_position().is_symbol() =>
        {
            compare(vm, a.without_position(), b.without_position(), depth)
        }
        (Kind::Object(x), Kind::Object(y)) if x.kind() == y.kind() => {
            // Processes and buffers go by name, killed ones first, and markers by buffer and then by position.
            if x.kind() == ObjectKind::PROCESS {
                return compare(vm, x.slots().get(0), y.slots().get(0), depth);
            }
            let key = |value: Value| {
                let marker = Marker::of(value);
                let buffer = Buffer::of(value).or(marker.and_then(Marker::buffer));
                (
                    buffer.and_then(|buffer| buffer.name().as_string()).map(|name| name.bytes(vm)),
                    marker.and_then(Marker::get),
                )
            };
            Ok(key(a).cmp(&key(b)))
        }
        (Kind::Closure(_), Kind::Closure(_))
        | (Kind::Subr(_), Kind::Subr(_))
        | (Kind::HashTable(_), Kind::HashTable(_)) => Ok(Ordering::Equal),
        _ => Err(vm.signal_named("type-mismatch", &[a, b])),
    }
}

fn compare_lists(vm: &Leaf, mut a: Value, b: Value, depth: usize) -> Result<Ordering> {
    let mut tails = b.tails();
    for tail in tails.by_ref() {
        let Some(own) = a.as_cons() else { return compare(vm, a, tail.into(), depth) };
        if own.car() != tail.car() || depth >= MAX_DEPTH {
            let order = compare(vm, own.car(), tail.car(), depth + 1)?;
            if order.is_ne() {
                return Ok(order);
            }
        }
        a = own.cdr();
    }
    if tails.is_circular() && a.is_cons() {
        tails.check_end(vm)?;
    }
    compare(vm, a, tails.end(), depth)
}

fn compare_slots(vm: &Leaf, a: Slots, b: Slots, depth: usize) -> Result<Ordering> {
    for (a, b) in a.iter().zip(b.iter()) {
        let order = compare(vm, a, b, depth + 1)?;
        if order.is_ne() {
            return Ok(order);
        }
    }
    Ok(a.len().cmp(&b.len()))
}

#[derive(Default)]
struct SortOptions {
    key: Option<Value>,
    less: Option<Value>,
    reverse: bool,
    in_place: bool,
}

impl SortOptions {
    fn parse(vm: &Leaf, arguments: &[Value]) -> Result<SortOptions> {
        let mut options = SortOptions::default();
        let pairs = match (arguments, arguments.as_chunks()) {
            (&[less], _) => return Ok(SortOptions { less: less.non_nil(), in_place: true, ..options }),
            (_, (pairs, [])) => pairs,
            _ => return Err(vm.error("Invalid argument list")),
        };
        for &[keyword, value] in pairs {
            match vm.as_symbol(keyword) {
                Some(keyword) if keyword == sym!(vm, ":key") => options.key = value.non_nil(),
                Some(keyword) if keyword == sym!(vm, ":lessp") => options.less = value.non_nil(),
                Some(keyword) if keyword == sym!(vm, ":reverse") => options.reverse = value.is_non_nil(),
                Some(keyword) if keyword == sym!(vm, ":in-place") => options.in_place = value.is_non_nil(),
                _ => return Err(vm.error_about_culprit("Invalid keyword argument", keyword)),
            }
        }
        Ok(options)
    }
}

#[primitive("sort")]
fn sort(vm: &mut Vm, sequence: Value, arguments: &[Value]) -> Result<Value> {
    let options = SortOptions::parse(vm, arguments)?;
    if !sequence.is_list() && !sequence.is_vector() {
        return Err(vm.wrong_type("list-or-vector-p", sequence));
    }
    let items = crate::sequence::vconcat(vm, &[sequence])?;
    let sorted = sorted(vm, items, &options)?;
    if let Some(vector) = sequence.as_vector() {
        let target = if options.in_place { vector } else { vm.filled_vector(items.slots().len(), NIL) };
        sorted.enumerate().for_each(|(index, item)| target.slots().set(vm, index, item));
        Ok(target.into())
    } else if options.in_place {
        sequence.tails().zip(sorted).for_each(|(tail, item)| tail.set_car(vm, item));
        Ok(sequence)
    } else {
        let mut list = ListBuilder::default();
        sorted.for_each(|item| list.push(vm, item));
        Ok(list.finish())
    }
}

fn sorted(vm: &mut Vm, items: Vector, options: &SortOptions) -> Result<impl Iterator<Item = Value> + use<>> {
    // A merge keeps some pairs aside for a while. Only their indices move, so that all stay rooted.
    let (mut keys, mut order): (_, Vec<usize>) = (items, (0..items.slots().len()).collect());
    if order.len() > 1 {
        if options.reverse {
            order.reverse();
        }
        if let Some(key) = options.key.map(|key| resolved(vm, key)) {
            keys = vm.filled_vector(order.len(), NIL);
            for &index in &order {
                let key = vm.funcall(key, &[items.slots().get(index)])?;
                keys.slots().set(vm, index, key);
            }
        }
        sort_by_key(vm, &mut order, keys.slots(), options.less.map(|less| resolved(vm, less)))?;
        if options.reverse {
            order.reverse();
        }
    }
    Ok(order.into_iter().map(move |index| items.slots().get(index)))
}

/// Emacs looks a function up once for a whole sort, so frames show the definition.
fn resolved(vm: &Leaf, function: Value) -> Value {
    vm.indirect_function(function)
        .non_nil()
        .filter(|definition| !definition.is_autoload())
        .unwrap_or(function)
}

fn sort_by_key(vm: &mut Vm, order: &mut [usize], keys: Slots, less: Option<Value>) -> Result<()> {
    let name =
        less.map_or(Some("value<"), |less| Some(vm.indirect_function(less).as_subr()?.primitive().name));
    let all = |test: fn(Value) -> bool| keys.iter().all(test);
    // Under a total order that cannot fail, every stable sort gives the same result.
    match (name, less) {
        (Some("<" | "value<"), _) if all(Value::is_fixnum) => {
            order.sort_by_key(|&index| keys.get(index).bits() as i64)
        }
        (Some(">"), _) if all(Value::is_fixnum) => {
            order.sort_by_key(|&index| !(keys.get(index).bits() as i64))
        }
        (Some("string-lessp" | "value<"), _) if all(Value::is_string) => order.sort_by(|&a, &b| {
            let strings = keys.get(a).as_string().zip(keys.get(b).as_string());
            strings.map_or(Ordering::Equal, |(a, b)| text::compare(vm, a, b))
        }),
        (_, None) => timsort::sort(order, |a, b| value_less(vm, keys.get(a), keys.get(b)))?,
        (_, Some(less)) => {
            timsort::sort(order, |a, b| vm.funcall(less, &[keys.get(a), keys.get(b)]).map(Value::is_non_nil))?
        }
    }
    Ok(())
}
