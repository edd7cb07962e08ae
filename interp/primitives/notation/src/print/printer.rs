//! Printing objects that hold others, with their sharing and cycles.

use super::options::Options;
use crate::structure::{for_each_part, slots_of};
use hashbrown::HashSet;
use lisp_vm::*;

/// Without `print-circle`, nesting this deep is taken for a cycle.
const SUSPICIOUS_DEPTH: usize = 200;

/// The last label given out, which `print-continuous-numbering` carries from one call to the next.
#[derive(Default)]
struct LastLabel(i64);

pub(super) struct Printer<'a> {
    pub out: &'a mut Vec<u8>,
    pub options: Options,
    pub escape: bool,
    /// The objects being printed, outermost first.
    enclosing: ValueVec,
    /// Maps a shared object to its label, negated until it is first printed. It is `print-number-table`.
    labels: Option<HashTable>,
    backquotes: usize,
    /// How many of the enclosing lists print as a quote, and so are no level.
    quotes: usize,
}

impl<'a> Printer<'a> {
    pub fn new(out: &'a mut Vec<u8>, options: Options, escape: bool) -> Printer<'a> {
        Printer {
            out,
            options,
            escape,
            enclosing: ValueVec::default(),
            labels: None,
            backquotes: 0,
            quotes: 0,
        }
    }

    pub fn print(mut self, vm: &mut Attempt, object: Value) -> Result<()> {
        if self.options.continuous_numbering {
            // The labels are then kept in a variable.
            vm.lisp()?;
        } else if self.escape || object.as_string().is_none_or(|string| string.runs().is_some()) {
            // `princ` of a plain string leaves the count alone, and the byte-compiler's labels show that.
            vm.extension::<LastLabel>().0 = 0;
        }
        if self.options.circle && self.may_be_labelled(vm, object) {
            self.labels = Some(self.label_shared_objects(vm, object)?);
        }
        self.object(vm, object)
    }

    pub fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn may_be_labelled(&self, vm: &Leaf, object: Value) -> bool {
        match object.kind() {
            Kind::Symbol(symbol) => self.options.gensym && !symbol.is_interned(vm),
            Kind::Cons(_) | Kind::String(_) | Kind::HashTable(_) => true,
            _ => slots_of(object).is_some(),
        }
    }

    /// Numbers the objects that are reached twice, in the order in which that happens.
    pub fn label_shared_objects(&self, vm: &mut Attempt, object: Value) -> Result<HashTable> {
        let (variable, continuous) = (sym!(vm, "print-number-table"), self.options.continuous_numbering);
        let (labels, mut last) = match variable.value_or_nil(vm).as_hash_table().filter(|_| continuous) {
            Some(labels) => (labels, vm.extension::<LastLabel>().0),
            None => (HashTable::new(vm, TableTest::Eq, None, 0)?, 0),
        };
        if continuous {
            variable.set(vm.lisp()?, labels)?;
        }
        let (mut pending, mut seen) = (Rooted::from_iter([object]), HashSet::new());
        while let Some(object) = pending.pop() {
            if !self.may_be_labelled(vm, object)
                || labels.get(vm, object)?.is_some_and(|label| label.is_fixnum() || label.is_string())
            {
                continue;
            }
            if !seen.insert(object.bits()) || continuous && object.is_symbol() {
                last += 1;
                labels.put(vm, object, Value::fixnum(-last))?;
            } else {
                let first = pending.len();
                for_each_part(object, |part| pending.push(part));
                pending[first..].reverse();
            }
        }
        vm.extension::<LastLabel>().0 = last;
        Ok(labels)
    }

    fn label(&self, vm: &mut Attempt, object: Value) -> Result<Option<i64>> {
        let Some(labels) = self.labels else { return Ok(None) };
        Ok(labels.get(vm, object)?.and_then(Value::as_fixnum))
    }

    pub fn object(&mut self, vm: &mut Attempt, object: Value) -> Result<()> {
        if !self.options.circle && self.enclosing.len() >= SUSPICIOUS_DEPTH || vm.native_stack_is_full() {
            return Err(vm.error("Apparently circular structure being printed"));
        }
        // The byte-compiler has an object print as `#$` by giving it that text for a label.
        if let Some(labels) = self.labels
            && let Some(text) = labels.get(vm, object)?.and_then(Value::as_string)
        {
            super::push_string(vm, self.out, text);
            return Ok(());
        }
        if let (Some(labels), Some(label)) = (self.labels, self.label(vm, object)?) {
            self.text(&format!("#{}{}", label.abs(), if label < 0 { '=' } else { '#' }));
            if label >= 0 {
                return Ok(());
            }
            labels.put(vm, object, Value::fixnum(-label))?;
        }
        let runs = match object.as_string().filter(|string| self.escape && string.runs().is_some()) {
            Some(string) => shown_runs(vm, string)?,
            None => NIL,
        };
        if let Some(font) = object.as_object_of(ObjectKind::FONT) {
            self.enclosing.push(vm, object);
            self.row(vm, "#<font-spec ", font.slots(), ">")?;
            self.enclosing.pop();
            return Ok(());
        }
        if runs.is_nil() && !object.is_cons() && !object.is_hash_table() && slots_of(object).is_none() {
            return self.atom(vm, object);
        }
        if !self.options.circle
            && let Some(depth) = self.enclosing.iter().position(|&outer| outer == object)
        {
            self.text(&format!("#{depth}"));
            return Ok(());
        }
        self.enclosing.push(vm, object);
        match object.kind() {
            Kind::Cons(list) => self.list(vm, list)?,
            Kind::Vector(vector) => self.row(vm, "[", vector.slots(), "]")?,
            Kind::Record(record) => self.row(vm, "#s(", record.slots(), ")")?,
            Kind::Closure(closure) => self.row(vm, "#[", closure.slots(), "]")?,
            Kind::HashTable(table) => self.hash_table(vm, table)?,
            Kind::Object(table) if table.kind() == ObjectKind::CHAR_TABLE => {
                self.row(vm, "#^[", table.slots(), "]")?
            }
            Kind::Object(node) => {
                // Its depth and its first character count as one element.
                self.text("#^^[");
                self.items(vm, node.slots().iter(), self.options.length.saturating_add(1))?;
                self.text("]");
            }
            _ => {
                self.text("#(");
                self.atom(vm, object)?;
                for run in runs.items() {
                    let [start, end] = [0, 1].map(|index| run.nth(index).as_natural().unwrap_or(0));
                    self.text(&format!(" {start} {end} "));
                    self.object(vm, run.nth(2))?;
                }
                self.text(")");
            }
        }
        self.enclosing.pop();
        Ok(())
    }

    /// The reader's shorthand for `list`, and how it changes the depth of backquotes.
    fn shorthand(&self, vm: &Leaf, list: Cons) -> Option<(&'static str, isize)> {
        list.cdr().as_cons().filter(|rest| self.options.quoted && rest.cdr().is_nil())?;
        match vm.as_symbol(list.car())? {
            sym::QUOTE => Some(("'", 0)),
            sym::FUNCTION => Some(("#'", 0)),
            sym::BACKQUOTE => Some(("`", 1)),
            sym::COMMA if self.backquotes > 0 => Some((",", -1)),
            sym::COMMA_AT if self.backquotes > 0 => Some((",@", -1)),
            _ => None,
        }
    }

    fn list(&mut self, vm: &mut Attempt, list: Cons) -> Result<()> {
        if self.options.level.is_some_and(|level| (self.enclosing.len() - self.quotes) as i64 > level) {
            self.text("...");
            return Ok(());
        }
        if let Some((prefix, nesting)) = self.shorthand(vm, list) {
            self.text(prefix);
            self.backquotes = self.backquotes.wrapping_add_signed(nesting);
            self.quotes += usize::from(nesting == 0);
            self.object(vm, list.cdr().car_safe())?;
            self.quotes -= usize::from(nesting == 0);
            self.backquotes = self.backquotes.wrapping_add_signed(-nesting);
            return Ok(());
        }
        self.text("(");
        // Where a cycle of cdrs is noticed shows in the output, so the landmark moves when Emacs's does.
        let (mut tail, mut landmark, mut landmark_index) = (list, list, 0);
        for index in 0.. {
            if index >= self.options.length {
                self.text("...");
                break;
            } else if index == 2 * landmark_index + 2 {
                (landmark, landmark_index) = (tail, index);
            } else if index > 0 && tail == landmark {
                self.text(&format!(". #{landmark_index}"));
                break;
            }
            self.object(vm, tail.car())?;
            match tail.cdr().as_cons() {
                Some(next) if self.label(vm, next.into())?.is_none() => tail = next,
                _ if tail.cdr().is_nil() => break,
                _ => {
                    self.text(" . ");
                    self.object(vm, tail.cdr())?;
                    break;
                }
            }
            self.text(" ");
        }
        self.text(")");
        Ok(())
    }

    fn items(&mut self, vm: &mut Attempt, items: impl Iterator<Item = Value>, limit: usize) -> Result<()> {
        for (index, item) in items.enumerate() {
            self.text(if index == 0 { "" } else { " " });
            if index >= limit {
                self.text("...");
                break;
            }
            self.object(vm, item)?;
        }
        Ok(())
    }

    fn row(&mut self, vm: &mut Attempt, open: &str, slots: Slots, close: &str) -> Result<()> {
        self.text(open);
        self.items(vm, slots.iter(), self.options.length)?;
        self.text(close);
        Ok(())
    }

    #[inline(never)]
    fn hash_table(&mut self, vm: &mut Attempt, table: HashTable) -> Result<()> {
        self.text("#s(hash-table");
        if table.test() != TableTest::Eql {
            self.text(" test ");
            let name = table.test_name(vm);
            self.object(vm, name.into())?;
        }
        if let Some(weakness) = table.weakness() {
            self.text(" weakness ");
            self.text(weakness.name());
        }
        if table.is_pure() {
            self.text(" purecopy t");
        }
        if table.count() > 0 {
            self.text(" data (");
            let items = table.entries().flat_map(|(key, value)| [key, value]);
            self.items(vm, items, self.options.length.saturating_mul(2))?;
            self.text(")");
        }
        self.text(")");
        Ok(())
    }
}

upcalls! {
    fn char_charset(char: u32) -> Value = "char-charset";
}

/// A (START END PLIST) for each run of a string that has properties to show.
fn shown_runs(vm: &mut Attempt, string: LispString) -> Result<Value> {
    let mut shown = ListBuilder::default();
    let runs: Rooted<Run> =
        string.runs().into_iter().flat_map(|runs| runs.within(0..runs.text_len())).collect();
    let (key, shows_charsets) = (quote!(vm, "charset"), shows_charsets(vm, string, &runs)?);
    for (range, plist) in runs {
        let others = plist.pairs().filter(|pair| pair.0 != key).flat_map(|(key, value)| [key, value]);
        let plist = if shows_charsets || plist.plist_get(key).is_none() { plist } else { vm.list_of(others) };
        if plist.is_non_nil() {
            shown.push(vm, list!(vm, range.start, range.end, plist));
        }
    }
    Ok(shown.finish())
}

/// By default, `charset` properties show only if one is not the charset that a character would be taken to have.
fn shows_charsets(vm: &mut Attempt, string: LispString, runs: &[Run]) -> Result<bool> {
    let (key, setting) = (sym!(vm, "charset"), var!(vm, "print-charset-text-property"));
    for (range, plist) in runs.iter().filter(|_| setting != T && setting != NIL) {
        let Some(charset) = plist.plist_get(key) else { continue };
        for index in range.clone().filter(|&index| index < string.len()) {
            let char = string.char_at(vm, index);
            if char >= 0x80 && char_charset(vm.lisp()?, char)? != charset {
                return Ok(true);
            }
        }
    }
    Ok(setting == T)
}
