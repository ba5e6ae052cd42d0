//! Scenes as files. PNG and PDF come from the flat SVG, whose text is outlines, so no font is needed.

use krilla::configure::{ConfigurationBuilder, PdfVersion};
use krilla_svg::SurfaceExt;
use resvg::{tiny_skia, usvg};

use super::scene::{Background, Scene};
use super::{deck, frame, svg};
use crate::config::Failure;

const MOST_PIXELS: f32 = 200e6;
/// At a scale of 1, which is 96 to the inch.
const PIXELS_PER_METRE: f32 = 96.0 / 0.0254;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Svg,
    Png,
    Pdf,
    Pptx,
}

impl Format {
    pub fn ending(self) -> &'static str {
        ["svg", "png", "pdf", "pptx"][self as usize]
    }

    /// Whether one file holds many figures.
    pub fn has_pages(self) -> bool {
        matches!(self, Self::Pdf | Self::Pptx)
    }
}

#[derive(Clone, Copy)]
pub struct Look {
    pub slide: bool,
    pub background: Background,
    pub scale: Option<f32>,
}

/// One file for each scene; but one for all, where the format has pages.
pub fn export(scenes: &[Scene], format: Format, look: Look) -> Result<Vec<Vec<u8>>, Failure> {
    let scale = look.scale.unwrap_or(if format == Format::Png { 2.0 } else { 1.0 });
    let frame = if look.slide || format == Format::Pptx { frame::slide } else { frame::page };
    let framed: Vec<Scene> = scenes.iter().map(frame).collect();
    let (is_dark, has_paper) = (look.background == Background::Dark, look.background != Background::Transparent);
    let flat = framed.iter().map(|scene| svg::flat(scene, scale, is_dark, has_paper));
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
        Format::Png => flat.map(|text| png(&parsed(text)?, scale)).collect::<Result<_, _>>().map_err(fault),
        Format::Pptx => {
            deck::write(&framed, look.background).map(|file| vec![file]).map_err(|error| fault(error.to_string()))
        }
        Format::Pdf => {
            flat.map(parsed).collect::<Result<Vec<_>, _>>().and_then(|trees| Ok(vec![pdf(&trees)?])).map_err(fault)
        }
    }
}

/// It carries its resolution, so that it is pasted at the same size whatever the scale.
fn png(tree: &usvg::Tree, scale: f32) -> Result<Vec<u8>, String> {
    let size = Some(tree.size())
        .filter(|size| size.width() * size.height() <= MOST_PIXELS)
        .ok_or("it is over the figure size limit of 200 megapixels")?
        .to_int_size();
    let mut pixmap = tiny_skia::Pixmap::new(size.width(), size.height()).ok_or("it is empty")?;
    resvg::render(tree, tiny_skia::Transform::identity(), &mut pixmap.as_mut());
    let (mut bytes, density) = (Vec::new(), (PIXELS_PER_METRE * scale).round() as u32);
    let mut encoder = png::Encoder::new(&mut bytes, size.width(), size.height());
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: density, yppu: density, unit: png::Unit::Meter }));
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixmap.take_demultiplied()));
    written.map(|()| bytes).map_err(|error| error.to_string())
}

fn pdf(trees: &[usvg::Tree]) -> Result<Vec<u8>, String> {
    // pdfLaTeX warns of any later version.
    let configuration =
        ConfigurationBuilder::new().with_version(PdfVersion::Pdf15).finish().map_err(|error| format!("{error:?}"))?;
    let mut document = krilla::Document::new_with(krilla::SerializeSettings { configuration, ..Default::default() });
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
