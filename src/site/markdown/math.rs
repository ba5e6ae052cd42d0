//! TeX as MathML.

use pulldown_latex::config::{DisplayMode, RenderConfig};
use pulldown_latex::event::{Content, Dimension, DimensionUnit, Event, Grouping, ScriptType, Visual};
use pulldown_latex::{Parser, Storage};

use crate::diagram::escape;

const LONGEST_FORMULA: usize = 8000;
/// These define macros, which could expand without end, or write characters by number.
const REFUSED: [&str; 11] = [
    "def",
    "edef",
    "gdef",
    "xdef",
    "let",
    "futurelet",
    "global",
    "newcommand",
    "renewcommand",
    "providecommand",
    "char",
];

/// A formula that cannot be set is shown as code.
pub fn math(tex: &str, is_block: bool) -> String {
    let set = is_allowed(tex).then(|| mathml(tex, is_block).or_else(|| mathml(&translated(tex), is_block))).flatten();
    set.unwrap_or_else(|| format!("<code>{}</code>", escape(tex)))
}

fn is_allowed(tex: &str) -> bool {
    tex.len() <= LONGEST_FORMULA && !commands(tex).any(|command| REFUSED.contains(&command.0))
}

/// The name after each backslash, and the text from there to the next backslash.
fn commands(tex: &str) -> impl Iterator<Item = (&str, &str)> {
    tex.split('\\').skip(1).map(|piece| piece.split_at(piece.bytes().take_while(u8::is_ascii_alphabetic).count()))
}

/// The same formula in the part of LaTeX that the library reads. A macro of the author's own is set as its name.
fn translated(tex: &str) -> String {
    let mut out = tex.split('\\').next().unwrap_or("").to_owned();
    let mut is_escaped = false;
    for (name, rest) in commands(tex) {
        let after_argument = || rest.split_once('}').map_or("", |split| split.1);
        out += &match name {
            _ if is_escaped => format!("\\{name}{rest}"),
            "mbox" | "hbox" | "textnormal" => format!("\\text{rest}"),
            "nonumber" | "notag" => rest.to_owned(),
            "label" | "tag" => after_argument().to_owned(),
            "begin" if rest.starts_with("{eqnarray") => format!("\\begin{{array}}{{rcl}}{}", after_argument()),
            "end" if rest.starts_with("{eqnarray") => format!("\\end{{array}}{}", after_argument()),
            _ if is_unknown(name) => format!("\\operatorname{{{name}}}{rest}"),
            _ => format!("\\{name}{rest}"),
        };
        is_escaped = !is_escaped && name.is_empty() && rest.is_empty();
    }
    out
}

fn is_unknown(command: &str) -> bool {
    let (tex, storage) = (format!("\\{command}"), Storage::new());
    let first = Parser::new(&tex, &storage).next();
    !command.is_empty()
        && first.is_some_and(|event| event.is_err_and(|error| error.to_string().contains("unknown primitive")))
}

fn mathml(tex: &str, is_block: bool) -> Option<String> {
    let (storage, mut mathml) = (Storage::new(), String::new());
    let events = Parser::new(tex, &storage).collect::<Result<Vec<_>, _>>().ok()?;
    let display_mode = if is_block { DisplayMode::Block } else { DisplayMode::Inline };
    let mut safe = Vec::new();
    for event in events.into_iter().map(as_text) {
        // The library may put a space before a function's name, which as in `\log_2` would count as the script's base.
        if let (Some(Event::Script { .. }), Event::Content(Content::Function(_))) = (safe.last(), &event) {
            safe.extend([Event::Begin(Grouping::Normal), event, Event::End]);
        } else {
            safe.push(event);
        }
    }
    let events = safe.into_iter().map(Ok::<_, std::fmt::Error>);
    pulldown_latex::push_mathml(&mut mathml, events, RenderConfig { display_mode, ..RenderConfig::default() }).ok()?;
    Some(mathml)
}

/// The library escapes only text, so whatever has a character that means something in HTML becomes text.
fn as_text(event: Event) -> Event {
    let Event::Content(content) = event else { return event };
    let mut buffer = [0; 8];
    let symbol = match content {
        Content::Text("&nbsp;") => {
            return Event::Space { width: Some(Dimension::new(0.3, DimensionUnit::Em)), height: None, depth: None };
        }
        Content::Function(name) if name.contains(['<', '>', '&']) => return Event::Content(Content::Text(name)),
        Content::Relation { content, .. } => char::from(content.encode_utf8_to_buf(&mut buffer)[0]),
        Content::Ordinary { content, .. } | Content::Delimiter { content, .. } => content,
        _ => return event,
    };
    Event::Content(match symbol {
        '<' => Content::Text(" < "),
        '>' => Content::Text(" > "),
        '&' => Content::Text("&"),
        _ => content,
    })
}

/// A formula's symbols on one line, for where there is only text.
pub fn plain(tex: &str) -> String {
    // Scripts alone read well as they are written.
    if !is_allowed(tex) || !tex.contains('\\') {
        return tex.to_owned();
    }
    let (tex, storage) = (translated(tex), Storage::new());
    let mut events = Parser::new(&tex, &storage).map_while(Result::ok);
    std::iter::from_fn(|| next_plain(&mut events)).collect()
}

/// The text of the next element. There is none at the end of a group.
fn next_plain<'t>(events: &mut dyn Iterator<Item = Event<'t>>) -> Option<String> {
    let event = events.next()?;
    let mut operand = || {
        let text = next_plain(events).unwrap_or_default();
        if text.chars().count() > 1 && !text.starts_with('(') { format!("({text})") } else { text }
    };
    Some(match event {
        Event::End => return None,
        Event::Begin(grouping) => {
            let inside = std::iter::from_fn(|| next_plain(events));
            let (open, close) =
                if let Grouping::LeftRight(open, close) = grouping { (open, close) } else { (None, None) };
            open.map(String::from).into_iter().chain(inside).chain(close.map(String::from)).collect()
        }
        Event::Script { ty: ScriptType::Subscript, .. } => format!("{}_{}", operand(), operand()),
        Event::Script { ty: ScriptType::Superscript, .. } => format!("{}^{}", operand(), operand()),
        Event::Script { ty: ScriptType::SubSuperscript, .. } => format!("{}_{}^{}", operand(), operand(), operand()),
        Event::Visual(Visual::Fraction(_)) => format!("{}/{} ", operand(), operand()),
        Event::Visual(Visual::SquareRoot) => format!("√{}", operand()),
        Event::Visual(Visual::Root) => format!("{}^(1/{})", operand(), operand()),
        Event::Visual(Visual::Negation) => format!(" not{}", next_plain(events)?),
        Event::Content(Content::Text(text) | Content::Number(text) | Content::Function(text)) => {
            text.replace("&nbsp;", " ")
        }
        Event::Content(Content::Relation { content, .. }) => {
            format!(" {} ", String::from_utf8_lossy(content.encode_utf8_to_buf(&mut [0; 8])))
        }
        Event::Content(
            Content::Ordinary { content, .. }
            | Content::LargeOp { content, .. }
            | Content::BinaryOp { content, .. }
            | Content::Delimiter { content, .. }
            | Content::Punctuation(content),
        ) => content.into(),
        Event::Space { .. } | Event::EnvironmentFlow(_) => " ".into(),
        Event::StateChange(_) => String::new(),
    })
}
