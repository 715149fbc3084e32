//! Checks and repairs a data folder that no broker has open.

use std::collections::BTreeMap;

use super::catalog::{Stored, read_record};
use super::queue::{JOURNAL_LANE, split_list_key};
use super::spec::{PermissionSpec, QueueSpec, UserSpec, VhostSpec};
use crate::store::{Disk, Salvage, StoreError};

/// What a data folder holds, and what is wrong with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataReport {
    /// A torn tail is none: nothing in it was confirmed.
    pub problems: Vec<StoreError>,
    /// Some records of changes could not be read. What they published or declared may be missing
    /// beyond what `queues` counts as lost, and what they acked or deleted may be back.
    pub changes_lost: bool,
    /// By vhost and name.
    pub queues: Vec<QueueReport>,
    /// Definitions that were lost, and that a repair makes up so that the rest can be reached.
    pub stand_ins: Vec<String>,
}

/// The messages of one durable queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueReport {
    pub vhost: String,
    pub name: String,
    pub intact: u64,
    pub lost: u64,
}

/// Reads all of the folder, and changes nothing.
pub fn check_data(disk: &mut dyn Disk) -> Result<DataReport, StoreError> {
    Ok(complete(&mut Salvage::read(disk)?))
}

/// Writes what is intact to an empty disk, and leaves the damaged one as it is.
pub fn repair_data(from: &mut dyn Disk, to: &mut dyn Disk) -> Result<DataReport, StoreError> {
    let mut salvage = Salvage::read(from)?;
    let report = complete(&mut salvage);
    salvage.write(to)?;
    Ok(report)
}

/// Names the store's lists, and adds the definitions without which they would be dropped.
fn complete(salvage: &mut Salvage<'_>) -> DataReport {
    let mut queues = BTreeMap::new();
    let mut has_user = false;
    for (_, fields) in salvage
        .catalog()
        .iter()
        .filter_map(|(key, value)| read_record(key, value))
    {
        has_user |= fields.text("algorithm").is_some();
        if let (Some(serial), Some(vhost), Some(name)) =
            (fields.serial(), fields.text("vhost"), fields.text("name"))
        {
            queues.insert(
                serial,
                QueueReport {
                    vhost,
                    name,
                    ..QueueReport::default()
                },
            );
        }
    }
    let (changes_lost, lists) = (salvage.changes_lost, std::mem::take(&mut salvage.lists));
    let mut stand_ins = Vec::new();
    let mut stand_in = |stored: Stored<'_>, what: String| {
        let (key, value) = stored.key_and_value();
        if changes_lost && !salvage.catalog().contains_key(&*key) {
            salvage.catalog().insert(key.into(), value.into());
            stand_ins.push(what);
        }
    };
    for (key, survivors) in lists {
        let (serial, lane) = split_list_key(key);
        if lane == JOURNAL_LANE {
            continue;
        }
        if changes_lost && survivors.intact > 0 && !queues.contains_key(&serial) {
            let (vhost, name) = ("/".to_owned(), format!("salvaged-{serial}"));
            let spec = QueueSpec {
                vhost: vhost.clone(),
                name: name.clone(),
                durable: true,
                ..QueueSpec::default()
            };
            stand_in(
                Stored::Queue(&spec, serial),
                format!("queue {name:?}, for messages whose queue is unknown"),
            );
            queues.insert(
                serial,
                QueueReport {
                    vhost,
                    name,
                    ..QueueReport::default()
                },
            );
        }
        if let Some(queue) = queues.get_mut(&serial) {
            queue.intact += survivors.intact;
            queue.lost += survivors.lost;
        }
    }
    let mut queues: Vec<QueueReport> = queues.into_values().collect();
    queues.sort();
    if !has_user {
        let tags = vec!["administrator".into()];
        let guest = UserSpec {
            tags,
            ..UserSpec::with_password("guest", "guest", [0; 4])
        };
        stand_in(
            Stored::User(&guest),
            "user \"guest\" with password \"guest\", who logs in only from this machine".into(),
        );
    }
    for vhost in queues
        .iter()
        .map(|queue| &*queue.vhost)
        .chain((!has_user).then_some("/"))
    {
        let spec = VhostSpec {
            name: vhost.into(),
            ..VhostSpec::default()
        };
        stand_in(Stored::Vhost(&spec), format!("vhost {vhost:?}"));
        if !has_user {
            let all = PermissionSpec::everything("guest", vhost);
            stand_in(
                Stored::Permission(&all),
                format!("all permissions for \"guest\" in vhost {vhost:?}"),
            );
        }
    }
    DataReport {
        problems: std::mem::take(&mut salvage.problems),
        changes_lost,
        queues,
        stand_ins,
    }
}
