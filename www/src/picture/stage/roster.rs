//! Which node stands for which client, and what the scenario calls each server-named queue.

use std::collections::BTreeMap;

use warren::engine::{
    ChannelRef, ConnectionId, ConnectionView, DestinationKind, Name, Receiver, View,
};
use warren::scenario::{ClientView, Simulation};

use crate::picture::ids::{Kind, NodeId};
use crate::picture::scene::{Channel, Client, Span, Token};

/// The producer of what is published without a connection.
pub const HTTP_API: &str = "HTTP API";

/// A producer or a consumer.
pub struct Member {
    pub id: NodeId,
    pub client: Client,
    /// The queue that it consumes from, or the exchange that it was declared to publish to.
    pub source: Option<NodeId>,
}

/// A connection, for the nodes that it has only by publishing or by `get`.
struct Connection {
    client: Client,
    vhost: Name,
    /// Each member's channel, consumer tag and place in the roster.
    members: Vec<(u16, Option<Name>, usize)>,
    transactions: Vec<u16>,
}

#[derive(Default)]
pub struct Roster {
    pub is_simulated: bool,
    pub members: Vec<Member>,
    connections: Vec<Connection>,
    by_id: BTreeMap<u64, usize>,
    /// The broker's name for a queue, and the scenario's.
    labels: BTreeMap<Name, Name>,
}

/// An id for the simulated client at this place among the clients, which only ever grow in number.
fn lasting_id(index: usize) -> ConnectionId {
    ConnectionId(u64::MAX - index as u64)
}

fn channel(
    number: u16,
    name: &str,
    refusal: Option<u16>,
    is_open: bool,
    confirms: bool,
    is_transactional: bool,
) -> Channel {
    let state = match refusal {
        Some(code) if !is_open => format!("closed: {code}"),
        _ if !is_open => "closed".to_owned(),
        _ if confirms => "confirms".to_owned(),
        _ if is_transactional => "tx".to_owned(),
        _ => "open".to_owned(),
    };
    let is_plain = name.is_empty() || name == number.to_string();
    Channel {
        name: if is_plain {
            format!("channel {number}")
        } else {
            format!("{number} · {name}")
        },
        state,
        is_closed: !is_open,
    }
}

impl Roster {
    pub fn of_simulation(simulation: &Simulation, view: Option<&View>) -> Self {
        let queues = view.iter().flat_map(|view| &view.queues);
        let label = |name: &str| Some((name.into(), simulation.queue_label(name)?.into()));
        let mut roster = Self {
            is_simulated: true,
            labels: queues.filter_map(|queue| label(&queue.spec.name)).collect(),
            ..Self::default()
        };
        for client in simulation.clients() {
            let connections = view.map_or(&[][..], |view| &view.connections);
            let found = connections
                .binary_search_by_key(&client.connection, |connection| Some(connection.id));
            roster.add_simulated(&client, found.ok().map(|index| &connections[index]));
        }
        roster
    }

    fn add_simulated(&mut self, view: &ClientView, on_broker: Option<&ConnectionView>) {
        let vhost: Name = (*view.vhost).into();
        let channels = view
            .channels
            .iter()
            .filter(|c| view.connected && (c.open || c.refusal.is_some()));
        let base = Client {
            connection: (*view.name).into(),
            channels: channels
                .map(|c| {
                    channel(
                        c.number,
                        &c.name,
                        c.refusal.as_ref().map(|refusal| refusal.0),
                        c.open,
                        c.confirms,
                        c.transaction,
                    )
                })
                .collect(),
            stopped: (!view.connected)
                .then_some("disconnected")
                .or(view.frozen.then_some("frozen")),
            uncommitted: on_broker.map_or(0, |connection| {
                connection
                    .channels
                    .iter()
                    .map(|c| c.uncommitted_publishes)
                    .sum()
            }),
            ..Client::default()
        };
        let node = |kind, name: &str| NodeId {
            kind,
            vhost: vhost.clone(),
            name: name.into(),
        };
        let mut members = Vec::new();
        for producer in &view.producers {
            members.push((producer.channel, None, self.members.len()));
            self.members.push(Member {
                id: node(Kind::Producer, &producer.spec.name),
                source: Some(node(Kind::Exchange, &producer.spec.exchange)),
                client: Client {
                    total: Some(producer.sent),
                    ..base.clone()
                },
            });
        }
        for consumer in &view.consumers {
            let spec = &consumer.spec;
            let id = node(Kind::Consumer, &spec.name);
            members.push((consumer.channel, Some(id.name.clone()), self.members.len()));
            let work = consumer.working.as_ref();
            let held = view.channels.iter().flat_map(|channel| &channel.unacked);
            let finished_but_held = held
                .filter(|held| held.finished && *held.actor == *spec.name)
                .count() as u64;
            self.members.push(Member {
                id,
                source: Some(node(Kind::Queue, &spec.queue)),
                client: Client {
                    stopped: base
                        .stopped
                        .or((!consumer.active).then_some("not consuming")),
                    is_auto_ack: spec.auto_ack,
                    total: Some(consumer.done.saturating_sub(finished_but_held)),
                    held_count: consumer.waiting as u64 + u64::from(work.is_some()),
                    prefetch: spec
                        .prefetch
                        .filter(|&prefetch| prefetch > 0 && !spec.auto_ack),
                    work: work.map(|work| {
                        (
                            Token::new(0, &work.message.body).label,
                            Span {
                                since: work.since_ms,
                                until: work.until_ms,
                            },
                        )
                    }),
                    ..base.clone()
                },
            });
        }
        let transactions = view
            .channels
            .iter()
            .filter(|c| c.transaction)
            .map(|c| c.number)
            .collect();
        self.add_connection(
            view.connection,
            Connection {
                client: base,
                vhost,
                members,
                transactions,
            },
        );
    }

    fn add_connection(&mut self, id: Option<ConnectionId>, connection: Connection) {
        if self.is_simulated {
            self.by_id
                .insert(lasting_id(self.connections.len()).0, self.connections.len());
        }
        if let Some(id) = id {
            self.by_id.insert(id.0, self.connections.len());
        }
        self.connections.push(connection);
    }

    pub fn of_view(view: &View) -> Self {
        let mut roster = Self::default();
        for connection in &view.connections {
            let given = connection
                .client
                .properties
                .get("connection_name")
                .and_then(|name| name.as_str());
            let channels = connection.channels.iter();
            let client = Client {
                connection: format!("{} {}", given.unwrap_or("client"), connection.id.0).into(),
                channels: channels
                    .map(|c| channel(c.number, "", None, true, c.confirms, c.transactional))
                    .collect(),
                uncommitted: connection
                    .channels
                    .iter()
                    .map(|c| c.uncommitted_publishes)
                    .sum(),
                ..Client::default()
            };
            let (members, transactions) = Default::default();
            roster.add_connection(
                Some(connection.id),
                Connection {
                    client,
                    vhost: connection.vhost.clone(),
                    members,
                    transactions,
                },
            );
        }
        for queue in &view.queues {
            for consumer in &queue.consumers {
                let Some(&index) = roster.by_id.get(&consumer.channel.connection.0) else {
                    continue;
                };
                let connection = &mut roster.connections[index];
                // Tags are mostly random, so consumers go by their connection's name.
                let name = match connection.members.len() {
                    0 => connection.client.connection.to_string(),
                    others => format!("{} ({})", connection.client.connection, others + 1),
                };
                connection.members.push((
                    consumer.channel.number,
                    Some(consumer.tag.clone()),
                    roster.members.len(),
                ));
                roster.members.push(Member {
                    id: NodeId::new(Kind::Consumer, &queue.spec.vhost, &name),
                    source: Some(NodeId::new(
                        Kind::Queue,
                        &queue.spec.vhost,
                        &queue.spec.name,
                    )),
                    client: Client {
                        is_auto_ack: consumer.auto_ack,
                        ..connection.client.clone()
                    },
                });
            }
        }
        roster
    }

    pub fn connection_names(&self) -> impl Iterator<Item = (ConnectionId, &str)> {
        self.by_id.iter().map(|(&id, &index)| {
            (
                ConnectionId(id),
                &*self.connections[index].client.connection,
            )
        })
    }

    /// An id for this connection's client that outlasts the connection, and a restart of the broker.
    pub fn lasting(&self, id: ConnectionId) -> Option<ConnectionId> {
        self.by_id
            .get(&id.0)
            .filter(|_| self.is_simulated)
            .map(|&index| lasting_id(index))
    }

    pub fn knows(&self, id: ConnectionId) -> bool {
        self.by_id.contains_key(&id.0)
    }

    pub fn lasting_named(&self, name: &str) -> Option<ConnectionId> {
        let mut connections = self.connections.iter();
        connections
            .position(|connection| *connection.client.connection == *name)
            .map(lasting_id)
    }

    fn connection_named(&self, name: &str) -> Option<&Connection> {
        self.connections
            .iter()
            .find(|connection| *connection.client.connection == *name)
    }

    /// The state of a client that has a node only because it published or got something.
    pub fn client_named(&self, name: &str) -> Option<&Client> {
        self.connection_named(name)
            .map(|connection| &connection.client)
    }

    pub fn of_connection(&self, name: &str) -> impl Iterator<Item = &Member> + use<'_> {
        let members = self
            .connection_named(name)
            .into_iter()
            .flat_map(|connection| &connection.members);
        members.map(|&(_, _, member)| &self.members[member])
    }

    pub fn consumer_named(&self, name: &str) -> Option<&Member> {
        self.members
            .iter()
            .find(|member| member.id.kind == Kind::Consumer && *member.id.name == *name)
    }

    pub fn is_in_transaction(&self, client: &str, channel: u16) -> bool {
        self.connection_named(client)
            .is_some_and(|connection| connection.transactions.contains(&channel))
    }

    /// `earlier` knows of queues and connections that are now gone.
    pub fn queue(&self, earlier: &Self, vhost: &Name, name: &Name) -> NodeId {
        let label = self.labels.get(name).or_else(|| earlier.labels.get(name));
        NodeId {
            kind: Kind::Queue,
            vhost: vhost.clone(),
            name: label.unwrap_or(name).clone(),
        }
    }

    pub fn destination(
        &self,
        earlier: &Self,
        vhost: &Name,
        kind: DestinationKind,
        name: &Name,
    ) -> NodeId {
        match kind {
            DestinationKind::Queue => self.queue(earlier, vhost, name),
            DestinationKind::Exchange => NodeId {
                kind: Kind::Exchange,
                vhost: vhost.clone(),
                name: name.clone(),
            },
        }
    }

    /// The member on `channel` that `suits`, or else a node of this kind for the connection itself.
    fn node_on(
        &self,
        earlier: &Self,
        vhost: &Name,
        channel: ChannelRef,
        kind: Kind,
        suits: &dyn Fn(Option<&Name>) -> bool,
    ) -> NodeId {
        let known = [self, earlier].into_iter().filter_map(|roster| {
            Some((
                roster,
                &roster.connections[*roster.by_id.get(&channel.connection.0)?],
            ))
        });
        let mut own = None;
        for (roster, connection) in known {
            let mut members = connection.members.iter();
            if let Some(&(_, _, member)) =
                members.find(|(number, tag, _)| *number == channel.number && suits(tag.as_ref()))
            {
                return roster.members[member].id.clone();
            }
            own = Some(NodeId {
                kind,
                vhost: connection.vhost.clone(),
                name: connection.client.connection.clone(),
            });
        }
        own.unwrap_or_else(|| NodeId::new(kind, vhost, &format!("client {}", channel.connection.0)))
    }

    pub fn receiver(&self, earlier: &Self, vhost: &Name, receiver: &Receiver) -> NodeId {
        let wanted = receiver.consumer.as_ref();
        self.node_on(earlier, vhost, receiver.channel, Kind::Consumer, &|tag| {
            tag.is_some() && (wanted.is_none() || tag == wanted)
        })
    }

    /// A channel's producer if it has one, and else its consumer, which is then answering.
    pub fn sender(&self, earlier: &Self, vhost: &Name, by: Option<ChannelRef>) -> NodeId {
        match by {
            Some(channel) => self.node_on(earlier, vhost, channel, Kind::Producer, &|_| true),
            None => NodeId::new(Kind::Producer, vhost, HTTP_API),
        }
    }
}
