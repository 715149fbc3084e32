//! How `warren ctl` finds a broker on its own machine, and gets in without a password.
//!
//! The broker writes its HTTP address and a fresh random token to a file that only its owner can
//! read, and holds a lock on that file for as long as it runs.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "control.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Control {
    pub address: SocketAddr,
    pub token: String,
}

/// Dropping it removes the file.
pub(super) struct Published {
    path: PathBuf,
    _lock: File,
}

impl Control {
    pub(super) fn new(address: SocketAddr) -> anyhow::Result<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| anyhow!("no random numbers: {error}"))?;
        Ok(Self {
            address: super::reachable(address),
            token: URL_SAFE_NO_PAD.encode(secret),
        })
    }

    pub(super) fn publish(&self, data_dir: &Path) -> std::io::Result<Published> {
        let path = data_dir.join(FILE_NAME);
        // One that is left from a crash may have been given another mode since.
        drop(fs::remove_file(&path));
        let mut options = OpenOptions::new();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.lock()?;
        Ok(Published { path, _lock: file })
    }

    /// `None` if no broker is running there. After a crash, anything may have taken its port.
    pub fn find(data_dir: &Path) -> anyhow::Result<Option<Self>> {
        let path = data_dir.join(FILE_NAME);
        let context = || {
            let path = path.display();
            format!("cannot read {path}; run this as the broker's user, or give --url")
        };
        let mut file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            outcome => outcome.with_context(context)?,
        };
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => {}
            outcome => return outcome.map(|()| None).with_context(context),
        }
        let mut text = String::new();
        file.read_to_string(&mut text).with_context(context)?;
        serde_json::from_str(&text).with_context(context)
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.path));
    }
}
