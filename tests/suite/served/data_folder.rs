//! The data folder on a real disk, and `warren data`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::tempdir;
use warren::wire::Method;

use super::Process;
use crate::amqp::{Frames, persistent};
use crate::command::{Finished, warren};

/// A stopped broker's folder in `home`, with three messages.
fn leave_messages(home: &Path) {
    let mut broker = Process::start(home, &[]);
    let mut link = broker.connect(Frames::hello().confirms().queue("orders", true, &[]));
    for body in ["first order", "second order", "third order"] {
        link.send(Frames::new().publish("", "orders", persistent(), body.as_bytes()))
            .unwrap();
        link.expect("basic.ack");
    }
    drop(link);
    broker.stop();
}

fn on_folder(home: &Path, args: &[&str]) -> Finished {
    warren([args, &["--data-dir", home.join("data").to_str().unwrap()]].concat())
}

#[test]
fn the_folder_is_its_owner_s_alone_and_one_broker_s() {
    let home = tempdir().unwrap();
    let broker = Process::start_after("umask 0", home.path(), &[]);
    broker.assert_serving();
    let folder = home.path().join("data");
    let files = fs::read_dir(&folder)
        .unwrap()
        .map(|file| file.unwrap().path());
    for path in files.chain([folder]) {
        assert_eq!(
            fs::metadata(&path).unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
    for args in [&["serve", "--port", "0"][..], &["data", "check"]] {
        let second = on_folder(home.path(), args);
        assert_eq!(second.code, 2);
        assert!(
            second.stderr.contains("another Warren is already using"),
            "{}",
            second.stderr
        );
    }
    broker.assert_serving();
}

#[test]
fn damage_is_reported_and_repaired_into_a_new_folder() {
    let (home, new_home) = (tempdir().unwrap(), tempdir().unwrap());
    leave_messages(home.path());
    let sound = on_folder(home.path(), &["data", "check"]);
    assert_eq!(
        (sound.code, &*sound.stdout),
        (0, "No damage. Queues: 1. Messages: 3 intact, 0 lost.\n")
    );

    let segment = home.path().join("data/segment-0000000001.log");
    let mut bytes = fs::read(&segment).unwrap();
    let at = bytes
        .windows(6)
        .position(|bytes| bytes == b"second")
        .unwrap();
    bytes[at] = b'S';
    fs::write(&segment, &bytes).unwrap();
    let named = "segment-0000000001.log is damaged at offset";
    let start = on_folder(home.path(), &["serve", "--port", "0"]);
    assert!(
        start.code == 2 && start.stderr.contains(named),
        "{}",
        start.stderr
    );
    let check = on_folder(home.path(), &["data", "check"]);
    assert!(
        check.code == 1 && check.stdout.contains(named),
        "{}",
        check.stdout
    );

    let into = new_home.path().join("data");
    let repair = || {
        on_folder(
            home.path(),
            &["data", "repair", "--into", into.to_str().unwrap()],
        )
    };
    let first = repair();
    assert!(
        first.code == 0
            && first
                .stdout
                .contains("Queue \"orders\" in vhost \"/\": 1 lost, 2 intact"),
        "{}",
        first.stdout
    );
    assert!(repair().stderr.contains("is not empty"));
    assert_eq!(fs::read(&segment).unwrap(), bytes);

    let broker = Process::start(new_home.path(), &[]);
    let mut link = broker.connect(Frames::hello());
    for body in ["first order", "third order"] {
        link.send(Frames::new().method(Method::BasicGet {
            queue: "orders",
            no_ack: true,
        }))
        .unwrap();
        assert_eq!(link.expect("basic.get-ok").body, body.as_bytes());
    }
}

#[test]
fn a_check_of_the_wrong_folder_says_so_and_makes_nothing() {
    let home = tempdir().unwrap();
    assert!(
        on_folder(home.path(), &["data", "check"])
            .stderr
            .contains("there is no folder")
    );
    fs::create_dir(home.path().join("data")).unwrap();
    assert!(
        on_folder(home.path(), &["data", "check"])
            .stderr
            .contains("holds no data")
    );
}

#[test]
fn an_empty_folder_that_was_made_beforehand_becomes_private() {
    let home = tempdir().unwrap();
    let folder = home.path().join("data");
    fs::create_dir(&folder).unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    let _broker = Process::start(home.path(), &[]);
    let mode = fs::metadata(&folder).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}

/// It is long enough to be streamed, wherever the system's cache is slow.
#[test]
fn a_long_backlog_comes_back_whole() {
    let home = tempdir().unwrap();
    let broker = Process::start(home.path(), &[]);
    let body = |number: u32| number.to_be_bytes().repeat(50_000);
    let mut link = broker.connect(Frames::hello().queue("q", true, &[]));
    for number in 0..200 {
        link.send(Frames::new().publish("", "q", persistent(), &body(number)))
            .unwrap();
    }
    link.send(Frames::new().consume("q", true)).unwrap();
    for number in 0..200 {
        assert!(
            link.expect("basic.deliver").body == body(number),
            "{number}"
        );
    }
}
