//! Requests to the broker that served the page.

use js_sys::{Promise, Reflect, Uint8Array};
use serde::de::DeserializeOwned;
use warren::analysis::live;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{AbortSignal, Headers, RequestCredentials, RequestInit, Response, Storage};

use crate::browser::window;

/// Kept for as long as the tab, so that a reload or a visit to the playground needs no new login.
const LOGIN_KEY: &str = "warren.login.v1";
/// A connection that died without a word is given up after this long.
const PATIENCE_MS: u32 = 60_000;

#[derive(PartialEq)]
pub enum Failure {
    /// No Warren answered.
    Absent,
    OtherVersion,
    Refused {
        status: u16,
        reason: String,
    },
}

impl Failure {
    pub fn sentence(&self) -> &str {
        match self {
            Self::Absent => "The broker is not answering.",
            Self::OtherVersion => "The broker now runs another version of Warren. Reload the page.",
            Self::Refused { reason, .. } => reason,
        }
    }
}

/// The broker, as one user or as nobody.
#[derive(Clone, Default, PartialEq)]
pub struct Broker {
    /// `user:password`, or empty.
    login: String,
}

fn tab_storage() -> Option<Storage> {
    window().session_storage().ok().flatten()
}

async fn settle(promise: Result<Promise, JsValue>) -> Result<JsValue, Failure> {
    let promise = promise.map_err(|_| Failure::Absent)?;
    promise.await.map_err(|_| Failure::Absent)
}

pub async fn pause(ms: u32) {
    yew::platform::time::sleep(std::time::Duration::from_millis(ms.into())).await;
}

/// `text` as one part of a path, or one value in a query.
pub fn escaped(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

/// A member of a JSON object.
pub fn member(json: &[u8], name: &str) -> Option<JsValue> {
    let object = js_sys::JSON::parse(str::from_utf8(json).ok()?).ok()?;
    Reflect::get(&object, &name.into()).ok()
}

impl Broker {
    pub fn remembered() -> Self {
        let login = tab_storage().and_then(|storage| storage.get_item(LOGIN_KEY).ok()?);
        Self {
            login: login.unwrap_or_default(),
        }
    }

    pub fn as_user(user: &str, password: &str) -> Self {
        Self {
            login: format!("{user}:{password}"),
        }
    }

    pub fn remember(&self) {
        if let Some(storage) = tab_storage() {
            storage.set_item(LOGIN_KEY, &self.login).ok();
        }
    }

    pub fn user(&self) -> Option<&str> {
        Some(self.login.split_once(':')?.0)
    }

    /// `path` is under `api/`, and `json` may be empty.
    pub async fn send(&self, method: &str, path: &str, json: &str) -> Result<Vec<u8>, Failure> {
        let (request, headers) = (
            RequestInit::new(),
            Headers::new().map_err(|_| Failure::Absent)?,
        );
        if !self.login.is_empty() {
            headers
                .set("authorization", &live::authorization(&self.login))
                .ok();
        }
        if !json.is_empty() {
            headers.set("content-type", "application/json").ok();
            request.set_body(&json.into());
        }
        request.set_method(method);
        request.set_headers(&headers);
        // Otherwise the browser would meet a refusal with a login box of its own.
        request.set_credentials(RequestCredentials::Omit);
        request.set_signal(Some(&AbortSignal::timeout_with_u32(PATIENCE_MS)));
        let asked = window().fetch_with_str_and_init(&format!("api/{path}"), &request);
        let response: Response = settle(Ok(asked)).await?.unchecked_into();
        let body = Uint8Array::new(&settle(response.array_buffer()).await?).to_vec();
        if response.ok() {
            return Ok(body);
        }
        let reason = member(&body, "reason").and_then(|reason| reason.as_string());
        Err(Failure::Refused {
            status: response.status(),
            reason: reason.ok_or(Failure::Absent)?,
        })
    }

    /// `path` is under `api/live/`.
    pub async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let bytes = self.send("GET", &format!("live/{path}"), "").await?;
        live::decode(&bytes).ok_or(Failure::OtherVersion)
    }
}
