//! Counts and lists, as a sentence has them.

/// "1 thread", "2 threads".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// "a", "a and b", "a, b and c"; a long list is cut short.
pub fn listed(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    let mut items: Vec<String> = items.into_iter().map(Into::into).collect();
    if items.len() > 5 {
        items = [&items[..4], &[format!("{} more", items.len() - 4)]].concat();
    }
    match items.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

/// Three digits: "0.25", "12.3", "683".
pub fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    let text = format!("{value:.decimals$}");
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

/// The same with an SI prefix: "550 GB", "7.05 ms".
pub fn measured(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 10] = ["n", "µ", "m", "", "k", "M", "G", "T", "P", "E"];
    const PLAIN: f64 = 3.0;
    let thousands = if value > 0.0 { (value.log10() / 3.0).floor().clamp(-PLAIN, 6.0) } else { 0.0 };
    format!("{} {}{unit}", rounded(value / 1000_f64.powf(thousands)), PREFIXES[(thousands + PLAIN) as usize])
}

/// Up to the first full stop that another sentence follows.
pub fn first_sentence(text: &str) -> &str {
    const SHORTEST: usize = 12;
    let ends_one = |&end: &usize| {
        let is_abbreviation = ["e.g", "i.e", "."].iter().any(|ending| text[..end].ends_with(ending));
        end > SHORTEST && text[end + 2..].starts_with(char::is_uppercase) && !is_abbreviation
    };
    &text[..text.match_indices(". ").map(|found| found.0).find(ends_one).unwrap_or(text.len())]
}

/// Whether a line of a comment is so full, or so plainly unfinished, that its sentence goes on in the next.
pub fn runs_on(line: &str) -> bool {
    const FULL: usize = 56;
    line.len() > FULL || breaks_off(line)
}

const LINKS: [&str; 14] = ["a", "an", "and", "by", "for", "from", "in", "is", "of", "or", "that", "the", "to", "with"];

/// Whether a line starts as no sentence does.
pub fn follows_on(line: &str) -> bool {
    line.split(' ').next().is_some_and(|first| LINKS.contains(&first) && !["a", "an", "the"].contains(&first))
}

/// Whether a text ends where no sentence can.
pub fn breaks_off(line: &str) -> bool {
    line.ends_with(',') || line.rsplit(' ').next().is_some_and(|last| LINKS.contains(&last))
}

/// Whether a text says how much each thread or warp has. Such a count often outlives the code that it was true of.
pub fn counts_a_share(text: &str) -> bool {
    const NUMBERS: [&str; 7] = ["one", "two", "three", "four", "eight", "sixteen", "single"];
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split(|letter: char| !letter.is_alphanumeric()).collect();
    let is_share = |pair: &[&str]| ["each", "every", "per"].contains(&pair[0]) && ["thread", "warp"].contains(&pair[1]);
    words.windows(2).any(is_share) && words.iter().any(|word| NUMBERS.contains(word) || word.parse::<u32>().is_ok())
}

/// Whether a comment speaks to the code's maintainers or to a tool, and not of what the code does.
pub fn is_aside(comment: &str) -> bool {
    ["NOLINT", "clang-format", "TODO", "todo", "FIXME", "XXX", "pragma"].iter().any(|mark| comment.starts_with(mark))
}
