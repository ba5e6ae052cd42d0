//! Which definition a function's declaration is linked to, where a tree holds many programs.

use super::{Index, ItemId};
use crate::preprocess::UnitId;
use crate::source::shared_depth;
use crate::syntax::{Decl, Type};

/// Among this many namesakes, finding a definition costs more than remembering it.
const MANY_NAMESAKES: usize = 16;

impl Index<'_> {
    /// Whether an item stands in a unit with a `main` of its own, which cannot be linked with `unit`'s.
    pub fn is_other_program(&self, id: ItemId, unit: UnitId) -> bool {
        let home = self.context(id).unit;
        let is_program = |unit: UnitId| self.mains.contains(&unit);
        is_program(home)
            && is_program(unit)
            && self.facts.unit(home).root == self.file(id)
            && self.visibility(id, unit) == 0
    }

    /// Whether nothing but its name ties a definition to `unit`: it lies in another program's folder, and no header that
    /// the unit surely includes declares it.
    pub fn is_guess(&self, definition: ItemId, unit: UnitId) -> bool {
        let (user, file) = (self.facts.unit(unit), self.file(definition));
        if user.reaches(file) {
            return user.guesses(file);
        }
        let is_shared = |id: ItemId| user.reaches(self.file(id)) && !user.guesses(self.file(id));
        let is_apart = self.facts.programs.is_foreign(&self.sources.file(file).path, self.sources.file(user.root));
        is_apart && !self.prototypes(definition).any(is_shared)
    }

    /// Whether a definition is the only one of its name, and stands in a file that is compiled by itself. A program that
    /// calls it links to it, so the build must set whatever condition it has.
    pub fn is_only_linked(&self, definition: ItemId, unit: UnitId) -> bool {
        let item = self.item(definition);
        let mut namesakes = self.declared(item.scope, item.decl.bare()).iter();
        self.sources.file(self.file(definition)).is_compiled()
            && !self.facts.unit(unit).reaches(self.file(definition))
            && namesakes.all(|&other| other == definition || self.decl(other).body().is_none())
    }

    /// The definitions that a function's declaration may be linked to from `unit`: its own, or the nearest program's.
    pub fn definitions(&self, declared: ItemId, unit: UnitId) -> Vec<ItemId> {
        let item = self.item(declared);
        if item.decl.body().is_some() {
            return vec![declared];
        }
        if self.declared(item.scope, item.decl.bare()).len() < MANY_NAMESAKES {
            return self.best_definitions(declared, unit);
        }
        let known = self.linked.lock().ok().and_then(|linked| linked.get(&(declared, unit)).cloned());
        known.unwrap_or_else(|| {
            let found = self.best_definitions(declared, unit);
            if let Ok(mut linked) = self.linked.lock() {
                linked.insert((declared, unit), found.clone());
            }
            found
        })
    }

    fn best_definitions(&self, declared: ItemId, unit: UnitId) -> Vec<ItemId> {
        let item = self.item(declared);
        let root = &self.sources.file(self.facts.unit(unit).root).path;
        let header = self.sources.file(self.file(declared));
        let rank = |id: ItemId| {
            let (other, file) = (self.item(id), self.sources.file(self.file(id)));
            other.decl.body()?;
            let (here, likeness) = (self.visibility(id, unit), likeness(item.decl, other.decl)?);
            let own_visibility = self.visibility(id, self.context(id).unit);
            let sees_declaration = self.visibility(declared, self.context(id).unit) > 0;
            let linkable = here > 0 || !other.internal && !item.internal && !self.is_other_program(id, unit);
            let nearness = shared_depth(&file.path, root)
                .max(shared_depth(&file.path, &header.path) * usize::from(sees_declaration));
            linkable.then_some(Fit { is_in_unit: here == 2, nearness, own_visibility, likeness, sees_declaration })
        };
        let (namesakes, ranked) = (self.declared(item.scope, item.decl.bare()), |&id: &ItemId| Some((rank(id)?, id)));
        let own: Vec<_> = namesakes.iter().filter(|&&id| self.visibility(id, unit) == 2).filter_map(ranked).collect();
        let ranked = if own.is_empty() { namesakes.iter().filter_map(ranked).collect() } else { own };
        let best = ranked.iter().map(|entry| entry.0).max();
        ranked.into_iter().filter(|entry| Some(entry.0) == best).map(|entry| entry.1).collect()
    }

    /// The declarations without a body that `definition` fulfils.
    pub fn prototypes(&self, definition: ItemId) -> impl Iterator<Item = ItemId> {
        let (item, unit) = (self.item(definition), self.context(definition).unit);
        let others = self.declared(item.scope, item.decl.bare()).iter().copied();
        others.filter(move |&id| {
            self.visibility(id, unit) > 0
                && self.decl(id).body().is_none()
                && self.definitions(id, unit).contains(&definition)
        })
    }
}

/// How many parameters two declarations spell alike, unless they must be different functions.
pub fn likeness(a: &Decl, b: &Decl) -> Option<usize> {
    fn compare(a: &Type, b: &Type) -> Option<bool> {
        match (a.plain(), b.plain(), a.element(), b.element()) {
            (_, _, Some(a), Some(b)) => compare(a, b),
            (Type::Scalar(a), Type::Scalar(b), ..) => (a == b).then_some(true),
            (Type::Named(a), Type::Named(b), ..) => Some(a.last.name == b.last.name),
            (Type::Named(_), ..) | (_, Type::Named(_), ..) => Some(false),
            (_, _, None, None) => Some(true),
            _ => None,
        }
    }
    let (first, second) = (a.function()?, b.function()?);
    if first.params.len() != second.params.len() {
        return None;
    }
    let alike = first
        .params
        .iter()
        .zip(&second.params)
        .try_fold(0, |count, (a, b)| Some(count + usize::from(compare(&a.ty, &b.ty)?)))?;
    // Every specialisation of a template fulfils its declaration.
    let is_specialisation = b.is_specialisation() && !a.template().is_empty();
    Some(
        2 * if is_specialisation { first.params.len() } else { alike } + usize::from(first.is_const == second.is_const),
    )
}

/// How likely a definition is to be that of a declaration, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_in_unit: bool,
    /// How many folders it shares with the unit or the declaration.
    nearness: usize,
    /// In its own unit.
    own_visibility: u8,
    likeness: usize,
    sees_declaration: bool,
}
