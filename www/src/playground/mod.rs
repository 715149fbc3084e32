//! The playground's layout: a title and a sentence, the theatre, and room for the workshop's panels.

use web_sys::HtmlDialogElement;
use yew::prelude::*;

use crate::browser::is_embedded;
use crate::gallery::{EXAMPLES, Example};
use crate::icons::{self, icon, icon_button};
use crate::picture::{Mark, NodeId, Selection};
use crate::player::PlayerHandle;
use crate::theatre::Theatre;

#[derive(PartialEq, Properties)]
pub struct PlaygroundProps {
    pub player: PlayerHandle,
    /// The scenario; if it is an example's, the page has that example's title and sentence.
    pub text: AttrValue,
    pub on_open: Callback<&'static Example>,
    pub selection: Option<Selection>,
    pub on_select: Callback<Option<Selection>>,
    #[prop_or_default]
    pub on_connect: Option<Callback<(NodeId, NodeId)>>,
    #[prop_or_default]
    pub marks: Vec<Mark>,
    /// Right of the title.
    #[prop_or_default]
    pub toolbar: Html,
    /// Left of the picture, or under it on a phone.
    #[prop_or_default]
    pub side: Html,
    /// Under the picture.
    #[prop_or_default]
    pub drawer: Html,
    #[prop_or_default]
    pub inspector: Html,
}

#[component]
pub fn Playground(props: &PlaygroundProps) -> Html {
    let dialog = use_node_ref();
    if is_embedded() {
        return html! {
            <div class="playground embedded">
                <h1 class="visually-hidden">{ "Warren" }</h1>
                <Theatre player={props.player.clone()} time_bar={false} />
            </div>
        };
    }
    let example = EXAMPLES.iter().find(|example| example.text == props.text);
    let (title, watch) = example.map_or(
        (
            "Your scenario",
            "Click a message, a queue or a binding to ask why.",
        ),
        |example| (example.title, example.watch),
    );
    let show_gallery = {
        let dialog = dialog.clone();
        Callback::from(
            move |is_shown: bool| match dialog.cast::<HtmlDialogElement>() {
                Some(dialog) if is_shown => drop(dialog.show_modal()),
                Some(dialog) => dialog.close(),
                None => {}
            },
        )
    };
    let card = |choice: &'static Example| {
        let (show_gallery, on_open, on_select, player) = (
            show_gallery.clone(),
            props.on_open.clone(),
            props.on_select.clone(),
            props.player.clone(),
        );
        let is_current = example == Some(choice);
        let onclick = Callback::from(move |_| {
            show_gallery.emit(false);
            on_select.emit(None);
            if is_current {
                player.start_afresh();
            }
            on_open.emit(choice);
        });
        html! {
            <button type="button" class="example" aria-current={is_current.then_some("true")} {onclick}>
                <strong>{ choice.title }</strong><span class="muted">{ choice.watch }</span>
            </button>
        }
    };
    let topics = EXAMPLES.chunk_by(|a, b| a.topic == b.topic).map(|examples| {
        html! { <section><h3 class="eyebrow">{ examples[0].topic }</h3><div class="examples">{ for examples.iter().map(card) }</div></section> }
    });
    html! {
        <div class="playground">
            <div class="heading">
                <div class="heading-text">
                    <h1>{ title }</h1>
                    <p class="watch">{ watch }</p>
                </div>
                <div class="row toolbar">
                    <button type="button" aria-haspopup="dialog" onclick={show_gallery.reform(|_| true)}>{ icon(icons::GRID) }{ "Examples" }</button>
                    { props.toolbar.clone() }
                </div>
            </div>
            <div class="workspace">
                <div class="side">{ props.side.clone() }</div>
                <div class="centre">
                    <Theatre player={props.player.clone()} selection={props.selection.clone()} on_select={props.on_select.clone()}
                        on_connect={props.on_connect.clone()} marks={props.marks.clone()} inspector={props.inspector.clone()} publisher={true} />
                    { props.drawer.clone() }
                </div>
            </div>
            <dialog ref={dialog} class="gallery" aria-label="Examples">
                <header><h2>{ "Examples" }</h2>{ icon_button(icons::CLOSE, "Close the examples", show_gallery.reform(|_| false)) }</header>
                { for topics }
            </dialog>
        </div>
    }
}
