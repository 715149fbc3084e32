//! Requests to the management API.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, anyhow};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{Method, Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use super::Args;
use crate::server::control::Control;

/// The broker was asked, and said no.
#[derive(Debug)]
pub struct Refused(pub String);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

pub struct Client {
    agent: ureq::Agent,
    /// Without the password, so that messages may show it.
    base: String,
    authorization: String,
}

/// A call that has not been made yet.
pub struct Call<'a> {
    client: &'a Client,
    path: String,
    /// What is missing if the answer is 404.
    subject: String,
    /// A path would lose it, and so reach the whole collection.
    has_empty_name: bool,
    reason: Option<&'a str>,
}

fn remote(url: &str) -> Option<(String, String)> {
    let uri: Uri = url.parse().ok()?;
    let scheme = uri
        .scheme_str()
        .filter(|it| ["http", "https"].contains(it))?;
    let (login, host) = uri.authority()?.as_str().rsplit_once('@')?;
    let login: Vec<u8> = percent_decode_str(login).collect();
    let base = format!("{scheme}://{host}{}", uri.path().trim_end_matches('/'));
    Some((base, format!("Basic {}", STANDARD.encode(login))))
}

fn local(args: &Args) -> anyhow::Result<(String, String)> {
    let folder = args.data.path()?;
    let Control { address, token } = Control::find(&folder)?.with_context(|| {
        format!(
            "no broker is running in {}. Start one with `warren serve`, or say where it is with --data-dir or --url",
            folder.display()
        )
    })?;
    Ok((format!("http://{address}"), format!("Bearer {token}")))
}

fn trust(args: &Args) -> anyhow::Result<RootCerts> {
    let Some(file) = &args.cacert else {
        return Ok(RootCerts::WebPki);
    };
    let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    let certificates: Vec<_> = certificates.collect();
    anyhow::ensure!(
        !certificates.is_empty(),
        "{} holds no PEM certificate",
        file.display()
    );
    Ok(certificates.into())
}

impl Client {
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let (base, authorization) = match &args.url {
            Some(url) => remote(url).context(
                "--url should look like http://USER:PASSWORD@HOST:15672, with any of :/?#@ in the password percent-encoded",
            )?,
            None => local(args)?,
        };
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .timeout_global(Some(Duration::from_secs(args.timeout.into())))
            .tls_config(TlsConfig::builder().root_certs(trust(args)?).build());
        Ok(Self {
            agent: config.build().into(),
            base,
            authorization,
        })
    }

    /// `names` follow `collection` in the path.
    pub fn at(&self, collection: &str, names: &[&str]) -> Call<'_> {
        let encode = |name: &&str| format!("/{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
        let path: String = names.iter().map(encode).collect();
        Call {
            client: self,
            path: format!("{}/api/{collection}{path}", self.base),
            subject: match (collection, names) {
                ("vhosts", [name]) => format!("there is no vhost {name:?}"),
                ("users", [name]) => format!("there is no user {name:?}"),
                ("connections", [name]) => format!("there is no connection {name:?}"),
                (_, [vhost]) => format!("there is no vhost {vhost:?}"),
                (_, [vhost, name]) => {
                    format!("{name:?} is not among the {collection} of a vhost {vhost:?}")
                }
                _ => format!("{} is not a management API", self.base),
            },
            has_empty_name: names.contains(&""),
            reason: None,
        }
    }
}

impl<'a> Call<'a> {
    /// Adds to the path, or starts its query.
    pub fn then(mut self, rest: &str) -> Self {
        self.path += rest;
        self
    }

    /// RabbitMQ reads it from a header, which can hold only ASCII, and Warren from the query too.
    pub fn because(self, reason: &'a str) -> Self {
        let query = format!("?reason={}", utf8_percent_encode(reason, NON_ALPHANUMERIC));
        Self {
            reason: Some(reason).filter(|it| it.bytes().all(|byte| matches!(byte, b' '..=b'~'))),
            ..self.then(&query)
        }
    }

    /// `None` for a 404.
    pub fn try_send(&self, method: Method, body: &str) -> anyhow::Result<Option<String>> {
        if self.has_empty_name {
            return Ok(None);
        }
        let Client {
            agent,
            base,
            authorization,
        } = self.client;
        let mut request = Request::builder()
            .method(method)
            .uri(&self.path)
            .header("authorization", authorization)
            .header("content-type", "application/json");
        if let Some(reason) = self.reason {
            request = request.header("x-reason", reason);
        }
        let unreachable = |error| anyhow!("cannot reach the broker at {base}: {error}");
        let mut response = agent.run(request.body(body)?).map_err(unreachable)?;
        let text = response
            .body_mut()
            .with_config()
            .read_to_string()
            .map_err(unreachable)?;
        match response.status().as_u16() {
            200..300 => Ok(Some(text)),
            404 => Ok(None),
            _ => {
                let answer: Value = serde_json::from_str(&text).unwrap_or_default();
                let status = response.status().to_string();
                Err(Refused(answer["reason"].as_str().unwrap_or(&status).into()).into())
            }
        }
    }

    pub fn send(&self, method: Method, body: &str) -> anyhow::Result<String> {
        let answer = self.try_send(method, body)?;
        answer.ok_or_else(|| Refused(self.subject.clone()).into())
    }

    pub fn exists(&self) -> anyhow::Result<bool> {
        Ok(self.try_send(Method::GET, "")?.is_some())
    }

    pub fn get(&self) -> anyhow::Result<Value> {
        serde_json::from_str(&self.send(Method::GET, "")?)
            .with_context(|| format!("{} is not a management API", self.client.base))
    }

    pub fn list(&self) -> anyhow::Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get()?)?)
    }

    pub fn put(&self, body: &Value) -> anyhow::Result<()> {
        self.send(Method::PUT, &body.to_string()).map(drop)
    }

    pub fn delete(&self) -> anyhow::Result<()> {
        self.send(Method::DELETE, "").map(drop)
    }
}
