//! `cudoc serve`: the site is kept in memory, so nothing else can be served.
//!
//! Each edit starts a whole build, so no page can stay stale. It begins with the kernel that was edited and the page
//! that is open, each page is served as soon as it is written, and the next edit cuts it short.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::SystemTime;

use mime_guess::mime;
use tiny_http::{Header, Request, Response, Server};

use super::args::Tree;
use super::project::Project;
use super::report::{say, say_as};
use crate::config::{Failure, Level, Lint};
use crate::site::{Sink, Urgent};
use crate::source::{Sources, Span, Watched, Watcher};

const VERSION_PATH: &str = "/.cudoc-version";

/// An edit to more files than this is no reason to put any first.
const MOST_EDITED: usize = 8;
/// The warnings that mean that the site is not what its author meant. These, and all errors, go into the banner.
const ALARMING: [Lint; 3] = [Lint::FileNotParsed, Lint::WrongSetting, Lint::InternalError];
const MOST_ALARMS: usize = 3;

/// Each file from the latest build that wrote it, and what went wrong in the last build.
#[derive(Default)]
struct Served {
    files: HashMap<String, (u64, Vec<u8>)>,
    /// The pages that have been asked for. When an edit removes one, it is kept as it last was.
    visited: HashSet<String>,
    removed: HashMap<String, Vec<u8>>,
    alarms: Vec<String>,
    /// When the server started, which tells its builds from those of an earlier one.
    since: u128,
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
    fn version(&self, address: &str) -> String {
        format!("{}.{}", self.since, self.files.get(address).map_or(0, |file| file.0).max(self.ended))
    }

    /// Drops the files that the latest build did not write.
    fn drop_stale(&mut self) {
        let stale = self.files.extract_if(|_, file| file.0 != self.started);
        let visited = stale.filter(|(address, _)| self.visited.contains(address));
        self.removed.extend(visited.map(|(address, file)| (address, file.1)));
    }

    /// A page of the site, or what stands in for one, with the banner and the script that reloads it.
    fn page(&mut self, address: &str) -> Vec<u8> {
        let (current, removed) = (self.files.get(address).map(|file| &file.1), self.removed.get(address));
        let mut context = tera::Context::new();
        context.insert("is_missing", &current.or(removed).is_none());
        context.insert("is_removed", &(current.is_none() && removed.is_some()));
        context.insert("name", &std::path::Path::new(address).file_stem().and_then(|stem| stem.to_str()));
        context.insert("alarms", &self.alarms);
        context.insert("version", &self.version(address));
        context.insert("script", include_str!("../../themes/reload.js"));
        let added = tera::Tera::one_off(include_str!("../../themes/served.html"), &context, true);
        let mut page = current.or(removed).cloned().unwrap_or_default();
        page.extend(added.unwrap_or_default().bytes());
        self.visited.extend(current.map(|_| address.to_owned()));
        page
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
    let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let served = Arc::new(RwLock::new(Served { since, ..Served::default() }));
    let (address, mut texts, mut watcher) = (server.server_addr().to_string(), Texts::default(), Watcher::new()?);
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
    let config = || tree.config().unwrap_or_default();
    let mut is_stale = false;
    loop {
        if !is_stale {
            watcher.wait(&watched, tree.path(), &config())?;
        }
        let (before, stop) = (watched.again(tree.path(), &config()), watcher.stopper());
        is_stale = std::thread::scope(|scope| {
            scope.spawn(|| {
                watched = rebuild(tree, &served, &mut texts);
                stop();
            });
            let is_stale = watcher.wait(&before, tree.path(), &config())?;
            if let Ok(mut served) = served.write() {
                served.is_overtaken = is_stale;
            }
            Ok::<_, Failure>(is_stale)
        })?;
        watcher.forget_notices();
    }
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
        let before = std::mem::take(&mut served.alarms);
        match outcome {
            Ok((summary, alarms)) => {
                served.drop_stale();
                served.alarms = alarms;
                say(summary);
            }
            Err(failure) => {
                served.alarms = vec![failure.to_string()];
                say_as(Level::Deny, &failure.to_string());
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
    let kind = mime_guess::from_path(address).first_or_octet_stream();
    if kind == mime::TEXT_HTML {
        served.open_page = Some(address.to_owned());
    }
    let (status, kind, body) = match served.files.get(address) {
        _ if host.is_some_and(|host| !matches!(host, "127.0.0.1" | "localhost")) => {
            (403, mime::TEXT_PLAIN, b"This server answers only to localhost.".to_vec())
        }
        _ if path == VERSION_PATH => (200, mime::TEXT_PLAIN, served.version(address).into_bytes()),
        Some((_, bytes)) if kind != mime::TEXT_HTML => (200, kind, bytes.clone()),
        Some(_) => (200, mime::TEXT_HTML_UTF_8, served.page(address)),
        None => (404, mime::TEXT_HTML_UTF_8, served.page(address)),
    };
    let headers = [("Content-Type", kind.as_ref()), ("Cache-Control", "no-store")]
        .into_iter()
        .filter_map(|(name, value)| Header::from_bytes(name, value).ok());
    headers.fold(Response::from_data(body).with_status_code(status), Response::with_header)
}
