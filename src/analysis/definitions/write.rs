//! Definitions as the file that RabbitMQ 4.2 exports and imports.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashSet;

use super::json::AsJson;
use crate::analysis::ledger::destination;
use crate::analysis::node::{Node, Role};
use crate::engine::Definitions;
use crate::wire::{Table, Value};

/// The version whose format this is. Importers go by it.
pub const RABBITMQ_VERSION: &str = "4.2.5";

type Entries = Vec<(&'static str, Value)>;

/// The file for the whole broker or, with `only_vhost`, for one vhost without its name or any
/// users. Exclusive queues belong to a connection, so they and their bindings are not in it.
pub fn write(definitions: &Definitions, only_vhost: Option<&str>) -> String {
    let format = if only_vhost.is_some() {
        "single_virtual_host"
    } else {
        "cluster"
    };
    let mut file: Entries = vec![
        ("rabbit_version", RABBITMQ_VERSION.into()),
        ("rabbitmq_version", RABBITMQ_VERSION.into()),
        ("product_name", "Warren".into()),
        ("product_version", env!("CARGO_PKG_VERSION").into()),
        ("rabbitmq_definition_format", format.into()),
    ];
    match only_vhost {
        Some(vhost) => file.push(("original_vhost_name", vhost.into())),
        None => file.extend(broker_wide(definitions)),
    }
    let in_vhost = |vhost: &str, mut entries: Entries| {
        if only_vhost.is_none() {
            entries.insert(1, ("vhost", vhost.into()));
        }
        only_vhost
            .is_none_or(|only| only == vhost)
            .then(|| object(entries))
    };
    let table = |table: &Table| Value::Table(table.clone());
    let policies = definitions.policies.iter().filter_map(|it| {
        in_vhost(
            &it.vhost,
            vec![
                ("name", text(&it.name)),
                ("pattern", text(&it.pattern)),
                ("apply-to", it.apply_to.name().into()),
                ("definition", table(&it.definition)),
                ("priority", it.priority.into()),
            ],
        )
    });
    let queues = definitions
        .queues
        .iter()
        .filter(|it| !it.exclusive)
        .filter_map(|it| {
            in_vhost(
                &it.vhost,
                vec![
                    ("name", text(&it.name)),
                    ("durable", it.durable.into()),
                    ("auto_delete", it.auto_delete.into()),
                    ("arguments", table(&it.arguments)),
                ],
            )
        });
    let exchanges = definitions.exchanges.iter().filter_map(|it| {
        in_vhost(
            &it.vhost,
            vec![
                ("name", text(&it.name)),
                ("type", it.kind.name().into()),
                ("durable", it.durable.into()),
                ("auto_delete", it.auto_delete.into()),
                ("internal", it.internal.into()),
                ("arguments", table(&it.arguments)),
            ],
        )
    });
    let exclusive = definitions.queues.iter().filter(|it| it.exclusive);
    let exclusive: HashSet<Node> = exclusive
        .map(|it| Node::new(Role::Queue, &it.vhost, &it.name))
        .collect();
    let bindings = definitions
        .bindings
        .iter()
        .filter(|it| !exclusive.contains(&destination(it)));
    let bindings = bindings.filter_map(|it| {
        in_vhost(
            &it.vhost,
            vec![
                ("source", text(&it.source)),
                ("destination", text(&it.destination)),
                ("destination_type", it.destination_kind.name().into()),
                ("routing_key", text(&it.routing_key)),
                ("arguments", table(&it.arguments)),
            ],
        )
    });
    file.extend([
        ("parameters", Value::Array(Vec::new())),
        ("policies", Value::Array(policies.collect())),
        ("queues", Value::Array(queues.collect())),
        ("exchanges", Value::Array(exchanges.collect())),
        ("bindings", Value::Array(bindings.collect())),
    ]);
    serde_json::to_string_pretty(&AsJson(&object(file))).expect("every value has a JSON form")
        + "\n"
}

fn broker_wide(definitions: &Definitions) -> Entries {
    let tags = |tags: &[String]| Value::Array(tags.iter().map(|tag| text(tag)).collect());
    let users = definitions.users.iter().map(|it| {
        object(vec![
            ("name", text(&it.name)),
            ("password_hash", text(&STANDARD.encode(&it.password_hash))),
            ("hashing_algorithm", it.algorithm.name().into()),
            ("tags", tags(&it.tags)),
            ("limits", object(Vec::new())),
        ])
    });
    let vhosts = definitions.vhosts.iter().map(|it| {
        let about = vec![
            ("description", text(&it.description)),
            ("tags", tags(&it.tags)),
            ("default_queue_type", it.default_queue_type.name().into()),
        ];
        object(
            [
                vec![("name", text(&it.name))],
                about.clone(),
                vec![("metadata", object(about))],
            ]
            .concat(),
        )
    });
    let permissions = definitions.permissions.iter().map(|it| {
        object(vec![
            ("user", text(&it.user)),
            ("vhost", text(&it.vhost)),
            ("configure", text(&it.configure)),
            ("write", text(&it.write)),
            ("read", text(&it.read)),
        ])
    });
    vec![
        ("users", Value::Array(users.collect())),
        ("vhosts", Value::Array(vhosts.collect())),
        ("permissions", Value::Array(permissions.collect())),
        ("topic_permissions", Value::Array(Vec::new())),
        ("global_parameters", Value::Array(Vec::new())),
    ]
}

fn text(text: &str) -> Value {
    text.into()
}

fn object(entries: Entries) -> Value {
    Value::Table(entries.into_iter().collect())
}
