//! Walks one translation unit's directives, and expands the text of the files that it owns.

use std::cell::Cell;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use ustr::{Ustr, UstrMap, UstrSet};

use super::expand::{Expander, MOST_TOKENS, MacroUse, QUERIES, closing};
use super::flags::Flags;
use super::header::Header;
use super::include::{Doubt, Finder, Found};
use super::meanings::Key;
use super::output::Output;
use super::programs::Programs;
use super::scan::{Branch, Include, Macro, Operand, Piece, Scanned, pragma_operator};
use super::token::{Kind, Token, intern, spell};
use super::{Aside, Expanded, RegionId, Unit, condition, system};
use crate::config::Lint;
use crate::source::{Diagnostic, FileId, Sources, Span};

/// The tokens that macros may produce for one directive.
const MOST_IN_DIRECTIVE: usize = 100_000;
const DEEPEST_INCLUDE: usize = 200;
/// How often one unit may enter a file that has no guard.
const MOST_VISITS: u8 = 32;
/// A project that defines these away for a host compiler still means them.
const QUALIFIERS: [&str; 6] =
    ["__global__", "__device__", "__host__", "__shared__", "__constant__", "__launch_bounds__"];

/// What all units share.
pub(super) struct Tree<'t> {
    pub sources: &'t Sources,
    pub scanned: &'t [Scanned],
    pub first_region: &'t [u32],
    pub finder: &'t Finder<'t>,
    pub programs: &'t Programs,
    /// By file, the words that are macros anywhere.
    pub macro_words: Vec<Vec<Ustr>>,
    /// The macros that save or restore others with `_Pragma`.
    pub pragma_macros: UstrSet,
    /// A macro that expands to 1.
    pub one: &'t Macro,
}

/// What one walk expands.
#[derive(Default)]
pub(super) struct Owned {
    /// The files, and whether the unit includes each in live code.
    pub first: FxHashMap<FileId, bool>,
    pub further: FxHashSet<Key>,
}

pub(super) struct Walk<'t> {
    pub tree: &'t Tree<'t>,
    pub unit: Unit,
    owned: Owned,
    /// With the key of each that is not its file's first.
    pub expanded: Vec<(FileId, Option<Key>, Expanded)>,
    pub diagnostics: Vec<Diagnostic>,
    pub macros: UstrMap<&'t Macro>,
    /// What to put back on leaving a branch that is not taken.
    undo: Vec<(Ustr, Option<&'t Macro>)>,
    /// What branches that were not taken would define, by the macro that would switch them on.
    dormant: UstrMap<Vec<&'t Macro>>,
    /// One entry for each untaken branch being walked: the macros that it assumes.
    assumed: Vec<Vec<Ustr>>,
    /// What `#pragma push_macro` has saved.
    pushed: UstrMap<Vec<Option<&'t Macro>>>,
    counter: Cell<u64>,
    pub flags: &'t Flags<'t>,
    visits: Vec<u8>,
    /// The includes that led to where the walk is, outermost first.
    pub includes: Vec<&'t Include>,
}

impl<'t> Walk<'t> {
    pub fn run(tree: &'t Tree<'t>, root: FileId, program: u32, flags: &'t Flags, owned: Owned) -> Self {
        let files = tree.scanned.len();
        let live = FixedBitSet::with_capacity(tree.first_region[files] as usize);
        let mut walk = Self {
            tree,
            unit: Unit {
                root,
                program,
                live,
                excluded: FixedBitSet::new(),
                keys: Vec::new(),
                reached: FixedBitSet::with_capacity(files),
                guessed: FixedBitSet::new(),
            },
            owned,
            expanded: Vec::new(),
            diagnostics: Vec::new(),
            macros: UstrMap::default(),
            undo: Vec::new(),
            dormant: UstrMap::default(),
            assumed: Vec::new(),
            pushed: UstrMap::default(),
            counter: Cell::new(0),
            flags,
            visits: vec![0; files],
            includes: Vec::new(),
        };
        walk.enter(FileId::PRELUDE);
        for piece in &flags.macros.pieces {
            match *piece {
                Piece::Define(index) => walk.set(flags.macros.macros[index].name, Some(&flags.macros.macros[index])),
                Piece::Undefine(name) => walk.set(name, None),
                _ => {}
            }
        }
        flags.forced.iter().for_each(|&header| walk.enter(header));
        walk.enter(root);
        walk
    }

    fn is_live(&self) -> bool {
        self.assumed.is_empty()
    }

    fn enter(&mut self, file: FileId) {
        let live = self.is_live();
        let seen = self.unit.reached.put(file.index());
        if self.visits[file.index()] >= MOST_VISITS || !live && seen {
            return;
        }
        self.visits[file.index()] += u8::from(live);
        if live && self.unit.guesses(file) {
            self.unit.guessed.remove(file.index());
        }
        let scanned = &self.tree.scanned[file.index()];
        let is_guarded = scanned.guard().is_some_and(|guard| self.macros.contains_key(&guard));
        let is_in_item = self.includes.iter().any(|include| include.surroundings.is_in_item);
        let key = (live && !is_guarded && !is_in_item && !self.includes.is_empty()).then(|| self.key(file));
        self.unit.keys.extend(key);
        let is_first = self.owned.first.get(&file) == Some(&live) && self.owned.first.remove(&file).is_some();
        let further = key.filter(|key| !is_first && self.owned.further.remove(key));
        let mut output = (is_first || further.is_some()).then(|| Output::new(file, MOST_TOKENS));
        if let Some(output) = &mut output {
            output.done.namespaces = self.namespaces().map(|head| self.expanded(file, head)).collect();
        }
        self.region(file, 0, &scanned.pieces, &mut output);
        let program = self.unit.program;
        for part in scanned.parts.iter().filter(|part| part.program == program) {
            self.region(file, part.region, &part.pieces, &mut output);
        }
        self.flush(&mut output);
        if let Some(mut output) = output {
            if output.budget == 0 {
                let at = output.done.uses.last().map_or(Span { file, start: 0, end: 0 }, |last| last.at);
                let message = "macros went over the macro expansion limit; the file is read only up to here";
                self.diagnostics.push(Diagnostic::limit(self.tree.sources, at, message));
                let stream = &mut output.done.stream;
                stream.tokens.truncate(stream.tokens.iter().position(|token| token.end > at.start).unwrap_or(0));
                output.done.uses.retain(|used| used.at.start < at.start);
            }
            self.expanded.push((file, further, output.done));
        }
    }

    /// Sets some text aside to be expanded, and does the pragmas that its macros stand for.
    fn text(&mut self, scanned: &Scanned, range: Range<usize>, region: RegionId, output: &mut Option<Output>) {
        let (tokens, with_pragmas) = (&scanned.tokens[range], &self.tree.pragma_macros);
        if with_pragmas.is_empty() {
            return output.iter_mut().for_each(|output| output.add(tokens, region, &scanned.unclosed));
        }
        for stretch in tokens.split_inclusive(|token| with_pragmas.contains(&token.text)) {
            output.iter_mut().for_each(|output| output.add(stretch, region, &scanned.unclosed));
            let last = stretch.last().and_then(|last| self.macros.get(&last.text).copied());
            let body =
                last.filter(|definition| definition.params.is_none()).map_or(&[][..], |definition| &definition.body);
            body.windows(4).filter_map(pragma_operator).for_each(|piece| self.save_or_restore(&piece, output));
        }
    }

    fn save_or_restore(&mut self, piece: &Piece, output: &mut Option<Output>) {
        match *piece {
            Piece::Push(name) => self.pushed.entry(name).or_default().push(self.macros.get(&name).copied()),
            Piece::Pop(name) => {
                self.flush(output);
                if let Some(saved) = self.pushed.get_mut(&name).and_then(Vec::pop) {
                    self.set(name, saved);
                }
            }
            _ => {}
        }
    }

    fn region(&mut self, file: FileId, local: u32, pieces: &'t [Piece], output: &mut Option<Output>) {
        let region = RegionId(self.tree.first_region[file.index()] + local);
        let scanned = &self.tree.scanned[file.index()];
        if self.is_live() {
            self.unit.live.insert(region.0 as usize);
        }
        for piece in pieces {
            match piece {
                Piece::Text(range) => self.text(scanned, range.clone(), region, output),
                Piece::Define(index) => {
                    self.flush(output);
                    let definition = &scanned.macros[*index];
                    if !QUALIFIERS.contains(&definition.name.as_str()) {
                        self.set(definition.name, Some(definition));
                        if let Some(switch) = self.assumed.iter().rev().flatten().next() {
                            self.dormant.entry(*switch).or_default().push(definition);
                        }
                    }
                }
                Piece::Undefine(name) => {
                    self.flush(output);
                    self.set(*name, None);
                }
                Piece::Once if self.is_live() => self.visits[file.index()] = MOST_VISITS,
                Piece::Once => {}
                Piece::Push(_) | Piece::Pop(_) => self.save_or_restore(piece, output),
                Piece::Include(position) => self.include(file, *position, region, output),
                Piece::Conditional(branches) => self.conditional(file, branches, output),
            }
        }
    }

    fn include(&mut self, file: FileId, position: usize, region: RegionId, output: &mut Option<Output>) {
        let (finder, include) = (self.tree.finder, &self.tree.scanned[file.index()].includes[position]);
        let found = match &include.operand {
            Operand::Written(header) => finder.find_again(file, position, header, self.flags.search),
            Operand::Computed(tokens, next) => Header::spelled(&self.expanded(file, tokens), *next)
                .and_then(|header| finder.find(file, &header, self.flags.search)),
        };
        let mut own = output.as_mut().filter(|output| output.file == file);
        if let Some(output) = &mut own {
            output
                .done
                .targets
                .push((position, found.filter(|&found| self.doubt(found).is_none()).map(|found| found.file)));
        }
        let Some(found) = found else { return };
        let Some(doubt) = self.doubt(found) else { return self.follow(found.file, include, region, output) };
        if own.is_some() && self.is_live() && !self.tree.sources.file(file).outside {
            self.diagnostics.push(self.uncertain(include.span, found.file, doubt));
        }
        // As with a branch that is not taken, its functions may be meant, and its macros are forgotten.
        let (before, mark) = (self.unit.reached.clone(), self.undo.len());
        self.assumed.push(Vec::new());
        self.follow(found.file, include, region, &mut None);
        self.assumed.pop();
        self.undo_to(mark);
        self.unit.guessed.extend(self.unit.reached.difference(&before));
    }

    /// A program's own header is no guess in a unit of that program.
    fn doubt(&self, found: Found) -> Option<Doubt> {
        let (path, root) = (&self.tree.sources.file(found.file).path, self.tree.sources.file(self.unit.root));
        found.doubt.filter(|doubt| matches!(doubt, Doubt::Rival(_)) || self.tree.programs.is_foreign(path, root))
    }

    fn uncertain(&self, at: Span, guess: FileId, doubt: Doubt) -> Diagnostic {
        let path = |file: FileId| &self.tree.sources.file(file).path;
        let message = match doubt {
            Doubt::Foreign => format!("this may be {}, but that belongs to another program", path(guess)),
            Doubt::Rival(rival) => format!("this may be {} or {}", path(guess), path(rival)),
        };
        let hint = "its macros and constants are not used; give its folder with -I, or give --compile-commands";
        Diagnostic::at(Lint::UncertainInclude, self.tree.sources, at, message, hint)
    }

    fn follow(&mut self, target: FileId, include: &'t Include, region: RegionId, output: &mut Option<Output>) {
        self.flush(output);
        let at = include.span;
        let endless = self.includes.len() >= DEEPEST_INCLUDE
            || target == at.file && self.visits[target.index()] + 1 == MOST_VISITS;
        if endless {
            let message = "includes went over the include depth limit; the deeper ones are left out";
            self.diagnostics.push(Diagnostic::limit(self.tree.sources, at, message));
            self.visits[target.index()] = MOST_VISITS;
            return;
        }
        // An include inside a function, a class or an initialiser is part of that item.
        let inside_item = |output: &&mut Output| output.is_inside_item() && output.file != target;
        self.includes.push(include);
        match output.as_mut().filter(inside_item).filter(|_| self.visits[target.index()] < MOST_VISITS) {
            Some(pasting) => {
                let outer = pasting.pasted_at;
                pasting.pasted_at = outer.or(Some((at, region)));
                // A list may be pasted any number of times, but not into itself without end.
                self.visits[target.index()] += u8::from(outer.is_some());
                self.region(target, 0, &self.tree.scanned[target.index()].pieces, output);
                self.unit.reached.insert(target.index());
                output.iter_mut().for_each(|output| output.pasted_at = outer);
            }
            None => self.enter(target),
        }
        self.includes.pop();
    }

    fn set(&mut self, name: Ustr, definition: Option<&'t Macro>) {
        let before = self.put(name, definition);
        if !self.is_live() {
            self.undo.push((name, before));
        }
    }

    fn put(&mut self, name: Ustr, definition: Option<&'t Macro>) -> Option<&'t Macro> {
        match definition {
            Some(definition) => self.macros.insert(name, definition),
            None => self.macros.remove(&name),
        }
    }

    fn conditional(&mut self, file: FileId, branches: &'t [Branch], output: &mut Option<Output>) {
        let taken = branches.iter().position(|branch| self.holds(file, &branch.test));
        // The others go first, so that they do not see what the taken one defines.
        for (index, branch) in branches.iter().enumerate() {
            let region = self.tree.first_region[file.index()] + branch.region;
            let switched_off = matches!(&branch.test[..], [only] if only.is("0") || only.is("false"))
                || index > 0 && matches!(&branches[0].test[..], [only] if only.is("1"));
            let is_guard = self.tree.scanned[file.index()].regions[branch.region as usize].condition.is_none();
            if Some(index) != taken && !switched_off && !is_guard && !self.unit.live.contains(region as usize) {
                self.untaken(file, branch, output);
            }
        }
        if let Some(branch) = taken.map(|index| &branches[index]) {
            self.region(file, branch.region, &branch.pieces, output);
        }
    }

    /// Walks a branch as if it were taken, sets its text aside, and forgets what it defined.
    fn untaken(&mut self, file: FileId, branch: &'t Branch, output: &mut Option<Output>) {
        let mut aside = output.take_if(|output| !output.is_in_parentheses() && output.pasted_at.is_none());
        self.flush(&mut aside);
        let outer = aside.as_mut().map(|aside| (std::mem::take(&mut aside.done.stream), aside.open.clone()));
        let (mark, counter, pushed) = (self.undo.len(), self.counter.get(), self.pushed.clone());
        let needs: Vec<Ustr> = branch.needs.iter().copied().filter(|name| !self.macros.contains_key(name)).collect();
        self.assumed.push(needs.clone());
        for name in needs {
            self.set(name, Some(self.tree.one));
            for definition in self.dormant.get(&name).cloned().unwrap_or_default() {
                self.set(definition.name, Some(definition));
            }
        }
        self.region(file, branch.region, &branch.pieces, &mut aside);
        self.flush(&mut aside);
        self.assumed.pop();
        self.undo_to(mark);
        self.counter.set(counter);
        self.pushed = pushed;
        if let (Some(mut aside), Some((stream, open))) = (aside, outer) {
            let inner = std::mem::replace(&mut aside.done.stream, stream);
            if !inner.tokens.is_empty() || !inner.asides.is_empty() {
                aside.done.stream.asides.push(Aside { at: aside.done.stream.tokens.len(), stream: inner });
            }
            *output = Some(Output { open, ..aside });
        }
    }

    fn undo_to(&mut self, mark: usize) {
        for (name, before) in self.undo.split_off(mark).into_iter().rev() {
            self.put(name, before);
        }
    }

    fn holds(&self, file: FileId, test: &[Token]) -> bool {
        if test.is_empty() {
            return true;
        }
        let expanded = self.expanded(file, &self.answer_queries(file, test));
        condition::holds(&self.answer_queries(file, &expanded))
    }

    /// Replaces `defined`, `__has_include` and their kin with the answers, but for those that wait for a macro.
    fn answer_queries(&self, file: FileId, test: &[Token]) -> Vec<Token> {
        let (mut answered, mut at) = (Vec::with_capacity(test.len()), 0);
        while let Some(&token) = test.get(at) {
            at += 1;
            if !token.is("defined") && !QUERIES.contains(&token.text.as_str()) {
                answered.push(token);
                continue;
            }
            let bracketed = test.get(at).is_some_and(|next| next.is("("));
            let last = if bracketed { closing(test, at) } else { at };
            let operand = test.get(if bracketed { at + 1..last } else { at..at + 1 }).unwrap_or_default();
            match self.answer(file, &token.text, operand) {
                Some(answer) => {
                    let text = intern(itoa::Buffer::new().format(answer));
                    answered.push(Token { text, kind: Kind::Number, ..token });
                    at = last + 1;
                }
                None => answered.push(token),
            }
        }
        answered
    }

    fn answer(&self, file: FileId, query: &str, operand: &[Token]) -> Option<u64> {
        Some(match query {
            "defined" => {
                operand.first().and_then(|name| self.macros.get(&name.text)).is_some_and(|it| !it.is_stand_in()).into()
            }
            "__has_builtin" => system::has_builtin(&spell(operand)).into(),
            "__has_attribute" | "__has_cpp_attribute" => system::attribute(&spell(operand)),
            _ => {
                let header = Header::spelled(operand, query == "__has_include_next")?;
                let found = self.tree.finder.find(file, &header, self.flags.search);
                let is_foreign = |found: Found| matches!(self.doubt(found), Some(Doubt::Foreign));
                (system::has_header(&header.name) || found.is_some_and(|found| !is_foreign(found))).into()
            }
        })
    }

    /// The operand of a directive, with its macros expanded.
    fn expanded(&self, file: FileId, operand: &[Token]) -> Vec<Token> {
        let (mut uses, mut budget, mut expanded) = (Vec::new(), MOST_IN_DIRECTIVE, Vec::new());
        self.expander(file, &mut uses, &mut budget).expand(operand, &mut expanded);
        expanded
    }

    fn flush(&self, output: &mut Option<Output>) {
        let Some(Output { file, done, waiting, budget, .. }) = output.as_mut() else { return };
        self.expander(*file, &mut done.uses, budget).expand(waiting, &mut done.stream.tokens);
        waiting.clear();
    }

    fn expander<'e>(&'e self, file: FileId, uses: &'e mut Vec<MacroUse>, budget: &'e mut usize) -> Expander<'e, 't> {
        Expander {
            macros: &self.macros,
            file: self.tree.sources.file(file),
            file_id: file,
            scanned: &self.tree.scanned[file.index()],
            counter: &self.counter,
            uses,
            budget,
            active: Vec::new(),
            depth: 0,
        }
    }
}
