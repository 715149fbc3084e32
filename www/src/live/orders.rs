//! What the visitor can ask of the broker, as requests to its management API.

use warren::analysis::live;
use warren::scenario::{self, Action, parse_statement};
use warren::wire::{Table, Value};

use super::Form;
use super::broker::escaped;
use crate::picture::NodeId;

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Publish,
    Declare,
    Bind,
    Purge,
    Delete,
}

pub struct Order {
    pub method: &'static str,
    pub path: String,
    pub json: String,
    /// What to say once it is done.
    pub done: String,
}

fn order(
    method: &'static str,
    path: &[&str],
    fields: Vec<(&str, Value)>,
    done: String,
) -> Result<Order, String> {
    let mut parts = Vec::new();
    for part in path {
        if part.is_empty() {
            return Err("A name is missing.".to_owned());
        }
        // A browser resolves these, escaped or not, and the request would reach something else.
        if matches!(*part, "." | "..") {
            return Err(format!(
                "\"{part}\" cannot be used as a name from a browser."
            ));
        }
        parts.push(escaped(part));
    }
    let has_body = !fields.is_empty();
    let fields = Table(
        fields
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
    );
    Ok(Order {
        method,
        path: parts.join("/"),
        json: if has_body {
            live::json(&fields)
        } else {
            String::new()
        },
        done,
    })
}

/// Reads a field as the end of a scenario's line, so that `10s` and `{a=1}` mean what they do there.
fn options(start: &str, typed: &str) -> Result<Table, String> {
    let statement =
        parse_statement(&format!("{start} {typed}")).map_err(|mistake| mistake.message)?;
    let table: scenario::Table = match statement.action {
        Action::Publish {
            message, times: 1, ..
        } if !message.mandatory && message.size.is_none() => message.properties,
        Action::Bind(binding) => binding.arguments,
        _ => {
            return Err(
                "Only properties can be given here: not mandatory, size or times.".to_owned(),
            );
        }
    };
    Ok(Table::from(&table))
}

fn properties(typed: &str) -> Result<Table, String> {
    let mut properties = options("publish x x \"\"", typed)?;
    for (name, value) in &mut properties.0 {
        *name = name.replace('-', "_");
        if let Some(ms) = value.as_integer().filter(|_| name == "expiration") {
            *value = ms.to_string().as_str().into();
        }
    }
    Ok(properties)
}

impl Verb {
    /// `node` is what is acted on. For a publish or a declaration, the form has the name.
    pub fn order(self, node: &NodeId, form: &Form) -> Result<Order, String> {
        let text = |field| Value::from(form.text(field).as_str());
        let arguments = || {
            options("bind x to x x", &form.text("arguments"))
                .map(|table| ("arguments", Value::Table(table)))
        };
        let (kind, vhost, name) = (node.kind.word(), &*node.vhost, &*node.name);
        let collection = format!("{kind}s");
        match self {
            Self::Publish => {
                let exchange = form.text("exchange");
                let fields = vec![
                    ("routing_key", text("key")),
                    ("payload", text("body")),
                    ("payload_encoding", "string".into()),
                    (
                        "properties",
                        Value::Table(properties(&form.text("properties"))?),
                    ),
                ];
                let exchange = if exchange.is_empty() {
                    "amq.default"
                } else {
                    &exchange
                };
                order(
                    "POST",
                    &["exchanges", vhost, exchange, "publish"],
                    fields,
                    "Published.".to_owned(),
                )
            }
            Self::Declare => {
                let name = form.text("name");
                let mut fields = vec![("durable", form.is_checked("durable").into()), arguments()?];
                fields.extend((kind == "exchange").then(|| ("type", text("type"))));
                order(
                    "PUT",
                    &[&collection, vhost, &name],
                    fields,
                    format!("Declared {kind} {name}."),
                )
            }
            Self::Bind => {
                let (exchange, fields) = (
                    form.text("exchange"),
                    vec![("routing_key", text("key")), arguments()?],
                );
                let done = format!("Bound {name} to {exchange}.");
                order(
                    "POST",
                    &["bindings", vhost, "e", &exchange, &kind[..1], name],
                    fields,
                    done,
                )
            }
            Self::Purge => order(
                "DELETE",
                &["queues", vhost, name, "contents"],
                vec![],
                format!("Purged {name}."),
            ),
            Self::Delete => order(
                "DELETE",
                &[&collection, vhost, name],
                vec![],
                format!("Deleted {kind} {name}."),
            ),
        }
    }
}
