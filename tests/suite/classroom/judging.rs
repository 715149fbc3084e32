//! Answers are judged by what they do.

use warren::classroom::{Verdict, course_exercise};

fn judge(id: &str, answer: &str) -> Result<Verdict, String> {
    course_exercise(id).unwrap().judge(answer)
}

#[test]
fn answers_unlike_the_solution_pass() {
    for (id, answer) in [
        ("write-at-least", "audit.#.*"),
        ("write-suffix", "error *.error #.*.*.error"),
        ("write-either", " *.fatal\t\"*.error\" db.error "),
        ("animals-both", "lazy.orange."),
        ("golf-logs", "*.#.error db.#.eu.#"),
        ("first-star", "rabbits oranges"),
        ("swallowed", "(NONE)"),
        (
            "lose-auto-ack",
            "reconnect worker\npublish \"\" jobs \"invoice\"\ndisconnect worker\ndisconnect worker\nreconnect worker",
        ),
        (
            "lose-persistent",
            "shop: publish \"\" orders \"order\" persistent\ncrash\ncrash",
        ),
        (
            "repeat-delivery",
            "disconnect worker\nreconnect worker\nworker: ack",
        ),
        (
            "headers-repair",
            "BIND review TO tickets urgent=true\r\nbind review to tickets vip=true",
        ),
        (
            "fair-dispatch",
            "consumer fast on jobs takes=400ms prefetch=2\nconsumer slow on jobs takes=5s prefetch=1",
        ),
    ] {
        assert!(judge(id, answer).unwrap().passed, "{id}");
    }
}

#[test]
fn a_pattern_that_fits_every_example_still_needs_its_proof() {
    let exercise = course_exercise("write-suffix").unwrap();
    let answer = "*.error *.*.error error";
    assert!(
        exercise
            .examples(answer)
            .iter()
            .all(|it| it.is_matched == it.is_wanted)
    );
    let verdict = exercise.judge(answer).unwrap();
    assert!(!verdict.passed);
    assert_eq!(verdict.witness.unwrap().key, "x.x.x.error");
    assert!(verdict.script.contains("publish logs x.x.x.error"));
}

#[test]
fn a_reply_answers_every_spelling_of_its_mistake() {
    let exercise = course_exercise("write-prefix").unwrap();
    assert!(
        exercise
            .reply_to("com.#.#.*")
            .unwrap()
            .starts_with("Nearly")
    );
    assert_eq!(exercise.reply_to("org.#"), None);
    assert!(
        judge("write-prefix", "com#")
            .unwrap()
            .summary
            .contains("whole word")
    );
    assert!(
        judge("write-prefix", "com。#")
            .unwrap()
            .summary
            .contains("Full-width")
    );
}

#[test]
fn golf_counts_bindings() {
    let verdict = judge("golf-animals", "rabbit *.#.rabbit").unwrap();
    assert!(!verdict.passed && verdict.summary.contains("2, against a par of 1"));
}

#[test]
fn a_test_cannot_be_passed_by_doing_its_work() {
    for (id, answer, reason) in [
        (
            "first-dead-letter",
            "queue jobs\npublish \"\" parked \"bad\"",
            "not for this exercise",
        ),
        (
            "ttl-typo",
            "queue prices\nat 2s purge prices",
            "not for this exercise",
        ),
        (
            "too-early",
            "queue orders\npublish \"\" orders \"first\"\npublish \"\" orders \"second\"",
            "same messages",
        ),
        (
            "fair-dispatch",
            "consumer slow on jobs\nconsumer fast on jobs",
            "same time",
        ),
        (
            "lose-auto-ack",
            "publish \"\" nowhere \"invoice\"",
            "not one of your moves",
        ),
    ] {
        assert!(judge(id, answer).unwrap_err().contains(reason), "{id}");
    }
}

#[test]
fn what_is_no_answer_gets_a_reason() {
    for (id, answer, reason) in [
        ("write-star", "“*.orange.*”", "Curly quotes"),
        ("write-star", &"a".repeat(256), "255 bytes"),
        ("write-star", &"a ".repeat(5000), "8 KiB"),
        ("animals-both", "quick orange", "one key"),
        ("first-star", "bears", "no queue `bears`"),
        ("ttl-typo", "queu prices", "In `queu prices`"),
    ] {
        assert!(judge(id, answer).unwrap_err().contains(reason), "{id}");
    }
}

#[test]
fn an_endless_loop_ends_without_a_pass() {
    let endless = "queue work x-max-length=0 x-dead-letter-exchange=\"\"\nqueue retry";
    assert!(!judge("retry-loop", endless).is_ok_and(|verdict| verdict.passed));
    let lesson = "format: 1\ntitle: t\nexercise: e\ntitle: t\ntext: t\nkind: build\nsolution: queue q\n\
        test: consumer c on q requeues=100% takes=1ms\n publish \"\" q \"m\"\n wait 10h\n expect q empty";
    assert!(
        warren::classroom::Lesson::open(lesson)
            .unwrap_err()
            .message
            .contains("loop")
    );
}

#[test]
fn a_pattern_stays_a_pattern_in_the_scenario() {
    let verdict = judge("write-star", "\"a //b\" x=[y] \\").unwrap();
    let scenario = warren::scenario::parse(&verdict.script).unwrap();
    assert_eq!(scenario.statements.len(), 6);
}
