//! `warren check`, on files as people save them.

use crate::command::{Finished, warren};

fn check(name: &str, contents: impl AsRef<[u8]>) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, contents).unwrap();
    let mut finished = warren(["check".as_ref(), path.as_os_str()]);
    finished.stdout = finished.stdout.replace(path.to_str().unwrap(), name);
    finished
}

#[test]
fn a_sound_scenario_passes() {
    let Finished { code, stdout, .. } = check(
        "a.warren",
        "\u{feff}QUEUE 订单 durable\r\nbind 订单 to amq.topic a.#\r\n",
    );
    assert_eq!(
        (code, stdout.as_str()),
        (0, "a.warren: 2 statements; 0 errors, 0 warnings\n")
    );
}

#[test]
fn warnings_and_mistakes_come_with_their_line() {
    let Finished { code, stdout, .. } = check("a.warren", "queue a\nqueue b x-expire=5s\n");
    assert_eq!(code, 1);
    assert!(
        stdout.starts_with("a.warren:2: warning: Queue b has the argument x-expire"),
        "{stdout}"
    );
    let Finished { code, stdout, .. } = check("a.warren", "queue a\nqeueu b\n");
    assert_eq!(code, 1);
    assert!(
        stdout.starts_with("a.warren:2:1: error: `qeueu` is not a statement"),
        "{stdout}"
    );
}

#[test]
fn a_definitions_file_is_known_by_its_contents() {
    let file = r#"{"queues": [{"name": "a", "arguments": {"x-dead-letter-exchange": "dead"}}],
                   "bindings": [{"source": "amq.topic", "destination": "b"}]}"#;
    let Finished { code, stdout, .. } = check("rabbit.js", file);
    assert_eq!(code, 1);
    assert_eq!(
        stdout,
        "rabbit.js: error: binding of b to amq.topic with key \"\": queue b is not declared\n\
         rabbit.js: warning: Queue a dead-letters to the exchange dead, which does not exist. Its dead messages are dropped.\n\
         rabbit.js: 1 queue, 0 exchanges, 0 bindings, 0 policies; 1 error, 1 warning\n"
    );
}

#[test]
fn an_empty_file_is_an_error() {
    for (name, cause) in [
        ("a.warren", "no statement"),
        ("a.JSON", "the file is empty"),
    ] {
        let Finished { code, stdout, .. } = check(name, "\n");
        assert!(code == 1 && stdout.contains(cause), "{stdout}");
    }
}

#[test]
fn names_cannot_steer_the_terminal() {
    let Finished { stdout, .. } = check("a.warren", r#"queue "\u{1b}[2J" x-max-length=-1"#);
    assert!(
        stdout.contains("[2J") && !stdout.contains('\u{1b}'),
        "{stdout}"
    );
}

#[test]
fn a_file_that_cannot_be_read_is_told_from_one_that_is_wrong() {
    let Finished { code, stderr, .. } = check("utf16.json", b"\xff\xfe{\0}\0");
    assert!(code == 2 && stderr.contains("save it as UTF-8"), "{stderr}");
    assert_eq!(warren(["check", "no-such-file"]).code, 2);
}
