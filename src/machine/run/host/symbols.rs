//! Names for the values that host code is handed, allocates or loads, whose bits are not known.
//!
//! A symbol travels as the base of a value's term, so it survives pointer arithmetic, calls and merged branches.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::{FxHashMap, FxHasher};
use ustr::Ustr;

use crate::machine::action::Part;
use crate::machine::ir::OriginId;
use crate::model::ItemId;

pub type SymbolId = usize;
/// What globals, and the fields of the object that a run starts in, are parts of.
pub const WORLD: SymbolId = 0;

/// The function in which a name is written, and how many calls lead there.
#[derive(Clone, Copy, Default)]
pub struct Home {
    pub depth: usize,
    pub function: Option<ItemId>,
}

#[derive(Default, Clone)]
pub struct Symbol {
    /// What it is a part of, and which part.
    part_of: Option<(SymbolId, Ustr)>,
    name: Option<Ustr>,
    home: Home,
    /// It is called after the expression that made it, until a variable holds it.
    is_provisional: bool,
    /// Unknown code has filled it in, so each of its fields is a result, which a variable may name.
    is_received: bool,
    /// A loop has put a new value in each element of a list, and it stands for any of them.
    pub is_any_element: bool,
    pub size: u32,
    /// The buffer that it lies in, if it is an element or a part of one.
    pub within: Option<SymbolId>,
    /// Tells it from what is written alike, but with other values in the indices.
    pub key: u32,
}

#[derive(Clone)]
pub struct Symbols {
    all: Vec<Symbol>,
    parts: FxHashMap<(SymbolId, &'static str, u32), SymbolId>,
    /// The same by the suffix as it is written, which takes no reading of its letters.
    written_parts: FxHashMap<(SymbolId, usize, u32), SymbolId>,
    /// By the calls that led to where they were made, so that a loop's iterations share them.
    made: HashTable<(Vec<OriginId>, Ustr, SymbolId)>,
}

impl Default for Symbols {
    fn default() -> Self {
        Self {
            all: vec![Symbol::default()],
            parts: FxHashMap::default(),
            written_parts: FxHashMap::default(),
            made: HashTable::new(),
        }
    }
}

impl Symbols {
    pub fn get(&self, id: SymbolId) -> &Symbol {
        &self.all[id]
    }

    /// It is told from its namesakes by some `calls`, and one more number.
    pub fn make(
        &mut self,
        (calls, last): (&[OriginId], u32),
        name: Ustr,
        home: Home,
        size: u32,
        is_provisional: bool,
    ) -> SymbolId {
        let hash_of = |calls: &[OriginId], last: u32, name: Ustr| {
            let mut hasher = FxHasher::default();
            calls.iter().for_each(|&call| hasher.write_u32(call));
            hasher.write_u32(last);
            hasher.write_usize(name.as_char_ptr().addr());
            hasher.finish()
        };
        let is_it =
            |own: &(Vec<OriginId>, Ustr, SymbolId)| own.1 == name && own.0.iter().eq(calls.iter().chain([&last]));
        let rehash = |(all, name, _): &(Vec<OriginId>, Ustr, SymbolId)| {
            hash_of(&all[..all.len() - 1], all[all.len() - 1], *name)
        };
        let entry = self.made.entry(hash_of(calls, last, name), is_it, rehash).or_insert_with(|| {
            self.all.push(Symbol { name: Some(name), home, is_provisional, size, ..Symbol::default() });
            ([calls, &[last]].concat(), name, self.all.len() - 1)
        });
        entry.get().2
    }

    /// A part of something that has no symbol, which is called as it is written.
    pub fn make_written(&mut self, calls: &[OriginId], part: &Part, home: Home, key: u32) -> SymbolId {
        let id = self.make((calls, key), part.text, home, part.size, false);
        self.all[id].key = key;
        id
    }

    pub fn mark_any_element(&mut self, id: SymbolId) {
        self.all[id].is_any_element = true;
    }

    pub fn mark_received(&mut self, id: SymbolId) {
        self.all[id].is_received = true;
    }

    /// A field or an element of `whole`, or of what that points to.
    pub fn part(&mut self, whole: SymbolId, suffix: Ustr, size: u32) -> SymbolId {
        self.keyed_part(whole, suffix, size, 0)
    }

    pub fn keyed_part(&mut self, whole: SymbolId, suffix: Ustr, size: u32, key: u32) -> SymbolId {
        let written = (whole, suffix.as_char_ptr().addr(), key);
        if let Some(&known) = self.written_parts.get(&written) {
            return known;
        }
        let id = *self.parts.entry((whole, field_name(suffix), key)).or_insert_with(|| {
            let key = self.all[whole].key.rotate_left(1) ^ key;
            let Symbol { home, within, is_received, .. } = self.all[whole];
            let within = if suffix.starts_with('[') { Some(whole) } else { within };
            let is_provisional = suffix.ends_with(')') || is_received && suffix.starts_with('.');
            let part_of = Some((whole, suffix));
            self.all.push(Symbol { part_of, home, is_provisional, size, within, key, ..Symbol::default() });
            self.all.len() - 1
        });
        self.written_parts.insert(written, id);
        id
    }

    pub fn existing_part(&self, whole: SymbolId, field: &'static str) -> Option<SymbolId> {
        self.parts.get(&(whole, field, 0)).copied()
    }

    /// Whether both are fields or fixed elements of one whole, or both are globals.
    pub fn are_neighbours(&self, one: SymbolId, other: SymbolId) -> bool {
        let whole = |id: SymbolId| {
            let (whole, suffix) = self.all[id].part_of?;
            let is_fixed = self.all[id].key == self.all[whole].key.rotate_left(1);
            (is_fixed && !suffix.ends_with(')')).then_some(whole)
        };
        whole(one).is_some() && whole(one) == whole(other)
    }

    /// If a symbol is an element: its array, and the index as it is written.
    pub fn element(&self, id: SymbolId) -> Option<(SymbolId, &'static str)> {
        let (whole, suffix) = self.all[id].part_of?;
        Some((whole, suffix.as_str().strip_prefix('[')?.strip_suffix(']')?))
    }

    /// What a symbol is a part of in the end, and the fields and indices that lead from there to it.
    pub fn path(&self, id: SymbolId) -> (SymbolId, String) {
        let Some((whole, suffix)) = self.all[id].part_of else { return (id, String::new()) };
        let (root, path) = self.path(whole);
        (root, path + &suffix)
    }

    /// All that a symbol is a part of, from the inside out.
    pub fn wholes(&self, part: SymbolId) -> impl Iterator<Item = SymbolId> {
        let parent = |id: &SymbolId| Some(self.all[*id].part_of?.0);
        std::iter::successors(parent(&part), parent)
    }

    /// Calls a symbol by the variable that holds it, if that is nearer to where the run started than its own name.
    pub fn held_by(&mut self, id: SymbolId, name: Ustr, home: Home) {
        let symbol = &mut self.all[id];
        if symbol.is_provisional && home.depth <= symbol.home.depth || home.depth < symbol.home.depth {
            (symbol.name, symbol.home, symbol.is_provisional) = (Some(name), home, false);
        }
    }

    /// Calls a new object by the first field or global that it is stored in, as later loads from there are.
    pub fn stored_in(&mut self, id: SymbolId, place: SymbolId) {
        if self.all[id].is_provisional && self.all[id].part_of.is_none() {
            let (name, home) = (self.name(place).as_str().into(), self.all[place].home);
            let symbol = &mut self.all[id];
            (symbol.name, symbol.home, symbol.is_provisional) = (Some(name), home, false);
        }
    }

    /// Calls a part as the function that the run started in writes it.
    pub fn written_as(&mut self, id: SymbolId, text: Ustr) {
        let symbol = &mut self.all[id];
        if symbol.name.is_none() {
            (symbol.name, symbol.home) = (Some(text), Home::default());
        }
    }

    pub fn name(&self, id: SymbolId) -> String {
        match (self.all[id].name, self.all[id].part_of) {
            (Some(name), _) => name.to_string(),
            (None, Some((WORLD, suffix))) => field_name(suffix).to_owned(),
            (None, Some((whole, suffix))) => format!("{}{suffix}", self.name(whole)),
            (None, None) => "this".into(),
        }
    }

    /// The callee whose own variable gives it its name.
    pub fn owner(&self, id: SymbolId) -> Option<ItemId> {
        match &self.all[id] {
            Symbol { name: None, part_of: Some((whole, _)), .. } => self.owner(*whole),
            symbol => symbol.home.function.filter(|_| symbol.home.depth > 0),
        }
    }
}

fn field_name(suffix: Ustr) -> &'static str {
    suffix.as_str().trim_start_matches("->").trim_start_matches('.')
}
