//! `warren serve`: runs the broker.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::server::{HttpOptions, Options, Preload, Server, TlsOptions};

const USUAL_HTTP_PORT: u16 = 15672;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; 0.0.0.0 lets other machines in
    #[arg(
        long,
        env = "WARREN_BIND",
        default_value = "127.0.0.1",
        value_name = "ADDR"
    )]
    bind: IpAddr,
    /// The port for AMQP; 0 takes a free one
    #[arg(long, env = "WARREN_PORT", default_value_t = 5672)]
    port: u16,
    /// The port for the page, the management API and metrics; 0 takes a free one [default: 15672
    /// if it is free and --port is not 0, or else a free one]
    #[arg(long, env = "WARREN_HTTP_PORT", value_name = "PORT")]
    http_port: Option<u16>,
    /// A host name by which HTTP clients reach this broker; repeat it, or separate names by commas
    #[arg(
        long,
        env = "WARREN_HTTP_HOST",
        value_name = "NAME",
        value_delimiter = ','
    )]
    http_host: Vec<String>,
    #[command(flatten)]
    data: DataDir,
    /// A definitions file to import at every start; it never resets a password changed since
    #[arg(long, env = "WARREN_DEFINITIONS", value_name = "FILE")]
    definitions: Option<PathBuf>,
    /// Load the rest of a definitions file that has parts which Warren cannot make, and list those
    #[arg(long, env = "WARREN_SKIP_UNSUPPORTED", value_parser = BoolishValueParser::new())]
    skip_unsupported: bool,
    /// The administrator that a new data folder starts with; guest logs in only from this machine
    #[arg(
        long,
        env = "WARREN_DEFAULT_USER",
        value_name = "NAME",
        requires = "default_pass"
    )]
    default_user: Option<String>,
    /// That user's password; the variable keeps it out of the list of processes [default: guest]
    #[arg(
        long,
        env = "WARREN_DEFAULT_PASS",
        value_name = "PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    default_pass: Option<String>,
    /// Block publishers above this much memory [default: 60% of the machine's or the cgroup's]
    #[arg(long, env = "WARREN_MEMORY_LIMIT", value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
    /// Block publishers below this much free disk
    #[arg(
        long,
        env = "WARREN_DISK_FREE_LIMIT",
        default_value = "50MB",
        value_name = "SIZE"
    )]
    disk_free_limit: ByteSize,
    /// Refuse larger message bodies; at most 512MiB
    #[arg(
        long,
        env = "WARREN_MAX_MESSAGE_SIZE",
        default_value = "16MiB",
        value_name = "SIZE"
    )]
    max_message_size: ByteSize,
    /// Close a channel that leaves a delivery unacked for this many milliseconds
    #[arg(
        long,
        env = "WARREN_CONSUMER_TIMEOUT",
        default_value_t = 1_800_000,
        value_name = "MS"
    )]
    consumer_timeout: u64,
    /// error, warn, info, or debug for a line about every connection
    #[arg(
        long,
        env = "WARREN_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log_level: tracing::Level,
    #[command(flatten)]
    tls: Tls,
}

#[derive(clap::Args)]
#[command(next_help_heading = "TLS")]
struct Tls {
    /// A PEM file with the certificate, followed by any intermediate ones
    #[arg(
        long,
        env = "WARREN_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// A PEM file with its private key, unencrypted
    #[arg(
        long,
        env = "WARREN_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
    /// The port for AMQP over TLS
    #[arg(
        long,
        env = "WARREN_TLS_PORT",
        value_name = "PORT",
        default_value_t = 5671,
        requires = "tls_cert"
    )]
    tls_port: u16,
    /// The port for HTTPS
    #[arg(
        long,
        env = "WARREN_HTTPS_PORT",
        value_name = "PORT",
        default_value_t = 15671,
        requires = "tls_cert"
    )]
    https_port: u16,
    /// Keep the ports without TLS on loopback, whatever --bind says
    #[arg(long, env = "WARREN_TLS_ONLY", value_parser = BoolishValueParser::new())]
    tls_only: bool,
}

#[derive(clap::Args)]
pub struct DataDir {
    /// Where queues and messages are kept [default: warren in this user's data folder]
    #[arg(long, global = true, env = "WARREN_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl DataDir {
    pub fn path(&self) -> anyhow::Result<PathBuf> {
        let default = || Some(dirs::data_local_dir()?.join("warren"));
        self.data_dir
            .clone()
            .or_else(default)
            .context("this user has no data folder: give one with --data-dir")
    }
}

fn options(args: Args) -> anyhow::Result<Options> {
    let tls = args.tls;
    anyhow::ensure!(
        args.max_message_size <= ByteSize::mib(512),
        "--max-message-size is at most 512MiB"
    );
    anyhow::ensure!(
        !tls.tls_only || tls.tls_cert.is_some(),
        "--tls-only needs --tls-cert and --tls-key"
    );
    anyhow::ensure!(
        args.default_pass.as_deref() != Some(""),
        "--default-pass is empty, so nobody could log in"
    );
    let plain = if tls.tls_only {
        Ipv4Addr::LOCALHOST.into()
    } else {
        args.bind
    };
    let usual = if args.port == 0 { 0 } else { USUAL_HTTP_PORT };
    let mut options = Options::new(args.data.path()?);
    options.address = (plain, args.port).into();
    options.http = Some(HttpOptions {
        address: (plain, args.http_port.unwrap_or(usual)).into(),
        or_any_port: args.http_port.is_none(),
        hosts: args.http_host,
    });
    options.tls = tls
        .tls_cert
        .zip(tls.tls_key)
        .map(|(certificate, key)| TlsOptions {
            certificate,
            key,
            amqp_address: (args.bind, tls.tls_port).into(),
            http_address: (args.bind, tls.https_port).into(),
        });
    options.definitions = args.definitions.map(|file| Preload {
        file,
        skip_unsupported: args.skip_unsupported,
    });
    options.memory_limit = args.memory_limit.map(|limit| limit.as_u64());
    options.disk_free_limit = args.disk_free_limit.as_u64();
    let config = &mut options.config;
    config.max_message_size = args.max_message_size.as_u64();
    config.consumer_timeout = args.consumer_timeout;
    let (user, password) = config.first_user.clone();
    config.first_user = (
        args.default_user.unwrap_or(user),
        args.default_pass.unwrap_or(password),
    );
    Ok(options)
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    tracing_subscriber::fmt()
        .with_max_level(args.log_level)
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();
    // The usual soft limit allows only about a thousand clients.
    let most = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: most,
            maximum: most,
        },
    ) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }

    let options = options(args)?;
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let server = Server::start(options.clone())?;
    println!("Data folder: {}", options.data_dir.display());
    if let Some(address) = server.http_address() {
        println!("Page and management API: http://{address}");
    }
    if let Some((amqp, http)) = server.tls_address().zip(server.https_address()) {
        println!("With TLS: amqps://{amqp} and https://{http}");
    }
    println!("Listening on amqp://{}", server.address());

    let handle = server.handle();
    std::thread::spawn(move || signals.forever().for_each(|_| handle.stop()));
    server.wait()?;
    tracing::info!("stopped cleanly");
    Ok(ExitCode::SUCCESS)
}
