//! What is open at each `#include` of a file, as far as the text tells before it is expanded.

use super::output::opens_namespace;
use super::scan::{Include, Piece, Scanned};
use super::token::{Kind, Token};

#[derive(Default)]
pub(super) struct Surroundings {
    /// The head of each namespace, such as `inline namespace v1`, outermost first.
    pub namespaces: Vec<Vec<Token>>,
    /// It stands in a function, a class or an initialiser.
    pub is_in_item: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Brace {
    /// With where its head starts and ends.
    Namespace(usize, usize),
    Linkage,
    Item,
}

/// Fills in those of a file's includes. Where its braces do not pair up, macros hold some, and nothing is known.
pub(super) fn note_surroundings(file: &mut Scanned) {
    let mut open = Vec::new();
    if !file.includes.is_empty() {
        follow(&file.pieces, &file.tokens, &mut open, &mut file.includes);
    }
    if !open.is_empty() {
        file.includes.iter_mut().for_each(|include| include.surroundings = Surroundings::default());
    }
}

fn follow(pieces: &[Piece], tokens: &[Token], open: &mut Vec<Brace>, includes: &mut [Include]) {
    for piece in pieces {
        match piece {
            Piece::Text(range) => {
                for at in range.clone().filter(|&at| tokens[at].kind == Kind::Mark) {
                    match tokens[at].text.as_str() {
                        "{" => open.push(brace(&tokens[..at])),
                        "}" => drop(open.pop()),
                        _ => {}
                    }
                }
            }
            Piece::Include(position) => {
                let head = |brace: &Brace| {
                    if let Brace::Namespace(start, end) = *brace { Some(tokens[start..end].to_vec()) } else { None }
                };
                let (namespaces, is_in_item) = (open.iter().filter_map(head).collect(), open.contains(&Brace::Item));
                includes[*position].surroundings = Surroundings { namespaces, is_in_item };
            }
            // Each branch starts from the same braces, and the last is taken to leave open what any would.
            Piece::Conditional(branches) => {
                let before = open.clone();
                for branch in branches {
                    open.clone_from(&before);
                    follow(&branch.pieces, tokens, open, includes);
                }
            }
            _ => {}
        }
    }
}

fn brace(before: &[Token]) -> Brace {
    if !opens_namespace(before) {
        return Brace::Item;
    }
    let is_linkage = before.last().is_some_and(|last| last.kind == Kind::String);
    let keyword = (!is_linkage).then(|| before.iter().rposition(|token| token.is("namespace"))).flatten();
    keyword.map_or(Brace::Linkage, |at| {
        Brace::Namespace(at - usize::from(at > 0 && before[at - 1].is("inline")), before.len())
    })
}
