//! A message's properties, borrowed from the bytes that carry them.

use super::reader::{Field, Reader, WireError};
use super::table::{RawTable, Value};

macro_rules! properties {
    ($($name:ident: $kind:ty = $bit:literal as $describe:expr,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct Properties<'a> {
            $(pub $name: Option<$kind>,)*
        }

        impl<'a> Properties<'a> {
            /// Reads the flags and the values that follow them.
            #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
            pub fn decode(bytes: &'a [u8]) -> Result<Self, WireError> {
                let mut reader = Reader(bytes);
                let flags: u16 = reader.read()?;
                let mut properties = Self::default();
                $(if flags & (1 << $bit) != 0 {
                    properties.$name = Some(reader.read()?);
                })*
                reader.finish()?;
                Ok(properties)
            }

            pub fn encode(&self, out: &mut Vec<u8>) {
                let flags: u16 = 0 $(| u16::from(self.$name.is_some()) << $bit)*;
                flags.write(out);
                $(if let Some(value) = &self.$name {
                    value.write(out);
                })*
            }

            /// The properties that are present, under their AMQP names.
            pub fn fields(&self) -> Vec<(&'static str, Value)> {
                let fields = [$(self.$name.map(|value| {
                    (stringify!($name).trim_start_matches("r#"), $describe(value))
                }),)*];
                fields.into_iter().flatten().collect()
            }
        }
    };
}

fn text(bytes: &[u8]) -> Value {
    Value::Text(bytes.into())
}

fn table(raw: RawTable<'_>) -> Value {
    Value::Table(raw.to_table())
}

properties! {
    content_type: &'a [u8] = 15 as text,
    content_encoding: &'a [u8] = 14 as text,
    headers: RawTable<'a> = 13 as table,
    delivery_mode: u8 = 12 as Value::U8,
    priority: u8 = 11 as Value::U8,
    correlation_id: &'a [u8] = 10 as text,
    reply_to: &'a [u8] = 9 as text,
    expiration: &'a [u8] = 8 as text,
    message_id: &'a [u8] = 7 as text,
    timestamp: u64 = 6 as Value::Timestamp,
    r#type: &'a [u8] = 5 as text,
    user_id: &'a [u8] = 4 as text,
    app_id: &'a [u8] = 3 as text,
    cluster_id: &'a [u8] = 2 as text,
}

impl Properties<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }

    pub fn is_persistent(&self) -> bool {
        self.delivery_mode == Some(2)
    }
}
