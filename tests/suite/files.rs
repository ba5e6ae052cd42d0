//! Files as people save them, and input that is wrong.

use crate::driver::{GOOD, Tree};

#[test]
fn encodings_and_line_endings_change_nothing() {
    let source = |comment: &str| {
        format!(
            "// {comment}\n#define AT(i) \\\n  (2 * (i))\n\n\n// {comment}\n__global__ void k(float* a) {{ a[AT(threadIdx.x)] = 0; }}\n"
        )
    };
    let same = |text: &str, bytes: Vec<u8>| {
        assert_eq!(Tree::new().with("a.cu", bytes).json("json"), Tree::of(text).json("json"))
    };
    let text = source("Größe des Puffers für die Übergabe, café");
    same(&text, text.replace('\n', "\r\n").into());
    same(&text, text.replace('\n', "\r").into());
    same(&text, format!("\u{feff}{}", text.trim_end()).into());
    same(&text, format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect());
}

#[test]
fn another_encoding_gets_a_message_that_names_it() {
    let tree = Tree::new().with("a.cu", [b"\n// Gr\xf6\xdfe\n", GOOD.as_bytes()].concat());
    let said = tree.ok("build").err;
    assert!(said.contains("not UTF-8") && said.contains("a.cu:2") && said.contains("1 with figures"), "{said}");
    let tree = Tree::of(GOOD).with("b.cu", GOOD.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    assert!(tree.ok("build").err.contains("UTF-16 without a byte order mark"));
}

#[test]
fn odd_paths_are_read_and_ignored_ones_are_not() {
    let tree = Tree::new().with("my café #1/K.CU", GOOD).with("out/b.cu", GOOD).with(".gitignore", "\u{feff}out/\r\n");
    #[cfg(unix)]
    std::os::unix::fs::symlink(tree.path(""), tree.path("loop")).unwrap();
    let model = tree.json("json");
    assert_eq!(
        (model["functions"].as_array().unwrap().len(), &model["functions"][0]["file"]),
        (1, &"my café #1/K.CU".into())
    );
}

#[test]
fn bad_input_gets_one_line_with_a_hint() {
    assert!(Tree::new().fails("build nowhere", 1).contains("nowhere"));
    assert!(Tree::new().with("a.c", "int x;").fails("build", 1).contains("no CUDA"));
    assert!(Tree::of(GOOD).fails("build -o a.cu/site", 1).contains("cannot write"));
    assert!(Tree::of(GOOD).fails("trace fil", 1).contains("did you mean `fill`"));
    assert!(Tree::of(GOOD).with("b.cu", GOOD).fails("trace fill", 1).contains("a.cu:fill or b.cu:fill"));
    let error = Tree::of(GOOD).with("cudoc.toml", "\u{feff}title = 'x'\r\ndefnies = []\r\n").fails("build", 1);
    assert!(error.contains("cudoc.toml:2") && error.contains("`defines`"), "{error}");
}

#[test]
fn a_broken_file_is_a_warning() {
    let tree = Tree::of(GOOD).with("broken.cu", "int ) = 3 ] @;\n__global__ void after(int* p) { *p = 1; }");
    assert!(tree.ok("build").err.contains("warning[file-not-parsed]"));
    assert!(tree.path("cudoc-site/kernel/broken.cu/after.html").exists());
}
