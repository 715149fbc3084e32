//! Every method, from one table.

use super::frame::{FrameKind, write_frame};
use super::reader::{Field, Reader, WireError};
use super::table::{Table, Value};

/// How a field is shown to people.
trait Describe {
    fn describe(&self) -> Value;
}

macro_rules! describe {
    ($($kind:ty => |$field:ident| $value:expr,)*) => {$(
        impl Describe for $kind {
            fn describe(&self) -> Value {
                let $field = self;
                $value
            }
        }
    )*};
}

describe! {
    u8 => |number| Value::U8(*number),
    u16 => |number| Value::U16(*number),
    u32 => |number| Value::U32(*number),
    u64 => |number| Value::I64(*number as i64),
    &str => |text| Value::from(*text),
    &[u8] => |bytes| Value::Text(bytes.to_vec()),
    Vec<u8> => |bytes| Value::Text(bytes.clone()),
    Table => |table| Value::Table(table.clone()),
}

/// A row is: variant, name, ids, then `skip(T)` for a reserved field, `(fields)`, `[bits]` and
/// `{fields after the bits}`, each in wire order.
macro_rules! methods {
    ($($variant:ident $name:literal $class:literal / $method:literal
        $(skip($reserved:ty))?
        $(($($field:ident: $kind:ty),*))?
        $([$($bit:ident),*])?
        $({$($late:ident: $late_kind:ty),*})?;)*
    ) => {
        /// Names are `&str`. What travels with a message is `&[u8]`: RabbitMQ does not check
        /// that it is text. A short string longer than 255 bytes is cut when written.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Method<'a> {
            $($variant {
                $($($field: $kind,)*)?
                $($($bit: bool,)*)?
                $($($late: $late_kind,)*)?
            },)*
        }

        impl<'a> Method<'a> {
            /// Decodes the payload of a method frame. The page is too short of room for its copies.
            #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
            pub fn decode(payload: &'a [u8]) -> Result<Self, WireError> {
                let mut reader = Reader(payload);
                match (reader.read::<u16>()?, reader.read::<u16>()?) {
                    $(($class, $method) => {
                        $(reader.read::<$reserved>()?;)?
                        $($(let $field = reader.read()?;)*)?
                        $(let [$($bit),*] = unpack_bits(reader.read()?);)?
                        $($(let $late = reader.read()?;)*)?
                        reader.finish()?;
                        Ok(Self::$variant { $($($field,)*)? $($($bit,)*)? $($($late,)*)? })
                    })*
                    (class_id, method_id) => Err(WireError::UnknownMethod { class_id, method_id }),
                }
            }

            /// Appends the whole frame.
            pub fn write(&self, channel: u16, out: &mut Vec<u8>) {
                self.write_inline(channel, out);
            }

            /// For the few callers on a message's path, where the variant is known and the
            /// rest of the table compiles away.
            #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
            pub(crate) fn write_inline(&self, channel: u16, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant { $($($field,)*)? $($($bit,)*)? $($($late,)*)? } => {
                        write_frame(out, FrameKind::Method, channel,
                            #[cfg_attr(not(target_arch = "wasm32"), inline(always))] |out| {
                            out.extend_from_slice(&[0, $class, 0, $method]);
                            $(<$reserved>::default().write(out);)?
                            $($($field.write(out);)*)?
                            $(out.push(pack_bits([$(*$bit),*]));)?
                            $($($late.write(out);)*)?
                        })
                    })*
                }
            }

            /// Such as `basic.publish`.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                }
            }

            /// The class id and the method id.
            #[inline]
            pub fn ids(&self) -> (u16, u16) {
                match self {
                    $(Self::$variant { .. } => ($class, $method),)*
                }
            }

            /// The fields under their names, in wire order, for showing to people.
            pub fn fields(&self) -> Vec<(&'static str, Value)> {
                match self {
                    $(Self::$variant { $($($field,)*)? $($($bit,)*)? $($($late,)*)? } => vec![
                        $($((stringify!($field), $field.describe()),)*)?
                        $($((stringify!($bit), Value::Bool(*$bit)),)*)?
                        $($((stringify!($late), $late.describe()),)*)?
                    ],)*
                }
            }
        }
    };
}

#[inline]
fn unpack_bits<const N: usize>(byte: u8) -> [bool; N] {
    std::array::from_fn(|index| byte >> index & 1 == 1)
}

#[inline]
fn pack_bits<const N: usize>(bits: [bool; N]) -> u8 {
    bits.iter()
        .rev()
        .fold(0, |byte, &bit| byte << 1 | u8::from(bit))
}

methods! {
    ConnectionStart "connection.start" 10/10 (version_major: u8, version_minor: u8,
        server_properties: Table, mechanisms: Vec<u8>, locales: Vec<u8>);
    ConnectionStartOk "connection.start-ok" 10/11
        (client_properties: Table, mechanism: &'a str, response: Vec<u8>, locale: &'a str);
    ConnectionSecure "connection.secure" 10/20 (challenge: Vec<u8>);
    ConnectionSecureOk "connection.secure-ok" 10/21 (response: Vec<u8>);
    ConnectionTune "connection.tune" 10/30 (channel_max: u16, frame_max: u32, heartbeat: u16);
    ConnectionTuneOk "connection.tune-ok" 10/31 (channel_max: u16, frame_max: u32, heartbeat: u16);
    ConnectionOpen "connection.open" 10/40 (vhost: &'a str, capabilities: &'a str) [insist];
    ConnectionOpenOk "connection.open-ok" 10/41 skip(&str);
    ConnectionClose "connection.close" 10/50
        (reply_code: u16, reply_text: &'a str, class_id: u16, method_id: u16);
    ConnectionCloseOk "connection.close-ok" 10/51;
    ConnectionBlocked "connection.blocked" 10/60 (reason: &'a str);
    ConnectionUnblocked "connection.unblocked" 10/61;
    ConnectionUpdateSecret "connection.update-secret" 10/70 (new_secret: Vec<u8>, reason: &'a str);
    ConnectionUpdateSecretOk "connection.update-secret-ok" 10/71;

    ChannelOpen "channel.open" 20/10 skip(&str);
    ChannelOpenOk "channel.open-ok" 20/11 skip(Vec<u8>);
    ChannelFlow "channel.flow" 20/20 [active];
    ChannelFlowOk "channel.flow-ok" 20/21 [active];
    ChannelClose "channel.close" 20/40
        (reply_code: u16, reply_text: &'a str, class_id: u16, method_id: u16);
    ChannelCloseOk "channel.close-ok" 20/41;

    AccessRequest "access.request" 30/10 (realm: &'a str) [exclusive, passive, active, write, read];
    AccessRequestOk "access.request-ok" 30/11 (ticket: u16);

    ExchangeDeclare "exchange.declare" 40/10 skip(u16) (exchange: &'a str, kind: &'a str)
        [passive, durable, auto_delete, internal, no_wait] {arguments: Table};
    ExchangeDeclareOk "exchange.declare-ok" 40/11;
    ExchangeDelete "exchange.delete" 40/20 skip(u16) (exchange: &'a str) [if_unused, no_wait];
    ExchangeDeleteOk "exchange.delete-ok" 40/21;
    ExchangeBind "exchange.bind" 40/30 skip(u16)
        (destination: &'a str, source: &'a str, routing_key: &'a str) [no_wait] {arguments: Table};
    ExchangeBindOk "exchange.bind-ok" 40/31;
    ExchangeUnbind "exchange.unbind" 40/40 skip(u16)
        (destination: &'a str, source: &'a str, routing_key: &'a str) [no_wait] {arguments: Table};
    ExchangeUnbindOk "exchange.unbind-ok" 40/51;

    QueueDeclare "queue.declare" 50/10 skip(u16) (queue: &'a str)
        [passive, durable, exclusive, auto_delete, no_wait] {arguments: Table};
    QueueDeclareOk "queue.declare-ok" 50/11
        (queue: &'a str, message_count: u32, consumer_count: u32);
    QueueBind "queue.bind" 50/20 skip(u16)
        (queue: &'a str, exchange: &'a str, routing_key: &'a str) [no_wait] {arguments: Table};
    QueueBindOk "queue.bind-ok" 50/21;
    QueuePurge "queue.purge" 50/30 skip(u16) (queue: &'a str) [no_wait];
    QueuePurgeOk "queue.purge-ok" 50/31 (message_count: u32);
    QueueDelete "queue.delete" 50/40 skip(u16) (queue: &'a str) [if_unused, if_empty, no_wait];
    QueueDeleteOk "queue.delete-ok" 50/41 (message_count: u32);
    QueueUnbind "queue.unbind" 50/50 skip(u16)
        (queue: &'a str, exchange: &'a str, routing_key: &'a str, arguments: Table);
    QueueUnbindOk "queue.unbind-ok" 50/51;

    BasicQos "basic.qos" 60/10 (prefetch_size: u32, prefetch_count: u16) [global];
    BasicQosOk "basic.qos-ok" 60/11;
    BasicConsume "basic.consume" 60/20 skip(u16) (queue: &'a str, consumer_tag: &'a str)
        [no_local, no_ack, exclusive, no_wait] {arguments: Table};
    BasicConsumeOk "basic.consume-ok" 60/21 (consumer_tag: &'a str);
    BasicCancel "basic.cancel" 60/30 (consumer_tag: &'a str) [no_wait];
    BasicCancelOk "basic.cancel-ok" 60/31 (consumer_tag: &'a str);
    BasicPublish "basic.publish" 60/40 skip(u16)
        (exchange: &'a [u8], routing_key: &'a [u8]) [mandatory, immediate];
    BasicReturn "basic.return" 60/50
        (reply_code: u16, reply_text: &'a str, exchange: &'a [u8], routing_key: &'a [u8]);
    BasicDeliver "basic.deliver" 60/60 (consumer_tag: &'a [u8], delivery_tag: u64) [redelivered]
        {exchange: &'a [u8], routing_key: &'a [u8]};
    BasicGet "basic.get" 60/70 skip(u16) (queue: &'a str) [no_ack];
    BasicGetOk "basic.get-ok" 60/71 (delivery_tag: u64) [redelivered]
        {exchange: &'a [u8], routing_key: &'a [u8], message_count: u32};
    BasicGetEmpty "basic.get-empty" 60/72 skip(&str);
    BasicAck "basic.ack" 60/80 (delivery_tag: u64) [multiple];
    BasicReject "basic.reject" 60/90 (delivery_tag: u64) [requeue];
    BasicRecoverAsync "basic.recover-async" 60/100 [requeue];
    BasicRecover "basic.recover" 60/110 [requeue];
    BasicRecoverOk "basic.recover-ok" 60/111;
    BasicNack "basic.nack" 60/120 (delivery_tag: u64) [multiple, requeue];

    ConfirmSelect "confirm.select" 85/10 [no_wait];
    ConfirmSelectOk "confirm.select-ok" 85/11;

    TxSelect "tx.select" 90/10;
    TxSelectOk "tx.select-ok" 90/11;
    TxCommit "tx.commit" 90/20;
    TxCommitOk "tx.commit-ok" 90/21;
    TxRollback "tx.rollback" 90/30;
    TxRollbackOk "tx.rollback-ok" 90/31;
}

impl Method<'_> {
    /// Whether a header frame and body frames follow.
    pub fn has_content(&self) -> bool {
        matches!(
            self,
            Self::BasicPublish { .. }
                | Self::BasicReturn { .. }
                | Self::BasicDeliver { .. }
                | Self::BasicGetOk { .. }
        )
    }
}
