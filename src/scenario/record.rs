//! What the clients remember for expectations to judge, in bounded memory.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use foldhash::HashMap;

use super::entry::{Happening, HappeningKind, Seen, Surprise};
use super::language::{Action, Expectation, List, Scenario, Statement, limits};

/// Bodies that a failed expectation lists.
pub(super) const BODIES_SHOWN: usize = 12;

#[derive(Clone, Debug)]
pub(super) struct Record {
    /// How many of its latest messages a list keeps.
    kept: usize,
    /// What the scenario's own expectations read: so many messages of a list, and the ledger or not.
    needed: (usize, bool),
    /// Shared with snapshots until they change.
    actors: HashMap<Rc<str>, Rc<History>>,
    pub surprises: VecDeque<Surprise>,
    pub ledger: Ledger,
}

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    pub sent: u64,
    /// One for each [`List`].
    lists: [Log; 6],
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    pub count: u64,
    pub latest: VecDeque<Rc<Seen>>,
}

impl History {
    pub fn count(&self, list: List) -> u64 {
        self.log(list).count
    }

    pub fn log(&self, list: List) -> &Log {
        &self.lists[list as usize]
    }
}

impl Record {
    pub fn new(scenario: &Scenario) -> Self {
        let lengths = scenario
            .statements
            .iter()
            .map(|statement| match &statement.action {
                Action::Expect(Expectation::Messages { patterns, .. }) => patterns.len(),
                _ => 0,
            });
        let needed = lengths.max().unwrap_or(0);
        let counts_losses = |statement: &Statement| {
            matches!(
                statement.action,
                Action::Expect(Expectation::Counts { subject: None, .. })
            )
        };
        Self {
            kept: needed.max(100),
            needed: (needed, scenario.statements.iter().any(counts_losses)),
            actors: HashMap::default(),
            surprises: VecDeque::new(),
            ledger: Ledger::default(),
        }
    }

    pub fn keep_only_needed(&mut self) {
        self.kept = self.needed.0.max(BODIES_SHOWN);
        self.ledger.accounts.take_if(|_| !self.needed.1);
    }

    pub fn history(&self, name: &str) -> Option<&History> {
        self.actors.get(name).map(Rc::as_ref)
    }

    pub fn messages_kept(&self) -> usize {
        self.actors
            .values()
            .flat_map(|history| &history.lists)
            .map(|log| log.latest.len())
            .sum()
    }

    /// About how many bytes it takes, without the messages that it keeps.
    pub fn weight(&self) -> u64 {
        const SURPRISE: usize = 400;
        let ledger = self
            .ledger
            .accounts
            .as_ref()
            .map_or(0, |_| self.ledger.weight);
        (ledger + self.surprises.len() * SURPRISE) as u64
    }

    /// A client's history includes those of its consumers and producers.
    fn update(&mut self, client: &Rc<str>, actor: &Rc<str>, change: impl Fn(&mut History)) {
        for name in [Some(client), (actor != client).then_some(actor)]
            .into_iter()
            .flatten()
        {
            change(Rc::make_mut(self.actors.entry(name.clone()).or_default()));
        }
    }

    pub fn observe(&mut self, line: usize, happening: &Happening) {
        let Happening {
            client,
            actor,
            kind,
            ..
        } = happening;
        let (list, message) = match kind {
            HappeningKind::Got { message, .. } => (List::Got, message),
            HappeningKind::WorkFinished { message, .. } => (List::Done, message),
            HappeningKind::Confirmed { message } => (List::Confirmed, message),
            HappeningKind::Nacked { message } => (List::Nacked, message),
            HappeningKind::Returned { message, .. } => (List::Returned, message),
            HappeningKind::Sent { .. } => {
                return self.update(client, actor, |history| history.sent += 1);
            }
            HappeningKind::Refused { .. }
            | HappeningKind::Denied { .. }
            | HappeningKind::Problem(_) => {
                return self.surprises.push_back(Surprise {
                    line,
                    happening: happening.clone(),
                });
            }
            _ => return,
        };
        let kept = self.kept;
        self.update(client, actor, |history| {
            let log = &mut history.lists[list as usize];
            log.count += 1;
            log.latest.push_back(message.clone());
            if log.latest.len() > kept {
                log.latest.pop_front();
            }
        });
    }

    /// A manual consumer turned down a message that it had finished with, so it was not done after all.
    pub fn undo(&mut self, client: &Rc<str>, actor: &Rc<str>, queue: &Rc<str>, message: &Rc<Seen>) {
        self.ledger.finished(queue, message, -1);
        self.update(client, actor, |history| {
            let log = &mut history.lists[List::Done as usize];
            log.count = log.count.saturating_sub(1);
            log.latest.retain(|done| !Rc::ptr_eq(done, message));
        });
    }
}

/// Accounts for every body, to tell what was lost or repeated.
#[derive(Clone, Debug)]
pub(super) struct Ledger {
    /// `None` once there are too many.
    accounts: Option<Rc<BTreeMap<String, Account>>>,
    /// About how many bytes they take.
    weight: usize,
}

#[derive(Clone, Debug, Default)]
struct Account {
    /// Not counting resends.
    sent: i64,
    /// How many its producers believe to be safe.
    trusted: i64,
    finished: HashMap<Rc<str>, i64>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            accounts: Some(Rc::default()),
            weight: 0,
        }
    }
}

impl Ledger {
    fn update(&mut self, message: &Seen, change: impl FnOnce(&mut Account)) {
        const PER_QUEUE: usize = 40;
        let Some(accounts) = self.accounts.as_mut().map(Rc::make_mut) else {
            return;
        };
        let account = accounts.entry(message.body.clone()).or_insert_with(|| {
            self.weight += message.body.len();
            Account::default()
        });
        let queues = account.finished.len();
        change(account);
        self.weight += (account.finished.len() - queues) * PER_QUEUE;
        if accounts.len() > limits::ACCOUNTED_BODIES {
            self.accounts = None;
        }
    }

    pub fn sent(&mut self, message: &Seen) {
        self.update(message, |account| account.sent += 1);
    }

    pub fn trusted(&mut self, message: &Seen, change: i64) {
        self.update(message, |account| account.trusted += change);
    }

    pub fn finished(&mut self, queue: &Rc<str>, message: &Seen, change: i64) {
        self.update(message, |account| {
            *account.finished.entry(queue.clone()).or_default() += change
        });
    }

    /// Each body that was lost, and how often. `present` are those in a queue or in hand.
    pub fn lost(&self, present: &[Rc<Seen>]) -> Option<Vec<(&str, i64)>> {
        let mut counts: HashMap<&str, i64> = HashMap::default();
        present
            .iter()
            .for_each(|message| *counts.entry(&message.body).or_default() += 1);
        self.excess(|body, account| {
            account.trusted
                - account.finished.values().sum::<i64>()
                - counts.get(body).unwrap_or(&0)
        })
    }

    pub fn repeated(&self) -> Option<Vec<(&str, i64)>> {
        self.excess(|_, account| {
            account
                .finished
                .values()
                .map(|finished| (finished - account.sent).max(0))
                .sum()
        })
    }

    fn excess(&self, of: impl Fn(&str, &Account) -> i64) -> Option<Vec<(&str, i64)>> {
        let all = self
            .accounts
            .as_ref()?
            .iter()
            .map(|(body, account)| (body.as_str(), of(body, account)));
        Some(all.filter(|(_, excess)| *excess > 0).collect())
    }
}
