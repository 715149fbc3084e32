//! A request's body, read within limits.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use tokio::sync::SemaphorePermit;

use super::{Api, Error};
use crate::analysis::definitions::json::FromJson;
use crate::analysis::definitions::{Item, MAX_BYTES};
use crate::wire::Value;

/// For a body that holds neither definitions nor a message.
pub(super) const MAX_BODY_BYTES: usize = 1 << 20;
/// How many larger ones may be in memory at once.
pub(in crate::server::http) const MAX_LARGE_BODIES: usize = 4;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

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

impl Api {
    /// For definitions, and for a message. A body that may be large waits for its turn, which is to
    /// be kept for as long as what is made of the body.
    pub(super) async fn read_large(
        &self,
        body: Body,
    ) -> Result<(Bytes, Option<SemaphorePermit<'_>>), Error> {
        let size = body.size_hint();
        let may_be_large = size
            .upper()
            .is_none_or(|bytes| bytes > MAX_BODY_BYTES as u64);
        let turn = match may_be_large && size.lower() <= MAX_BYTES as u64 {
            true => self.large_bodies.acquire().await.ok(),
            false => None,
        };
        Ok((read(body, MAX_BYTES).await?, turn))
    }
}

async fn read(body: Body, limit: usize) -> Result<Bytes, Error> {
    let too_large = || {
        Error::too_large(format!(
            "the body must be whole, and at most {} MiB",
            limit >> 20
        ))
    };
    let too_slow = |_| {
        Error::new(
            StatusCode::REQUEST_TIMEOUT,
            "timeout",
            "the body came too slowly",
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let read = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit));
    read.await.map_err(too_slow)?.map_err(|_| too_large())
}
