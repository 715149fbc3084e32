//! The scenario's clients. They speak real frames, and have no socket or clock of their own, so
//! a simulation and a run over TCP drive the same code.

mod commands;
mod connection;
mod consumer;
mod numbered;
mod producer;
mod replies;
mod shared;
mod view;

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashMap;

use self::commands::Op;
pub use self::connection::Held;
use self::connection::{Client, Link};
pub(super) use self::shared::{INSPECTOR, Io, LinkId};
use self::shared::{Shared, Timer};
pub use self::view::*;
use super::entry::{Happening, HappeningKind, Parting, Surprise};
use super::language::{Action, DEFAULT_VHOST, Scenario, Statement, Who, YOU, limits};
use super::naming::Naming;
use super::record::Record;
use crate::engine::Millis;

/// The channel of a line that names none.
const FIRST_CHANNEL: &str = "1";

#[derive(Clone, Debug)]
pub(super) struct Clients {
    all: Vec<Client>,
    by_name: HashMap<Rc<str>, usize>,
    /// The client and channel of each consumer and producer.
    roles: HashMap<Rc<str>, (usize, usize)>,
    shared: Shared,
}

/// The client meant by `you` is another in each vhost.
fn own_name(vhost: &str, name: &str) -> Rc<str> {
    if (name == YOU || name == INSPECTOR) && vhost != DEFAULT_VHOST {
        format!("{name}@{vhost}").into()
    } else {
        name.into()
    }
}

impl Clients {
    pub fn new(scenario: &Scenario, naming: Naming) -> Self {
        Self {
            all: Vec::new(),
            by_name: HashMap::default(),
            roles: HashMap::default(),
            shared: Shared::new(naming, Record::new(scenario)),
        }
    }

    pub fn naming(&self) -> &Naming {
        &self.shared.naming
    }

    pub fn surprises(&self) -> &VecDeque<Surprise> {
        &self.shared.record.surprises
    }

    pub fn take_happenings(&mut self) -> Vec<Happening> {
        std::mem::take(&mut self.shared.happenings)
    }

    /// The clients' share of a statement. Whoever drives them does the rest.
    pub fn perform(&mut self, now: Millis, statement: &Statement) {
        self.shared.now = now;
        self.shared.line = statement.line;
        if let Err(problem) = self.dispatch(statement) {
            self.tell(&statement.vhost, HappeningKind::Problem(problem));
        }
    }

    /// Reports what happened to no client in particular.
    pub fn tell(&mut self, vhost: &str, kind: HappeningKind) {
        let client = own_name(vhost, YOU);
        self.shared.tell(Happening {
            actor: client.clone(),
            client,
            channel: 0,
            kind,
        });
    }

    fn dispatch(&mut self, statement: &Statement) -> Result<(), String> {
        let vhost = statement.vhost.as_str();
        match &statement.action {
            Action::Seed(seed) => self.shared.random = *seed,
            Action::User { name, password, .. } => {
                drop(self.shared.passwords.insert(name.clone(), password.clone()))
            }
            Action::Client(login) => {
                let index = self.client(vhost, &login.name)?;
                self.all[index].log_in(&mut self.shared, login)?;
            }
            Action::Cancel { name } => {
                let (index, _) = *self
                    .roles
                    .get(name.as_str())
                    .ok_or_else(|| format!("{name} is no consumer or producer"))?;
                self.all[index].cancel(&mut self.shared, name);
            }
            Action::Close(who) => {
                let index = self.existing(vhost, &who.name)?;
                self.all[index].close(&mut self.shared, who.channel.as_deref());
            }
            Action::Disconnect { name } => {
                let index = self.existing(vhost, name)?;
                self.all[index].hang_up(&mut self.shared, Parting::Died);
            }
            Action::Freeze { name } => {
                let index = self.existing(vhost, name)?;
                self.all[index].freeze(&mut self.shared);
            }
            Action::Reconnect { name } => {
                let index = self.existing(vhost, name)?;
                self.all[index].resume(&mut self.shared);
            }
            action if action.is_by_a_client() => self.act(statement)?,
            _ => {}
        }
        Ok(())
    }

    fn act(&mut self, statement: &Statement) -> Result<(), String> {
        let role = statement.role();
        if self.roles.len() >= limits::CLIENTS
            && role.is_some_and(|role| !self.roles.contains_key(role))
        {
            return Err(format!(
                "a scenario may have {} consumers and producers at most",
                limits::CLIENTS
            ));
        }
        let who = statement
            .who
            .clone()
            .unwrap_or_else(|| Who::named(role.unwrap_or(YOU)));
        let (index, channel) = self.locate(&statement.vhost, &who)?;
        let client = &mut self.all[index];
        let actor: Rc<str> = match role {
            Some(role) => role.into(),
            None if who.channel.as_deref() == Some(INSPECTOR) => INSPECTOR.into(),
            None if self.roles.contains_key(who.name.as_str()) => who.name.into(),
            None => client.name.clone(),
        };
        match &statement.action {
            Action::Consumer(spec) => client.add_consumer(&mut self.shared, channel, spec)?,
            Action::Producer(spec) => client.add_producer(&mut self.shared, channel, spec),
            action => client.enqueue(&mut self.shared, channel, &actor, Op::act(action.clone())),
        }
        if role.is_some() {
            self.roles.insert(actor, (index, channel));
        }
        Ok(())
    }

    fn find(&self, vhost: &str, name: &str) -> Option<usize> {
        self.roles
            .get(name)
            .map(|(index, _)| index)
            .or_else(|| self.by_name.get(&own_name(vhost, name)))
            .copied()
    }

    fn existing(&self, vhost: &str, name: &str) -> Result<usize, String> {
        self.find(vhost, name)
            .ok_or_else(|| format!("{name} has not connected yet"))
    }

    /// Finds or adds a client.
    fn client(&mut self, vhost: &str, name: &str) -> Result<usize, String> {
        if let Some(index) = self.find(vhost, name) {
            return Ok(index);
        }
        let index = self.all.len();
        if index >= limits::CLIENTS {
            return Err(format!(
                "a scenario may have {} clients at most",
                limits::CLIENTS
            ));
        }
        let name = own_name(vhost, name);
        self.by_name.insert(name.clone(), index);
        self.all.push(Client::new(index, name, vhost));
        Ok(index)
    }

    /// Finds or adds a client and its channel.
    fn locate(&mut self, vhost: &str, who: &Who) -> Result<(usize, usize), String> {
        if let (Some(place), None) = (self.roles.get(who.name.as_str()), &who.channel) {
            return Ok(*place);
        }
        let index = self.client(vhost, &who.name)?;
        Ok((
            index,
            self.all[index].channel_named(who.channel.as_deref().unwrap_or(FIRST_CHANNEL))?,
        ))
    }

    /// The next thing to do to a socket. Long lines such as `times=100000` come a message at a time.
    pub fn poll_io(&mut self, now: Millis) -> Option<(LinkId, Io)> {
        self.shared.now = now;
        while self.shared.io.is_empty() {
            let index = self.shared.runnable.pop_first()?;
            self.all[index].run_next(&mut self.shared);
        }
        self.shared.io.pop_front()
    }

    pub fn have_output(&self) -> bool {
        !self.shared.io.is_empty() || !self.shared.runnable.is_empty()
    }

    fn on_link(&mut self, now: Millis, link: LinkId) -> Option<(&mut Client, &mut Shared)> {
        self.shared.now = now;
        let client = &mut self.all[link.client];
        client
            .link
            .as_ref()
            .is_some_and(|Link { id, .. }| *id == link)
            .then_some((client, &mut self.shared))
    }

    pub fn name_of(&self, link: LinkId) -> &Rc<str> {
        &self.all[link.client].name
    }

    pub fn handle_bytes(&mut self, now: Millis, link: LinkId, bytes: &[u8]) {
        if let Some((client, shared)) = self.on_link(now, link) {
            client.receive(shared, bytes);
        }
    }

    /// The socket closed, or could not be opened.
    pub fn handle_closed(&mut self, now: Millis, link: LinkId) {
        if let Some((client, shared)) = self.on_link(now, link) {
            client.hang_up(shared, Parting::Lost);
        }
    }

    pub fn poll_timeout(&self) -> Option<Millis> {
        self.shared
            .timers
            .first_key_value()
            .map(|((due, _), _)| *due)
    }

    /// Fires the earliest timer.
    pub fn handle_timeout(&mut self, now: Millis) {
        self.shared.now = now;
        let Some((_, (index, timer))) = self.shared.timers.pop_first() else {
            return;
        };
        let (client, shared) = (&mut self.all[index], &mut self.shared);
        match timer {
            Timer::Work(name) => client.finish_work(shared, &name),
            Timer::Produce(name) => client.produce(shared, &name),
            Timer::Return => client.resume(shared),
        }
    }

    /// Brings back the clients that lost the broker.
    pub fn broker_returned(&mut self) {
        for client in self
            .all
            .iter_mut()
            .filter(|client| client.wants_to_return())
        {
            client.resume(&mut self.shared);
        }
    }

    /// Marks the oldest refusal of `subject`, or of anyone, as expected.
    pub fn excuse_refusal(&mut self, vhost: &str, subject: Option<&str>) {
        if let Some(index) = self.next_refusal(vhost, subject) {
            self.shared.record.surprises.remove(index);
        }
    }
}

/// What a run over TCP needs in order to wait for a real broker.
#[cfg(not(target_arch = "wasm32"))]
impl Clients {
    /// Makes a round trip on each channel that has sent something since the last one. False if none has.
    pub fn ping(&mut self) -> bool {
        let mut any = false;
        for client in self.all.iter_mut().filter(|client| !client.frozen) {
            for channel in 0..client.channels.len() {
                if std::mem::take(&mut client.channels[channel].unanswered) {
                    client.enqueue(&mut self.shared, channel, &client.name.clone(), Op::Ping);
                    any = true;
                }
            }
        }
        any
    }

    /// Closes every connection politely, but those of clients that hang.
    pub fn close_all(&mut self) {
        for client in self.all.iter_mut().filter(|client| !client.frozen) {
            client.close(&mut self.shared, None);
        }
    }

    /// Whether no client awaits an answer or a confirm.
    pub fn are_idle(&self) -> bool {
        let confirmed = |client: &Client| {
            client
                .channels
                .iter()
                .all(|channel| channel.unconfirmed.len() == 0)
        };
        let idle = |client: &Client| {
            client.todo.is_empty()
                && client
                    .link
                    .as_ref()
                    .is_none_or(|link| link.awaited.is_none())
        };
        self.all
            .iter()
            .all(|client| client.frozen || (idle(client) && confirmed(client)))
    }

    /// Whether the delivery that a line would settle has arrived.
    pub fn can_settle(&mut self, statement: &Statement, pick: &super::language::Pick) -> bool {
        let who = statement.who.clone().unwrap_or_else(|| Who::named(YOU));
        let Ok((index, channel)) = self.locate(&statement.vhost, &who) else {
            return true;
        };
        let actor = self
            .roles
            .contains_key(who.name.as_str())
            .then_some(who.name.as_str());
        self.all[index].channels[channel]
            .pick(actor, pick)
            .is_some()
    }
}
