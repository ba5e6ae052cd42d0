//! Marks that relate the parts of a drawing: braces, zooms, and arrows that keep clear of labels.

use super::font::{self, Font};
use super::scene::{Anchor, Paint, Piece, Point, Rect, Scene, Shape, Stroke, text_rect};

/// How far a brace stands from what it measures, and how far its label stands from it.
const STANDOFF: f32 = 7.0;
const TICK: f32 = 3.5;
const WIDEST_LENGTH: f32 = 190.0;
const WIDEST_BESIDE: f32 = 100.0;
/// The room around a drawing in a box, over it for the heading, and over and under it together.
const PAD: f32 = 10.0;
const HEAD: f32 = 28.0;
pub const BOXING: f32 = HEAD + PAD;
/// A curve is taken as this many straight pieces.
const CHORDS: usize = 16;
/// An arrow goes this much further for each pixel by which it starts or ends nearer to its cell.
const NEARNESS: f32 = 0.6;
/// Panels that stand side by side have their braces and stacks over and under them.
const PRICE_OF_CROSSING: f32 = 150.0;
/// Rather than go this much further than the shortest way, an arrow is left out.
const LONGEST_DETOUR: f32 = 220.0;
/// How far along a panel's edge an arrow's end may move to pass a label.
const SLIDES: [f32; 3] = [0.0, -14.0, 14.0];
/// How far an arrow keeps its direction, as a share of its length.
const REACHES: [f32; 2] = [0.4, 0.15];
/// How far from a panel an arrow starts and ends.
const CLEARANCE: f32 = 3.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Top,
    Bottom,
    Left,
    Right,
}

impl Side {
    fn opposite(self) -> Self {
        match self {
            Self::Top => Self::Bottom,
            Self::Bottom => Self::Top,
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }
}

impl Rect {
    pub fn grown(self, by: f32) -> Self {
        Self::new(self.x - by, self.y - by, self.w + 2.0 * by, self.h + 2.0 * by)
    }

    /// The middle of one side.
    pub fn middle_of(self, side: Side) -> Point {
        let (x, y) = self.centre();
        match side {
            Side::Top => (x, self.y),
            Side::Bottom => (x, self.bottom()),
            Side::Left => (self.x, y),
            Side::Right => (self.right(), y),
        }
    }

    fn ends_of(self, side: Side) -> [Point; 2] {
        let (x, y) = self.middle_of(side);
        match side {
            Side::Top | Side::Bottom => [(self.x, y), (self.right(), y)],
            Side::Left | Side::Right => [(x, self.y), (x, self.bottom())],
        }
    }

    /// With one side moved to where another rectangle has it.
    pub fn reaching(self, side: Side, other: Self) -> Self {
        match side {
            Side::Top | Side::Bottom => Self { y: other.y, h: other.h, ..self },
            Side::Left | Side::Right => Self { x: other.x, w: other.w, ..self },
        }
    }

    /// Whether a straight line passes through it.
    pub fn is_crossed(self, (from, to): (Point, Point)) -> bool {
        let is_beside = |a: f32, b: f32, low: f32, high: f32| a < low && b < low || a > high && b > high;
        if is_beside(from.0, to.0, self.x, self.right()) || is_beside(from.1, to.1, self.y, self.bottom()) {
            return false;
        }
        let (mut enters, mut leaves) = (0.0_f32, 1.0_f32);
        for (start, end, low, high) in [(from.0, to.0, self.x, self.right()), (from.1, to.1, self.y, self.bottom())] {
            if start == end && (start <= low || start >= high) {
                return false;
            } else if start != end {
                let (a, b) = ((low - start) / (end - start), (high - start) / (end - start));
                (enters, leaves) = (enters.max(a.min(b)), leaves.min(a.max(b)));
            }
        }
        enters < leaves
    }
}

/// A path as straight lines.
pub fn chords(pieces: &[Piece]) -> Vec<(Point, Point)> {
    let (mut all, mut from) = (Vec::new(), (0.0, 0.0));
    for &piece in pieces {
        match piece {
            Piece::Move(_) => {}
            Piece::Line(to) => all.push((from, to)),
            Piece::Curve(first, second, to) => {
                let at = |step: usize| {
                    let (t, u) = (step as f32 / CHORDS as f32, 1.0 - step as f32 / CHORDS as f32);
                    let mix =
                        |a: f32, b: f32, c: f32, d: f32| u * u * u * a + 3.0 * u * t * (u * b + t * c) + t * t * t * d;
                    (mix(from.0, first.0, second.0, to.0), mix(from.1, first.1, second.1, to.1))
                };
                all.extend((0..CHORDS).map(|step| (at(step), at(step + 1))));
            }
        }
        from = piece.end();
    }
    all
}

impl Shape {
    /// The room that it takes, if it is text.
    pub fn label_rect(&self) -> Option<Rect> {
        let Self::Text { at, ref text, font, anchor, .. } = *self else { return None };
        Some(text_rect(at, text, font, anchor))
    }
}

impl Scene {
    /// Names the length of one side of a rectangle. A length that is not known gets no brace. Returns the rectangle with the brace and its label.
    pub fn brace(&mut self, rect: Rect, side: Side, name: &str) -> Rect {
        if name == "?" {
            return rect;
        }
        let out = rect.grown(STANDOFF);
        let ((x, y), text) = (
            out.middle_of(side),
            font::LENGTH.fit(
                name,
                if matches!(side, Side::Top | Side::Bottom) { WIDEST_LENGTH.max(rect.w + 60.0) } else { WIDEST_LENGTH },
            ),
        );
        let lines = match side {
            Side::Top | Side::Bottom => [
                ((rect.x, y), (rect.right(), y)),
                ((rect.x, y - TICK), (rect.x, y + TICK)),
                ((rect.right(), y - TICK), (rect.right(), y + TICK)),
            ],
            Side::Left | Side::Right => [
                ((x, rect.y), (x, rect.bottom())),
                ((x - TICK, rect.y), (x + TICK, rect.y)),
                ((x - TICK, rect.bottom()), (x + TICK, rect.bottom())),
            ],
        };
        self.lines(lines, Stroke::of(Paint::Muted, 1.0));
        let (at, anchor) = match side {
            Side::Top => ((x, y - 11.0), Anchor::Middle),
            Side::Bottom => ((x, y + 11.0), Anchor::Middle),
            Side::Left => ((x - 6.0, y), Anchor::End),
            Side::Right => ((x + 6.0, y), Anchor::Start),
        };
        // Beside a drawing, a long formula takes two lines.
        let signs = text.match_indices(['*', '/']).map(|sign| sign.0);
        let cut = signs.min_by_key(|cut| cut.abs_diff(text.len() / 2));
        match cut.filter(|_| anchor != Anchor::Middle && font::LENGTH.width(&text) > WIDEST_BESIDE) {
            Some(cut) => [(&text[..cut], -7.5), (&text[cut..], 7.5)].into_iter().fold(rect, |all, (line, down)| {
                all.union(self.text((at.0, at.1 + down), line, font::LENGTH, anchor, Paint::Ink))
            }),
            None => rect.union(self.text(at, text, font::LENGTH, anchor, Paint::Ink)),
        }
    }

    /// Narrows from one side of a rectangle to a square cell that is `length` away. Returns the cell's place.
    pub fn funnel(&mut self, from: Rect, side: Side, length: f32, size: f32, hue: u8) -> Rect {
        let (x, y) = from.grown(length + size / 2.0).middle_of(side);
        let cell = Rect::new(x - size / 2.0, y - size / 2.0, size, size);
        let ([a, b], [d, c]) = (from.ends_of(side), cell.ends_of(side.opposite()));
        self.polygon(vec![a, b, c, d], Paint::Pale(hue), Stroke::NONE);
        self.rect(cell, Paint::Solid(hue), Stroke::NONE);
        cell
    }

    /// Moves all so that nothing lies left of or above the origin.
    pub fn tidied(self) -> Self {
        let corner = |shape: &Shape| match shape {
            Shape::Rect { rect, .. } => Some((rect.x, rect.y)),
            Shape::Path { pieces, .. } if pieces.iter().any(|piece| matches!(piece, Piece::Curve(..))) => {
                chords(pieces).into_iter().flat_map(|line| [line.0, line.1]).reduce(least)
            }
            Shape::Path { pieces, .. } => pieces.iter().map(|piece| piece.end()).reduce(least),
            Shape::Polygon { points, .. } => points.iter().copied().reduce(least),
            _ => shape.label_rect().map(|rect| (rect.x, rect.y)),
        };
        let (x, y) = self.shapes.iter().filter_map(corner).reduce(least).unwrap_or_default();
        let mut all = Self::default();
        all.place(self, ((-x).ceil(), (-y).ceil()));
        all
    }

    /// Draws an arrow from some cells of one panel to some of another. It runs from edge to edge,
    /// level with those cells. Where every way crosses a label or a panel, there is no arrow.
    pub fn connect(&mut self, ends: [(Rect, Rect); 2], stroke: Stroke, panels: &[Rect]) {
        let is_beside = ends[0].1.right() < ends[1].1.x || ends[1].1.right() < ends[0].1.x;
        let [mut starts, mut ends] = ends.map(|(cells, panel)| ports(cells, panel));
        for port in starts.iter_mut().chain(&mut ends).filter(|port| is_beside && port.outwards.0 == 0.0) {
            port.cost += PRICE_OF_CROSSING;
        }
        let curves = |start: &Port, end: &Port| {
            let length = (end.at.0 - start.at.0).hypot(end.at.1 - start.at.1);
            let curve = |reach: f32| [start.at, start.out(reach), end.out(reach), end.at];
            REACHES.map(|share| (start.cost + end.cost + (REACHES[0] - share) * length, curve(share * length)))
        };
        let ways = starts.iter().flat_map(|start| ends.iter().flat_map(|end| curves(start, end)));
        self.take_shortest(ways.collect(), stroke, panels);
    }

    /// Each way is the points of a curve, and comes with what it costs beyond its length.
    fn take_shortest(&mut self, mut ways: Vec<(f32, [Point; 4])>, stroke: Stroke, avoided: &[Rect]) -> Option<()> {
        let is_in_cells = |label: &Rect| avoided.iter().any(|panel| panel.holds(*label));
        let labels = self.shapes.iter().filter_map(Shape::label_rect).filter(|label| !is_in_cells(label));
        let obstacles: Vec<Rect> = avoided.iter().copied().chain(labels.map(|label| label.grown(2.0))).collect();
        for (cost, points) in &mut ways {
            *cost += points.windows(2).map(|pair| (pair[1].0 - pair[0].0).hypot(pair[1].1 - pair[0].1)).sum::<f32>();
        }
        let longest = ways.iter().map(|way| way.0).reduce(f32::min)? + LONGEST_DETOUR;
        ways.retain(|way| way.0 <= longest);
        ways.sort_by(|a, b| a.0.total_cmp(&b.0));
        let is_clear =
            |way: &[(Point, Point)]| way.iter().all(|&line| obstacles.iter().all(|rect| !rect.is_crossed(line)));
        let curves =
            ways.into_iter().map(|(_, [from, first, second, to])| [Piece::Move(from), Piece::Curve(first, second, to)]);
        let (way, pieces) = curves.map(|pieces| (chords(&pieces), pieces)).find(|way| is_clear(&way.0))?;
        self.path(pieces.into(), stroke);
        self.head(way.last()?.0, way.last()?.1, stroke.paint);
        Some(())
    }

    /// Writes at the first of some places that is clear of labels, lines and cells.
    pub fn label_clear(
        &mut self,
        places: impl IntoIterator<Item = Point>,
        text: &str,
        font: Font,
        paint: Paint,
    ) -> Option<Rect> {
        let is_hit = |own: Rect, shape: &Shape| match shape {
            Shape::Path { pieces, .. } => chords(pieces).into_iter().any(|line| own.is_crossed(line)),
            Shape::Rect { rect, stroke, .. } => stroke.paint != Paint::None && rect.overlaps(own) && !rect.holds(own),
            _ => shape.label_rect().is_some_and(|label| label.overlaps(own)),
        };
        let is_clear = |at: &Point| {
            let own = text_rect(*at, text, font, Anchor::Middle).grown(2.0);
            self.patches.iter().all(|patch| !patch.rect.overlaps(own))
                && !self.shapes.iter().any(|shape| is_hit(own, shape))
        };
        let at = places.into_iter().find(is_clear)?;
        Some(self.centred(at, text, font, paint))
    }

    /// Thin dashes from a part of one level to its picture at the next. They pass behind labels.
    pub fn zoom(&mut self, lines: [(Point, Point); 2]) {
        const PIECES: usize = 64;
        let labels: Vec<Rect> =
            self.shapes.iter().filter_map(Shape::label_rect).map(|label| label.grown(2.0)).collect();
        let mut kept: Vec<(Point, Point)> = Vec::new();
        for (from, to) in lines {
            let at = |step: usize| {
                let share = step as f32 / PIECES as f32;
                (from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share)
            };
            let pieces = (0..PIECES).map(|step| (at(step), at(step + 1)));
            for (start, end) in pieces.filter(|&piece| labels.iter().all(|label| !label.is_crossed(piece))) {
                match kept.last_mut().filter(|last| last.1 == start && start != from) {
                    Some(last) => last.1 = end,
                    None => kept.push((start, end)),
                }
            }
        }
        self.lines(kept, Stroke::of(Paint::Muted, 0.8).dashed());
    }

    /// On a ground of its own that is at least `least` tall, under a heading; and where it lies on that.
    pub fn boxed(self, heading: &str, least: f32) -> (Self, Point) {
        let (width, height) =
            (self.width.max(font::STRONG.width(heading)) + 2.0 * PAD, (self.height + BOXING).max(least));
        let mut all = Self::default();
        all.rounded(Rect::new(0.0, 0.0, width, height), Paint::Panel, Stroke::NONE, 8.0);
        all.label((PAD, 15.0), heading, font::STRONG, Paint::Muted);
        let corner = (((width - self.width) / 2.0).round(), (HEAD + (height - BOXING - self.height) / 2.0).round());
        all.place(self, corner);
        (all, corner)
    }
}

/// Where an arrow may leave or reach a panel.
struct Port {
    at: Point,
    outwards: Point,
    cost: f32,
}

impl Port {
    fn out(&self, by: f32) -> Point {
        (self.at.0 + by * self.outwards.0, self.at.1 + by * self.outwards.1)
    }
}

fn ports(cells: Rect, panel: Rect) -> Vec<Port> {
    let sides =
        [(Side::Top, (0.0, -1.0)), (Side::Bottom, (0.0, 1.0)), (Side::Left, (-1.0, 0.0)), (Side::Right, (1.0, 0.0))];
    let on_side = |(side, outwards): (Side, Point)| {
        let (own, edge) = (cells.middle_of(side), cells.reaching(side, panel.grown(CLEARANCE)).middle_of(side));
        let distance = (edge.0 - own.0).abs() + (edge.1 - own.1).abs();
        // Only an end that is at no cell anyway may move.
        let slides = SLIDES.into_iter().take(if distance > 2.0 * CLEARANCE { SLIDES.len() } else { 1 });
        slides.map(move |by: f32| Port {
            at: (edge.0 + by * outwards.1.abs(), edge.1 + by * outwards.0.abs()),
            outwards,
            cost: NEARNESS * distance + 3.0 * by.abs(),
        })
    };
    sides.into_iter().flat_map(on_side).collect()
}

fn least(a: Point, b: Point) -> Point {
    (a.0.min(b.0), a.1.min(b.1))
}
