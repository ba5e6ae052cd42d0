//! Writes a listing's expressions and lines as mathematics, or as Python.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::axes::{Axes, subscripts};
use super::expr::{Clause, Combine, Exprs, Id, Kind, Node, Op, Symbol, Term, VarId};
use super::listing::{Line, Listing, Step};
use super::program::Program;
use super::simplify::EXTREME;
use crate::model::Formula;

/// Python's keywords, and the names that the generated code uses.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield np math itertools range sum max min abs int \
    gridDim blockDim";
/// By [`Combine`].
const SIGNS: [&str; 4] = ["Σ", "Π", "max", "min"];
const COUNTERS: [&str; 9] = ["i", "j", "k", "p", "q", "r", "s", "u", "w"];

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Mathematics,
    Python,
}

/// How tightly a text binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Choice,
    Or,
    And,
    Not,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Thing {
    Var(VarId),
    Named(usize),
}

pub struct Printer<'p> {
    program: &'p mut Program,
    listing: &'p Listing,
    notation: Notation,
    /// Those of the numbers that are passed.
    parameters: Vec<String>,
    pub axes: Axes,
    /// The names in use, the innermost last.
    scope: Vec<(Thing, String)>,
    taken: FxHashSet<String>,
    variables: FxHashMap<usize, String>,
    /// NumPy's integers would overflow here, so they are made Python's.
    is_exact: bool,
    folds_open: usize,
}

/// A parameter or a field of one, as Python may call it.
pub fn python_name(name: &str) -> String {
    let escaped =
        |part: &str| format!("{part}{}", if RESERVED.split_whitespace().any(|word| word == part) { "_" } else { "" });
    name.split_once('.').map_or_else(|| escaped(name), |(root, rest)| format!("{}.{rest}", escaped(root)))
}

impl<'p> Printer<'p> {
    pub fn new(
        program: &'p mut Program,
        listing: &'p Listing,
        parameters: &[ustr::Ustr],
        mut axes: Axes,
        notation: Notation,
    ) -> Self {
        let may_be_null = |array: usize| {
            (0..program.exprs.count() as Id).any(|id| {
                *program.exprs.node(id) == Node::Symbol(Symbol::Present(array)) && tested(program, listing, id)
            })
        };
        axes.retain(|&array, _| {
            notation == Notation::Mathematics || !program.storage[array].name.contains('.') && !may_be_null(array)
        });
        let mut printer = Self {
            program,
            listing,
            notation,
            parameters: Vec::new(),
            axes,
            scope: Vec::new(),
            taken: FxHashSet::default(),
            variables: FxHashMap::default(),
            is_exact: false,
            folds_open: 0,
        };
        printer.parameters = parameters.iter().map(|name| printer.escaped(name)).collect();
        let arrays = super::listing::arrays_in(&printer.program.exprs, &listing.lines)
            .into_iter()
            .filter(|&array| !printer.program.storage[array].is_variable)
            .map(|array| printer.escaped(&printer.program.storage[array].name));
        printer.taken = arrays
            .chain(printer.parameters.clone())
            .map(|name| name.split('.').next().unwrap_or_default().to_owned())
            .collect();
        printer
    }

    fn is_python(&self) -> bool {
        self.notation == Notation::Python
    }

    fn escaped(&self, name: &str) -> String {
        if self.is_python() { python_name(name) } else { name.to_owned() }
    }

    fn either<T>(&self, mathematics: T, python: T) -> T {
        if self.is_python() { python } else { mathematics }
    }

    fn free_name(&self, wanted: &str) -> String {
        let wanted = self.escaped(&wanted.replace(|letter: char| !letter.is_alphanumeric(), "_"));
        let is_free = |name: &String| !self.taken.contains(name) && self.scope.iter().all(|known| known.1 != *name);
        let is_new = |letter: &&str| self.is_python() || self.listing.names.iter().all(|name| name != letter);
        let letters = || COUNTERS.into_iter().filter(is_new).chain(["t"]).map(str::to_owned).collect();
        let stems: Vec<String> = if wanted.is_empty() { letters() } else { vec![wanted] };
        let joint = if stems[0].ends_with(|letter: char| letter.is_ascii_digit()) { "_" } else { "" };
        stems
            .iter()
            .cloned()
            .chain((2..).map(|number| format!("{}{joint}{number}", stems[0])))
            .find(is_free)
            .unwrap_or_default()
    }

    fn bind(&mut self, thing: Thing, wanted: &str) -> String {
        let name = self.free_name(wanted);
        self.scope.push((thing, name.clone()));
        name
    }

    fn name_of(&self, thing: Thing) -> String {
        self.scope.iter().rfind(|known| known.0 == thing).map_or("?".into(), |known| known.1.clone())
    }

    pub fn array(&mut self, array: usize) -> String {
        let storage = &self.program.storage[array];
        if !storage.is_variable {
            return self.escaped(&storage.name);
        }
        if !self.variables.contains_key(&array) {
            let name = self.free_name(storage.name.split('#').next().unwrap_or_default());
            self.taken.insert(name.clone());
            self.variables.insert(array, name);
        }
        self.variables[&array].clone()
    }

    fn element(&mut self, array: usize, index: Id) -> String {
        let name = self.array(array);
        if self.program.storage[array].is_variable {
            return name;
        }
        let parts = subscripts(&mut self.program.exprs, index, self.axes.get(&array).map_or(&[], Vec::as_slice));
        let outer = std::mem::take(&mut self.is_exact);
        let parts: Vec<String> = parts.into_iter().map(|part| self.number(part, Binding::Choice)).collect();
        self.is_exact = outer;
        format!("{name}[{}]", parts.join(self.either("][", ", ")))
    }

    pub fn text(&mut self, id: Id) -> String {
        self.operand(id, Binding::Choice)
    }

    fn operand(&mut self, id: Id, least: Binding) -> String {
        let (text, binding) = self.written(id);
        if binding < least { format!("({text})") } else { text }
    }

    /// The same where a truth counts as 0 or 1.
    fn number(&mut self, id: Id, least: Binding) -> String {
        match self.program.exprs.kind(id) {
            Kind::Bool if self.is_python() => format!("int({})", self.text(id)),
            _ => self.operand(id, least),
        }
    }

    fn infix(&mut self, operands: &[Id], sign: &str, binding: Binding, right: Binding) -> (String, Binding) {
        (format!("{}{sign}{}", self.number(operands[0], binding), self.number(operands[1], right)), binding)
    }

    fn call(&mut self, name: &str, operands: &[Id]) -> (String, Binding) {
        (
            format!(
                "{name}({})",
                operands.iter().map(|&operand| self.number(operand, Binding::Choice)).collect::<Vec<_>>().join(", ")
            ),
            Binding::Atom,
        )
    }

    fn exactly(&self, text: String, kind: Kind) -> (String, Binding) {
        (
            if self.is_exact && self.is_python() && kind == Kind::Int { format!("int({text})") } else { text },
            Binding::Atom,
        )
    }

    fn written(&mut self, id: Id) -> (String, Binding) {
        let axis = |this: &Self, name: &str, axis: usize| {
            this.either(format!("{name}.{}", ["x", "y", "z"][axis]), format!("{name}[{axis}]"))
        };
        match &*self.program.exprs.get(id) {
            Node::Polynomial(terms) => self.polynomial(terms.clone()),
            Node::Real(bits) => self.real(f64::from_bits(*bits)),
            Node::Symbol(Symbol::Parameter(at, _)) => (self.parameters[*at].clone(), Binding::Atom),
            Node::Symbol(Symbol::Grid(own)) => (axis(self, "gridDim", *own), Binding::Atom),
            Node::Symbol(Symbol::Block(own, 1)) => (axis(self, "blockDim", *own), Binding::Atom),
            Node::Symbol(Symbol::Block(own, unit)) => {
                (format!("{}{}{unit}", axis(self, "blockDim", *own), self.either("/", " // ")), Binding::Sum)
            }
            Node::Symbol(Symbol::Present(array)) => {
                (format!("{} {}", self.array(*array), self.either("is given", "is not None")), Binding::Comparison)
            }
            Node::Var(var) => (self.name_of(Thing::Var(*var)), Binding::Atom),
            Node::Named(name, kind) => self.exactly(self.name_of(Thing::Named(*name)), *kind),
            Node::Load { array, index, kind, .. } => {
                let text = self.element(*array, *index);
                self.exactly(text, *kind)
            }
            Node::Apply(op, operands) => self.applied(*op, operands),
            Node::Ranged(combine, clauses, body) => self.fold(*combine, clauses, *body, None),
            Node::Fold(..) | Node::At(..) | Node::Unknown(..) | Node::Undefined => ("?".into(), Binding::Atom),
        }
    }

    fn real(&self, value: f64) -> (String, Binding) {
        let text = match value.abs() {
            _ if value.is_nan() => self.either("NaN", "np.nan").into(),
            f64::INFINITY => self.either("∞", "np.inf").into(),
            size if size == f64::from(f32::MAX) && !self.is_python() => "FLT_MAX".into(),
            size if size == f64::from(f32::MIN_POSITIVE) && !self.is_python() => "FLT_MIN".into(),
            size if f64::from(size as f32) == size => format!("{:?}", size as f32),
            size => format!("{size:?}"),
        };
        let text = self.either(text.trim_end_matches(".0"), &text);
        if value < 0.0 { (format!("-{text}"), Binding::Sign) } else { (text.into(), Binding::Atom) }
    }

    fn polynomial(&mut self, mut terms: Vec<Term>) -> (String, Binding) {
        let exprs = &mut self.program.exprs;
        for (factor, atoms) in &mut terms {
            for atom in atoms.iter_mut() {
                if let Node::Symbol(Symbol::Block(axis, unit)) = *exprs.node(*atom)
                    && *factor % unit == 0
                {
                    (*factor, *atom) = (*factor / unit, exprs.intern(Node::Symbol(Symbol::Block(axis, 1))));
                }
            }
            atoms.sort_by_key(|&atom| exprs.is_fixed(atom));
        }
        terms.sort_by_key(|(factor, atoms)| Position {
            is_taken_away: *factor < 0,
            is_number: atoms.is_empty(),
            factors: Reverse(atoms.len()),
            step: Reverse(factor.unsigned_abs()),
            is_fixed: atoms.iter().all(|&atom| exprs.is_fixed(atom)),
        });
        let (mut text, mut binding) = (String::new(), if terms.len() > 1 { Binding::Sum } else { Binding::Atom });
        for (factor, atoms) in &terms {
            let is_alone = atoms.len() == 1 && (*factor == 1 || *factor == -1 && !text.is_empty());
            let mut parts: Vec<String> = Vec::from_iter(
                (factor.unsigned_abs() != 1 || atoms.is_empty()).then(|| factor.unsigned_abs().to_string()),
            );
            parts.extend(
                atoms.iter().map(|&atom| self.number(atom, if is_alone { Binding::Product } else { Binding::Sign })),
            );
            if terms.len() == 1 && (parts.len() > 1 || *factor < 0) {
                binding = Binding::Product;
            }
            text += match (text.is_empty(), *factor < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &parts.join(self.either("*", " * "));
        }
        (if terms.is_empty() { "0".into() } else { text }, binding)
    }

    /// A test of a sum against 0, with what is taken away on the other side.
    fn comparison(&mut self, sum: Id, sign: Option<&str>) -> (String, Binding) {
        let exprs = &mut self.program.exprs;
        let is_strict = sign.is_none()
            && exprs.terms(sum).iter().any(|term| {
                term.0 < 0 && (term.1.is_empty() || exprs.terms(sum).iter().all(|own| own.0 < 0 || own.1.is_empty()))
            });
        let sum = exprs.shifted(sum, is_strict.into());
        // `x + 1 ≠ 0` is `x ≠ -1`.
        let has_one_sign = sign.is_some() && exprs.terms(sum).iter().all(|term| term.0 > 0);
        let large = exprs.keeping(sum, |_, term| term.0 > 0 && !(has_one_sign && term.1.is_empty()));
        let small = exprs.sub(large, sum);
        let is_turned = exprs.is_fixed(small) && (!exprs.is_fixed(large) || exprs.constant(small).is_some());
        let signs = [[self.either(" ≤ ", " <= "), self.either(" ≥ ", " >= ")], [" < ", " > "]];
        let sides = if is_turned { [large, small] } else { [small, large] };
        (
            self.infix(
                &sides,
                sign.unwrap_or(signs[usize::from(is_strict)][usize::from(is_turned)]),
                Binding::BitOr,
                Binding::BitOr,
            )
            .0,
            Binding::Comparison,
        )
    }

    fn applied(&mut self, op: Op, operands: &[Id]) -> (String, Binding) {
        use Binding::*;
        let (first, is_python, exprs) = (operands[0], self.is_python(), &self.program.exprs);
        let (times, over) = self.either(("*", "/"), (" * ", " / "));
        let compared = |this: &mut Self, sign: &str| (this.infix(operands, sign, BitOr, BitOr).0, Comparison);
        match op {
            Op::Combine(Combine::Sum) => self.infix(operands, " + ", Sum, Sum),
            Op::Combine(Combine::Product) if first == operands[1] => {
                (format!("{}{}", self.number(first, Atom), self.either("²", " ** 2")), Power)
            }
            Op::Combine(Combine::Product) => self.infix(operands, times, Product, Sign),
            Op::Combine(combine)
                if let Node::Ranged(own, clauses, body) = &*exprs.get(operands[1])
                    && *own == combine
                    && exprs
                        .real_value(first)
                        .is_some_and(|start| start.abs() > EXTREME && (start < 0.0) == (combine == Combine::Max)) =>
            {
                self.fold(combine, clauses, *body, Some(first))
            }
            Op::Combine(combine) => self.call(if combine == Combine::Max { "max" } else { "min" }, operands),
            Op::Sub => self.infix(operands, " - ", Sum, Product),
            Op::Div => self.infix(operands, over, Product, Sign),
            Op::Neg => (format!("-{}", self.number(first, Power)), Sign),
            Op::Quotient if is_python => self.infix(operands, " // ", Product, Sign),
            Op::Quotient => (format!("⌊{}⌋", self.infix(operands, "/", Product, Sign).0), Atom),
            Op::Remainder => self.infix(operands, " % ", Product, Sign),
            Op::CQuotient => (format!("int({})", self.infix(operands, over, Product, Sign).0), Atom),
            Op::CRemainder if is_python => (format!("int({})", self.call("math.fmod", operands).0), Atom),
            Op::CRemainder => self.call("rem", operands),
            Op::Shl => self.infix(operands, " << ", Shift, Sum),
            Op::Shr => self.infix(operands, " >> ", Shift, Sum),
            Op::BitAnd => self.infix(operands, " & ", BitAnd, Shift),
            Op::BitOr => self.infix(operands, " | ", BitOr, BitXor),
            Op::BitXor => self.infix(operands, self.either(" xor ", " ^ "), BitXor, BitAnd),
            Op::Wrap(scalar) => {
                let is_element = matches!(*exprs.node(first), Node::Load { array, .. } if self.program.storage[array].scalar.is_some_and(|own| own.held() == scalar));
                let (outer, bits) = (std::mem::replace(&mut self.is_exact, true), 8 * scalar.size());
                let power = |bits: u32| if is_python { format!("2**{bits}") } else { format!("2^{bits}") };
                let text = match () {
                    () if is_element => self.written(first),
                    () if scalar.is_unsigned() => {
                        (format!("{} % {}", self.number(first, Product), power(bits)), Product)
                    }
                    () if is_python => {
                        (format!("({} + {1}) % {2} - {1}", self.number(first, Sum), power(bits - 1), power(bits)), Sum)
                    }
                    () => self.call(&format!("int{bits}"), operands),
                };
                self.is_exact = outer;
                text
            }
            Op::NotNegative => self.comparison(first, None),
            Op::IsZero => self.comparison(first, Some(" == ")),
            Op::Less if exprs.real_value(first).is_some() => {
                (self.infix(&[operands[1], first], " > ", BitOr, BitOr).0, Comparison)
            }
            Op::Less => compared(self, " < "),
            Op::AtMost => {
                let sign = self.either(" ≤ ", " <= ");
                compared(self, sign)
            }
            Op::Equal => compared(self, " == "),
            Op::Not => match *exprs.get(first) {
                Node::Apply(Op::IsZero, ref sum) => self.comparison(sum[0], Some(self.either(" ≠ ", " != "))),
                Node::Symbol(Symbol::Present(array)) => {
                    (format!("{} is {}", self.array(array), self.either("null", "None")), Comparison)
                }
                _ => (format!("not {}", self.operand(first, BitOr)), Not),
            },
            Op::And | Op::Or => {
                let (word, binding) = if op == Op::And { (" and ", And) } else { (" or ", Or) };
                (operands.iter().map(|&own| self.operand(own, Not)).collect::<Vec<_>>().join(word), binding)
            }
            Op::Select => (
                format!(
                    "{} if {} else {}",
                    self.number(operands[1], Or),
                    self.operand(first, Or),
                    self.number(operands[2], Choice)
                ),
                Choice,
            ),
            Op::ToInt => self.call("int", operands),
            Op::ToReal if exprs.kind(first) == Kind::Bool && is_python => (self.number(first, Atom), Atom),
            Op::ToReal => self.written(first),
            Op::Math(Formula::Rsqrt) if is_python => (format!("1 / {}", self.call("np.sqrt", operands).0), Product),
            Op::Math(Formula::Popcount) if is_python => (format!("int({}).bit_count()", self.text(first)), Atom),
            Op::Math(formula) if !is_python => self.call(formula.name(), operands),
            Op::Math(Formula::Round) => {
                let value = self.text(first);
                (format!("np.trunc(({value}) + np.copysign(0.5, {value}))"), Atom)
            }
            Op::Math(formula) => {
                let name = match formula {
                    Formula::Abs => "abs".into(),
                    Formula::Pow => "np.float_power".into(),
                    Formula::Erf | Formula::Erfc => format!("math.{}", formula.name()),
                    Formula::Asin | Formula::Acos | Formula::Atan | Formula::Atan2 => {
                        format!("np.arc{}", &formula.name()[1..])
                    }
                    _ => format!("np.{}", formula.name()),
                };
                self.call(&name, operands)
            }
        }
    }

    /// Opens a clause. The names that it binds stand until [`Self::close`].
    pub fn clause(&mut self, clause: Clause) -> String {
        let (var, from, to) = match clause {
            Clause::If(test) => return self.operand(test, Binding::And),
            Clause::For { var, from, to } => (var, from, to),
        };
        let least = self.either(Binding::BitOr, Binding::Choice);
        let (start, end) =
            ((from != Exprs::ZERO).then(|| self.number(from, least)), to.map(|to| self.number(to, least)));
        // The counter that a variable was named after may step otherwise. A fold's own variable can be called anything.
        let counter =
            if self.folds_open > 0 || self.is_python() { self.program.exprs.var(var).name } else { Default::default() };
        let wanted = self.listing.var_names.get(&var).copied().unwrap_or(counter);
        let name = self.bind(Thing::Var(var), &wanted);
        match (self.notation, start, end) {
            (Notation::Python, start, Some(end)) => {
                format!("{name} in range({}{end})", start.map_or(String::new(), |start| start + ", "))
            }
            (Notation::Python, start, None) => format!("{name} in itertools.count({})", start.unwrap_or_default()),
            (_, start, Some(end)) => format!("{}{name} < {end}", start.map_or(String::new(), |start| start + " ≤ ")),
            (_, start, None) => format!("{name} ≥ {}", start.unwrap_or("0".into())),
        }
    }

    /// Whether a clause goes along all of an axis, whatever the other indices are. One that ends at a number or at a sum may
    /// not.
    pub fn is_axis(&self, clause: Clause) -> bool {
        let (exprs, Clause::For { from: Exprs::ZERO, to: Some(end), .. }) = (&self.program.exprs, clause) else {
            return false;
        };
        let is_size = |atom: &Id| matches!(exprs.node(*atom), Node::Symbol(_));
        matches!(&exprs.terms(end)[..], [(_, atoms)] if !atoms.is_empty() && atoms.iter().all(is_size))
    }

    pub fn depth(&self) -> usize {
        self.scope.len()
    }

    pub fn close(&mut self, depth: usize) {
        self.scope.truncate(depth);
    }

    /// `start` is the result where nothing is greater, or less.
    fn fold(&mut self, combine: Combine, clauses: &[Clause], body: Id, start: Option<Id>) -> (String, Binding) {
        let depth = self.depth();
        self.folds_open += 1;
        let ranges: Vec<String> = clauses
            .iter()
            .map(|&clause| {
                let word = if matches!(clause, Clause::If(_)) { " if " } else { " for " };
                format!("{}{}", self.either("", word), self.clause(clause))
            })
            .collect();
        let term = self.number(body, self.either(Binding::Product, Binding::Or));
        self.close(depth);
        self.folds_open -= 1;
        if !self.is_python() {
            return (format!("{}_{{{}}} {term}", SIGNS[combine as usize], ranges.join(", ")), Binding::Shift);
        }
        let (name, terms) = (["sum", "math.prod", "max", "min"][combine as usize], term + &ranges.concat());
        if matches!(combine, Combine::Sum | Combine::Product) {
            return (format!("{name}({terms})"), Binding::Atom);
        }
        let is_real = self.program.exprs.is_real(body);
        let start = start.unwrap_or_else(|| self.program.exprs.identity(combine, is_real));
        (format!("{name}(({terms}), default={})", self.text(start)), Binding::Atom)
    }

    /// The arrays whose elements are terms of a value's folds, each with the sign of the fold.
    pub fn folds(&self, value: Id) -> Vec<(&'static str, String)> {
        let (exprs, mut all) = (&self.program.exprs, Vec::new());
        for part in exprs.parts([value]) {
            let Node::Ranged(combine, _, term) = *exprs.node(part) else { continue };
            let (mut pending, mut seen) = (vec![term], rustc_hash::FxHashSet::default());
            while let Some(inner) = pending.pop() {
                // What only chooses an element or a case is no term.
                match exprs.node(inner) {
                    _ if !seen.insert(inner) || exprs.vars_in(inner).iter().all(|&var| exprs.mentions(part, var)) => {}
                    Node::Load { array, .. } => {
                        all.push((SIGNS[combine as usize], self.program.storage[*array].name.to_string()))
                    }
                    Node::Apply(Op::Select, operands) => pending.extend(&operands[1..]),
                    node => pending.extend(node.operands()),
                }
            }
        }
        all
    }

    /// What a line does, unless it is a block.
    pub fn step(&mut self, line: &Line) -> Option<String> {
        Some(match line.step {
            Step::Let(name, value) => {
                let value = self.text(value);
                format!("{} = {value}", self.bind(Thing::Named(name), &self.listing.names[name]))
            }
            Step::Store { array, index, value, combine } => {
                let is_truth = self.program.storage[array].is_variable && self.program.exprs.kind(value) == Kind::Bool;
                let (place, value) = (
                    self.element(array, index),
                    if is_truth { self.text(value) } else { self.number(value, Binding::Choice) },
                );
                match combine {
                    None => format!("{place} = {value}"),
                    Some(Combine::Sum) => format!("{place} += {value}"),
                    Some(Combine::Product) => format!("{place} *= {value}"),
                    Some(Combine::Max) => format!("{place} = max({place}, {value})"),
                    Some(Combine::Min) => format!("{place} = min({place}, {value})"),
                }
            }
            Step::Break => "break".into(),
            Step::Block(_) => return None,
        })
    }

    /// Some lines with their loops and tests, each with its depth and the line that it is of.
    pub fn outline<'l>(&mut self, lines: &'l [Line], indent: usize, all: &mut Vec<(usize, String, &'l Line)>) {
        let mut open: &[Clause] = &[];
        for line in lines {
            let (depth, mut indent) = (self.depth(), indent);
            let runs = line
                .clauses
                .chunk_by(|a, b| {
                    matches!((a, b), (Clause::If(_), Clause::If(_)))
                        || !self.is_python() && matches!((a, b), (Clause::For { .. }, Clause::For { .. }))
                })
                .collect::<Vec<_>>();
            for (at, run) in runs.iter().enumerate() {
                let parts: Vec<String> = run.iter().map(|&clause| self.clause(clause)).collect();
                let head = match (run[0], &parts[if at == 0 { line.otherwise } else { 0 }..]) {
                    (Clause::For { .. }, _) => format!("for {}:", parts.join(", ")),
                    (_, []) => "else:".into(),
                    (_, own) => {
                        format!("{} {}:", if own.len() < parts.len() { "elif" } else { "if" }, own.join(" and "))
                    }
                };
                // A test that the line before is under too goes on.
                all.extend((at > 0 || *run != open).then_some((indent, head, line)));
                indent += 1;
            }
            open = runs.first().copied().filter(|run| matches!(run[0], Clause::If(_))).unwrap_or_default();
            match (self.step(line), &line.step) {
                (Some(text), _) => all.push((indent, text, line)),
                (_, Step::Block(body)) => {
                    self.outline(body, indent, all);
                    self.close(depth);
                }
                _ => {}
            }
        }
    }
}

fn tested(program: &Program, listing: &Listing, symbol: Id) -> bool {
    program.exprs.parts(super::listing::operands_in(&listing.lines)).contains(&symbol)
}

/// Where a term is written in its sum. The longest steps come first, as in the source.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    is_taken_away: bool,
    is_number: bool,
    factors: Reverse<usize>,
    step: Reverse<u64>,
    is_fixed: bool,
}
