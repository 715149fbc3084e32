//! Warren: an AMQP 0-9-1 message broker that you can watch think.

pub mod analysis;
pub mod broker;
pub mod classroom;
pub mod engine;
pub mod scenario;
pub mod store;
pub mod wire;

#[cfg(not(target_arch = "wasm32"))]
pub mod cli;
#[cfg(not(target_arch = "wasm32"))]
pub mod server;
