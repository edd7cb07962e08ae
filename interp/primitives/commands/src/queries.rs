//! Declaring many primitives that each ask one thing of a window, a frame or a terminal.

/// Each primitive takes the parameters in the parentheses. Its check turns `$subject` into what it asks about.
macro_rules! queries {
    ($parameters:tt, $vm:ident, $subject:ident; $($($name:literal $function:ident)+: $check:path => $body:expr;)*) => {$($(
        #[primitive($name)]
        #[allow(unused_variables)]
        pub(crate) fn $function $parameters -> Result<Value> {
            let $subject = $check($vm, $subject)?;
            Ok(value!($vm, $body))
        }
    )+)*};
}
