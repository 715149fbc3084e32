//! The Live view: the picture of the broker that served the page, and the way in to it.

mod broker;
mod census;
mod dialogs;
mod drawer;
mod orders;
mod screen;
mod watch;

use js_sys::Reflect;
use wasm_bindgen::JsValue;
use yew::prelude::*;

use crate::icons::button;
use broker::{Broker, Failure};
use watch::Watch;

pub enum Live {
    Looking,
    NoBroker,
    /// With what went wrong the last time.
    LoggingIn(String),
    Watching(Broker),
}

pub enum Step {
    Try(Broker),
    Become(Live),
}

impl Component for Live {
    type Message = Step;
    type Properties = ();

    fn create(ctx: &Context<Self>) -> Self {
        ctx.link().send_message(Step::Try(Broker::remembered()));
        Self::Looking
    }

    fn update(&mut self, ctx: &Context<Self>, step: Step) -> bool {
        match step {
            Step::Try(broker) => ctx
                .link()
                .send_future(async { Step::Become(enter(broker).await) }),
            Step::Become(next) => {
                match &next {
                    Self::Watching(broker) => broker.remember(),
                    _ => Broker::default().remember(),
                }
                *self = next;
            }
        }
        true
    }

    fn view(&self, ctx: &Context<Self>) -> Html {
        let link = ctx.link();
        let content = match self {
            Self::Watching(broker) => {
                let on_leave = link.callback(|why| Step::Become(Self::LoggingIn(why)));
                return html! { <Watch broker={broker.clone()} {on_leave} /> };
            }
            Self::Looking => html! { <h1>{ "Live" }</h1> },
            Self::NoBroker => no_broker(),
            Self::LoggingIn(problem) => login(
                problem,
                on_submit(link.callback(|form: Form| {
                    Step::Try(Broker::as_user(&form.text("user"), &form.text("password")))
                })),
            ),
        };
        html! { <div class="live-door">{ content }</div> }
    }
}

async fn enter(broker: Broker) -> Live {
    match (broker.send("GET", "whoami", "").await, broker.user()) {
        (Ok(_), Some(_)) => Live::Watching(broker),
        (Err(Failure::Refused { status: 401, .. }), None) => Live::LoggingIn(String::new()),
        // Some static hosts answer every address with the page.
        (Ok(_) | Err(Failure::Absent), None) => Live::NoBroker,
        (Err(failure), _) => Live::LoggingIn(
            match failure.sentence() {
                "Login failed" => "That name and password were refused.",
                "Not management user" => "That user needs the management tag to watch.",
                other => other,
            }
            .to_owned(),
        ),
    }
}

fn login(problem: &str, onsubmit: Callback<SubmitEvent>) -> Html {
    html! {
        <form class="card stack" {onsubmit}>
            <h1>{ "Watch this broker" }</h1>
            <p class="muted">{ "See your own programs' messages move, and why each went where it did." }</p>
            { labelled("User", html! { <input name="user" required=true autocomplete="username" autocapitalize="off" /> }) }
            { labelled("Password", html! { <input name="password" type="password" required=true autocomplete="current-password" /> }) }
            { alert(problem) }
            <button class="primary">{ "Log in" }</button>
            <p class="muted live-hint">{ "A new broker has the user guest, with the password guest, for its own machine only." }</p>
        </form>
    }
}

fn no_broker() -> Html {
    html! {
        <div class="card stack">
            <h1>{ "Live needs a running broker" }</h1>
            <p>{ "This copy of the page has none behind it. Warren is also a real broker, which any AMQP 0-9-1 client can use. Unpack a release, or run make install in its source, and start it:" }</p>
            <pre>{ "warren serve" }</pre>
            <p>{ "Then open " }<a href="http://localhost:15672/#/live">{ "localhost:15672" }</a>{ ", point your program at port 5672, and watch its messages move." }</p>
        </div>
    }
}

/// A form as it was submitted. The browser keeps what is typed, so no render can undo it.
pub struct Form(JsValue);

impl Form {
    fn property(&self, field: &str, property: &str) -> Option<JsValue> {
        let field = Reflect::get(&self.0, &field.into()).ok()?;
        Reflect::get(&field, &property.into()).ok()
    }

    fn text(&self, field: &str) -> String {
        let value = self.property(field, "value");
        value
            .and_then(|value| value.as_string())
            .unwrap_or_default()
    }

    fn is_checked(&self, field: &str) -> bool {
        self.property(field, "checked")
            .is_some_and(|it| it.is_truthy())
    }
}

fn on_submit(submit: Callback<Form>) -> Callback<SubmitEvent> {
    Callback::from(move |event: SubmitEvent| {
        event.prevent_default();
        submit.emit(Form(event.target().into()));
    })
}

fn labelled(label: &'static str, control: Html) -> Html {
    html! { <label class="live-field"><span>{ label }</span>{ control }</label> }
}

fn alert(problem: &str) -> Html {
    html! { <p class="note bad live-alert" role="alert">{ problem }</p> }
}

/// `1,234,567`.
fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// `1 message`, `1,200 messages`.
fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}
