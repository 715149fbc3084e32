//! The scenario's text, with its mistakes marked in place. A real text area takes the typing, so
//! input methods and screen readers work; a copy behind it carries the colours and the marks.

use std::rc::Rc;

use warren::analysis::editing::{Piece, Shade, highlight};
use warren::analysis::warnings::Warning;
use warren::scenario::parse_partly;
use web_sys::{Element, HtmlTextAreaElement, ScrollIntoViewOptions, ScrollLogicalPosition};
use yew::prelude::*;

use crate::browser::value_of;

/// A longer text is edited without colours, which would slow each keystroke.
const MOST_COLOURED_BYTES: usize = 40_000;
const MOST_LISTED: usize = 5;

#[derive(PartialEq, Properties)]
pub struct EditorProps {
    pub text: AttrValue,
    /// Called at each keystroke. Pass the text back in.
    pub on_change: Callback<String>,
    #[prop_or(AttrValue::Static("Scenario text"))]
    pub label: AttrValue,
    #[prop_or_default]
    pub warnings: Rc<Vec<Warning>>,
    /// The line of whatever is selected elsewhere.
    #[prop_or_default]
    pub current_line: Option<usize>,
    /// A line to put the caret on, whenever this changes.
    #[prop_or_default]
    pub reveal: Option<(usize, u32)>,
}

#[component]
pub fn Editor(props: &EditorProps) -> Html {
    let area = use_node_ref();
    // What an input method has put in the text area, but its user has not yet chosen.
    let composing = use_state(|| None::<String>);
    use_effect_with((area.clone(), props.reveal), |(area, reveal)| {
        reveal
            .iter()
            .for_each(|&(line, _)| show_line(area, line, 1))
    });
    use_effect_with(
        (area.clone(), composing.setter(), props.on_change.clone()),
        |(area, composing, on_change)| {
            let (composing, on_change) = (composing.clone(), on_change.clone());
            let listener = area.get().map(|area| {
                gloo_events::EventListener::new(&area, "compositionend", move |event| {
                    composing.set(None);
                    on_change.emit(value_of(event));
                })
            });
            move || drop(listener)
        },
    );
    let oninput = {
        let (composing, on_change) = (composing.setter(), props.on_change.clone());
        Callback::from(move |event: InputEvent| match event.is_composing() {
            true => composing.set(Some(value_of(&event))),
            false => on_change.emit(value_of(&event)),
        })
    };
    let text = composing
        .as_ref()
        .map_or_else(|| props.text.clone(), |text| text.clone().into());
    let parsed = use_memo(text.clone(), |text| parse_partly(text));
    let (scenario, mistakes) = &*parsed;
    let is_coloured = text.len() <= MOST_COLOURED_BYTES;
    let lines = if is_coloured {
        highlight(&text, scenario, mistakes)
    } else {
        Vec::new()
    };
    let lines = lines.iter().enumerate().map(|(index, pieces)| {
        let number = Some(index + 1);
        let is_wrong = pieces.iter().any(|(shade, _)| *shade == Shade::Mistake);
        let is_doubtful = props.warnings.iter().any(|warning| warning.line == number);
        let tone = if is_wrong { Some("bad") } else { is_doubtful.then_some("warn") };
        html! { <div class={classes!(tone, (props.current_line == number).then_some("current"))}>{ for pieces.iter().map(piece) }</div> }
    });
    let errors = mistakes.iter().map(|it| {
        (
            "bad",
            it.line,
            it.column,
            format!("{}. {}", it.message, it.suggestion),
        )
    });
    let warnings = props.warnings.iter().filter(|_| mistakes.is_empty());
    let warnings = warnings.filter_map(|it| Some(("warn", it.line?, 1, it.message.clone())));
    let remarks = errors
        .chain(warnings)
        .take(MOST_LISTED)
        .map(|(tone, line, column, message)| {
            let area = area.clone();
            remark(
                tone,
                Some(line),
                &message,
                Callback::from(move |_| show_line(&area, line, column)),
            )
        });
    html! {
        <div class="editor">
            <div class={classes!("editor-sheet", is_coloured.then_some("coloured"))}>
                <div class="editor-lines" aria-hidden="true">{ for lines }</div>
                <textarea ref={area.clone()} value={text.clone()} {oninput} aria-label={props.label.clone()}
                    aria-invalid={(!mistakes.is_empty()).then_some("true")}
                    placeholder="queue jobs" spellcheck="false" autocapitalize="off" autocomplete="off" />
            </div>
            <div class="editor-remarks" aria-live="polite">{ for remarks }</div>
        </div>
    }
}

fn piece(&(shade, text): &Piece) -> Html {
    let class = match shade {
        Shade::Plain => return text.into(),
        Shade::Keyword => "keyword",
        Shade::Quoted => "quoted",
        Shade::Comment => "comment",
        Shade::Mistake => "mistake",
    };
    html! { <span {class}>{ text }</span> }
}

/// A mistake or a warning, as a button that leads to it. Words in backticks are code.
pub(super) fn remark(
    tone: &'static str,
    line: Option<usize>,
    message: &str,
    onclick: Callback<MouseEvent>,
) -> Html {
    html! {
        <button type="button" class={classes!("remark", tone)} {onclick}>
            if let Some(line) = line {
                <b>{ format!("Line {line}") }</b>
            }
            <span>{ with_code(message) }</span>
        </button>
    }
}

pub(super) fn with_code(message: &str) -> Html {
    let part = |(index, part): (usize, &str)| {
        if index % 2 == 1 {
            html! { <code>{ part }</code> }
        } else {
            part.into()
        }
    };
    message.split('`').enumerate().map(part).collect()
}

/// Puts the caret at a line and column, both counted from 1.
fn show_line(area: &NodeRef, line: usize, column: usize) {
    let Some(area) = area.cast::<HtmlTextAreaElement>() else {
        return;
    };
    let text = area.value();
    let above: usize = text
        .split_inclusive('\n')
        .take(line.saturating_sub(1))
        .map(str::len)
        .sum();
    let before = text[..above]
        .chars()
        .chain(text[above..].chars().take(column.saturating_sub(1)));
    let caret = before.map(char::len_utf16).sum::<usize>() as u32;
    area.set_selection_range(caret, caret).ok();
    area.focus().ok();
    let copy = area.previous_element_sibling().and_then(|lines| {
        lines
            .query_selector(&format!("div:nth-child({line})"))
            .ok()?
    });
    copy.iter().for_each(bring_into_view);
}

pub(super) fn bring_into_view(element: &Element) {
    let options = ScrollIntoViewOptions::new();
    options.set_block(ScrollLogicalPosition::Nearest);
    element.scroll_into_view_with_scroll_into_view_options(&options);
}
