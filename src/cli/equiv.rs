//! `warren equiv`: proves that two topic patterns match the same keys, or finds one that differs.

use std::process::ExitCode;

use super::r#match::short_string;
use super::output::{print, print_lines};
use crate::analysis::prover::difference;
use crate::scenario::quote;

#[derive(clap::Args)]
pub struct Args {
    /// A topic pattern, such as '#.*'
    #[arg(allow_hyphen_values = true, value_parser = short_string)]
    a: String,
    /// Another
    #[arg(allow_hyphen_values = true, value_parser = short_string)]
    b: String,
}

pub fn run(Args { a, b }: &Args) -> anyhow::Result<ExitCode> {
    let Some(found) = difference(&[a], &[b], &mut 0)? else {
        print_lines([format!("{} and {} match the same keys", quote(a), quote(b))])?;
        return Ok(ExitCode::SUCCESS);
    };
    let [yes, no] = if found.in_first { [a, b] } else { [b, a] }.map(|pattern| quote(pattern));
    print_lines([format!("{yes} matches this key, and {no} does not:")])?;
    print(serde_json::to_string(&found.key)? + "\n")?;
    Ok(ExitCode::FAILURE)
}
