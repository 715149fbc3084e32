//! A message is one run of bytes, the same in memory and in the log: a short header, then its
//! exchange, routing key, properties, hidden keys and body.

use super::ids::MessageId;
use super::view::MessageView;
use crate::store::Payload;
use crate::wire::{Properties, RawTable, Table, Value};

const ID: usize = 0;
const PROPERTIES_LEN: usize = 8;
const HIDDEN_LEN: usize = 12;
const EXCHANGE_LEN: usize = 16;
const KEY_LEN: usize = 17;
/// Zero until it has died; then one more than its failed deliveries.
const PAST: usize = 18;
const HEADER_LEN: usize = 19;

#[derive(Clone, Copy)]
pub(crate) struct Parts<'a> {
    pub exchange: &'a [u8],
    pub routing_key: &'a [u8],
    pub properties: &'a [u8],
    /// A table of the `CC` and `BCC` keys that still take part in routing; mostly empty.
    pub hidden: &'a [u8],
    pub body: &'a [u8],
    /// Its `x-death` header is the broker's own. What a client sends under that name is not believed.
    pub has_died: bool,
    /// How often it was rejected, or held by a channel that closed, in the quorum queues it died in.
    pub failures: u8,
}

impl<'a> Parts<'a> {
    #[inline]
    fn of(bytes: &'a [u8]) -> Self {
        let (header, rest) = bytes
            .split_first_chunk::<HEADER_LEN>()
            .expect("a message starts with its header");
        let len = |at: usize| {
            u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]])
                as usize
        };
        let (exchange, rest) = rest.split_at(header[EXCHANGE_LEN].into());
        let (routing_key, rest) = rest.split_at(header[KEY_LEN].into());
        let (properties, rest) = rest.split_at(len(PROPERTIES_LEN));
        let (hidden, body) = rest.split_at(len(HIDDEN_LEN));
        Self {
            exchange,
            routing_key,
            properties,
            hidden,
            body,
            has_died: header[PAST] > 0,
            failures: header[PAST].saturating_sub(1),
        }
    }

    pub fn decoded_properties(&self) -> Properties<'a> {
        Properties::decode(self.properties).expect("properties are checked when they are published")
    }

    /// The keys that came in the header of this name.
    pub fn extra_keys(&self, header: &str) -> Vec<Vec<u8>> {
        let Some(Value::Array(items)) =
            RawTable::parse(self.hidden).unwrap_or_default().get(header)
        else {
            return Vec::new();
        };
        items
            .iter()
            .filter_map(Value::as_bytes)
            .map(Vec::from)
            .collect()
    }

    pub fn headers(&self) -> Table {
        self.decoded_properties()
            .headers
            .unwrap_or_default()
            .to_table()
    }
}

/// A message that is still arriving. Its buffer serves one message after another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Draft(Vec<u8>);

impl Draft {
    /// Both names are at most 255 bytes.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub fn start(&mut self, exchange: &[u8], routing_key: &[u8]) {
        let mut header = [0; HEADER_LEN];
        (header[EXCHANGE_LEN], header[KEY_LEN]) = (exchange.len() as u8, routing_key.len() as u8);
        self.0.clear();
        self.0.extend_from_slice(&header);
        self.0.extend_from_slice(exchange);
        self.0.extend_from_slice(routing_key);
    }

    #[inline]
    fn add_part(&mut self, len_at: usize, bytes: &[u8]) {
        self.0[len_at..len_at + 4].copy_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.0.extend_from_slice(bytes);
    }

    #[inline]
    pub fn add_properties(&mut self, properties: &[u8]) {
        self.add_part(PROPERTIES_LEN, properties);
    }

    #[inline]
    pub fn add_body(&mut self, piece: &[u8]) {
        self.0.extend_from_slice(piece);
    }

    pub fn fill(&mut self, parts: Parts<'_>) {
        self.start(parts.exchange, parts.routing_key);
        self.0[PAST] = parts.failures.saturating_add(parts.has_died.into());
        self.add_properties(parts.properties);
        if !parts.hidden.is_empty() {
            self.add_part(HIDDEN_LEN, parts.hidden);
        }
        self.add_body(parts.body);
    }

    #[inline]
    pub fn parts(&self) -> Parts<'_> {
        Parts::of(&self.0)
    }

    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub(super) fn finish(&mut self, id: MessageId) -> Message {
        self.0[ID..ID + 8].copy_from_slice(&id.0.to_le_bytes());
        let message = Message(self.0.as_slice().into());
        if self.0.capacity() > 4 << 20 {
            self.0 = Vec::new();
        }
        message
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Message(pub(super) Payload);

impl Message {
    pub(super) fn id_of(payload: &[u8]) -> MessageId {
        MessageId(u64::from_le_bytes(
            *payload.first_chunk().expect("a message starts with its id"),
        ))
    }

    pub fn id(&self) -> MessageId {
        Self::id_of(&self.0)
    }

    #[inline]
    pub fn parts(&self) -> Parts<'_> {
        Parts::of(&self.0)
    }

    /// Copying it to a client's output takes as long as so many deliveries of a small one.
    #[inline]
    pub(super) fn sending_work(&self) -> usize {
        self.0.len() / 2048
    }

    #[inline]
    pub(super) fn has_died(&self) -> bool {
        self.0[PAST] > 0
    }

    pub(super) fn view(&self, body_bytes: usize) -> MessageView {
        let parts = self.parts();
        MessageView {
            id: self.id(),
            exchange: String::from_utf8_lossy(parts.exchange).into(),
            routing_key: String::from_utf8_lossy(parts.routing_key).into(),
            encoded_properties: parts.properties.into(),
            body: parts.body[..parts.body.len().min(body_bytes)].into(),
            body_size: parts.body.len() as u64,
        }
    }

    /// The same message with one header set.
    pub(super) fn with_header(&self, name: &str, value: Value, draft: &mut Draft) -> Self {
        let parts = self.parts();
        let mut headers = parts.headers();
        headers.set(name, value);
        draft.fill(Parts {
            properties: &with_headers(parts.decoded_properties(), &headers),
            ..parts
        });
        draft.finish(self.id())
    }
}

pub(super) fn with_headers(properties: Properties<'_>, headers: &Table) -> Vec<u8> {
    let bytes = headers.to_bytes();
    let headers = RawTable::parse(&bytes).expect("a decoded table encodes to a valid one");
    Properties {
        headers: Some(headers),
        ..properties
    }
    .to_bytes()
}
