//! Vhosts, users, permissions and policies. Each `put` gives whether the thing is new, and each
//! `delete` whether it existed.

use std::mem::take;

use super::arguments::check_name_length;
use super::catalog::Stored;
use super::chores::Chore;
use super::event::EventKind;
use super::ids::Name;
use super::refusal::Refusal;
use super::spec::*;
use super::users::{Actor, Permission};
use super::{Engine, Vhost, VhostId};
use crate::wire::Table;

fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    if name.is_empty() {
        return Err(Refusal::precondition(format!("{what} cannot be empty")));
    }
    check_name_length(what, name)
}

impl Engine {
    /// Adds the vhost with its built-in exchanges, or replaces its settings.
    pub fn put_vhost(&mut self, spec: VhostSpec) -> Result<bool, Refusal> {
        check_name("a vhost's name", &spec.name)?;
        self.finish_namesake(&spec.name, None);
        self.save(Stored::Vhost(&spec));
        let existing = self.vhost_names.get(spec.name.as_str()).copied();
        match existing {
            Some(id) => self.vhosts[id].spec = spec,
            None => self.add_vhost(spec),
        }
        Ok(existing.is_none())
    }

    pub(super) fn add_vhost(&mut self, spec: VhostSpec) {
        let name: Name = spec.name.as_str().into();
        let id = self.vhosts.insert(Vhost {
            name: name.clone(),
            spec,
            ..Vhost::default()
        });
        for (exchange, kind) in BUILT_IN_EXCHANGES {
            self.add_exchange(
                id,
                ExchangeSpec {
                    vhost: name.to_string(),
                    name: exchange.into(),
                    kind,
                    durable: true,
                    auto_delete: false,
                    internal: exchange == "amq.rabbitmq.trace",
                    arguments: Table::default(),
                },
            );
        }
        self.vhost_names.insert(name, id);
    }

    /// Closes its connections, and deletes everything in it.
    pub fn delete_vhost(&mut self, name: &str) -> bool {
        let Some(id) = self.vhost_names.remove(name) else {
            return false;
        };
        self.vhosts[id].deleted = true;
        self.access_epoch += 1;
        let contents = self.contents_of(id);
        for &queue in &contents.queues {
            // Or what each closing consumer gives back would go to the next.
            self.queues[queue].rotation.clear();
        }
        self.force_close(
            |actor| actor.vhost == id,
            &format!("vhost '{name}' is deleted"),
        );
        let vhost = &mut self.vhosts[id];
        let (spec, policies, permissions) = (
            take(&mut vhost.spec),
            take(&mut vhost.policies),
            take(&mut vhost.permissions),
        );
        for policy in policies.iter() {
            self.forget(Stored::Policy(policy));
        }
        for permission in permissions.values() {
            self.forget(Stored::Permission(&permission.spec));
        }
        self.forget(Stored::Vhost(&spec));
        self.advance(Chore::DeletedVhost(contents));
        true
    }

    /// Adds the user, or replaces the password and tags.
    pub fn put_user(&mut self, spec: UserSpec) -> Result<bool, Refusal> {
        check_name("a user's name", &spec.name)?;
        self.save(Stored::User(&spec));
        Ok(self.users.insert(spec.name.clone(), spec).is_none())
    }

    /// Closes the user's connections, and takes away the user's permissions.
    pub fn delete_user(&mut self, name: &str) -> bool {
        let Some(user) = self.users.remove(name) else {
            return false;
        };
        self.force_close(
            |actor| actor.user.as_deref() == Some(name),
            &format!("user '{name}' is deleted"),
        );
        for vhost in self.vhost_names.keys().cloned().collect::<Vec<_>>() {
            self.delete_permission(name, &vhost);
        }
        self.forget(Stored::User(&user));
        true
    }

    /// Takes effect at once, on open channels too.
    pub fn put_permission(&mut self, spec: PermissionSpec) -> Result<bool, Refusal> {
        let Actor { vhost, .. } = self.operator(&spec.vhost)?;
        if !self.users.contains_key(&spec.user) {
            return Err(Refusal::precondition(format!(
                "user {} not found",
                spec.user
            )));
        }
        let permission = Permission::new(spec)?;
        self.save(Stored::Permission(&permission.spec));
        self.access_epoch += 1;
        Ok(self.vhosts[vhost]
            .permissions
            .insert(permission.spec.user.clone(), permission)
            .is_none())
    }

    /// Open connections stay, and are refused from their next request on.
    pub fn delete_permission(&mut self, user: &str, vhost: &str) -> bool {
        let removed = self
            .vhost_names
            .get(vhost)
            .and_then(|&id| self.vhosts[id].permissions.remove(user));
        self.access_epoch += 1;
        removed
            .inspect(|permission| self.forget(Stored::Permission(&permission.spec)))
            .is_some()
    }

    /// In a large vhost it takes some turns; see [`Self::is_administering`].
    pub fn put_policy(&mut self, spec: PolicySpec) -> Result<bool, Refusal> {
        let Actor { vhost, .. } = self.operator(&spec.vhost)?;
        spec.validate()?;
        self.save(Stored::Policy(&spec));
        self.report(vhost, |_| EventKind::PolicyChanged {
            policy: spec.name.as_str().into(),
            removed: false,
        });
        let policies = &mut self.vhosts[vhost].policies;
        let replaced = policies.remove(&spec.name).is_some();
        policies.insert(spec);
        self.apply_policies(vhost);
        Ok(!replaced)
    }

    /// Its queues and exchanges fall back on the next policy that matches.
    pub fn delete_policy(&mut self, vhost: &str, name: &str) -> bool {
        let Some(&vhost) = self.vhost_names.get(vhost) else {
            return false;
        };
        let Some(spec) = self.vhosts[vhost].policies.remove(name) else {
            return false;
        };
        self.forget(Stored::Policy(&spec));
        self.report(vhost, |_| EventKind::PolicyChanged {
            policy: name.into(),
            removed: true,
        });
        self.apply_policies(vhost);
        true
    }

    pub(super) fn apply_policies(&mut self, vhost: VhostId) {
        self.chores
            .retain(|chore| !matches!(chore, Chore::Policies(it) if it.vhost == vhost));
        let mut contents = self.contents_of(vhost);
        // What the policy kills then dies in the order of the queues' declarations.
        contents.queues.reverse();
        self.advance(Chore::Policies(contents));
    }
}
