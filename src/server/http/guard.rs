//! Keeps other web sites in the same browser away from the broker.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::listener::Caller;
use super::{Api, Error};

const PROTECTIONS: [(&str, &str); 5] = [
    ("content-security-policy", "frame-ancestors 'self'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) async fn check(State(api): State<Api>, request: Request, next: Next) -> Response {
    let caller = Caller::of(request.extensions());
    let (headers, path) = (request.headers(), request.uri().path());
    // A link from anywhere may open the page, which holds nothing private.
    let is_private = path.starts_with("/api") || path.starts_with("/metrics");
    let refusal = unknown_host(headers, caller, &api.hosts)
        .or_else(|| other_site(headers).filter(|_| is_private));
    let mut response = match refusal {
        Some(reason) => {
            tracing::warn!("HTTP request from {} refused: {reason}", caller.remote);
            Error::new(StatusCode::FORBIDDEN, "forbidden", reason).into_response()
        }
        None => next.run(request).await,
    };
    for (name, value) in PROTECTIONS {
        let header = response.headers_mut().entry(name);
        header.or_insert(HeaderValue::from_static(value));
    }
    response
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

/// A site can point its own name at this machine, and is then the page's equal in the browser.
fn unknown_host(headers: &HeaderMap, caller: Caller, known: &[String]) -> Option<String> {
    let host = header(headers, "host")?.to_ascii_lowercase();
    let authority = host.parse::<Authority>().ok();
    let name = authority.as_ref().map_or("", Authority::host);
    let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    // No web site owns a name without a dot, and containers reach each other by such names.
    let is_neighbour = !name.contains('.') && !caller.is_loopback();
    // Over TLS the browser has already held the name against the certificate.
    let allowed = caller.tls
        || is_address
        || is_neighbour
        || name == "localhost"
        || name.ends_with(".localhost")
        || known.iter().any(|known| known.eq_ignore_ascii_case(name));
    (!allowed).then(|| {
        format!("this broker does not answer to the name {name:?}; if it should, start it with --http-host {name}")
    })
}

fn other_site(headers: &HeaderMap) -> Option<String> {
    let is_other = match (header(headers, "sec-fetch-site"), header(headers, "origin")) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        // Browsers send the first header only to loopback and over TLS.
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != header(headers, "host")
        }
        (None, None) => false,
    };
    is_other.then(|| "another web site may not use this broker's API".into())
}
