//! The functions that launch a kernel, and the callers through which each is reached.

use crate::lower::Mention;
use crate::model::{Call, Carrier, ItemId, Model};
use crate::syntax::{Expr, ExprKind, Segment};

/// How many callers of a launcher are followed, and how many while they are templates.
const MOST_CALLERS: usize = 2;
const MOST_TEMPLATES: usize = 4;

/// A function with all its launches of one kernel.
pub struct Launcher<'a> {
    /// The function, and then each caller with its call of the one before.
    pub route: Vec<(ItemId, Option<&'a Expr>)>,
    pub mentions: Vec<Mention<'a>>,
    /// For each mention, its index in the model's launches.
    pub launches: Vec<Option<usize>>,
    /// The kernel that calls the lambda or the functor that is asked for.
    pub carrier: Option<&'a Carrier<'a>>,
}

/// What makes a launch less likely to be the usual one, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Remoteness {
    is_uncompiled: bool,
    is_launcher_hidden: bool,
    /// The launcher beside a kernel is its own; one elsewhere may be a test.
    is_in_other_file: bool,
}

/// The likeliest first. Where nothing launches a template, a function that names an instance stands in.
pub fn launchers<'a>(model: &'a Model<'a>, kernel: ItemId) -> Vec<Launcher<'a>> {
    let mut calls: Vec<_> = model.calls_to(kernel).into_iter().filter(|call| call.launch.is_some()).collect();
    calls.sort_by_key(|call| Remoteness {
        is_uncompiled: call.aside.is_some(),
        is_launcher_hidden: model.index.visibility(call.from, model.index.context(call.from).unit) < 2,
        is_in_other_file: model.decl(call.from).span.file != model.decl(kernel).span.file,
    });
    let mut all: Vec<Launcher> = Vec::new();
    for call in calls {
        let Some((function, mention, carrier)) = mention_at(model, call) else { continue };
        let is_same = |known: &&mut Launcher| {
            known.route[0].0 == function && known.carrier.is_none() && carrier.is_none() && call.aside.is_none()
        };
        match all.iter_mut().find(is_same) {
            Some(known) => {
                known.mentions.push(mention);
                known.launches.push(call.launch);
            }
            None => {
                let route = route_to(model, function, carrier);
                all.push(Launcher { route, mentions: vec![mention], launches: vec![call.launch], carrier });
            }
        }
    }
    if all.iter().any(|launcher| launcher.carrier.is_some()) {
        all.retain(|launcher| launcher.carrier.is_some());
    }
    if let Some((function, expr, name)) = instances_named(model, kernel).next().filter(|_| all.is_empty()) {
        let mentions = vec![Mention { expr, name: Some(name), config: [None; 3], args: &[] }];
        all.push(Launcher { route: route_to(model, function, None), mentions, launches: vec![None], carrier: None });
    }
    all
}

fn mention_at<'a>(model: &'a Model<'a>, call: &'a Call<'a>) -> Option<(ItemId, Mention<'a>, Option<&'a Carrier<'a>>)> {
    let carrier = model.carrier(call.launch?);
    let call = match carrier {
        Some(Carrier::Thrust(_, args)) => {
            return Some((call.from, Mention { expr: call.expr?, name: None, config: [None; 3], args }, carrier));
        }
        Some(Carrier::Kernel(_, calls)) => &model.calls[calls[0]],
        None => call,
    };
    let launch = &model.launches[call.launch?];
    let name = launch.target.as_ref().and_then(Expr::path).map(|path| &path.last);
    let config = [&launch.grid, &launch.block, &launch.shared_bytes].map(Option::as_ref);
    Some((launch.launcher, Mention { expr: call.expr?, name, config, args: &launch.args }, carrier))
}

fn route_to<'a>(
    model: &'a Model<'a>,
    launcher: ItemId,
    carrier: Option<&'a Carrier<'a>>,
) -> Vec<(ItemId, Option<&'a Expr>)> {
    let handing = if let Some(Carrier::Kernel(_, calls)) = carrier { &calls[1..] } else { &[] };
    let mut route = vec![(launcher, None)];
    loop {
        let function = route[route.len() - 1].0;
        let (decl, callers) = (model.decl(function), route.len() - 1);
        let is_worth = if decl.template().is_empty() {
            !decl.params().is_empty() && callers < MOST_CALLERS
        } else {
            callers < MOST_TEMPLATES
        };
        let is_plain = |call: &&Call| {
            let is_by_name = |callee: &Expr| callee.path().is_none_or(|path| path.last.name == decl.bare());
            let is_call = matches!(call.expr, Some(Expr { kind: ExprKind::Call(callee, _), .. }) if is_by_name(callee));
            is_call && call.aside.is_none() && call.launch.is_none() && route.iter().all(|known| known.0 != call.from)
        };
        let handed = handing.iter().map(|&at| &model.calls[at]).filter(|call| call.to == function);
        // What `main` passes is often buried in the reading of its options.
        let mut calls = model.calls_to(function);
        calls.sort_by_key(|call| model.decl(call.from).bare() == "main");
        match handed.chain(calls).find(is_plain).filter(|_| is_worth) {
            Some(call) => route.push((call.from, call.expr)),
            None => return route,
        }
    }
}

/// The functions that name a template with its arguments, and where they do.
pub fn instances_named<'a>(
    model: &'a Model<'a>,
    template: ItemId,
) -> impl Iterator<Item = (ItemId, &'a Expr, &'a Segment)> {
    let references =
        model.decl(template).template().first().into_iter().flat_map(move |_| model.references_to(template));
    references.filter(move |&(from, _)| from != template).filter_map(|(from, span)| {
        let mut found = None;
        let holding = model.decl(from).body()?.as_list().iter().filter(|stmt| stmt.span.contains(span));
        holding.for_each(|stmt| {
            stmt.walk(&mut |expr| {
                let name = expr.path().map(|path| &path.last).filter(|name| name.span == span && name.args.is_some());
                found = found.or(name.map(|name| (from, expr, name)));
            })
        });
        found
    })
}
