//! Headers that mean more than one thing: those that are included in several namespaces, or for several values of a
//! macro, as in `#define REAL double` before `#include "solver.inl"`.
//!
//! The first walk of each unit notes a [`Key`] for every inclusion. A header is expanded once more for each further
//! key, and an expansion that says something new is added to its file's tokens as a region of its own. A unit sees
//! only the meanings that it has.

use std::hash::{Hash, Hasher};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use ustr::{Ustr, UstrSet};

use super::scan::{Macro, Scanned};
use super::token::{Kind, Token};
use super::walk::Walk;
use super::{Expanded, Preprocessed, RegionId, Stream, Unit, UnitId};
use crate::source::{Diagnostic, FileId, Sources, Span};

/// How many meanings one file is expanded for.
const MOST_MEANINGS: usize = 32;

/// A file, and a hash of what its includers have made of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub file: FileId,
    pub hash: u64,
}

impl<'t> Walk<'t> {
    pub(super) fn namespaces(&self) -> impl Iterator<Item = &'t Vec<Token>> {
        self.includes.iter().flat_map(|&include| &include.surroundings.namespaces)
    }

    /// What a header means here: the namespaces around it, and the macros that it uses and is given. One that can be
    /// included only once is given only those of its includers and of the command line.
    pub(super) fn key(&self, file: FileId) -> Key {
        let takes_any = !self.tree.scanned[file.index()].is_included_once();
        let is_given = |definition: &Macro| match definition.span.file {
            FileId::PRELUDE => {
                let is_flag = self.flags.macros.macros.as_ptr_range().contains(&std::ptr::from_ref(definition));
                is_flag && !definition.name.starts_with("__")
            }
            home => home != file && (takes_any || self.includes.iter().any(|include| include.span.file == home)),
        };
        let mut hasher = FxHasher::default();
        self.namespaces().flatten().for_each(|word| word.text.hash(&mut hasher));
        let (mut waiting, mut seen) = (self.tree.macro_words[file.index()].clone(), UstrSet::default());
        while let Some(name) = waiting.pop() {
            let Some(definition) = self.macros.get(&name).filter(|_| seen.insert(name)) else { continue };
            if !definition.is_guard && is_given(definition) {
                (name, &definition.params).hash(&mut hasher);
                definition.body.iter().for_each(|token| token.text.hash(&mut hasher));
            }
            waiting.extend(definition.body.iter().filter(|token| token.kind == Kind::Word).map(|token| token.text));
        }
        Key { file, hash: hasher.finish() }
    }
}

/// For each file, those of its words that are macros anywhere.
pub(super) fn macro_words<'n>(scanned: &[Scanned], of_flags: impl Iterator<Item = &'n str>) -> Vec<Vec<Ustr>> {
    let defined = scanned.iter().skip(1).flat_map(|file| &file.macros).map(|definition| definition.name);
    let names: UstrSet = defined.chain(of_flags.map(Ustr::from)).collect();
    let of_file = |file: &Scanned| {
        let words = file.tokens.iter().map(|token| token.text).chain(file.directive_words.iter().copied());
        let mut seen = UstrSet::default();
        words.filter(|word| names.contains(word) && seen.insert(*word)).collect()
    };
    scanned.par_iter().map(of_file).collect()
}

/// For each unit, the keys that it expands beside the first of each file. `owners` has each file's first unit.
pub(super) fn further_keys(
    sources: &Sources,
    units: &[Unit],
    owners: &[UnitId],
    is_cuda: impl Fn(&Unit) -> bool,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<FxHashSet<Key>> {
    let mut known: Vec<Vec<u64>> = vec![Vec::new(); owners.len()];
    for (unit, id) in units.iter().zip((0..).map(UnitId)) {
        for key in unit.keys.iter().filter(|key| owners[key.file.index()] == id) {
            known[key.file.index()].resize(1, key.hash);
        }
    }
    let of_unit = |(unit, id): (&Unit, UnitId)| {
        let (mut further, is_cuda) = (FxHashSet::default(), is_cuda(unit));
        for &key in unit.keys.iter().filter(|key| is_cuda || owners[key.file.index()] == id) {
            let hashes = &mut known[key.file.index()];
            if hashes.contains(&key.hash) {
                continue;
            }
            hashes.push(key.hash);
            if hashes.len() <= MOST_MEANINGS {
                further.insert(key);
            } else if hashes.len() == MOST_MEANINGS + 1 && !sources.file(key.file).outside {
                let message =
                    format!("this header has over {MOST_MEANINGS} meanings; the others are read as its first");
                diagnostics.push(Diagnostic::limit(sources, Span { file: key.file, start: 0, end: 0 }, message));
            }
        }
        further
    };
    units.iter().zip((0..).map(UnitId)).map(of_unit).collect()
}

/// An expansion of a header after its first.
pub(super) struct Further {
    pub key: Key,
    pub unit: UnitId,
    pub expanded: Expanded,
}

fn is_same<'t>(a: impl IntoIterator<Item = &'t Token>, b: impl IntoIterator<Item = &'t Token>) -> bool {
    a.into_iter().map(|token| token.text).eq(b.into_iter().map(|token| token.text))
}

fn regions_of(stream: &Stream) -> FxHashSet<RegionId> {
    stream.tokens.iter().map(|token| token.region).collect()
}

impl Further {
    /// Two units that only take different branches share one expansion, whose asides have the other's.
    fn repeats(&self, earlier: &Expanded, unit: UnitId) -> bool {
        let (old, new) = (&earlier.stream, &self.expanded.stream);
        let (in_old, in_new) = (regions_of(old), regions_of(new));
        let counts =
            |token: &&Token| unit == self.unit || in_old.contains(&token.region) && in_new.contains(&token.region);
        is_same(earlier.namespaces.iter().flatten(), self.expanded.namespaces.iter().flatten())
            && is_same(old.tokens.iter().filter(counts), new.tokens.iter().filter(counts))
    }
}

/// Puts the `first` expansion of a file into its namespaces, and adds those of the `further` ones that are new.
pub(super) fn merge(facts: &mut Preprocessed, file: FileId, first: &mut Expanded, further: Vec<Further>) {
    let (owner, whole) = (facts.files[file.index()].unit, facts.files[file.index()].regions[0].0);
    // By hash, an index into `kept`. Any other hash stands for the first expansion.
    let (mut kept, mut meant): (Vec<Further>, FxHashMap<u64, usize>) = Default::default();
    for next in
        further.into_iter().filter(|next| !next.expanded.stream.tokens.is_empty() && !next.repeats(first, owner))
    {
        let same = kept.iter().position(|earlier| next.repeats(&earlier.expanded, earlier.unit));
        meant.insert(next.key.hash, same.unwrap_or(kept.len()));
        kept.extend(same.is_none().then_some(next));
    }
    first.enclose(whole);
    if kept.is_empty() {
        return;
    }
    let regions: Vec<RegionId> = (facts.regions.len() as u32..).map(RegionId).take(kept.len()).collect();
    for (Further { unit, mut expanded, .. }, &region) in kept.into_iter().zip(&regions) {
        // A branch that this takes is no longer a mere aside of the first.
        let taken = regions_of(&expanded.stream);
        first.stream.asides.retain(|aside| regions_of(&aside.stream).is_disjoint(&taken));
        expanded.stream.asides.clear();
        expanded.stream.tokens.iter_mut().for_each(|token| token.region = region);
        expanded.enclose(region);
        first.stream.tokens.append(&mut expanded.stream.tokens);
        facts.regions.push((None, None));
        facts.homes.insert(region, unit);
    }
    for unit in facts.units.iter_mut().filter(|unit| unit.reaches(file)) {
        let hashes = unit.keys.iter().filter(|key| key.file == file);
        let has: Vec<Option<usize>> = hashes.map(|key| meant.get(&key.hash).copied()).collect();
        for (index, region) in regions.iter().enumerate() {
            let set = if has.contains(&Some(index)) { &mut unit.live } else { &mut unit.excluded };
            set.grow_and_insert(region.0 as usize);
        }
        if !has.is_empty() && !has.contains(&None) {
            unit.excluded.extend(facts.files[file.index()].regions.iter().map(|(region, _)| region.0 as usize));
        }
    }
}

impl Expanded {
    /// Writes out the namespaces that it was included in.
    fn enclose(&mut self, region: RegionId) {
        let Some(&first) = self.stream.all().iter().find_map(|part| part.tokens.first()) else { return };
        let last = self.stream.tokens.last().copied().unwrap_or(first);
        let made =
            |at: Token, text: Ustr, kind: Kind| Token { text, kind, region, spaced: true, expanded: false, ..at };
        let mut opening = Vec::new();
        for head in std::mem::take(&mut self.namespaces) {
            opening.extend(head.iter().map(|word| made(first, word.text, word.kind)));
            opening.push(made(first, "{".into(), Kind::Mark));
            // The branches that were not taken stay inside, also those at the very end.
            self.stream.tokens.push(made(last, "}".into(), Kind::Mark));
        }
        self.stream.asides.iter_mut().for_each(|aside| aside.at += opening.len());
        self.stream.tokens.splice(0..0, opening);
    }
}
