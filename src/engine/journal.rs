//! What a shipment has yet to do, as a list in the store. A restart finishes a journal that has its
//! seal, and drops one that has not.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::acks::Verdict;
use super::enqueue::Arrival;
use super::message::Message;
use super::queue::{JOURNAL_LANE, list_key};
use super::routing::Target;
use super::shipments::Publish;
use super::unacked::Delivery;
use super::{ChannelId, Engine};
use crate::store::{Address, Disk, Entry, ListId, ListKey, StoreError};

/// An entry is a note if its stamp is 0. Otherwise it is a message, and its stamp has one more than
/// its route's `seq` above so many bits, and below them how many targets it has reached.
const REACHED_BITS: u32 = 32;
const REACHED_MASK: u64 = (1 << REACHED_BITS) - 1;

#[derive(Serialize, Deserialize)]
enum Note {
    /// The serial of each target that is a queue.
    Route(Vec<Option<u64>>),
    /// A list, a `seq`, and whether that message is rejected and not acked.
    Answers(Vec<(u64, u64, bool)>),
    /// TTLs run from this date.
    Seal(u64),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Journal {
    /// There is none until something must survive a crash.
    list: Option<ListId>,
    routes: HashMap<Vec<Target>, u64>,
}

/// By list and `seq`.
pub(super) type Verdicts = BTreeMap<(ListKey, u64), Verdict>;

/// A sealed journal, as a restart finds it.
pub(super) struct Unfinished {
    list: ListId,
    date: u64,
    routes: BTreeMap<u64, Vec<Option<u64>>>,
    messages: Vec<Entry>,
}

impl Engine {
    fn list_of(&mut self, journal: &mut Journal) -> ListId {
        *journal.list.get_or_insert_with(|| {
            let key = list_key(self.next_queue_serial, JOURNAL_LANE);
            self.next_queue_serial += 1;
            self.store.create_list(key, true)
        })
    }

    fn add_note(&mut self, journal: &mut Journal, note: &Note) -> u64 {
        let bytes = postcard::to_allocvec(note).expect("plain data can be written to memory");
        let list = self.list_of(journal);
        self.store.park(list, &bytes, 0)
    }

    /// Gives its entry, if any of its queues would keep it.
    pub(super) fn note_publish(&mut self, journal: &mut Journal, publish: &Publish) -> Option<u64> {
        let (arrival, targets) = (&publish.arrival, &publish.targets);
        (targets.iter()).find_map(|&target| self.keeper(target, arrival))?;
        let route = journal.routes.get(targets).copied().unwrap_or_else(|| {
            let serial = |target: &Target| Some(self.queues.get(target.queue()?)?.serial);
            let seq = self.add_note(journal, &Note::Route(targets.iter().map(serial).collect()));
            journal.routes.insert(targets.clone(), seq);
            seq
        });
        self.reserve_message_ids();
        let (list, stamp) = (self.list_of(journal), (route + 1) << REACHED_BITS);
        Some(self.store.park(list, &arrival.message.0, stamp))
    }

    /// Requeues are left out, as a restart makes them anyway. The others can be applied twice, so
    /// their progress is not noted.
    pub(super) fn note_answers<'a>(
        &mut self,
        journal: &mut Journal,
        channel: ChannelId,
        answers: impl Iterator<Item = &'a (Delivery, Verdict)>,
    ) {
        let holders = &self.channels[channel].consumers;
        let lasting = answers.filter_map(|&(delivery, verdict)| {
            let queue = self.queues.get(holders[delivery.holder()].queue)?;
            let key = list_key(queue.serial, delivery.lane().into());
            let lasts = queue.spec.durable && !matches!(verdict, Verdict::Requeue(_));
            lasts.then_some((key.0, delivery.seq(), verdict == Verdict::Reject))
        });
        let lasting: Vec<_> = lasting.collect();
        if !lasting.is_empty() {
            self.add_note(journal, &Note::Answers(lasting));
        }
    }

    pub(super) fn seal(&mut self, journal: &mut Journal) {
        if journal.list.is_some() {
            let date = self.calendar.date_of(self.now.monotonic);
            self.add_note(journal, &Note::Seal(date));
        }
    }

    /// The message is about to have reached so many of its targets, or else all. Gives where it is.
    pub(super) fn note_progress(
        &mut self,
        journal: &Journal,
        seq: u64,
        reached: Option<usize>,
    ) -> Address {
        let list = journal.list.expect("the message is in it");
        let Entry { address, stamp, .. } = *self.store.taken(list, seq);
        match reached {
            Some(reached) => {
                (self.store).restamp(list, seq, stamp & !REACHED_MASK | reached as u64)
            }
            None => drop(self.store.remove(list, seq)),
        }
        address
    }

    pub(super) fn discard(&mut self, journal: Journal) {
        if let Some(list) = journal.list {
            self.store.drop_list(list);
        }
    }

    /// If it is sealed, adds its answers to `verdicts`. Otherwise drops it.
    pub(super) fn read_journal(
        &mut self,
        list: ListId,
        verdicts: &mut Verdicts,
        disk: &mut dyn Disk,
    ) -> Result<Option<Unfinished>, StoreError> {
        let (mut routes, mut messages) = (BTreeMap::new(), Vec::new());
        let (mut answers, mut sealed_at) = (Vec::new(), None);
        while let Some(entry) = self.store.front(list).cloned() {
            self.store.take(list);
            if entry.stamp != 0 {
                messages.push(entry);
                continue;
            }
            match postcard::from_bytes(&entry.read(disk)?) {
                Ok(Note::Route(serials)) => drop(routes.insert(entry.seq, serials)),
                Ok(Note::Answers(more)) => answers.extend(more),
                Ok(Note::Seal(date)) => sealed_at = Some(date),
                Err(_) => return Err(entry.address.damaged("a journal cannot be read")),
            }
        }
        let Some(date) = sealed_at else {
            self.store.drop_list(list);
            return Ok(None);
        };
        verdicts.extend(answers.into_iter().map(|(key, seq, is_rejected)| {
            let verdict = [Verdict::Ack, Verdict::Reject][usize::from(is_rejected)];
            ((ListKey(key), seq), verdict)
        }));
        Ok(Some(Unfinished {
            list,
            date,
            routes,
            messages,
        }))
    }

    pub(super) fn finish_journal(
        &mut self,
        journal: Unfinished,
        disk: &mut dyn Disk,
    ) -> Result<(), StoreError> {
        let as_it_was = self.calendar.showing(journal.date, self.now.monotonic);
        let calendar = std::mem::replace(&mut self.calendar, as_it_was);
        for entry in journal.messages {
            // A repair may have left a message without its route.
            let route = (entry.stamp >> REACHED_BITS).checked_sub(1);
            let serials = route.and_then(|route| journal.routes.get(&route));
            let rest = (serials.into_iter().flatten()).skip((entry.stamp & REACHED_MASK) as usize);
            let mut arrival = Arrival::stored(Message(entry.read(disk)?), entry.address);
            let queues = rest.filter_map(|&serial| self.queue_serials.get(&serial?));
            let targets: Vec<_> = queues
                .map(|&id| Target::Queue(id))
                .filter(|&target| self.keeper(target, &arrival).is_some())
                .collect();
            self.distribute(&mut arrival, &targets);
            self.store.tidy(self.now.monotonic);
        }
        self.calendar = calendar;
        self.store.drop_list(journal.list);
        Ok(())
    }
}
