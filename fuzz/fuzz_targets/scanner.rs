#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sledger_fuzz::scanner(bytes));
