//! Macros that let primitives name variables, functions and state as briefly as Lisp does.

use crate::{NIL, Obarray, Symbol, SymbolSlot, UNBOUND, Value, Vm};

/// An optional argument of a primitive, nil if it is absent.
pub type OrNil = Value;

/// Converts anything that is `IntoValue`. The expression may itself use the machine.
#[macro_export]
macro_rules! value {
    ($vm:expr, $value:expr) => {{
        let value = $value;
        $crate::IntoValue::into_value(value, $vm)
    }};
}

#[macro_export]
macro_rules! list {
    ($vm:expr, $($item:expr),+ $(,)?) => {{
        let items = [$($crate::value!($vm, $item)),+];
        $vm.list(&items)
    }};
}

#[macro_export]
macro_rules! cons {
    ($vm:expr, $car:expr, $cdr:expr) => {{
        let (car, cdr) = ($crate::value!($vm, $car), $crate::value!($vm, $cdr));
        $vm.cons(car, cdr)
    }};
}

/// Calls a function, or the definition of a literal name.
#[macro_export]
macro_rules! call {
    ($vm:expr, $name:literal $(, $argument:expr)* $(,)?) => {
        $crate::call!($vm, $crate::sym!($vm, $name) $(, $argument)*)
    };
    ($vm:expr, $function:expr $(, $argument:expr)* $(,)?) => {{
        let (function, arguments) = ($function, [$($crate::value!($vm, $argument)),*]);
        $vm.funcall(function, &arguments)
    }};
}

/// The symbol of a literal name, as a value.
#[macro_export]
macro_rules! quote {
    ($vm:expr, $name:literal) => {
        $crate::Value::from($crate::sym!($vm, $name))
    };
}

/// The value of a variable, nil if it is void.
#[macro_export]
macro_rules! var {
    ($vm:expr, $name:literal) => {
        $crate::sym!($vm, $name).value_or_nil($vm)
    };
}

#[macro_export]
macro_rules! set_var {
    ($vm:expr, $name:literal, $value:expr) => {{
        let value = $crate::value!($vm, $value);
        $crate::sym!($vm, $name).set($vm, value)
    }};
}

/// Binds a variable until the enclosing `with_bindings` ends.
#[macro_export]
macro_rules! bind {
    ($vm:expr, $name:literal, $value:expr) => {{
        let (variable, value) = ($crate::sym!($vm, $name), $crate::value!($vm, $value));
        $vm.bind(variable, value)
    }};
}

/// A property of what may be a symbol.
#[macro_export]
macro_rules! get {
    ($vm:expr, $symbol:expr, $property:literal) => {{
        let (symbol, property) = ($crate::Value::from($symbol), $crate::sym!($vm, $property));
        $vm.as_symbol(symbol).map_or($crate::NIL, |symbol| symbol.get($vm, property))
    }};
}

#[macro_export]
macro_rules! put {
    ($vm:expr, $symbol:expr, $property:literal, $value:expr) => {{
        let (symbol, value) = ($symbol, $crate::value!($vm, $value));
        let property = $crate::sym!($vm, $property);
        symbol.put($vm, property, value)
    }};
}

/// Returns from the function with a plain `error`, whose message is formatted.
#[macro_export]
macro_rules! bail {
    ($vm:expr, $($format:tt)+) => {{
        let message = format!($($format)+);
        return Err($vm.error(message));
    }};
}

/// The signal of a named error with these data.
#[macro_export]
macro_rules! signal {
    ($vm:expr, $name:literal $(, $datum:expr)* $(,)?) => {{
        let data = [$($crate::value!($vm, $datum)),*];
        $vm.signal_named($name, &data)
    }};
}

/// Reads or writes a named piece of the runtime's state, at first nil. It lives on the Lisp heap, so the
/// collector sees it and an image keeps it, but Lisp cannot reach it.
#[macro_export]
macro_rules! state {
    ($vm:expr, $name:literal) => {{
        static SITE: $crate::sym::Site = $crate::sym::Site::new(concat!("\0", $name));
        SITE.symbol($vm).value_or_nil($vm)
    }};
    ($vm:expr, $name:literal = $value:expr) => {{
        static SITE: $crate::sym::Site = $crate::sym::Site::new(concat!("\0", $name));
        let value = $crate::value!($vm, $value);
        SITE.symbol($vm).store($vm, value)
    }};
}

impl Symbol {
    /// Stores into the value cell of a built-in variable, as the runtime does: no watcher is told.
    #[inline]
    pub fn store(self, vm: &mut Vm, value: impl Into<Value>) {
        let variable = self.resolve_alias(vm);
        variable.stop_folding(vm);
        variable.write(vm, SymbolSlot::Value, value.into());
    }
}

impl Vm {
    /// The symbol whose value cell holds the state of this name.
    pub(crate) fn state_symbol(&mut self, name: &str) -> Symbol {
        // The symbol that stands for void is built in and out of Lisp's reach, so its cell can hold the table.
        let holder = Symbol(UNBOUND);
        let table = holder.plist(self).as_obarray().unwrap_or_else(|| {
            let table = Obarray::new(self, 64);
            holder.set_plist(self, table.into());
            table
        });
        let name = self.string(name);
        table.intern(self, name)
    }

    pub fn list_of<T: Into<Value>>(&mut self, items: impl IntoIterator<Item = T>) -> Value {
        let mut list = crate::ListBuilder::default();
        items.into_iter().for_each(|item| list.push(self, item));
        list.finish()
    }

    /// A copy of `list` without `unwanted`.
    pub fn remq(&mut self, unwanted: impl Into<Value>, list: Value) -> Value {
        let unwanted = unwanted.into();
        self.list_of(list.items().filter(|&item| item != unwanted))
    }

    /// A copy of `list` with `last` added.
    pub fn appended(&mut self, list: Value, last: impl Into<Value>) -> Value {
        self.list_of(list.items().chain([last.into()]))
    }

    /// A copy of a property list in which `key` has `value`. A new key comes last.
    pub fn plist_with(&mut self, plist: Value, key: Value, value: Value) -> Value {
        let added = plist.plist_get(key).is_none().then_some((key, value));
        let pairs = plist.pairs().map(|(other, old)| (other, if other == key { value } else { old }));
        self.list_of(pairs.chain(added).flat_map(|(key, value)| [key, value]))
    }

    /// Sets the value of `key` in an association list, and returns the list.
    pub fn alist_with(&mut self, alist: Value, key: Value, value: Value) -> Value {
        let Some(entry) = alist.assq(key) else { return cons!(self, self.cons(key, value), alist) };
        entry.set_cdr(self, value);
        alist
    }

    /// Adds an entry to what the file being loaded has defined.
    pub fn note_definition(&mut self, entry: Value) {
        let list = crate::sym!(self, "current-load-list");
        let entries = self.cons(entry, list.value_or_nil(self));
        list.store(self, entries);
    }

    /// The current buffer's case table, unless none was ever made.
    #[inline(always)]
    pub fn case_table(&mut self) -> Option<crate::CharTable> {
        self.buffer().case_table().or_else(|| crate::CharTable::of(state!(self, "standard case table")))
    }

    /// The columns that a character takes.
    #[inline]
    pub fn char_width(&mut self, char: u32) -> usize {
        let listed = (char >= 0x80)
            .then(|| crate::CharTable::of(var!(self, "char-width-table"))?.get(char).as_natural());
        match char {
            0x09 => {
                var!(self, "tab-width").as_natural().filter(|width| (1..=1000).contains(width)).unwrap_or(8)
            }
            _ => listed.flatten().unwrap_or_else(|| lisp_text::width::of_char(char)),
        }
    }

    /// Lisp's `run-hooks`, for one hook.
    pub fn run_hook(&mut self, name: &str) -> crate::Result<()> {
        let hook = self.intern(name);
        if hook.value_or_nil(self).is_nil() { Ok(()) } else { call!(self, "run-hooks", hook).map(drop) }
    }
}

/// Look-ups by identity in lists that the runtime keeps, or reads leniently.
impl Value {
    #[inline]
    pub fn assq(self, key: impl Into<Value>) -> Option<crate::Cons> {
        let key = key.into();
        self.cells().filter_map(|cell| cell.car().as_cons()).find(|entry| entry.car() == key)
    }

    #[inline]
    pub fn contains(self, item: impl Into<Value>) -> bool {
        let item = item.into();
        self.cells().any(|cell| cell.car() == item)
    }

    #[inline]
    pub fn nth(self, index: usize) -> Value {
        self.items().nth(index).unwrap_or(NIL)
    }

    /// The keys and values of a property list.
    #[inline]
    pub fn pairs(self) -> impl Iterator<Item = (Value, Value)> + Clone {
        let mut tails = self.tails();
        std::iter::from_fn(move || {
            let key = tails.next()?;
            tails.next();
            Some((key.car(), key.cdr().car_safe()))
        })
    }

    #[inline]
    pub fn plist_get(self, key: impl Into<Value>) -> Option<Value> {
        let key = key.into();
        let mut cells = self.cells();
        while let Some(cell) = cells.next() {
            if cell.car() == key {
                return Some(cell.cdr().car_safe());
            }
            cells.next();
        }
        None
    }

    /// This value, or `default` if it is nil.
    #[inline(always)]
    pub fn or(self, default: impl Into<Value>) -> Value {
        if self.is_nil() { default.into() } else { self }
    }

    #[inline(always)]
    pub const fn natural(number: usize) -> Value {
        Value::fixnum(number as i64)
    }

    /// The name of a symbol, for `match`. It is empty for anything else.
    pub fn symbol_name<'a>(self, vm: &Vm) -> &'a str {
        vm.as_symbol(self).and_then(|symbol| std::str::from_utf8(symbol.name(vm).bytes()).ok()).unwrap_or("")
    }
}
