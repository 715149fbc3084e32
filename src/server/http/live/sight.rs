//! Which names and which messages one user may see.

use super::batch::Owners;
use crate::engine::{
    Access, BUILT_IN_EXCHANGES, BindingSpec, ClientInfo, ConnectionView, Engine, View,
};
use crate::server::http::login::{Login, Role};

/// The one client property that the picture shows.
const CONNECTION_NAME: &str = "connection_name";

pub(super) struct Sight<'a> {
    engine: &'a Engine,
    login: &'a Login,
    pub user: &'a str,
    pub administers: bool,
    pub makes_policies: bool,
    /// Such a user knows every client, and every name in own vhosts, but reads only what permissions
    /// allow.
    pub monitors: bool,
}

impl<'a> Sight<'a> {
    pub fn new(engine: &'a Engine, login: &'a Login) -> Self {
        Self {
            engine,
            login,
            user: login.name(),
            administers: login.has(Role::Administrator),
            makes_policies: login.has(Role::Policymaker),
            monitors: login.has(Role::Monitoring),
        }
    }

    pub fn is_member(&self, vhost: &str) -> bool {
        self.login.actor(self.engine, vhost).is_ok()
    }

    pub fn knows_vhost(&self, vhost: &str) -> bool {
        self.login.sees_vhost(self.engine, vhost)
    }

    /// A queue's name or an exchange's. Those that every vhost has are no secret.
    pub fn knows(&self, vhost: &str, name: &str) -> bool {
        self.login.sees(self.engine, vhost, name)
            || (BUILT_IN_EXCHANGES.iter().any(|it| it.0 == name) && self.knows_vhost(vhost))
    }

    pub fn knows_binding(&self, binding: &BindingSpec) -> bool {
        self.knows(&binding.vhost, &binding.source)
            && self.knows(&binding.vhost, &binding.destination)
    }

    pub fn reads(&self, vhost: &str, name: &str) -> bool {
        self.login.may(self.engine, vhost, Access::Read, name)
    }

    /// Another user's exclusive queue is closed, whatever the permissions say of its name.
    pub fn reads_queue(&self, vhost: &str, queue: &str, owners: &Owners) -> bool {
        self.reads(vhost, queue) && (self.administers || owners.is_open_to(self.user, vhost, queue))
    }

    pub fn narrow(&self, view: &mut View, owners: &Owners) {
        let View {
            at: _,
            vhosts,
            exchanges,
            queues,
            bindings,
            connections,
        } = view;
        vhosts.retain(|vhost| self.knows_vhost(vhost));
        exchanges.retain(|it| self.knows(&it.spec.vhost, &it.spec.name));
        queues.retain(|it| self.knows(&it.spec.vhost, &it.spec.name));
        bindings.retain(|binding| self.knows_binding(binding));
        for queue in queues.iter_mut() {
            let has_listed = !(queue.first_ready.is_empty() && queue.first_unacked.is_empty());
            if has_listed && !self.reads_queue(&queue.spec.vhost, &queue.spec.name, owners) {
                (queue.first_ready, queue.first_unacked) = Default::default();
            }
        }

        let consumers = queues.iter().flat_map(|queue| &queue.consumers);
        let consuming: foldhash::HashSet<_> = consumers.map(|it| it.channel.connection).collect();
        connections.retain_mut(|connection| {
            if self.monitors
                || (*connection.user == *self.user && self.knows_vhost(&connection.vhost))
            {
                let properties = &mut connection.client.properties.0;
                properties.retain(|(name, _)| name == CONNECTION_NAME);
                return true;
            }
            // Somebody else's is drawn, without a name, where it consumes from a known queue.
            *connection = ConnectionView {
                id: connection.id,
                vhost: connection.vhost.clone(),
                user: "".into(),
                client: ClientInfo::default(),
                connected_at: 0,
                channels: Vec::new(),
            };
            consuming.contains(&connection.id)
        });
    }
}
