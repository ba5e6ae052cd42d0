//! Which thread touches which element, and what it makes of what it reads.

use super::paint::Look;
use super::panel::Panel;
use super::{Drawing, ROOM};
use crate::diagram::font;
use crate::diagram::scene::{Paint, Scene};
use crate::diagram::study::Subject;
use crate::diagram::study::cells::Cell;

/// The room that the row of threads takes on a slide.
const THREADS_HEIGHT: f32 = 84.0;
/// On a slide: the room for a line of words, and how many letters of the caption go into one.
const LINE_HEIGHT: f32 = 34.0;
const LINE_LENGTH: usize = 100;
/// How much larger than on a page a stage's box is there.
const BOX_ZOOM: f32 = 1.3;

pub fn draw(subject: &Subject, until: u32) -> Drawing {
    let (groups, crew) = (subject.groups(), subject.level());
    // Shared memory that only passes values on is the business of other views, and settings are no part of the story.
    let is_scratch = |group: &Vec<usize>| {
        let is_picked = subject.story().is_picked(group[0]);
        let is_minor = subject.is_shared(group[0]) && !is_picked
            || subject.is_settings(group[0])
            || subject.only_bounds_loops(group[0]);
        is_minor && !subject.main.is_some_and(|main| group.contains(&main)) && subject.focus.only.is_empty()
    };
    let (scratch, groups): (Vec<_>, Vec<_>) = groups.into_iter().partition(is_scratch);
    let has_threads =
        groups.len() <= 3 && groups.iter().all(|group| subject.axes(group[0]).len() == 1) && subject.sample.is_empty();
    let hue = subject.hue_of(subject.follow.block, subject.follow.thread);
    let has_windows: Vec<usize> =
        groups.iter().map(|group| group[0]).filter(|&array| subject.is_reread(array)).collect();
    let look = |panel: &Panel, at: i64, cell: &Cell| {
        let (array, is_own) = (panel.arrays[0], cell.is_of(crew));
        let plain = |label: String| Look {
            fill: if is_own { Paint::Pale(hue) } else { Paint::Panel },
            label,
            is_hatched: is_own && !cell.is_certain(),
        };
        Some(match subject.sample_of(array) {
            Some(values) => plain(
                usize::try_from(at)
                    .ok()
                    .and_then(|at| values.get(at))
                    .map(|value| value.to_string().replacen("0.", ".", 1))
                    .unwrap_or_default(),
            ),
            None if has_windows.contains(&array) => plain(String::new()),
            None => subject.owner_look(cell),
        })
    };
    let sentence = subject.caption();
    let formulas = subject.formulas();
    let (stage, terms) = (formulas.is_empty() && !subject.focus.is_narrowed())
        .then(|| subject.only_box())
        .flatten()
        .map(|own| (own.scene.clone(), own.terms.clone()))
        .unzip();
    let mut notes: Vec<_> = subject.index_expressions().into_iter().chain(formulas).collect();
    let lines = notes.len() + sentence.len() / LINE_LENGTH + usize::from(!scratch.is_empty());
    let taken = lines as f32 * LINE_HEIGHT
        + stage.as_ref().map_or(0.0, |stage| stage.height * BOX_ZOOM)
        + if has_threads { THREADS_HEIGHT } else { 0.0 };
    let arranged = subject.arrange(groups, crew, taken, until, &look);
    let mut scene = Scene::default();
    if has_threads {
        let left = arranged.scene.patches.first().map_or(0.0, |patch| patch.rect.x);
        scene = subject.threads_in_a_row(left, arranged.scene.width.max(ROOM * 0.7));
    }
    scene.append(arranged.scene, 14.0);
    scene = scene.tidied();

    let drawn = || arranged.panels.iter().map(|panel| panel.arrays[0]);
    let is_hatched = drawn().any(|array| subject.cells(array).count(|cell| !cell.is_certain()) > 0);
    let shows_sample = drawn().any(|array| subject.sample_of(array).is_some());
    let number = if shows_sample { "Other numbers: threads." } else { "Number: thread." };
    let has_atomics = drawn().any(|array| subject.cells(array).count(Cell::is_contended) > 0);
    let key = [
        drawn().any(|array| subject.image(array).is_some()).then(|| "Dotted: texels, for assumed arguments.".into()),
        match (subject.sample.is_empty(), has_atomics) {
            (true, false) => None,
            (true, true) => Some("+: several atomics.".into()),
            // One sentence, so that a short footer keeps both.
            (false, _) => Some(format!(
                "{}{}.",
                if shows_sample { "Dotted: sample data" } else { "On sample data" },
                if has_atomics { "; +: several atomics" } else { "" }
            )),
        },
        Some(format!("{number} Hue: {}.", if subject.has_hues_by_warp() { "warp" } else { "block" })),
        is_hatched.then(|| "Hatched: under a test of the data.".into()),
        arranged.panels.iter().any(|panel| panel.shows_neighbour).then(|| "Dashed: the next thread.".into()),
        Some(format!("Outlined: {}.", subject.followed())),
        Some("Pale: read. Solid: written.".into()),
    ];
    notes.extend(key.into_iter().flatten().map(|text: String| (text, font::NOTE, Paint::Muted)));
    subject.name_the_rest(&mut scene, [arranged.left_out, scratch.concat()].concat());
    notes.extend(terms.flatten());
    if let Some(stage) = stage {
        let corner = (((scene.width - stage.width) / 2.0).round(), scene.height + 16.0);
        scene.place(stage, corner);
    }
    (scene.tidied(), sentence, notes)
}
