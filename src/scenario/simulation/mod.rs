//! A scenario's clients and a broker in one process, on a virtual clock and a simulated disk.

mod guard;
mod host;
mod inspect;

use std::collections::VecDeque;
use std::rc::Rc;

pub use self::guard::Halt;
use self::guard::{BYTES_PER_STEP, Guard};
use self::host::Host;
use self::inspect::Look;
use super::clients::{ClientView, Clients, Io, LinkId};
use super::entry::{Entry, FrameSeen, HappeningKind, Outcome, Surprise, What};
use super::judge::judge;
use super::language::{Action, Expectation, Kind, Scenario, Statement};
use super::naming::Naming;
use crate::broker::Broker;
use crate::engine::Millis;

/// Entries that wait to be taken. Past this, the oldest are dropped.
const UNTAKEN_ENTRIES: usize = 100_000;

/// How a simulation runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Report every frame.
    pub frames: bool,
    /// Keep one message of each queue in memory, and complete reads only when nothing else can move.
    /// No client can tell, which is what tests use it to show.
    pub small_window: bool,
}

/// How far an advance got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Reached,
    /// Call again. Where a run is interrupted never changes what happens in it.
    OutOfBudget,
    /// The simulation has stopped for good.
    Halted(Halt),
}

/// A running scenario. It is deterministic, and a clone is a snapshot to go back to.
///
/// ```
/// use warren::scenario::{Options, Simulation, parse};
///
/// let scenario = parse("queue q x-message-ttl=1h\npublish \"\" q \"hi\"\nwait 1h\nexpect q empty").unwrap();
/// let mut simulation = Simulation::new(&scenario, Options::default());
/// simulation.run_to_end(10_000);
/// assert!(simulation.passed());
/// ```
#[derive(Clone)]
pub struct Simulation {
    script: Rc<[Statement]>,
    /// How many of the script's statements have run.
    played: usize,
    /// From [`Simulation::act`], and not yet run.
    acts: VecDeque<Statement>,
    end: Millis,
    now: Millis,
    line: usize,
    frames: bool,
    host: Host,
    clients: Clients,
    guard: Guard,
    halt: Option<Halt>,
    entries: VecDeque<Entry>,
    outcomes: Rc<Vec<Outcome>>,
}

impl Simulation {
    /// At time 0, before the first statement.
    pub fn new(scenario: &Scenario, options: Options) -> Self {
        let mut host = Host::new(options.small_window);
        Self {
            script: scenario.in_order().into_iter().cloned().collect(),
            played: 0,
            acts: VecDeque::new(),
            end: scenario.duration_ms(),
            now: 0,
            line: 0,
            frames: options.frames,
            halt: host.start(0).err().map(Halt::Disk),
            host,
            clients: Clients::new(scenario, Naming::default()),
            guard: Guard::default(),
            entries: VecDeque::new(),
            outcomes: Rc::default(),
        }
    }

    /// Remembers no more of the past than the scenario's own expectations need, which makes clones
    /// much smaller. [`check`](Self::check) may then be unable to judge any other.
    pub fn keep_only_needed(&mut self) {
        self.clients.keep_only_needed();
    }

    /// The scenario's clock.
    pub fn now_ms(&self) -> Millis {
        self.now
    }

    /// The steps taken so far.
    pub(crate) fn steps(&self) -> u64 {
        self.guard.steps
    }

    /// Runs all that is due up to and including `ms`, in about `budget` steps at most. A step is a
    /// frame, an event or a statement, and takes a microsecond or two.
    pub fn advance_to(&mut self, ms: Millis, budget: u64) -> Progress {
        let limit = self.guard.steps.saturating_add(budget);
        loop {
            if let Some(halt) = &self.halt {
                return Progress::Halted(halt.clone());
            }
            if self.guard.steps >= limit {
                return Progress::OutOfBudget;
            }
            if self.step() {
                self.collect();
                continue;
            }
            let Some(due) = self.next_due_ms().filter(|due| *due <= ms) else {
                self.now = self.now.max(ms);
                return Progress::Reached;
            };
            self.now = due;
            self.guard.begin_afresh();
        }
    }

    /// Advances to the last statement, or the end of the last `wait`.
    pub fn run_to_end(&mut self, budget: u64) -> Progress {
        self.advance_to(self.end, budget)
    }

    /// Runs to the end, showing `watch` every entry. Unlike the other ways to advance, it gives up
    /// with [`Halt::TooLong`].
    pub fn play(&mut self, mut watch: impl FnMut(&Entry)) -> Result<(), Halt> {
        const SLICE: u64 = 10_000;
        loop {
            let progress = self.run_to_end(SLICE);
            self.take_entries().iter().for_each(&mut watch);
            match progress {
                Progress::OutOfBudget => {}
                Progress::Halted(halt) => return Err(halt),
                Progress::Reached => return Ok(()),
            }
            // Any statement might stop a producer or end a loop.
            let until = self
                .script
                .get(self.played)
                .map_or(self.end, |next| next.at_ms);
            let sends = self.clients.sends_due_by(until);
            self.guard.foresee(self.now, until, sends)?;
        }
    }

    /// The next moment at which anything is due, unless the run has halted.
    pub fn next_due_ms(&self) -> Option<Millis> {
        let statements =
            [self.script.get(self.played), self.acts.front()].map(|next| next.map(|it| it.at_ms));
        let busy = self.clients.have_output().then_some(self.now);
        let due = [self.host.next_due(), self.clients.poll_timeout(), busy]
            .into_iter()
            .chain(statements)
            .flatten()
            .min();
        due.map(|due| due.max(self.now))
            .filter(|_| self.halt.is_none())
    }

    /// Schedules a statement for the present moment; the next advance runs it. Appending what this
    /// returns to the scenario's text replays it exactly.
    pub fn act(&mut self, statement: Statement) -> Statement {
        let statement = Statement {
            at_ms: self.now,
            pinned: true,
            line: 0,
            span: 0..0,
            ..statement
        };
        self.acts.push_back(statement.clone());
        statement
    }

    /// What has happened since the last call.
    pub fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries).into()
    }

    /// `None` between a `crash` and a `restart`.
    pub fn broker(&self) -> Option<&Broker> {
        self.host.broker.as_ref()
    }

    /// Every client so far, in the order of their first lines.
    pub fn clients(&self) -> Vec<ClientView> {
        self.clients.views(|link| self.host.connection(link))
    }

    /// The scenario's name for a queue that the broker named.
    pub fn queue_label(&self, name: &str) -> Option<&str> {
        self.clients.naming().label(name)
    }

    /// One for each `expect` line that has run.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// Judges an expectation now, and changes nothing.
    pub fn check(&self, vhost: &str, expectation: &Expectation) -> Outcome {
        let mut look = Look::new(&self.host, &self.clients, self.now);
        Outcome::new(
            0,
            self.now,
            expectation,
            judge(&mut look, vhost, expectation),
        )
    }

    /// Refusals that no line has expected, and lines that could not be carried out.
    pub fn unexpected_refusals(&self) -> Vec<Surprise> {
        self.clients.surprises().iter().cloned().collect()
    }

    /// Whether every expectation so far has held, with no surprise and no halt.
    pub fn passed(&self) -> bool {
        self.halt.is_none()
            && self.clients.surprises().is_empty()
            && self.outcomes.iter().all(|outcome| outcome.passed)
    }

    /// Does the most urgent thing that is due now. A statement is the least urgent, so each finds
    /// the one before it finished.
    fn step(&mut self) -> bool {
        let now = self.now;
        if self.host.serve_disk(now, false) {
            return true;
        }
        if let Some((link, bytes, finished)) = self.host.poll_output(now) {
            self.collect();
            self.carry(link, false, &bytes);
            self.clients.handle_bytes(now, link, &bytes);
            if finished {
                self.host.disconnect(now, link);
                self.clients.handle_closed(now, link);
            }
        } else if let Some((link, io)) = self.clients.poll_io(now) {
            self.collect();
            self.transmit(link, io);
        } else if self.host.serve_disk(now, true) || self.host.fire_timer(now) {
        } else if self.clients.poll_timeout().is_some_and(|due| due <= now) {
            self.clients.handle_timeout(now);
        } else if let Some(statement) = self
            .script
            .get(self.played)
            .filter(|next| next.at_ms <= now)
            .cloned()
        {
            self.played += 1;
            self.perform(&statement);
        } else if let Some(statement) = self.acts.pop_front() {
            self.perform(&statement);
        } else {
            return false;
        }
        true
    }

    fn transmit(&mut self, link: LinkId, io: Io) {
        match io {
            Io::Open if self.host.broker.is_none() => self.clients.handle_closed(self.now, link),
            Io::Open => self
                .host
                .connect(self.now, link, self.clients.name_of(link)),
            Io::Write(bytes) if self.host.connection(link).is_some() => {
                self.carry(link, true, &bytes);
                match self
                    .guard
                    .admit(self.broker(), self.host.connection_count())
                {
                    Ok(()) => self.host.handle_bytes(self.now, link, &bytes),
                    Err(halt) => self.halt = Some(halt),
                }
            }
            Io::Write(_) => {}
            Io::Close => self.host.disconnect(self.now, link),
        }
    }

    /// Accounts for bytes on their way, and reports their frames if asked to.
    fn carry(&mut self, link: LinkId, to_broker: bool, mut bytes: &[u8]) {
        self.guard.steps += bytes.len() as u64 / BYTES_PER_STEP;
        while self.frames && !bytes.is_empty() {
            let frame = FrameSeen::first(self.clients.name_of(link), to_broker, bytes);
            bytes = &bytes[frame.bytes..];
            self.report(What::Frame(frame));
        }
    }

    fn perform(&mut self, statement: &Statement) {
        self.line = statement.line;
        self.guard.begin_afresh();
        self.guard.note_input(self.now);
        self.clients.perform(self.now, statement);
        match &statement.action {
            Action::Expect(expectation) => self.expect(statement, expectation),
            Action::Note(text) => self.report(What::Note(text.clone())),
            Action::Disk { takes_ms } => self.host.sync_ms = *takes_ms,
            Action::Crash if self.host.broker.is_some() => self.power_off(What::Crashed),
            Action::Restart => self.restart(),
            action => {
                if matches!(
                    action,
                    Action::Policy(_)
                        | Action::Delete {
                            kind: Kind::Policy,
                            ..
                        }
                ) {
                    self.guard.steps += self.guard.declared / 4;
                }
                if let Err(text) = self.host.administer(self.now, statement) {
                    self.clients
                        .tell(&statement.vhost, HappeningKind::Denied { text });
                }
            }
        }
    }

    fn expect(&mut self, statement: &Statement, expectation: &Expectation) {
        let mut look = Look::new(&self.host, &self.clients, self.now);
        let outcome = Outcome::new(
            statement.line,
            self.now,
            expectation,
            judge(&mut look, &statement.vhost, expectation),
        );
        self.guard.steps += look.steps;
        if look.has_copied() {
            self.guard.steps += self.guard.held + self.guard.declared;
        }
        if let (Expectation::Refused { subject, .. }, true) = (expectation, outcome.passed) {
            self.clients
                .excuse_refusal(&statement.vhost, subject.as_deref());
        }
        Rc::make_mut(&mut self.outcomes).push(outcome.clone());
        self.report(What::Checked(outcome));
    }

    fn power_off(&mut self, what: What) {
        self.report(what);
        for link in self.host.power_off() {
            self.clients.handle_closed(self.now, link);
        }
        self.collect();
    }

    fn restart(&mut self) {
        if self.host.broker.is_some() {
            for (link, bytes) in self.host.shut_down(self.now) {
                self.carry(link, false, &bytes);
                self.clients.handle_bytes(self.now, link, &bytes);
            }
            self.collect();
            self.power_off(What::Stopped);
        }
        // Recovery reads all that was kept.
        self.guard.steps += 1000 + self.guard.held + 8 * self.guard.declared;
        self.report(What::Started);
        if let Err(error) = self.host.start(self.now) {
            self.halt = Some(Halt::Disk(error));
        }
        self.clients.broker_returned();
    }

    /// Takes what the broker and the clients have to report, and stops a run that is out of hand.
    fn collect(&mut self) {
        let events = self
            .host
            .broker
            .as_mut()
            .map(Broker::take_events)
            .unwrap_or_default();
        let happenings = self.clients.take_happenings();
        self.guard.steps += 1 + std::mem::take(&mut self.host.bytes_read) / BYTES_PER_STEP;
        for what in events
            .into_iter()
            .map(What::Broker)
            .chain(happenings.into_iter().map(What::Client))
        {
            self.halt = self
                .halt
                .take()
                .or(self.guard.observe(self.now, &what).err());
            self.report(what);
        }
        if self.halt.is_none() {
            self.halt = self
                .guard
                .weigh(self.host.broker.as_ref(), &self.clients)
                .err();
        }
    }

    fn report(&mut self, what: What) {
        if self.entries.len() == UNTAKEN_ENTRIES {
            self.entries.pop_front();
        }
        self.entries.push_back(Entry {
            at_ms: self.now,
            line: self.line,
            what,
        });
    }
}
