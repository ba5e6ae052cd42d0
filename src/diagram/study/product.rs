//! Finds a product of matrices by where a block reads: the rows of its output in one array, and the columns in another.

use super::Subject;
use super::axes::{Region, length};
use super::cells::Crew;
use super::passage::Passage;
use super::staging::Staging;
use crate::kernel::{Registers, TensorUnit};
use crate::machine::Op;

/// One factor.
#[derive(Clone, Copy)]
pub struct Operand {
    pub array: usize,
    /// The axis that it shares with the output, and the one that is summed over.
    pub along: usize,
    pub depth: usize,
}

pub struct Product {
    pub left: Operand,
    pub right: Operand,
    pub output: usize,
    /// The output's two axes.
    pub rows: usize,
    pub columns: usize,
    pub registers: Registers,
    /// Who multiplies: each thread for itself, or a warp as a whole.
    pub crew: Crew,
    /// The part of the output whose sums the followed crew makes. Others may store those.
    pub part: Region,
    /// What tensor cores make at once, with `m` along the output's rows.
    pub unit: Option<TensorUnit>,
}

impl Product {
    pub fn of(subject: &Subject) -> Option<Self> {
        let (output, story, trace) = (subject.main?, subject.story(), &subject.drawn.example.trace);
        trace.tensors.group_products.is_empty().then_some(())?;
        let (outer, inner) = (subject.axes(output).len().checked_sub(2)?, subject.axes(output).len() - 1);
        let (rows, columns) = if subject.is_column_major(output) { (inner, outer) } else { (outer, inner) };
        let unit = TensorUnit::of(trace);
        let is_operand = |&array: &usize| {
            let is_used = story.feeds(array, output) || unit.is_some() && subject.staging_of(array).is_some();
            array != output && !subject.is_shared(array) && subject.axes(array).len() > 1 && is_used
        };
        let inputs: Vec<usize> = subject.arrays().into_iter().filter(is_operand).collect();
        let crews = if story.crew == Crew::Thread { &[Crew::Block, Crew::Thread][..] } else { &[Crew::Block] };
        let span = |array: usize, axis: usize, crew: Crew| subject.region(array, crew).span(axis);
        // Each way round, as it is usually stored first.
        let operands = |own: usize| {
            let both = move |&array: &usize| {
                let (outer, inner) = (subject.axes(array).len() - 2, subject.axes(array).len() - 1);
                let ways =
                    if own == rows { [(outer, inner), (inner, outer)] } else { [(inner, outer), (outer, inner)] };
                ways.map(|(along, depth)| Operand { array, along, depth })
            };
            let follows = move |operand: &Operand| {
                crews.iter().all(|&crew| span(operand.array, operand.along, crew) == span(output, own, crew))
            };
            inputs.iter().flat_map(both).filter(follows)
        };
        let fits = |(left, right): &(Operand, Operand)| {
            let depths = |crew: Crew| [left, right].map(|operand| span(operand.array, operand.depth, crew));
            let is_summed = |&crew: &Crew| {
                depths(crew)[0] == depths(crew)[1] && depths(crew)[0].start == 0 && length(&depths(crew)[0]) > 1
            };
            left.array != right.array && crews.iter().all(is_summed)
        };
        let pairs = operands(rows).flat_map(|left| operands(columns).map(move |right| (left, right)));
        let is_turned = |operand: &Operand, is_left: bool| (operand.along > operand.depth) == is_left;
        // In the first block, all of a square tile's axes span the same.
        let is_still =
            |operand: &&Operand| !subject.staging_of(operand.array).is_some_and(|own| own.sweeps(operand.depth));
        let (left, right) = pairs.filter(fits).min_by_key(|(left, right)| {
            let turned = u8::from(is_turned(left, true)) + u8::from(is_turned(right, false));
            ([left, right].into_iter().filter(is_still).count(), turned)
        })?;

        let value = trace.access(story.store?)?.value?;
        let registers = trace.registers_in(value);
        // A thread that multiplies for itself loads its rows and its columns whole; on tensor cores it loads far less.
        let (own, depth) = (subject.region(output, Crew::Thread), length(&span(left.array, left.depth, Crew::Block)));
        let is_collective = unit.is_some();
        let loads_all = !is_collective
            && subject.operand_loads([left.array, right.array]) >= depth * (own.len(rows) + own.len(columns));
        let is_opaque = is_collective || trace.is_opaque(value);
        // Values that several threads need are what tells a product from work on rows that happen to be as long.
        let is_reused =
            |operand: &Operand| subject.is_reread(operand.array) || subject.staging_of(operand.array).is_some();
        let is_product =
            (registers.multiplies && registers.sum.is_some() || is_opaque) && [left, right].iter().all(is_reused);
        let is_all_there_is = inputs.iter().all(|&array| {
            [left.array, right.array].contains(&array)
                || subject.region(array, Crew::Block).count <= subject.region(output, Crew::Block).count
                    && subject.staging_of(array).is_none_or(|staging| !staging.is_swept())
        });
        let crew = if loads_all || !is_opaque { Crew::Thread } else { Crew::Warp };
        let mut part = subject.region(output, crew).clone();
        (is_product && is_all_there_is && part.count > 0).then_some(())?;
        let is_regrouped = story.sources(output).any(|array| subject.is_shared(array));
        for (operand, axis) in
            [(left, rows), (right, columns)].into_iter().filter(|_| crew == Crew::Warp && is_regrouped)
        {
            let staging = subject.staging_of(operand.array);
            if let Some(passage) = staging.and_then(|staging| Passage::of(subject, staging, crew, u32::MAX)) {
                part.along[axis] = passage.region.along[operand.along].clone();
                part.count = part.along.iter().map(Vec::len).product();
            }
        }
        let turned = |unit: TensorUnit| match unit.left {
            Some(array) if array == right.array => Some(TensorUnit { m: unit.n, n: unit.m, ..unit }),
            array => (array == Some(left.array) || unit.m == unit.n).then_some(unit),
        };
        Some(Self { left, right, output, rows, columns, registers, crew, part, unit: unit.and_then(turned) })
    }

    /// The part of the output that a crew has.
    pub fn part_of<'p>(&'p self, subject: &'p Subject, crew: Crew) -> &'p Region {
        if crew == self.crew { &self.part } else { subject.region(self.output, crew) }
    }

    /// How many elements the followed thread multiplies for, or how many tiles its warp does: downwards and across.
    pub fn pieces(&self) -> Option<(i64, i64)> {
        let (m, n) =
            if self.crew == Crew::Thread { (1, 1) } else { self.unit.as_ref().map(|unit| (unit.m, unit.n))? };
        let (rows, columns) = (self.part.len(self.rows), self.part.len(self.columns));
        (rows % m == 0 && columns % n == 0).then_some((rows / m, columns / n))
    }

    /// The lengths of a crew's part of the result, downwards and across, in the source's words.
    pub fn lengths(&self, subject: &Subject, crew: Crew) -> [String; 2] {
        let (output, part) = (self.output, self.part_of(subject, crew));
        [(self.rows, self.left), (self.columns, self.right)].map(|(axis, operand)| {
            let run = part.runs(axis).first().map_or(0, length);
            let named = |size: i64| {
                subject
                    .crew_step_name(output, axis, size, crew)
                    .or_else(|| subject.step_name(operand.array, operand.along, size))
            };
            match part.len(axis) {
                all if all == subject.axes(output)[axis].extent && subject.drawn.example.trace.varies_every_index() => {
                    subject.axes(output)[axis].length.clone()
                }
                all if all == run => named(all).unwrap_or_else(|| subject.window_length(output, axis, all)),
                all => (named(run).filter(|_| all % run == 0).map(|name| format!("{}*{name}", all / run)))
                    .or_else(|| subject.name_in_reads(operand.array, all))
                    .unwrap_or(all.to_string()),
            }
        })
    }

    /// The length of the summed axis, and what that is called.
    pub fn depth(&self, subject: &Subject) -> (i64, String) {
        let [whole, other] = [self.left, self.right].map(|own| subject.axes(own.array)[own.depth].extent);
        let is_cut_short = !subject.drawn.example.trace.abridged.is_empty() && whole == other;
        let depth = if is_cut_short {
            whole
        } else {
            length(&subject.region(self.left.array, Crew::Block).span(self.left.depth))
        };
        let axes = [self.left, self.right].map(|operand| &subject.axes(operand.array)[operand.depth]);
        let names = axes.into_iter().filter(|axis| axis.extent == depth && axis.length != "?").map(|axis| &axis.length);
        (depth, names.min_by_key(|name| name.len()).cloned().unwrap_or("?".into()))
    }

    /// How far a block gets along the summed axis in one iteration, and what that is called.
    pub fn iteration(&self, subject: &Subject) -> Option<(i64, String)> {
        let staged = [self.left, self.right]
            .into_iter()
            .filter_map(|operand| Some((operand, subject.staging_of(operand.array)?)));
        let most = staged.map(|(operand, staging)| staging.one_load().len(operand.depth)).min()?;
        // The first loads may fill several buffers at once; a loop's step tells one tile from those.
        let steps = |operand: Operand| {
            subject.lengths(operand.array).loops.iter().filter(move |own| own.axis == operand.depth).map(|own| own.step)
        };
        let step = steps(self.left)
            .filter(|&step| step > 1 && most % step == 0 && steps(self.right).any(|other| other == step))
            .max();
        let depth = step.unwrap_or(most);
        let names = [self.left, self.right].map(|operand| subject.step_name(operand.array, operand.depth, depth));
        Some((
            depth,
            names
                .into_iter()
                .flatten()
                .next()
                .unwrap_or_else(|| subject.tile_length(self.left.array, self.left.depth, depth)),
        ))
    }

    /// Whether the block would go on to other tiles of the result, in iterations that were not traced.
    pub fn has_later_tiles(subject: &Subject) -> bool {
        let trace = &subject.drawn.example.trace;
        let mut iterations =
            subject.story().store.into_iter().flat_map(|step| trace.iterations_of(&trace.steps[step as usize]));
        iterations.any(|iteration| trace.abridged.iter().any(|own| own.span == iteration.span))
    }

    /// How many of an operand's tiles shared memory holds at a time.
    pub fn buffers(&self, subject: &Subject, operand: Operand) -> usize {
        let cells = |depth: i64| (subject.region(operand.array, Crew::Block).len(operand.along) * depth) as usize;
        let both = subject.staging_of(operand.array).zip(self.iteration(subject));
        both.map_or(1, |(staging, iteration)| staging.buffers(cells(iteration.0)))
    }
}

impl Subject<'_> {
    pub fn staging_of(&self, source: usize) -> Option<&Staging> {
        self.stagings().iter().find(|staging| staging.source == source)
    }

    /// Whether the kernel makes a matrix of an array in which the elements of a column are neighbours.
    pub fn is_column_major(&self, array: usize) -> bool {
        let first = self.drawn.example.trace.tensors.layouts.iter().find(|own| own.array == Some(array));
        first.is_some_and(|own| own.form.leaves == [1, 1] && matches!(own.numbers[..], [_, _, Some(1), Some(2..)]))
    }

    /// The names in the strides of the tensor that the kernel makes of a global array.
    pub fn stride_names(&self, array: usize) -> Vec<(String, i64)> {
        let trace = &self.drawn.example.trace;
        let first = trace.tensors.layouts.iter().find(|own| own.array == Some(array) && !self.is_shared(array));
        let strides = first.into_iter().flat_map(|own| &own.terms[1 + own.numbers.len() / 2..]);
        strides.flat_map(|&stride| trace.names_in(stride)).collect()
    }

    /// What a tile is called: where it is one part of a buffer, by the tensor that starts there.
    pub fn tile_name(&self, staging: &Staging) -> &str {
        let start = staging.range.start * i64::from(self.drawn.facts.arrays[staging.tile].cell);
        let mut tensors = self.drawn.example.trace.tensors.layouts.iter();
        let own = tensors.find(|own| own.is_common && (own.array, own.start) == (Some(staging.tile), Some(start)));
        let is_part = self.stagings().iter().filter(|other| other.tile == staging.tile).count() > 1;
        own.filter(|_| is_part).map_or(self.name(staging.tile), |own| own.form.name.as_str())
    }

    /// The only name with some value in the address at which a factor is first read from a tile of its own.
    fn name_in_reads(&self, source: usize, value: i64) -> Option<String> {
        let (trace, tile) = (&self.drawn.example.trace, self.staging_of(source)?.tile);
        let is_read = |site: &crate::machine::Site| (site.array, site.op) == (tile, Op::Read);
        let (_, _, read) = self.block_accesses().find(|own| is_read(&trace.sites[own.2.site]))?;
        let mut names = trace.names_in(read.address).into_iter().filter(|name| name.1 == value).map(|name| name.0);
        let is_alone = self.stagings().iter().filter(|staging| staging.tile == tile).count() == 1;
        names.next().filter(|first| is_alone && names.all(|other| other == *first))
    }

    /// How many elements of the factors the followed thread loads, from their tiles if they have any.
    pub fn operand_loads(&self, operands: [usize; 2]) -> i64 {
        let (trace, facts) = (&self.drawn.example.trace, &self.drawn.facts);
        let stores = operands.map(|array| self.staging_of(array).map_or(array, |staging| staging.tile));
        let own = self.block_accesses().filter(|(_, step, access)| {
            let site = &trace.sites[access.site];
            stores.contains(&site.array) && site.op == Op::Read && trace.threads(step).has(self.follow.thread as usize)
        });
        own.map(|(_, _, access)| i64::from(access.size / facts.arrays[trace.sites[access.site].array].cell)).sum()
    }
}
