//! Direct reply-to: answers that go straight to the channel that asked, through no queue.

use std::rc::Rc;
use std::sync::Arc;

use super::deliver::Handed;
use super::enqueue::Arrival;
use super::event::{EventKind, Receiver};
use super::publish::Sender;
use super::queues::QueueStatus;
use super::refusal::{Refusal, Resource};
use super::users::Actor;
use super::{ChannelId, Engine};

pub(super) const REPLY_QUEUE: &str = "amq.rabbitmq.reply-to";
const ADDRESS_PREFIX: &str = "amq.rabbitmq.reply-to.";
/// There is no queue for replies to wait in, so past this a requester that is not reading loses them.
const MAX_UNREAD_BYTES: i64 = 64 << 20;

#[derive(Clone, Debug)]
pub(super) struct ReplyConsumer {
    pub tag: Rc<str>,
    address: Arc<[u8]>,
}

impl Engine {
    pub(super) fn start_reply_consumer(
        &mut self,
        id: ChannelId,
        tag: Rc<str>,
        auto_ack: bool,
    ) -> Result<Rc<str>, Refusal> {
        if self.channels[id].reply_consumer.is_some() {
            return Err(Refusal::precondition("reply consumer already set"));
        }
        if !auto_ack {
            return Err(Refusal::precondition("reply consumer cannot acknowledge"));
        }
        let address: Arc<[u8]> = self.generate_name(ADDRESS_PREFIX).into_bytes().into();
        let channel = &mut self.channels[id];
        self.vhosts[channel.actor.vhost]
            .requesters
            .insert(address.clone(), id);
        channel.reply_consumer = Some(ReplyConsumer {
            tag: tag.clone(),
            address,
        });
        Ok(tag)
    }

    pub(super) fn stop_reply_consumer(&mut self, id: ChannelId) {
        let channel = &mut self.channels[id];
        if let Some(consumer) = channel.reply_consumer.take() {
            self.vhosts[channel.actor.vhost]
                .requesters
                .remove(&consumer.address);
        }
    }

    pub(super) fn reply_address(&self, sender: Sender<'_>) -> Result<Arc<[u8]>, Refusal> {
        let consumer = match sender {
            Sender::Channel(id) => self.channels[id].reply_consumer.as_ref(),
            Sender::Actor(_) => None,
        };
        consumer
            .map(|consumer| consumer.address.clone())
            .ok_or_else(|| Refusal::precondition("fast reply consumer does not exist"))
    }

    /// Declaring an address tells whether its requester is still there.
    pub(super) fn reply_queue_status(
        &self,
        actor: &Actor,
        name: &str,
    ) -> Option<Result<QueueStatus, Refusal>> {
        let vhost = &self.vhosts[actor.vhost];
        if name == REPLY_QUEUE || vhost.requesters.contains_key(name.as_bytes()) {
            return Some(Ok(QueueStatus {
                name: name.into(),
                messages: 0,
                consumers: 1,
                is_new: false,
            }));
        }
        name.starts_with(ADDRESS_PREFIX)
            .then(|| Err(Refusal::not_found(Resource::queue(&vhost.name, name))))
    }

    pub(super) fn deliver_reply(&mut self, id: ChannelId, arrival: &Arrival) {
        let reading = self
            .channels
            .get_mut(id)
            .filter(|channel| self.clients[channel.client].room > -MAX_UNREAD_BYTES);
        let Some(channel) = reading else { return };
        let Some(consumer) = channel
            .reply_consumer
            .as_ref()
            .map(|consumer| consumer.tag.clone())
        else {
            return;
        };
        channel.last_tag += 1;
        let (vhost, channel, tag) = (channel.actor.vhost, channel.at, channel.last_tag);
        if arrival.followed {
            let to = Receiver {
                channel,
                consumer: Some((*consumer).into()),
            };
            self.report(vhost, |_| EventKind::Replied {
                message: arrival.message.id(),
                to,
                delivery_tag: tag,
            });
        }
        self.notify_delivery(
            id,
            consumer,
            Handed {
                tag,
                redelivered: false,
                message: arrival.message.clone(),
            },
        );
    }
}
