//! Long lists, taken from the broker's thread in slices and cut down to what a user may see.

use super::{Api, Error, Login};
use crate::engine::{
    BindingFilter, BindingSpec, ConnectionId, ConnectionView, Engine, ExchangeView, QueueView,
};

impl Api {
    /// What `view` makes of each key. Whatever has gone since the keys were taken is left out.
    async fn gather<K: Send + 'static, T: Send + 'static>(
        &self,
        keys: Vec<K>,
        view: impl Fn(&Engine, K) -> Option<T> + Send + 'static,
    ) -> Result<Vec<T>, Error> {
        let mut keys = keys.into_iter();
        let found = Vec::with_capacity(keys.len());
        self.in_slices(found, move |engine, found| {
            let key = keys.next();
            Ok(key.map(|key| found.extend(view(engine, key))).is_some())
        })
        .await
    }

    /// By the vhost and name that `place` gives.
    async fn gather_named<K: Ord + Send + 'static, T: Send + 'static>(
        &self,
        login: &Login,
        vhost: Option<&str>,
        ids: fn(&Engine, Option<&str>) -> Vec<K>,
        view: fn(&Engine, K) -> Option<T>,
        place: fn(&T) -> (&str, &str),
    ) -> Result<Vec<T>, Error> {
        let (login, vhost) = (login.clone(), vhost.map(String::from));
        let ids = self.call(move |engine| Ok(ids(engine, vhost.as_deref())));
        let mut ids = ids.await?;
        // The engine's memory is then read in order.
        ids.sort_unstable();
        let seen = move |engine: &Engine, id| {
            view(engine, id).filter(|view| {
                let (vhost, name) = place(view);
                login.sees(engine, vhost, name)
            })
        };
        let mut found = self.gather(ids, seen).await?;
        found.sort_unstable_by(|left, right| place(left).cmp(&place(right)));
        Ok(found)
    }

    /// By vhost and name.
    pub async fn queues(
        &self,
        login: &Login,
        vhost: Option<&str>,
    ) -> Result<Vec<QueueView>, Error> {
        let (ids, view) = (Engine::queue_ids, Engine::listed_queue);
        self.gather_named(login, vhost, ids, view, |it| {
            (&it.spec.vhost, &it.spec.name)
        })
        .await
    }

    /// By vhost and name.
    pub async fn exchanges(
        &self,
        login: &Login,
        vhost: Option<&str>,
    ) -> Result<Vec<ExchangeView>, Error> {
        let (ids, view) = (Engine::exchange_ids, Engine::listed_exchange);
        self.gather_named(login, vhost, ids, view, |it| {
            (&it.spec.vhost, &it.spec.name)
        })
        .await
    }

    pub async fn connections_among(
        &self,
        login: &Login,
        ids: Vec<ConnectionId>,
    ) -> Result<Vec<ConnectionView>, Error> {
        let login = login.clone();
        self.gather(ids, move |engine, id| {
            let view = engine.connection_view(id);
            view.filter(|view| login.sees_clients_of(&view.user))
        })
        .await
    }

    pub async fn connections(&self, login: &Login) -> Result<Vec<ConnectionView>, Error> {
        let ids = self.call(|engine| Ok(engine.connection_ids(|_| true)));
        self.connections_among(login, ids.await?).await
    }

    /// By vhost, source, destination and key, without the default exchange's implicit ones.
    pub async fn bindings(
        &self,
        login: &Login,
        filter: BindingFilter,
    ) -> Result<Vec<BindingSpec>, Error> {
        let walk = self.call(move |engine| Ok(engine.walk_bindings(&filter)));
        let (Some(mut walk), login) = (walk.await?, login.clone()) else {
            return Ok(Vec::new());
        };
        let step = move |engine: &mut Engine, found: &mut Vec<BindingSpec>| {
            let Some(binding) = engine.next_binding(&mut walk) else {
                return Ok(false);
            };
            let sees = |name| login.sees(engine, &binding.vhost, name);
            if sees(&binding.source) && sees(&binding.destination) {
                found.push(binding);
            }
            Ok(true)
        };
        let mut found = self.in_slices(Vec::new(), step).await?;
        found.sort_by(|left, right| order(left).cmp(&order(right)));
        Ok(found)
    }
}

fn order(binding: &BindingSpec) -> [&str; 4] {
    [
        &binding.vhost,
        &binding.source,
        &binding.destination,
        &binding.routing_key,
    ]
}
