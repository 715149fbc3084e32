//! The codes that close a channel or a connection, or return a message.

macro_rules! reply_codes {
    ($($variant:ident = $number:literal $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum ReplyCode {
            $($variant = $number,)*
        }

        impl ReplyCode {
            /// The word that starts a reply text, such as `NOT_FOUND`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

reply_codes! {
    Success = 200 "REPLY_SUCCESS",
    NoRoute = 312 "NO_ROUTE",
    ConnectionForced = 320 "CONNECTION_FORCED",
    AccessRefused = 403 "ACCESS_REFUSED",
    NotFound = 404 "NOT_FOUND",
    ResourceLocked = 405 "RESOURCE_LOCKED",
    PreconditionFailed = 406 "PRECONDITION_FAILED",
    FrameError = 501 "FRAME_ERROR",
    CommandInvalid = 503 "COMMAND_INVALID",
    ChannelError = 504 "CHANNEL_ERROR",
    UnexpectedFrame = 505 "UNEXPECTED_FRAME",
    NotAllowed = 530 "NOT_ALLOWED",
    NotImplemented = 540 "NOT_IMPLEMENTED",
    InternalError = 541 "INTERNAL_ERROR",
}

impl ReplyCode {
    pub fn number(self) -> u16 {
        self as u16
    }

    /// The 4xx codes close one channel; the others close the whole connection.
    pub(crate) fn closes_connection(self) -> bool {
        !(400..500).contains(&self.number())
    }
}
