//! How scripts reach the API: on the window, and by message from the page around a frame.

use gloo_events::EventListener;
use js_sys::{Array, Function, Object, Reflect};
use wasm_bindgen::prelude::*;
use web_sys::{Event, MessageEvent};

use super::api::Warren;
use super::desk::Desk;
use crate::browser::{is_embedded, window};

/// What a parent page may call by message.
const METHODS: [&str; 10] = [
    "load", "publish", "act", "advance", "play", "pause", "snapshot", "events", "text", "trace",
];

/// Keeps the API on the window until it is dropped.
pub struct Exposed {
    _parent_calls: Option<EventListener>,
}

impl Exposed {
    pub fn new(desk: &Desk) -> Self {
        let api = JsValue::from(Warren::new(desk));
        Reflect::set(&window(), &"warren".into(), &api).ok();
        // In a later task, so that a listener's calls do not land in the middle of a render.
        gloo_timers::callback::Timeout::new(0, || {
            Event::new("warren-ready")
                .and_then(|ready| window().dispatch_event(&ready))
                .ok();
            post_to_parent(&[("warren", "ready".into())]);
        })
        .forget();
        // Only a bare picture takes messages: it neither reads nor writes the visitor's saved work.
        let listen = || {
            EventListener::new(&window(), "message", move |event| {
                answer(&api, event.unchecked_ref())
            })
        };
        Self {
            _parent_calls: is_embedded().then(listen),
        }
    }
}

impl Drop for Exposed {
    fn drop(&mut self) {
        Reflect::delete_property(&window(), &"warren".into()).ok();
    }
}

fn parent() -> Option<web_sys::Window> {
    window()
        .parent()
        .ok()?
        .filter(|parent| is_embedded() && *parent != window())
}

fn answer(api: &JsValue, event: &MessageEvent) {
    let field = |name: &str| Reflect::get(&event.data(), &name.into()).unwrap_or_default();
    let Some(name) = field("warren").as_string() else {
        return;
    };
    if parent().is_none_or(|parent| {
        event
            .source()
            .is_none_or(|source| !Object::is(&source, &parent))
    }) {
        return;
    }
    let method = Reflect::get(api, &field("warren"))
        .ok()
        .filter(|_| METHODS.contains(&name.as_str()));
    let outcome = match method {
        Some(method) => method.unchecked_into::<Function>().apply(
            api,
            &field("args").dyn_into().unwrap_or_else(|_| Array::new()),
        ),
        None => Err(JsError::new("there is no such method").into()),
    };
    let outcome = outcome.map_or_else(
        |error| {
            (
                "error",
                Reflect::get(&error, &"message".into()).unwrap_or(error),
            )
        },
        |result| ("result", result),
    );
    post_to_parent(&[("warren", field("warren")), ("id", field("id")), outcome]);
}

fn post_to_parent(fields: &[(&str, JsValue)]) {
    let message = Object::new();
    for (name, value) in fields {
        Reflect::set(&message, &(*name).into(), value).ok();
    }
    parent().and_then(|parent| parent.post_message(&message, "*").ok());
}
