#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| cudoc_fuzz::on_deep_stack(|| cudoc_fuzz::compile_commands(text)));
