//! Text in, tokens that remember where they came from out.
//!
//! Each file is expanded once, with the macros of the first unit that includes it. Headers are never pasted in:
//! a [`Unit`] only records which branches of which files it sees.

mod condition;
mod expand;
mod flags;
mod header;
mod include;
mod output;
mod programs;
mod scan;
mod system;
mod token;
mod walk;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use expand::MacroUse;
pub use output::opens_namespace;
pub use programs::Programs;
pub use scan::{Include, Macro, conjunction};
pub use token::{Kind, Token, integer, lex, spell, tokens};

use crate::config::Config;
use crate::source::{Diagnostic, FileId, Sources, Span, contain_panic};
use flags::Commands;
use include::Finder;
use scan::{Operand, Scanned};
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
    /// Those of them that it came to through an include that may mean another file.
    guessed: FixedBitSet,
}

impl Unit {
    pub fn compiles(&self, region: RegionId) -> bool {
        self.live.contains(region.0 as usize)
    }

    pub fn reaches(&self, file: FileId) -> bool {
        self.reached.contains(file.index())
    }

    pub fn guesses(&self, file: FileId) -> bool {
        self.guessed.contains(file.index())
    }
}

/// The tokens of one configuration.
#[derive(Default)]
pub struct Stream {
    pub tokens: Vec<Token>,
    pub asides: Vec<Aside>,
    /// Where the parser has balanced its brackets, in order.
    pub mends: Vec<Mend>,
}

/// A token that was put in or changed, because a bracket is missing.
pub struct Mend {
    pub at: usize,
    pub missing: &'static str,
}

impl Stream {
    /// This stream and every aside within it.
    pub fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.asides.iter().flat_map(|aside| aside.stream.all())).collect()
    }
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
    /// What its includes mean, by position.
    targets: Vec<(usize, Option<FileId>)>,
}

/// What the preprocessor learnt about one file.
pub struct FileFacts {
    /// The unit in which it was expanded.
    pub unit: UnitId,
    pub comments: Vec<Span>,
    /// Its regions, with the text that each takes up.
    regions: Vec<(RegionId, std::ops::Range<u32>)>,
    pub macros: Vec<Macro>,
    pub includes: Vec<Include>,
    /// In the order of the text.
    pub uses: Vec<MacroUse>,
}

pub struct Preprocessed {
    pub files: Vec<FileFacts>,
    pub units: Vec<Unit>,
    pub programs: Programs,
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

    /// The `#if` branches that a place stands in, outermost first: the text of each, and its condition.
    pub fn branches_around(&self, place: Span) -> impl Iterator<Item = (&std::ops::Range<u32>, &str)> {
        let around =
            self.files[place.file.index()].regions.iter().filter(move |(_, extent)| extent.contains(&place.start));
        around.filter_map(|(region, extent)| Some((extent, self.regions[region.0 as usize].1.as_deref()?)))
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
    let ids: Vec<FileId> = sources.ids().collect();
    let mut scanned: Vec<Scanned> = ids.par_iter().map(|&id| scan::scan(id, &sources.file(id).text)).collect();
    let (programs, commands) = (Programs::new(sources, &scanned), Commands::new(sources, config));
    let finder = Finder::new(sources, &programs);
    scanned.par_iter_mut().zip(&ids).for_each(|(file, &id)| find_includes(file, id, &finder, &commands));
    let too_deep = scanned.iter().filter_map(|file| file.too_deep);
    diagnostics.extend(too_deep.map(|at| Diagnostic::limit(sources, at, "conditionals went over the nesting limit")));
    diagnostics.extend(scanned.iter().filter_map(|file| file.unended).map(|at| {
        let (message, hint) =
            ("this conditional has no `#endif`", "add one; until then it runs to the end of the file");
        Diagnostic::at(crate::config::Lint::FileNotParsed, sources, at, message, hint)
    }));
    let mut first_region = vec![0];
    for file in &scanned {
        first_region.push(first_region[first_region.len() - 1] + file.regions.len() as u32);
    }
    let one = &scan::scan(FileId::PRELUDE, "#define ONE 1\n").macros[0];
    let tree =
        Tree { sources, scanned: &scanned, first_region: &first_region, finder: &finder, programs: &programs, one };

    let walk = |root: FileId, owned: FxHashMap<FileId, bool>| {
        contain_panic(sources, Span { file: root, start: 0, end: 0 }, || {
            let flags = commands.flags(root, &finder);
            let walk = Walk::run(&tree, root, &flags, owned);
            (walk.unit, walk.expanded, walk.diagnostics)
        })
    };
    let mut units = find_units(&tree, |root| walk(root, FxHashMap::default()).map(|walked| walked.0), diagnostics);
    // Shallow programs come first: they are the product, where deeper ones tend to be tests and experiments.
    units.sort_by_cached_key(|unit| {
        let root = sources.file(unit.root);
        (!root.is_compiled(), commands.is_host_only(unit.root), root.path.matches('/').count(), unit.root)
    });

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

    let mut result = Preprocessed { files: Vec::new(), units, programs, regions: Vec::new() };
    let mut streams = Vec::new();
    for ((mut file, Expanded { stream, mut uses, targets }), unit) in scanned.into_iter().zip(expanded).zip(owners) {
        let first = result.regions.len() as u32;
        let regions = (first..).map(RegionId).zip(file.regions.iter().map(|region| region.extent.clone())).collect();
        let global = |region: scan::Region| (region.parent.map(|local| RegionId(first + local)), region.condition);
        result.regions.extend(file.regions.into_iter().map(global));
        file.macros.iter_mut().for_each(|definition| definition.region.0 += first);
        targets.into_iter().for_each(|(position, target)| file.includes[position].target = target);
        uses.sort_by_key(|used| used.at.start);
        result.files.push(FileFacts {
            unit,
            regions,
            comments: file.comments,
            macros: file.macros,
            includes: file.includes,
            uses,
        });
        streams.push(stream);
    }
    (result, streams)
}

/// What a file's includes mean if it is compiled by itself. That tells which files are units.
fn find_includes(file: &mut Scanned, id: FileId, finder: &Finder, commands: &Commands) {
    for (position, include) in file.includes.iter_mut().enumerate() {
        if let Operand::Written(header) = &include.operand {
            let found = finder.find_again(id, position, header, commands.search(id));
            include.target = found.filter(|found| found.doubt.is_none()).map(|found| found.file);
        }
    }
}

/// The units: files that nothing includes, then whatever those do not reach.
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
                    done.extend(unit.reached.difference(&unit.guessed));
                    units.push(unit);
                }
                Err(fault) => diagnostics.push(fault),
            }
        }
        left.retain(|id| !done.contains(id.index()));
    }
    units
}
