//! `cudoc init`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use super::report::say;
use crate::config::Failure;

const UNSET_URL: &str = "FILL-IN-THE-GIT-URL-OF-CUDOC";

pub fn init(folder: &Path, github_pages: bool, cudoc_git: Option<&str>) -> Result<(), Failure> {
    if !folder.is_dir() {
        return Err(Failure::new(
            format!("{} is not a folder", folder.display()),
            "give the top folder of the repository",
        ));
    }
    let is_plain =
        |url: &str| url.contains("://") && url.chars().all(|c| c.is_ascii_alphanumeric() || "+-._~:/@%".contains(c));
    if let Some(url) = cudoc_git.filter(|url| !is_plain(url)) {
        return Err(Failure::new(
            format!("`{url}` is not a git URL that cargo takes"),
            "write it as https://HOST/OWNER/cudoc",
        )
        .wrong_call());
    }
    create(&folder.join("cudoc.toml"), include_str!("starter/cudoc.toml"))?;
    let workflow = include_str!("starter/workflow.yml").replace("@URL@", cudoc_git.unwrap_or(UNSET_URL));
    if github_pages && create(&folder.join(".github").join("workflows").join("cudoc.yml"), &workflow)? {
        if cudoc_git.is_none() {
            say(format!(
                "cudoc is not on crates.io: in the workflow, replace {UNSET_URL} with the URL of its git repository."
            ));
        }
        say("In the repository's settings, under Pages, set the source to GitHub Actions.");
    }
    Ok(())
}

/// Writes a file unless it is there already. Returns whether it did.
fn create(path: &Path, text: &str) -> Result<bool, Failure> {
    let fault = |error| {
        Failure::new(format!("cannot write {}: {error}", path.display()), "check that the folder can be written")
    };
    path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(fault)?;
    let is_new = match std::fs::File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
        file => file.and_then(|mut file| file.write_all(text.as_bytes())).map(|()| true).map_err(fault)?,
    };
    say(if is_new { format!("Wrote {}", path.display()) } else { format!("Kept {}, which exists", path.display()) });
    Ok(is_new)
}
