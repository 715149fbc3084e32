//! Follows the broker: asks for each update in turn, and keeps what the screen shows.

use std::rc::Rc;

use warren::analysis::link;
use warren::analysis::live::{Topology, Update};
use warren::analysis::warnings::Warning;
use warren::engine::QueuedView;
use web_sys::HtmlDialogElement;
use yew::prelude::*;

use super::Form;
use super::broker::{Broker, Failure, escaped, member, pause};
use super::census::Census;
use super::drawer::{Drawer, Tab};
use super::orders::Verb;
use crate::browser::window;
use crate::picture::{FrameLoop, Kind, NodeId, Selection, StageHandle};

const RETRY_MS: u32 = 1000;
/// With more queues, the picture starts with one and its neighbours.
const MOST_QUEUES_DRAWN: usize = 40;
/// The sampling notice stays this long, so that it does not flicker.
const SAMPLED_NOTICE_MS: u64 = 5000;
/// Warnings are renewed no more often than this.
const WARNINGS_PAUSE_MS: f64 = 1000.0;

#[derive(PartialEq, Properties)]
pub struct WatchProps {
    pub broker: Broker,
    /// With the reason, if the visitor did not ask to.
    pub on_leave: Callback<String>,
}

pub enum Dialog {
    Form(Verb, NodeId),
    /// With the messages, once they have come.
    Peek(NodeId, Option<Vec<QueuedView>>),
}

#[derive(Default)]
pub struct Watch {
    pub stage: StageHandle,
    _frames: Option<Rc<FrameLoop>>,
    /// The broker's run, and the last batch of events heard.
    position: (u64, u64),
    pub census: Census,
    pub outage: Option<Failure>,
    pub alarm: Option<String>,
    pub unroutable: Option<u64>,
    sampled_until_ms: u64,
    pub is_sampled: bool,
    pub warnings: Vec<Warning>,
    are_warnings_stale: bool,
    /// When they may next be asked for, on the browser's clock.
    warnings_due_ms: f64,
    pub selection: Option<Selection>,
    pub focus: Option<NodeId>,
    has_refocused: bool,
    was_crowded: bool,
    pub drawer: Drawer,
    pub dialog: Option<Dialog>,
    pub dialog_element: NodeRef,
    /// Why the dialog's request failed.
    pub problem: String,
    pub is_busy: bool,
    /// What came of the last thing that the visitor did.
    pub news: String,
}

pub enum Input {
    Heard(Result<Box<Update>, Failure>),
    Warned(Option<Topology>),
    Select(Option<Selection>),
    /// Selects, and brings into the picture.
    Find(NodeId),
    Focus(Option<NodeId>),
    Recall(usize),
    Show(Option<Tab>),
    Search(String),
    Sort(Option<usize>),
    Hold(bool),
    Ask(Verb, NodeId),
    Peek(NodeId),
    Peeked(NodeId, Vec<QueuedView>),
    Submit(Form),
    Fail(String),
    /// Closes the dialog, with news unless this is empty.
    Say(String),
    Copy,
}

fn browser_ms() -> f64 {
    js_sys::Date::now()
}

fn place(queue: &NodeId) -> String {
    format!(
        "vhost={}&queue={}",
        escaped(&queue.vhost),
        escaped(&queue.name)
    )
}

impl Component for Watch {
    type Message = Input;
    type Properties = WatchProps;

    fn create(ctx: &Context<Self>) -> Self {
        let stage = StageHandle::default();
        let watch = Self {
            _frames: Some(stage.follow_broker()),
            stage,
            ..Self::default()
        };
        watch.ask(ctx, 0);
        watch
    }

    fn update(&mut self, ctx: &Context<Self>, input: Input) -> bool {
        let (broker, link) = (ctx.props().broker.clone(), ctx.link());
        match input {
            Input::Heard(Ok(update)) => {
                let began_ms = browser_ms();
                self.hear(*update);
                self.renew_warnings(ctx);
                // A slow machine asks less often, and so keeps time for the visitor.
                self.ask(ctx, (2.0 * (browser_ms() - began_ms)).min(2000.0) as u32);
            }
            Input::Heard(Err(Failure::Refused { status: 401, .. })) => {
                let why = "The broker no longer accepts this login.";
                ctx.props().on_leave.emit(why.to_owned());
            }
            Input::Heard(Err(failure)) => {
                self.outage = Some(failure);
                self.ask(ctx, RETRY_MS);
            }
            Input::Warned(topology) => {
                self.warnings_due_ms = browser_ms() + WARNINGS_PAUSE_MS;
                match topology {
                    Some(topology) => {
                        self.warnings_due_ms += f64::from(topology.pause_ms);
                        self.warnings = topology.warnings;
                    }
                    None => self.are_warnings_stale = true,
                }
            }
            Input::Select(selection) => self.select(selection),
            Input::Find(node) => {
                if self.focus.is_some() || self.is_crowded() {
                    self.set_focus(Some(node.clone()));
                }
                self.select(Some(Selection::Node(node)));
            }
            Input::Focus(node) => self.set_focus(node),
            Input::Recall(row) => {
                if let Some((message, journey)) = self.drawer.messages.get(row).cloned() {
                    self.stage
                        .change(|stage| stage.keep_journey(message, Some(journey)));
                    self.selection = Some(Selection::Message(message));
                }
            }
            Input::Show(tab) => (self.drawer.tab, self.drawer.is_held) = (tab, false),
            Input::Search(text) => {
                self.drawer.search = text.trim().to_ascii_lowercase();
                self.drawer.tab.get_or_insert(Tab::Queues);
            }
            Input::Sort(column) => self.drawer.sort_by(column),
            Input::Hold(is_held) => self.drawer.is_held = is_held,
            Input::Ask(verb, node) => self.open(Dialog::Form(verb, node)),
            Input::Peek(queue) => {
                self.open(Dialog::Peek(queue.clone(), None));
                link.send_future(async move {
                    match broker.read(&format!("peek?{}", place(&queue))).await {
                        Ok(messages) => Input::Peeked(queue, messages),
                        Err(failure) => Input::Fail(failure.sentence().to_owned()),
                    }
                });
            }
            Input::Peeked(queue, found) => {
                if let Some(Dialog::Peek(asked, messages)) = &mut self.dialog
                    && *asked == queue
                {
                    *messages = Some(found);
                }
            }
            Input::Submit(form) => self.submit(ctx, &form),
            Input::Fail(problem) if self.dialog.is_none() => {
                (self.news, self.is_busy) = (problem, false)
            }
            Input::Fail(problem) => (self.problem, self.is_busy) = (problem, false),
            Input::Say(news) => (self.dialog, self.news, self.is_busy) = (None, news, false),
            Input::Copy => link.send_future(async move {
                Input::Say(copy(&broker).await.err().unwrap_or_default())
            }),
        }
        true
    }

    fn rendered(&mut self, _: &Context<Self>, _: bool) {
        match self.dialog_element.cast::<HtmlDialogElement>() {
            Some(element) if self.dialog.is_none() => element.close(),
            Some(element) if !element.open() => drop(element.show_modal()),
            _ => {}
        }
    }

    fn view(&self, ctx: &Context<Self>) -> Html {
        self.screen(ctx)
    }
}

async fn copy(broker: &Broker) -> Result<(), String> {
    let topology = broker.read::<Topology>("topology").await;
    let scenario = topology
        .map_err(|failure| failure.sentence().to_owned())?
        .scenario;
    let packed = link::encode(&scenario).map_err(|error| error.to_string())?;
    window().location().set_hash(&format!("s={packed}")).ok();
    Ok(())
}

impl Watch {
    pub fn has_heard(&self) -> bool {
        self.position.1 > 0
    }

    pub fn is_crowded(&self) -> bool {
        self.census.queues.len() > MOST_QUEUES_DRAWN
    }

    pub fn selected_node(&self) -> Option<&NodeId> {
        match &self.selection {
            Some(Selection::Node(node)) => Some(node),
            _ => None,
        }
    }

    /// The broker answers at its next look. Nothing more is asked once the view has been left.
    fn ask(&self, ctx: &Context<Self>, after_ms: u32) {
        let (run, batch) = self.position;
        let nodes = self.selected_node().into_iter().chain(&self.focus);
        let queue = nodes
            .filter(|node| node.kind == Kind::Queue)
            .map(place)
            .next();
        let path = format!(
            "events?run={run}&batch={batch}&{}",
            queue.unwrap_or_default()
        );
        let broker = ctx.props().broker.clone();
        ctx.link().send_future(async move {
            // A hidden tab's timers are slowed, so none is used where it would not matter.
            if after_ms > 50 {
                pause(after_ms).await;
            }
            Input::Heard(broker.read(&path).await)
        });
    }

    fn hear(&mut self, update: Update) {
        let Update { view, events, .. } = update;
        if update.run != self.position.0 {
            if self.has_heard() {
                self.news = "The broker has restarted. Rates and journeys start afresh.".to_owned();
            }
            self.stage.change(|stage| stage.begin(&Default::default()));
            self.selection
                .take_if(|it| matches!(it, Selection::Message(_)));
            (self.census, self.sampled_until_ms) = Default::default();
            self.are_warnings_stale = true;
        }
        (self.position, self.outage) = ((update.run, update.batch), None);
        (self.alarm, self.unroutable) = (update.alarm, update.unroutable);
        if update.is_sampled {
            self.sampled_until_ms = view.at + SAMPLED_NOTICE_MS;
        }
        self.is_sampled = view.at < self.sampled_until_ms;
        self.are_warnings_stale |= update.is_reshaped;

        self.census.renew(&view);
        let is_gone = |node: &NodeId| match node.kind {
            Kind::Queue => self.census.row(node).is_none(),
            Kind::Exchange => !self.census.exchanges.contains(node),
            _ => false,
        };
        let has_lost_focus = self.focus.as_ref().is_some_and(is_gone);
        let is_crowded = self.is_crowded();
        if is_crowded && !self.was_crowded && self.focus.is_none() || has_lost_focus {
            self.set_focus(self.census.busiest().filter(|_| is_crowded));
            self.drawer.tab = self.drawer.tab.or(is_crowded.then_some(Tab::Queues));
        }
        self.was_crowded = is_crowded;

        let (now_ms, has_refocused) = (view.at, std::mem::take(&mut self.has_refocused));
        self.stage.change(|stage| {
            stage.feed(now_ms, events, Some(view));
            if has_refocused {
                stage.jump_to(now_ms);
            }
        });
        let stage = self.stage.borrow();
        if !(self.drawer.is_held && stage.is_flow()) {
            self.drawer.messages = stage.journeys().collect();
        }
    }

    fn renew_warnings(&mut self, ctx: &Context<Self>) {
        if self.are_warnings_stale && browser_ms() >= self.warnings_due_ms {
            (self.are_warnings_stale, self.warnings_due_ms) = (false, f64::INFINITY);
            let broker = ctx.props().broker.clone();
            ctx.link()
                .send_future(async move { Input::Warned(broker.read("topology").await.ok()) });
        }
    }

    fn select(&mut self, selection: Option<Selection>) {
        if let Some(Selection::Message(message)) = selection {
            self.stage.change(|stage| stage.keep_journey(message, None));
        }
        self.selection = selection;
    }

    fn set_focus(&mut self, focus: Option<NodeId>) {
        self.stage.change(|stage| stage.set_focus(focus.clone()));
        (self.focus, self.has_refocused) = (focus, true);
    }

    fn open(&mut self, dialog: Dialog) {
        (self.problem, self.news) = Default::default();
        self.dialog = Some(dialog);
    }

    fn submit(&mut self, ctx: &Context<Self>, form: &Form) {
        let Some(Dialog::Form(verb, node)) = self.dialog.as_ref().filter(|_| !self.is_busy) else {
            return;
        };
        let order = match verb.order(node, form) {
            Ok(order) => order,
            Err(problem) => return self.problem = problem,
        };
        self.is_busy = true;
        let broker = ctx.props().broker.clone();
        ctx.link().send_future(async move {
            match broker.send(order.method, &order.path, &order.json).await {
                Ok(answer)
                    if member(&answer, "routed").is_some_and(|it| it.as_bool() == Some(false)) =>
                {
                    Input::Say("Published, but no queue took it.".to_owned())
                }
                Ok(_) => Input::Say(order.done),
                Err(failure) => Input::Fail(failure.sentence().to_owned()),
            }
        });
    }
}
