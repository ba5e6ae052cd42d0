//! What each unit starts from: the macros, search path and forced headers of its command line.

use rustc_hash::FxHashMap;

use super::include::{Finder, Search};
use super::scan::{Scanned, scan};
use crate::config::{Config, MacroFlag, SearchPath};
use crate::source::{File, FileId, Sources};

const DEVICE: [&str; 4] = ["__CUDACC__", "__NVCC__", "__CUDA_ARCH__=800", "__CUDA_ARCH_LIST__=__CUDA_ARCH__"];

/// How one unit is compiled.
pub(super) struct Flags<'c> {
    /// The `-D` and `-U` flags, as directives.
    pub macros: Scanned,
    pub search: &'c Search,
    pub forced: Vec<FileId>,
}

/// The command lines of all units. Those with one search path share what it finds.
pub(super) struct Commands<'c> {
    sources: &'c Sources,
    config: &'c Config,
    searches: Vec<Search>,
    /// By file, an index into `searches`.
    search_of: Vec<usize>,
}

impl<'c> Commands<'c> {
    pub fn new(sources: &'c Sources, config: &'c Config) -> Self {
        let (mut searches, mut known) = (Vec::new(), FxHashMap::<SearchPath, usize>::default());
        let place = |file: &File| {
            *known.entry(config.search_path(&file.on_disk)).or_insert_with_key(|path| {
                searches.push(Search::new(path.clone()));
                searches.len() - 1
            })
        };
        let search_of = sources.files.iter().map(place).collect();
        Self { sources, config, searches, search_of }
    }

    pub fn search(&self, root: FileId) -> &Search {
        &self.searches[self.search_of[root.index()]]
    }

    /// The names that the command of some single file defines.
    pub fn macro_names(&self) -> impl Iterator<Item = &str> {
        self.config.file_flags.values().flat_map(|flags| &flags.macros).filter_map(|flag| match flag {
            MacroFlag::Define(text) => text.split(['=', '(']).next(),
            MacroFlag::Undefine(_) => None,
        })
    }

    pub fn is_host_only(&self, root: FileId) -> bool {
        let file = self.sources.file(root);
        let is_cuda = || {
            file.ending() == "cu"
                || self.config.file_flags.get(&file.on_disk).is_some_and(|flags| flags.is_cuda)
                || file.text.contains("__global__")
                || file.text.contains("<<<")
        };
        file.is_compiled() && !is_cuda()
    }

    pub fn flags(&self, root: FileId, finder: &Finder) -> Flags<'_> {
        let (own, search) = (self.config.file_flags.get(&self.sources.file(root).on_disk), self.search(root));
        let mut text: String = if self.is_host_only(root) { String::new() } else { DEVICE.map(definition).concat() };
        text.extend(own.iter().flat_map(|own| &own.macros).map(|flag| match flag {
            MacroFlag::Define(text) => definition(text),
            MacroFlag::Undefine(name) => format!("#undef {name}\n"),
        }));
        text.extend(self.config.defines.iter().map(|text| definition(text)));
        let forced = own.iter().flat_map(|own| own.forced.iter().map(|name| (name, &own.directory)));
        let forced = forced.filter_map(|(name, directory)| finder.find_forced(name, directory, search)).collect();
        Flags { macros: scan(FileId::PRELUDE, &text, &[]), search, forced }
    }
}

/// `NAME` or `NAME=VALUE` as a directive.
fn definition(flag: &str) -> String {
    let (name, value) = flag.split_once('=').unwrap_or((flag, "1"));
    format!("#define {name} {value}\n")
}
