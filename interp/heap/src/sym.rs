//! The symbols that the machine itself names. They are allocated first, so each is a constant.
//!
//! For any other, use [`sym!`](crate::sym!).

use crate::value::tag;
use crate::{Heap, Symbol, Value};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

pub const NIL: Value = nth(0).0;
pub const T: Value = nth(1).0;
/// What a void variable holds. Lisp never sees it.
pub const UNBOUND: Value = nth(2).0;

const fn nth(index: usize) -> Symbol {
    Symbol(Value((index * Symbol::SIZE) as u64 | tag::SYMBOL))
}

macro_rules! symbols {
    ($($constant:ident = $name:literal,)* ; $($unnamed:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($constant),* }
        $(pub const $constant: Symbol = nth(3 + Index::$constant as usize);)*
        pub(crate) const NAMES: &[&str] = &["nil", "t", "unbound", $($name,)* $($unnamed),*];
    };
}

symbols! {
    QUOTE = "quote",
    FUNCTION = "function",
    LAMBDA = "lambda",
    MACRO = "macro",
    BACKQUOTE = "`",
    COMMA = ",",
    COMMA_AT = ",@",
    LET = "let",
    LET_STAR = "let*",
    COND = "cond",
    PROGN = "progn",
    SETQ = "setq",
    DEFVAR = "defvar",
    DEFCONST = "defconst",
    CONDITION_CASE = "condition-case",
    SUCCESS = ":success",
    FUNCALL = "funcall",
    AUTOLOAD = "autoload",
    AND_OPTIONAL = "&optional",
    AND_REST = "&rest",
    ERROR = "error",
    ERROR_CONDITIONS = "error-conditions",
    MAX_LISP_EVAL_DEPTH = "max-lisp-eval-depth",
    SYMBOLS_WITH_POS_ENABLED = "symbols-with-pos-enabled",
    SIGNAL_HOOK_FUNCTION = "signal-hook-function",
    OBARRAY = "obarray",
    ;
    // The commonest primitives ask `sym!` for these on every call.
    "overriding-plist-environment" "read-symbol-shorthands" "features" "integer-width" "debug" "debug-on-signal"
    "buffer-undo-list" "buffer-read-only" "inhibit-read-only" "inhibit-modification-hooks" "deactivate-mark"
    "before-change-functions" "after-change-functions" "buffer-access-fontify-functions" "enable-multibyte-characters"
    "category" "read-only" "modification-hooks" "char-property-alias-alist" "default-text-properties" "field"
    "inhibit-field-text-motion" "syntax-table" "parse-sexp-lookup-properties" "parse-sexp-ignore-comments"
    "syntax-propertize--done" "comment-end-can-be-escaped" "case-fold-search" "search-spaces-regexp"
    "inhibit-changing-match-data" "selective-display" "tab-width" "keymap"
}

/// The built-in symbol of this name, if there is one.
#[doc(hidden)]
pub const fn builtin(name: &str) -> Option<Symbol> {
    let mut index = 0;
    while index < NAMES.len() {
        let (own, mut at) = (NAMES[index].as_bytes(), 0);
        while own.len() == name.len() && at < own.len() && own[at] == name.as_bytes()[at] {
            at += 1;
        }
        if at == name.len() && at == own.len() && nth(index).0.0 != UNBOUND.0 {
            return Some(nth(index));
        }
        index += 1;
    }
    None
}

/// The built-in symbols, which are the first cells of every heap.
pub(crate) fn builtins() -> impl Iterator<Item = Value> {
    (0..NAMES.len()).map(|index| Value(NIL.0 + (index * Symbol::SIZE) as u64))
}

/// The interned symbol of a literal name. Unless it is built in, it is looked up once for each place that asks.
#[macro_export]
macro_rules! sym {
    ($heap:expr, $name:literal) => {{
        static NAMED: $crate::sym::NamedSymbol = $crate::sym::NamedSymbol::new($name);
        match const { $crate::sym::builtin($name) } {
            Some(symbol) => symbol,
            None => NAMED.symbol($heap),
        }
    }};
}

/// The symbols that have been looked up. A word that is no symbol stands for one that is not known yet.
pub(crate) struct NamedSymbols(Box<[Cell<Value>; 4096]>);

impl Default for NamedSymbols {
    fn default() -> NamedSymbols {
        let unknown: Box<[_]> = vec![Cell::new(Value::fixnum(0)); 4096].into();
        NamedSymbols(unknown.try_into().expect("it has that length"))
    }
}

impl NamedSymbols {
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        self.0.iter().take(NEXT_INDEX.load(Ordering::Relaxed)).map(Cell::get)
    }
}

static NEXT_INDEX: AtomicUsize = AtomicUsize::new(1);

/// One place in the Rust source that names a symbol.
#[doc(hidden)]
pub struct NamedSymbol {
    name: &'static str,
    /// An index into each heap's `named_symbols`, or zero before the first use.
    index: AtomicUsize,
}

impl NamedSymbol {
    pub const fn new(name: &'static str) -> NamedSymbol {
        NamedSymbol { name, index: AtomicUsize::new(0) }
    }

    #[inline(always)]
    pub fn symbol(&self, heap: &Heap) -> Symbol {
        match heap.named_symbols.0.get(self.index.load(Ordering::Relaxed)).map(Cell::get) {
            Some(symbol) if symbol != Value::fixnum(0) => Symbol(symbol),
            _ => self.intern(heap),
        }
    }

    #[cold]
    #[inline(never)]
    fn intern(&self, heap: &Heap) -> Symbol {
        if self.index.load(Ordering::Relaxed) == 0 {
            self.index.store(NEXT_INDEX.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
        }
        let symbol = match self.name.strip_prefix('\0') {
            Some(name) => heap.state_symbol(name),
            None => heap.intern(self.name),
        };
        if let Some(known) = heap.named_symbols.0.get(self.index.load(Ordering::Relaxed)) {
            known.set(symbol.into());
        }
        symbol
    }
}
