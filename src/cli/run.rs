//! `warren run`: plays scenarios, in a simulation or on a real broker.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::{anyhow, bail};

use super::amqp_url::AmqpUrl;
use crate::scenario::narrate::{self, Story, printable};
use crate::scenario::remote::{self, Ending, Target};
use crate::scenario::{
    self, Entry, HappeningKind, Options, Outcome, Scenario, Simulation, Surprise, limits,
};
use crate::server::text_file::read_at_most;

#[derive(clap::Args)]
pub struct Args {
    /// Scenario files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run on this broker, under names of the run's own, instead of in a simulation
    #[arg(long, value_name = "amqp://...")]
    against: Option<String>,
    /// Also run the scenarios that need vhosts, users, policies or amq.* exchanges there
    #[arg(long, requires = "against")]
    scratch_broker: bool,
    /// That broker's management API [default: port 15672, if it listens on 5672]
    #[arg(long, value_name = "http://...", requires = "scratch_broker")]
    management: Option<String>,
    /// Print only what failed, and the totals
    #[arg(long, short)]
    quiet: bool,
    /// Print every event of the simulation, and every frame
    #[arg(long, conflicts_with_all = ["quiet", "against"])]
    trace: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Passed,
    Failed,
    Skipped,
    /// The file or the broker could not be used.
    Broken,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let verdicts = match &args.against {
        Some(url) => run_against(args, &target(args, url)?, &mut out),
        None => Ok(args
            .files
            .iter()
            .map(|path| {
                report(path, args, &mut out, |scenario, watch| {
                    simulate(scenario, args.trace, watch)
                })
            })
            .collect()),
    }?;
    let count = |verdict| verdicts.iter().filter(|it| **it == verdict).count();
    let (failed, broken) = (count(Verdict::Failed), count(Verdict::Broken));
    // A reader that has left, such as `head`, does not change the result.
    writeln!(
        out,
        "{} passed, {} failed, {} skipped",
        count(Verdict::Passed),
        failed + broken,
        count(Verdict::Skipped)
    )
    .ok();
    Ok(ExitCode::from(if broken > 0 {
        2
    } else {
        u8::from(failed > 0)
    }))
}

fn target(args: &Args, url: &str) -> anyhow::Result<Target> {
    // Not parsed by clap, whose message would repeat the password.
    let url: AmqpUrl = url.parse().map_err(|error| anyhow!("--against: {error}"))?;
    anyhow::ensure!(!url.tls, "--against cannot use TLS: give an amqp:// URL");
    let management = match (&args.management, url.port) {
        _ if !args.scratch_broker => None,
        (Some(given), _) => Some(given.clone()),
        (None, 5672) => Some(format!(
            "http://{}",
            AmqpUrl {
                port: 15672,
                ..url.clone()
            }
        )),
        (None, _) => bail!(
            "--scratch-broker needs the broker's management API: give --management http://HOST:PORT"
        ),
    };
    Ok(Target {
        address: url.to_string(),
        user: url.user,
        password: url.password,
        vhost: url.vhost,
        management,
    })
}

/// Scenarios spend their time waiting, so several run at once. Each is printed whole as it ends.
fn run_against(args: &Args, target: &Target, out: &mut impl Write) -> anyhow::Result<Vec<Verdict>> {
    const SIDE_BY_SIDE: usize = 8;
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        // The first signal leaves time to clean up; a second does not.
        signal_hook::flag::register_conditional_shutdown(signal, 2, interrupted.clone())?;
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    let (next, (sender, reports)) = (AtomicUsize::new(0), mpsc::channel());
    let work = |sender: mpsc::Sender<_>| {
        while let Some(path) = args
            .files
            .get(next.fetch_add(1, Ordering::Relaxed))
            .filter(|_| !interrupted.load(Ordering::Relaxed))
        {
            let mut text = Vec::new();
            let verdict = report(path, args, &mut text, |scenario, watch| {
                Ok(remote::run(scenario, target, &interrupted, watch)?)
            });
            sender.send((verdict, text)).ok();
        }
    };
    let verdicts = std::thread::scope(|scope| {
        for sender in vec![sender; SIDE_BY_SIDE] {
            scope.spawn(|| work(sender));
        }
        let print = |(verdict, text): (Verdict, Vec<u8>)| {
            out.write_all(&text).and_then(|()| out.flush()).ok();
            verdict
        };
        reports.iter().map(print).collect()
    });
    anyhow::ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
    Ok(verdicts)
}

fn simulate(
    scenario: &Scenario,
    frames: bool,
    watch: &mut dyn FnMut(&Entry),
) -> anyhow::Result<Ending> {
    let mut simulation = Simulation::new(
        scenario,
        Options {
            frames,
            ..Options::default()
        },
    );
    simulation.keep_only_needed();
    simulation.play(watch)?;
    Ok(Ending::Ran {
        outcomes: simulation.outcomes().to_vec(),
        surprises: simulation.unexpected_refusals(),
    })
}

/// Plays one file, and writes its story and its result.
fn report(
    path: &Path,
    args: &Args,
    out: &mut impl Write,
    play: impl FnOnce(&Scenario, &mut dyn FnMut(&Entry)) -> anyhow::Result<Ending>,
) -> Verdict {
    let file = path.display();
    let mut complain = |lines: Vec<String>| {
        out.flush().ok();
        lines
            .iter()
            .for_each(|line| eprintln!("{}", printable(line)));
        Verdict::Broken
    };
    let scenario = match read_at_most(path, limits::TEXT_BYTES, "a scenario")
        .map(|text| scenario::parse(&text))
    {
        Ok(Ok(scenario)) if scenario.statements.is_empty() => {
            return complain(vec![format!("{file}: there is no statement in this file")]);
        }
        Ok(Ok(scenario)) => scenario,
        Ok(Err(mistakes)) => {
            return complain(
                mistakes
                    .iter()
                    .map(|mistake| format!("{file}:{mistake}"))
                    .collect(),
            );
        }
        Err(error) => return complain(vec![format!("{file}: {error:#}")]),
    };
    let mut say = |line: &str| drop(writeln!(out, "{}", printable(line)));
    let mut story = Story::default();
    let ending = play(&scenario, &mut |entry| {
        if args.trace {
            say(&story.narrator.trace(entry));
        } else if let Some(sentence) = (!args.quiet).then(|| story.tell(entry)).flatten() {
            say(&format!(
                "{:>9}  {sentence}",
                scenario::duration_text(entry.at_ms)
            ));
        }
    });
    let (verdict, summary) = match ending {
        Err(error) => {
            out.flush().ok();
            eprintln!("{file}: {}", printable(&format!("{error:#}")));
            return Verdict::Broken;
        }
        Ok(Ending::Skipped(reason)) => (Verdict::Skipped, format!("skipped: {reason}")),
        Ok(Ending::Ran {
            outcomes,
            surprises,
        }) => {
            let faults = faults(&outcomes, &surprises);
            faults
                .iter()
                .for_each(|(line, fault)| say(&format!("{file}:{line}: {fault}")));
            let held = outcomes.iter().filter(|outcome| outcome.passed).count();
            let tally = format!(
                "{held} of {} held",
                narrate::counted(outcomes.len() as u64, "expectation")
            );
            if faults.is_empty() {
                (Verdict::Passed, format!("passed: {tally}"))
            } else {
                (Verdict::Failed, format!("FAILED: {tally}"))
            }
        }
    };
    if !args.quiet || verdict != Verdict::Passed {
        say(&format!("{file}: {summary}"));
    }
    verdict
}

fn faults(outcomes: &[Outcome], surprises: &[Surprise]) -> Vec<(usize, String)> {
    let failed = outcomes
        .iter()
        .filter(|outcome| !outcome.passed)
        .map(|outcome| (outcome.line, narrate::outcome(outcome)));
    let unexpected = surprises.iter().map(|Surprise { line, happening }| {
        let mut text = narrate::happening(happening);
        if let HappeningKind::Refused {
            code, text: reply, ..
        } = &happening.kind
        {
            text.extend(narrate::advice(*code, reply).map(|advice| format!(" {advice}")));
            text += &format!(" If it is meant to happen, add `expect refused {code}`.");
        }
        (*line, text)
    });
    let mut faults: Vec<_> = failed.chain(unexpected).collect();
    faults.sort_by_key(|(line, _)| *line);
    faults
}
