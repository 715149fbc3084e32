//! Answers in RabbitMQ's shapes.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::engine::Refusal;
use crate::wire::ReplyCode;

pub(super) fn json(value: &impl Serialize) -> Response {
    let body = serde_json::to_vec(value).expect("every key is a string");
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Error {
    #[serde(skip)]
    status: StatusCode,
    error: &'static str,
    pub reason: String,
}

impl Error {
    pub fn new(status: StatusCode, error: &'static str, reason: impl ToString) -> Self {
        Self {
            status,
            error,
            reason: reason.to_string(),
        }
    }

    pub fn bad_request(reason: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", reason)
    }

    /// RabbitMQ answers 401 to a user who is known and not allowed, too.
    pub fn not_authorised(reason: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "not_authorised", reason)
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Object Not Found", "Not Found")
    }

    /// For something that the request needs, and is not about.
    pub fn missing(reason: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", reason)
    }

    pub fn too_large(reason: impl ToString) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "payload_too_large", reason)
    }

    pub fn unavailable(reason: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", reason)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal.code {
            ReplyCode::AccessRefused | ReplyCode::NotAllowed => Self::not_authorised(refusal.text),
            ReplyCode::NotFound => Self::missing(refusal.text),
            _ => Self::bad_request(refusal.text),
        }
    }
}

impl From<String> for Error {
    fn from(reason: String) -> Self {
        Self::bad_request(reason)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (self.status, json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Basic realm=\"Warren\"");
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
        response.extensions_mut().insert(self);
        response
    }
}
