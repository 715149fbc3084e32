//! The language alone: text to syntax tree and back. It knows nothing of brokers.

mod expectation;
mod lexer;
pub mod limits;
mod line;
mod mistake;
mod names;
mod parse;
mod print;
mod statement;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

pub use mistake::Mistake;
pub(crate) use mistake::closest;
pub use parse::{parse, parse_partly, parse_statement};
pub use print::{duration_text, quote, quote_if_needed};
pub use syntax::*;
pub use value::{Table, Value};
