//! The levels of a figure side by side, each on a ground of its own.

use crate::diagram::font;
use crate::diagram::marks::BOXING;
use crate::diagram::scene::{Anchor, Paint, Point, Rect, Scene, Stroke};

pub const GAP: f32 = 12.0;
/// The width and the height of the room on a slide are about as this to one.
pub const SLIDE_RATIO: f32 = 2.4;
const WIDEST_NAME: f32 = 124.0;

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
    // Narrow pictures get wider grounds, so that the levels fill a slide.
    let taken: f32 = pictures.iter().map(|picture| picture.0.scene.width + 3.0 * GAP).sum();
    let margin = ((SLIDE_RATIO * height - taken) / pictures.len() as f32 / 2.0).max(0.0).round();
    let (mut scene, mut levels) = (Scene::default(), Vec::new());
    for (picture, heading) in pictures {
        let left = if levels.is_empty() { 0.0 } else { scene.width.round() + GAP };
        let mut wide = Scene::default();
        wide.place(picture.scene, (margin, 0.0));
        wide.width += margin;
        let (boxed, (x, y)) = wide.boxed(heading, height);
        let x = x + margin;
        scene.place(boxed, (left, 0.0));
        levels.push(Level { left, whole: picture.whole.moved((left + x, y)), part: picture.part.moved((left + x, y)) });
    }
    (scene, levels)
}

/// An array's name, marked where it is drawn transposed.
pub fn name(scene: &mut Scene, at: Point, text: &str, is_transposed: bool, anchor: Anchor) -> Rect {
    let text = font::NAME.fit(text, WIDEST_NAME) + if is_transposed { "ᵀ" } else { "" };
    scene.text(at, text, font::NAME, anchor, Paint::Ink)
}

/// Says under the levels what passes from each to the next.
pub fn name_seams(scene: &mut Scene, levels: &[Level], texts: [Option<String>; 2]) {
    let (seams, y) = (levels.iter().skip(1).map(|level| level.left - GAP / 2.0), scene.height + 14.0);
    for (x, text) in seams.zip(texts).filter_map(|(x, text)| Some((x, text?))) {
        scene.arrow((x - 40.0, y), (x + 40.0, y), Stroke::INK);
        let half = font::CAPTION.width(&text) / 2.0;
        scene.centred((x.min(scene.width - half).max(half), y + 18.0), text, font::CAPTION, Paint::Ink);
    }
}

/// From one rectangle to another on its right.
pub fn zoom_across(scene: &mut Scene, from: Rect, to: Rect) {
    scene.zoom([((from.right(), from.y), (to.x, to.y)), ((from.right(), from.bottom()), (to.x, to.bottom()))]);
}
