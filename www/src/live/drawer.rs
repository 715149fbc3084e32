//! Under the picture: a table of queues, the latest messages and the warnings, with one search.

use std::collections::BinaryHeap;
use std::rc::Rc;

use yew::prelude::*;

use super::census::{COLUMNS, Row};
use super::screen::{Link, about};
use super::watch::{Input, Watch};
use super::{button, grouped};
use crate::browser::value_of;
use crate::picture::text::clipped;
use crate::picture::{Journey, NodeId};
use crate::workshop::warnings;

const ROWS_SHOWN: usize = 100;
const EXCHANGES_SHOWN: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Queues,
    Messages,
    Warnings,
}

#[derive(Default)]
pub struct Drawer {
    pub tab: Option<Tab>,
    /// In lower case.
    pub search: String,
    /// A column of figures, largest first, or else the names.
    sorted_by: Option<usize>,
    is_reversed: bool,
    /// Newest first.
    pub messages: Vec<(u64, Rc<Journey>)>,
    /// A flood of messages stands still under the pointer, so that one can be clicked.
    pub is_held: bool,
}

impl Drawer {
    pub fn sort_by(&mut self, column: Option<usize>) {
        self.is_reversed = self.sorted_by == column && !self.is_reversed;
        self.sorted_by = column;
    }

    fn finds(&self, text: &str) -> bool {
        self.search.is_empty() || text.to_ascii_lowercase().contains(&self.search)
    }
}

fn remark(text: &str) -> Html {
    html! { <p class="panel-empty">{ text }</p> }
}

impl Watch {
    pub fn drawer(&self, link: &Link) -> Html {
        let open = self.drawer.tab;
        let tab = |(tab, name, count): (Tab, &'static str, usize)| {
            let next = (open != Some(tab)).then_some(tab);
            let tone = (tab == Tab::Warnings && count > 0).then_some("warn");
            html! {
                <button type="button" class="quiet" aria-pressed={next.is_none().to_string()} onclick={link.callback(move |_| Input::Show(next))}>
                    { name }<span class={classes!("chip", tone)}>{ grouped(count as u64) }</span>
                </button>
            }
        };
        let tabs = [
            (Tab::Queues, "Queues", self.census.queues.len()),
            (Tab::Messages, "Messages", self.drawer.messages.len()),
            (Tab::Warnings, "Warnings", self.warnings.len()),
        ];
        let content = open.map(|tab| match tab {
            Tab::Queues => self.table(link),
            Tab::Messages => self.messages(link),
            Tab::Warnings if self.warnings.is_empty() => {
                remark("Nothing in this topology looks like a mistake.")
            }
            Tab::Warnings => warnings::list(
                self.warnings
                    .iter()
                    .filter(|it| self.drawer.finds(&it.message)),
                &link.batch_callback(|(node, _): (Option<NodeId>, _)| node.map(Input::Find)),
            ),
        });
        html! {
            <section class="live-drawer" aria-label="Lists">
                <header>
                    { for tabs.into_iter().map(tab) }
                    <input type="search" placeholder="Search" aria-label="Search"
                        oninput={link.callback(|event: InputEvent| Input::Search(value_of(&event)))} />
                </header>
                <div class={classes!("live-list", self.is_crowded().then_some("tall"))} hidden={open.is_none()} tabindex="0">{ content }</div>
            </section>
        }
    }

    fn name_button(&self, link: &Link, node: &NodeId) -> Html {
        let vhost = (self.census.vhosts.len() > 1)
            .then(|| html! { <span class="muted">{ &*node.vhost }</span> });
        html! { <>{ button("quiet link", node.label(), about(link, node, Input::Find)) }{ vhost }</> }
    }

    fn table(&self, link: &Link) -> Html {
        let (drawer, census) = (&self.drawer, &self.census);
        let mut found = BinaryHeap::new();
        for (index, row) in census.queues.iter().enumerate() {
            if drawer.finds(&row.queue.name) {
                let rank = drawer
                    .sorted_by
                    .map_or(index as u64, |column| !row.figures[column]);
                found.push((if drawer.is_reversed { rank } else { !rank }, !index));
            }
        }
        let count = found.len();
        let rows = std::iter::from_fn(|| found.pop()).take(ROWS_SHOWN).map(|(_, index)| {
            let Row { queue, figures, .. } = &census.queues[!index];
            let cell = |&figure| html! { <td class={(figure == 0).then_some("muted")}>{ grouped(figure) }</td> };
            html! {
                <tr key={!index} aria-current={(self.selected_node() == Some(queue)).then_some("true")}>
                    <th scope="row">{ self.name_button(link, queue) }</th>
                    { for figures.iter().map(cell) }
                </tr>
            }
        });
        let head = |(index, name): (usize, &&'static str)| {
            let column = index.checked_sub(1);
            let direction = if column.is_some() == drawer.is_reversed {
                "ascending"
            } else {
                "descending"
            };
            html! {
                <th scope="col" aria-sort={(drawer.sorted_by == column).then_some(direction)}>
                    { button("quiet small", name, link.callback(move |_| Input::Sort(column))) }
                </th>
            }
        };
        let exchanges = census
            .exchanges
            .iter()
            .filter(|it| !drawer.search.is_empty() && drawer.finds(it.label()));
        let exchanges = exchanges
            .take(EXCHANGES_SHOWN)
            .map(|it| html! { <li>{ self.name_button(link, it) }</li> });
        html! {
            <>
                <ul class="live-exchanges" aria-label="Exchanges found">{ for exchanges }</ul>
                <table aria-label="Queues">
                    <thead><tr>{ for ["Queue"].iter().chain(&COLUMNS).enumerate().map(head) }</tr></thead>
                    <tbody>{ for rows }</tbody>
                </table>
                { match count {
                    0 => remark("No queue is found."),
                    1..=ROWS_SHOWN => Html::default(),
                    _ => remark(&format!("The first {ROWS_SHOWN} of {}. Search or sort to reach the rest.", grouped(count as u64))),
                } }
            </>
        }
    }

    fn messages(&self, link: &Link) -> Html {
        if self.drawer.messages.is_empty() {
            return remark(
                "Messages that are published while you watch are listed here, each with its journey.",
            );
        }
        let row = |(index, (id, journey)): (usize, &(u64, Rc<Journey>))| {
            let (message, last) = (journey.message.as_ref()?, journey.sentences.last()?);
            let body = String::from_utf8_lossy(&message.body);
            let mut texts = journey.sentences.iter().map(|it| &*it.text).chain([&*body]);
            texts.any(|text| self.drawer.finds(text)).then(|| html! {
                <button key={*id} type="button" class={format!("quiet hue-{}", id % 6)} onclick={link.callback(move |_| Input::Recall(index))}>
                    <b>{ if body.is_empty() { "(empty)".to_owned() } else { clipped(&body, 60) } }</b>
                    <span class="mono">{ &message.routing_key }</span>
                    <span class="muted">{ &last.text }</span>
                </button>
            })
        };
        let hold = |is_held| link.callback(move |_: PointerEvent| Input::Hold(is_held));
        html! {
            <div class="live-messages" onpointerenter={hold(true)} onpointerleave={hold(false)}>
                { for self.drawer.messages.iter().enumerate().filter_map(row).take(ROWS_SHOWN) }
            </div>
        }
    }
}
