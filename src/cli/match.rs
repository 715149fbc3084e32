//! `warren match`: one topic pattern against one key, word by word.

use std::process::ExitCode;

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

pub fn run(Args { pattern, key }: &Args) -> ExitCode {
    let explanation = topic::explain(pattern, key);
    let wanted: Vec<_> = topic::words(pattern).collect();
    let given: Vec<_> = topic::words(key).collect();
    for (&word, taken) in wanted.iter().zip(&explanation.taken) {
        let taken: Vec<_> = given[taken.clone()]
            .iter()
            .map(|word| quote(word))
            .collect();
        match word {
            "#" if taken.is_empty() => println!("# takes no word"),
            "#" | "*" => println!("{word} takes {}", taken.join(" ")),
            _ => println!("{} is the same in the key", quote(word)),
        }
    }
    let Some(miss) = explanation.miss else {
        println!("{} matches {}", quote(pattern), quote(key));
        return ExitCode::SUCCESS;
    };
    println!("{}", narrate::miss(miss, pattern, key));
    println!("{} does not match {}", quote(pattern), quote(key));
    ExitCode::FAILURE
}
