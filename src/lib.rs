//! Warren: an AMQP 0-9-1 message broker that you can watch think.
//!
//! There are two ways to use it from another crate:
//!
//! - [`server::Server`] is the real broker inside your process, for any AMQP client to connect to.
//! - [`VirtualBroker`] is the same engine on a virtual clock, where an hour's delay takes no time.
//!
//! ```
//! use warren::server::{Options, Server};
//!
//! let folder = tempfile::tempdir()?;
//! let server = Server::start(Options::new(folder.path()))?;
//! println!("connect to amqp://guest:guest@{}", server.address());
//! # anyhow::Ok(())
//! ```
//!
//! The modules that are left out of this documentation are public only for Warren's own page,
//! command and tests, and may change with any version.

#![warn(missing_docs)]

#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod broker;
#[doc(hidden)]
#[warn(missing_docs)]
pub mod classroom;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod scenario;
#[doc(hidden)]
pub mod store;
mod virtual_broker;
#[doc(hidden)]
pub mod wire;

#[cfg(not(target_arch = "wasm32"))]
#[doc(hidden)]
pub mod cli;
#[cfg(not(target_arch = "wasm32"))]
pub mod server;

pub use virtual_broker::{ScenarioError, VirtualBroker};
