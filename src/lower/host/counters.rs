//! The counters of a host loop whose first values a run can do without.

use super::WORD;
use crate::lower::Lowerer;
use crate::machine::ir::{Intrinsic, Ir, Slot};
use crate::source::Span;
use crate::syntax::Scalar;

impl Lowerer<'_> {
    /// Those of a loop's `carried` variables that its step assigns, if a run can do without their first values. It cannot
    /// where the test does more with them than compare, where they pick a pointer or a handle from a list, or where the
    /// numbers of a launch may be computed from them.
    pub(in crate::lower) fn counters_of(
        &self,
        (test, body, step): (Option<&Ir>, &Ir, &Ir),
        carried: &[Slot],
        looped: Span,
    ) -> Vec<Slot> {
        let Some(host) = &self.host else { return Vec::new() };
        let counters: Vec<Slot> = carried.iter().copied().filter(|&slot| always_assigns(step, slot)).collect();
        let may_feed_launch = host.route.is_some() && (counters.len() < carried.len() || host.dead.has_goal(looped));
        let acts_in_test = test.is_some_and(|test| has_part(test, |part| matches!(part, Ir::Store(..) | Ir::If(..))));
        if may_feed_launch || acts_in_test || has_part(body, picks_from_list) { Vec::new() } else { counters }
    }
}

fn has_part(code: &Ir, is_wanted: fn(&Ir) -> bool) -> bool {
    let mut found = is_wanted(code);
    code.for_parts(&mut |part| found = found || has_part(part, is_wanted));
    found
}

/// Whether it picks what may be a pointer or a handle from a list: one that is a variable, or one that it fills.
fn picks_from_list(code: &Ir) -> bool {
    match code {
        Ir::Store(address, _, shape, _) if shape.scalar == Some(Scalar::U64) => list_of(address).is_some(),
        _ => list_of(code).is_some_and(is_in_variable),
    }
}

/// The list, if this is the address of an element that is as large as a pointer and has no fixed index.
fn list_of(address: &Ir) -> Option<&Ir> {
    match unnamed(address) {
        Ir::Offset(list, index, stride) if *stride >= WORD.into() && !matches!(**index, Ir::Const(_)) => Some(list),
        _ => None,
    }
}

fn is_in_variable(address: &Ir) -> bool {
    match unnamed(address) {
        Ir::Offset(base, ..) => is_in_variable(base),
        other => other.is_local(),
    }
}

/// An address without the actions that name what lies there.
fn unnamed(address: &Ir) -> &Ir {
    match address {
        Ir::Intrinsic(Intrinsic::Host(_), operands, _) if let [first, ..] = &operands[..] => unnamed(first),
        _ => address,
    }
}

fn always_assigns(code: &Ir, slot: Slot) -> bool {
    match code {
        Ir::Store(address, ..) => matches!(**address, Ir::Local(own, 0) if own == slot),
        Ir::Sequence(parts) => parts.iter().any(|part| always_assigns(part, slot)),
        _ => false,
    }
}
