//! A request's user, path and query.

use std::collections::HashMap;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::Method;
use axum::http::request::Parts;

use super::{Api, Error, Login};
use crate::engine::{Actor, Engine};

/// A request whose `{vhost}`, if its path has one, exists and is open to the user.
#[derive(Clone)]
pub(super) struct Ask {
    pub api: Api,
    pub login: Login,
    path: HashMap<String, String>,
    query: HashMap<String, String>,
}

impl Ask {
    /// A part of the path, by its name in the route; empty if the route has none.
    pub fn part(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    pub fn name(&self) -> &str {
        self.part("name")
    }

    pub fn vhost(&self) -> Option<&str> {
        self.path.get("vhost").map(String::as_str)
    }

    pub fn covers(&self, vhost: &str) -> bool {
        self.vhost().is_none_or(|only| only == vhost)
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.option(name) == Some("true")
    }

    pub fn actor(&self, engine: &Engine) -> Result<Actor, Error> {
        self.login.actor(engine, self.part("vhost"))
    }

    /// Refuses a name whether or not it exists, so that the refusal tells nothing.
    pub fn must_see(&self, engine: &Engine, name: &str) -> Result<(), Error> {
        let seen = self.login.sees(engine, self.part("vhost"), name);
        seen.then_some(())
            .ok_or_else(|| Error::not_authorised(format!("User has no permission on '{name}'")))
    }

    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &mut Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let ask = self.clone();
        self.api.call(move |engine| work(&ask, engine)).await
    }

    fn enter(&self, engine: &Engine, vhost: &str, method: &Method) -> Result<(), Error> {
        if engine.operator(vhost).is_err() {
            return Err(match *method {
                Method::GET | Method::DELETE => Error::not_found(),
                _ => Error::missing("vhost_not_found"),
            });
        }
        let is_open = self.login.enters(engine, vhost);
        is_open
            .then_some(())
            .ok_or_else(|| Error::not_authorised("User not authorised to access virtual host"))
    }
}

impl FromRequestParts<Api> for Ask {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Error> {
        let path = Path::from_request_parts(parts, api).await;
        let ask = Self {
            api: api.clone(),
            login: Login::from_request_parts(parts, api).await?,
            path: path.map_err(Error::bad_request)?.0,
            query: Query::try_from_uri(&parts.uri)
                .map_err(Error::bad_request)?
                .0,
        };
        if ask.vhost().is_some() {
            let method = parts.method.clone();
            ask.call(move |ask, engine| ask.enter(engine, ask.part("vhost"), &method))
                .await?;
        }
        Ok(ask)
    }
}
