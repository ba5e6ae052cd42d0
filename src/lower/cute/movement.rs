//! `copy` and `copy_if`, unrolled into the instructions that they stand for.

use super::Call;
use super::layout::Nest::Leaf;
use super::layout::{Coord, Layout, Mode};
use super::number::Number::Static;
use super::value::{Item, Pointer, Tensor, Value};
use crate::lower::call::Arg;
use crate::lower::matrix::store_matrices;
use crate::lower::{Meaning, Ty, Typed};
use crate::machine::ir::{Intrinsic, Ir, Shape};
use crate::syntax::Scalar;

/// The most elements or instructions of one call.
pub const MOST_UNROLLED: usize = 8192;
pub const WIDEST_ACCESS: i64 = 16;
const REGISTER_BYTES: i64 = 4;

/// How a copy's atom moves its bytes, as the prelude numbers these.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Plain,
    /// In the widest accesses that the layouts allow.
    Vectorised,
    Asynchronous,
    /// The same, but where the predicate fails it writes zeros.
    Clearing,
    LoadMatrices,
    LoadTransposed,
    StoreMatrices,
}

const WAYS: [Way; 7] = [
    Way::Plain,
    Way::Vectorised,
    Way::Asynchronous,
    Way::Clearing,
    Way::LoadMatrices,
    Way::LoadTransposed,
    Way::StoreMatrices,
];

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

pub fn count(layout: &Layout) -> Option<i64> {
    layout.size().known().filter(|&count| count <= MOST_UNROLLED as i64)
}

fn nth(tensor: &Tensor, index: i64) -> Option<Pointer> {
    tensor.at(&Coord::index(Static(index)))
}

/// How many elements lie side by side in both tensors, and start where that many are aligned.
fn common_run(from: &Tensor, to: &Tensor) -> Option<i64> {
    let common = from.layout().after(&to.layout().right_inverse())?.coalesced().leaves();
    let mut run = common.first().filter(|first| first.stride.is(1))?.size.known()?;
    for tensor in [from, to] {
        let unbroken = tensor.layout().right_inverse().size().known().unwrap_or(i64::MAX);
        let strides = tensor.layout().coalesced().leaves().into_iter().filter_map(|mode| mode.stride.known());
        run = strides.filter(|&stride| stride >= unbroken).fold(run, gcd);
        run = tensor.mapping.swizzle.iter().fold(run, |run, (swizzle, _)| gcd(run, 1 << swizzle.base));
    }
    Some(run)
}

/// Only the first of each run of neighbours.
fn thinned(tensor: &Tensor, run: i64) -> Tensor {
    tensor.with(tensor.layout().map(&mut |mode| match mode.stride {
        Static(stride) if (1..run).contains(&stride) => {
            Mode::new(mode.size.clone().over(Static(run).over(Static(stride))), Static(run))
        }
        _ => mode.clone(),
    }))
}

/// The registers that hold so many of a tensor's elements, from one on. They need not lie side by side.
pub fn registers(tensor: &Tensor, first: i64, count: i64) -> Option<Vec<Pointer>> {
    let each = (REGISTER_BYTES / i64::from(tensor.pointer()?.element_size)).max(1);
    (first..first + count).step_by(each as usize).map(|index| nth(tensor, index)).collect()
}

pub fn word() -> Shape {
    bytes(REGISTER_BYTES)
}

pub fn bytes(size: i64) -> Shape {
    Shape::bytes(size as u32, gcd(size, WIDEST_ACCESS) as u32)
}

impl Call<'_, '_> {
    /// `None` for any other function; else whether it was understood.
    pub(super) fn movement(&mut self, name: &str, args: &[Value]) -> Option<bool> {
        let (atom, args) = match args {
            [Leaf(Item::Other(atom)), rest @ ..] if self.member_type(&atom.ty, "ThrID").is_some() => {
                (Some(&atom.ty), rest)
            }
            _ => (None, args),
        };
        let tensors: Option<Vec<&Tensor>> =
            args.iter().skip(usize::from(name == "copy_if")).map(Value::tensor).collect();
        let done = match (name, tensors.as_deref(), atom) {
            ("copy", Some([from, to]), None) => {
                let is_static = from.layout().is_static() && to.layout().is_static();
                self.copy_widely(from, to, if is_static { WIDEST_ACCESS } else { 1 })
            }
            ("copy_aligned", Some([from, to]), None) => self.copy_widely(from, to, WIDEST_ACCESS),
            ("copy", Some([from, to]), Some(atom)) => self.copy(atom, None, from, to),
            ("copy_if", Some([from, to]), Some(atom)) => self.copy(atom, args.first(), from, to),
            ("copy_if", Some([from, to]), None) => self.copy_elements(args.first(), from, to),
            ("gemm", Some([a, b, c]), _) => self.gemm(atom, [c, a, b, c]),
            ("gemm", Some([d, a, b, c]), _) => self.gemm(atom, [d, a, b, c]),
            ("copy" | "copy_aligned" | "copy_if" | "gemm", ..) => None,
            _ => return None,
        };
        self.lowerer.code.origins[self.origin as usize].is_access |= done.is_some();
        Some(done.is_some())
    }

    pub(super) fn load(&self, from: Pointer, shape: Shape) -> Ir {
        Ir::load(from.address, shape, self.origin)
    }

    pub(super) fn store(&self, to: Pointer, value: Ir, shape: Shape) -> Ir {
        Ir::Store(Box::new(to.address), Box::new(value), shape, self.origin)
    }

    pub(super) fn element(&mut self, at: Pointer, wanted: &Ty) -> Option<Ir> {
        self.lowerer.convert(Typed::at(at.address, at.element, self.origin), wanted.plain(), self.span).ok()
    }

    /// A predicate is a tensor or a functor.
    fn holds(&mut self, predicate: &Value, index: i64) -> Option<Ir> {
        let answer = match predicate {
            Leaf(Item::Other(functor @ Typed { ty: Ty::Record(record), .. })) => {
                let Meaning::Entities(found) = self.lowerer.member(*record, "operator()".into())? else { return None };
                let args = vec![Arg::Typed(Typed::number(index, Scalar::I32))];
                let callee = self.lowerer.choose(&found, &[], Some(functor), &args, self.span).ok()?.0;
                self.lowerer.invoke(callee, Some(functor.clone()), args, self.origin).ok()?
            }
            _ => self.indexed(predicate, &Coord::index(Static(index))).and_then(|value| self.made(&value))?,
        };
        self.lowerer.convert(answer, &Ty::Scalar(Scalar::Bool), self.span).ok()
    }

    fn emit_if(&mut self, test: Option<Ir>, code: Ir) {
        self.code.push(match test {
            Some(test) => Ir::branch(test, code, Ir::NOTHING, self.origin),
            None => code,
        });
    }

    fn copy_elements(&mut self, predicate: Option<&Value>, from: &Tensor, to: &Tensor) -> Option<()> {
        let ty = to.pointer()?.element.clone();
        let shape = self.lowerer.shape(ty.plain(), self.span).ok()?;
        for index in 0..count(to.layout()).or(count(from.layout()))? {
            let test = predicate.map_or(Some(None), |predicate| self.holds(predicate, index).map(Some))?;
            let value = self.element(nth(from, index)?, &ty)?;
            self.emit_if(test, self.store(nth(to, index)?, value, shape.clone()));
        }
        Some(())
    }

    /// Both tensors are taken to be aligned to so many bytes.
    pub(super) fn copy_widely(&mut self, from: &Tensor, to: &Tensor, alignment: i64) -> Option<()> {
        let (size, is_alike) =
            (i64::from(to.pointer()?.element_size), from.pointer()?.element.plain() == to.pointer()?.element.plain());
        let run = gcd(common_run(from, to).filter(|_| is_alike).unwrap_or(1) * size, alignment) / size;
        if run <= 1 {
            return self.copy_elements(None, from, to);
        }
        let (from, to, shape) = (thinned(from, run), thinned(to, run), bytes(run * size));
        for index in 0..count(to.layout())? {
            self.code.push(self.store(nth(&to, index)?, self.load(nth(&from, index)?, shape.clone()), shape.clone()));
        }
        Some(())
    }

    fn copy(&mut self, atom: &Ty, predicate: Option<&Value>, from: &Tensor, to: &Tensor) -> Option<()> {
        let way = *WAYS.get(self.member(atom, "__way")?.number()?.known()? as usize)?;
        if way == Way::Vectorised {
            let alignment = self.member(atom, "__alignment")?.number()?.known()?;
            return if predicate.is_none() { self.copy_widely(from, to, alignment) } else { None };
        }
        let [read, written] = ["SrcLayout", "DstLayout"].map(|side| self.side(atom, side)?.at(&[1])?.size().known());
        let (read, written, size) = (read?, written?, i64::from(to.pointer()?.element_size));
        // A predicate may leave out the first mode, which holds what is moved together.
        let per_first = to.layout().at(&[0])?.size().known()?;
        let is_whole = predicate.and_then(Value::modes).is_some_and(|modes| modes.rank() == to.layout().rank());
        for index in 0..count(to.layout())?.checked_div(written)? {
            let asked = if is_whole { index * written } else { index * written / per_first };
            let test = predicate.map_or(Some(None), |predicate| self.holds(predicate, asked).map(Some))?;
            let (source, target) = (nth(from, index * read)?, nth(to, index * written)?);
            let code = match way {
                Way::Plain | Way::Vectorised => {
                    self.store(target, self.load(source, bytes(read * size)), bytes(written * size))
                }
                Way::Asynchronous | Way::Clearing => {
                    let (all, none) = (Ir::Const(read * size), Ir::Const(0));
                    let test = test.clone().filter(|_| way == Way::Clearing);
                    let length = test.map_or(all.clone(), |test| Ir::Select(Box::new([test, all.clone(), none])));
                    Ir::Intrinsic(Intrinsic::AsyncCopy, vec![target.address, source.address, all, length], self.origin)
                }
                Way::LoadMatrices | Way::LoadTransposed => {
                    let (places, mut code) = (registers(to, index * written, written)?, Vec::new());
                    let (count, is_transposed) = (places.len() as u32, way == Way::LoadTransposed);
                    let values =
                        self.lowerer.load_matrices(source.address, count, is_transposed, self.origin, &mut code);
                    code.extend(places.into_iter().zip(values).map(|(place, value)| self.store(place, value, word())));
                    Ir::Sequence(code)
                }
                Way::StoreMatrices => {
                    let values = registers(from, index * read, read)?.into_iter().map(|place| self.load(place, word()));
                    store_matrices(target.address, values.collect(), self.origin)
                }
            };
            self.emit_if(test.filter(|_| way != Way::Clearing), code);
        }
        Some(())
    }
}
