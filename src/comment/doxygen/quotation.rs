//! The commands that show another file, or a part of one.

use super::{Reader, convert_nested};
use crate::comment::Doc;
use crate::comment::blocks::{fenced, joined};
use crate::comment::markers::{Line, dedent};

/// How many files deep a comment's text may be quoted. A file may quote itself.
const DEEPEST_QUOTATION: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quotation {
    File(Form),
    /// The lines between the two that have a label in brackets.
    Snippet(Form),
    /// `@dontinclude`, which opens a file for the commands below.
    Open,
    /// Moves on to the line that has some text.
    Skip,
    /// Shows the next line that has it.
    Line,
    /// Shows all up to that line.
    Until,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Code,
    Verbatim,
    /// As a part of the comment.
    Doc,
}

impl Quotation {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "include" | "includelineno" => Self::File(Form::Code),
            "verbinclude" => Self::File(Form::Verbatim),
            "includedoc" => Self::File(Form::Doc),
            "snippet" | "snippetlineno" => Self::Snippet(Form::Code),
            "snippetdoc" => Self::Snippet(Form::Doc),
            "dontinclude" => Self::Open,
            "skip" => Self::Skip,
            "line" | "skipline" => Self::Line,
            "until" => Self::Until,
            _ => return None,
        })
    }
}

fn snippet<'t>(text: &'t str, label: &str) -> Option<Vec<&'t str>> {
    let marker = format!("[{}]", label.trim_matches(['[', ']']));
    let mut lines = text.lines().skip_while(|line| !line.contains(&marker));
    lines.next()?;
    let length = lines.clone().position(|line| line.contains(&marker))?;
    Some(lines.take(length).collect())
}

impl Reader<'_> {
    pub(super) fn quote_file(&mut self, quotation: Quotation) {
        let is_doc = self.option().is_some_and(|options| options.split(',').any(|option| option.trim() == "doc"));
        let form = match quotation {
            Quotation::Skip | Quotation::Line | Quotation::Until => return self.quote_lines(quotation),
            Quotation::File(form) | Quotation::Snippet(form) if !is_doc => form,
            _ => Form::Doc,
        };
        let (name, file) = (self.quoted().unwrap_or_else(|| self.word()), self.out.doc().file);
        let label = if matches!(quotation, Quotation::Snippet(_)) { self.argument() } else { "" };
        let here = self.sources.file(file);
        let text = if name == "this" { Some(here.text.clone()) } else { self.sources.quoted(name, &here.path) };
        let lines = text
            .as_deref()
            .and_then(|text| if label.is_empty() { Some(text.lines().collect()) } else { snippet(text, label) });
        let Some(lines) = lines.filter(|_| self.depth < DEEPEST_QUOTATION) else {
            let (missing, line) =
                (if label.is_empty() { name.to_owned() } else { format!("{name} [{label}]") }, self.lines[0].number);
            self.put_code(&format!("`{missing}`"));
            return self.out.doc().links.push((missing, file, line));
        };
        match quotation {
            Quotation::Open => {
                self.example = Some(lines.into_iter().map(str::to_owned).collect::<Vec<_>>().into_iter())
            }
            _ => self.show(&lines, form, name),
        }
    }

    fn quote_lines(&mut self, quotation: Quotation) {
        let sought = self.argument();
        let Some(example) = &mut self.example else { return self.out.words(sought) };
        let Some(at) = example.as_slice().iter().position(|line| line.contains(sought)) else { return };
        let passed: Vec<String> = example.by_ref().take(at + usize::from(quotation != Quotation::Skip)).collect();
        let shown = passed.iter().skip(if quotation == Quotation::Until { 0 } else { at });
        self.show(&shown.map(String::as_str).collect::<Vec<_>>(), Form::Code, "");
    }

    fn show(&mut self, lines: &[&str], form: Form, file_name: &str) {
        let number = self.lines[0].number;
        let mut lines: Vec<Line> =
            lines.iter().map(|text| Line { text: text.trim_end().replace('\t', "    "), number }).collect();
        if lines.is_empty() {
            return;
        }
        dedent(&mut lines);
        let markdown = match form {
            Form::Verbatim => fenced("text", &joined(&lines)),
            Form::Code => {
                let ending = file_name.rsplit_once('.').map(|(_, ending)| ending);
                fenced(
                    ending.filter(|ending| ending.chars().all(char::is_alphanumeric)).unwrap_or("cpp"),
                    &joined(&lines),
                )
            }
            Form::Doc => {
                let empty = Doc { file: self.out.doc().file, line: number, ..Doc::default() };
                let Doc { markdown, params, blocks, links, anchors, .. } =
                    convert_nested(self.sources, &lines, false, empty, self.depth + 1);
                self.end_section();
                let doc = self.out.doc();
                doc.add_params(params);
                doc.blocks.extend(blocks);
                doc.links.extend(links);
                doc.anchors.extend(anchors);
                markdown
            }
        };
        self.put_block(&markdown);
    }
}
