//! A scene as SVG: themed for the site's pages, or flat for everywhere else.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::font::{DIGITS, Family, Font, UNITS};
use super::scene::{Anchor, Paint, Piece, Point, Rect, Scene, Shape, Stroke, text_rect};

/// Text as it may stand in XML or HTML, between tags or in an attribute.
pub fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    escape_into(&mut out, text);
    out
}

pub fn escape_into(out: &mut String, text: &str) {
    let is_plain = |byte: u8| byte >= b' ' && !matches!(byte, b'&' | b'<' | b'>' | b'"' | 0xef) || byte == b'\n';
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| !is_plain(byte)) {
        out.push_str(&rest[..at]);
        let mut chars = rest[at..].chars();
        match chars.next() {
            Some('&') => out.push_str("&amp;"),
            Some('<') => out.push_str("&lt;"),
            Some('>') => out.push_str("&gt;"),
            Some('"') => out.push_str("&quot;"),
            Some('\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}') => out.push(' '),
            other => out.extend(other),
        }
        rest = chars.as_str();
    }
    out.push_str(rest);
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Colours are classes, which the page's stylesheet fills in.
    Themed,
    /// Colours are attributes, and letters are text in whatever font the reader has.
    Plain,
    /// Colours are attributes, and letters are outlines.
    Outlined { is_dark: bool },
}

type Attributes = (Paint, Stroke, Option<(Font, Anchor)>);

struct Writer {
    out: String,
    style: Style,
    /// The attributes of the open group, which neighbouring shapes share.
    group: Option<Attributes>,
    /// A path is open, which neighbouring rectangles and lines share.
    in_path: bool,
    glyphs: BTreeSet<(Family, u16)>,
}

/// The drawing alone, for a page that sets its words. `root` leads from the page to the top of the site.
pub fn themed(scene: &Scene, root: &str) -> String {
    with_themed(String::new(), scene, root)
}

fn with_themed(mut out: String, scene: &Scene, root: &str) -> String {
    let has_links = scene.shapes.iter().any(|shape| matches!(shape, Shape::Link(..)));
    let (width, height) = (scene.width.ceil() as i64, scene.height.ceil() as i64);
    let role = if has_links { "group" } else { "img" };
    _ = write!(
        out,
        r#"<svg class="scene" viewBox="0 0 {width} {height}" width="{width}" height="{height}" role="{role}" aria-label=""#
    );
    escape_into(&mut out, &scene.alternative);
    Writer::write(out + "\">", scene, Style::Themed, root).out + "</svg>"
}

/// The same in a box that scrolls, where the page is too narrow for its text to be read.
pub fn drawing(scene: &Scene, root: &str) -> String {
    with_drawing(String::new(), scene, root)
}

fn with_drawing(mut out: String, scene: &Scene, root: &str) -> String {
    _ = write!(out, r#"<div class="drawing" style="--width: {}px">"#, scene.width.ceil());
    with_themed(out, scene, root) + "</div>"
}

/// The drawing between its words, which are the page's own text, so that they wrap and can be selected.
pub fn html(scene: &Scene, root: &str) -> String {
    let caption = format!(r#"<p class="caption"><b>{}</b> {}</p>"#, escape(&scene.title), escape(&scene.caption));
    let mut out = with_drawing(caption, scene, root);
    for (text, font, paint) in &scene.notes {
        let face = if font.family == Family::Mono { " mono" } else { "" };
        _ = write!(out, r#"<p class="note {}{face}">{}</p>"#, paint.class(), escape(text));
    }
    out
}

/// For a file of the site, which has too many figures to carry the shapes of their letters in each.
pub fn plain(scene: &Scene) -> String {
    let scene = &super::frame::page(scene);
    let (width, height) = (scene.width, scene.height);
    let head = head(scene, (width, height)) + &format!(r##"<rect width="{width}" height="{height}" fill="#ffffff"/>"##);
    let head = head + r#"<g font-family="DejaVu Sans Condensed,Arial,sans-serif">"#;
    Writer::write(head, scene, Style::Plain, "").out + "</g></svg>\n"
}

/// With presentation attributes, hex colours and outlined text, which every slide program draws alike.
/// Each group of shapes and each label has a line of its own, so that a change can be read in a diff.
pub fn flat(scene: &Scene, scale: f32, is_dark: bool, has_paper: bool) -> String {
    let writer = Writer::write(String::new(), scene, Style::Outlined { is_dark }, "");

    let (width, height) = (tenth(scene.width * scale), tenth(scene.height * scale));
    let mut out = head(scene, (width, height)) + "\n<defs>\n";
    for &(family, glyph) in &writer.glyphs {
        writeln!(out, r#"<path id="{}{glyph}" d="{}"/>"#, prefix(family), family.outline(ttf_parser::GlyphId(glyph)))
            .ok();
    }
    out += "</defs>";
    if let Some(paper) = Paint::Paper.hex(is_dark).filter(|_| has_paper) {
        write!(out, r##"<rect width="{width}" height="{height}" fill="#{paper:06x}"/>"##).ok();
    }
    writeln!(out, r#"<g transform="scale({scale})">{}</g></svg>"#, writer.out).ok();
    out
}

fn head(scene: &Scene, (width, height): Point) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{width}" height="{height}" viewBox="0 0 {width} {height}"><title>{}</title><desc>{}</desc>"#,
        escape(&scene.title),
        escape(&scene.alternative)
    )
}

fn tenth(number: f32) -> f32 {
    (number * 10.0).round() / 10.0
}

fn prefix(family: Family) -> char {
    (b'a' + family as u8) as char
}

impl Writer {
    fn write(mut out: String, scene: &Scene, style: Style, root: &str) -> Self {
        out.reserve(scene.shapes.len() * 80 + 1000);
        let mut writer = Self { out, style, group: None, in_path: false, glyphs: BTreeSet::new() };
        // Text lies over all else, so it can wait and be written in a few groups.
        let (mut shapes, mut texts) = (scene.shapes.iter(), Vec::<(_, Vec<&Shape>)>::new());
        while let Some(shape) = shapes.next() {
            match shape {
                Shape::Link(address, count) if style == Style::Themed => {
                    let inner: Vec<&Shape> = shapes.by_ref().take(*count).collect();
                    writer.link(root, address, &inner);
                }
                Shape::Text { font, anchor, paint, .. } => {
                    let key = (*font, *anchor, paint.hex(false), paint.hex(true));
                    match texts.iter_mut().find(|group| group.0 == key) {
                        Some(group) => group.1.push(shape),
                        None => texts.push((key, vec![shape])),
                    }
                }
                _ => writer.shape(shape),
            }
        }
        for (_, group) in texts {
            let line = |shape: &Shape| match shape {
                Shape::Text { at, text, font, .. } if *font == DIGITS && text.len() <= 4 && !text.contains(' ') => {
                    Some(at.1)
                }
                _ => None,
            };
            for row in group.chunk_by(|a, b| style == Style::Themed && line(a).is_some() && line(a) == line(b)) {
                if let [only] = row { writer.shape(only) } else { writer.digits(row) }
            }
        }
        writer.close();
        writer
    }

    /// A label, with its node if it has one. The label's group is the outer one, so that all nodes can share it.
    fn link(&mut self, root: &str, address: &str, shapes: &[&Shape]) {
        let [nodes @ .., label @ Shape::Text { font, anchor, paint, .. }] = shapes else { return };
        self.open(*paint, Stroke::NONE, Some((*font, *anchor)));
        self.out.extend(["<a href=\"", root]);
        escape_into(&mut self.out, address);
        self.out += "\">";
        let outer = self.group.take();
        nodes.iter().for_each(|node| self.shape(node));
        self.close();
        self.group = outer;
        self.shape(label);
        self.out += "</a>";
    }

    /// Short labels along one line as one element, with a place for each character.
    fn digits(&mut self, row: &[&Shape]) {
        let mut all = String::new();
        for shape in row {
            let Shape::Text { at, text, font, anchor, paint } = shape else { continue };
            let (left, each) = (text_rect(*at, text, *font, *anchor).x, font.width("0"));
            if all.is_empty() {
                self.open(*paint, Stroke::NONE, Some((*font, Anchor::Start)));
                self.number("<text y=\"", (at.1 + font.size * 0.35).round());
            }
            for (index, c) in text.chars().enumerate() {
                self.number(if all.is_empty() { "\" x=\"" } else { " " }, (left + index as f32 * each).round());
                all.push(c);
            }
        }
        self.out += "\">";
        escape_into(&mut self.out, &all);
        self.out += "</text>";
    }

    fn end_path(&mut self) {
        self.out += if std::mem::take(&mut self.in_path) { "\"/>" } else { "" };
    }

    fn close(&mut self) {
        self.end_path();
        self.out += if self.group.take().is_some() { "</g>" } else { "" };
    }

    /// A coordinate, to a tenth. There are too many of them for `write!`.
    #[inline]
    fn number(&mut self, before: &str, number: f32) {
        let tenths = (number * 10.0 + 0.5_f32.copysign(number)) as i32;
        self.out += before;
        if tenths < 0 {
            self.out.push('-');
        }
        // Digit by digit, since a copy of so few bytes would be a call.
        itoa::Buffer::new()
            .format(tenths.unsigned_abs() / 10)
            .bytes()
            .for_each(|digit| self.out.push(char::from(digit & 0x7f)));
        if tenths % 10 != 0 {
            self.out.push('.');
            self.out.push(char::from(b'0' + (tenths.unsigned_abs() % 10) as u8));
        }
    }

    fn point(&mut self, before: &str, (x, y): Point) {
        self.number(before, x);
        self.number(" ", y);
    }

    fn paint(&mut self, before: &str, paint: Paint) {
        self.out += before;
        match (self.style, paint) {
            (Style::Themed, Paint::Solid(hue)) => self.out.extend(['s', char::from(b'0' + hue)]),
            (Style::Themed, Paint::Pale(hue)) => self.out.extend(['p', char::from(b'0' + hue)]),
            (Style::Themed, _) => self.out += paint.class(),
            _ => match paint.hex(self.style == Style::Outlined { is_dark: true }) {
                Some(hex) => _ = write!(self.out, "#{hex:06x}"),
                None => self.out += "none",
            },
        }
    }

    fn open(&mut self, fill: Paint, stroke: Stroke, text: Option<(Font, Anchor)>) {
        // Text on any dark hue is the same white.
        let fill = if let Paint::On(_) = fill { Paint::On(if fill.class() == "white" { 0 } else { 3 }) } else { fill };
        if self.group == Some((fill, stroke, text)) {
            return;
        }
        self.close();
        self.group = Some((fill, stroke, text));
        let is_themed = self.style == Style::Themed;
        self.out += if matches!(self.style, Style::Outlined { .. }) { "\n" } else { "" };
        self.paint(if is_themed { "<g class=\"f-" } else { "<g fill=\"" }, fill);
        if stroke.paint != Paint::None {
            self.paint(if is_themed { " s-" } else { "\" stroke=\"" }, stroke.paint);
            if stroke.width != 1.0 {
                self.number("\" stroke-width=\"", stroke.width);
            }
            if stroke.dotted {
                self.point("\" stroke-dasharray=\"", (stroke.width, 2.0 * stroke.width));
            } else if stroke.dashed {
                self.out += "\" stroke-dasharray=\"5 3";
            }
        }
        if let Some((font, anchor)) = text.filter(|_| !matches!(self.style, Style::Outlined { .. })) {
            let [mono, bold] = if is_themed {
                [" mono", " bold"]
            } else {
                ["\" font-family=\"DejaVu Sans Mono,Menlo,Consolas,monospace", "\" font-weight=\"bold"]
            };
            self.out += if matches!(font.family, Family::Mono | Family::MonoBold) { mono } else { "" };
            self.out += if matches!(font.family, Family::SansBold | Family::MonoBold) { bold } else { "" };
            self.number("\" font-size=\"", font.size);
            self.out += ["", "\" text-anchor=\"middle", "\" text-anchor=\"end"][anchor as usize];
        }
        self.out += "\">";
    }

    /// Starts a path, or goes on with the open one.
    fn path(&mut self, fill: Paint, stroke: Stroke) {
        self.open(fill, stroke, None);
        self.out += if std::mem::replace(&mut self.in_path, true) { "" } else { "<path d=\"" };
    }

    fn element(&mut self, fill: Paint, stroke: Stroke, numbers: &[(&str, f32)]) {
        self.open(fill, stroke, None);
        self.end_path();
        numbers.iter().for_each(|&(before, number)| self.number(before, number));
        self.out += "\"/>";
    }

    fn shape(&mut self, shape: &Shape) {
        match *shape {
            Shape::Link(..) | Shape::Rect { fill: Paint::None, stroke: Stroke::NONE, .. } => {}
            Shape::Rect { rect, fill, stroke, radius: 0.0 } => {
                self.path(fill, stroke);
                let [left, top, right, bottom] = [rect.x, rect.y, rect.right(), rect.bottom()].map(tenth);
                self.point("M", (left, top));
                self.number("h", right - left);
                self.number("v", bottom - top);
                self.number("H", left);
                self.out += "z";
            }
            Shape::Rect { rect, fill, stroke, radius }
                if rect.w == 2.0 * radius && rect.h == rect.w && !matches!(self.style, Style::Outlined { .. }) =>
            {
                let (x, y) = rect.centre();
                self.element(fill, stroke, &[("<circle cx=\"", x), ("\" cy=\"", y), ("\" r=\"", radius)]);
            }
            Shape::Rect { rect: Rect { x, y, w, h }, fill, stroke, radius } => {
                let numbers =
                    [("<rect x=\"", x), ("\" y=\"", y), ("\" width=\"", w), ("\" height=\"", h), ("\" rx=\"", radius)];
                self.element(fill, stroke, &numbers);
            }
            Shape::Path { ref pieces, stroke } => {
                self.path(Paint::None, stroke);
                let mut from = (0.0, 0.0);
                for &piece in pieces {
                    match piece {
                        Piece::Move(to) => self.point("M", to),
                        Piece::Line(to) if to.1 == from.1 => self.number("H", to.0),
                        Piece::Line(to) if to.0 == from.0 => self.number("v", to.1 - from.1),
                        Piece::Line(to) => self.point("L", to),
                        Piece::Curve(first, second, to) => [("C", first), (" ", second), (" ", to)]
                            .into_iter()
                            .for_each(|part| self.point(part.0, part.1)),
                    }
                    from = piece.end();
                }
            }
            Shape::Polygon { ref points, fill, stroke } if matches!(self.style, Style::Outlined { .. }) => {
                self.open(fill, stroke, None);
                self.end_path();
                self.out += "<polygon points=\"";
                points.iter().for_each(|&point| self.point(" ", point));
                self.out += "\"/>";
            }
            Shape::Polygon { ref points, fill, stroke } => {
                self.path(fill, stroke);
                points.iter().take(1).for_each(|&first| self.point("M", first));
                points.windows(2).for_each(|pair| self.point("l", (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1)));
                self.out += "z";
            }
            Shape::Text { at, ref text, font, anchor, paint } => {
                self.open(paint, Stroke::NONE, Some((font, anchor)));
                let baseline = at.1 + font.size * 0.35;
                if let Style::Outlined { .. } = self.style {
                    return self.outline((text_rect(at, text, font, anchor).x, baseline), text, font);
                }
                self.number("<text x=\"", at.0.round());
                self.number("\" y=\"", baseline.round());
                self.out += "\">";
                escape_into(&mut self.out, text);
                self.out += "</text>";
            }
        }
    }

    fn outline(&mut self, start: Point, text: &str, font: Font) {
        self.out += "\n<g aria-label=\"";
        escape_into(&mut self.out, text);
        self.point("\" transform=\"translate(", start);
        write!(self.out, r#") scale({:.5})">"#, font.size / UNITS).ok();
        let mut advance = 0;
        for c in text.chars() {
            let (glyph, width) = font.family.glyph(c);
            if c != ' ' {
                self.glyphs.insert((font.family, glyph.0));
                write!(self.out, r##"<use xlink:href="#{}{}" x="{advance}"/>"##, prefix(font.family), glyph.0).ok();
            }
            advance += u32::from(width);
        }
        self.out += "</g>";
    }
}
