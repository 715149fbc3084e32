//! `warren bench`: one thread of load for any AMQP broker, checking all that comes back.

mod consumer;
mod ledger;
mod link;
mod publisher;
mod report;
mod requests;
mod site;
mod traffic;
mod transport;
mod wide;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;

use self::link::Link;
use self::report::{Broker, Report};
use self::site::Site;
use self::transport::Target;
use self::workloads::{Settings, Workload};

/// Measure brokers side by side
///
/// Every message is checked for loss, repeats and order, and only what was delivered or confirmed
/// is counted. It uses queues and exchanges of its own, named warren-bench-*, and deletes them.
#[derive(clap::Args)]
#[command(after_help = workloads::listing())]
pub struct Args {
    /// Workloads to run, or "wide" or "all" [default: the main ones]
    #[arg(value_name = "WORKLOAD", value_delimiter = ',')]
    workloads: Vec<String>,
    // Not parsed by clap, whose message would repeat the password.
    /// A broker to measure, as amqp:// or amqps://; with several, the first is compared with the others
    #[arg(long = "url", value_name = "URL", default_value = "amqp://localhost")]
    urls: Vec<String>,
    /// A PEM file of the authorities to trust for amqps:// [default: the public ones]
    #[arg(long, env = "WARREN_CACERT", value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// How long each measurement lasts, after a warm-up of a fifth of that
    #[arg(long, default_value = "3", value_parser = seconds)]
    seconds: Duration,
    /// How many measurements each median is taken from
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The size of every body, in place of each workload's own
    #[arg(long, value_name = "BYTES",
        value_parser = RangedU64ValueParser::<usize>::new().range(ledger::STAMP_BYTES as u64..))]
    size: Option<usize>,
    /// Multiplies each workload's number of queues, bindings, clients or waiting messages
    #[arg(long, default_value = "1", value_parser = positive)]
    scale: f64,
    /// Print JSON, with every measurement, in place of the table
    #[arg(long)]
    json: bool,
}

fn positive(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|&n: &f64| n > 0.0 && n <= 1e4);
    number.ok_or_else(|| "expected a number above 0, up to 10000".into())
}

fn seconds(text: &str) -> Result<Duration, String> {
    positive(text).map(Duration::from_secs_f64)
}

/// Exits with 1 if a workload could not be completed, or a broker failed a check.
pub fn run(args: Args) -> Result<ExitCode> {
    let workloads = workloads::select(&args.workloads)?;
    let settings = Settings {
        duration: args.seconds,
        size: args.size,
        scale: args.scale,
    };
    let targets = args
        .urls
        .iter()
        .map(|url| Target::new(url, args.cacert.as_deref()));
    let targets: Vec<_> = targets.collect::<Result<_>>()?;
    let brokers = targets.iter().map(identify).collect::<Result<_>>()?;
    let mut report = Report::new(brokers, settings, args.runs);

    for (done, workload) in workloads.iter().enumerate() {
        // Brokers take turns, so that a change in the machine's mood falls on all of them.
        for _ in 0..args.runs {
            for (broker, target) in targets.iter().enumerate() {
                if !report.has_failed(workload, broker) {
                    let line = report.record(workload, broker, measure(workload, target, settings));
                    eprintln!("[{}/{}] {line}", done + 1, workloads.len());
                }
            }
        }
    }
    match args.json {
        true => println!("{:#}", report.to_json()),
        false => print!("{report}"),
    }
    Ok(ExitCode::from(u8::from(report.has_failures())))
}

fn identify(target: &Target) -> Result<Broker> {
    let link = Link::open(target)?;
    let broker = Broker {
        product: link.product.clone(),
        address: target.url.to_string(),
    };
    link.close().map(|()| broker)
}

fn measure(
    workload: &Workload,
    target: &Target,
    settings: Settings,
) -> Result<Vec<report::Figure>> {
    let mut site = Site::open(target, settings)?;
    let figures = (workload.run)(&mut site);
    let left_over = site.clear().context("while deleting its queues");
    let (figures, left_over) = (figures?, left_over?);
    anyhow::ensure!(
        left_over == 0,
        "{left_over} messages were still queued after every one had been received"
    );
    Ok(figures)
}
