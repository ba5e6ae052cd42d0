//! The paragraph in which a README says what its project is.

use pulldown_cmark::{Event, HeadingLevel, Tag, TagEnd};

use super::parse::events;

/// A paragraph with fewer letters outside its links is a row of badges, languages or links.
const FEWEST_LETTERS: usize = 10;
/// In characters. A longer paragraph is cut after a sentence.
const LONGEST: usize = 360;
/// The sections that say what a project is, where the README does not begin with that.
const INTRODUCTIONS: [&str; 5] = ["introduction", "overview", "about", "description", "what is"];

/// A paragraph, a heading or another block at the top level, in plain words.
#[derive(Default)]
struct Block {
    text: String,
    unlinked_letters: usize,
}

enum Part {
    Heading(HeadingLevel, String),
    Paragraph(Block),
    List(String),
}

fn parts(markdown: &str) -> Vec<Part> {
    let (mut parts, mut block, mut depth, mut links, mut images) = (Vec::new(), Block::default(), 0, 0, 0);
    for (event, _) in events(markdown) {
        match event {
            Event::Start(tag) => {
                depth += 1;
                links += usize::from(matches!(tag, Tag::Link { .. }));
                images += usize::from(matches!(tag, Tag::Image { .. }));
                block.text += if tag == Tag::Item && !block.text.is_empty() { "; " } else { "" };
            }
            Event::End(tag) => {
                depth -= 1;
                links -= usize::from(tag == TagEnd::Link);
                images -= usize::from(tag == TagEnd::Image);
                if depth == 0 {
                    let mut ended = std::mem::take(&mut block);
                    ended.text = ended.text.split_whitespace().collect::<Vec<_>>().join(" ");
                    parts.extend(match tag {
                        TagEnd::Heading(level) => Some(Part::Heading(level, ended.text.to_lowercase())),
                        TagEnd::Paragraph => Some(Part::Paragraph(ended)),
                        TagEnd::List(_) => Some(Part::List(ended.text)),
                        _ => None,
                    });
                }
            }
            Event::Text(words) | Event::Code(words) | Event::InlineMath(words) if images == 0 => {
                block.text += &words;
                block.unlinked_letters += words.chars().filter(|letter| links == 0 && letter.is_alphabetic()).count();
            }
            Event::SoftBreak | Event::HardBreak => block.text.push(' '),
            _ => {}
        }
    }
    parts
}

/// The first paragraph of prose. Where sections such as the news come before any, it is that of the introduction.
pub fn opening(markdown: &str) -> Option<String> {
    let parts = parts(markdown);
    let prose_from = |start: usize| {
        let is_prose = |part: &Part| matches!(part, Part::Paragraph(block) if block.unlinked_letters >= FEWEST_LETTERS);
        Some(start + parts[start..].iter().position(is_prose)?)
    };
    let first = prose_from(0)?;
    let is_section = |part: &Part| matches!(part, Part::Heading(level, _) if *level > HeadingLevel::H1);
    let is_introduction =
        |part: &Part| matches!(part, Part::Heading(_, title) if INTRODUCTIONS.iter().any(|word| title.contains(word)));
    let introduction = parts.iter().position(is_introduction).filter(|_| parts[..first].iter().any(is_section));
    let text = match &parts[introduction.and_then(prose_from).unwrap_or(first)..] {
        [Part::Paragraph(block), Part::List(items), ..] if block.text.ends_with(':') => {
            format!("{} {items}", block.text)
        }
        [Part::Paragraph(block), ..] => block.text.clone(),
        _ => return None,
    };
    let Some((limit, _)) = text.char_indices().nth(LONGEST) else { return Some(text) };
    let start = &text[..limit];
    Some(match start.rsplit_once(". ") {
        Some((sentences, _)) => format!("{sentences}."),
        None => format!("{}…", start.rsplit_once(' ').map_or(start, |split| split.0)),
    })
}
