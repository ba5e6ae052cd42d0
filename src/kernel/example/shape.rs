//! What a kernel's index formulas say about the launch that they are meant for.

use super::plan::Plan;
use super::quantity::Quantity;
use super::search::Run;
use crate::config::Dims;
use crate::kernel::formula::Formulas;
use crate::kernel::ir::Coordinate;
use crate::kernel::polynomial::{Kind, Monomial};
use crate::kernel::run::Purpose;
use crate::kernel::term::{self, Term};
use crate::kernel::trace::Space;
use crate::syntax::BinaryOp;

/// The block that a kernel without a launcher seems to expect.
pub fn infer_block(plan: &Plan, run: &Run) -> Dims {
    let (trace, used) = (&run.trace, run.feedback.axes[1]);
    let mut fixed: [Option<i64>; 3] = [None; 3];
    // In `blockIdx.x*16 + threadIdx.x`, and in `i = threadIdx.x; …; i += 16`, the block is 16 wide.
    for formula in Formulas::new(trace).of_sites().into_iter().flatten() {
        let is_fixed = |monomial: &&Monomial| monomial.is_constant_multiple() && monomial.varying().count() == 1;
        let monomials: Vec<&Monomial> = formula.0.iter().filter(is_fixed).collect();
        for (axis, fixed) in fixed.iter_mut().enumerate() {
            let Some(own) =
                monomials.iter().find(|monomial| monomial.has(Kind::Thread(axis as u8))).map(|own| own.stride())
            else {
                continue;
            };
            let outer = monomials
                .iter()
                .filter(|monomial| monomial.has(Kind::Block(axis as u8)) || monomial.has(Kind::Turn) && !used[1]);
            let ratios =
                outer.filter(|outer| outer.stride().checked_rem(own) == Some(0)).map(|outer| outer.stride() / own);
            *fixed = ratios.filter(|ratio| (4..=1024).contains(ratio)).chain(*fixed).min();
        }
    }
    let tiles = trace
        .arrays
        .iter()
        .filter(|array| array.space == Space::Shared && array.extents.last().is_some_and(|&last| last >= 8));
    match (tiles.map(|array| array.extents.as_slice()).next(), used[1]) {
        (Some(&[rows, columns]), true) => {
            fixed = [fixed[0].or(Some((columns & !1).into())), fixed[1].or(Some(rows.into())), fixed[2]]
        }
        (Some(&[length]), false)
            if length.is_power_of_two() && (length <= 32 || run.feedback.address_flags & term::BLOCK_SIZE == 0) =>
        {
            // Where a thread for each element ran past the end, each takes two.
            let takes_two =
                run.feedback.overruns && trace.block.0[0] == length || trace.block.0[0] * 2 == length && length <= 32;
            fixed[0] = fixed[0].or(Some((length >> u8::from(takes_two)).into()))
        }
        _ => {}
    }
    for probe in
        run.feedback.probes.values().filter(|probe| probe.purpose == Purpose::Assert && probe.op == BinaryOp::Eq)
    {
        for (size, other) in [probe.terms, (probe.terms.1, probe.terms.0)] {
            if let (Term::Coordinate(Coordinate::BlockDim, axis), Term::Const(value) | Term::Name(_, value)) =
                (trace.terms.get(size), trace.terms.get(other))
            {
                fixed[usize::from(axis)] = Some(value);
            }
        }
    }
    let is_warped = run.feedback.uses_warps || run.feedback.guard_flags & term::FIXED_SIZE != 0;
    let default = match (used[1], used[2], is_warped) {
        (false, false, _) => [plan.most_threads.filter(|_| is_warped).unwrap_or(64), 1, 1],
        (_, _, true) => [32, plan.most_threads.map_or(4, |most| (most / 32).max(1)), 1 + i64::from(used[2])],
        _ => [8, 4, 1 + i64::from(used[2])],
    };
    let mut block = Dims([0, 1, 2].map(|axis| fixed[axis].unwrap_or(default[axis]).clamp(1, 1024) as u32));
    let most = plan.most_threads.unwrap_or(1024).clamp(1, 1024) as u64;
    while block.count() > most || block.0[2] > 64 {
        let axis = block.rank() - 1;
        block.0[axis] /= 2;
    }
    block
}

/// That each row and each offset that inputs set is a whole number of the vectors which are moved.
pub fn alignments(plan: &Plan, run: &Run) -> Vec<Quantity> {
    let (mut formulas, mut wishes) = (Formulas::new(&run.trace), Vec::new());
    for (site, formula) in run.trace.sites.iter().zip(formulas.of_sites()) {
        let align = i64::from(site.align.clamp(1, 16));
        for monomial in formula.iter().flat_map(|formula| &formula.0).filter(|monomial| monomial.stride() % align != 0)
        {
            let Some(rest) = monomial.stride().checked_div(monomial.parameter_stride().0) else { continue };
            let bytes = monomial.parameters().try_fold(Quantity::Const(rest.abs()), |product, atom| {
                let factor = run.setup.kernel_quantity(plan, &run.trace, *formulas.parameters.get(&atom.text)?)?;
                Some(product.with(BinaryOp::Mul, factor))
            });
            // Two vectors to a row show more than one.
            let least = Quantity::Const(if site.size > 4 { 2 * align } else { align });
            let wish = |bytes: Quantity| {
                bytes
                    .clone()
                    .with(BinaryOp::Ge, least)
                    .with(BinaryOp::BitAnd, bytes.multiple_of(Quantity::Const(align)))
            };
            wishes.extend(bytes.map(|bytes| (monomial.parameters().count(), wish(bytes))));
        }
    }
    // Once a row is whole, so is a plane.
    wishes.sort_by_key(|wish| wish.0);
    wishes.into_iter().map(|wish| wish.1).collect()
}

/// For inputs that are strides: the values at which each array's rows and planes just follow one another.
pub fn packed_strides(plan: &Plan, run: &Run, strides: &[usize], trusts_guards: bool) -> Option<Vec<(usize, i64)>> {
    strides.first()?;
    let (code, mut formulas) = (&plan.lowerer.code, Formulas::new(&run.trace));
    let mut packed: Vec<(usize, i64)> = Vec::new();
    let stride_of = |monomial: &Monomial| match code
        .inputs_in(monomial.parameter_flags())
        .into_iter()
        .filter(|input| strides.contains(input))
        .collect::<Vec<_>>()[..]
    {
        [only] => Some(only),
        _ => None,
    };
    // No index goes past the greatest bound that its own kind of index is tested against.
    let bounds = run.feedback.probes.values().filter(|probe| {
        probe.left_flags & (term::THREAD | term::BLOCK) != 0
            && matches!(probe.op, BinaryOp::Lt | BinaryOp::Ge)
            && probe.bound > 0
    });
    let cap = bounds.map(|probe| probe.bound).max().filter(|_| trusts_guards).unwrap_or(i64::MAX);
    for (site, formula) in run.trace.sites.iter().zip(formulas.of_sites()) {
        let Some(formula) = formula else { continue };
        let varying: Vec<&Monomial> = formula.0.iter().filter(|monomial| monomial.varying().count() > 0).collect();
        // How many units the monomials span together, and the size of a unit, with the stride itself left out.
        let span = |of: Option<usize>| {
            let own = of.and_then(|input| run.choices.inputs[input]).unwrap_or(1).max(1);
            let parts: Vec<&&Monomial> = varying.iter().filter(|monomial| stride_of(monomial) == of).collect();
            let unit =
                parts.iter().map(|monomial| (monomial.stride() / own).abs()).min().unwrap_or(site.size.into()).max(1);
            let total = parts.iter().try_fold(1_i64, |total, monomial| {
                total.checked_add((monomial.stride() / own / unit).abs().checked_mul(monomial.most()?)?)
            })?;
            let is_tested =
                parts.iter().any(|monomial| monomial.varying().any(|atom| matches!(atom.kind, Kind::Thread(_))));
            Some((if is_tested { total.min(cap) } else { total }, unit))
        };
        let mut order: Vec<(Kind, usize)> = varying
            .iter()
            .filter_map(|monomial| Some((monomial.varying().map(|atom| atom.kind).min()?, stride_of(monomial)?)))
            .collect();
        order.sort_by_key(|(kind, input)| (kind.inwardness(), *input));
        let Some(mut bytes) = span(None).and_then(|(count, unit)| count.checked_mul(unit)) else { continue };
        let mut done = Vec::new();
        bytes = bytes.max(site.size.into());
        for (_, input) in order {
            let Some((count, unit)) = span(Some(input)).filter(|_| !done.contains(&input)) else { continue };
            let at = packed.iter().position(|entry| entry.0 == input).unwrap_or_else(|| {
                packed.push((input, 1));
                packed.len() - 1
            });
            packed[at].1 = packed[at].1.max((bytes + unit - 1) / unit).min(1 << 24);
            bytes = packed[at].1.checked_mul(unit)?.checked_mul(count)?;
            done.push(input);
        }
    }
    Some(packed)
}
