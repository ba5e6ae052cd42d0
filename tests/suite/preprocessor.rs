//! Macros, includes and compiler flags give the values that nvcc gives, and no file or callee is guessed.

use serde_json::json;

use crate::driver::{GOOD, Tree, list};

/// A kernel that writes the byte at `N`.
const KERNEL: &str = "\n__global__ void k(char* o) { o[N] = 1; }\n";

/// The offset that the kernel `k` writes, if that is known.
fn offset(tree: &Tree, flags: &str) -> Option<u64> {
    let trace = tree.json(&format!("trace k --grid 1 --block 1 --format json {flags}"));
    trace["accesses"][0]["offset"].as_u64().filter(|_| trace["status"] == "exact")
}

fn after(directives: &str) -> Tree {
    Tree::of(&format!("{directives}{KERNEL}"))
}

fn compiled(tree: Tree, command: &str) -> Tree {
    let database = json!([{ "directory": ".", "file": "a.cu", "command": command }]);
    tree.with("compile_commands.json", database.to_string()).with("cudoc.toml", "compile-commands = '.'")
}

/// The calls, as `from>to`, with `?` where uncertain.
fn calls(tree: Tree) -> Vec<String> {
    let model = tree.with("good.cu", GOOD).json("json");
    let call = |call: &serde_json::Value| {
        let doubt = if call["certain"] == true { "" } else { "?" };
        format!("{}>{}{doubt}", call["from"].as_str().unwrap(), call["to"].as_str().unwrap())
    };
    list(&model["calls"]).iter().map(call).collect()
}

#[test]
fn conditions_hold_as_in_the_compiler() {
    let true_ones = [
        "-1 > 0u && ~0u == 0xFFFFFFFFFFFFFFFF && -1 < 0 && 0xFFFFFFFFFFFFFFFF > 0",
        "(1 ? -1 : 0u) > 0 && -8 >> 1 == -4 && -8 / 3u > 9 && 1 << 63 < 0 && '\\xff' < 0",
        "(5 bitand 4) not_eq 0 and compl 0",
        "__has_include(<cuda_fp16.h>) && __has_include(<cstdint>) && __has_include(<cub/cub.cuh>)",
        "!__has_include(<windows.h>) && !__has_include(\"absent.h\") && __has_include(SELF)",
        "defined(__has_include) && defined __has_cpp_attribute && __has_cpp_attribute(nodiscard) >= 201603",
        "__has_builtin(__builtin_expect) && !__has_attribute(made_up)",
        "__CUDA_ARCH_LIST__ >= 800 && __LINE__ > 5 && __SIZEOF_POINTER__ == 8",
        "__BYTE_ORDER__ != __ORDER_BIG_ENDIAN__",
    ];
    let probe = |index| format!("#if !({})\n#undef N\n#define N {index}\n#endif\n", true_ones[index]);
    let probes: String = (0..true_ones.len()).map(probe).collect();
    assert_eq!(offset(&after(&format!("#define SELF \"a.cu\"\n#define N 99\n{probes}")), ""), Some(99));
}

#[test]
fn macros_expand_as_in_the_compiler() {
    let option = "#define EMPTY\n#define F(...) 1 __VA_OPT__(+ 1)\n";
    let saved = "#define N 8\n#pragma push_macro(\"N\")\n#undef N\n#define N 2\n";
    let pop = "#pragma pop_macro(\"N\")\n";
    for (directives, expected) in [
        (format!("{option}#define N F(EMPTY)"), 1),
        (format!("{option}#define N F(x)"), 2),
        (format!("{saved}{pop}"), 8),
        (format!("{saved}#ifdef OTHER\n{pop}#else\n{pop}#endif"), 8),
        ("#define N __LINE__\n".into(), 3),
        ("#define N __LINE__\n#line 70".into(), 70),
        ("#ifdef OTHER\nint x = __COUNTER__;\n#endif\n#define N __COUNTER__ + __COUNTER__".into(), 1),
    ] {
        assert_eq!(offset(&after(&directives), ""), Some(expected), "{directives}");
    }
}

#[test]
fn includes_may_be_computed_or_chained() {
    let sized = |directives| after(directives).with("size.h", "#define N 16");
    assert_eq!(offset(&sized("#define H \"size.h\"\n#include H"), ""), Some(16));
    assert_eq!(offset(&sized("#define H \"size.h\"\n#include H"), "a.cu"), Some(16));
    assert_eq!(offset(&sized("#define S(x) #x\n#define H(x) S(x.h)\n#include H(size)"), ""), Some(16));
    let chained = after("#include <wrap.h>")
        .with("first/wrap.h", "#pragma once\n#include_next <wrap.h>\n#define N (BASE + 1)")
        .with("second/wrap.h", "#define BASE 9")
        .with("other/wrap.h", "#define BASE 2");
    assert_eq!(offset(&chained, "-I first -I second"), Some(10));
    assert_eq!(offset(&chained, "a.cu -I first -I second"), Some(10));
}

#[test]
fn flags_are_read_as_nvcc_and_cmake_write_them() {
    let tree = || {
        after("#include \"tile.h\"\n#ifndef N\n#define N TILE\n#endif")
            .with("big/tile.h", "#define TILE 32")
            .with("alt/tile.h", "#define TILE 8")
            .with("pre.h", "#define N 7")
            .with("includes.rsp", "\u{feff}-I\"big\"\r\n")
    };
    for (command, expected) in [
        ("nvcc -Ialt -DA=1,N=2", 2),
        ("nvcc --define-macro N=3", 3),
        ("nvcc --define-macro=N=4", 4),
        ("nvcc -DN=5 -UN --include-path big", 32),
        ("nvcc -Xcompiler=-Wall,-DN=6", 6),
        ("nvcc -include pre.h", 7),
        ("nvcc '-DN=(4 + 5)'", 9),
        ("clang++ '-DN=(4,5)'", 5),
        ("nvcc -isystem=alt -I none,big", 32),
        ("ccache /opt/bin/nvcc --options-file includes.rsp", 32),
        ("clang++ @includes.rsp", 32),
        ("nvcc -DN=__CUDA_ARCH__ '--generate-code=arch=compute_90,code=[compute_90,sm_90]' -arch sm_75", 900),
        ("nvcc -DN=__cplusplus%100 -std=c++20", 2),
    ] {
        assert_eq!(offset(&compiled(tree(), &format!("{command} -c a.cu")), ""), Some(expected), "{command}");
    }
    let lost = compiled(tree().with("again.rsp", "-optf again.rsp"), "nvcc -optf gone.rsp,again.rsp a.cu");
    assert!(lost.ok("check").err.contains("`gone.rsp`"));
    assert_eq!(offset(&lost, ""), None);
}

#[test]
fn each_file_has_its_own_search_path() {
    let database = json!([
        { "directory": ".", "file": "b.cu", "arguments": ["nvcc", "-I", "one", "b.cu"] },
        { "directory": ".", "file": "a.cu", "arguments": ["nvcc", "-isystem=two", "a.cu"] },
    ]);
    let tree = after("#include \"size.h\"")
        .with("b.cu", "#include \"size.h\"")
        .with("one/size.h", "#define N 4")
        .with("two/size.h", "#define N 9")
        .with("db.json", database.to_string());
    assert_eq!(offset(&tree, "--compile-commands db.json"), Some(9));
}

#[test]
fn a_header_that_is_a_guess_gives_no_value() {
    for definition in ["#define N", "constexpr int N ="] {
        let tree = after("/// Sized.\n#include \"size.h\"")
            .with("big/size.h", format!("{definition} 32;"))
            .with("alt/size.h", format!("{definition} 8;"));
        assert_eq!(offset(&tree, ""), None);
        assert!(tree.ok("check").err.contains("alt/size.h or big/size.h"));
    }
    let quiet = Tree::of(&format!("#include \"x.h\"\n\n{GOOD}")).with("b/x.h", "int b;").with("c/x.h", "int c;");
    assert_eq!(quiet.run("check --deny-warnings").code, 1);
    quiet.with("cudoc.toml", "lints.uncertain-include = 'allow'").ok("check --deny-warnings");
}

#[test]
fn another_program_is_never_a_certain_callee() {
    let two = |user: &str| {
        Tree::new()
            .with("all/user/main.cu", format!("{user}\nint main() {{ help(); }}"))
            .with("all/other/main.cu", "int main() {}")
    };
    let private = |user| two(user).with("all/other/helper.h", "inline void help() {}");
    assert_eq!(calls(private("#include <helper.h>")), ["all/user/main.cu:main>all/other/helper.h:help?"]);
    assert_eq!(calls(private("#include \"../other/helper.h\"")), ["all/user/main.cu:main>all/other/helper.h:help"]);
    let shared = private("#include <helper.h>").with("common/helper.h", "inline void help() { }");
    assert_eq!(calls(shared), ["all/user/main.cu:main>common/helper.h:help"]);
    let beside = two("void help();").with("all/other/help.cpp", "void help() {}");
    assert_eq!(calls(beside), ["all/user/main.cu:main>all/other/help.cpp:help?"]);
    assert!(calls(two("void help();").with("all/other/main.cu", "void help() {} int main() {}")).is_empty());
}

#[test]
fn the_only_definition_is_certain_under_its_condition() {
    let tree = || {
        Tree::of("#include \"log.h\"\nint main() { note(); }")
            .with("log.h", "#ifdef LOGGING\nvoid note();\n#endif")
            .with("log.c", "#include \"log.h\"\n#ifdef LOGGING\nvoid note() {}\n#endif")
    };
    assert_eq!(calls(tree()), ["a.cu:main>log.c:note"]);
    assert_eq!(tree().function("note")["condition"], "defined(LOGGING)");
}

#[cfg(unix)]
#[test]
fn links_are_followed_inside_the_tree_alone() {
    let link = |tree: Tree, name: &str, target: &std::path::Path| {
        std::os::unix::fs::symlink(target, tree.path(name)).unwrap();
        tree
    };
    let sized = |include: &str| after(include).with("real/sizes.h", "#define N 6").with("x/sizes.h", "#define N 1");
    assert_eq!(offset(&link(sized("#include \"n.h\""), "n.h", "real/sizes.h".as_ref()), ""), Some(6));
    assert_eq!(offset(&link(sized("#include <lib/sizes.h>"), "x/lib", "../real".as_ref()), ""), Some(6));
    let elsewhere = Tree::new().with("n.h", "#define N 3");
    assert_eq!(offset(&link(sized("#include \"n.h\""), "n.h", &elsewhere.path("n.h")), ""), None);
}
