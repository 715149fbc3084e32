//! Every exercise that Warren brings can be solved, and can be failed.

use std::collections::BTreeSet;

use warren::classroom::{
    Exercise, FIRST_CLASS, Lesson, Level, TEMPLATES, Task, course, course_exercises, drill,
};

use crate::command::warren;

fn passes(exercise: &Exercise, answer: &str) -> bool {
    exercise.judge(answer).is_ok_and(|verdict| verdict.passed)
}

fn faults(exercise: &Exercise) -> Vec<String> {
    let mut faults = Vec::new();
    if !passes(exercise, &exercise.solution) {
        faults.push(format!(
            "its solution gives {:?}",
            exercise.judge(&exercise.solution)
        ));
    }
    if passes(exercise, &exercise.start) {
        faults.push("it passes untouched".into());
    }
    if exercise.mistakes.is_empty() || exercise.hints.is_empty() || exercise.why.is_empty() {
        faults.push("it lacks a wrong answer, a hint or a why".into());
    }
    for mistake in &exercise.mistakes {
        match exercise.judge(&mistake.answer) {
            Ok(verdict) if !verdict.passed => {}
            other => faults.push(format!("{:?} gives {other:?}", mistake.answer)),
        }
        if exercise.reply_to(&mistake.answer).unwrap_or_default() != mistake.reply {
            faults.push(format!("{:?} does not get its own reply", mistake.answer));
        }
    }
    faults
        .iter()
        .map(|fault| format!("{}: {fault}", exercise.id))
        .collect()
}

#[test]
fn each_exercise_passes_with_its_solution_and_fails_untouched_or_wrong() {
    let faults: Vec<_> = course_exercises()
        .flat_map(|exercise| faults(exercise))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_course_has_its_promised_shape() {
    let count = |chapters: &[Lesson]| chapters.iter().flat_map(Lesson::own_exercises).count();
    let (topics, others) = course().split_at(3);
    assert!(count(topics) >= 24 && count(others) >= 24);
    assert_eq!(course_exercises().filter(|it| it.is_on_tour).count(), 6);
    let ids: BTreeSet<_> = course_exercises().map(|it| &it.id).collect();
    assert_eq!(ids.len(), count(course()));
    let kinds: BTreeSet<_> = course_exercises().map(|it| it.task.label()).collect();
    assert_eq!(kinds.len(), 7);
    let answers = |label| course_exercises().filter(|it| it.solution == label).count();
    assert!(
        answers("Myth") <= 2 * answers("Fact"),
        "guessing must not pay"
    );
}

#[test]
fn what_the_course_claims_runs_as_scenarios() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        warren(["lesson", "--scenarios", folder.path().to_str().unwrap()]).code,
        0
    );
    let files: Vec<_> = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    assert!(files.len() >= course_exercises().count() - 1);
    assert!(
        files
            .iter()
            .all(|file| std::fs::read_to_string(file).unwrap().contains("expect "))
    );
    let run = warren(["run".into()].into_iter().chain(files));
    assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
}

#[test]
fn the_templates_and_the_manuals_lessons_work() {
    Lesson::open(TEMPLATES).unwrap();
    assert_eq!(Lesson::open(FIRST_CLASS).unwrap().exercises("").len(), 24);
    let manual = include_str!("../../../docs/teaching.md");
    let lessons: Vec<_> = manual.split("```lesson\n").skip(1).collect();
    assert!(!lessons.is_empty());
    for lesson in lessons {
        Lesson::open(lesson.split("```").next().unwrap()).unwrap();
    }
}

#[test]
fn drills_are_solvable_and_varied() {
    for level in Level::ALL {
        let drills: Vec<_> = (0..150)
            .map(|number| drill(level, number / 10, number))
            .collect();
        for drill in &drills {
            assert!(
                passes(drill, &drill.solution) && !passes(drill, ""),
                "{drill:?}"
            );
            if matches!(drill.task, Task::Pattern { .. }) {
                let examples = drill.examples("");
                assert!(examples.iter().any(|it| it.is_wanted), "{drill:?}");
                assert!(examples.iter().any(|it| !it.is_wanted), "{drill:?}");
                assert!(!passes(drill, "#"));
            }
        }
        let distinct: BTreeSet<_> = drills.iter().map(|it| (&it.scenario, &it.text)).collect();
        assert!(distinct.len() > 135, "{} distinct", distinct.len());
        let is_impossible =
            |it: &Exercise| matches!(it.task, Task::Key { .. }) && it.solution == "(none)";
        assert_eq!(drills.iter().any(is_impossible), level != Level::Stars);
    }
}
