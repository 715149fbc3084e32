//! What can be said about a topology without running it, and the forms in which it travels.

pub mod definitions;
pub mod editing;
mod ledger;
pub mod link;
pub mod live;
mod node;
pub mod program;
pub mod prover;
pub mod warnings;
pub mod wire_log;

pub use node::{Node, Role};
