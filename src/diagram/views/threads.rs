//! A launch's threads: circles where they are few, and otherwise a bar for each block.

use super::ROOM;
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Point, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::machine::Status;

const PITCH: f32 = super::ruler::CELL;

impl Subject<'_> {
    fn is_busy(&self, block: u32, thread: u32) -> bool {
        self.drawn.facts.busy.get(block as usize).is_some_and(|busy| busy.has(thread as usize))
    }

    /// A run that was cut short says nothing of the later blocks, and they must not look idle.
    fn was_run(&self, block: u32) -> bool {
        let trace = &self.drawn.example.trace;
        block < trace.blocks
            && (trace.status <= Status::DataDependent || (block as usize) < self.drawn.facts.busy.len())
    }

    fn circle(&self, scene: &mut Scene, block: u32, thread: u32, centre: Point) {
        let rect = scene.thread(centre, &thread.to_string(), Paint::hue(block), self.is_busy(block, thread));
        scene.threads.push((block, thread..thread + 1, rect));
        if (block, thread) == (self.follow.block, self.follow.thread) {
            scene.rounded(rect, Paint::None, Stroke::HEAVY, 10.0);
        }
    }

    /// The blocks side by side, between `left` and `right`.
    pub(super) fn threads_in_a_row(&self, left: f32, right: f32) -> Scene {
        let by_warp = self.has_hues_by_warp();
        let (grid, width) = (self.drawn.example.trace.grid, self.drawn.example.trace.block.count() as u32);
        let mut scene = Scene::default();
        scene.text((left - 14.0, 11.0), "threads", font::NOTE, Anchor::End, Paint::Muted);
        let as_circles = grid.count() as f32 * width as f32 * PITCH <= ROOM - left
            && width <= 32
            && self.was_run((grid.count() - 1).min(u32::MAX.into()) as u32);
        let shown = grid.count().min(if as_circles { 64 } else { 9 }) as u32;
        let pitch = if as_circles {
            width as f32 * PITCH
        } else {
            ((right - left - 70.0) / shown as f32).min(if shown == 1 { 400.0 } else { 200.0 })
        };

        for block in 0..shown {
            let x = left + block as f32 * pitch;
            if as_circles {
                (0..width).for_each(|thread| {
                    self.circle(&mut scene, block, thread, (x + (thread as f32 + 0.5) * PITCH, 11.0))
                });
            } else {
                self.bar(&mut scene, block, Rect::new(x, 3.0, pitch - 8.0, 16.0), by_warp);
            }
            let labels = [format!("block {}", grid.label(block)), grid.label(block)];
            let label = labels.into_iter().find(|label| font::STRONG.width(label) <= pitch - 4.0 || shown == 1);
            // Bars do not line up with the cells under them, so their labels keep away from those.
            let y = if as_circles { 31.0 } else { -8.0 };
            scene.centred((x + (pitch - 8.0) / 2.0, y), label.unwrap_or_default(), font::STRONG, Paint::Muted);
        }
        if grid.count() > shown.into() {
            scene.label(
                (scene.width + 6.0, 11.0),
                format!("+{} more", grid.count() - u64::from(shown)),
                font::NOTE,
                Paint::Muted,
            );
        }
        scene
    }

    /// Filled where threads are busy, and ruled into warps.
    fn bar(&self, scene: &mut Scene, block: u32, bar: Rect, by_warp: bool) {
        let width = self.drawn.example.trace.block.count() as u32;
        let (threads, each): (Vec<u32>, _) = ((0..width).collect(), bar.w / width as f32);
        let hue =
            |thread: u32| self.is_busy(block, thread).then(|| Paint::hue(if by_warp { thread / 32 } else { block }));
        for run in threads.chunk_by(|&a, &b| hue(a) == hue(b)) {
            let rect = Rect { x: bar.x + run[0] as f32 * each, w: (run.len() as f32 * each).max(1.0), ..bar };
            hue(run[0]).into_iter().for_each(|hue| scene.rect(rect, Paint::Solid(hue), Stroke::NONE));
        }
        scene.threads.push((block, 0..width, bar));
        scene.hatch((!self.was_run(block)).then_some(bar), Paint::Paper);
        let seams = (32..width).step_by(32).filter(|_| each >= 0.15).map(|thread| bar.x + thread as f32 * each);
        scene.lines(seams.map(|x| ((x, bar.y), (x, bar.bottom()))), Stroke::of(Paint::Paper, 1.0));
        scene.rect(
            bar,
            Paint::None,
            Stroke::of(if by_warp { Paint::Muted } else { Paint::Solid(Paint::hue(block)) }, 1.0),
        );
    }
}
