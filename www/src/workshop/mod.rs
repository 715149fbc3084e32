//! Building in the playground: the text and the forms, saved work, links and files, the panels
//! beside the picture, and the JavaScript API. The rules behind them are in `warren::analysis`.

mod api;
mod charts;
mod desk;
mod editor;
mod exposed;
mod files;
mod form;
mod page;
mod shelf;
mod toolbar;
pub mod warnings;
mod wire;

pub use charts::Charts;
pub use editor::Editor;
pub use page::PlaygroundPage;

use warren::analysis::Node;

use crate::picture::NodeId;

fn node_id(node: &Node) -> NodeId {
    NodeId::new(node.role, &node.vhost, &node.name)
}

fn node_of(id: &NodeId) -> Node {
    Node::new(id.kind, &id.vhost, &id.name)
}

/// `1 warning`, `2 warnings`.
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
