//! Settings that can be read, and cannot do what their author meant.

use super::args::Tree;
use crate::config::{Config, Lint};
use crate::source::Diagnostic;

/// Stands for the file of a setting that a flag gave.
const COMMAND_LINE: &str = "<command line>";

/// `config` has the flags of `tree` in it.
pub fn wrong_settings(tree: &Tree, config: &Config) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut warn = |flag: Option<&str>, key: &str, value: &str, fault: &str, hint: &str| {
        let (file, line) = if flag.is_some() { (COMMAND_LINE, 1) } else { ("cudoc.toml", config.line_of(key)) };
        let message = format!("{} `{value}` {fault}", flag.map_or(format!("`{key}`:"), str::to_owned));
        found.push(Diagnostic::new(Lint::WrongSetting, file, line, message, hint));
    };
    let root = crate::source::root_of(tree.path()).unwrap_or_default();
    for folder in config.include_dirs.iter().filter(|folder| !folder.is_dir()) {
        let flag = tree.include_dirs.contains(folder).then_some("-I");
        let hint = "-I starts from the working folder, and `include-dirs` from that of cudoc.toml";
        warn(
            flag,
            "include-dirs",
            &folder.strip_prefix(&root).unwrap_or(folder).to_string_lossy(),
            "is not a folder",
            hint,
        );
    }
    for define in config.defines.iter().filter(|define| !names_a_macro(define)) {
        let flag = tree.defines.contains(define).then_some("-D");
        warn(flag, "defines", define, "does not name a macro", "write NAME, NAME=VALUE or NAME(ARGS)=VALUE");
    }
    if let Some(url) = &config.source_url {
        let hint = "write it as https://HOST/OWNER/REPO/blob/main/{file}#L{line}";
        if !url.starts_with("http") {
            warn(None, "source-url", url, "is not an http or https URL, so no link is made", hint);
        } else if !url.contains("{file}") {
            warn(None, "source-url", url, "has no `{file}`, so every link leads to one place", hint);
        }
    }
    found
}

fn names_a_macro(define: &str) -> bool {
    let name = define.split(['=', '(']).next().unwrap_or("").trim();
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$'))
}
