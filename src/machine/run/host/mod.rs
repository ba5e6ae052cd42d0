//! What the machine adds to run host code.
//!
//! Variables, calls and branches work as in a kernel. Memory beyond the variables is not kept: what is loaded from it is
//! unknown, and has a symbol.

mod classes;
mod elements;
mod exchanges;
mod fields;
mod graphs;
mod iterations;
mod journal;
pub mod launches;
mod places;
pub mod sides;
mod stores;
mod symbols;
mod work;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use iterations::Rounds;
pub use journal::{Entry, Scope, Target};
pub use symbols::SymbolId;

use super::memory::address_of_local;
use super::{Budget, Extent, Machine, Value};
use crate::machine::action::{Action, Global, Omission, ScopeKind, Test};
use crate::machine::ir::{Code, Intrinsic, Ir, Label, OriginId, Shape};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::TermId;
use crate::machine::trace::Reason;
use crate::model::ItemId;
use classes::Classes;
use elements::Subscript;
use exchanges::Exchanges;
use fields::Namings;
use graphs::Graphs;
use journal::{Journal, Passed};
use stores::Stores;
use symbols::{Symbols, WORLD};

const MOST_STEPS: i64 = 2_000_000;
const MOST_ENTRIES: usize = 2000;
const POINTER: u32 = 8;

/// What a run of host code leaves.
#[derive(Default)]
pub struct Host {
    pub journal: Journal,
    pub symbols: Symbols,
    /// What handles and descriptors stand for.
    pub links: FxHashMap<SymbolId, Vec<SymbolId>>,
    /// For each handle that is made anew in each iteration of a loop, the scope of the innermost such loop.
    pub made_in_loop: FxHashMap<SymbolId, usize>,
    /// Where work may be missing, as it is after a limit that the run went over.
    pub gaps: Vec<Reason>,
    exchanges: Exchanges,
    /// Set where the run is for the numbers that kernels are launched with.
    launches: Option<launches::Launches>,
    stores: Stores,
    /// Only where the run is for launches.
    pub(super) namings: Namings,
    /// The slots of the global numbers.
    globals: std::ops::Range<usize>,
    /// What each term may have started from. The same few values are asked about over and over.
    bases: FxHashMap<TermId, Rc<[i64]>>,
    /// The unknown addresses that lead to one of several pointers of one kind.
    among_alike: FxHashSet<TermId>,
    /// The term that stands for each list of addresses, so that a value that is made again is the same one.
    joined: FxHashMap<Vec<i64>, TermId>,
    /// The same for each symbol alone, and for its place. 0 stands for none yet.
    singles: Vec<[TermId; 2]>,
    /// What the next branch decides on.
    test: Option<(Test, OriginId)>,
    graphs: Graphs,
    /// The calls that were not run, since they were running already.
    pub recurrences: Vec<(ItemId, OriginId)>,
    pub omitted: Vec<Omitted>,
    classes: Classes,
}

/// Code that was passed over, and the buffers that it was handed.
pub struct Omitted {
    pub omission: Omission,
    pub origin: OriginId,
    pub handed: Vec<SymbolId>,
}

/// Where a value may have come from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Symbol(SymbolId),
    /// The address of the place that holds this symbol.
    Place(SymbolId),
    /// An address in the variable in this slot.
    Variable(usize),
}

/// Most values have one.
type Sources = SmallVec<[Source; 2]>;
type Places = SmallVec<[SymbolId; 2]>;

impl Source {
    fn slot(self) -> Option<usize> {
        if let Self::Variable(slot) = self { Some(slot) } else { None }
    }
}

impl Host {
    /// What the globals are parts of.
    pub const WORLD: SymbolId = WORLD;

    /// Runs a call of a host function.
    pub fn run(code: &Code, sources: &crate::source::Sources, slots: u32, globals: &[Global], call: &Ir) -> Self {
        let mut machine = Machine::single(code, sources, slots + globals.len() as u32);
        machine.budget = Budget { steps: MOST_STEPS, ..machine.budget };
        machine.host = Some(Box::new(Self { globals: slots as usize..machine.state.len(), ..Self::default() }));
        for (slot, global) in (slots..).zip(globals) {
            machine.eval(&Ir::Declare(slot, global.name, Box::new(Ir::Undefined), Shape::of(global.scalar)));
        }
        machine.prepare_exchanges();
        machine.eval(call);
        let stopped = machine.reasons.into_iter().next().filter(|_| machine.feedback.out_of_budget);
        let mut host = machine.host.map(|host| *host).unwrap_or_default();
        host.gaps.extend(stopped);
        host
    }
}

impl Machine<'_, '_> {
    fn host(&mut self) -> &mut Host {
        self.host.get_or_insert_default()
    }

    #[inline(never)]
    pub(super) fn act(&mut self, action: &Action, operands: &[Ir], origin: OriginId) -> Value {
        if let (Action::Within(kind), [body]) = (action, operands) {
            return self.run_within(kind, body, origin);
        }
        if let (Action::Candidate(scope), [test, call]) = (action, operands) {
            return match number(&self.eval(test)) {
                Some(0) => Self::UNDEFINED,
                Some(_) => self.eval(call),
                None => self.run_within(scope, call, origin),
            };
        }
        // Most have one operand, and the commonest of those need no list.
        match (action, operands) {
            (Action::Part(part), [address]) if self.host.is_some() => {
                let address = self.eval(address);
                return if self.active_count == 0 {
                    Self::UNDEFINED
                } else {
                    self.part(address, part, Subscript::default(), origin)
                };
            }
            (Action::Test(test), [value]) if self.host.is_some() => {
                let value = self.eval(value);
                if self.active_count == 0 {
                    return Self::UNDEFINED;
                }
                self.host().test = Some((test.clone(), origin));
                return self.decidable(value, origin);
            }
            _ => {}
        }
        let mut values = SmallVec::<[Value; 4]>::with_capacity(operands.len());
        operands.iter().for_each(|operand| values.push(self.eval(operand)));
        self.act_on(action, &values, origin)
    }

    #[inline(never)]
    fn act_on(&mut self, action: &Action, values: &[Value], origin: OriginId) -> Value {
        let first = values.first().cloned().unwrap_or(Self::UNDEFINED);
        if self.host.is_none() {
            // A constant is being worked out, and needs no names.
            let passes_on = matches!(action, Action::Part(_) | Action::Test(_) | Action::Again | Action::Set(_))
                && !values.is_empty();
            self.impure |= !passes_on && !matches!(action, Action::Iteration);
            return first;
        }
        match action {
            _ if self.active_count == 0 => Self::UNDEFINED,
            Action::Symbol { name, size, is_provisional } => {
                let symbol = self.make_symbol(*name, *size, *is_provisional, origin);
                self.value_from([Source::Symbol(symbol)])
            }
            Action::Part(part) if values.is_empty() => {
                self.place_in(&[Source::Symbol(WORLD)], part, Subscript::default())
            }
            Action::Part(part) => {
                let subscript = self.subscript(part, &values[1..]);
                self.part(first, part, subscript, origin)
            }
            Action::Global(index) => {
                let slot = self.host().globals.start + index;
                self.address(address_of_local(slot, 0))
            }
            Action::ForgetGlobals => {
                self.forget_globals();
                Self::UNDEFINED
            }
            Action::Set(setting) => self.set(first, setting, origin),
            Action::Present(name) if number(&first) == Some(0) => {
                let symbol = self.make_symbol(*name, 0, false, origin);
                self.value_from([Source::Symbol(symbol)])
            }
            Action::Present(name) => self.note_pointer(first, *name),
            Action::Storage { is_tensor } => {
                self.note_storage(&first, &values[1..], *is_tensor, origin);
                first
            }
            Action::Upload => {
                self.upload(&first, &values[1]);
                Self::UNDEFINED
            }
            Action::Launch { site, fields } => {
                self.arrive_at(*site, fields, values);
                Self::UNDEFINED
            }
            Action::Method { measure: Some(measure), .. } if let Some(size) = self.measured(&first, *measure) => size,
            Action::Method { suffix, text, .. } => {
                let objects = self.symbols_in(&first);
                let mut results: Vec<_> =
                    objects.into_iter().map(|object| self.host().symbols.part(object, *suffix, 0)).collect();
                if results.is_empty() {
                    results.push(self.make_symbol(*text, 0, true, origin));
                }
                self.value_from(results.into_iter().map(Source::Symbol).collect::<Vec<_>>())
            }
            Action::Cast if number(&first) == Some(0) || self.seeks_launches() => first,
            Action::Elements(size) => self.note_elements(&first, *size),
            Action::Alias | Action::Cast => Value::Plain(Lanes::Same(UNKNOWN), first.term(&mut self.terms)),
            Action::Bundle(text) => {
                let bundle = self.make_symbol(*text, 0, false, origin);
                let buffers = values.iter().flat_map(|value| self.buffers(value)).collect();
                self.host().links.insert(bundle, buffers);
                self.value_from([Source::Symbol(bundle)])
            }
            Action::Forget { size, name } => {
                self.forget(&first, *size, *name, origin);
                first
            }
            Action::Iteration => {
                self.host().journal.start_iteration();
                Self::UNDEFINED
            }
            Action::Again => {
                self.host().test = None;
                if number(&first) == Some(0) { first } else { Self::UNDEFINED }
            }
            Action::Exit => {
                self.end_program();
                Self::UNDEFINED
            }
            Action::Call { name, work, operands } => {
                self.start_work(*name, *work, operands, values, origin);
                if self.host().journal.entries.len() > MOST_ENTRIES {
                    self.halt("pipeline length", origin);
                }
                Self::UNDEFINED
            }
            Action::Made(class) => {
                self.note_class(&first, *class);
                Self::UNDEFINED
            }
            Action::IsInstance { classes, among } => self.is_instance(&first, classes, among),
            Action::Omit(omission) => {
                let symbols = self.symbols_in(&first);
                let host = self.host();
                let handed = symbols.iter().flat_map(|&id| [Some(id), host.symbols.get(id).within]).flatten().collect();
                host.omitted.push(Omitted { omission: *omission, origin, handed });
                first
            }
            Action::Within(_) | Action::Candidate(_) | Action::Test(_) => Self::UNDEFINED,
        }
    }

    fn end_program(&mut self) {
        self.host().journal.exit();
        self.note_departure(0);
        self.set_active(Mask::NONE, Mask::NONE);
    }

    fn forget_globals(&mut self) {
        for slot in self.host().globals.clone() {
            let known = self.state[slot].as_ref().filter(|variable| number(&variable.value).is_some());
            if let Some(extent) = known.map(|variable| variable.extent) {
                self.write_local(slot, extent, Self::UNDEFINED, None);
            }
        }
    }

    /// In a kernel that is run for what it starts, any thread stands for all. So what depends on which it is, is unknown.
    pub(super) fn for_any_thread(&mut self, intrinsic: &Intrinsic, operands: &[Ir]) -> Option<Value> {
        use Intrinsic::*;
        self.host.as_ref()?;
        if !matches!(intrinsic, Lane | Rank | Shuffle(_) | Vote(_) | Gather | Collective(_) | Barrier) {
            return None;
        }
        for operand in operands {
            self.eval(operand);
        }
        Some(Self::UNDEFINED)
    }

    fn run_within(&mut self, kind: &ScopeKind, body: &Ir, origin: OriginId) -> Value {
        let Some(host) = &mut self.host else { return self.eval(body) };
        let is_callee = matches!(kind, ScopeKind::Callee(_));
        let origin = self.calls.last().copied().filter(|_| is_callee).unwrap_or(origin);
        if let ScopeKind::Callee(function) = *kind
            && host.journal.is_recurring(kind, origin)
        {
            host.recurrences.push((function, origin));
            return Self::UNDEFINED;
        }
        host.journal.enter(kind.clone(), origin, self.targets.len());
        let value = self.eval(body);
        self.host().journal.leave();
        value
    }

    /// What a branch has just tested.
    pub(super) fn take_test(&mut self) -> Option<(Test, OriginId)> {
        self.host.as_mut()?.test.take()
    }

    /// Runs one side of a branch that goes both ways.
    pub(super) fn run_side(&mut self, side: &Ir, test: &Option<(Test, OriginId)>, holds: bool) {
        match test {
            Some((test, origin)) => drop(self.run_within(&ScopeKind::Side(test.clone(), holds), side, *origin)),
            None => self.execute(side),
        }
    }

    pub(super) fn note_jump(&mut self, label: Label) {
        let position = self.host.as_ref().and_then(|_| self.position_of(label));
        if let (Some(host), Some(position), 1..) = (&mut self.host, position, self.active_count) {
            host.journal.jump(position, host.launches.is_none());
        }
    }

    pub(super) fn note_arrival(&mut self) {
        if let Some(host) = &mut self.host {
            host.journal.arrive(self.targets.len());
        }
    }
}

fn number(value: &Value) -> Option<i64> {
    match value {
        Value::Plain(Lanes::Same(number), _) if *number != UNKNOWN => Some(*number),
        _ => None,
    }
}
