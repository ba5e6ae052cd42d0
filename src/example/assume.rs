//! The template arguments that no launch gives. They are made up, and changed one at a time until the kernel compiles.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::plan::{Plan, Planner, Stop};
use super::route::LatestRun;
use crate::host::instances_named;
use crate::lower::{Binding, Bound, Callee, Deduction, Entity, Env, Lowered, Ty};
use crate::machine::Reason;
use crate::machine::ir::{Gap, Ir};
use crate::model::ItemId;
use crate::source::Span;
use crate::syntax::*;

/// The first four are taken in turn, and the others only to meet a `static_assert`.
const NUMBERS: [i64; 9] = [32, 4, 128, 1, 64, 16, 8, 2, 256];
/// What stands for a type that is no class of the tree, yet has members. After these, it is left undefined.
const VECTORS: [&str; 3] = ["half2", "float2", "float4"];
const ROUNDS: usize = 4;
/// How often a kernel is lowered with its launcher in one search, and for how many steps in all.
const MOST_TRIES: usize = 32;
const MOST_STEPS: u32 = 200_000;
/// How deep made-up classes may nest in one another's arguments.
const DEEPEST_CLASS: u32 = 2;
/// How many members a request for a type names.
const MOST_NAMED: usize = 4;

type Parameter = *const TemplateParam;
/// The members that a type parameter needs, and the classes that have them.
type Needs = (Vec<&'static str>, Vec<ItemId>);

/// What has been chosen for each parameter of one launch's templates. It is kept from one round to the next.
#[derive(Default)]
pub struct Assumptions<'a> {
    /// Which of its options each parameter takes, where that is not the first.
    picks: FxHashMap<Parameter, usize>,
    needs: FxHashMap<Parameter, Rc<Needs>>,
    /// The parameters that the latest lowering made an argument up for.
    met: Vec<Open>,
    /// Each round starts from other numbers.
    round: usize,
    depth: u32,
    /// No class would do, so what needs one is left undefined.
    has_given_up: bool,
    /// So are these, whose members are asked for in other ways.
    undefined: Vec<Parameter>,
    /// It is for a launcher's best variant, which some instance of the launcher should have.
    is_first: bool,
    /// The steps that lowering has taken in this round, for launchers and for the kernel.
    pub steps: u32,
    pub(super) latest_run: LatestRun<'a>,
}

#[derive(Clone, Copy)]
struct Open {
    parameter: Parameter,
    options: usize,
    is_type: bool,
    /// So many of the last options are only for a kernel that asks a number for its members.
    with_members: usize,
}

/// How far a kernel is from compiling; the least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
struct Faults {
    has_failed: bool,
    /// No run of the launcher comes to a launch of this overload.
    is_unreached: bool,
    wants_class: bool,
    broken: usize,
    gaps: usize,
}

struct Try<'a> {
    plan: Result<Plan<'a>, Stop>,
    faults: Faults,
    broken: Vec<Span>,
    met: Vec<Open>,
}

impl<'a> Assumptions<'a> {
    pub fn new(is_first: bool, latest_run: &LatestRun<'a>) -> Self {
        Self { is_first, latest_run: latest_run.clone(), ..Self::default() }
    }

    /// The best plan that `lower` makes in a round. Types are searched in the first round only.
    pub fn search(
        &mut self,
        round: usize,
        mut lower: impl FnMut(&mut Self) -> Result<Plan<'a>, Stop>,
    ) -> Result<Plan<'a>, Stop> {
        (self.round, self.steps) = (round, 0);
        let (mut best, mut tried) = (self.tried(&mut lower), Vec::new());
        while tried.len() < MOST_TRIES && self.steps < MOST_STEPS && best.faults != Faults::default() {
            let is_worth = |open: &&Open| {
                if open.is_type {
                    round == 0
                } else {
                    best.faults.broken > 0 || best.faults.has_failed || best.faults.is_unreached
                }
            };
            // Each parameter gets its second option before any gets its third.
            let options =
                best.met.iter().filter(is_worth).flat_map(|open| (1..open.options).map(move |pick| (*open, pick)));
            let options = options.filter(|(open, pick)| !tried.contains(&(open.parameter, *pick)));
            let rank = |(open, pick): &(Open, usize)| match pick.checked_sub(open.options - open.with_members) {
                Some(vector) => best.faults.wants_class.then_some(vector + 1),
                None => Some(*pick),
            };
            let next = options.filter(|option| rank(option).is_some()).min_by_key(rank);
            let Some((open, pick)) = next else { break };
            tried.push((open.parameter, pick));
            let old = self.picks.insert(open.parameter, pick).unwrap_or(0);
            let new = self.tried(&mut lower);

            // A number that only hides a gap would hide the code around it too.
            let faults = if open.is_type { new.faults } else { Faults { gaps: best.faults.gaps, ..new.faults } };
            if faults < best.faults {
                best = new;
            } else {
                self.picks.insert(open.parameter, old);
            }
        }
        if best.faults.wants_class && !best.met.is_empty() && !self.has_given_up {
            self.has_given_up = true;
            best = self.tried(&mut lower);
        }
        // A number whose members are missed would be blamed on the source.
        for open in best.met.clone().into_iter().rev().filter(|open| open.with_members > 0) {
            if !best.faults.wants_class || self.undefined.contains(&open.parameter) {
                continue;
            }
            let before = self.undefined.len();
            self.undefined.push(open.parameter);
            let mut new = self.tried(&mut lower);
            // What a launcher's type was passed for is then open in its turn.
            let is_new = |own: &&Open| own.is_type && best.met.iter().all(|old| old.parameter != own.parameter);
            self.undefined.extend(new.met.iter().filter(is_new).map(|own| own.parameter));
            if new.faults.wants_class && self.undefined.len() > before + 1 {
                new = self.tried(&mut lower);
            }
            if new.plan.is_ok() && !new.faults.wants_class {
                best = new;
            } else {
                self.undefined.truncate(before);
            }
        }
        for open in best.met.iter().filter(|open| !open.is_type) {
            self.picks.remove(&open.parameter);
        }
        let mut plan = best.plan?;
        if let Some(&span) = best.broken.first() {
            let text = "the assumed template arguments do not meet this `static_assert`; give real ones with `--arg NAME=VALUE`";
            plan.doubt(Reason::new(text, span));
        }
        if let Some(span) = plan.specialisation {
            plan.doubt(Reason::new("the example's template arguments select this specialisation instead", span));
        }
        Ok(plan)
    }

    fn tried(&mut self, lower: &mut impl FnMut(&mut Self) -> Result<Plan<'a>, Stop>) -> Try<'a> {
        let (mut plan, mut broken) = (lower(self), Vec::new());
        self.steps += plan.as_ref().map_or(0, |plan| plan.lowerer.steps());
        let faults = match &mut plan {
            Ok(plan) if plan.has_guesses => {
                let (gaps, wants_class) = (plan.lowerer.doubts.gaps, plan.lowerer.doubts.wants_class);
                broken = plan.lowerer.broken_assertions();
                Faults {
                    has_failed: false,
                    is_unreached: plan.is_mistyped || plan.host.as_ref().is_some_and(|host| !host.run.is_reached),
                    wants_class,
                    broken: broken.len() + plan.claims.broken() + usize::from(plan.specialisation.is_some()),
                    gaps,
                }
            }
            Err(Stop::OtherLaunch) if self.round == 0 && self.is_first => {
                Faults { has_failed: true, ..Faults::default() }
            }
            Err(Stop::Reason(_)) => Faults { has_failed: true, wants_class: true, ..Faults::default() },
            _ => Faults::default(),
        };
        Try { plan, faults, broken, met: std::mem::take(&mut self.met) }
    }
}

impl Plan<'_> {
    /// Makes every run of the kernel give this reason first.
    pub(super) fn doubt(&mut self, reason: Reason) {
        let gap = Gap { reason, effects: true, jumps: false, operands: Vec::new(), clobbers: Vec::new() };
        if let Some(body) = self.lowerer.code.functions[self.kernel].as_mut().map(Rc::make_mut) {
            body.code = Ir::Sequence(vec![Ir::Gap(Box::new(gap)), std::mem::replace(&mut body.code, Ir::NOTHING)]);
        }
    }
}

impl<'a> Planner<'a, '_> {
    /// Settles a template's arguments, making up those that nothing gives.
    pub(super) fn guessed(
        &mut self,
        entity: &Entity<'a>,
        mut deduction: Deduction<'a>,
    ) -> Lowered<(Vec<Bound>, Env<'a>)> {
        let mut env = entity.env.clone();
        for (at, param) in deduction.params.iter().enumerate() {
            let default = |planner: &mut Self| planner.lowerer.default_argument(entity, at, &env)?.ok();
            let bound =
                deduction.found[at].take().or_else(|| default(self)).unwrap_or_else(|| self.guess(entity, param, &env));
            env = env.with(param.name, Binding::Bound(bound.clone()));
            deduction.found[at] = Some(bound);
        }
        self.lowerer.finish(entity, deduction, entity.decl.span)
    }

    /// Takes the numbers that no launch gives from an instance that the source names, as a table of kernels does.
    pub(super) fn borrow_numbers(&mut self, kernel: ItemId, deduction: &mut Deduction<'a>) {
        let is_open = |(param, found): (&TemplateParam, &Option<Bound>)| param.ty.is_some() && found.is_none();
        let is_needed = self.assumptions.round == 0 && deduction.params.iter().zip(&deduction.found).any(is_open);
        let Some((from, _, name)) = is_needed.then(|| instances_named(self.model, kernel).next()).flatten() else {
            return;
        };
        let env = self.lowerer.entity(from, self.model.index.context(from).unit).env;
        for (found, argument) in
            deduction.found.iter_mut().zip(name.args.iter().flatten()).filter(|own| own.0.is_none())
        {
            *found = self.lowerer.bound(argument, &env).ok().filter(|bound| matches!(bound, Bound::Value(..)));
        }
    }

    pub(super) fn specialisation_for(&mut self, general: &Callee<'a>) -> Option<Span> {
        let (index, Entity { decl, env, .. }) = (&self.model.index, &general.entity);
        decl.template().first()?;
        let namesakes = index.find_path(env.context, &decl.name);
        let specialised = namesakes.into_iter().filter(|&id| index.decl(id).is_specialisation());
        specialised.map(|id| (index.decl(id), id)).find_map(|(special, id)| {
            let env = self.lowerer.entity(id, env.context.unit).env;
            self.lowerer.is_specialisation_for(special, &env, general).then_some(special.name.last.span)
        })
    }

    /// Notes that a parameter has so many options, and returns the one that it takes.
    pub(super) fn pick(&mut self, param: &TemplateParam, options: usize) -> usize {
        self.has_guesses = true;
        self.guesses_numbers |= param.ty.is_some();
        self.pick_among_real(param, options)
    }

    /// The same where the source has each of the options, so that none is a guess.
    pub(super) fn pick_among_real(&mut self, param: &TemplateParam, options: usize) -> usize {
        self.assumptions.met.push(Open { parameter: param, options, is_type: param.ty.is_none(), with_members: 0 });
        self.assumptions.picks.get(&std::ptr::from_ref(param)).copied().unwrap_or(0) % options
    }

    fn guess(&mut self, entity: &Entity<'a>, param: &'a TemplateParam, env: &Env<'a>) -> Bound {
        let Some(written) = &param.ty else { return Bound::Type(self.guess_type(entity, param)) };
        let ty = self.lowerer.ty(written, env).unwrap_or(Ty::Scalar(Scalar::I32));
        let mut values = match ty {
            Ty::Scalar(Scalar::Bool) => vec![0, 1],
            Ty::Scalar(_) => NUMBERS.to_vec(),
            _ => self.lowerer.values_of(&ty),
        };
        if values.is_empty() {
            values.extend(0..ROUNDS as i64);
        }
        let turning = values.len().min(ROUNDS);
        values[..turning].rotate_left(self.assumptions.round % turning);
        Bound::Value(values[self.pick(param, values.len())], ty)
    }

    /// A class of the tree that has the members used, or else a number.
    fn guess_type(&mut self, entity: &Entity<'a>, param: &'a TemplateParam) -> Ty {
        let needs = self.needs(entity, param);
        let classes = if self.assumptions.depth < DEEPEST_CLASS { &needs.1[..] } else { &[] };
        let is_data = holds_data(entity.decl, param) && self.assumptions.round % ROUNDS != ROUNDS - 1;
        let numbers = if is_data {
            [Scalar::F32, Scalar::I32, Scalar::F16, Scalar::F64]
        } else {
            [Scalar::I32, Scalar::F32, Scalar::F16, Scalar::F64]
        };
        let pick = self.pick(param, classes.len() + numbers.len() + VECTORS.len());
        self.assumptions.met.last_mut().into_iter().for_each(|open| open.with_members = VECTORS.len());
        if self.assumptions.undefined.contains(&std::ptr::from_ref(param)) {
            return Ty::Opaque(param.name);
        } else if let Some(vector) = pick.checked_sub(classes.len() + numbers.len()) {
            return self
                .lowerer
                .builtin_type(VECTORS[vector], &entity.env, entity.decl.span)
                .unwrap_or(Ty::Opaque(param.name));
        }
        let class = classes.get(pick).and_then(|&class| {
            let class = self.lowerer.entity(class, entity.env.context.unit);
            self.assumptions.depth += 1;
            let args = self.guessed(&class, Deduction::new(class.decl.template(), &[]));
            self.assumptions.depth -= 1;
            self.lowerer
                .instantiate_type(std::slice::from_ref(&class), Bound::flattened(&args.ok()?.0), class.decl.span)?
                .ok()
        });
        class.unwrap_or(match pick.checked_sub(classes.len()) {
            Some(number) if needs.0.is_empty() || !self.assumptions.has_given_up => Ty::Scalar(numbers[number]),
            _ => Ty::Opaque(param.name),
        })
    }

    fn needs(&mut self, entity: &Entity<'a>, param: &TemplateParam) -> Rc<Needs> {
        let index = &self.lowerer.model.index;
        let find = || {
            let members = index.members_used(entity.decl, entity.env.context, param.name);
            let classes = if members.is_empty() { Vec::new() } else { index.classes_with(&members, entity.decl) };
            Rc::new((members, classes))
        };
        self.assumptions.needs.entry(param).or_insert_with(find).clone()
    }

    /// Asks the author for the first of a kernel's types that had to be left undefined.
    pub(super) fn request(&mut self, kernel: &Entity<'a>, bounds: &[Bound]) -> Option<Reason> {
        let mut params = kernel.decl.template().iter().zip(bounds);
        let (param, _) = params.find(|(param, bound)| **bound == Bound::Type(Ty::Opaque(param.name)))?;
        let (name, needs) = (param.name, self.needs(kernel, param));
        let members = joined(needs.0.iter().take(MOST_NAMED).map(|member| format!("`{member}`")));
        let members = if members.is_empty() { "members".into() } else { members };
        let text = format!(
            "no launch gives `{name}` a type, and no one class in this tree would do for its {members}; \
             name one with `--arg {name}=TYPE`, or `arg.{name}` in a `cudoc` block"
        );
        Some(Reason::new(text, kernel.decl.name.last.span))
    }
}

/// A type that is called an index, or that only by-value parameters have, is more likely an index than data.
fn holds_data(decl: &Decl, param: &TemplateParam) -> bool {
    if ["index", "idx"].iter().any(|word| param.name.to_lowercase().contains(word)) {
        return false;
    }
    let is_it = |ty: &Type| matches!(ty.plain(), Type::Named(path) if path.bare() == Some(param.name));
    let mentions = |ty: &Type| {
        let mut names = Vec::new();
        ty.add_names(&mut names);
        names.contains(&param.name)
    };
    decl.params().is_empty()
        || decl.params().iter().any(|own| mentions(&own.ty) && !is_it(&own.ty))
        || decl.template().len() == 1
}
