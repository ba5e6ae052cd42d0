//! The README and the book stay true.

use crate::driver::{Tree, files_in, in_project};

/// Each figure `NAME.VIEW.svg` of the book is what cudoc draws today. `UPDATE_FIGURES=1` draws them again.
#[test]
fn the_books_figures_are_current() {
    let (tree, figures) = (Tree::copy_of("examples"), files_in(&in_project("book/src/figures")));
    assert!(figures.len() >= 10);
    for (file, bytes) in figures {
        let [name, view, _] = file.split('.').collect::<Vec<_>>()[..] else { panic!("{file}") };
        tree.ok(&format!("diagram {name} --view {view} -o new.svg"));
        if std::env::var_os("UPDATE_FIGURES").is_some() {
            std::fs::copy(tree.path("new.svg"), in_project("book/src/figures").join(&file)).unwrap();
        } else {
            assert!(
                tree.read("new.svg").as_bytes() == bytes,
                "{file} is out of date; run the tests with UPDATE_FIGURES=1"
            );
        }
    }
}

#[test]
fn the_manuals_commands_work() {
    let tree = files_in(&in_project("examples"))
        .into_iter()
        .fold(Tree::new(), |tree, (name, bytes)| tree.with(&format!("examples/{name}"), bytes));
    let pages = files_in(&in_project("book/src")).into_iter().filter(|page| page.0.ends_with(".md")).map(|page| page.1);
    let text =
        String::from_utf8(pages.chain([std::fs::read(in_project("README.md")).unwrap()]).collect::<Vec<_>>().concat())
            .unwrap();
    let commands: Vec<&str> = text
        .lines()
        .filter_map(|line| line.strip_prefix("    cudoc "))
        .filter(|line| !line.starts_with("serve"))
        .collect();
    assert!(commands.len() >= 10);
    for command in commands {
        tree.ok(command);
    }
}
