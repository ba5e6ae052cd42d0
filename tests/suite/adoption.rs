//! Starting out: `init`, wrong settings, and the files by which other documentation links here.

use crate::driver::{GOOD, Tree, list};

#[test]
fn a_doxyfile_gives_the_settings() {
    let doxyfile = "\u{feff}# Comment\r\nPROJECT_NAME = \"My \\\"fast\\\" lib\"\r\nINPUT = ../src/gpu \\\r\n  \"../my headers\" $(EXTRA)\r\n\
        INPUT += ../nowhere\nRECURSIVE = YES\nEXCLUDE = ../src/gpu/old.cu\nEXCLUDE_PATTERNS = */test/* *_bench.cu\nINCLUDE_PATH = \"../my headers\"\n\
        PREDEFINED = FAST \"AT(i):=(i)\" __global__=\nALIASES = a=b\nHTML_OUTPUT = html\nGENERATE_LATEX = NO\nIMAGE_PATH =\n";
    let files =
        ["top.cu", "src/cpu.cu", "src/gpu/old.cu", "src/gpu/test/t.cu", "src/gpu/a_bench.cu", "my headers/h.cuh"];
    let tree = files.iter().fold(Tree::new(), |tree, file| tree.with(file, GOOD));
    let tree =
        tree.with("src/gpu/in/k.cu", "#if AT(FAST)\n__global__ void k() {}\n#endif").with("docs/Doxyfile", doxyfile);
    let said = tree.ok("init --doxyfile docs/Doxyfile").err;
    for part in
        ["`$(EXTRA)`", "`../nowhere`: it does not exist", "`__global__=`", "ALIASES", "GENERATE_LATEX and 1 more"]
    {
        assert!(said.contains(part), "{part}: {said}");
    }
    let settings: toml::Table = tree.read("cudoc.toml").parse().unwrap();
    assert_eq!(settings["title"].as_str(), Some("My \"fast\" lib"));
    assert_eq!(
        (&settings["defines"], &settings["include-dirs"]),
        (&vec!["FAST", "AT(i)=(i)"].into(), &vec!["my headers"].into())
    );
    let model = tree.json("json");
    let read: Vec<&str> = list(&model["functions"]).iter().map(|function| function["file"].as_str().unwrap()).collect();
    assert_eq!(read, ["my headers/h.cuh", "src/gpu/in/k.cu"]);
    assert!(tree.ok("init --doxyfile docs/Doxyfile").err.contains("The Doxyfile gives: defines"));
    assert!(Tree::of(GOOD).fails("init --doxyfile a.cu", 1).contains("NAME = VALUE"));
}

#[test]
fn the_workflow_is_pinned_and_can_keep_to_a_folder() {
    let tree = Tree::new();
    tree.ok("init --github-pages --cudoc-git https://github.com/me/cudoc.git --pages-folder docs/cuda");
    let workflow = tree.read(".github/workflows/cudoc.yml");
    assert!(workflow.contains(concat!("uses: me/cudoc/.github/actions/cudoc@v", env!("CARGO_PKG_VERSION"))));
    assert!(workflow.contains("output: \".pages/docs/cuda\"") && !workflow.contains("deploy-pages"));
    assert!(Tree::new().fails("init --github-pages --pages-folder ../up", 2).contains("../up"));
}

#[test]
fn a_wrong_setting_is_named_and_fails_a_gate() {
    let settings = "source-url = 'https://example.com'\ninclude-dirs = ['gone']\n[kernels.fill]\nview = 'flow'\n";
    let tree = Tree::of(GOOD).with("cudoc.toml", settings);
    for command in ["build", "check"] {
        let said = tree.ok(&format!("{command} --verbose -I missing -D 1=2 -D OK(x)=x")).err;
        assert_eq!(said.matches("warning[wrong-setting]").count(), 5, "{said}");
        for part in ["-I `missing`", "-D `1=2`", "no `{file}`", "`gone`", "cudoc.toml:2", "flow", "cudoc.toml:3"] {
            assert!(said.contains(part), "{part}: {said}");
        }
    }
    assert!(tree.ok("trace fill -I missing").err.contains("-I `missing`"));
    assert_eq!(tree.run("check --deny-warnings").code, 1);
    tree.with("cudoc.toml", format!("lints.wrong-setting = 'allow'\n{settings}")).ok("check --deny-warnings");
}

#[test]
fn the_tag_file_leads_to_pages() {
    let tree = Tree::of(&format!(
        "{GOOD}namespace n {{ struct S {{ bool operator<(S&) {{ return 0; }} }}; void f(int) {{}} }}"
    ));
    tree.ok("build -o site");
    let text = tree.read("site/cudoc.tag");
    let tags = roxmltree::Document::parse(&text).unwrap();
    let texts = |tag: &'static str| {
        tags.descendants().filter(move |node| node.has_tag_name(tag)).filter_map(|node| node.text())
    };
    assert_eq!(texts("name").collect::<Vec<_>>(), ["a.cu", "fill", "n", "f", "n::S", "operator<"]);
    for page in texts("filename").chain(texts("anchorfile")) {
        assert!(tree.path("site").join(page.replace("%2E", ".")).is_file(), "{page}");
        assert_eq!(page.rsplit('/').next().unwrap().matches('.').count(), 1, "{page}");
    }
}
