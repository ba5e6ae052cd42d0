//! `cudoc serve`: the site is kept in memory, so nothing else can be served.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use tiny_http::{Header, Request, Response, Server};

use super::args::Tree;
use super::report::{say, say_as};
use crate::config::{Failure, Level};
use crate::site::Sink;

const VERSION_PATH: &str = "/.cudoc-version";
const POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Memory(Mutex<HashMap<String, Vec<u8>>>);

impl Sink for Memory {
    fn claim(&self, _: &mut dyn Iterator<Item = &str>) -> Result<(), Failure> {
        Ok(())
    }

    fn put(&self, address: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        self.0
            .lock()
            .into_iter()
            .zip([bytes])
            .for_each(|(mut files, bytes)| drop(files.insert(address.to_owned(), bytes)));
        Ok(())
    }
}

/// The last site that could be built, and why the latest could not.
#[derive(Default)]
struct Served {
    files: HashMap<String, Vec<u8>>,
    failure: Option<String>,
    version: u64,
}

pub fn serve(tree: &Tree, port: u16) -> Result<(), Failure> {
    crate::source::root_of(tree.path())?;
    let server = Server::http(("127.0.0.1", port))
        .map_err(|error| Failure::new(format!("cannot listen on port {port}: {error}"), "pick another with --port"))?;
    let (served, address) = (Arc::new(RwLock::new(Served::default())), server.server_addr().to_string());
    let mut seen = stamps(tree);
    rebuild(tree, &served);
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
        if std::mem::replace(&mut seen, now) == seen { std::thread::sleep(pause) } else { rebuild(tree, &served) }
    }
}

fn stamps(tree: &Tree) -> Vec<(std::path::PathBuf, Option<(std::time::SystemTime, u64)>)> {
    let files = crate::source::watched_files(tree.path(), &tree.config().unwrap_or_default());
    files
        .into_iter()
        .map(|file| (file.clone(), file.metadata().ok().and_then(|about| Some((about.modified().ok()?, about.len())))))
        .collect()
}

fn rebuild(tree: &Tree, served: &RwLock<Served>) {
    let memory = Memory::default();
    let outcome = tree.with_project(false, |project| {
        Ok(format!("{}; {:.2} s", super::build::write_site(project, &memory)?, project.progress.seconds()))
    });
    let Ok(mut served) = served.write() else { return };
    served.version += 1;
    served.failure = outcome.as_ref().err().map(Failure::to_string);
    match outcome {
        Ok(summary) => {
            served.files = memory.0.into_inner().unwrap_or_default();
            say(summary);
        }
        Err(failure) => say_as(Level::Deny, "", &failure.to_string()),
    }
}

fn answer(served: &Served, request: Request) {
    let path = request.url().split('?').next().unwrap_or("/");
    let address = if path == "/" { "index.html" } else { path.trim_start_matches('/') };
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
        _ if path == VERSION_PATH => (200, "text/plain", served.version.to_string().into_bytes()),
        Some(bytes) => (200, kind, bytes.clone()),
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
                served.version,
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
