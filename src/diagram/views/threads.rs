//! A launch's threads: circles where they are few, and otherwise a bar for each block.

use super::{ROOM, Subject};
use crate::diagram::font;
use crate::diagram::scene::{Paint, Point, Rect, Scene, Stroke};
use crate::kernel::Status;

const PITCH: f32 = 22.0;

impl Subject<'_> {
    fn is_busy(&self, block: u32, thread: u32) -> bool {
        self.drawn.facts.busy.get(block as usize).is_some_and(|busy| busy.has(thread as usize))
    }

    /// A run that was cut short says nothing of the later blocks, and they must not look idle.
    fn was_run(&self, block: u32) -> bool {
        self.drawn.example.trace.status <= Status::DataDependent || (block as usize) < self.drawn.facts.busy.len()
    }

    fn circle(&self, scene: &mut Scene, block: u32, thread: u32, centre: Point) {
        let rect = scene.thread(centre, &thread.to_string(), Paint::hue(block), self.is_busy(block, thread));
        scene.threads.push((block, thread, rect));
        if (block, thread) == (self.follow.block, self.follow.thread) {
            scene.rounded(rect, Paint::None, Stroke::HEAVY, 10.0);
        }
    }

    /// A small launch in two dimensions, in its own shape.
    pub(super) fn threads_in_a_plane(&self) -> Option<Scene> {
        let (grid, block) = (self.drawn.example.trace.grid, self.drawn.example.trace.block);
        let fits = |axis: usize, most: u64| u64::from(grid.0[axis]) * u64::from(block.0[axis]) <= most;
        (block.rank() == 2 && grid.rank() <= 2 && fits(0, 12) && fits(1, 8) && self.was_run((grid.count() - 1) as u32))
            .then_some(())?;
        let mut scene = Scene::default();
        let size = [0, 1].map(|axis| block.0[axis] as f32 * PITCH);
        for index in 0..grid.count() as u32 {
            let [x, y, _] = grid.coordinates(index);
            let corner = (x as f32 * (size[0] + 8.0), y as f32 * (size[1] + 22.0) + 18.0);
            let label =
                Some(format!("block {}", grid.label(index))).filter(|label| font::STRONG.width(label) <= size[0]);
            scene.label((corner.0, corner.1 - 10.0), label.unwrap_or_default(), font::STRONG, Paint::Muted);
            for thread in 0..block.count() as u32 {
                let [x, y, _] = block.coordinates(thread);
                self.circle(
                    &mut scene,
                    index,
                    thread,
                    (corner.0 + 10.0 + x as f32 * PITCH, corner.1 + 10.0 + y as f32 * PITCH),
                );
            }
        }
        Some(scene)
    }

    /// The blocks side by side. With `by_warp`, each warp has its own hue.
    pub(super) fn threads_in_a_row(&self, by_warp: bool) -> Scene {
        let (grid, width) = (self.drawn.example.trace.grid, self.drawn.example.trace.block.count() as u32);
        let mut scene = Scene::default();
        let left = scene.label((0.0, 11.0), "threads", font::NOTE, Paint::Muted).right().ceil() + 14.0;
        let as_circles = grid.count() as f32 * (width as f32 * PITCH + 8.0) <= ROOM - left
            && width <= 32
            && self.was_run((grid.count() - 1) as u32);
        let shown = grid.count().min(if as_circles { 64 } else { 9 }) as u32;
        let pitch = if as_circles {
            width as f32 * PITCH + 8.0
        } else {
            ((ROOM - left - 70.0) / shown as f32).min(if shown == 1 { 400.0 } else { 200.0 })
        };
        for block in 0..shown {
            let x = left + block as f32 * pitch;
            if as_circles {
                (0..width).for_each(|thread| {
                    self.circle(&mut scene, block, thread, (x + 10.0 + thread as f32 * PITCH, 11.0))
                });
            } else {
                self.bar(&mut scene, block, Rect::new(x, 3.0, pitch - 8.0, 16.0), by_warp);
            }
            let labels = [format!("block {}", grid.label(block)), grid.label(block)];
            let label = labels.into_iter().find(|label| font::STRONG.width(label) <= pitch - 4.0 || shown == 1);
            scene.centred((x + (pitch - 8.0) / 2.0, 31.0), label.unwrap_or_default(), font::STRONG, Paint::Muted);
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
