//! Channel 0: logging in, tuning, opening a vhost, and closing.

use super::connection::{Phase, Session};
use crate::engine::{ClientInfo, Refusal};
use crate::wire::{FRAME_MAX, Method, PROTOCOL_HEADER, RawTable, ReplyCode, Table, Value};

const FRAME_MIN: u32 = 8192;
const CHANNEL_MAX: u16 = 2047;
const HEARTBEAT_SECONDS: u16 = 60;

const CAPABILITIES: [&str; 9] = [
    "publisher_confirms",
    "exchange_exchange_bindings",
    "basic.nack",
    "consumer_cancel_notify",
    "connection.blocked",
    "consumer_priorities",
    "authentication_failure_close",
    "per_consumer_qos",
    "direct_reply_to",
];

/// Clients such as kombu choose how to behave by this number, so it is that of the RabbitMQ whose
/// behaviour Warren has.
const COMPATIBLE_VERSION: &str = "4.2.5";

fn has_capability(client_properties: &Table, name: &str) -> bool {
    matches!(client_properties.get("capabilities"), Some(Value::Table(table)) if table.get(name) == Some(&Value::Bool(true)))
}

/// The user's name and password.
fn credentials(mechanism: &str, response: &[u8]) -> Option<(String, Vec<u8>)> {
    let (user, password) = match mechanism {
        "PLAIN" => {
            let mut parts = response.splitn(3, |&byte| byte == 0).skip(1);
            (parts.next()?.to_vec(), parts.next()?.to_vec())
        }
        "AMQPLAIN" => {
            let table = RawTable::parse(response).ok()?.to_table();
            (
                table.get("LOGIN")?.as_bytes()?.to_vec(),
                table.get("PASSWORD")?.as_bytes()?.to_vec(),
            )
        }
        _ => return None,
    };
    Some((String::from_utf8(user).ok()?, password))
}

impl Session<'_> {
    pub fn greet(&mut self, header: &[u8]) {
        // Some old clients write the same version differently.
        if header != PROTOCOL_HEADER && header != b"AMQP\x01\x01\x00\x09" {
            self.output().bytes().extend_from_slice(PROTOCOL_HEADER);
            return self.hang_up("it does not speak AMQP 0-9-1");
        }
        let capabilities = CAPABILITIES
            .into_iter()
            .map(|name| (name, Value::Bool(true)))
            .collect();
        let server_properties = Table::from_iter([
            ("capabilities", Value::Table(capabilities)),
            ("cluster_name", "warren".into()),
            ("platform", "Rust".into()),
            ("product", "Warren".into()),
            ("version", COMPATIBLE_VERSION.into()),
            ("warren_version", env!("CARGO_PKG_VERSION").into()),
        ]);
        let (mechanisms, locales) = (b"PLAIN AMQPLAIN".into(), b"en_US".into());
        self.send(
            0,
            &Method::ConnectionStart {
                version_major: 0,
                version_minor: 9,
                server_properties,
                mechanisms,
                locales,
            },
        );
        self.connection.phase = Phase::AwaitingLogin;
    }

    pub fn on_connection_method(&mut self, method: Method<'_>) {
        let ids = method.ids();
        match (&self.connection.phase, method) {
            (_, Method::ConnectionClose { .. }) => {
                if let Phase::Open { .. } = self.connection.phase {
                    self.note(false, format_args!("closed by the client"));
                }
                self.end(Phase::Finished, None);
                self.send(0, &Method::ConnectionCloseOk {});
            }
            (Phase::Closing, Method::ConnectionCloseOk {}) => self.end(Phase::Finished, None),
            (Phase::Closing, _) => {}
            (
                Phase::AwaitingLogin,
                Method::ConnectionStartOk {
                    client_properties,
                    mechanism,
                    response,
                    ..
                },
            ) => {
                self.log_in(client_properties, mechanism, &response);
            }
            (
                Phase::AwaitingTune,
                Method::ConnectionTuneOk {
                    channel_max,
                    frame_max,
                    heartbeat,
                },
            ) => {
                self.tune(channel_max, frame_max, heartbeat);
            }
            (Phase::AwaitingOpen, Method::ConnectionOpen { vhost, .. }) => self.open(vhost, ids),
            // Only token-based logins have a secret to renew; RabbitMQ accepts it for the others too.
            (Phase::Open { .. }, Method::ConnectionUpdateSecret { .. }) => {
                self.send(0, &Method::ConnectionUpdateSecretOk {})
            }
            (Phase::Open { .. }, _) => {
                self.fail(
                    Refusal::new(
                        ReplyCode::ChannelError,
                        "unexpected method in connection state running",
                    ),
                    ids,
                );
            }
            (_, method) => {
                self.fail(
                    Refusal::new(
                        ReplyCode::CommandInvalid,
                        format!("{} is out of place in the handshake", method.name()),
                    ),
                    ids,
                );
            }
        }
    }

    fn log_in(&mut self, properties: Table, mechanism: &str, response: &[u8]) {
        let Some((user, password)) = credentials(mechanism, response) else {
            return self.hang_up(&format!(
                "the login with mechanism '{mechanism}' cannot be read"
            ));
        };
        self.connection.user = Some(user.as_str().into());
        let loopback = self.connection.info.peer.loopback;
        if let Err(failure) = self.shared.engine.authenticate(&user, password, loopback) {
            let why = format!("login refused: {failure}");
            if !has_capability(&properties, "authentication_failure_close") {
                return self.hang_up(&why);
            }
            self.note(true, format_args!("{why}"));
            let text = format!(
                "Login was refused using authentication mechanism {mechanism}. For details see the broker logfile."
            );
            return self.fail(Refusal::new(ReplyCode::AccessRefused, text), (0, 0));
        }
        self.output().wants_cancels = has_capability(&properties, "consumer_cancel_notify");
        self.connection.wants_blocked = has_capability(&properties, "connection.blocked");
        (
            self.connection.info.properties,
            self.connection.info.mechanism,
        ) = (properties, mechanism.into());
        self.connection.phase = Phase::AwaitingTune;
        self.send(
            0,
            &Method::ConnectionTune {
                channel_max: CHANNEL_MAX,
                frame_max: FRAME_MAX,
                heartbeat: HEARTBEAT_SECONDS,
            },
        );
    }

    fn tune(&mut self, channel_max: u16, frame_max: u32, heartbeat: u16) {
        if !(FRAME_MIN..=FRAME_MAX).contains(&frame_max) {
            return self.hang_up(&format!(
                "frame_max is {frame_max}, and must be from {FRAME_MIN} to {FRAME_MAX}"
            ));
        }
        if !(1..=CHANNEL_MAX).contains(&channel_max) {
            return self.hang_up(&format!(
                "channel_max is {channel_max}, and must be from 1 to {CHANNEL_MAX}"
            ));
        }
        self.output().frame_max = frame_max as usize;
        let info = &mut self.connection.info;
        (info.channel_max, info.frame_max, info.heartbeat_seconds) =
            (channel_max, frame_max, heartbeat);
        self.connection.phase = Phase::AwaitingOpen;
    }

    fn open(&mut self, vhost: &str, ids: (u16, u16)) {
        let engine = &mut self.shared.engine;
        let mut actor =
            match engine.actor(self.connection.user.as_deref().unwrap_or_default(), vhost) {
                Ok(actor) => actor,
                Err(refusal) => return self.fail(refusal, ids),
            };
        let properties = std::mem::take(&mut self.connection.info.properties);
        let info = ClientInfo {
            properties,
            ..self.connection.info.clone()
        };
        let client = engine.open_client(self.connection.id, &mut actor, Some(info));
        self.connection.phase = Phase::Open { client, actor };
        self.note(false, format_args!("opened vhost '{vhost}'"));
        self.send(0, &Method::ConnectionOpenOk {});
        self.check_time();
    }
}
