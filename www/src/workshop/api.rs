//! `window.warren`, which lets a script drive the playground. `www/warren.d.ts` has its types.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use serde::Serialize;
use warren::analysis::definitions::json::FromJson;
use warren::engine::{EventKind, Queued};
use warren::scenario::narrate::Narrator;
use warren::scenario::{
    Action, Entry, Happening, HappeningKind, Message, Options, Progress, Scenario, Simulation,
    Table, Value, What, duration_text, parse,
};
use wasm_bindgen::prelude::*;
use yew::Callback;

use super::desk::Desk;
use super::shelf::now_ms;
use crate::picture::scene::Body;
use crate::player::Subscription;

/// How long one call may hold up the tab.
const LONGEST_ADVANCE_MS: u64 = 30_000;
const EVENTS_KEPT: usize = 10_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot<'a> {
    now_ms: u64,
    exchanges: Vec<ExchangeState<'a>>,
    queues: Vec<QueueState<'a>>,
}

#[derive(Serialize)]
struct ExchangeState<'a> {
    vhost: &'a str,
    name: &'a str,
    r#type: &'static str,
}

#[derive(Serialize)]
struct QueueState<'a> {
    vhost: &'a str,
    name: &'a str,
    ready: u64,
    unacked: u64,
    messages: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Happened {
    at_ms: u64,
    kind: &'static str,
    text: String,
    message: Option<u64>,
    queue: Option<String>,
}

#[derive(Default)]
struct Heard {
    narrator: Narrator,
    events: VecDeque<Happened>,
}

#[wasm_bindgen]
pub struct Warren {
    desk: Desk,
    heard: Rc<RefCell<Heard>>,
    /// Events are collected only from a script's first call, so that they cost other visitors nothing.
    listening: RefCell<Option<Subscription<Rc<Entry>>>>,
}

#[wasm_bindgen]
impl Warren {
    pub fn load(&self, text: &str) -> Result<(), JsError> {
        parsed(text)?;
        self.listen().open(text, None);
        // What the old scenario left unread is stale, and the new one's start is shown again.
        self.heard.take();
        self.desk.player.start_afresh();
        Ok(())
    }

    pub fn publish(
        &self,
        exchange: String,
        key: String,
        body: Option<String>,
        options: JsValue,
    ) -> Result<(), JsError> {
        let FromJson(options) = serde_wasm_bindgen::from_value(options)
            .map_err(|error| JsError::new(&error.to_string()))?;
        let mut message = Message {
            body: body.unwrap_or_default(),
            ..Message::default()
        };
        if let Value::Table(Table(options)) = Value::from(&options) {
            message.properties = Table(
                options
                    .into_iter()
                    .filter(|(_, value)| *value != Value::Void)
                    .collect(),
            );
        }
        // Through the language, which checks each option and each length.
        self.act(
            &Action::Publish {
                exchange,
                key,
                message,
                times: 1,
            }
            .to_string(),
        )
    }

    pub fn act(&self, line: &str) -> Result<(), JsError> {
        self.listen()
            .player
            .act(line)
            .map_err(|mistake| JsError::new(&mistake))
    }

    pub fn advance(&self, ms: f64) -> Result<(), JsError> {
        if !(0.0..=warren::scenario::limits::TIME_MS as f64).contains(&ms) {
            return Err(JsError::new(
                "advance takes milliseconds, from 0 to 100 years",
            ));
        }
        let player = &self.listen().player;
        let (goal_ms, started_ms) = (player.now_ms() + ms as u64, now_ms());
        player.advance(ms as u64);
        while player
            .deck()
            .replay_percent(&player.stage().borrow())
            .is_some()
        {
            if now_ms().abs_diff(started_ms) > LONGEST_ADVANCE_MS {
                player.seek(player.now_ms());
                let reached = duration_text(player.now_ms());
                return Err(JsError::new(&format!(
                    "advance gave up at {reached} of {}: take smaller steps",
                    duration_text(goal_ms)
                )));
            }
            player.catch_up();
        }
        Ok(())
    }

    pub fn play(&self) {
        self.listen().player.play();
    }

    pub fn pause(&self) {
        self.listen().player.pause();
    }

    pub fn snapshot(&self) -> JsValue {
        self.desk.player.catch_up();
        let stage = self.desk.player.stage();
        let stage = stage.borrow();
        let mut snapshot = Snapshot {
            now_ms: stage.now_ms(),
            exchanges: Vec::new(),
            queues: Vec::new(),
        };
        for node in stage.scene().nodes.iter() {
            let (vhost, name) = (&*node.id.vhost, &*node.id.name);
            if let Body::Exchange(kind) = node.body {
                snapshot.exchanges.push(ExchangeState {
                    vhost,
                    name,
                    r#type: kind.name(),
                });
            } else if let Body::Queue(queue) = &node.body {
                let messages = queue
                    .ready
                    .iter()
                    .map_while(|queued| stage.message(queued.token.message));
                let messages =
                    messages.map(|message| String::from_utf8_lossy(&message.body).into_owned());
                snapshot.queues.push(QueueState {
                    vhost,
                    name,
                    ready: queue.ready_count,
                    unacked: queue.unacked_count,
                    messages: messages.collect(),
                });
            }
        }
        serde_wasm_bindgen::to_value(&snapshot).unwrap_or_default()
    }

    pub fn events(&self) -> JsValue {
        self.listen().player.catch_up();
        serde_wasm_bindgen::to_value(&std::mem::take(&mut self.heard.borrow_mut().events))
            .unwrap_or_default()
    }

    pub fn text(&self) -> String {
        self.desk.document()
    }

    pub fn trace(&self, text: &str) -> Result<String, JsError> {
        const MOST_BYTES: usize = 8 << 20;
        let mut simulation = Simulation::new(
            &parsed(text)?,
            Options {
                frames: true,
                ..Options::default()
            },
        );
        let (mut narrator, mut trace) = (Narrator::default(), String::new());
        // In slices, as the tab stands still meanwhile and must be able to give up.
        for _ in 0..100 {
            let progress = simulation.run_to_end(5000);
            trace.extend(
                simulation
                    .take_entries()
                    .iter()
                    .map(|entry| narrator.trace(entry) + "\n"),
            );
            match progress {
                Progress::Reached => return Ok(trace),
                Progress::Halted(halt) => return Err(halt.into()),
                Progress::OutOfBudget if trace.len() > MOST_BYTES => break,
                Progress::OutOfBudget => {}
            }
        }
        Err(JsError::new(
            "this scenario is too long to trace in a page: use warren run --trace",
        ))
    }
}

fn parsed(text: &str) -> Result<Scenario, JsError> {
    parse(text).map_err(|mistakes| {
        JsError::new(
            &mistakes
                .iter()
                .map(|it| format!("{it}\n"))
                .collect::<String>(),
        )
    })
}

impl Warren {
    pub(super) fn new(desk: &Desk) -> Self {
        Self {
            desk: desk.clone(),
            heard: Rc::default(),
            listening: RefCell::default(),
        }
    }

    fn listen(&self) -> &Desk {
        self.listening.borrow_mut().get_or_insert_with(|| {
            let heard = self.heard.clone();
            self.desk
                .player
                .on_event(Callback::from(move |entry: Rc<Entry>| {
                    heard.borrow_mut().hear(&entry)
                }))
        });
        &self.desk
    }
}

impl Heard {
    fn hear(&mut self, entry: &Entry) {
        self.narrator.learn(entry);
        let (kind, message, queue) = match &entry.what {
            What::Broker(event) => about(&event.kind),
            What::Client(Happening {
                kind: HappeningKind::Refused { .. },
                ..
            }) => ("refused", None, None),
            _ => ("other", None, None),
        };
        let text = self.narrator.entry(entry).unwrap_or_default();
        self.events.push_back(Happened {
            at_ms: entry.at_ms,
            kind,
            text,
            message,
            queue: queue.map(str::to_owned),
        });
        if self.events.len() > EVENTS_KEPT {
            self.events.pop_front();
        }
    }
}

/// An event's kind, message and queue.
fn about(event: &EventKind) -> (&'static str, Option<u64>, Option<&str>) {
    fn of_copy<'a>(
        kind: &'static str,
        copy: &'a Queued,
    ) -> (&'static str, Option<u64>, Option<&'a str>) {
        (kind, Some(copy.message.0), Some(&copy.queue))
    }
    match event {
        EventKind::Published { message, .. } => ("published", Some(message.id.0), None),
        EventKind::Routed { message, .. } => ("routed", Some(message.0), None),
        EventKind::Unroutable { message, .. } => ("unroutable", Some(message.0), None),
        EventKind::Confirmed {
            message, ack: true, ..
        } => ("confirmed", Some(message.0), None),
        EventKind::Enqueued { copy, .. } => of_copy("enqueued", copy),
        EventKind::Delivered { copy, .. } => of_copy("delivered", copy),
        EventKind::Acked { copy, .. } => of_copy("acked", copy),
        EventKind::Requeued { copy, .. } => of_copy("requeued", copy),
        EventKind::DeadLettered { message, queue, .. } => {
            ("dead-lettered", Some(message.id.0), Some(queue))
        }
        EventKind::Discarded { message, queue, .. }
        | EventKind::TurnedAway { message, queue, .. } => ("dropped", Some(message.0), Some(queue)),
        _ => ("other", None, None),
    }
}
