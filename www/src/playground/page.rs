//! The playground's state: which scenario is open, and what is selected.

use yew::prelude::*;

use super::Playground;
use crate::browser::fragment;
use crate::gallery::{self, EXAMPLES, Example};
use crate::player::use_player;

#[component]
pub fn PlaygroundPage() -> Html {
    let text = use_state(|| {
        let example = fragment().strip_prefix("example=").and_then(gallery::named);
        AttrValue::from(example.unwrap_or(&EXAMPLES[0]).text)
    });
    let selection = use_state(|| None);
    let player = use_player(&text);
    let (open, select) = (text.setter(), selection.setter());
    html! {
        <Playground {player} text={(*text).clone()} selection={(*selection).clone()}
            on_open={move |example: &'static Example| open.set(example.text.into())}
            on_select={move |selection| select.set(selection)} />
    }
}
