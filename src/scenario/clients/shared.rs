//! What all clients have in common: the time, the dice, and where their output goes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use foldhash::HashMap;

use crate::engine::Millis;
use crate::scenario::entry::Happening;
use crate::scenario::naming::Naming;
use crate::scenario::record::Record;

/// The client, and the channel, on which a run looks into queues. Nothing that it does is recorded.
pub(in crate::scenario) const INSPECTOR: &str = "(the inspector)";

/// One socket. A client that reconnects gets another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::scenario) struct LinkId {
    pub(super) client: usize,
    pub(super) serial: u64,
}

#[derive(Clone, Debug)]
pub(in crate::scenario) enum Io {
    Open,
    Write(Vec<u8>),
    Close,
}

#[derive(Clone, Debug)]
pub(super) enum Timer {
    Work(Rc<str>),
    Produce(Rc<str>),
    /// A client that failed comes back.
    Return,
}

/// When a timer is due, then when it was set.
pub(super) type TimerKey = (Millis, u64);

#[derive(Clone, Debug)]
pub(super) struct Shared {
    pub now: Millis,
    pub line: usize,
    pub random: u64,
    pub naming: Naming,
    pub passwords: HashMap<String, String>,
    pub record: Record,
    pub happenings: Vec<Happening>,
    pub io: VecDeque<(LinkId, Io)>,
    /// Clients that may be able to start their next command.
    pub runnable: BTreeSet<usize>,
    pub timers: BTreeMap<TimerKey, (usize, Timer)>,
    serial: u64,
}

impl Shared {
    pub fn new(naming: Naming, record: Record) -> Self {
        Self {
            now: 0,
            line: 0,
            random: 0,
            naming,
            passwords: HashMap::default(),
            record,
            happenings: Vec::new(),
            io: VecDeque::new(),
            runnable: BTreeSet::new(),
            timers: BTreeMap::new(),
            serial: 0,
        }
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn tell(&mut self, happening: Happening) {
        if !happening.actor.starts_with(INSPECTOR) {
            self.record.observe(self.line, &happening);
        }
        self.happenings.push(happening);
    }

    pub fn set_timer(&mut self, after: Millis, client: usize, timer: Timer) -> TimerKey {
        let key = (self.now + after, self.next_serial());
        self.timers.insert(key, (client, timer));
        key
    }

    pub fn clear_timer(&mut self, key: Option<TimerKey>) {
        if let Some(key) = key {
            self.timers.remove(&key);
        }
    }

    /// A number below 100, by SplitMix64. Links replay only while this stays as it is.
    pub fn roll(&mut self) -> u8 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % 100) as u8
    }
}
