//! The questions about types that only a compiler can answer. The prelude asks them as `__cudoc_is_class<T>()`.

use super::overload::{Attempt, Passed};
use super::{Bound, Env, Lowered, Lowerer, Ty, Typed, fail};
use crate::machine::ir::Ir;
use crate::model::typing::{self, Fit, Operand};
use crate::source::Span;
use crate::syntax::{Decl, Path, Role, Scalar};

impl<'a> Lowerer<'a> {
    /// The answer, if the name is that of such a question.
    pub(super) fn type_trait(&mut self, path: &'a Path, env: &Env<'a>) -> Option<Lowered<Typed>> {
        let question = path.last.name.as_str().strip_prefix("__cudoc_").filter(|_| path.last.args.is_some())?;
        if !question.starts_with("is_") && question != "underlying" {
            return None;
        }
        let types = self.arguments(&path.last, env).map(|bounds| {
            bounds
                .into_iter()
                .map(|bound| if let Bound::Type(ty) = bound { ty } else { Ty::Unknown })
                .collect::<Vec<_>>()
        });
        Some(types.and_then(|types| self.answer(question, &types, path.last.span)))
    }

    fn answer(&mut self, question: &str, types: &[Ty], span: Span) -> Lowered<Typed> {
        let is_defined = |ty: &Ty| !matches!(ty.plain(), Ty::Unknown | Ty::Opaque(_) | Ty::Foreign);
        let holds = match (question, types) {
            _ if !types.iter().all(is_defined) => None,
            ("underlying", [ty]) => match ty.plain() {
                Ty::Enum(own) if let Some((held, _)) = own.numbers => {
                    return Ok(Typed::value(Ir::Const(0), Ty::Scalar(held)));
                }
                _ => return self.invalid(span, "this is not an enum"),
            },
            ("is_base_of", [base, derived]) => match (base.plain(), derived.plain()) {
                (Ty::Record(_), Ty::Record(_)) if !base.is_reference() && !derived.is_reference() => {
                    known(&typing::fit(
                        self,
                        &Operand::of(derived.plain().clone().pointer()),
                        &base.plain().clone().pointer(),
                    ))
                }
                _ => Some(false),
            },
            ("is_convertible", [from, to]) if *from.plain() == Ty::Void || *to.plain() == Ty::Void => {
                Some(from.plain() == to.plain())
            }
            // An implicit copy constructor takes no volatile object.
            ("is_convertible", [from, _]) if from.qualifiers().is_volatile && matches!(from.plain(), Ty::Record(_)) => {
                None
            }
            ("is_convertible", [from, to]) => {
                known(&typing::fit(self, &Operand::of(from.clone().rvalue_reference()), to))
            }
            ("is_constructible", [ty, args @ ..]) => self.is_constructible(ty, args, span),
            (_, [ty]) if ty.is_reference() => Some(false),
            (_, [ty]) => self.has_property(question, ty.plain(), span)?,
            _ => None,
        };
        match holds {
            Some(holds) => Ok(Typed::number(holds.into(), Scalar::Bool)),
            None => {
                let types = crate::syntax::joined(types.iter().map(|ty| self.describe(ty)));
                fail(span, format!("the value of `{question}<{types}>` is not known"))
            }
        }
    }

    fn has_property(&mut self, question: &str, ty: &Ty, span: Span) -> Lowered<Option<bool>> {
        let layout = match (question, ty) {
            ("is_enum", _) => return Ok(Some(matches!(ty, Ty::Enum(_)))),
            ("is_class" | "is_union", Ty::Record(record)) => {
                let is_union = self.records[*record].entity.decl.record().is_some_and(|own| own.keyword == "union");
                return Ok(Some(is_union == (question == "is_union")));
            }
            ("is_class", Ty::Scalar(scalar)) => return Ok(Some(scalar.is_narrow_float())),
            ("is_class" | "is_union", _) => return Ok(Some(false)),
            ("is_trivial" | "is_trivially_copyable" | "is_standard_layout", Ty::Array(element, _)) => {
                return self.has_property(question, element, span);
            }
            (_, Ty::Record(record)) => (*record, self.layout(*record, span)?),
            ("is_empty" | "is_polymorphic", _) => return Ok(Some(false)),
            _ => return Ok(Some(*ty != Ty::Void)),
        };
        let (members, layout) = (self.members(layout.0), layout.1);
        let provides = |test: &dyn Fn(&Decl, Role) -> bool| {
            members.iter().any(|member| member.function().is_some_and(|own| !own.defaulted && test(member, own.role)))
        };
        let takes_own =
            |member: &Decl| matches!(member.params(), [only] if only.ty.is_reference()) && member.template().is_empty();
        let may_copy =
            provides(&|member, role| (role == Role::Constructor || member.bare() == "operator=") && takes_own(member));
        let own = match question {
            "is_empty" => return Ok(Some(layout.is_empty() && !layout.is_union)),
            "is_polymorphic" => return Ok(Some(layout.is_polymorphic)),
            _ if layout.is_plain => return Ok(Some(true)),
            _ if layout.is_polymorphic => return Ok(Some(false)),
            "is_trivially_copyable" if provides(&|_, role| role == Role::Destructor) => return Ok(Some(false)),
            "is_trivially_copyable" => !may_copy,
            _ => false,
        };
        let mut all = own.then_some(true);
        for field in layout.fields.iter().filter(|field| own && !field.is_reference()) {
            all = all.zip(self.has_property(question, &field.ty, span)?).map(|(all, one)| all && one);
        }
        Ok(all)
    }

    fn is_constructible(&mut self, ty: &Ty, args: &[Ty], span: Span) -> Option<bool> {
        let operand = |arg: &Ty| Operand::of(arg.clone().rvalue_reference());
        match (ty.plain(), args) {
            (Ty::Void, _) => Some(false),
            // From C++20 on, parentheses initialise an array element by element.
            (Ty::Array(..), [_, ..]) if !ty.is_reference() => None,
            (_, [only]) if known(&typing::fit(self, &operand(only), ty)) == Some(true) => Some(true),
            (Ty::Record(record), _) if !ty.is_reference() => {
                let (found, args): (_, Vec<_>) =
                    (self.constructors(*record), args.iter().map(|arg| Passed::Operand(operand(arg))).collect());
                let trials =
                    self.trials(&found, Attempt { explicit: &[], object: None, args: &args, by_user: true, span });
                match self.substituted(|this| this.pick(trials, &found, span)).ok()? {
                    Some(_) => Some(true),
                    None if args.is_empty() && self.layout(*record, span).ok()?.is_plain => Some(true),
                    None => (!found.is_empty() && !args.is_empty()).then_some(false),
                }
            }
            (_, []) => Some(!ty.is_reference()),
            (_, [only]) if matches!(only.plain(), Ty::Record(_)) => {
                Some(self.converter(&operand(only), ty, true, span).ok()?.is_some())
            }
            _ => Some(false),
        }
    }
}

fn known(fit: &Fit<usize>) -> Option<bool> {
    match fit {
        Fit::No => Some(false),
        other => other.rank().map(|_| true),
    }
}
