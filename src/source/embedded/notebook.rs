//! A notebook's cells. Its outputs and its prose are never read.

use serde::Deserialize;

use super::{Chunk, Found, python};
use crate::source::entry::is_cpp;
use crate::source::mention::mentions;

/// The cell magics of nvcc4jupyter and its forerunners.
const CUDA_MAGICS: [&str; 5] = ["%%cuda", "%%cu", "%%cuda_group_save", "%%nvcc", "%%gpu"];
const FILE_MAGICS: [&str; 2] = ["%%writefile", "%%file"];

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    source: Source,
}

#[derive(Deserialize, PartialEq)]
#[serde(untagged)]
enum Source {
    Lines(Vec<String>),
    Whole(String),
}

impl Source {
    fn text(&self) -> String {
        let text = match self {
            Self::Lines(lines) => lines.concat(),
            Self::Whole(text) => text.clone(),
        };
        text.replace("\r\n", "\n").replace(['\r', '\0'], " ")
    }

    /// Where its first string starts in some JSON, which has it as the value of a key `source`.
    fn find_in(&self, json: &str) -> Option<usize> {
        json.match_indices("\"source\"").find_map(|(at, key)| {
            let value = json[at + key.len()..].trim_start().strip_prefix(':')?;
            let found = serde_json::Deserializer::from_str(value).into_iter::<Self>().next()?.ok()?;
            (found == *self).then(|| json.len() - value.trim_start().trim_start_matches('[').trim_start().len())
        })
    }
}

pub(super) fn snippets(json: &str) -> serde_json::Result<Found> {
    let notebook: Notebook = serde_json::from_str(json)?;
    // The Python cells make one script, since a variable outlives its cell.
    let (mut script, mut script_lines, mut cells) = (String::new(), 1, Vec::new());
    let (mut rest, mut line) = (json, 1);
    for cell in &notebook.cells {
        let (passed, after) = rest.split_at(cell.source.find_in(rest).unwrap_or(0));
        (rest, line) = (after, line + passed.matches('\n').count() as u32);
        if cell.cell_type != "code" {
            continue;
        }
        let text = cell.source.text();
        let (first, body) = text.trim_start().split_once('\n').unwrap_or((&text, ""));
        let words: Vec<&str> = first.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
        let file = words.iter().copied().find(|word| is_cpp(word));
        let is_cuda = |magic: &&str| CUDA_MAGICS.contains(magic) || FILE_MAGICS.contains(magic) && file.is_some();
        if words.first().is_some_and(is_cuda) {
            let line = line + text[..text.len() - body.len()].matches('\n').count() as u32;
            let name = file.and_then(|file| file.rsplit('/').next()).map(str::to_owned);
            cells.push((name, Chunk { line, text: body.to_owned() }));
            continue;
        }
        script.extend((script_lines..line).map(|_| '\n'));
        script_lines = script_lines.max(line) + text.lines().count() as u32;
        // A magic or a shell command is no Python.
        script.extend(text.lines().flat_map(|line| [if is_command(line) { "" } else { line }, "\n"]));
    }
    let mut found = python::snippets(&script);
    let first = found.snippets.len();
    for (index, (_, chunk)) in cells.iter().enumerate() {
        for header in mentions(&chunk.text) {
            let written = cells[..index].iter().rposition(|(name, _)| name.as_deref() == Some(header.file_name()));
            found.joined.extend(written.map(|written| (first + written, first + index)));
        }
    }
    found.snippets.extend(cells.into_iter().map(|(_, chunk)| vec![chunk]));
    Ok(found)
}

fn is_command(line: &str) -> bool {
    let name = line.strip_prefix(['%', '!']).map(|name| name.trim_start_matches('%'));
    name.is_some_and(|name| name.starts_with(|c: char| c.is_ascii_lowercase() || c == '.'))
}
