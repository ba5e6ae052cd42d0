//! The levels of a figure side by side, each on a ground of its own.

use crate::diagram::marks::BOXING;
use crate::diagram::scene::{Rect, Scene};

pub const GAP: f32 = 12.0;

/// A drawing of an array, with the place of the array and of the part that matters.
pub struct Picture {
    pub scene: Scene,
    pub whole: Rect,
    pub part: Rect,
}

/// Where a picture has come to lie.
pub struct Level {
    /// Where its ground starts.
    pub left: f32,
    pub whole: Rect,
    pub part: Rect,
}

impl Picture {
    /// `scene` starts with the array's rectangle, at the origin.
    pub fn new(scene: Scene, part: Rect) -> Self {
        let scene = scene.tidied();
        let whole = scene.first_rect().unwrap_or_default();
        Self { scene, whole, part: part.moved((whole.x, whole.y)) }
    }
}

/// Each picture under its heading.
pub fn side_by_side(pictures: Vec<(Picture, &str)>) -> (Scene, Vec<Level>) {
    let height = pictures.iter().map(|picture| picture.0.scene.height).fold(0.0, f32::max) + BOXING;
    let (mut scene, mut levels) = (Scene::default(), Vec::new());
    for (picture, heading) in pictures {
        let left = if levels.is_empty() { 0.0 } else { scene.width.round() + GAP };
        let (boxed, (x, y)) = picture.scene.boxed(heading, height);
        scene.place(boxed, (left, 0.0));
        levels.push(Level { left, whole: picture.whole.moved((left + x, y)), part: picture.part.moved((left + x, y)) });
    }
    (scene, levels)
}

/// From one rectangle to another on its right.
pub fn zoom_across(scene: &mut Scene, from: Rect, to: Rect) {
    scene.zoom([((from.right(), from.y), (to.x, to.y)), ((from.right(), from.bottom()), (to.x, to.bottom()))]);
}
