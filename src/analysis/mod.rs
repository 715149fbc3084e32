//! What can be said about a topology without running it, and the forms in which it travels.

pub mod link;
pub mod prover;
