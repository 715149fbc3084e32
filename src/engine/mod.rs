//! Vhosts, exchanges, routing, queues, consumers, timers and events. Knows nothing of frames.

mod event;
pub mod headers;
mod ids;
mod refusal;
mod spec;
pub mod topic;
mod view;

pub use event::*;
pub use ids::*;
pub use refusal::Refusal;
pub use spec::*;
pub use view::*;
