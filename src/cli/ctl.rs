//! `warren ctl`: rabbitmqctl's verbs, carried out through the management API.

mod actions;
mod client;
mod listings;
mod verbs;

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::output::{complain, print};
use super::serve::DataDir;
use client::Refused;
use verbs::Verb;

#[derive(clap::Args)]
#[command(after_help = "Exit code 1: the broker refused. 2: it could not be asked.")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    /// The vhost to work in [default: /]
    #[arg(short = 'p', long, global = true)]
    vhost: Option<String>,
    /// http(s)://USER:PASSWORD@HOST:PORT of a broker elsewhere [default: the one in the data folder]
    #[arg(long, global = true, env = "WARREN_URL", hide_env_values = true)]
    url: Option<String>,
    /// A PEM file with the authority that signed the broker's certificate
    #[arg(long, global = true, env = "WARREN_CACERT", value_name = "FILE")]
    cacert: Option<PathBuf>,
    #[command(flatten)]
    data: DataDir,
    /// How to print the answer
    #[arg(long, global = true, default_value = "table")]
    formatter: Formatter,
    /// Print only the answer
    #[arg(short, long, global = true)]
    quiet: bool,
    /// The same as --quiet --no-table-headers
    #[arg(short, long, global = true)]
    silent: bool,
    /// Leave out a table's first row
    #[arg(long, global = true)]
    no_table_headers: bool,
    /// How long to wait for the broker
    #[arg(
        short,
        long,
        global = true,
        default_value_t = 300,
        value_name = "SECONDS"
    )]
    timeout: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Formatter {
    /// Columns separated by tabs
    #[value(alias = "plain")]
    Table,
    Json,
}

/// What a verb has to say.
enum Outcome {
    /// What was done, in a sentence.
    Done(String),
    Table {
        columns: Vec<String>,
        rows: Vec<Vec<Value>>,
    },
    /// The same facts for a person and for a program.
    Report { text: String, json: Value },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let outcome = match actions::perform(&args) {
        Err(error) if error.is::<Refused>() => {
            complain(&error);
            return Ok(ExitCode::from(1));
        }
        outcome => outcome?,
    };
    let text = match args.formatter {
        Formatter::Json => format!("{:#}\n", as_json(outcome)),
        Formatter::Table => as_text(outcome, &args),
    };
    print(text)?;
    Ok(ExitCode::SUCCESS)
}

fn as_json(outcome: Outcome) -> Value {
    match outcome {
        Outcome::Done(_) => json!({ "result": "ok" }),
        Outcome::Table { columns, rows } => rows
            .into_iter()
            .map(|row| columns.iter().cloned().zip(row).collect::<Value>())
            .collect(),
        Outcome::Report { json, .. } => json,
    }
}

fn as_text(outcome: Outcome, args: &Args) -> String {
    match outcome {
        Outcome::Done(_) if args.quiet || args.silent => String::new(),
        Outcome::Done(text) | Outcome::Report { text, .. } => text + "\n",
        Outcome::Table { columns, rows } => {
            let header = (!args.silent && !args.no_table_headers).then_some(columns);
            let rows = rows.iter().map(|row| row.iter().map(cell).collect());
            header
                .into_iter()
                .chain(rows)
                .map(|row| row.join("\t") + "\n")
                .collect()
        }
    }
}

/// Clients choose names, and must not be able to forge a row or to steer the terminal.
fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(values) => {
            format!(
                "[{}]",
                values.iter().map(cell).collect::<Vec<_>>().join(", ")
            )
        }
        other => other.to_string(),
    };
    let escape = |c: char| {
        if c.is_control() {
            c.escape_default().collect()
        } else {
            String::from(c)
        }
    };
    text.chars().map(escape).collect()
}
