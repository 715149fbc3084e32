//! The machine that the simulated broker runs on: its power, its disk and its sockets.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use crate::broker::Broker;
use crate::engine::*;
use crate::scenario::clients::LinkId;
use crate::scenario::language::{Action, Kind, Statement};
use crate::scenario::naming::GUEST;
use crate::store::{DiskCompletion, DiskRequest, Limits, SimDisk};

/// The wall clock at a scenario's start: 2026-01-01, so that `x-death` looks as it would.
const EPOCH_MS: Millis = 1_767_225_600_000;

fn clock(now: Millis) -> Now {
    Now {
        monotonic: now,
        wall: EPOCH_MS + now,
    }
}

#[derive(Clone)]
pub(super) struct Host {
    pub broker: Option<Broker>,
    pub sync_ms: Millis,
    /// Read from the disk, and not yet counted as work.
    pub bytes_read: u64,
    disk: SimDisk,
    small_window: bool,
    starts: u64,
    /// With when each is done.
    syncs: VecDeque<(Millis, DiskRequest)>,
    late_reads: VecDeque<DiskRequest>,
    connections: BTreeMap<LinkId, ConnectionId>,
    links: HashMap<ConnectionId, LinkId>,
}

impl Host {
    pub fn new(small_window: bool) -> Self {
        Self {
            broker: None,
            sync_ms: 0,
            bytes_read: 0,
            disk: SimDisk::default(),
            small_window,
            starts: 0,
            syncs: VecDeque::new(),
            late_reads: VecDeque::new(),
            connections: BTreeMap::new(),
            links: HashMap::default(),
        }
    }

    pub fn start(&mut self, now: Millis) -> Result<(), String> {
        self.starts += 1;
        let mut config = Config {
            seed: self.starts,
            ..Config::default()
        };
        if self.small_window {
            config.store = Limits::tiny();
        }
        let mut broker =
            Broker::open(config, clock(now), &mut self.disk).map_err(|error| error.to_string())?;
        broker.watch(Watch::Everything);
        self.broker = Some(broker);
        self.hurry_disk(now);
        Ok(())
    }

    /// Stops cleanly, and returns the broker's last words to each client.
    pub fn shut_down(&mut self, now: Millis) -> Vec<(LinkId, Vec<u8>)> {
        self.hurry_disk(now);
        if let Some(broker) = &mut self.broker {
            broker.shut_down(clock(now));
        }
        let farewells = std::iter::from_fn(|| self.poll_output(now))
            .map(|(link, bytes, _)| (link, bytes))
            .collect();
        for link in self.connections.keys().copied().collect::<Vec<_>>() {
            self.disconnect(now, link);
        }
        while self.hurry_disk(now) || self.fire_timer(now) {}
        farewells
    }

    /// Returns the sockets that were open.
    pub fn power_off(&mut self) -> Vec<LinkId> {
        self.broker = None;
        self.syncs.clear();
        self.late_reads.clear();
        self.disk.lose_unsynced();
        self.links.clear();
        std::mem::take(&mut self.connections).into_keys().collect()
    }

    /// Does one piece of disk work that is due. Late reads wait until all else is `quiet`.
    pub fn serve_disk(&mut self, now: Millis, quiet: bool) -> bool {
        let Some(broker) = &mut self.broker else {
            return false;
        };
        let due = self
            .syncs
            .pop_front_if(|(due, _)| *due <= now)
            .map(|(_, request)| request);
        let request = match due.or_else(|| self.late_reads.pop_front_if(|_| quiet)) {
            Some(request) => request,
            None => match broker.poll_disk() {
                None => return false,
                Some(sync @ DiskRequest::Change { durable: true, .. }) if self.sync_ms > 0 => {
                    self.syncs.push_back((now + self.sync_ms, sync));
                    return true;
                }
                Some(read @ DiskRequest::Read { .. }) if self.small_window => {
                    self.late_reads.push_back(read);
                    return true;
                }
                Some(request) => request,
            },
        };
        let done = self.disk.perform(request);
        if let DiskCompletion::Read { buffer, .. } = &done {
            self.bytes_read += buffer.len() as u64;
        }
        broker.handle_disk(clock(now), done);
        true
    }

    /// Does all disk work at once, however slow the disk. False if there was none.
    fn hurry_disk(&mut self, now: Millis) -> bool {
        let mut worked = false;
        loop {
            self.syncs.iter_mut().for_each(|(due, _)| *due = now);
            if !self.serve_disk(now, true) {
                return worked;
            }
            worked = true;
        }
    }

    pub fn next_due(&self) -> Option<Millis> {
        let timer = self.broker.as_ref().and_then(Broker::poll_timeout);
        timer
            .into_iter()
            .chain(self.syncs.front().map(|(due, _)| *due))
            .min()
    }

    pub fn fire_timer(&mut self, now: Millis) -> bool {
        let due = self
            .broker
            .as_mut()
            .filter(|broker| broker.poll_timeout().is_some_and(|due| due <= now));
        due.map(|broker| broker.handle_timeout(clock(now)))
            .is_some()
    }

    pub fn connection(&self, link: LinkId) -> Option<ConnectionId> {
        self.connections.get(&link).copied()
    }

    pub fn connection_count(&self) -> usize {
        self.connections.len()
    }

    pub fn connect(&mut self, now: Millis, link: LinkId, client: &str) {
        let Some(broker) = &mut self.broker else {
            return;
        };
        let id = broker.connect(
            clock(now),
            Peer {
                remote: client.to_owned(),
                local: "warren".to_owned(),
                loopback: true,
                tls: false,
            },
        );
        self.connections.insert(link, id);
        self.links.insert(id, link);
    }

    pub fn handle_bytes(&mut self, now: Millis, link: LinkId, bytes: &[u8]) {
        if let (Some(id), Some(broker)) = (self.connection(link), &mut self.broker) {
            broker.handle_bytes(clock(now), id, bytes);
        }
    }

    pub fn disconnect(&mut self, now: Millis, link: LinkId) {
        if let (Some(id), Some(broker)) = (self.connections.remove(&link), &mut self.broker) {
            self.links.remove(&id);
            broker.handle_disconnect(clock(now), id);
        }
    }

    /// One connection's output, and whether the broker has finished with it.
    pub fn poll_output(&mut self, now: Millis) -> Option<(LinkId, Vec<u8>, bool)> {
        let broker = self.broker.as_mut()?;
        let (id, link) = std::iter::from_fn(|| broker.poll_writable())
            .find_map(|id| Some((id, *self.links.get(&id)?)))?;
        let bytes = broker.output(id).to_vec();
        broker.consume_output(clock(now), id, bytes.len());
        Some((link, bytes, broker.is_finished(id)))
    }

    /// Gets every ready message of a queue, and whether it is redelivered. Meant for a clone.
    pub fn drain(
        &mut self,
        now: Millis,
        vhost: &str,
        queue: &str,
    ) -> Result<Vec<(MessageView, bool)>, Refusal> {
        let (mut messages, mut unfinished) = (Vec::new(), None);
        while let Some(broker) = &mut self.broker {
            let actor = broker.engine().operator(vhost)?;
            let start = |engine: &mut Engine| {
                engine.start_fetch(&actor, queue, usize::MAX, usize::MAX, FetchMode::Ack)
            };
            let mut fetch = unfinished
                .take()
                .unwrap_or_else(|| broker.administer(clock(now), start));
            match broker.administer(clock(now), |engine| engine.get_as(&mut fetch)) {
                Ok(fetched) if fetched.is_empty() => break,
                Ok(fetched) => {
                    messages.extend(fetched.into_iter().map(|it| (it.message, it.redelivered)))
                }
                Err(Stop::Refused(refusal)) => return Err(refusal),
                Err(Stop::NotYet) if self.hurry_disk(now) || self.fire_timer(now) => {
                    unfinished = Some(fetch)
                }
                Err(Stop::NotYet) => break,
            }
        }
        Ok(messages)
    }

    /// Does a statement that is an administrator's, and nothing for any other.
    pub fn administer(&mut self, now: Millis, statement: &Statement) -> Result<(), String> {
        if !statement.action.is_by_an_administrator() {
            return Ok(());
        }
        let broker = self.broker.as_mut().ok_or("it is down")?;
        broker.administer(clock(now), |engine| administer(engine, statement))
    }
}

fn administer(engine: &mut Engine, statement: &Statement) -> Result<(), String> {
    let vhost = statement.vhost.clone();
    let outcome = match statement.action.clone() {
        Action::Vhost { name } => engine
            .put_vhost(VhostSpec {
                name: name.clone(),
                ..VhostSpec::default()
            })
            .and_then(|new| {
                if new {
                    engine.put_permission(PermissionSpec::everything(GUEST, &name))
                } else {
                    Ok(false)
                }
            }),
        Action::User {
            name,
            password,
            tags,
        } => engine.put_user(UserSpec {
            tags,
            ..UserSpec::with_password(&name, &password, [0; 4])
        }),
        Action::Permissions {
            user,
            configure,
            write,
            read,
        } => engine.put_permission(PermissionSpec {
            user,
            vhost,
            configure,
            write,
            read,
        }),
        Action::Policy(policy) => engine.put_policy(policy.spec(&vhost)?),
        Action::Delete {
            kind: Kind::Vhost,
            name,
            ..
        } => Ok(engine.delete_vhost(&name)),
        Action::Delete {
            kind: Kind::User,
            name,
            ..
        } => Ok(engine.delete_user(&name)),
        Action::Delete {
            kind: Kind::Policy,
            name,
            ..
        } => Ok(engine.delete_policy(&vhost, &name)),
        _ => Ok(false),
    };
    outcome.map(drop).map_err(|refusal| refusal.text)
}
