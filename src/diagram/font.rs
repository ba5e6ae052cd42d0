//! The embedded fonts: how wide text is, and what its letters look like.

use std::fmt::Write;
use std::sync::LazyLock;

use ttf_parser::{Face, GlyphId, OutlineBuilder};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    Sans,
    SansBold,
    Mono,
    MonoBold,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Font {
    pub family: Family,
    pub size: f32,
}

pub const TITLE: Font = Font { family: Family::SansBold, size: 20.0 };
pub const CAPTION: Font = Font { family: Family::Sans, size: 15.0 };
pub const NOTE: Font = Font { family: Family::Sans, size: 12.0 };
pub const STRONG: Font = Font { family: Family::SansBold, size: 12.0 };
pub const HEADING: Font = Font { family: Family::SansBold, size: 13.5 };
pub const NAME: Font = Font { family: Family::MonoBold, size: 14.0 };
pub const CODE: Font = Font { family: Family::Mono, size: 12.0 };
pub const FORMULA: Font = Font { family: Family::Mono, size: 14.0 };
/// On a brace.
pub const LENGTH: Font = Font { family: Family::Mono, size: 13.0 };
pub const DIGITS: Font = Font { family: Family::Mono, size: 11.0 };

/// DejaVu's units to the em.
pub const UNITS: f32 = 2048.0;

struct Loaded {
    face: Face<'static>,
    /// The glyph and the advance of each ASCII character.
    ascii: Vec<(GlyphId, u16)>,
}

impl Loaded {
    #[inline]
    fn glyph(&self, c: char) -> (GlyphId, u16) {
        self.ascii.get(c as usize).copied().unwrap_or_else(|| look_up(&self.face, c))
    }
}

fn look_up(face: &Face, c: char) -> (GlyphId, u16) {
    let glyph = face.glyph_index(c).unwrap_or_default();
    (glyph, face.glyph_hor_advance(glyph).unwrap_or(0))
}

static FACES: LazyLock<[Loaded; 4]> = LazyLock::new(|| {
    [
        dejavu::sans_condensed::regular(),
        dejavu::sans_condensed::bold(),
        dejavu::sans_mono::regular(),
        dejavu::sans_mono::bold(),
    ]
    .map(|data| {
        let face = Face::parse(data, 0).expect("the embedded font is valid");
        Loaded { ascii: (0..128).map(|c: u8| look_up(&face, c.into())).collect(), face }
    })
});

impl Family {
    pub fn glyph(self, c: char) -> (GlyphId, u16) {
        FACES[self as usize].glyph(c)
    }

    pub fn has(self, c: char) -> bool {
        self.glyph(c).0 != GlyphId::default()
    }

    /// A glyph as SVG path data in the font's units, with y pointing down.
    pub fn outline(self, glyph: GlyphId) -> String {
        let mut path = Path::default();
        FACES[self as usize].face.outline_glyph(glyph, &mut path);
        path.0
    }
}

#[derive(Default)]
struct Path(String);

impl Path {
    fn add(&mut self, command: char, points: &[(f32, f32)]) {
        self.0.push(command);
        for (at, (x, y)) in points.iter().enumerate() {
            write!(self.0, "{}{} {}", if at == 0 { "" } else { " " }, *x as i32, -*y as i32).ok();
        }
    }
}

impl OutlineBuilder for Path {
    fn move_to(&mut self, x: f32, y: f32) {
        self.add('M', &[(x, y)]);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.add('L', &[(x, y)]);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.add('Q', &[(x1, y1), (x, y)]);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.add('C', &[(x1, y1), (x2, y2), (x, y)]);
    }

    fn close(&mut self) {
        self.add('Z', &[]);
    }
}

impl Font {
    pub fn zoomed(self, zoom: f32) -> Self {
        Self { size: self.size * zoom, ..self }
    }

    pub fn width(self, text: &str) -> f32 {
        let loaded = &FACES[self.family as usize];
        text.chars().map(|c| u64::from(loaded.glyph(c).1)).sum::<u64>() as f32 * self.size / UNITS
    }

    /// The text, cut short with an ellipsis if it is wider than `room`.
    pub fn fit(self, text: &str, room: f32) -> String {
        if self.width(text) <= room {
            return text.to_owned();
        }
        let mut used = self.width("…");
        let fits = |c: &char| {
            used += f32::from(self.family.glyph(*c).1) * self.size / UNITS;
            used <= room
        };
        text.chars().take_while(fits).chain(['…']).collect()
    }

    /// The text in at most `most` lines.
    pub fn wrap(self, text: &str, room: f32, most: usize) -> Vec<String> {
        if self.width(text) <= room {
            return vec![text.to_owned()];
        }
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ') {
            let is_last = lines.len() == most;
            match lines.last_mut() {
                Some(line) if is_last || self.width(line) + self.width(" ") + self.width(word) <= room => {
                    line.extend([" ", word])
                }
                _ => lines.push(word.to_owned()),
            }
        }
        lines.iter().map(|line| self.fit(line, room)).collect()
    }
}
