//! `warren completions`: a shell's completion script.

use std::process::ExitCode;

use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut super::Cli::command(),
        "warren",
        &mut script,
    );
    super::output::print(script)?;
    Ok(ExitCode::SUCCESS)
}
