//! A broker's declarations as a whole, and the order in which they can be made.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Engine;
use super::refusal::Refusal;
use super::spec::*;

/// Everything that is declared on a broker, without the built-in exchanges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    pub vhosts: Vec<VhostSpec>,
    pub users: Vec<UserSpec>,
    pub permissions: Vec<PermissionSpec>,
    pub policies: Vec<PolicySpec>,
    pub exchanges: Vec<ExchangeSpec>,
    pub queues: Vec<QueueSpec>,
    pub bindings: Vec<BindingSpec>,
}

/// One of the [`Definitions`]. It displays as its kind and name.
#[derive(Clone, Debug, PartialEq)]
pub enum Definition {
    Vhost(VhostSpec),
    User(UserSpec),
    Permission(PermissionSpec),
    Policy(PolicySpec),
    Exchange(ExchangeSpec),
    Queue(QueueSpec),
    Binding(BindingSpec),
}

impl Definitions {
    /// Each comes after whatever it refers to.
    pub fn into_items(self) -> Vec<Definition> {
        let mut items = Vec::new();
        items.extend(self.vhosts.into_iter().map(Definition::Vhost));
        items.extend(self.users.into_iter().map(Definition::User));
        items.extend(self.permissions.into_iter().map(Definition::Permission));
        items.extend(self.policies.into_iter().map(Definition::Policy));
        items.extend(self.exchanges.into_iter().map(Definition::Exchange));
        items.extend(self.queues.into_iter().map(Definition::Queue));
        items.extend(self.bindings.into_iter().map(Definition::Binding));
        items
    }
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vhost(it) => write!(f, "vhost '{}'", it.name),
            Self::User(it) => write!(f, "user '{}'", it.name),
            Self::Permission(it) => {
                write!(f, "permissions of '{}' in vhost '{}'", it.user, it.vhost)
            }
            Self::Policy(it) => write!(f, "policy '{}' in vhost '{}'", it.name, it.vhost),
            Self::Exchange(it) => it.resource().fmt(f),
            Self::Queue(it) => it.resource().fmt(f),
            Self::Binding(it) => write!(
                f,
                "binding from '{}' to '{}' in vhost '{}'",
                it.source, it.destination, it.vhost
            ),
        }
    }
}

impl Engine {
    /// Makes one thing, as the operator. Gives whether it is new.
    pub fn define(&mut self, definition: Definition) -> Result<bool, Refusal> {
        match definition {
            Definition::Vhost(spec) => self.put_vhost(spec),
            Definition::User(spec) => self.put_user(spec),
            Definition::Permission(spec) => self.put_permission(spec),
            Definition::Policy(spec) => self.put_policy(spec),
            Definition::Exchange(spec) => self.declare_exchange(&self.operator(&spec.vhost)?, spec),
            Definition::Queue(spec) => {
                let status = self.declare_queue(&self.operator(&spec.vhost)?, spec)?;
                Ok(status.is_new)
            }
            Definition::Binding(spec) => self.bind(&self.operator(&spec.vhost)?, spec),
        }
    }

    /// Makes them all, up to the first that is refused.
    pub fn import(&mut self, definitions: Definitions) -> Result<(), Refusal> {
        let mut items = definitions.into_items().into_iter();
        let outcome = items.try_for_each(|item| self.define(item).map(drop));
        self.finish_chores();
        outcome
    }
}
