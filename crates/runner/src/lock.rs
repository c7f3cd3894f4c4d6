//! An exclusive lock that ends with its holder, and leaves no file behind.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Control;
use crate::error::{At, Error};

/// A blocking `flock` could not be stopped or given up.
const TRY_AGAIN: Duration = Duration::from_millis(10);

pub(crate) struct Lock {
    file: Arc<File>,
    path: PathBuf,
}

impl Lock {
    pub(crate) fn take(path: &Path, patience: Duration, control: &Control) -> Result<Self, Error> {
        let began = Instant::now();
        loop {
            let file = File::options().read(true).append(true).create(true).open(path).at(path)?;
            match file.try_lock() {
                Ok(()) if is_at(&file, path) => {
                    return Ok(Self { file: Arc::new(file), path: path.to_owned() });
                }
                // The last holder deleted the file after we had opened it.
                Ok(()) => {}
                Err(TryLockError::Error(cause)) => return Err(cause).at(path),
                Err(TryLockError::WouldBlock) if control.is_over() => return Err(Error::Stopped),
                Err(TryLockError::WouldBlock) if began.elapsed() >= patience => {
                    return Err(Error::Busy { path: path.with_extension("") });
                }
                Err(TryLockError::WouldBlock) => thread::sleep(TRY_AGAIN),
            }
        }
    }

    pub(crate) fn file(&self) -> Arc<File> {
        Arc::clone(&self.file)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    matches!((file.metadata(), fs::metadata(path)), (Ok(held), Ok(named)) if held.ino() == named.ino())
}
