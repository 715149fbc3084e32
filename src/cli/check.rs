//! `warren check`: finds mistakes in scenarios and definitions files without running them.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use super::output::{complain, print_lines};
use crate::analysis::definitions::{self, Severity, Target};
use crate::analysis::warnings;
use crate::scenario;
use crate::server::text_file::read_at_most;

#[derive(clap::Args)]
pub struct Args {
    /// Scenarios, or RabbitMQ definitions files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// What was found in one file.
struct Verdict {
    /// Each goes on from the file's name.
    lines: Vec<String>,
    errors: usize,
    warnings: usize,
    contents: String,
}

pub fn run(args: &Args) -> ExitCode {
    let codes = args.files.iter().map(|path| {
        check(path).unwrap_or_else(|error| {
            complain(&error);
            2
        })
    });
    ExitCode::from(codes.max().unwrap_or(0))
}

/// Prints what is wrong with one file, and gives its exit code.
fn check(path: &Path) -> anyhow::Result<u8> {
    let text = read_at_most(path, definitions::MAX_BYTES, "a file")
        .with_context(|| format!("cannot read {}", path.display()))?;
    let is_json = definitions::looks_like(&text)
        || path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("json"));
    let Verdict {
        lines,
        errors,
        warnings,
        contents,
    } = if is_json {
        of_definitions(&text)
    } else {
        of_scenario(&text)
    };
    let totals = format!(
        " {contents}; {}, {}",
        count(errors, "error"),
        count(warnings, "warning")
    );
    let lines = lines.into_iter().chain([totals]);
    print_lines(lines.map(|line| format!("{}:{line}", path.display())))?;
    Ok(u8::from(errors + warnings > 0))
}

fn count(number: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{number} {stem}ies"),
        None => format!("{number} {noun}s"),
    }
}

fn warning_line(warning: &warnings::Warning) -> String {
    let line = warning
        .line
        .map(|line| format!("{line}:"))
        .unwrap_or_default();
    format!("{line} warning: {}", warning.message)
}

fn of_scenario(text: &str) -> Verdict {
    let (scenario, mistakes) = scenario::parse_partly(text);
    // With a line missing, warnings would mostly be echoes of it.
    let warnings = if mistakes.is_empty() {
        warnings::of_scenario(&scenario)
    } else {
        Vec::new()
    };
    let errors = mistakes.iter().map(|it| {
        format!(
            "{}:{}: error: {}. {}",
            it.line, it.column, it.message, it.suggestion
        )
    });
    let mut errors: Vec<String> = errors.collect();
    if errors.is_empty() && scenario.statements.is_empty() {
        errors.push(" error: there is no statement in this file".into());
    }
    Verdict {
        errors: errors.len(),
        lines: errors
            .into_iter()
            .chain(warnings.iter().map(warning_line))
            .collect(),
        warnings: warnings.len(),
        contents: count(scenario.statements.len(), "statement"),
    }
}

fn of_definitions(text: &str) -> Verdict {
    let report = definitions::read(text, &Target::default());
    let it = &report.definitions;
    let warnings = warnings::of_definitions(it);
    let is_error = |finding: &definitions::Finding| finding.severity != Severity::Ignored;
    let findings = report.findings.iter().map(|finding| {
        format!(
            " {}: {finding}",
            if is_error(finding) { "error" } else { "note" }
        )
    });
    let counts = [
        (it.queues.len(), "queue"),
        (it.exchanges.len(), "exchange"),
        (it.bindings.len(), "binding"),
        (it.policies.len(), "policy"),
    ];
    Verdict {
        lines: findings.chain(warnings.iter().map(warning_line)).collect(),
        errors: report
            .findings
            .iter()
            .filter(|finding| is_error(finding))
            .count(),
        warnings: warnings.len(),
        contents: counts.map(|(number, noun)| count(number, noun)).join(", "),
    }
}
