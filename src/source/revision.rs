//! Copies the code of a git revision into a temporary folder. Git is only asked for objects, so the work tree, the
//! index and the references stay as they are, and no hook or filter runs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::entry::is_wanted;
use crate::config::Failure;

const LINK_MODE: &str = "120000";
const SUBMODULE_MODE: &str = "160000";

pub struct Revision {
    /// The top of the work tree.
    pub top: PathBuf,
    /// What stands for that.
    pub copy: PathBuf,
    _folder: TempDir,
}

/// One line of `git ls-tree`.
struct Entry<'e> {
    mode: &'e str,
    object: &'e str,
    path: &'e Path,
}

impl Revision {
    /// The revision `name` of the repository that holds `folder`.
    pub fn read(folder: &Path, name: &str) -> Result<Self, Failure> {
        let wrong = |why: &dyn std::fmt::Display| {
            let hint = "give a folder, or a commit, branch or tag; a shallow clone must fetch it first";
            Failure::new(format!("`{name}` is not a folder, and cannot be read as a revision: {why}"), hint)
        };
        let top = git(folder, &["rev-parse", "--show-toplevel"]).map_err(|error| wrong(&error))?;
        let top = Path::new(top.trim_end_matches('\n')).canonicalize().map_err(|error| wrong(&error))?;
        let commit = git(&top, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
            .map_err(|_| wrong(&"git does not know it"))?;
        let folder = tempfile::Builder::new().prefix("cudoc-base-").tempdir().map_err(|error| wrong(&error))?;
        let copy = folder.path().canonicalize().map_err(|error| wrong(&error))?;
        let mut links = Vec::new();
        copy_commit(&top, commit.trim(), &copy, &mut links).map_err(|error| wrong(&error))?;
        // Links come last, so that nothing is written through one.
        for (path, target) in links {
            make_link(&target, &path).ok();
        }
        Ok(Self { top, copy, _folder: folder })
    }
}

/// On Windows a canonical path starts with `\\?\`, which git's `-C` does not take and `current_dir` removes.
fn git_in(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder);
    command
}

fn git(folder: &Path, args: &[&str]) -> io::Result<String> {
    let output = git_in(folder).args(args).output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(said.lines().next().unwrap_or("git failed").trim_start_matches("fatal: ")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn entry(line: &str) -> Option<Entry<'_>> {
    let (about, path) = line.split_once('\t')?;
    let [mode, _, object] = about.split(' ').collect::<Vec<_>>()[..] else { return None };
    let path = Path::new(path);
    path.components().all(|part| matches!(part, Component::Normal(_))).then_some(Entry { mode, object, path })
}

/// Writes the files, with those of the submodules that are checked out, and notes each link and its target.
fn copy_commit(repository: &Path, commit: &str, to: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> io::Result<()> {
    let listing = git(repository, &["ls-tree", "-r", "-z", "--full-tree", commit])?;
    let (submodules, mut files): (Vec<Entry>, Vec<Entry>) =
        listing.split('\0').filter_map(entry).partition(|entry| entry.mode == SUBMODULE_MODE);
    files.retain(|file| file.mode == LINK_MODE || is_wanted(file.path) || file.path.ends_with(".gitignore"));
    each_object(repository, &files, |file, bytes| {
        let path = to.join(file.path);
        std::fs::create_dir_all(path.parent().unwrap_or(to))?;
        if file.mode == LINK_MODE {
            links.push((path, String::from_utf8_lossy(bytes).as_ref().into()));
            return Ok(());
        }
        std::fs::write(path, bytes)
    })?;
    for submodule in submodules.iter().filter(|own| repository.join(own.path).join(".git").exists()) {
        copy_commit(&repository.join(submodule.path), submodule.object, &to.join(submodule.path), links)
            .map_err(|error| io::Error::other(format!("in the submodule {}: {error}", submodule.path.display())))?;
    }
    Ok(())
}

/// Asks one `git cat-file` for each file in turn.
fn each_object(
    repository: &Path,
    files: &[Entry],
    mut take: impl FnMut(&Entry, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut child =
        git_in(repository).args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut questions, answers) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let mut answers = BufReader::new(answers);
    let outcome = files.iter().try_for_each(move |file| {
        let mut header = String::new();
        writeln!(questions, "{}", file.object)?;
        answers.read_line(&mut header)?;
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse::<usize>().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git lacks {}", file.path.display())))?;
        // A line break follows the contents.
        let mut bytes = vec![0; size + 1];
        answers.read_exact(&mut bytes)?;
        take(file, &bytes[..size])
    });
    child.wait().and(outcome)
}

#[cfg(unix)]
fn make_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Git for Windows checks a link out as a plain file, unless it is told otherwise.
#[cfg(not(unix))]
fn make_link(target: &Path, path: &Path) -> io::Result<()> {
    std::fs::write(path, target.as_os_str().as_encoded_bytes())
}
