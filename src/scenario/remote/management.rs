//! Vhosts, users, permissions and policies on a real broker, through RabbitMQ's management API.

use std::io;

use base64::Engine as _;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{Names, PATIENCE};
use crate::scenario::language::{Action, Kind, Statement, Table, Value};
use crate::scenario::naming::Naming;

pub(super) struct Management {
    url: String,
    agent: ureq::Agent,
    naming: Naming,
    /// The paths of the vhosts and users that this run made.
    made: Names,
}

/// The broker's reason, if it refused.
type Answer = io::Result<Option<String>>;

fn path(parts: &[&str]) -> String {
    parts
        .iter()
        .map(|part| format!("/{}", utf8_percent_encode(part, NON_ALPHANUMERIC)))
        .collect()
}

impl Management {
    pub fn new(url: &str, naming: &Naming) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0);
        let agent = config.timeout_global(Some(3 * PATIENCE)).build().into();
        Self {
            url: url.trim_end_matches('/').to_owned(),
            agent,
            naming: naming.clone(),
            made: Names::new(),
        }
    }

    /// A PUT of `body`, or without one a DELETE.
    fn call(&self, path: &str, body: Option<serde_json::Value>) -> Answer {
        let url = format!("{}/api{path}", self.url);
        let login = format!("{}:{}", self.naming.user, self.naming.password);
        let authorization = format!(
            "Basic {}",
            base64::engine::general_purpose::STANDARD.encode(login)
        );
        let response = match &body {
            Some(body) => self
                .agent
                .put(&url)
                .header("authorization", authorization)
                .content_type("application/json")
                .send(body.to_string()),
            None => self
                .agent
                .delete(&url)
                .header("authorization", authorization)
                .call(),
        };
        let failed = |why: &dyn std::fmt::Display| {
            io::Error::other(format!("the management API at {}: {why}", self.url))
        };
        let mut response = response.map_err(|error| failed(&error))?;
        let answer = response
            .body_mut()
            .read_to_string()
            .map_err(|error| failed(&error))?;
        match response.status().as_u16() {
            200..300 => Ok(None),
            404 if body.is_none() => Ok(None),
            400 => {
                let answer: serde_json::Value =
                    serde_json::from_str(&answer).map_err(|error| failed(&error))?;
                Ok(Some(
                    answer["reason"]
                        .as_str()
                        .unwrap_or_default()
                        .trim()
                        .to_owned(),
                ))
            }
            _ => Err(failed(&response.status())),
        }
    }

    pub fn add_vhost(&mut self, name: &str) -> Answer {
        let vhost = self.naming.vhost(name);
        if !self.made.insert(path(&["vhosts", &vhost])) {
            return Ok(None);
        }
        self.call(&path(&["vhosts", &vhost]), Some(json!({})))?;
        let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
        self.call(
            &path(&["permissions", &vhost, &self.naming.user]),
            Some(everything),
        )
    }

    /// Does nothing for a statement that is not an administrator's.
    pub fn perform(&mut self, statement: &Statement) -> Answer {
        let vhost = self.naming.vhost(&statement.vhost);
        match &statement.action {
            Action::Vhost { name } => self.add_vhost(name),
            Action::User {
                name,
                password,
                tags,
            } => {
                let path = path(&["users", &self.naming.user(name)]);
                self.made.insert(path.clone());
                self.call(
                    &path,
                    Some(json!({"password": password, "tags": tags.join(",")})),
                )
            }
            Action::Permissions {
                user,
                configure,
                write,
                read,
            } => self.call(
                &path(&["permissions", &vhost, &self.naming.user(user)]),
                Some(json!({"configure": configure, "write": write, "read": read})),
            ),
            Action::Policy(policy) => self.call(
                &path(&["policies", &vhost, &policy.name]),
                Some(json!({
                    "pattern": policy.pattern,
                    "apply-to": policy.apply_to.as_deref().unwrap_or("all"),
                    "priority": policy.priority,
                    "definition": object(&policy.definition),
                })),
            ),
            Action::Delete { kind, name, .. } => {
                let path = match kind {
                    Kind::Vhost => path(&["vhosts", &self.naming.vhost(name)]),
                    Kind::User => path(&["users", &self.naming.user(name)]),
                    Kind::Policy => path(&["policies", &vhost, name]),
                    Kind::Queue | Kind::Exchange => return Ok(None),
                };
                self.made.remove(&path);
                self.call(&path, None)
            }
            _ => Ok(None),
        }
    }

    /// Tries every deletion, and reports the first that failed.
    pub fn clean_up(self) -> io::Result<()> {
        let answers: Vec<Answer> = self.made.iter().map(|path| self.call(path, None)).collect();
        answers.into_iter().try_for_each(|answer| answer.map(drop))
    }
}

fn object(table: &Table) -> serde_json::Value {
    table
        .0
        .iter()
        .map(|(name, value)| (name.clone(), to_json(value)))
        .collect()
}

fn to_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Void => json!(null),
        Value::Bool(flag) => json!(flag),
        Value::Integer(_) | Value::Duration(_) => json!(value.as_integer()),
        Value::Float(number) => json!(number),
        Value::Text(text) => json!(text),
        Value::List(values) => values.iter().map(to_json).collect(),
        Value::Table(table) => object(table),
    }
}
