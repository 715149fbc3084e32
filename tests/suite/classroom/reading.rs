//! Lesson files, progress and hand-ins as people save them, damage them and keep them.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use warren::classroom::{
    Draft, Gradebook, HandIn, Lesson, Level, Mark, Progress, TEMPLATES, assignment_text, drill,
};

use super::{ASSIGNMENT, HAND_IN, PROGRESS};

#[test]
fn a_lesson_is_the_same_however_it_was_saved() {
    let clean = Lesson::open(ASSIGNMENT).unwrap();
    for variant in [
        ASSIGNMENT.replace('\n', "\r\n"),
        assignment_text(&ASSIGNMENT.replace('\n', "\r")).unwrap(),
        format!("\u{feff}{ASSIGNMENT}"),
        ASSIGNMENT.replace("\n  ", "\n\t"),
        ASSIGNMENT.replace('\n', " \t\n"),
        ASSIGNMENT
            .replace("kind:", "KIND :")
            .replace("title: ", "Title："),
        ASSIGNMENT.trim_end().to_owned(),
    ] {
        assert_eq!(Lesson::open(&variant).as_ref(), Ok(&clean));
    }
    let capitals = ASSIGNMENT
        .replace("kind: pattern", "kind: PATTERN")
        .replace("personal", "PERSONAL");
    assert_eq!(Lesson::open(&capitals), Ok(clean));
}

#[test]
fn a_mistake_in_a_lesson_is_placed_and_named() {
    for (from, to, line, reason) in [
        ("format: 1", "format: 2", 1, "reads format 1"),
        ("format: 1\n", "", 1, "starts with `format: 1`"),
        ("first-star", "first-stra", 4, "no exercise first-stra"),
        ("write-suffix", "first-star", 4, "twice"),
        ("level=2", "level=4", 5, "level of 1 to 3"),
        ("count=3", "count=99999999999", 5, "up to 200"),
        ("count=3", "count=200", 5, "up to 200"),
        ("hint:", "hnit:", 16, "`hnit:` has no place here"),
        ("  queue", "queue", 13, "indent this line"),
        ("examples: ", "examples: “", 14, "Curly quotes"),
        ("solution: 订单.#", "", 7, "needs `solution:`"),
        ("wrong: 订单.*", "wrong: 订单.#.#", 7, "passes"),
        ("topic", "fanout", 7, "a topic exchange"),
    ] {
        let error = Lesson::open(&ASSIGNMENT.replacen(from, to, 1)).unwrap_err();
        assert!(
            error.line == line && error.message.contains(reason),
            "{to}: {error}"
        );
    }
    assert!(
        Lesson::read(&"\n".repeat(2 << 20))
            .unwrap_err()
            .message
            .contains("1 MiB")
    );
    let wrong_key = TEMPLATES.replace("solution: The urgent one", "solution: The early one");
    assert!(
        Lesson::open(&wrong_key)
            .unwrap_err()
            .message
            .contains("solution does not pass")
    );
}

#[test]
fn version_1_files_still_mean_the_same() {
    let assignment = Lesson::open(ASSIGNMENT).unwrap();
    let progress = Progress::read(PROGRESS.as_bytes()).unwrap();
    assert_eq!(progress.records["first-star"].mark, Mark::Right);
    let hand_in = HandIn::read(HAND_IN.as_bytes()).unwrap();
    assert_eq!(progress.hand_in(&assignment, hand_in.made_at_ms), hand_in);
    let mut book = Gradebook::new(assignment);
    book.add("hand-in", HAND_IN.as_bytes());
    let marks: Vec<_> = book
        .students()
        .flat_map(|it| &it.marks)
        .map(|it| it.word())
        .collect();
    assert_eq!(
        marks,
        ["wrong", "right", "seen", "right", "right", "right", "blank"]
    );
}

#[test]
fn drills_stay_what_stored_assignments_expect() {
    let mut checksum = crc32fast::Hasher::new();
    for (level, number) in Level::ALL
        .into_iter()
        .flat_map(|level| (0..90).map(move |number| (level, number)))
    {
        let drill = drill(level, 7, number);
        checksum.update(drill.judge(&drill.solution).unwrap().script.as_bytes());
    }
    assert_eq!(checksum.finalize(), 3_627_185_162);
}

#[test]
fn newer_progress_is_refused_and_imports_keep_the_better_mark() {
    let newer = PROGRESS.replace("\"version\":1", "\"version\":2");
    assert!(
        Progress::read(newer.as_bytes())
            .unwrap_err()
            .contains("version 2")
    );
    let saved = Progress::read(PROGRESS.as_bytes()).unwrap();
    let mut here = Progress::default();
    here.records.entry("first-star".into()).or_default().mark = Mark::Wrong;
    here.records.entry("stocks".into()).or_default().mark = Mark::Right;
    here.merge(saved.clone());
    assert_eq!(here.records.remove("stocks").unwrap().mark, Mark::Right);
    assert_eq!(here, saved);
}

#[test]
fn controls_edit_a_draft_without_disturbing_its_text() {
    let mut draft = Draft(ASSIGNMENT.into());
    draft.set_title("第二周");
    draft.set_used("write-suffix", false);
    draft.set_used("stocks", true);
    draft.remove(&draft.parts()[2].clone());
    draft.add_template("my-myth");
    draft.add_template("my-myth");
    draft.add_drills(1, Level::Stars, 9, false);
    let lesson = Lesson::open(&draft.0).unwrap();
    let ids: Vec<_> = lesson
        .exercises("")
        .iter()
        .map(|it| it.id.clone())
        .collect();
    assert_eq!(
        ids,
        [
            "first-star",
            "ttl-typo",
            "订单",
            "stocks",
            "my-myth-1",
            "my-myth-2",
            "drill.7"
        ]
    );
    assert_eq!(lesson.title, "第二周");
    assert!(draft.0.contains("\n// "));
}

#[test]
fn controls_keep_to_the_lines_of_their_own_fields() {
    let mut draft =
        Draft("// mine\nformat: 1\nuse: stocks\n// the drills\ndrills: count=1 level=1\n".into());
    draft.set_title("One");
    draft.0 = draft.0.replace("title: One", "title:\n  One\n  more");
    assert_eq!(draft.title(), "One more");
    draft.set_title("Two");
    draft.set_used("stocks", false);
    assert_eq!(
        draft.0,
        "// mine\nformat: 1\ntitle: Two\n// the drills\ndrills: count=1 level=1\n"
    );
}

#[test]
fn a_whole_lesson_has_a_cap_on_its_work() {
    let refusal = |fields: &str| {
        let exercise = |number| format!("exercise: e{number}\ntitle: t\ntext: t\n{fields}\n");
        let exercises: String = (0..200).map(exercise).collect();
        Lesson::open(&format!("format: 1\ntitle: t\n{exercises}"))
            .unwrap_err()
            .message
    };
    // Large bodies are steps that cost a test little time.
    let runs = "kind: build\nsolution: queue q\ntest: publish \"\" q \"m\" size=4000000\n expect q ready=1";
    assert!(refusal(runs).contains("takes over 2000000 steps"));
    let long = format!(
        "kind: pattern\nsolution: a\nexamples: {}",
        "a ".repeat(17_000)
    );
    let lesson = format!("format: 1\ntitle: t\nexercise: e\ntitle: t\ntext: t\n{long}");
    assert!(
        Lesson::read(&lesson)
            .unwrap_err()
            .message
            .contains("32 KiB")
    );
}

/// Overwrites, cuts and transplants pieces of `original`.
fn mutants(original: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop::collection::vec(any::<(Index, Index, u8, u8)>(), 1..5);
    edits.prop_map(|edits| {
        let mut bytes = original.as_bytes().to_vec();
        for (at, from, length, byte) in edits {
            let (at, from) = (at.index(bytes.len()), from.index(original.len()));
            let length = usize::from(length % 48);
            match byte % 4 {
                0 => bytes[at] = byte >> 1,
                1 => drop(bytes.drain(at..(at + length).min(bytes.len()))),
                2 => bytes.insert(at, b"\n :\"#*.09{"[length % 10]),
                _ => drop(bytes.splice(at..at, original.bytes().skip(from).take(length))),
            }
        }
        bytes
    })
}

proptest! {
    // PROPTEST_CASES makes a long run of these.
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_lesson_is_refused_or_works(bytes in prop_oneof![mutants(ASSIGNMENT), mutants(TEMPLATES)]) {
        let text = String::from_utf8_lossy(&bytes);
        // A student's page runs exercises that have been read but not tried.
        for exercise in Lesson::read(&text).map(|it| it.exercises("ann")).unwrap_or_default() {
            exercise.reply_to(&exercise.solution);
            exercise.examples(&exercise.scenario_with(&exercise.start));
        }
        match Lesson::open(&text) {
            Err(error) => prop_assert!((1..=text.lines().count()).contains(&error.line)),
            Ok(lesson) => for exercise in lesson.exercises("ann") {
                prop_assert!(exercise.judge(&exercise.solution).unwrap().passed);
            },
        }
        let mut draft = Draft(text.into());
        draft.set_title("t");
        draft.set_used("first-star", false);
        prop_assert!(!draft.used().contains(&"first-star".into()) || Lesson::read(&draft.0).is_err());
    }

    #[test]
    fn a_damaged_hand_in_is_named_or_graded(bytes in prop_oneof![mutants(HAND_IN), mutants(PROGRESS)]) {
        let mut book = Gradebook::new(Lesson::read(ASSIGNMENT).unwrap());
        book.add("file", &bytes);
        prop_assert_eq!(book.students().len() + book.rejected().len(), 1);
        prop_assert_eq!(book.csv().lines().count(), 1 + book.students().len());
        if let Ok(progress) = Progress::read(&bytes) {
            prop_assert_eq!(Progress::read(progress.write().as_bytes()), Ok(progress));
        }
    }
}
