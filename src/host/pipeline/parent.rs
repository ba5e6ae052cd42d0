//! A kernel that starts work itself. It is run as a host function is, and its parameters are the buffers of its launch.

use std::collections::BTreeMap;

use super::wording::Arguments;
use super::{Argument, Buffer, BufferId, Pipeline, Stage};
use crate::model::{ItemId, Model};
use crate::syntax::Param;

pub(super) struct Parent<'p> {
    pub kernel: ItemId,
    pub launch: &'p Stage,
    /// As the launch writes them.
    pub arguments: Arguments,
    /// The kernel that launches it in turn.
    pub outer: Option<&'p Parent<'p>>,
}

impl Stage {
    /// Lets a launch's pointers lead where those of a deeper launch of its kernel do, and tells whether that is anywhere
    /// new. As in a loop, what is reached through one of its buffers, as a list's next node is, adds nothing.
    pub(super) fn take_in(&mut self, deeper: &Self, buffers: &[Buffer]) -> bool {
        let mut has_grown = false;
        for theirs in &deeper.arguments {
            let is_alike = |own: &Argument| (own.position, own.field) == (theirs.position, theirs.field);
            let at = self.arguments.iter().position(is_alike).unwrap_or_else(|| {
                self.arguments.push(Argument { buffers: Vec::new(), ..*theirs });
                self.arguments.len() - 1
            });
            let own = &mut self.arguments[at].buffers;
            for &new in &theirs.buffers {
                let covers = |&old: &BufferId| old == new || is_reached_through(&buffers[new].name, &buffers[old].name);
                if !own.iter().any(covers) {
                    own.push(new);
                    has_grown = true;
                }
            }
        }
        has_grown
    }
}

/// Whether a name is another one, followed by fields or indices.
pub(super) fn is_reached_through(part: &str, whole: &str) -> bool {
    part.strip_prefix(whole).is_some_and(|path| path.starts_with(['.', '-', '[']))
}

impl Parent<'_> {
    pub fn is_within(&self, kernel: ItemId) -> bool {
        self.kernel == kernel || self.outer.is_some_and(|outer| outer.is_within(kernel))
    }

    /// The parameters whose values the launch gives as numbers.
    pub fn given(&self, model: &Model, numbers: &[(usize, i64)]) -> BTreeMap<String, String> {
        let decl = model.decl(self.kernel);
        let value = |&(position, number): &(usize, i64)| {
            decl.params().get(position).filter(|param| !param.pack).map(|param| (param.name, number.to_string()))
        };
        let is_number = |text: &str| text.parse::<i64>().is_ok() || text.parse::<bool>().is_ok();
        // A type's own arguments would be taken for the kernel's.
        let arguments = self.launch.template_args.split(", ").take_while(|text| !text.contains(['<', '(']));
        let template = decl.template().iter().zip(arguments).filter(|(param, text)| !param.pack && is_number(text));
        let all = numbers.iter().filter_map(value).chain(template.map(|(param, text)| (param.name, text.to_owned())));
        all.map(|(name, text)| (name.to_string(), text)).collect()
    }

    /// The buffers that the kernel reaches from a parameter by a path of fields and indices, if the launch tells them.
    pub fn buffers(
        &self,
        pipeline: &mut Pipeline,
        params: &[Param],
        (root, path): (&str, &str),
        key: u32,
    ) -> Option<Vec<BufferId>> {
        let position = params.iter().position(|param| param.name == root)?;
        let mut arguments = self.launch.arguments.iter().filter(|argument| argument.position == position);
        let (argument, rest) = arguments.find_map(|argument| {
            let rest = path.strip_prefix(argument.field)?;
            (rest.is_empty() || rest.starts_with(['.', '-', '['])).then_some((argument, rest))
        })?;
        let part = |&id: &BufferId| {
            let whole = &pipeline.buffers[id];
            let part = Buffer { name: format!("{}{rest}", whole.name), owner: whole.owner, key: whole.key ^ key };
            pipeline.buffer(part)
        };
        Some(argument.buffers.iter().map(part).collect())
    }
}
