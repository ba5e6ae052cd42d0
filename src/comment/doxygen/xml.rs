//! The XML form of Doxygen's commands, as in C#: `<summary>`, `<param name="n">` and their kin.

use super::output::{Gap, Section};
use super::{INDENT, Reader};
use crate::comment::blocks::{fenced, joined, on_one_line};
use crate::comment::doc::{ParamDoc, Part, Quote, Signature};
use crate::comment::markers::{Line, dedent};
use crate::comment::plain;

const SECTIONS: [&str; 9] =
    ["summary", "remarks", "returns", "value", "example", "exception", "seealso", "param", "typeparam"];
const OTHERS: [&str; 12] = [
    "para",
    "see",
    "paramref",
    "typeparamref",
    "c",
    "code",
    "list",
    "listheader",
    "item",
    "term",
    "description",
    "inheritdoc",
];
/// No tag is longer, so a stray `<` is not followed to the end of the comment.
const LONGEST_TAG: usize = 400;

struct Tag<'t> {
    name: &'t str,
    attributes: &'t str,
    is_end: bool,
    /// It ends in `/>`.
    is_empty: bool,
    length: usize,
}

impl<'t> Tag<'t> {
    /// The known tag that a text starts with.
    fn at(text: &'t str) -> Option<Self> {
        let rest = text.strip_prefix('<')?;
        let (is_end, rest) = rest.strip_prefix('/').map_or((false, rest), |rest| (true, rest));
        let (name, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_alphabetic).count());
        if !SECTIONS.contains(&name) && !OTHERS.contains(&name) || !rest.starts_with(['>', '/', ' ', '\n']) {
            return None;
        }
        let mut is_quoted = false;
        let end = rest.bytes().take(LONGEST_TAG).position(|byte| {
            is_quoted ^= byte == b'"';
            byte == b'>' && !is_quoted
        })?;
        let length = text.len() - rest.len() + end + 1;
        Some(Self { name, attributes: &rest[..end], is_end, is_empty: rest[..end].ends_with('/'), length })
    }

    fn attribute(&self, name: &str) -> Option<String> {
        let value = self.attributes.split_once(name)?.1.trim_start().strip_prefix('=')?.trim_start();
        let quote = value.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        Some(unescaped(value[1..].split(quote).next()?))
    }

    /// The item that it names, without the letter for its kind in `T:Name`.
    fn cref(&self) -> Option<String> {
        let cref = self.attribute("cref")?;
        let has_kind = cref.find(':') == Some(1) && !cref[1..].starts_with("::");
        Some(cref[if has_kind { 2 } else { 0 }..].to_owned())
    }
}

fn unescaped(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

pub(super) fn opens_section(line: &str) -> bool {
    let tag = Tag::at(line.trim_start()).filter(|tag| !tag.is_end);
    tag.is_some_and(|tag| ["summary", "remarks", "returns"].contains(&tag.name) || tag.attribute("name").is_some())
}

pub(super) fn has_tag(line: &str) -> bool {
    line.match_indices('<').any(|(at, _)| Tag::at(&line[at..]).is_some())
}

impl<'t> Reader<'t> {
    /// Does what the tag at the cursor says. Returns whether there is one: `vector<item>` and HTML's own tags are none.
    pub(super) fn xml_tag(&mut self) -> bool {
        let Some(tag) = Tag::at(self.rest) else { return false };
        let end = format!("</{}>", tag.name);
        let contents = self.rest[tag.length..].split_once(&end).map(|(contents, _)| contents);
        let is_html = match tag.name {
            "summary" => self.whole.contains("<details"),
            "code" => tag.is_end || contents.is_none_or(|code| !code.contains('\n')) || self.whole.contains("<pre>"),
            _ => false,
        };
        let is_in_word =
            self.whole[..self.whole.len() - self.rest.len()].ends_with(|c: char| c.is_ascii_alphanumeric());
        if is_html || !(tag.is_end || tag.is_empty || contents.is_some() && !is_in_word) {
            return false;
        }
        self.take(tag.length);
        let encloses_text = !tag.is_end && !tag.is_empty && matches!(tag.name, "c" | "code" | "see" | "seealso");
        let contents = contents.filter(|_| encloses_text).inspect(|contents| _ = self.take(contents.len() + end.len()));
        if tag.is_end {
            self.xml_end(tag.name)
        } else {
            self.xml_start(&tag, contents.unwrap_or(""))
        }
        true
    }

    fn xml_start(&mut self, tag: &Tag, contents: &str) {
        match tag.name {
            "summary" | "remarks" => self.end_section(),
            "returns" => self.xml_paragraph("Returns"),
            "value" => self.xml_paragraph("Value"),
            "example" => self.paragraph("Example"),
            "exception" => {
                self.xml_paragraph("Throws");
                tag.cref().into_iter().for_each(|name| self.put_code(&format!("`{name}`")));
                self.out.gap(Gap::Space);
            }
            "param" | "typeparam" => {
                let Some(name) = tag.attribute("name") else { return };
                let line = self.lines[0].number;
                self.end_section();
                self.out.doc().params.push(ParamDoc { name, direction: None, markdown: String::new(), line });
                self.out.start(if tag.is_empty { Section::Body } else { Section::Param });
            }
            "seealso" => {
                self.paragraph("See");
                self.xml_link(tag, contents);
                self.end_section();
            }
            "see" => self.xml_link(tag, contents),
            "paramref" | "typeparamref" => self.put_code(&format!("`{}`", tag.attribute("name").unwrap_or_default())),
            "c" => self.put_code(&format!("`{}`", on_one_line(&unescaped(contents)))),
            "code" => {
                let code = unescaped(contents.trim_start_matches("<![CDATA[").trim_end_matches("]]>"));
                let mut lines: Vec<Line> =
                    code.lines().map(|text| Line { text: text.trim_end().into(), number: 0 }).collect();
                dedent(&mut lines);
                self.put_block(&fenced("cpp", joined(&lines).trim_start_matches('\n')));
            }
            "para" => self.out.gap(Gap::Paragraph),
            "list" => {
                self.out.gap(if self.xml_lists.is_empty() { Gap::Paragraph } else { Gap::Line });
                self.xml_lists.push(if tag.attribute("type").is_some_and(|kind| kind == "number") {
                    "1."
                } else {
                    "-"
                });
            }
            "item" | "listheader" => {
                self.out.gap(Gap::Line);
                self.out.indent(INDENT * self.xml_lists.len().saturating_sub(1));
                self.out.markup(self.xml_lists.last().unwrap_or(&"-"));
                self.out.gap(Gap::Space);
                self.skip_to_words();
            }
            "term" | "description" => self.skip_to_words(),
            _ => {
                let doc = self.out.doc();
                let at = doc.markdown.trim_end().len();
                doc.quotes.extend(tag.cref().map(|name| Quote { of: Signature::parse(&name), part: Part::Whole, at }));
            }
        }
    }

    fn xml_end(&mut self, name: &str) {
        match name {
            "term" if self.rest.trim_start().starts_with("<description") => {
                self.out.markup(":");
                self.out.gap(Gap::Space);
                self.skip_to_words();
            }
            "list" => {
                self.xml_lists.pop();
                self.out.gap(if self.xml_lists.is_empty() { Gap::Paragraph } else { Gap::Line });
            }
            "para" => self.out.gap(Gap::Paragraph),
            _ if SECTIONS.contains(&name) => self.end_section(),
            _ => {}
        }
    }

    fn xml_paragraph(&mut self, label: &str) {
        self.paragraph(label);
        self.skip_to_words();
    }

    fn xml_link(&mut self, tag: &Tag, contents: &str) {
        let text = Some(on_one_line(&unescaped(contents))).filter(|text| !text.is_empty());
        match (tag.cref(), tag.attribute("href"), tag.attribute("langword")) {
            (Some(name), ..) => self.link(&name, text.as_deref(), false),
            (_, Some(url), _) => {
                let text = plain::escape(text.as_deref().unwrap_or(&url));
                self.out.markup(&format!("[{text}](<{}>)", url.replace(['<', '>'], "")));
            }
            (_, _, Some(word)) => self.put_code(&format!("`{word}`")),
            _ => self.out.words(contents),
        }
    }

    /// The comment's last line feed stays.
    fn skip_to_words(&mut self) {
        if !self.rest.trim_start().is_empty() {
            self.skip(&[' ', '\n']);
        }
    }
}
