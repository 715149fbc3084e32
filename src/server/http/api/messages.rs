//! Publishing and getting messages.

use axum::body::Body;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::body::MAX_BODY_BYTES;
use super::{Answer, Ask, Error, Fields, exchange_named, json};
use crate::analysis::definitions::Item;
use crate::analysis::definitions::json::AsJson;
use crate::engine::{FetchMode, Fetched, Refusal};
use crate::wire::{self, Properties, RawTable, ReplyCode, Table};

/// One get holds the broker's thread until it is done.
const MAX_GET_COUNT: usize = 10_000;

fn number<T: std::str::FromStr>(fields: &mut Item, key: &str) -> Result<Option<T>, String> {
    let parse = |text: String| {
        text.parse()
            .map_err(|_| format!("\"{key}\" is out of range"))
    };
    fields.text(key)?.map(parse).transpose()
}

fn encode_properties(table: Table) -> Result<Vec<u8>, String> {
    let mut given = Item::new(wire::Value::Table(table.clone()))?;
    let text = |key| match table.get(key).map(|value| (value, value.as_bytes())) {
        None | Some((wire::Value::Void, _)) => Ok(None),
        Some((_, Some(bytes))) if bytes.len() <= 255 => Ok(Some(bytes)),
        Some(_) => Err(format!("\"{key}\" should be text of at most 255 bytes")),
    };
    let headers = given.has("headers").then(|| given.table("headers"));
    let headers = headers.transpose()?.map(|headers| headers.to_bytes());
    let headers = headers.as_deref().map(RawTable::parse).transpose();
    let properties = Properties {
        content_type: text("content_type")?,
        content_encoding: text("content_encoding")?,
        headers: headers.map_err(|error| error.to_string())?,
        delivery_mode: number(&mut given, "delivery_mode")?,
        priority: number(&mut given, "priority")?,
        correlation_id: text("correlation_id")?,
        reply_to: text("reply_to")?,
        expiration: text("expiration")?,
        message_id: text("message_id")?,
        timestamp: number(&mut given, "timestamp")?,
        r#type: text("type")?,
        user_id: text("user_id")?,
        app_id: text("app_id")?,
        cluster_id: text("cluster_id")?,
    };
    Some(properties.to_bytes())
        .filter(|bytes| bytes.len() <= wire::MAX_PROPERTIES_BYTES)
        .ok_or_else(|| "the properties are larger than 128 KiB".into())
}

/// Only the payload may be large: anything else would take many times its size once it is parsed.
fn check_envelope(body: &[u8]) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        #[serde(borrow)]
        payload: &'a RawValue,
    }
    let has_room = |it: Envelope<'_>| {
        let payload = it.payload.get();
        payload.starts_with('"') && body.len() - payload.len() <= MAX_BODY_BYTES
    };
    if body.len() <= MAX_BODY_BYTES || serde_json::from_slice(body).is_ok_and(has_room) {
        return Ok(());
    }
    Err(Error::too_large(format!(
        "the body must be JSON, and at most {} MiB besides its \"payload\"",
        MAX_BODY_BYTES >> 20
    )))
}

pub(super) async fn publish(ask: Ask, body: Body) -> Answer {
    let (body, _turn) = ask.api.read_large(body).await?;
    check_envelope(&body)?;
    let mut fields = Fields::parse(&body)?;
    drop(body);
    let (key, payload) = (fields.required("routing_key")?, fields.required("payload")?);
    let properties = encode_properties(fields.table("properties")?)?;
    let payload = match fields.required("payload_encoding")?.as_str() {
        "string" => payload.into_bytes(),
        "base64" => STANDARD
            .decode(payload)
            .map_err(|_| "the payload is not base64".to_owned())?,
        _ => {
            return Err(Error::bad_request(
                "\"payload_encoding\" is string or base64",
            ));
        }
    };
    if let Some(alarm) = ask.api.poll(|broker, _| Some(broker.alarm())).await? {
        return Err(Error::unavailable(format!(
            "publishers are blocked: {alarm}"
        )));
    }
    let routed = ask.call(move |ask, engine| {
        let (actor, exchange) = (ask.actor(engine)?, exchange_named(ask.name()));
        ask.must_see(engine, ask.name())
            .map_err(|error| error.reason)?;
        let properties = Properties::decode(&properties).map_err(Error::bad_request)?;
        let routed = engine.publish_as(&actor, &exchange, &key, &properties, &payload);
        Ok((routed.map_err(refused_publish)?, engine.take_receipt()))
    });
    let (routed, receipt) = routed.await?;
    if let Some(receipt) = receipt {
        let outcome = ask.api.poll(move |broker, _| match receipt.get()? {
            Ok(ticket) => broker.engine().is_synced(*ticket).then_some(Ok(())),
            Err(refusal) => Some(Err(refusal.clone())),
        });
        outcome.await?.map_err(refused_publish)?;
    }
    ask.show(json!({ "routed": routed }))
}

/// RabbitMQ passes on whatever closed its channel as a bad request.
fn refused_publish(refusal: Refusal) -> Error {
    match refusal.code {
        ReplyCode::NotFound => Error::missing("exchange_not_found"),
        code => Error::bad_request(format!("{} {refusal}", code.number())),
    }
}

pub(super) async fn get(ask: Ask, Fields(mut fields): Fields) -> Answer {
    let mode = match fields.required("ackmode")?.as_str() {
        "ack_requeue_true" | "reject_requeue_true" => FetchMode::Requeue,
        "ack_requeue_false" => FetchMode::Ack,
        "reject_requeue_false" => FetchMode::Reject,
        other => {
            return Err(Error::bad_request(format!(
                "Invalid ackmode value: {other}. Valid values are: ack_requeue_true, \
                 ack_requeue_false, reject_requeue_true, reject_requeue_false"
            )));
        }
    };
    let always_base64 = match fields.required("encoding")?.as_str() {
        "auto" => false,
        "base64" => true,
        _ => return Err(Error::bad_request("\"encoding\" is auto or base64")),
    };
    let count: usize = number(&mut fields, "count")?.ok_or("it has no \"count\"".to_owned())?;
    if count > MAX_GET_COUNT {
        return Err(Error::bad_request(format!(
            "\"count\" is at most {MAX_GET_COUNT}"
        )));
    }
    let most = number(&mut fields, "truncate")?.unwrap_or(usize::MAX);
    let (asker, mut fetch) = (ask.clone(), None);
    let fetched = ask.api.retry(move |engine| {
        let fetch = match &mut fetch {
            Some(started) => started,
            None => {
                let actor = asker.actor(engine)?;
                fetch.insert(engine.start_fetch(&actor, asker.name(), count, most, mode))
            }
        };
        Ok(engine.get_as(fetch))
    });
    // Not a listing: a page or a filter would drop messages that have been acked.
    let messages = fetched.await?.into_iter();
    Ok(json(&Vec::from_iter(
        messages.map(|it| message(&it, always_base64)),
    )))
}

fn message(fetched: &Fetched, always_base64: bool) -> Value {
    let message = &fetched.message;
    let (payload, encoding) = match std::str::from_utf8(&message.body) {
        Ok(text) if !always_base64 => (text.into(), "string"),
        _ => (STANDARD.encode(&message.body), "base64"),
    };
    let properties: Table = message.properties().fields().into_iter().collect();
    json!({
        "exchange": message.exchange,
        "routing_key": message.routing_key,
        "redelivered": fetched.redelivered,
        "message_count": fetched.remaining,
        // Erlang writes an empty object as an empty list, and clients have come to expect it.
        "properties": if properties.is_empty() { json!([]) } else { json!(AsJson(&properties)) },
        "payload": payload,
        "payload_bytes": message.body_size,
        "payload_encoding": encoding,
    })
}
