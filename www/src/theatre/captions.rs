//! The sentences under the picture, and the notice above them.

use warren::scenario::narrate;
use yew::prelude::*;

use crate::icons::{self, icon_button};
use crate::picture::{Notice, Selection, StageHandle, Tone};
use crate::player::PlayerHandle;

pub fn view(
    handle: &StageHandle,
    player: Option<&PlayerHandle>,
    on_select: &Callback<Option<Selection>>,
) -> Html {
    let stage = handle.borrow();
    let halt = player.and_then(|player| player.deck().halt(&stage).map(str::to_owned));
    let halt = halt.map(|text| {
        notice(
            &Notice {
                tone: Tone::Bad,
                text,
                reply: None,
            },
            Html::default(),
        )
    });
    let dismiss = {
        let handle = handle.clone();
        Callback::from(move |_| handle.change(|stage| stage.dismiss_notice()))
    };
    let lines = stage.captions().map(|sentence| {
        let message = sentence.message;
        html! {
            <li class={message.map(|message| format!("about hue-{}", message % 6))}
                onclick={message.map(|message| on_select.reform(move |_| Some(Selection::Message(message))))}>
                <span>{ sentence.brief.as_ref().unwrap_or(&sentence.text) }</span>
            </li>
        }
    });
    html! {
        <div class="captions">
            <div class="notices" role="status">
                { halt.unwrap_or_default() }
                if stage.scene().is_down {
                    <p class="note notice warn">{ "The broker is down. Its queues are shown as they were." }</p>
                }
                if stage.scene().omitted > 0 {
                    <p class="note notice warn">{ format!("This is too large to draw whole. It all runs, but {} nodes and lines are left out of the picture.", stage.scene().omitted) }</p>
                }
                { stage.notice().map(|shown| notice(shown, icon_button(icons::CLOSE, "Dismiss", dismiss))).unwrap_or_default() }
            </div>
            // A running picture would never let a screen reader finish a sentence.
            <ol aria-label="What just happened" aria-live={if stage.is_playing { "off" } else { "polite" }}>
                if stage.is_flow() {
                    <li><span>{ "Too many messages to follow one by one: each line shows its flow, and each node its rate." }</span></li>
                } else {
                    { for lines }
                    if player.is_some_and(|player| player.deck().is_starting()) {
                        <li><span>{ "Setting up…" }</span></li>
                    }
                }
            </ol>
        </div>
    }
}

fn notice(notice: &Notice, control: Html) -> Html {
    html! {
        <div class={classes!("note", "notice", notice.tone.class())}>
            <div class="stack">
                <p>{ &notice.text }</p>
                if let Some((code, reply)) = &notice.reply {
                    <pre>{ format!("{code} {reply}") }</pre>
                    { narrate::advice(*code, reply).map(|advice| html! { <p>{ advice }</p> }) }
                }
            </div>
            { control }
        </div>
    }
}
