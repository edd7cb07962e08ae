#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| spoor_fuzz::give("fuzz-reader", input));
