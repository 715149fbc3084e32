//! The picture with all that goes around it: key field, captions, inspector and time bar.

mod captions;
mod inspector;
mod publisher;
mod time_bar;

use warren::scenario::{Who, YOU, parse_statement};
use yew::prelude::*;

use crate::browser::focus;
use crate::picture::{Canvas, Kind, Mark, NodeId, Probe, Selection, StageHandle, use_frames};
use crate::player::PlayerHandle;
use inspector::Inspector;
use publisher::Draft;

/// The text around the picture is renewed this often.
const TEXT_MS: u32 = 60;

#[derive(PartialEq, Properties)]
pub struct TheatreProps {
    /// A scenario to show, or else
    #[prop_or_default]
    pub player: Option<PlayerHandle>,
    /// a stage that someone else feeds.
    #[prop_or_default]
    pub stage: Option<StageHandle>,
    #[prop_or_default]
    pub selection: Option<Selection>,
    /// Without this, the theatre keeps its own selection.
    #[prop_or_default]
    pub on_select: Option<Callback<Option<Selection>>>,
    /// Whether the selection opens the inspector.
    #[prop_or(true)]
    pub inspect: bool,
    #[prop_or_default]
    pub marks: Vec<Mark>,
    #[prop_or_default]
    pub probe: Option<Probe>,
    /// With this, nodes have handles to drag a connection from.
    #[prop_or_default]
    pub on_connect: Option<Callback<(NodeId, NodeId)>>,
    /// Shown at the end of the inspector.
    #[prop_or_default]
    pub inspector: Html,
    /// Whether there is a key field.
    #[prop_or_default]
    pub publisher: bool,
    #[prop_or(true)]
    pub time_bar: bool,
}

#[derive(Clone, Default)]
struct State {
    selection: Option<Selection>,
    draft: Draft,
}

#[component]
pub fn Theatre(props: &TheatreProps) -> Html {
    let handle = props
        .player
        .as_ref()
        .map(PlayerHandle::stage)
        .or_else(|| props.stage.clone())
        .unwrap_or_default();
    use_frames(&handle, TEXT_MS);
    let state = use_state(State::default);
    let own_select = {
        let state = state.clone();
        Callback::from(move |selection| {
            state.set(State {
                selection,
                ..(*state).clone()
            })
        })
    };
    let on_draft = {
        let state = state.clone();
        Callback::from(move |draft| {
            state.set(State {
                draft,
                ..(*state).clone()
            })
        })
    };
    let (selection, on_select) = match &props.on_select {
        Some(on_select) => (props.selection.clone(), on_select.clone()),
        None => (state.selection.clone(), own_select),
    };

    let stage = handle.borrow();
    let publisher = props.player.as_ref().filter(|_| props.publisher);
    let draft = state.draft.for_scene(&stage);
    let is_asking = selection.as_ref().is_some_and(|selection| match selection {
        Selection::Node(node) => node.kind == Kind::Exchange,
        other => matches!(other, Selection::Binding { .. }),
    });
    let lit = props
        .probe
        .clone()
        .or_else(|| publisher.and_then(|_| draft.probe(&stage, is_asking)));
    let inspector = Inspector {
        stage: &stage,
        player: props.player.as_ref(),
        probe: lit.as_ref(),
        on_select: &on_select,
    };
    let is_replaying = props
        .player
        .as_ref()
        .is_some_and(|player| player.deck().replay_percent(&stage).is_some());
    let onkeydown = {
        let on_select = on_select.clone().reform(|()| None);
        let is_open = selection.is_some();
        Callback::from(move |event: KeyboardEvent| {
            if is_open && event.key() == "Escape" && !event.is_composing() {
                focus(".picture .selected");
                on_select.emit(());
            }
        })
    };
    // An absent part leaves an empty place, or Yew would make its neighbours anew.
    html! {
        <div class="theatre" {onkeydown} aria-busy={is_replaying.to_string()}>
            <div class="house">
                <div class="screen">
                    { publisher.map(|player| publisher::view(player, &stage, &draft, &on_draft)).unwrap_or_default() }
                    <Canvas stage={handle.clone()} selection={selection.clone()} on_select={on_select.clone()}
                        on_connect={props.on_connect.clone()} opens_clients={props.inspect} marks={props.marks.clone()} probe={lit.clone()} />
                    { captions::view(&handle, props.player.as_ref(), &on_select) }
                </div>
                { selection.as_ref().filter(|_| props.inspect).map(|selection| inspector.view(selection, html! { <Slot content={props.inspector.clone()} /> })).unwrap_or_default() }
            </div>
            { props.player.as_ref().filter(|_| props.time_bar).map(|player| time_bar::view(player, &stage)).unwrap_or_default() }
        </div>
    }
}

#[derive(PartialEq, Properties)]
struct SlotProps {
    content: Html,
}

/// Spares another's form the theatre's constant renewal, which would undo what is being typed.
#[component]
fn Slot(props: &SlotProps) -> Html {
    props.content.clone()
}

/// Does `line` in the vhost of `node`: as that client if `is_own`, and otherwise as the visitor.
fn act_at(player: &PlayerHandle, node: &NodeId, is_own: bool, line: &str) -> Result<(), String> {
    let mut statement = parse_statement(line).map_err(|mistake| mistake.message)?;
    statement.vhost = node.vhost.to_string();
    let is_visitor = node.name.split('@').next() == Some(YOU);
    statement.who = (is_own && !is_visitor).then(|| Who::named(&node.name));
    player.perform(&statement);
    Ok(())
}
