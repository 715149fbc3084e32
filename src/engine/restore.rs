//! Makes the definitions and the queues again from what the store has recovered.

use super::Engine;
use super::catalog::{Fields, MessageIds, Stored, read_record};
use super::journal::Verdicts;
use super::queue::{JOURNAL_LANE, Queue, split_list_key};
use super::spec::*;
use super::timers::Calendar;
use super::users::Permission;
use crate::store::{Disk, FileName, StoreError};

impl Engine {
    /// Gives `false` for a new data folder.
    pub(super) fn restore(&mut self, disk: &mut dyn Disk) -> Result<bool, StoreError> {
        let records = self.store.definitions_snapshot();
        for (key, value) in &records {
            read_record(key, value)
                .and_then(|(kind, fields)| self.restore_one(key, kind, &fields))
                .ok_or_else(|| {
                    let problem = "a definition cannot be read".into();
                    StoreError::Damaged {
                        file: FileName::Checkpoint,
                        offset: 0,
                        problem,
                    }
                })?;
        }
        let (journals, lanes): (Vec<_>, Vec<_>) =
            (self.store.lists()).partition(|&(key, _)| split_list_key(key).1 == JOURNAL_LANE);
        for &(key, _) in journals.iter().chain(&lanes) {
            self.next_queue_serial = self.next_queue_serial.max(split_list_key(key).0 + 1);
        }
        let (mut verdicts, mut unfinished) = (Verdicts::new(), Vec::new());
        for (_, list) in journals {
            unfinished.extend(self.read_journal(list, &mut verdicts, disk)?);
        }
        for (key, list) in lanes {
            let (serial, lane) = split_list_key(key);
            let Some(queue) = self
                .queue_serials
                .get(&serial)
                .map(|&id| &mut self.queues[id])
            else {
                self.store.drop_list(list);
                continue;
            };
            queue.attach(lane, list);
            queue.next_seq = queue.next_seq.max(self.store.unused_seq(list));
            if queue.refused_lane != Some(list) {
                queue.recover_lane(lane as u8, list, &verdicts, &mut self.store);
            }
        }
        for journal in unfinished {
            self.finish_journal(journal, disk)?;
        }
        Ok(!records.is_empty())
    }

    /// The kinds are numbered in `Stored::describe`.
    ///
    /// What belongs to something that is missing is forgotten. A repair leaves such things, and
    /// so does a crash while a vhost is being deleted.
    fn restore_one(&mut self, key: &[u8], kind: u8, fields: &Fields) -> Option<()> {
        let (vhost, name) = (
            fields.text("vhost").unwrap_or_default(),
            fields.text("name").unwrap_or_default(),
        );
        match (kind, self.operator(&vhost)) {
            (0, _) => {
                self.message_ids = MessageIds::after(fields.count("unused_message_id")?);
                self.calendar = Calendar::starting(self.now, fields.number("clock_skew")?);
            }
            (1, _) => {
                let password_hash = fields.bytes("password_hash")?.into();
                let (algorithm, tags) = (
                    HashAlgorithm::from_name(&fields.text("algorithm")?)?,
                    fields.texts("tags")?,
                );
                self.users.insert(
                    name.clone(),
                    UserSpec {
                        name,
                        password_hash,
                        algorithm,
                        tags,
                    },
                );
            }
            (2, _) => {
                let default_queue_type = QueueType::from_name(&fields.text("default_queue_type")?)?;
                let (description, tags) = (fields.text("description")?, fields.texts("tags")?);
                self.add_vhost(VhostSpec {
                    name,
                    description,
                    tags,
                    default_queue_type,
                });
            }
            (3..=8, Err(_)) => drop(self.store.undefine(key)),
            (3, Ok(actor)) => {
                let [user, configure, write, read] =
                    ["user", "configure", "write", "read"].map(|name| fields.text(name));
                let spec = PermissionSpec {
                    user: user?,
                    vhost,
                    configure: configure?,
                    write: write?,
                    read: read?,
                };
                self.vhosts[actor.vhost]
                    .permissions
                    .insert(spec.user.clone(), Permission::new(spec).ok()?);
            }
            (4, Ok(actor)) => {
                let (pattern, apply_to) = (
                    fields.text("pattern")?,
                    ApplyTo::from_name(&fields.text("apply_to")?)?,
                );
                let (priority, definition) =
                    (fields.number("priority")?, fields.table("definition")?);
                self.vhosts[actor.vhost].policies.insert(PolicySpec {
                    vhost,
                    name,
                    pattern,
                    apply_to,
                    priority,
                    definition,
                });
                self.apply_policies(actor.vhost);
            }
            (5, Ok(actor)) => {
                let (kind, arguments) = (
                    ExchangeKind::from_name(&fields.text("type")?)?,
                    fields.table("arguments")?,
                );
                let (auto_delete, internal) = (fields.flag("auto_delete"), fields.flag("internal"));
                self.add_exchange(
                    actor.vhost,
                    ExchangeSpec {
                        vhost,
                        name,
                        kind,
                        durable: true,
                        auto_delete,
                        internal,
                        arguments,
                    },
                );
            }
            (6, Ok(actor)) => {
                let (auto_delete, arguments) =
                    (fields.flag("auto_delete"), fields.table("arguments")?);
                let spec = QueueSpec {
                    vhost,
                    name,
                    durable: true,
                    exclusive: false,
                    auto_delete,
                    arguments,
                };
                self.add_queue(actor.vhost, spec, fields.serial()?, None);
            }
            (7, Ok(actor)) => {
                let binding = BindingSpec {
                    vhost,
                    source: fields.text("source")?,
                    destination_kind: DestinationKind::from_name(&fields.text("type")?)?,
                    destination: fields.text("destination")?,
                    routing_key: fields.text("key")?,
                    arguments: fields.table("arguments")?,
                };
                if self.bind(&actor, binding.clone()).is_err() {
                    self.forget(Stored::Binding(&binding));
                }
            }
            (8, Ok(actor)) => {
                let (serial, arguments) = (fields.serial()?, fields.table("arguments")?);
                let spec = QueueSpec {
                    vhost,
                    name,
                    durable: true,
                    arguments,
                    ..QueueSpec::default()
                };
                let mut queue = Queue::new(actor.vhost, spec, serial, None, self.now.monotonic);
                queue.deleted = true;
                let id = self.queues.insert(Box::new(queue));
                self.queue_serials.insert(serial, id);
                self.next_queue_serial = self.next_queue_serial.max(serial + 1);
                self.schedule(id);
            }
            _ => return None,
        }
        Some(())
    }
}
