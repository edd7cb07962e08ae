//! The syntaxes that start with `#`.

use super::{Reader, Source, invalid, is_one_of, with_position};
use crate::structure::replace_parts;
use lisp_text::number;
use lisp_vm::*;

impl<S: Source> Reader<S> {
    /// Reads what follows a `#`. `None` if that is a kind of comment.
    #[inline(never)]
    pub(super) fn sharp(&mut self, vm: &mut Vm) -> Result<Option<Value>> {
        let Some(char) = self.source.next(vm)? else { return Err(invalid(vm, "#")) };
        self.is_plain &= !is_one_of(char, b"(^");
        Ok(Some(match u8::try_from(char).unwrap_or(0) {
            b'\'' => self.prefixed(vm, sym::FUNCTION)?,
            b'#' => {
                self.scratch.clear();
                self.intern(vm)?.into()
            }
            kind @ (b':' | b'_') => {
                let first = self.source.next(vm)?;
                let start = self.symbol_start();
                self.name(vm, first)?;
                let name = self.scratch_string(vm);
                let symbol = if kind == b':' { vm.uninterned_symbol(name) } else { self.intern(vm)? };
                with_position(vm, symbol, start)
            }
            b's' if self.accept(vm, b'(')? => self.without_positions(vm, Self::record)?,
            b's' => return Err(self.unknown(vm, "#s")),
            b'[' => self.without_positions(vm, Self::closure)?,
            b'(' => self.without_positions(vm, Self::string_with_properties)?,
            b'&' => self.bool_vector(vm)?,
            b'^' => self.without_positions(vm, Self::char_table)?,
            b'$' => sym!(vm, "load-file-name").value_or_nil(vm),
            b'!' => return self.skip_through(vm, b'\n').map(|()| None),
            b'@' => return self.skip_documentation(vm),
            b'x' | b'X' => self.integer(vm, 16)?,
            b'o' | b'O' => self.integer(vm, 8)?,
            b'b' | b'B' => self.integer(vm, 2)?,
            b'0'..=b'9' => self.source.unread(vm, char).and_then(|()| self.numbered(vm))?,
            _ => return self.source.unread(vm, char).and_then(|()| Err(self.unknown(vm, "#"))),
        }))
    }

    /// Reads an object that is never code, and whose symbols are therefore bare.
    fn without_positions(
        &mut self,
        vm: &mut Vm,
        read: fn(&mut Self, &mut Vm) -> Result<Value>,
    ) -> Result<Value> {
        let outer = std::mem::take(&mut self.with_positions);
        let object = read(self, vm);
        self.with_positions = outer;
        object
    }

    /// The error for `prefix` and the character after it.
    fn unknown(&mut self, vm: &mut Vm, prefix: &str) -> Signal {
        match self.source.next(vm) {
            Ok(next) => invalid(vm, &prefix.chars().chain(next.and_then(char::from_u32)).collect::<String>()),
            Err(signal) => signal,
        }
    }

    /// A decimal number, and how many digits it has. `culprit` names one that is too large, from its digits so far.
    fn count(&mut self, vm: &mut Vm, culprit: fn(String) -> String) -> Result<(u64, usize)> {
        let (mut count, mut digits) = (0i64, 0);
        while let Some(digit) = self.digit(vm, 10)? {
            let larger = count.checked_mul(10).and_then(|count| count.checked_add(digit.into()));
            (count, digits) =
                (larger.ok_or_else(|| invalid(vm, &culprit(format!("{count}{digit}"))))?, digits + 1);
        }
        Ok((count as u64, digits))
    }

    /// `#@COUNT` precedes a doc string that ends in a unit separator. `#@00` skips all that remains.
    fn skip_documentation(&mut self, vm: &mut Vm) -> Result<Option<Value>> {
        if let (0, 2..) = self.count(vm, |_| "#@".into())? {
            while self.source.next(vm)?.is_some() {}
            return Ok(Some(NIL));
        }
        self.skip_through(vm, 0x1F).map(|()| None)
    }

    fn integer(&mut self, vm: &mut Vm, radix: u64) -> Result<Value> {
        self.scratch.clear();
        while let Some(char) = self.source.next(vm)? {
            match u8::try_from(char) {
                Ok(sign @ (b'+' | b'-')) if self.scratch.is_empty() => self.scratch.push(sign),
                Ok(digit) if digit.is_ascii_alphanumeric() => self.scratch.push(digit),
                _ => {
                    self.source.unread(vm, char)?;
                    break;
                }
            }
        }
        match (2..=36).contains(&radix).then(|| number::parse(&self.scratch, radix as u32)).flatten() {
            None | Some(number::Number::Float(_)) => Err(invalid(vm, &format!("integer, radix {radix}"))),
            Some(number) => Ok(vm.number(number)),
        }
    }

    /// `#NrDIGITS`, `#N=OBJECT` or `#N#`.
    fn numbered(&mut self, vm: &mut Vm) -> Result<Value> {
        let (number, _) = self.count(vm, |digits| format!("#{digits}"))?;
        let circle = number <= Value::MOST_POSITIVE_FIXNUM as u64
            && sym!(vm, "read-circle").value_or_nil(vm).is_non_nil();
        if self.accept(vm, b'r')? || self.accept(vm, b'R')? {
            self.integer(vm, number)
        } else if circle && self.accept(vm, b'=')? {
            self.labelled_object(vm, number).inspect(|&object| self.last_labelled = object)
        } else if let Some(&index) = self.labels.get(&number)
            && self.accept(vm, b'#')?
        {
            self.last_labelled = self.labelled[index];
            Ok(self.last_labelled)
        } else {
            Err(self.unknown(vm, &format!("#{number}")))
        }
    }

    fn labelled_object(&mut self, vm: &mut Vm, label: u64) -> Result<Value> {
        let (placeholder, index) = (vm.cons(NIL, NIL), self.labelled.len());
        self.labels.insert(label, index);
        self.labelled.push(vm, placeholder);
        let object = self.object(vm)?;
        if object == placeholder {
            return Err(invalid(vm, "nonsensical self-reference"));
        }
        // As in Emacs, a cons moves into the placeholder, which saves the search for references to it.
        if let (Some(cell), Some(fresh)) = (placeholder.as_cons(), object.as_cons()) {
            // Two conses then share parts that have no label.
            self.is_plain &= object != self.last_labelled;
            cell.set_car(vm, fresh.car());
            cell.set_cdr(vm, fresh.cdr());
            return Ok(placeholder);
        }
        substitute(vm, object, placeholder, NIL)?;
        self.labelled.set(vm, index, object);
        Ok(object)
    }

    fn record(&mut self, vm: &mut Vm) -> Result<Value> {
        match &self.items(vm, b')')?[..] {
            [] => Err(invalid(vm, "#s")),
            [kind, properties @ ..] if *kind == sym!(vm, "hash-table") => {
                let table = hash_table(vm, properties)?;
                self.is_plain &= is_as_printed(vm, table, properties);
                Ok(table.into())
            }
            items => Ok(vm.record(items).into()),
        }
    }

    fn closure(&mut self, vm: &mut Vm) -> Result<Value> {
        let mut slots = self.items(vm, b']')?;
        if let Some(&reference) = slots
            .get(Closure::DOCUMENTATION)
            .filter(|slot| slot.is_cons() && var!(vm, "load-force-doc-strings").is_non_nil())
        {
            let text = fetch_documentation(vm, reference, true)?;
            slots.set(vm, Closure::DOCUMENTATION, text);
        }
        let well_formed = match slots[..] {
            _ if slots.len() > Closure::INTERACTIVE + 1 => false,
            [arguments, body, environment, ..] if body.is_cons() => {
                arguments.is_list() && environment.is_list()
            }
            _ => return vm.byte_code_function(&slots).ok_or_else(|| invalid(vm, "Invalid byte-code object")),
        };
        if well_formed { Ok(vm.closure(&slots).into()) } else { Err(invalid(vm, "Invalid byte-code object")) }
    }

    fn string_with_properties(&mut self, vm: &mut Vm) -> Result<Value> {
        let items = self.items(vm, b')')?;
        let Some(&string) = items.first().filter(|first| first.is_string()) else {
            return Err(invalid(vm, "#"));
        };
        let (runs, []) = items[1..].as_chunks() else {
            return Err(invalid(vm, "Invalid string property list"));
        };
        for &[start, end, properties] in runs {
            let (start, end) = (vm.check(start)?, vm.check(end)?);
            lisp_buffer::properties::set_text_properties(vm, start, end, properties, string)?;
        }
        Ok(string)
    }

    fn char_table(&mut self, vm: &mut Vm) -> Result<Value> {
        let is_node = self.accept(vm, b'^')?;
        if !self.accept(vm, b'[')? {
            return Err(invalid(vm, if is_node { "#^^" } else { "#^" }));
        }
        let slots = self.items(vm, b']')?;
        match is_node {
            true => {
                CharTable::node_of_slots(vm, &slots).ok_or_else(|| vm.error("Invalid size in sub-char-table"))
            }
            false => CharTable::of_slots(vm, &slots)
                .map(Value::from)
                .ok_or_else(|| vm.error("Invalid size char-table")),
        }
    }

    fn bool_vector(&mut self, vm: &mut Vm) -> Result<Value> {
        let len = self.count(vm, |_| "#&".into())?.0 as usize;
        if !self.accept(vm, b'"')? {
            return Err(invalid(vm, "#&"));
        }
        let bits = self.string(vm)?;
        // Old versions of Emacs wrote a byte too many when the length is a multiple of eight.
        if bits.is_multibyte() || bits.len() != len.div_ceil(8) && bits.len() != len / 8 + 1 {
            return Err(invalid(vm, "#&..."));
        }
        BoolVector::of_bytes(vm, len, bits.bytes(vm)).map(Value::from)
    }
}

/// Whether a table holds all the data in `properties`, and those name nothing else that could be a new symbol.
fn is_as_printed(vm: &Leaf, table: HashTable, properties: &[Value]) -> bool {
    let (pairs, odd) = properties.as_chunks();
    let is_kept = |(index, &[name, value]): (usize, &[Value; 2])| match name {
        _ if name == sym!(vm, "test") => value == table.test_name(vm),
        _ if name == sym!(vm, "purecopy") => value == T,
        _ => {
            name == sym!(vm, "data") && index + 1 == pairs.len() && value.items().count() == 2 * table.count()
        }
    };
    odd.is_empty() && pairs.iter().enumerate().all(is_kept)
}

fn hash_table(vm: &mut Attempt, properties: &[Value]) -> Result<HashTable> {
    let property = |name: &str| {
        let name = vm.intern(name);
        let pair = properties.chunks_exact(2).find(|pair| pair[0] == name);
        pair.map_or(NIL, |pair| pair[1])
    };
    let is_pure = property("purecopy").is_non_nil();
    let (test, weakness, data) = (property("test"), property("weakness"), property("data"));
    let test = test.non_nil().unwrap_or_else(|| sym!(vm, "eql").into());
    let options = [sym!(vm, ":test").into(), test, sym!(vm, ":weakness").into(), weakness];
    let table = lisp_data::make_hash_table(vm, &options)?;
    if !data.is_list() {
        return Err(vm.error("Hash table data is not a list"));
    }
    if vm.list_length(data)? % 2 == 1 {
        return Err(vm.error("Hash table data length is odd"));
    }

    if is_pure {
        table.mark_pure();
    }
    data.tails().step_by(2).try_for_each(|pair| table.put(vm, pair.car(), pair.cdr().car_safe()))?;
    Ok(table)
}

/// Replaces each reference to `placeholder` inside `object` by `object` itself.
#[lisp_vm::primitive("lread--substitute-object-in-subtree")]
fn substitute(vm: &mut Attempt, object: Value, placeholder: Value, _completed: Value) -> Result<()> {
    replace_parts(vm, object, |_, part| (part == placeholder).then_some(object))
}

upcalls! {
    pub fn fetch_documentation(reference: Value, is_raw: bool) -> Value = "internal--fetch-documentation";
}
