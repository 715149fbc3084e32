//! The broker as a whole, and its one node.

use serde_json::{Value, json};

use super::vhosts::Load;
use super::{Answer, Ask, Error, Role, done};
use crate::analysis::definitions::RABBITMQ_VERSION;
use crate::engine::{ExchangeKind, Totals};

/// For a user who may not see everything, the sums over what they may.
async fn totals(ask: &Ask) -> Result<Totals, Error> {
    let Ask { api, login, .. } = ask;
    if login.has(Role::Monitoring) {
        return api.call(|engine| Ok(engine.totals())).await;
    }
    let (queues, connections) = (
        api.queues(login, None).await?,
        api.connections(login).await?,
    );
    let mut load = Load::default();
    queues.iter().for_each(|queue| load.add(queue));
    Ok(Totals {
        counts: load.counts,
        published: load.counts.enqueued,
        ready: load.ready,
        unacked: load.unacked,
        dead: load.dead,
        connections: connections.len() as u64,
        channels: connections.iter().map(|it| it.channels.len() as u64).sum(),
        consumers: queues.iter().map(|it| it.consumers.len() as u64).sum(),
        queues: queues.len() as u64,
        exchanges: api.exchanges(login, None).await?.len() as u64,
        ..Totals::default()
    })
}

fn exchange_types() -> Value {
    let describe = |kind: &ExchangeKind| {
        let name = kind.name();
        json!({ "name": name, "description": format!("AMQP {name} exchange"), "enabled": true })
    };
    ExchangeKind::ALL.iter().map(describe).collect()
}

pub(super) async fn show(ask: Ask) -> Answer {
    let (totals, node, rates) = (totals(&ask).await?, &ask.api.node, &ask.api.rates);
    let owner = ask.login.name();
    let mut traffic = rates.traffic(owner, totals.published, &totals.counts);
    let outcomes = [
        ("confirm", totals.confirmed),
        ("drop_unroutable", totals.unroutable_dropped),
        ("return_unroutable", totals.unroutable_returned),
    ];
    traffic.extend(rates.of(owner, &outcomes));
    let mut fields = json!({
        "product_name": "Warren",
        "product_version": env!("CARGO_PKG_VERSION"),
        // Tools choose their requests by these two.
        "rabbitmq_version": RABBITMQ_VERSION,
        "management_version": RABBITMQ_VERSION,
        "cluster_name": node.name,
        "rates_mode": "basic",
        "disable_stats": false,
        "default_queue_type": "classic",
        "exchange_types": exchange_types(),
        "message_stats": traffic,
        "queue_totals": rates.depth(owner, totals.ready, totals.unacked, totals.dead),
        "object_totals": {
            "connections": totals.connections,
            "channels": totals.channels,
            "consumers": totals.consumers,
            "exchanges": totals.exchanges,
            "queues": totals.queues,
        },
    });
    if ask.login.has(Role::Monitoring) {
        let listeners = node.listeners.iter().map(|(protocol, address)| {
            json!({
                "node": node.name,
                "protocol": protocol,
                "ip_address": address.ip(),
                "port": address.port(),
                "tls": matches!(*protocol, "amqp/ssl" | "https"),
            })
        });
        (fields["node"], fields["listeners"]) = (json!(node.name), listeners.collect());
    }
    ask.show(fields)
}

pub(super) async fn cluster_name(ask: Ask) -> Answer {
    ask.show(json!({ "name": ask.api.node.name }))
}

pub(super) async fn version(ask: Ask) -> Answer {
    ask.show(RABBITMQ_VERSION.into())
}

async fn node(ask: &Ask) -> Result<Value, Error> {
    let alarm = ask.api.poll(|broker, _| Some(broker.alarm())).await?;
    let (node, usage) = (&ask.api.node, ask.api.node.usage(alarm));
    Ok(json!({
        "name": node.name,
        "type": "disc",
        "running": true,
        "being_drained": false,
        "partitions": [],
        "cluster_links": [],
        "rabbitmq_version": RABBITMQ_VERSION,
        "os_pid": std::process::id().to_string(),
        "uptime": node.started.elapsed().as_millis() as u64,
        "db_dir": node.data_dir.to_string_lossy(),
        "exchange_types": exchange_types(),
        "mem_used": usage.memory,
        "mem_limit": node.memory_limit,
        "mem_alarm": usage.memory_alarm,
        "disk_free": usage.disk_free,
        "disk_free_limit": node.disk_free_limit,
        "disk_free_alarm": usage.disk_alarm,
        "fd_used": usage.descriptors,
        "fd_total": usage.descriptor_limit,
    }))
}

pub(super) async fn list_nodes(ask: Ask) -> Answer {
    ask.list(
        vec![node(&ask).await?],
        |_| ask.api.node.name.clone(),
        Value::clone,
    )
}

pub(super) async fn show_node(ask: Ask) -> Answer {
    if ask.name() != ask.api.node.name {
        return Err(Error::not_found());
    }
    ask.show(node(&ask).await?)
}

/// For `warren ctl stop`. RabbitMQ's administrators cannot stop it over HTTP, so nor can Warren's.
pub(super) async fn stop(ask: Ask) -> Answer {
    if !ask.login.is_operator() {
        return Err(Error::not_authorised(
            "Only warren ctl on the broker's machine may stop it",
        ));
    }
    ask.api.broker.stop();
    done()
}
