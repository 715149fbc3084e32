//! AMQP 0-9-1 frames, methods and field tables. Knows nothing of brokers.

mod frame;
mod method;
mod properties;
mod reader;
mod reply_code;
mod table;

pub(crate) use frame::{BASIC_CLASS, FRAME_MAX, MAX_PROPERTIES_BYTES, write_heartbeat};
pub use frame::{ContentHeader, FRAME_OVERHEAD, Frame, FrameKind, PROTOCOL_HEADER, write_content};
pub use method::Method;
pub use properties::Properties;
pub use reader::WireError;
pub use reply_code::ReplyCode;
pub(crate) use table::TableWriter;
pub use table::{MAX_NESTING, RawTable, Table, Value};
