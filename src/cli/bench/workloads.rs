//! The main workloads, and how workloads are chosen.

use std::time::Duration;

use anyhow::{Context, Result};

use super::consumer::{Acking, Source};
use super::publisher::{Receipt, Route};
use super::report::Figure;
use super::site::Site;
use super::traffic::Plan;
use super::{requests, wide};
use crate::wire::{Properties, Table, Value};

pub const USUAL_BODY: usize = 256;
const KIB: usize = 1024;

#[derive(Clone, Copy)]
pub struct Settings {
    pub duration: Duration,
    pub size: Option<usize>,
    pub scale: f64,
}

impl Settings {
    pub fn body(self, usual_bytes: usize) -> usize {
        self.size.unwrap_or(usual_bytes)
    }

    pub fn scaled(self, usual: usize) -> usize {
        ((usual as f64 * self.scale).round() as usize).max(1)
    }
}

pub struct Workload {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&mut Site<'_>) -> Result<Vec<Figure>>,
}

const MAIN: &[Workload] = &[
    Workload {
        name: "small",
        about: "16 B, transient, auto-ack, one to one",
        run: |site| stream(one_to_one(site, 16, false)?, site),
    },
    Workload {
        name: "acked",
        about: "1 KiB, each acked, prefetch 300",
        run: |site| {
            stream(
                one_to_one(site, KIB, false)?.acking(Acking::Each, 300),
                site,
            )
        },
    },
    Workload {
        name: "confirms",
        about: "1 KiB, persistent, 500 confirms in flight, acked",
        run: |site| persistent(site, KIB, Receipt::Confirms { in_flight: 500 }),
    },
    Workload {
        name: "one-confirm",
        about: "persistent, one confirm in flight, acked",
        run: |site| persistent(site, USUAL_BODY, Receipt::Confirms { in_flight: 1 }),
    },
    Workload {
        name: "topic",
        about: "1,000 wildcard bindings on 100 queues, 10,000 keys",
        run: |site| topic(site, 1000),
    },
    Workload {
        name: "fanout",
        about: "fanout to 10 queues, counting deliveries",
        run: |site| fanout(site, 10),
    },
    Workload {
        name: "many",
        about: "50 publishers, queues and consumers",
        run: many,
    },
    Workload {
        name: "dead-letter",
        about: "a TTL of 10 ms, then dead-lettered to a consumer",
        run: dead_letter,
    },
    Workload {
        name: "backlog",
        about: "300,000 persistent messages of 1 KiB, confirmed, then acked",
        run: backlog,
    },
    Workload {
        name: "declare",
        about: "declare, bind and delete a durable queue",
        run: requests::declare,
    },
    Workload {
        name: "tx",
        about: "transactions of 10 persistent messages, one at a time",
        run: |site| persistent(site, USUAL_BODY, Receipt::Transactions { of: 10 }),
    },
    Workload {
        name: "large",
        about: "1 MiB bodies",
        run: |site| stream(one_to_one(site, KIB * KIB, false)?, site),
    },
    Workload {
        name: "get",
        about: "basic.get in a loop",
        run: requests::get,
    },
    Workload {
        name: "connect",
        about: "open a connection and a channel, and close them",
        run: requests::connect,
    },
    Workload {
        name: "latency",
        about: "from publish to delivery, at 10,000 messages a second",
        run: latency,
    },
];

pub fn select(names: &[String]) -> Result<Vec<&'static Workload>> {
    if names.is_empty() {
        return Ok(MAIN.iter().collect());
    }
    let all = || MAIN.iter().chain(wide::WORKLOADS);
    let mut chosen = Vec::new();
    for name in names {
        match name.as_str() {
            "all" => chosen.extend(all()),
            "wide" => chosen.extend(wide::WORKLOADS),
            _ => chosen.push(
                all()
                    .find(|workload| workload.name == name)
                    .with_context(|| format!("no workload is named {name}\n\n{}", listing()))?,
            ),
        }
    }
    Ok(chosen)
}

pub fn listing() -> String {
    let lines = |workloads: &[Workload]| -> String {
        let line = |Workload { name, about, .. }: &Workload| format!("\n  {name:<14}{about}");
        workloads.iter().map(line).collect()
    };
    format!(
        "Main workloads (bodies are 256 B unless stated):{}\n\nWide workloads:{}",
        lines(MAIN),
        lines(wide::WORKLOADS)
    )
}

pub fn stream(plan: Plan, site: &mut Site<'_>) -> Result<Vec<Figure>> {
    Ok(vec![
        plan.stream(site.ready()?, site.settings.duration)?.into(),
    ])
}

pub fn route(exchange: &str, key: &str, stream: usize) -> Route {
    Route {
        exchange: exchange.into(),
        key: key.into(),
        properties: Properties::default().to_bytes(),
        stream,
    }
}

/// A queue that gets one stream from the first publisher.
pub fn source(queue: &str, stream: usize) -> Source {
    Source {
        queue: queue.into(),
        streams: stream..stream + 1,
        publisher: 0,
    }
}

/// Transient queues, each for the stream of its own number.
pub fn sources(site: &mut Site<'_>, count: usize) -> Result<Vec<Source>> {
    (0..count)
        .map(|stream| Ok(source(&site.queue(false)?, stream)))
        .collect()
}

/// One publisher that sends to the queue `from`, and one consumer on the queue `to`.
pub fn between(site: &Site<'_>, from: &str, to: &str, usual_bytes: usize) -> Plan {
    let (publisher, consumer) = (vec![route("", from, 0)], vec![source(to, 0)]);
    Plan::new(
        vec![publisher],
        vec![consumer],
        site.settings.body(usual_bytes),
    )
}

pub fn one_to_one(site: &mut Site<'_>, usual_bytes: usize, persistent: bool) -> Result<Plan> {
    let queue = site.queue(persistent)?;
    let mut plan = between(site, &queue, &queue, usual_bytes);
    let properties = Properties {
        delivery_mode: persistent.then_some(2),
        ..Properties::default()
    };
    plan.publishers[0][0].properties = properties.to_bytes();
    Ok(plan)
}

fn persistent(site: &mut Site<'_>, usual_bytes: usize, receipt: Receipt) -> Result<Vec<Figure>> {
    let plan = one_to_one(site, usual_bytes, true)?;
    stream(plan.receipt(receipt).acking(Acking::Each, 1000), site)
}

/// Each key matches one binding, and the wildcards stand in every position.
pub fn topic(site: &mut Site<'_>, usual_bindings: usize) -> Result<Vec<Figure>> {
    let bindings = site.settings.scaled(usual_bindings);
    let exchange = site.exchange("topic", false)?;
    let sources = sources(site, site.settings.scaled(100))?;
    let pattern = |number: usize| match number % 4 {
        0 => format!("app{number}.*.created"),
        1 => format!("*.item{number}.*"),
        2 => format!("app{number}.#"),
        _ => format!("#.event{number}"),
    };
    for number in 0..bindings {
        let queue = &sources[number % sources.len()].queue;
        site.bind(queue, &exchange, &pattern(number), Table::default())?;
    }
    let routes = (0..site.settings.scaled(10_000)).map(|variant| {
        // A prime stride visits the bindings out of order.
        let number = variant * 7919 % bindings;
        let key = pattern(number)
            .replace('*', &format!("w{variant}"))
            .replace('#', &format!("v{variant}.w{}", variant % 7));
        route(&exchange, &key, number % sources.len())
    });
    let publishers = vec![routes.collect()];
    let body_bytes = site.settings.body(USUAL_BODY);
    stream(Plan::new(publishers, vec![sources], body_bytes), site)
}

/// Each queue has a connection of its own.
pub fn fanout(site: &mut Site<'_>, usual_queues: usize) -> Result<Vec<Figure>> {
    let exchange = site.exchange("fanout", false)?;
    let mut consumers = Vec::new();
    for _ in 0..site.settings.scaled(usual_queues) {
        let queue = site.queue(false)?;
        site.bind(&queue, &exchange, "", Table::default())?;
        consumers.push(vec![source(&queue, 0)]);
    }
    let publishers = vec![vec![route(&exchange, "", 0)]];
    let mut plan = Plan::new(publishers, consumers, site.settings.body(USUAL_BODY));
    plan.copies = plan.consumers.len() as u64;
    plan.lead = (plan.lead * 4 / plan.copies.max(4)).max(8);
    stream(plan, site)
}

fn many(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let sources = sources(site, site.settings.scaled(50))?;
    let (publishers, consumers) = (sources.into_iter().enumerate())
        .map(|(publisher, source)| {
            let route = route("", &source.queue, publisher);
            (
                vec![route],
                vec![Source {
                    publisher,
                    ..source
                }],
            )
        })
        .unzip();
    stream(
        Plan::new(publishers, consumers, site.settings.body(USUAL_BODY)),
        site,
    )
}

/// One to one, through a queue with these arguments that dead-letters to the consumer's.
pub fn through_death(site: &mut Site<'_>, mut arguments: Table) -> Result<Plan> {
    let dead = site.queue(false)?;
    arguments.set("x-dead-letter-exchange", "");
    arguments.set("x-dead-letter-routing-key", dead.as_str());
    let doomed = site.queue_with(false, arguments)?;
    Ok(between(site, &doomed, &dead, USUAL_BODY))
}

fn dead_letter(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let mut plan = through_death(site, Table::from_iter([("x-message-ttl", Value::I32(10))]))?;
    // Those that are waiting to expire must not hold the publisher back.
    plan.lead *= 8;
    stream(plan, site)
}

fn backlog(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let plan = one_to_one(site, KIB, true)?.acking(Acking::Each, 1000);
    let (url, count) = (site.ready()?, site.settings.scaled(300_000) as u64);
    Ok(vec![
        Figure::from(plan.fill(url, count)?).of("fill"),
        Figure::from(plan.drain(url, count, || Ok(()))?).of("drain"),
    ])
}

fn latency(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let plan = one_to_one(site, USUAL_BODY, false)?;
    let mut times = plan.transit_times(site.ready()?, 10_000, site.settings.duration)?;
    times.sort_unstable();
    let percentile = |percent: usize| Figure::from(times[times.len() * percent / 100]);
    Ok(vec![percentile(50).of("p50"), percentile(99).of("p99")])
}
