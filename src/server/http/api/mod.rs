//! RabbitMQ's management API, in its shapes and status codes.

mod accounts;
mod ask;
mod bindings;
mod body;
mod clients;
mod definitions;
mod exchanges;
mod health;
mod list;
mod messages;
mod overview;
mod queues;
mod rates;
mod vhosts;

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};

use super::error::json;
use super::login::Role;
use super::{Api, Error, Login};
use ask::Ask;
use body::Fields;
pub(super) use body::MAX_LARGE_BODIES;
pub(super) use rates::Rates;

type Answer = Result<Response, Error>;

pub(super) fn routes() -> Router<Api> {
    management()
        .merge(only(Role::Policymaker, policymaking()))
        .merge(only(Role::Monitoring, monitoring()))
        .merge(only(Role::Administrator, administration()))
}

fn only(role: Role, routes: Router<Api>) -> Router<Api> {
    let check = move |login: Login, request: Request, next: Next| async move {
        login.needs(role)?;
        Ok::<_, Error>(next.run(request).await)
    };
    routes.route_layer(middleware::from_fn(check))
}

#[rustfmt::skip]
fn management() -> Router<Api> {
    let routes = Router::new()
        .route("/overview", get(overview::show))
        .route("/whoami", get(accounts::whoami))
        .route("/cluster-name", get(overview::cluster_name))
        .route("/version", get(overview::version))
        .route("/vhosts", get(vhosts::list))
        .route("/policies", get(vhosts::list_policies))
        .route("/policies/{vhost}", get(vhosts::list_policies))
        .route("/exchanges", get(exchanges::list))
        .route("/exchanges/{vhost}", get(exchanges::list))
        .route("/exchanges/{vhost}/{name}", get(exchanges::show).put(exchanges::put).delete(exchanges::delete))
        .route("/exchanges/{vhost}/{name}/publish", post(messages::publish))
        .route("/exchanges/{vhost}/{name}/bindings/source", get(bindings::from_exchange))
        .route("/exchanges/{vhost}/{name}/bindings/destination", get(bindings::to_exchange))
        .route("/queues", get(queues::list))
        .route("/queues/detailed", get(queues::list))
        .route("/queues/{vhost}", get(queues::list))
        .route("/queues/{vhost}/{name}", get(queues::show).put(queues::put).delete(queues::delete))
        .route("/queues/{vhost}/{name}/contents", delete(queues::purge))
        .route("/queues/{vhost}/{name}/get", post(messages::get))
        .route("/queues/{vhost}/{name}/bindings", get(bindings::to_queue))
        .route("/bindings", get(bindings::list))
        .route("/bindings/{vhost}", get(bindings::list))
        .route("/bindings/{vhost}/e/{source}/{kind}/{destination}", get(bindings::between).post(bindings::create))
        .route("/bindings/{vhost}/e/{source}/{kind}/{destination}/{key}", get(bindings::show).delete(bindings::delete))
        .route("/connections", get(clients::list_connections))
        .route("/connections/{name}", get(clients::show_connection).delete(clients::close))
        .route("/connections/{name}/channels", get(clients::channels_of_connection))
        .route("/vhosts/{vhost}/connections", get(clients::list_connections))
        .route("/vhosts/{vhost}/channels", get(clients::list_channels))
        .route("/channels", get(clients::list_channels))
        .route("/channels/{name}", get(clients::show_channel))
        .route("/consumers", get(clients::list_consumers))
        .route("/consumers/{vhost}", get(clients::list_consumers))
        .route("/aliveness-test/{vhost}", get(health::alive))
        .route("/healthchecks/node", get(health::alarms))
        .route("/healthchecks/node/{name}", get(health::alarms))
        .route("/health/checks/{name}", get(health::check))
        .route("/health/checks/certificate-expiration/{count}/{unit}", get(health::certificate_expiration))
        .route("/health/checks/port-listener/{name}", get(health::port_listener))
        .route("/health/checks/protocol-listener/{name}", get(health::protocol_listener));
    // Warren has none of these, and tools that list everything should not stumble on that.
    let lacking = [
        "/parameters", "/global-parameters", "/operator-policies", "/topic-permissions",
        "/vhost-limits", "/user-limits", "/feature-flags", "/extensions",
    ];
    lacking.iter().fold(routes, |routes, path| routes.route(path, get(|| async { json(&[(); 0]) })))
}

#[rustfmt::skip]
fn policymaking() -> Router<Api> {
    Router::new()
        .route("/policies/{vhost}/{name}", get(vhosts::show_policy).put(vhosts::put_policy).delete(vhosts::delete_policy))
}

fn monitoring() -> Router<Api> {
    Router::new()
        .route("/nodes", get(overview::list_nodes))
        .route("/nodes/{name}", get(overview::show_node))
}

#[rustfmt::skip]
fn administration() -> Router<Api> {
    Router::new()
        .route("/vhosts/{name}", get(vhosts::show).put(vhosts::put).delete(vhosts::delete))
        .route("/vhosts/{vhost}/permissions", get(accounts::list_permissions))
        .route("/users", get(accounts::list_users))
        .route("/users/without-permissions", get(accounts::list_idle_users))
        .route("/users/bulk-delete", post(accounts::delete_users))
        .route("/users/{name}", get(accounts::show_user).put(accounts::put_user).delete(accounts::delete_user))
        .route("/users/{name}/permissions", get(accounts::permissions_of_user))
        .route("/permissions", get(accounts::list_permissions))
        .route("/permissions/{place}/{user}", get(accounts::show_permission).put(accounts::put_permission).delete(accounts::delete_permission))
        .route("/definitions", get(definitions::export).post(definitions::import))
        .route("/definitions/{vhost}", get(definitions::export).post(definitions::import))
        .route("/stop", post(overview::stop))
}

/// RabbitMQ ignores a slash at the end, and takes an empty name for the default exchange.
pub(super) fn tidy(uri: &Uri) -> Option<Uri> {
    let path = uri.path().strip_prefix("/api/")?.trim_end_matches('/');
    let query = uri.query().unwrap_or_default();
    let path = match path.split_once('/') {
        Some(("exchanges" | "bindings", _)) => path.replacen("//", "/amq.default/", 1),
        _ => path.into(),
    };
    format!("/api/{path}?{query}").parse().ok()
}

fn created(is_new: bool) -> Answer {
    let status = if is_new {
        StatusCode::CREATED
    } else {
        StatusCode::NO_CONTENT
    };
    Ok(status.into_response())
}

fn done() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}

fn deleted(existed: bool) -> Answer {
    if existed {
        done()
    } else {
        Err(Error::not_found())
    }
}

/// The default exchange has no name, which a path cannot say.
fn exchange_named(name: &str) -> String {
    if name == "amq.default" { "" } else { name }.into()
}
