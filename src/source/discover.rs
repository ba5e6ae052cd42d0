//! Finds the files of a tree and reads them.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use super::entry::{GUIDES, is_wanted, product_of, read_listed, relative};
use super::headers::add_included;
use super::included::add_by_name;
use super::walk::{self, Hidden, Listing};
use super::{Diagnostic, File, Sources, read_text, root_of};
use crate::config::{Config, Failure, Lint};

/// Marks a folder that holds a site of cudoc's, in which are copies of the tree's images.
pub const MANIFEST: &str = ".cudoc-manifest";

/// Reads the folder or file at `path`, with the headers that it includes through `-I`.
pub fn load(path: &Path, config: &Config) -> Result<(Sources, Vec<Diagnostic>), Failure> {
    let (sources, diagnostics) = load_any(path, config)?;
    if !sources.files.iter().skip(1).any(has_cuda) {
        let hint = match diagnostics.first() {
            Some(first) => format!("{}: {}", first.file, first.message),
            None => {
                "cudoc looks for .cu and .cuh files, and __global__ in C++ or Python, that git does not ignore".into()
            }
        };
        return Err(Failure::new(format!("no CUDA source in {}", path.display()), hint));
    }
    Ok((sources, diagnostics))
}

/// The same, whether or not there is any CUDA.
pub fn load_any(path: &Path, config: &Config) -> Result<(Sources, Vec<Diagnostic>), Failure> {
    let root = root_of(path)?;
    let Listing { paths, links, faults: mut diagnostics, .. } = find(path, &root, config)?;
    let (wanted, others): (Vec<PathBuf>, Vec<PathBuf>) =
        paths.into_iter().partition(|found| is_wanted(found) || path.is_file());
    let (mut code, mut guides) = (Vec::new(), Vec::new());
    for file in wanted.into_par_iter().filter_map(|path| read_listed(&root, path)).collect::<Vec<_>>() {
        match file {
            Ok(file) if GUIDES.contains(&file.ending().as_str()) => guides.push(file),
            Ok(file) => code.push(file),
            Err(diagnostic) => diagnostics.push(diagnostic),
        }
    }
    settle_templates(&mut code);
    diagnostics.extend(add_by_name(&mut code, &root, others));
    diagnostics.extend(code.iter().chain(&guides).filter_map(not_utf8));
    for (link, target) in &links {
        add_link(&mut code, link, target);
    }
    diagnostics.extend(code.iter().flat_map(|file| unread_options(file, config)));
    add_included(&mut code, &root, path.is_file(), config);
    code.sort_by(|a, b| (a.outside, &a.path).cmp(&(b.outside, &b.path)));
    guides.sort_by(|a, b| a.path.cmp(&b.path));
    Ok((Sources { exclude: config.exclude.clone(), ..Sources::new(root, code, guides) }, diagnostics))
}

/// A template stands in for the file that the build makes of it, unless that lies beside it already.
fn settle_templates(code: &mut Vec<File>) {
    let paths: FxHashSet<String> = code.iter().map(|file| file.path.clone()).collect();
    code.retain_mut(|file| {
        let Some(product) = product_of(&file.path) else { return true };
        if !file.on_disk.with_extension("").exists() {
            file.links.push(product.to_owned());
        }
        !paths.contains(product)
    });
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
    let Listing { paths: mut files, mut folders, .. } = find(path, &root, config).unwrap_or_default();
    files.retain(|file| is_wanted(file));
    files.push(root.join("cudoc.toml"));
    for entry in config.theme.iter().flat_map(WalkDir::new).flatten() {
        if entry.file_type().is_dir() { folders.push(entry.into_path()) } else { files.push(entry.into_path()) }
    }
    (files, folders)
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

fn find(path: &Path, root: &Path, config: &Config) -> Result<Listing, Failure> {
    if path.is_file() {
        return Ok(Listing { paths: path.canonicalize().into_iter().collect(), ..Listing::default() });
    }
    let mut listing = walk::list(root, &config.exclude, Hidden::Skipped)?;
    // A site's own Markdown is no guide.
    let is_generated = |path: &Path| {
        path.ancestors().any(|folder| folder.ends_with("kernel") && folder.with_file_name(MANIFEST).exists())
    };
    listing.paths.retain(|path| !is_generated(path));
    Ok(listing)
}
