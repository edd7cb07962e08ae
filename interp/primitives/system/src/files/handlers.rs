//! The handlers that take over operations on some file names.

use lisp_vm::*;

/// Each pattern of `file-name-handler-alist`, with its handler.
pub(crate) fn rules(vm: &Leaf) -> impl Iterator<Item = (LispString, Value)> + use<> {
    var!(vm, "file-name-handler-alist")
        .items()
        .filter_map(|rule| Some((rule.car_safe().as_string()?, rule.cdr_safe())))
}

pub(crate) fn handles(vm: &Leaf, handler: Value, operation: Value) -> bool {
    let operations = get!(vm, handler, "operations");
    operations.is_nil() || operations.contains(operation)
}

#[primitive("find-file-name-handler")]
pub fn find_handler(vm: &mut Vm, name: LispString, operation: Value) -> Result<Option<Value>> {
    let inhibited = if var!(vm, "inhibit-file-name-operation") == operation {
        var!(vm, "inhibit-file-name-handlers")
    } else {
        NIL
    };
    let mut best = None;
    for (pattern, handler) in rules(vm) {
        if handles(vm, handler, operation)
            && !inhibited.contains(handler)
            && let Some(at) = lisp_search::matches(vm, pattern, name, false)?
            && best.is_none_or(|(other, _)| at > other)
        {
            best = Some((at, handler));
        }
    }
    Ok(best.and_then(|best| best.1.non_nil()))
}

/// What the handler of the first name in brackets that has one makes of the operation.
macro_rules! handled {
    ($vm:ident, $operation:literal, [$($name:expr),+] $(, $argument:expr)*) => {{
        let (operation, mut handler) = (quote!($vm, $operation), None);
        for name in [$($name),+] {
            if handler.is_none() {
                handler = $crate::find_handler($vm, name, operation)?;
            }
        }
        match handler {
            Some(handler) => Some(call!($vm, handler, operation $(, $argument)*)?),
            None => None,
        }
    }};
}

/// Returns from the function with a handler's answer, if there is a handler.
macro_rules! delegate {
    ($vm:ident, $($request:tt)+) => {
        if let Some(answer) = $crate::files::handlers::handled!($vm, $($request)+) {
            return Ok(answer);
        }
    };
}

/// Like `delegate`, where the answer must be a name.
macro_rules! delegate_name {
    ($vm:ident, $($request:tt)+) => {
        if let Some(answer) = $crate::files::handlers::handled!($vm, $($request)+) {
            return answer.as_string().ok_or_else(|| $crate::files::handlers::invalid_handler($vm));
        }
    };
}

pub(crate) use {delegate, delegate_name, handled};

pub(crate) fn invalid_handler(vm: &mut Vm) -> Signal {
    vm.error("Invalid handler in ‘file-name-handler-alist’")
}
