//! The types of expressions, and the mentions and calls in them.

use super::class::{Bound, Class, Found, Inferred, element_of};
use super::inferred::Named;
use super::{Mention, Resolver};
use crate::model::typing::Qualifiers;
use crate::syntax::*;

/// How many functions one value is kept as possibly holding.
const MOST_TARGETS: usize = 256;

impl<'a> Resolver<'_, 'a> {
    /// The type of a variable, a field or an enumerator.
    pub(super) fn value_of(&self, found: &Found) -> Inferred {
        match (self.index.decl(found.0).variable(), self.index.owner(found.0)) {
            (Some(variable), _) => {
                let place = self.place_of(found);
                let named = variable
                    .init
                    .as_ref()
                    .map(Expr::peeled)
                    .and_then(Expr::path)
                    .filter(|_| self.index.decl(found.0).specs.constexpr);
                match named.map(|path| (path, self.lookup(path, &place))) {
                    Some((path, Named::Items(found))) if self.index.decl(found[0].0).function().is_some() => {
                        self.functions(&found, &path.last, &place)
                    }
                    _ => {
                        let is_const = self.index.decl(found.0).specs.constexpr;
                        self.inferred(&variable.ty, &place)
                            .qualified(Qualifiers { is_const, is_volatile: false })
                            .reference()
                    }
                }
            }
            (None, Some(owner)) if matches!(self.index.decl(found.0).kind, DeclKind::Enumerator(_)) => {
                self.enum_type(owner)
            }
            _ => Inferred::Unknown,
        }
    }

    /// The same for what may be a field of an object, and then has its qualifiers too.
    pub(super) fn member_of(&self, object: &Inferred, found: &Found) -> Inferred {
        let (decl, own) = (self.index.decl(found.0), self.value_of(found));
        let is_part = self.index.owner(found.0).is_some() && !decl.specs.is_static && !decl.specs.is_mutable;
        if !is_part || decl.variable().is_none_or(|variable| variable.ty.is_reference()) {
            return own;
        }
        let ty = own.referred().clone().qualified(object.qualifiers());
        if matches!(object, Inferred::Reference(_) | Inferred::Unknown) {
            ty.reference()
        } else {
            ty.rvalue_reference()
        }
    }

    /// The object whose method is being resolved.
    pub(super) fn this(&self) -> Inferred {
        let Some(owner) = self.index.owner(self.function) else { return Inferred::Unknown };
        let method = self.index.decl(self.function).function();
        let qualifiers = method.map(|method| Qualifiers { is_const: method.is_const, is_volatile: method.is_volatile });
        Inferred::Record(Class::Defined((owner, self.here.bindings.clone()))).qualified(qualifiers.unwrap_or_default())
    }

    /// A local variable as an lvalue. A lambda's copy of it is const.
    pub(super) fn local_value(&self, path: &Path, declared: Inferred) -> Inferred {
        let copies = |(outside, lambda): &(usize, &Lambda)| {
            let position = self.locals.iter().rposition(|local| Some(local.name) == path.bare());
            let own = lambda.captures.iter().find(|capture| Some(capture.0) == path.bare());
            position.is_some_and(|position| position < *outside)
                && !own.map_or(lambda.by_reference, |capture| capture.1)
                && lambda.call.function().is_some_and(|call| call.is_const)
        };
        let is_const = self.lambdas.iter().any(copies);
        if !is_const && matches!(declared, Inferred::Reference(_)) {
            return declared;
        }
        declared.referred().clone().qualified(Qualifiers { is_const, is_volatile: false }).reference()
    }

    fn name(&mut self, expr: &'a Expr, path: &'a Path) -> Inferred {
        match self.mention_path(path) {
            Named::Bound(Bound::Value(_, ty @ Inferred::Enum(_))) => ty,
            Named::Bound(bound) => self.local_value(path, bound.ty()),
            Named::Items(found) if self.index.decl(found[0].0).function().is_some() => {
                let defined = self.index.definitions(found[0].0, self.here.context.unit);
                self.found.references.extend(defined.first().map(|&id| (path.last.span, id)));
                let specs = &self.index.decl(found[0].0).specs;
                self.found.names_host_function |= !specs.global && (specs.host || !specs.device);
                self.found.mentions.push((expr, Mention::Functions(found.iter().map(|(id, _)| *id).collect())));
                self.functions(&found, &path.last, &self.here)
            }
            Named::Items(found) => {
                self.note_variable(expr, &found[0]);
                self.member_of(&self.this().reference(), &found[0])
            }
            Named::Nothing if matches!(&*path.last.name, "threadIdx" | "blockIdx" | "blockDim" | "gridDim") => {
                self.inferred(&Type::Named(Box::new(Path::plain(name!("uint3"), path.last.span))), &self.here)
            }
            Named::Nothing => Inferred::Unknown,
        }
    }

    pub(super) fn expression(&mut self, expr: &'a Expr) -> Inferred {
        self.ordinal += 1;
        match &expr.kind {
            ExprKind::Int(_, scalar) | ExprKind::Float(_, scalar) => Inferred::Scalar(*scalar),
            ExprKind::String(text) => {
                let unit = if text.starts_with('"') { Inferred::Scalar(Scalar::I8) } else { Inferred::Unknown };
                unit.qualified(Qualifiers::CONST).array(0).reference()
            }
            ExprKind::Null => Inferred::Null,
            ExprKind::This => self.this().pointer(),
            ExprKind::Name(path) => self.name(expr, path),
            ExprKind::Macro(_, inner) | ExprKind::Expand(inner) => self.expression(inner),
            ExprKind::Unary(op, inner) => match (op, self.expression(inner)) {
                (UnaryOp::Address | UnaryOp::Deref, same) if same.is_callable() => same,
                (UnaryOp::Address, operand) => operand.pointer(),
                (_, operand) if let Some(result) = self.operator(op.text(), std::slice::from_ref(&operand), expr) => {
                    result
                }
                (UnaryOp::Deref, operand) => element_of(&operand),
                (UnaryOp::Not, _) => Inferred::Scalar(Scalar::Bool),
                (UnaryOp::Step { after: false, .. }, operand) => operand,
                (UnaryOp::Step { .. }, operand) => operand.decayed(),
                (_, operand) => arithmetic(BinaryOp::Add, [operand, Inferred::Scalar(Scalar::I32)]),
            },
            ExprKind::Binary(op, left, right) => {
                let operands = [self.expression(left), self.expression(right)];
                self.operator(op.text(), &operands, expr).unwrap_or_else(|| arithmetic(*op, operands))
            }
            ExprKind::Assign(op, target, value) => {
                let operands = [self.expression(target), self.expression(value)];
                self.operator(format_args!("{}=", op.map_or("", BinaryOp::text)), &operands, expr);
                let [target_type, value] = operands;
                let mut root = &**target;
                while let ExprKind::Index(base, _) = &root.kind {
                    root = base;
                }
                if let Some(name) = value.functions().and(root.path()).and_then(Path::bare)
                    && let Some(local) = self.locals.iter_mut().rfind(|local| local.name == name)
                {
                    local.inferred = either(local.inferred.clone(), value);
                }
                target_type
            }
            ExprKind::Choice(parts) => {
                self.expression(&parts[0]);
                either(self.expression(&parts[1]), self.expression(&parts[2]))
            }
            ExprKind::Index(base, index) => {
                let operands = [self.expression(base), self.expression(index)];
                self.operator("[]", &operands, expr).unwrap_or_else(|| element_of(&operands[0]))
            }
            ExprKind::Member { base, arrow, name } => {
                let receiver = self.receiver(base, *arrow);
                let Some(field) = self.members_of(&receiver, name.name).into_iter().next() else {
                    return Inferred::Unknown;
                };
                self.found.references.push((name.span, field.0));
                self.note_variable(expr, &field);
                self.member_of(&receiver, &field)
            }
            ExprKind::Cast(ty, operand) => {
                let target = self.mention(ty);
                match &operand.kind {
                    ExprKind::List(args) => drop(self.construct(&target, args, expr.span)),
                    _ => match self.expression(operand) {
                        same if same.is_callable() && (!target.is_known() || super::may_be_function(ty)) => {
                            return same;
                        }
                        _ => {}
                    },
                }
                target
            }
            ExprKind::New(ty, args) => {
                let made = self.mention(ty);
                self.construct(&made, args, expr.span);
                made.pointer()
            }
            ExprKind::Call(callee, args) => self.call(expr, callee, args),
            ExprKind::Launch(kernel, config, args) => self.launch(expr, kernel, config, args),
            ExprKind::SizeOf(operand) | ExprKind::AlignOf(operand) => {
                self.mention_argument(operand);
                Inferred::Scalar(Scalar::U64)
            }
            _ => {
                expr.for_operands(&mut |operand| drop(self.expression(operand)));
                match &expr.kind {
                    ExprKind::Lambda(lambda) => {
                        self.lambdas.push((self.locals.len(), lambda));
                        self.function_body(&lambda.call, false);
                        self.lambdas.pop();
                    }
                    ExprKind::Block(body) => self.statement(body),
                    _ => {}
                }
                Inferred::Unknown
            }
        }
    }

    /// The object whose member is meant.
    pub(super) fn receiver(&mut self, base: &'a Expr, arrow: bool) -> Inferred {
        match self.expression(base) {
            object if arrow && object.defined().is_some() => {
                element_of(&self.operator("->", &[object], base).unwrap_or_default())
            }
            object if arrow => element_of(&object),
            object => object,
        }
    }
}

/// The type of what is one value or another.
pub(super) fn either(a: Inferred, b: Inferred) -> Inferred {
    match (a.functions(), b.functions(), a.arithmetic(), b.arithmetic()) {
        (Some(a), Some(b), ..) => {
            let all = a.iter().chain(b.iter().filter(|one| !a.contains(one))).take(MOST_TARGETS);
            Inferred::Record(Class::Functions(all.cloned().collect()))
        }
        (Some(_), ..) => a,
        (_, Some(_), ..) => b,
        _ if a == b => a,
        _ if a.decayed() == b.decayed() => a.decayed(),
        (_, _, Inferred::Scalar(a), Inferred::Scalar(b)) => Inferred::Scalar(a.common(b)),
        (_, _, Inferred::Pointer(first), Inferred::Pointer(second)) => {
            (*first).clone().qualified(second.qualifiers()).pointer()
        }
        (_, _, Inferred::Unknown | Inferred::Null | Inferred::Scalar(_), other) | (_, _, other, _) => {
            if matches!(other, Inferred::Scalar(_)) { Inferred::Unknown } else { other }
        }
    }
}

fn arithmetic(op: BinaryOp, [left, right]: [Inferred; 2]) -> Inferred {
    match (op, left.arithmetic(), right.arithmetic()) {
        (BinaryOp::Comma, ..) => right,
        _ if op.compares() || matches!(op, BinaryOp::And | BinaryOp::Or) => Inferred::Scalar(Scalar::Bool),
        (BinaryOp::Shl | BinaryOp::Shr, Inferred::Scalar(left), _) => Inferred::Scalar(left.promoted()),
        (_, Inferred::Scalar(left), Inferred::Scalar(right)) => Inferred::Scalar(left.common(right)),
        (_, Inferred::Pointer(_), Inferred::Pointer(_)) => Inferred::Scalar(Scalar::I64),
        (_, pointer @ Inferred::Pointer(_), _) | (_, _, pointer @ Inferred::Pointer(_)) => pointer,
        _ => Inferred::Unknown,
    }
}
