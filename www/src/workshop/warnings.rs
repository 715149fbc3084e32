//! Warnings on a topology: as badges in the picture, and as a list.

use warren::analysis::warnings::Warning;
use yew::prelude::*;

use super::editor::remark;
use super::{count, node_id};
use crate::picture::{Mark, NodeId, Tone};

/// A badge for each node that has warnings.
pub fn marks(warnings: &[Warning]) -> Vec<Mark> {
    let nodes: Vec<_> = warnings
        .iter()
        .filter_map(|warning| warning.node.as_ref())
        .collect();
    let firsts = nodes
        .iter()
        .enumerate()
        .filter(|(index, node)| !nodes[..*index].contains(node));
    firsts
        .map(|(_, node)| Mark {
            node: node_id(node),
            tone: Tone::Warn,
            text: count(
                nodes.iter().filter(|other| *other == node).count(),
                "warning",
            ),
        })
        .collect()
}

/// A button for each warning. `on_pick` gets its node and its line.
pub fn list<'a>(
    warnings: impl IntoIterator<Item = &'a Warning>,
    on_pick: &Callback<(Option<NodeId>, Option<usize>)>,
) -> Html {
    let item = |warning: &Warning| {
        let place = (warning.node.as_ref().map(node_id), warning.line);
        remark(
            "warn",
            warning.line,
            &warning.message,
            on_pick.reform(move |_| place.clone()),
        )
    };
    html! { <div class="remarks">{ for warnings.into_iter().map(item) }</div> }
}
