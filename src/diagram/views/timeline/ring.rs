//! A ring of buffers over time. Each filling and each use starts as soon as what it waits for is over.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::check::{Ring, Round};
use crate::diagram::font;
use crate::diagram::scene::{Anchor, Paint, Rect, Scene, Stroke};
use crate::diagram::study::Subject;
use crate::diagram::views::{Drawing, ROOM};
use crate::english::listed;
use crate::machine::Mask;
use crate::source::Span;

const MOST_BUFFERS: usize = 12;
/// So many rounds are drawn after each buffer's first.
const SECOND_ROUNDS: usize = 3;
/// A use is drawn this many times as long as a filling, so that the producers run ahead until they have to wait.
const USE: u32 = 2;
const HEIGHT: f32 = 280.0;
const TALLEST_ROW: f32 = 64.0;
const NAMES: f32 = 90.0;
const GAP: f32 = 3.0;
const FILLED: Paint = Paint::Solid(0);
const USED: Paint = Paint::Pale(1);

/// When each round's buffer is filled, and when it is used.
type Times = [Vec<Range<u32>>; 2];

fn timed<'s>(subject: &'s Subject) -> Option<(&'s Ring, Times)> {
    let ring = subject.analysis.report.ring.as_ref()?;
    (ring.rounds.len() > ring.buffers && ring.buffers <= MOST_BUFFERS).then_some(())?;
    Some((ring, times(&ring.rounds[..ring.rounds.len().min(ring.buffers + SECOND_ROUNDS)])?))
}

/// Whether a buffer is filled while another is used, if there is a ring to draw.
pub fn overlaps(subject: &Subject) -> Option<bool> {
    let (_, [fillings, uses]) = timed(subject)?;
    Some(fillings.iter().any(|filling| uses.iter().any(|using| using.contains(&filling.start))))
}

/// There are none if a round waits for one that is not among them.
fn times(rounds: &[Round]) -> Option<Times> {
    let (mut fillings, mut uses) = (Vec::new(), Vec::new());
    let end = |all: &[Range<u32>], count: usize| Some(all.get(..count)?.last().map_or(0, |last| last.end));
    while uses.len() < rounds.len() {
        if let Some(ready) = rounds.get(fillings.len()).and_then(|round| end(&uses, round.uses_before_filling)) {
            let start = ready.max(end(&fillings, fillings.len())?);
            fillings.push(start..start + 1);
        } else {
            let start = end(&fillings, rounds[uses.len()].fillings_before_use)?.max(end(&uses, uses.len())?);
            uses.push(start..start + USE);
        }
    }
    Some([fillings, uses])
}

pub fn draw(subject: &Subject) -> Option<Drawing> {
    let ((ring, [fillings, uses]), mut scene) = (timed(subject)?, Scene::default());
    let (width, height) = (ROOM - NAMES, (HEIGHT / ring.buffers as f32).min(TALLEST_ROW));
    let unit = width / uses.last()?.end as f32;
    let bar = |round: usize, time: &Range<u32>| {
        let top = (round % ring.buffers) as f32 * height;
        Rect::new(time.start as f32 * unit, top, time.len() as f32 * unit, height).grown(-GAP)
    };
    for buffer in 0..ring.buffers {
        let row = Rect::new(0.0, buffer as f32 * height, width, height);
        scene.rounded(row.grown(-1.0), Paint::Panel, Stroke::NONE, 5.0);
        scene.text((-10.0, row.centre().1), format!("buffer {buffer}"), font::NAME, Anchor::End, Paint::Ink);
    }
    let has_verbs = font::CAPTION.width(&format!("fill {}", uses.len())) + 4.0 * GAP <= unit;
    for (round, (filling, using)) in fillings.iter().zip(&uses).enumerate() {
        let (filled, used) = (bar(round, filling), bar(round, using));
        let held = ((filled.right(), filled.centre().1), (used.x, used.centre().1));
        scene.lines((using.start > filling.end).then_some(held), Stroke::DOTTED);
        scene.rounded(filled, FILLED, Stroke::NONE, 5.0);
        let verb = if has_verbs { "fill " } else { "" };
        scene.centred(filled.centre(), format!("{verb}{round}"), font::CAPTION, Paint::On(0));
        scene.rounded(used, USED, Stroke::NONE, 5.0);
        scene.centred(used.centre(), format!("use {round}"), font::CAPTION, Paint::Ink);
    }
    let bottom = ring.buffers as f32 * height + 14.0;
    let time = scene.text((width, bottom), "time", font::NOTE, Anchor::End, Paint::Muted);
    scene.arrow((0.0, bottom), (time.x - 8.0, bottom), Stroke::of(Paint::Muted, 1.0));
    let crews = [(FILLED, "filled", ring.producers, &ring.waits[1]), (USED, "used", ring.consumers, &ring.waits[0])];
    for (line, (fill, verb, threads, waits)) in crews.into_iter().enumerate() {
        let middle = bottom + 28.0 + 26.0 * line as f32;
        scene.rounded(Rect::new(0.0, middle - 9.0, 30.0, 18.0), fill, Stroke::NONE, 4.0);
        scene.label(
            (40.0, middle),
            font::CAPTION.fit(&who(subject, verb, threads, waits), width - 40.0),
            font::CAPTION,
            Paint::Ink,
        );
    }
    let sources = listed(ring.sources.iter().map(|&array| subject.real.example.trace.matrix_name(array)));
    let shared = if ring.is_multicast { " Some copies go to other blocks of the cluster too." } else { "" };
    let caption = match ring.buffers {
        1 => format!("One buffer is filled from {sources}, and used, in turn.{shared}"),
        count => format!(
            "{count} buffers take turns: each is filled from {sources}, used, and only then filled again.{shared}"
        ),
    };
    let note = "One possible order; lengths are not to scale. Dotted: full, and not yet in use.";
    Some((scene.tidied(), caption, vec![(note.into(), font::NOTE, Paint::Muted)]))
}

/// "filled by thread 0, after line 12: wait(empty)"
fn who(subject: &Subject, verb: &str, threads: Mask, waits: &BTreeSet<Span>) -> String {
    let sources = subject.model.sources;
    let after = match Vec::from_iter(waits)[..] {
        [] => String::new(),
        [&only] => format!(", after line {}: {}", sources.line(only), crate::syntax::one_line(sources.text(only))),
        _ => format!(", after the waits at {}", subject.lines(waits)),
    };
    format!("{verb} by {}{after}", threads.in_words())
}
