//! Where a kernel returns early, and what it asserts.

use crate::model::ItemId;
use crate::site::Site;
use crate::site::fields::{Fields, fields};
use crate::source::Sources;
use crate::syntax::{Part, Stmt, StmtKind, joined};

impl Site<'_> {
    pub(super) fn exits(&self, kernel: ItemId) -> Vec<Fields> {
        let (mut found, body) = (Vec::new(), self.model.decl(kernel).body().map_or(&[][..], Stmt::as_list));
        body.iter().for_each(|stmt| exits_in(stmt, &mut Vec::new(), self.model.sources, &mut found));
        found.into_iter().map(|(text, stmt)| fields!({ "text": text, "place": self.place(stmt.span) })).collect()
    }

    pub(super) fn assumptions(&self, kernel: ItemId) -> Vec<Fields> {
        let (decl, sources, mut assumptions) = (self.model.decl(kernel), self.model.sources, Vec::new());
        let index = &self.model.index;
        if !decl.specs.launch_bounds.is_empty() {
            let bounds = joined(decl.specs.launch_bounds.iter().map(|bound| bound.written(sources)));
            assumptions
                .push(fields!({ "text": format!("__launch_bounds__({bounds})"), "place": self.place(decl.head) }));
        }
        decl.body().into_iter().for_each(|body| {
            body.walk_stmts(&mut |stmt| {
                let is_call = matches!(stmt.kind, StmtKind::Expr(_));
                let is_asserted = is_call && index.requirement(stmt, index.context(kernel)).is_some();
                if is_asserted || sources.text(stmt.span).starts_with("static_assert") {
                    assumptions.push(self.quote(stmt.span));
                }
            })
        });
        assumptions.dedup_by(|a, b| a.0 == b.0);
        assumptions
    }
}

/// Each `return` that stands under a condition, with all the conditions around it.
fn exits_in<'s>(stmt: &'s Stmt, around: &mut Vec<String>, sources: &Sources, found: &mut Vec<(String, &'s Stmt)>) {
    let mut under = |condition: String, inner: &'s Stmt| {
        around.push(condition);
        exits_in(inner, around, sources, found);
        around.pop();
    };
    match &stmt.kind {
        StmtKind::If { test, then, otherwise, .. } => {
            under(test.written(sources), then);
            otherwise.iter().for_each(|otherwise| under(format!("!({})", test.written(sources)), otherwise));
        }
        StmtKind::Switch(value, body) => {
            let mut case = String::new();
            for inner in body.as_list() {
                match &inner.kind {
                    StmtKind::Case(Some(label)) => {
                        case = format!("{} == {}", value.written(sources), label.written(sources))
                    }
                    StmtKind::Case(None) => case = format!("{} matches no case", value.written(sources)),
                    _ => under(case.clone(), inner),
                }
            }
        }
        StmtKind::Return(_) if !around.is_empty() => {
            let operand =
                |own: &String| if around.len() > 1 && own.contains("||") { format!("({own})") } else { own.clone() };
            found.push((around.iter().map(operand).collect::<Vec<_>>().join(" && "), stmt));
        }
        StmtKind::Aside(..) => {}
        _ => stmt.for_parts(&mut |part| {
            if let Part::Stmt(inner) = part {
                exits_in(inner, around, sources, found);
            }
        }),
    }
}
