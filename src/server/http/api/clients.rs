//! Connections, channels and consumers.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{Answer, Ask, Error, Login, Role, deleted};
use crate::analysis::definitions::json::AsJson;
use crate::engine::{
    ChannelView, ConnectionId, ConnectionView, ConsumerView, Hold, Peer, QueueView,
};
use crate::wire;

fn connection_name(view: &ConnectionView) -> String {
    format!("{} -> {}", view.client.peer.remote, view.client.peer.local)
}

fn channel_name(view: &ConnectionView, number: u16) -> String {
    format!("{} ({number})", connection_name(view))
}

fn host_and_port(address: &str) -> (Option<String>, Option<u16>) {
    let address = address.parse::<SocketAddr>().ok();
    address.map(|it| (it.ip().to_string(), it.port())).unzip()
}

pub(super) fn connection_details(view: &ConnectionView) -> Value {
    let (host, port) = host_and_port(&view.client.peer.remote);
    json!({ "name": connection_name(view), "peer_host": host, "peer_port": port })
}

fn connection(ask: &Ask, view: &ConnectionView, is_blocked: bool) -> Value {
    let client = &view.client;
    let (peer_host, peer_port) = host_and_port(&client.peer.remote);
    let (host, port) = host_and_port(&client.peer.local);
    let mut fields = json!({
        "name": connection_name(view),
        "node": ask.api.node.name,
        "vhost": view.vhost,
        "user": view.user,
        "type": "network",
        "protocol": "AMQP 0-9-1",
        "state": if is_blocked { "blocked" } else { "running" },
        "host": host,
        "port": port,
        "peer_host": peer_host,
        "peer_port": peer_port,
        "ssl": client.peer.tls,
        "auth_mechanism": client.mechanism,
        "channels": view.channels.len(),
        "channel_max": client.channel_max,
        "frame_max": client.frame_max,
        "timeout": client.heartbeat_seconds,
        "connected_at": view.connected_at,
        "client_properties": AsJson(&client.properties),
    });
    if let Some(name) = client
        .properties
        .get("connection_name")
        .and_then(wire::Value::as_str)
    {
        fields["user_provided_name"] = name.into();
    }
    fields
}

fn channel(ask: &Ask, owner: &ConnectionView, view: &ChannelView) -> Value {
    json!({
        "name": channel_name(owner, view.number),
        "number": view.number,
        "node": ask.api.node.name,
        "vhost": owner.vhost,
        "user": owner.user,
        "state": "running",
        "connection_details": connection_details(owner),
        "confirm": view.confirms,
        "transactional": view.transactional,
        "consumer_count": view.consumers,
        "prefetch_count": view.prefetch,
        "global_prefetch_count": view.shared_prefetch,
        "messages_unacknowledged": view.unacked,
        "messages_unconfirmed": view.unconfirmed,
        "messages_uncommitted": view.uncommitted_publishes,
        "acks_uncommitted": view.uncommitted_settlements,
    })
}

pub(super) struct Consumer<'a> {
    queue: &'a QueueView,
    view: &'a ConsumerView,
    owner: &'a ConnectionView,
}

pub(super) fn consumer(ask: &Ask, Consumer { queue, view, owner }: &Consumer<'_>) -> Value {
    let (peer_host, peer_port) = host_and_port(&owner.client.peer.remote);
    let is_active = view.hold != Some(Hold::Standby);
    json!({
        "consumer_tag": view.tag,
        "queue": { "vhost": queue.spec.vhost, "name": queue.spec.name },
        "channel_details": {
            "name": channel_name(owner, view.channel.number),
            "number": view.channel.number,
            "connection_name": connection_name(owner),
            "node": ask.api.node.name,
            "user": owner.user,
            "peer_host": peer_host,
            "peer_port": peer_port,
        },
        "ack_required": !view.auto_ack,
        "exclusive": view.exclusive,
        "prefetch_count": view.prefetch,
        "arguments": AsJson(&view.arguments),
        "active": is_active,
        "activity_status": match (queue.settings.single_active_consumer, is_active) {
            (false, _) => "up",
            (true, true) => "single_active",
            (true, false) => "waiting",
        },
    })
}

/// The connections that own or consume some queues. Whoever sees a queue sees who uses it.
pub(super) struct Clients(BTreeMap<ConnectionId, ConnectionView>);

impl Clients {
    pub async fn of(ask: &Ask, queues: &[QueueView]) -> Result<Self, Error> {
        let consumers = queues.iter().flat_map(|queue| &queue.consumers);
        let ids: BTreeSet<_> = consumers
            .map(|consumer| consumer.channel.connection)
            .chain(queues.iter().filter_map(|queue| queue.owner))
            .collect();
        let ids = ids.into_iter().collect();
        let views = ask.api.connections_among(&Login::OPERATOR, ids).await?;
        Ok(Self(
            views.into_iter().map(|view| (view.id, view)).collect(),
        ))
    }

    pub fn get(&self, id: ConnectionId) -> Option<&ConnectionView> {
        self.0.get(&id)
    }

    pub fn consumers<'a>(&'a self, queues: &'a [QueueView]) -> impl Iterator<Item = Consumer<'a>> {
        queues.iter().flat_map(move |queue| {
            queue.consumers.iter().filter_map(move |view| {
                let owner = self.get(view.channel.connection)?;
                Some(Consumer { queue, view, owner })
            })
        })
    }
}

async fn connections(ask: &Ask) -> Result<Vec<ConnectionView>, Error> {
    let mut views = ask.api.connections(&ask.login).await?;
    views.retain(|view| ask.covers(&view.vhost));
    Ok(views)
}

async fn blocked(ask: &Ask, views: &[ConnectionView]) -> Result<BTreeSet<ConnectionId>, Error> {
    let ids: Vec<_> = views.iter().map(|view| view.id).collect();
    ask.api
        .poll(move |broker, _| {
            Some(
                ids.iter()
                    .copied()
                    .filter(|&id| broker.is_blocked(id))
                    .collect(),
            )
        })
        .await
}

async fn find(ask: &Ask, name: &str) -> Result<ConnectionView, Error> {
    let (remote, local) = name.split_once(" -> ").ok_or_else(Error::not_found)?;
    let (remote, local) = (remote.to_owned(), local.to_owned());
    let is_it = move |peer: &Peer| peer.remote == remote && peer.local == local;
    let ids = ask
        .api
        .call(|engine| Ok(engine.connection_ids(is_it)))
        .await?;
    let found = ask
        .api
        .connections_among(&Login::OPERATOR, ids)
        .await?
        .pop();
    Some(found.ok_or_else(Error::not_found)?)
        .filter(|view| ask.login.sees_clients_of(&view.user))
        .ok_or_else(not_theirs)
}

fn not_theirs() -> Error {
    Error::not_authorised("User not authorised to access object")
}

pub(super) async fn list_connections(ask: Ask) -> Answer {
    let views = connections(&ask).await?;
    let blocked = blocked(&ask, &views).await?;
    ask.list(views, connection_name, |it| {
        connection(&ask, it, blocked.contains(&it.id))
    })
}

pub(super) async fn show_connection(ask: Ask) -> Answer {
    let view = [find(&ask, ask.name()).await?];
    let is_blocked = !blocked(&ask, &view).await?.is_empty();
    ask.show(connection(&ask, &view[0], is_blocked))
}

pub(super) async fn close(ask: Ask, headers: HeaderMap) -> Answer {
    let view = find(&ask, ask.name()).await?;
    if &*view.user != ask.login.name() && !ask.login.has(Role::Administrator) {
        return Err(not_theirs());
    }
    let reason = match (ask.option("reason"), headers.get("x-reason")) {
        (Some(given), _) => given.into(),
        (None, Some(given)) => String::from_utf8_lossy(given.as_bytes()).into_owned(),
        (None, None) => "Closed via management plugin".into(),
    };
    deleted(
        ask.api
            .call(move |engine| Ok(engine.close_connection(view.id, &reason)))
            .await?,
    )
}

fn answer_channels(ask: &Ask, owners: &[ConnectionView]) -> Answer {
    let rows = owners
        .iter()
        .flat_map(|owner| owner.channels.iter().map(move |view| (owner, view)));
    ask.list(
        rows.collect(),
        |(owner, view)| channel_name(owner, view.number),
        |(owner, view)| channel(ask, owner, view),
    )
}

pub(super) async fn list_channels(ask: Ask) -> Answer {
    answer_channels(&ask, &connections(&ask).await?)
}

pub(super) async fn channels_of_connection(ask: Ask) -> Answer {
    answer_channels(&ask, &[find(&ask, ask.name()).await?])
}

pub(super) async fn show_channel(ask: Ask) -> Answer {
    let (name, _) = ask.name().rsplit_once(" (").ok_or_else(Error::not_found)?;
    let owner = find(&ask, name).await?;
    let mut channels = owner.channels.iter();
    let view = channels.find(|it| channel_name(&owner, it.number) == ask.name());
    let view = view.ok_or_else(Error::not_found)?;
    let queues = ask.api.queues(&ask.login, Some(&owner.vhost)).await?;
    let mut fields = channel(&ask, &owner, view);
    let clients = Clients([(owner.id, owner.clone())].into());
    fields["consumer_details"] = clients
        .consumers(&queues)
        .filter(|it| it.view.channel.number == view.number)
        .map(|it| consumer(&ask, &it))
        .collect();
    ask.show(fields)
}

pub(super) async fn list_consumers(ask: Ask) -> Answer {
    let queues = ask.api.queues(&ask.login, ask.vhost()).await?;
    let clients = Clients::of(&ask, &queues).await?;
    let consumers = clients.consumers(&queues).collect();
    ask.list(
        consumers,
        |it| it.view.tag.to_string(),
        |it| consumer(&ask, it),
    )
}
