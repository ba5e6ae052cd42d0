//! Sets a figure's title and caption over its drawing, and its notes under it: at its own size, or on a slide.

use super::font::{self, Font};
use super::scene::{MARGIN, Note, Paint, Point, Rect, Scene};

pub const SLIDE: Point = (1280.0, 720.0);
const SLIDE_MARGIN: f32 = 40.0;
/// How much larger than on a page a slide's title and caption are, and its notes.
const HEADING_ZOOM: f32 = 1.6;
const NOTE_ZOOM: f32 = 1.3;
const SMALLEST_TITLE: f32 = 0.75;
/// A small drawing is enlarged no further than this, or its labels would outshout the title.
const LARGEST_ZOOM: f32 = 2.4;
/// A page's frame is at least the first wide, and grows up to the second to keep each note on one line.
const NARROWEST: f32 = 680.0;
pub const WIDEST_NOTE: f32 = 920.0;

/// At the drawing's own size.
pub fn page(scene: &Scene) -> Scene {
    let widest_note = scene.notes.iter().map(|(text, font, _)| font.width(text).ceil()).fold(0.0, f32::max);
    let room = scene.width.max(widest_note.clamp(NARROWEST, WIDEST_NOTE));
    let (mut all, under) = (Scene::default(), notes(&scene.notes, room, 1.0));
    all.place(heading(scene, room, 1.0), (MARGIN, MARGIN));
    all.place(scene.clone(), (MARGIN, all.height + MARGIN));
    if !under.shapes.is_empty() {
        all.place(under, (MARGIN, all.height + MARGIN));
    }
    worded(scene, Scene { width: (room + 2.0 * MARGIN).ceil(), height: (all.height + MARGIN).ceil(), ..all })
}

/// With the drawing as large as the slide allows, and the words at the same size on every slide.
pub fn slide(scene: &Scene) -> Scene {
    let (room, mut all) = (SLIDE.0 - 2.0 * SLIDE_MARGIN, Scene::default());
    all.place(heading(scene, room, HEADING_ZOOM), (SLIDE_MARGIN, 0.7 * SLIDE_MARGIN));
    // A formula belongs to the drawing, and the other notes to the foot of the slide.
    let (formulas, others): (Vec<Note>, Vec<Note>) = scene.notes.iter().cloned().partition(|note| note.2 == Paint::Ink);
    let widest = formulas.iter().map(|note| note.1.width(&note.0).ceil()).fold(1.0, f32::max);
    let formula = notes(&formulas, 2.0 * room, HEADING_ZOOM.min(room / widest));
    let under = notes(&others, room, NOTE_ZOOM);
    let (top, bottom) = (all.height + MARGIN, SLIDE.1 - 0.6 * SLIDE_MARGIN - under.height);
    let taken = if formulas.is_empty() { 0.0 } else { formula.height + MARGIN };
    let free = Rect::new(SLIDE_MARGIN, top, room, bottom - MARGIN - top - taken);
    let drawing = scene.clone().scaled((free.w / scene.width).min(free.h / scene.height).min(LARGEST_ZOOM));
    let corner = (free.x + (free.w - drawing.width) / 2.0, free.y + (free.h - drawing.height) / 2.0);
    let below = ((SLIDE.0 - formula.width) / 2.0, corner.1 + drawing.height + MARGIN);
    all.place(drawing, corner);
    all.place(formula, below);
    all.place(under, (SLIDE_MARGIN, bottom));
    worded(scene, Scene { width: SLIDE.0, height: SLIDE.1, ..all })
}

fn worded(scene: &Scene, framed: Scene) -> Scene {
    Scene { title: scene.title.clone(), alternative: scene.alternative.clone(), origin: scene.origin.clone(), ..framed }
}

fn heading(scene: &Scene, room: f32, zoom: f32) -> Scene {
    let (mut all, title) = (Scene::default(), font::TITLE.zoomed(zoom));
    // A long name is set smaller before it is cut short.
    let fitted = title.zoomed((0.99 * room / title.width(&scene.title)).clamp(SMALLEST_TITLE, 1.0));
    all.label((0.0, title.size / 2.0), fitted.fit(&scene.title, room), fitted, Paint::Ink);
    all.append(paragraph(&scene.caption, font::CAPTION.zoomed(zoom), Paint::Muted, room), 0.4 * title.size);
    all
}

fn notes(notes: &[Note], room: f32, zoom: f32) -> Scene {
    let mut all = Scene::default();
    for (text, font, paint) in notes {
        all.append(paragraph(text, font.zoomed(zoom), *paint, room), 0.7 * font.size * zoom);
    }
    all
}

fn paragraph(text: &str, font: Font, paint: Paint, room: f32) -> Scene {
    const MOST_LINES: usize = 3;
    let mut all = Scene::default();
    for (number, line) in font.wrap(text, room, MOST_LINES).into_iter().enumerate() {
        all.label((0.0, font.size * (0.5 + 1.3 * number as f32)), line, font, paint);
    }
    all
}
