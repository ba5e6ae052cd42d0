//! Finds and reads the files that hold settings.

use std::path::{Path, PathBuf};

use super::read_text;
use crate::config::{self, Config, Failure, FileFlags, SearchPath};

/// The folder that `path` names, or the one that holds it.
pub fn root_of(path: &Path) -> Result<PathBuf, Failure> {
    let real = path.canonicalize().map_err(|error| {
        Failure::new(format!("cannot read {}: {error}", path.display()), "give the folder or file that holds the CUDA")
    })?;
    Ok(if real.is_dir() { real } else { real.parent().map(Path::to_owned).unwrap_or_default() })
}

/// The root's `cudoc.toml`, with every path made absolute. `database` replaces its `compile-commands`.
pub fn load_config(root: &Path, database: Option<&Path>) -> Result<Config, Failure> {
    let path = root.join("cudoc.toml");
    let mut config = Config::default();
    if path.exists() {
        let text = read_text(&path)
            .map_err(|error| Failure::new(format!("cannot read cudoc.toml: {error}"), "it must be a text file"))?;
        config = config::from_toml(&text).map_err(|fault| fault.failure.at(format!("cudoc.toml:{}", fault.line)))?;
        config.text = text;
    }
    let from_root = |path: &PathBuf| root.join(path.to_string_lossy().replace('\\', "/"));
    config.include_dirs = config.include_dirs.iter().map(from_root).collect();
    config.theme = config.theme.as_ref().map(from_root);
    if let Some(path) = database.map(Path::to_owned).or(config.compile_commands.as_ref().map(from_root)) {
        add_database(&mut config, &if path.is_dir() { path.join("compile_commands.json") } else { path })?;
    }
    Ok(config)
}

/// The settings for a copy of the folder `from` that lies at `to`. What the copy lacks is still found where it was.
pub fn moved_config(config: &Config, from: &Path, to: &Path) -> Config {
    let moved = |path: &PathBuf| {
        let copy = path.canonicalize().ok().and_then(|real| Some(to.join(real.strip_prefix(from).ok()?)));
        copy.filter(|copy| copy.exists()).unwrap_or_else(|| path.clone())
    };
    let all = |paths: &[PathBuf]| paths.iter().map(moved).collect();
    let file_flags = config.file_flags.iter().map(|(file, flags)| {
        let search = SearchPath { quoted: all(&flags.search.quoted), any: all(&flags.search.any) };
        (moved(file), FileFlags { directory: moved(&flags.directory), search, ..flags.clone() })
    });
    Config {
        include_dirs: all(&config.include_dirs),
        common_dirs: all(&config.common_dirs),
        file_flags: file_flags.collect(),
        ..config.clone()
    }
}

fn add_database(config: &mut Config, path: &Path) -> Result<(), Failure> {
    let fault = |error: &dyn std::fmt::Display| {
        Failure::new(
            format!("cannot read {}: {error}", path.display()),
            "give a compile_commands.json, as CMake writes",
        )
    };
    let json = read_text(path).map_err(|error| fault(&error))?;
    let folder = path.parent().unwrap_or(Path::new(""));
    for (file, flags) in config::flags_by_file(&json, folder, read_text).map_err(|error| fault(&error))? {
        config.file_flags.entry(file.canonicalize().unwrap_or(file)).or_insert(flags);
    }
    let mut searches = config.file_flags.values().map(|flags| &flags.search.any);
    config.common_dirs = searches.next().cloned().unwrap_or_default();
    for folders in searches {
        config.common_dirs.retain(|folder| folders.contains(folder));
    }
    Ok(())
}
