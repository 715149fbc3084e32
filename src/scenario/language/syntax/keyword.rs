//! The words that stand for the values of the tree's small enums.

use super::{Closes, Counter, Kind, List, State, Verdict};

/// A small enum whose every value is one keyword, for the parser and the printer alike.
pub(in crate::scenario::language) trait Keyword:
    Copy + PartialEq + 'static
{
    const WORDS: &'static [(&'static str, Self)];

    fn word(self) -> &'static str {
        Self::WORDS
            .iter()
            .find(|(_, value)| *value == self)
            .map_or("", |(word, _)| word)
    }
}

macro_rules! keywords {
    ($($name:ident { $($word:literal => $value:expr),* })*) => {$(
        impl Keyword for $name {
            const WORDS: &'static [(&'static str, Self)] = &[$(($word, $value)),*];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }
    )*};
}

keywords! {
    Kind { "queue" => Self::Queue, "exchange" => Self::Exchange, "policy" => Self::Policy,
        "user" => Self::User, "vhost" => Self::Vhost }
    Verdict { "ack" => Self::Ack, "nack" => Self::Nack, "reject" => Self::Reject }
    List { "holds" => Self::Holds, "got" => Self::Got, "done" => Self::Done,
        "confirmed" => Self::Confirmed, "nacked" => Self::Nacked, "returned" => Self::Returned }
    Counter { "ready" => Self::Ready, "consumers" => Self::Consumers, "sent" => Self::Sent,
        "unacked" => Self::Unacked, "got" => Self::Of(List::Got), "done" => Self::Of(List::Done),
        "confirmed" => Self::Of(List::Confirmed), "nacked" => Self::Of(List::Nacked),
        "returned" => Self::Of(List::Returned), "lost" => Self::Lost, "repeated" => Self::Repeated }
    State { "connected" => Self::Connected, "disconnected" => Self::Disconnected,
        "cancelled" => Self::Cancelled }
    Closes { "channel" => Self::Channel, "connection" => Self::Connection }
}
