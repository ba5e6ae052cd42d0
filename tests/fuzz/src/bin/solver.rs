#![no_main]

libfuzzer_sys::fuzz_target!(|choices: &[u8]| cudoc_fuzz::on_deep_stack(|| cudoc_fuzz::solver(choices)));
