//! Definitions as a scenario's text, and back. Users and permissions never cross.

use std::collections::BTreeMap;

use super::{Finding, Severity, listed};
use crate::analysis::ledger::{Ledger, RESERVED, built_in};
use crate::engine::{ApplyTo, Definitions, DestinationKind};
use crate::scenario::{
    self, Action, Binding, DEFAULT_VHOST, Exchange, Policy, Queue, Scenario, limits,
    parse_statement,
};
use crate::wire::{Table, Value};

/// How a comment starts that marks a part of a definitions file which is missing from its scenario.
pub const LEFT_OUT: &str = "// Left out: ";

/// Arguments and policy keys that are milliseconds, and read better as `10s`.
const DURATIONS: [&str; 3] = ["message-ttl", "expires", "consumer-timeout"];

/// A scenario that declares `definitions`. Comments at its top list what `findings` left out.
pub fn to_scenario(definitions: &Definitions, findings: &[Finding]) -> String {
    // For each vhost: its policies, exchanges, queues and bindings.
    let mut vhosts: BTreeMap<(bool, &str), [String; 4]> = BTreeMap::new();
    let mut add = |vhost, group: usize, action: Option<Action>| {
        let groups = vhosts.entry((vhost != DEFAULT_VHOST, vhost)).or_default();
        groups[group].extend(action.map(line));
    };
    for it in &definitions.vhosts {
        add(it.name.as_str(), 0, None);
    }
    for it in &definitions.policies {
        add(
            &it.vhost,
            0,
            Some(Action::Policy(Policy {
                name: it.name.clone(),
                pattern: it.pattern.clone(),
                apply_to: (it.apply_to != ApplyTo::All).then(|| it.apply_to.name().into()),
                priority: it.priority.clamp(i32::MIN.into(), i32::MAX.into()),
                definition: table(&it.definition),
            })),
        );
    }
    for it in definitions
        .exchanges
        .iter()
        .filter(|it| built_in(&it.name).is_none())
    {
        add(
            &it.vhost,
            1,
            Some(Action::Exchange(Exchange {
                name: it.name.clone(),
                kind: it.kind.name().into(),
                durable: it.durable,
                auto_delete: it.auto_delete,
                internal: it.internal,
                passive: false,
                arguments: table(&it.arguments),
            })),
        );
    }
    for it in &definitions.queues {
        let mut arguments = table(&it.arguments);
        arguments
            .0
            .retain(|(name, value)| name != "x-queue-type" || value.as_text() != Some("classic"));
        add(
            &it.vhost,
            2,
            Some(Action::Queue(Queue {
                name: it.name.clone(),
                durable: it.durable,
                exclusive: it.exclusive,
                auto_delete: it.auto_delete,
                passive: false,
                server_named: it.name.starts_with(RESERVED),
                arguments,
            })),
        );
    }
    for it in &definitions.bindings {
        add(
            &it.vhost,
            3,
            Some(Action::Bind(Binding {
                destination: it.destination.clone(),
                to_exchange: it.destination_kind == DestinationKind::Exchange,
                source: it.source.clone(),
                key: it.routing_key.clone(),
                arguments: table(&it.arguments),
            })),
        );
    }
    let left_out = findings
        .iter()
        .filter(|finding| finding.severity == Severity::LeftOut && !finding.personal);
    let comment = |line: &String| format!("{LEFT_OUT}{}\n", line.replace(char::is_control, " "));
    let mut paragraphs = vec![listed(left_out).iter().map(comment).collect::<String>()];
    for ((is_named, name), groups) in vhosts {
        paragraphs.extend(is_named.then(|| format!("{}\n", Action::Vhost { name: name.into() })));
        paragraphs.extend(groups);
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n")
}

/// The line for a declaration. The language cannot write every argument: one called `durable`
/// would read as the option.
fn line(mut action: Action) -> String {
    let reads_back =
        |action: &Action| parse_statement(&action.to_string()).is_ok_and(|it| it.action == *action);
    if reads_back(&action) {
        return format!("{action}\n");
    }
    let mut text = String::new();
    if let Action::Queue(Queue { arguments, .. }) | Action::Exchange(Exchange { arguments, .. }) =
        &mut action
    {
        let unknown = arguments.0.extract_if(.., |(name, _)| {
            !name.starts_with("x-") && name != "alternate-exchange"
        });
        text = format!(
            "// Without the arguments {}, which the broker ignores.\n",
            scenario::Table(unknown.collect())
        );
    }
    format!(
        "{text}{}{action}\n",
        if reads_back(&action) { "" } else { LEFT_OUT }
    )
}

/// The topology that stands once every line has run, without what only a connection can own.
pub fn from_scenario(scenario: &Scenario) -> Definitions {
    let mut ledger = Ledger::for_scenario();
    for statement in scenario.in_order() {
        if !matches!(&statement.action, Action::Queue(it) if it.server_named || it.name.is_empty())
        {
            // What the broker would refuse is not part of the topology.
            ledger.perform(statement).ok();
        }
    }
    ledger.new_since(&Definitions::default())
}

fn table(table: &Table) -> scenario::Table {
    let entry = |(name, given): (&str, &Value)| {
        let is_time = DURATIONS.contains(&name.trim_start_matches("x-"));
        let ms = given
            .as_integer()
            .and_then(|ms| u64::try_from(ms).ok())
            .filter(|ms| is_time && *ms <= limits::TIME_MS);
        (
            name.to_owned(),
            ms.map_or_else(|| given.into(), scenario::Value::Duration),
        )
    };
    scenario::Table(table.iter().map(entry).collect())
}
