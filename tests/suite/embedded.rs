//! CUDA in Python's strings and in notebooks.

use serde_json::json;

use crate::driver::Tree;

fn script(text: &str) -> Tree {
    Tree::new().with("ops.py", text)
}

#[test]
fn only_the_cuda_is_published_and_its_lines_are_true() {
    let tree = script(
        r##""""Like `__global__ void example(int* o) { o[0] = 1; }`."""
TOKEN = "confidential"
WORDS = ["__global__", "__device__"]
first = cupy.RawKernel(r"""
/// Marks.
extern "C" __global__ void first(char* o) { o[1] = 1; printf("\n"); }
""", "first", options=("confidential",))  # confidential
SOURCE = ("#define AT 2\n"
          "__global__ void second(char* o) {"
          "    o[AT] = '\\n'; }")
print("confidential: " + SOURCE)
"##,
    );
    assert_eq!(tree.kernels(), ["first", "second"]);
    assert_eq!([&tree.function("first")["line"], &tree.function("second")["line"]], [6, 9]);
    assert_eq!([tree.first_offset("second")], [Some(2)]);
    assert!(tree.publishes(".", "Marks.") && !tree.publishes(".", "confidential"));
}

#[test]
fn strings_are_separate_programs_unless_they_are_joined() {
    let tree = script(
        r#"A = """const int AT = 1;
#define n 9
__global__ void a(char* o) { o[AT] = 1; }"""
COMMON = "__device__ int twice(int x) { return 2 * x; }"
B = COMMON + """const int AT = 3;
__global__ void b(char* o) { int n = twice(AT); o[n] = 1; }"""
"#,
    );
    assert_eq!([tree.first_offset("a"), tree.first_offset("b")], [Some(1), Some(6)]);
}

#[test]
fn holes_are_filled_where_their_value_is_sure() {
    let tree = script(
        r#"TILE = 5
REAL = "double"
F = f"__global__ void f({REAL}* o) {{ o[{TILE}] = 1; }}"
P = "__global__ void p(char* o) { o[%(AT)d %% 4] = 1; }" % {"AT": 7}
T = "__global__ void t(char* o) {{ o[{slot}] = 1; }}"
T.format(slot=2)
S = "__global__ void s(" + REAL + "* o) { o[1] = 1; }"
def make(n):
    return f"__global__ void u(char* o) {{ int n = 1; o[{n}] = 1; }}"
"#,
    );
    assert_eq!(
        ["f", "p", "t", "s", "u"].map(|name| tree.first_offset(name)),
        [Some(40), Some(3), Some(2), Some(8), None]
    );
}

#[test]
fn a_notebook_gives_its_cells_and_not_its_outputs() {
    let cell = |kind: &str, text: &str| json!({ "cell_type": kind, "outputs": [{ "text": "confidential" }], "source": text.split_inclusive('\n').collect::<Vec<_>>() });
    let cells = [
        cell("markdown", "confidential: __global__ void prose() {}"),
        cell("code", "%%writefile sizes.h\n#define AT 4"),
        cell("code", "%%writefile a.cu\n#include \"sizes.h\"\n__global__ void written(char* o) { o[AT] = 1; }"),
        cell("code", "%%cuda\nconst int AT = 6;\n__global__ void magic(char* o) { o[AT] = 1; }"),
        cell(
            "code",
            "!pip install confidential\nsource = \"\"\"\n__global__ void inline_(char* o) { o[8] = 1; }\"\"\"",
        ),
    ];
    let text = serde_json::to_string_pretty(&json!({ "cells": cells })).unwrap();
    let tree = Tree::new().with("lesson.ipynb", &text);
    assert_eq!(tree.kernels(), ["written", "magic", "inline_"]);
    for (name, offset) in [("written", 4), ("magic", 6), ("inline_", 8)] {
        let line = text.lines().position(|line| line.contains(&format!("void {name}("))).unwrap() + 1;
        assert_eq!((tree.first_offset(name), &tree.function(name)["line"]), (Some(offset), &json!(line)));
    }
    assert!(!tree.publishes(".", "confidential"));
    assert_eq!(tree.with("cut.ipynb", &text[..text.len() - 9]).warnings("file-not-parsed").len(), 1);
}
