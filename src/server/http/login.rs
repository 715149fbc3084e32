//! Who is asking, and what they may see.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use subtle::ConstantTimeEq;

use super::guard::header;
use super::listener::Caller;
use super::{Api, Error};
use crate::engine::{Access, Actor, Engine, UserSpec};

/// What a user's tags allow. An administrator has every role, and any role includes the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Management,
    Policymaker,
    Monitoring,
    Administrator,
}

/// A user whose password was right, and who has at least the management role.
#[derive(Clone)]
pub(super) struct Login {
    /// `None` is the operator, who can read the data folder and so is bound by nothing.
    user: Option<Arc<UserSpec>>,
}

impl Login {
    pub const OPERATOR: Self = Self { user: None };

    pub fn is_operator(&self) -> bool {
        self.user.is_none()
    }

    /// The operator's is empty, which no user's can be.
    pub fn name(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.name)
    }

    pub fn tags(&self) -> &[String] {
        self.user.as_ref().map_or(&[], |user| &user.tags)
    }

    pub fn needs(&self, role: Role) -> Result<(), Error> {
        let kind = match role {
            _ if self.has(role) => return Ok(()),
            Role::Management => "management",
            Role::Policymaker => "policymaker",
            Role::Monitoring => "monitor",
            Role::Administrator => "administrator",
        };
        Err(Error::not_authorised(format!("Not {kind} user")))
    }

    pub fn has(&self, role: Role) -> bool {
        self.is_operator()
            || self.tags().iter().any(|tag| match tag.as_str() {
                "administrator" => true,
                "monitoring" => [Role::Management, Role::Monitoring].contains(&role),
                "policymaker" => [Role::Management, Role::Policymaker].contains(&role),
                "management" => role == Role::Management,
                _ => false,
            })
    }

    /// For whatever changes a vhost or reads its messages: the engine checks the permissions.
    pub fn actor(&self, engine: &Engine, vhost: &str) -> Result<Actor, Error> {
        Ok(match &self.user {
            Some(user) => engine.actor(&user.name, vhost)?,
            None => engine.operator(vhost)?,
        })
    }

    /// Whether the user may look inside a vhost.
    pub fn enters(&self, engine: &Engine, vhost: &str) -> bool {
        self.has(Role::Administrator) || self.actor(engine, vhost).is_ok()
    }

    /// Whether a vhost may be named to this user.
    pub fn sees_vhost(&self, engine: &Engine, vhost: &str) -> bool {
        self.has(Role::Monitoring) || self.actor(engine, vhost).is_ok()
    }

    /// Whether a queue or an exchange may be named to this user.
    pub fn sees(&self, engine: &Engine, vhost: &str, name: &str) -> bool {
        let permits = |&access| self.may(engine, vhost, access, name);
        if self.has(Role::Monitoring) {
            self.enters(engine, vhost)
        } else {
            Access::ALL.iter().any(permits)
        }
    }

    /// Showing a message takes [`Access::Read`] on its queue, whatever the user's tags.
    pub fn may(&self, engine: &Engine, vhost: &str, access: Access, name: &str) -> bool {
        let name = if name.is_empty() { "amq.default" } else { name };
        self.is_operator() || engine.permits(self.name(), vhost, access, name)
    }

    /// Whether that user's connections, channels and consumers may be shown to this one.
    pub fn sees_clients_of(&self, user: &str) -> bool {
        self.has(Role::Monitoring) || user == self.name()
    }
}

impl<S: Sync> FromRequestParts<S> for Login {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let login = parts.extensions.get().cloned();
        login.ok_or_else(|| Error::not_authorised("Login failed"))
    }
}

fn credentials(parts: &Parts) -> Option<(String, Vec<u8>)> {
    let (scheme, encoded) = header(&parts.headers, "authorization")?.split_once(' ')?;
    let pair = STANDARD.decode(encoded.trim()).ok()?;
    let colon = pair.iter().position(|&byte| byte == b':')?;
    let name = String::from_utf8(pair[..colon].to_vec()).ok()?;
    scheme
        .eq_ignore_ascii_case("basic")
        .then(|| (name, pair[colon + 1..].to_vec()))
}

async fn log_in(api: &Api, parts: &Parts) -> Result<Login, Error> {
    let refused = || Error::not_authorised("Login failed");
    let token = header(&parts.headers, "authorization").and_then(|it| it.strip_prefix("Bearer "));
    if token.is_some_and(|token| token.as_bytes().ct_eq(api.token.as_bytes()).into()) {
        return Ok(Login::OPERATOR);
    }
    let (name, password) = credentials(parts).ok_or_else(refused)?;
    let caller = Caller::of(&parts.extensions);
    // A proxy on this machine speaks for a client that may be anywhere.
    let proxied = ["forwarded", "x-forwarded-for", "x-real-ip"]
        .iter()
        .any(|&name| parts.headers.contains_key(name));
    let (user, loopback) = (name.clone(), caller.is_loopback() && !proxied);
    let found = api
        .call(move |engine| Ok(engine.authenticate(&user, password, loopback).cloned()))
        .await?;
    let (cause, error) = match found.map(|user| Login {
        user: Some(Arc::new(user)),
    }) {
        Ok(login) if login.has(Role::Management) => return Ok(login),
        Ok(_) => (
            "the user has no management tag".into(),
            Error::not_authorised("Not management user"),
        ),
        Err(failure) => (failure.to_string(), refused()),
    };
    tracing::warn!(
        "HTTP login of {name:?} from {} refused: {cause}",
        caller.remote
    );
    Err(error)
}

/// Lets a request through only with a login, which handlers can then take as an argument.
pub(super) async fn require(State(api): State<Api>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let login = match log_in(&api, &parts).await {
        Ok(login) => login,
        Err(error) => return error.into_response(),
    };
    let (method, uri, caller) = (
        parts.method.clone(),
        parts.uri.clone(),
        Caller::of(&parts.extensions),
    );
    parts.extensions.insert(login.clone());
    let response = next.run(Request::from_parts(parts, body)).await;
    let request = || {
        let who = if login.is_operator() {
            "warren ctl".into()
        } else {
            format!("{:?}", login.name())
        };
        format!("{method} {} by {who} from {}", uri.path(), caller.remote)
    };
    let is_traffic = method == Method::POST
        && ["/publish", "/get"]
            .iter()
            .any(|end| uri.path().ends_with(end));
    match response.extensions().get::<Error>() {
        Some(error) if response.status() == StatusCode::UNAUTHORIZED => {
            tracing::warn!("{} refused: {:?}", request(), error.reason);
        }
        _ if response.status().is_success() && !method.is_safe() && !is_traffic => {
            tracing::info!("{}", request())
        }
        _ => tracing::debug!("{}: {}", request(), response.status()),
    }
    response
}
