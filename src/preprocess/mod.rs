//! Text in, tokens that remember where they came from out.
//!
//! Each file is expanded once, with the macros of the first unit that includes it. Headers are never pasted in:
//! a [`Unit`] only records which branches of which files it sees.

mod condition;
mod expand;
mod include;
mod scan;
mod token;
mod walk;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use expand::MacroUse;
pub use scan::{Include, Macro, conjunction};
pub use token::{Kind, Token, character, integer, lex, spell, tokens};

use crate::config::Config;
use crate::source::{Diagnostic, File, FileId, Sources, Span, contain_panic};
use scan::Scanned;
use walk::{Tree, Walk};

/// A file, or a branch of a conditional in one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegionId(u32);

/// An index into [`Preprocessed::units`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct UnitId(pub u32);

/// A translation unit: a file that nothing includes, and what it sees.
pub struct Unit {
    pub root: FileId,
    live: FixedBitSet,
    /// The files that it includes in any configuration.
    reached: FixedBitSet,
}

impl Unit {
    pub fn compiles(&self, region: RegionId) -> bool {
        self.live.contains(region.0 as usize)
    }

    pub fn reaches(&self, file: FileId) -> bool {
        self.reached.contains(file.index())
    }
}

/// The tokens of one configuration.
#[derive(Default)]
pub struct Stream {
    pub tokens: Vec<Token>,
    pub asides: Vec<Aside>,
}

/// A branch that was not taken, which would stand before the token `at`.
pub struct Aside {
    pub at: usize,
    pub stream: Stream,
}

#[derive(Default)]
struct Expanded {
    stream: Stream,
    uses: Vec<MacroUse>,
}

/// What the preprocessor learnt about one file.
pub struct FileFacts {
    /// The unit in which it was expanded.
    pub unit: UnitId,
    pub comments: Vec<Span>,
    pub macros: Vec<Macro>,
    pub includes: Vec<Include>,
    /// In the order of the text.
    pub uses: Vec<MacroUse>,
}

pub struct Preprocessed {
    pub files: Vec<FileFacts>,
    pub units: Vec<Unit>,
    /// Each region's parent and its own condition.
    regions: Vec<(Option<RegionId>, Option<String>)>,
}

impl Preprocessed {
    pub fn unit(&self, id: UnitId) -> &Unit {
        &self.units[id.0 as usize]
    }

    /// The macro whose invocation starts where `span` does.
    pub fn invocation(&self, span: Span) -> Option<&MacroUse> {
        let uses = &self.files[span.file.index()].uses;
        uses.get(uses.partition_point(|used| used.at.start < span.start)).filter(|used| used.at.start == span.start)
    }

    /// A region and those around it, innermost first.
    pub fn nesting(&self, region: RegionId) -> impl Iterator<Item = RegionId> {
        std::iter::successors(Some(region), |region| self.regions[region.0 as usize].0)
    }

    /// The `#if` conditions around a region, as one expression.
    pub fn condition(&self, region: RegionId) -> Option<String> {
        let mut parts: Vec<String> =
            self.nesting(region).filter_map(|id| self.regions[id.0 as usize].1.clone()).collect();
        parts.reverse();
        (!parts.is_empty()).then(|| conjunction(parts))
    }
}

/// Expands every file. The streams are by file.
pub fn preprocess(
    sources: &Sources,
    config: &Config,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Preprocessed, Vec<Stream>) {
    let finder = include::Finder::new(sources, &config.include_dirs);
    let ids: Vec<FileId> = sources.ids().collect();
    let scanned: Vec<Scanned> = ids.par_iter().map(|&id| scan_file(sources, id, &finder)).collect();
    let too_deep = scanned.iter().filter_map(|file| file.too_deep);
    diagnostics.extend(too_deep.map(|at| Diagnostic::limit(sources, at, "conditionals went over the nesting limit")));
    let mut first_region = vec![0];
    for file in &scanned {
        first_region.push(first_region[first_region.len() - 1] + file.regions.len() as u32);
    }
    let tree = Tree { sources, scanned: &scanned, first_region: &first_region, finder: &finder };

    let (device, flags) = (defines(&["__CUDACC__", "__NVCC__", "__CUDA_ARCH__=800"]), defines(&config.defines));
    let walk = |root: FileId, owned: FxHashMap<FileId, bool>| {
        let own = defines(config.file_defines.get(&sources.file(root).on_disk).map_or(&[][..], Vec::as_slice));
        let given = &[&device, &own, &flags][usize::from(is_host_only(sources.file(root)))..];
        contain_panic(sources, Span { file: root, start: 0, end: 0 }, || {
            let walk = Walk::run(&tree, root, given, &device.macros[0], owned);
            (walk.unit, walk.expanded, walk.diagnostics)
        })
    };
    let units = find_units(&tree, |root| walk(root, FxHashMap::default()).map(|walked| walked.0), diagnostics);

    let mut owned = vec![FxHashMap::default(); units.len()];
    let mut owners = Vec::new();
    for &id in &ids {
        let live = units.iter().position(|unit| unit.compiles(RegionId(first_region[id.index()])));
        let owner = live.or_else(|| units.iter().position(|unit| unit.reaches(id))).unwrap_or(0);
        owned[owner].insert(id, live.is_some());
        owners.push(UnitId(owner as u32));
    }
    let mut expanded: Vec<Expanded> = ids.iter().map(|_| Expanded::default()).collect();
    for walked in units.par_iter().zip(owned).map(|(unit, owned)| walk(unit.root, owned)).collect::<Vec<_>>() {
        match walked {
            Ok((_, files, faults)) => {
                files.into_iter().for_each(|(id, file)| expanded[id.index()] = file);
                diagnostics.extend(faults);
            }
            Err(fault) => diagnostics.push(fault),
        }
    }

    let mut result = Preprocessed { files: Vec::new(), units, regions: Vec::new() };
    let mut streams = Vec::new();
    for ((file, Expanded { stream, mut uses }), unit) in scanned.into_iter().zip(expanded).zip(owners) {
        let first = result.regions.len() as u32;
        let global = |region: scan::Region| (region.parent.map(|local| RegionId(first + local)), region.condition);
        result.regions.extend(file.regions.into_iter().map(global));
        uses.sort_by_key(|used| used.at.start);
        result.files.push(FileFacts {
            unit,
            comments: file.comments,
            macros: file.macros,
            includes: file.includes,
            uses,
        });
        streams.push(stream);
    }
    (result, streams)
}

fn scan_file(sources: &Sources, id: FileId, finder: &include::Finder) -> Scanned {
    let mut scanned = scan::scan(id, &sources.file(id).text);
    for include in &mut scanned.includes {
        include.target = finder.find(id, &include.name, include.angled);
    }
    scanned
}

/// `-D` flags as macros.
fn defines(flags: &[impl AsRef<str>]) -> Scanned {
    let line = |flag: &str| {
        let (name, value) = flag.split_once('=').unwrap_or((flag, "1"));
        format!("#define {name} {value}\n")
    };
    scan::scan(FileId::PRELUDE, &flags.iter().map(|flag| line(flag.as_ref())).collect::<String>())
}

fn is_host_only(file: &File) -> bool {
    file.is_compiled() && file.ending() != "cu" && !file.text.contains("__global__") && !file.text.contains("<<<")
}

/// The units, CUDA first: compiled files that nothing includes, then whatever those do not reach.
fn find_units(
    tree: &Tree,
    walk: impl Fn(FileId) -> Result<Unit, Diagnostic> + Sync,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    let mut left: Vec<FileId> = tree.sources.ids().skip(1).collect();
    while let Some(&first) = left.first() {
        let mut included = FixedBitSet::with_capacity(tree.scanned.len());
        for &id in &left {
            let targets = tree.scanned[id.index()].includes.iter().filter_map(|include| include.target);
            included.extend(targets.filter(|&target| target != id).map(FileId::index));
        }
        let mut roots: Vec<FileId> = left.iter().copied().filter(|id| !included.contains(id.index())).collect();
        if roots.is_empty() {
            roots.push(first);
        }
        let mut done: FixedBitSet = roots.iter().map(|id| id.index()).collect();
        for unit in roots.into_par_iter().map(&walk).collect::<Vec<_>>() {
            match unit {
                Ok(unit) => {
                    done.union_with(&unit.reached);
                    units.push(unit);
                }
                Err(fault) => diagnostics.push(fault),
            }
        }
        left.retain(|id| !done.contains(id.index()));
    }
    // Shallow programs come first: they are the product, where deeper ones tend to be tests and experiments.
    units.sort_by_cached_key(|unit| {
        let root = tree.sources.file(unit.root);
        (!root.is_compiled(), is_host_only(root), root.path.matches('/').count(), unit.root)
    });
    units
}
