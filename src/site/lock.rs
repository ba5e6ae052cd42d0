//! Keeps two builds out of one folder.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

pub const LOCK: &str = ".cudoc-lock";

/// The system lets go of it when the process ends, however that happens, so a file left behind blocks nothing.
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Waits until the folder is free. If it is not at once, `on_wait` is called first.
    pub fn take(folder: &Path, on_wait: impl Fn()) -> io::Result<Self> {
        let path = folder.join(LOCK);
        if path.is_symlink() {
            return Err(io::Error::other(format!("{LOCK} is a symbolic link")));
        }
        loop {
            let file = File::options().create(true).append(true).read(true).open(&path)?;
            // Some network file systems have no locks, and a build must still work there.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                on_wait();
                file.lock()?;
            }
            // The holder removes the file, and a third build may have made a new one since.
            if same_file::Handle::from_path(&path).ok() == Some(same_file::Handle::from_file(file.try_clone()?)?) {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}
