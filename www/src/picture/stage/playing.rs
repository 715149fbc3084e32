//! Moves the clock and the dots, and carries out each cue when its turn comes.

use std::rc::Rc;

use super::changes::{change_client, change_queue, client};
use super::cue::{Cue, Flight, Op, Place, Plan, Sentence};
use super::snapshot::MESSAGES_LISTED;
use super::{Show, Stage};
use crate::picture::ids::{Kind, NodeId, Tone};
use crate::picture::scene::{Body, Client, Node};

const CAPTIONS_KEPT: usize = 3;
/// A note goes away by itself; a refusal stays until it is dismissed.
const NOTE_MS: u64 = 9000;
const SAMPLE_MS: u64 = 1000;
/// Time is played in ticks no longer than this, so that a high speed changes nothing else.
const TICK_MS: u64 = 40;

impl Stage {
    /// Lets `ms` pass for the dots, and for the clock unless it must wait for one.
    pub fn play(&mut self, mut ms: u64) {
        loop {
            let is_idle = self.show.flights.is_empty() && self.next_cue_ms().is_none();
            let tick_ms = if is_idle {
                ms
            } else {
                ms.min(self.show.quiet_ms(self.lead_ms()).max(TICK_MS))
            };
            self.show.tick(tick_ms);
            self.sample();
            ms -= tick_ms;
            if ms == 0 {
                return;
            }
        }
    }

    /// Shows at once all that has happened by `ms`.
    pub fn jump_to(&mut self, ms: u64) {
        self.show.jump_to(ms);
        self.sample();
    }

    fn sample(&mut self) {
        let at_ms = self.show.now_ms / SAMPLE_MS * SAMPLE_MS;
        if self.show.sampled_ms < Some(at_ms) && !self.show.scene.nodes.is_empty() {
            self.show.sampled_ms = Some(at_ms);
            self.charts.sample(&self.show.shown, at_ms);
        }
    }
}

impl Show {
    /// For how long nothing at all will move.
    fn quiet_ms(&self, lead_ms: u64) -> u64 {
        let next_ms = self
            .cues
            .front()
            .filter(|_| self.flights.is_empty())
            .map_or(0, |cue| cue.at_ms);
        next_ms.saturating_sub(self.now_ms + lead_ms)
    }

    fn tick(&mut self, ms: u64) {
        self.beat_ms += ms;
        let target_ms = (self.now_ms + ms).min(self.horizon_ms).max(self.now_ms);
        self.move_flights();
        self.now_ms = self
            .carry_out_cues(target_ms)
            .unwrap_or(target_ms)
            .max(self.now_ms);
        self.launch_early();
        self.move_flights();
        self.is_catching_up = false;
        self.notice.take_if(|(notice, since_ms)| {
            notice.tone == Tone::Info && *since_ms + NOTE_MS < self.beat_ms
        });
    }

    pub(super) fn jump_to(&mut self, ms: u64) {
        let ms = ms.min(self.horizon_ms).max(self.now_ms);
        self.beat_ms += ms - self.now_ms;
        self.now_ms = ms;
        // An early dot whose moment has not come stays where it would have got to.
        let pending = self
            .cues
            .iter()
            .find(|cue| cue.at_ms > ms)
            .map_or(u64::MAX, |cue| cue.serial);
        self.land_before(pending);
        while let Some(cue) = self.cues.pop_front_if(|cue| cue.at_ms <= ms) {
            self.carry_out(cue);
            self.land_before(pending);
        }
        self.is_catching_up = true;
    }

    /// Carries out all that it can up to `target_ms`. If a cue must wait, returns its moment.
    fn carry_out_cues(&mut self, target_ms: u64) -> Option<u64> {
        let mut waiting_at_ms = None;
        let mut held_up: Vec<NodeId> = Vec::new();
        let mut index = 0;
        while let Some(cue) = self
            .cues
            .get(index)
            .filter(|cue| cue.at_ms <= waiting_at_ms.unwrap_or(target_ms))
        {
            let is_behind_another = cue
                .node
                .as_ref()
                .map_or(index > 0, |node| held_up.contains(node));
            if !is_behind_another && !self.awaits_dot(cue) && !self.rests(index) {
                if let Some(cue) = self.cues.remove(index) {
                    self.now_ms = self.now_ms.max(cue.at_ms);
                    self.carry_out(cue);
                }
                continue;
            }
            let cue = &self.cues[index];
            waiting_at_ms.get_or_insert(cue.at_ms);
            let Some(node) = &cue.node else { break };
            let ends = match &cue.op {
                Op::Fly(plan) => &plan.legs[..],
                _ => &[],
            };
            for node in ends.iter().filter_map(|leg| leg.to.node()).chain([node]) {
                if !held_up.contains(node) {
                    held_up.push(node.clone());
                }
            }
            index += 1;
        }
        waiting_at_ms
    }

    /// Whether the message of `cue` is still on its way to where the cue happens.
    fn awaits_dot(&self, cue: &Cue) -> bool {
        self.flights.iter().any(|flight| {
            let plan = &flight.plan;
            let is_about_it = cue
                .message
                .map_or(cue.node.is_some() && plan.is_delivery, |message| {
                    message == plan.token.message
                });
            let is_under_way = |leg: &super::Leg| {
                flight.start_ms + leg.end_ms > self.beat_ms
                    && cue.node.as_ref().is_none_or(|node| leg.to.is(node))
            };
            flight.serial < cue.serial && is_about_it && plan.legs.iter().any(is_under_way)
        })
    }

    /// Whether this cue is a rest that is not over. A rest begins when it is first asked about.
    fn rests(&mut self, index: usize) -> bool {
        let cue = &mut self.cues[index];
        let Op::Rest(ms) = &mut cue.op else {
            return false;
        };
        if !std::mem::replace(&mut cue.has_left, true) {
            *ms += self.beat_ms;
        }
        *ms > self.beat_ms
    }

    fn launch_early(&mut self) {
        for index in 0..self.cues.len() {
            let cue = &self.cues[index];
            let Op::Fly(plan) = &cue.op else { continue };
            let Some(lateness_ms) = (self.now_ms + plan.duration_ms()).checked_sub(cue.at_ms)
            else {
                continue;
            };
            if plan.may_lead && !cue.has_left && self.can_show(plan) {
                let is_under_way = self.is_catching_up && cue.at_ms > self.now_ms;
                self.launch(
                    &cue.clone(),
                    true,
                    if is_under_way { lateness_ms } else { 0 },
                );
                self.cues[index].has_left = true;
            }
        }
    }

    /// Whether the picture already has all that an early flight needs.
    fn can_show(&self, plan: &Plan) -> bool {
        let ends = plan.legs.iter().flat_map(|leg| [&leg.from, &leg.to]);
        let is_in_hand = |node: &Node| matches!(&node.body, Body::Client(client) if client.held.iter().any(|held| held.message == plan.token.message));
        let sender = plan.legs[0]
            .from
            .node()
            .and_then(|node| self.scene.node(node));
        !self.scene.is_down
            && ends
                .filter_map(Place::node)
                .all(|node| self.scene.index.contains_key(node))
            && (plan.signal.is_none() || sender.is_some_and(|node| is_in_hand(node)))
    }

    fn launch(&mut self, cue: &Cue, is_early: bool, head_start_ms: u64) {
        let Op::Fly(plan) = &cue.op else { return };
        // Dots that leave one node together go in single file.
        let first = &plan.legs[0];
        let ahead = self.flights.iter().filter(|flight| {
            flight.plan.legs[0].from == first.from && flight.plan.legs[0].to == first.to
        });
        let free_ms = ahead
            .map(|flight| flight.start_ms + first.end_ms * 2 / 5)
            .max()
            .unwrap_or(0);
        self.flights.push(Flight {
            plan: plan.clone(),
            serial: cue.serial,
            start_ms: self.beat_ms.saturating_sub(head_start_ms).max(free_ms),
            stops_shown: 0,
            is_early,
        });
        let message = plan.token.message;
        if let Some(view) = &plan.message {
            let journey = self.journeys.edit(message);
            // The same number may have been given before, in a future that was then changed.
            if !plan.is_dead_letter() {
                *journey = super::Journey::default();
            }
            journey.message = Some(view.clone());
            self.journeys.prune(&self.scene);
            if let Some(Client {
                total: Some(total), ..
            }) = first
                .from
                .node()
                .filter(|node| node.kind == Kind::Producer)
                .and_then(|node| client(&mut self.scene, node))
            {
                *total += 1;
            }
        }
        self.tally.drops += u64::from(plan.is_dead_letter());
        self.say(cue.sentence.as_ref());
    }

    fn say(&mut self, sentence: Option<&Rc<Sentence>>) {
        let Some(sentence) = sentence else { return };
        if let Some(message) = sentence.message {
            self.journeys.add(message, sentence.clone());
        }
        if self.captions.len() == CAPTIONS_KEPT {
            self.captions.pop_front();
        }
        self.captions.push_back(sentence.clone());
        self.tally.events += 1;
    }

    fn move_flights(&mut self) {
        let beat_ms = self.beat_ms;
        self.bring_flights(&|flight| beat_ms.checked_sub(flight.start_ms));
    }

    fn land_before(&mut self, serial: u64) {
        self.bring_flights(&|flight| (flight.serial < serial).then_some(u64::MAX));
    }

    /// Brings each flight as far as `progress` says, and ends those that have arrived, unless early.
    fn bring_flights(&mut self, progress: &dyn Fn(&Flight) -> Option<u64>) {
        let mut flights = std::mem::take(&mut self.flights);
        flights.retain_mut(|flight| {
            let Some(flown_ms) = progress(flight) else {
                return true;
            };
            while let Some(stop) = flight
                .plan
                .stops
                .get(flight.stops_shown)
                .filter(|stop| stop.at_ms <= flown_ms)
            {
                self.say(stop.sentence.as_ref());
                self.tally.routings += u64::from(!stop.verdicts.is_empty());
                flight.stops_shown += 1;
            }
            let has_landed = flown_ms >= flight.plan.duration_ms() && !flight.is_early;
            if has_landed {
                self.land(&flight.plan);
            }
            !has_landed
        });
        self.flights = flights;
    }

    fn land(&mut self, plan: &Plan) {
        for leg in &plan.legs {
            match &leg.to {
                Place::Heap => {
                    self.scene
                        .drop_on_heap(leg.pile, plan.token.clone(), plan.count);
                    self.tally.drops += 1;
                }
                Place::Node(node) if plan.is_delivery => {
                    if let Some(client) = client(&mut self.scene, node) {
                        client.held_count += 1;
                        client.held.extend(
                            (client.held.len() < MESSAGES_LISTED).then(|| plan.token.clone()),
                        );
                    }
                }
                Place::Node(_) => {}
            }
        }
    }

    fn carry_out(&mut self, cue: Cue) {
        match (&cue.op, &cue.node) {
            (Op::Fly(_), _) if cue.has_left => {
                self.flights
                    .iter_mut()
                    .filter(|flight| flight.serial == cue.serial)
                    .for_each(|flight| flight.is_early = false);
                return;
            }
            (Op::Fly(_), _) => return self.launch(&cue, false, 0),
            (Op::Announce(notice), _) => {
                self.notice = Some((notice.clone(), self.beat_ms));
                self.tally.events += 1;
            }
            (Op::Prepare(snapshot), _) => self.prepare(snapshot),
            (Op::Settle(snapshot), _) => self.settle(snapshot),
            (Op::Spill, Some(node)) => {
                let held = client(&mut self.scene, node).map(|client| {
                    (
                        client.held.split_off(0),
                        std::mem::take(&mut client.held_count),
                    )
                });
                if let Some((tokens, count)) = held {
                    let unlisted = count.saturating_sub(tokens.len() as u64);
                    for (place, token) in tokens.into_iter().enumerate() {
                        let text = format!(
                            "{} died with it in hand. Under auto-ack the broker had already forgotten it.",
                            node.name
                        );
                        self.say(Some(&Rc::new(Sentence {
                            at_ms: cue.at_ms,
                            message: Some(token.message),
                            text,
                            brief: None,
                        })));
                        self.scene.drop_on_heap(
                            "died with client",
                            token,
                            if place == 0 { 1 + unlisted } else { 1 },
                        );
                        self.tally.drops += 1;
                    }
                }
            }
            (op, Some(node)) if !matches!(op, Op::Say | Op::Rest(_)) => {
                match self.scene.body_mut(node) {
                    Some(Body::Queue(queue)) => change_queue(queue, op),
                    Some(Body::Client(client)) => change_client(client, op),
                    _ => {}
                }
            }
            _ => {}
        }
        self.say(cue.sentence.as_ref());
    }
}
