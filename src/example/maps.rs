//! The tensor maps among a kernel's parameters. Each gives an array, and its fields are formulas in what is passed.

use ustr::Ustr;

use super::launcher::{input_of, inputs_in};
use super::plan::{Given, Leaf, LeafKind, Parameter, Planner, Stop};
use super::variant::Followed;
use crate::host::Input;
use crate::lower::{Env, Ty};
use crate::machine::ir::Shape;
use crate::machine::run::{Extent, Machine, Value, address_of_array};
use crate::machine::term::{self, Term, TermId};
use crate::machine::{Lanes, Space, UNKNOWN};
use crate::model::Formula;
use crate::shape::symbolic::{Atom, Kind, Monomial, Operation, Sum, gcd};
use crate::source::Span;
use crate::syntax::{BinaryOp, Scalar};

const BYTES: u32 = 128;
const MOST_FIELDS: usize = 32;
const MOST_AXES: i64 = 5;
const LONGEST_SIDE: i64 = 256;
/// By `CUtensorMapDataType`.
const ELEMENTS: [Scalar; 13] = {
    use Scalar::*;
    [U8, U16, U32, I32, U64, I64, F16, F32, F64, Bf16, F32, F32, F32]
};
/// By `CUtensorMapSwizzle`, from the first that is one.
const SPANS: [i64; 3] = [32, 64, 128];

/// A parameter's scalar: its name, its offset and its type.
type Part = (String, u32, Ty);

/// A tensor map in a parameter, or one that a pointer there leads to.
pub struct Map {
    pub param: usize,
    pub offset: u32,
    is_behind_pointer: bool,
    pub array: usize,
    /// Over the host's inputs at first, and then over the kernel's parameters.
    fields: Vec<Field>,
}

struct Field {
    /// As `.sizes[1]`.
    name: String,
    extent: Extent,
    formula: Sum,
}

/// What the host has put in a map, by the field's name.
struct Fields(Vec<(String, Extent, Option<Sum>)>);

impl Fields {
    fn formula(&self, name: &str) -> Option<&Sum> {
        self.0.iter().find(|field| field.0 == name)?.2.as_ref()
    }

    /// The type of its elements, unless it is of a kind that is not followed.
    fn element(&self, host: &Followed) -> Option<Scalar> {
        let source = |atom: &Atom| Some(host.code.input(input_of(atom)?)).filter(|own| own.is_constant)?.source;
        let constant = |name: &str| self.formula(name)?.value(&source);
        let element = *ELEMENTS.get(usize::try_from(constant(".type")?).ok()?)?;
        let rank = constant(".rank").filter(|rank| (1..=MOST_AXES).contains(rank))?;
        let is_plain = |axis: i64| {
            let is_known = |name: String| self.formula(&name).is_some_and(can_be_run);
            constant(&format!(".steps[{axis}]")) == Some(1)
                && constant(&format!(".box[{axis}]")).is_some_and(|side| (1..=LONGEST_SIDE).contains(&side))
                && is_known(format!(".sizes[{axis}]"))
                && (axis == 0 || is_known(format!(".strides[{}]", axis - 1)))
        };
        let row = constant(".box[0]")?.checked_mul(element.size().into())?;
        let fills_span = match usize::try_from(constant(".swizzle")?).ok()? {
            0 => true,
            swizzle => SPANS.get(swizzle - 1) == Some(&row),
        };
        let is_followed = constant(".interleave")? == 0 && constant(".fill")? == 0 && fills_span;
        (is_followed && (0..rank).all(is_plain)).then_some(element)
    }
}

impl<'a> Planner<'a, '_> {
    /// Takes the tensor maps out of a parameter's scalars. One that the host is not seen to make stays unknown.
    pub(super) fn take_maps(
        &mut self,
        (param, name, span): (usize, &str, Span),
        scalars: &mut Vec<Part>,
        host: Option<&Followed>,
    ) -> Vec<Map> {
        let (mut maps, mut at) = (Vec::new(), 0);
        while let Some((path, offset, ty)) = scalars.get(at).cloned() {
            let behind = self.lowerer.tensor_map_behind(&ty);
            let (path, parts) = match &behind {
                Some(map) => (path.as_str(), self.lowerer.leaves(map, &path, MOST_FIELDS, span)),
                None if self.lowerer.starts_tensor_map(&ty) => {
                    let own = scalars.extract_if(at.., |part| (offset..offset + BYTES).contains(&part.1));
                    (path.trim_end_matches(".address"), own.map(|part| (part.0, part.1 - offset, part.2)).collect())
                }
                None => {
                    at += 1;
                    continue;
                }
            };
            let passed = |own: &str| {
                let (host, path) = (host?, &own[name.len()..]);
                let leaf = host.site.arguments.get(param)?.leaves.iter().find(|leaf| leaf.path == path)?;
                host.variant.operands[leaf.operand].formula.clone()
            };
            let field = |(own, offset, ty): Part| {
                let scalar = ty.number()?;
                let extent = Extent { offset, size: scalar.size(), scalar: Some(scalar) };
                Some((own[path.len()..].to_owned(), extent, passed(&own)))
            };
            let fields = Fields(parts.into_iter().filter_map(field).collect());
            let Some(element) = host.and_then(|host| fields.element(host)) else {
                at += usize::from(behind.is_some());
                continue;
            };
            let mut array = self.lowerer.array(path.to_owned(), Space::Global, &Ty::Scalar(element), span);
            array.extents.clear();
            array.host_name = host.and_then(|host| host.code.array_name(&passed(&format!("{path}.address"))?));
            self.lowerer.code.arrays.push(array);
            let known = |(name, extent, formula): (String, Extent, Option<Sum>)| match name.as_str() {
                ".element_size" => Some(Field { name, extent, formula: i64::from(element.size()).into() }),
                _ => Some(Field { name, extent, formula: formula.filter(can_be_run)? }),
            };
            let (fields, array) =
                (fields.0.into_iter().filter_map(known).collect(), self.lowerer.code.arrays.len() - 1);
            maps.push(Map { param, offset, is_behind_pointer: behind.is_some(), array, fields });
            if behind.is_some() {
                scalars.remove(at);
            }
        }
        maps
    }

    /// Has the maps' fields speak of parameters. The sizes that reach the kernel only through a map become one more
    /// parameter, which it never reads itself.
    pub(super) fn pass_sizes(
        &mut self,
        maps: &mut [Map],
        params: &mut Vec<Parameter>,
        host: &Followed,
        env: &Env<'a>,
    ) -> Result<(), Stop> {
        let mut inputs: Vec<usize> =
            maps.iter().flat_map(|map| &map.fields).flat_map(|field| inputs_in(&field.formula)).collect();
        inputs.sort_unstable();
        inputs.dedup();
        let (mut meanings, mut sizes) = (Vec::new(), Vec::<Leaf>::new());
        for id in inputs {
            let (input, alone) = (host.code.input(id), Some(Sum::from(Kind::Input(id))));
            let mut leaves = params.iter().flat_map(|param| &param.leaves).chain(&sizes);
            let is_it = |leaf: &&Leaf| {
                matches!((leaf.given, &leaf.kind), (Given::Operand(operand, _), LeafKind::Number(..))
                    if !leaf.scalar.is_float() && host.variant.operands[operand].formula == alone)
            };
            let meaning = match (leaves.clone().find(is_it), input.source) {
                (Some(leaf), _) => Kind::Parameter(leaf.name).into(),
                (None, Some(source)) if input.is_constant || input.is_pinned => {
                    self.inputs.insert(id, Input { is_pinned: true, ..input });
                    source.into()
                }
                _ => {
                    let is_taken = leaves.any(|leaf| leaf.name == input.names[0]);
                    let name = format!("{}{}", if is_taken { "host." } else { "" }, input.names[0]);
                    let part = (name, size_of::<i64>() as u32 * sizes.len() as u32, Ty::Scalar(Scalar::I64));
                    let Some(leaf) = self.leaf(part, Given::Input(id), Some(host), Span::default(), env)? else {
                        continue;
                    };
                    sizes.push(leaf);
                    Kind::Parameter(sizes[sizes.len() - 1].name).into()
                }
            };
            meanings.push((id, meaning));
        }
        let meaning =
            |atom: &Atom| meanings.iter().find(|own| Some(own.0) == input_of(atom)).map(|own| Sum::clone(&own.1));
        for field in maps.iter_mut().flat_map(|map| &mut map.fields) {
            field.formula = field.formula.replacing(&meaning).folded();
        }
        let shape = Shape::bytes((size_of::<i64>() * sizes.len()) as u32, 1);
        params.extend((!sizes.is_empty()).then_some(Parameter { shape, leaves: sizes }));
        Ok(())
    }
}

impl Map {
    /// The parameters that its sizes are made of, each with how much of it a box takes.
    pub(super) fn tiles(&self) -> impl Iterator<Item = (Sum, i64)> {
        let field = |name: String| Some(&self.fields.iter().find(|own| own.name == name)?.formula);
        (0..MOST_AXES).filter_map(move |axis| {
            let (size, side) = (field(format!(".sizes[{axis}]"))?, field(format!(".box[{axis}]"))?.constant()?);
            let Monomial { factor, atoms } = size.only_monomial()?;
            let [atom] = &atoms[..] else { return None };
            let (whole, by) = match atom.applying(Operation::Quotient) {
                Some([whole, by]) => (whole.only_atom()?, by.constant()?),
                _ => (atom, 1),
            };
            let tile = by * side / gcd(side, *factor).max(1);
            (matches!(whole.kind(), Kind::Parameter(_)) && tile > 1).then(|| (whole.clone().into(), tile))
        })
    }

    /// The bytes that its tensor spans: the size of its outermost axis times that one's stride.
    pub(super) fn bytes(&self, number: &impl Fn(&Atom) -> Option<i64>) -> Option<Sum> {
        let field = |name: String| {
            Some(without_exact_divisions(&self.fields.iter().find(|own| own.name == name)?.formula, number))
        };
        let stride =
            |axis: i64| field(if axis == 0 { ".element_size".into() } else { format!(".strides[{}]", axis - 1) });
        let axes = (0..MOST_AXES).filter_map(|axis| Some(field(format!(".sizes[{axis}]"))?.times(&stride(axis)?)));
        axes.rev().max_by_key(|bytes| bytes.value(number))
    }

    /// What the kernel is passed, and how it lies in its parameter.
    pub(super) fn argument(&self, machine: &mut Machine, numbers: &[(Ustr, i64)]) -> (Extent, Value) {
        let whole = Extent { offset: 0, size: BYTES, scalar: None };
        let pointer = Extent { offset: 0, size: Scalar::U64.size(), scalar: Some(Scalar::U64) };
        let number = |atom: &Atom| match atom.kind() {
            Kind::Parameter(name) => {
                numbers.iter().find(|own| own.0 == *name).map(|own| own.1).filter(|&own| own != UNKNOWN)
            }
            _ => None,
        };
        let mut map = Value::Plain(Lanes::Same(UNKNOWN), 0);
        map.write(whole, pointer, machine.address(address_of_array(self.array)));
        for Field { extent, formula, .. } in &self.fields {
            let (value, term) =
                (formula.value(&number), term_of(&without_exact_divisions(formula, &number), machine, &number));
            map.write(whole, *extent, Value::Plain(Lanes::Same(value.unwrap_or(UNKNOWN)), term));
        }
        match self.is_behind_pointer {
            true => (Extent { offset: self.offset, ..pointer }, machine.keep(map, BYTES)),
            false => (Extent { offset: self.offset, ..whole }, map),
        }
    }
}

/// `n` for `64*(n/64)`, where that leaves no rest.
fn without_exact_divisions(sum: &Sum, number: &impl Fn(&Atom) -> Option<i64>) -> Sum {
    let undivided = |own: &Monomial| {
        let (at, atom) = own.atoms.iter().enumerate().find(|(_, atom)| atom.applying(Operation::Quotient).is_some())?;
        let (whole, by) = atom.division()?;
        let by = by.constant().filter(|&by| by > 0 && own.factor % by == 0)?;
        let mut rest = Monomial { factor: own.factor / by, atoms: own.atoms.clone() };
        rest.atoms.remove(at);
        (whole.value(number)? % by == 0).then(|| whole.times_monomial(&rest))
    };
    sum.monomials().iter().fold(0.into(), |all: Sum, own| all.plus(&undivided(own).unwrap_or(own.clone().into())))
}

/// Whether [`term_of`] has a term for each of its parts.
fn can_be_run(sum: &Sum) -> bool {
    sum.all_atoms().iter().all(|atom| match atom.kind() {
        Kind::Apply(operation, _) => !matches!(operation, Operation::Smear | Operation::Ratio | Operation::Function(_)),
        kind => matches!(kind, Kind::Input(_) | Kind::Constant(..) | Kind::Group(_)),
    })
}

fn term_of(sum: &Sum, machine: &mut Machine, number: &impl Fn(&Atom) -> Option<i64>) -> TermId {
    let mut all = None;
    for monomial in sum.monomials() {
        let mut product = machine.terms.add(Term::Const(monomial.factor), 0);
        for atom in &monomial.atoms {
            let parts: Vec<TermId> = atom.kind().operands().iter().map(|part| term_of(part, machine, number)).collect();
            let (term, flags) = match (atom.kind(), &parts[..]) {
                (Kind::Parameter(name), _) => (Term::Name(*name, number(atom).unwrap_or(UNKNOWN)), term::PARAMETER),
                (Kind::Apply(Operation::Quotient, _), &[a, b]) => (Term::Binary(BinaryOp::Div, a, b), 0),
                (Kind::Apply(Operation::Remainder, _), &[a, b]) => (Term::Binary(BinaryOp::Rem, a, b), 0),
                (Kind::Apply(Operation::Binary(op), _), &[a, b]) => (Term::Binary(*op, a, b), 0),
                (Kind::Apply(Operation::Min, _), &[a, b]) => (Term::Math(Formula::Min, a, b), 0),
                (Kind::Apply(Operation::Max, _), &[a, b]) => (Term::Math(Formula::Max, a, b), 0),
                (Kind::Apply(Operation::Choice, _), &[test, yes, no]) => (Term::Choice(test, yes, no), 0),
                (Kind::Group(_), &[only]) => (machine.terms.get(only), machine.terms.flags(only)),
                _ => (Term::Const(atom.constant().unwrap_or(UNKNOWN)), 0),
            };
            let factor = machine.terms.add(term, flags);
            product = machine.terms.add(Term::Binary(BinaryOp::Mul, product, factor), 0);
        }
        all = Some(all.map_or(product, |all| machine.terms.add(Term::Binary(BinaryOp::Add, all, product), 0)));
    }
    all.unwrap_or_else(|| machine.terms.add(Term::Const(0), 0))
}
