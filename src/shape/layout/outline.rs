//! What a run shows of a kernel's code, in symbols: each access with its guards, and each test and division.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Synonyms;
use super::pieces::Start;
use crate::machine::term::TermId;
use crate::machine::{Access, Step, Trace};
use crate::shape::symbolic::{Atom, Comparison, Divider, Lifter, Monomial, Names, Operation, Ranges, Sum, Values};

/// One way in which an access computes its address.
pub struct Form {
    pub site: usize,
    /// In bytes.
    pub offset: Sum,
    /// None of these is negative where it runs. They are as the source writes them, outermost first.
    pub guards: Rc<[Sum]>,
    pub ranges: Rc<Ranges>,
    /// Only in dynamic shared memory.
    pub start: Option<Start>,
}

pub struct Outline {
    /// A site has two where its first and its last access differ.
    pub forms: Vec<Form>,
    /// What is divided, and by what fixed sum.
    pub divisions: Vec<(Sum, Sum)>,
    /// The quotients and remainders of indices that addresses and guards are made of.
    pub digits: Vec<Atom>,
    /// The fixed sums by which the source multiplies a whole sum of indices, as `W` in `(y + i)*W`.
    pub nesting: Vec<Sum>,
    pub dividers: Vec<Divider>,
    pub names: Names,
    /// None until an example has been chosen.
    pub synonyms: Synonyms,
    pub values: Values,
}

/// Where vectors are indexed by `(y*width + 4*x)/4`, and that leaves no rest, the offset without the division.
fn in_elements(offset: &Sum, size: u32, values: &Values) -> Sum {
    let undivided = |own: &Monomial| {
        let [whole, by] = own.atoms.first().filter(|_| own.atoms.len() == 1)?.applying(Operation::Quotient)? else {
            return None;
        };
        let by = by.constant().filter(|&by| by > 1 && own.factor == i64::from(size) && own.factor % by == 0)?;
        let is_whole = |part: &Monomial| values.of(&part.step().into()).is_some_and(|step| step % by == 0);
        (whole.varies() && whole.monomials().iter().all(is_whole)).then(|| whole.scaled(own.factor / by))
    };
    if offset.monomials().iter().all(|own| undivided(own).is_none()) {
        return offset.clone();
    }
    offset.monomials().iter().fold(0.into(), |all: Sum, own| all.plus(&undivided(own).unwrap_or(own.clone().into())))
}

impl Outline {
    pub fn forms(trace: &Trace, lifter: &mut Lifter) -> Vec<Form> {
        let mut ends: Vec<Option<[(&Step, &Access); 2]>> = vec![None; trace.sites.len()];
        for (_, step, access) in trace.accesses() {
            ends[access.site].get_or_insert([(step, access); 2])[1] = (step, access);
        }
        let mut forms = Vec::<Form>::new();
        let mut paths: FxHashMap<TermId, (Rc<[Sum]>, Rc<Ranges>)> = FxHashMap::default();
        for (step, access) in ends.into_iter().flatten().flatten() {
            lifter.focus(trace.threads(step));
            let offset = in_elements(&lifter.address(access.address), access.size, &lifter.values);
            let is_known = |form: &Form| form.site == access.site && form.offset.reads_like(&offset);
            if !forms.last().is_some_and(is_known) {
                let (guards, ranges) = paths.entry(step.path).or_insert_with(|| {
                    let guards: Rc<[Sum]> = lifter.path(step.path).iter().flat_map(Comparison::guards).collect();
                    (guards.clone(), Ranges::new(&*guards).into())
                });
                let start =
                    trace.arrays[trace.sites[access.site].array].dynamic.then(|| Start::of(trace, access, lifter));
                forms.push(Form { site: access.site, offset, guards: guards.clone(), ranges: ranges.clone(), start });
            }
        }
        forms
    }

    /// `divisions` are the operands of those that the run has made.
    pub fn new(forms: Vec<Form>, divisions: &[(TermId, TermId)], mut lifter: Lifter) -> Self {
        let mut divided: Vec<(Sum, Sum)> = Vec::new();
        for &(whole, by) in divisions {
            let division = (lifter.lift(whole), lifter.lift(by));
            if !division.1.varies() && !divided.contains(&division) {
                divided.push(division);
            }
        }
        let Lifter { nesting, names, values, dividers, divisions: mut fast, .. } = lifter;
        fast.retain(|own| !divided.contains(own));
        divided.extend(fast);
        let has_digits = divided.iter().any(|division| division.0.varies());
        let sums = forms.iter().filter(|_| has_digits).flat_map(|form| form.guards.iter().chain([&form.offset]));
        let mut digits = Sum::atoms_in(sums);
        digits.retain(|atom| atom.varies() && atom.division().is_some());
        Self { forms, divisions: divided, digits, nesting, dividers, names, synonyms: Synonyms::default(), values }
    }

    /// A site's offset, if one formula serves all its accesses.
    pub fn only_form(&self, site: usize) -> Option<usize> {
        let first = self.forms.iter().position(|form| form.site == site)?;
        self.forms.get(first + 1).is_none_or(|next| next.site != site).then_some(first)
    }
}
