//! Makes expressions from others: with variables replaced, rolled into one, or taken apart as an accumulation.

use rustc_hash::FxHashMap;

use super::{Combine, Domain, Exprs, Id, Node, Op, Role, Terms, Var, VarId};

/// What has been made of each expression so far.
pub type Memo = FxHashMap<Id, Id>;

impl Exprs {
    /// An expression with other operands, simplified.
    pub fn rebuilt(&mut self, id: Id, map: &mut dyn FnMut(&mut Self, Id) -> Id) -> Id {
        let old = self.get(id);
        let new = old.mapped(&mut |operand| map(self, operand));
        if new == *old { id } else { self.made(new) }
    }

    fn made(&mut self, node: Node) -> Id {
        match node {
            Node::Polynomial(terms) => {
                let mut all = Terms::new();
                for (factor, atoms) in terms {
                    if atoms.iter().all(|&atom| !matches!(self.node(atom), Node::Polynomial(_))) {
                        all.push((factor, atoms));
                        continue;
                    }
                    let product = atoms.into_iter().fold(self.int(factor), |all, atom| self.mul(all, atom));
                    all.extend(self.terms(product));
                }
                self.polynomial(all)
            }
            Node::Apply(op, operands) => self.apply(op, &operands),
            Node::Fold(combine, domain, body) => self.fold(combine, domain, body),
            Node::At(value, others) => self.at(value, others),
            other => self.intern(other),
        }
    }

    pub fn replaced(&mut self, id: Id, values: &[(VarId, Id)]) -> Id {
        self.replaced_with(id, values, &mut Memo::default())
    }

    /// With values in place of some free variables, all at once.
    pub fn replaced_with(&mut self, id: Id, values: &[(VarId, Id)], memo: &mut Memo) -> Id {
        if values.iter().all(|value| !self.mentions(id, value.0)) {
            return id;
        } else if let Some(&known) = memo.get(&id) {
            return known;
        }
        let new = match &*self.get(id) {
            Node::Var(var) => values.iter().find(|value| value.0 == *var).map_or(id, |value| value.1),
            Node::At(value, others) => {
                let mut all: Vec<(VarId, Id)> =
                    others.iter().map(|&(var, other)| (var, self.replaced_with(other, values, memo))).collect();
                all.extend(values.iter().filter(|value| others.iter().all(|other| other.0 != value.0)));
                self.at(*value, all)
            }
            Node::Fold(combine, domain, body) => {
                let mut inner: Vec<(VarId, Id)> =
                    values.iter().copied().filter(|value| self.mentions(id, value.0)).collect();
                let mut taken: Vec<VarId> = inner.iter().flat_map(|value| self.vars_in(value.1)).copied().collect();
                let captured: Vec<bool> = domain.vars.iter().map(|var| taken.contains(var)).collect();
                taken.extend(domain.vars.iter().chain(self.vars_in(id)));
                let mut vars = domain.vars.clone();
                for (var, _) in vars.iter_mut().zip(captured).filter(|own| own.1) {
                    let twin = self.twin(*var, &taken);
                    inner.push((std::mem::replace(var, twin), self.variable(twin)));
                    taken.push(twin);
                }
                let memo = &mut Memo::default();
                let guards = domain.guards.iter().map(|&guard| self.replaced_with(guard, &inner, memo)).collect();
                let body = self.replaced_with(*body, &inner, memo);
                self.fold(*combine, Domain { vars, guards }, body)
            }
            _ => self.rebuilt(id, &mut |exprs, operand| exprs.replaced_with(operand, values, memo)),
        };
        memo.insert(id, new);
        new
    }

    /// The longest run at the start of some rows that is one row with a counter in it: the counter, its extent, and that row.
    pub fn rolled(&mut self, rows: &[Vec<Id>]) -> Option<(VarId, usize, Vec<Id>)> {
        let [first, second, ..] = rows else { return None };
        let like = Var { name: Default::default(), extent: None, role: Role::Loop, is_shifted: false, key: 0 };
        let (counter, taken) =
            (self.declare(like), rows.iter().flatten().flat_map(|&id| self.vars_in(id)).copied().collect::<Vec<_>>());
        let (step, mut memo) = (self.variable(counter), FxHashMap::default());
        let mut general = |exprs: &mut Self, other: &[Id], step: Id| -> Option<Vec<Id>> {
            memo.clear();
            (first.len() == other.len()).then_some(())?;
            first.iter().zip(other).map(|(&a, &b)| exprs.between(a, b, step, &mut memo)).collect()
        };
        let row = general(self, second, step).filter(|row| row != first)?;
        let mut count = 2;
        // Each row is compared through `between`, which passes over the times of loads.
        while let Some(next) = rows.get(count) {
            let (number, seen) = (self.int(count as i64), &mut Memo::default());
            let expected: Vec<Id> = row.iter().map(|&id| self.replaced_with(id, &[(counter, number)], seen)).collect();
            if general(self, next, Self::ONE) != Some(expected) {
                break;
            }
            count += 1;
        }
        let extent = Some(self.int(count as i64));
        let var = self.declare(Var { extent, ..like });
        let var = self.twin(var, &taken);
        let value = self.variable(var);
        Some((var, count, row.into_iter().map(|id| self.replaced(id, &[(counter, value)])).collect()))
    }

    /// What is `a` where a counter is 0 and `b` where it is 1, if they differ only in indices.
    fn between(&mut self, a: Id, b: Id, counter: Id, memo: &mut FxHashMap<(Id, Id), Option<Id>>) -> Option<Id> {
        if a == b {
            return Some(a);
        } else if let Some(&known) = memo.get(&(a, b)) {
            return known;
        }
        let is_index = |exprs: &Self, id: Id| exprs.kind(id) == super::Kind::Int;
        let step = (is_index(self, a) && is_index(self, b)).then(|| self.sub(b, a)).filter(|&step| self.is_fixed(step));
        let found = match step {
            Some(step) => {
                let moved = self.mul(step, counter);
                Some(self.add(a, moved))
            }
            None => {
                let (first, second) = (self.get(a), self.get(b));
                let form = |node: &Node| match node.mapped(&mut |_| Self::ZERO) {
                    Node::Load { array, index, kind, .. } => Node::Load { array, index, time: 0, kind },
                    form => form,
                };
                let number = |node: &Node| {
                    if let Node::Polynomial(terms) = node {
                        terms.iter().find(|term| term.1.is_empty()).map_or(0, |term| term.0)
                    } else {
                        0
                    }
                };
                match (number(&first), number(&second)) {
                    (0, 0) if form(&first) != form(&second) || matches!(*first, Node::At(..) | Node::Unknown(..)) => {
                        None
                    }
                    (0, 0) => {
                        let pairs = first.operands().into_iter().zip(second.operands());
                        let operands: Option<Vec<Id>> = pairs.map(|(a, b)| self.between(a, b, counter, memo)).collect();
                        operands.map(|operands| {
                            let mut operands = operands.into_iter();
                            self.made(first.mapped(&mut |own| operands.next().unwrap_or(own)))
                        })
                    }
                    (from, to) => {
                        let (a, b, moved) = (
                            self.shifted(a, from.wrapping_neg()),
                            self.shifted(b, to.wrapping_neg()),
                            self.scaled(counter, to.wrapping_sub(from)),
                        );
                        self.between(a, b, counter, memo).map(|rest| {
                            let sum = self.add(rest, moved);
                            self.shifted(sum, from)
                        })
                    }
                }
            }
        };
        memo.insert((a, b), found);
        found
    }

    /// What `new` adds to `old`, if it combines that with something else and uses it in no other way.
    pub fn accumulation(&mut self, new: Id, old: Id) -> Option<(Combine, Id)> {
        let within = self.holders(new, old);
        within.contains(&new).then_some(())?;
        let all = [Combine::Sum, Combine::Max, Combine::Min, Combine::Product];
        all.into_iter()
            .filter(|_| new != old)
            .find_map(|combine| Some((combine, self.added(combine, new, old, &within, &mut Memo::default())?)))
    }

    /// The parts of an expression that have another in them.
    fn holders(&self, whole: Id, part: Id) -> rustc_hash::FxHashSet<Id> {
        let may_hold = |id: Id| id > part && self.time(id) >= self.time(part);
        let (mut parts, mut holders) = (self.parts_where([whole], may_hold), rustc_hash::FxHashSet::from_iter([part]));
        parts.sort_unstable();
        for id in parts {
            if self.node(id).operands().iter().any(|operand| holders.contains(operand)) {
                holders.insert(id);
            }
        }
        holders
    }

    fn added(
        &mut self,
        combine: Combine,
        new: Id,
        old: Id,
        within: &rustc_hash::FxHashSet<Id>,
        memo: &mut Memo,
    ) -> Option<Id> {
        if new == old {
            return Some(self.identity(combine, self.is_real(old)));
        } else if let Some(&known) = memo.get(&new) {
            return Some(known);
        }
        let node = self.get(new);
        let added = match &*node {
            Node::Apply(Op::Select, parts) if !within.contains(&parts[0]) => {
                let (yes, no) = (
                    self.added(combine, parts[1], old, within, memo)?,
                    self.added(combine, parts[2], old, within, memo)?,
                );
                self.select(parts[0], yes, no)
            }
            Node::Apply(Op::Sub, parts) if combine == Combine::Sum && !within.contains(&parts[1]) => {
                let first = self.added(combine, parts[0], old, within, memo)?;
                self.apply(Op::Sub, &[first, parts[1]])
            }
            _ => {
                let mut operands = self.operands_of(combine, new);
                let mut holding = operands
                    .iter()
                    .enumerate()
                    .filter(|own| within.contains(own.1) || *own.1 > new && self.parts([*own.1]).contains(&old));
                let (Some((at, &inner)), None) = (holding.next().filter(|_| operands.len() > 1), holding.next()) else {
                    return None;
                };
                operands[at] = self.added(combine, inner, old, within, memo)?;
                self.combine_all(combine, &operands, self.is_real(old))
            }
        };
        memo.insert(new, added);
        Some(added)
    }
}
