//! `cudoc embed`, which the Sphinx extension and the MkDocs plugin call, and `cudoc mdbook`.
//!
//! Each is given all that one build of the user's docs asks for, so the tree is read once.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::args::Tree;
use super::build::{open_folder, write_site};
use super::report::print_json;
use crate::config::Failure;
use crate::site::{Asker, Contents, Embedder, Medium, STYLE, Sink};
use crate::source::read_text;

/// The extensions come in one wheel with this program, so the format is private to them.
#[derive(Deserialize)]
struct Job {
    /// The folder of the docs' configuration.
    docs: PathBuf,
    /// From there to the tree, where the user says.
    tree: Option<PathBuf>,
    /// The folder for the figures and the site.
    output: PathBuf,
    /// Where the site is published already. None is written then.
    site_url: Option<String>,
    requests: Vec<Request>,
}

#[derive(Deserialize)]
struct Request {
    kind: Kind,
    text: String,
    path: String,
    line: u32,
    root: String,
}

/// What a request's text is, and so what its answer is.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    /// Markdown, for Markdown.
    Page,
    /// A `cudoc` block, for HTML.
    Figure,
    /// A `cudoc` block, for an image in XHTML.
    Image,
    /// A `cudoc` block, for the address of a PDF.
    Print,
    /// A name, for a URL.
    Link,
}

#[derive(Serialize)]
struct Reply {
    answers: Vec<String>,
    style: &'static str,
    tree: PathBuf,
}

fn from_input<T: DeserializeOwned>(caller: &str) -> Result<T, Failure> {
    serde_json::from_reader(std::io::stdin().lock()).map_err(|error| {
        Failure::new(format!("cannot read the request: {error}"), format!("this command is for {caller} to call"))
    })
}

pub fn embed() -> Result<(), Failure> {
    print_json(&from_input::<Job>("the Sphinx extension and the MkDocs plugin")?.run()?)
}

impl Job {
    fn tree(&self) -> Result<PathBuf, Failure> {
        let docs = std::path::absolute(&self.docs).unwrap_or_default();
        let nearest = || docs.ancestors().find(|folder| folder.join("cudoc.toml").is_file()).map(Path::to_owned);
        self.tree.as_ref().map(|tree| docs.join(tree)).or_else(nearest).ok_or_else(|| {
            let message = format!("there is no cudoc.toml in or above {}", docs.display());
            Failure::new(
                message,
                "run `cudoc init` at the top of the CUDA tree, or set the tree in the docs' configuration",
            )
        })
    }

    fn run(&self) -> Result<Reply, Failure> {
        let tree = self.tree()?;
        let answers = Tree { path: Some(tree.clone()), ..Tree::default() }.with_project(true, |project| {
            let mut embedder = Embedder::new(project.program, project.config, self.site_url.as_deref());
            let answers: Vec<String> = self.requests.iter().map(|request| request.answer(&mut embedder)).collect();
            if let Some((last, others)) = embedder.faults.split_last() {
                let others: String = others.iter().map(|fault| format!("{fault}\n")).collect();
                return Err(Failure::new(others + &last.message, &last.hint));
            }
            let contents = if self.site_url.is_some() { Contents::Figures } else { Contents::SiteAndFigures };
            let folder = open_folder(&self.output, contents)?;
            match self.site_url {
                Some(_) => folder.claim(&mut embedder.files.keys().map(String::as_str))?,
                None => drop(write_site(project, &folder, &Default::default())?),
            }
            embedder.files.into_iter().try_for_each(|(address, bytes)| folder.put(&address, bytes))?;
            folder.finish()?;
            project.verdict(false).map(|()| answers)
        })?;
        Ok(Reply { answers, style: STYLE, tree })
    }
}

impl Request {
    fn answer(&self, embedder: &mut Embedder) -> String {
        let asker = Asker { path: &self.path, line: self.line, root: &self.root };
        match self.kind {
            Kind::Page => embedder.page(&self.text, asker),
            Kind::Figure => embedder.figure(&self.text, asker, Medium::Web),
            Kind::Image => embedder.figure(&self.text, asker, Medium::Book),
            Kind::Print => embedder.figure(&self.text, asker, Medium::Print),
            Kind::Link => embedder.link(&self.text, asker),
        }
    }
}

/// mdBook first asks whether a `renderer` is supported, and then sends the book.
pub fn mdbook(renderer: Option<&str>) -> Result<(), Failure> {
    match renderer {
        Some("html") => return Ok(()),
        Some(other) => {
            return Err(Failure::new(format!("cudoc draws no figures for mdBook's `{other}`"), "use `html`"));
        }
        None => {}
    }
    let (context, mut book): (Value, Value) = from_input("mdBook")?;
    let setting = |key: &str| context["config"]["preprocessor"]["cudoc"][key].as_str();
    let docs = PathBuf::from(context["root"].as_str().unwrap_or("."));
    let (sources, folder) =
        (context["config"]["book"]["src"].as_str().unwrap_or("src"), setting("folder").unwrap_or("cudoc"));
    let mut chapters = chapters(&mut book);
    let follows_links = context["config"]["preprocessor"]["cudoc"]["after"]
        .as_array()
        .is_some_and(|names| names.contains(&"links".into()));
    for (path, content) in chapters.iter().filter(|_| !follows_links) {
        check_includes(&docs.join(sources).join(path), content.as_str().unwrap_or_default())?;
    }
    let request = |(path, content): &(String, &mut Value)| Request {
        kind: Kind::Page,
        text: content.as_str().unwrap_or_default().to_owned(),
        path: format!("{sources}/{path}"),
        line: 1,
        root: format!("{}{folder}/", "../".repeat(path.matches('/').count())),
    };
    let job = Job {
        // mdBook empties its output folder after this, and then copies what lies among the sources.
        output: docs.join(sources).join(folder),
        docs,
        tree: setting("tree").map(PathBuf::from),
        site_url: setting("site-url").map(str::to_owned),
        requests: chapters.iter().map(request).collect(),
    };
    chapters.iter_mut().zip(job.run()?.answers).for_each(|(chapter, answer)| *chapter.1 = answer.into());
    print_json(&book)
}

/// Left to itself, mdBook runs cudoc before it fills in `{{#include}}`, and what that brings would be passed over.
fn check_includes(chapter: &Path, text: &str) -> Result<(), Failure> {
    let names = text.split("{{#include ").skip(1).filter_map(|rest| rest.trim_start().split([':', '}', ' ']).next());
    let asks_for_cudoc = |file: &PathBuf| {
        let is_markdown = file.extension().is_some_and(|ending| ending == "md");
        is_markdown && read_text(file).is_ok_and(|text| text.contains("```cudoc") || text.contains("(cudoc:"))
    };
    names.map(|name| chapter.with_file_name(name)).find(asks_for_cudoc).map_or(Ok(()), |file| {
        let message = format!("{} is included after cudoc has run", file.display());
        Err(Failure::new(message, "add `after = [\"links\"]` under [preprocessor.cudoc] in book.toml"))
    })
}

/// The path and the text of each chapter, wherever this version of mdBook nests them.
fn chapters(value: &mut Value) -> Vec<(String, &mut Value)> {
    let path = value["source_path"].as_str().map(|path| path.replace('\\', "/").trim_start_matches("./").to_owned());
    match value {
        Value::Array(items) => items.iter_mut().flat_map(chapters).collect(),
        Value::Object(fields) => fields
            .iter_mut()
            .flat_map(|(key, inner)| match &path {
                Some(path) if key == "content" => vec![(path.clone(), inner)],
                _ => chapters(inner),
            })
            .collect(),
        _ => Vec::new(),
    }
}
