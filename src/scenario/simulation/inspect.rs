//! Looks into the simulated broker for an expectation, without its clients noticing.

use std::rc::Rc;

use super::guard::BYTES_PER_STEP;
use super::host::Host;
use crate::engine::{Engine, MessageView, Millis, QueueStatus, QueuedView};
use crate::scenario::clients::Clients;
use crate::scenario::entry::Seen;
use crate::scenario::judge::{Found, Inspector, no_queue};

const DOWN: &str = "the broker is down";

pub(super) struct Look<'a> {
    host: &'a Host,
    clients: &'a Clients,
    now: Millis,
    /// From which to take the messages that cannot be seen whole where they lie.
    copy: Option<Host>,
    /// The work that looking took, without making the copy.
    pub steps: u64,
}

impl<'a> Look<'a> {
    pub fn new(host: &'a Host, clients: &'a Clients, now: Millis) -> Self {
        Self {
            host,
            clients,
            now,
            copy: None,
            steps: 0,
        }
    }

    fn engine(&self) -> Result<&Engine, Found> {
        Ok(self.host.broker.as_ref().ok_or(DOWN)?.engine())
    }

    pub fn has_copied(&self) -> bool {
        self.copy.is_some()
    }

    fn status(&self, vhost: &str, queue: &str) -> Result<Option<QueueStatus>, Found> {
        Ok(self
            .engine()?
            .queue_status(vhost, &self.clients.naming().queue(queue)))
    }
}

impl Inspector for Look<'_> {
    fn clients(&self) -> &Clients {
        self.clients
    }

    fn exists(&mut self, vhost: &str, exchange: bool, name: &str) -> Result<bool, Found> {
        Ok(if exchange {
            self.engine()?.exchange_view(vhost, name).is_some()
        } else {
            self.status(vhost, name)?.is_some()
        })
    }

    fn counts(&mut self, vhost: &str, queue: &str) -> Result<(u64, u64), Found> {
        let status = self.status(vhost, queue)?.ok_or_else(|| no_queue(queue))?;
        Ok((status.messages, status.consumers))
    }

    fn contents(&mut self, vhost: &str, queue: &str) -> Result<Vec<Rc<Seen>>, Found> {
        let ready = self.counts(vhost, queue)?.0 as usize;
        self.steps += ready as u64;
        let view = self
            .engine()?
            .queue_view(vhost, &self.clients.naming().queue(queue), ready)
            .ok_or_else(|| no_queue(queue))?;
        let whole = |it: QueuedView| {
            Some((
                it.message
                    .filter(|message| message.body.len() as u64 == message.body_size)?,
                it.redelivered,
            ))
        };
        let mut messages: Vec<_> = view.first_ready.into_iter().map_while(whole).collect();
        if messages.len() < ready {
            // Some are large, or only on disk.
            self.steps += view.ready_bytes / BYTES_PER_STEP;
            messages = self
                .copy
                .get_or_insert_with(|| self.host.clone())
                .drain(self.now, vhost, &view.spec.name)
                .map_err(|refusal| refusal.to_string())?;
        }
        let seen = |(it, redelivered): (MessageView, bool)| {
            let seen = Seen::from_wire(
                it.exchange.as_bytes(),
                it.routing_key.as_bytes(),
                &it.encoded_properties,
                &it.body,
            );
            Rc::new(self.clients.naming().inward_message(Seen {
                redelivered,
                ..seen
            }))
        };
        Ok(messages.into_iter().map(seen).collect())
    }

    fn everything(&mut self) -> Result<Vec<Rc<Seen>>, Found> {
        let queues = self.engine()?.view(0).queues;
        self.steps += queues.len() as u64;
        let contents: Result<Vec<_>, _> = queues
            .iter()
            .map(|queue| self.contents(&queue.spec.vhost, &queue.spec.name))
            .collect();
        Ok(contents?.concat())
    }
}
