//! The animated picture of a broker, for any source of events: a simulation or a real server.

mod ids;

pub use ids::{Kind, Mark, NodeId, Probe, Selection, Tone};
