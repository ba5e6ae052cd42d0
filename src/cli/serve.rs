//! `cudoc serve`: the site is kept in memory, so nothing else can be served.
//!
//! Each edit starts a whole build, so no page can stay stale. It begins with the kernel that was edited and the page
//! that is open, each page is served as soon as it is written, and the next edit cuts it short.

use std::collections::HashMap;
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use tiny_http::{Header, Request, Response, Server};

use super::args::Tree;
use super::project::Project;
use super::report::{say, say_as};
use crate::config::{Failure, Level, Lint};
use crate::site::{Sink, Urgent};
use crate::source::{Sources, Span, Watched};

const VERSION_PATH: &str = "/.cudoc-version";
const POLL: Duration = Duration::from_millis(25);

/// An edit to more files than this is no reason to put any first.
const MOST_EDITED: usize = 8;
/// The warnings that mean that the site is not what its author meant. These, and all errors, go into the banner.
const ALARMING: [Lint; 3] = [Lint::FileNotParsed, Lint::WrongSetting, Lint::InternalError];
const MOST_ALARMS: usize = 3;

/// Each file from the latest build that wrote it, and what went wrong in the last build.
#[derive(Default)]
struct Served {
    files: HashMap<String, (u64, Vec<u8>)>,
    alarms: Vec<String>,
    /// The numbers of the latest build that has started, and of the latest that has ended.
    started: u64,
    ended: u64,
    /// The tree has changed since the running build started.
    is_overtaken: bool,
    /// The page that was last asked about.
    open_page: Option<String>,
}

impl Served {
    /// Changes once for each build: when that writes the page, or else when it ends.
    fn version(&self, address: &str) -> u64 {
        self.files.get(address).map_or(0, |file| file.0).max(self.ended)
    }
}

impl Sink for RwLock<Served> {
    fn claim(&self, _: &mut dyn Iterator<Item = &str>) -> Result<(), Failure> {
        Ok(())
    }

    fn put(&self, address: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        let overtaken = || Failure::new("the tree has changed", "the next build has the change");
        let mut served = self.write().ok().filter(|served| !served.is_overtaken).ok_or_else(overtaken)?;
        let build = served.started;
        served.files.insert(address.to_owned(), (build, bytes));
        Ok(())
    }
}

/// The text of each file of code, as the last build read it.
#[derive(Default)]
struct Texts(HashMap<PathBuf, String>);

impl Texts {
    /// Takes the new texts, and returns the stretch of each that differs from the old.
    fn update(&mut self, sources: &Sources) -> Vec<Span> {
        let mut edits = Vec::new();
        for (id, file) in sources.ids().zip(&sources.files) {
            let old = self.0.entry(file.on_disk.clone()).or_default();
            if *old != file.text {
                let start = old.bytes().zip(file.text.bytes()).take_while(|(a, b)| a == b).count();
                let tail = old.bytes().rev().zip(file.text.bytes().rev()).take_while(|(a, b)| a == b).count();
                edits.push(Span { file: id, start: start as u32, end: (file.text.len() - tail).max(start) as u32 });
                old.clone_from(&file.text);
            }
        }
        edits
    }
}

pub fn serve(tree: &Tree, port: u16) -> Result<(), Failure> {
    crate::source::root_of(tree.path())?;
    let server = Server::http(("127.0.0.1", port))
        .map_err(|error| Failure::new(format!("cannot listen on port {port}: {error}"), "pick another with --port"))?;
    let (served, address) = (Arc::new(RwLock::new(Served::default())), server.server_addr().to_string());
    let mut texts = Texts::default();
    let mut watched = rebuild(tree, &served, &mut texts);
    say(format!("Serving http://{address}/ until Ctrl-C"));
    let shared = served.clone();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            // A slow reader must not hold the lock.
            let response = shared.write().map(|mut served| answer(&mut served, &request));
            if let Ok(response) = response {
                request.respond(response).ok();
            }
        }
    });
    let mut is_stale = false;
    loop {
        if !is_stale {
            wait_for_edit(tree, &watched, || false);
        }
        let before = watched.again(tree.path(), &tree.config().unwrap_or_default());
        std::thread::scope(|scope| {
            let build = scope.spawn(|| watched = rebuild(tree, &served, &mut texts));
            is_stale = wait_for_edit(tree, &before, || build.is_finished());
            if let Ok(mut served) = served.write() {
                served.is_overtaken = is_stale;
            }
        });
    }
}

/// Returns whether there was an edit before it was told to stop.
fn wait_for_edit(tree: &Tree, watched: &Watched, stops: impl Fn() -> bool) -> bool {
    while !stops() {
        let started = Instant::now();
        if watched.has_changed(tree.path(), &tree.config().unwrap_or_default()) {
            return true;
        }
        // Looking at a large tree takes time, and most of the time should be idle.
        std::thread::sleep(POLL.max(started.elapsed() * 10));
    }
    false
}

fn alarms(project: &Project) -> Vec<String> {
    let mut findings = project.levelled();
    findings.retain(|(level, found)| *level == Level::Deny || ALARMING.contains(&found.lint));
    let lines = findings
        .iter()
        .map(|(_, found)| format!("{}:{}: {} (hint: {})", found.file, found.line, found.message, found.hint));
    let more =
        (findings.len() > MOST_ALARMS).then(|| format!("The terminal shows {} more.", findings.len() - MOST_ALARMS));
    lines.take(MOST_ALARMS).chain(more).collect()
}

fn rebuild(tree: &Tree, served: &RwLock<Served>, texts: &mut Texts) -> Watched {
    let open_page = served.write().ok().and_then(|mut served| {
        (served.started, served.is_overtaken) = (served.started + 1, false);
        served.open_page.clone()
    });
    Watched::during(tree.path(), &tree.config().unwrap_or_default(), || {
        let outcome = tree.with_project(false, |project| {
            let edits = Some(texts.update(project.model.sources)).filter(|edits| edits.len() <= MOST_EDITED);
            let urgent = Urgent { edits: edits.unwrap_or_default(), open_page };
            let summary = super::build::write_site(project, served, &urgent)?;
            Ok((format!("{summary}; {:.2} s", project.progress.seconds()), alarms(project)))
        });
        let Some(mut served) = served.write().ok().filter(|served| outcome.is_ok() || !served.is_overtaken) else {
            return;
        };
        let (latest, before) = (served.started, std::mem::take(&mut served.alarms));
        match outcome {
            Ok((summary, alarms)) => {
                served.files.retain(|_, file| file.0 == latest);
                served.alarms = alarms;
                say(summary);
            }
            Err(failure) => {
                served.alarms = vec![failure.to_string()];
                say_as(Level::Deny, "", &failure.to_string());
            }
        }
        // A page that was loaded during the build has the old banner.
        served.started += u64::from(served.alarms != before);
        served.ended = served.started;
    })
}

fn answer(served: &mut Served, request: &Request) -> Response<Cursor<Vec<u8>>> {
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
    let page = if path == VERSION_PATH { query } else { path };
    let address = if page == "/" { "index.html" } else { page.trim_start_matches('/') };
    // A page elsewhere could point a name of its own at this port, and read the site through that.
    let host = request
        .headers()
        .iter()
        .find(|header| header.field.equiv("Host"))
        .map(|header| header.value.as_str().split(':').next().unwrap_or(""));
    let kind = match address.rsplit('.').next().unwrap_or("") {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        _ => "application/octet-stream",
    };
    if kind.starts_with("text/html") {
        served.open_page = Some(address.to_owned());
    }
    let (status, kind, mut body) = match served.files.get(address) {
        _ if host.is_some_and(|host| !matches!(host, "127.0.0.1" | "localhost")) => {
            (403, "text/plain", b"This server answers only to localhost.".to_vec())
        }
        _ if path == VERSION_PATH => (200, "text/plain", served.version(address).to_string().into_bytes()),
        Some((_, bytes)) => (200, kind, bytes.clone()),
        None => (
            404,
            "text/html; charset=utf-8",
            b"<!doctype html><title>Not found</title><p>There is no such page. <a href=\"/\">Front page</a>".to_vec(),
        ),
    };
    if kind.starts_with("text/html") {
        let lines: Vec<String> = served.alarms.iter().map(|alarm| crate::diagram::escape(alarm)).collect();
        let banner = if lines.is_empty() {
            String::new()
        } else {
            format!("<p class=\"failure\" role=\"alert\">{}</p>", lines.join("<br>"))
        };
        body.extend(
            format!(
                "{banner}<script data-version=\"{}\">{}</script>",
                served.version(address),
                include_str!("../../themes/reload.js")
            )
            .bytes(),
        );
    }
    let headers = [("Content-Type", kind), ("Cache-Control", "no-store")]
        .into_iter()
        .filter_map(|(name, value)| Header::from_bytes(name, value).ok());
    headers.fold(Response::from_data(body).with_status_code(status), Response::with_header)
}
