//! A scene's shapes in DrawingML.

use crate::diagram::font::{Family, Font};
use crate::diagram::scene::{Anchor, Paint, Piece, Point, Rect, Scene, Shape, Stroke, text_rect};
use crate::diagram::svg::escape;

/// Pixels, at 96 to the inch, in the format's unit.
pub fn emu(pixels: f32) -> i64 {
    (pixels * 9525.0).round() as i64
}

pub fn fill(paint: Paint, is_dark: bool) -> String {
    paint
        .hex(is_dark)
        .map_or("<a:noFill/>".into(), |hex| format!(r#"<a:solidFill><a:srgbClr val="{hex:06X}"/></a:solidFill>"#))
}

/// Text lies over all else.
pub fn all(scene: &Scene, is_dark: bool) -> String {
    let (texts, others): (Vec<&Shape>, Vec<&Shape>) =
        scene.shapes.iter().partition(|shape| matches!(shape, Shape::Text { .. }));
    // The first number is the slide's own.
    others.into_iter().chain(texts).zip(2..).filter_map(|(shape, id)| one(shape, id, is_dark)).collect()
}

fn one(shape: &Shape, id: usize, is_dark: bool) -> Option<String> {
    let (name, (rect, geometry), paint, stroke, body) = match *shape {
        Shape::Link(..) | Shape::Rect { fill: Paint::None, stroke: Stroke::NONE, .. } => return None,
        Shape::Rect { rect, fill, stroke, radius } => ("Box", (rect, corners(rect, radius)), fill, stroke, None),
        Shape::Path { ref pieces, stroke } => ("Line", outline(pieces, "")?, Paint::None, stroke, None),
        Shape::Polygon { ref points, fill, stroke } => {
            let (first, rest) = points.split_first()?;
            let pieces: Vec<Piece> =
                [Piece::Move(*first)].into_iter().chain(rest.iter().copied().map(Piece::Line)).collect();
            ("Shape", outline(&pieces, "<a:close/>")?, fill, stroke, None)
        }
        Shape::Text { at, ref text, font, anchor, paint } => {
            let rect = Rect { y: at.1 - 0.6 * font.size, h: 1.2 * font.size, ..text_rect(at, text, font, anchor) };
            let body = words(text, font, anchor, &fill(paint, is_dark));
            ("Text", (rect, corners(rect, 0.0)), Paint::None, Stroke::NONE, Some(body))
        }
    };
    let [x, y, width, height] = [rect.x, rect.y, rect.w, rect.h].map(emu);
    let dashes = match (stroke.dotted, stroke.dashed) {
        (true, _) => "sysDot",
        (_, true) => "dash",
        _ => "solid",
    };
    Some(format!(
        r#"<p:sp><p:nvSpPr><p:cNvPr id="{id}" name="{name} {id}"/><p:cNvSpPr/><p:nvPr/></p:nvSpPr><p:spPr><a:xfrm><a:off x="{x}" y="{y}"/><a:ext cx="{width}" cy="{height}"/></a:xfrm>{geometry}{}<a:ln w="{}">{}<a:prstDash val="{dashes}"/></a:ln></p:spPr>{}</p:sp>"#,
        fill(paint, is_dark),
        emu(stroke.width),
        fill(stroke.paint, is_dark),
        body.unwrap_or_default()
    ))
}

fn corners(rect: Rect, radius: f32) -> String {
    if radius == 0.0 {
        return r#"<a:prstGeom prst="rect"><a:avLst/></a:prstGeom>"#.into();
    }
    // In thousandths of a per cent of the shorter side.
    let share = ((radius / rect.w.min(rect.h)).min(0.5) * 100_000.0) as u32;
    format!(r#"<a:prstGeom prst="roundRect"><a:avLst><a:gd name="adj" fmla="val {share}"/></a:avLst></a:prstGeom>"#)
}

/// A free shape, and the box around it.
fn outline(pieces: &[Piece], ending: &str) -> Option<(Rect, String)> {
    let boxes = pieces.iter().flat_map(|piece| piece.points()).map(|(x, y)| Rect::new(x, y, 0.0, 0.0));
    let around = boxes.reduce(Rect::union)?;
    // A path with no width or height is not drawn.
    let around = Rect { w: around.w.max(0.1), h: around.h.max(0.1), ..around };
    let point = |(x, y): Point| format!(r#"<a:pt x="{}" y="{}"/>"#, emu(x - around.x), emu(y - around.y));
    let step = |piece: &Piece| {
        let tag = match piece {
            Piece::Move(_) => "moveTo",
            Piece::Line(_) => "lnTo",
            Piece::Curve(..) => "cubicBezTo",
        };
        format!("<a:{tag}>{}</a:{tag}>", piece.points().map(point).collect::<String>())
    };
    let (width, height, steps) = (emu(around.w), emu(around.h), pieces.iter().map(step).collect::<String>());
    let path = format!(r#"<a:path w="{width}" h="{height}">{steps}{ending}</a:path>"#);
    Some((around, format!("<a:custGeom><a:avLst/><a:pathLst>{path}</a:pathLst></a:custGeom>")))
}

/// In fonts that every slide program has, and that are about as wide as the ones that were measured.
fn words(text: &str, font: Font, anchor: Anchor, colour: &str) -> String {
    let face = if matches!(font.family, Family::Mono | Family::MonoBold) { "Courier New" } else { "Arial" };
    let bold = u8::from(matches!(font.family, Family::SansBold | Family::MonoBold));
    // A pixel is three quarters of a point, and sizes are in hundredths of one.
    let (size, align) = (((font.size * 75.0) as u32).max(100), ["l", "ctr", "r"][anchor as usize]);
    format!(
        r#"<p:txBody><a:bodyPr wrap="none" lIns="0" tIns="0" rIns="0" bIns="0" anchor="ctr"/><a:p><a:pPr algn="{align}"/><a:r><a:rPr sz="{size}" b="{bold}">{colour}<a:latin typeface="{face}"/></a:rPr><a:t>{}</a:t></a:r></a:p></p:txBody>"#,
        escape(text)
    )
}
