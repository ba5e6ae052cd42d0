//! A scene as SVG: themed for the site's pages, or flat for everywhere else.

use std::collections::BTreeSet;
use std::fmt::{Display, Formatter, Result, Write};

use super::font::{Family, Font, UNITS};
use super::scene::{Anchor, Paint, Piece, Point, Scene, Shape, Stroke, text_rect};

/// Text as it may stand in XML or HTML, between tags or in an attribute.
pub fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    escape_into(&mut out, text);
    out
}

pub fn escape_into(out: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}' => out.push(' '),
            _ => out.push(c),
        }
    }
}

/// A coordinate, to a tenth.
struct Short(f32);

impl Display for Short {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let tenths = (self.0 * 10.0).round() as i32;
        match (tenths % 10, tenths) {
            (0, _) => (tenths / 10).fmt(f),
            (_, ..0) => write!(f, "-{}.{}", -tenths / 10, -tenths % 10),
            _ => write!(f, "{}.{}", tenths / 10, tenths % 10),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Colours are classes, which the page's stylesheet fills in.
    Themed,
    Flat {
        is_dark: bool,
    },
}

type Attributes = (Paint, Stroke, Option<(Font, Anchor)>);

struct Writer {
    out: String,
    style: Style,
    /// The attributes of the open group, which neighbouring shapes share.
    group: Option<Attributes>,
    glyphs: BTreeSet<(Family, u16)>,
}

/// For a page. `root` leads from the page to the top of the site.
pub fn themed(scene: &Scene, root: &str) -> String {
    let has_links = scene.shapes.iter().any(|shape| matches!(shape, Shape::Link(..)));
    let (width, height, label) = (Short(scene.width), Short(scene.height), escape(&scene.alternative));
    let role = if has_links { "group" } else { "img" };
    let body = Writer::write(scene, Style::Themed, root).out;
    format!(
        r#"<svg class="scene" viewBox="0 0 {width} {height}" width="{width}" height="{height}" role="{role}" aria-label="{label}">{body}</svg>"#
    )
}

/// With presentation attributes, hex colours and outlined text, which every slide program draws alike.
/// The scene is scaled to fit `size`, and centred in it.
pub fn flat(scene: &Scene, size: Point, is_dark: bool, has_paper: bool) -> String {
    let writer = Writer::write(scene, Style::Flat { is_dark }, "");
    let (width, height, scale) = (Short(size.0), Short(size.1), (size.0 / scene.width).min(size.1 / scene.height));
    let mut out = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{width}" height="{height}" viewBox="0 0 {width} {height}">"#
    );
    write!(out, "<title>{}</title><desc>{}</desc><defs>", escape(&scene.title), escape(&scene.alternative)).ok();
    for &(family, glyph) in &writer.glyphs {
        write!(out, r#"<path id="{}{glyph}" d="{}"/>"#, prefix(family), family.outline(ttf_parser::GlyphId(glyph)))
            .ok();
    }
    out += "</defs>";
    if let Some(paper) = Paint::Paper.hex(is_dark).filter(|_| has_paper) {
        write!(out, r##"<rect width="{width}" height="{height}" fill="#{paper:06x}"/>"##).ok();
    }
    let (left, top) = (Short((size.0 - scene.width * scale) / 2.0), Short((size.1 - scene.height * scale) / 2.0));
    writeln!(out, r#"<g transform="translate({left} {top}) scale({scale})">{}</g></svg>"#, writer.out).ok();
    out
}

fn prefix(family: Family) -> char {
    (b'a' + family as u8) as char
}

fn class(paint: Paint) -> String {
    match paint {
        Paint::Solid(hue) => format!("s{hue}"),
        Paint::Pale(hue) => format!("p{hue}"),
        Paint::On(_) => if paint.hex(false) == Some(0xffffff) { "white" } else { "black" }.into(),
        _ => format!("{paint:?}").to_lowercase(),
    }
}

impl Writer {
    fn write(scene: &Scene, style: Style, root: &str) -> Self {
        let mut writer =
            Self { out: String::with_capacity(scene.shapes.len() * 48), style, group: None, glyphs: BTreeSet::new() };
        let mut link_end = None;
        for (index, shape) in scene.shapes.iter().enumerate() {
            if let (Shape::Link(address, count), Style::Themed) = (shape, style) {
                writer.close();
                write!(writer.out, r#"<a href="{root}{}">"#, escape(address)).ok();
                link_end = Some(index + count);
            }
            writer.shape(shape).ok();
            if link_end == Some(index) {
                writer.close();
                writer.out += "</a>";
            }
        }
        writer.close();
        writer
    }

    fn close(&mut self) {
        self.out += if self.group.take().is_some() { "</g>" } else { "" };
    }

    fn open(&mut self, fill: Paint, stroke: Stroke, text: Option<(Font, Anchor)>) -> Result {
        if self.group == Some((fill, stroke, text)) {
            return Ok(());
        }
        self.close();
        self.group = Some((fill, stroke, text));
        let has_stroke = stroke.paint != Paint::None;
        match self.style {
            Style::Themed => {
                write!(self.out, r#"<g class="f-{}"#, class(fill))?;
                if has_stroke {
                    write!(self.out, " s-{}", class(stroke.paint))?;
                }
                self.out += text.map_or("", |text| ["", " bold", " mono", " mono bold"][text.0.family as usize]);
                self.out += "\"";
                if let Some((font, anchor)) = text {
                    write!(
                        self.out,
                        r#" font-size="{}"{}"#,
                        font.size,
                        ["", r#" text-anchor="middle""#, r#" text-anchor="end""#][anchor as usize]
                    )?;
                }
            }
            Style::Flat { is_dark } => {
                let colour = |paint: Paint| paint.hex(is_dark).map_or("none".into(), |hex| format!("#{hex:06x}"));
                write!(self.out, r#"<g fill="{}""#, colour(fill))?;
                if has_stroke {
                    write!(self.out, r#" stroke="{}""#, colour(stroke.paint))?;
                }
            }
        }
        if has_stroke {
            write!(
                self.out,
                r#" stroke-width="{}"{}"#,
                stroke.width,
                if stroke.dashed { r#" stroke-dasharray="5 3""# } else { "" }
            )?;
        }
        self.out.write_str(">")
    }

    fn point(&mut self, before: char, (x, y): Point) -> Result {
        write!(self.out, "{before}{} {}", Short(x), Short(y))
    }

    fn shape(&mut self, shape: &Shape) -> Result {
        match shape {
            Shape::Link(..) => Ok(()),
            Shape::Rect { rect, fill, stroke, radius } => {
                self.open(*fill, *stroke, None)?;
                write!(
                    self.out,
                    r#"<rect x="{}" y="{}" width="{}" height="{}""#,
                    Short(rect.x),
                    Short(rect.y),
                    Short(rect.w),
                    Short(rect.h)
                )?;
                if *radius > 0.0 { write!(self.out, r#" rx="{radius}"/>"#) } else { self.out.write_str("/>") }
            }
            Shape::Path { pieces, stroke } => {
                self.open(Paint::None, *stroke, None)?;
                self.out += r#"<path d=""#;
                for piece in pieces {
                    match *piece {
                        Piece::Move(to) => self.point('M', to)?,
                        Piece::Line(to) => self.point('L', to)?,
                        Piece::Curve(first, second, to) => {
                            self.point('C', first).and(self.point(' ', second)).and(self.point(' ', to))?
                        }
                    }
                }
                self.out.write_str(r#""/>"#)
            }
            Shape::Polygon { points, fill, stroke } => {
                self.open(*fill, *stroke, None)?;
                self.out += r#"<polygon points=""#;
                points.iter().try_for_each(|&point| self.point(' ', point))?;
                self.out.write_str(r#""/>"#)
            }
            Shape::Text { at, text, font, anchor, paint } => {
                self.open(*paint, Stroke::NONE, Some((*font, *anchor)))?;
                let baseline = Short(at.1 + font.size * 0.35);
                if self.style == Style::Themed {
                    return write!(self.out, r#"<text x="{}" y="{baseline}">{}</text>"#, Short(at.0), escape(text));
                }
                let (left, mut advance) = (Short(text_rect(*at, text, *font, *anchor).x), 0);
                write!(self.out, r#"<g transform="translate({left} {baseline}) scale({:.5})">"#, font.size / UNITS)?;
                for c in text.chars() {
                    let (glyph, width) = font.family.glyph(c);
                    if c != ' ' {
                        self.glyphs.insert((font.family, glyph.0));
                        write!(self.out, r##"<use xlink:href="#{}{}" x="{advance}"/>"##, prefix(font.family), glyph.0)?;
                    }
                    advance += u32::from(width);
                }
                self.out.write_str("</g>")
            }
        }
    }
}
