//! The numbers that a run of host code hands to a kernel.
//!
//! Each number that the host does not compute itself is an *input*: a symbol that is used as a number. A run with no
//! inputs given goes every way, and its terms are formulas. A run with values for them checks those formulas.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

use super::sides::Course;
use super::symbols::{Symbols, WORLD};
use super::{Host, POINTER, Source, SymbolId, number};
use crate::machine::action::{Field, Measure, Setting};
use crate::machine::ir::{Code, Ir, OriginId};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::run::memory::{address_of_array, object_of};
use crate::machine::run::{Budget, Machine, Value, arith};
use crate::machine::term::{self, Term, TermId, Terms};
use crate::source::{Sources, Span};
use crate::syntax::{BinaryOp, Scalar};

/// A number in the source that is greater than this may be the size of the data, which an example may change.
pub const GREATEST_SETTING: i64 = 32;
const MOST_STEPS: i64 = 400_000;
pub const MOST_ARRIVALS: usize = 128;

/// A number that the host has computed.
#[derive(Clone, Copy)]
pub struct Number {
    pub value: i64,
    pub term: TermId,
}

/// What is known of an input beside its symbol's name.
#[derive(Default, Clone)]
pub struct Note {
    /// The value that the source gives it.
    pub source: Option<i64>,
    pub is_constant: bool,
    /// The type of the first variable to hold it.
    pub scalar: Option<Scalar>,
    /// The variables that hold it, in order.
    pub variables: Vec<Setting>,
    /// The first of the launcher's parameters that points to it.
    pub pointer: Option<Ustr>,
}

/// The inputs of some host code. They keep their numbers from one run to the next.
#[derive(Default, Clone)]
pub struct Inputs {
    symbols: Symbols,
    notes: FxHashMap<SymbolId, Note>,
    /// By tensor. One that stands for several, as `empty_like` makes it, has the greatest.
    pub element_sizes: FxHashMap<SymbolId, u32>,
}

/// Tells one arrival at a launch from the others: the launch's site, and the calls that lead there.
pub type Way = (usize, Vec<OriginId>);

/// The first time that a run comes to a launch by some way.
pub struct Arrival {
    pub way: Way,
    pub path: TermId,
    pub operands: Vec<Number>,
}

/// The memory behind a pointer, where the host has made it.
pub struct Storage {
    /// A tensor's sizes, outermost first; or an allocation's bytes.
    pub extents: Vec<Number>,
    pub is_tensor: bool,
    pub span: Span,
}

/// What a run leaves. In its terms, each symbol has become a [`Term::Input`].
pub struct Arrivals {
    pub all: Vec<Arrival>,
    pub storage: FxHashMap<SymbolId, Storage>,
    pub terms: Terms,
    pub steps: i64,
}

#[derive(Default)]
pub struct Launches {
    notes: FxHashMap<SymbolId, Note>,
    element_sizes: FxHashMap<SymbolId, u32>,
    given: BTreeMap<SymbolId, i64>,
    /// The run ends here.
    pub(super) wanted: Option<Rc<Course>>,
    arrivals: Vec<Arrival>,
    storage: FxHashMap<SymbolId, Storage>,
    /// The inputs that the launcher's parameters stand for, each with the call that passed it.
    claimed: FxHashSet<(SymbolId, Vec<OriginId>)>,
    /// The latest store to each place outside the variables, and the path to it.
    stored: FxHashMap<SymbolId, (Value, TermId)>,
}

impl Inputs {
    pub fn name(&self, input: SymbolId) -> String {
        self.symbols.name(input)
    }

    /// The fields and indices that lead to an input from the object that it is a part of.
    pub fn field(&self, input: SymbolId) -> String {
        self.symbols.path(input).1
    }

    pub fn whole(&self, input: SymbolId) -> Option<SymbolId> {
        self.symbols.wholes(input).next().filter(|&whole| whole != WORLD)
    }

    /// Whether it is a field or a part of a global, and not a parameter or what a tensor's method returns.
    pub fn is_state(&self, input: SymbolId) -> bool {
        let (root, path) = self.symbols.path(input);
        root == WORLD || !path.is_empty() && !path.contains('(')
    }

    /// The input that a method of a tensor returns, as `size(0)` does, if the host calls that.
    pub fn measure(&self, tensor: SymbolId, call: &str) -> Option<SymbolId> {
        self.symbols.existing_part(tensor, Ustr::from(call).as_str())
    }

    pub fn note(&self, input: SymbolId) -> Note {
        self.notes.get(&input).cloned().unwrap_or_default()
    }

    /// Runs a call of a host function with values for some inputs, to its end or up to the `wanted` arrival.
    pub fn run(
        &mut self,
        (code, slots, call): (&Code, u32, &Ir),
        sources: &Sources,
        given: BTreeMap<SymbolId, i64>,
        wanted: Option<Rc<Course>>,
    ) -> Arrivals {
        let mut machine = Machine::single(code, sources, slots);
        machine.budget = Budget { steps: MOST_STEPS, ..machine.budget };
        let launches = Launches { notes: std::mem::take(&mut self.notes), given, wanted, ..Launches::default() };
        let symbols = std::mem::take(&mut self.symbols);
        machine.host = Some(Box::new(Host { symbols, launches: Some(launches), ..Host::default() }));
        machine.eval(call);
        let host = *machine.host.take().unwrap_or_default();
        let launches = host.launches.unwrap_or_default();
        (self.symbols, self.notes) = (host.symbols, launches.notes);
        for (tensor, size) in launches.element_sizes {
            self.element_sizes.entry(tensor).and_modify(|known| *known = size.max(*known)).or_insert(size);
        }
        let mut terms = machine.terms;
        terms.name_inputs(|address| symbol_at(code, address));
        Arrivals { all: launches.arrivals, storage: launches.storage, terms, steps: MOST_STEPS - machine.budget.steps }
    }
}

/// The symbol that an address stands for, if it is that of a value and not of a place.
fn symbol_at(code: &Code, address: i64) -> Option<SymbolId> {
    let index = usize::try_from(object_of(address) - 1).ok()?;
    let is_value = address == address_of_array(index) && address < super::address_of_local(0, 0);
    index.checked_sub(code.arrays.len()).filter(|_| is_value)
}

impl Machine<'_, '_> {
    /// Whether it runs host code for the numbers of its launches.
    pub(in crate::machine::run) fn seeks_launches(&self) -> bool {
        self.host.as_ref().is_some_and(|host| host.launches.is_some())
    }

    fn launches(&mut self) -> &mut Launches {
        self.host().launches.get_or_insert_default()
    }

    fn symbol_of(&self, term: TermId) -> Option<SymbolId> {
        if let Term::Base(address) = self.terms.get(term) { symbol_at(self.code, address) } else { None }
    }

    pub(super) fn given_value(&self, symbol: SymbolId) -> Option<i64> {
        self.host.as_ref()?.launches.as_ref()?.given.get(&symbol).copied()
    }

    fn new_input(&mut self, name: Ustr, source: Option<i64>, origin: OriginId) -> SymbolId {
        let symbol = self.make_symbol(name, 0, false, origin);
        let note = self.launches().notes.entry(symbol).or_default();
        note.source = note.source.or(source);
        symbol
    }

    /// A named constant that is large enough to be an input. It has the source's value unless it is given another.
    pub(in crate::machine::run) fn constant_input(&mut self, name: Ustr, value: i64) -> Option<Value> {
        let key = u32::try_from(value).ok().filter(|_| value > GREATEST_SETTING && self.seeks_launches())?;
        let symbol = self.host().symbols.make((&[], key), name, Default::default(), 0, false);
        let note = self.launches().notes.entry(symbol).or_default();
        (note.source, note.is_constant) = (Some(value), true);
        let term = self.value_from([Source::Symbol(symbol)]).term(&mut self.terms);
        Some(Value::Plain(Lanes::Same(self.given_value(symbol).unwrap_or(value)), term))
    }

    /// The value that a variable starts with. Unless the host computes it from others, it is an input.
    pub(super) fn set(&mut self, value: Value, setting: &Setting, origin: OriginId) -> Value {
        let (Value::Plain(_, term), known) = (&value, number(&value)) else { return value };
        let symbol = match self.symbol_of(*term) {
            Some(symbol) => {
                // A launcher's parameters are its own, even where one caller passes the same value for two.
                let claim = (symbol, self.calls.clone());
                if setting.is_launchers && !self.launches().claimed.insert(claim) {
                    let source = self.launches().notes.get(&symbol).and_then(|note| note.source);
                    self.new_input(setting.name, source, origin)
                } else {
                    symbol
                }
            }
            None if self.terms.flags(*term) & term::INPUT != 0 => return value,
            None => {
                let is_size = |known: i64| setting.is_parameter || known > GREATEST_SETTING;
                if known.is_some_and(|known| setting.scalar.is_float() || !is_size(known)) {
                    return value;
                }
                self.new_input(setting.name, known, origin)
            }
        };
        let note = self.launches().notes.entry(symbol).or_default();
        note.scalar.get_or_insert(setting.scalar);
        if !note.variables.contains(setting) {
            note.variables.push(setting.clone());
        }
        if note.is_constant && !setting.is_parameter { value } else { self.value_from([Source::Symbol(symbol)]) }
    }

    pub(super) fn note_pointer(&mut self, value: Value, name: Ustr) -> Value {
        if let (Value::Plain(_, term), true) = (&value, self.seeks_launches())
            && let Some(symbol) = self.symbol_of(*term)
        {
            self.launches().notes.entry(symbol).or_default().pointer.get_or_insert(name);
        }
        value
    }

    /// A test that says nothing of the inputs is an input itself, so that both its outcomes have formulas.
    pub(super) fn decidable(&mut self, test: Value, origin: OriginId) -> Value {
        let term = test.term(&mut self.terms);
        if !self.seeks_launches() || number(&test).is_some() || self.terms.flags(term) & term::INPUT != 0 {
            return test;
        }
        let symbol = self.new_input(*crate::machine::run::NAMELESS, None, origin);
        self.launches().notes.entry(symbol).or_default().scalar = Some(Scalar::Bool);
        self.value_from([Source::Symbol(symbol)])
    }

    /// Notes that the inputs among some operands are of a type, unless they are known to be of another.
    pub(in crate::machine::run) fn note_type(&mut self, operands: &[TermId], scalar: Scalar) {
        for &operand in operands {
            if let Some(symbol) = self.symbol_of(operand) {
                self.launches().notes.entry(symbol).or_default().scalar.get_or_insert(scalar);
            }
        }
    }

    /// What follows an assertion runs only if it holds.
    pub(in crate::machine::run) fn assume(&mut self, (lanes, test): &(Lanes, TermId)) {
        if lanes.get(0) == 0 {
            self.end_program();
        } else if self.terms.flags(*test) & term::INPUT != 0 {
            self.note_departure(0);
            self.path = self.path_from(self.path, *test, true);
        }
    }

    /// Gives what unknown code may have changed new inputs. Its pointers are taken to lead where they did.
    pub(super) fn renewed(&mut self, slot: usize, old: &Value, extent: super::Extent, origin: OriginId) -> Value {
        let name = self.state[slot].as_ref().map_or(*crate::machine::run::NAMELESS, |variable| variable.name);
        let symbol = self.make_held(slot, name, extent.size, origin);
        let (whole, mut new) = (super::Extent { offset: 0, ..extent }, self.value_from([Source::Symbol(symbol)]));
        for cell in old.cells(whole).into_iter().filter(|cell| cell.size == POINTER) {
            let is_number = |launches: &Launches, symbol| launches.notes.contains_key(&symbol);
            if self.symbol_of(cell.term).is_some_and(|symbol| !is_number(self.launches(), symbol)) {
                new.write(whole, cell.extent(), Value::Plain(cell.lanes, cell.term));
            }
        }
        new
    }

    pub(super) fn keep_stored(&mut self, places: &[SymbolId], value: &Value) {
        if let [place] = places {
            let path = self.path;
            self.launches().stored.insert(*place, (value.clone(), path));
        }
    }

    /// Memory that holds no tensor map cannot be used as one, so the first to be copied there holds on every way.
    pub(super) fn upload(&mut self, address: &Value, map: &Value) {
        let [Source::Symbol(pointer)] = self.sources_of(address)[..] else { return };
        let (place, path) = (self.host().symbols.part(pointer, "[0]".into(), 0), self.path);
        let stored = &mut self.launches().stored;
        let path = if stored.contains_key(&place) { path } else { term::EVERYWHERE };
        stored.insert(place, (map.clone(), path));
    }

    /// What was stored in a place, if every way to here leads through that store.
    pub(super) fn stored_in(&self, place: SymbolId) -> Option<Value> {
        let (value, path) = self.host.as_ref()?.launches.as_ref()?.stored.get(&place)?;
        let outer =
            |&path: &TermId| if let Term::Path { outer, .. } = self.terms.get(path) { Some(outer) } else { None };
        std::iter::successors(Some(self.path), outer).any(|ancestor| ancestor == *path).then(|| value.clone())
    }

    fn as_number(&mut self, value: &Value) -> Number {
        Number { value: number(value).unwrap_or(UNKNOWN), term: value.term(&mut self.terms) }
    }

    /// Notes the extents of the memory that a pointer or a tensor stands for.
    pub(super) fn note_storage(&mut self, owner: &Value, extents: &[Value], is_tensor: bool, origin: OriginId) {
        let term = owner.term(&mut self.terms);
        if let Some(symbol) = self.symbol_of(term) {
            let extents = extents.iter().map(|extent| self.as_number(extent)).collect();
            let span = self.span(origin);
            self.launches().storage.insert(symbol, Storage { extents, is_tensor, span });
        }
    }

    /// Returns a pointer to a tensor's elements.
    pub(super) fn note_elements(&mut self, tensor: &Value, size: u32) -> Value {
        let term = tensor.term(&mut self.terms);
        if let Some(symbol) = self.symbol_of(term).filter(|_| self.seeks_launches()) {
            self.launches().element_sizes.entry(symbol).and_modify(|known| *known = size.max(*known)).or_insert(size);
        }
        Value::Plain(Lanes::Same(UNKNOWN), term)
    }

    /// A size of a tensor that the host has made.
    pub(super) fn measured(&mut self, tensor: &Value, measure: Measure) -> Option<Value> {
        let term = tensor.term(&mut self.terms);
        let symbol = self.symbol_of(term)?;
        let storage = self.launches().storage.get(&symbol).filter(|storage| storage.is_tensor)?;
        let sizes = match measure {
            Measure::Elements => storage.extents.clone(),
            Measure::Size(axis) => {
                let axis = if axis < 0 { axis + storage.extents.len() as i64 } else { axis };
                vec![*storage.extents.get(usize::try_from(axis).ok()?)?]
            }
        };
        // A size of -1 stands for whatever is left.
        if sizes.iter().any(|size| size.value == -1) {
            return None;
        }
        let product = sizes.into_iter().reduce(|all, size| Number {
            value: arith::of_numbers(BinaryOp::Mul, Scalar::I64, all.value, size.value),
            term: self.terms.add(Term::Binary(BinaryOp::Mul, all.term, size.term), 0),
        })?;
        Some(Value::Plain(Lanes::Same(product.value), product.term))
    }

    /// A scalar of an argument. Where all of a record is one symbol, each of its fields is a part of that.
    fn field_of(&mut self, value: &Value, field: &Field) -> Value {
        let term = value.term(&mut self.terms);
        let is_record = |size: u32| size > POINTER || size == field.record_size;
        let Some(whole) = self.symbol_of(term).filter(|_| !field.path.is_empty()) else { return value.clone() };
        if !is_record(self.host().symbols.get(whole).size) {
            return value.clone();
        }
        let (symbols, path) = (&mut self.host().symbols, field.path.as_str());
        // The fields of what a reference leads to are parts of the reference.
        let whole = symbols.element(whole).filter(|element| element.1 == "0").map_or(whole, |element| element.0);
        let starts: Vec<usize> = path.match_indices(['.', '[']).map(|(at, _)| at).chain([path.len()]).collect();
        let part = starts.windows(2).fold(whole, |whole, ends| symbols.part(whole, path[ends[0]..ends[1]].into(), 0));
        self.stored_in(part).unwrap_or_else(|| self.value_from([Source::Symbol(part)]))
    }

    pub(super) fn arrive_at(&mut self, site: usize, fields: &[Field], values: &[Value]) {
        let way = (site, self.calls.clone());
        let launches = self.launches();
        let is_wanted = launches.wanted.as_ref().is_none_or(|wanted| wanted.way == way);
        if !is_wanted || launches.arrivals.iter().any(|arrival| arrival.way == way) {
            return;
        }
        let mut operands = Vec::new();
        for (value, field) in values.iter().zip(fields) {
            let value = self.field_of(value, field);
            operands.push(self.as_number(&value));
            if field.is_float {
                self.note_type(&[operands[operands.len() - 1].term], Scalar::F32);
            }
        }
        let (path, launches) = (self.path, self.launches());
        launches.arrivals.push(Arrival { way, path, operands });
        if launches.wanted.is_some() || launches.arrivals.len() == MOST_ARRIVALS {
            self.feedback.out_of_budget = true;
            self.set_active(Mask::NONE, Mask::NONE);
        }
    }
}
