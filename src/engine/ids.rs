//! Names, ids and time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A name that is cheap to copy into events.
pub type Name = Arc<str>;

/// Milliseconds: a duration, or a moment on the caller's monotonic clock.
pub type Millis = u64;

/// The time, as the caller reads it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// Never runs backwards. Timers, events and views use this clock.
    pub monotonic: Millis,
    /// Since 1970. Used for `x-death` and for deadlines that outlive a restart.
    pub wall: Millis,
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);
    )*};
}

ids! {
    /// A message's identity, kept through fan-out, requeueing, dead-lettering and restarts.
    MessageId;
    /// Tells apart the copies in one queue, where one message may stand twice.
    Place;
    /// Never reused while the broker runs.
    ConnectionId;
}

/// A channel, as its client numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ChannelRef {
    pub connection: ConnectionId,
    pub number: u16,
}
