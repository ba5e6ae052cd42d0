//! How far a kernel is lifted: exactly for a formula, roughly or at length for its sources, or not at all.

use super::formulas::{Formulas, Refusal};
use super::program::Program;
use super::sources::{self, Sources};
use crate::example::{Example, Runnable};
use crate::machine::Trace;
use crate::syntax::Decl;

pub struct Lifts {
    /// What a formula may come of, or why none can.
    pub exact: Result<Program, Refusal>,
    /// Where there is none of that: what still has the branches that the example does not take.
    other: Option<Program>,
    pub sources: Sources,
}

/// Why a kernel that uses tensor cores or CuTe is lifted to no formula.
fn refusal_of_tensors(trace: &Trace) -> Option<Refusal> {
    let tensors = &trace.tensors;
    if !tensors.layouts.is_empty() {
        return Some(Refusal::new("CuTe's layouts have no formulas"));
    }
    let multiplies =
        !tensors.multiplications.is_empty() || tensors.tiles.is_some() || !tensors.group_products.is_empty();
    multiplies.then(|| Refusal::new("a tensor core's product has no formula"))
}

impl Lifts {
    pub fn of(
        kernel: &Decl,
        example: &Example,
        runnable: &Runnable,
        formulas: &mut Formulas,
        is_thorough: bool,
    ) -> Self {
        let (trace, refusal) = (&example.trace, refusal_of_tensors(&example.trace));
        if let Some(refusal) = refusal.clone().or_else(|| Refusal::of_records(trace)).filter(|_| !is_thorough)
            && let Some(sources) = sources::of_whole_example(example, runnable)
        {
            return Self { exact: Err(refusal), other: None, sources };
        }
        let mut names = Vec::new();
        if let Some(body) = kernel.body() {
            body.walk(&mut |expr| names.extend(expr.bare()));
        }
        let sources_in = |program: Option<&Program>| sources::sources(program, example, &names);
        if let Some(program) = (refusal.is_none() || is_thorough).then(|| formulas.lifted()).flatten() {
            let sources = sources_in(Some(&program));
            return match refusal {
                Some(refusal) => Self { exact: Err(refusal), other: Some(program), sources },
                None => Self { exact: Ok(program), other: None, sources },
            };
        }
        let mut other = formulas.lifted_roughly();
        let mut sources = sources_in(other.as_ref());
        let is_worth_more = sources.has_doubts && refusal.is_none() && !is_thorough;
        if let Some(program) = is_worth_more.then(|| formulas.lifted_at_length()).flatten() {
            (sources, other) = (sources_in(Some(&program)), Some(program));
        }
        Self { exact: Err(refusal.unwrap_or_else(|| formulas.excuse())), other, sources }
    }

    /// The program with the accesses of all branches, if there is any.
    pub fn branches(&self) -> Option<&Program> {
        self.exact.as_ref().ok().or(self.other.as_ref())
    }
}
