//! The buffers of each row, and the wires from the row that writes one to those that read it.

use std::collections::BTreeMap;

use super::rows::{Content, Row};
use crate::host::{BufferId, Pipeline};

/// What a row does to buffers, as the rows around it see it.
#[derive(Default)]
pub(super) struct Ports {
    pub reads: Vec<BufferId>,
    pub writes: Vec<BufferId>,
    pub unknown: Vec<BufferId>,
}

/// A buffer on its way from the rows that write it down to those that read it.
pub(super) struct Wire {
    pub buffer: BufferId,
    pub from: Vec<usize>,
    pub to: Vec<usize>,
    /// Which of the vertical tracks it runs in.
    pub track: usize,
}

pub(super) fn wires(pipeline: &Pipeline, rows: &[Row]) -> (Vec<Ports>, Vec<Wire>) {
    let row_of = |step: usize| rows.partition_point(|row| row.steps.end <= step);
    let (mut all, mut readers) = (Vec::new(), BTreeMap::<(Vec<usize>, BufferId), Vec<usize>>::new());
    // The first and the last step that uses each buffer.
    let mut lives = vec![None; pipeline.buffers.len()];
    for (at, step) in pipeline.steps.iter().enumerate() {
        for &buffer in step.reads.iter().chain(&step.writes).chain(&step.unknown) {
            lives[buffer].get_or_insert([at, at])[1] = at;
        }
    }
    for (index, row) in rows.iter().enumerate() {
        let (mut ports, mut sources) = (Ports::default(), BTreeMap::<BufferId, Vec<usize>>::new());
        // A folded callee's own buffers are its own affair.
        let is_seen = |buffer: &&BufferId| {
            let is_shared = lives[**buffer].is_some_and(|life| life.iter().any(|at| !row.steps.contains(at)));
            !matches!(row.content, Content::Folded(_)) || is_shared || pipeline.buffers[**buffer].owner.is_none()
        };
        let add =
            |list: &mut Vec<BufferId>, buffer: &BufferId| list.extend((!list.contains(buffer)).then_some(*buffer));
        for at in row.steps.clone() {
            let step = &pipeline.steps[at];
            for buffer in step.reads.iter().filter(is_seen) {
                let mut producers = pipeline.producers(at, *buffer);
                let is_internal =
                    !producers.is_empty() && producers.iter().all(|producer| row.steps.contains(producer));
                if !is_internal {
                    add(&mut ports.reads, buffer);
                    producers.retain(|producer| *producer < row.steps.start);
                    sources.entry(*buffer).or_default().extend(producers.into_iter().map(row_of));
                }
            }
            step.writes.iter().filter(is_seen).for_each(|buffer| add(&mut ports.writes, buffer));
            step.unknown.iter().filter(is_seen).for_each(|buffer| add(&mut ports.unknown, buffer));
        }
        ports.unknown.retain(|buffer| !ports.writes.contains(buffer));
        for (buffer, mut from) in sources {
            from.sort_unstable();
            from.dedup();
            from.retain(|&row| all.get(row).is_some_and(|ports: &Ports| ports.writes.contains(&buffer)));
            if !from.is_empty() {
                readers.entry((from, buffer)).or_default().push(index);
            }
        }
        all.push(ports);
    }
    let mut wires: Vec<Wire> =
        readers.into_iter().map(|((from, buffer), to)| Wire { buffer, from, to, track: 0 }).collect();
    // Short wires take the tracks nearest to the readers, so that few cross.
    wires.sort_by_key(|wire| wire.rows().end() - wire.rows().start());
    for index in 0..wires.len() {
        let own = wires[index].rows();
        let meets = |other: &&Wire| other.rows().start() <= own.end() && own.start() <= other.rows().end();
        let taken: Vec<usize> = wires[..index].iter().filter(meets).map(|other| other.track).collect();
        wires[index].track = (0..=taken.len()).find(|track| !taken.contains(track)).unwrap_or(0);
    }
    (all, wires)
}

impl Wire {
    fn rows(&self) -> std::ops::RangeInclusive<usize> {
        self.from[0]..=self.to[self.to.len() - 1]
    }
}
