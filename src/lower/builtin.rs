//! Calls of built-in functions, and of functions that the tree does not define.

use super::call::Arg;
use super::{Bound, Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::Reason;
use crate::machine::ir::{Gap, Intrinsic, Ir, OriginId, Shape};
use crate::model::{Builtin, Formula, Math, Ordering, Returns, Vote};
use crate::source::Span;
use crate::syntax::{Expr, Path, Scalar};

fn only_typed(args: Vec<Arg>, span: Span) -> Lowered<Vec<Typed>> {
    args.into_iter()
        .map(
            |arg| {
                if let Arg::Typed(typed) = arg { Ok(typed) } else { fail(span, "the type of this list is not known") }
            },
        )
        .collect()
}

impl<'a> Lowerer<'a> {
    pub(super) fn builtin(
        &mut self,
        expr: &'a Expr,
        builtin: Builtin,
        path: &'a Path,
        args: Vec<Arg<'a>>,
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let (span, origin, name) = (expr.span, self.origin(expr), path.last.name);
        let mut values = Vec::new();
        for arg in only_typed(args, span)? {
            values.push(match arg.ty {
                Ty::Array(..) if builtin == Builtin::Data => {
                    Typed::value(self.convert(arg.clone(), &arg.ty, span)?, arg.ty)
                }
                Ty::Record(_) if matches!(builtin, Builtin::Math(math) if math.only_operand().is_some()) => arg,
                Ty::Record(_) | Ty::Enum(_) if !builtin.takes_objects() => self.arithmetic_operand(arg, span)?,
                _ => self.rvalue(arg)?,
            });
        }
        let made = |intrinsic, args: Vec<Ir>, ty| Ok(Typed::value(Ir::Intrinsic(intrinsic, args, origin), ty));
        let all = |values: Vec<Typed>| values.into_iter().map(|value| value.ir).collect::<Vec<_>>();
        let (int, truth) = (Ty::Scalar(Scalar::I32), Ty::Scalar(Scalar::Bool));
        // The older warp functions take no mask of members.
        let (names_members, word) = (name.ends_with("_sync"), Ty::Scalar(Scalar::U32));
        if matches!(builtin, Builtin::Shuffle(_) | Builtin::Vote(_)) && !names_members {
            values.insert(0, Typed::number(u32::MAX.into(), Scalar::U32));
        }
        self.code.origins[origin as usize].is_access |= matches!(builtin, Builtin::Atomic(_));
        match (builtin, &values[..]) {
            (Builtin::Math(math), _) => self.math(expr, math, path, values, env),
            (Builtin::Inert, _) => Ok(Typed::value(Ir::Sequence(all(values)), Ty::Void)),
            (Builtin::Barrier, _) => made(Intrinsic::Barrier, Vec::new(), Ty::Void),
            (Builtin::Order(ordering), _) => made(Intrinsic::Order(ordering), all(values), Ty::Void),
            (Builtin::BarrierVote(vote), [predicate]) => {
                let (mut code, predicate) = (Vec::new(), self.convert(predicate.clone(), &truth, span)?);
                let predicate = self.held(predicate, Shape::of(Scalar::Bool), &mut code);
                code.extend([
                    Ir::Intrinsic(Intrinsic::Barrier, Vec::new(), origin),
                    Ir::Intrinsic(Intrinsic::Vote(vote), vec![predicate], origin),
                ]);
                Ok(Typed::value(Ir::Sequence(code), int))
            }
            (Builtin::Shuffle(kind), [members, value, lane, width @ ..]) => {
                let members = if names_members { self.convert(members.clone(), &word, span)? } else { Ir::Undefined };
                let width = width.first().map_or(Ok(Ir::Const(32)), |width| self.convert(width.clone(), &int, span))?;
                made(
                    Intrinsic::Shuffle(kind),
                    vec![members, value.ir.clone(), self.convert(lane.clone(), &int, span)?, width],
                    if let Ty::Scalar(scalar) = value.ty { Ty::Scalar(scalar.promoted()) } else { value.ty.clone() },
                )
            }
            (Builtin::Vote(vote), [members, predicate]) => {
                let mut code = Vec::new();
                let members = self.held(members.ir.clone(), Shape::of(Scalar::U32), &mut code);
                let predicate = self.convert(predicate.clone(), &truth, span)?;
                let predicate = self.held(predicate, Shape::of(Scalar::Bool), &mut code);
                if names_members {
                    code.push(Ir::Intrinsic(Intrinsic::Order(Ordering::Vote), vec![members.clone()], origin));
                }
                code.push(Ir::Intrinsic(Intrinsic::Vote(vote), vec![members, predicate], origin));
                Ok(Typed::value(Ir::Sequence(code), if vote == Vote::Ballot { word } else { int }))
            }
            (Builtin::Atomic(update), [address @ Typed { ty: Ty::Pointer(element), .. }, operands @ ..]) => {
                let (element, mut args) = (element.plain().clone(), vec![address.ir.clone()]);
                for operand in operands {
                    args.push(self.convert(operand.clone(), &element, span).unwrap_or_else(|_| operand.ir.clone()));
                }
                made(Intrinsic::Atomic { shape: self.shape(&element, span)?, update }, args, element)
            }
            (Builtin::Load, [pointer]) => {
                self.dereference(pointer.clone(), origin).and_then(|place| self.rvalue(place))
            }
            (Builtin::Store, [pointer, value]) => {
                let place = self.dereference(pointer.clone(), origin)?;
                let value = self.convert(value.clone(), &place.ty, span)?;
                self.store(place, value, span)
            }
            (Builtin::Copy, [_, _, _]) => made(Intrinsic::Copy, all(values), Ty::Void),
            (Builtin::AsyncCopy, [_, _, _, _]) => made(Intrinsic::AsyncCopy, all(values), Ty::Void),
            (Builtin::BulkCopy, [_, _, _]) => made(Intrinsic::BulkCopy, all(values), Ty::Void),
            (Builtin::Fill, [_, _, _]) => made(Intrinsic::Fill, all(values), Ty::Void),
            (Builtin::Assert, [test]) => {
                made(Intrinsic::Assert, vec![self.convert(test.clone(), &truth, span)?], Ty::Void)
            }
            (Builtin::Trap, _) => made(Intrinsic::Trap, Vec::new(), Ty::Void),
            (Builtin::Identity, [first, ..]) => Ok(first.clone()),
            (Builtin::SharedAddress, [_]) => made(Intrinsic::ToShared, all(values), Ty::Scalar(Scalar::U64)),
            (Builtin::Lane, _) => made(Intrinsic::Lane, Vec::new(), int),
            (Builtin::Rank, _) => made(Intrinsic::Rank, Vec::new(), int),
            (Builtin::Gather, [Typed { ty, .. }, _, _]) => made(Intrinsic::Gather, all(values.clone()), ty.clone()),
            (Builtin::Collective(kind), [Typed { ty, .. }, _]) => {
                made(Intrinsic::Collective(kind), all(values.clone()), ty.clone())
            }
            (Builtin::IsData, _) => made(Intrinsic::IsData, all(values), truth),
            (Builtin::ClusterExtent, [Typed { ir: Ir::Const(axis @ 0..3), .. }]) => {
                Ok(Typed::value(self.cluster_extent(*axis as usize, span), word))
            }
            (Builtin::InPeer, [Typed { ty, .. }, _]) => made(Intrinsic::InPeer, all(values.clone()), ty.clone()),
            (Builtin::KnowsMap, _) => made(Intrinsic::KnowsMap, all(values), truth),
            (Builtin::CopyRow, _) => made(Intrinsic::CopyRow, all(values), Ty::Void),
            (Builtin::Data, _) => made(Intrinsic::Data, all(values), int),
            (Builtin::WarpData, [members, value]) => {
                let mut code = Vec::new();
                // The value is read before the lanes meet.
                let shape = self.shape(&value.ty, span)?;
                let value = self.held(value.ir.clone(), shape, &mut code);
                let members = self.convert(members.clone(), &word, span)?;
                code.push(Ir::Intrinsic(Intrinsic::Order(Ordering::Vote), vec![members], origin));
                code.push(Ir::Intrinsic(Intrinsic::Data, vec![value], origin));
                Ok(Typed::value(Ir::Sequence(code), int))
            }
            (Builtin::Sampled, _) => made(Intrinsic::Sampled, all(values), int),
            (Builtin::MultiplyTiles, _) => made(Intrinsic::MultiplyTiles, all(values), int),
            (Builtin::SharedOut, _) => made(Intrinsic::SharedOut, all(values), Ty::Void),
            (_, [Typed { ir: Ir::Gap(gap), .. }, ..]) => Err(gap.reason.clone()),
            _ => fail(span, format!("`{name}` is not understood with these arguments")),
        }
    }

    fn math(
        &mut self,
        expr: &'a Expr,
        math: Math,
        path: &'a Path,
        values: Vec<Typed>,
        env: &Env<'a>,
    ) -> Lowered<Typed> {
        let values: Vec<Typed> = values.into_iter().map(|value| self.host_number(value)).collect();
        let (span, origin, name) = (expr.span, self.origin(expr), path.last.name);
        let number = |ty: &Ty| if let Ty::Scalar(scalar) = ty { Some(*scalar) } else { None };
        // `std::min<T>` converts to `T`, and with no `T` promotes nothing.
        let operand = match (&self.arguments(&path.last, env)?[..], &values[..]) {
            ([Bound::Type(ty)], _) => number(ty.plain()),
            (_, [first, second])
                if first.ty == second.ty && path.bare().is_none() && matches!(&*name, "min" | "max") =>
            {
                number(&first.ty)
            }
            _ => math.operand(values.iter().map(|value| number(&value.ty))),
        };
        let ty = match (math.returns, operand) {
            (Returns::Named(name), _) => self.builtin_type(name, env, span)?,
            (Returns::Scalar(scalar), _) | (Returns::Same, Some(scalar)) => Ty::Scalar(scalar),
            (Returns::Same, None) => values.first().map_or(Ty::Void, |first| first.ty.clone()),
        };
        if let (Some(formula), Ty::Record(_)) = (math.formula, &ty)
            && let Some(pair) = self.pairwise(formula, &values, &ty, origin)
        {
            return Ok(pair);
        }
        let (Some(formula), Some(operand), Some(result), ..=3) = (math.formula, operand, ty.number(), values.len())
        else {
            let values =
                values.into_iter().map(|value| self.rvalue(value).map(|value| value.ir)).collect::<Lowered<_>>()?;
            return Ok(Typed::value(Ir::Intrinsic(Intrinsic::Opaque(name), values, origin), ty));
        };
        let args =
            values.into_iter().map(|value| self.convert(value, &Ty::Scalar(operand), span)).collect::<Lowered<_>>()?;
        Ok(Typed::value(Ir::Intrinsic(Intrinsic::Math(formula, operand.held(), result), args, origin), ty))
    }

    /// A function of pairs such as `half2`, for each half. One number stands for both halves, and two are converted into one pair.
    pub(super) fn pairwise(
        &mut self,
        formula: Formula,
        values: &[Typed],
        ty: &Ty,
        origin: crate::machine::ir::OriginId,
    ) -> Option<Typed> {
        let (span, mut code, mut operands) = (self.code.origins[origin as usize].span, Vec::new(), Vec::new());
        let halves = |this: &mut Self, ty: &Ty| {
            let leaves = this.leaves(ty, "", 3, span).into_iter();
            leaves
                .map(|(_, offset, ty)| {
                    Some((offset, ty.number().filter(|scalar| scalar.is_float() || formula == Formula::Convert)?))
                })
                .collect::<Option<Vec<_>>>()
        };
        for value in values {
            let (value, slot) = (self.rvalue(value.clone()).ok()?, self.slot());
            let load = |(offset, scalar)| (Ir::load(Ir::Local(slot, offset), Shape::of(scalar), 0), scalar);
            operands.push(halves(self, &value.ty)?.into_iter().map(load).collect::<Vec<_>>());
            code.push(Ir::Declare(slot, Default::default(), Box::new(value.ir), self.shape(&value.ty, span).ok()?));
        }
        if formula == Formula::Convert {
            operands = vec![operands.concat()];
        }
        let results = halves(self, ty)
            .filter(|results| results.len() == 2 && operands.iter().all(|own| (1..=2).contains(&own.len())))?;
        let part = |(at, (offset, result)): (usize, (u32, Scalar))| {
            let (args, types): (Vec<Ir>, Vec<Scalar>) =
                operands.iter().map(|halves| halves[at % halves.len()].clone()).unzip();
            Some((
                offset,
                Shape::of(result),
                Ir::Intrinsic(Intrinsic::Math(formula, types.first()?.held(), result), args, origin),
            ))
        };
        let parts = results.into_iter().enumerate().map(part).collect::<Option<Vec<_>>>()?;
        code.push(Ir::Compose(self.shape(ty, span).ok()?.size, parts));
        Some(Typed::value(Ir::Sequence(code), ty.clone()))
    }

    /// A value of a type that is not defined, or one computed from such values.
    pub(super) fn foreign(&mut self, ty: &Ty, operands: Vec<Typed>, span: Span) -> Lowered<Typed> {
        let origin = self.origin_at(span);
        let values =
            operands.into_iter().map(|operand| self.rvalue(operand).map(Arg::Typed)).collect::<Lowered<_>>()?;
        let name = if *ty == Ty::Foreign { "an operand's type".into() } else { self.describe(ty) };
        self.undefined_call(origin, &name, values, Some(Ty::Foreign))
    }

    /// A call of a function that nothing declares.
    pub(super) fn unknown_call(&mut self, expr: &'a Expr, name: &str, mut args: Vec<Arg<'a>>) -> Lowered<Typed> {
        // The toolkit's own functions take numbers by value, and no function can change a constant.
        if self.frame.is_unevaluated {
            return fail(expr.span, format!("`{name}` is not defined in this tree"));
        }
        if let Some(known) = self.device_runtime(expr, name, &args) {
            return Ok(known);
        }
        let is_construction = self.foreign_types.iter().any(|known| *known == name);
        for arg in &mut args {
            if let Arg::Typed(typed) = arg
                && (typed.qualifiers.is_const && (typed.ir.is_local() || typed.place.is_none())
                    || name.starts_with("__")
                    || is_construction)
            {
                *typed = self.rvalue(typed.clone())?;
            }
        }
        let origin = self.origin(expr);
        let is_foreign = args.iter().any(|arg| matches!(arg, Arg::Typed(Typed { ty: Ty::Foreign, .. })));
        self.undefined_call(origin, name, args, (is_foreign || is_construction).then_some(Ty::Foreign))
    }

    /// A call of a function whose body is not there. It may touch whatever it is handed.
    pub(super) fn undefined_call(
        &mut self,
        origin: OriginId,
        name: &str,
        args: Vec<Arg<'a>>,
        returns: Option<Ty>,
    ) -> Lowered<Typed> {
        let span = self.code.origins[origin as usize].span;
        let reason = Reason::new(format!("`{name}` is not defined in this tree"), span);
        let mut gap = Gap { reason, effects: false, jumps: false, operands: Vec::new(), clobbers: Vec::new() };
        for arg in only_typed(args, span)? {
            let holds_pointer = self
                .leaves(&arg.ty.decayed(), "", 64, span)
                .iter()
                .any(|leaf| matches!(leaf.2, Ty::Pointer(_) | Ty::Opaque(_)));
            gap.effects |=
                holds_pointer && !matches!(arg.ir, Ir::Undefined) || arg.place.is_some() && !arg.ir.is_local();
            match (arg.place, &arg.ty) {
                (Some(_), _) => gap.clobbers.push(arg.ir),
                (None, Ty::Pointer(_)) => gap.clobbers.push(arg.ir),
                _ => gap.operands.push(arg.ir),
            }
        }
        let gap = Ir::Gap(Box::new(gap));
        Ok(match returns {
            Some(ty) => Typed::value(gap, ty),
            None => Typed::untyped(gap),
        })
    }
}
