//! The scenarios of `tests/scenarios` and of the manual, in process.

use std::fs;
use std::path::{Path, PathBuf};

use warren::scenario::narrate::{self, Narrator};
use warren::scenario::{Action, Entry, Options, Progress, Simulation, parse};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == extension));
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

pub fn suite_files() -> Vec<PathBuf> {
    files("tests/scenarios", "warren")
}

fn suite() -> Vec<(String, String)> {
    suite_files()
        .iter()
        .map(|path| {
            (
                path.display().to_string(),
                fs::read_to_string(path).unwrap(),
            )
        })
        .collect()
}

fn assert_all_pass(scenarios: Vec<(String, String)>, options: Options) {
    let mut faults = Vec::new();
    for (name, text) in scenarios {
        let scenario = parse(&text).unwrap_or_else(|mistakes| panic!("{name}:{}", mistakes[0]));

        let mut simulation = Simulation::new(&scenario, options);
        faults.extend(
            simulation
                .play(|_| {})
                .err()
                .map(|halt| format!("{name}: {halt}")),
        );
        let expectations = scenario
            .statements
            .iter()
            .filter(|it| matches!(it.action, Action::Expect(_)));
        assert_eq!(
            simulation.outcomes().len(),
            expectations.count(),
            "{name}: {faults:?}"
        );
        let failed = simulation
            .outcomes()
            .iter()
            .filter(|outcome| !outcome.passed);
        faults.extend(
            failed.map(|outcome| format!("{name}:{}: {}", outcome.line, narrate::outcome(outcome))),
        );
        let surprises = simulation.unexpected_refusals();
        faults.extend(
            surprises
                .iter()
                .map(|it| format!("{name}:{}: {}", it.line, narrate::happening(&it.happening))),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_suite_passes() {
    assert!(suite().iter().all(|(_, text)| text.contains("\nexpect ")));
    assert_all_pass(suite(), Options::default());
}

#[test]
fn the_suite_passes_with_a_one_message_window_and_late_reads() {
    assert_all_pass(
        suite(),
        Options {
            small_window: true,
            ..Options::default()
        },
    );
}

#[test]
fn the_scenarios_in_the_manual_pass() {
    let mut scenarios = Vec::new();
    for path in files("docs", "md").into_iter().chain(files("", "md")) {
        let page = fs::read_to_string(&path).unwrap();
        for (index, block) in page.split("```warren\n").skip(1).enumerate() {
            let text = block.split("```").next().unwrap();
            scenarios.push((
                format!("{}, scenario {}", path.display(), index + 1),
                text.to_owned(),
            ));
        }
    }
    assert!(scenarios.len() >= 6);
    assert_all_pass(scenarios, Options::default());
}

#[test]
fn neither_slicing_nor_cloning_changes_a_run() {
    let options = Options {
        frames: true,
        ..Options::default()
    };
    for (name, text) in suite() {
        let scenario = parse(&text).unwrap();
        let mut whole: Vec<Entry> = Vec::new();
        Simulation::new(&scenario, options)
            .play(|entry| whole.push(entry.clone()))
            .unwrap();

        let (mut simulation, mut sliced) = (Simulation::new(&scenario, options), Vec::new());
        for sevenths in 0..=7 {
            while simulation.advance_to(scenario.duration_ms() * sevenths / 7, 13)
                == Progress::OutOfBudget
            {
                let snapshot = simulation.clone();
                simulation.run_to_end(20);
                simulation = snapshot;
            }
            sliced.extend(simulation.take_entries());
        }
        let mut narrator = Narrator::default();
        let difference = whole
            .iter()
            .zip(&sliced)
            .find(|(whole, sliced)| whole != sliced);
        assert_eq!(
            difference.map(|(whole, sliced)| (narrator.trace(whole), narrator.trace(sliced))),
            None,
            "{name}"
        );
        assert_eq!(whole.len(), sliced.len(), "{name}");
    }
}
