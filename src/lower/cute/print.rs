//! CuTe's own notation for its layouts, as in `(_8,64):(_1,8)`, where `_` marks what is static.

use std::rc::Rc;

use ustr::Ustr;

use super::Call;
use super::layout::Mode;
use super::layout::Nest::{self, Leaf, List};
use super::number::Number;
use super::value::{Item, Mapping};
use crate::lower::{Bound, Lowerer, Ty};
use crate::machine::ir::{Intrinsic, Ir, Slot};
use crate::machine::{BLANK, Form};
use crate::source::{FileId, Span};

fn written<T>(nest: &Nest<T>, leaf: &impl Fn(&T) -> String) -> String {
    match nest {
        Leaf(only) => leaf(only),
        List(parts) => format!("({})", parts.iter().map(|part| written(part, leaf)).collect::<Vec<_>>().join(",")),
    }
}

fn blank(number: &Number) -> String {
    format!("{}{BLANK}", if number.known().is_some() { "_" } else { "" })
}

impl Lowerer<'_> {
    fn is_cute_class(&self, record: usize) -> bool {
        let (entity, context) = (&self.records[record].entity, self.records[record].env.context);
        entity.decl.span.file == FileId::PRELUDE && self.cute_scope(context.unit) == Some(context.scope)
    }

    /// A type of CuTe's, in which what is dynamic has only its type.
    pub(in crate::lower) fn describe_cute(&self, record: usize) -> Option<String> {
        let own = Some(&self.records[record]).filter(|_| self.is_cute_class(record))?;
        let args: Vec<String> = Bound::flattened(&own.args).iter().map(|arg| self.describe_bound(arg)).collect();
        Some(match own.entity.decl.bare().as_str() {
            "C" => format!("_{}", args.concat()),
            "Underscore" => "_".into(),
            "tuple" => format!("({})", args.join(",")),
            "Layout" => args.join(":"),
            "Swizzle" => format!("Sw<{}>", args.join(",")),
            "ComposedLayout" => args.join(" o "),
            "__bytes" => format!("uint_byte_t<{}>", args.concat()),
            "__memory_ptr" => format!("{}*", args.concat()),
            name if !args.is_empty() => format!("{name}<{}>", args.join(", ")),
            _ => return None,
        })
    }

    /// For a variable that is a layout or a tensor, the code that tells the trace of it.
    pub(in crate::lower) fn note_layout(&mut self, name: Ustr, slot: Slot, ty: &Ty, span: Span) -> Option<Ir> {
        let Ty::Record(record) = *ty.plain() else { return None };
        if ty.is_reference() || name.is_empty() || self.host.is_some() || !self.is_cute_class(record) {
            return None;
        }
        let context = self.records[record].env.context;
        let (pointer, Mapping { layout, swizzle }) =
            match Call::new(self, context, span, 0).read(ty, Ir::Local(slot, 0))? {
                Leaf(Item::Layout(mapping)) => (None, mapping),
                Leaf(Item::Tensor(tensor)) => (tensor.pointer().cloned(), tensor.mapping),
                _ => return None,
            };
        let before = match &swizzle {
            None => String::new(),
            Some((own, start)) if start.is(0) => format!("Sw<{},{},{}> o _0 o ", own.bits, own.base, own.shift),
            // CuTe folds the swizzle of a thread's part into its strides, and so prints something else.
            Some(_) => return None,
        };
        let stride = |mode: &Mode| blank(&mode.stride) + &mode.axis.map_or(String::new(), |axis| format!("@{axis}"));
        let form = Form {
            name,
            span,
            text: format!("{before}{}:{}", written(&layout, &|mode| blank(&mode.size)), written(&layout, &stride)),
            leaves: layout.parts().iter().map(|part| part.leaves().len()).collect(),
            swizzle: swizzle.map(|swizzle| swizzle.0),
            element_size: pointer.as_ref().map_or(0, |pointer| pointer.element_size),
            is_counting: layout.leaves().iter().any(|mode| mode.axis.is_some()),
        };
        let (sizes, strides): (Vec<_>, Vec<_>) =
            layout.leaves().into_iter().map(|mode| (mode.size.ir(), mode.stride.ir())).unzip();
        let operands = [vec![pointer.map_or(Ir::Const(0), |pointer| pointer.address)], sizes, strides].concat();
        Some(Ir::Intrinsic(Intrinsic::Layout(Rc::new(form)), operands, 0))
    }
}
