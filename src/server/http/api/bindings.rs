//! Bindings, the default exchange's implicit ones among them.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Answer, Ask, Error, Fields, deleted, exchange_named};
use crate::analysis::definitions::json::AsJson;
use crate::engine::{BindingFilter, BindingSpec, DestinationKind};
use crate::wire::Table;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-');

/// Tells apart the bindings between two ends. Only the hash of the arguments is not RabbitMQ's.
fn properties_key(spec: &BindingSpec) -> String {
    let key = utf8_percent_encode(&spec.routing_key, RESERVED).to_string();
    let key = key.replace("%20", "+");
    if spec.arguments.is_empty() {
        return if key.is_empty() { "~".into() } else { key };
    }
    let mut arguments = spec.arguments.clone();
    arguments.0.sort_by(|left, right| left.0.cmp(&right.0));
    let digest = <sha2::Sha256 as sha2::Digest>::digest(arguments.to_bytes());
    format!("{key}~{}", URL_SAFE_NO_PAD.encode(&digest[..9]))
}

fn binding(spec: &BindingSpec) -> Value {
    json!({
        "vhost": spec.vhost,
        "source": spec.source,
        "destination": spec.destination,
        "destination_type": spec.destination_kind.name(),
        "routing_key": spec.routing_key,
        "arguments": AsJson(&spec.arguments),
        "properties_key": properties_key(spec),
    })
}

async fn find(
    ask: &Ask,
    source: Option<String>,
    destination: Option<(DestinationKind, String)>,
) -> Result<Vec<BindingSpec>, Error> {
    let from_default = source.as_ref().is_none_or(String::is_empty);
    let queues = match &destination {
        None if from_default => ask.api.queues(&ask.login, ask.vhost()).await?,
        None | Some((DestinationKind::Exchange, _)) => Vec::new(),
        Some((DestinationKind::Queue, name)) => {
            let name = name.clone();
            let queue = ask.call(move |ask, engine| {
                ask.must_see(engine, &name)?;
                Ok(engine.queue_view(ask.part("vhost"), &name, 0))
            });
            queue.await?.into_iter().filter(|_| from_default).collect()
        }
    };
    let implicit = queues.into_iter().map(|queue| BindingSpec {
        vhost: queue.spec.vhost,
        source: String::new(),
        destination_kind: DestinationKind::Queue,
        destination: queue.spec.name.clone(),
        routing_key: queue.spec.name,
        arguments: Table::default(),
    });
    let vhost = ask.vhost().map(String::from);
    let filter = BindingFilter {
        vhost,
        source,
        destination,
    };
    let declared = ask.api.bindings(&ask.login, filter).await?;
    Ok(implicit.chain(declared).collect())
}

fn answer(ask: &Ask, bindings: Vec<BindingSpec>) -> Answer {
    ask.list(bindings, |it| it.destination.clone(), binding)
}

pub(super) async fn list(ask: Ask) -> Answer {
    answer(&ask, find(&ask, None, None).await?)
}

pub(super) async fn from_exchange(ask: Ask) -> Answer {
    answer(
        &ask,
        find(&ask, Some(exchange_named(ask.name())), None).await?,
    )
}

pub(super) async fn to_exchange(ask: Ask) -> Answer {
    let destination = (DestinationKind::Exchange, exchange_named(ask.name()));
    answer(&ask, find(&ask, None, Some(destination)).await?)
}

pub(super) async fn to_queue(ask: Ask) -> Answer {
    let destination = (DestinationKind::Queue, ask.name().into());
    answer(&ask, find(&ask, None, Some(destination)).await?)
}

fn ends(ask: &Ask) -> Result<(String, (DestinationKind, String)), Error> {
    let destination = match (ask.part("kind"), ask.part("destination")) {
        ("q", name) => (DestinationKind::Queue, name.into()),
        ("e", name) => (DestinationKind::Exchange, exchange_named(name)),
        _ => return Err(Error::not_found()),
    };
    Ok((exchange_named(ask.part("source")), destination))
}

async fn find_between(ask: &Ask) -> Result<Vec<BindingSpec>, Error> {
    let (source, destination) = ends(ask)?;
    find(ask, Some(source), Some(destination)).await
}

/// Clients give the key as it was listed, or the bare routing key.
async fn find_one(ask: &Ask) -> Result<BindingSpec, Error> {
    let (mut bindings, key) = (find_between(ask).await?, ask.part("key"));
    let is_bare = |it: &BindingSpec| it.arguments.is_empty() && it.routing_key == key;
    let listed = bindings.iter().position(|it| properties_key(it) == key);
    let index = listed.or_else(|| bindings.iter().position(is_bare));
    Ok(bindings.swap_remove(index.ok_or_else(Error::not_found)?))
}

pub(super) async fn between(ask: Ask) -> Answer {
    answer(&ask, find_between(&ask).await?)
}

pub(super) async fn show(ask: Ask) -> Answer {
    ask.show(binding(&find_one(&ask).await?))
}

pub(super) async fn create(ask: Ask, Fields(mut fields): Fields) -> Answer {
    let (source, (destination_kind, destination)) = ends(&ask)?;
    let spec = BindingSpec {
        vhost: ask.part("vhost").into(),
        source,
        destination_kind,
        destination,
        routing_key: fields.text("routing_key")?.unwrap_or_default(),
        arguments: fields.table("arguments")?,
    };
    const IN_PATH: &AsciiSet = &RESERVED.remove(b'~');
    let location = [&spec.destination, &properties_key(&spec)]
        .map(|part| utf8_percent_encode(part, IN_PATH).to_string())
        .join("/");
    ask.call(|ask, engine| Ok(engine.bind(&ask.actor(engine)?, spec)?))
        .await?;
    Ok((StatusCode::CREATED, [(header::LOCATION, location)]).into_response())
}

pub(super) async fn delete(ask: Ask) -> Answer {
    let spec = find_one(&ask).await?;
    let unbind = ask.call(|ask, engine| Ok(engine.unbind(&ask.actor(engine)?, spec)?));
    deleted(unbind.await?)
}
