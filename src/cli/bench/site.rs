//! The queues and exchanges of one measurement, under names that nobody else has.

use std::hash::{BuildHasher, RandomState};

use anyhow::Result;

use super::link::{Link, unexpected};
use super::transport::Target;
use super::workloads::Settings;
use crate::wire::{Method, Table};

/// After this long unused a queue deletes itself, in case the run was interrupted.
const ABANDONED_AFTER_MS: i64 = 30 * 60 * 1000;
/// How many requests are sent before waiting for the broker to catch up.
const PIPELINE: usize = 200;

pub struct Site<'a> {
    pub target: &'a Target,
    pub settings: Settings,
    pub link: Link,
    prefix: String,
    queues: Vec<String>,
    exchanges: Vec<String>,
    unanswered: usize,
}

impl<'a> Site<'a> {
    pub fn open(target: &'a Target, settings: Settings) -> Result<Self> {
        Ok(Self {
            target,
            settings,
            link: Link::open(target)?,
            prefix: format!("warren-bench-{:08x}", RandomState::new().hash_one(0) as u32),
            queues: Vec::new(),
            exchanges: Vec::new(),
            unanswered: 0,
        })
    }

    pub fn name(&self, suffix: impl std::fmt::Display) -> String {
        format!("{}-{suffix}", self.prefix)
    }

    pub fn queue(&mut self, durable: bool) -> Result<String> {
        self.queue_with(durable, Table::default())
    }

    pub fn queue_with(&mut self, durable: bool, arguments: Table) -> Result<String> {
        let name = self.name(self.queues.len());
        self.queues.push(name.clone());
        self.request(&self.declaration(&name, durable, arguments, true))?;
        Ok(name)
    }

    pub fn declaration<'n>(
        &self,
        queue: &'n str,
        durable: bool,
        mut arguments: Table,
        no_wait: bool,
    ) -> Method<'n> {
        let run_ms = 2 * self.settings.duration.as_millis() as i64;
        arguments.set("x-expires", ABANDONED_AFTER_MS + run_ms);
        Method::QueueDeclare {
            queue,
            passive: false,
            durable,
            exclusive: false,
            auto_delete: false,
            no_wait,
            arguments,
        }
    }

    /// It goes with its last binding.
    pub fn exchange(&mut self, kind: &str, durable: bool) -> Result<String> {
        let name = self.name(format_args!("x{}", self.exchanges.len()));
        self.exchanges.push(name.clone());
        self.request(&Method::ExchangeDeclare {
            exchange: &name,
            kind,
            passive: false,
            durable,
            auto_delete: true,
            internal: false,
            no_wait: true,
            arguments: Table::default(),
        })?;
        Ok(name)
    }

    pub fn bind(&mut self, queue: &str, exchange: &str, key: &str, arguments: Table) -> Result<()> {
        self.request(&Method::QueueBind {
            queue,
            exchange,
            routing_key: key,
            no_wait: true,
            arguments,
        })
    }

    fn request(&mut self, method: &Method<'_>) -> Result<()> {
        self.link.send(method);
        self.unanswered += 1;
        match self.unanswered {
            PIPELINE => self.ready().map(drop),
            _ => Ok(()),
        }
    }

    /// Waits until all that was declared exists, and gives the address for clients.
    pub fn ready(&mut self) -> Result<&'a Target> {
        self.unanswered = 0;
        self.link.set_prefetch(0)?;
        Ok(self.target)
    }

    /// Deletes everything, and gives the number of messages that were still queued.
    pub fn clear(self) -> Result<u64> {
        // A refusal may have closed the first connection's channel.
        let mut link = Link::open(self.target)?;
        self.link.close().ok();
        let mut left_over = 0;
        for queues in self.queues.chunks(PIPELINE) {
            queues.iter().for_each(|queue| link.send(&deletion(queue)));
            for _ in queues {
                match link.reply()? {
                    Method::QueueDeleteOk { message_count } => {
                        left_over += u64::from(message_count)
                    }
                    other => return Err(unexpected(&other)),
                }
            }
        }
        for exchange in &self.exchanges {
            link.call(&Method::ExchangeDelete {
                exchange,
                if_unused: false,
                no_wait: false,
            })?;
        }
        link.close().map(|()| left_over)
    }
}

pub fn deletion(queue: &str) -> Method<'_> {
    Method::QueueDelete {
        queue,
        if_unused: false,
        if_empty: false,
        no_wait: false,
    }
}
