//! A scene as an SVG, PNG or PDF file. All three come from the flat SVG, whose text is outlines, so no font is needed.

use krilla_svg::SurfaceExt;
use resvg::{tiny_skia, usvg};

use super::scene::{Background, Point, Scene};
use super::svg;
use crate::config::Failure;

const SLIDE: Point = (1280.0, 720.0);
const MOST_PIXELS: f32 = 200e6;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Svg,
    Png,
    Pdf,
}

impl Format {
    pub fn ending(self) -> &'static str {
        ["svg", "png", "pdf"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Look {
    pub slide: bool,
    pub background: Background,
    pub scale: Option<f32>,
}

/// One file for each scene; but one PDF, with a page for each.
pub fn export(scenes: &[Scene], format: Format, look: Look) -> Result<Vec<Vec<u8>>, Failure> {
    let scale = look.scale.unwrap_or(if format == Format::Png { 2.0 } else { 1.0 });
    let flat = scenes.iter().map(|scene| {
        let size = if look.slide { SLIDE } else { (scene.width, scene.height) };
        svg::flat(
            scene,
            (size.0 * scale, size.1 * scale),
            look.background == Background::Dark,
            look.background != Background::Transparent,
        )
    });
    let fault = |error: String| {
        Failure::new(
            format!("cannot make the {}: {error}", format.ending().to_uppercase()),
            "try a smaller --scale, or SVG",
        )
    };
    let parsed =
        |text: String| usvg::Tree::from_str(&text, &usvg::Options::default()).map_err(|error| error.to_string());
    match format {
        Format::Svg => Ok(flat.map(String::into_bytes).collect()),
        Format::Png => flat.map(|text| png(&parsed(text)?)).collect::<Result<_, _>>().map_err(fault),
        Format::Pdf => {
            flat.map(parsed).collect::<Result<Vec<_>, _>>().and_then(|trees| Ok(vec![pdf(&trees)?])).map_err(fault)
        }
    }
}

fn png(tree: &usvg::Tree) -> Result<Vec<u8>, String> {
    let size = Some(tree.size())
        .filter(|size| size.width() * size.height() <= MOST_PIXELS)
        .ok_or("it is over the figure size limit of 200 megapixels")?
        .to_int_size();
    let mut pixmap = tiny_skia::Pixmap::new(size.width(), size.height()).ok_or("it is empty")?;
    resvg::render(tree, tiny_skia::Transform::identity(), &mut pixmap.as_mut());
    pixmap.encode_png().map_err(|error| error.to_string())
}

fn pdf(trees: &[usvg::Tree]) -> Result<Vec<u8>, String> {
    let mut document = krilla::Document::new();
    for tree in trees {
        // A pixel is three quarters of a point.
        let size = krilla::geom::Size::from_wh(tree.size().width() * 0.75, tree.size().height() * 0.75)
            .ok_or("it is empty")?;
        let mut page = document.start_page_with(krilla::page::PageSettings::new(size));
        let mut surface = page.surface();
        surface.draw_svg(tree, size, krilla_svg::SvgSettings::default());
        surface.finish();
        page.finish();
    }
    document.finish().map_err(|error| format!("{error:?}"))
}
