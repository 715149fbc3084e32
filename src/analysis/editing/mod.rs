//! Edits a scenario's text on behalf of a pointer. Only the statements concerned are rewritten,
//! so comments, blank lines and the order of everything else stay as they were typed.

mod form;
mod highlight;
mod history;
mod lines;
mod names;
mod saved;
#[cfg(test)]
mod tests;

use foldhash::HashSet;

pub use form::{Field, Form, Input};
pub use highlight::{Piece, Shade, highlight};
pub use history::History;
pub use saved::Saved;

use super::node::{Node, Role, declared};
use crate::scenario::{
    Action, Binding, Consumer, DEFAULT_VHOST, Exchange, Message, Producer, Queue, Scenario,
    Statement, Value, parse_partly,
};
use names::{Need, visit};

/// Something that one statement declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Node(Node),
    /// `index` counts the bindings between this pair, in the order of the text.
    Binding {
        from: Node,
        to: Node,
        key: String,
        index: usize,
    },
}

/// The text after an edit, and the part to show next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edited {
    pub text: String,
    pub part: Option<Part>,
}

/// A text and the statements in it that parse.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    text: String,
    scenario: Scenario,
    has_mistakes: bool,
}

/// The rest follows from the text.
impl PartialEq for Draft {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Draft {
    /// Parses what it can of `text`.
    pub fn new(text: &str) -> Self {
        let (scenario, mistakes) = parse_partly(text);
        Self {
            text: text.to_owned(),
            scenario,
            has_mistakes: !mistakes.is_empty(),
        }
    }

    /// The text, as it was given.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The statements that parse.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// Whether any line does not parse.
    pub fn has_mistakes(&self) -> bool {
        self.has_mistakes
    }

    /// The statement that declares `part`. Built-in exchanges have none.
    pub fn declaration(&self, part: &Part) -> Option<&Statement> {
        match part {
            Part::Node(node) => self.declaration_of(node),
            Part::Binding {
                from,
                to,
                key,
                index,
            } => {
                let pair: Vec<_> = self.bindings(from, to).collect();
                let mut likely_first = pair.get(*index).into_iter().chain(&pair);
                likely_first
                    .find(|(_, binding)| binding.key == *key)
                    .map(|(statement, _)| *statement)
            }
        }
    }

    /// Adds a node with a fresh name. A producer or consumer is attached to `near` if it can be.
    pub fn add(&self, role: Role, near: Option<&Node>) -> Edited {
        let vhost = near.map_or(self.home_vhost(), |node| &node.vhost);
        let nearest = |role: Role| {
            let last = || {
                self.nodes()
                    .filter(|node| node.role == role && node.vhost == vhost)
                    .last()
            };
            near.filter(|node| node.role == role)
                .cloned()
                .or_else(last)
                .map(|node| node.name)
        };
        let name = self.fresh_name(role);
        let action = match role {
            Role::Exchange => Action::Exchange(Exchange {
                name,
                kind: "topic".into(),
                ..Exchange::default()
            }),
            Role::Queue => Action::Queue(Queue {
                name,
                ..Queue::default()
            }),
            Role::Consumer => match nearest(Role::Queue) {
                Some(queue) => Action::Consumer(Consumer {
                    name,
                    queue,
                    takes_ms: 1000,
                    ..Consumer::default()
                }),
                None => {
                    let added = self.add(Role::Queue, near);
                    let with_queue = Self::new(&added.text);
                    // Past a limit of the parser's, the new line is not read.
                    let is_read = with_queue.nodes().count() > self.nodes().count();
                    return if is_read {
                        with_queue.add(role, near)
                    } else {
                        added
                    };
                }
            },
            Role::Producer => {
                let beside_a_queue = near.is_some_and(|node| node.role == Role::Queue);
                let exchange = nearest(Role::Exchange).filter(|_| !beside_a_queue);
                let queue = nearest(Role::Queue).filter(|_| exchange.is_none());
                Action::Producer(Producer {
                    name,
                    exchange: exchange.unwrap_or_default(),
                    keys: vec![queue.unwrap_or_else(|| "key".into())],
                    message: Message {
                        body: "message {n}".into(),
                        ..Message::default()
                    },
                    every_ms: Some(2000),
                    ..Producer::default()
                })
            }
        };
        self.insert(vhost, action)
    }

    /// Draws a line from one node to another, or says why the two cannot be joined.
    pub fn connect(&self, from: &Node, to: &Node) -> Result<Edited, String> {
        if from.vhost != to.vhost {
            return Err("Nothing crosses from one vhost to another.".into());
        }
        // A queue is reached through the default exchange, with its name as the key.
        let (exchange, key) = match to.role {
            Role::Queue => (String::new(), Some(to.name.clone())),
            _ => (to.name.clone(), None),
        };
        let node = if to.role == Role::Consumer { to } else { from };
        let mut action = self
            .declaration_of(node)
            .map(|statement| statement.action.clone());
        match (from.role, to.role, &mut action) {
            (Role::Exchange, Role::Queue | Role::Exchange, _) => return self.bind(from, to),
            (Role::Producer, Role::Exchange | Role::Queue, Some(Action::Producer(producer))) => {
                producer.exchange = exchange;
                if let Some(key) = key {
                    producer.keys = vec![key];
                }
            }
            (Role::Queue, Role::Consumer, Some(Action::Consumer(consumer))) => {
                consumer.queue.clone_from(&from.name)
            }
            (Role::Queue, Role::Exchange | Role::Queue, Some(Action::Queue(queue))) => {
                queue
                    .arguments
                    .set(names::DEAD_LETTER_EXCHANGE, Value::Text(exchange));
                if let Some(key) = key {
                    queue
                        .arguments
                        .set(names::DEAD_LETTER_KEY, Value::Text(key));
                }
            }
            (Role::Consumer, ..) | (_, Role::Producer, _) => {
                return Err("Messages flow from producers, through exchanges and queues, to consumers. Connect in that direction.".into());
            }
            (Role::Producer | Role::Exchange, Role::Consumer, _) => {
                return Err("A consumer reads from a queue. Put a queue between the two.".into());
            }
            _ => {}
        }
        let undeclared = || {
            format!(
                "No line declares {}. Add a node of your own, and connect that.",
                node.name
            )
        };
        self.replace(&Part::Node(node.clone()), action.ok_or_else(undeclared)?)
    }

    /// Rewrites the declaration of `part`. A new name is carried to every line that used the old.
    pub fn replace(&self, part: &Part, action: Action) -> Result<Edited, String> {
        let old = self
            .declaration(part)
            .ok_or("The text no longer declares this.")?;
        let new = Statement {
            action,
            ..old.clone()
        };
        let renamed = declared(old)
            .zip(declared(&new))
            .filter(|(old, new)| old != new);
        if let Some((_, node)) = &renamed {
            if node.name.is_empty() {
                return Err("It needs a name.".into());
            } else if self.nodes().any(|other| same_name(&other, node)) {
                return Err(format!("The name {} is taken.", node.name));
            }
        }
        let text = self.rewrite(&mut |statement| {
            if statement.span == new.span {
                statement.action = new.action.clone();
            }
            if let Some((old, new)) = &renamed {
                let vhost = statement.vhost.clone();
                visit(statement, &mut |role, _, name| {
                    if same_name(
                        old,
                        &Node {
                            role,
                            vhost: vhost.clone(),
                            name: name.clone(),
                        },
                    ) {
                        name.clone_from(&new.name);
                    }
                });
            }
            true
        });
        let part = match (part, &new.action) {
            (
                Part::Binding {
                    from, to, index, ..
                },
                Action::Bind(Binding { key, .. }),
            ) => Some(Part::Binding {
                from: from.clone(),
                to: to.clone(),
                key: key.clone(),
                index: *index,
            }),
            _ => declared(&new).map(Part::Node),
        };
        Ok(Edited {
            text: Self::new(&text).declare_before_use(part.as_ref()),
            part,
        })
    }

    /// Deletes `part` and the lines that could not work without it. Their comments stay.
    pub fn remove(&self, part: &Part) -> Edited {
        let text = match part {
            Part::Binding { .. } => {
                let doomed = self.declaration(part);
                self.rewrite(&mut |statement| {
                    doomed.is_none_or(|it| {
                        it.action != statement.action || it.vhost != statement.vhost
                    })
                })
            }
            Part::Node(node) => {
                let attached = self.scenario.statements.iter().filter(|statement| {
                    needs(statement)
                        .iter()
                        .any(|needed| same_name(needed, node))
                });
                let clients = attached.filter_map(declared).filter(is_client);
                let clients: HashSet<String> = clients.map(|client| client.name).collect();
                let is_gone = |it: &Node| {
                    same_name(it, node) || (is_client(it) && clients.contains(&it.name))
                };
                self.rewrite(&mut |statement| !needs(statement).iter().any(is_gone))
            }
        };
        Edited { text, part: None }
    }

    /// The nodes that the text declares, in its order.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.scenario.statements.iter().filter_map(declared)
    }

    fn declaration_of(&self, node: &Node) -> Option<&Statement> {
        let declares = |it: Node| it.role == node.role && same_name(&it, node);
        self.scenario
            .statements
            .iter()
            .find(|statement| declared(statement).is_some_and(declares))
    }

    fn bindings(&self, from: &Node, to: &Node) -> impl Iterator<Item = (&Statement, &Binding)> {
        self.scenario
            .statements
            .iter()
            .filter_map(move |statement| match &statement.action {
                Action::Bind(it)
                    if statement.vhost == from.vhost
                        && (&it.source, &it.destination) == (&from.name, &to.name)
                        && it.to_exchange == (to.role == Role::Exchange) =>
                {
                    Some((statement, it))
                }
                _ => None,
            })
    }

    fn home_vhost(&self) -> &str {
        let first = self
            .scenario
            .statements
            .iter()
            .find(|it| declared(it).is_some());
        first.map_or(DEFAULT_VHOST, |statement| &statement.vhost)
    }

    fn fresh_name(&self, role: Role) -> String {
        let stem = match role {
            Role::Producer => "P",
            Role::Exchange => "X",
            Role::Queue => "Q",
            Role::Consumer => "C",
        };
        let taken: HashSet<String> = self.nodes().map(|node| node.name).collect();
        let mut names = (1..).map(|number: usize| format!("{stem}{number}"));
        names.find(|name| !taken.contains(name)).unwrap_or_default()
    }

    fn bind(&self, from: &Node, to: &Node) -> Result<Edited, String> {
        if from.name.is_empty() || to.name.is_empty() {
            return Err("The default exchange takes no bindings: it reaches every queue by the queue's name.".into());
        }
        let kind = match self.declaration_of(from).map(|statement| &statement.action) {
            Some(Action::Exchange(exchange)) => &exchange.kind,
            _ => from.name.trim_start_matches("amq."),
        };
        let taken: HashSet<String> = self
            .bindings(from, to)
            .map(|(_, it)| it.key.clone())
            .collect();
        let usual = match kind {
            "direct" => to.name.clone(),
            "topic" => "#".into(),
            _ => String::new(),
        };
        let mut keys =
            std::iter::once(usual).chain((2..).map(|number: usize| format!("key{number}")));
        let key = keys.find(|key| !taken.contains(key)).unwrap_or_default();
        let binding = Binding {
            source: from.name.clone(),
            destination: to.name.clone(),
            to_exchange: to.role == Role::Exchange,
            key: key.clone(),
            ..Binding::default()
        };
        let index = self.bindings(from, to).count();
        let part = Some(Part::Binding {
            from: from.clone(),
            to: to.clone(),
            key,
            index,
        });
        Ok(Edited {
            part,
            ..self.insert(&from.vhost, Action::Bind(binding))
        })
    }
}

/// The nodes without which a statement makes no sense, the one it declares among them.
fn needs(statement: &Statement) -> Vec<Node> {
    let mut nodes = Vec::new();
    visit(&mut statement.clone(), &mut |role, need, name| {
        if need == Need::Required {
            nodes.push(Node {
                role,
                vhost: statement.vhost.clone(),
                name: name.clone(),
            });
        }
    });
    nodes
}

fn is_client(node: &Node) -> bool {
    matches!(node.role, Role::Producer | Role::Consumer)
}

/// Producers and consumers share one set of names, across vhosts.
fn same_name(a: &Node, b: &Node) -> bool {
    a.name == b.name
        && if is_client(a) {
            is_client(b)
        } else {
            a.role == b.role && a.vhost == b.vhost
        }
}
