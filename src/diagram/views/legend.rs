//! The marks of the notation.

use crate::diagram::font;
use crate::diagram::marks::Side;
use crate::diagram::scene::{Paint, Rect, Scene, Stroke};

type Mark = (&'static str, fn(&mut Scene));

fn cell(scene: &mut Scene, at: u8, fill: Paint, text: &str) -> Rect {
    let rect = Rect::new(f32::from(at) * 24.0, 8.0, 24.0, 24.0);
    scene.rect(rect, fill, Stroke::GRID);
    scene.centred(rect.centre(), text, font::DIGITS, fill.lettering());
    rect
}

const MARKS: [Mark; 14] = [
    ("A cell is an array element, blank if untouched.", |scene| {
        (0..3).for_each(|at| _ = cell(scene, at, if at < 2 { Paint::Pale(0) } else { Paint::Paper }, ""))
    }),
    ("A circle is a thread, hollow if it idles.", |scene| {
        (0..3).for_each(|at| _ = scene.thread((12.0 + at as f32 * 24.0, 20.0), &at.to_string(), 0, at < 2))
    }),
    ("Hue and number give the owner; grey means several.", |scene| {
        (0..3).for_each(|at| {
            _ = cell(scene, at, Paint::Solid([0, 1, 8][usize::from(at)]), ["3", "0", ""][usize::from(at)])
        })
    }),
    ("Pale is read, solid is written, + is atomic.", |scene| {
        (0..3).for_each(|at| {
            _ = cell(scene, at, if at == 0 { Paint::Pale(0) } else { Paint::Solid(0) }, if at == 2 { "+" } else { "" })
        })
    }),
    ("A heavy outline follows one thread through every array.", |scene| {
        let rect = cell(scene, 1, Paint::Pale(0), "2");
        scene.rect(rect, Paint::None, Stroke::HEAVY);
    }),
    ("An arrow is a loop's step, or data flowing.", |scene| scene.hop((6.0, 28.0), (66.0, 28.0), 14.0)),
    ("A rule is a barrier; dashed, a shuffle.", |scene| {
        scene.lines([((0.0, 14.0), (72.0, 14.0))], Stroke::of(Paint::Muted, 1.4));
        scene.lines([((0.0, 26.0), (72.0, 26.0))], Stroke::of(Paint::Muted, 1.4).dashed());
    }),
    ("×n is several threads on one cell.", |scene| _ = cell(scene, 1, Paint::Pale(0), "×4")),
    ("Hatching depends on data, or is not understood.", |scene| {
        let rect = Rect { w: 72.0, ..cell(scene, 0, Paint::Paper, "") };
        scene.rect(rect, Paint::Paper, Stroke::GRID);
        scene.hatch([rect], Paint::Paper);
    }),
    ("Dots leave something out; ×n says it repeats.", |scene| {
        _ = scene.centred((36.0, 20.0), "… ×28", font::NOTE, Paint::Muted)
    }),
    ("A brace names a length; with +, a step.", |scene| {
        _ = scene.brace(Rect::new(0.0, 34.0, 72.0, 0.0), Side::Top, "BM")
    }),
    ("Thin dashes zoom from one level to the next.", |scene| {
        scene.rect(Rect::new(0.0, 15.0, 10.0, 10.0), Paint::Solid(1), Stroke::NONE);
        scene.rect(Rect::new(44.0, 6.0, 28.0, 28.0), Paint::Paper, Stroke::GRID);
        scene.zoom([((10.0, 15.0), (44.0, 6.0)), ((10.0, 25.0), (44.0, 34.0))]);
    }),
    ("A dashed outline is the next thread's window.", |scene| {
        let rect = cell(scene, 1, Paint::Paper, "");
        scene.rect(rect, Paint::None, Stroke::INK.dashed());
    }),
    ("A dotted frame or arrow is sample data, made up.", |scene| {
        let rect = (0..3).map(|at| cell(scene, at, Paint::Paper, ["0", "2", "5"][usize::from(at)])).reduce(Rect::union);
        scene.rect(rect.unwrap_or_default().grown(3.0), Paint::None, Stroke::DOTTED);
    }),
];

pub fn legend() -> Scene {
    let mut all = Scene::default();
    for (index, (meaning, draw)) in MARKS.into_iter().enumerate() {
        let mut scene = Scene::default();
        draw(&mut scene);
        scene.label((86.0, 20.0), meaning, font::NOTE, Paint::Ink);
        all.place(scene, ((index / 7) as f32 * 410.0, (index % 7) as f32 * 38.0));
    }
    let meanings: Vec<&str> = MARKS.iter().map(|mark| mark.0).collect();
    let framed = all.framed(
        "The notation".into(),
        "Draw the data, colour it by who touches it, and add arrows for how threads move across it.".into(),
        &[],
    );
    Scene { alternative: meanings.join(" "), ..framed }
}
