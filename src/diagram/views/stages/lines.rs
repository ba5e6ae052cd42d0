//! Measures and wraps a formula or a statement.

use crate::diagram::font::{self, Font};

pub const TEXT: Font = font::LENGTH;
/// For the range under the sign of a fold.
pub const SUBSCRIPT: Font = font::DIGITS;
pub const INDENT: f32 = 14.0;
/// Past so many lines, the rest is not wrapped.
pub const MOST_LINES: usize = 8;

/// The stretches of a formula, each with whether it is a subscript.
pub fn runs(text: &str) -> Vec<(&str, bool)> {
    let (mut all, mut rest) = (Vec::new(), text);
    while let Some((before, (range, after))) =
        rest.split_once("_{").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        all.extend([(before, false), (range, true)]);
        rest = after;
    }
    all.push((rest, false));
    all
}

pub fn width(text: &str) -> f32 {
    runs(text).into_iter().map(|(run, is_low)| if is_low { SUBSCRIPT } else { TEXT }.width(run)).sum()
}

/// Breaks where the fewest brackets are open and the operator binds least, and cuts nothing off.
pub fn wrapped(text: &str, room: f32) -> Vec<String> {
    /// A line is at least this full.
    const LEAST_SHARE: f32 = 0.4;
    let (mut lines, mut rest, mut open) = (Vec::new(), text, 0_i32);
    loop {
        let room = if lines.is_empty() { room } else { room - INDENT };
        let (mut best, mut depth, mut is_low) = (None::<(i32, usize, i32)>, open, false);
        let (mut taken, is_too_long) = (0.0, width(rest) > room && lines.len() < MOST_LINES);
        for (at, letter) in rest.char_indices().take_while(|_| is_too_long) {
            let (before, after) = rest.split_at(at);
            let binding = match letter {
                _ if is_low => None,
                _ if after.starts_with("   where") => Some(-4),
                _ if before.ends_with("; ") => Some(-2),
                _ if before.ends_with(", ")
                    || [" if ", " else ", " and ", " or "].iter().any(|word| after.starts_with(word)) =>
                {
                    Some(0)
                }
                _ if after.starts_with(" + ") || after.starts_with(" - ") || before.ends_with(" = ") => Some(1),
                ' ' | '*' | '/' => Some(3),
                _ if before.ends_with('(') => Some(4),
                _ => None,
            };
            if !is_low && taken > room {
                break;
            }
            if let Some(cost) = binding.map(|binding| 4 * depth + binding).filter(|_| taken > LEAST_SHARE * room) {
                best = best.filter(|best| best.0 < cost).or(Some((cost, at, depth)));
            }
            depth += i32::from("([⌊".contains(letter)) - i32::from(")]⌋".contains(letter));
            is_low |= after.starts_with("_{");
            let is_mark = is_low && (after.starts_with("_{") || "{}".contains(letter));
            taken +=
                if is_mark { 0.0 } else { if is_low { SUBSCRIPT } else { TEXT }.width(&after[..letter.len_utf8()]) };
            is_low &= letter != '}';
        }
        let end = best.map_or(rest.len(), |best| best.1);
        lines.push(rest[..end].trim().replace("   ", "\u{a0}\u{a0} "));
        let Some((_, at, depth)) = best else { return lines };
        (rest, open) = (rest[at..].trim_start(), depth);
    }
}
