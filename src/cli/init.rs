//! `cudoc init`.

use std::path::Path;

use super::args::Init;
use super::doxyfile::{self, Imported};
use super::report::say;
use crate::config::Failure;

const UNSET_URL: &str = "FILL-IN-THE-GIT-URL-OF-CUDOC";
/// Where the action lies in cudoc's repository.
const ACTION: &str = ".github/actions/cudoc";

pub fn init(args: &Init) -> Result<(), Failure> {
    let folder = &args.path;
    if !folder.is_dir() {
        return Err(Failure::new(
            format!("{} is not a folder", folder.display()),
            "give the top folder of the repository",
        ));
    }
    let steps = install_steps(args)?;
    let [pages, pull_requests] = [pages_workflow(args)?, include_str!("starter/pull-request.yml").to_owned()]
        .map(|workflow| workflow.replace("      - uses: @CUDOC@", &steps));
    let root = crate::source::root_of(folder)?;
    let imported = args.doxyfile.as_ref().map(|file| doxyfile::import(file, &root)).transpose()?.unwrap_or_default();
    if !create(&folder.join("cudoc.toml"), &settings(&imported))? {
        imported.settings.iter().for_each(|(key, value)| say(format!("The Doxyfile gives: {key} = {value}")));
    }
    imported.left_out.iter().for_each(|what| say(format!("Left out {what}")));
    let workflows = folder.join(".github").join("workflows");
    let wrote_pages = args.github_pages && create(&workflows.join("cudoc.yml"), &pages)?;
    let wrote_diff = args.pull_requests && create(&workflows.join("cudoc-diff.yml"), &pull_requests)?;
    if wrote_pages || wrote_diff {
        if args.cudoc_git.is_none() {
            say(format!(
                "cudoc is not on crates.io: in the workflow, replace {UNSET_URL} with the URL of its git repository."
            ));
        }
        say(format!("The workflow is pinned to `{}`, which must be a tag or a commit there.", args.cudoc_ref));
    }
    if wrote_pages {
        say(match &args.pages_folder {
            Some(folder) => {
                format!("It writes `{folder}` on the branch `{}`, and leaves the rest alone.", args.pages_branch)
            }
            None => "In the repository's settings, under Pages, set the source to GitHub Actions. That replaces any \
                     Pages site that it has; --pages-folder adds to one instead."
                .into(),
        });
    }
    Ok(())
}

/// The starter, with each imported setting in place of its example.
fn settings(imported: &Imported) -> String {
    let line = |line: &str| {
        let key = line.strip_prefix("# ").and_then(|example| example.split_once(" = ")).map_or("", |split| split.0);
        imported.settings.get(key).map_or(format!("{line}\n"), |value| format!("{key} = {value}\n"))
    };
    include_str!("starter/cudoc.toml").lines().map(line).collect()
}

/// What goes into a workflow must mean nothing to YAML or a shell.
fn checked<'t>(text: &'t str, is_right: bool, what: &str, hint: &str) -> Result<&'t str, Failure> {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._~:/@%".contains(c))
        && !text.contains("..");
    (is_plain && is_right)
        .then_some(text)
        .ok_or_else(|| Failure::new(format!("`{text}` is not {what}"), hint).wrong_call())
}

fn plain<'t>(text: &'t str, what: &str) -> Result<&'t str, Failure> {
    checked(text, true, what, "use only letters, digits, `-`, `_`, `.` and `/`")
}

/// The steps of a workflow that end with cudoc's action.
fn install_steps(args: &Init) -> Result<String, Failure> {
    let url = args.cudoc_git.as_deref().map_or(Ok(UNSET_URL), |url| {
        checked(url, url.contains("://"), "a git URL", "write it as https://HOST/OWNER/cudoc")
    })?;
    let version = plain(&args.cudoc_ref, "a tag or a commit")?;
    Ok(match url.strip_prefix("https://github.com/") {
        Some(repository) => {
            format!("      - uses: {}/{ACTION}@{version}", repository.trim_end_matches('/').trim_end_matches(".git"))
        }
        None => include_str!("starter/fetch.yml").trim_end().replace("@URL@", url).replace("@VERSION@", version),
    })
}

fn pages_workflow(args: &Init) -> Result<String, Failure> {
    Ok(match &args.pages_folder {
        Some(folder) => include_str!("starter/subfolder.yml")
            .replace("@FOLDER@", plain(folder, "a folder of a site")?)
            .replace("@BRANCH@", plain(&args.pages_branch, "a branch")?),
        None => include_str!("starter/workflow.yml").to_owned(),
    })
}

/// Writes a file unless it is there already. Returns whether it did.
fn create(path: &Path, text: &str) -> Result<bool, Failure> {
    let fault = |error| {
        Failure::new(format!("cannot write {}: {error}", path.display()), "check that the folder can be written")
    };
    let is_new = path.symlink_metadata().is_err();
    if is_new {
        super::save::create(path, text.as_bytes()).map_err(fault)?;
    }
    say(if is_new { format!("Wrote {}", path.display()) } else { format!("Kept {}, which exists", path.display()) });
    Ok(is_new)
}
