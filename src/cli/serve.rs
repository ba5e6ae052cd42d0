//! `cudoc serve`: the site is kept in memory, so nothing else can be served.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use tiny_http::{Header, Request, Response, Server};

use super::args::Tree;
use super::report::{say, say_as};
use crate::config::{Failure, Level};
use crate::site::Sink;

const VERSION_PATH: &str = "/.cudoc-version";
const POLL: Duration = Duration::from_millis(25);

/// An edit to more files than this is no reason to put any first.
const MOST_EDITED: usize = 8;

/// Each file from the latest build that wrote it, and why the last build failed, if it did.
#[derive(Default)]
struct Served {
    files: HashMap<String, (u64, Vec<u8>)>,
    failure: Option<String>,
    /// How many builds have ended.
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
    let mut seen = stamps(tree);
    rebuild(tree, &served, &[]);
    say(format!("Serving http://{address}/ until Ctrl-C"));
    let shared = served.clone();
    std::thread::spawn(move || {
        server.incoming_requests().for_each(|request| {
            shared.read().into_iter().zip([request]).for_each(|(served, request)| answer(&served, request))
        })
    });
    loop {
        let started = std::time::Instant::now();
        let now = stamps(tree);
        // Looking at a large tree takes time, and most of the time should be idle.
        let pause = POLL.max(started.elapsed() * 10);
        let before = std::mem::replace(&mut seen, now);
        if before == seen {
            std::thread::sleep(pause);
            continue;
        }
        let edited: Vec<PathBuf> =
            seen.iter().filter(|&(file, stamp)| before.get(file) != Some(stamp)).map(|file| file.0.clone()).collect();
        rebuild(tree, &served, if edited.len() <= MOST_EDITED { &edited } else { &[] });
    }
}

fn stamps(tree: &Tree) -> HashMap<PathBuf, Option<(std::time::SystemTime, u64)>> {
    let files = crate::source::watched_files(tree.path(), &tree.config().unwrap_or_default());
    files
        .into_iter()
        .map(|file| (file.clone(), file.metadata().ok().and_then(|about| Some((about.modified().ok()?, about.len())))))
        .collect()
}

fn rebuild(tree: &Tree, served: &RwLock<Served>, edited: &[PathBuf]) {
    let outcome = tree.with_project(false, |project| {
        Ok(format!("{}; {:.2} s", super::build::write_site(project, served, edited)?, project.progress.seconds()))
    });
    let Ok(mut served) = served.write() else { return };
    served.builds += 1;
    served.failure = outcome.as_ref().err().map(Failure::to_string);
    match outcome {
        Ok(summary) => {
            let latest = served.builds;
            served.files.retain(|_, file| file.0 == latest);
            say(summary);
        }
        Err(failure) => say_as(Level::Deny, "", &failure.to_string()),
    }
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
        let banner = served
            .failure
            .as_ref()
            .map(|failure| format!("<p class=\"failure\" role=\"alert\">{}</p>", crate::diagram::escape(failure)))
            .unwrap_or_default();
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
