//! Looks into a real broker's queues as a client can, and deletes what the run declared.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use super::{Names, Run};
use crate::scenario::clients::{Clients, INSPECTOR};
use crate::scenario::entry::{HappeningKind, Seen};
use crate::scenario::judge::{Found, Inspector, no_queue};
use crate::scenario::language::*;
use crate::wire::ReplyCode;

#[derive(Default)]
pub(super) struct Declared {
    /// By vhost and name, with the client that owns it if it is exclusive.
    queues: BTreeMap<(String, String), Option<String>>,
    exchanges: Names,
    /// How often messages have been taken and put back.
    pub peeks: u64,
}

impl Declared {
    pub fn note(&mut self, statement: &Statement) {
        match &statement.action {
            Action::Queue(queue)
                if !queue.passive && (queue.server_named || !queue.name.is_empty()) =>
            {
                let owner = statement.who.as_ref().map_or(YOU, |who| &who.name);
                self.queues
                    .entry((statement.vhost.clone(), queue.name.clone()))
                    .or_insert(queue.exclusive.then(|| owner.to_owned()));
            }
            Action::Exchange(exchange) if !exchange.name.is_empty() => {
                self.exchanges.insert(exchange.name.clone());
            }
            _ => {}
        }
    }
}

impl Run<'_> {
    /// Does `action` on the inspector's channel of `client`, and returns what that channel saw.
    fn ask(&mut self, vhost: &str, client: &str, action: Action) -> io::Result<Vec<HappeningKind>> {
        let who = Who {
            name: client.to_owned(),
            channel: Some(INSPECTOR.to_owned()),
        };
        self.answers.clear();
        self.clients.perform(
            self.now,
            &Statement {
                vhost: vhost.to_owned(),
                who: Some(who),
                line: self.line,
                ..Statement::new(action)
            },
        );
        self.settle()?;
        Ok(std::mem::take(&mut self.answers))
    }

    /// An exclusive queue answers only its owner's connection.
    fn asker(&self, vhost: &str, queue: &str) -> String {
        let owner = self
            .declared
            .queues
            .get(&(vhost.to_owned(), queue.to_owned()))
            .cloned()
            .flatten();
        owner
            .filter(|owner| self.clients.is(vhost, owner, State::Connected))
            .unwrap_or_else(|| INSPECTOR.to_owned())
    }

    /// Like [`Self::ask`], with `None` if the thing asked about is not there.
    fn inspect(
        &mut self,
        vhost: &str,
        client: &str,
        action: Action,
    ) -> Result<Option<Vec<HappeningKind>>, Found> {
        let answers = self
            .ask(vhost, client, action)
            .map_err(|error| error.to_string())?;
        for answer in &answers {
            match answer {
                HappeningKind::Refused { code, .. } if *code == ReplyCode::NotFound.number() => {
                    return Ok(None);
                }
                HappeningKind::Refused { text, .. } => return Err(text.clone()),
                HappeningKind::Disconnected { .. } => {
                    return Err("the broker closed the connection".to_owned());
                }
                _ => {}
            }
        }
        Ok(Some(answers))
    }

    /// Fails with the broker's reason if it does not let the run's user in.
    pub fn log_in(&mut self) -> io::Result<()> {
        let harmless = Action::Prefetch {
            count: 0,
            global: false,
        };
        let answer = self.inspect(DEFAULT_VHOST, INSPECTOR, harmless);
        answer.map(drop).map_err(io::Error::other)
    }

    pub fn delete_declared(&mut self) -> io::Result<()> {
        let Declared {
            queues, exchanges, ..
        } = std::mem::take(&mut self.declared);
        let server_named: Vec<String> = self.clients.naming().labels.keys().cloned().collect();
        let queues = queues
            .into_keys()
            .map(|(_, name)| name)
            .filter(|name| !name.is_empty())
            .chain(server_named);
        let all = queues
            .map(|name| (Kind::Queue, name))
            .chain(exchanges.into_iter().map(|name| (Kind::Exchange, name)));
        for (kind, name) in all {
            // An exclusive queue may refuse, and then goes with its connection.
            self.ask(
                DEFAULT_VHOST,
                INSPECTOR,
                Action::Delete {
                    kind,
                    name,
                    if_unused: false,
                    if_empty: false,
                },
            )?;
        }
        self.clients.perform(
            self.now,
            &Statement::new(Action::Close(Who::named(INSPECTOR))),
        );
        self.clients.take_happenings();
        self.settle()
    }

    /// Ready messages and consumers. This counts as a use of the queue, which `x-expires` notices.
    fn measure(&mut self, vhost: &str, queue: &str) -> Result<Option<(u64, u64)>, Found> {
        let declare = Action::Queue(Queue {
            name: queue.to_owned(),
            passive: true,
            ..Queue::default()
        });
        let answers = self.inspect(vhost, &self.asker(vhost, queue), declare)?;
        Ok(answers
            .into_iter()
            .flatten()
            .find_map(|answer| match answer {
                HappeningKind::Declared {
                    ready, consumers, ..
                } => Some((ready, consumers)),
                _ => None,
            }))
    }
}

impl Inspector for Run<'_> {
    fn clients(&self) -> &Clients {
        &self.clients
    }

    fn exists(&mut self, vhost: &str, exchange: bool, name: &str) -> Result<bool, Found> {
        let declare = |name: &str, passive| {
            Action::Exchange(Exchange {
                name: name.to_owned(),
                kind: "fanout".to_owned(),
                passive,
                ..Exchange::default()
            })
        };
        if exchange {
            return Ok(name.is_empty()
                || self
                    .inspect(vhost, INSPECTOR, declare(name, true))?
                    .is_some());
        }
        // Unlike a passive declaration, a binding does not postpone `x-expires`.
        self.declared.exchanges.insert(INSPECTOR.to_owned());
        self.inspect(vhost, INSPECTOR, declare(INSPECTOR, false))?;
        let binding = Binding {
            destination: name.to_owned(),
            source: INSPECTOR.to_owned(),
            ..Binding::default()
        };
        Ok(self
            .inspect(vhost, &self.asker(vhost, name), Action::Bind(binding))?
            .is_some())
    }

    fn counts(&mut self, vhost: &str, queue: &str) -> Result<(u64, u64), Found> {
        self.measure(vhost, queue)?.ok_or_else(|| no_queue(queue))
    }

    fn contents(&mut self, vhost: &str, queue: &str) -> Result<Vec<Rc<Seen>>, Found> {
        let Some((times @ 1.., _)) = self.measure(vhost, queue)? else {
            return Ok(Vec::new());
        };
        self.declared.peeks += 1;
        let client = self.asker(vhost, queue);
        let answers = self.inspect(
            vhost,
            &client,
            Action::Get {
                queue: queue.to_owned(),
                auto_ack: false,
                times,
            },
        )?;
        self.inspect(vhost, &client, Action::Recover)?;
        let message = |answer| {
            if let HappeningKind::Got { message, .. } = answer {
                Some(message)
            } else {
                None
            }
        };
        Ok(answers.into_iter().flatten().filter_map(message).collect())
    }

    fn everything(&mut self) -> Result<Vec<Rc<Seen>>, Found> {
        let queues: Vec<_> = self.declared.queues.keys().cloned().collect();
        let contents: Result<Vec<_>, _> = queues
            .iter()
            .map(|(vhost, queue)| self.contents(vhost, queue))
            .collect();
        Ok(contents?.concat())
    }
}
