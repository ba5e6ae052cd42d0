//! A finished program: loops with their ranges, and names for the values that are used again or have to be kept.
//!
//! This one tree is what is checked, and what is printed as mathematics and as Python.

use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

use super::expr::{Clause, Combine, Exprs, Id, Kind, Node, Op, Time, VarId, has};
use super::program::{Action, Place, Program, Statement};

/// How many operations all lines together may have, written out.
const MOST_OPERATIONS: i64 = 6000;
/// A value that is used once gets a line of its own from this size.
const WORTH_A_LINE: usize = 7;
/// How often the lines are written with other names, and how often they may come out too long.
const MOST_DRAFTS: usize = 200;
const MOST_LONG_DRAFTS: usize = 3;
const TOO_LONG: &str = "its formulas are too long to explain anything";

pub struct Line {
    pub clauses: Vec<Clause>,
    /// How many of them only say that none of the branches just before was taken.
    pub otherwise: usize,
    pub step: Step,
    pub place: Place,
}

pub enum Step {
    Let(usize, Id),
    Store { array: usize, index: Id, value: Id, combine: Option<Combine> },
    Block(Vec<Line>),
    Break,
}

pub struct Listing {
    pub lines: Vec<Line>,
    /// By the number of a [`Node::Named`]. Several may be alike.
    pub names: Vec<Ustr>,
    /// What the source calls the loops' variables.
    pub var_names: FxHashMap<VarId, Ustr>,
}

#[derive(Clone, Copy, PartialEq)]
enum Want {
    Unnamed,
    Named,
    /// Its array changes before it is used.
    Needed,
}

struct Offer {
    value: Id,
    name: Ustr,
    want: Want,
    uses: usize,
    size: usize,
    depth: usize,
    /// It is all that the next line stores.
    is_passed_on: bool,
    has_fold: bool,
    /// How many loops are around it, and around its last use.
    loops: usize,
    loops_at_use: usize,
}

struct Writer<'w> {
    program: &'w mut Program,
    /// When each array is stored to, and when a loop that does so begins.
    events: Vec<Vec<Time>>,
    offers: Vec<Offer>,
    /// The offers that have been passed and still stand, each with its guards.
    scope: Vec<(usize, Vec<Id>)>,
    next_offer: usize,
    loops: usize,
    now: Time,
    operations: i64,

    has_changed: bool,
}

impl Line {
    pub fn walk<'l>(&'l self, visit: &mut dyn FnMut(&'l Self)) {
        visit(self);
        if let Step::Block(body) = &self.step {
            body.iter().for_each(|inner| inner.walk(visit));
        }
    }
}

impl Listing {
    pub fn of(program: &mut Program) -> Result<Self, &'static str> {
        let (body, mut events) = (std::mem::take(&mut program.body), vec![Vec::new(); program.storage.len()]);
        let (mut offers, mut depths) = (Vec::new(), FxHashMap::<Id, (usize, Ustr)>::default());
        body.iter().for_each(|statement| {
            statement.walk(&mut |outer| {
                outer.walk(&mut |inner| {
                    if let Action::Store { array, .. } = inner.action {
                        events[array].push(outer.time)
                    }
                });
                if let Action::Offer { name, depth, value } = outer.action {
                    offers.push(Offer {
                        value,
                        name,
                        want: Want::Unnamed,
                        uses: 0,
                        size: 0,
                        depth,
                        is_passed_on: false,
                        has_fold: false,
                        loops: 0,
                        loops_at_use: 0,
                    });
                    let best = depths.entry(value).or_insert((depth, name));
                    *best = if depth < best.0 || depth == best.0 && program.exprs.has(value, has::FOLD) {
                        (depth, name)
                    } else {
                        *best
                    };
                }
            })
        });
        let var_names = var_names(&program.exprs, &offers);
        for offer in &mut offers {
            (offer.depth, offer.name) = depths[&offer.value];
            match *program.exprs.node(offer.value) {
                Node::Load { array, .. } if offer.name.is_empty() || program.storage[array].is_variable => {
                    offer.name = format!("old_{}", program.storage[array].name.split('#').next().unwrap_or_default())
                        .as_str()
                        .into()
                }
                Node::Var(_) | Node::Symbol(_) | Node::Real(_) => {}
                _ if program.exprs.constant(offer.value).is_some()
                    || program.exprs.has(offer.value, has::UNKNOWN | has::AT) => {}
                _ => offer.want = Want::Named,
            }
        }
        let mut writer = Writer {
            program,
            events,
            offers,
            scope: Vec::new(),
            next_offer: 0,
            loops: 0,
            now: 0,
            operations: 0,

            has_changed: true,
        };
        let mut long_drafts = 0;
        for _ in 0..MOST_DRAFTS {
            (writer.next_offer, writer.now, writer.operations, writer.has_changed) = (0, 0, 0, false);
            writer.scope.clear();
            writer.offers.iter_mut().for_each(|offer| offer.uses = 0);
            let lines = writer.lines(&body, &[]);
            long_drafts += usize::from(writer.operations > MOST_OPERATIONS);
            if long_drafts > MOST_LONG_DRAFTS || !writer.has_changed && !writer.drop_needless() {
                writer.program.body = body;
                let names = writer.offers.iter().map(|offer| offer.name).collect();
                return if writer.operations > MOST_OPERATIONS {
                    Err(TOO_LONG)
                } else {
                    Ok(Self { lines, names, var_names })
                };
            }
        }
        Err(TOO_LONG)
    }
}

/// For each loop's variable, the source's variable that has just its value: one that never has another, if there is one.
fn var_names(exprs: &Exprs, offers: &[Offer]) -> FxHashMap<VarId, Ustr> {
    let is_reused = |own: &Offer| offers.iter().any(|other| other.name == own.name && other.value != own.value);
    let var_of = |offer: &Offer| if let Node::Var(var) = *exprs.node(offer.value) { Some(var) } else { None };
    let mut named: Vec<(VarId, &Offer)> = offers.iter().filter_map(|offer| Some((var_of(offer)?, offer))).collect();
    named.sort_by_cached_key(|(_, offer)| (offer.depth, is_reused(offer)));
    named.into_iter().rev().map(|(var, offer)| (var, offer.name)).collect()
}

impl Writer<'_> {
    /// Takes the names from the values that are not used; or if all are, from those that read better in their place.
    fn drop_needless(&mut self) -> bool {
        let exprs = &self.program.exprs;
        let shallowest = self.offers.iter().map(|offer| offer.depth).min().unwrap_or(0);
        let is_short = |at: usize| {
            let offer = &self.offers[at];
            let is_renamed = self.offers[at + 1..].iter().any(|next| {
                next.want != Want::Unnamed
                    && next.name == offer.name
                    && next.value != offer.value
                    && exprs.parts([next.value]).contains(&offer.value)
            });
            // A helper's name for its result says less than its caller's.
            let is_helpers =
                offer.depth > shallowest && offer.size < 6 * WORTH_A_LINE && offer.loops == offer.loops_at_use;
            let is_index = exprs.kind(offer.value) == Kind::Int
                && matches!(exprs.node(offer.value), Node::Polynomial(_))
                && !exprs.has(offer.value, has::DATA);
            let is_plain = offer.size < WORTH_A_LINE
                && !offer.has_fold
                && exprs.applied(offer.value, Op::Quotient).or(exprs.applied(offer.value, Op::Remainder)).is_none();
            offer.want == Want::Named
                && (is_index && offer.size < 2 * WORTH_A_LINE
                    || offer.size <= 1
                    || offer.uses == 1
                        && (is_renamed || is_plain || is_helpers || offer.is_passed_on && !offer.has_fold))
        };
        let named = || (0..self.offers.len()).filter(|&at| self.offers[at].want != Want::Unnamed);
        let mut dropped: Vec<usize> = named().filter(|&at| self.offers[at].uses == 0).collect();
        if dropped.is_empty() && self.operations <= MOST_OPERATIONS {
            dropped.extend(named().find(|&at| is_short(at)));
        }
        dropped.iter().for_each(|&at| self.offers[at].want = Want::Unnamed);
        !dropped.is_empty()
    }

    fn lines(&mut self, statements: &[Statement], facts: &[Id]) -> Vec<Line> {
        let (mut lines, mut branch, mut otherwise) = (Vec::new(), Vec::new(), 0);
        for statement in statements {
            self.now = self
                .now
                .max(statement.time.saturating_sub(Time::from(matches!(statement.action, Action::Loop { .. }))));
            let at = self.next_offer;
            if let Action::Offer { value, .. } = statement.action {
                self.next_offer += 1;
                let is_known = self.scope.iter().any(|known| {
                    self.offers[known.0].value == value
                        && known.1.iter().all(|guard| statement.guards.contains(guard) || facts.contains(guard))
                });
                if is_known || self.offers[at].want == Want::Unnamed {
                    self.scope.extend((!is_known && !self.is_late(value)).then(|| (at, statement.guards.clone())));
                    continue;
                }
            }
            let vars = if let Action::Loop { vars, .. } = &statement.action { &vars[..] } else { &[] };
            let (clauses, facts) = self.clauses(vars, &statement.guards, facts, &[]);
            let step = match statement.action {
                Action::Offer { value, .. } => {
                    let before = self.operations;
                    let written = self.written(value, &facts, &[], &mut None);
                    self.offers[at].size = (self.operations - before) as usize;
                    self.offers[at].has_fold = self.program.exprs.has(written, has::FOLD);
                    (self.offers[at].loops, self.offers[at].is_passed_on) = (self.loops, false);
                    self.scope.push((at, statement.guards.clone()));
                    Step::Let(at, written)
                }
                Action::Store { array, index, value, combine } => {
                    let [index, value] = [index, value].map(|id| self.written(id, &facts, &[], &mut None));
                    if let Node::Named(at, _) = *self.program.exprs.node(value) {
                        self.offers[at].is_passed_on = self.offers[at].loops == self.loops;
                    }
                    Step::Store { array, index, value, combine }
                }
                Action::Loop { ref body, .. } => {
                    let outer = self.scope.len();
                    self.loops += 1;
                    let body = self.lines(body, &facts);
                    self.loops -= 1;
                    self.scope.truncate(outer);
                    Step::Block(body)
                }
                Action::Break | Action::Obstacle(_) => Step::Break,
            };
            self.now = self.now.max(statement.time + 1);
            let exprs = &mut self.program.exprs;
            let tests: Vec<Id> =
                statement.guards.iter().copied().filter(|&guard| !exprs.mentions_any(guard, vars)).collect();
            if tests != branch {
                let taken = exprs.all(&branch[otherwise..]);
                let rest = exprs.not(taken);
                let others = [&branch[..otherwise], &exprs.conjuncts(rest)].concat();
                otherwise = if branch.len() > otherwise
                    && tests.starts_with(&others)
                    && clauses.iter().take_while(|clause| matches!(clause, Clause::If(_))).count() == tests.len()
                {
                    others.len()
                } else {
                    0
                };
                branch = tests;
            }
            lines.push(Line { clauses, otherwise, step, place: statement.place.clone() });
        }
        lines
    }

    /// Whether it is a load of an element that may have been stored to since.
    fn is_late(&self, id: Id) -> bool {
        matches!(*self.program.exprs.node(id), Node::Load { array, time, .. } if self.events[array].iter().any(|&event| time < event && event < self.now))
    }

    /// Each guard stands as soon as its variables have values, and as a bound if it is one. Returns the facts inside too.
    fn clauses(&mut self, vars: &[VarId], guards: &[Id], facts: &[Id], bound: &[VarId]) -> (Vec<Clause>, Vec<Id>) {
        let (mut clauses, mut facts, mut level) = (Vec::new(), facts.to_vec(), 0);
        let levels: Vec<usize> = guards
            .iter()
            .map(|&guard| {
                let own = vars.iter().rposition(|&var| self.program.exprs.mentions(guard, var)).map_or(0, |at| at + 1);
                // One that loads may rely on those before it.
                level = level.max(own);
                if self.program.exprs.has(guard, has::DATA) { level } else { own }
            })
            .collect();
        for level in 0..=vars.len() {
            let mut own: Vec<Id> = guards.iter().zip(&levels).filter(|own| *own.1 == level).map(|own| *own.0).collect();
            if let Some(&var) = level.checked_sub(1).map(|at| &vars[at]) {
                let (all, exprs) = (own.clone(), &mut self.program.exprs);
                let (mut from, mut to, mut is_first) =
                    ((!exprs.var(var).is_shifted).then_some(Exprs::ZERO), exprs.var(var).extent, true);
                own.retain(|&guard| {
                    let line = exprs
                        .applied(guard, Op::NotNegative)
                        .map(|sum| sum[0])
                        .and_then(|sum| exprs.linear_in(sum, var));
                    let sign = line
                        .filter(|line| line.0 != Exprs::ZERO && (is_first || !exprs.has(guard, has::DATA)))
                        .and_then(|line| {
                            let fall = exprs.scaled(line.0, -1);
                            let is_steady =
                                |exprs: &Exprs, step: Id| exprs.is_fixed(step) && !exprs.has(step, has::PARAMETER);
                            [(fall, true), (line.0, false)]
                                .into_iter()
                                .find(|own| {
                                    (is_steady(exprs, own.0) || own.1 && to.is_none())
                                        && exprs.is_natural_in_sizes(own.0)
                                })
                                .map(|own| (own, exprs.quotient(line.1, own.0)))
                        });
                    is_first &= sign.is_some();
                    let Some(((_, is_end), times)) = sign else { return true };
                    let (new, end, combine) = if is_end {
                        (exprs.shifted(times, 1), &mut to, Combine::Min)
                    } else {
                        (exprs.scaled(times, -1), &mut from, Combine::Max)
                    };
                    *end = Some(end.map_or(new, |old| exprs.combine(combine, old, new)));
                    false
                });
                let clause = Clause::For { var, from: from.unwrap_or(Exprs::ZERO), to };
                clauses.push(clause.mapped(&mut |id| self.written(id, &facts, bound, &mut None)));
                facts.extend(all.into_iter().filter(|guard| !own.contains(guard)));
            }
            for guard in own {
                clauses.push(Clause::If(self.written(guard, &facts, bound, &mut None)));
                facts.push(guard);
            }
        }
        (clauses, facts)
    }

    /// With names in it. `bound` are the variables of the folds around it, and `keeper` an offer that it is a part of.
    fn written(&mut self, id: Id, facts: &[Id], bound: &[VarId], keeper: &mut Option<usize>) -> Id {
        self.operations += 1;
        if self.operations > MOST_OPERATIONS {
            return id;
        }
        let exprs = &self.program.exprs;
        let stands = |known: &&(usize, Vec<Id>)| {
            self.offers[known.0].value == id && known.1.iter().all(|guard| facts.contains(guard))
        };
        let (offer, mut keeper) =
            (self.scope.iter().find(stands).filter(|_| !exprs.mentions_any(id, bound)).map(|known| known.0), *keeper);
        match offer {
            Some(at) if self.offers[at].want != Want::Unnamed => {
                self.offers[at].uses += 1;
                self.offers[at].loops_at_use = self.loops + bound.len();
                return self.program.exprs.intern(Node::Named(at, exprs.kind(id)));
            }
            _ => keeper = keeper.or(offer),
        }
        // Where no name can keep the old value, the stores since may have gone to other elements. The check will tell.
        if let Some(at) = keeper.filter(|_| self.is_late(id)) {
            (self.offers[at].want, self.has_changed) = (Want::Needed, true);
        }
        let node = match &*self.program.exprs.get(id) {
            Node::Fold(combine, domain, body) => {
                let bound = [bound, &domain.vars].concat();
                let (mut clauses, facts) = self.clauses(&domain.vars, &domain.guards, facts, &bound);
                let (body, first) = (
                    self.written(*body, &facts, &bound, &mut keeper),
                    clauses.iter().take_while(|clause| matches!(clause, Clause::If(_))).count(),
                );
                let tests: Vec<Id> = clauses
                    .drain(..first)
                    .filter_map(|clause| if let Clause::If(test) = clause { Some(test) } else { None })
                    .collect();
                let (exprs, fold) = (&mut self.program.exprs, Node::Ranged(*combine, clauses, body));
                if tests.is_empty() {
                    fold
                } else {
                    let test =
                        if let [only] = tests[..] { only } else { exprs.intern(Node::Apply(Op::And, tests.into())) };
                    Node::Apply(
                        Op::Select,
                        smallvec::smallvec![test, exprs.intern(fold), exprs.identity(*combine, exprs.is_real(body))],
                    )
                }
            }
            Node::Apply(op @ (Op::Select | Op::And), parts) => {
                let (mut known, mut all) = (facts.to_vec(), Vec::new());
                for (at, &part) in parts.iter().enumerate() {
                    if *op == Op::Select && at == 2 {
                        let opposite = self.program.exprs.not(parts[0]);
                        known = [facts, &self.program.exprs.conjuncts(opposite)].concat();
                    }
                    all.push(self.written(part, &known, bound, &mut keeper));
                    known.extend(self.program.exprs.conjuncts(part));
                }
                Node::Apply(*op, all.into())
            }
            node => node.mapped(&mut |operand| self.written(operand, facts, bound, &mut keeper)),
        };
        self.program.exprs.intern(node)
    }
}

/// The arrays that some lines load from or store to.
pub fn arrays_in(exprs: &Exprs, lines: &[Line]) -> FxHashSet<usize> {
    let mut arrays = FxHashSet::default();
    lines.iter().for_each(|line| {
        line.walk(&mut |inner| {
            if let Step::Store { array, .. } = inner.step {
                arrays.insert(array);
            }
        })
    });
    arrays.extend(
        exprs
            .parts(operands_in(lines))
            .into_iter()
            .filter_map(|part| if let Node::Load { array, .. } = *exprs.node(part) { Some(array) } else { None }),
    );
    arrays
}

pub fn operands_in(lines: &[Line]) -> Vec<Id> {
    let mut all = Vec::new();
    for line in lines {
        line.walk(&mut |inner| {
            all.extend(inner.clauses.iter().flat_map(|clause| clause.operands()));
            match inner.step {
                Step::Let(_, value) => all.push(value),
                Step::Store { index, value, .. } => all.extend([index, value]),
                _ => {}
            }
        });
    }
    all
}
