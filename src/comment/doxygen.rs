//! Doxygen's commands, written with `\` or `@`, into Markdown.

use super::markers::Line;
use super::{Doc, ParamDoc, copy_fence, fenced, is_item_name, note_links, plain};

/// The command at the start of a line, and the rest of the line.
fn command(line: &str) -> Option<(&str, &str)> {
    let text = line.trim_start().strip_prefix(['@', '\\'])?;
    Some(text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count()))
}

/// The label of a command that starts a labelled paragraph.
fn label(command: &str) -> Option<&'static str> {
    Some(match command {
        "return" | "returns" | "result" | "retval" => "Returns",
        "note" | "remark" | "remarks" => "Note",
        "warning" | "attention" => "Warning",
        "pre" => "Requires",
        "post" => "Ensures",
        "invariant" => "Invariant",
        "see" | "sa" => "See",
        "deprecated" => "Deprecated",
        "throw" | "throws" | "exception" => "Throws",
        "todo" => "To do",
        "bug" => "Bug",
        "since" => "Since",
        "author" | "authors" => "Author",
        "date" => "Date",
        "version" => "Version",
        _ => return None,
    })
}

pub(super) fn starts_section(line: &str) -> bool {
    command(line).is_some_and(|(name, _)| {
        matches!(name, "param" | "tparam" | "brief" | "file" | "copydoc") || label(name).is_some()
    })
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(' ').map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// With `as_typed`, the text around the commands is not Markdown.
pub(super) fn convert(mut lines: &[Line], as_typed: bool, doc: &mut Doc) {
    // How many of the last parameters the next line goes on describing, and whether a labelled paragraph is open.
    let (mut open_params, mut in_section) = (0, false);
    while let Some(line) = lines.first() {
        let is_table = |line: &Line| line.text.trim_start().starts_with('|');
        let may_be_art =
            !in_section && open_params == 0 && command(&line.text).is_none() && (as_typed || !is_table(line));
        let taken = verbatim(lines, doc)
            .unwrap_or_else(|| if may_be_art { plain::copy_block(lines, doc) } else { copy_fence(lines, doc) });
        lines = &lines[taken.max(1)..];
        if taken > 0 {
            (open_params, in_section) = (0, false);
            continue;
        }
        note_links(line, doc);
        let (name, rest) = command(&line.text).unwrap_or(("-", ""));
        let text = |text: &str, doc: &mut Doc| inline(text, as_typed, line.number, doc);
        let paragraph = match name {
            "param" | "tparam" => {
                let rest = rest.trim_start();
                let (names, rest) = first_word(
                    rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(rest, |split| split.1),
                );
                let markdown = text(rest.trim_start_matches(['-', ':', ' ']), doc);
                let names = names.split(',').map(|name| name.trim_matches(|c: char| !c.is_alphanumeric() && c != '_'));
                let before = doc.params.len();
                doc.params.extend(names.filter(|name| !name.is_empty()).map(|name| ParamDoc {
                    name: name.into(),
                    markdown: markdown.clone(),
                    line: line.number,
                }));
                (open_params, in_section) = (doc.params.len() - before, false);
                continue;
            }
            "brief" | "short" | "details" => text(rest.trim_start(), doc),
            "par" | "name" => format!("**{}**", text(rest.trim(), doc)),
            "section" | "subsection" | "defgroup" | "addtogroup" => format!("## {}\n", text(first_word(rest).1, doc)),
            "li" | "arg" => format!("- {}", text(rest.trim_start(), doc)),
            "file" | "ingroup" | "copydoc" | "copybrief" | "copydetails" | "class" | "struct" | "fn" | "def"
            | "internal" => {
                match name {
                    "file" => doc.is_for_file = true,
                    "ingroup" => doc.groups.extend(rest.split_whitespace().map(str::to_owned)),
                    _ if name.starts_with("copy") => {
                        doc.copy_of = first_word(rest).0.split('(').next().map(str::to_owned)
                    }
                    _ => {}
                }
                String::new()
            }
            "" if matches!(rest.trim(), "{" | "}") => String::new(),
            "see" | "sa" if rest.split(',').map(str::trim).all(is_item_name) => {
                let names: Vec<String> = rest.split(',').map(|name| format!("[`{}`]", name.trim())).collect();
                format!("**See:** {}", names.join(", "))
            }
            _ if label(name).is_some() => {
                format!("**{}:** {}", label(name).unwrap_or(""), text(rest.trim_start_matches([':', ' ']), doc))
            }
            _ => {
                let more = text(if in_section || open_params > 0 { line.text.trim_start() } else { &line.text }, doc);
                if more.is_empty() {
                    (open_params, in_section) = (0, false);
                }
                let first_open = doc.params.len() - open_params;
                doc.params[first_open..]
                    .iter_mut()
                    .for_each(|param| param.markdown = format!("{} {more}", param.markdown).trim().to_owned());
                if open_params == 0 {
                    doc.markdown += &format!("{more}\n");
                }
                continue;
            }
        };
        (open_params, in_section) = (0, !paragraph.is_empty());
        doc.markdown += &format!("\n{paragraph}\n");
    }
}

/// Copies a block of code or a displayed formula that starts at the first line. Returns how many lines that took.
fn verbatim(lines: &[Line], doc: &mut Doc) -> Option<usize> {
    let (name, rest) = command(&lines[0].text)?;
    let (end, rest) = match name {
        "code" => ("endcode", rest.split_once('}').filter(|_| rest.starts_with('{')).map_or(rest, |split| split.1)),
        "verbatim" => ("endverbatim", rest),
        "f" => ("f]", rest.strip_prefix('[')?),
        _ => return None,
    };
    let (mut text, mut taken) = (String::new(), 0);
    for line in std::iter::once(rest).chain(lines[1..].iter().map(|line| line.text.as_str())) {
        taken += 1;
        let closed = line.find(&format!("@{end}")).or_else(|| line.find(&format!("\\{end}")));
        text += &format!("{}\n", &line[..closed.unwrap_or(line.len())]);
        if closed.is_some() {
            break;
        }
    }
    doc.markdown += &match name {
        "f" => format!("\n$${}$$\n\n", text.trim().replace('\n', " ")),
        _ => format!(
            "\n{}\n",
            fenced(if name == "code" { "cpp" } else { "text" }, text.trim_start_matches('\n').trim_end())
        ),
    };
    Some(taken)
}

/// The commands inside a line.
fn inline(mut text: &str, as_typed: bool, line: u32, doc: &mut Doc) -> String {
    let mut out = String::new();
    let mut words = String::new();
    let flush = |words: &mut String| {
        let words = std::mem::take(words);
        if as_typed { plain::escape(&words) } else { keep_products(&words) }
    };
    while let Some(at) = text.find(['@', '\\']) {
        words += &text[..at];
        let in_word = words.ends_with(char::is_alphanumeric) || words.matches('`').count() % 2 == 1;
        let (name, rest) = command(&text[at..]).unwrap_or(("", ""));
        let operand = rest.trim_start();
        let word = first_word(operand).0.trim_end_matches(['.', ',', ';', ':', '!', '?']);
        let word = if word.contains('(') { word } else { word.trim_end_matches(')') };
        let (markup, rest) = match name {
            "f" if rest.starts_with('$') => {
                let end = rest.find("\\f$").or_else(|| rest.find("@f$"));
                (format!("${}$", rest[1..end.unwrap_or(rest.len())].trim()), end.map_or("", |end| &rest[end + 3..]))
            }
            "a" | "e" | "em" | "b" | "c" | "p" | "ref" if !in_word && rest.starts_with(' ') && !word.is_empty() => {
                let markup = match name {
                    "b" => format!("**{}**", plain::escape(word)),
                    "c" | "p" => format!("`{word}`"),
                    "ref" => {
                        doc.links.extend(is_item_name(word).then(|| (word.to_owned(), doc.file, line)));
                        format!("[`{word}`]")
                    }
                    _ => format!("*{}*", plain::escape(word)),
                };
                (markup, &operand[word.len()..])
            }
            _ => {
                words += &text[at..=at];
                text = &text[at + 1..];
                continue;
            }
        };
        out += &(flush(&mut words) + &markup);
        text = rest;
    }
    words += text;
    out + &flush(&mut words)
}

/// Escapes each `*` between two operands, as in `a*b*c`, which Markdown would take for emphasis.
fn keep_products(text: &str) -> String {
    let (mut out, mut in_code) = (String::new(), false);
    for (at, c) in text.char_indices() {
        in_code ^= c == '`';
        let after_operand = text[..at].ends_with(|c: char| c.is_alphanumeric() || matches!(c, ')' | ']'));
        if c == '*'
            && !in_code
            && after_operand
            && text[at + 1..].starts_with(|c: char| c.is_alphanumeric() || c == '(')
        {
            out.push('\\');
        }
        out.push(c);
    }
    out
}
