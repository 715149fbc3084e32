//! Scenarios: text files of topology, clients, timed actions and expectations, and what runs them.
//!
//! `docs/scenarios.md` describes the language.

mod clients;
mod convert;
mod entry;
mod judge;
mod language;
mod naming;
pub mod narrate;
mod record;
#[cfg(not(target_arch = "wasm32"))]
pub mod remote;
mod simulation;

pub use clients::{ChannelView, ClientView, ConsumerView, Held, ProducerView, Work};
pub use entry::*;
pub use language::*;
pub use simulation::{Halt, Options, Progress, Simulation};
