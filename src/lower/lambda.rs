//! Lambdas.

use std::rc::Rc;

use ustr::Ustr;

use super::expr::load_address;
use super::layout::{Field, RecordLayout};
use super::member::field_at;
use super::{Binding, Entity, Env, Lowered, Lowerer, Ty, Typed};
use crate::machine::ir::Ir;
use crate::model::typing::Qualifiers;
use crate::syntax::Lambda;

impl<'a> Lowerer<'a> {
    /// A lambda is a record that holds what it captures. Its call operator finds that through slot 1.
    pub(super) fn lambda(&mut self, lambda: &'a Lambda, env: &Env<'a>) -> Lowered<Typed> {
        let span = lambda.call.span;
        let mut names: Vec<Ustr> = lambda.captures.iter().map(|capture| capture.0).chain(["this".into()]).collect();
        lambda.call.body().into_iter().for_each(|body| body.walk(&mut |expr| names.extend(expr.bare())));
        let (mut layout, mut parts, mut inner) = (RecordLayout::default(), Vec::new(), env.clone());
        for name in names {
            let explicit = lambda.captures.iter().find(|capture| capture.0 == name);
            let captured = match (explicit.and_then(|capture| capture.2.as_ref()), env.local(name)) {
                _ if layout.fields.iter().any(|field| field.name == name) => continue,
                (Some(init), _) => self.expression(init, env)?,
                (
                    None,
                    Some(
                        binding @ (Binding::Local { .. }
                        | Binding::Place(Ir::Load(..) | Ir::Variable(..) | Ir::Offset(..), _)),
                    ),
                ) => self.bound_value(binding.clone(), name, 0, span)?,
                _ => continue,
            };
            let indirect =
                explicit.map_or(lambda.by_reference, |capture| capture.1) && captured.place.is_some() && name != "this";
            let own = captured.ty.clone().qualified(captured.qualifiers);
            let is_const = lambda.call.function().is_some_and(|call| call.is_const);
            let declared =
                if indirect { own.reference() } else { own.qualified(Qualifiers { is_const, is_volatile: false }) };
            let Ok(shape) = self.shape(&declared, span) else { continue };
            layout.add(Field::new(name, declared, None), (shape.size, shape.align));
            let field = &layout.fields[layout.fields.len() - 1];
            let address = field_at(load_address(Ir::Local(1, 0)), field, 0).ir;
            inner = inner.with(name, Binding::Place(address, field.declared.referred().clone()));
            parts.push((
                field.offset,
                shape,
                if indirect { captured.ir } else { self.convert(captured.clone(), &captured.ty, span)? },
            ));
        }
        let entity = Entity { decl: &lambda.call, siblings: &[], item: None, env: env.clone() };
        let (record, layout): (usize, Rc<RecordLayout>) =
            (self.new_record(entity, Vec::new(), Vec::new(), &inner), layout.finished());
        self.records[record].layout = Some(layout.clone());
        Ok(Typed::value(Ir::Compose(layout.size, parts), Ty::Record(record)))
    }
}
