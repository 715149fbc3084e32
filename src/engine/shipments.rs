//! A commit or a fan-out that is too large for one turn. It is first written to a journal, which a
//! restart would finish, and then enters its queues. Both go a slice at a time.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::acks::Verdict;
use super::enqueue::Arrival;
use super::event::Event;
use super::ids::ConnectionId;
use super::journal::Journal;
use super::message::Message;
use super::refusal::Refusal;
use super::routing::Target;
use super::unacked::Delivery;
use super::{ChannelId, Engine, QueueId};
use crate::store::Ticket;

/// A slice has one copy or answer for so many bytes of one of the log's segments.
const SEGMENT_BYTES_PER_COPY: u32 = 4096;
/// Up to so many slices are done in one step, which spares them the journal.
const SLICES_AT_ONCE: usize = 2;
/// Writing this much of a message counts as one more copy.
const BYTES_PER_COPY: usize = 1024;

/// Each copy after the first counts for more, because a waiting consumer is sent all its bytes.
#[inline]
pub(super) fn copies_weight(message: &Message, copies: usize) -> usize {
    copies
        + copies
            .saturating_sub(1)
            .saturating_mul(message.sending_work())
}

/// A message that has been routed.
#[derive(Clone, Debug)]
pub(super) struct Publish {
    pub arrival: Arrival,
    pub targets: Vec<Target>,
    pub mandatory: bool,
    pub events: Vec<Event>,
    /// Its entry in the journal.
    pub noted_as: Option<u64>,
}

impl Publish {
    pub fn new(arrival: Arrival, targets: &[Target]) -> Self {
        Self {
            arrival,
            targets: targets.to_vec(),
            mandatory: false,
            events: Vec::new(),
            noted_as: None,
        }
    }

    pub fn weight(&self) -> usize {
        let message = &self.arrival.message;
        copies_weight(message, self.targets.len().max(1)) + message.0.len() / BYTES_PER_COPY
    }
}

/// Will hold the sync that covers a message, or say that a queue turned it away.
pub type Receipt = Arc<OnceLock<Result<Ticket, Refusal>>>;

/// Who waits for the end.
#[derive(Clone, Debug)]
pub(super) enum Shipper {
    Publisher(ChannelId),
    Committer(ChannelId),
    DeadLettering(QueueId),
    Operator(Receipt),
}

#[derive(Clone, Debug)]
pub(super) struct Shipment {
    shipper: Shipper,
    /// Its next request waits, or it could overtake this one.
    connection: Option<ConnectionId>,
    publishes: VecDeque<Publish>,
    answers: VecDeque<(Delivery, Verdict)>,
    journal: Journal,
    /// How many of the publishes and then answers are in the journal, until it is sealed.
    noted: Option<usize>,
    /// How many of its targets the first publish has reached.
    reached: usize,
    refusals: usize,
}

impl Shipment {
    pub fn new(
        shipper: Shipper,
        publishes: Vec<Publish>,
        answers: Vec<(Delivery, Verdict)>,
    ) -> Self {
        Self {
            shipper,
            connection: None,
            publishes: publishes.into(),
            answers: answers.into(),
            journal: Journal::default(),
            noted: Some(0),
            reached: 0,
            refusals: 0,
        }
    }

    fn channel(&self) -> Option<ChannelId> {
        match self.shipper {
            Shipper::Publisher(id) | Shipper::Committer(id) => Some(id),
            Shipper::DeadLettering(_) | Shipper::Operator(_) => None,
        }
    }

    fn is_done(&self) -> bool {
        self.publishes.is_empty() && self.answers.is_empty()
    }
}

impl Engine {
    fn slice(&self) -> usize {
        (self.config.store.segment_bytes / SEGMENT_BYTES_PER_COPY).max(1) as usize
    }

    /// Whether so many copies and answers are too many for one step.
    #[inline]
    pub(super) fn needs_shipping(&self, weight: usize) -> bool {
        weight > SLICES_AT_ONCE * self.slice()
    }

    pub(super) fn ship(&mut self, mut shipment: Shipment) {
        shipment.connection = (shipment.channel()).map(|id| self.channels[id].at.connection);
        self.shippers.extend(shipment.connection);
        if let Shipper::DeadLettering(id) = shipment.shipper {
            // It has left its queue in this very block of the log.
            self.note(&mut shipment, usize::MAX);
            self.queues[id].is_shipping = true;
        }
        self.shipments.push_back(shipment);
    }

    /// For a commit that needs no shipping. Gives whether every queue took every message.
    pub(super) fn unload_at_once(&mut self, mut shipment: Shipment) -> bool {
        self.unload(&mut shipment, usize::MAX);
        shipment.refusals == 0
    }

    pub(super) fn can_ship(&self) -> bool {
        !self.shipments.is_empty() && !self.store.is_congested() && !self.stopping
    }

    pub(super) fn ship_a_slice(&mut self) {
        if self.can_ship()
            && !std::mem::take(&mut self.publishers_go_first)
            && let Some(mut shipment) = self.shipments.pop_front()
        {
            self.advance_shipment(&mut shipment, self.slice());
            self.publishers_go_first = self.store.is_congested();
            match shipment.is_done() {
                true => self.end_shipment(shipment),
                false => self.shipments.push_back(shipment),
            }
        }
    }

    /// Before the channel goes, because answers are about its deliveries.
    pub(super) fn finish_answers_of(&mut self, id: ChannelId) {
        if self.shippers.contains(&self.channels[id].at.connection) {
            self.finish_shipments(|it| it.channel() == Some(id) && !it.answers.is_empty());
        }
    }

    pub(super) fn finish_shipments(&mut self, which: impl Fn(&Shipment) -> bool) {
        while let Some(index) = self.shipments.iter().position(&which)
            && let Some(mut shipment) = self.shipments.remove(index)
        {
            while !shipment.is_done() {
                self.advance_shipment(&mut shipment, usize::MAX);
            }
            self.end_shipment(shipment);
        }
    }

    fn advance_shipment(&mut self, shipment: &mut Shipment, room: usize) {
        match shipment.noted {
            Some(_) => self.note(shipment, room),
            None => self.unload(shipment, room),
        }
    }

    fn note(&mut self, shipment: &mut Shipment, mut room: usize) {
        let (channel, journal) = (shipment.channel(), &mut shipment.journal);
        let Some(noted) = &mut shipment.noted else {
            return;
        };
        let is_in_slices = room < usize::MAX;
        while room > 0
            && !(is_in_slices && self.store.is_congested())
            && let Some(publish) = shipment.publishes.get_mut(*noted)
        {
            publish.noted_as = self.note_publish(journal, publish);
            room = room.saturating_sub(publish.weight());
            *noted += 1;
        }
        let Some(first) = noted.checked_sub(shipment.publishes.len()) else {
            return;
        };
        let answers = shipment.answers.range(first..).take(room);
        *noted += answers.len();
        if let Some(channel) = channel.filter(|_| answers.len() > 0) {
            self.note_answers(journal, channel, answers);
        }
        if *noted == shipment.publishes.len() + shipment.answers.len() {
            self.seal(journal);
            shipment.noted = None;
        }
    }

    fn unload(&mut self, shipment: &mut Shipment, mut room: usize) {
        while room > 0 && !shipment.publishes.is_empty() {
            room = room.saturating_sub(self.unload_publish(shipment, room));
            self.run();
        }
        if let Some(channel) = shipment.channel() {
            let count = room.min(shipment.answers.len());
            for (delivery, verdict) in shipment.answers.drain(..count) {
                self.apply_verdict(channel, delivery, verdict);
                self.run();
            }
        }
    }

    /// Takes the first publish to as many more targets as there is room for. Gives its whole weight.
    fn unload_publish(&mut self, shipment: &mut Shipment, room: usize) -> usize {
        let channel = shipment.channel().and_then(|id| self.channels.get(id));
        let publish = &mut shipment.publishes[0];
        let return_to = channel.filter(|_| publish.mandatory).map(|it| it.at);
        let (weight, rest) = (publish.weight(), &publish.targets[shipment.reached..]);
        let copies = room.div_ceil(1 + publish.arrival.message.sending_work());
        let (targets, later) = rest.split_at(copies.min(rest.len()));
        let arrival = &mut publish.arrival;
        if shipment.reached == 0 && !matches!(shipment.shipper, Shipper::DeadLettering(_)) {
            self.report_later(std::mem::take(&mut publish.events));
            self.count_published(arrival, targets, return_to);
        }
        shipment.reached += targets.len();
        if let Some(seq) = publish.noted_as {
            let reached = (!later.is_empty()).then_some(shipment.reached);
            arrival.address = self.note_progress(&shipment.journal, seq, reached);
            self.hold_until_synced(arrival, targets);
        }
        shipment.refusals += self.distribute(arrival, targets);
        if later.is_empty() {
            shipment.reached = 0;
            let publish = shipment.publishes.pop_front().expect("it is the first");
            self.tell_of(shipment, &publish);
        }
        weight
    }

    /// Otherwise a restart could put a copy that has been delivered into its queue again, unmarked.
    fn hold_until_synced(&mut self, arrival: &Arrival, targets: &[Target]) {
        let ticket = self.store.sync();
        for &target in targets {
            if let Some(id) = self.keeper(target, arrival) {
                self.queues[id].shipped_by = ticket;
            }
        }
    }

    fn tell_of(&mut self, shipment: &Shipment, publish: &Publish) {
        let is_taken = shipment.refusals == 0;
        match shipment.shipper {
            Shipper::Publisher(id) if self.channels.contains_key(id) => {
                self.owe_confirm(id, &publish.arrival, is_taken)
            }
            Shipper::DeadLettering(id) if self.queues.contains_key(id) => {
                self.count_if_dropped(id, publish.targets.len(), shipment.refusals)
            }
            Shipper::Operator(ref receipt) => {
                let sync = is_taken.then(|| self.store.sync());
                drop(receipt.set(sync.ok_or_else(Refusal::queue_limits)));
            }
            _ => {}
        }
    }

    fn end_shipment(&mut self, shipment: Shipment) {
        self.discard(shipment.journal);
        if let Some(connection) = shipment.connection {
            self.shippers.remove(&connection);
        }
        match shipment.shipper {
            Shipper::Committer(id) => self.note_committed(id, shipment.refusals == 0),
            Shipper::DeadLettering(id) => {
                if let Some(queue) = self.queues.get_mut(id) {
                    queue.is_shipping = false;
                    self.schedule(id);
                }
            }
            Shipper::Publisher(_) | Shipper::Operator(_) => {}
        }
    }
}
