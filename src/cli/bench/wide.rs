//! Workloads that look for work which grows faster than its job, or holds other clients up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::consumer::Acking;
use super::link::Link;
use super::publisher::Route;
use super::report::Figure;
use super::requests::get_one;
use super::site::Site;
use super::traffic::Plan;
use super::transport::Target;
use super::workloads::{
    USUAL_BODY, Workload, between, fanout, one_to_one, route, sources, stream, through_death, topic,
};
use crate::wire::{Method, Properties, RawTable, Table, Value};

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "frames",
        about: "a publisher that writes one frame at a time",
        run: |site| {
            let mut plan = one_to_one(site, USUAL_BODY, false)?;
            plan.publishing.frame_by_frame = true;
            stream(plan, site)
        },
    },
    Workload {
        name: "headers",
        about: "a headers exchange with 100 queues, bound by two headers each",
        run: headers,
    },
    Workload {
        name: "priorities",
        about: "10 priorities, each acked, prefetch 300",
        run: priorities,
    },
    Workload {
        name: "requeue",
        about: "each message is requeued once, prefetch 1,000",
        run: |site| acking(site, Acking::SecondTime),
    },
    Workload {
        name: "backwards",
        about: "acks in reverse order, prefetch 1,000",
        run: |site| acking(site, Acking::Backwards),
    },
    Workload {
        name: "bindings",
        about: "the topic workload with 100,000 bindings",
        run: |site| with_bystander(site.target, || topic(site, 100_000)),
    },
    Workload {
        name: "queues",
        about: "one publisher to 10,000 queues, consumed over one connection",
        run: |site| with_bystander(site.target, || spread(site, usize::MAX)),
    },
    Workload {
        name: "connections",
        about: "the same over 10,000 connections",
        run: |site| with_bystander(site.target, || spread(site, 1)),
    },
    Workload {
        name: "broadcast",
        about: "fanout to 10,000 connections, counting deliveries",
        run: |site| with_bystander(site.target, || fanout(site, 10_000)),
    },
    Workload {
        name: "expiry",
        about: "300,000 messages expire at once, to a consumer",
        run: expiry,
    },
    Workload {
        name: "purge",
        about: "300,000 persistent messages are purged",
        run: purge,
    },
];

fn acking(site: &mut Site<'_>, acking: Acking) -> Result<Vec<Figure>> {
    let prefetch = u16::try_from(site.settings.scaled(1000)).unwrap_or(u16::MAX);
    let mut plan = one_to_one(site, USUAL_BODY, false)?.acking(acking, prefetch);
    plan.lead = plan.lead.max(2 * u64::from(prefetch));
    stream(plan, site)
}

fn headers(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let exchange = site.exchange("headers", false)?;
    let sources = sources(site, site.settings.scaled(100))?;
    let mut routes = Vec::new();
    for (number, source) in sources.iter().enumerate() {
        let headers = Table::from_iter([
            ("region", format!("r{}", number % 10).as_str().into()),
            ("kind", format!("k{}", number / 10).as_str().into()),
        ]);
        let entries = headers.to_bytes();
        let properties = Properties {
            headers: Some(RawTable::parse(&entries)?),
            ..Properties::default()
        };
        routes.push(Route {
            properties: properties.to_bytes(),
            ..route(&exchange, "", number)
        });
        site.bind(&source.queue, &exchange, "", headers)?;
    }
    let body_bytes = site.settings.body(USUAL_BODY);
    stream(Plan::new(vec![routes], vec![sources], body_bytes), site)
}

fn priorities(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let levels = u8::try_from(site.settings.scaled(10)).unwrap_or(u8::MAX);
    let arguments = Table::from_iter([("x-max-priority", Value::I32(levels.into()))]);
    let queue = site.queue_with(false, arguments)?;
    let mut plan = between(site, &queue, &queue, USUAL_BODY).acking(Acking::Each, 300);
    let at_level = |priority: u8| {
        let properties = Properties {
            priority: Some(priority),
            ..Properties::default()
        };
        Route {
            properties: properties.to_bytes(),
            ..route("", &queue, priority.into())
        }
    };
    plan.publishers[0] = (0..levels).map(at_level).collect();
    plan.consumers[0][0].streams = 0..levels.into();
    stream(plan, site)
}

fn spread(site: &mut Site<'_>, consumers_per_connection: usize) -> Result<Vec<Figure>> {
    let sources = sources(site, site.settings.scaled(10_000))?;
    let routes = (sources.iter().enumerate()).map(|(stream, to)| route("", &to.queue, stream));
    let consumers = sources.chunks(consumers_per_connection).map(Vec::from);
    let body_bytes = site.settings.body(USUAL_BODY);
    stream(
        Plan::new(vec![routes.collect()], consumers.collect(), body_bytes),
        site,
    )
}

/// Messages expire only at the head of a queue, so taking one that never does releases them all.
fn expiry(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let mut plan = through_death(site, Table::default())?;
    let (target, count) = (site.ready()?, site.settings.scaled(300_000) as u64);
    plan.fill(target, 1)?;
    let properties = Properties {
        expiration: Some(b"1"),
        ..Properties::default()
    };
    plan.publishers[0][0].properties = properties.to_bytes();
    plan.fill(target, count)?;
    let (queue, body_bytes) = (&plan.publishers[0][0].key, plan.publishing.body_bytes);
    let release = || get_one(&mut site.link, queue, body_bytes).map(drop);
    with_bystander(target, || {
        Ok(vec![plan.drain(target, count, release)?.into()])
    })
}

fn purge(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let plan = one_to_one(site, USUAL_BODY, true)?;
    let (target, count) = (site.ready()?, site.settings.scaled(300_000) as u64);
    plan.fill(target, count)?;
    let purge = Method::QueuePurge {
        queue: &plan.consumers[0][0].queue,
        no_wait: false,
    };
    with_bystander(target, || {
        let start = Instant::now();
        let message_count = u32::try_from(count)?;
        ensure!(
            site.link.call(&purge)? == Method::QueuePurgeOk { message_count },
            "the queue did not hold all {count} confirmed messages"
        );
        let elapsed = start.elapsed();
        // The broker may answer first and do the work afterwards.
        thread::sleep(site.settings.duration / 5);
        Ok(vec![elapsed.into()])
    })
}

/// The job's figures, and the longest that another client waited for a reply meanwhile.
fn with_bystander(
    target: &Target,
    job: impl FnOnce() -> Result<Vec<Figure>>,
) -> Result<Vec<Figure>> {
    let mut link = Link::open(target)?;
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let bystander = scope.spawn(|| {
            let mut longest = Duration::ZERO;
            loop {
                let start = Instant::now();
                link.set_prefetch(0)?;
                longest = longest.max(start.elapsed());
                if is_over.load(Ordering::Relaxed) {
                    return link.close().map(|()| longest);
                }
                thread::sleep(Duration::from_millis(1));
            }
        });
        let figures = job();
        is_over.store(true, Ordering::Relaxed);
        let longest = bystander.join().expect("the bystander does not panic");
        let mut figures = figures?;
        figures.push(Figure::from(longest?).of("stall"));
        Ok(figures)
    })
}
