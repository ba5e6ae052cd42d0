//! The first pass, by tree-sitter: where a file's items start, and which names are types, templates and values.
//!
//! C++ cannot be read without knowing that about its names, and the grammar needs no such knowledge to find them.
//! It is given the expanded tokens with function bodies, parameters and initialisers left empty: there it would
//! misread expressions without an error node, and spend most of its time.

use std::cell::RefCell;
use std::num::NonZeroU16;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use tree_sitter::{Language, Node, ParseOptions, Parser};
use ustr::{Ustr, UstrMap};

use super::words::{is_attribute, is_ignored_qualifier, is_keyword, is_plain_specifier};
use crate::preprocess::{Kind, Stream, Token};

/// What a name has been declared as. It may be several of these.
pub(super) type Sort = u8;
pub(super) const TYPE: Sort = 1;
pub(super) const TEMPLATE: Sort = 2;
pub(super) const VALUE: Sort = 4;

const DEEPEST: usize = 200;
/// How far a `>` or a `;` is looked for. Without a limit, a long chain of `<` would take quadratic time.
const MOST_IN_ANGLES: usize = 400;

#[derive(Default)]
pub(super) struct Outline {
    pub names: UstrMap<Sort>,
    /// The index of each item's first token in the main stream, in order.
    pub starts: Vec<usize>,
}

/// The grammar's fields. Finding one by its name takes longer than finding its node.
struct Fields {
    name: NonZeroU16,
    declarator: NonZeroU16,
    ty: NonZeroU16,
    body: NonZeroU16,
}

static FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    let language = Language::from(tree_sitter_cuda::LANGUAGE);
    let id = |name| language.field_id_for_name(name).expect("the grammar has the field");
    Fields { name: id("name"), declarator: id("declarator"), ty: id("type"), body: id("body") }
});

/// What tree-sitter reads.
#[derive(Default)]
struct Hollow {
    text: String,
    /// The main stream's tokens that were kept: their offsets here, and their indices there.
    origins: Vec<(usize, usize)>,
}

pub(super) fn outline(stream: &Stream) -> Outline {
    let mut hollow = Hollow::default();
    hollow.add(stream, true);
    let mut outline = Outline::default();
    if let Some(tree) = parse(&hollow.text) {
        outline.items(tree.root_node(), &hollow, 0);
    }
    outline
}

fn parse(text: &str) -> Option<tree_sitter::Tree> {
    thread_local!(static PARSER: RefCell<Option<Parser>> = const { RefCell::new(None) });
    PARSER.with_borrow_mut(|parser| {
        if parser.is_none() {
            parser.insert(Parser::new()).set_language(&tree_sitter_cuda::LANGUAGE.into()).ok()?;
        }
        let parser = parser.as_mut()?;
        // The callback comes every hundred parser steps. Error recovery on noise can take without end.
        let mut calls = 1000 + text.len() / 25;
        let mut progress = |_: &tree_sitter::ParseState| {
            calls -= 1;
            if calls == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree =
            parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options));
        // A cancelled parse would be resumed by the next one.
        parser.reset();
        tree
    })
}

impl Hollow {
    fn add(&mut self, stream: &Stream, is_main: bool) {
        let tokens = &stream.tokens;
        let (mut at, mut asides, mut later) = (0, stream.asides.iter().peekable(), Vec::new());
        // The first of the tokens just before `at` that are left out.
        let (mut previous, mut left_out) = ("", None);
        loop {
            while let Some(aside) = asides.next_if(|aside| aside.at <= at) {
                later.extend((aside.at == at && is_whole(&aside.stream.tokens)).then_some(&aside.stream));
            }
            let Some(token) = tokens.get(at) else { break };
            let text = token.text.as_str();
            if token.kind == Kind::Word
                && (is_attribute(text) || is_ignored_qualifier(text) || is_plain_specifier(text))
            {
                left_out.get_or_insert(at);
                let has_operand = is_attribute(text) && tokens.get(at + 1).is_some_and(|next| next.is("("));
                at = if has_operand { past_group(tokens, at + 1) } else { at + 1 };
                continue;
            }
            if token.spaced || token.expanded || token.kind != Kind::Mark || left_out.is_some() {
                self.text.push(' ');
            }
            let first = left_out.take().unwrap_or(at);
            if is_main {
                self.origins.push((self.text.len(), first));
            }
            let (written, next) = emptied(previous, tokens, at).unwrap_or((text, at + 1));
            self.text.push_str(written);
            (previous, at) = (tokens[next - 1].text.as_str(), next);
        }
        for aside in later {
            self.text.push('\n');
            self.add(aside, false);
        }
    }

    fn name(&self, node: Node) -> Option<Ustr> {
        self.text.get(node.byte_range()).map(Ustr::from)
    }
}

/// For a bracket whose contents name nothing for other items: what stands for it, and the index after its end.
fn emptied(previous: &str, tokens: &[Token], at: usize) -> Option<(&'static str, usize)> {
    let follows_word = previous.starts_with(|first: char| first.is_alphabetic() || first == '_');
    match tokens[at].text.as_str() {
        "{" if matches!(previous, ")" | "noexcept" | "override" | "final" | "=" | "}") => {
            Some(("{}\n", past_group(tokens, at)))
        }
        // The name that is declared may itself stand in parentheses, as in `Size (*name)(int)` or `Size (name)(int)`.
        "(" if follows_word && !is_keyword(previous) => {
            let end = past_group(tokens, at);
            let is_declarator =
                tokens.get(at + 1)?.kind == Kind::Mark || matches!(tokens.get(end)?.text.as_str(), "(" | "[");
            (!is_declarator && end > at + 3).then_some(("()", end))
        }
        "=" if previous != "operator" => past_plain_value(tokens, at + 1).map(|end| ("=a", end)),
        "<" if follows_word && previous != "operator" => past_plain_angles(tokens, at).map(|end| ("<>", end)),
        _ => None,
    }
}

/// The index of the `;` that ends what starts at `first`, if that is several tokens and surely one value or one type.
fn past_plain_value(tokens: &[Token], first: usize) -> Option<usize> {
    let mut at = first;
    while at < first + MOST_IN_ANGLES {
        at = match tokens.get(at)?.text.as_str() {
            ";" => return (at > first + 1).then_some(at),
            "(" | "[" => past_group(tokens, at),
            "<" => past_plain_angles(tokens, at)?,
            "," | ">" | ")" | "]" | "{" | "}" => return None,
            _ => at + 1,
        };
    }
    None
}

/// The index after the `>` that closes the `<` at `open`, if nothing between them could make it a comparison.
fn past_plain_angles(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate().skip(open).take(MOST_IN_ANGLES) {
        match token.text.as_str() {
            "<" => depth += 1,
            ">" if depth == 1 => return Some(at + 1),
            ">" => depth -= 1,
            "," | "=" | "::" | "*" | "&" | "..." => {}
            _ if token.kind == Kind::Mark => return None,
            _ => {}
        }
    }
    None
}

/// Whether the tokens could be whole items.
fn is_whole(tokens: &[Token]) -> bool {
    let count = |text: &str| tokens.iter().filter(|token| token.is(text)).count();
    count("{") == count("}") && tokens.last().is_none_or(|last| last.is(";") || last.is("}"))
}

/// The index after the bracket that closes the one at `open`.
pub(super) fn past_group(tokens: &[Token], open: usize) -> usize {
    let Some(opener) = tokens.get(open).map(|token| token.text) else { return open };
    let closer = match opener.as_str() {
        "(" => super::name!(")"),
        "[" => super::name!("]"),
        _ => super::name!("}"),
    };
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += i32::from(token.text == opener) - i32::from(token.text == closer);
        depth == 0
    };
    tokens[open..].iter().position(closes).map_or(tokens.len(), |at| open + at + 1)
}

impl Outline {
    fn items(&mut self, list: Node, hollow: &Hollow, depth: usize) {
        for item in list.named_children(&mut list.walk()) {
            let origin = hollow.origins.binary_search_by_key(&item.start_byte(), |origin| origin.0);
            if let (Ok(index), false) = (origin, list.is_error() || list.kind() == "enumerator_list") {
                self.starts.push(hollow.origins[index].1);
            }
            self.item(item, 0, hollow, depth + 1);
        }
    }

    fn item(&mut self, node: Node, template: Sort, hollow: &Hollow, depth: usize) {
        if depth > DEEPEST {
            return;
        }
        let kind = node.kind();
        let (field, sort) = match kind {
            "ERROR" => return self.items(node, hollow, depth),
            "template_declaration" | "friend_declaration" => {
                let template = if kind == "friend_declaration" { template } else { TEMPLATE };
                return node
                    .named_children(&mut node.walk())
                    .for_each(|inner| self.item(inner, template, hollow, depth + 1));
            }
            "namespace_definition" | "linkage_specification" => (FIELDS.declarator, 0),
            "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" | "alias_declaration" => {
                (FIELDS.name, TYPE)
            }
            "enumerator" | "concept_definition" => (FIELDS.name, VALUE),
            "type_definition" => (FIELDS.declarator, TYPE),
            "function_definition" | "declaration" | "field_declaration" => (FIELDS.declarator, VALUE),
            _ => return,
        };
        let ty = node.child_by_field_id(FIELDS.ty.get());
        // What has no type is a constructor, or an unknown macro.
        if field == FIELDS.name || ty.is_some() {
            for named in node.children_by_field_id(field, &mut node.walk()) {
                if let Some(name) = declared_name(named).and_then(|name| hollow.name(name)) {
                    *self.names.entry(name).or_default() |= sort | template;
                }
            }
        }
        if let Some(ty) = ty {
            self.item(ty, 0, hollow, depth + 1);
        }
        match node.child_by_field_id(FIELDS.body.get()) {
            Some(body) if body.kind().ends_with("_list") => self.items(body, hollow, depth),
            Some(body) if kind == "linkage_specification" => self.item(body, 0, hollow, depth + 1),
            _ => {}
        }
    }
}

fn declared_name(mut node: Node) -> Option<Node> {
    for _ in 0..DEEPEST {
        node = match node.kind() {
            "identifier" | "field_identifier" | "type_identifier" | "primitive_type" => return Some(node),
            "reference_declarator" | "parenthesized_declarator" => node.named_child(0)?,
            // It was declared elsewhere, and `template <class T> void A<T>::f()` would make `f` look like a template.
            "qualified_identifier" => return None,
            _ => {
                node.child_by_field_id(FIELDS.declarator.get()).or_else(|| node.child_by_field_id(FIELDS.name.get()))?
            }
        };
    }
    None
}
