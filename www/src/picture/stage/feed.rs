//! How a stage is told what happened, by a simulation or by a real broker.

use std::rc::Rc;

use warren::engine::{Event, EventKind, View};
use warren::scenario::{Entry, Scenario, Simulation, What};

use super::cue::{Cue, Op, Place};
use super::habits::Habits;
use super::roster::Roster;
use super::script::Script;
use super::snapshot::{MESSAGES_LISTED, Snapshot, tokens};
use super::{Charts, Show, Stage};
use crate::picture::ids::{NodeId, Tone};

/// How far ahead the stage wants to be told: the flight of a dot from producer to queue.
const LEAD_MS: u64 = 2100;
/// How often counts are renewed while traffic is flow.
const FLOW_LOOK_MS: u64 = 250;
/// A flood is counted in pieces no larger than this, so that no frame is long.
const MOST_HEARD: usize = 10_000;
/// A live picture that has fallen this far behind its broker skips ahead.
const LIVE_LAG_MS: u64 = 6000;

impl Stage {
    /// Empties the stage for a run of `scenario`.
    pub fn begin(&mut self, scenario: &Scenario) {
        self.charts = Charts::default();
        self.show = Show {
            habits: Habits::of(scenario),
            is_stale: true,
            ..Show::default()
        };
    }

    pub fn lead_ms(&self) -> u64 {
        if self.is_flow() { 0 } else { LEAD_MS }
    }

    /// When the stage next wants to look at the simulation, given when something is next due.
    pub fn next_look_ms(&self, due_ms: Option<u64>) -> u64 {
        if self.is_flow() {
            (self.show.horizon_ms / FLOW_LOOK_MS + 1) * FLOW_LOOK_MS
        } else {
            due_ms.unwrap_or(u64::MAX)
        }
    }

    /// Takes entries up to `now_ms`. Dots wait for the next look; flow is counted at once.
    pub fn hear(&mut self, entries: Vec<Entry>, now_ms: u64) {
        let show = &mut self.show;
        let was_flow = show.traffic.is_flow;
        show.traffic.weigh(&entries, now_ms);
        show.is_stale |= !entries.is_empty() || was_flow;
        self.charts.time(&entries, &show.latest);
        show.heard.extend(entries);
        if show.traffic.is_flow && !was_flow {
            // The clock leaps the little way to where the flood begins.
            show.jump_to(show.horizon_ms);
        }
        // What a newcomer does must wait for the next look, which names it.
        if show.traffic.is_flow
            && (show.heard.len() > MOST_HEARD || !show.heard.iter().any(brings_newcomer))
        {
            show.count_heard(&show.latest.clone());
        }
    }

    /// The simulation has run all that is due. Returns how many nodes had to be looked at.
    pub fn look(&mut self, simulation: &Simulation, must_be_exact: bool) -> usize {
        let now_ms = simulation.now_ms();
        self.show.horizon_ms = now_ms;
        let is_too_soon =
            self.is_flow() && !self.show.flows.is_empty() && !now_ms.is_multiple_of(FLOW_LOOK_MS);
        if !self.show.is_stale || (is_too_soon && !must_be_exact) {
            return 0;
        }
        let listed = if self.is_flow() { 0 } else { MESSAGES_LISTED };
        let view = simulation
            .broker()
            .map(|broker| Rc::new(broker.engine().view(listed)));
        let roster = Roster::of_simulation(simulation, view.as_deref());
        let is_down = view.is_none();
        let snapshot = Snapshot::new(
            view.unwrap_or_else(|| self.show.latest.view.clone()),
            roster,
        );
        self.show
            .take(snapshot, self.focus.as_ref(), is_down, now_ms);
        self.show.latest.scene.nodes.len()
    }

    /// Takes a real broker's events up to `now_ms` on its clock, and its view after them if there is one.
    pub fn feed(&mut self, now_ms: u64, events: Vec<Event>, view: Option<View>) {
        if now_ms < self.show.horizon_ms || self.show.horizon_ms == 0 {
            // The first news, or that of a restarted broker.
            self.begin(&Scenario::default());
            self.show.now_ms = now_ms.saturating_sub(1);
        }
        let narrator = Rc::make_mut(&mut self.show.narrator);
        narrator.ignore_tags();
        // A script may have come and gone between two views.
        for event in &events {
            if let EventKind::ConnectionOpened { connection, .. } = event.kind {
                narrator.name_connection(connection, &format!("client {}", connection.0));
            }
        }
        let roster = view.as_ref().map(Roster::of_view);
        for (id, name) in roster.iter().flat_map(Roster::connection_names) {
            narrator.name_connection(id, name);
        }
        let entries = events.into_iter().map(|event| Entry {
            at_ms: event.at,
            line: 0,
            what: What::Broker(event),
        });
        self.hear(entries.collect(), now_ms);
        if let Some((view, roster)) = view.zip(roster) {
            self.show.habits.forget_unused(now_ms);
            self.show.horizon_ms = now_ms.max(1);
            self.show.take(
                Snapshot::new(view.into(), roster),
                self.focus.as_ref(),
                false,
                now_ms,
            );
            if now_ms > self.show.now_ms + LIVE_LAG_MS
                || self.is_flow()
                || self.show.scene.nodes.is_empty()
            {
                self.jump_to(now_ms);
            }
        }
    }

    /// Plays a live stage on by `ms`, and faster while it is behind.
    pub fn follow(&mut self, ms: u64) {
        self.is_playing = true;
        let is_behind = self.show.horizon_ms > self.show.now_ms + LEAD_MS;
        self.play(if is_behind && self.is_settled() {
            4 * ms
        } else {
            ms
        });
    }

    /// Shows only this node and its neighbours, or with `None` everything, from the next view on.
    pub fn set_focus(&mut self, focus: Option<NodeId>) {
        self.focus = focus;
    }

    /// Drops all that was heard of later moments, because the visitor has changed the present.
    pub fn forget_future(&mut self) {
        let show = &mut self.show;
        let now_ms = show.now_ms;
        show.cues.retain(|cue| cue.at_ms <= now_ms);
        let pending = |serial: u64| show.cues.iter().any(|cue| cue.serial == serial);
        show.flights
            .retain(|flight| !flight.is_early || pending(flight.serial));
        let settles = show.cues.iter().rev().find_map(|cue| match &cue.op {
            Op::Settle(snapshot) => Some(snapshot),
            _ => None,
        });
        show.latest = settles.unwrap_or(&show.shown).clone();
        show.heard.clear();
        show.traffic.forget_after(now_ms);
        (show.horizon_ms, show.is_catching_up) = (now_ms, true);
    }
}

impl Show {
    /// Counts what was heard as flow, of which only drops and notices are shown one by one.
    fn count_heard(&mut self, after: &Snapshot) {
        if !after.roster.is_simulated {
            self.note_journeys();
        }
        let before = self.latest.clone();
        let mut script = Script::new(&before, after, 0, true);
        for entry in self.heard.drain(..) {
            script.read(&entry, &mut self.narrator);
        }
        for cue in script.finish() {
            match cue.op {
                Op::Fly(plan) => {
                    self.traffic.count(&plan, &before.scene);
                    for leg in plan.legs.iter().filter(|leg| leg.to == Place::Heap) {
                        self.scene
                            .drop_on_heap(leg.pile, plan.token.clone(), plan.count);
                        self.tally.drops += 1;
                    }
                    self.tally.drops += u64::from(plan.is_dead_letter());
                }
                Op::Announce(notice) => self.notice = Some((notice, self.beat_ms)),
                _ => {}
            }
        }
        self.habits.learn(script.used, self.horizon_ms);
    }

    /// Makes cues of what was heard, and puts the snapshot after them.
    fn take(&mut self, mut snapshot: Snapshot, focus: Option<&NodeId>, is_down: bool, now_ms: u64) {
        let before = self.latest.clone();
        if self.traffic.is_flow {
            self.count_heard(&snapshot);
        }
        snapshot.draw(&self.habits, focus, is_down);
        let mut script = Script::new(&before, &snapshot, self.traffic.hop_ms(), false);
        for entry in self.heard.drain(..) {
            script.read(&entry, &mut self.narrator);
            if matches!(entry.what, What::Started) && entry.at_ms > 0 {
                tell_what_survived(&mut script, &before, &snapshot);
            }
        }
        let (cues, used) = (script.finish(), script.used);
        if self.habits.learn(used, now_ms) {
            snapshot.draw(&self.habits, focus, is_down);
        }
        let enqueues = snapshot
            .view
            .queues
            .iter()
            .map(|queue| queue.counts.enqueued)
            .sum();
        self.traffic
            .measure(&before.scene, &snapshot.scene, enqueues, now_ms);

        let snapshot = Rc::new(snapshot);
        let whole = |at_ms, op| Cue {
            at_ms,
            serial: 0,
            node: None,
            message: None,
            op,
            sentence: None,
            has_left: false,
        };
        let is_reshaped = !cues.is_empty()
            && (before.scene.index != snapshot.scene.index
                || before.scene.edges != snapshot.scene.edges);
        let prepare = is_reshaped.then(|| whole(cues[0].at_ms, Op::Prepare(snapshot.clone())));
        for cue in prepare
            .into_iter()
            .chain(cues)
            .chain([whole(now_ms, Op::Settle(snapshot.clone()))])
        {
            self.next_serial += 1;
            self.cues.push_back(Cue {
                serial: self.next_serial,
                ..cue
            });
        }
        (self.latest, self.is_stale) = (snapshot, false);
    }
}

fn brings_newcomer(entry: &Entry) -> bool {
    use EventKind::{ChannelOpened, ConsumerStarted, QueueDeclared};
    matches!(
        &entry.what,
        What::Broker(Event {
            kind: ChannelOpened { .. } | ConsumerStarted { .. } | QueueDeclared { .. },
            ..
        })
    )
}

/// Compares each queue before a restart with what the broker recovered.
fn tell_what_survived(script: &mut Script, before: &Snapshot, after: &Snapshot) {
    let (mut kept, mut lost) = (0, 0);
    for (id, old) in before.queues() {
        let new = after.queue(id);
        let recovered = new.map_or(0, |new| {
            let gone =
                new.counts.acked + new.counts.auto_acked + new.counts.died.iter().sum::<u64>();
            (new.ready + new.unacked + gone).saturating_sub(new.counts.enqueued)
        });
        let survivors = new.map(tokens).unwrap_or_default();
        let missing = (old.ready + old.unacked).saturating_sub(recovered);
        let mut casualties = Vec::new();
        for (token, copy) in tokens(old)
            .into_iter()
            .zip(old.first_ready.iter().chain(&old.first_unacked))
        {
            let has_survived = copy.kept && (missing == 0 || survivors.contains(&token));
            let why = match copy
                .message
                .as_ref()
                .map(|message| message.properties().is_persistent())
            {
                _ if has_survived => {
                    "It survived the restart: it is persistent, the queue is durable, and Warren had synced it."
                }
                _ if new.is_none() => {
                    "It was lost in the restart, with its queue, which was not durable."
                }
                Some(false) => "It was lost in the restart, because it was not persistent.",
                _ => "It was lost in the power cut, because it had not yet been synced to disk.",
            };
            script.say(Some(id), Some(token.message), &|| {
                format!("{}: {why}", id.name)
            });
            casualties.extend((!has_survived).then_some(token));
        }
        script.lose(id, casualties, missing, "lost in restart");
        (kept, lost) = (kept + recovered, lost + missing);
    }
    let mut text = format!("The broker is back. Messages kept: {kept}. Lost: {lost}.");
    if kept > 0 {
        text += " Warren kept all that it had synced, confirmed or not. RabbitMQ might have lost any of these that it had not confirmed.";
    }
    script.announce(Tone::Info, text, None);
}
