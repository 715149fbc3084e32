//! From a file's text to checked definitions, and a finding for everything else in it.

mod topology;
mod users;

use foldhash::{HashMap, HashSet};

#[cfg(not(target_arch = "wasm32"))]
pub use users::hashed_user;

use super::item::{Item, Read, is_empty};
use super::{
    Finding, MAX_BYTES, MAX_ENTRIES, MAX_FINDINGS, MAX_VALUES, Report, Severity, Target, json,
};
use crate::analysis::ledger::{self, Ledger};
use crate::analysis::node::{Node, named};
use crate::engine::{Definitions, PermissionSpec, QueueType, UserSpec, VhostSpec};
use crate::scenario::{DEFAULT_VHOST, closest, quote, quote_if_needed};
use crate::wire::{Table, Value};

type ReadItem = fn(&mut Reader, &mut Item) -> Read<()>;

/// Whom a section concerns.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Vhost,
    Broker,
    Users,
}

/// In the order in which they depend on one another.
#[rustfmt::skip]
const SECTIONS: [(&str, Scope, ReadItem); 10] = [
    ("vhosts", Scope::Broker, |reader, item| reader.vhost(item)),
    ("users", Scope::Users, |reader, item| reader.user(item)),
    ("permissions", Scope::Users, |reader, item| reader.permission(item)),
    ("topic_permissions", Scope::Users, |reader, item| reader.topic_permission(item)),
    ("global_parameters", Scope::Broker, |reader, item| reader.global_parameter(item)),
    ("parameters", Scope::Vhost, |reader, item| reader.parameter(item)),
    ("policies", Scope::Vhost, |reader, item| reader.policy(item)),
    ("exchanges", Scope::Vhost, |reader, item| reader.exchange(item)),
    ("queues", Scope::Vhost, |reader, item| reader.queue(item)),
    ("bindings", Scope::Vhost, |reader, item| reader.binding(item)),
];

/// What an export says about itself.
const ABOUT: [&str; 11] = [
    "rabbit_version",
    "rabbitmq_version",
    "product_name",
    "product_version",
    "rabbitmq_definition_format",
    "original_cluster_name",
    "original_vhost_name",
    "explanation",
    "description",
    "metadata",
    "default_queue_type",
];

/// Reads and checks a definitions file. Call [`Report::accept`] before importing anything.
pub fn read(text: &str, target: &Target) -> Report {
    let nothing = Definitions::default();
    let existing = target.existing.unwrap_or(&nothing);
    let mut reader = Reader::new(target, existing);
    if text.len() > MAX_BYTES {
        reader.unreadable(
            "the file",
            format!("it is longer than {} MiB", MAX_BYTES >> 20),
        );
    } else if json::count_values(text) > MAX_VALUES {
        reader.unreadable(
            "the file",
            format!("it holds more than {MAX_VALUES} values"),
        );
    } else {
        let (value, slips) = json::parse(text);
        slips
            .into_iter()
            .for_each(|(line, cause)| reader.unreadable(&format!("line {line}"), cause));
        match value {
            Some(Value::Table(file)) => reader.file(file),
            Some(_) => reader.unreadable(
                "the file",
                "it should be one object, in { }, with lists such as \"queues\"".into(),
            ),
            None => {}
        }
    }
    reader.count_unlisted();
    let Reader {
        ledger,
        users,
        permissions,
        findings,
        ..
    } = reader;
    Report {
        definitions: Definitions {
            users,
            permissions,
            ..ledger.new_since(existing)
        },
        findings,
    }
}

struct Reader<'a> {
    target: &'a Target<'a>,
    existing: &'a Definitions,
    ledger: Ledger,
    users: Vec<UserSpec>,
    /// The users that will exist, and for those that did, their place in `existing`.
    user_names: HashMap<String, Option<usize>>,
    permissions: Vec<PermissionSpec>,
    /// A file with no list of vhosts means those that it names.
    implies_vhosts: bool,
    /// What the file declares, whether or not it could be made.
    declared: HashSet<Node>,
    findings: Vec<Finding>,
    /// How many there have been of each [`Severity`].
    found: [usize; 3],
    /// What is being read, as a finding would name it.
    subject: String,
    personal: bool,
}

impl<'a> Reader<'a> {
    fn new(target: &'a Target, existing: &'a Definitions) -> Self {
        Self {
            target,
            existing,
            ledger: Ledger::after(existing),
            users: Vec::new(),
            user_names: existing
                .users
                .iter()
                .enumerate()
                .map(|(index, user)| (user.name.clone(), Some(index)))
                .collect(),
            permissions: Vec::new(),
            implies_vhosts: target.vhost.is_none(),
            declared: HashSet::default(),
            findings: Vec::new(),
            found: [0; 3],
            subject: String::new(),
            personal: false,
        }
    }

    fn find(&mut self, severity: Severity, reason: String) {
        self.found[severity as usize] += 1;
        if self.found[severity as usize] <= MAX_FINDINGS {
            self.findings.push(Finding {
                severity,
                subject: clipped(&self.subject),
                reason: clipped(&reason),
                personal: self.personal,
            });
        }
    }

    fn count_unlisted(&mut self) {
        for (severity, what) in [
            (Severity::LeftOut, "cannot be made"),
            (Severity::Ignored, "have no effect"),
        ] {
            let more = self.found[severity as usize].saturating_sub(MAX_FINDINGS);
            self.findings.extend((more > 0).then(|| Finding {
                severity,
                subject: "the file".into(),
                reason: format!("{more} further parts of it {what}"),
                personal: false,
            }));
        }
    }

    fn unreadable(&mut self, subject: &str, reason: String) {
        self.subject = subject.into();
        self.find(Severity::Unreadable, reason);
    }

    fn file(&mut self, file: Table) {
        let has_keys = !file.is_empty();
        let lengths = file.iter().map(|(_, value)| match value {
            Value::Array(entries) => entries.len(),
            _ => 0,
        });
        if lengths.sum::<usize>() > MAX_ENTRIES {
            return self.unreadable(
                "the file",
                format!("its lists have more than {MAX_ENTRIES} entries"),
            );
        }
        let Ok(mut file) = Item::new(Value::Table(file)) else {
            return;
        };
        let mut is_known = ABOUT.iter().filter(|key| !file.all(key).is_empty()).count() > 0;
        for (key, scope, read_item) in SECTIONS {
            self.personal = scope == Scope::Users;
            for list in file.all(key) {
                is_known = true;
                self.section(key, scope, read_item, list);
            }
        }
        self.subject = "the vhost".into();
        file.all("limits")
            .iter()
            .for_each(|limits| self.limits(limits));
        self.subject = "the file".into();
        if has_keys && !is_known {
            return self.find(
                Severity::Unreadable,
                "it has none of the lists of a definitions file, such as \"queues\"".into(),
            );
        }
        for key in file.unread() {
            match closest(key, SECTIONS.map(|(key, ..)| key)) {
                Some(near) => self.find(
                    Severity::LeftOut,
                    format!(
                        "{} is not a known list. Did you mean \"{near}\"?",
                        quote(key)
                    ),
                ),
                None => self.find(
                    Severity::Ignored,
                    format!("the key {} means nothing here", quote(key)),
                ),
            }
        }
    }

    fn section(&mut self, key: &str, scope: Scope, read_item: ReadItem, list: Value) {
        self.subject = quote(key);
        let items = match list {
            empty if is_empty(&empty) => return,
            _ if scope != Scope::Vhost && self.target.vhost.is_some() => {
                return self.find(
                    Severity::Ignored,
                    "an import into one vhost takes none".into(),
                );
            }
            Value::Array(items) => items,
            _ => return self.find(Severity::LeftOut, "it should be a list, in [ ]".into()),
        };
        self.implies_vhosts &= key != "vhosts";
        for (index, item) in items.into_iter().enumerate() {
            self.subject = format!("entry {} of \"{key}\"", index + 1);
            match Item::new(item).and_then(|mut item| read_item(self, &mut item).map(|()| item)) {
                Ok(item) => item.unread().for_each(|key| {
                    self.find(
                        Severity::Ignored,
                        format!("the key {} means nothing here", quote(key)),
                    )
                }),
                Err(cause) => self.find(Severity::LeftOut, cause),
            }
        }
    }

    fn limits(&mut self, limits: &Value) {
        if !is_empty(limits) {
            self.find(
                Severity::LeftOut,
                format!("Warren does not enforce its limits {limits}"),
            );
        }
    }

    fn vhost_of(&self, item: &mut Item) -> Read<String> {
        let written = item.text("vhost")?;
        Ok(self
            .target
            .vhost
            .or(written.as_deref())
            .unwrap_or(DEFAULT_VHOST)
            .to_owned())
    }

    fn enter(&mut self, vhost: &str) -> Read<()> {
        let is_implied =
            self.implies_vhosts || (vhost == DEFAULT_VHOST && self.target.vhost.is_none());
        if is_implied && !self.ledger.has_vhost(vhost) {
            self.admit_vhost(VhostSpec {
                name: vhost.into(),
                ..VhostSpec::default()
            })?;
        }
        self.ledger.require_vhost(vhost)
    }

    /// The item's vhost and name, which from here on are its subject.
    fn identify(&mut self, kind: &str, item: &mut Item) -> Read<(String, String)> {
        let (vhost, name) = (self.vhost_of(item)?, item.required("name")?);
        self.subject = named(kind, &name, &vhost);
        self.enter(&vhost)?;
        Ok((vhost, name))
    }

    fn admit_vhost(&mut self, spec: VhostSpec) -> Read<()> {
        check_name(&spec.name)?;
        self.ledger.vhost(spec);
        Ok(())
    }

    fn vhost(&mut self, item: &mut Item) -> Read<()> {
        let name = item.required("name")?;
        self.subject = named("vhost", &name, DEFAULT_VHOST);
        // Depending on the version, these stand beside the name, under "metadata", or in both places.
        let mut metadata = Item::new(Value::Table(item.table("metadata")?))?;
        let description = item
            .text("description")?
            .or(metadata.text("description")?)
            .unwrap_or_default();
        let tags = [item.tags()?, metadata.tags()?]
            .into_iter()
            .find(|tags| !tags.is_empty())
            .unwrap_or_default();
        let queue_type = item
            .text("default_queue_type")?
            .or(metadata.text("default_queue_type")?);
        let default_queue_type = match queue_type.as_deref() {
            None | Some("undefined") => QueueType::default(),
            Some(word) => QueueType::from_name(&word.to_lowercase()).ok_or_else(|| {
                format!("its default queue type {} is not supported", quote(word))
            })?,
        };
        item.all("tracing");
        item.all("limits")
            .iter()
            .for_each(|limits| self.limits(limits));
        self.admit_vhost(VhostSpec {
            name,
            description,
            tags,
            default_queue_type,
        })
    }

    fn global_parameter(&mut self, item: &mut Item) -> Read<()> {
        let name = item.required("name")?;
        self.subject = named("global parameter", &name, DEFAULT_VHOST);
        item.all("value");
        if ![
            "cluster_name",
            "cluster_tags",
            "internal_cluster_id",
            "imported_definition_hash_value",
        ]
        .contains(&name.as_str())
        {
            return Err("Warren has no global parameters".into());
        }
        self.find(
            Severity::Ignored,
            "it describes the cluster that the file came from".into(),
        );
        Ok(())
    }

    /// A parameter's value is never shown: a shovel's holds passwords.
    fn parameter(&mut self, item: &mut Item) -> Read<()> {
        let (vhost, component) = (self.vhost_of(item)?, item.required("component")?);
        self.subject = named("parameter", &item.required("name")?, &vhost);
        Err(format!(
            "Warren has no {} parameters",
            quote_if_needed(&component)
        ))
    }
}

/// A finding may cite a name or a value of any length.
fn clipped(text: &str) -> String {
    const SHOWN_BYTES: usize = 1000;
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    [shown, if shown.len() < text.len() { "…" } else { "" }].concat()
}

fn check_name(name: &str) -> Read<()> {
    if name.is_empty() {
        Err("its name is empty".into())
    } else {
        ledger::fits(name)
    }
}
