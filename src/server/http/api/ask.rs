//! A request, taken apart.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};

use super::{Api, Error, Login};
use crate::analysis::definitions::json::FromJson;
use crate::analysis::definitions::{Item, MAX_BYTES};
use crate::engine::{Actor, Engine};
use crate::wire::Value;

/// For a body that holds neither definitions nor a message.
const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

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

/// A JSON object, with its keys as RabbitMQ's clients write them. An empty body has none.
pub(super) struct Fields(pub Item);

impl Fields {
    pub fn parse(bytes: &[u8]) -> Result<Item, Error> {
        let text = if bytes.trim_ascii().is_empty() {
            b"{}"
        } else {
            bytes
        };
        let FromJson(value) = serde_json::from_slice(text)
            .map_err(|error| format!("the body is not JSON: {error}"))?;
        if !has_short_keys(&value) {
            return Err(Error::bad_request("a key is longer than 255 bytes"));
        }
        Ok(Item::new(value).map_err(|_| "the body should be a JSON object".to_owned())?)
    }
}

fn has_short_keys(value: &Value) -> bool {
    match value {
        Value::Array(values) => values.iter().all(has_short_keys),
        Value::Table(table) => table
            .iter()
            .all(|(key, value)| key.len() <= 255 && has_short_keys(value)),
        _ => true,
    }
}

impl FromRequest<Api> for Fields {
    type Rejection = Error;

    async fn from_request(request: Request, _: &Api) -> Result<Self, Error> {
        Self::parse(&read(request.into_body(), MAX_BODY_BYTES).await?).map(Self)
    }
}

/// For definitions, and for a message.
pub(super) async fn read_large(body: Body) -> Result<Bytes, Error> {
    read(body, MAX_BYTES).await
}

async fn read(body: Body, limit: usize) -> Result<Bytes, Error> {
    let too_large = || {
        let reason = format!("the body must be whole, and at most {} MiB", limit >> 20);
        Error::new(StatusCode::PAYLOAD_TOO_LARGE, "payload_too_large", reason)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit))
        .await
        .map_err(|_| {
            Error::new(
                StatusCode::REQUEST_TIMEOUT,
                "timeout",
                "the body came too slowly",
            )
        })?
        .map_err(|_| too_large())
}
