//! Text in, tokens that remember where they came from out.
//!
//! Each file is expanded once, with the macros of the first unit that includes it. Headers are never pasted in:
//! a [`Unit`] only records which branches of which files it sees. A header that its includers make different things
//! of is the exception, which [`meanings`] deals with.

mod condition;
mod expand;
mod flags;
mod header;
mod include;
mod meanings;
mod output;
mod programs;
mod scan;
mod surroundings;
mod system;
mod token;
mod walk;

use std::sync::OnceLock;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use ustr::{Ustr, UstrMap, UstrSet};

pub use expand::MacroUse;
pub use output::opens_namespace;
pub use programs::Programs;
pub use scan::{Include, Macro, conjunction};
pub use token::{Kind, Lexeme, Token, integer, lex, spell, tokens};

use crate::config::Config;
use crate::source::{Diagnostic, FileId, Sources, Span, contain_panic};
use flags::Commands;
use include::Finder;
use meanings::{Further, Key};
use scan::{Operand, Scanned};
use walk::{Owned, Tree, Walk};

/// A file, or a branch of a conditional in one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegionId(u32);

/// An index into [`Preprocessed::units`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct UnitId(pub u32);

/// A translation unit: a file that nothing includes, and what it sees.
pub struct Unit {
    pub root: FileId,
    /// Which of the root's programs it is, where that is a script or a notebook.
    program: u32,
    live: FixedBitSet,
    /// The regions that it has in no configuration: other programs of its root, and other meanings of its headers.
    excluded: FixedBitSet,
    /// What it makes of each file that it includes, in order.
    keys: Vec<Key>,
    /// The files that it includes in any configuration.
    reached: FixedBitSet,
    /// Those of them that it came to through an include that may mean another file.
    guessed: FixedBitSet,
}

impl Unit {
    pub fn compiles(&self, region: RegionId) -> bool {
        self.live.contains(region.0 as usize)
    }

    pub fn excludes(&self, region: RegionId) -> bool {
        self.excluded.contains(region.0 as usize)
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
    /// The heads of the namespaces that it was included in, outermost first.
    namespaces: Vec<Vec<Token>>,
}

impl Expanded {
    /// Adds another of the file's programs.
    fn append(&mut self, Self { stream, uses, targets, .. }: Self) {
        let shift = self.stream.tokens.len();
        self.stream.asides.extend(stream.asides.into_iter().map(|aside| Aside { at: aside.at + shift, ..aside }));
        self.stream.tokens.extend(stream.tokens);
        self.uses.extend(uses);
        self.targets.extend(targets);
    }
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
    /// The regions that were expanded in another unit than their file.
    homes: FxHashMap<RegionId, UnitId>,
    /// The first definition of each macro, once a name has been missed.
    first_definitions: OnceLock<UstrMap<(Span, RegionId)>>,
}

impl Preprocessed {
    /// Where a macro is first defined, whether or not that is compiled.
    pub fn first_definition(&self, name: Ustr) -> Option<(Span, RegionId)> {
        let macros = || self.files.iter().flat_map(|file| &file.macros).rev();
        let all =
            self.first_definitions.get_or_init(|| macros().map(|own| (own.name, (own.span, own.region))).collect());
        all.get(&name).copied()
    }

    /// The unit in which a region of a file was expanded.
    pub fn home(&self, file: FileId, region: RegionId) -> UnitId {
        self.homes.get(&region).copied().unwrap_or(self.files[file.index()].unit)
    }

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
    let mut scanned: Vec<Scanned> =
        ids.par_iter().zip(&sources.files).map(|(&id, file)| scan::scan(id, &file.text, &file.parts)).collect();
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
    let one = &scan::scan(FileId::PRELUDE, "#define ONE 1\n", &[]).macros[0];
    let has_pragma = |definition: &&Macro| definition.body.windows(4).any(|four| scan::pragma_operator(four).is_some());
    let pragma_macros: UstrSet =
        scanned.iter().flat_map(|file| &file.macros).filter(has_pragma).map(|definition| definition.name).collect();
    let tree = Tree {
        sources,
        scanned: &scanned,
        first_region: &first_region,
        finder: &finder,
        programs: &programs,
        macro_words: meanings::macro_words(&scanned, commands.macro_names()),
        pragma_macros,
        one,
    };

    let walk = |root: FileId, program: u32, owned: Owned| {
        contain_panic(sources, Span { file: root, start: 0, end: 0 }, || {
            let flags = commands.flags(root, &finder);
            let walk = Walk::run(&tree, root, program, &flags, owned);
            (walk.unit, walk.expanded, walk.diagnostics)
        })
    };
    let first_walk = |(root, program)| walk(root, program, Owned::default()).map(|(unit, ..)| unit);
    let mut units = find_units(&tree, first_walk, diagnostics);
    units.sort_by_cached_key(|unit| {
        let root = sources.file(unit.root);
        UnitOrder {
            is_header: !root.is_compiled(),
            is_host_only: commands.is_host_only(unit.root),
            folder_depth: root.path.matches('/').count(),
            root: unit.root,
        }
    });

    let mut owned: Vec<Owned> = units.iter().map(|_| Owned::default()).collect();
    let mut owners = Vec::new();
    for &id in &ids {
        let live = units.iter().position(|unit| unit.compiles(RegionId(first_region[id.index()])));
        let owner = live.or_else(|| units.iter().position(|unit| unit.reaches(id))).unwrap_or(0);
        owned[owner].first.insert(id, live.is_some());
        owners.push(UnitId(owner as u32));
    }
    let is_cuda = |unit: &Unit| sources.file(unit.root).is_compiled() && !commands.is_host_only(unit.root);
    let further_keys = meanings::further_keys(sources, &units, &owners, is_cuda, diagnostics);
    for ((owned, unit), keys) in owned.iter_mut().zip(&units).zip(further_keys) {
        owned.further = keys;
        owned.first.extend((unit.program > 0).then_some((unit.root, true)));
    }
    let mut expanded: Vec<(Option<Expanded>, Vec<Further>)> = ids.iter().map(|_| Default::default()).collect();
    let walks: Vec<_> = units.par_iter().zip(owned).map(|(unit, owned)| walk(unit.root, unit.program, owned)).collect();
    for (walked, unit) in walks.into_iter().zip((0..).map(UnitId)) {
        let Ok((_, files, faults)) = walked.map_err(|fault| diagnostics.push(fault)) else { continue };
        diagnostics.extend(faults);
        for (id, key, file) in files {
            match (key, &mut expanded[id.index()]) {
                (Some(key), (_, further)) => further.push(Further { key, unit, expanded: file }),
                (None, (Some(earlier), _)) => earlier.append(file),
                (None, (first, _)) => *first = Some(file),
            }
        }
    }

    let homes = separate_programs(&mut units, &scanned, &first_region);
    let mut result = Preprocessed {
        files: Vec::new(),
        units,
        programs,
        regions: Vec::new(),
        homes,
        first_definitions: OnceLock::new(),
    };
    for ((mut file, (first, _)), unit) in scanned.into_iter().zip(&mut expanded).zip(owners) {
        let Expanded { uses, targets, .. } = first.get_or_insert_default();
        let first = result.regions.len() as u32;
        let regions = (first..).map(RegionId).zip(file.regions.iter().map(|region| region.extent.clone())).collect();
        let global = |region: scan::Region| (region.parent.map(|local| RegionId(first + local)), region.condition);
        result.regions.extend(file.regions.into_iter().map(global));
        file.macros.iter_mut().for_each(|definition| definition.region.0 += first);
        targets.iter().for_each(|&(position, target)| file.includes[position].target = target);
        uses.sort_by_key(|used| used.at.start);
        result.files.push(FileFacts {
            unit,
            regions,
            comments: file.comments,
            macros: file.macros,
            includes: file.includes,
            uses: std::mem::take(uses),
        });
    }
    let stream = |((first, further), id): ((Option<Expanded>, _), FileId)| {
        let mut first = first.unwrap_or_default();
        meanings::merge(&mut result, id, &mut first, further);
        first.stream
    };
    let streams = expanded.into_iter().zip(ids).map(stream).collect();
    (result, streams)
}

/// Hides the programs of one script or notebook from each other. Returns the unit of each of their regions.
fn separate_programs(units: &mut [Unit], scanned: &[Scanned], first_region: &[u32]) -> FxHashMap<RegionId, UnitId> {
    let mut homes = FxHashMap::default();
    for (unit, id) in units.iter_mut().zip((0..).map(UnitId)) {
        let (file, first) = (&scanned[unit.root.index()], first_region[unit.root.index()]);
        for local in 0..file.regions.len() as u32 {
            match file.program_of(local) {
                Some(program) if program == unit.program => drop(homes.insert(RegionId(first + local), id)),
                Some(_) => unit.excluded.grow_and_insert((first + local) as usize),
                None => {}
            }
        }
    }
    homes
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
    walk: impl Fn((FileId, u32)) -> Result<Unit, Diagnostic> + Sync,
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
        let programs = |root: FileId| {
            let last = tree.scanned[root.index()].parts.iter().map(|part| part.program).max();
            (0..=last.unwrap_or(0)).map(move |program| (root, program))
        };
        let roots: Vec<(FileId, u32)> = roots.into_iter().flat_map(programs).collect();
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

/// Puts first the units that are likeliest to be the product.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct UnitOrder {
    is_header: bool,
    is_host_only: bool,
    /// Deeper programs tend to be tests and experiments.
    folder_depth: usize,
    root: FileId,
}
