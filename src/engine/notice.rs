//! What the engine has to tell clients, beyond the answers to their own requests.

use std::rc::Rc;

use super::ids::{ChannelRef, ConnectionId};
use super::message::Message;
use super::refusal::Refusal;
use crate::store::Ticket;

#[derive(Clone, Debug)]
pub(crate) enum Notice {
    Deliver {
        to: ChannelRef,
        consumer: Rc<str>,
        tag: u64,
        redelivered: bool,
        message: Message,
    },
    Return {
        to: ChannelRef,
        message: Message,
    },
    Confirm {
        to: ChannelRef,
        sequence: u64,
        multiple: bool,
        ack: bool,
    },
    /// The consumer's queue was deleted.
    Cancelled {
        to: ChannelRef,
        consumer: Rc<str>,
    },
    /// Nothing more goes out on the connection before this sync.
    Hold {
        connection: ConnectionId,
        until: Ticket,
    },
    /// The engine has closed the channel.
    ChannelClosed {
        channel: ChannelRef,
        refusal: Refusal,
    },
    ConnectionClosed {
        connection: ConnectionId,
        refusal: Refusal,
    },
}

impl Notice {
    pub fn is_for(&self, id: ConnectionId) -> bool {
        match self {
            Self::Deliver { to, .. }
            | Self::Return { to, .. }
            | Self::Confirm { to, .. }
            | Self::Cancelled { to, .. } => to.connection == id,
            Self::Hold { connection, .. } => *connection == id,
            Self::ChannelClosed { .. } | Self::ConnectionClosed { .. } => false,
        }
    }
}
