#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| nigh_fuzz::groups(input));
