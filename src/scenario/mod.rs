//! Scenarios: text files of topology, clients, timed actions and expectations, and what runs them.
//!
//! `docs/scenarios.md` describes the language.

mod language;

pub use language::*;
