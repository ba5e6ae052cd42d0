//! A temporary folder that goes away even if the process is interrupted.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use tempfile::TempDir;

/// How soon a signal is acted on. A handler may only set a flag.
const POLL: Duration = Duration::from_millis(20);

pub(super) struct Scratch {
    /// Canonical.
    pub path: PathBuf,
    /// Locked while a file is written, so that none appears after the folder is removed.
    folder: Arc<Mutex<Option<TempDir>>>,
}

impl Scratch {
    pub fn new(prefix: &str) -> io::Result<Self> {
        let caught = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        let folder = Arc::new(Mutex::new(None));
        let watched = folder.clone();
        let mut slot = folder.lock().unwrap_or_else(PoisonError::into_inner);
        std::thread::Builder::new().spawn(move || remove_on_signal(&caught, &watched))?;
        let path = slot.insert(tempfile::Builder::new().prefix(prefix).tempdir()?).path().canonicalize()?;
        drop(slot);
        Ok(Self { path, folder })
    }

    /// Makes the folder of `path`, and then has `create` make the file.
    pub fn add(&self, path: &Path, create: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let _writing = self.folder.lock();
        std::fs::create_dir_all(path.parent().unwrap_or(&self.path))?;
        create()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        *self.folder.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

fn remove_on_signal(caught: &AtomicUsize, folder: &Mutex<Option<TempDir>>) {
    while caught.load(Ordering::SeqCst) == 0 {
        std::thread::sleep(POLL);
    }
    let mut folder = folder.lock().unwrap_or_else(PoisonError::into_inner);
    *folder = None;
    signal_hook::low_level::emulate_default_handler(caught.load(Ordering::SeqCst) as i32).ok();
}
