//! Slides as a `.pptx` file: a zip of XML parts, as ECMA-376 lays them out. Shapes and text can be edited.

mod shapes;

use std::io::{Cursor, Write};

use super::frame::SLIDE;
use super::scene::{Background, Paint, Scene};
use super::svg::escape;
use shapes::emu;

const HEAD: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n";
const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const COLOUR_MAP: &str = r#"<p:clrMap bg1="lt1" tx1="dk1" bg2="lt2" tx2="dk2" accent1="accent1" accent2="accent2" accent3="accent3" accent4="accent4" accent5="accent5" accent6="accent6" hlink="hlink" folHlink="folHlink"/>"#;
/// The format numbers slides from the first, and masters and layouts from the second.
const FIRST_SLIDE_ID: usize = 256;
const FIRST_MASTER_ID: u32 = 1 << 31;

/// A file under `ppt/`. Its kind names its content type, and the type of each link to it.
struct Part {
    kind: &'static str,
    number: usize,
    xml: String,
    /// The kind and the number of each part that it refers to, as `rId1`, `rId2` and so on.
    links: Vec<(&'static str, usize)>,
}

fn path_of(kind: &str, number: usize) -> String {
    match kind {
        "officeDocument" => "ppt/presentation.xml".into(),
        "theme" => format!("ppt/theme/theme{number}.xml"),
        _ => format!("ppt/{kind}s/{kind}{number}.xml"),
    }
}

fn content_type(kind: &str) -> String {
    let name = match kind {
        "officeDocument" => "presentationml.presentation.main".into(),
        "theme" => "theme".into(),
        _ => format!("presentationml.{kind}"),
    };
    format!("application/vnd.openxmlformats-officedocument.{name}+xml")
}

fn root(tag: &str, inner: &str) -> String {
    format!(
        r#"<p:{tag} xmlns:a="{SCHEMAS}/drawingml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships" xmlns:p="{SCHEMAS}/presentationml/2006/main">{inner}</p:{tag}>"#
    )
}

fn canvas(background: &str, shapes: &str) -> String {
    format!(
        r#"<p:cSld>{background}<p:spTree><p:nvGrpSpPr><p:cNvPr id="1" name=""/><p:cNvGrpSpPr/><p:nvPr/></p:nvGrpSpPr><p:grpSpPr/>{shapes}</p:spTree></p:cSld>"#
    )
}

/// The place for a speaker's notes.
fn notes(lines: &[&str]) -> String {
    let paragraphs: String =
        lines.iter().map(|line| format!("<a:p><a:r><a:t>{}</a:t></a:r></a:p>", escape(line))).collect();
    let shape = format!(
        r#"<p:sp><p:nvSpPr><p:cNvPr id="2" name="Notes"/><p:cNvSpPr/><p:nvPr><p:ph type="body" idx="1"/></p:nvPr></p:nvSpPr><p:spPr><a:xfrm><a:off x="685800" y="685800"/><a:ext cx="5486400" cy="7772400"/></a:xfrm></p:spPr><p:txBody><a:bodyPr/>{paragraphs}</p:txBody></p:sp>"#
    );
    canvas("", &shape)
}

fn presentation(slides: usize) -> Part {
    let masters = [("slideMaster", 1), ("notesMaster", 1), ("theme", 1)];
    let id = |at: usize| format!(r#"<p:sldId id="{}" r:id="rId{}"/>"#, FIRST_SLIDE_ID + at, masters.len() + 1 + at);
    let inner = format!(
        r#"<p:sldMasterIdLst><p:sldMasterId id="{FIRST_MASTER_ID}" r:id="rId1"/></p:sldMasterIdLst><p:notesMasterIdLst><p:notesMasterId r:id="rId2"/></p:notesMasterIdLst><p:sldIdLst>{}</p:sldIdLst><p:sldSz cx="{}" cy="{}"/><p:notesSz cx="6858000" cy="9144000"/>"#,
        (0..slides).map(id).collect::<String>(),
        emu(SLIDE.0),
        emu(SLIDE.1)
    );
    let links = masters.into_iter().chain((1..=slides).map(|number| ("slide", number))).collect();
    Part { kind: "officeDocument", number: 1, xml: root("presentation", &inner), links }
}

fn parts(slides: &[Scene], background: Background) -> Vec<Part> {
    let part = |kind, number, xml, links: &[(&'static str, usize)]| Part { kind, number, xml, links: links.to_vec() };
    let is_dark = background == Background::Dark;
    let paper = format!("<p:bg><p:bgPr>{}<a:effectLst/></p:bgPr></p:bg>", shapes::fill(Paint::Paper, is_dark));
    let layouts =
        format!(r#"<p:sldLayoutIdLst><p:sldLayoutId id="{}" r:id="rId1"/></p:sldLayoutIdLst>"#, FIRST_MASTER_ID + 1);
    let master = root("sldMaster", &(canvas(&paper, "") + COLOUR_MAP + &layouts));
    let mut parts = vec![
        presentation(slides.len()),
        part("slideMaster", 1, master, &[("slideLayout", 1), ("theme", 1)]),
        part("slideLayout", 1, root("sldLayout", &canvas("", "")), &[("slideMaster", 1)]),
        part("notesMaster", 1, root("notesMaster", &(notes(&[""]) + COLOUR_MAP)), &[("theme", 2)]),
    ];
    parts.extend([1, 2].map(|number| part("theme", number, include_str!("theme.xml").into(), &[])));
    for (slide, number) in slides.iter().zip(1..) {
        let drawn = root("sld", &canvas("", &shapes::all(slide, is_dark)));
        let said = root("notes", &notes(&[&slide.origin, &slide.alternative]));
        parts.push(part("slide", number, drawn, &[("slideLayout", 1), ("notesSlide", number)]));
        parts.push(part("notesSlide", number, said, &[("notesMaster", 1), ("slide", number)]));
    }
    parts
}

fn relationships(links: &[(&str, usize)]) -> String {
    let link = |(&(kind, number), id): (&(&str, usize), usize)| {
        let target = path_of(kind, number);
        format!(
            r#"<Relationship Id="rId{id}" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="/{target}"/>"#
        )
    };
    let all: String = links.iter().zip(1..).map(link).collect();
    format!(r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{all}</Relationships>"#)
}

/// `slides` are framed as slides.
pub fn write(slides: &[Scene], background: Background) -> zip::result::ZipResult<Vec<u8>> {
    let parts = parts(slides, background);
    let typed = |part: &Part| {
        format!(
            r#"<Override PartName="/{}" ContentType="{}"/>"#,
            path_of(part.kind, part.number),
            content_type(part.kind)
        )
    };
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{}</Types>"#,
        parts.iter().map(typed).collect::<String>()
    );
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |path: &str, xml: &str| -> zip::result::ZipResult<()> {
        // The default date is fixed, and so is the system here, so the same figures give the same bytes everywhere.
        archive.start_file(path, zip::write::SimpleFileOptions::DEFAULT.system(zip::System::Unix))?;
        Ok(write!(archive, "{HEAD}{xml}")?)
    };
    add("[Content_Types].xml", &types)?;
    add("_rels/.rels", &relationships(&[("officeDocument", 1)]))?;
    for part in &parts {
        let path = path_of(part.kind, part.number);
        add(&path, &part.xml)?;
        if let Some((folder, name)) = path.rsplit_once('/').filter(|_| !part.links.is_empty()) {
            add(&format!("{folder}/_rels/{name}.rels"), &relationships(&part.links))?;
        }
    }
    Ok(archive.finish()?.into_inner())
}
