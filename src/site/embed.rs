//! Figures and links for the pages of another tool, such as Sphinx, MkDocs or mdBook.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::address::{Addresses, Target, slug};
use super::markdown::item_links;
use super::output::EMBEDDED_FIGURES;
use super::references::{figure, resolve, unknown_name};
use crate::comment::{self, Block};
use crate::config::{Config, Failure};
use crate::diagram::{self, Background, Format, Look, escape};
use crate::lower::Program;
use crate::model::Model;
use crate::source::{Diagnostic, FileId};

/// What a page with a figure needs once.
pub const STYLE: &str = concat!("<style>\n", include_str!("../../themes/embedded.css"), "</style>");

/// Where in the other tool's sources something is asked for.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub path: &'a str,
    pub line: u32,
    /// The way from its page to cudoc's folder, with a final `/`.
    pub root: &'a str,
}

/// Where a figure is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    /// A page that has both themes, and links to the site.
    Web,
    /// XHTML with no scripts or themes, as in EPUB.
    Book,
    Print,
}

pub struct Embedder<'e> {
    model: &'e Model<'e>,
    program: &'e Program<'e>,
    config: &'e Config,
    addresses: Addresses,
    /// Where the site is published, unless it lies in cudoc's folder.
    site_url: Option<&'e str>,
    /// The figures' files, by address.
    pub files: BTreeMap<String, Vec<u8>>,
    /// Each request that could not be met. Its answer is empty.
    pub faults: Vec<Failure>,
}

impl<'e> Embedder<'e> {
    pub fn new(program: &'e Program<'e>, config: &'e Config, site_url: Option<&'e str>) -> Self {
        let model = program.model;
        let (addresses, _) = Addresses::new(model);
        Self { model, program, config, addresses, site_url, files: BTreeMap::new(), faults: Vec::new() }
    }

    fn or_fault(&mut self, answer: Result<String, Failure>) -> String {
        answer.map_err(|fault| self.faults.push(fault)).unwrap_or_default()
    }

    fn url(&self, target: Target, asker: Asker) -> Option<String> {
        let address = self.addresses.of(target, self.model)?;
        Some(match self.site_url {
            Some(site) => format!("{}/{address}", site.trim_end_matches('/')),
            None => format!("{}{address}", asker.root),
        })
    }

    /// The URL of an item's page.
    pub fn link(&mut self, name: &str, asker: Asker) -> String {
        let url = resolve(self.model, name, None).and_then(|target| self.url(target, asker));
        self.or_fault(url.ok_or_else(|| unknown_name(self.model, name).at(format!("{}:{}", asker.path, asker.line))))
    }

    /// The HTML for what a `cudoc` block asks for; or for print, the address of a PDF.
    pub fn figure(&mut self, block: &str, asker: Asker, medium: Medium) -> String {
        let answer = self.draw(block, asker, medium);
        self.or_fault(answer)
    }

    fn draw(&mut self, text: &str, asker: Asker, medium: Medium) -> Result<String, Failure> {
        let block = Block { text: text.to_owned(), file: FileId::PRELUDE, line: asker.line };
        let failure =
            |fault: Diagnostic| Failure::new(fault.message, fault.hint).at(format!("{}:{}", fault.file, fault.line));
        let Some((function, scene)) = figure(self.program, self.config, &block, asker.path, None).map_err(failure)?
        else {
            return Ok(String::new());
        };
        let stem = format!(
            "{EMBEDDED_FIGURES}{}-{:08x}",
            slug(&self.model.decl(function).bare()),
            crc32fast::hash(text.as_bytes())
        );
        let mut file = |ending: &str, format, background| {
            let look = Look { slide: false, background, scale: None };
            let bytes = diagram::export(std::slice::from_ref(&scene), format, look)?.concat();
            self.files.insert(format!("{stem}{ending}"), bytes);
            Ok::<_, Failure>(format!("{stem}{ending}"))
        };
        if medium == Medium::Print {
            return file(".pdf", Format::Pdf, Background::Light);
        }
        let (root, words) = (inert(asker.root), inert(&scene.alternative));
        let light = file(".svg", Format::Svg, Background::Light)?;
        if medium == Medium::Book {
            return Ok(format!("<img src=\"{root}{light}\" alt=\"{words}\" style=\"max-width: 100%\"/>"));
        }
        let dark = file("-dark.svg", Format::Svg, Background::Dark)?;
        let image = |theme, address| format!("<img class=\"cudoc-{theme}\" src=\"{root}{address}\" alt=\"{words}\">");
        let page = inert(&self.url(Target::Item(function), asker).unwrap_or_default());
        Ok(format!("<a class=\"cudoc-figure\" href=\"{page}\">{}{}</a>", image("light", light), image("dark", dark)))
    }

    /// A page of Markdown, with HTML in place of each `cudoc` block and `cudoc:` link. It starts at the asker's line.
    pub fn page(&mut self, markdown: &str, asker: Asker) -> String {
        let markdown = &self.with_links(markdown, asker);
        let (lines, mut out) = (markdown.lines().collect::<Vec<_>>(), String::new());
        let (mut fences, mut at, mut has_figure) = (comment::fences(markdown).into_iter().peekable(), 0, false);
        while let Some(line) = lines.get(at) {
            let here = Asker { line: asker.line + at as u32, ..asker };
            let Some((range, block)) = fences.next_if(|fence| fence.0.start == at) else {
                writeln!(out, "{line}").ok();
                at += 1;
                continue;
            };
            match block {
                Some(block) => {
                    let indent = &line[..line.len() - line.trim_start().len()];
                    writeln!(out, "\n{indent}{}\n", self.figure(&block.text, here, Medium::Web)).ok();
                    has_figure = true;
                }
                None => out.extend(lines[range.clone()].iter().flat_map(|line| [line, "\n"])),
            }
            at = range.end;
        }
        if has_figure { format!("{out}\n{STYLE}\n") } else { out }
    }

    /// The other tools check or rewrite Markdown's links as if they led to their own pages, so these become HTML.
    fn with_links(&mut self, markdown: &str, asker: Asker) -> String {
        let (mut out, mut copied) = (String::new(), 0);
        for link in item_links(markdown) {
            let line = asker.line + markdown[..link.opening.start].matches('\n').count() as u32;
            let url = inert(&self.link(&link.name, Asker { line, ..asker }));
            let title =
                if link.title.is_empty() { String::new() } else { format!(" title=\"{}\"", inert(&link.title)) };
            // The lines after it keep their numbers.
            let line_break = if markdown[link.closing.clone()].contains('\n') { "\n" } else { "" };
            let (before, text) =
                (&markdown[copied..link.opening.start], &markdown[link.opening.end..link.closing.start]);
            write!(out, "{before}<a href=\"{url}\"{title}>{text}{line_break}</a>").ok();
            copied = link.closing.end;
        }
        out + &markdown[copied..]
    }
}

/// Text for an attribute, in which no dialect of Markdown finds any markup.
fn inert(text: &str) -> String {
    let plain = |c: char| if "`\\*[]$|{}\n".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() };
    escape(text).chars().map(plain).collect()
}
