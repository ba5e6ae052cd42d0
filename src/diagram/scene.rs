//! A figure as plain shapes, before it is in any format.

use std::collections::BTreeSet;

use super::font::{self, Font};
pub use crate::config::Background;
use crate::config::Overrides;

pub const MARGIN: f32 = 20.0;
pub const HUES: u32 = 8;

/// What a colour is for. The site's theme and the exports each give these their own values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Paint {
    None,
    Ink,
    Muted,
    Grid,
    Paper,
    Panel,
    Good,
    Bad,
    /// A hue below [`HUES`]; the one after those is the grey of what has several owners.
    Solid(u8),
    Pale(u8),
    /// Text on a solid hue.
    On(u8),
}

impl Paint {
    pub const SHARED_HUE: u8 = HUES as u8;

    pub fn hue(owner: u32) -> u8 {
        (owner % HUES) as u8
    }

    /// For text on a shape that is filled with it.
    pub fn lettering(self) -> Self {
        if let Self::Solid(hue) = self { Self::On(hue) } else { Self::Ink }
    }

    /// Its name in `scene.css`, if it is no hue.
    pub fn class(self) -> &'static str {
        match self {
            Self::Ink => "ink",
            Self::Muted => "muted",
            Self::Grid => "grid",
            Self::Paper => "paper",
            Self::Panel => "panel",
            Self::Good => "good",
            Self::Bad => "bad",
            Self::On(_) if self.hex(false) == Some(0xffffff) => "white",
            Self::On(_) => "black",
            Self::None | Self::Solid(_) | Self::Pale(_) => "none",
        }
    }

    /// The palette of Okabe and Ito, which colour-blind readers can tell apart, with a violet for their black.
    pub fn hex(self, is_dark: bool) -> Option<u32> {
        const SOLID: [u32; 9] =
            [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe6a000, 0x56b4e9, 0x6a51a3, 0xf0e442, 0x6b7480];
        let pick = |light, dark| if is_dark { dark } else { light };
        Some(match self {
            Self::None => return None,
            Self::Ink => pick(0x1c2430, 0xe8ecf1),
            Self::Muted => pick(0x5c6773, 0xa4afbc),
            Self::Grid => pick(0xc5ccd6, 0x48515e),
            Self::Paper => pick(0xffffff, 0x14181f),
            Self::Panel => pick(0xf3f5f9, 0x1e242e),
            Self::Good => pick(0x00734f, 0x4fd1a5),
            Self::Bad => pick(0xb3261e, 0xff8a80),
            Self::Solid(hue) => SOLID[usize::from(hue)],
            Self::On(3..=5 | 7) => 0x1c2430,
            Self::On(_) => 0xffffff,
            Self::Pale(hue) => {
                let (paper, share) = (Self::Paper.hex(is_dark)?, pick(26, 42));
                [0, 8, 16]
                    .iter()
                    .map(|shift| {
                        (((SOLID[usize::from(hue)] >> shift & 255) * share + (paper >> shift & 255) * (100 - share))
                            / 100)
                            << shift
                    })
                    .sum()
            }
        })
    }
}

pub type Point = (f32, f32);

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub w: f32,
    pub h: f32,
}

impl Rect {
    pub fn new(x: f32, y: f32, w: f32, h: f32) -> Self {
        Self { x, y, w, h }
    }

    pub fn right(self) -> f32 {
        self.x + self.w
    }

    pub fn bottom(self) -> f32 {
        self.y + self.h
    }

    pub fn centre(self) -> Point {
        (self.x + self.w / 2.0, self.y + self.h / 2.0)
    }

    pub fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        Self::new(x, y, self.right().max(other.right()) - x, self.bottom().max(other.bottom()) - y)
    }

    pub fn moved(self, (dx, dy): Point) -> Self {
        Self { x: self.x + dx, y: self.y + dy, ..self }
    }

    pub fn holds(self, other: Self) -> bool {
        self.x <= other.x && other.right() <= self.right() && self.y <= other.y && other.bottom() <= self.bottom()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.x < other.right() && other.x < self.right() && self.y < other.bottom() && other.y < self.bottom()
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stroke {
    pub paint: Paint,
    pub width: f32,
    pub dashed: bool,
    pub dotted: bool,
}

impl Stroke {
    pub const NONE: Self = Self::of(Paint::None, 0.0);
    pub const GRID: Self = Self::of(Paint::Grid, 1.0);
    pub const INK: Self = Self::of(Paint::Ink, 1.2);
    /// Around sample data, and from it to what it picks.
    pub const DOTTED: Self = Self { dotted: true, ..Self::of(Paint::Ink, 1.3) };
    /// Around what is followed.
    pub const HEAVY: Self = Self::of(Paint::Ink, 2.2);

    pub const fn of(paint: Paint, width: f32) -> Self {
        Self { paint, width, dashed: false, dotted: false }
    }

    pub const fn dashed(self) -> Self {
        Self { dashed: true, ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Piece {
    Move(Point),
    Line(Point),
    Curve(Point, Point, Point),
}

impl Piece {
    pub fn end(self) -> Point {
        let (Self::Move(end) | Self::Line(end) | Self::Curve(_, _, end)) = self;
        end
    }

    /// Its control points, if it has any, and its end.
    pub fn points(self) -> impl Iterator<Item = Point> {
        let controls = if let Self::Curve(first, second, _) = self { Some([first, second]) } else { None };
        controls.into_iter().flatten().chain([self.end()])
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Rect {
        rect: Rect,
        fill: Paint,
        stroke: Stroke,
        radius: f32,
    },
    Path {
        pieces: Vec<Piece>,
        stroke: Stroke,
    },
    Polygon {
        points: Vec<Point>,
        fill: Paint,
        stroke: Stroke,
    },
    /// `at` is on the text's middle line.
    Text {
        at: Point,
        text: String,
        font: Font,
        anchor: Anchor,
        paint: Paint,
    },
    /// The next shapes, as many as the count, lead to this address on the site.
    Link(String, usize),
}

/// A block of cells in a figure, so that a page or a test can find an element's place.
#[derive(Debug, Clone, PartialEq)]
pub struct Patch {
    pub array: usize,
    pub rect: Rect,
    pub first: i64,
    pub columns: i64,
    pub rows: i64,
    pub stride: i64,
}

/// What a part of a figure stands for, beside cells and threads.
#[derive(Debug, Clone, PartialEq)]
pub enum Meaning {
    /// By its index.
    Stage(usize),
    /// Some cells of an array, or with none the registers of some threads, as they stand during these steps of the trace.
    /// The first of those writes them, unless it `is_source`.
    Row { array: Option<usize>, columns: std::ops::Range<i64>, steps: std::ops::Range<u32>, is_source: bool },
}

/// A line under a figure.
pub type Note = (String, Font, Paint);

/// A drawing. Its title, caption and notes stay words until [`super::frame`] or a page sets them.
#[derive(Debug, Clone, Default)]
pub struct Scene {
    pub width: f32,
    pub height: f32,
    pub shapes: Vec<Shape>,
    pub patches: Vec<Patch>,
    /// Each circle or bar of threads: their block, their indices from left to right, and their place.
    pub threads: Vec<(u32, std::ops::Range<u32>, Rect)>,
    pub meanings: Vec<(Meaning, Rect)>,
    pub title: String,
    pub caption: String,
    pub notes: Vec<Note>,
    /// What its formulas take for granted, for where the notes are left out.
    pub proviso: Option<Note>,
    /// Where in the source it comes from.
    pub origin: String,
    /// What it shows, for a reader who cannot see it.
    pub alternative: String,
}

pub fn text_rect(at: Point, text: &str, font: Font, anchor: Anchor) -> Rect {
    let width = font.width(text);
    Rect::new(at.0 - width * [0.0, 0.5, 1.0][anchor as usize], at.1 - font.size * 0.45, width, font.size * 0.9)
}

impl Scene {
    fn cover(&mut self, (x, y): Point) {
        (self.width, self.height) = (self.width.max(x), self.height.max(y));
    }

    pub fn rounded(&mut self, rect: Rect, fill: Paint, stroke: Stroke, radius: f32) {
        self.cover((rect.right(), rect.bottom()));
        self.shapes.push(Shape::Rect { rect, fill, stroke, radius });
    }

    pub fn rect(&mut self, rect: Rect, fill: Paint, stroke: Stroke) {
        self.rounded(rect, fill, stroke, 0.0);
    }

    pub fn polygon(&mut self, points: Vec<Point>, fill: Paint, stroke: Stroke) {
        points.iter().for_each(|&point| self.cover(point));
        self.shapes.push(Shape::Polygon { points, fill, stroke });
    }

    pub fn text(&mut self, at: Point, text: impl Into<String>, font: Font, anchor: Anchor, paint: Paint) -> Rect {
        let mut text: String = text.into();
        if text.contains(char::is_control) {
            text = text.replace(char::is_control, " ");
        }
        let rect = text_rect(at, &text, font, anchor);
        if !text.is_empty() {
            self.cover((rect.right(), rect.bottom()));
            self.shapes.push(Shape::Text { at, text, font, anchor, paint });
        }
        rect
    }

    /// Text that starts at a point.
    pub fn label(&mut self, at: Point, text: impl Into<String>, font: Font, paint: Paint) -> Rect {
        self.text(at, text, font, Anchor::Start, paint)
    }

    pub fn centred(&mut self, at: Point, text: impl Into<String>, font: Font, paint: Paint) -> Rect {
        self.text(at, text, font, Anchor::Middle, paint)
    }

    pub fn path(&mut self, pieces: Vec<Piece>, stroke: Stroke) {
        pieces.iter().for_each(|piece| self.cover(piece.end()));
        if pieces.iter().any(|piece| matches!(piece, Piece::Curve(..))) {
            super::marks::chords(&pieces).into_iter().for_each(|chord| self.cover(chord.1));
        }
        self.shapes.extend((!pieces.is_empty()).then_some(Shape::Path { pieces, stroke }));
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = (Point, Point)>, stroke: Stroke) {
        self.path(lines.into_iter().flat_map(|(from, to)| [Piece::Move(from), Piece::Line(to)]).collect(), stroke);
    }

    /// The lines within a rectangle that cut it into so many columns and rows.
    pub fn grid(&mut self, rect: Rect, (columns, rows): (i64, i64), stroke: Stroke) {
        let across = (1..rows).map(|row| rect.y + rect.h * row as f32 / rows as f32);
        let down = (1..columns).map(|column| rect.x + rect.w * column as f32 / columns as f32);
        let across = across.map(|y| ((rect.x, y), (rect.right(), y)));
        self.lines(across.chain(down.map(|x| ((x, rect.y), (x, rect.bottom())))), stroke);
    }

    /// Where the first rectangle is, which a drawing may use to mark a place while it is moved.
    pub fn first_rect(&self) -> Option<Rect> {
        self.shapes.iter().find_map(|shape| if let Shape::Rect { rect, .. } = shape { Some(*rect) } else { None })
    }

    /// An arrowhead at `tip`, pointing away from `from`.
    pub fn head(&mut self, from: Point, tip: Point, paint: Paint) {
        let length = (tip.0 - from.0).hypot(tip.1 - from.1).max(0.01);
        let (dx, dy) = ((tip.0 - from.0) / length, (tip.1 - from.1) / length);
        let corner = |side: f32| (tip.0 - 6.5 * dx - side * dy, tip.1 - 6.5 * dy + side * dx);
        self.polygon(vec![tip, corner(2.8), corner(-2.8)], paint, Stroke::NONE);
    }

    pub fn arrow(&mut self, from: Point, to: Point, stroke: Stroke) {
        self.lines([(from, to)], stroke);
        self.head(from, to, stroke.paint);
    }

    pub fn arrows(&mut self, arrows: Vec<(Point, Point)>, stroke: Stroke) {
        self.lines(arrows.iter().copied(), stroke);
        arrows.into_iter().for_each(|(from, to)| self.head(from, to, stroke.paint));
    }

    /// An arrow that hops over what lies between two points of one height.
    pub fn hop(&mut self, from: Point, to: Point, rise: f32) {
        let inset = (to.0 - from.0) * 0.15;
        let (first, second) = ((from.0 + inset, from.1 - rise * 1.33), (to.0 - inset, to.1 - rise * 1.33));
        self.path(vec![Piece::Move(from), Piece::Curve(first, second, to)], Stroke::INK);
        self.head(second, to, Paint::Ink);
    }

    /// Diagonal lines that show on `ground`, and continue from one rectangle into its neighbours.
    pub fn hatch(&mut self, rects: impl IntoIterator<Item = Rect>, ground: Paint) {
        let diagonals = |rect: Rect| {
            let sums = ((rect.x + rect.y) / 7.0).ceil() as i32..((rect.right() + rect.bottom()) / 7.0).ceil() as i32;
            sums.map(move |sum| {
                let sum = sum as f32 * 7.0;
                let (left, right) = (rect.x.max(sum - rect.bottom()), rect.right().min(sum - rect.y));
                ((left, sum - left), (right, sum - right))
            })
        };
        let stroke =
            if let Paint::Solid(_) = ground { Stroke::of(Paint::Paper, 0.8) } else { Stroke::of(Paint::Muted, 0.7) };
        self.lines(rects.into_iter().flat_map(diagonals), stroke);
    }

    /// A thread: solid if it does anything, hollow if it idles.
    pub fn thread(&mut self, centre: Point, label: &str, hue: u8, is_busy: bool) -> Rect {
        let rect = Rect::new(centre.0 - 10.0, centre.1 - 10.0, 20.0, 20.0);
        self.rounded(
            rect,
            if is_busy { Paint::Solid(hue) } else { Paint::Paper },
            if is_busy { Stroke::NONE } else { Stroke::of(Paint::Solid(hue), 1.0) },
            10.0,
        );
        self.centred(centre, label, font::DIGITS, if is_busy { Paint::On(hue) } else { Paint::Muted });
        rect
    }

    /// Adds another scene, with its origin at a point.
    pub fn place(&mut self, other: Self, origin: Point) {
        // Whole pixels are sharper, and shorter to write.
        let (dx, dy) = (origin.0.round(), origin.1.round());
        let other = other.transformed(1.0, (dx, dy));
        self.cover((other.width, other.height));
        self.patches.extend(other.patches);
        self.threads.extend(other.threads);
        self.meanings.extend(other.meanings);
        if self.shapes.is_empty() { self.shapes = other.shapes } else { self.shapes.extend(other.shapes) }
    }

    /// With everything in it, type included, `zoom` times as large.
    pub fn scaled(self, zoom: f32) -> Self {
        self.transformed(zoom, (0.0, 0.0))
    }

    fn transformed(mut self, zoom: f32, (dx, dy): Point) -> Self {
        let point = |point: &mut Point| *point = (point.0 * zoom + dx, point.1 * zoom + dy);
        let rect =
            |own: &mut Rect| *own = Rect::new(own.x * zoom, own.y * zoom, own.w * zoom, own.h * zoom).moved((dx, dy));
        (self.width, self.height) = (self.width * zoom + dx, self.height * zoom + dy);
        self.patches.iter_mut().for_each(|patch| rect(&mut patch.rect));
        self.threads.iter_mut().for_each(|thread| rect(&mut thread.2));
        self.meanings.iter_mut().for_each(|meaning| rect(&mut meaning.1));
        for shape in &mut self.shapes {
            match shape {
                Shape::Rect { rect: own, radius, .. } => {
                    rect(own);
                    *radius *= zoom;
                }
                Shape::Path { pieces, .. } => pieces.iter_mut().for_each(|piece| match piece {
                    Piece::Move(end) | Piece::Line(end) => point(end),
                    Piece::Curve(first, second, end) => [first, second, end].into_iter().for_each(point),
                }),
                Shape::Polygon { points, .. } => points.iter_mut().for_each(point),
                Shape::Text { at, font, .. } => {
                    point(at);
                    *font = font.zoomed(zoom);
                }
                Shape::Link(..) => {}
            }
            if let Shape::Rect { stroke, .. } | Shape::Path { stroke, .. } | Shape::Polygon { stroke, .. } = shape {
                stroke.width *= zoom;
            }
        }
        self
    }

    /// Adds another scene below all that is there.
    pub fn append(&mut self, other: Self, gap: f32) {
        let top = if self.shapes.is_empty() { 0.0 } else { self.height + gap };
        self.place(other, (0.0, top));
    }

    /// This, under a title and a caption and over some notes.
    pub fn framed(self, title: String, caption: String, notes: &[Note]) -> Self {
        let notes: Vec<Note> = notes.iter().filter(|note| !note.0.is_empty()).cloned().collect();
        let said = notes.iter().map(|note| note.0.trim_end_matches('.'));
        let alternative = said.fold(format!("{title}. {caption}"), |all, note| format!("{all} {note}."));
        Self { title, caption, notes, alternative, ..self }
    }

    /// With the author's own title and caption. A bare figure has no footer, but still says if it is incomplete, and
    /// what its formulas assume.
    pub fn reworded(self, wording: &Overrides) -> Self {
        if wording.title.is_none() && wording.caption.is_none() && !wording.bare {
            return self;
        }
        let title = wording.title.clone().unwrap_or_else(|| self.title.clone());
        let caption = wording.caption.clone().unwrap_or_else(|| self.caption.clone());
        let kept = self.notes.iter().filter(|note| !wording.bare || note.2 == Paint::Bad);
        let notes: Vec<Note> = self.proviso.iter().filter(|_| wording.bare).chain(kept).cloned().collect();
        self.framed(title, caption, &notes)
    }

    /// The characters in it that the embedded fonts lack.
    pub fn missing_letters(&self) -> BTreeSet<char> {
        let drawn = self.shapes.iter().filter_map(|shape| match shape {
            Shape::Text { text, font, .. } => Some((text, *font)),
            _ => None,
        });
        let heading = [(&self.title, font::TITLE), (&self.caption, font::CAPTION)];
        let texts = drawn.chain(heading).chain(self.notes.iter().map(|note| (&note.0, note.1)));
        texts.flat_map(|(text, font)| text.chars().filter(move |&c| !c.is_control() && !font.family.has(c))).collect()
    }
}
