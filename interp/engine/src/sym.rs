//! The symbols that the machine itself names. They are allocated first, so each is a constant.
//!
//! For any other, use [`sym!`](crate::sym!).

use crate::value::tag;
use crate::{Symbol, Value, Vm};
use std::sync::atomic::{AtomicUsize, Ordering};

pub const NIL: Value = nth(0).0;
pub const T: Value = nth(1).0;
/// What a void variable holds. Lisp never sees it.
pub const UNBOUND: Value = nth(2).0;

impl Value {
    /// Such a symbol is a root, so a reference to it needs neither marking nor a barrier.
    #[inline(always)]
    pub(crate) fn is_builtin_symbol(self) -> bool {
        self.0 < (NAMES.len() * Symbol::SIZE) as u64 && self.is_symbol()
    }
}

const fn nth(index: usize) -> Symbol {
    Symbol(Value((index * Symbol::SIZE) as u64 | tag::SYMBOL))
}

macro_rules! symbols {
    ($($constant:ident = $name:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($constant),* }
        $(pub const $constant: Symbol = nth(3 + Index::$constant as usize);)*
        pub(crate) const NAMES: &[&str] = &["nil", "t", "unbound", $($name),*];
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
}

/// The interned symbol of a literal name, looked up once for each place that asks.
#[macro_export]
macro_rules! sym {
    ($vm:expr, $name:literal) => {{
        static SITE: $crate::sym::Site = $crate::sym::Site::new($name);
        SITE.symbol($vm)
    }};
}

/// The symbols that the sites have looked up. A word that is no symbol stands for one that is not known yet.
pub(crate) type SiteSymbols = [Value; 4096];
pub(crate) static NO_SITE_SYMBOLS: SiteSymbols = [Value::fixnum(0); _];

#[doc(hidden)]
pub struct Site {
    name: &'static str,
    /// An index into each machine's `site_symbols`, or zero before the first use.
    index: AtomicUsize,
}

impl Site {
    pub const fn new(name: &'static str) -> Site {
        Site { name, index: AtomicUsize::new(0) }
    }

    #[inline(always)]
    pub fn symbol(&self, vm: &mut Vm) -> Symbol {
        match vm.site_symbols.get(self.index.load(Ordering::Relaxed)) {
            Some(&symbol) if symbol != Value::fixnum(0) => Symbol(symbol),
            _ => self.intern(vm),
        }
    }

    #[cold]
    #[inline(never)]
    fn intern(&self, vm: &mut Vm) -> Symbol {
        static NEXT_INDEX: AtomicUsize = AtomicUsize::new(1);
        if self.index.load(Ordering::Relaxed) == 0 {
            self.index.store(NEXT_INDEX.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
        }
        let symbol = match self.name.strip_prefix('\0') {
            Some(name) => vm.state_symbol(name),
            None => vm.intern(self.name),
        };
        if let Some(known) = vm.site_symbols.get_mut(self.index.load(Ordering::Relaxed)) {
            *known = symbol.into();
        }
        symbol
    }
}
