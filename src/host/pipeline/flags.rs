//! The template arguments that switch parts of a kernel on and off, so that its launches differ in what they touch.

use std::collections::BTreeMap;

use super::Stage;
use crate::model::Model;
use crate::syntax::*;

/// Values for some of a kernel's template parameters, by name, as `--arg` takes them.
pub type Flags = BTreeMap<String, String>;

/// Of more flags than this that a launch leaves open, not every combination is tried.
const MOST_OPEN_FLAGS: usize = 2;

/// Whether a parameter is a `bool`, an enum, or a number that the kernel branches on with nothing but constants.
fn is_flag(kernel: &Decl, param: &TemplateParam) -> bool {
    let is_parameter = |name: &ustr::Ustr| kernel.template().iter().any(|param| param.name == *name);
    let mut is_tested = false;
    let mut note = |stmt: &Stmt| {
        if let StmtKind::If { test, .. } | StmtKind::Switch(test, _) = &stmt.kind {
            let names = test.names();
            is_tested |= names.contains(&param.name) && names.iter().all(is_parameter);
        }
    };
    match param.ty.as_ref().filter(|_| !param.pack).map(Type::plain) {
        None => false,
        Some(Type::Scalar(Scalar::Bool)) => true,
        Some(Type::Named(ty)) if !ty.last.name.ends_with("_t") => true,
        Some(_) => {
            kernel.body().into_iter().for_each(|body| body.walk_stmts(&mut note));
            is_tested
        }
    }
}

fn literal_default(param: &TemplateParam) -> Option<i64> {
    let Some(Argument::Value(Expr { kind: ExprKind::Int(value, _), .. })) = &param.default else { return None };
    Some(*value as i64)
}

impl Stage {
    /// Each setting of its kernel's flags that a launch may have. With no flags, that is one, which is empty.
    pub(super) fn flag_settings(&self, model: &Model) -> Vec<Flags> {
        let (mut settings, mut open) = (vec![Flags::new()], 0);
        let Some(kernel) = self.kernel.map(|kernel| model.decl(kernel)) else { return settings };
        for (position, param) in kernel.template().iter().enumerate().filter(|(_, param)| is_flag(kernel, param)) {
            let is_bool = matches!(param.ty.as_ref().map(Type::plain), Some(Type::Scalar(Scalar::Bool)));
            let given = self.template_values.as_ref().and_then(|values| match values.get(position) {
                Some(value) => *value,
                None => literal_default(param),
            });
            let values = match given {
                Some(value) if is_bool => vec![(value != 0).to_string()],
                Some(value) => vec![value.to_string()],
                None if is_bool && open < MOST_OPEN_FLAGS => {
                    open += 1;
                    vec![false.to_string(), true.to_string()]
                }
                None => continue,
            };
            let with = |setting: &Flags, value: &String| {
                setting.clone().into_iter().chain([(param.name.to_string(), value.clone())]).collect()
            };
            settings = settings.iter().flat_map(|setting| values.iter().map(|value| with(setting, value))).collect();
        }
        settings
    }
}
