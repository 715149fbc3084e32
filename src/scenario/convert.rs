//! Between the language's values and those of the wire and the engine.

use super::entry::{FrameSeen, Seen};
use super::language::{Policy, Table, Value, quote, quote_if_needed};
use crate::engine::{ApplyTo, PolicySpec};
use crate::wire::{
    self, ContentHeader, Frame, FrameKind, Method, PROTOCOL_HEADER, Properties, RawTable,
};

impl From<&Value> for wire::Value {
    fn from(value: &Value) -> Self {
        match value {
            Value::Void => Self::Void,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Integer(number) => Self::I64(*number),
            Value::Duration(ms) => Self::I64(ms.cast_signed()),
            Value::Float(number) => Self::F64(*number),
            Value::Text(text) => text.as_str().into(),
            Value::List(values) => Self::Array(values.iter().map(Self::from).collect()),
            Value::Table(table) => Self::Table(table.into()),
        }
    }
}

impl From<&Table> for wire::Table {
    fn from(table: &Table) -> Self {
        table
            .0
            .iter()
            .map(|(name, value)| (name, value.into()))
            .collect()
    }
}

impl From<&wire::Value> for Value {
    fn from(value: &wire::Value) -> Self {
        match value {
            wire::Value::Void => Self::Void,
            wire::Value::Bool(flag) => Self::Bool(*flag),
            wire::Value::F32(number) => Self::Float(f64::from(*number)),
            wire::Value::F64(number) => Self::Float(*number),
            wire::Value::Timestamp(seconds) => Self::Integer(seconds.cast_signed()),
            wire::Value::Array(values) => Self::List(values.iter().map(Self::from).collect()),
            wire::Value::Table(table) => Self::Table(table.into()),
            other => other
                .as_integer()
                .map_or_else(|| Self::Text(other.to_string()), Self::Integer),
        }
    }
}

impl From<&wire::Table> for Table {
    fn from(table: &wire::Table) -> Self {
        Self(
            table
                .iter()
                .map(|(name, value)| (name.to_owned(), value.into()))
                .collect(),
        )
    }
}

impl Policy {
    /// The policy as the engine takes it, or why it cannot be one.
    pub(crate) fn spec(&self, vhost: &str) -> Result<PolicySpec, String> {
        Ok(PolicySpec {
            vhost: vhost.to_owned(),
            name: self.name.clone(),
            pattern: self.pattern.clone(),
            apply_to: Self::target(self.apply_to.as_deref())?,
            priority: self.priority,
            definition: (&self.definition).into(),
        })
    }

    /// What this `apply-to`, or the lack of one, means.
    pub(crate) fn target(apply_to: Option<&str>) -> Result<ApplyTo, String> {
        let word = apply_to.unwrap_or("all");
        ApplyTo::from_name(&word.to_ascii_lowercase())
            .ok_or_else(|| format!("a policy cannot apply to {}", quote_if_needed(word)))
    }
}

impl Seen {
    /// Properties that cannot be decoded count as absent.
    pub(super) fn from_wire(exchange: &[u8], key: &[u8], properties: &[u8], body: &[u8]) -> Self {
        let fields = Properties::decode(properties).unwrap_or_default().fields();
        let unpadded = body
            .iter()
            .rposition(|byte| *byte != b' ')
            .map_or(0, |last| last + 1);
        Self {
            exchange: String::from_utf8_lossy(exchange).into_owned(),
            key: String::from_utf8_lossy(key).into_owned(),
            body: String::from_utf8_lossy(&body[..unpadded]).into_owned(),
            size: body.len() as u64,
            redelivered: false,
            properties: Table(
                fields
                    .iter()
                    .map(|(name, value)| (name.replace('_', "-"), value.into()))
                    .collect(),
            ),
        }
    }

    pub(super) fn padded_body(&self) -> Vec<u8> {
        let mut body = self.body.clone().into_bytes();
        body.resize(body.len().max(self.size as usize), b' ');
        body
    }
}

/// A message's properties as they travel.
pub(super) fn encode_properties(table: &Table) -> Vec<u8> {
    let text = |name| table.get(name).and_then(Value::as_text).map(str::as_bytes);
    let number = |name| table.get(name).and_then(Value::as_integer);
    let expiration = number("expiration").map(|ms| ms.to_string());
    let headers = match table.get("headers") {
        Some(Value::Table(headers)) => Some(wire::Table::from(headers).to_bytes()),
        _ => None,
    };
    Properties {
        content_type: text("content-type"),
        content_encoding: text("content-encoding"),
        headers: headers
            .as_deref()
            .and_then(|bytes| RawTable::parse(bytes).ok()),
        delivery_mode: number("delivery-mode").map(|mode| mode as u8),
        priority: number("priority").map(|priority| priority as u8),
        correlation_id: text("correlation-id"),
        reply_to: text("reply-to"),
        expiration: expiration
            .as_deref()
            .map(str::as_bytes)
            .or(text("expiration")),
        message_id: text("message-id"),
        timestamp: number("timestamp").map(i64::cast_unsigned),
        r#type: text("type"),
        user_id: text("user-id"),
        app_id: text("app-id"),
        cluster_id: None,
    }
    .to_bytes()
}

impl FrameSeen {
    /// Describes the frame at the start of `bytes`, which are not empty.
    pub(super) fn first(client: &std::rc::Rc<str>, to_broker: bool, bytes: &[u8]) -> Self {
        let (channel, length, (name, detail)) = match Frame::parse(bytes, usize::MAX) {
            _ if bytes.starts_with(PROTOCOL_HEADER) => (
                0,
                PROTOCOL_HEADER.len(),
                ("protocol", "AMQP 0-9-1".to_owned()),
            ),
            Ok(Some(frame)) => (
                frame.channel,
                frame.wire_len(),
                describe(frame).unwrap_or_else(|error| ("malformed", error.to_string())),
            ),
            Ok(None) => (
                0,
                bytes.len(),
                ("malformed", "an incomplete frame".to_owned()),
            ),
            Err(error) => (0, bytes.len(), ("malformed", error.to_string())),
        };
        Self {
            client: client.clone(),
            to_broker,
            channel,
            name,
            detail,
            bytes: length,
        }
    }
}

fn describe(frame: Frame<'_>) -> Result<(&'static str, String), wire::WireError> {
    const SHOWN_BYTES: usize = 80;
    let fields = |fields: Vec<(&str, wire::Value)>| {
        Table::from(&fields.into_iter().collect::<wire::Table>()).to_string()
    };
    Ok(match frame.kind {
        FrameKind::Method => {
            let method = Method::decode(frame.payload)?;
            (method.name(), fields(method.fields()))
        }
        FrameKind::Header => {
            let header = ContentHeader::decode(frame.payload)?;
            let size = (
                "body_size",
                wire::Value::I64(header.body_size.cast_signed()),
            );
            (
                "header",
                fields([vec![size], Properties::decode(header.properties)?.fields()].concat()),
            )
        }
        FrameKind::Body => {
            let shown =
                String::from_utf8_lossy(&frame.payload[..frame.payload.len().min(SHOWN_BYTES)]);
            (
                "body",
                quote(&shown)
                    + if frame.payload.len() > SHOWN_BYTES {
                        "…"
                    } else {
                        ""
                    },
            )
        }
        FrameKind::Heartbeat => ("heartbeat", String::new()),
    })
}
