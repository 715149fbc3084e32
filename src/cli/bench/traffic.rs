//! Drives publishers and consumers from one event loop, and times them.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mio::{Events, Poll, Token};

use super::consumer::{Acking, Consumers, Consuming, Source};
use super::link::Link;
use super::publisher::{Publisher, Publishing, Receipt, Route};
use super::report::Pace;
use super::transport::{PATIENCE, Target};

/// Enough to keep both sides busy, and too little to make a backlog.
const IN_FLIGHT_BYTES: usize = 2 << 20;
/// About what the frames around a body take.
const FRAMING_BYTES: usize = 100;

/// Who publishes what, and who consumes it. Each inner list is one connection.
#[derive(Clone)]
pub struct Plan {
    pub publishers: Vec<Vec<Route>>,
    pub consumers: Vec<Vec<Source>>,
    pub publishing: Publishing,
    pub consuming: Consuming,
    /// How many queues each message reaches.
    pub copies: u64,
    /// How many messages each publisher may be ahead of its consumers.
    pub lead: u64,
}

impl Plan {
    /// Without confirms or acks.
    pub fn new(
        publishers: Vec<Vec<Route>>,
        consumers: Vec<Vec<Source>>,
        body_bytes: usize,
    ) -> Self {
        let lead = IN_FLIGHT_BYTES / (body_bytes + FRAMING_BYTES) / publishers.len().min(10);
        Self {
            publishers,
            consumers,
            publishing: Publishing {
                body_bytes,
                receipt: Receipt::None,
                frame_by_frame: false,
            },
            consuming: Consuming {
                acking: Acking::Auto,
                prefetch: 0,
            },
            copies: 1,
            lead: lead.max(8) as u64,
        }
    }

    pub fn acking(mut self, acking: Acking, prefetch: u16) -> Self {
        self.consuming = Consuming { acking, prefetch };
        self
    }

    pub fn receipt(mut self, receipt: Receipt) -> Self {
        self.publishing.receipt = receipt;
        if let Receipt::Transactions { of } = receipt {
            // Nothing is consumed before a commit.
            self.lead = self.lead.max(2 * of);
        }
        self
    }

    /// Publishes and consumes as fast as the broker goes.
    pub fn stream(&self, target: &Target, duration: Duration) -> Result<Pace> {
        let mut traffic = Traffic::new(self)?.consuming(target)?.publishing(target)?;
        traffic.run_for(duration / 5)?;
        let pace = traffic.run_for(duration)?;
        traffic.finish()?;
        Ok(pace)
    }

    /// Publishes `count` messages with nobody consuming, and waits for their confirms.
    pub fn fill(&self, target: &Target, count: u64) -> Result<Pace> {
        let plan = self.clone().receipt(Receipt::Confirms {
            in_flight: self.lead * 4,
        });
        let mut traffic = Traffic::new(&plan)?.publishing(target)?;
        traffic.quotas = vec![count];
        let pace = traffic.run_until(|traffic| traffic.done() >= count)?;
        traffic.finish()?;
        Ok(pace)
    }

    /// Consumes the `count` messages that `release` makes available, or that already are.
    pub fn drain(
        &self,
        target: &Target,
        count: u64,
        release: impl FnOnce() -> Result<()>,
    ) -> Result<Pace> {
        let mut traffic = Traffic::new(self)?.consuming(target)?;
        let start = Instant::now();
        release()?;
        let releasing = start.elapsed();
        let mut pace = traffic.run_until(|traffic| traffic.done() >= count)?;
        pace.elapsed += releasing;
        pace.waited += releasing;
        traffic.finish()?;
        Ok(pace)
    }

    /// Publishes at a steady rate whatever the broker does, and gives each message's time in transit.
    pub fn transit_times(
        &self,
        target: &Target,
        per_second: u32,
        duration: Duration,
    ) -> Result<Vec<Duration>> {
        let plan = Self {
            lead: u32::MAX.into(),
            ..self.clone()
        };
        let mut traffic = Traffic::new(&plan)?.consuming(target)?.publishing(target)?;
        let count_in = |time: Duration| (time.as_secs_f64() * f64::from(per_second)) as usize + 1;
        let warm_up = count_in(duration / 5);
        let total = warm_up + count_in(duration);
        let (mut sent, mut times) = (Vec::with_capacity(total), Vec::with_capacity(total));
        let start = Instant::now();
        while times.len() < total {
            sent.resize(count_in(start.elapsed()).min(total), Instant::now());
            traffic.quotas[0] = sent.len() as u64;
            // A timed wait is too coarse for gaps this short, so this loop spins.
            traffic.turn(Duration::ZERO)?;
            let arrived = sent.iter().take(traffic.delivered[0] as usize);
            times.extend(arrived.skip(times.len()).map(Instant::elapsed));
        }
        traffic.finish()?;
        Ok(times.split_off(warm_up))
    }
}

/// Tokens number the consumers' connections, and then the publishers'.
struct Traffic<'a> {
    plan: &'a Plan,
    poll: Poll,
    events: Events,
    consumers: Vec<Consumers>,
    publishers: Vec<Publisher>,
    /// By publisher: the count at which it stops, and the deliveries of its messages.
    quotas: Vec<u64>,
    delivered: Vec<u64>,
    /// Connections that may have something to read.
    readable: Vec<usize>,
    waited: Duration,
    last_heard: Instant,
}

impl<'a> Traffic<'a> {
    fn new(plan: &'a Plan) -> Result<Self> {
        Ok(Self {
            plan,
            poll: Poll::new()?,
            events: Events::with_capacity(1024),
            consumers: Vec::new(),
            publishers: Vec::new(),
            quotas: vec![u64::MAX; plan.publishers.len()],
            delivered: vec![0; plan.publishers.len()],
            readable: Vec::new(),
            waited: Duration::ZERO,
            last_heard: Instant::now(),
        })
    }

    fn consuming(mut self, target: &Target) -> Result<Self> {
        let (style, body_bytes) = (self.plan.consuming, self.plan.publishing.body_bytes);
        for (token, sources) in self.plan.consumers.iter().enumerate() {
            let mut consumers = Consumers::new(Link::open(target)?, sources, style, body_bytes)?;
            consumers.link.register(&self.poll, token)?;
            consumers.link.flush()?;
            self.consumers.push(consumers);
        }
        Ok(self)
    }

    fn publishing(mut self, target: &Target) -> Result<Self> {
        for (token, routes) in (self.consumers.len()..).zip(&self.plan.publishers) {
            let mut publisher = Publisher::new(Link::open(target)?, routes, self.plan.publishing)?;
            publisher.link.register(&self.poll, token)?;
            self.publishers.push(publisher);
        }
        Ok(self)
    }

    /// The messages that have been both accepted and delivered, as far as the plan has either.
    fn done(&self) -> u64 {
        let accepted = self.publishers.iter().map(Publisher::accepted).sum::<u64>();
        let delivered = self.delivered.iter().sum();
        match (self.publishers.is_empty(), self.consumers.is_empty()) {
            (true, _) => delivered,
            (_, true) => accepted,
            _ => delivered.min(accepted * self.plan.copies),
        }
    }

    fn run_for(&mut self, duration: Duration) -> Result<Pace> {
        let (end, before) = (Instant::now() + duration, self.done());
        self.run_until(|traffic| Instant::now() >= end && traffic.done() > before)
    }

    fn run_until(&mut self, is_over: impl Fn(&Self) -> bool) -> Result<Pace> {
        let (start, done, waited) = (Instant::now(), self.done(), self.waited);
        self.last_heard = start;
        while !is_over(self) {
            self.turn(Duration::from_millis(10))?;
        }
        Ok(Pace {
            count: self.done() - done,
            elapsed: start.elapsed(),
            waited: self.waited - waited,
        })
    }

    /// Stops publishing, waits for all that was published, and closes with nothing more arriving.
    fn finish(mut self) -> Result<()> {
        self.quotas = self
            .publishers
            .iter()
            .map(Publisher::stopping_point)
            .collect();
        let total = self.quotas.iter().sum::<u64>() * self.plan.copies;
        self.run_until(|traffic| traffic.done() >= total)?;
        let publishers = self.publishers.into_iter().map(|publisher| publisher.link);
        let consumers = self.consumers.into_iter().map(|consumers| consumers.link);
        publishers.chain(consumers).try_for_each(Link::close)
    }

    fn turn(&mut self, longest_wait: Duration) -> Result<()> {
        let mut is_busy = !self.readable.is_empty();
        for (index, publisher) in self.publishers.iter_mut().enumerate() {
            let reach = match self.consumers.is_empty() {
                true => u64::MAX,
                false => self.delivered[index] / self.plan.copies + self.plan.lead,
            };
            is_busy |= publisher.publish(reach.min(self.quotas[index]))?;
        }
        self.wait(if is_busy {
            Duration::ZERO
        } else {
            longest_wait
        })?;

        let mut readable = std::mem::take(&mut self.readable);
        readable.sort_unstable();
        readable.dedup();
        let mut outcome = Ok(());
        readable.retain(|&token| {
            let has_more = self.read(token);
            has_more
                .map_err(|error| outcome = Err(error))
                .unwrap_or(false)
        });
        self.readable = readable;
        outcome
    }

    fn wait(&mut self, longest: Duration) -> Result<()> {
        let start = Instant::now();
        match self.poll.poll(&mut self.events, Some(longest)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            outcome => outcome?,
        }
        if !longest.is_zero() {
            self.waited += start.elapsed();
        }
        if !self.events.is_empty() {
            self.last_heard = start;
        }
        ensure!(
            start - self.last_heard < PATIENCE,
            "messages or confirms are missing: after {} of them, nothing came for {} s",
            self.done(),
            PATIENCE.as_secs()
        );
        for event in &self.events {
            let Token(token) = event.token();
            if event.is_readable() {
                self.readable.push(token);
            }
            match token.checked_sub(self.consumers.len()) {
                Some(publisher) => self.publishers[publisher].is_stalled &= !event.is_writable(),
                None => drop(self.consumers[token].link.flush()?),
            }
        }
        Ok(())
    }

    /// Reads one connection once. True if it may have more.
    fn read(&mut self, token: usize) -> Result<bool> {
        if let Some(index) = token.checked_sub(self.consumers.len()) {
            let publisher = &mut self.publishers[index];
            let has_read = publisher.link.read()?;
            publisher.read_receipts()?;
            return Ok(has_read && publisher.link.may_have_more());
        }
        let consumers = &mut self.consumers[token];
        let has_read = consumers.link.read()?;
        consumers.read_deliveries(&mut self.delivered)?;
        consumers.link.flush()?;
        Ok(has_read && consumers.link.may_have_more())
    }
}
