//! Streams as rails beside the rows, with an arrow from where an event is recorded to where it is waited for.

use super::rows::Row;
use crate::diagram::font;
use crate::diagram::scene::{Paint, Rect, Scene, Stroke};
use crate::host::{Kind, Pipeline};

const MOST_RAILS: usize = 8;
const PITCH: f32 = 16.0;
const LINE: f32 = 14.0;
const DOT: f32 = 4.0;

/// The streams that a pipeline's steps run in, if there are several.
pub(super) struct Rails<'p>(Vec<Option<&'p str>>);

impl<'p> Rails<'p> {
    pub fn new(pipeline: &'p Pipeline) -> Self {
        let mut streams = Vec::new();
        for stream in pipeline.steps.iter().filter(|step| step.has_stream()).map(|step| step.stream.as_deref()) {
            streams.extend((!streams.contains(&stream)).then_some(stream));
        }
        Self(if (2..=MOST_RAILS).contains(&streams.len()) { streams } else { Vec::new() })
    }

    pub fn are_drawn(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn width(&self) -> f32 {
        self.0.len() as f32 * PITCH + if self.are_drawn() { 6.0 } else { 0.0 }
    }

    /// The room that their names take above the first row.
    pub fn heading(&self) -> f32 {
        self.0.len() as f32 * LINE
    }

    fn x(&self, stream: Option<&str>) -> f32 {
        DOT + PITCH * self.0.iter().position(|own| *own == stream).unwrap_or(0) as f32
    }

    /// `middles` has the height of each row's node.
    pub fn draw(&self, scene: &mut Scene, pipeline: &Pipeline, rows: &[Row], middles: &[f32]) {
        let Some(&bottom) = middles.last().filter(|_| self.are_drawn()) else { return };
        for (index, &stream) in self.0.iter().enumerate() {
            let (x, top) = (self.x(stream), LINE * (index as f32 + 0.5));
            scene.lines([((x, top), (x, bottom + 8.0)), ((x, top), (x + 5.0, top))], Stroke::of(Paint::Grid, 1.5));
            scene.label((x + 8.0, top), stream.unwrap_or("default stream"), font::CODE, Paint::Muted);
        }
        let mut recorded = Vec::new();
        for (row, &y) in rows.iter().zip(middles) {
            let mut marked = Vec::new();
            for step in pipeline.steps[row.steps.clone()].iter().filter(|step| step.has_stream()) {
                let at = (self.x(step.stream.as_deref()), y);
                let source =
                    recorded.iter().rfind(|(event, _)| *event == &step.event).filter(|_| step.kind == Kind::Wait);
                if let Some(&(_, from)) = source.filter(|(_, from): &&(_, (f32, f32))| from.1 < y) {
                    scene.arrow((from.0, from.1 + DOT), (at.0, y - DOT), Stroke::INK);
                }
                recorded.extend((step.kind == Kind::Record).then_some((&step.event, at)));
                if !marked.contains(&at) {
                    let fill = if step.kind.is_work() { Paint::Ink } else { Paint::Paper };
                    scene.rounded(Rect::new(at.0 - DOT, y - DOT, 2.0 * DOT, 2.0 * DOT), fill, Stroke::INK, DOT);
                    marked.push(at);
                }
            }
        }
    }
}
