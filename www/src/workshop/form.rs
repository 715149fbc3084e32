//! The form that edits the selected node or binding. Each change is written into the text at once.

use std::rc::Rc;

use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use warren::analysis::editing::{Draft, Field, Form, Input, Part};
use warren::analysis::{Node, Role};
use yew::prelude::*;

use super::desk::Desk;
use super::editor::with_code;
use crate::browser::{document, value_of};
use crate::icons::{self, icon, icon_button};

/// The most nodes that the "connect to" list offers.
const MOST_TARGETS: usize = 200;

#[derive(PartialEq, Properties)]
pub struct PartFormProps {
    pub desk: Desk,
    pub draft: Rc<Draft>,
    pub part: Part,
}

/// A struct component, because what is typed must outlive renders but not a change of the text.
pub struct PartForm {
    form: Option<Form>,
    error: Option<String>,
    release: Option<EventListener>,
}

#[derive(Clone, Copy)]
pub enum Slot {
    Field(usize),
    RowName(usize),
    RowValue(usize),
}

pub enum Message {
    Type(Slot, String),
    /// Typing has ended.
    Enter(Slot, String),
    Choose(Slot, String),
    RemoveRow(usize),
    /// The press that put off a commit has ended.
    Released,
}

impl Component for PartForm {
    type Message = Message;
    type Properties = PartFormProps;

    fn create(context: &Context<Self>) -> Self {
        Self {
            form: Form::of(&context.props().draft, &context.props().part),
            error: None,
            release: None,
        }
    }

    fn changed(&mut self, context: &Context<Self>, _: &PartFormProps) -> bool {
        *self = <Self as Component>::create(context);
        true
    }

    fn update(&mut self, context: &Context<Self>, message: Message) -> bool {
        let Some(form) = &mut self.form else {
            return false;
        };
        match message {
            Message::Type(slot, value) => {
                fill(form, slot, value);
                return true;
            }
            Message::Choose(slot, value) => fill(form, slot, value),
            Message::Enter(slot, value) => {
                fill(form, slot, value);
                // A row's name alone is half of an argument: its value comes next.
                if matches!(slot, Slot::RowName(row) if form.rows[row].1.is_empty()) {
                    return true;
                }
                // A press on another control ended the typing. Committing now could move that
                // control from under the pointer, and lose the click.
                if matches!(
                    document().query_selector(".part :is(input, button, label):active"),
                    Ok(Some(_))
                ) {
                    let link = context.link().clone();
                    self.release = Some(EventListener::once(&document(), "click", move |_| {
                        Timeout::new(0, move || link.send_message(Message::Released)).forget();
                    }));
                    return true;
                }
            }
            Message::Released if self.release.is_none() => return false,
            Message::Released => {}
            Message::RemoveRow(row) => drop(form.rows.remove(row)),
        }
        self.release = None;
        let PartFormProps { desk, part, .. } = context.props();
        match form
            .action()
            .and_then(|action| desk.fresh_draft().replace(part, action))
        {
            Ok(edited) => {
                self.error = None;
                desk.apply(Ok(edited));
            }
            Err(error) => self.error = Some(error),
        }
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let PartFormProps { desk, draft, part } = context.props();
        let Some(form) = &self.form else {
            return connector(desk, draft, part);
        };
        let link = context.link();
        let text_input = |slot: Slot,
                          value: &str,
                          example: &'static str,
                          label: Option<&'static str>| {
            html! {
                <input value={value.to_owned()} placeholder={(!example.is_empty()).then(|| format!("e.g. {example}"))} aria-label={label} spellcheck="false" autocapitalize="off"
                    oninput={link.callback(move |event: InputEvent| Message::Type(slot, value_of(&event)))}
                    onchange={link.callback(move |event: Event| Message::Enter(slot, value_of(&event)))} />
            }
        };
        let field = |(
            index,
            Field {
                label,
                option,
                input,
                value,
                ..
            },
        ): (usize, &Field)| {
            let slot = Slot::Field(index);
            let control = match input {
                Input::Text => text_input(slot, value, "", None),
                Input::Value(example) => text_input(slot, value, example, None),
                Input::Choice(choices) => select(
                    choices,
                    value,
                    None,
                    link.callback(move |event: Event| Message::Choose(slot, value_of(&event))),
                ),
                Input::Flag => {
                    let toggled = if value.is_empty() { *option } else { "" };
                    let onchange =
                        link.callback(move |_| Message::Choose(slot, toggled.to_owned()));
                    return html! { <label class="part-flag"><input type="checkbox" checked={!value.is_empty()} {onchange} />{ *label }</label> };
                }
            };
            html! { <label class="part-field" title={(!option.is_empty()).then_some(*option)}><span>{ *label }</span>{ control }</label> }
        };
        let blank = (String::new(), String::new());
        let needs_blank = form.rows.last().is_none_or(|(name, _)| !name.is_empty());
        let rows = form.rows.iter().chain(needs_blank.then_some(&blank)).enumerate().map(|(row, (name, value))| {
            html! {
                <div class="part-row">
                    { text_input(Slot::RowName(row), name, form.example_row.0, Some("Argument name")) }
                    { text_input(Slot::RowValue(row), value, form.example_row.1, Some("Argument value")) }
                    if !name.is_empty() {
                        { icon_button(icons::CLOSE, "Remove this argument", link.callback(move |_| Message::RemoveRow(row))) }
                    }
                </div>
            }
        });
        let part_now = part.clone();
        let delete = desk.on(move |desk, _| desk.edit(&|draft| Ok(draft.remove(&part_now))));
        html! {
            <section class="part" aria-label="Edit">
                <h3 class="eyebrow">{ "Edit" }</h3>
                <div class="part-fields">{ for form.fields.iter().enumerate().map(field) }</div>
                <h3 class="eyebrow">{ "Other arguments" }</h3>
                <div class="part-rows">{ for rows }</div>
                if let Some(error) = &self.error {
                    <p class="note bad part-error" role="alert">{ with_code(error) }</p>
                }
                <div class="part-actions">
                    { connector(desk, draft, part) }
                    <button type="button" class="small danger" onclick={delete}>{ icon(TRASH) }{ "Delete" }</button>
                </div>
            </section>
        }
    }
}

pub const TRASH: &str = "M5 7h14M10 4h4M7 7l1 13h8l1-13";

fn fill(form: &mut Form, slot: Slot, value: String) {
    if let Slot::RowName(row) | Slot::RowValue(row) = slot {
        form.rows
            .resize(form.rows.len().max(row + 1), Default::default());
    }
    match slot {
        Slot::Field(index) => form.fields[index].value = value,
        Slot::RowName(row) => form.rows[row].0 = value,
        Slot::RowValue(row) => form.rows[row].1 = value,
    }
}

/// Each choice is a value and its label.
pub(super) fn select(
    choices: &[(String, String)],
    chosen: &str,
    label: Option<&'static str>,
    onchange: Callback<Event>,
) -> Html {
    // `selected` stops counting on an option that somebody has chosen, so a change makes a new option.
    let option = |(index, (value, label)): (usize, &(String, String))| {
        let selected = value == chosen;
        html! { <option key={2 * index + usize::from(selected)} value={value.clone()} {selected}>{ label }</option> }
    };
    html! { <select aria-label={label} {onchange}>{ for choices.iter().enumerate().map(option) }</select> }
}

/// Connecting without dragging, for the keyboard.
fn connector(desk: &Desk, draft: &Draft, part: &Part) -> Html {
    let Part::Node(from) = part else {
        return Html::default();
    };
    let can_join = |to: &Node| {
        to.vhost == from.vhost
            && to != from
            && match (from.role, to.role) {
                (Role::Consumer, _) | (_, Role::Producer) => false,
                (role, Role::Consumer) => role == Role::Queue,
                _ => true,
            }
    };
    let targets: Vec<Node> = draft.nodes().filter(can_join).take(MOST_TARGETS).collect();
    if targets.is_empty() || (from.role != Role::Exchange && draft.declaration(part).is_none()) {
        return Html::default();
    }
    let item = |to: Node| {
        let (from, label) = (from.clone(), format!("{} {}", to.role.word(), to.name));
        super::toolbar::item(
            "connect",
            &label,
            desk.on(move |desk, _| desk.edit(&|draft| draft.connect(&from, &to))),
        )
    };
    html! {
        <>
            <button type="button" class="small" popovertarget="connect">{ icon("M4 12h15M14 7l5 5-5 5") }{ "Connect to" }</button>
            <div id="connect" class="menu" popover="auto">{ for targets.into_iter().map(item) }</div>
        </>
    }
}
