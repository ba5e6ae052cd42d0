//! A file in the middle of an edit loses only the function that is being edited.

use crate::driver::{Tree, list};

const BEFORE: &str = "#define CHECK(call) if (call) return\nnamespace outer {\n\nvoid earlier() {}\n\n";
const EDITED: &str = "__global__ void edited(float* a, int n) {
  float two[] = {1, 2};
  for (int i = 0; i < n; i++) {
    if (i % 2) { a[min(i, 3)] = two[0]; }
    CHECK(isnan(a[i]));
  }
}
";
const AFTER: &str = "
__global__ void later(float* a) { a[threadIdx.x] = 2; }

#ifdef OTHER
void aside() {}
#endif

struct Runner {
  void run(float* a) { later<<<1, 32>>>(a); }
};

}
";

#[test]
fn any_deleted_bracket_costs_one_function() {
    let brackets = EDITED.match_indices(['(', ')', '{', '}', ']']).map(|(at, _)| at);
    let broken = |at: usize| format!("{BEFORE}{}{}{AFTER}", &EDITED[..at], &EDITED[at + 1..]);
    let tree = brackets.clone().fold(Tree::new(), |tree, at| tree.with(&format!("{at}.cu"), broken(at)));
    let model = tree.json("json");
    for at in brackets {
        let find =
            |name: &str| list(&model["functions"]).iter().find(|it| it["id"] == format!("{at}.cu:outer::{name}"));
        let status = |name: &str| find(name).and_then(|kernel| kernel["mapping"]["status"].as_str());
        assert!(["earlier", "aside", "Runner::run"].map(find).iter().all(Option::is_some), "{}", broken(at));
        assert_eq!(status("later"), Some("exact"), "{}", broken(at));
        assert_ne!(status("edited"), Some("exact"), "{}", broken(at));
    }
}

#[test]
fn the_warning_names_the_bracket_and_its_place() {
    let said = Tree::of("__global__ void k(float* a, int n {\n  a[0] = n;\n}\n").ok("check").err;
    assert!(said.contains("a `)` seems to be missing") && said.contains("a.cu:1"), "{said}");
    let said = Tree::of("__global__ void k(int* a) {\n  if (*a) {\n    *a = 0;\n  a[1] = 1;\n}\n").ok("check").err;
    assert!(said.contains("a `}` seems to be missing") && said.contains("a.cu:3"), "{said}");
}

#[test]
fn an_unknown_macro_does_not_cost_the_next_statement() {
    for odd in ["PROFILE_SCOPE", "EXPECT_OP(1, <, 2)", "EXPECT_THROW(1, const Error&)", "if (1) REQUIRE(, int);"] {
        let tree = Tree::of(&format!(
            "__global__ void k() {{}}\nvoid g(int) {{}}\nvoid f(int n) {{\n  {odd}\n  g(n);\n  {odd}\n  k<<<1, 1>>>();\n}}"
        ));
        let model = tree.json("json");
        let callees: Vec<_> = list(&model["calls"]).iter().map(|call| &call["to"]).collect();
        assert_eq!(callees, ["a.cu:g", "a.cu:k"], "{odd}");
    }
    let inside = Tree::of("__global__ void k() {}\nvoid f() { EXPECT_THROW({ k<<<1, 1>>>(); }, const Error&); }");
    assert_eq!(inside.json("json")["calls"][0]["to"], "a.cu:k");
}
