//! The output folder, `check`, `init` and `serve`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use crate::driver::{CUDOC, GOOD, Tree, files_in, list};

#[test]
fn the_output_folder_is_the_users() {
    let tree = Tree::of(GOOD).with("b.cu", GOOD).with("site/CNAME", "example.com");
    tree.ok("build -o site");
    std::fs::remove_file(tree.path("b.cu")).unwrap();
    tree.ok("build -o site");
    assert!(!tree.path("site/kernel/b.cu").exists() && tree.read("site/CNAME") == "example.com");
    let taken = Tree::of(GOOD).with("site/index.html", "mine");
    assert!(taken.fails("build -o site", 1).contains("index.html"));
    assert_eq!(
        files_in(&taken.path("site")).into_iter().collect::<Vec<_>>(),
        [("index.html".to_owned(), b"mine".to_vec())]
    );
}

#[test]
fn a_build_repairs_the_last_and_gives_the_same_bytes_with_any_jobs() {
    let tree = Tree::copy_of("examples");
    tree.ok("build -o site --jobs 1");
    let (first, manifest) = (files_in(&tree.path("site")), tree.read("site/.cudoc-manifest"));
    let tree = tree
        .with("site/index.html", "<ht")
        .with("site/half.html", "")
        .with("site/.cudoc-manifest", manifest + "../README.md\nhalf.html\nkern");
    tree.ok("build -o site --jobs 4");
    assert!(files_in(&tree.path("site")) == first && tree.path("README.md").exists());
}

#[test]
fn check_names_each_lint() {
    let source = "/// See [`nothing`].\n/// @param m size\n__global__ void a(int n) {}\n__global__ void b(float* p) { mystery(p); }\n/// ```cudoc\n/// grd = 1\n/// ```\n__global__ void c() {}\n) (;";
    let outcome = Tree::of(source).run("check --format json");
    let report: serde_json::Value = serde_json::from_str(&outcome.out).unwrap();
    let found: Vec<String> = list(&report["diagnostics"])
        .iter()
        .map(|found| format!("{}:{}", found["lint"].as_str().unwrap(), found["line"]))
        .collect();
    assert_eq!(
        found.join(" "),
        "file-not-parsed:9 stale-block:6 broken-link:1 unknown-parameter:2 kernel-not-understood:4 undocumented-kernel:4 undocumented-kernel:8"
    );
    assert_eq!((outcome.code, &report["coverage"]["mapped"]), (1, &2.into()));
    let tree = Tree::of("__global__ void k() {}");
    assert!(tree.ok("check --format github").out.starts_with("::warning file=a.cu,line=1,"));
    assert_eq!(tree.run("check --deny-warnings").code, 1);
    tree.with("cudoc.toml", "lints.undocumented-kernel = 'allow'").ok("check --deny-warnings");
}

#[test]
fn init_overwrites_nothing_and_its_settings_are_valid() {
    let tree = Tree::of("__global__ void matmul(int inner, int cols) {}");
    tree.ok("init --github-pages --cudoc-git https://example.com/cudoc");
    assert!(tree.read(".github/workflows/cudoc.yml").contains("CUDOC_GIT: \"https://example.com/cudoc\""));
    let config = tree.read("cudoc.toml");
    let keys = config.lines().filter_map(|line| {
        line.strip_prefix("# ")
            .filter(|line| line.contains(" = ") || line.starts_with('['))
            .or(line.starts_with('[').then_some(line))
    });
    let uncommented = keys.collect::<Vec<_>>().join("\n");
    let tree = tree.with("cudoc.toml", &uncommented).with("docs/theme/static/extra.css", "");
    tree.ok("init");
    tree.ok("build");
    assert_eq!(tree.read("cudoc.toml"), uncommented);
}

#[test]
fn a_second_build_into_one_folder_waits_for_the_first() {
    let tree = Tree::of(GOOD).with("site/.cudoc-lock", "");
    let first = std::fs::File::open(tree.path("site/.cudoc-lock")).unwrap();
    first.lock().unwrap();
    let mut command = Command::new(CUDOC);
    let mut second =
        command.args(["build", "-o", "site"]).current_dir(tree.path("")).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(second.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("Waiting for another build")) && !tree.path("site/index.html").exists());
    drop(first);
    assert!(second.wait().unwrap().success() && !tree.path("site/.cudoc-lock").exists());
}

#[test]
#[cfg(unix)]
fn an_image_that_is_a_pipe_is_passed_over() {
    let tree = Tree::of(GOOD).with("README.md", "![The plan](plan.png)");
    assert!(Command::new("mkfifo").arg(tree.path("plan.png")).status().unwrap().success());
    tree.ok("build -o site");
    assert!(tree.read("site/guide/README.html").contains("<p>The plan</p>"));
}

struct Server(std::process::Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn fetch(address: &str, path: &str) -> String {
    let (mut stream, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).map(|_| answer).unwrap()
}

/// A file is moved into place, so that no build sees half of it.
fn save(tree: &Tree, name: &str, text: &str) {
    std::fs::write(tree.path("draft"), text)
        .and_then(|()| std::fs::rename(tree.path("draft"), tree.path(name)))
        .unwrap();
}

#[test]
fn an_edit_during_a_build_leaves_no_page_stale() {
    let kernel =
        |name: usize, mark: &str| format!("/// {mark}\n__global__ void k{name}(int* p) {{ p[threadIdx.x] = 0; }}\n");
    let source = |mark: &str| (0..30).map(|name| kernel(name, mark)).collect::<String>();
    let tree = Tree::of(&source("First."));
    let mut command = Command::new(CUDOC);
    command.args(["serve", "--port", "0", "--jobs", "1"]).current_dir(tree.path("")).stderr(Stdio::piped());
    let mut server = Server(command.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find(|line| line.contains("http://")).unwrap().split('/').nth(2).unwrap().to_owned();
    let page = |name: usize| fetch(&address, &format!("/kernel/a.cu/k{name}.html"));
    save(&tree, "a.cu", &source("Second."));
    while !page(0).contains("Second.") {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    save(&tree, "a.cu", &(source("Third.") + &kernel(30, "Third.")));
    assert!(lines.take_while(|line| !line.contains("31 kernels")).all(|line| !line.contains("error")));
    assert!((0..31).all(|name| page(name).contains("Third.") && !page(name).contains("role=\"alert\"")));
}

#[test]
fn serve_sees_every_edit_and_shows_what_is_wrong() {
    let outside = Tree::new().with("more.h", "#define MORE");
    let source = format!("#include \"more.h\"\n{GOOD}MORE");
    let tree = Tree::of(&source).with("README.md", "![](plan.png)").with("plan.png", "first");
    let mut server = Server(
        Command::new(CUDOC)
            .args(["serve", "--port", "0", "-I"])
            .arg(outside.path(""))
            .current_dir(tree.path(""))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(server.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut wait_for = |text: &str| lines.find(|line| line.contains(text)).unwrap();
    let address = wait_for("http://127.0.0.1").split('/').nth(2).unwrap().to_owned();
    let get = |path: &str| fetch(&address, path);
    assert!(get("/kernel/a.cu/fill.html").contains("Fills.") && get("/../a.cu").contains("404"));
    assert!(get("/.cudoc-version?/kernel/a.cu/fill.html").ends_with(".1"));
    let banner = || get("/kernel/a.cu/fill.html").split_once("role=\"alert\"").map(|split| split.1.to_owned());
    assert_eq!(banner(), None);
    save(&tree, "plan.png", "the second");
    wait_for("1 kernel");
    assert!(get("/image/plan.png").ends_with("the second") && get("/image/plan.png").contains("image/png"));
    assert!(!get("/.cudoc-version?/kernel/a.cu/fill.html").ends_with(".1"));
    save(&outside, "more.h", "#define MORE __global__ void more() {}");
    wait_for("2 kernels");
    save(&tree, "b.cu", "__global__ void half_typed(float* p) { p[");
    wait_for("3 kernels");
    assert!(get("/kernel/b.cu/half_typed.html").contains("200 OK") && banner().unwrap().contains("b.cu:1"));
    save(&tree, "b.cu", "#ifdef FAST\n__global__ void half_typed(float* p) {}");
    wait_for("3 kernels");
    assert!(banner().unwrap().contains("b.cu:1: this conditional has no `#endif`"));
    std::fs::create_dir_all(tree.path("new/deeper")).unwrap();
    save(&tree, "new/deeper/c.cu", GOOD);
    wait_for("4 kernels");
    std::fs::remove_dir_all(tree.path("new")).unwrap();
    wait_for("3 kernels");
    save(&tree, "cudoc.toml", "defines = ['1=2']");
    wait_for("3 kernels");
    assert!(banner().unwrap().contains("`1=2`"));
    save(&tree, "cudoc.toml", "titel = 1");
    wait_for("did you mean `title`");
    assert!(banner().unwrap().contains("`title`"));
}
