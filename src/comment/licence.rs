//! Tells legal notices from the documentation around them.

use super::doxygen::is_doxygen;
use super::markers::{Line, is_rule};

/// In lower case. Each paragraph of the usual licences has one of these.
const LEGAL_WORDS: [&str; 25] = [
    "licens",
    "licenc",
    "copyright",
    "spdx-",
    "rights",
    "warrant",
    "redistribut",
    "liabilit",
    "liable",
    "permission",
    "\"as is\"",
    "this software",
    "the software",
    "this notice",
    "endorse",
    "proprietary",
    "confidential",
    "intellectual property",
    "government",
    "agreement",
    "terms and conditions",
    "applicable law",
    "public domain",
    "contribut",
    "trademark",
];

/// Whether a line starts a legal notice. A sentence that only mentions a licence or a copyright does not.
fn opens_notice(line: &str) -> bool {
    let lower = line.trim_start().to_lowercase();
    let anywhere = ["copyright (c)", "copyright ©", "copyright 19", "copyright 20", "spdx-", "all rights reserved"];
    let grants = ["is licensed under", "is free software", "general public license"];
    let is_claim = anywhere.iter().any(|sign| lower.contains(sign)) && !lower.starts_with(['@', '\\']);
    let is_grant = lower.starts_with("this ") && grants.iter().any(|sign| lower.contains(sign));
    let openings = ["Licensed under", "Licensed to", "Permission is hereby granted"];
    is_claim || is_grant || openings.iter().any(|start| line.trim_start().starts_with(start))
}

/// A notice names a holder. In "Copyright 2011 applies to that part", the year is followed by a verb.
fn is_sentence(line: &str) -> bool {
    let Some((_, claim)) = line.split_once("opyright ") else { return false };
    let mut words =
        claim.split_whitespace().skip_while(|word| word.starts_with(|c: char| c.is_ascii_digit() || "(©".contains(c)));
    let names_holder = ["rights", "contribut", "author", "team", "@"].iter().any(|sign| claim.contains(sign));
    !names_holder && words.clone().count() > 2 && words.all(|word| word.starts_with(char::is_lowercase))
}

fn is_legal(line: &Line) -> bool {
    let lower = line.text.to_lowercase();
    LEGAL_WORDS.iter().any(|word| lower.contains(word))
}

/// How many lines the paragraph has that starts at the first. A command starts another.
fn paragraph(lines: &[Line]) -> usize {
    lines.iter().take_while(|line| !line.text.is_empty() && !is_rule(&line.text) && !is_doxygen(&line.text)).count()
}

/// How many lines the notice has that starts at the first.
fn notice(lines: &[Line]) -> usize {
    let first = paragraph(lines).max(1);
    // Documentation may follow in the same paragraph, after the notice's last sentence.
    let last_legal = lines[..first].iter().rposition(is_legal).unwrap_or(0);
    let is_finished = |&at: &usize| at == 0 || lines[at].text.ends_with('.');
    let mut end = (last_legal..first).find(is_finished).map_or(first, |last| last + 1);
    if end < first {
        return end;
    }
    loop {
        let start = end + lines[end..].iter().take_while(|line| line.text.is_empty() || is_rule(&line.text)).count();
        let next = &lines[start..start + paragraph(&lines[start..])];
        let is_address = matches!(next, [only] if only.text.trim_start().starts_with("http"));
        if !is_address && !next.iter().any(is_legal) {
            return end;
        }
        end = start + next.len();
    }
}

pub(super) fn drop_notices(lines: &mut Vec<Line>) {
    let mut from = 0;
    while let Some(found) = lines[from..].iter().position(|line| opens_notice(&line.text) && !is_sentence(&line.text)) {
        from += found;
        lines.drain(from..from + notice(&lines[from..]));
    }
}
