#![no_main]

libfuzzer_sys::fuzz_target!(|source: &str| sledger_fuzz::expressions(source));
