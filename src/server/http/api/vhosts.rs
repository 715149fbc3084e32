//! Vhosts and their policies.

use foldhash::HashMap;
use serde_json::{Value, json};

use super::rates::with;
use super::{Answer, Ask, Error, Fields, Login, Role, created, deleted};
use crate::analysis::definitions::json::AsJson;
use crate::engine::{ApplyTo, Counts, PermissionSpec, PolicySpec, QueueType, QueueView, VhostSpec};

/// The sums over some queues.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub ready: u64,
    pub unacked: u64,
    pub dead: u64,
    pub counts: Counts,
}

impl Load {
    pub fn add(&mut self, queue: &QueueView) {
        self.ready += queue.ready;
        self.unacked += queue.unacked;
        self.dead += queue.dead;
        self.counts += queue.counts;
    }
}

/// As in the overview, only a monitor is told of queues that the user may not see.
async fn loads(ask: &Ask, vhost: Option<&str>) -> Result<HashMap<String, Load>, Error> {
    let mut loads = HashMap::<String, Load>::default();
    let login = match ask.login.has(Role::Monitoring) {
        true => &Login::OPERATOR,
        false => &ask.login,
    };
    for queue in ask.api.queues(login, vhost).await? {
        loads
            .entry(queue.spec.vhost.clone())
            .or_default()
            .add(&queue);
    }
    Ok(loads)
}

fn vhost(ask: &Ask, spec: &VhostSpec, loads: &HashMap<String, Load>) -> Value {
    let (rates, owner) = (&ask.api.rates, ("vhost", &spec.name, ask.login.name()));
    let load = loads.get(&spec.name).copied().unwrap_or_default();
    let queue_type = spec.default_queue_type.name();
    let fields = json!({
        "name": spec.name,
        "description": spec.description,
        "tags": spec.tags,
        "default_queue_type": queue_type,
        "metadata": { "description": spec.description, "tags": spec.tags, "default_queue_type": queue_type },
        "protected_from_deletion": false,
        "tracing": false,
        "cluster_state": { &ask.api.node.name: "running" },
        "message_stats": rates.traffic(owner, load.counts.enqueued, &load.counts),
    });
    with(
        fields,
        rates.depth(owner, load.ready, load.unacked, load.dead),
    )
}

pub(super) async fn list(ask: Ask) -> Answer {
    let vhosts = ask.call(|ask, engine| {
        let mut vhosts = engine.export_accounts().vhosts;
        vhosts.retain(|it| ask.login.sees_vhost(engine, &it.name));
        Ok(vhosts)
    });
    let (vhosts, loads) = (vhosts.await?, loads(&ask, None).await?);
    ask.list(vhosts, |it| it.name.clone(), |it| vhost(&ask, it, &loads))
}

async fn find(ask: &Ask) -> Result<Option<VhostSpec>, Error> {
    let mut vhosts = ask.accounts().await?.vhosts.into_iter();
    Ok(vhosts.find(|it| it.name == ask.name()))
}

pub(super) async fn show(ask: Ask) -> Answer {
    let spec = find(&ask).await?.ok_or_else(Error::not_found)?;
    let loads = loads(&ask, Some(ask.name())).await?;
    ask.show(vhost(&ask, &spec, &loads))
}

/// As in RabbitMQ, a user who makes a vhost may do anything in it.
pub(super) fn makers_grant(login: &Login, vhost: &str) -> Option<PermissionSpec> {
    (!login.is_operator()).then(|| PermissionSpec::everything(login.name(), vhost))
}

/// What the body leaves out stays as it is.
pub(super) async fn put(ask: Ask, Fields(mut fields): Fields) -> Answer {
    let old = find(&ask).await?.unwrap_or_default();
    let spec = VhostSpec {
        name: ask.name().into(),
        description: fields.text("description")?.unwrap_or(old.description),
        tags: if fields.has("tags") {
            fields.tags()?
        } else {
            old.tags
        },
        default_queue_type: match fields.text("default_queue_type")?.as_deref() {
            None | Some("undefined") => old.default_queue_type,
            Some(word) => QueueType::from_name(word)
                .ok_or_else(|| format!("the queue type '{word}' is not supported"))?,
        },
    };
    let put = ask.call(|ask, engine| {
        let is_new = engine.put_vhost(spec)?;
        if is_new && let Some(grant) = makers_grant(&ask.login, ask.name()) {
            engine.put_permission(grant)?;
        }
        Ok(is_new)
    });
    created(put.await?)
}

pub(super) async fn delete(ask: Ask) -> Answer {
    deleted(
        ask.call(|ask, engine| Ok(engine.delete_vhost(ask.name())))
            .await?,
    )
}

fn policy(spec: &PolicySpec) -> Value {
    json!({
        "vhost": spec.vhost,
        "name": spec.name,
        "pattern": spec.pattern,
        "apply-to": spec.apply_to.name(),
        "priority": spec.priority,
        "definition": AsJson(&spec.definition),
    })
}

pub(super) async fn policies(ask: &Ask) -> Result<Vec<PolicySpec>, Error> {
    ask.call(|ask, engine| {
        let mut policies = engine.export_accounts().policies;
        policies.retain(|it| ask.covers(&it.vhost) && ask.login.enters(engine, &it.vhost));
        Ok(policies)
    })
    .await
}

pub(super) async fn list_policies(ask: Ask) -> Answer {
    ask.list(policies(&ask).await?, |it| it.name.clone(), policy)
}

pub(super) async fn show_policy(ask: Ask) -> Answer {
    let policies = policies(&ask).await?;
    let found = policies.iter().find(|it| it.name == ask.name());
    ask.show(policy(found.ok_or_else(Error::not_found)?))
}

pub(super) async fn put_policy(ask: Ask, Fields(mut fields): Fields) -> Answer {
    let apply_to = fields.text("apply-to")?.unwrap_or("all".into());
    let spec = PolicySpec {
        vhost: ask.part("vhost").into(),
        name: ask.name().into(),
        pattern: fields.required("pattern")?,
        apply_to: ApplyTo::from_name(&apply_to)
            .ok_or_else(|| format!("a policy cannot apply to '{apply_to}'"))?,
        priority: fields.integer("priority")?,
        definition: fields.table("definition")?,
    };
    created(ask.api.call(|engine| Ok(engine.put_policy(spec)?)).await?)
}

pub(super) async fn delete_policy(ask: Ask) -> Answer {
    let delete = ask.call(|ask, engine| Ok(engine.delete_policy(ask.part("vhost"), ask.name())));
    deleted(delete.await?)
}
