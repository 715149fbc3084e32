//! The page, the management API and the metrics, on a thread of their own.
//!
//! A handler asks the broker's thread for plain data, and builds its JSON here.

mod api;
mod calls;
mod error;
mod gather;
mod guard;
mod listener;
mod live;
mod login;
mod metrics;
mod node;
mod page;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::routing::get;
use axum::{Router, middleware};
use tokio::sync::{Mutex, Semaphore};

use super::Handle;
use error::Error;
pub(super) use listener::Http;
use login::Login;
use node::Node;

/// How the HTTP side is served.
#[derive(Clone, Debug)]
pub struct HttpOptions {
    /// Port 0 takes any free port.
    pub address: SocketAddr,
    /// Whether any free port will do when that one is taken.
    pub or_any_port: bool,
    /// Host names to answer to, besides addresses, `localhost` and this machine's own name.
    pub hosts: Vec<String>,
}

impl Default for HttpOptions {
    /// Listens on a free port of this machine.
    fn default() -> Self {
        Self {
            address: ([127, 0, 0, 1], 0).into(),
            or_any_port: false,
            hosts: Vec::new(),
        }
    }
}

/// What every handler is given.
#[derive(Clone)]
struct Api {
    broker: Handle,
    hosts: Arc<[String]>,
    /// What `warren ctl` shows instead of a password.
    token: Arc<str>,
    node: Arc<Node>,
    rates: Arc<api::Rates>,
    /// Held during an import, so that none is checked against half of another.
    importing: Arc<Mutex<()>>,
    /// Held while the Live view's topology is made, so that the broker has time in between.
    explaining: Arc<Mutex<()>>,
    large_bodies: Arc<Semaphore>,
}

fn router(api: Api) -> Router {
    let private = Router::new()
        .merge(live::routes(api.broker.clone()))
        .nest("/api", api::routes())
        .route("/metrics", get(metrics::totals))
        .route("/metrics/per-object", get(metrics::per_object))
        .route_layer(middleware::from_fn_with_state(api.clone(), login::require));
    private
        .fallback(page::serve)
        .layer(middleware::from_fn_with_state(api.clone(), guard::check))
        .with_state(api)
}
