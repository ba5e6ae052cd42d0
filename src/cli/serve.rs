//! `cudoc serve`: the site is kept in memory, so nothing else can be served.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use tiny_http::{Header, Request, Response, Server};

use super::args::Tree;
use super::project::Project;
use super::report::{say, say_as};
use crate::config::{Failure, Level, Lint};
use crate::site::Sink;
use crate::source::Watched;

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
    /// Goes up when a build ends.
    builds: u64,
}

impl Served {
    /// Changes once for each build: when that writes the page, or else when it ends.
    fn version(&self, address: &str) -> u64 {
        self.files.get(address).map_or(0, |file| file.0).max(self.builds)
    }
}

/// A page is served as soon as it is written.
impl Sink for RwLock<Served> {
    fn claim(&self, _: &mut dyn Iterator<Item = &str>) -> Result<(), Failure> {
        Ok(())
    }

    fn put(&self, address: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        if let Ok(mut served) = self.write() {
            let build = served.builds + 1;
            served.files.insert(address.to_owned(), (build, bytes));
        }
        Ok(())
    }
}

pub fn serve(tree: &Tree, port: u16) -> Result<(), Failure> {
    crate::source::root_of(tree.path())?;
    let server = Server::http(("127.0.0.1", port))
        .map_err(|error| Failure::new(format!("cannot listen on port {port}: {error}"), "pick another with --port"))?;
    let (served, address) = (Arc::new(RwLock::new(Served::default())), server.server_addr().to_string());
    let mut watched = rebuild(tree, &served, &[]);
    say(format!("Serving http://{address}/ until Ctrl-C"));
    let shared = served.clone();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            if let Ok(served) = shared.read() {
                answer(&served, request);
            }
        }
    });
    loop {
        let started = std::time::Instant::now();
        let edited = watched.changed(tree.path(), &tree.config().unwrap_or_default());
        if edited.is_empty() {
            // Looking at a large tree takes time, and most of the time should be idle.
            std::thread::sleep(POLL.max(started.elapsed() * 10));
        } else {
            watched = rebuild(tree, &served, if edited.len() <= MOST_EDITED { &edited } else { &[] });
        }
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

fn rebuild(tree: &Tree, served: &RwLock<Served>, edited: &[PathBuf]) -> Watched {
    Watched::during(tree.path(), &tree.config().unwrap_or_default(), || {
        let outcome = tree.with_project(false, |project| {
            let summary = super::build::write_site(project, served, edited)?;
            Ok((format!("{summary}; {:.2} s", project.progress.seconds()), alarms(project)))
        });
        let Ok(mut served) = served.write() else { return };
        served.builds += 1;
        let (latest, before) = (served.builds, std::mem::take(&mut served.alarms));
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
        served.builds += u64::from(served.alarms != before);
    })
}

fn answer(served: &Served, request: Request) {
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
    request.respond(headers.fold(Response::from_data(body).with_status_code(status), Response::with_header)).ok();
}
