//! One exercise: the question and the answer on the left, the running picture on the right.

use std::sync::Arc;

use warren::classroom::{Check, Exercise, Mark, Record, Task, Verdict};
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, ScrollIntoViewOptions, ScrollLogicalPosition};
use yew::prelude::*;

use super::answers;
use super::parts::{badge, button, inline, link, prose};
use super::stage::{Stage, direct};
use crate::browser::{document, media_matches};
use crate::explain::word_match;

/// How many patterns a verdict takes apart word by word.
const PATTERNS_SHOWN: usize = 3;

/// The links around an exercise.
#[derive(Clone, Default, PartialEq)]
pub struct Way {
    pub back: Html,
    pub steps: Html,
    /// A label and an address; no link if the label is empty.
    pub next: (&'static str, String),
}

#[derive(PartialEq, Properties)]
pub struct Props {
    pub exercise: Arc<Exercise>,
    /// Read once: from then on the view keeps its own, and reports each change.
    pub record: Record,
    pub on_record: Callback<Record>,
    pub way: Way,
}

pub enum Message {
    Edit(String),
    /// Checks this answer, or else the one in the field.
    Check(Option<String>),
    /// Lights the bindings that match an example.
    Probe(String),
    Hint,
    Solution,
}

pub struct ExerciseView {
    record: Record,
    answer: String,
    verdict: Option<Result<Verdict, String>>,
    reply: Option<String>,
    example: Option<String>,
    hints_shown: usize,
    is_solution_shown: bool,
    checks: u32,
    /// What to scroll to after the next render.
    to_reveal: Option<&'static str>,
}

impl Component for ExerciseView {
    type Message = Message;
    type Properties = Props;

    fn create(context: &Context<Self>) -> Self {
        let Props {
            exercise, record, ..
        } = context.props();
        Self {
            record: record.clone(),
            answer: record
                .draft
                .clone()
                .unwrap_or_else(|| exercise.start.clone()),
            verdict: None,
            reply: None,
            example: None,
            hints_shown: 0,
            is_solution_shown: false,
            checks: 0,
            to_reveal: None,
        }
    }

    fn update(&mut self, context: &Context<Self>, message: Message) -> bool {
        let Props {
            exercise,
            on_record,
            ..
        } = context.props();
        let before = self.record.clone();
        match message {
            Message::Edit(answer) => {
                self.set_answer(exercise, answer);
                self.verdict = None;
            }
            Message::Check(answer) => {
                self.set_answer(exercise, answer.unwrap_or_else(|| self.answer.clone()));
                self.check(exercise);
            }
            Message::Probe(key) => self.example = Some(key),
            Message::Hint => {
                self.hints_shown += 1;
                self.to_reveal = Some(".class-actions");
            }
            Message::Solution => {
                self.record.saw_solution(exercise);
                self.answer.clone_from(&exercise.solution);
                self.check(exercise);
                self.is_solution_shown = true;
            }
        }
        if self.record != before {
            on_record.emit(self.record.clone());
        }
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let Props { exercise, way, .. } = context.props();
        let send = context.link().callback(|message| message);
        let verdict = self
            .verdict
            .as_ref()
            .and_then(|verdict| verdict.as_ref().ok());
        let is_over = self.record.is_over(exercise);
        let onsubmit = send.reform(|event: SubmitEvent| {
            event.prevent_default();
            Message::Check(None)
        });
        let hint = |hint: &String| html! { <div class="note info">{ prose(hint) }</div> };
        let show = direct(
            exercise,
            &self.answer,
            verdict,
            self.example.as_deref(),
            self.checks,
        );
        html! {
            <div class="class-exercise">
                <form class={classes!("class-question", "stack", is_over.then_some("class-over"))} {onsubmit}>
                    <nav class="class-way" aria-label="Exercises">{ way.back.clone() }<span>{ way.steps.clone() }</span></nav>
                    <span class="eyebrow">{ exercise.task.label() }</span>
                    <h1 tabindex="-1">{ inline(&exercise.title) }</h1>
                    { prose(&exercise.text) }
                    { answers::field(exercise, &self.answer, &send) }
                    <div class="class-verdict stack" role="status">{ self.outcome(exercise) }</div>
                    if !is_over {
                        { for exercise.hints.iter().take(self.hints_shown).map(hint) }
                    }
                    <div class="row class-actions">
                        if !way.next.0.is_empty() {
                            { link(if is_over { "button primary" } else { "button quiet class-skip" }, if is_over { way.next.0 } else { "Skip" }, &way.next.1) }
                        }
                        if !is_over && self.hints_shown < exercise.hints.len() {
                            { button("", if self.hints_shown == 0 { "Hint" } else { "Another hint" }, send.reform(|_| Message::Hint)) }
                        }
                        { button("quiet", if is_over { "Show solution" } else { "Show solution (no credit)" }, send.reform(|_| Message::Solution)) }
                    </div>
                </form>
                <Stage {show} on_queue={answers::on_queue(exercise, &self.answer, &send)} />
            </div>
        }
    }

    fn rendered(&mut self, _: &Context<Self>, is_first: bool) {
        let find = |selector| document().query_selector(selector).ok().flatten();
        if is_first {
            // On a touch screen, a focused field would raise the keyboard over the question.
            let field = find(".class-line input").filter(|_| media_matches("(pointer: fine)"));
            if let Some(element) = field.or_else(|| find("h1")) {
                element.unchecked_into::<HtmlElement>().focus().ok();
            }
        }
        if let Some(element) = self.to_reveal.take().and_then(find) {
            let options = ScrollIntoViewOptions::new();
            options.set_block(ScrollLogicalPosition::Nearest);
            element.scroll_into_view_with_scroll_into_view_options(&options);
        }
    }
}

impl ExerciseView {
    fn set_answer(&mut self, exercise: &Exercise, answer: String) {
        if !self.record.is_over(exercise) {
            self.record.draft = Some(answer.clone());
        }
        self.answer = answer;
    }

    fn check(&mut self, exercise: &Exercise) {
        let verdict = exercise.judge(&self.answer);
        if let Ok(verdict) = &verdict {
            self.record.answered(exercise, &self.answer, verdict.passed);
        }
        self.reply = exercise.reply_to(&self.answer).map(String::from);
        self.verdict = Some(verdict);
        self.is_solution_shown = false;
        self.example = None;
        self.checks += 1;
        self.to_reveal = Some(".class-verdict");
    }

    fn outcome(&self, exercise: &Exercise) -> Html {
        let verdict = match &self.verdict {
            None => return Html::default(),
            Some(Err(message)) => return html! { <div class="note warn">{ prose(message) }</div> },
            Some(Ok(verdict)) => verdict,
        };
        let (class, headline) = match (verdict.passed, self.record.mark) {
            _ if self.is_solution_shown => ("note info", "A solution."),
            (true, Mark::Wrong) => (
                "note good",
                "Right, though only the first answer is marked.",
            ),
            (true, _) => ("note good", "Right."),
            (false, _) if exercise.task.is_commitment() => ("note bad", "Not this time."),
            (false, _) => ("note bad", "Not yet."),
        };
        let check = |check: &Check| {
            let mark = if check.passed {
                Mark::Right
            } else {
                Mark::Wrong
            };
            html! { <li>{ badge(mark) }<span>{ inline(&check.text) }</span></li> }
        };
        let witness = verdict.witness.iter().flat_map(|witness| {
            let patterns = witness.patterns.iter().take(PATTERNS_SHOWN);
            patterns.map(|pattern| word_match(pattern, &witness.key))
        });
        let is_explained = verdict.passed || exercise.task.is_commitment();
        html! {
            <>
                <div class={classes!(class, "stack")}>
                    <p><strong>{ headline }</strong>{ " " }{ inline(&verdict.summary) }</p>
                    { prose(self.reply.as_deref().unwrap_or_default()) }
                </div>
                if verdict.witness.is_some() {
                    <div class="class-witness stack">
                        { for witness }
                        <p class="muted">{ "The picture stops where the exchange decides. Press play to go on." }</p>
                    </div>
                }
                if is_explained && !exercise.why.is_empty() {
                    <div class="class-why stack">{ prose(&exercise.why) }</div>
                }
                if matches!(exercise.task, Task::Build { .. }) {
                    <ul class="class-checks">{ for verdict.checks.iter().map(check) }</ul>
                }
            </>
        }
    }
}
