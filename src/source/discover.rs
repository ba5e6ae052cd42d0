//! Finds the files of a tree and reads them.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::entry::{GUIDES, is_wanted, read, relative, unreadable};
use super::headers::add_included;
use super::{Diagnostic, File, Sources, read_text, root_of};
use crate::config::{Config, Failure, Lint};

/// Marks a folder that holds a site of cudoc's, in which are copies of the tree's images.
pub const MANIFEST: &str = ".cudoc-manifest";

/// What the walk of a tree finds.
#[derive(Default)]
struct Listing {
    paths: Vec<PathBuf>,
    /// Those that were looked into.
    folders: Vec<PathBuf>,
    /// Each symbolic link that stays inside the tree, and what it leads to, both relative to the root.
    links: Vec<(String, String)>,
}

/// Reads the folder or file at `path`, with the headers that it includes through `-I`.
pub fn load(path: &Path, config: &Config) -> Result<(Sources, Vec<Diagnostic>), Failure> {
    let (sources, diagnostics) = load_any(path, config)?;
    if !sources.files.iter().skip(1).any(has_cuda) {
        let hint = match diagnostics.first() {
            Some(first) => format!("{}: {}", first.file, first.message),
            None => "cudoc looks for .cu and .cuh files, and C++ with __global__, that .gitignore lets through".into(),
        };
        return Err(Failure::new(format!("no CUDA source in {}", path.display()), hint));
    }
    Ok((sources, diagnostics))
}

/// The same, whether or not there is any CUDA.
pub fn load_any(path: &Path, config: &Config) -> Result<(Sources, Vec<Diagnostic>), Failure> {
    let root = root_of(path)?;
    let mut diagnostics = Vec::new();
    let Listing { paths, links, .. } = find(path, &root, config, is_wanted, &mut diagnostics)?;
    let (mut code, mut guides) = (Vec::new(), Vec::new());
    for file in paths.into_par_iter().map(|path| read(relative(&root, &path), path, false)).collect::<Vec<_>>() {
        match file {
            Ok(file) if GUIDES.contains(&file.ending().as_str()) => guides.push(file),
            Ok(file) => code.push(file),
            Err(diagnostic) => diagnostics.push(diagnostic),
        }
    }
    diagnostics.extend(code.iter().chain(&guides).filter_map(not_utf8));
    for (link, target) in &links {
        add_link(&mut code, link, target);
    }
    diagnostics.extend(code.iter().flat_map(|file| unread_options(file, config)));
    add_included(&mut code, &root, path.is_file(), config);
    code.sort_by(|a, b| (a.outside, &a.path).cmp(&(b.outside, &b.path)));
    guides.sort_by(|a, b| a.path.cmp(&b.path));
    Ok((Sources::new(root, code, guides), diagnostics))
}

/// Gives each file at or under `target` its path through `link`. It is still read and documented once.
fn add_link(code: &mut [File], link: &str, target: &str) {
    for file in code {
        let rest = if target.is_empty() { Some(file.path.as_str()) } else { file.path.strip_prefix(target) };
        let rest = rest.filter(|rest| target.is_empty() || rest.is_empty() || rest.starts_with('/'));
        file.links.extend(rest.and_then(|rest| super::join_path(link, rest)));
    }
}

fn unread_options(file: &File, config: &Config) -> Vec<Diagnostic> {
    let fault = |name: &String| {
        let message = format!("the options file `{}` of this file's command cannot be read", file_name(name));
        let hint = "its -I and -D flags are missing; configure the build again, or give them to cudoc";
        Diagnostic::new(Lint::UncertainInclude, &file.path, 1, message, hint)
    };
    config.file_flags.get(&file.on_disk).iter().flat_map(|flags| &flags.unread).map(fault).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn not_utf8(file: &File) -> Option<Diagnostic> {
    let line = file.line(file.text.find(char::REPLACEMENT_CHARACTER)? as u32);
    let message = "some characters are lost, because this file is not UTF-8 or once was not";
    Some(Diagnostic::new(Lint::NotUtf8, &file.path, line, message, "save it as UTF-8"))
}

/// The files that a build finds by looking into folders, with its settings; and those folders.
pub(super) fn listed(path: &Path, config: &Config) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let Ok(root) = root_of(path) else { return Default::default() };
    let Listing { paths: mut files, mut folders, .. } =
        find(path, &root, config, is_wanted, &mut Vec::new()).unwrap_or_default();
    files.push(root.join("cudoc.toml"));
    for entry in config.theme.iter().flat_map(WalkDir::new).flatten() {
        if entry.file_type().is_dir() { folders.push(entry.into_path()) } else { files.push(entry.into_path()) }
    }
    (files, folders)
}

impl Sources {
    /// The path of every image in the tree.
    pub fn image_paths(&self, config: &Config) -> Vec<String> {
        let found = find(&self.root, &self.root, config, super::image::is_image, &mut Vec::new()).unwrap_or_default();
        let is_copy = |path: &&PathBuf| {
            let mut folders = path.ancestors().take_while(|folder| *folder != self.root);
            folders.any(|folder| folder.ends_with("image") && folder.with_file_name(MANIFEST).exists())
        };
        found.paths.iter().filter(|path| !is_copy(path)).map(|path| relative(&self.root, path)).collect()
    }
}

/// The files of a theme's folder, by relative path.
pub fn read_theme(folder: &Path) -> Result<Vec<(String, Vec<u8>)>, Failure> {
    let fault = |error: &dyn std::fmt::Display| {
        Failure::new(format!("cannot read the theme: {error}"), "`theme` in cudoc.toml must name a folder")
    };
    let entries = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| fault(&error))?;
    let read = |path: &Path| {
        let is_template = path.extension().is_some_and(|ending| ending == "html");
        let bytes = if is_template { read_text(path).map(String::into_bytes) } else { std::fs::read(path) };
        Ok((relative(folder, path), bytes.map_err(|error| fault(&error))?))
    };
    entries.iter().filter(|entry| entry.file_type().is_file()).map(|entry| read(entry.path())).collect()
}

fn has_cuda(file: &File) -> bool {
    matches!(file.ending().as_str(), "cu" | "cuh")
        || ["__global__", "__device__"].iter().any(|word| file.text.contains(word))
}

fn find(
    path: &Path,
    root: &Path,
    config: &Config,
    is_wanted: fn(&Path) -> bool,
    faults: &mut Vec<Diagnostic>,
) -> Result<Listing, Failure> {
    if path.is_file() {
        return Ok(Listing { paths: path.canonicalize().into_iter().collect(), ..Listing::default() });
    }
    let excluded = patterns(root, config.exclude.iter().map(String::as_str)).map_err(|error| {
        Failure::new(format!("cudoc.toml: `exclude`: {error}"), "write each pattern as in a .gitignore")
    })?;
    let mut rules: Vec<(usize, Gitignore)> = Vec::new();
    let mut found = Listing::default();
    // Links are only noted: what they reach is either found under its own name, or outside the tree.
    let mut entries = WalkDir::new(root).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let place = relative(root, error.path().unwrap_or(root));
                faults.extend(error.into_io_error().map(|error| unreadable(&place, &error)));
                continue;
            }
        };
        let (path, is_dir) = (entry.path(), entry.file_type().is_dir());
        rules.retain(|(depth, _)| *depth < entry.depth());
        let verdict = rules.iter().rev().map(|(_, rule)| rule.matched(path, is_dir)).find(|found| !found.is_none());
        let skipped = entry.file_name().to_string_lossy().starts_with('.')
            || verdict.is_some_and(|found| found.is_ignore())
            || excluded.matched(path, is_dir).is_ignore();
        match (skipped && entry.depth() > 0, is_dir) {
            (true, true) => entries.skip_current_dir(),
            (false, true) => {
                rules.extend(gitignore(path).map(|rule| (entry.depth(), rule)));
                found.folders.push(entry.into_path());
            }
            (false, false) if entry.file_type().is_file() && is_wanted(path) => found.paths.push(entry.into_path()),
            (false, false) if entry.path_is_symlink() => {
                let target = path.canonicalize().ok().filter(|target| target.starts_with(root));
                found.links.extend(target.map(|target| (relative(root, path), relative(root, &target))));
            }
            _ => {}
        }
    }
    Ok(found)
}

fn patterns<'a>(folder: &Path, lines: impl Iterator<Item = &'a str>) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        builder.add_line(None, line)?;
    }
    builder.build()
}

fn gitignore(folder: &Path) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in read_text(&folder.join(".gitignore")).ok()?.lines() {
        // Git passes over a pattern that it cannot read, and keeps the others.
        builder.add_line(None, line).ok();
    }
    builder.build().ok()
}
