//! One connection, which turns all that it receives into lines of text.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use warren::wire::{
    ContentHeader, Frame, FrameKind, Method, PROTOCOL_HEADER, Properties, Table, Value,
    write_content,
};

use super::script::PREFIX;

pub const WORKING: u16 = 1;
/// For looking at queues without disturbing the working channel.
const LOOKING: u16 = 2;
const FRAME_MAX: usize = 131_072;

/// What the client knows of its working channel.
#[derive(Default)]
pub struct Channel {
    pub held: BTreeSet<u64>,
    /// The tags of the consumers that brought what it holds, and an empty one for gets.
    pub holders: BTreeSet<Vec<u8>>,
    pub requests_in_transaction: usize,
    /// The queues that it may hold messages of.
    pub sources: BTreeSet<&'static str>,
    pub has_prefetch: bool,
    pub has_consumed_quorum: bool,
    pub in_transaction: bool,
    /// A queue has gone since the transaction began.
    pub may_have_lost_a_queue: bool,
    pub settled_in_transaction: BTreeSet<u64>,
    /// Each tag with its queue.
    pub consumers: BTreeMap<String, &'static str>,
    pub auto_acking: BTreeSet<String>,
    pub unconfirmed: BTreeSet<u64>,
    next_confirm: Option<u64>,
}

impl Channel {
    /// Whether RabbitMQ's answer to a commit is left to chance. If a queue has gone, it depends on
    /// what the channel has cached; and a consumer's ack may overtake the rest of the transaction.
    pub fn commit_is_a_race(&self) -> bool {
        let settles_for_consumer = !self.settled_in_transaction.is_empty()
            && self.holders.iter().any(|tag| !tag.is_empty());
        self.may_have_lost_a_queue || (settles_for_consumer && self.requests_in_transaction > 1)
    }
}

pub struct Client {
    port: u16,
    /// Stands for `PREFIX` on the wire, so that no two runs share a name.
    unique: String,
    socket: TcpStream,
    inbox: Vec<u8>,
    pub channel: Channel,
    /// By topic. Order is kept within a topic, as only there is it guaranteed.
    pub seen: BTreeMap<&'static str, Vec<String>>,
}

impl Client {
    pub fn open(port: u16, unique: &str) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_nodelay(true).unwrap();
        let patience = Some(Duration::from_secs(30));
        socket.set_read_timeout(patience).unwrap();
        let mut client = Self {
            port,
            unique: unique.into(),
            socket,
            inbox: Vec::new(),
            channel: Channel::default(),
            seen: BTreeMap::new(),
        };
        client.write(PROTOCOL_HEADER);
        client.frame();
        let capabilities = ["consumer_cancel_notify", "basic.nack"].map(|it| (it, true.into()));
        let capabilities = Value::Table(Table::from_iter(capabilities));
        let start = Method::ConnectionStartOk {
            client_properties: Table::from_iter([("capabilities", capabilities)]),
            mechanism: "PLAIN",
            response: b"\0guest\0guest".into(),
            locale: "en_US",
        };
        client.ask(0, &start);
        let tune = Method::ConnectionTuneOk {
            channel_max: LOOKING,
            frame_max: FRAME_MAX as u32,
            heartbeat: 0,
        };
        client.send(0, &tune);
        let open = Method::ConnectionOpen {
            vhost: "/",
            capabilities: "",
            insist: false,
        };
        client.ask(0, &open);
        client.ask(WORKING, &Method::ChannelOpen {});
        client.ask(LOOKING, &Method::ChannelOpen {});
        client
    }

    fn write(&mut self, bytes: &[u8]) {
        let bytes = replace(bytes, PREFIX, &self.unique);
        self.socket.write_all(&bytes).unwrap();
    }

    pub fn send(&mut self, channel: u16, method: &Method) {
        let mut bytes = Vec::new();
        method.write(channel, &mut bytes);
        self.write(&bytes);
    }

    pub fn publish(&mut self, method: &Method, properties: &[u8], body: &str) {
        let mut bytes = Vec::new();
        method.write(WORKING, &mut bytes);
        write_content(&mut bytes, WORKING, properties, body.as_bytes(), FRAME_MAX);
        self.write(&bytes);
        if let Some(number) = &mut self.channel.next_confirm {
            self.channel.unconfirmed.insert(*number);
            *number += 1;
        }
    }

    fn frame(&mut self) -> (u16, FrameKind, Vec<u8>) {
        loop {
            if let Some(frame) = Frame::parse(&self.inbox, FRAME_MAX).unwrap() {
                let payload = replace(frame.payload, &self.unique, PREFIX);
                let found = (frame.channel, frame.kind, payload);
                self.inbox.drain(..frame.wire_len());
                return found;
            }
            let mut block = [0; 4096];
            match self.socket.read(&mut block) {
                Ok(count @ 1..) => self.inbox.extend(&block[..count]),
                other => panic!("port {} gave {other:?} after {:?}", self.port, self.seen),
            }
        }
    }

    /// Gives the next method on that channel, noting what comes for the working channel meanwhile.
    fn ask(&mut self, channel: u16, method: &Method) -> Vec<u8> {
        self.send(channel, method);
        loop {
            let (on, _, payload) = self.frame();
            if on == channel {
                return payload;
            }
            self.note(&Method::decode(&payload).unwrap(), false);
        }
    }

    /// A request on the second channel, whose refusal is an answer like any other.
    pub fn ask_aside(&mut self, method: &Method) -> String {
        let payload = self.ask(LOOKING, method);
        let reply = Method::decode(&payload).unwrap();
        if let Method::ChannelClose { .. } = reply {
            self.send(LOOKING, &Method::ChannelCloseOk {});
            self.ask(LOOKING, &Method::ChannelOpen {});
        }
        match reply {
            Method::ChannelClose {
                reply_code: 404, ..
            } => "gone".into(),
            other => describe(&other),
        }
    }

    /// Notes all that the broker sends until it has handled what was sent. What it closes is
    /// opened again. `gets_hold` says whether a `basic.get` among that awaits an ack.
    pub fn catch_up(&mut self, gets_hold: bool) {
        let barrier = Method::AccessRequest {
            realm: "/",
            exclusive: false,
            passive: false,
            active: false,
            write: false,
            read: false,
        };
        self.send(WORKING, &barrier);
        self.read_until("access.request-ok", gets_hold);
    }

    /// RabbitMQ takes no other request while it commits.
    pub fn commit(&mut self) {
        self.send(WORKING, &Method::TxCommit {});
        self.read_until("tx.commit-ok", false);
    }

    /// Sends `connection.close` or `channel.close`, and opens again.
    pub fn close(&mut self, whole_connection: bool) {
        let (reply_code, reply_text, class_id, method_id) = (200, "", 0, 0);
        macro_rules! close {
            ($variant:ident) => {
                &Method::$variant {
                    reply_code,
                    reply_text,
                    class_id,
                    method_id,
                }
            };
        }
        match whole_connection {
            true => self.send(0, close!(ConnectionClose)),
            false => self.send(WORKING, close!(ChannelClose)),
        }
        self.read_until("channel.close-ok", false);
    }

    fn read_until(&mut self, last: &str, gets_hold: bool) {
        loop {
            let (_, _, payload) = self.frame();
            let method = Method::decode(&payload).unwrap();
            self.note(&method, gets_hold);
            match method.name() {
                "channel.close" => self.send(WORKING, &Method::ChannelCloseOk {}),
                "connection.close" => self.send(0, &Method::ConnectionCloseOk {}),
                _ => {}
            }
            if method.name().starts_with("channel.close") {
                self.channel = Channel::default();
                self.ask(WORKING, &Method::ChannelOpen {});
                return;
            }
            if method.name().starts_with("connection.close") {
                let seen = std::mem::take(&mut self.seen);
                *self = Self::open(self.port, &self.unique);
                self.seen = seen;
                return;
            }
            if method.name() == last {
                return;
            }
        }
    }

    fn note(&mut self, method: &Method, gets_hold: bool) {
        let mut line = describe(method);
        if method.has_content() {
            line += &self.content();
        }
        let channel = &mut self.channel;
        let mut topic = "reply";
        match *method {
            Method::BasicAck {
                delivery_tag,
                multiple,
            }
            | Method::BasicNack {
                delivery_tag,
                multiple,
                ..
            } => {
                let lines = self.seen.entry("confirms").or_default();
                let numbers = take_tags(&mut channel.unconfirmed, delivery_tag, multiple);
                lines.extend(numbers.iter().map(|n| format!("{n} {}", method.name())));
                return lines.sort();
            }
            Method::BasicDeliver {
                consumer_tag,
                delivery_tag,
                ..
            } => {
                topic = "deliveries";
                if !(channel.auto_acking).contains(str::from_utf8(consumer_tag).unwrap()) {
                    channel.held.insert(delivery_tag);
                    channel.holders.insert(consumer_tag.into());
                }
            }
            Method::BasicGetOk { delivery_tag, .. } if gets_hold => {
                channel.holders.insert(Vec::new());
                channel.held.insert(delivery_tag);
            }
            Method::AccessRequestOk { .. } => return,
            Method::BasicReturn { .. } => topic = "returns",
            Method::BasicCancel { consumer_tag, .. } => {
                channel.consumers.remove(consumer_tag);
                let lines = self.seen.entry("cancels").or_default();
                lines.push(line);
                return lines.sort();
            }
            Method::BasicCancelOk { consumer_tag } => drop(channel.consumers.remove(consumer_tag)),
            Method::ConfirmSelectOk {} => drop(channel.next_confirm.get_or_insert(1)),
            Method::TxCommitOk {} => {
                channel.settled_in_transaction.clear();
                channel.requests_in_transaction = 0;
            }
            Method::TxRollbackOk {} => {
                channel.held.append(&mut channel.settled_in_transaction);
                channel.may_have_lost_a_queue = false;
                channel.requests_in_transaction = 0;
            }
            Method::BasicQosOk {} => channel.has_prefetch = true,
            Method::TxSelectOk {} => channel.in_transaction = true,
            _ => {}
        }
        self.seen.entry(topic).or_default().push(line);
    }

    fn content(&mut self) -> String {
        let (_, _, payload) = self.frame();
        let header = ContentHeader::decode(&payload).unwrap();
        let mut body = Vec::new();
        while body.len() < header.body_size as usize {
            body.extend(self.frame().2);
        }
        describe_content(header.properties, str::from_utf8(&body).unwrap())
    }
}

pub fn take_tags(tags: &mut BTreeSet<u64>, tag: u64, multiple: bool) -> Vec<u64> {
    let first = if multiple { 0 } else { tag };
    tags.extract_if(first..=tag, |_| true).collect()
}

/// Both words have the same length, so no size on the wire changes.
fn replace(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    for (at, window) in bytes.windows(old.len()).enumerate() {
        if window == old.as_bytes() {
            changed[at..][..new.len()].copy_from_slice(new.as_bytes());
        }
    }
    changed
}

pub fn describe(method: &Method) -> String {
    format!("{}{}", method.name(), describe_fields(method.fields()))
}

pub fn describe_content(properties: &[u8], body: &str) -> String {
    let fields = Properties::decode(properties).unwrap().fields();
    format!(" {body:?}{}", describe_fields(fields))
}

fn describe_fields(fields: Vec<(&str, Value)>) -> String {
    let field = |(name, value)| match value {
        Value::Bool(false) => String::new(),
        Value::Bool(true) => format!(" {name}"),
        Value::Table(table) if table.is_empty() && name != "headers" => String::new(),
        Value::Table(_) => format!(" {name}={}", describe_value(&value)),
        _ => format!(" {name}={value}"),
    };
    fields.into_iter().map(field).collect()
}

/// With each number's wire type, but without the order of a table or the time of day.
fn describe_value(value: &Value) -> String {
    match value {
        Value::Table(table) => {
            let entry = |(name, value)| format!("{name}={}", describe_value(value));
            let mut entries: Vec<_> = table.iter().map(entry).collect();
            entries.sort();
            format!("{{{}}}", entries.join(" "))
        }
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(describe_value).collect();
            format!("[{}]", items.join(" "))
        }
        Value::Timestamp(_) => "TIME".into(),
        Value::Text(_) => format!("'{value}'"),
        other => format!("{other:?}"),
    }
}
