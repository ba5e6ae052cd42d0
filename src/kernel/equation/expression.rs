//! Values as mathematics has them: what threads and iterations add up one by one is a single sum.

use rustc_hash::FxHashMap;
use ustr::Ustr;

use crate::kernel::Fold;
use crate::syntax::BinaryOp;

/// With more nodes than this, nobody would read it.
const LARGEST: u32 = 120;
/// A constant of at least this size only gives a maximum or a minimum something to start from.
const EXTREME: f64 = 1e4;

pub type Id = u32;

/// One of the numbers that a site loads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Instance {
    /// At this byte of its array.
    At(i64),
    /// At a place that is not known: by which step and thread, and at which byte of a vector.
    By(u32, usize, u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// It has no formula. The number tells it from others.
    Unknown(u32),
    /// What a shuffle brings from a lane that does not run.
    Nothing,
    /// The bits of an `f64`, and the source's name for it, which may be empty.
    Number(u64, Ustr),
    /// What no load goes into, by its name.
    Name(Ustr),
    /// With what another thread had put there, if that is known.
    Load(usize, Option<Instance>, Option<Id>),
    /// Another lane's value.
    Shuffled(Id),
    /// A variable as the iterations before left it.
    Running(Ustr, Id),
    /// A sum, product, maximum or minimum of two.
    Pair(Fold, Id, Id),
    /// The same of many that are alike.
    Many(Fold, Id),
    /// The place at which many have their maximum or minimum.
    PlaceOf(Fold, Id),
    Binary(BinaryOp, Id, Id),
    Call(Ustr, [Option<Id>; 3]),
    Choice(Id, Id, Id),
    /// One of two, by a test that is not known.
    Either(Id, Id),
}

impl Node {
    /// Those that are written when it is.
    pub fn operands(self) -> impl Iterator<Item = Id> {
        let all = match self {
            Self::Shuffled(only) | Self::Many(_, only) | Self::PlaceOf(_, only) => [Some(only), None, None],
            Self::Pair(_, a, b) | Self::Binary(_, a, b) | Self::Either(a, b) => [Some(a), Some(b), None],
            Self::Choice(test, a, b) => [Some(test), Some(a), Some(b)],
            Self::Call(_, operands) => operands,
            _ => [None; 3],
        };
        all.into_iter().flatten()
    }

    fn mapped(self, f: impl Fn(Id) -> Id) -> Self {
        match self {
            Self::Load(site, ..) => Self::Load(site, None, None),
            Self::Running(name, _) => Self::Name(name),
            Self::Shuffled(only) => Self::Shuffled(f(only)),
            Self::Many(fold, only) => Self::Many(fold, f(only)),
            Self::PlaceOf(fold, only) => Self::PlaceOf(fold, f(only)),
            Self::Pair(fold, a, b) => Self::Pair(fold, f(a), f(b)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Either(a, b) => Self::Either(f(a), f(b)),
            Self::Choice(test, a, b) => Self::Choice(f(test), f(a), f(b)),
            Self::Call(name, operands) => Self::Call(name, operands.map(|operand| operand.map(&f))),
            Self::Unknown(_) => Self::Unknown(0),
            Self::Nothing | Self::Number(..) | Self::Name(_) => self,
        }
    }
}

struct Entry {
    node: Node,
    /// The same without telling apart the threads and iterations that load: values that are alike share it.
    form: Id,
    size: u32,
    has_load: bool,
}

/// Equal expressions are one.
#[derive(Default)]
pub struct Expressions {
    entries: Vec<Entry>,
    ids: FxHashMap<Node, Id>,
    /// For each form of many values, the first that had it.
    folds: FxHashMap<Id, Id>,
    /// For each site: its array, and whether it loads several elements at once.
    sources: Vec<(usize, bool)>,
}

/// A term of a sum, and whether there are many like it.
type Part = (Id, bool);

impl Expressions {
    pub fn new(sources: Vec<(usize, bool)>) -> Self {
        Self { sources, ..Self::default() }
    }

    /// Whether two have one form but for the sites that load, which are of the same arrays; and `as_vectors`, load those.
    fn are_kin(&self, a: Id, b: Id, as_vectors: bool) -> bool {
        match (self.get(self.form(a)), self.get(self.form(b))) {
            (Node::Load(a, ..), Node::Load(b, ..)) => {
                let [first, second] = [a, b].map(|site| self.sources[site]);
                a == b || first.0 == second.0 && (!as_vectors || first.1 && second.1)
            }
            (Node::Unknown(_), _) => false,
            (a, b) => {
                a.mapped(|_| 0) == b.mapped(|_| 0)
                    && a.operands().zip(b.operands()).all(|(a, b)| self.are_kin(a, b, as_vectors))
            }
        }
    }

    pub fn get(&self, id: Id) -> Node {
        self.entries[id as usize].node
    }

    pub fn form(&self, id: Id) -> Id {
        self.entries[id as usize].form
    }

    pub fn size(&self, id: Id) -> u32 {
        self.entries[id as usize].size
    }

    /// Whether the data goes into it.
    pub fn has_load(&self, id: Id) -> bool {
        self.entries[id as usize].has_load
    }

    fn number(&self, id: Id) -> Option<f64> {
        match self.get(id) {
            Node::Number(bits, _) => Some(f64::from_bits(bits)),
            Node::Binary(BinaryOp::Sub, a, b) => Some(self.number(a)? - self.number(b)?),
            _ => None,
        }
    }

    pub fn constant(&mut self, value: f64) -> Id {
        self.add(Node::Number(value.to_bits(), Ustr::default()))
    }

    pub fn unknown(&mut self) -> Id {
        self.add(Node::Unknown(self.entries.len() as u32 + 1))
    }

    pub fn is_unknown(&self, id: Id) -> bool {
        matches!(self.get(id), Node::Unknown(_))
    }

    pub fn negated(&mut self, id: Id) -> Id {
        let zero = self.constant(0.0);
        match self.get(id) {
            Node::Binary(BinaryOp::Sub, from, inner) if from == zero => inner,
            _ => self.add(Node::Binary(BinaryOp::Sub, zero, id)),
        }
    }

    pub fn difference(&mut self, a: Id, b: Id) -> Id {
        if self.literal(a) == Some(0.0) { self.negated(b) } else { self.add(Node::Binary(BinaryOp::Sub, a, b)) }
    }

    /// A named number may be a parameter, whose value is only an example.
    fn literal(&self, id: Id) -> Option<f64> {
        match self.get(id) {
            Node::Number(bits, name) if name.is_empty() => Some(f64::from_bits(bits)),
            Node::Binary(BinaryOp::Sub, a, b) => Some(self.literal(a)? - self.literal(b)?),
            _ => None,
        }
    }

    pub fn add(&mut self, node: Node) -> Id {
        if let Some(&id) = self.ids.get(&node) {
            return id;
        }
        let size = 1 + node.operands().map(|operand| self.size(operand)).sum::<u32>();
        if size > LARGEST {
            return self.unknown();
        }
        let has_load = match node {
            Node::Load(..) | Node::Unknown(_) => true,
            Node::Running(_, before) => self.has_load(before),
            _ => node.operands().any(|operand| self.has_load(operand)),
        };
        let plain = node.mapped(|operand| self.form(operand));
        let form = (plain != node).then(|| self.add(plain));
        let id = self.entries.len() as Id;
        self.entries.push(Entry { node, form: form.unwrap_or(id), size, has_load });
        self.ids.insert(node, id);
        id
    }

    /// It and all that is written when it is, outermost first.
    pub fn within(&self, id: Id) -> Vec<Id> {
        let (mut all, mut at) = (vec![id], 0);
        while let Some(&next) = all.get(at) {
            all.extend(self.get(next).operands());
            at += 1;
        }
        all
    }

    /// What a value is, wherever it was kept on its way.
    pub fn origin(&self, mut id: Id) -> Id {
        while let Node::Load(_, _, Some(inner)) | Node::Shuffled(inner) | Node::Running(_, inner) = self.get(id) {
            id = inner;
        }
        id
    }

    /// Whether it is made of sums and the like, and of no thread's own loads.
    pub fn is_total(&self, id: Id) -> bool {
        match self.get(id) {
            Node::Many(..) | Node::PlaceOf(..) => true,
            Node::Load(..) | Node::Unknown(_) | Node::Running(..) => false,
            node => self.has_load(id) && node.operands().all(|own| self.is_total(own) || !self.has_load(own)),
        }
    }

    fn is_neutral(&self, fold: Fold, id: Id) -> bool {
        match fold {
            _ if self.get(id) == Node::Nothing => true,
            Fold::Sum => self.literal(id) == Some(0.0),
            Fold::Product => self.literal(id) == Some(1.0),
            Fold::Max => self.number(id).is_some_and(|number| number <= -EXTREME),
            _ => self.number(id).is_some_and(|number| number >= EXTREME),
        }
    }

    fn many(&mut self, fold: Fold, operand: Id) -> Id {
        let id = self.add(Node::Many(fold, operand));
        *self.folds.entry(self.form(id)).or_insert(id)
    }

    /// Adds the terms of `id` to `parts`, and tells whether any was there already.
    fn gather(&self, fold: Fold, (id, is_many): Part, parts: &mut Vec<Part>) -> bool {
        let origin = self.origin(id);
        match self.get(origin) {
            _ if self.is_neutral(fold, origin) => false,
            Node::Many(own, operand) if own == fold => self.gather(fold, (operand, true), parts),
            Node::Pair(own, a, b) if own == fold => {
                self.gather(fold, (a, is_many), parts) | self.gather(fold, (b, is_many), parts)
            }
            Node::Choice(test, a, b) if !self.has_load(test) && self.is_neutral(fold, b) => {
                self.gather(fold, (a, is_many), parts)
            }
            _ => {
                let is_alike = |old: &&mut Part| {
                    let other = self.origin(old.0);
                    // Two things that are not known need not be alike.
                    let is_known = || self.within(origin).into_iter().all(|part| !self.is_unknown(part));
                    if self.form(other) == self.form(origin) {
                        return old.1 || is_many || other != origin && is_known();
                    }
                    // A loop's first iteration may stand before it, and its vectors may be loaded in halves.
                    self.has_load(origin) && (old.1 || is_many) && self.are_kin(other, origin, old.1 && is_many)
                };
                match parts.iter_mut().find(is_alike) {
                    Some(old) => {
                        *old = (if is_many && !old.1 { origin } else { self.origin(old.0) }, true);
                        true
                    }
                    None => {
                        parts.push((if is_many { origin } else { id }, is_many));
                        false
                    }
                }
            }
        }
    }

    fn joined(&mut self, fold: Fold, parts: &[Part]) -> Option<Id> {
        let (many, single): (Vec<Part>, Vec<Part>) = parts.iter().partition(|part| part.1);
        let mut all: Vec<Id> = single.into_iter().map(|part| part.0).collect();
        let each = many.into_iter().map(|part| part.0).reduce(|a, b| self.add(Node::Pair(fold, a, b)));
        all.extend(each.map(|each| self.many(fold, each)));
        all.into_iter().reduce(|a, b| self.add(Node::Pair(fold, a, b)))
    }

    pub fn pair(&mut self, fold: Fold, a: Id, b: Id) -> Id {
        let is_running = |id: Id| matches!(self.get(id), Node::Running(..));
        let mut parts = Vec::new();
        // Only the end of its iteration tells whether a running variable is what is added to.
        let repeats = fold != Fold::Product
            && !is_running(a)
            && !is_running(b)
            && self.gather(fold, (a, false), &mut parts) | self.gather(fold, (b, false), &mut parts);
        match () {
            () if self.is_neutral(fold, a) => b,
            () if self.is_neutral(fold, b) => a,
            () if matches!(fold, Fold::Max | Fold::Min)
                && matches!(self.get(b), Node::Pair(own, x, y) if own == fold && [x, y].contains(&a)) =>
            {
                b
            }
            () if fold == Fold::Product && self.literal(a) == Some(-1.0) => self.negated(b),
            () if fold == Fold::Product
                && let Node::Binary(BinaryOp::Div, one, by) = self.get(b)
                && self.literal(one) == Some(1.0) =>
            {
                self.add(Node::Binary(BinaryOp::Div, a, by))
            }
            () if fold == Fold::Product && self.literal(b) == Some(-1.0) => self.negated(a),
            () if repeats && let Some(id) = self.joined(fold, &parts) => id,
            () => self.add(Node::Pair(fold, a, b)),
        }
    }

    /// The operation by which a test keeps its first operand, and its operands.
    fn comparison(&self, test: Id) -> Option<(Fold, Id, Id)> {
        match self.get(test) {
            Node::Binary(BinaryOp::Gt | BinaryOp::Ge, a, b) => Some((Fold::Max, a, b)),
            Node::Binary(BinaryOp::Lt | BinaryOp::Le, a, b) => Some((Fold::Min, a, b)),
            _ => None,
        }
    }

    pub fn choice(&mut self, test: Id, a: Id, b: Id) -> Id {
        match self.comparison(test) {
            _ if a == b => a,
            Some((fold, left, right)) if [a, b] == [left, right] => self.pair(fold, a, b),
            Some((fold, left, right)) if [a, b] == [right, left] => self.pair(opposite(fold), a, b),
            _ => self.add(Node::Choice(test, a, b)),
        }
    }

    /// Where a loop may have ended sooner or later, its sum is the same sum.
    pub fn either(&mut self, a: Id, b: Id) -> Id {
        let takes_in = |whole: Id, part: Id| match self.get(whole) {
            Node::Many(fold, _) => self.is_neutral(fold, part),
            Node::PlaceOf(..) => !self.has_load(part),
            Node::Pair(fold, start, rest) => {
                self.form(start) == self.form(part) && matches!(self.get(rest), Node::Many(own, _) if own == fold)
            }
            _ => false,
        };
        match () {
            () if self.form(a) == self.form(b) || takes_in(a, b) => a,
            () if takes_in(b, a) => b,
            () => self.add(Node::Either(a, b)),
        }
    }

    /// If an iteration of a loop combines the variable `name` with something: what it held, the operation, and that.
    fn increment(&mut self, name: Ustr, id: Id) -> Option<(Id, Option<(Fold, Id)>)> {
        let (fold, inner, more) = match self.get(id) {
            Node::Running(own, before) if own == name => return Some((before, None)),
            Node::Pair(fold, a, b) if self.increment(name, a).is_some() => (fold, a, b),
            Node::Pair(fold, a, b) => (fold, b, a),
            Node::Binary(BinaryOp::Sub, a, b) => (Fold::Sum, a, self.negated(b)),
            Node::Choice(test, a, b) => {
                let ((before, a), (_, b)) = (self.increment(name, a)?, self.increment(name, b)?);
                let (fold, zero) = (a.or(b)?.0, self.constant(0.0));
                let [a, b] = [a, b].map(|side| side.map_or(Some(zero), |own| (own.0 == fold).then_some(own.1)));
                let each = self.add(Node::Choice(test, a?, b?));
                return (fold == Fold::Sum).then_some((before, Some((fold, each))));
            }
            _ => return None,
        };
        match self.increment(name, inner)? {
            (before, None) => Some((before, Some((fold, more)))),
            (before, Some((own, first))) => (own == fold).then(|| (before, Some((fold, self.pair(fold, first, more))))),
        }
    }

    /// What the variable `name` holds at the end of an iteration, in terms of what it held before the loop.
    pub fn closed(&mut self, name: Ustr, id: Id) -> Id {
        match self.get(id) {
            Node::Either(a, b) => {
                let (a, b) = (self.closed(name, a), self.closed(name, b));
                return self.either(a, b);
            }
            Node::Choice(test, place, kept)
                if matches!(self.get(kept), Node::Running(own, _) if own == name) && !self.has_load(place) =>
            {
                let is_running = |id: Id| matches!(self.get(id), Node::Running(..));
                match self.comparison(test) {
                    Some((fold, new, best)) if is_running(best) => return self.add(Node::PlaceOf(fold, new)),
                    Some((fold, best, new)) if is_running(best) => return self.add(Node::PlaceOf(opposite(fold), new)),
                    _ => {}
                }
            }
            _ => {}
        }
        let Some((before, step)) = self.increment(name, id) else { return id };
        let Some((fold, each)) = step else { return before };
        let mut parts = Vec::new();
        self.gather(fold, (each, true), &mut parts);
        let is_own = |&id: &Id| matches!(self.get(id), Node::Running(own, _) if own == name);
        if parts.iter().any(|part| self.within(part.0).iter().any(is_own)) {
            return id;
        }
        // What an outer loop carries is added to at the end of its own iteration.
        let is_outer = is_own(&before);
        if !is_outer {
            self.gather(fold, (before, false), &mut parts);
        }
        match self.joined(fold, &parts) {
            Some(all) if is_outer => self.add(Node::Pair(fold, before, all)),
            all => all.unwrap_or(before),
        }
    }
}

fn opposite(fold: Fold) -> Fold {
    if fold == Fold::Max { Fold::Min } else { Fold::Max }
}
