//! Picks the variant of a launch that an example follows: the usual one, among those that agree with the author.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::launcher::{input_of, inputs_in};
use super::others::Siblings;
use super::plan::{Planner, Stop};
use super::route::RouteRun;
use crate::host::{HostCode, Launcher, Variant, instances_named};
use crate::lower::{Bound, Deduction, Entity, Site, Ty};
use crate::model::{Carrier, ItemId};
use crate::shape::symbolic::{Atom, Comparison, Sum};
use crate::syntax::Scalar;

/// Where a launcher has one instance for each of several sizes, that nearest to this is followed. The first is often a
/// corner case, such as a block of less than a warp.
const USUAL_SIZE: i64 = 128;

/// How many of the instances of a launcher that the source names are tried.
const MOST_NAMED: usize = 24;

/// The kernel's template arguments at each site, as far as it gives them.
type Instances = BTreeMap<usize, Vec<Option<Bound>>>;

/// A variant, with the code that leads to it.
pub struct Followed<'a> {
    pub run: Rc<RouteRun<'a>>,
    /// A copy of the run's, since runs with values add to what it knows of its inputs.
    pub code: HostCode<'a>,
    pub variant: Variant,
    pub site: Site,
    /// An index into the model's launches.
    pub launch: Option<usize>,
    /// Which of the grid, the block and the shared bytes the launch gives.
    pub is_written: [bool; 3],
    pub siblings: Siblings,
}

/// How far a variant is from the one to show; the least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    /// The functor that is asked for is handed over by other calls.
    misses_functor: bool,
    /// The conditions and the types that contradict the author.
    contradictions: usize,
    type_rarity: usize,
    /// The conditions that fail with the source's own values.
    detours: usize,
    null_pointers: usize,
    from_usual_size: u64,
    /// The least that its conditions let a size be, where that is large.
    least_size: i64,
}

/// `float` and `int` are what readers expect, and `double` is most often there only to check the others.
fn rarity(bound: &Bound) -> usize {
    match bound {
        Bound::Type(ty) => match ty.plain() {
            Ty::Scalar(Scalar::F32 | Scalar::I32) => 0,
            Ty::Scalar(Scalar::F64) => 2,
            _ => 1,
        },
        _ => 0,
    }
}

fn large_bound(condition: &Comparison) -> Option<i64> {
    let Comparison::NotNegative(slack) = condition else { return None };
    slack.number().checked_neg().filter(|&least| least > USUAL_SIZE)
}

fn failing(conditions: &[Comparison], value: impl Fn(usize) -> Option<i64>) -> usize {
    let value = |atom: &Atom| value(input_of(atom)?);
    conditions.iter().filter(|part| part.sum().value(&value).is_some_and(|sum| !part.holds_of(sum))).count()
}

impl<'a> Planner<'a, '_> {
    /// The template arguments of the last function of a route. They are made up, unless the source names some.
    fn route_arguments(&mut self, kernel: ItemId, first: ItemId) -> Vec<Bound> {
        let (model, unit) = (self.model, self.model.index.context(first).unit);
        let first_type = model.decl(kernel).template().iter().find(|param| param.ty.is_none());
        let entity = self.lowerer.entity(first, unit);
        let authored = first_type.and_then(|param| Some((param.name, self.overrides.arg.get(param.name.as_str())?)));
        let dispatched = match authored.map(|(name, text)| self.authored(&name, text, &entity.env)) {
            Some(Ok(Bound::Type(ty))) => Some(ty),
            _ => None,
        };
        let owner = model.index.owner(first).map(|owner| self.lowerer.entity(owner, unit));
        let class_arguments = owner.as_ref().map(|owner| self.entry_arguments(owner, Vec::new(), dispatched.as_ref()));
        let decl = entity.decl;
        let is_classes = owner.is_some() && !decl.name.qualifiers.is_empty() && decl.templates.len() == 1;
        // With some numbers, a launcher may not come to this kernel.
        let number = decl.template().iter().find(|param| param.ty.is_some());
        let all: Vec<_> = instances_named(model, first).take(if number.is_some() { MOST_NAMED } else { 1 }).collect();
        let pick = number.filter(|_| all.len() > 1).map_or(0, |param| self.pick_among_real(param, all.len()));
        let named = all.get(pick).map(|&(from, _, name)| {
            let env = self.lowerer.entity(from, model.index.context(from).unit).env;
            name.args.iter().flatten().map(|argument| self.lowerer.bound(argument, &env).ok()).collect()
        });
        let named = named.or_else(|| self.instantiation(first, &entity));
        let explicit = match class_arguments.as_ref().filter(|known| is_classes && !known.is_empty()) {
            Some(class_arguments) => class_arguments.clone(),
            None => self.entry_arguments(&entity, named.unwrap_or_default(), dispatched.as_ref()),
        };

        let dispatched = dispatched.or_else(|| self.specialised_for(kernel));
        if let Some(route) = self.lowerer.route_mut() {
            (route.dispatched, route.class_arguments) = (dispatched, class_arguments.unwrap_or_default());
        }
        explicit
    }

    /// The explicit specialisation that stands in for a function with some template arguments.
    fn specialisation_of(&mut self, entity: &Entity<'a>, bounds: &[Bound]) -> Option<crate::source::Span> {
        let deduction = Deduction::new(entity.decl.template(), bounds);
        let (bounds, env) = self.lowerer.finish(entity, deduction, entity.decl.span).ok()?;
        let callee = self.lowerer.callee(entity.clone(), bounds, env).ok()?;
        self.specialisation_for(&callee)
    }

    /// The type of the data that a specialisation takes: what its first pointer leads to.
    fn specialised_for(&mut self, kernel: ItemId) -> Option<Ty> {
        let entity = self.lowerer.entity(kernel, self.model.index.context(kernel).unit);
        let element = entity
            .decl
            .params()
            .iter()
            .find_map(|param| param.ty.element())
            .filter(|_| entity.decl.is_specialisation())?;
        self.lowerer.ty(element, &entity.env).ok()?.plain().number().map(Ty::Scalar)
    }

    /// The template arguments of one of a function's explicit instantiations, the commonest types first.
    fn instantiation(&mut self, function: ItemId, entity: &Entity<'a>) -> Option<Vec<Option<Bound>>> {
        let (params, mut all) = (entity.decl.template(), Vec::new());
        for instance in self.model.index.instantiations(function) {
            let written = instance.name.last.args.iter().flatten();
            let Ok(explicit) = written.map(|it| self.lowerer.bound(it, &entity.env)).collect::<Result<Vec<_>, _>>()
            else {
                continue;
            };
            let types: Vec<Option<Ty>> =
                instance.params().iter().map(|param| self.lowerer.ty(&param.ty, &entity.env).ok()).collect();
            let types: Vec<Option<Ty>> = types.into_iter().map(|ty| Some(ty?.referred().clone())).collect();
            let mut deduction = Deduction::new(params, &explicit).within(entity.env.context);
            self.lowerer.deduce_call(entity.decl.params(), &types, &mut deduction);
            all.push(deduction.found);
        }
        all.sort_by_key(|bounds| bounds.iter().flatten().map(rarity).sum::<usize>());
        let first = params.first().filter(|_| !all.is_empty())?;
        let pick = self.pick(first, all.len());
        Some(all.swap_remove(pick))
    }

    /// Settles the template arguments of where a run starts. Those that the author gives the kernel go by their names.
    fn entry_arguments(&mut self, entity: &Entity<'a>, named: Vec<Option<Bound>>, data: Option<&Ty>) -> Vec<Bound> {
        let mut deduction = Deduction::new(entity.decl.template(), &[]);
        let first_type = deduction.params.iter().position(|param| param.ty.is_none());
        for (at, param) in deduction.params.iter().enumerate().filter(|(_, param)| !param.pack) {
            let text = self.overrides.arg.get(param.name.as_str());
            let authored = text.and_then(|text| self.authored(&param.name, text, &entity.env).ok());
            let data = data.filter(|_| first_type == Some(at)).cloned().map(Bound::Type);
            deduction.found[at] =
                authored.or(data).or(named.get(at).cloned().flatten()).filter(|bound| fits(bound, param));
        }
        self.guessed(entity, deduction).map(|settled| settled.0).unwrap_or_default()
    }

    /// Runs the host's code, and returns the variant at this place in the order from the best.
    pub(super) fn follow(
        &mut self,
        kernel: ItemId,
        launcher: &Launcher<'a>,
        first: ItemId,
        place: usize,
    ) -> Result<Followed<'a>, Stop> {
        let explicit = self.route_arguments(kernel, first);
        let run = self.run_route(first, explicit)?;
        let (RouteRun { code, variants, .. }, sites) = (&*run, run.sites());
        let entity = self.lowerer.entity(launcher.route[0].0, self.model.index.context(first).unit);
        let instance = sites.first().and_then(|site| site.instance.as_ref()).filter(|_| self.has_guesses);
        // With made-up template arguments, a specialisation may stand in for the launcher.
        if instance.is_some_and(|instance| self.specialisation_of(&entity, instance).is_some()) {
            return Err(Stop::OtherLaunch);
        }
        // An instance that several calls reach is followed through the first.
        let mut ranked = Vec::new();
        let mut found = Instances::new();
        for variant in variants {
            let (site, entity) = (&sites[variant.way.0], self.lowerer.entity(kernel, sites[variant.way.0].unit));
            found.entry(variant.way.0).or_insert_with(|| self.deduction(&entity, Some(site)).found);
        }
        let size = size_parameter(&found);
        for variant in variants {
            let (site, bounds) = (&sites[variant.way.0], &found[&variant.way.0]);
            let Some(other_types) = self.other_types(kernel, site, bounds, launcher)? else { continue };
            let authored = self.authored_inputs(kernel, site, variant);
            let handing = if let Some(Carrier::Kernel(..)) = launcher.carrier { &launcher.route[..] } else { &[] };
            let leaves = site.arguments.iter().flat_map(|argument| &argument.leaves);
            let distance = Distance {
                misses_functor: handing.iter().filter_map(|entry| entry.1).any(|call| !code.passes(&variant.way, call)),
                contradictions: other_types + failing(&variant.conditions, |input| authored.get(&input).copied()),
                type_rarity: bounds.iter().flatten().map(rarity).sum(),
                detours: failing(&variant.conditions, |input| code.input(input).source),
                null_pointers: leaves.filter(|leaf| leaf.number.is_none() && is_null(variant, leaf.operand)).count(),
                from_usual_size: size.and_then(|(at, usual)| Some(value_of(&bounds[at])?.abs_diff(usual))).unwrap_or(0),
                least_size: variant.conditions.iter().filter_map(large_bound).max().unwrap_or(0),
            };
            ranked.push((distance, variant));
        }
        ranked.sort_by(|a, b| a.0.cmp(&b.0));
        let mut seen = BTreeSet::new();
        ranked.retain(|(_, variant)| seen.insert(variant.way.0));
        let is_first_best =
            ranked.first().is_some_and(|best| best.0.contradictions == 0) || first == launcher.route[0].0;
        let all = ranked.iter().map(|&(_, variant)| (&found[&variant.way.0][..], variant));
        let siblings = Siblings::new(launcher, first, place, &self.lowerer, all);
        let (_, variant) = ranked.into_iter().nth(place).filter(|_| is_first_best).ok_or(Stop::OtherLaunch)?;
        let (code, variant, site) = (code.clone(), variant.clone(), sites[variant.way.0].clone());
        let is_written = launcher.mentions[site.mention].config.map(|part| part.is_some());
        let launch = launcher.launches[site.mention];
        Ok(Followed { run, code, variant, launch, site, is_written, siblings })
    }

    /// How many of a site's types are not the author's or the kernel's; `None` if one of its values is not.
    fn other_types(
        &mut self,
        kernel: ItemId,
        site: &Site,
        bounds: &[Option<Bound>],
        launcher: &Launcher,
    ) -> Result<Option<usize>, Stop> {
        let (entity, mut count) = (self.lowerer.entity(kernel, site.unit), 0);
        for (param, found) in entity.decl.template().iter().zip(bounds) {
            let (Some(text), Some(found)) = (self.overrides.arg.get(param.name.as_str()), found) else { continue };
            match (self.authored(&param.name, text, &entity.env)?, found) {
                (Bound::Value(wanted, _), Bound::Value(found, _)) => {
                    if wanted != *found && launcher.mentions[site.mention].config[1].is_some() {
                        return Ok(None);
                    }
                }
                (wanted, found) => count += usize::from(wanted != *found),
            }
        }
        // The call graph gives a specialisation every launch of its template.
        for (param, argument) in
            entity.decl.params().iter().zip(&site.arguments).filter(|_| entity.decl.template().is_empty())
        {
            let taken = self.lowerer.ty(&param.ty, &entity.env);
            count += usize::from(taken.is_ok_and(|taken| Self::points_to_another_type(&taken, argument.ty.as_ref())));
        }
        Ok(Some(count))
    }

    /// The inputs that are passed as they are, for parameters that the author gives integers.
    fn authored_inputs(&self, kernel: ItemId, site: &Site, variant: &Variant) -> BTreeMap<usize, i64> {
        let params = self.model.decl(kernel).params().iter().zip(&site.arguments);
        let leaves = params.flat_map(|(param, argument)| argument.leaves.iter().map(move |leaf| (param.name, leaf)));
        let given = leaves.filter_map(|(name, leaf)| {
            let value = self.overrides.arg.get(&format!("{name}{}", leaf.path))?.parse().ok()?;
            Some((input_of(variant.operands[leaf.operand].formula.as_ref()?.only_atom()?)?, value))
        });
        given.collect()
    }
}

pub fn fits(bound: &Bound, param: &crate::syntax::TemplateParam) -> bool {
    !matches!(bound, Bound::Type(Ty::Opaque(_))) && matches!(bound, Bound::Value(..)) == param.ty.is_some()
}

/// Whether a variant passes a null pointer.
pub fn is_null(variant: &Variant, operand: usize) -> bool {
    let pointer = &variant.operands[operand];
    let is_tested = |pointer: &Sum| variant.conditions.contains(&Comparison::Zero(pointer.clone()));
    pointer.value == Some(0) || pointer.formula.as_ref().is_some_and(|sum| !inputs_in(sum).is_empty() && is_tested(sum))
}

fn value_of(bound: &Option<Bound>) -> Option<i64> {
    bound.as_ref().and_then(Bound::number)
}

/// The first template parameter that is a size, with its usual value. It is large in some instances, or else it has many
/// values, as a logarithm does, of which the middle one is taken.
fn size_parameter(instances: &Instances) -> Option<(usize, i64)> {
    const MANY: usize = 6;
    (0..instances.values().next()?.len()).find_map(|at| {
        let sizes: BTreeSet<i64> = instances.values().filter_map(|bounds| value_of(&bounds[at])).collect();
        match sizes.last() {
            Some(USUAL_SIZE..) if sizes.len() > 1 => Some((at, USUAL_SIZE)),
            _ => Some((at, *sizes.iter().nth(sizes.len() / 2).filter(|_| sizes.len() >= MANY)?)),
        }
    })
}
