//! `warren match`: one topic pattern against one key, word by word.

use std::process::ExitCode;

use super::output::print_lines;
use crate::analysis::prover::MAX_KEY_BYTES;
use crate::engine::topic;
use crate::scenario::{narrate, quote};

#[derive(clap::Args)]
pub struct Args {
    /// A topic pattern, such as '*.orange.#'
    #[arg(allow_hyphen_values = true, value_parser = short_string)]
    pattern: String,
    /// A routing key; '' is the empty key
    #[arg(allow_hyphen_values = true, value_parser = short_string)]
    key: String,
}

/// Accepts what AMQP can carry as a key or a pattern.
pub fn short_string(text: &str) -> Result<String, String> {
    if text.len() > MAX_KEY_BYTES {
        return Err(format!(
            "AMQP allows up to {MAX_KEY_BYTES} bytes, and this is {}",
            text.len()
        ));
    }
    Ok(text.into())
}

pub fn run(Args { pattern, key }: &Args) -> anyhow::Result<ExitCode> {
    let explanation = topic::explain(pattern, key);
    let given: Vec<_> = topic::words(key).map(quote).collect();
    let steps = topic::words(pattern).zip(&explanation.taken);
    let steps = steps.map(|(word, taken)| match word {
        "#" if taken.is_empty() => "# takes no word".into(),
        "#" | "*" => format!("{word} takes {}", given[taken.clone()].join(" ")),
        _ => format!("{} is the same in the key", quote(word)),
    });
    let miss = explanation
        .miss
        .map(|miss| narrate::miss(miss, pattern, key));
    let (verb, code) = match miss {
        None => ("matches", ExitCode::SUCCESS),
        Some(_) => ("does not match", ExitCode::FAILURE),
    };
    let verdict = format!("{} {verb} {}", quote(pattern), quote(key));
    print_lines(steps.chain(miss).chain([verdict]))?;
    Ok(code)
}
