//! Lowers a kernel together with the host code that launches it.

use std::collections::BTreeMap;

use ustr::Ustr;

use super::assume::Assumptions;
use super::claims::Claims;
use super::maps::Map;
use super::variant::{Followed, fits, is_null};
use super::{Choice, Source};
use crate::config::{Failure, Overrides};
use crate::host::{Input, Launcher};
use crate::lower::{Bound, Deduction, Entity, Env, Lowerer, Program, Route, Site, Ty};
use crate::machine::ir::Shape;
use crate::machine::{Reason, Space};
use crate::model::{Carrier, ItemId, Model};
use crate::source::Span;
use crate::syntax::*;
use crate::tally::Job;

const MOST_LEAVES: usize = 256;
const LARGEST_CLUSTER: u64 = 16;
/// The inputs that stand for the kernel's own values are numbered from here, after all of the host's.
const FIRST_OWN_INPUT: usize = 1 << 24;

/// A kernel, lowered, with the code that computes its launch.
pub struct Plan<'a> {
    pub lowerer: Lowerer<'a>,
    pub kernel: usize,
    /// The origins from here on are the kernel's.
    pub first_origin: usize,
    pub host: Option<Followed<'a>>,
    /// Those of the host's that bear on the launch, and the kernel's own.
    pub inputs: BTreeMap<usize, Input>,
    pub params: Vec<Parameter>,
    pub maps: Vec<Map>,
    pub template: Vec<Choice>,
    pub most_threads: Option<i64>,
    pub claims: Claims,
    /// The extents of `__cluster_dims__`, as far as they are known.
    pub cluster: Vec<i64>,
    /// The inputs that stand for integers in arrays, by the array and the offset.
    pub cells: Vec<((usize, i64), usize)>,
    /// The arrays that are null, and who says so.
    pub absent: Vec<(usize, Source)>,
    /// A template's argument was made up, so others may be worth trying.
    pub has_guesses: bool,
    /// One of those is a number, and not a type.
    pub guesses_numbers: bool,
    /// The launch passes pointers to other types than the kernel takes, so it is that of another instance.
    pub is_mistyped: bool,
    /// An explicit specialisation that these template arguments select instead of the kernel.
    pub specialisation: Option<Span>,
    /// The steps and touches that its runs have cost so far.
    pub spent: std::cell::Cell<i64>,
}

pub struct Parameter {
    pub shape: Shape,
    pub leaves: Vec<Leaf>,
}

/// A number or a pointer among the kernel's parameters.
pub struct Leaf {
    pub name: Ustr,
    pub offset: u32,
    pub scalar: Scalar,
    pub kind: LeafKind,
    pub given: Given,
}

/// What the launch passes for a leaf.
#[derive(Clone, Copy)]
pub enum Given {
    /// One of its operands, and the type that this has there.
    Operand(usize, Scalar),
    /// One of the host's inputs, which reaches the kernel only through a tensor map.
    Input(usize),
    /// The parameter's default.
    Default(i64),
    Unknown,
}

pub enum LeafKind {
    Array(usize),
    /// The input that stands for it where the launcher gives it no value, and the author's value.
    Number(usize, Option<i64>),
}

pub enum Stop {
    /// The author's values are wrong.
    Failure(Failure),
    Reason(Reason),
    /// The host has no further variant that agrees with the author's template arguments.
    OtherLaunch,
}

/// Which of the host's launches a plan follows.
#[derive(Clone, Copy)]
pub struct Way<'w, 'a> {
    pub launcher: &'w Launcher<'a>,
    /// How many of the functions of its route are run.
    pub depth: usize,
    /// The variant's place in the order from the best.
    pub place: usize,
}

pub struct Planner<'a, 'o> {
    pub lowerer: Lowerer<'a>,
    pub model: &'a Model<'a>,
    /// The kernel that calls the lambda or the functor that is being planned.
    pub carrier: Option<&'a Carrier<'a>>,
    pub overrides: &'o Overrides,
    pub assumptions: &'o mut Assumptions<'a>,
    pub has_guesses: bool,
    pub guesses_numbers: bool,
    pub(super) inputs: BTreeMap<usize, Input>,
    absent: Vec<(usize, Source)>,
}

pub fn plan<'a>(
    program: &'a Program<'a>,
    kernel: ItemId,
    way: Option<Way<'_, 'a>>,
    overrides: &Overrides,
    assumptions: &mut Assumptions<'a>,
) -> Result<Plan<'a>, Stop> {
    let (model, carrier) = (program.model, way.and_then(|way| way.launcher.carrier));
    let span = model.decl(kernel).name.last.span;
    let mut lowerer = match way {
        Some(Way { launcher, depth, .. }) => {
            let (functions, mentions) = (launcher.route[..depth].to_vec(), launcher.mentions.clone());
            let positions =
                mentions.iter().enumerate().rev().map(|(at, mention)| (std::ptr::from_ref(mention.expr), at)).collect();
            let route = Route {
                functions,
                mentions,
                positions,
                dispatched: None,
                class_arguments: Vec::new(),
                sites: Vec::new(),
            };
            let earlier = assumptions.latest_run.get();
            Lowerer::for_route(program, route, launcher.route[depth - 1].0, earlier.as_ref().map(|run| &run.lowerer))
        }
        None => Lowerer::new(model, span),
    };
    lowerer.code.origins[0].span = span;
    let (inputs, absent, has_guesses, guesses_numbers) = Default::default();
    let mut planner =
        Planner { lowerer, model, carrier, overrides, assumptions, has_guesses, guesses_numbers, inputs, absent };
    let Some(Way { launcher, depth, place }) = way else { return planner.kernel(kernel, None) };
    let kernel = planner.launched(kernel, launcher.route[0].0).ok_or(Stop::OtherLaunch)?;
    let host = planner.follow(kernel, launcher, launcher.route[depth - 1].0, place)?;
    planner.kernel(kernel, Some(host))
}

/// Adds an input for one of the kernel's own values.
pub fn own_input(inputs: &mut BTreeMap<usize, Input>, name: Ustr, scalar: Scalar) -> usize {
    let input = inputs.last_key_value().map_or(0, |(last, _)| last + 1).max(FIRST_OWN_INPUT);
    inputs.insert(input, Input::new(name, scalar));
    input
}

impl<'a> Planner<'a, '_> {
    /// The template arguments that a site gives or implies.
    pub(super) fn deduction(&mut self, entity: &Entity<'a>, site: Option<&Site>) -> Deduction<'a> {
        let is_own =
            entity.decl.name.qualifiers.is_empty() || entity.decl.templates.len() > 1 || entity.env.record.is_none();
        let mut deduction = Deduction::new(if is_own { entity.decl.template() } else { &[] }, &[]);
        let Some(site) = site else { return deduction };
        match site.spread.as_ref().filter(|_| deduction.params.iter().any(|param| param.pack)) {
            Some(all) => deduction = Deduction::new(deduction.params, all),
            None => {
                for ((found, param), bound) in deduction.found.iter_mut().zip(deduction.params).zip(&site.explicit) {
                    *found = bound.clone().filter(|bound| !param.pack && fits(bound, param));
                }
            }
        }
        let types: Vec<Option<Ty>> = site.arguments.iter().map(|argument| argument.ty.clone()).collect();
        let mut deduction = deduction.within(entity.env.context);
        self.lowerer.deduce_call(entity.decl.params(), &types, &mut deduction);
        deduction
    }

    fn kernel(mut self, kernel: ItemId, host: Option<Followed<'a>>) -> Result<Plan<'a>, Stop> {
        let _job = Job::LowerKernel.start();
        let site = host.as_ref().map(|host| &host.site);
        let entity = self.lowerer.entity(kernel, site.map_or(self.model.index.context(kernel).unit, |site| site.unit));
        let (decl, mut deduction) = (entity.decl, self.deduction(&entity, site));
        let mut sources: Vec<Source> = deduction
            .found
            .iter()
            .zip(decl.template())
            .enumerate()
            .map(|(at, (found, param))| {
                let takes_default = param.default.is_some() && site.is_some_and(|site| site.explicit.len() <= at);
                if (found.is_some() || takes_default) && !self.has_guesses { Source::Code } else { Source::Assumed }
            })
            .collect();

        for (at, param) in decl.template().iter().enumerate() {
            let Some(text) = self.overrides.arg.get(param.name.as_str()) else { continue };
            let bound = self.authored(&param.name, text, &entity.env)?;
            if matches!(bound, Bound::Value(..)) != param.ty.is_some() {
                return Err(Stop::Failure(Failure::new(
                    format!("`{}={text}` is the wrong kind of template argument", param.name),
                    if param.ty.is_some() { "give a value" } else { "give a type" },
                )));
            }

            (deduction.found[at], sources[at]) = (Some(bound), Source::Author);
        }
        self.borrow_numbers(kernel, &mut deduction);
        let (bounds, env) = self.guessed(&entity, deduction).map_err(Stop::Reason)?;
        let describe = |((param, bound), source): ((&TemplateParam, &Bound), Source)| Choice {
            name: param.name.to_string(),
            value: self.lowerer.describe_bound(bound),
            source,
            matters: matches!(bound, Bound::Value(..)),
        };
        let template: Vec<Choice> = decl
            .template()
            .iter()
            .zip(&bounds)
            .zip(sources)
            .map(describe)
            .filter(|choice| !choice.name.is_empty() && !choice.value.is_empty())
            .filter(|_| !matches!(self.carrier, Some(Carrier::Thrust(..))))
            .collect();
        let most_threads = decl
            .specs
            .launch_bounds
            .first()
            .and_then(|bound| self.lowerer.constant_of(bound, &env).ok())
            .map(|bound| bound.0);
        let cluster =
            decl.specs.cluster_dims.iter().map_while(|extent| Some(self.lowerer.constant_of(extent, &env).ok()?.0));
        let cluster: Vec<i64> = cluster.collect();
        let extents = [0, 1, 2].map(|axis| cluster.get(axis).copied().or(Some(1)));
        let is_stated = !cluster.is_empty() && cluster.len() == decl.specs.cluster_dims.len();
        self.lowerer.code.cluster =
            super::host::dims_of(extents).filter(|dims| is_stated && dims.count() <= LARGEST_CLUSTER);
        let request = self.request(&entity, &bounds);
        let callee = self.lowerer.callee(entity, bounds, env).map_err(Stop::Reason)?;
        let specialisation = self.specialisation_for(&callee);

        let (mut params, mut maps) = (Vec::new(), Vec::new());
        for (at, (param, ty)) in callee.params.iter().enumerate() {
            let name = if param.pack || param.name.is_empty() {
                format!("{}#{at}", param.name)
            } else {
                param.name.to_string()
            };
            let mut scalars = self.lowerer.leaves(ty, &name, MOST_LEAVES, param.span);
            maps.extend(self.take_maps((at, &name, param.span), &mut scalars, host.as_ref()));
            let mut given = Vec::new();
            for (path, _, ty) in &scalars {
                given.push(host.as_ref().map_or(Given::Unknown, |host| {
                    self.given(host, (at, param), (&path[name.len()..], ty), &callee.env)
                }));
            }
            self.rename(decl, at, &mut scalars);
            let leaves = scalars.into_iter().zip(given).filter_map(|(scalar, given)| {
                self.leaf(scalar, given, host.as_ref(), param.span, &callee.env).transpose()
            });
            let leaves = leaves.collect::<Result<_, _>>()?;
            params.push(Parameter { shape: self.lowerer.shape(ty, param.span).unwrap_or(Shape::bytes(1, 1)), leaves });
        }
        let passed = host.iter().flat_map(|host| &host.site.arguments).map(|argument| argument.ty.as_ref());
        let is_mistyped =
            callee.params.iter().zip(passed).any(|((_, taken), passed)| Self::points_to_another_type(taken, passed));
        if let Some(host) = &host {
            self.pass_sizes(&mut maps, &mut params, host, &callee.env)?;
        }
        self.check_names(&params, decl)?;
        let claims = self.claims(kernel, &params, &callee.env)?;
        (self.lowerer.doubts.gaps, self.lowerer.doubts.wants_class) = (0, false);
        let first_origin = self.lowerer.code.origins.len();
        let kernel = self.lowerer.instantiate(&callee, decl.span).map_err(Stop::Reason)?.function;
        let mut plan = Plan {
            lowerer: self.lowerer,
            kernel,
            first_origin,
            host,
            inputs: self.inputs,
            params,
            maps,
            template,
            most_threads,
            claims,
            cluster,
            is_mistyped,
            specialisation,
            guesses_numbers: self.guesses_numbers,
            cells: Vec::new(),
            absent: self.absent,
            has_guesses: self.has_guesses,
            spent: Default::default(),
        };
        plan.gather_inputs();
        request.into_iter().for_each(|reason| plan.doubt(reason));
        Ok(plan)
    }

    /// Whether a pointer is passed for one that it cannot be converted to.
    pub(super) fn points_to_another_type(taken: &Ty, passed: Option<&Ty>) -> bool {
        let (Ty::Pointer(taken), Some(Ty::Pointer(passed))) = (taken.plain(), passed.map(Ty::plain)) else {
            return false;
        };
        match (taken.plain(), passed.plain()) {
            (Ty::Scalar(taken), Ty::Scalar(passed)) => taken.size() != passed.size(),
            (Ty::Scalar(_), Ty::Record(_)) | (Ty::Record(_), Ty::Scalar(_)) => true,
            _ => false,
        }
    }

    /// What a launch passes for the scalar at some path in a parameter.
    fn given(
        &mut self,
        host: &Followed,
        (at, param): (usize, &'a Param),
        (path, ty): (&str, &Ty),
        env: &Env<'a>,
    ) -> Given {
        let Some(argument) = host.site.arguments.get(at) else {
            let default = param.default.as_ref().filter(|_| host.is_written[1] && path.is_empty());
            let Some((value, from)) = default.and_then(|default| self.lowerer.constant_of(default, env).ok()) else {
                return Given::Unknown;
            };
            let scalars = from.number().zip(ty.number());
            return Given::Default(scalars.map_or(value, |(from, to)| super::host::converted(value, from, to)));
        };
        let leaf = argument.leaves.iter().find(|leaf| leaf.path == path);
        leaf.map_or(Given::Unknown, |leaf| Given::Operand(leaf.operand, leaf.number.unwrap_or(Scalar::I64)))
    }

    pub(super) fn leaf(
        &mut self,
        (name, offset, ty): (String, u32, Ty),
        given: Given,
        host: Option<&Followed>,
        span: Span,
        env: &Env<'a>,
    ) -> Result<Option<Leaf>, Stop> {
        let (arrays, authored) = (&self.lowerer.code.arrays, self.overrides.arg.get(&name));
        let kind = match &ty {
            // An algorithm may be given one range twice.
            Ty::Pointer(_) if let Some(same) = self.carrier.and(arrays.iter().position(|array| array.name == name)) => {
                LeafKind::Array(same)
            }
            Ty::Pointer(element) => {
                let (index, mut array) = (arrays.len(), self.lowerer.array(name.clone(), Space::Global, element, span));
                if array.element_type == "__cudoc_texture" {
                    (array.space, array.element_type, array.element_size) = (Space::Texture, "texel".into(), 0);
                }
                array.extents.clear();
                let is_hosts_null = match given {
                    Given::Operand(operand, _) => host.is_some_and(|host| is_null(&host.variant, operand)),
                    given => matches!(given, Given::Default(0)),
                };
                if authored.is_some_and(|text| super::given::is_null(text)) {
                    self.absent.push((index, Source::Author));
                } else if is_hosts_null && array.space == Space::Global && !self.overrides.contents.contains_key(&name)
                {
                    self.absent.push((index, Source::Code));
                }
                self.lowerer.code.arrays.push(array);
                LeafKind::Array(index)
            }
            Ty::Scalar(scalar) => {
                let authored = authored.map(|text| self.number(&name, text, *scalar, env)).transpose()?;
                LeafKind::Number(own_input(&mut self.inputs, name.as_str().into(), *scalar), authored)
            }
            _ => return Ok(None),
        };
        Ok(Some(Leaf { name: name.as_str().into(), offset, scalar: ty.scalar().unwrap_or(Scalar::U64), kind, given }))
    }
}
