//! What is known of the process that runs the broker.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Instant;

use rustix::process::{Resource, getrlimit};
use rustls::pki_types::CertificateDer;

use crate::server::{Options, TlsOptions, resources};

pub(super) struct Node {
    pub machine: String,
    pub name: String,
    pub started: Instant,
    /// Each under RabbitMQ's name for its protocol.
    pub listeners: Vec<(&'static str, SocketAddr)>,
    /// Those that TLS clients are shown.
    pub certificates: Vec<CertificateDer<'static>>,
    pub data_dir: PathBuf,
    pub memory_limit: u64,
    pub disk_free_limit: u64,
}

/// What cannot be measured on this system is 0.
pub(super) struct Usage {
    pub memory: u64,
    pub disk_free: u64,
    pub descriptors: u64,
    pub descriptor_limit: u64,
    pub memory_alarm: bool,
    pub disk_alarm: bool,
}

impl Node {
    pub fn new(
        options: &Options,
        listeners: Vec<(&'static str, SocketAddr)>,
    ) -> anyhow::Result<Self> {
        let machine: String = rustix::system::uname().nodename().to_string_lossy().into();
        Ok(Self {
            certificates: options
                .tls
                .as_ref()
                .map_or(Ok(Vec::new()), TlsOptions::chain)?,
            name: format!("warren@{machine}"),
            machine,
            started: Instant::now(),
            listeners,
            data_dir: options.data_dir.clone(),
            memory_limit: resources::memory_limit(options),
            disk_free_limit: options.disk_free_limit,
        })
    }

    pub fn usage(&self, alarm: Option<&str>) -> Usage {
        let is_short_of = |what| alarm.is_some_and(|alarm| alarm.contains(what));
        let disk = rustix::fs::statvfs(&self.data_dir);
        Usage {
            memory: memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64),
            disk_free: disk.map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize)),
            descriptors: std::fs::read_dir("/dev/fd").map_or(0, |open| open.count() as u64),
            descriptor_limit: getrlimit(Resource::Nofile).current.unwrap_or_default(),
            memory_alarm: is_short_of("memory"),
            disk_alarm: is_short_of("disk"),
        }
    }
}
