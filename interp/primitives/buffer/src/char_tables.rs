//! The primitives on char-tables, and on the tables of Unicode properties.

use lisp_text::encoding::MAX_CHAR;
use lisp_vm::*;

#[primitive("char-table-p", reads)]
fn char_table_p(object: Value) -> bool {
    CharTable::of(object).is_some()
}

#[primitive("make-char-table")]
fn make_char_table(vm: &Leaf, purpose: Symbol, initial: OrNil) -> Result<CharTable> {
    let extras = get!(vm, purpose, "char-table-extra-slots").or(Value::fixnum(0));
    match vm.check::<Natural>(extras)?.0 {
        count @ ..=10 => Ok(CharTable::new(vm, purpose.into(), initial, count)),
        _ => Err(vm.args_out_of_range(&[extras, NIL])),
    }
}

#[primitive("char-table-subtype")]
fn subtype(table: CharTable) -> Value {
    table.purpose()
}

#[primitive("char-table-parent")]
fn parent(table: CharTable) -> Option<CharTable> {
    table.parent()
}

#[primitive("set-char-table-parent")]
fn set_parent(vm: &mut Leaf, table: CharTable, parent: Value) -> Result<Value> {
    let new = parent.non_nil().map(|parent| vm.check::<CharTable>(parent)).transpose()?;
    if std::iter::successors(new, |other| other.parent()).any(|other| other == table) {
        bail!(vm, "Attempt to make a chartable be its own parent");
    }
    table.set_parent(vm, new);
    Ok(parent)
}

fn extra_index(vm: &Leaf, table: CharTable, Fixnum(index): Fixnum) -> Result<usize> {
    Some(index as usize)
        .filter(|&index| index < table.extra_count())
        .ok_or_else(|| signal!(vm, "args-out-of-range", table, index))
}

#[primitive("char-table-extra-slot", reads)]
fn extra_slot(vm: &Leaf, table: CharTable, index: Fixnum) -> Result<Value> {
    extra_index(vm, table, index).map(|index| table.extra(index))
}

#[primitive("set-char-table-extra-slot")]
fn set_extra_slot(vm: &mut Leaf, table: CharTable, index: Fixnum, value: Value) -> Result<Value> {
    extra_index(vm, table, index).map(|index| table.set_extra(vm, index, value)).map(|()| value)
}

/// The ends of a character, or of a cons of two.
pub fn char_range(vm: &Leaf, range: Value) -> Result<(u32, u32)> {
    let (from, to) = range.as_cons().map_or((range, range), |range| (range.car(), range.cdr()));
    Ok((vm.check::<Char>(from)?.0, vm.check::<Char>(to)?.0))
}

#[primitive("char-table-range", reads)]
fn range_value(vm: &Leaf, table: CharTable, range: Value) -> Result<Value> {
    match range {
        NIL => Ok(table.default()),
        _ if range.is_cons() => {
            char_range(vm, range).map(|range| table.own_span(range.0).0.or(table.default()))
        }
        _ => range
            .as_char()
            .map(|char| table.get(char))
            .ok_or_else(|| vm.error("Invalid RANGE argument to ‘char-table-range’")),
    }
}

#[primitive("set-char-table-range")]
fn set_range(vm: &mut Leaf, table: CharTable, range: Value, value: Value) -> Result<Value> {
    match range {
        NIL => table.set_default(vm, value),
        T => table.set_range(vm, 0, MAX_CHAR, value),
        _ if range.is_cons() || range.as_char().is_some() => {
            char_range(vm, range).map(|(from, to)| table.set_range(vm, from, to, value))?
        }
        _ => bail!(vm, "Invalid RANGE argument to ‘set-char-table-range’"),
    }
    Ok(value)
}

/// The first and the last of some characters, and their value.
type Span = (u32, u32, Value);

/// Reports the spans of `table` in `from..=to` but for the last, which it returns.
///
/// A gap shows the parent's spans. As in Emacs, the last of those is left out if the parent has no value of its own for it, or
/// the value that follows the gap.
fn map_spans(
    vm: &mut Vm,
    table: CharTable,
    (from, to): (u32, u32),
    report: &impl Fn(&mut Vm, Span) -> Result<()>,
) -> Result<Span> {
    let mut pending: Option<Span> = None;
    for (start, end, own) in table.ranges(from, to, false) {
        let value = own.or(table.default());
        match (pending, table.parent()) {
            (Some((start, _, same)), _) if same == value => {
                pending = Some((start, end, value));
                continue;
            }
            (Some((start, end, NIL)), Some(parent)) => {
                if vm.native_stack_is_full() {
                    bail!(vm, "A char-table has too many ancestors");
                }
                let last = map_spans(vm, parent, (start, end), report)?;
                if last.2 != value {
                    report(vm, last)?;
                }
            }
            (Some(span), _) => report(vm, span)?,
            (None, _) => {}
        }
        pending = Some((start, end, value));
    }
    Ok(pending.unwrap_or((from, to, NIL)))
}

#[primitive("map-char-table")]
fn map_char_table(vm: &mut Vm, function: Value, table: CharTable) -> Result<()> {
    let is_encoded = table.is_property_table(vm);
    let report = |vm: &mut Vm, (from, to, value): Span| {
        if value.is_non_nil() {
            let chars = if from == to { value!(vm, from) } else { cons!(vm, from, to) };
            call!(vm, function, chars, if is_encoded { decode(vm, table, value) } else { value })?;
        }
        Ok(())
    };
    if table.parent().is_none() {
        return table.ranges(0, MAX_CHAR, true).try_for_each(|span| report(vm, span));
    }
    let mut last = (0, MAX_CHAR, NIL);
    for table in std::iter::successors(Some(table), |table| table.parent()) {
        if last.2.is_nil() {
            last = map_spans(vm, table, (last.0, last.1), &report)?;
        }
    }
    report(vm, last)
}

#[primitive("optimize-char-table")]
fn optimize(vm: &mut Vm, table: CharTable, test: Option<Value>) -> Result<()> {
    // Only the whole of an inner table gets one value.
    for size in [128, 4096, 65536] {
        let ends = table.ranges(0, MAX_CHAR, false).map(|range| range.1);
        let mut starts: Vec<u32> =
            ends.filter(|end| (end + 1) % size != 0).map(|end| end / size * size).collect();
        starts.dedup();
        'blocks: for start in starts {
            let mut values = table.ranges(start, start + size - 1, false).map(|range| range.2);
            let first = values.next().unwrap_or(NIL);
            for value in values {
                let is_same = match test {
                    Some(test) => vm.funcall(test, &[value, first])?.is_non_nil(),
                    None => vm.equal(value, first)?,
                };
                if !is_same {
                    continue 'blocks;
                }
            }
            table.set_range(vm, start, start + size - 1, first);
        }
    }
    table.ranges(0, MAX_CHAR, false).for_each(|(from, to, value)| table.set_range(vm, from, to, value));
    Ok(())
}

/// The value that an entry of a property table stands for: some hold indices into a vector.
fn decode(vm: &Leaf, table: CharTable, entry: Value) -> Value {
    let values = table
        .extra(4)
        .as_vector()
        .filter(|_| table.extra(1) == Value::fixnum(0) && table.is_property_table(vm));
    values.zip(entry.as_natural()).and_then(|(values, index)| values.slots().try_get(index)).unwrap_or(entry)
}

#[primitive("unicode-property-table-internal", reads)]
pub fn property_table(vm: &mut Attempt, property: Value) -> Result<Value> {
    let Some(entry) = var!(vm, "char-code-property-alist").assq(property) else { return Ok(NIL) };
    if entry.cdr().is_string() {
        let vm = vm.lisp()?;
        let folder = vm.string("international/");
        let file = lisp_data::concat(vm, &[folder.into(), entry.cdr()])?;
        crate::upcalls::load(vm, file, true, true, true, true)?;
    }
    Ok(entry.cdr())
}

#[primitive("get-unicode-property-internal")]
pub fn get_property(vm: &Leaf, table: CharTable, Char(char): Char) -> Result<Value> {
    if table.is_property_table(vm) {
        Ok(decode(vm, table, table.get(char)))
    } else {
        Err(vm.error("Invalid Unicode property table"))
    }
}

#[primitive("put-unicode-property-internal")]
fn put_property(vm: &mut Leaf, table: CharTable, Char(char): Char, mut value: Value) -> Result<()> {
    if !table.is_property_table(vm) {
        bail!(vm, "Invalid Unicode property table");
    } else if let (Some(1 | 2), Some(values)) = (table.extra(2).as_fixnum(), table.extra(4).as_vector()) {
        let index = values.slots().iter().position(|other| other == value);
        if index.is_none() {
            let longer = vm.vector(&[values.as_slice(vm), &[value]].concat());
            table.set_extra(vm, 4, longer);
        }
        value = Value::natural(index.unwrap_or(values.slots().len()));
    }
    table.set(vm, char, value);
    Ok(())
}
