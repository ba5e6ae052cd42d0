//! The launches in a run of host code, with their grids, blocks and arguments as formulas.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use ustr::Ustr;

use crate::machine::UNKNOWN;
use crate::machine::ir::{Code, Ir};
use crate::machine::run::{Arrival, Arrivals, Course, Inputs, Number, Way};
use crate::machine::term::{Term, TermId};
use crate::model::device_limit;
use crate::shape::symbolic::{Comparison, Kind, Lifter, Sum, traits};
use crate::source::{Sources, Span};
use crate::syntax::Scalar;
use crate::tally::Job;

/// A call of a host function, lowered for its launches of one kernel.
#[derive(Clone)]
pub struct HostCode<'a> {
    code: Rc<Code<'a>>,
    sources: &'a Sources,
    call: Ir,
    slots: u32,
    inputs: RefCell<Inputs>,
    /// The runs with values so far.
    runs: RefCell<Runs>,
    /// That of the latest.
    course: RefCell<Option<Rc<Course>>>,
    pub latest_steps: Cell<i64>,
}

/// A value for each of some inputs.
type Given = BTreeMap<usize, i64>;
type Runs = BTreeMap<(Way, Given), Option<Rc<Variant>>>;

/// A number that the host does not compute, and so an example may choose.
#[derive(Clone)]
pub struct Input {
    /// What it is called; the launcher's own name for it comes first.
    pub names: Vec<Ustr>,
    pub scalar: Scalar,
    pub source: Option<i64>,
    /// It is a named constant, which only a smaller example may change.
    pub is_constant: bool,
    /// The kernel was compiled with it, or the device fixes it.
    pub is_pinned: bool,
    /// The program keeps it in a global or a field, and may have set or checked it anywhere.
    pub is_state: bool,
}

/// One way in which the host comes to a launch.
#[derive(Clone)]
pub struct Variant {
    pub way: Way,
    /// What holds there. A variant with values has none.
    pub conditions: Vec<Comparison>,
    /// As the launch's site has them.
    pub operands: Vec<Quantity>,
}

/// A scalar of a launch.
#[derive(Clone, Default)]
pub struct Quantity {
    pub value: Option<i64>,
    pub formula: Option<Sum>,
    /// The inputs that it is computed from.
    pub inputs: Vec<usize>,
    /// What it points into, if the host has made that.
    pub memory: Option<Box<Memory>>,
}

#[derive(Clone)]
pub struct Memory {
    /// A tensor's sizes, outermost first; or an allocation's bytes.
    pub extents: Vec<Quantity>,
    pub is_tensor: bool,
    /// How many bytes after its start the pointer is.
    pub offset: Sum,
    pub span: Span,
}

/// The inputs that are the sizes of a tensor which the host is handed.
#[derive(Clone)]
pub struct Measures {
    /// From the outermost on. It may have more.
    pub sizes: Vec<usize>,
    pub elements: Option<usize>,
}

impl Input {
    /// One that stands for a kernel's parameter.
    pub fn new(name: Ustr, scalar: Scalar) -> Self {
        Self { names: vec![name], scalar, source: None, is_constant: false, is_pinned: false, is_state: false }
    }
}

impl<'a> HostCode<'a> {
    pub fn new(code: Code<'a>, sources: &'a Sources, call: Ir, slots: u32) -> Self {
        Self {
            code: Rc::new(code),
            sources,
            call,
            slots,
            inputs: RefCell::default(),
            runs: RefCell::default(),
            course: RefCell::default(),
            latest_steps: Cell::default(),
        }
    }

    /// From now on only a launch's own code is run, which no run of the call comes to.
    pub fn narrow_to(&mut self, launch: Ir, slots: u32) {
        (self.call, self.slots) = (launch, slots);
    }

    /// Every way to a launch, whatever the inputs are.
    pub fn variants(&self) -> Vec<Variant> {
        self.lifted(BTreeMap::new(), None)
    }

    /// A variant with values for its inputs, if the host comes to it with those.
    pub fn variant_at(&self, way: &Way, given: Given) -> Option<Rc<Variant>> {
        let run =
            |(way, given): &(Way, Given)| self.lifted(given.clone(), Some(self.course_of(way))).pop().map(Rc::new);
        self.runs.borrow_mut().entry((way.clone(), given)).or_insert_with_key(run).clone()
    }

    fn course_of(&self, way: &Way) -> Rc<Course> {
        let mut course = self.course.borrow_mut();
        course.take_if(|course| course.way != *way);
        course.get_or_insert_with(|| Course::new(&self.code, &self.call, way.clone()).into()).clone()
    }

    fn lifted(&self, given: Given, wanted: Option<Rc<Course>>) -> Vec<Variant> {
        let _job = Job::RunLauncher.start();
        let is_general = wanted.is_none();
        let run = self.inputs.borrow_mut().run((&self.code, self.slots, &self.call), self.sources, given, wanted);
        self.latest_steps.set(run.steps);
        let mut lifter = Lifter::of_launcher(&run.terms);
        let variant = |Arrival { way, path, operands: numbers }: &Arrival| {
            let mut conditions = if is_general { lifter.path(*path) } else { Vec::new() };
            conditions.retain(|condition| is_formula(condition.sum()) && condition.sum().constant().is_none());
            let mut operands: Vec<Quantity> =
                numbers.iter().map(|&number| quantity(number, &run, &mut lifter)).collect();
            super::cases::settle_block(&mut operands, numbers, *path, &run.terms);
            Variant { way: way.clone(), conditions, operands }
        };
        run.all.iter().map(variant).collect()
    }

    /// Whether a call is among those that lead to a variant.
    pub fn passes(&self, way: &Way, call: &crate::syntax::Expr) -> bool {
        way.1.iter().any(|&origin| self.code.origins[origin as usize].expr.is_some_and(|expr| std::ptr::eq(expr, call)))
    }

    pub fn input(&self, input: usize) -> Input {
        let inputs = self.inputs.borrow();
        let mut note = inputs.note(input);
        let scalar = note.scalar.unwrap_or(Scalar::I64);
        note.variables.sort_by_key(|variable| (!variable.is_launchers, variable.is_parameter));
        let variables = note.variables.iter().map(|variable| variable.name);
        let names = variables.chain([inputs.name(input).as_str().into()]).collect();
        let limit = inputs.field(input).rsplit(['.', '>']).next().and_then(device_limit);
        Input {
            names,
            scalar,
            source: limit.or(note.source),
            is_constant: note.is_constant,
            is_pinned: limit.is_some(),
            is_state: inputs.is_state(input),
        }
    }

    /// What the launcher calls the array that a pointer is the start of.
    pub fn array_name(&self, pointer: &Sum) -> Option<Ustr> {
        let Kind::Input(array) = *pointer.only_atom()?.kind() else { return None };
        let inputs = self.inputs.borrow();
        let is_plain = |name: &Ustr| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        inputs.note(array).pointer.or(Some(inputs.name(array).as_str().into()).filter(is_plain))
    }

    /// What the host asks of the tensor that a pointer is the start of.
    pub fn measures(&self, pointer: &Quantity) -> Option<Measures> {
        let Kind::Input(tensor) = *pointer.formula.as_ref()?.only_atom()?.kind() else { return None };
        let inputs = self.inputs.borrow();
        let sizes = (0..).map_while(|axis| inputs.measure(tensor, &format!("size({axis})"))).collect();
        Some(Measures { sizes, elements: inputs.measure(tensor, "numel()") })
    }

    /// The bytes in an element of the tensor that a pointer leads into.
    pub fn element_size(&self, pointer: &Quantity) -> Option<u32> {
        pointer.inputs.iter().filter_map(|input| self.inputs.borrow().element_sizes.get(input).copied()).max()
    }

    /// Whether all of some quantities are just the fields of one record, of which nothing is known.
    pub fn is_unknown_record(&self, fields: &[Quantity]) -> bool {
        let whole = |field: &Quantity| match field.formula.as_ref()?.only_atom()?.kind() {
            Kind::Input(input) => {
                let inputs = self.inputs.borrow();
                inputs.whole(*input).filter(|_| !inputs.field(*input).ends_with([')', ']']))
            }
            _ => None,
        };
        whole(&fields[0]).is_some() && fields.iter().all(|field| whole(field) == whole(&fields[0]))
    }
}

fn is_formula(sum: &Sum) -> bool {
    !sum.has(traits::UNVALUED | traits::VARYING)
}

fn quantity(number: Number, run: &Arrivals, lifter: &mut Lifter) -> Quantity {
    let formula = Some(lifter.lift(number.term).folded()).filter(is_formula);
    let memory = formula.as_ref().zip(base_of(number.term, run)).and_then(|(address, base)| {
        let storage = run.storage.get(&base)?;
        let extents = storage.extents.iter().map(|&extent| quantity(extent, run, lifter)).collect();
        let offset = address.minus(&Kind::Input(base).into());
        Some(Box::new(Memory { extents, is_tensor: storage.is_tensor, offset, span: storage.span }))
    });
    let value = Some(number.value).filter(|&value| value != UNKNOWN);
    Quantity { value, formula, inputs: run.terms.inputs_in(vec![number.term]), memory }
}

/// The input that a pointer starts from.
fn base_of(pointer: TermId, run: &Arrivals) -> Option<usize> {
    match run.terms.get(pointer) {
        Term::Input(input) => Some(input),
        Term::Offset(base, ..) | Term::Carried(_, base) | Term::Variable(_, base) | Term::Element(_, base, _) => {
            base_of(base, run)
        }
        _ => None,
    }
}
