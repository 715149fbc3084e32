//! Hand-ins are judged again, and `warren grade` reports on them.

use std::fs;

use warren::analysis::link;
use warren::classroom::{
    Attempts, Gradebook, HandIn, Lesson, Mark, Progress, Record, course_exercise,
};

use super::{ASSIGNMENT, HAND_IN, PROGRESS};
use crate::command::warren;

fn assignment() -> Lesson {
    Lesson::read(ASSIGNMENT).unwrap()
}

fn hand_in(student: &str, answers: &[(&str, &[&str])]) -> HandIn {
    let mut progress = Progress::default();
    progress.student = student.into();
    let mut hand_in = progress.hand_in(&assignment(), 1);
    for &(id, answers) in answers {
        let answers = answers.iter().map(|&answer| answer.into()).collect();
        hand_in.exercises.insert(
            id.into(),
            Attempts {
                answers,
                saw_solution: false,
            },
        );
    }
    hand_in
}

fn graded(hand_ins: &[HandIn]) -> Gradebook {
    let mut book = Gradebook::new(assignment());
    for (index, hand_in) in hand_ins.iter().enumerate() {
        book.add(&format!("file{index}"), hand_in.write().as_bytes());
    }
    book
}

#[test]
fn only_a_first_prediction_counts_but_a_pattern_may_be_tried_again() {
    let book = graded(&[
        hand_in(
            "ann",
            &[
                ("first-star", &["oranges", "oranges rabbits"]),
                ("write-suffix", &["*.error", "#.error"]),
            ],
        ),
        hand_in(
            "bob",
            &[
                ("first-star", &["rabbits oranges"]),
                ("write-suffix", &["error", " *.error", "*.error *.error"]),
            ],
        ),
    ]);
    let marks: Vec<_> = book.students().map(|it| &it.marks[..2]).collect();
    assert_eq!(
        marks,
        [[Mark::Wrong, Mark::Right], [Mark::Right, Mark::Wrong]]
    );
    assert_eq!(book.wrong_answers(1), [("*.error", 2), ("error", 1)]);
}

#[test]
fn wrong_repairs_are_counted_together_however_they_were_typed() {
    let book = graded(&[
        hand_in("ann", &[("ttl-typo", &["queue prices x-message-ttl=2"])]),
        hand_in(
            "bob",
            &[(
                "ttl-typo",
                &["// a guess\nQUEUE  prices x-message-ttl=2 // seconds?"],
            )],
        ),
    ]);
    assert_eq!(
        book.wrong_answers(2)
            .iter()
            .map(|it| it.1)
            .collect::<Vec<_>>(),
        [2]
    );
}

#[test]
fn a_late_right_answer_is_kept_and_a_seen_solution_earns_nothing() {
    let exercise = course_exercise("write-suffix").unwrap();
    let mut record = Record::default();
    (0..20).for_each(|number| record.answered(exercise, &number.to_string(), false));
    let mut peeked = record.clone();
    record.answered(exercise, "#.error", true);
    record.saw_solution(exercise);
    assert_eq!(
        record.attempts.answers,
        ["0", "1", "2", "3", "4", "#.error"]
    );
    assert_eq!(
        (record.mark, record.attempts.saw_solution),
        (Mark::Right, false)
    );
    peeked.saw_solution(exercise);
    peeked.answered(exercise, "#.error", true);
    assert_eq!(
        (peeked.mark, peeked.attempts.saw_solution),
        (Mark::Seen, true)
    );
}

#[test]
fn a_classmates_answers_do_not_solve_personal_drills() {
    let assignment = assignment();
    assert_eq!(
        assignment.exercises("Li  Wei"),
        assignment.exercises(" li wei")
    );
    let mut copied = HandIn::read(HAND_IN.as_bytes()).unwrap();
    let own = graded(std::slice::from_ref(&copied))
        .students()
        .next()
        .unwrap()
        .score();
    copied.student = "Somebody Else".into();
    assert!(graded(&[copied]).students().next().unwrap().score() < own);
}

#[test]
fn the_later_of_two_hand_ins_is_graded_in_either_order() {
    let early = hand_in("Ann Lee", &[]);
    let mut late = hand_in("ann  lee", &[("write-suffix", &["#.error"])]);
    late.made_at_ms += 1;
    for (files, left_out) in [
        ([early.clone(), late.clone()], "file0"),
        ([late, early], "file1"),
    ] {
        let book = graded(&files);
        assert_eq!(
            book.students().map(|it| it.score()).collect::<Vec<_>>(),
            [1]
        );
        assert!(book.rejected()[0].starts_with(&format!("{left_out}: repeated")));
    }
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let names = ["=1+1", " @a", "\t-2", "007", "Lee, \"Al\"\n=x", "王芳"];
    let csv = graded(&names.map(|name| hand_in(name, &[]))).csv();
    assert!(csv.starts_with("\u{feff}\"student\",\"score\",\"out of\",\"first-star\","));
    let cells: Vec<_> = csv
        .split("\r\n")
        .filter_map(|row| Some(row.split_once(r#","0","7","#)?.0))
        .collect();
    assert_eq!(
        cells,
        [
            "\"'-2\"",
            "\"'007\"",
            "\"'=1+1\"",
            "\"'@a\"",
            "\"Lee, \"\"Al\"\" =x\"",
            "\"王芳\""
        ]
    );
}

#[test]
fn bad_files_are_named_and_the_rest_are_graded() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let mut foreign = Progress::default();
    foreign.student = "Eve".into();
    let foreign = foreign.hand_in(&warren::classroom::course()[0], 1).write();
    let resaved = format!("\u{feff}{}", HAND_IN.replace(",\"", ",\r\n\t\""));
    let files = [
        ("cut", &HAND_IN[..60], "damaged"),
        ("good", &resaved, ""),
        ("copy", HAND_IN, "repeated"),
        (
            "foreign",
            &foreign,
            "made for another assignment, \"Words and wildcards\"",
        ),
        ("progress", PROGRESS, "exported progress"),
        (
            "newer",
            &HAND_IN.replace("\"version\":1", "\"version\":9"),
            "a hand-in of format version 9",
        ),
        (
            "wordy",
            &hand_in("Bo", &[("write-suffix", &[&"a".repeat(9000)])]).write(),
            "damaged: an exercise has up to 6 answers, of up to 8 KiB",
        ),
        ("huge", &" ".repeat(17 << 20), "a hand-in may be 16 MiB"),
    ];
    files
        .iter()
        .for_each(|(name, text, _)| fs::write(path(name), text).unwrap());
    fs::write(path("lesson"), ASSIGNMENT).unwrap();
    let link = format!(
        "https://example.org/warren/#a={}/grade",
        link::encode(ASSIGNMENT).unwrap()
    );
    for assignment in [path("lesson"), link] {
        let args = [
            "grade".into(),
            assignment,
            "--csv".into(),
            path("out.csv"),
            path("missing"),
        ];
        let run = warren(
            args.into_iter()
                .chain(files.iter().map(|(name, ..)| path(name))),
        );
        assert_eq!(run.code, 1);
        assert!(
            run.stdout
                .contains("   x   +   s   +   +   +   .      4/7  王芳\n"),
            "{}",
            run.stdout
        );
        assert!(run.stdout.contains("1 tried *.error"));
        assert_eq!(run.stderr.lines().count(), files.len());
        for (name, _, reason) in files.iter().filter(|(name, ..)| *name != "good") {
            assert!(
                run.stderr.contains(&format!("{name}: {reason}")),
                "{}",
                run.stderr
            );
        }
        assert!(
            fs::read_to_string(path("out.csv"))
                .unwrap()
                .contains(r#""王芳","4","7","wrong","right","seen","#)
        );
    }
    assert_eq!(warren(["grade", &path("lesson"), &path("good")]).code, 0);
    assert_eq!(warren(["grade", &path("good"), &path("good")]).code, 2);
    fs::write(path("first.json"), HAND_IN).unwrap();
    let slip = warren([
        "grade",
        &path("lesson"),
        "--csv",
        &path("first.json"),
        &path("good"),
    ]);
    assert_eq!(
        (slip.code, &*fs::read_to_string(path("first.json")).unwrap()),
        (2, HAND_IN)
    );
}

#[test]
fn a_folder_stands_for_its_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("ann.json"), hand_in("ann", &[]).write()).unwrap();
    fs::write(folder.path().join("王芳.txt"), HAND_IN).unwrap();
    fs::write(folder.path().join(".DS_Store"), "").unwrap();
    let link = format!("#a={}", link::encode(ASSIGNMENT).unwrap());
    let run = warren(["grade", &link, folder.path().to_str().unwrap()]);
    assert!(
        run.code == 0 && run.stdout.contains("write-suffix: 1 of 2 right"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_strangers_lesson_cannot_steer_the_terminal() {
    let steering = |from| {
        let text = ASSIGNMENT.replacen(from, &format!("{from}\x1b[2J"), 1);
        let run = warren(["lesson", &format!("#a={}", link::encode(&text).unwrap())]);
        run.stdout + &run.stderr
    };
    for shown in ["title: ", "use: "].map(steering) {
        assert!(shown.contains("\u{fffd}[2J"), "{shown}");
    }
}
