//! Macros that let Rust name symbols and build values as briefly as Lisp does.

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

/// The symbol of a literal name, as a value.
#[macro_export]
macro_rules! quote {
    ($vm:expr, $name:literal) => {
        $crate::Value::from($crate::sym!($vm, $name))
    };
}

/// The value of a variable: nil if it is void, and a symbol without its position.
#[macro_export]
macro_rules! var {
    ($vm:expr, $name:literal) => {
        $vm.bare($crate::sym!($vm, $name).value_or_nil($vm))
    };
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
