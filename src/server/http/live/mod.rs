//! The routes behind the page's Live view. They answer in the format of [`crate::analysis::live`].

mod batch;
mod feed;
mod sight;
mod topology;

use std::time::Duration;

use axum::extract::{Query, State};
use axum::routing::get;
use axum::{Extension, Router};
use rustix::time::{ClockId, clock_gettime};
use serde::Deserialize;

use super::{Api, Error, Handle, Login};
use crate::analysis::live::{Topology, encode};
use crate::engine::Engine;
use feed::{Feed, Position};
use topology::Declared;

/// The pause after a look at the broker is at least this many times the processor time that it took.
const PAUSE_PER_COST: u32 = 100;
const PEEKED_MESSAGES: usize = 20;
const PEEKED_BODY_BYTES: usize = 16 << 10;
/// How often, and how far apart, a peek looks again for messages that are coming from disk.
const PEEK_RETRIES: usize = 100;
const PEEK_PAUSE: Duration = Duration::from_millis(100);

pub(super) fn routes(broker: Handle) -> Router<Api> {
    Router::new()
        .route("/api/live/events", get(events))
        .route("/api/live/peek", get(peek))
        .route("/api/live/topology", get(topology))
        .layer(Extension(Feed::start(broker)))
}

async fn events(
    Extension(feed): Extension<Feed>,
    login: Login,
    Query(position): Query<Position>,
) -> Result<Vec<u8>, Error> {
    let update = feed.next(login, position).await;
    update.ok_or_else(|| Error::unavailable("the broker is stopping"))
}

#[derive(Clone, Deserialize)]
struct Place {
    vhost: String,
    queue: String,
}

async fn peek(
    State(api): State<Api>,
    login: Login,
    Query(place): Query<Place>,
) -> Result<Vec<u8>, Error> {
    let (mut retries, mut loaded_before) = (0..PEEK_RETRIES, 0);
    loop {
        let (login, Place { vhost, queue }) = (login.clone(), place.clone());
        let (messages, ready) = api
            .call(move |engine| {
                let actor = login.actor(engine, &vhost)?;
                let messages = engine.peek(&actor, &queue, PEEKED_MESSAGES, PEEKED_BODY_BYTES)?;
                let ready = engine
                    .queue_view(&vhost, &queue, 0)
                    .map_or(0, |queue| queue.ready);
                Ok((messages, ready))
            })
            .await?;
        let loaded = messages.iter().filter(|it| it.message.is_some()).count();
        // Only so much of a queue is ever read ahead.
        let has_stalled = loaded > 0 && loaded == std::mem::replace(&mut loaded_before, loaded);
        if loaded as u64 >= ready.min(PEEKED_MESSAGES as u64)
            || has_stalled
            || retries.next().is_none()
        {
            return Ok(encode(&messages));
        }
        tokio::time::sleep(PEEK_PAUSE).await;
    }
}

async fn topology(State(api): State<Api>, login: Login) -> Result<Vec<u8>, Error> {
    let turn = api.explaining.clone().lock_owned().await;
    let look = move |engine: &mut Engine| Ok(timed(|| Declared::seen_by(engine, &login)));
    let (declared, looking) = api.call(look).await?;
    let explained = tokio::task::spawn_blocking(move || {
        let ((scenario, warnings), explaining) = timed(|| declared.explain());
        drop(turn);
        let pause_ms = ((looking + explaining) * PAUSE_PER_COST).as_millis() as u32;
        encode(&Topology {
            scenario,
            warnings,
            pause_ms,
        })
    });
    explained.await.map_err(Error::unavailable)
}

/// Processor time, because a busy machine makes a cheap look take long by the clock.
fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let before = used();
    (work(), used().saturating_sub(before))
}
