//! `warren ctl`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Consumer, Served, python};
use crate::command::warren;

#[test]
fn the_everyday_verbs() {
    let mut served = Served::start(&[]);
    for line in [
        "add_vhost shop",
        "add_user ada first",
        "set_user_tags ada management monitoring",
        "change_password ada -second",
        "authenticate_user ada -second",
        "set_permissions -p shop ada ^a .* ^$",
        "set_permissions_globally guest .* .* .*",
        r#"set_policy -p shop limit ^jobs {"max-length":2} --priority 3 --apply-to queues"#,
    ] {
        served.ctl(line);
    }
    served.crash_and_restart(&[]);
    let amqp = served.url("amqp://");
    python(&["fill", &format!("{amqp}/shop"), "jobs\t1", "3"]);
    for (line, expected) in [
        ("list_vhosts", "name\n/\nshop\n"),
        (
            "list_users -s",
            "ada\t[management, monitoring]\nguest\t[administrator]\n",
        ),
        (
            "list_user_permissions ada",
            "vhost\tconfigure\twrite\tread\nshop\t^a\t.*\t^$\n",
        ),
        (
            "list_policies -p shop -s",
            "shop\tlimit\t^jobs\tqueues\t{\"max-length\":2}\t3\n",
        ),
        ("-p shop list_queues", "name\tmessages\njobs\\t1\t2\n"),
        (
            "list_bindings -p shop -s",
            "\texchange\tjobs\\t1\tqueue\tjobs\\t1\t{}\n",
        ),
        ("purge_queue -q -p shop jobs\t1", ""),
        (
            "list_queues -s -p shop messages,policy durable",
            "0\tlimit\ttrue\n",
        ),
    ] {
        assert_eq!(served.ctl(line), expected);
    }
    let _consumer = Consumer::start(&amqp, "shop", "jobs\t1");
    let listed = served.ctl("list_connections user vhost --formatter json");
    assert_eq!(
        listed.parse::<Value>().unwrap(),
        json!([{"user": "guest", "vhost": "shop"}])
    );
    assert!(served.ctl("list_consumers -p shop").contains("\ttag\t"));
    assert_eq!(
        served.ctl("close_all_connections -p shop bye"),
        "Connections closed: 1\n"
    );
    assert!(
        served
            .ctl("status")
            .contains("Connections: 0, queues: 1, messages: 0")
    );

    let file = served.folder.path().join("definitions.json");
    served.ctl(&format!("export_definitions {}", file.display()));
    served.ctl(&format!("import_definitions {}", file.display()));
    served.ctl("delete_vhost shop");
    served.ctl("clear_password ada");
    assert_eq!(
        served.http.user("ada", "-second").status("GET /api/whoami"),
        401
    );
    served.ctl(&format!("import_definitions {}", file.display()));
    assert_eq!(
        served.ctl("export_definitions -"),
        std::fs::read_to_string(file).unwrap()
    );
    served.ctl("stop");
    assert!(served.process.wait().unwrap().success());
}

#[test]
fn mistakes_are_named() {
    let served = Served::start(&[]);
    for (line, code, message) in [
        ("add_user guest other", 1, "already exists"),
        ("authenticate_user guest other", 1, "not the password"),
        ("set_permissions nobody a b c", 1, "no user \"nobody\""),
        (
            "set_permissions -p nowhere guest a b c",
            1,
            "no vhost \"nowhere\"",
        ),
        ("--vhost= export_definitions -", 1, "no vhost \"\""),
        ("purge_queue none", 1, "\"none\" is not among the queues"),
        (r#"set_policy p . {"ha-mode":"all"}"#, 1, "ha-mode"),
        ("list_queues mesages", 2, "messages_ready"),
    ] {
        let finished = served.try_ctl(line);
        assert!(
            finished.code == code && finished.stderr.contains(message),
            "{line}: {}",
            finished.stderr
        );
    }
}

#[test]
fn a_url_takes_a_login_and_no_message_repeats_it() {
    let served = Served::start(&["--default-user", "ada", "--default-pass", "hush/@"]);
    let ask = |login: &str, verb| {
        warren([
            "ctl",
            "--url",
            &served.http.url.replace("//", &format!("//{login}@")),
            verb,
        ])
    };
    assert_eq!(ask("ada:hush%2F%40", "list_vhosts").stdout, "name\n/\n");
    for (login, verb, code) in [
        ("ada:hush", "ping", 1),
        ("ada:hush%2F%40", "stop", 1),
        ("ada:hush word", "ping", 2),
    ] {
        let finished = ask(login, verb);
        assert!(
            finished.code == code && !finished.stderr.contains("hush"),
            "{}",
            finished.stderr
        );
    }
}

#[test]
fn the_token_is_its_owners_and_dies_with_the_broker() {
    let mut served = Served::start(&[]);
    let file = served.data().join("control.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let control: Value = std::fs::read_to_string(&file).unwrap().parse().unwrap();
    let bearer = format!("Bearer {}", control["token"].as_str().unwrap());
    let try_token = |served: &Served| {
        served
            .http
            .anonymous()
            .header("authorization", &bearer)
            .status("GET /api/users")
    };
    assert_eq!(try_token(&served), 200);
    served.crash_and_restart(&[]);
    assert_eq!(try_token(&served), 401);
    served.crash();
    assert!(
        file.exists()
            && served
                .try_ctl("ping")
                .stderr
                .contains("no broker is running")
    );
}

#[test]
fn a_typed_password_is_not_shown() {
    let served = Served::start(&[]);
    let shown = python(&[
        "type_password",
        env!("CARGO_BIN_EXE_warren"),
        served.data().to_str().unwrap(),
    ]);
    assert!(!shown.contains("hush"), "{shown}");
    served.ctl("authenticate_user ada hush");
}

#[test]
fn a_closed_client_is_told_why_in_any_script() {
    let served = Served::start(&[]);
    let amqp = served.url("amqp://");
    let client = std::thread::spawn(move || python(&["wait_to_be_closed", &amqp]));
    while !client.is_finished() {
        served.ctl("close_all_connections 下课");
    }
    assert_eq!(client.join().unwrap(), "CONNECTION_FORCED - 下课\n");
}

#[test]
fn a_bare_command_shows_its_help() {
    let bare = warren([""; 0]);
    assert!(bare.code == 2 && bare.stderr.contains("Usage: warren"));
}

#[test]
fn a_reader_that_has_gone_changes_no_exit_code() {
    for (args, code) in [
        (&["lesson"][..], 0),
        (&["match", "a", "b"], 1),
        (&["completions", "bash"], 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_warren"));
        assert_eq!(
            command.args(args).stdout(writer).status().unwrap().code(),
            Some(code)
        );
    }
}

#[test]
fn completions_know_the_verbs() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            warren(["completions", shell])
                .stdout
                .contains("list_queues"),
            "{shell}"
        );
    }
}
