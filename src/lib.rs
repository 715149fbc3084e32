//! Warren: an AMQP 0-9-1 message broker that you can watch think.

#[cfg(not(target_arch = "wasm32"))]
pub mod cli;
