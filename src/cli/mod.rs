//! The `warren` command: one file a subcommand.

mod amqp_url;
mod bench;
mod check;
mod completions;
mod ctl;
mod data;
mod equiv;
mod grade;
mod lesson;
mod r#match;
mod output;
mod run;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "warren", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios and say what happened and why; exit 1 if an expectation fails
    Run(run::Args),
    /// Run the broker
    Serve(serve::Args),
    /// Check or repair a data folder
    #[command(subcommand)]
    Data(data::Command),
    /// Administer a running broker, with rabbitmqctl's verbs
    Ctl(ctl::Args),
    Bench(bench::Args),
    /// Find mistakes in scenarios and definitions files without running them (exit 1 if there are any)
    Check(check::Args),
    /// Explain word by word whether a topic pattern matches a key (exit 0) or not (exit 1)
    Match(r#match::Args),
    /// Prove that two topic patterns match the same keys (exit 0), or print a key that differs (exit 1)
    Equiv(equiv::Args),
    /// Judge a class's hand-ins again, and print the table
    Grade(grade::Args),
    /// Try out a lesson file, and make its link or its scenarios
    Lesson(lesson::Args),
    /// Print the script that makes a shell complete these commands
    Completions(completions::Args),
}

/// Runs the command line. Exit code 1 is a subcommand's "no"; 2 means it could not do its job.
pub fn main() -> ExitCode {
    // The HTTP client brings no cryptography of its own.
    drop(crate::server::tls::cryptography().install_default());
    let outcome: anyhow::Result<ExitCode> = match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
        Command::Ctl(args) => ctl::run(args),
        Command::Completions(args) => completions::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Data(command) => data::run(&command),
        Command::Bench(args) => bench::run(args),
        Command::Check(args) => Ok(check::run(&args)),
        Command::Match(args) => r#match::run(&args),
        Command::Equiv(args) => equiv::run(&args),
        Command::Grade(args) => grade::run(&args),
        Command::Lesson(args) => lesson::run(&args),
    };
    outcome.unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::from(2)
    })
}
