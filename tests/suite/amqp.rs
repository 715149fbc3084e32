//! The frames that a client sends, and the meaning of those that it gets. No I/O.

use warren::wire::{
    ContentHeader, Frame, FrameKind, Method, PROTOCOL_HEADER, Properties, Table, Value,
    write_content,
};

const FRAME_MAX: u32 = 131_072;

/// Frames for channel 1, built up call by call.
#[derive(Clone, Default)]
pub struct Frames(pub Vec<u8>);

pub fn persistent() -> Properties<'static> {
    Properties {
        delivery_mode: Some(2),
        ..Properties::default()
    }
}

impl Frames {
    pub fn new() -> Self {
        Self::default()
    }

    /// Logs in as guest, without heartbeats, and opens the channel.
    pub fn hello() -> Self {
        let capabilities =
            ["connection.blocked", "consumer_cancel_notify"].map(|name| (name, true.into()));
        let mut bytes = PROTOCOL_HEADER.to_vec();
        for method in [
            Method::ConnectionStartOk {
                client_properties: Table::from_iter([(
                    "capabilities",
                    Value::Table(Table::from_iter(capabilities)),
                )]),
                mechanism: "PLAIN",
                response: b"\0guest\0guest".into(),
                locale: "en_US",
            },
            Method::ConnectionTuneOk {
                channel_max: 8,
                frame_max: FRAME_MAX,
                heartbeat: 0,
            },
            Method::ConnectionOpen {
                vhost: "/",
                capabilities: "",
                insist: false,
            },
        ] {
            method.write(0, &mut bytes);
        }
        Self(bytes).method(Method::ChannelOpen {})
    }

    pub fn method(mut self, method: Method<'_>) -> Self {
        method.write(1, &mut self.0);
        self
    }

    pub fn confirms(self) -> Self {
        self.method(Method::ConfirmSelect { no_wait: false })
    }

    pub fn queue(self, queue: &str, durable: bool, arguments: &[(&str, Value)]) -> Self {
        self.method(Method::QueueDeclare {
            queue,
            passive: false,
            durable,
            exclusive: false,
            auto_delete: false,
            no_wait: false,
            arguments: arguments.iter().cloned().collect(),
        })
    }

    pub fn delete_queue(self, queue: &str) -> Self {
        self.method(Method::QueueDelete {
            queue,
            if_unused: false,
            if_empty: false,
            no_wait: false,
        })
    }

    pub fn fanout(self, exchange: &str, durable: bool) -> Self {
        self.method(Method::ExchangeDeclare {
            exchange,
            kind: "fanout",
            passive: false,
            durable,
            auto_delete: false,
            internal: false,
            no_wait: false,
            arguments: Table::default(),
        })
    }

    pub fn bind(self, queue: &str, exchange: &str, routing_key: &str) -> Self {
        self.method(Method::QueueBind {
            queue,
            exchange,
            routing_key,
            no_wait: false,
            arguments: Table::default(),
        })
    }

    pub fn publish(
        self,
        exchange: &str,
        key: &str,
        properties: Properties<'_>,
        body: &[u8],
    ) -> Self {
        let mut frames = self.method(Method::BasicPublish {
            exchange: exchange.as_bytes(),
            routing_key: key.as_bytes(),
            mandatory: false,
            immediate: false,
        });
        write_content(
            &mut frames.0,
            1,
            &properties.to_bytes(),
            body,
            FRAME_MAX as usize,
        );
        frames
    }

    pub fn prefetch(self, prefetch_count: u16) -> Self {
        self.method(Method::BasicQos {
            prefetch_size: 0,
            prefetch_count,
            global: false,
        })
    }

    /// The consumer's tag is the queue's name.
    pub fn consume(self, queue: &str, no_ack: bool) -> Self {
        self.method(Method::BasicConsume {
            queue,
            consumer_tag: queue,
            no_local: false,
            no_ack,
            exclusive: false,
            no_wait: false,
            arguments: Table::default(),
        })
    }

    pub fn ack(self, delivery_tag: u64, multiple: bool) -> Self {
        self.method(Method::BasicAck {
            delivery_tag,
            multiple,
        })
    }
}

/// Arguments that send what dies in a queue to the queue `dead`.
pub fn dead_letters(more: &[(&'static str, Value)]) -> Vec<(&'static str, Value)> {
    let own = [
        ("x-dead-letter-exchange", "".into()),
        ("x-dead-letter-routing-key", "dead".into()),
    ];
    [&own, more].concat()
}

/// A method, and the message that came with it, if any.
#[derive(Clone, Default)]
pub struct Reply {
    pub channel: u16,
    method: Vec<u8>,
    properties: Vec<u8>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn method(&self) -> Method<'_> {
        Method::decode(&self.method).expect("the broker sends whole methods")
    }

    pub fn properties(&self) -> Properties<'_> {
        Properties::decode(&self.properties).expect("the broker sends valid properties")
    }

    pub fn header(&self, name: &str) -> Option<Value> {
        self.properties().headers?.get(name)
    }

    /// The tag and the redelivered flag of a delivery or a get.
    pub fn delivery(&self) -> Option<(u64, bool)> {
        match self.method() {
            Method::BasicDeliver {
                delivery_tag,
                redelivered,
                ..
            }
            | Method::BasicGetOk {
                delivery_tag,
                redelivered,
                ..
            } => Some((delivery_tag, redelivered)),
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    used: usize,
}

impl Inbox {
    pub fn add(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.used));
        self.bytes.extend_from_slice(bytes);
    }

    /// The next reply, once all of it has arrived.
    pub fn take(&mut self) -> Option<Reply> {
        let mut used = self.used;
        let mut next = |kind| loop {
            let frame = Frame::parse(&self.bytes[used..], usize::MAX)
                .expect("the broker sends whole frames")?;
            used += frame.wire_len();
            if frame.kind != FrameKind::Heartbeat {
                assert_eq!(frame.kind, kind);
                return Some(frame);
            }
        };
        let first = next(FrameKind::Method)?;
        let mut reply = Reply {
            channel: first.channel,
            method: first.payload.into(),
            ..Reply::default()
        };
        if reply.method().has_content() {
            let header = ContentHeader::decode(next(FrameKind::Header)?.payload).unwrap();
            reply.properties = header.properties.into();
            while reply.body.len() < header.body_size as usize {
                reply.body.extend_from_slice(next(FrameKind::Body)?.payload);
            }
        }
        self.used = used;
        Some(reply)
    }
}

pub fn names(replies: &[Reply]) -> Vec<&'static str> {
    Vec::from_iter(replies.iter().map(|it| it.method().name()))
}
