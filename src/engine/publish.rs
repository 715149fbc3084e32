//! Checking and accepting a published message.

use super::arguments::{check_name_length, check_ttl};
use super::direct_reply::REPLY_QUEUE;
use super::enqueue::Arrival;
use super::event::EventKind;
use super::ids::{ChannelRef, Millis};
use super::message::{Draft, Parts, with_headers};
use super::notice::Notice;
use super::refusal::Refusal;
use super::routing::Target;
use super::shipments::{Publish, Receipt, Shipment, Shipper, copies_weight};
use super::spec::Access;
use super::users::Actor;
use super::view::MessageView;
use super::{ChannelId, Engine, ExchangeId, QueueId};
use crate::store::Address;
use crate::wire::{MAX_PROPERTIES_BYTES, Properties, ReplyCode, Table, Value};

#[derive(Clone, Copy)]
pub(super) enum Sender<'a> {
    Channel(ChannelId),
    Actor(&'a Actor),
}

/// What a publisher should wait for before it sends more.
pub(crate) enum Holdup {
    Queue(QueueId),
    Shipment,
}

pub(super) fn parse_expiration(bytes: &[u8]) -> Result<Millis, Refusal> {
    let text = String::from_utf8_lossy(bytes);
    let sign = usize::from(text.starts_with(['+', '-']));
    let digits = text[sign..].bytes().take_while(u8::is_ascii_digit).count();
    let (number, rest) = text.split_at(sign + digits);
    let parsed = match number.parse() {
        _ if digits == 0 => Err("no_integer".into()),
        _ if !rest.is_empty() => Err(format!("{{leftover_string,\"{rest}\"}}")),
        Ok(number) => check_ttl(number),
        Err(_) => Err(format!("{{value_too_large,{number}}}")),
    };
    parsed.map_err(|term| Refusal::precondition(format!("invalid expiration '{text}': {term}")))
}

/// Moves the keys in `CC` and `BCC` to where routing finds them, and takes `BCC` out of sight.
fn hide_extra_keys(headers: &mut Table) -> Result<Table, Refusal> {
    let keys = [
        ("CC", headers.get("CC").cloned()),
        ("BCC", headers.remove("BCC")),
    ];
    let present = keys
        .into_iter()
        .filter_map(|(name, keys)| Some((name, keys?)));
    present
        .map(|(name, keys)| match keys {
            Value::Array(_) => Ok((name, keys)),
            other => Err(Refusal::precondition(format!(
                "invalid message: {{unacceptable_type_in_header,\"{name}\",{}}}",
                other.type_name()
            ))),
        })
        .collect()
}

impl Engine {
    pub(crate) fn check_message_size(&self, size: u64) -> Result<(), Refusal> {
        match self.config.max_message_size {
            most if size > most => Err(Refusal::precondition(format!(
                "message size {size} is larger than configured max size {most}"
            ))),
            _ => Ok(()),
        }
    }

    fn check_destination(&self, actor: &Actor, exchange: &[u8]) -> Result<ExchangeId, Refusal> {
        let name = String::from_utf8_lossy(exchange);
        self.check_access(actor, Access::Write, "exchange", &name)?;
        let id = self.find_exchange(actor.vhost, &name)?;
        let spec = &self.exchanges[id].spec;
        if spec.internal {
            return Err(Refusal::new(
                ReplyCode::AccessRefused,
                format!("cannot publish to internal {}", spec.resource()),
            ));
        }
        Ok(id)
    }

    fn check_user_id(&self, actor: &Actor, claimed: &[u8]) -> Result<(), Refusal> {
        let Some(user) = actor
            .user
            .as_ref()
            .filter(|user| user.as_bytes() != claimed)
        else {
            return Ok(());
        };
        if self
            .user(user)
            .is_some_and(|user| user.tags.iter().any(|tag| tag == "impersonator"))
        {
            return Ok(());
        }
        let claimed = String::from_utf8_lossy(claimed);
        Err(Refusal::precondition(format!(
            "user_id property set to '{claimed}' but authenticated user was '{user}'"
        )))
    }

    /// Checks the properties, and makes the message.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    fn admit(&mut self, draft: &mut Draft, sender: Sender<'_>) -> Result<Arrival, Refusal> {
        let parts = draft.parts();
        let properties = Properties::decode(parts.properties).map_err(|error| {
            Refusal::new(
                ReplyCode::FrameError,
                format!("malformed properties: {error}"),
            )
        })?;
        if let Some(claimed) = properties.user_id {
            let actor = match sender {
                Sender::Channel(id) => &self.channels[id].actor,
                Sender::Actor(actor) => actor,
            };
            self.check_user_id(actor, claimed)?;
        }
        let expiration = properties.expiration.map(parse_expiration).transpose()?;
        let (size, priority, persistent) = (
            parts.body.len() as u32,
            properties.priority.unwrap_or(0),
            properties.is_persistent(),
        );
        let wants_reply = properties.reply_to == Some(REPLY_QUEUE.as_bytes());
        let has_extra_keys = properties.headers.is_some_and(|headers| {
            headers
                .entries()
                .any(|(name, _)| matches!(name, b"CC" | b"BCC"))
        });
        let draft = if wants_reply || has_extra_keys {
            let address = wants_reply
                .then(|| self.reply_address(sender))
                .transpose()?;
            let properties = Properties {
                reply_to: address.as_deref().or(properties.reply_to),
                ..properties
            };
            let mut headers = parts.headers();
            let hidden = hide_extra_keys(&mut headers)?.to_bytes();
            let properties = if has_extra_keys {
                with_headers(properties, &headers)
            } else {
                properties.to_bytes()
            };
            self.draft.fill(Parts {
                properties: &properties,
                hidden: &hidden,
                ..parts
            });
            &mut self.draft
        } else {
            draft
        };
        let followed = self.watcher.samples(self.now.monotonic);
        self.totals.unwatched += u64::from(followed == Some(false));
        let message = draft.finish(self.message_ids.issue());
        Ok(Arrival {
            message,
            size,
            expiration,
            priority,
            persistent,
            followed: followed == Some(true),
            sender: match sender {
                Sender::Channel(id) => Some(id),
                Sender::Actor(_) => None,
            },
            address: Address::NONE,
        })
    }

    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    fn route_published(
        &mut self,
        exchange: ExchangeId,
        arrival: &Arrival,
        by: Option<ChannelRef>,
        mandatory: bool,
    ) {
        let followed = arrival.followed.then(|| arrival.message.id());
        if followed.is_some() {
            self.report(self.exchanges[exchange].vhost, |_| EventKind::Published {
                message: arrival.message.view(MessageView::PREVIEW_BYTES),
                by,
                mandatory,
            });
        }
        self.route(exchange, &arrival.message.parts(), followed, mandatory);
    }

    /// Hands it to the targets in `router.targets`. Gives whether every queue took it.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    fn accept(&mut self, arrival: &mut Arrival, return_to: Option<ChannelRef>) -> bool {
        let targets = std::mem::take(&mut self.router.targets);
        self.count_published(arrival, &targets, return_to);
        let refusals = self.distribute(arrival, &targets);
        self.router.targets = targets;
        refusals == 0
    }

    /// Also returns it, if it has no target.
    #[inline]
    pub(super) fn count_published(
        &mut self,
        arrival: &Arrival,
        targets: &[Target],
        return_to: Option<ChannelRef>,
    ) {
        self.totals.published += 1;
        if targets.is_empty() {
            self.totals.unroutable_returned += u64::from(return_to.is_some());
            self.totals.unroutable_dropped += u64::from(return_to.is_none());
            self.notices.extend(return_to.map(|to| Notice::Return {
                to,
                message: arrival.message.clone(),
            }));
        }
    }

    #[cold]
    fn ship_published(&mut self, arrival: Arrival, shipper: Shipper) {
        let publish = Publish::new(arrival, &self.router.targets);
        self.ship(Shipment::new(shipper, vec![publish], Vec::new()));
    }

    #[inline]
    pub(crate) fn publish(
        &mut self,
        id: ChannelId,
        draft: &mut Draft,
        mandatory: bool,
    ) -> Result<Option<Holdup>, Refusal> {
        let (channel, name) = (&self.channels[id], draft.parts().exchange);
        let remembered = channel.checked_exchange.filter(|&(exchange, epoch)| {
            epoch == self.access_epoch
                && self.exchanges.get(exchange).is_some_and(|exchange| {
                    exchange.name.len() == name.len()
                        && (name.is_empty() || exchange.name.as_bytes() == name)
                })
        });
        let exchange = match remembered {
            Some((exchange, _)) => exchange,
            None => self.check_destination(&channel.actor, name)?,
        };
        let channel = &mut self.channels[id];
        channel.checked_exchange = Some((exchange, self.access_epoch));
        let (by, in_transaction) = (channel.at, channel.transaction.is_some());
        let mut arrival = self.admit(draft, Sender::Channel(id))?;
        if in_transaction {
            let events = self
                .withhold(|engine| engine.route_published(exchange, &arrival, Some(by), mandatory));
            return self
                .defer_publish(id, arrival, mandatory, events)
                .map(|()| None);
        }
        self.route_published(exchange, &arrival, Some(by), mandatory);
        if self.needs_shipping(copies_weight(&arrival.message, self.router.targets.len())) {
            self.ship_published(arrival, Shipper::Publisher(id));
            return Ok(Some(Holdup::Shipment));
        }
        let taken = self.accept(&mut arrival, mandatory.then_some(by));
        self.owe_confirm(id, &arrival, taken);
        let mut queues = self.router.targets.iter().filter_map(|it| it.queue());
        let limited = queues.find(|&queue| self.queues[queue].limit().is_some());
        self.run();
        Ok(limited.filter(|&id| self.is_stalled(id)).map(Holdup::Queue))
    }

    /// A queue with a limit cannot hold to it while its head is being read back.
    pub(crate) fn is_stalled(&self, id: QueueId) -> bool {
        self.queues.get(id).is_some_and(|queue| queue.stalled)
    }

    /// Publishes without a channel. Gives whether a queue got the message. A wide fan-out takes
    /// some turns, and its receipt then says if a queue has refused.
    pub fn publish_as(
        &mut self,
        actor: &Actor,
        exchange: &str,
        routing_key: &str,
        properties: &Properties<'_>,
        body: &[u8],
    ) -> Result<bool, Refusal> {
        check_name_length("a routing key", routing_key)?;
        self.check_message_size(body.len() as u64)?;
        let id = self.check_destination(actor, exchange.as_bytes())?;
        let properties = properties.to_bytes();
        if properties.len() > MAX_PROPERTIES_BYTES {
            return Err(Refusal::precondition(format!(
                "the properties and headers take {} bytes, and a frame can carry {MAX_PROPERTIES_BYTES}",
                properties.len()
            )));
        }
        let mut draft = Draft::default();
        draft.start(exchange.as_bytes(), routing_key.as_bytes());
        draft.add_properties(&properties);
        draft.add_body(body);
        let mut arrival = self.admit(&mut draft, Sender::Actor(actor))?;
        self.route_published(id, &arrival, None, false);
        if self.needs_shipping(copies_weight(&arrival.message, self.router.targets.len())) {
            let receipt = self.receipt.insert(Receipt::default()).clone();
            self.ship_published(arrival, Shipper::Operator(receipt));
            return Ok(true);
        }
        if !self.accept(&mut arrival, None) {
            return Err(Refusal::queue_limits());
        }
        if arrival.address != Address::NONE {
            self.await_sync();
        }
        Ok(!self.router.targets.is_empty())
    }

    /// Call straight after [`Self::publish_as`].
    pub fn take_receipt(&mut self) -> Option<Receipt> {
        self.receipt.take()
    }
}
