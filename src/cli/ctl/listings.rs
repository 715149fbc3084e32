//! The `list_` verbs and `status`: what the API says, under rabbitmqctl's column names.

use bytesize::ByteSize;
use serde_json::{Value, json};

use super::Outcome;
use super::client::{Call, Client};

/// Column names separated by spaces. `name=path` is one that the API keeps under another name.
pub struct Listing {
    usual: &'static str,
    others: &'static str,
}

pub const VHOSTS: Listing = Listing {
    usual: "name",
    others: "description tags default_queue_type tracing cluster_state",
};
pub const USERS: Listing = Listing {
    usual: "user=name tags",
    others: "",
};
pub const PERMISSIONS: Listing = Listing {
    usual: "user configure write read",
    others: "",
};
pub const USER_PERMISSIONS: Listing = Listing {
    usual: "vhost configure write read",
    others: "",
};
pub const POLICIES: Listing = Listing {
    usual: "vhost name pattern apply-to definition priority",
    others: "",
};
pub const QUEUES: Listing = Listing {
    usual: "name messages",
    others: "type durable auto_delete exclusive arguments policy effective_policy_definition state \
             consumers exclusive_consumer_tag messages_ready messages_unacknowledged message_bytes \
             message_bytes_ready message_bytes_unacknowledged",
};
pub const EXCHANGES: Listing = Listing {
    usual: "name type",
    others: "durable auto_delete internal arguments policy",
};
pub const BINDINGS: Listing = Listing {
    usual: "source_name=source source_kind destination_name=destination \
            destination_kind=destination_type routing_key arguments",
    others: "",
};
pub const CONSUMERS: Listing = Listing {
    usual: "queue_name=queue/name channel_pid=channel_details/name consumer_tag ack_required \
            prefetch_count active arguments",
    others: "activity_status",
};
pub const CONNECTIONS: Listing = Listing {
    usual: "user peer_host peer_port state",
    others: "name pid=name vhost host port ssl protocol auth_mechanism channels channel_max \
             frame_max timeout connected_at client_properties",
};
pub const CHANNELS: Listing = Listing {
    usual: "pid=name user consumer_count messages_unacknowledged",
    others: "name connection=connection_details/name number vhost confirm transactional \
             prefetch_count global_prefetch_count messages_unconfirmed messages_uncommitted \
             acks_uncommitted",
};

fn columns(text: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let words = text.split_whitespace();
    words.map(|word| word.split_once('=').unwrap_or((word, word)))
}

impl Listing {
    pub(super) fn show(&self, call: &Call<'_>, wanted: &[String]) -> anyhow::Result<Outcome> {
        let known = || columns(self.usual).chain(columns(self.others));
        let find = |word: &str| {
            known().find(|(name, _)| *name == word).ok_or_else(|| {
                let names: Vec<_> = known().map(|(name, _)| name).collect();
                anyhow::anyhow!(
                    "there is no column {word:?}; there are {}",
                    names.join(", ")
                )
            })
        };
        let words = wanted.iter().flat_map(|text| text.split(','));
        let words = words.filter(|word| !word.is_empty());
        let mut chosen: Vec<_> = words.map(find).collect::<Result<_, _>>()?;
        if chosen.is_empty() {
            chosen.extend(columns(self.usual));
        }
        let row = |item: &Value| {
            let cell = |&(_, path): &(&str, &str)| match path {
                "source_kind" => "exchange".into(),
                _ => path.split('/').fold(item, |at, key| &at[key]).clone(),
            };
            chosen.iter().map(cell).collect()
        };
        Ok(Outcome::Table {
            rows: call.list()?.iter().map(row).collect(),
            columns: chosen.iter().map(|&(name, _)| name.into()).collect(),
        })
    }
}

pub(super) fn status(client: &Client) -> anyhow::Result<Outcome> {
    let (overview, nodes) = (
        client.at("overview", &[]).get()?,
        client.at("nodes", &[]).get()?,
    );
    let (node, totals) = (&nodes[0], &overview["object_totals"]);
    let alarms = [("memory", "mem_alarm"), ("disk", "disk_free_alarm")];
    let alarms: Vec<_> = alarms
        .iter()
        .filter(|it| node[it.1] == true)
        .map(|it| it.0)
        .collect();
    let uptime = node["uptime"].as_u64().unwrap_or_default() / 1000;
    let (cell, size) = (super::cell, |key| {
        ByteSize(node[key].as_u64().unwrap_or_default())
    });
    let mut lines = vec![
        format!(
            "{} {}, node {}",
            cell(&overview["product_name"]),
            cell(&overview["product_version"]),
            cell(&node["name"])
        ),
        format!("Process {}, up {uptime} s", cell(&node["os_pid"])),
        format!("Data folder: {}", cell(&node["db_dir"])),
        format!(
            "Memory: {} used; publishers are blocked above {}",
            size("mem_used"),
            size("mem_limit")
        ),
        format!(
            "Disk: {} free; publishers are blocked below {}",
            size("disk_free"),
            size("disk_free_limit")
        ),
        format!("Open files: {} of {}", node["fd_used"], node["fd_total"]),
        format!(
            "Alarms: {}",
            if alarms.is_empty() {
                "none".into()
            } else {
                alarms.join(", ")
            }
        ),
        format!(
            "Connections: {}, queues: {}, messages: {}",
            totals["connections"], totals["queues"], overview["queue_totals"]["messages"]
        ),
    ];
    for listener in overview["listeners"].as_array().into_iter().flatten() {
        let [protocol, address, port] =
            ["protocol", "ip_address", "port"].map(|key| cell(&listener[key]));
        lines.push(format!(
            "Listening for {protocol} on {address}, port {port}"
        ));
    }
    let json = json!({
        "product_name": overview["product_name"],
        "product_version": overview["product_version"],
        "rabbitmq_version": overview["rabbitmq_version"],
        "pid": cell(&node["os_pid"]).parse::<u32>().ok(),
        "uptime": uptime,
        "data_directory": node["db_dir"],
        "memory": { "total": { "rss": node["mem_used"] } },
        "vm_memory_high_watermark_limit": node["mem_limit"],
        "disk_free": node["disk_free"],
        "disk_free_limit": node["disk_free_limit"],
        "file_descriptors": { "total_used": node["fd_used"], "total_limit": node["fd_total"] },
        "alarms": alarms,
        "totals": { "connection_count": totals["connections"], "queue_count": totals["queues"] },
        "listeners": overview["listeners"],
    });
    Ok(Outcome::Report {
        text: lines.join("\n"),
        json,
    })
}
