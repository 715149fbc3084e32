//! Health checks. Each has been through the broker's thread, which is what most of them ask.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use super::{Answer, Ask, Error, json};
use crate::server::tls::expires_within;

fn verdict(failure: Option<&str>) -> Answer {
    Ok(match failure {
        None => json(&json!({ "status": "ok" })),
        Some(reason) => {
            let body = json(&json!({ "status": "failed", "reason": reason }));
            (StatusCode::SERVICE_UNAVAILABLE, body).into_response()
        }
    })
}

pub(super) async fn alive(ask: Ask) -> Answer {
    let is_stopped = ask.api.poll(|broker, _| Some(broker.is_stopped())).await?;
    verdict(is_stopped.then_some("the broker is stopping"))
}

pub(super) async fn alarms(ask: Ask) -> Answer {
    verdict(ask.api.poll(|broker, _| Some(broker.alarm())).await?)
}

pub(super) async fn check(ask: Ask) -> Answer {
    match ask.name() {
        "alarms" | "local-alarms" => alarms(ask).await,
        "virtual-hosts"
        | "is-in-service"
        | "ready-to-serve-clients"
        | "below-node-connection-limit"
        | "node-is-quorum-critical" => alive(ask).await,
        _ => Err(Error::not_found()),
    }
}

pub(super) async fn certificate_expiration(ask: Ask) -> Answer {
    let days = match ask.part("unit") {
        "days" => 1,
        "weeks" => 7,
        "months" => 30,
        "years" => 365,
        _ => {
            return Err(Error::bad_request(
                "the unit is days, weeks, months or years",
            ));
        }
    };
    let count: u32 = ask.part("count").parse().map_err(Error::bad_request)?;
    let period = Duration::from_hours(24 * days * u64::from(count));
    let expires = ask
        .api
        .node
        .certificates
        .iter()
        .any(|it| expires_within(it, period));
    verdict(expires.then_some("Certificates expiring"))
}

pub(super) async fn port_listener(ask: Ask) -> Answer {
    let port: u16 = ask.name().parse().map_err(|_| "Invalid port".to_owned())?;
    if ask
        .api
        .node
        .listeners
        .iter()
        .any(|(_, address)| address.port() == port)
    {
        return ask.show(json!({ "status": "ok", "port": port }));
    }
    verdict(Some("No active listener"))
}

pub(super) async fn protocol_listener(ask: Ask) -> Answer {
    let protocols: Vec<_> = ask.api.node.listeners.iter().map(|it| it.0).collect();
    let is_served = |name: &str| {
        protocols.contains(&match name {
            "amqp091" | "amqp0-9-1" => "amqp",
            "amqps" => "amqp/ssl",
            other => other,
        })
    };
    if ask.name().to_lowercase().split(',').all(is_served) {
        return ask.show(json!({ "status": "ok", "protocols": protocols }));
    }
    verdict(Some("No active listener"))
}
