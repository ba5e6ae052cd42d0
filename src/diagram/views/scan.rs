//! A long scan at two levels: a block's pieces in a row, and one piece among the threads.

use super::Drawing;
use super::tiles::{Picture, side_by_side, zoom_across};
use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::study::scan::LongScan;
use crate::english::{counted, listed};

const INPUT_HUE: u8 = 0;
const SCAN_HUE: u8 = 2;
const OUTPUT_HUE: u8 = 1;
/// The width of all pieces together, the height of an array's strip, and the room for an arrow.
const ROW: f32 = 288.0;
const STRIP: f32 = 22.0;
const STEP: f32 = 26.0;
const BOX: f32 = 32.0;
const THREAD: f32 = 56.0;
const MOST_PIECES: usize = 3;
const MOST_STRIPS: usize = 3;
const MOST_CELLS: i64 = 8;

impl LongScan {
    pub fn draw(&self, subject: &Subject) -> Drawing {
        let (mut scene, levels) =
            side_by_side(vec![(self.row(subject), "one block"), (self.piece(), "one piece · in registers")]);
        zoom_across(&mut scene, levels[0].part, levels[1].whole);
        let shown = [&self.inputs, &self.outputs].into_iter().flat_map(|arrays| arrays.iter().take(MOST_STRIPS));
        let shown: Vec<usize> = shown.copied().chain(self.keeper).collect();
        subject.name_the_rest(&mut scene, subject.arrays().into_iter().filter(|own| !shown.contains(own)).collect());
        (scene, subject.caption(), vec![("Not to scale. Solid: a whole piece.".into(), font::NOTE, Paint::Muted)])
    }

    /// Where the scans lie, under the inputs.
    fn middle(&self) -> f32 {
        self.inputs.len().min(MOST_STRIPS) as f32 * (STRIP + 4.0) + STEP
    }

    fn row(&self, subject: &Subject) -> Picture {
        let (mut scene, count, middle) = (Scene::default(), self.pieces.min(MOST_PIECES), self.middle());
        let (width, below) = (ROW / count as f32, middle + BOX + STEP);
        let mut bottom = below;
        for (arrays, top, hue) in [(&self.inputs, 0.0, INPUT_HUE), (&self.outputs, below, OUTPUT_HUE)] {
            for (at, &array) in arrays.iter().take(MOST_STRIPS).enumerate() {
                let strip = Rect::new(0.0, top + at as f32 * (STRIP + 4.0), ROW, STRIP);
                scene.rect(strip, Paint::Pale(hue), Stroke::NONE);
                scene.rect(Rect { x: ROW - width, w: width, ..strip }, Paint::Solid(hue), Stroke::NONE);
                scene.grid(strip, (count as i64, 1), Stroke::of(Paint::Paper, 2.0));
                let name = font::NAME.fit(subject.name(array), 170.0);
                scene.text((-10.0, strip.centre().1), name, font::NAME, Anchor::End, Paint::Ink);
                bottom = strip.bottom();
            }
        }
        scene.brace(Rect::new(ROW - width, 0.0, width, STRIP), Side::Top, &self.length);
        for at in 0..count {
            let own = Rect::new(at as f32 * width + STEP / 2.0, middle, width - STEP, BOX);
            let (x, y) = own.centre();
            let (fill, ink) = match at + 1 == count {
                true => (Paint::Solid(SCAN_HUE), Paint::On(SCAN_HUE)),
                false => (Paint::Pale(SCAN_HUE), Paint::Ink),
            };
            scene.rounded(own, fill, Stroke::NONE, 5.0);
            scene.centred((x, y), "scan", font::STRONG, ink);
            scene.arrow((x, middle - STEP), (x, middle - 2.0), Stroke::INK);
            scene.arrow((x, own.bottom() + 2.0), (x, below - 2.0), Stroke::INK);
            if at > 0 {
                scene.arrow((own.x - STEP, y), (own.x, y), Stroke::HEAVY);
            }
        }
        let notes = self.repetition().into_iter().chain([match self.keeper {
            Some(array) => format!("total kept in {}", subject.name(array)),
            None => "total kept in a register".into(),
        }]);
        let notes: Vec<String> = notes.collect();
        for (line, note) in notes.iter().enumerate() {
            let y = middle + BOX / 2.0 + 15.0 * (line as f32 - (notes.len() - 1) as f32 / 2.0);
            scene.text((-10.0, y), font::NOTE.fit(note, 170.0), font::NOTE, Anchor::End, Paint::Muted);
        }
        scene.arrow((0.0, bottom + 10.0), (ROW, bottom + 10.0), Stroke::INK);
        scene.centred((ROW / 2.0, bottom + 22.0), self.counter.unwrap_or_default(), font::CODE, Paint::Ink);
        Picture::new(scene, Rect::new(ROW - width, 0.0, width, bottom))
    }

    /// The first two threads and the last, each with its elements.
    fn piece(&self) -> Picture {
        let (mut scene, pitch) = (Scene::default(), THREAD + 18.0);
        let (middle, last) = (STRIP + STEP + 8.0, 2.0 * pitch + STEP);
        let below = middle + BOX + STEP + 8.0;
        let whole = Rect::new(-BOX - 20.0, -36.0, last + THREAD + 2.0 * BOX + 40.0, below + STRIP + 64.0);
        scene.rect(whole, Paint::Paper, Stroke::GRID);
        for (thread, x) in [(0, 0.0), (1, pitch), (self.threads - 1, last)] {
            for (y, hue) in [(0.0, INPUT_HUE), (below, OUTPUT_HUE)] {
                let cells = Rect::new(x, y, THREAD, STRIP);
                scene.rect(cells, Paint::Solid(hue), Stroke::NONE);
                let count = if self.items <= MOST_CELLS { self.items } else { 1 };
                scene.grid(cells, (count, 1), Stroke::of(Paint::Paper, 1.2));
            }
            let own = Rect::new(x, middle, THREAD, BOX);
            let (centre, y) = own.centre();
            scene.rounded(own, Paint::Solid(SCAN_HUE), Stroke::NONE, 5.0);
            scene.centred((centre, y), thread.to_string(), font::STRONG, Paint::On(SCAN_HUE));
            scene.arrow((centre, STRIP + 2.0), (centre, middle - 2.0), Stroke::INK);
            scene.arrow((centre, own.bottom() + 2.0), (centre, below - 2.0), Stroke::INK);
            let (start, stroke) = if thread == 0 { (-BOX - 10.0, Stroke::HEAVY) } else { (x - 18.0, Stroke::INK) };
            scene.arrow((start, y), (x, y), stroke);
        }
        let (y, end) = (middle + BOX / 2.0, last + THREAD);
        scene.arrow((end, y), (end + BOX + 10.0, y), Stroke::HEAVY);
        scene.centred((-BOX + 6.0, y - 15.0), "total", font::NOTE, Paint::Ink);
        scene.centred((end + BOX - 6.0, y - 15.0), "total", font::NOTE, Paint::Ink);
        for (x, y) in [(0.0, STRIP / 2.0), (-8.0, y), (0.0, below + STRIP / 2.0)] {
            scene.centred(((pitch + THREAD + last) / 2.0 + x, y - 3.0), "…", font::CAPTION, Paint::Ink);
        }
        scene.brace(Rect::new(0.0, 0.0, THREAD, STRIP), Side::Top, &self.items.to_string());
        let threads = counted(self.threads, "thread");
        scene.centred((end / 2.0, below + STRIP + 14.0), threads, font::NOTE, Paint::Muted);
        Picture::new(scene, whole)
    }

    fn repetition(&self) -> Option<String> {
        (!self.repeats.is_empty()).then(|| format!("for each {}", listed(self.repeats.clone())))
    }
}
