//! Gathers the events of one message's routing into one flight.

use std::rc::Rc;

use warren::engine::{BindingVerdict, MessageView};

use super::Script;
use crate::picture::ids::{Kind, NodeId};
use crate::picture::layout::EdgeKind;
use crate::picture::scene::{Edge, EdgeId, Token, Verdict};
use crate::picture::stage::cue::{Leg, Op, Place, Plan, Stop};
use crate::picture::text::clipped;
use crate::picture::verdict::verdict;

/// A published or dead-lettered message whose routing is still being reported.
pub(super) struct Trip {
    pub plan: Plan,
    /// Where its `Fly` stands among the cues.
    pub cue: usize,
    pub origin: NodeId,
}

impl Script<'_> {
    pub(super) fn begin_trip(&mut self, message: &MessageView, from: NodeId, exchange: NodeId) {
        let is_dead = from.kind == Kind::Queue;
        let length = if is_dead {
            self.hop_ms * 3 / 2
        } else {
            self.hop_ms
        };
        let mut plan = self.hop(Token::of(message), &from, Place::Node(exchange), length);
        plan.legs[0].stay_ms = self.hop_ms;
        plan.may_lead = from.kind == Kind::Producer;
        if !self.is_silent {
            plan.legs[0].tag =
                Some(clipped(&message.routing_key, 36)).filter(|key| !key.is_empty());
            plan.message = Some(message.clone());
        }
        self.push(Some(&from), Some(message.id.0), Op::Say);
        self.trips.push(Trip {
            plan,
            cue: self.cues.len() - 1,
            origin: from,
        });
    }

    pub(super) fn trip(&mut self, message: u64) -> Option<&mut Trip> {
        self.trips
            .iter_mut()
            .rev()
            .find(|trip| trip.plan.token.message == message)
    }

    pub(super) fn last_exchange(&mut self, message: u64) -> Option<NodeId> {
        self.trip(message)?
            .plan
            .legs
            .iter()
            .rev()
            .find_map(|leg| match &leg.to {
                Place::Node(node) if node.kind == Kind::Exchange => Some(node.clone()),
                _ => None,
            })
    }

    /// The exchange that a confirm seems to come from.
    pub(super) fn first_exchange(&mut self, message: u64, publisher: &NodeId) -> NodeId {
        let from_trip = self
            .trips
            .iter()
            .rev()
            .find(|trip| trip.plan.token.message == message && trip.origin == *publisher);
        match from_trip.map(|trip| &trip.plan.legs[0].to) {
            Some(Place::Node(exchange)) => exchange.clone(),
            _ => self
                .after
                .scene
                .edges_from(publisher)
                .next()
                .map_or(publisher, |edge| &edge.id.to)
                .clone(),
        }
    }

    pub(super) fn extend_trip(
        &mut self,
        message: u64,
        from: &NodeId,
        to: Place,
        binding: usize,
        pile: &'static str,
    ) {
        let hop_ms = self.hop_ms;
        let Some(Trip { plan, .. }) = self.trip(message) else {
            return;
        };
        let start_ms = plan
            .legs
            .iter()
            .find(|leg| leg.to.is(from))
            .map_or(0, |leg| leg.end_ms + leg.stay_ms);
        let is_exchange = matches!(&to, Place::Node(node) if node.kind == Kind::Exchange);
        plan.legs.push(Leg {
            from: Place::Node(from.clone()),
            to,
            binding,
            start_ms,
            end_ms: start_ms + hop_ms * 5 / 4,
            stay_ms: if is_exchange { hop_ms / 2 } else { 0 },
            tag: None,
            pile,
        });
    }

    /// Shows the verdicts, and says the prepared words, when the dot is in `exchange`.
    pub(super) fn stop_at(
        &mut self,
        message: u64,
        exchange: &NodeId,
        verdicts: Vec<(EdgeId, Verdict)>,
    ) {
        let sentence = self.sentence.take();
        if let Some(Trip { plan, .. }) = self.trip(message) {
            let arrival = plan.legs.iter().find(|leg| leg.to.is(exchange));
            let is_sequel = verdicts.is_empty() && !plan.stops.is_empty();
            let at_ms = arrival.map_or(0, |leg| {
                leg.end_ms + if is_sequel { leg.stay_ms } else { 0 }
            });
            plan.stops.push(Stop {
                at_ms,
                verdicts,
                sentence,
            });
        }
    }

    pub(super) fn route(
        &mut self,
        message: u64,
        exchange: &NodeId,
        key: &str,
        bindings: &[BindingVerdict],
    ) {
        let mut verdicts = Vec::new();
        let mut reached: Vec<NodeId> = Vec::new();
        for binding in bindings
            .iter()
            .filter(|binding| !self.is_silent || binding.why.matched())
            .collect::<Vec<_>>()
        {
            let to = self.after.roster.destination(
                &self.before.roster,
                &exchange.vhost,
                binding.destination_kind,
                &binding.destination,
            );
            let mut id = EdgeId::new(exchange, &to, EdgeKind::Binding);
            if exchange.name.is_empty() {
                self.used.push(id.clone());
            } else {
                let is_it = |edge: &&Edge| {
                    edge.id.to == to
                        && edge.key == binding.routing_key
                        && edge.arguments == binding.arguments
                };
                id.index = self
                    .after
                    .scene
                    .edges_from(exchange)
                    .find(is_it)
                    .map_or(0, |edge| edge.id.index);
            }
            // A queue gets one copy, however many of its bindings match.
            if binding.why.matched()
                && reached.last() != Some(&to)
                && (reached.len() > 64 || !reached.contains(&to))
            {
                self.extend_trip(message, exchange, Place::Node(to.clone()), id.index, "");
                reached.push(to);
            }
            if !self.is_silent {
                verdicts.push((id, verdict(&binding.why, &binding.routing_key, key)));
            }
        }
        if let Some(sentence) = self
            .sentence
            .as_mut()
            .and_then(Rc::get_mut)
            .filter(|_| !exchange.name.is_empty())
        {
            let names: Vec<&str> = reached.iter().map(NodeId::label).collect();
            sentence.brief = Some(match &names[..] {
                [] => format!("No binding of {} matches it.", exchange.name),
                [only] => format!("{} routes it to {only}.", exchange.name),
                [others @ .., last] if others.len() < 4 => format!(
                    "{} routes it to {} and {last}.",
                    exchange.name,
                    others.join(", ")
                ),
                _ => format!("{} routes it to {} places.", exchange.name, names.len()),
            });
        }
        self.stop_at(message, exchange, verdicts);
    }
}
