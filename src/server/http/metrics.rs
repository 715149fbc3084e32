//! Prometheus metrics, under the names that RabbitMQ's plugin gives them.

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::login::Role;
use super::{Api, Error, Login};
use crate::engine::{DeathReason, QueueView, Totals};

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
type Reading<T> = (&'static str, &'static str, fn(&T) -> u64);

#[rustfmt::skip]
const QUEUE_GAUGES: [Reading<QueueView>; 7] = [
    ("queue_messages", "Ready and unacked messages, and held dead letters", |it| it.ready + it.unacked + it.dead),
    ("queue_messages_ready", "Messages ready for delivery", |it| it.ready),
    ("queue_messages_unacked", "Messages delivered and not yet acked", |it| it.unacked),
    ("queue_messages_bytes", "Size of the bodies of all messages", |it| it.ready_bytes + it.unacked_bytes + it.dead_bytes),
    ("queue_messages_ready_bytes", "Size of ready bodies", |it| it.ready_bytes),
    ("queue_messages_unacked_bytes", "Size of unacked bodies", |it| it.unacked_bytes),
    ("queue_consumers", "Consumers of queues", |it| it.consumers.len() as u64),
];

#[rustfmt::skip]
const GAUGES: [Reading<Totals>; 5] = [
    ("connections", "Open connections", |it| it.connections),
    ("channels", "Open channels", |it| it.channels),
    ("consumers", "Consumers", |it| it.consumers),
    ("global_consumers", "Consumers", |it| it.consumers),
    ("queues", "Queues", |it| it.queues),
];

#[rustfmt::skip]
const COUNTERS: [Reading<Totals>; 8] = [
    ("received", "Messages published", |it| it.published),
    ("routed", "Copies put in queues", |it| it.counts.enqueued),
    ("confirmed", "Messages confirmed to publishers", |it| it.confirmed),
    ("unroutable_dropped", "Unroutable messages that were dropped", |it| it.unroutable_dropped),
    ("unroutable_returned", "Unroutable messages that were returned", |it| it.unroutable_returned),
    ("delivered", "Messages delivered or got", |it| it.counts.delivered),
    ("redelivered", "Messages delivered again", |it| it.counts.redelivered),
    ("acknowledged", "Messages acked by consumers", |it| it.counts.acked),
];

pub(super) async fn totals(State(api): State<Api>, login: Login) -> Result<Response, Error> {
    login.needs(Role::Monitoring)?;
    let mut registry = broker_wide(&api).await?;
    let queues = api.queues(&Login::OPERATOR, None).await?;
    for (name, help, read) in QUEUE_GAUGES {
        registry.register(name, help, gauge(queues.iter().map(read).sum()));
    }
    Ok(encode(&registry))
}

/// Names only the queues that the management API would list to this user.
pub(super) async fn per_object(State(api): State<Api>, login: Login) -> Result<Response, Error> {
    login.needs(Role::Monitoring)?;
    let mut registry = broker_wide(&api).await?;
    let queues = api.queues(&login, None).await?;
    for (name, help, read) in QUEUE_GAUGES {
        let family = Family::<Labels, Gauge>::default();
        for queue in &queues {
            let spec = &queue.spec;
            let labels = vec![("vhost", spec.vhost.clone()), ("queue", spec.name.clone())];
            family.get_or_create(&labels).set(read(queue) as i64);
        }
        registry.register(name, help, family);
    }
    Ok(encode(&registry))
}

async fn broker_wide(api: &Api) -> Result<Registry, Error> {
    let totals = api.call(|engine| Ok(engine.totals())).await?;
    let (node, usage) = (&api.node, api.node.usage(totals.alarm.as_deref()));
    let mut registry = Registry::with_prefix("rabbitmq");
    for (name, help, read) in GAUGES {
        registry.register(name, help, gauge(read(&totals)));
    }
    for (name, help, read) in COUNTERS {
        let family = Family::<Labels, Counter>::default();
        let labels = vec![("protocol", "amqp091".into())];
        family.get_or_create(&labels).inc_by(read(&totals));
        registry.register(format!("global_messages_{name}"), help, family);
    }
    for (reason, count) in DeathReason::ALL.iter().zip(totals.counts.died) {
        let name = format!("global_messages_dead_lettered_{}", reason.name());
        registry.register(name, "Messages that died", ConstCounter::new(count));
    }
    #[rustfmt::skip]
    let process = [
        ("process_resident_memory_bytes", "Memory in use", usage.memory),
        ("resident_memory_limit_bytes", "Memory above which publishers are blocked", node.memory_limit),
        ("disk_space_available_bytes", "Free disk", usage.disk_free),
        ("disk_space_available_limit_bytes", "Free disk below which publishers are blocked", node.disk_free_limit),
        ("process_open_fds", "Open file descriptors", usage.descriptors),
        ("process_max_fds", "The limit on file descriptors", usage.descriptor_limit),
        ("alarms_memory_used_watermark", "1 while memory is short", usage.memory_alarm.into()),
        ("alarms_free_disk_space_watermark", "1 while disk is short", usage.disk_alarm.into()),
        ("erlang_uptime_seconds", "Time since the start", node.started.elapsed().as_secs()),
    ];
    for (name, help, value) in process {
        registry.register(name, help, gauge(value));
    }
    // RabbitMQ's dashboards join every series with this one.
    let identity = Family::<Labels, Gauge>::default();
    let labels = ["rabbitmq_node", "rabbitmq_cluster"].map(|label| (label, node.name.clone()));
    identity.get_or_create(&labels.into()).set(1);
    registry.register("identity_info", "The node's name", identity);
    Ok(registry)
}

fn gauge(value: u64) -> ConstGauge {
    ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX))
}

fn encode(registry: &Registry) -> Response {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, registry).expect("a string has room");
    ([(header::CONTENT_TYPE, MEDIA_TYPE)], text).into_response()
}
