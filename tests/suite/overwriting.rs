//! No command costs the user a file.

use std::process::{Command, Stdio};

use crate::driver::{CUDOC, GOOD, Tree, files_in};

#[test]
fn a_site_survives_diff_and_embed() {
    let tree = Tree::new().with("new/a.cu", GOOD).with("old/a.cu", GOOD.replace("threadIdx.x", "0"));
    tree.ok("build new -o site");
    let site = files_in(&tree.path("site"));
    assert!(tree.fails("diff new --base old -o site", 1).contains("holds a site"));
    assert!(files_in(&tree.path("site")) == site);

    let request = serde_json::json!({ "kind": "figure", "text": "name = 'fill'", "path": "p", "line": 1, "root": "" });
    let job = serde_json::json!({ "docs": ".", "tree": "new", "output": "site", "site_url": "https://example.com", "requests": [request] });
    let tree = tree.with("job.json", job.to_string());
    let job = std::fs::File::open(tree.path("job.json")).unwrap();
    assert!(
        Command::new(CUDOC)
            .arg("embed")
            .current_dir(tree.path(""))
            .stdin(job)
            .stdout(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    let both = files_in(&tree.path("site"));
    assert!(both.len() == site.len() + 2 && site.keys().all(|file| both.contains_key(file)));
    tree.ok("build new -o site");
    assert!(files_in(&tree.path("site")) == both);
}

#[test]
fn a_figure_replaces_only_its_own_kind() {
    let tree = Tree::of(GOOD).with("notes", "Mine");
    for command in
        ["diagram fill --format svg -o a.cu", "diagram fill --format png -o notes", "graph --format dot -o a.cu"]
    {
        assert!(tree.fails(command, 1).contains("exists"), "{command}");
    }
    assert_eq!((tree.read("a.cu").as_str(), tree.read("notes").as_str()), (GOOD, "Mine"));
    for title in ["First", "Second"] {
        tree.ok(&format!("diagram fill --format svg -o figure --title {title}"));
    }
    assert!(tree.read("figure").contains("Second"));
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_old_file() {
    let tree = Tree::of(GOOD);
    tree.ok("diagram fill -o deck.pptx");
    let before = files_in(&tree.path(""));
    let outcome = tree.run_after("trap '' XFSZ; ulimit -f 1", "diagram fill -o deck.pptx --title Other");
    assert!(outcome.code == 1 && outcome.err.contains("cannot write"), "{}", outcome.err);
    assert!(files_in(&tree.path("")) == before);
}

#[cfg(unix)]
#[test]
fn an_interrupted_diff_removes_its_copy() {
    let tree = Tree::of(GOOD).git("init").git("add a.cu").git("commit -m base").with("changes/.keep", "");
    let temporary = Tree::new();
    // The page's folder is locked, so the command waits there with its copy made.
    let lock = std::fs::File::create(tree.path("changes/.cudoc-lock")).unwrap();
    lock.lock().unwrap();
    let mut diff = Command::new(CUDOC);
    diff.args(["diff", "--base", "HEAD", "-o", "changes"]).current_dir(tree.path("")).env("TMPDIR", temporary.path(""));
    let mut child = diff.stderr(Stdio::piped()).spawn().unwrap();
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(said.any(|line| line.unwrap().starts_with("Waiting")));
    assert_eq!(files_in(&temporary.path("")).len(), 1);
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert!(!child.wait().unwrap().success());
    assert_eq!(std::fs::read_dir(temporary.path("")).unwrap().count(), 0);
}
