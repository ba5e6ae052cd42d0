//! reStructuredText into Markdown, for what stands between `@rst` and `@endrst`.
//!
//! Every word is kept. A directive that is not known shows its contents, and a table stays as it is typed.

use super::blocks::{fenced, indented, joined, list_marker, tex_on_one_line};
use super::markers::{Line, indent};
use super::{ParamDoc, is_item_name, plain};

/// Blocks nested deeper than this are shown as they are typed.
const DEEPEST: usize = 32;
const ADORNMENTS: &str = "=-~^+*#\"'`";

/// The fields that describe parameters go to `params`.
pub(super) fn convert(lines: &[Line], params: &mut Vec<ParamDoc>) -> String {
    Converter { params, depth: 0 }.blocks(lines)
}

struct Converter<'c> {
    params: &'c mut Vec<ParamDoc>,
    depth: usize,
}

/// The indented lines that some lines start with, set to the left, and how many they are.
fn body(lines: &[Line]) -> (Vec<Line>, usize) {
    let length = lines.iter().take_while(|line| line.text.is_empty() || line.text.starts_with(' ')).count();
    let mut body: Vec<Line> = lines[..length].iter().map(|line| Line { text: line.text.clone(), ..*line }).collect();
    let margin = body.iter().filter(|line| !line.text.is_empty()).map(|line| indent(&line.text)).min().unwrap_or(0);
    body.iter_mut().for_each(|line| drop(line.text.drain(..margin.min(line.text.len()))));
    (body, length)
}

fn is_adornment(line: &Line) -> bool {
    line.text.len() >= 3 && ADORNMENTS.chars().any(|mark| line.text.trim_matches(mark).is_empty())
}

fn is_table(line: &str) -> bool {
    line.starts_with("+-") || line.starts_with("==") && line.contains(" ==")
}

impl Converter<'_> {
    fn blocks(&mut self, mut lines: &[Line]) -> String {
        if self.depth >= DEEPEST {
            return fenced("text", &joined(lines));
        }
        self.depth += 1;
        let mut blocks = Vec::new();
        while !lines.is_empty() {
            let (markdown, length) = self.block(lines);
            blocks.extend(Some(markdown).filter(|markdown| !markdown.is_empty()));
            lines = &lines[length..];
        }
        self.depth -= 1;
        blocks.join("\n\n")
    }

    /// The text after a marker, with the indented lines below it.
    fn item(&mut self, first: &str, lines: &[Line]) -> (String, usize) {
        let (mut inside, length) = body(&lines[1..]);
        // A literal block is indented beyond the first line's text, and has to stay so.
        let margin = lines[1..=length].iter().filter(|line| !line.text.is_empty()).map(|line| indent(&line.text)).min();
        if first.ends_with("::") && margin > Some(lines[0].text.len() - first.len()) {
            inside.iter_mut().filter(|line| !line.text.is_empty()).for_each(|line| line.text.insert(0, ' '));
        }
        inside.insert(0, Line { text: first.trim_start().to_owned(), ..lines[0] });
        (self.blocks(&inside), 1 + length)
    }

    /// The block that starts at the first line, and how many lines it has.
    fn block(&mut self, lines: &[Line]) -> (String, usize) {
        let first = lines[0].text.as_str();
        let paragraph = lines.iter().take_while(|line| !line.text.is_empty()).count();
        let marker = if first.starts_with("#. ") || first.starts_with("+ ") {
            first.find(' ').map_or(0, |at| at + 1)
        } else {
            list_marker(first)
        };
        let field = first
            .strip_prefix(':')
            .and_then(|rest| rest.split_once(':'))
            .filter(|(_, rest)| rest.is_empty() || rest.starts_with(' '));
        let field = field.filter(|(name, _)| !name.is_empty());
        if first.is_empty() || is_adornment(&lines[0]) && !is_table(first) {
            (String::new(), 1)
        } else if indent(first) > 0 {
            let (inside, length) = body(lines);
            (self.blocks(&inside), length)
        } else if let Some(markup) = first.strip_prefix(".. ").or((first == "..").then_some("")) {
            let (inside, length) = body(&lines[1..]);
            (self.explicit(markup, inside, lines[0].number), 1 + length)
        } else if is_table(first) || first.starts_with(">>> ") {
            (fenced("text", &joined(&lines[..paragraph])), paragraph)
        } else if marker > 0 {
            let (inside, length) = self.item(&first[marker..], lines);
            let marker = if first.starts_with(['-', '*', '+']) { "- " } else { "1. " };
            (format!("{marker}{}", indented(&inside, marker.len()).trim_start()), length)
        } else if let Some((name, text)) = field {
            let (markdown, length) = self.item(text, lines);
            (self.field(name, markdown, lines[0].number), length)
        } else if lines.get(1).is_some_and(is_adornment) {
            (format!("## {}", inline(first)), 2)
        } else {
            self.paragraph(lines)
        }
    }

    /// With the literal block that a `::` announces.
    fn paragraph(&mut self, lines: &[Line]) -> (String, usize) {
        let length = lines.iter().take_while(|line| !line.text.is_empty() && indent(&line.text) == 0).count();
        let text = joined(&lines[..length]);
        let Some(words) = text.strip_suffix("::") else { return (inline(&text), length) };
        let (code, more) = body(&lines[length..]);
        let colon = if words.is_empty() || words.ends_with(char::is_whitespace) { "" } else { ":" };
        (format!("{}{colon}\n\n{}", inline(words), fenced("text", joined(&code).trim_matches('\n'))), length + more)
    }

    fn field(&mut self, name: &str, markdown: String, line: u32) -> String {
        match name.split_once(' ') {
            Some(("param" | "tparam" | "parameter" | "arg", declared)) => {
                let name = declared.rsplit([' ', '*', '&']).next().unwrap_or("").to_owned();
                self.params.push(ParamDoc { name, direction: None, markdown, line });
                String::new()
            }
            _ => labelled(if name == "return" { "returns" } else { name }, &markdown),
        }
    }

    /// What starts with two dots: a directive, a footnote, a target or a comment.
    fn explicit(&mut self, markup: &str, mut inside: Vec<Line>, number: u32) -> String {
        let directive = markup.split_once("::").filter(|(name, _)| !name.contains(' '));
        let Some((name, argument)) = directive.map(|(name, argument)| (name, argument.trim())) else {
            inside.insert(0, Line { text: markup.to_owned(), number });
            return match markup.strip_prefix('_').and_then(|target| target.split_once(": ")) {
                Some((name, url)) => format!("{}: {}", inline(name), plain::escape(url.trim())),
                None if markup.starts_with('[') => self.blocks(&inside),
                None => String::new(),
            };
        };
        let is_option = |line: &&Line| {
            line.text.starts_with(':') && line.text.split(' ').next().is_some_and(|key| key.ends_with(':'))
        };
        inside.drain(..inside.iter().take_while(is_option).count());
        let text = joined(&inside);
        let label = match name {
            "code-block" | "code" | "sourcecode" | "parsed-literal" => {
                let language = if ["", "c++"].contains(&argument) { "cpp" } else { argument };
                return fenced(&language.replace('`', ""), text.trim_matches('\n'));
            }
            "math" => return format!("$${}$$", tex_on_one_line(&format!("{argument}\n{text}\n"))),
            "image" | "figure" => {
                return format!("![](<{}>)\n\n{}", argument.replace(['<', '>'], ""), self.blocks(&inside));
            }
            "literalinclude" | "include" => return format!("See `{argument}`."),
            "highlight" | "contents" | "index" | "raw" | "toctree" => return String::new(),
            "admonition" | "rubric" | "topic" | "table" | "list-table" if !argument.is_empty() => {
                return labelled(argument, &self.blocks(&inside));
            }
            "table" | "list-table" => return self.blocks(&inside),
            "seealso" => "See",
            "versionadded" => "Added in version",
            "versionchanged" => "Changed in version",
            _ => name,
        };
        inside.insert(0, Line { text: argument.to_owned(), number });
        labelled(label, &self.blocks(&inside))
    }
}

fn labelled(label: &str, markdown: &str) -> String {
    let mut letters = label.chars();
    let label: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    let starts_block = markdown.starts_with("```") || list_marker(markdown) > 0;
    format!("**{}:**{}{markdown}", plain::escape(&label), if starts_block { "\n\n" } else { " " })
}

/// Literals, roles and links. Emphasis is the same in both languages.
fn inline(mut text: &str) -> String {
    let words = |text: &str| text.replace("\\ ", "").replace('<', "\\<").replace('$', "\\$").replace('[', "\\[");
    let mut out = String::new();
    while let Some(open) = text.find('`') {
        let quote = if text[open..].starts_with("``") { "``" } else { "`" };
        let Some((inside, after)) = text[open + quote.len()..].split_once(quote) else { break };
        let before = &text[..open];
        let name = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, ':' | '-')).len();
        let role = before[name..]
            .find(':')
            .map(|colon| name + colon)
            .filter(|&start| quote == "`" && before.ends_with(':') && start + 1 < open);
        out += &words(&before[..role.unwrap_or(open)]);
        let inside = inside.replace('\n', " ");
        let is_link = quote == "`" && role.is_none() && after.starts_with('_');
        out += &match role {
            Some(start) => interpreted(before[start..].trim_matches(':'), &inside),
            None if is_link => match titled(&inside) {
                Some((title, url)) => format!("[{}](<{url}>)", words(if title.is_empty() { url } else { title })),
                None => words(&inside),
            },
            None => format!("`{inside}`"),
        };
        text = if is_link { after.trim_start_matches('_') } else { after };
    }
    out + &words(text)
}

/// The two halves of `title <target>`.
fn titled(text: &str) -> Option<(&str, &str)> {
    let (title, target) = text.strip_suffix('>')?.rsplit_once('<')?;
    (title.is_empty() || title.ends_with(' ')).then(|| (title.trim_end(), target))
}

fn interpreted(role: &str, text: &str) -> String {
    let (title, target) = titled(text).map_or((None, text), |(title, target)| (Some(plain::escape(title)), target));
    let name = target.trim_start_matches(['~', '!']).trim_start_matches("::");
    match (role, title) {
        ("math", _) => format!("$`{text}`$"),
        ("sub" | "sup", _) => format!("<{role}>{}</{role}>", plain::escape(text)),
        ("emphasis", _) => format!("*{}*", plain::escape(text)),
        ("strong", _) => format!("**{}**", plain::escape(text)),
        ("ref" | "doc" | "term" | "abbr", title) => title.unwrap_or_else(|| plain::escape(text)),
        ("code" | "literal", _) => format!("`{text}`"),
        (_, Some(title)) if is_item_name(name) => format!("[{title}][`{name}`]"),
        (_, Some(title)) => title,
        (_, None) if is_item_name(name) => format!("[`{name}`]"),
        (_, None) => format!("`{name}`"),
    }
}
