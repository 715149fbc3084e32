//! Runs a scenario on a real broker, over TCP, without touching what was there before.
//!
//! The clients keep the scenario's own clock, which moves only during a `wait`. The broker's clock
//! runs on meanwhile, so its timers fire no later than the scenario says, and perhaps sooner.

mod inspect;
mod management;
mod plan;
mod sockets;

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use self::management::Management;
use self::plan::Plan;
use self::sockets::Sockets;
use super::clients::{Clients, INSPECTOR};
use super::entry::{Entry, HappeningKind, Outcome, Surprise, What};
use super::judge::judge;
use super::language::{Action, Expectation, Scenario, Statement};
use crate::engine::Millis;

/// A real broker.
#[derive(Clone, Debug)]
pub struct Target {
    /// `HOST:PORT`.
    pub address: String,
    pub user: String,
    pub password: String,
    pub vhost: String,
    /// The address of its management API, such as `http://127.0.0.1:15672`. Giving it allows
    /// scenarios that need vhosts, users, policies or amq.* exchanges.
    pub management: Option<String>,
}

/// How a run ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// Why the scenario cannot run there.
    Skipped(&'static str),
    Ran {
        outcomes: Vec<Outcome>,
        surprises: Vec<Surprise>,
    },
}

/// How long something that should happen may take.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long nothing must happen before it is believed that nothing will.
const GRACE: Duration = Duration::from_millis(40);

/// Runs `scenario`, telling `watch` what its clients see, and cleans up, also after an error or
/// once `interrupted` is set.
pub fn run(
    scenario: &Scenario,
    target: &Target,
    interrupted: &AtomicBool,
    watch: &mut dyn FnMut(&Entry),
) -> io::Result<Ending> {
    let statements = scenario.in_order();
    let plan = match Plan::new(&statements, scenario.duration_ms(), target) {
        Ok(plan) => plan,
        Err(reason) => return Ok(Ending::Skipped(reason)),
    };
    let mut run = Run {
        management: target
            .management
            .as_deref()
            .filter(|_| plan.own_vhosts)
            .map(|url| Management::new(url, &plan.naming)),
        clients: Clients::new(scenario, plan.naming),
        sockets: Sockets::new(&target.address),
        now: 0,
        line: 0,
        declared: inspect::Declared::default(),
        answers: Vec::new(),
        news: 0,
        calm: false,
        interrupted,
        watch: Some(watch),
    };
    let outcomes = run.play(&statements, scenario.duration_ms());
    let surprises = run.clients.surprises().iter().cloned().collect();
    if outcomes.is_ok() {
        run.take_leave();
    }
    let cleaned = run.clean_up();
    outcomes.and_then(|outcomes| {
        cleaned.map(|()| Ending::Ran {
            outcomes,
            surprises,
        })
    })
}

struct Run<'a> {
    clients: Clients,
    sockets: Sockets,
    management: Option<Management>,
    now: Millis,
    line: usize,
    declared: inspect::Declared,
    /// What the inspector has been told.
    answers: Vec<HappeningKind>,
    /// Counts what the scenario's own clients have seen.
    news: u64,
    /// Nothing has been done since the broker was last given time to finish.
    calm: bool,
    interrupted: &'a AtomicBool,
    /// `None` once the scenario is over.
    watch: Option<&'a mut dyn FnMut(&Entry)>,
}

impl Run<'_> {
    fn play(&mut self, statements: &[&Statement], end: Millis) -> io::Result<Vec<Outcome>> {
        if let Some(management) = &mut self.management {
            management.add_vhost(super::DEFAULT_VHOST)?;
        }
        self.log_in()?;
        let mut outcomes = Vec::new();
        for statement in statements {
            self.pass_time(statement.at_ms)?;
            self.line = statement.line;
            match &statement.action {
                Action::Expect(expectation) => outcomes.push(self.expect(statement, expectation)?),
                Action::Note(text) => self.report(What::Note(text.clone())),
                _ => self.perform(statement)?,
            }
        }
        self.pass_time(end)?;
        self.calm_down()?;
        Ok(outcomes)
    }

    fn report(&mut self, what: What) {
        if let Some(watch) = &mut self.watch {
            watch(&Entry {
                at_ms: self.now,
                line: self.line,
                what,
            });
        }
    }

    fn perform(&mut self, statement: &Statement) -> io::Result<()> {
        match &statement.action {
            Action::Settle(settle) => {
                let deadline = Instant::now() + PATIENCE / 10;
                while !self.clients.can_settle(statement, &settle.pick) && Instant::now() < deadline
                {
                    self.exchange(GRACE)?;
                }
            }
            // These would cut off deliveries that are on their way.
            Action::Close(_)
            | Action::Disconnect { .. }
            | Action::Freeze { .. }
            | Action::Cancel { .. }
            | Action::Recover => self.calm_down()?,
            _ => {}
        }
        self.clients.perform(self.now, statement);
        if let Some(text) = self
            .management
            .as_mut()
            .map(|management| management.perform(statement))
            .transpose()?
            .flatten()
        {
            self.clients.tell(
                &statement.vhost,
                HappeningKind::Denied {
                    text: self.clients.naming().inward(&text),
                },
            );
        }
        self.calm = false;
        self.declared.note(statement);
        self.settle()?;
        // The broker says nothing when these have taken effect.
        if matches!(
            statement.action,
            Action::Close(_)
                | Action::Disconnect { .. }
                | Action::Policy(_)
                | Action::Delete { .. }
        ) {
            self.calm_down()?;
        }
        Ok(())
    }

    fn expect(&mut self, statement: &Statement, expectation: &Expectation) -> io::Result<Outcome> {
        let deadline = Instant::now() + PATIENCE;
        let verdict = loop {
            self.calm_down()?;
            let (news, peeks) = (self.news, self.declared.peeks);
            let verdict = judge(self, &statement.vhost, expectation);
            // Looking at messages marks them as redelivered, so it is not done twice.
            if (verdict.is_ok() && news == self.news)
                || peeks != self.declared.peeks
                || Instant::now() > deadline
            {
                break verdict;
            }
            self.calm = false;
        };
        if let (Expectation::Refused { subject, .. }, Ok(())) = (expectation, &verdict) {
            self.clients
                .excuse_refusal(&statement.vhost, subject.as_deref());
        }
        let outcome = Outcome::new(statement.line, self.now, expectation, verdict);
        self.report(What::Checked(outcome.clone()));
        Ok(outcome)
    }

    /// Lets real time pass until the scenario's clock shows `until`.
    fn pass_time(&mut self, until: Millis) -> io::Result<()> {
        while self.now < until || self.clients.poll_timeout().is_some_and(|due| due <= until) {
            self.calm_down()?;
            let (from, started) = (self.now, Instant::now());
            loop {
                let next = self
                    .clients
                    .poll_timeout()
                    .map_or(until, |due| due.min(until));
                self.now = (from + started.elapsed().as_millis() as Millis)
                    .min(next)
                    .max(self.now);
                if self.now >= next {
                    break;
                }
                self.exchange(Duration::from_millis(next - self.now).min(GRACE))?;
            }
            while self
                .clients
                .poll_timeout()
                .is_some_and(|due| due <= self.now)
            {
                self.clients.handle_timeout(self.now);
                self.settle()?;
            }
            self.calm = self.now < until;
        }
        Ok(())
    }

    /// Writes what the clients have to say, and hands them what arrives within `wait`.
    fn exchange(&mut self, wait: Duration) -> io::Result<()> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        self.flush()?;
        match self.sockets.receive(wait) {
            Some((link, Some(bytes))) => self.clients.handle_bytes(self.now, link, &bytes),
            Some((link, None)) => self.clients.handle_closed(self.now, link),
            None => {}
        }
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some((link, io)) = self.clients.poll_io(self.now) {
            self.sockets.perform(link, io)?;
        }
        for happening in self.clients.take_happenings() {
            if happening.actor.starts_with(INSPECTOR) {
                self.answers.push(happening.kind);
            } else {
                self.news += 1;
                self.report(What::Client(happening));
            }
        }
        Ok(())
    }

    /// Returns once the broker has dealt with all that the clients have sent.
    fn settle(&mut self) -> io::Result<()> {
        // A consumer that requeues for ever never lets this end by itself.
        const ROUNDS: usize = 1000;
        for _ in 0..ROUNDS {
            let (mut deadline, mut news) = (Instant::now() + 3 * PATIENCE, self.news);
            self.exchange(Duration::ZERO)?;
            while !self.clients.are_idle() || self.sockets.are_closing() {
                if std::mem::replace(&mut news, self.news) != self.news {
                    deadline = Instant::now() + 3 * PATIENCE;
                } else if Instant::now() > deadline {
                    return Err(io::Error::other(format!(
                        "line {}: the broker does not answer",
                        self.line
                    )));
                }
                self.exchange(GRACE)?;
            }
            if !self.clients.ping() {
                return Ok(());
            }
        }
        Err(io::Error::other(format!(
            "line {}: the clients and the broker never come to rest",
            self.line
        )))
    }

    /// Settles, and then waits until the clients have seen nothing for a while.
    fn calm_down(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !self.calm {
            let (news, until) = (self.news, Instant::now() + GRACE);
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                self.exchange(left)?;
            }
            self.settle()?;
            self.calm = news == self.news || Instant::now() > deadline;
        }
        Ok(())
    }

    /// Spares the broker's log a warning for each client. If that fails, the sockets close anyway.
    fn take_leave(&mut self) {
        self.watch = None;
        self.clients.close_all();
        self.settle().ok();
    }

    fn clean_up(&mut self) -> io::Result<()> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        (self.interrupted, self.watch) = (&NEVER, None);
        // Fresh clients, as the old ones may be frozen or in the middle of something.
        self.sockets.close_all();
        self.clients = Clients::new(&Scenario::default(), self.clients.naming().clone());
        match self.management.take() {
            Some(management) => management.clean_up(),
            None => self.delete_declared(),
        }
    }
}

/// The names that a run made, so that it can delete them.
type Names = BTreeSet<String>;
