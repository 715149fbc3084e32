//! Vhost frames, the lines between nodes, and the labels of bindings.

use yew::prelude::*;

use super::{Same, path, rect, text, text_of, title};
use crate::picture::drawing::Drawing;
use crate::picture::geometry::{Rect, point};
use crate::picture::layout::EdgeKind;
use crate::picture::scene::{Edge, EdgeId, Fate, LABEL_LINE, Verdict};
use crate::picture::text::clipped;

#[derive(PartialEq, Properties)]
pub struct EdgeLayerProps {
    pub drawing: Same<Drawing>,
    pub verdicts: Vec<(EdgeId, Verdict)>,
    /// For each edge, from 0 (still) to 3 (a torrent). Empty while messages are dots.
    pub flows: Vec<u8>,
    pub selected: Option<EdgeId>,
}

#[component]
pub fn EdgeLayer(props: &EdgeLayerProps) -> Html {
    let layout = &props.drawing.layout;
    let frames = layout.frames.iter().map(|(vhost, frame)| {
        let name = clipped(vhost, 40);
        html! {
            <g class="frame" data-vhost={name.clone()}>
                { rect("", *frame, 20.0) }
                { text("", frame.corner().shifted(18.0, 26.0), format!("vhost {name}")) }
            </g>
        }
    });
    let edges = props.drawing.edges.iter().enumerate().map(|(index, edge)| {
        let verdict = props.verdicts.iter().find(|(id, _)| *id == edge.id);
        html! {
            <EdgeView {index} drawing={props.drawing.clone()} verdict={verdict.map(|(_, verdict)| verdict.clone())}
                flow={props.flows.get(index).copied().unwrap_or(0)} selected={props.selected.as_ref() == Some(&edge.id)} />
        }
    });
    html! { <><g>{ for frames }</g>{ for edges }</> }
}

#[derive(PartialEq, Properties)]
struct EdgeViewProps {
    index: usize,
    drawing: Same<Drawing>,
    verdict: Option<Verdict>,
    flow: u8,
    selected: bool,
}

#[component]
fn EdgeView(props: &EdgeViewProps) -> Html {
    let (edge, route) = (
        &props.drawing.edges[props.index],
        &props.drawing.layout.routes[props.index],
    );
    let kind = match edge.id.kind {
        EdgeKind::Publish => "publish",
        EdgeKind::Binding => "binding",
        EdgeKind::Consume => "consume",
        EdgeKind::DeadLetter => "dead-letter",
        EdgeKind::Alternate => "alternate",
    };
    let class = classes!(
        "edge",
        kind,
        props
            .verdict
            .as_ref()
            .map(|verdict| if verdict.matched { "hit" } else { "miss" }),
        props.selected.then_some("selected"),
        (props.flow > 0).then(|| format!("flowing flow-{}", props.flow)),
    );
    let is_binding = edge.id.kind == EdgeKind::Binding;
    let legend = if edge.id.kind == EdgeKind::Alternate {
        "alternate"
    } else {
        "dead letters"
    };
    let data = route.line.path_data();
    html! {
        <g {class} data-target={is_binding.then(|| format!("e{}", props.index))} role={is_binding.then_some("button")}
            tabindex={is_binding.then_some("0")}>
            { is_binding.then(|| title(describe(edge, props.verdict.as_ref()))) }
            { is_binding.then(|| path("reach", data.clone())) }
            { path("line", data) }
            { path("arrow", route.line.arrow_data()) }
            { route.label.map(|place| label(edge, place, props.verdict.as_ref())) }
            { route.legend.map(|place| text("legend", place.at(0.0, 0.5).shifted(0.0, 4.5), legend)) }
        </g>
    }
}

fn describe(edge: &Edge, verdict: Option<&Verdict>) -> String {
    let outcome = match verdict {
        Some(Verdict { matched: true, .. }) => ", matches",
        Some(_) => ", does not match",
        None => "",
    };
    let (from, to) = (edge.id.from.label(), edge.id.to.label());
    clipped(
        &format!(
            "binding {} from {from} to {to}{outcome}",
            edge.label.join(" ")
        ),
        600,
    )
}

fn label(edge: &Edge, place: Rect, verdict: Option<&Verdict>) -> Html {
    let pill = Rect::around(place.center(), edge.pill_size());
    let fates = verdict.map_or(&[][..], |verdict| &verdict.fates);
    let part = |index: usize, words: &str| {
        let class = match fates.get(index) {
            Some(Fate::Matched) => "matched",
            Some(Fate::Failed) => "failed",
            Some(Fate::Untried) | None => "",
        };
        html! { <tspan {class}>{ words }</tspan> }
    };
    let lines = edge.label.iter().enumerate().map(|(row, line)| {
        let content = if edge.explains {
            let words = line.split('.').enumerate();
            words
                .flat_map(|(index, word)| {
                    [
                        Html::from(if index > 0 { "." } else { "" }),
                        part(index, word),
                    ]
                })
                .collect()
        } else {
            part(row, line)
        };
        text_of(
            "key middle",
            point(pill.center().x, pill.y + LABEL_LINE * (row + 1) as f32),
            content,
        )
    });
    html! {
        <>
            { rect("pill", pill, 13.0) }
            { for lines }
            if let Some(verdict) = verdict.filter(|_| edge.explains) {
                { text("remark middle", pill.at(0.5, 1.0).shifted(0.0, 14.5), clipped(&verdict.note, 22)) }
            }
        </>
    }
}
