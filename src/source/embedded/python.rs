//! Finds the strings of a script that are CUDA: those that define a GPU function, and the code that they are joined to.
//!
//! A string is judged by what it holds and not by the call that it reaches, so CuPy, PyCUDA, `load_inline`, NVRTC and
//! any wrapper of them are all alike.

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::{Node, Parser};

use super::literal::{Holes, Piece, pieces};
use super::{Chunk, Found, defines_gpu_function, last_line};

/// A longer value is no number and no type's name.
const LONGEST_CONSTANT: usize = 40;

/// One string, or several that are added up with whatever stands between them.
struct Sum {
    pieces: Vec<Piece>,
    /// The variable that gets it.
    target: Option<String>,
    /// It is added to what the variable had.
    is_appended: bool,
}

struct Script<'s> {
    text: &'s str,
    /// In the order of the text.
    nodes: Vec<Node<'s>>,
}

pub(super) fn snippets(text: &str) -> Found {
    let mut parser = Parser::new();
    let tree = parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok().and_then(|()| parser.parse(text, None));
    let Some(tree) = tree else { return Found::default() };
    let (mut nodes, mut waiting) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = waiting.pop() {
        nodes.push(node);
        let first = waiting.len();
        waiting.extend(node.named_children(&mut node.walk()));
        waiting[first..].reverse();
    }
    let script = Script { text, nodes };
    select(script.sums(), &script.constants())
}

impl<'s> Script<'s> {
    fn field(&self, node: Node, name: &str) -> &'s str {
        node.child_by_field_name(name).map_or("", |child| &self.text[child.byte_range()])
    }

    /// For each string or variable that is formatted, by where it starts or by its name, how.
    fn formatted(&self) -> (FxHashMap<usize, Holes>, FxHashMap<&'s str, Holes>) {
        let (mut by_place, mut by_name) = (FxHashMap::default(), FxHashMap::default());
        for &node in &self.nodes {
            let (operand, holes) = match node.kind() {
                "binary_operator" if self.field(node, "operator") == "%" => ("left", Holes::Percent),
                "attribute" if self.field(node, "attribute").starts_with("format") => ("object", Holes::Braces),
                _ => continue,
            };
            by_name.insert(self.field(node, operand), holes);
            let operands = node.child_by_field_name(operand).into_iter().flat_map(|operand| self.operands(operand));
            by_place.extend(operands.map(|operand| (operand.start_byte(), holes)));
        }
        (by_place, by_name)
    }

    /// What an expression adds up, from left to right. A string stands for what is made of it, as by `.strip()`.
    fn operands(&self, expression: Node<'s>) -> Vec<Node<'s>> {
        let (mut found, mut waiting) = (Vec::new(), vec![expression]);
        while let Some(node) = waiting.pop() {
            let is_sum = node.kind() == "binary_operator" && self.field(node, "operator") == "+";
            let receiver = match node.kind() {
                "binary_operator" if self.field(node, "operator") == "%" => node.child_by_field_name("left"),
                "call" => node.child_by_field_name("function").and_then(|method| method.child_by_field_name("object")),
                _ => None,
            };
            if is_sum || matches!(node.kind(), "concatenated_string" | "parenthesized_expression") {
                let first = waiting.len();
                waiting.extend(node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment"));
                waiting[first..].reverse();
            } else if let Some(string) = receiver.filter(|receiver| receiver.kind().ends_with("string")) {
                waiting.push(string);
            } else {
                found.push(node);
            }
        }
        found
    }

    /// The text in `dedent(text)` or `Template(text)`.
    fn unwrapped(&self, value: Node<'s>) -> Node<'s> {
        let is_wrapper = ["dedent", "Template"].iter().any(|name| self.field(value, "function").ends_with(name));
        value
            .child_by_field_name("arguments")
            .filter(|_| is_wrapper)
            .and_then(|list| list.named_child(0))
            .unwrap_or(value)
    }

    fn sums(&self) -> Vec<Sum> {
        let (by_place, by_name) = self.formatted();
        let (mut sums, mut taken) = (Vec::new(), FxHashSet::default());
        let mut assigned: FxHashMap<usize, (&str, bool)> = FxHashMap::default();
        for &node in &self.nodes {
            match node.kind() {
                // A string that stands alone is documentation.
                "expression_statement" => {
                    taken.extend(node.child(0).filter(|only| only.kind() == "string").map(|only| only.id()))
                }
                kind @ ("assignment" | "augmented_assignment") => {
                    let value = node.child_by_field_name("right").map(|value| self.unwrapped(value).start_byte());
                    assigned.extend(value.map(|start| (start, (self.field(node, "left"), kind != "assignment"))));
                }
                "string" | "concatenated_string" | "binary_operator" | "parenthesized_expression"
                    if !taken.contains(&node.id()) =>
                {
                    let operands = self.operands(node);
                    if operands.len() == 1 && operands[0].kind() != "string" {
                        continue;
                    }
                    let (target, is_appended) = assigned.get(&node.start_byte()).copied().unzip();
                    let mut sum = Sum {
                        pieces: Vec::new(),
                        target: target.map(str::to_owned),
                        is_appended: is_appended == Some(true),
                    };
                    for operand in operands {
                        if operand.kind() != "string" {
                            let text = self.text[operand.byte_range()].to_owned();
                            sum.pieces.push(Piece::Hole(Chunk { line: operand.start_position().row as u32 + 1, text }));
                        } else if taken.insert(operand.id()) {
                            let holes = by_place.get(&operand.start_byte()).or_else(|| by_name.get(target?));
                            sum.pieces.extend(pieces(operand, self.text, holes.copied().unwrap_or(Holes::Jinja)));
                        }
                    }
                    // The shorter sums that this one starts with.
                    let inner = std::iter::successors(Some(node), |sum| {
                        sum.child_by_field_name("left").or_else(|| sum.named_child(0))
                    });
                    taken.extend(inner.take_while(|sum| sum.kind() != "call").map(|sum| sum.id()));
                    sums.push(sum);
                }
                _ => {}
            }
        }
        sums
    }

    /// The variables that only ever get one number or one name, such as `TILE = 16` or `REAL = "float"`.
    fn constants(&self) -> FxHashMap<&'s str, &'s str> {
        let mut values: FxHashMap<&str, Option<&str>> = FxHashMap::default();
        let mut bind = |name: &'s str, value: Option<&'s str>| {
            values
                .entry(name)
                .and_modify(|known| *known = known.filter(|&known| Some(known) == value))
                .or_insert(value);
        };
        for &node in &self.nodes {
            let is_word = |text: &&str| {
                text.len() <= LONGEST_CONSTANT && text.chars().all(|c| c.is_ascii_alphanumeric() || " .".contains(c))
            };
            let value = |field: &str| match node.child_by_field_name(field)?.kind() {
                "integer" | "float" => Some(self.field(node, field)).filter(is_word),
                "string" => Some(self.field(node, field).trim_matches(['"', '\''])).filter(is_word),
                _ => None,
            };
            let (names, value) = match node.kind() {
                "assignment" => (self.field(node, "left"), value("right")),
                // The fields of `format` and `%`.
                "keyword_argument" if self.field(node, "name") != self.field(node, "value") => {
                    (self.field(node, "name"), value("value"))
                }
                "pair" if self.field(node, "key").trim_matches(['"', '\'']) != self.field(node, "value") => {
                    (self.field(node, "key"), value("value"))
                }
                "augmented_assignment" | "for_statement" | "for_in_clause" => (self.field(node, "left"), None),
                "named_expression" => (self.field(node, "name"), None),
                "parameters" | "lambda_parameters" | "as_pattern_target" | "import_from_statement" => {
                    (&self.text[node.byte_range()], None)
                }
                _ => continue,
            };
            names
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .filter(|name| !name.is_empty())
                .for_each(|name| bind(name, value));
        }
        values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

impl Sum {
    /// With a name in place of each hole.
    fn text(&self) -> String {
        self.pieces.iter().map(|piece| if let Piece::Text(chunk) = piece { chunk.text.as_str() } else { "x" }).collect()
    }

    /// The variables that it takes whole items from, as opposed to a part of a statement.
    fn ingredients(&self) -> Vec<&str> {
        let (mut names, mut depth) = (Vec::new(), 0);
        for piece in &self.pieces {
            match piece {
                Piece::Text(Chunk { text, .. }) => {
                    depth += text.matches(['{', '(']).count() as isize - text.matches(['}', ')']).count() as isize
                }
                Piece::Hole(hole) => names.extend((depth == 0).then_some(hole.text.as_str())),
            }
        }
        names.extend(self.target.as_deref().filter(|_| self.is_appended));
        names
    }
}

/// Whether a string reads as C++, or as the end of some.
fn is_code(text: &str) -> bool {
    let is_directive =
        |line: &str| ["#define", "#include", "#if", "#pragma"].iter().any(|start| line.starts_with(start));
    text.lines().map(str::trim).any(|line| line.ends_with([';', '{', '}']) || is_directive(line))
}

fn select(sums: Vec<Sum>, constants: &FxHashMap<&str, &str>) -> Found {
    let texts: Vec<String> = sums.iter().map(Sum::text).collect();
    let mut programs = petgraph::unionfind::UnionFind::new(sums.len());
    let (mut latest, mut code_variables) = (FxHashMap::<&str, usize>::default(), FxHashSet::default());
    for (index, sum) in sums.iter().enumerate() {
        let mut holds_code = is_code(&texts[index]) || defines_gpu_function(&texts[index]);
        for &ingredient in sum.ingredients().iter().filter_map(|name| latest.get(name)) {
            programs.union(ingredient, index);
            holds_code = true;
        }
        match sum.target.as_deref() {
            Some(target) if holds_code => {
                latest.insert(target, index);
                code_variables.insert(target.to_owned());
            }
            Some(target) => _ = latest.remove(target),
            None => {}
        }
    }
    let labels = programs.into_labeling();
    let mut whole: FxHashMap<usize, String> = FxHashMap::default();
    labels.iter().zip(&texts).for_each(|(&label, text)| *whole.entry(label).or_default() += text);
    whole.retain(|_, text| defines_gpu_function(text));
    let (mut found, mut first_of) = (Found::default(), FxHashMap::default());
    for ((sum, text), label) in sums.into_iter().zip(&texts).zip(labels) {
        // What is appended is code whatever it looks like; a message that merely quotes the source is not.
        let is_part = is_code(text) || defines_gpu_function(text) || sum.is_appended && whole.contains_key(&label);
        if whole.contains_key(&label) && is_part {
            let index = found.snippets.len();
            found.joined.push((*first_of.entry(label).or_insert(index), index));
            found.snippets.push(filled(sum, constants, &code_variables));
        }
    }
    found
}

/// Each hole gets its value if that is known, and else a name with a `$`, which means nothing.
fn filled(sum: Sum, constants: &FxHashMap<&str, &str>, code_variables: &FxHashSet<String>) -> Vec<Chunk> {
    let ingredients: Vec<String> = sum.ingredients().into_iter().map(str::to_owned).collect();
    let mut chunks: Vec<Chunk> = Vec::new();
    for piece in sum.pieces {
        let Chunk { line, text: expression } = match piece {
            Piece::Text(chunk) => {
                chunks.push(chunk);
                continue;
            }
            Piece::Hole(hole) => hole,
        };
        let name = expression.strip_prefix("str(").and_then(|call| call.strip_suffix(')')).unwrap_or(&expression);
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
        let before = chunks.last().map_or("", |chunk| last_line(&chunk.text));
        let text = match constants.get(name) {
            Some(value) => (*value).to_owned(),
            None if ingredients.contains(&expression) && code_variables.contains(name) && before.trim().is_empty() => {
                continue;
            }
            None => format!("${}", if is_plain { name.replace('.', "_") } else { format!("hole{}", chunks.len()) }),
        };
        chunks.push(Chunk { line, text });
    }
    chunks
}
