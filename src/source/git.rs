//! Asks git about a repository. Nothing that is asked writes to it, or runs a program that it names.

use std::io;
use std::path::Path;
use std::process::Command;

/// On Windows a canonical path starts with `\\?\`, which git's `-C` does not take and `current_dir` removes.
pub(super) fn git_in(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).args(["-c", "core.fsmonitor=false"]);
    // A hook has these set for the top of its own repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

pub(super) fn git(folder: &Path, args: &[&str]) -> io::Result<String> {
    let output = git_in(folder).args(args).output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(said.lines().next().unwrap_or("git failed").trim_start_matches("fatal: ")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
