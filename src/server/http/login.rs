//! Who is asking, and what they may see.

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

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
    user: UserSpec,
}

impl Login {
    pub fn name(&self) -> &str {
        &self.user.name
    }

    pub fn tags(&self) -> &[String] {
        &self.user.tags
    }

    pub fn has(&self, role: Role) -> bool {
        self.tags().iter().any(|tag| match tag.as_str() {
            "administrator" => true,
            "monitoring" => [Role::Management, Role::Monitoring].contains(&role),
            "policymaker" => [Role::Management, Role::Policymaker].contains(&role),
            "management" => role == Role::Management,
            _ => false,
        })
    }

    /// False once the user's password or tags have changed. A long answer must keep asking.
    pub fn is_current(&self, engine: &Engine) -> bool {
        engine.user(self.name()) == Some(&self.user)
    }

    /// For whatever changes a vhost or reads its messages: the engine checks the permissions.
    pub fn actor(&self, engine: &Engine, vhost: &str) -> Result<Actor, Error> {
        Ok(engine.actor(self.name(), vhost)?)
    }

    pub fn sees_vhost(&self, engine: &Engine, vhost: &str) -> bool {
        self.has(Role::Monitoring) || self.actor(engine, vhost).is_ok()
    }

    /// Whether a queue or an exchange may be named to this user.
    pub fn sees(&self, engine: &Engine, vhost: &str, name: &str) -> bool {
        let permits = |&access| self.may(engine, vhost, access, name);
        self.has(Role::Monitoring) || Access::ALL.iter().any(permits)
    }

    /// Showing a message takes [`Access::Read`] on its queue, whatever the user's tags.
    pub fn may(&self, engine: &Engine, vhost: &str, access: Access, name: &str) -> bool {
        let name = if name.is_empty() { "amq.default" } else { name };
        engine.permits(self.name(), vhost, access, name)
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
    let (cause, error) = match found.map(|user| Login { user }) {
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
    match log_in(&api, &parts).await {
        Ok(login) => {
            parts.extensions.insert(login);
            next.run(Request::from_parts(parts, body)).await
        }
        Err(error) => error.into_response(),
    }
}
