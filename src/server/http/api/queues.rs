//! Queues.

use serde_json::{Value, json};

use super::clients::{self, Clients};
use super::rates::with;
use super::vhosts::policies;
use super::{Answer, Ask, Error, Fields, created, deleted, done};
use crate::analysis::definitions::json::AsJson;
use crate::engine::{ConsumerView, Hold, PolicySpec, QueueSpec, QueueView};

/// By vhost and name.
type Policies<'a> = foldhash::HashMap<(&'a str, &'a str), &'a PolicySpec>;

fn index(policies: &[PolicySpec]) -> Policies<'_> {
    policies
        .iter()
        .map(|it| ((&*it.vhost, &*it.name), it))
        .collect()
}

fn queue(ask: &Ask, view: &QueueView, policies: &Policies<'_>) -> Value {
    let (spec, rates) = (&view.spec, &ask.api.rates);
    let (owner, queue_type) = ((&spec.vhost, &spec.name), view.settings.queue_type.name());
    let policy = view
        .policy
        .as_deref()
        .and_then(|name| policies.get(&(&*spec.vhost, name)).copied());
    let tag_of = |is_it: &dyn Fn(&ConsumerView) -> bool| {
        let mut consumers = view.consumers.iter();
        consumers.find(|it| is_it(it)).map(|it| it.tag.clone())
    };
    let is_single = view.settings.single_active_consumer;
    let mut fields = json!({
        "vhost": spec.vhost,
        "name": spec.name,
        "type": queue_type,
        "durable": spec.durable,
        "auto_delete": spec.auto_delete,
        "exclusive": spec.exclusive,
        "arguments": AsJson(&spec.arguments),
        "node": ask.api.node.name,
        "state": "running",
        "policy": view.policy,
        "operator_policy": null,
        "effective_policy_definition": policy.map_or(json!({}), |it| json!(AsJson(&it.definition))),
        "consumers": view.consumers.len(),
        "exclusive_consumer_tag": tag_of(&|it| it.exclusive),
        "single_active_consumer_tag": tag_of(&|it| is_single && it.hold != Some(Hold::Standby)),
        "message_bytes": view.ready_bytes + view.unacked_bytes + view.dead_bytes,
        "message_bytes_ready": view.ready_bytes,
        "message_bytes_unacknowledged": view.unacked_bytes,
    });
    fields["arguments"]["x-queue-type"] = queue_type.into();
    if view.counts != Default::default() {
        fields["message_stats"] = rates
            .traffic(owner, view.counts.enqueued, &view.counts)
            .into();
    }
    let mut fields = with(
        fields,
        rates.depth(owner, view.ready, view.unacked, view.dead),
    );
    if view.settings.holds_dead_letters {
        fields["messages_dlx"] = view.dead.into();
        fields["message_bytes_dlx"] = view.dead_bytes.into();
    }
    fields
}

pub(super) async fn list(ask: Ask) -> Answer {
    let queues = ask.api.queues(&ask.login, ask.vhost()).await?;
    let policies = policies(&ask).await?;
    let policies = index(&policies);
    ask.list(
        queues,
        |it| it.spec.name.clone(),
        |it| queue(&ask, it, &policies),
    )
}

pub(super) async fn show(ask: Ask) -> Answer {
    let view = ask.call(|ask, engine| {
        ask.must_see(engine, ask.name())?;
        let view = engine.queue_view(ask.part("vhost"), ask.name(), 0);
        view.ok_or_else(Error::not_found)
    });
    let view = [view.await?];
    let mut fields = queue(&ask, &view[0], &index(&policies(&ask).await?));
    let clients = Clients::of(&ask, &view).await?;
    let consumers = clients
        .consumers(&view)
        .map(|it| clients::consumer(&ask, &it));
    fields["consumer_details"] = consumers.collect();
    if let Some(owner) = view[0].owner.and_then(|id| clients.get(id)) {
        fields["owner_pid_details"] = clients::connection_details(owner);
    }
    (fields["incoming"], fields["deliveries"]) = (json!([]), json!([]));
    ask.show(fields)
}

pub(super) async fn put(ask: Ask, Fields(mut fields): Fields) -> Answer {
    let spec = QueueSpec {
        vhost: ask.part("vhost").into(),
        name: ask.name().into(),
        durable: fields.flag("durable", false)?,
        exclusive: false,
        auto_delete: fields.flag("auto_delete", false)?,
        arguments: fields.table("arguments")?,
    };
    let put = ask.call(|ask, engine| Ok(engine.declare_queue(&ask.actor(engine)?, spec)?));
    created(put.await?.is_new)
}

pub(super) async fn delete(ask: Ask) -> Answer {
    let api = ask.api.clone();
    let delete = api.retry(move |engine| {
        let (if_unused, if_empty) = (ask.flag("if-unused"), ask.flag("if-empty"));
        Ok(engine.delete_queue(&ask.actor(engine)?, ask.name(), if_unused, if_empty))
    });
    deleted(delete.await?.is_some())
}

pub(super) async fn purge(ask: Ask) -> Answer {
    let api = ask.api.clone();
    api.retry(move |engine| Ok(engine.purge_queue(&ask.actor(engine)?, ask.name())))
        .await?;
    done()
}
