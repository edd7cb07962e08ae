//! Macros that let primitives call Lisp and write variables as briefly as Lisp does.

/// Calls a function, or what a literal name is defined as now. That is for Lisp's own functions: a primitive is called
/// as a Rust function, where no mock of it shows.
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

/// Declares typed functions for primitives that a higher crate provides. They go past the function cell, and make no
/// frame, just as a call down the graph of crates does.
#[macro_export]
macro_rules! upcalls {
    ($($visibility:vis fn $function:ident($($argument:ident: $type:ty),*) -> $result:ty = $name:literal;)*) => {$(
        $visibility fn $function(vm: &mut $crate::Vm $(, $argument: $type)*) -> $crate::Result<$result> {
            static PRIMITIVE: std::sync::OnceLock<Option<$crate::Subr>> = std::sync::OnceLock::new();
            let primitive = *PRIMITIVE.get_or_init(|| <$crate::Subr as $crate::PrimitiveTable>::named($name));
            let arguments = [$($crate::value!(vm, $argument)),*];
            let result = vm.call_up($name, primitive, &arguments)?;
            vm.check(result)
        }
    )*};
}

#[macro_export]
macro_rules! set_var {
    ($vm:expr, $name:literal, $value:expr) => {{
        let value = $crate::value!($vm, $value);
        $crate::SymbolCells::set($crate::sym!($vm, $name), $vm, value)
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
