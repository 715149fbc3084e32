//! The Live view's layout: counts, notices, the theatre, and what can be done to the selection.

use warren::scenario::DEFAULT_VHOST;
use yew::html::Scope;
use yew::prelude::*;

use super::census::{DEAD, IN, OUT, READY, UNACKED};
use super::orders::Verb;
use super::watch::{Input, Watch};
use super::{button, counted, grouped};
use crate::icons::{self, icon_button};
use crate::picture::{Kind, NodeId};
use crate::theatre::Theatre;
use crate::workshop::{Charts, warnings};

pub type Link = Scope<Watch>;
type Gesture = fn(NodeId) -> Input;

/// A click that sends `input` about `node`.
pub fn about(link: &Link, node: &NodeId, input: Gesture) -> Callback<MouseEvent> {
    let node = node.clone();
    link.callback(move |_| input(node.clone()))
}

pub fn send(link: &Link, input: fn() -> Input) -> Callback<MouseEvent> {
    link.callback(move |_| input())
}

fn notice(tone: &'static str, text: &str, control: Html) -> Html {
    html! { <div class={classes!("note", tone)}><p>{ text }</p>{ control }</div> }
}

impl Watch {
    pub fn screen(&self, ctx: &Context<Self>) -> Html {
        let (link, props) = (ctx.link(), ctx.props());
        let (tone, state) = match (&self.outage, self.has_heard()) {
            (Some(_), _) => ("bad", "reconnecting"),
            (None, false) => ("info", "connecting"),
            (None, true) => ("good", "connected"),
        };
        let (exchange, queue) = (self.blank(Kind::Exchange), self.blank(Kind::Queue));
        let target = self
            .selected_node()
            .filter(|node| matches!(node.kind, Kind::Exchange | Kind::Queue));
        let tools = [
            button(
                "",
                "Publish",
                about(link, target.unwrap_or(&exchange), |node| {
                    Input::Ask(Verb::Publish, node)
                }),
            ),
            button(
                "",
                "New queue",
                about(link, &queue, |node| Input::Ask(Verb::Declare, node)),
            ),
            button(
                "",
                "New exchange",
                about(link, &exchange, |node| Input::Ask(Verb::Declare, node)),
            ),
            button("", "Copy to playground", send(link, || Input::Copy)),
            button(
                "quiet",
                &format!("Log out {}", props.broker.user().unwrap_or_default()),
                props.on_leave.reform(|_| String::new()),
            ),
        ];
        html! {
            <div class={classes!("live", self.outage.as_ref().map(|_| "stale"))}>
                <div class="heading">
                    <div class="row"><h1>{ "Live" }</h1><span class={classes!("chip", tone)}>{ state }</span></div>
                    <dl class="live-counts">{ self.counts() }</dl>
                    <div class="row toolbar">{ for tools }</div>
                </div>
                <div class="live-notices" role="status">{ for self.notices(link).into_iter().map(Option::unwrap_or_default) }</div>
                <Theatre stage={self.stage.clone()} selection={self.selection.clone()} on_select={link.callback(Input::Select)}
                    marks={warnings::marks(&self.warnings)} inspector={self.selected_node().map(|node| self.actions(link, node)).unwrap_or_default()} />
                { self.drawer(link) }
                <dialog ref={self.dialog_element.clone()} class="live-dialog" aria-labelledby="live-dialog-title"
                    oncancel={link.callback(|_| Input::Say(String::new()))}>
                    { self.dialog(link) }
                </dialog>
            </div>
        }
    }

    /// A nameless node in the vhost that the visitor seems to be working in.
    fn blank(&self, kind: Kind) -> NodeId {
        let vhosts = &self.census.vhosts;
        let usual = vhosts
            .iter()
            .find(|vhost| ***vhost == *DEFAULT_VHOST)
            .or(vhosts.first());
        let vhost = self.selected_node().map(|node| &node.vhost).or(usual);
        NodeId::new(kind, vhost.map_or(DEFAULT_VHOST, |vhost| vhost), "")
    }

    fn counts(&self) -> Html {
        let total = |column| Some(self.census.total(column));
        let counts = [
            ("connections", Some(self.census.connections)),
            ("ready", total(READY)),
            ("unacked", total(UNACKED)),
            ("in/s", total(IN)),
            ("out/s", total(OUT)),
            ("dead", total(DEAD)),
            ("unroutable", self.unroutable),
        ];
        let count = |(name, count): (&str, Option<u64>)| {
            Some(html! { <div><dt>{ name }</dt><dd>{ grouped(count?) }</dd></div> })
        };
        counts.into_iter().filter_map(count).collect()
    }

    fn notices(&self, link: &Link) -> [Option<Html>; 6] {
        let plain = |tone, text: &str| notice(tone, text, Html::default());
        let focus = |node: &NodeId| {
            let text = format!(
                "Showing {} and its neighbours, of {}.",
                node.label(),
                counted(self.census.queues.len() as u64, "queue")
            );
            notice(
                "",
                &text,
                button(
                    "small",
                    "Show everything",
                    send(link, || Input::Focus(None)),
                ),
            )
        };
        let is_empty = self.has_heard()
            && self.stage.borrow().scene().nodes.is_empty()
            && self.focus.is_none();
        [
            self.outage.as_ref().map(|failure| plain("bad", &format!("{} This is how it last looked; the picture resumes by itself.", failure.sentence()))),
            self.alarm.as_ref().map(|reason| plain("bad", &format!("Publishers are blocked: {reason}."))),
            (self.is_sampled && self.outage.is_none()).then(|| plain("warn", "Not every message is followed: journeys, the dropped heap and the picture's rates come from a sample. Counts are exact.")),
            self.focus.as_ref().map(focus),
            is_empty.then(|| plain("", if self.census.vhosts.is_empty() {
                "This user has no permissions in any vhost, so there is nothing to show."
            } else {
                "Nothing is declared yet. Run your program, and its exchanges, queues and messages appear here."
            })),
            (!self.news.is_empty()).then(|| notice("info", &self.news, icon_button(icons::CLOSE, "Dismiss", send(link, || Input::Say(String::new()))))),
        ]
    }

    fn actions(&self, link: &Link, node: &NodeId) -> Html {
        let is_queue = self.census.row(node).is_some();
        let is_exchange = self.census.exchanges.contains(node);
        let is_named = is_queue || (is_exchange && !node.name.is_empty());
        let offers: [(bool, _, _, Gesture); 6] = [
            (
                self.focus.as_ref() != Some(node),
                "small",
                "Focus",
                |node| Input::Focus(Some(node)),
            ),
            (is_queue, "small", "Peek", Input::Peek),
            (is_queue || is_exchange, "small", "Publish here", |node| {
                Input::Ask(Verb::Publish, node)
            }),
            (is_named, "small", "Bind", |node| {
                Input::Ask(Verb::Bind, node)
            }),
            (is_queue, "small danger", "Purge", |node| {
                Input::Ask(Verb::Purge, node)
            }),
            (
                is_queue || (is_named && !node.name.starts_with("amq.")),
                "small danger",
                "Delete",
                |node| Input::Ask(Verb::Delete, node),
            ),
        ];
        let buttons = offers
            .into_iter()
            .filter(|offer| offer.0)
            .map(|(_, class, name, input)| button(class, name, about(link, node, input)));
        let is_about_it = |it: &&warren::analysis::warnings::Warning| {
            it.node.as_ref().is_some_and(|it| {
                it.role.word() == node.kind.word()
                    && *it.vhost == *node.vhost
                    && *it.name == *node.name
            })
        };
        html! {
            <>
                <div class="row live-actions">{ for buttons }</div>
                { warnings::list(self.warnings.iter().filter(is_about_it), &Callback::noop()) }
                if is_queue {
                    <Charts stage={self.stage.clone()} queue={node.clone()} />
                }
            </>
        }
    }
}
