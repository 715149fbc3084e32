//! Workloads of one request after another.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::ledger::{Content, Ledger};
use super::link::{Link, unexpected};
use super::report::{Figure, Pace};
use super::site::{Site, deletion};
use super::workloads::{USUAL_BODY, one_to_one};
use crate::wire::{Method, Table};

/// The queue is refilled with about this much, off the clock, each time it has been emptied.
const REFILL_BYTES: usize = 1 << 19;

/// Repeats `round`, which gives its own pace, for a warm-up and then for `duration`.
fn repeat(duration: Duration, mut round: impl FnMut() -> Result<Pace>) -> Result<Vec<Figure>> {
    let mut total = Pace::default();
    for length in [duration / 5, duration] {
        total = Pace::default();
        while total.elapsed <= length {
            let pace = round()?;
            total.count += pace.count;
            total.elapsed += pace.elapsed;
            total.waited += pace.waited;
        }
    }
    Ok(vec![total.into()])
}

fn timed(link: &mut Link, count: u64, work: impl FnOnce(&mut Link) -> Result<()>) -> Result<Pace> {
    let (start, waited) = (Instant::now(), link.waited);
    work(link)?;
    Ok(Pace {
        count,
        elapsed: start.elapsed(),
        waited: link.waited - waited,
    })
}

pub fn declare(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let exchange = site.exchange("direct", true)?;
    let keeps_exchange = site.queue(true)?;
    site.bind(&keeps_exchange, &exchange, "", Table::default())?;
    site.ready()?;
    let mut number = 0;
    repeat(site.settings.duration, || {
        number += 1;
        let queue = site.name(format_args!("brief{number}"));
        let declaration = site.declaration(&queue, true, Table::default(), false);
        timed(&mut site.link, 1, |link| {
            link.call(&declaration)?;
            link.call(&Method::QueueBind {
                queue: &queue,
                exchange: &exchange,
                routing_key: &queue,
                no_wait: false,
                arguments: Table::default(),
            })?;
            link.call(&deletion(&queue)).map(drop)
        })
    })
}

/// Takes one message, which must be there, and gives its stamp.
pub fn get_one(link: &mut Link, queue: &str, body_bytes: usize) -> Result<u64> {
    let no_ack = true;
    link.send(&Method::BasicGet { queue, no_ack });
    match link.reply()? {
        Method::BasicGetOk { .. } => {}
        Method::BasicGetEmpty {} => anyhow::bail!("a confirmed message was lost"),
        other => return Err(unexpected(&other)),
    }
    let mut content = Content::new(body_bytes);
    loop {
        if let Some(stamp) = content.take(link.frame()?)? {
            return Ok(stamp);
        }
    }
}

pub fn get(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    let plan = one_to_one(site, USUAL_BODY, false)?;
    let target = site.ready()?;
    let (queue, body_bytes) = (&plan.consumers[0][0].queue, plan.publishing.body_bytes);
    let count = REFILL_BYTES.div_ceil(body_bytes.max(USUAL_BODY)) as u64;
    repeat(site.settings.duration, || {
        plan.fill(target, count)?;
        let mut ledger = Ledger::new(0..1);
        timed(&mut site.link, count, |link| {
            (0..count).try_for_each(|_| ledger.enter(get_one(link, queue, body_bytes)?))
        })
    })
}

pub fn connect(site: &mut Site<'_>) -> Result<Vec<Figure>> {
    repeat(site.settings.duration, || {
        let start = Instant::now();
        let link = Link::open(site.target)?;
        let (waited, closing) = (link.waited, Instant::now());
        link.close()?;
        Ok(Pace {
            count: 1,
            elapsed: start.elapsed(),
            waited: waited + closing.elapsed(),
        })
    })
}
