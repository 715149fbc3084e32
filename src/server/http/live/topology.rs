//! What is declared, as one user may see it: a scenario for the playground, and its warnings.

use foldhash::{HashMap, HashSet};

use super::sight::Sight;
use crate::analysis::definitions;
use crate::analysis::warnings::{self, Warning};
use crate::engine::{ApplyTo, Definitions, Engine, PolicySpec};
use crate::server::http::Login;

pub(super) struct Declared {
    definitions: Definitions,
    /// Vhosts with names that the user may not know.
    partial: HashSet<String>,
}

impl Declared {
    pub fn seen_by(engine: &Engine, login: &Login) -> Self {
        let sight = Sight::new(engine, login);
        let Definitions {
            mut vhosts,
            policies,
            mut exchanges,
            mut queues,
            mut bindings,
            ..
        } = engine.export();
        let mut partial = HashSet::default();
        let mut keep = |vhost: &String, name: &str| {
            let is_known = sight.knows(vhost, name);
            partial.extend((!is_known).then(|| vhost.clone()));
            is_known
        };
        vhosts.retain(|vhost| sight.knows_vhost(&vhost.name));
        exchanges.retain(|it| keep(&it.vhost, &it.name));
        queues.retain(|it| keep(&it.vhost, &it.name));
        bindings.retain(|binding| sight.knows_binding(binding));

        // A pattern may spell out names that are not the user's. Where it is withheld, each queue
        // and exchange gets a policy of its own, so that the copy still behaves the same.
        let (mut policies, withheld): (Vec<_>, Vec<_>) = policies.into_iter().partition(|it| {
            sight.makes_policies && sight.knows_vhost(&it.vhost) && !partial.contains(&it.vhost)
        });
        let withheld: HashMap<_, _> = withheld
            .into_iter()
            .map(|it| ((it.vhost.clone(), it.name.clone()), it))
            .collect();
        let mut stand_in = |vhost: &str, name: &str, apply_to, applied: Option<String>| {
            if let Some(policy) = applied.and_then(|applied| withheld.get(&(vhost.into(), applied)))
            {
                policies.push(PolicySpec {
                    name: format!("{}-{}", policy.name, policies.len() + 1),
                    pattern: format!("^{}$", fancy_regex::escape(name)),
                    apply_to,
                    ..policy.clone()
                });
            }
        };
        for it in exchanges.iter().filter(|_| !withheld.is_empty()) {
            let applied = engine
                .exchange_view(&it.vhost, &it.name)
                .and_then(|view| view.policy);
            stand_in(&it.vhost, &it.name, ApplyTo::Exchanges, applied);
        }
        for it in queues.iter().filter(|_| !withheld.is_empty()) {
            let applied = engine
                .queue_view(&it.vhost, &it.name, 0)
                .and_then(|view| view.policy);
            stand_in(&it.vhost, &it.name, ApplyTo::Queues, applied);
        }
        let definitions = Definitions {
            vhosts,
            policies,
            exchanges,
            queues,
            bindings,
            ..Definitions::default()
        };
        Self {
            definitions,
            partial,
        }
    }

    /// The scenario and the warnings. Slow for a large topology, so not for the broker's thread.
    pub fn explain(self) -> (String, Vec<Warning>) {
        let scenario = definitions::to_scenario(&self.definitions, &[]);
        // A part of a vhost would be warned of for lacking the rest.
        let (mut whole, is_whole) = (self.definitions, |vhost: &String| {
            !self.partial.contains(vhost)
        });
        whole.policies.retain(|it| is_whole(&it.vhost));
        whole.exchanges.retain(|it| is_whole(&it.vhost));
        whole.queues.retain(|it| is_whole(&it.vhost));
        whole.bindings.retain(|it| is_whole(&it.vhost));
        (scenario, warnings::of_definitions(&whole))
    }
}
