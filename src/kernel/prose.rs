//! A trace's facts in words.

use std::collections::BTreeSet;

use super::{ArrayFacts, Traced};
use crate::english::{counted, listed};
use crate::machine::{Array, Op, Site, Space, Status, StepKind, Trace};
use crate::source::{Sources, Span};

impl ArrayFacts {
    /// "float[M = 8][12]".
    pub fn described(&self, array: &Array) -> String {
        let element =
            if self.cell == array.element_size { array.element_type.clone() } else { format!("{}-byte", self.cell) };
        self.axes.iter().fold(element, |text, axis| match (axis.extent, axis.length()) {
            (_, None) => format!("{text}[?]"),
            (extent, Some(length)) if extent == 0 || length == extent.to_string() => format!("{text}[{length}]"),
            (extent, Some(length)) => format!("{text}[{length} = {extent}]"),
        })
    }

    /// "in cells of 16 bytes", where its cells are not the elements that it is declared with.
    pub fn unit(&self, array: &Array) -> Option<String> {
        let is_wide = self.cell != array.element_size && array.space != crate::machine::Space::Texture;
        is_wide.then(|| format!("in cells of {}", crate::english::counted(self.cell, "byte")))
    }
}

impl Traced {
    /// "a[blockIdx.x*blockDim.x + threadIdx.x]".
    pub fn indexed(&self, site: usize) -> String {
        let (own, trace) = (&self.example.trace.sites[site], &self.example.trace);
        self.facts.sites[site]
            .formula
            .as_ref()
            .filter(|formula| formula.len() <= 120)
            .map_or_else(|| own.text.clone(), |formula| format!("{}[{formula}]", trace.arrays[own.array].name))
    }

    /// "in[n][c][ph*stride + i]", where the array has several axes.
    pub fn subscripted(&self, site: usize) -> Option<String> {
        let (trace, subscripts) = (&self.example.trace, self.subscripts(site));
        let name = trace.arrays[trace.sites[site].array].name.clone();
        let text = subscripts.iter().fold(name, |text, subscript| format!("{text}[{}]", subscript.text));
        (!subscripts.is_empty()).then_some(text)
    }

    /// What is worth saying about one access.
    pub fn notes(&self, site: usize) -> Vec<String> {
        let (own, facts) = (&self.example.trace.sites[site], &self.facts.sites[site]);
        let (space, cell) = (self.example.trace.arrays[own.array].space, self.facts.arrays[own.array].cell);
        let unknown = match (&facts.chosen_by, space) {
            _ if facts.is_located => None,
            (_, Space::Texture) => Some("which texels is not known".into()),
            (Some((load, is_row)), _) => Some(format!("{} chosen by {load}", if *is_row { "row" } else { "element" })),
            (None, _) => Some("the element is not known in the example".into()),
        };
        let vector = (own.size > cell).then(|| format!("{} elements at once", own.size / cell));
        let has_gaps = self.example.trace.status > crate::machine::Status::DataDependent;
        let uncertain = (!facts.is_certain)
            .then(|| if has_gaps { "under a test that is not decided" } else { "only if the data says so" }.into());
        [unknown, uncertain, own.collective.then(|| "shared out by the library".into()), vector]
            .into_iter()
            .flatten()
            .collect()
    }

    /// What a warp's request costs at an access, which may be one of another example of the same kernel.
    pub fn cost_of(&self, site: &Site) -> Option<String> {
        let trace = &self.example.trace;
        let cost = self.facts.sites[trace.sites.iter().position(|own| own.is_same(site))?].cost?;
        Some(match (trace.arrays[site.array].space, cost.actual) {
            (Space::Shared, 1) => "no bank conflict".into(),
            (Space::Shared, ways) => format!("{ways}-way bank conflict"),
            (Space::Constant, 1) => "one address for the whole warp".into(),
            (Space::Constant, turns) => format!("{turns} addresses in a warp, served in turn"),
            _ => format!("{}, ideal {}", counted(cost.actual, "sector"), cost.ideal),
        })
    }
}

/// A few sentences on how the kernel behaves in an example launch. Costs are those at the `real` block size.
pub fn sentences(traced: &Traced, real: &Traced, sources: &Sources) -> Vec<String> {
    let (trace, facts) = (&traced.example.trace, &traced.facts);
    let arrays = || trace.arrays.iter().zip(&facts.arrays);
    let using = |op: Op| {
        listed(
            arrays()
                .filter(|(array, facts)| array.space != Space::Shared && facts.ops.contains(&op))
                .map(|(array, _)| array.name.as_str()),
        )
    };
    let uses = [("reads", Op::Read), ("writes", Op::Write), ("atomically updates", Op::Atomic)]
        .map(|(verb, op)| (verb, using(op)));
    let uses: Vec<String> =
        uses.into_iter().filter(|entry| !entry.1.is_empty()).map(|(verb, names)| format!("{verb} {names}")).collect();
    let mut sentences = Vec::new();
    if !uses.is_empty() {
        sentences.push(format!(
            "It {}{}.",
            uses.join("; "),
            if trace.status == Status::Partial { ", as far as it is understood" } else { "" }
        ));
    } else if trace.status == Status::Exact && trace.touch_count == 0 {
        sentences.push("It touches no array in this launch.".into());
    }
    let shared = listed(
        arrays()
            .filter(|(array, facts)| array.space == Space::Shared && !facts.ops.is_empty())
            .map(|(array, _)| array.name.as_str()),
    );
    if !shared.is_empty() {
        let dynamic = traced
            .example
            .dynamic_shared_bytes
            .filter(|&bytes| bytes > 0)
            .map_or("a size that the launch gives".into(), |bytes| format!("{bytes} dynamic bytes in the example"));
        let sizes = [
            (facts.static_shared_bytes > 0).then(|| counted(facts.static_shared_bytes, "byte")),
            trace.arrays.iter().any(|array| array.dynamic).then_some(dynamic),
        ];
        sentences
            .push(format!("Each block keeps {shared} in shared memory ({}).", listed(sizes.into_iter().flatten())));
    }
    if !facts.barriers.is_empty() {
        let lines = listed(facts.barriers.iter().map(|&span| line(span, trace, sources)));
        sentences
            .push(format!("A block passes {} in the example, at {lines}.", counted(facts.barriers_passed, "barrier")));
    }
    if trace.steps.iter().any(|step| matches!(step.kind, StepKind::Exchange { .. })) {
        sentences.push("The lanes of a warp exchange values by shuffles.".into());
    }
    let (costs, real_block) = (costs(real), real.example.trace.block);
    if !costs.is_empty() {
        let at =
            if real_block == trace.block { String::new() } else { format!("At the real block size of {real_block}: ") };
        sentences.push(at + &costs.join(" "));
    }
    sentences.extend(real.hidden_conflict.clone());
    if let Some(site) = (0..trace.sites.len()).find(|&site| facts.sites[site].chosen_by.is_some()) {
        sentences.push(format!("In {}: {}.", trace.arrays[trace.sites[site].array].name, traced.notes(site)[0]));
    }
    if facts.idle_threads > 0 && trace.status <= Status::DataDependent && trace.touch_count > 0 {
        sentences.push(format!(
            "{} of the example's {} threads touch nothing.",
            facts.idle_threads,
            u64::from(trace.blocks) * trace.block.count()
        ));
    }
    sentences.extend(omissions(trace, sources));
    if !trace.has_all_blocks() && trace.status <= Status::DataDependent {
        sentences.push(format!("Of its {} blocks, cudoc ran the first {}.", trace.grid.count(), trace.blocks));
    }
    sentences
}

/// With its file, unless that is the kernel's.
fn line(span: Span, trace: &Trace, sources: &Sources) -> String {
    trace.sites.first().map_or_else(|| sources.short_place(span), |site| sources.line_from(site.in_kernel.file, span))
}

/// What a trace leaves out although it is understood.
pub fn omissions(trace: &Trace, sources: &Sources) -> Vec<String> {
    let mut loops: Vec<String> = Vec::new();
    for own in &trace.abridged {
        let iterations = if own.iterations == 1 { "iteration".into() } else { counted(own.iterations, "iteration") };
        let text = format!("the first {iterations} of the loop at {}", line(own.span, trace, sources));
        loops.extend((!loops.contains(&text)).then_some(text));
    }
    let abridged = (!loops.is_empty()).then(|| format!("Too long to trace whole: cudoc ran {}.", listed(loops)));
    let started = (!trace.started.is_empty()).then(|| {
        let arrays: BTreeSet<usize> = trace.started.iter().flat_map(|own| own.arrays.iter().copied()).collect();
        let handed = listed(arrays.iter().map(|&array| &trace.arrays[array].name));
        let handed = if arrays.is_empty() { handed } else { format!(" to {handed}") };
        let names = listed(trace.started.iter().map(|own| own.name));
        format!("It starts {names}, whose accesses{handed} are not shown here.")
    });
    abridged.into_iter().chain(started).collect()
}

fn costs(traced: &Traced) -> Vec<String> {
    let trace = &traced.example.trace;
    let judged = |space: Space| {
        trace.sites.iter().zip(&traced.facts.sites).filter(move |(site, _)| trace.arrays[site.array].space == space)
    };
    let worst = |space| {
        judged(space)
            .filter_map(|(site, facts)| Some((site, facts.cost.filter(|cost| !cost.is_coalesced())?)))
            .rev()
            .max_by(|a, b| a.1.waste().total_cmp(&b.1.waste()))
    };
    let what = |site: &Site| format!("The {} of {}", site.op.name(), trace.arrays[site.array].name);
    let costs = || judged(Space::Global).map(|(_, facts)| facts.cost);
    let global = match worst(Space::Global) {
        Some((site, cost)) => {
            let verdict = if cost.is_scattered() { "not coalesced" } else { "only partly coalesced" };
            let (actual, ideal) = (cost.actual, cost.ideal);
            Some(format!("{} is {verdict}: a warp touches {actual} sectors where {ideal} would do.", what(site)))
        }
        None => (costs().next().is_some() && costs().all(|cost| cost.is_some()))
            .then(|| "Every access to global memory is coalesced.".into()),
    };
    let shared =
        worst(Space::Shared).map(|(site, cost)| format!("{} has a {}-way bank conflict.", what(site), cost.actual));
    let constant = worst(Space::Constant).map(|(site, cost)| {
        format!(
            "{} takes {} turns: lanes that read different constant addresses are served one by one.",
            what(site),
            cost.actual
        )
    });
    global.into_iter().chain(shared).chain(constant).collect()
}
