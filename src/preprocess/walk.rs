//! Walks one translation unit's directives, and expands the text of the files that it owns.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use ustr::{Ustr, UstrMap};

use super::expand::{Expander, MOST_TOKENS, closing};
use super::scan::{Branch, Macro, Piece, Scanned};
use super::token::{Kind, Token, spell};
use super::{Aside, Expanded, RegionId, Stream, Unit, condition, include::Finder};
use crate::source::{Diagnostic, FileId, Sources, Span};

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
}

pub(super) struct Walk<'t> {
    tree: &'t Tree<'t>,
    pub unit: Unit,
    /// The files to expand, and whether the unit includes each in live code.
    owned: FxHashMap<FileId, bool>,
    pub expanded: Vec<(FileId, Expanded)>,
    pub diagnostics: Vec<Diagnostic>,
    macros: UstrMap<&'t Macro>,
    /// What to put back on leaving a branch that is not taken.
    undo: Vec<(Ustr, Option<&'t Macro>)>,
    /// What branches that were not taken would define, by the macro that would switch them on.
    dormant: UstrMap<Vec<&'t Macro>>,
    /// One entry for each untaken branch being walked: the macros that it assumes.
    assumed: Vec<Vec<Ustr>>,
    one: &'t Macro,
    visits: Vec<u8>,
    depth: usize,
}

/// The expansion of one file, under way.
struct Output {
    file: FileId,
    done: Expanded,
    /// Text not yet expanded, because a macro's arguments may run across a directive.
    waiting: Vec<Token>,
    open_parens: i32,
    /// For each open brace, whether it is a namespace's.
    braces: Vec<bool>,
    budget: usize,
    /// The `#include` whose text is being pasted in.
    pasted_at: Option<(Span, RegionId)>,
}

impl<'t> Walk<'t> {
    /// `one` is a macro that expands to 1.
    pub fn run(
        tree: &'t Tree<'t>,
        root: FileId,
        given: &[&'t Scanned],
        one: &'t Macro,
        owned: FxHashMap<FileId, bool>,
    ) -> Self {
        let files = tree.scanned.len();
        let live = FixedBitSet::with_capacity(tree.first_region[files] as usize);
        let mut walk = Self {
            tree,
            unit: Unit { root, live, reached: FixedBitSet::with_capacity(files) },
            owned,
            expanded: Vec::new(),
            diagnostics: Vec::new(),
            macros: UstrMap::default(),
            undo: Vec::new(),
            dormant: UstrMap::default(),
            assumed: Vec::new(),
            one,
            visits: vec![0; files],
            depth: 0,
        };
        walk.enter(FileId::PRELUDE);
        walk.macros.extend(given.iter().flat_map(|flags| &flags.macros).map(|given| (given.name, given)));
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
        let owns = self.owned.get(&file) == Some(&live) && self.owned.remove(&file).is_some();
        let mut output = owns.then(|| Output {
            file,
            done: Expanded::default(),
            waiting: Vec::new(),
            open_parens: 0,
            braces: Vec::new(),
            budget: MOST_TOKENS,
            pasted_at: None,
        });
        self.depth += 1;
        self.region(file, 0, &self.tree.scanned[file.index()].pieces, &mut output);
        self.depth -= 1;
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
            self.expanded.push((file, output.done));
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
                Piece::Text(range) => {
                    if let Some(output) = output {
                        output.add(&scanned.tokens[range.clone()], region);
                    }
                }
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
                Piece::Include(index) => {
                    let include = &scanned.includes[*index];
                    if let Some(target) = include.target {
                        self.include(target, include.span, region, output);
                    }
                }
                Piece::Conditional(branches) => self.conditional(file, branches, output),
            }
        }
    }

    fn include(&mut self, target: FileId, at: Span, region: RegionId, output: &mut Option<Output>) {
        self.flush(output);
        let endless =
            self.depth >= DEEPEST_INCLUDE || target == at.file && self.visits[target.index()] + 1 == MOST_VISITS;
        if endless {
            let message = "includes went over the include depth limit; the deeper ones are left out";
            self.diagnostics.push(Diagnostic::limit(self.tree.sources, at, message));
            self.visits[target.index()] = MOST_VISITS;
            return;
        }
        // An include inside a function, a class or an initialiser is part of that item.
        let inside_item = |output: &&mut Output| output.pasted_at.is_none() && output.braces.contains(&false);
        let Some(pasting) = output.as_mut().filter(inside_item) else { return self.enter(target) };
        pasting.pasted_at = Some((at, region));
        self.depth += 1;
        self.region(target, 0, &self.tree.scanned[target.index()].pieces, output);
        self.depth -= 1;
        self.unit.reached.insert(target.index());
        if let Some(output) = output {
            output.pasted_at = None;
        }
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
        let mut aside = output.take_if(|output| output.open_parens <= 0 && output.pasted_at.is_none());
        self.flush(&mut aside);
        let outer = aside.as_mut().map(|aside| (std::mem::take(&mut aside.done.stream), aside.braces.clone()));
        let mark = self.undo.len();
        let needs: Vec<Ustr> = branch.needs.iter().copied().filter(|name| !self.macros.contains_key(name)).collect();
        self.assumed.push(needs.clone());
        for name in needs {
            self.set(name, Some(self.one));
            for definition in self.dormant.get(&name).cloned().unwrap_or_default() {
                self.set(definition.name, Some(definition));
            }
        }
        self.region(file, branch.region, &branch.pieces, &mut aside);
        self.flush(&mut aside);
        self.assumed.pop();
        for (name, before) in self.undo.split_off(mark).into_iter().rev() {
            self.put(name, before);
        }
        if let (Some(mut aside), Some((stream, braces))) = (aside, outer) {
            let inner = std::mem::replace(&mut aside.done.stream, stream);
            if !inner.tokens.is_empty() || !inner.asides.is_empty() {
                aside.done.stream.asides.push(Aside { at: aside.done.stream.tokens.len(), stream: inner });
            }
            *output = Some(Output { braces, open_parens: 0, ..aside });
        }
    }

    fn holds(&self, file: FileId, test: &[Token]) -> bool {
        if test.is_empty() {
            return true;
        }
        let (mut uses, mut budget, mut expanded) = (Vec::new(), 100_000, Vec::new());
        let source = self.tree.sources.file(file);
        Expander {
            macros: &self.macros,
            file: source,
            file_id: file,
            uses: &mut uses,
            budget: &mut budget,
            active: Vec::new(),
            depth: 0,
        }
        .expand(&self.answer_queries(file, test), &mut expanded);
        condition::holds(&self.answer_queries(file, &expanded))
    }

    /// Replaces `defined` and `__has_include` with their answers.
    fn answer_queries(&self, file: FileId, test: &[Token]) -> Vec<Token> {
        let (mut answered, mut at) = (Vec::with_capacity(test.len()), 0);
        while let Some(&token) = test.get(at) {
            at += 1;
            if !token.is("defined") && !token.is("__has_include") {
                answered.push(token);
                continue;
            }
            let bracketed = test.get(at).is_some_and(|next| next.is("("));
            let last = if bracketed { closing(test, at) } else { at };
            let operand = test.get(if bracketed { at + 1..last } else { at..at + 1 }).unwrap_or_default();
            let yes = if token.is("defined") {
                operand.first().is_some_and(|name| self.macros.contains_key(&name.text))
            } else {
                self.tree.finder.find(file, spell(operand).trim_matches(['"', '<', '>']), false).is_some()
            };
            answered.push(Token { text: if yes { "1" } else { "0" }.into(), kind: Kind::Number, ..token });
            at = last + 1;
        }
        answered
    }

    fn flush(&self, output: &mut Option<Output>) {
        let Some(Output { file, done, waiting, budget, .. }) = output.as_mut() else { return };
        let source = self.tree.sources.file(*file);
        done.stream.tokens.reserve(waiting.len());
        Expander {
            macros: &self.macros,
            file: source,
            file_id: *file,
            uses: &mut done.uses,
            budget,
            active: Vec::new(),
            depth: 0,
        }
        .expand(waiting, &mut done.stream.tokens);
        waiting.clear();
    }
}

impl Output {
    fn add(&mut self, tokens: &[Token], region: RegionId) {
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Mark) {
            match token.text.as_str() {
                "(" => self.open_parens += 1,
                ")" => self.open_parens -= 1,
                "{" => self.braces.push(opens_namespace(&tokens[..index])),
                "}" => drop(self.braces.pop()),
                _ => {}
            }
        }
        self.waiting.extend(tokens.iter().map(|&token| match self.pasted_at {
            Some((at, region)) => Token { start: at.start, end: at.end, region, expanded: true, ..token },
            None => Token { region, ..token },
        }));
    }
}

fn opens_namespace(before: &[Token]) -> bool {
    let name = before.iter().rev().take_while(|token| token.kind == Kind::Word || token.is("::"));
    before.last().is_some_and(|last| last.kind == Kind::String) || name.take(16).any(|token| token.is("namespace"))
}

impl Stream {
    /// This stream and every aside within it.
    pub fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.asides.iter().flat_map(|aside| aside.stream.all())).collect()
    }
}
