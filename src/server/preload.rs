//! A definitions file that is imported before the first client is served.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::text_file::read_at_most;
use crate::analysis::definitions::{self, MAX_BYTES, Refused, Target};
use crate::engine::Engine;

/// Definitions to import at every start. They never reset a password that was changed since.
#[derive(Clone, Debug)]
pub struct Preload {
    /// In the JSON format of RabbitMQ's export.
    pub file: PathBuf,
    /// Loads the rest, instead of refusing a file with parts that Warren cannot make.
    pub skip_unsupported: bool,
}

pub(crate) fn read_definitions(path: &Path) -> anyhow::Result<String> {
    read_at_most(path, MAX_BYTES, "a definitions file")
        .with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn explain(refused: &Refused) -> String {
    if refused.can_skip {
        format!("{refused}\n--skip-unsupported (over HTTP, ?skip-unsupported=true) loads the rest")
    } else {
        refused.to_string()
    }
}

impl Preload {
    pub(super) fn apply(&self, engine: &mut Engine) -> anyhow::Result<()> {
        let file = self.file.display();
        let target = Target {
            existing: Some(&engine.export()),
            vhost: None,
            keep_passwords: true,
            salt: engine.random(),
        };
        let report = definitions::read(&read_definitions(&self.file)?, &target)
            .accept(self.skip_unsupported)
            .map_err(|refused| anyhow!("{file}: {}", explain(&refused)))?;
        engine.import(report.definitions)?;
        for finding in &report.findings {
            tracing::warn!("{file}: {finding}");
        }
        tracing::info!("imported {file}");
        Ok(())
    }
}
