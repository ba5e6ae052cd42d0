//! Which buffer of a shared tile is filled and which is used, from one barrier to the next.

use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::staging::Staging;
use crate::diagram::views::Drawing;
use crate::machine::Op;

const MOST_COLUMNS: usize = 7;
const MOST_BUFFERS: usize = 6;
const COLUMN: f32 = 116.0;
const ROW: f32 = 84.0;

/// What happens to one buffer between two barriers, in order: the number of a tile, and whether it is loaded or used.
type Events = Vec<(usize, bool)>;

struct Column {
    heading: String,
    buffers: Vec<Events>,
    stores_result: bool,
}

/// The first tile that is filled more than once, its buffers, and their use.
pub struct Timeline<'t> {
    staging: &'t Staging,
    columns: Vec<Column>,
}

impl<'t> Timeline<'t> {
    pub fn of(subject: &'t Subject) -> Option<Self> {
        let (trace, staging) =
            (&subject.drawn.example.trace, subject.stagings().iter().find(|staging| staging.is_swept())?);
        let operand = subject.product().and_then(|product| {
            Some((product, [product.left, product.right].into_iter().find(|own| own.array == staging.source)?))
        });
        let count = operand.map_or_else(
            || staging.buffers(staging.one_load().count),
            |(product, operand)| product.buffers(subject, operand),
        );
        let (facts, range) = (&subject.drawn.facts.arrays[staging.tile], &staging.range);
        let (mut holds, mut loaded, mut columns) =
            (vec![None; Some(count).filter(|&count| count <= MOST_BUFFERS)?], 0, Vec::new());
        for phase in subject.phases() {
            let mut column = Column { heading: String::new(), buffers: vec![Vec::new(); count], stores_result: false };
            for (index, access) in phase.into_iter().filter_map(|index| Some((index, trace.access(index)?))) {
                let (step, site) = (&trace.steps[index as usize], &trace.sites[access.site]);
                column.stores_result |= Some(site.array) == subject.main && site.op != Op::Read;
                let is_load = staging.fills(index);
                let bounds = access
                    .bounds(trace.threads(step))
                    .filter(|_| site.array == staging.tile && (is_load || site.op == Op::Read));
                let Some(cell) =
                    bounds.map(|bounds| facts.cells(bounds.0, 1).start).filter(|cell| range.contains(cell))
                else {
                    continue;
                };
                let buffer = ((cell - range.start) * count as i64 / (range.end - range.start)) as usize;
                let events = &mut column.buffers[buffer];
                if is_load && events.iter().all(|event| !event.1) {
                    (holds[buffer], loaded) = (Some(loaded), loaded + 1);
                }
                events.extend(holds[buffer].map(|tile| (tile, is_load)).filter(|event| !events.contains(event)));
                if let Some((name, value)) = trace
                    .iterations_of(step)
                    .last()
                    .filter(|iteration| subject.has_barrier_in(iteration.span))
                    .and_then(|iteration| iteration.counter)
                {
                    column.heading = format!("{name} = {value}");
                }
            }
            if column.stores_result || column.buffers.iter().any(|events| !events.is_empty()) {
                columns.push(column);
            }
        }
        (loaded > 1).then_some(Self { staging, columns })
    }

    /// Whether a tile is loaded while another is used.
    pub fn overlaps(&self) -> bool {
        let has = |events: &Events, is_load: bool| events.iter().any(|event| event.1 == is_load);
        let is_mixed = |buffers: &[Events]| {
            (0..buffers.len())
                .any(|a| (0..buffers.len()).any(|b| a != b && has(&buffers[a], true) && has(&buffers[b], false)))
        };
        self.columns.iter().any(|column| is_mixed(&column.buffers))
    }

    pub fn draw(&self, subject: &Subject) -> Drawing {
        let (mut scene, tile, count) =
            (Scene::default(), subject.name(self.staging.tile), self.columns[0].buffers.len());
        let shown = &self.columns[..self.columns.len().min(MOST_COLUMNS)];
        let result = subject.main.filter(|_| shown.iter().any(|column| column.stores_result));
        let middle = |row: usize| (row as f32 + 0.5) * ROW;
        let names =
            (0..count).map(|buffer| if count > 1 { format!("{tile}, buffer {buffer}") } else { tile.to_owned() });
        for (row, name) in names.chain(result.map(|array| subject.name(array).to_owned())).enumerate() {
            scene.text((-10.0, middle(row)), font::NAME.fit(&name, 180.0), font::NAME, Anchor::End, Paint::Ink);
        }
        let bottom = (count + usize::from(result.is_some())) as f32 * ROW;
        for (at, column) in shown.iter().enumerate() {
            let left = at as f32 * COLUMN;
            scene.centred(
                (left + COLUMN / 2.0, -10.0),
                font::CODE.fit(&column.heading, COLUMN - 8.0),
                font::CODE,
                Paint::Muted,
            );
            scene.lines((at > 0).then_some(((left, 0.0), (left, bottom))), Stroke::of(Paint::Ink, 1.6));
            let mut event = |row: usize, (nth, of): (usize, usize), text: String, fill: Paint| {
                let height = (ROW - 14.0) / of as f32;
                let rect =
                    Rect::new(left + 9.0, row as f32 * ROW + 7.0 + nth as f32 * height, COLUMN - 18.0, height - 1.0);
                scene.rounded(rect, fill, Stroke::NONE, 5.0);
                scene.centred(rect.centre(), text, font::CAPTION, fill.lettering());
            };
            for (row, events) in column.buffers.iter().enumerate() {
                for (nth, &(tile, is_load)) in events.iter().enumerate() {
                    let (verb, fill) = if is_load { ("load", Paint::Solid(0)) } else { ("use", Paint::Pale(0)) };
                    event(row, (nth, events.len()), format!("{verb} tile {tile}"), fill);
                }
            }
            if column.stores_result {
                event(count, (0, 1), "store".into(), Paint::Solid(1));
            }
        }
        if shown.len() < self.columns.len() {
            scene.label((shown.len() as f32 * COLUMN + 4.0, bottom / 2.0), "⋯", font::CAPTION, Paint::Muted);
        }
        let source = subject.name(self.staging.source);
        let caption = match count {
            2 if self.overlaps() => format!(
                "While the block computes from one half of {tile}, it loads the next tile of {source} into the other."
            ),
            _ if self.overlaps() => format!(
                "While the block computes from one buffer of {tile}, it loads a later tile of {source} into another; {count} take turns."
            ),
            _ => format!(
                "The block loads a tile of {source} into {tile}, waits, and uses it; loading and computing take turns."
            ),
        };
        (scene.tidied(), caption, vec![("Rule: barrier. Solid: written. Pale: read.".into(), font::NOTE, Paint::Muted)])
    }
}

impl Subject<'_> {
    /// Whether the followed block passes a barrier within a loop.
    fn has_barrier_in(&self, of_loop: crate::source::Span) -> bool {
        let trace = &self.drawn.example.trace;
        let barriers = trace
            .steps
            .iter()
            .take_while(|step| step.block == 0)
            .filter(|step| matches!(step.kind, crate::machine::StepKind::Barrier(..)));
        barriers.into_iter().any(|step| trace.iterations_of(step).any(|iteration| iteration.span == of_loop))
    }
}
