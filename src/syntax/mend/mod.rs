//! Balances the brackets of a half-edited file, so that only the broken function is lost.
//!
//! One missing bracket shifts every pair after it. The grammar cannot tell where it belongs, but the indentation can.
//! Each repair is recorded, and the function around it counts as not read.

mod braces;

use crate::preprocess::{Kind, Mend, Stream, Token, opens_namespace};
use braces::Edit;

/// How many braces are put in or taken out in one file.
const MOST_EDITS: usize = 8;
const TAB_WIDTH: u32 = 4;

/// A token, as far as the layout of the text goes.
#[derive(Clone, Copy)]
struct Step {
    shape: Shape,
    /// That of its line.
    indent: u32,
    opens_line: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Brace {
        is_namespace: bool,
    },
    EndBrace,
    /// `(` or `[`.
    Open,
    Close,
    Semicolon,
    /// The first token of a label, which is often set to the left.
    Label,
    Colon,
    Other,
}

/// Mends a file's tokens, and those of its untaken branches.
pub(super) fn mend(text: &str, stream: &mut Stream) {
    mend_part(text, stream, true);
}

/// A branch that is not `whole` may rightly stop inside a bracket, or start inside one.
fn mend_part(text: &str, stream: &mut Stream, whole: bool) {
    stream.asides.iter_mut().for_each(|aside| mend_part(text, &mut aside.stream, false));
    let (braces, others) = surplus(&stream.tokens);
    if others > 0 {
        close_parentheses(text, stream, whole);
    }
    for _ in 0..braces.unsigned_abs().min(MOST_EDITS) {
        match braces::best_edit(&steps(text, &stream.tokens), braces > 0, whole) {
            Some(Edit::Close(at)) => {
                // What ends a class needs a semicolon, and after any other block one does no harm.
                let in_call = stream.tokens.get(at).is_some_and(|next| next.is(")") || next.is("]"));
                insert(stream, vec![(at, if in_call { &["}"] } else { &["}", ";"] })]);
            }
            Some(Edit::Remove(at)) => {
                stream.tokens[at].text = ";".into();
                stream.mends.insert(stream.mends.partition_point(|mend| mend.at < at), Mend { at, missing: "{" });
            }
            None => break,
        }
    }
}

/// How many more braces open than close, and how many more of the other brackets.
fn surplus(tokens: &[Token]) -> (isize, isize) {
    let marks = tokens.iter().filter(|token| token.kind == Kind::Mark);
    marks.fold((0, 0), |(braces, others), mark| match mark.text.as_bytes() {
        b"{" => (braces + 1, others),
        b"}" => (braces - 1, others),
        b"(" | b"[" => (braces, others + 1),
        b")" | b"]" => (braces, others - 1),
        _ => (braces, others),
    })
}

fn steps(text: &str, tokens: &[Token]) -> Vec<Step> {
    let (mut reached, mut indent) = (None, 0);
    let step = |(index, token): (usize, &Token)| {
        // What a macro produces stands on the line of its invocation, or further on.
        let mut opens_line = false;
        if reached < Some(token.start) {
            let from = reached.replace(token.start).unwrap_or(0) as usize;
            let passed = text.get(from..token.start as usize).unwrap_or("");
            if let Some(line) = passed.rsplit_once('\n').map(|(_, line)| line).or((index == 0).then_some(passed)) {
                let blanks = line.chars().take_while(|c| c.is_whitespace());
                (indent, opens_line) = (blanks.map(|c| if c == '\t' { TAB_WIDTH } else { 1 }).sum(), true);
            }
        }
        let shape = match token.text.as_str() {
            "{" => Shape::Brace { is_namespace: opens_namespace(&tokens[..index]) },
            "}" => Shape::EndBrace,
            "(" | "[" => Shape::Open,
            ")" | "]" => Shape::Close,
            ";" => Shape::Semicolon,
            ":" => Shape::Colon,
            "case" => Shape::Label,
            _ if token.kind == Kind::Word && tokens.get(index + 1).is_some_and(|next| next.is(":")) => Shape::Label,
            _ => Shape::Other,
        };
        Step { shape, indent, opens_line }
    };
    tokens.iter().enumerate().map(step).collect()
}

/// Closes each `(` and `[` that is left open, where its statement or its function's head ends.
fn close_parentheses(text: &str, stream: &mut Stream, whole: bool) {
    let (tokens, steps) = (&stream.tokens, steps(text, &stream.tokens));
    // Each open bracket, with the first place where it could have ended.
    let (mut open, mut unclosed): (Vec<(usize, Option<usize>)>, _) = (Vec::new(), Vec::new());
    let is_brace = |at: usize| matches!(steps[at].shape, Shape::Brace { .. });
    for (at, step) in steps.iter().enumerate() {
        // However its last line breaks off, a statement has ended where a line is set further left than it.
        if step.opens_line && !matches!(step.shape, Shape::Close | Shape::Label) {
            let is_head = matches!(tokens[at].text.as_str(), "__global__" | "template");
            let is_left = |opener: usize| step.indent < steps[opener].indent + u32::from(is_head);
            let innermost = open.iter_mut().rev().take_while(|(opener, end)| !is_brace(*opener) && end.is_none());
            innermost.take_while(|(opener, _)| is_left(*opener)).for_each(|(_, end)| *end = Some(at));
        }
        if let Some((opener, end @ None)) = open.last_mut() {
            let previous = tokens[at - 1].text.as_str();
            let goes_on = matches!(previous, "," | "(" | "=" | "]");
            let starts_item = step.opens_line && step.indent <= steps[*opener].indent;
            let ends_statement = step.shape == Shape::Semicolon && !tokens[opener.saturating_sub(1)].is("for");
            *end = (ends_statement || !goes_on && (starts_item || is_brace(at))).then_some(at);
        }
        match step.shape {
            Shape::Open | Shape::Brace { .. } => open.push((at, None)),
            Shape::Close => {
                // In `f(a[i)` it is the `[` that is left open.
                let is_other = |(opener, _): &mut (usize, _)| tokens[*opener].is("[") && tokens[at].is(")");
                unclosed.extend(open.pop_if(is_other).map(|(opener, _)| (opener, at)));
                let is_other = |(opener, _): &mut (usize, _)| tokens[*opener].is("(") && tokens[at].is("]");
                unclosed.extend(open.pop_if(is_other).map(|(opener, _)| (opener, at)));
                open.pop_if(|(opener, _)| !is_brace(*opener));
            }
            Shape::EndBrace => {
                while let Some((opener, end)) = open.pop().filter(|(opener, _)| !is_brace(*opener)) {
                    unclosed.push((opener, end.unwrap_or(at)));
                }
            }
            _ => {}
        }
    }
    let left = open.into_iter().rev().filter(|(opener, _)| !is_brace(*opener));
    unclosed.extend(left.filter_map(|(opener, end)| Some((opener, end.or(whole.then_some(tokens.len()))?))));
    let closer = |(opener, at): (usize, usize)| (at, if tokens[opener].is("(") { &[")"][..] } else { &["]"] });
    insert(stream, unclosed.into_iter().map(closer).collect());
}

/// Puts marks before the tokens at the given indices.
fn insert(stream: &mut Stream, mut marks: Vec<(usize, &[&'static str])>) {
    marks.sort_by_key(|(at, _)| *at);
    let old = std::mem::take(&mut stream.tokens);
    let (mut copied, mut mends) = (0, Vec::new());
    // Where each old index from there on has moved, by how much.
    let mut shifts = Vec::new();
    for (at, texts) in marks {
        stream.tokens.extend(&old[copied..at]);
        copied = at;
        mends.push(Mend { at: stream.tokens.len(), missing: texts[0] });
        let before = old[at.saturating_sub(1)];
        let mark = |text: &&str| Token {
            text: (*text).into(),
            kind: Kind::Mark,
            start: before.end.saturating_sub(1),
            ..before
        };
        stream.tokens.extend(texts.iter().map(mark));
        shifts.push((at, stream.tokens.len() - at));
    }
    stream.tokens.extend(&old[copied..]);
    let places = stream.asides.iter_mut().map(|aside| &mut aside.at);
    for at in places.chain(stream.mends.iter_mut().map(|mend| &mut mend.at)) {
        *at += shifts[..shifts.partition_point(|(from, _)| from <= at)].last().map_or(0, |(_, shift)| *shift);
    }
    stream.mends.extend(mends);
    stream.mends.sort_by_key(|mend| mend.at);
}
