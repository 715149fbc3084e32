//! `warren run`, in its simulation and over TCP.

use std::path::Path;

use tempfile::TempDir;
use warren::engine::View;
use warren::server::{Options, Server};

use crate::command::{Finished, warren};
use crate::scenarios::suite_files;

fn run(text: impl AsRef<[u8]>, options: &[&str]) -> Finished {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("s.warren");
    std::fs::write(&path, text).unwrap();
    let finished = warren([&["run", path.to_str().unwrap()], options].concat());
    let short = |text: String| text.replace(path.to_str().unwrap(), "s.warren");
    Finished {
        code: finished.code,
        stdout: short(finished.stdout),
        stderr: short(finished.stderr),
    }
}

fn serve(folder: &Path) -> (Server, String) {
    let server = Server::start(Options::new(folder)).unwrap();
    let url = format!("amqp://{}", server.address());
    (server, url)
}

#[test]
fn it_tells_what_happened_and_why() {
    let finished = run(
        "queue q x-message-ttl=2s\nbind q to amq.topic a.*\npublish amq.topic a.b \"hop\"\nwait 3s\nexpect q empty",
        &[],
    );
    let story = r#"       0s  Queue q is declared.
       0s  q is bound to amq.topic with key "a.*".
       0s  You send "hop" to amq.topic with key "a.b".
       0s  amq.topic routes "hop" to q ("a.*" matches).
       0s  q takes "hop"; by the queue's TTL it expires in 2s.
       0s  q keeps "hop" waiting: it has no consumer.
       2s  q gives up "hop": it has expired.
       2s  The broker drops "hop": q has no dead-letter exchange.
       3s  As expected: q empty.
s.warren: passed: 1 of 1 expectation held
1 passed, 0 failed, 0 skipped
"#;
    assert_eq!((finished.code, finished.stdout.as_str()), (0, story));
}

#[test]
fn a_failed_expectation_or_a_surprise_exits_1() {
    for (text, complaint) in [
        (
            "queue q\nexpect q ready=1",
            "s.warren:2: Expected q ready=1, but ready=0.",
        ),
        (
            "queue q\nqueue q durable",
            "s.warren:2: The broker closes your channel 1: 406",
        ),
        ("ack", "s.warren:1: This cannot be done"),
    ] {
        let finished = run(text, &["--quiet"]);
        assert!(
            finished.code == 1 && finished.stdout.starts_with(complaint),
            "{}",
            finished.stdout
        );
    }
}

#[test]
fn a_file_that_cannot_run_exits_2() {
    for (text, complaint) in [
        (
            &b"\nqueu q"[..],
            "s.warren:2:1: `queu` is not a statement. Did you mean `queue`?",
        ),
        (b"", "s.warren: there is no statement"),
        (b"\xff\xfeq\0", "s.warren: this is not UTF-8"),
        (
            b"queue q\nconsumer c on q requeues=100%\npublish \"\" q",
            "s.warren: This is an endless loop",
        ),
    ] {
        let finished = run(text, &["--quiet"]);
        assert!(
            finished.code == 2 && finished.stderr.starts_with(complaint),
            "{}",
            finished.stderr
        );
    }
}

#[test]
fn names_cannot_steer_the_terminal() {
    let finished = run(r#"queue "\u{1b}[2J""#, &[]);
    assert!(finished.stdout.contains("[2J") && !finished.stdout.contains('\u{1b}'));
}

fn view(server: &Server) -> View {
    let (sender, views) = std::sync::mpsc::channel();
    server
        .handle()
        .submit(move |broker, _| sender.send(broker.engine().view(0)).is_ok());
    views.recv().unwrap()
}

#[test]
fn on_a_real_broker_it_touches_nothing_and_leaves_nothing() {
    let folder = TempDir::new().unwrap();
    let (server, url) = serve(folder.path());
    server.handle().submit(|broker, now| {
        let spec = warren::engine::QueueSpec {
            vhost: "/".into(),
            name: "orders".into(),
            ..Default::default()
        };
        broker.administer(now, |engine| {
            engine
                .declare_queue(&engine.operator("/").unwrap(), spec)
                .is_ok()
        })
    });
    let before = view(&server);
    let finished = run(
        r#"exchange x direct durable alternate-exchange=""
        queue dying durable x-message-ttl=0 x-dead-letter-exchange=""
        queue named x-message-ttl=0 x-dead-letter-exchange="" x-dead-letter-routing-key=orders
        queue temporary server-named
        queue "" durable
        bind dying to x k
        bind dying to x copy
        publish "" orders "by name"
        publish "" named "by argument" headers={CC=[orders]}
        publish x orders "by alternate"
        publish x k "by a dead letter's key" headers={BCC=[orders]}
        expect named empty
        expect dying empty
        expect orders gone
        delete queue orders"#,
        &["--against", &url],
    );
    assert_eq!(finished.code, 0, "{}{}", finished.stdout, finished.stderr);
    let after = view(&server);
    assert_eq!(
        (after.queues, after.exchanges.len()),
        (before.queues, before.exchanges.len())
    );

    let bodies: String = (1..=50).map(|n| format!(" \"order {n}\"")).collect();
    let long_list =
        format!("queue q\npublish \"\" q \"order {{n}}\" times=50\nexpect q holds{bodies}");
    let finished = run(long_list, &["--quiet", "--against", &url]);
    assert_eq!(finished.stdout, "1 passed, 0 failed, 0 skipped\n");

    for text in [
        "publish amq.topic k",
        "publish \"\" amq.rabbitmq.reply-to.someone",
        "user ann password=x",
        "policy p .* max-length=0",
        "queue q x-dead-letter-exchange=amq.fanout",
    ] {
        let finished = run(text, &["--against", &url]);
        assert!(
            finished.code == 0 && finished.stdout.contains("needs --scratch-broker"),
            "{text}"
        );
    }
}

#[test]
fn the_suite_passes_against_the_server() {
    let folder = TempDir::new().unwrap();
    let (server, url) = serve(folder.path());
    let management = format!("http://{}", server.http_address().unwrap());
    let options = [
        "run",
        "--quiet",
        "--against",
        &url,
        "--scratch-broker",
        "--management",
        &management,
    ]
    .map(Into::into);
    let finished = warren(options.into_iter().chain(suite_files()));
    assert_eq!(finished.code, 0, "{}{}", finished.stdout, finished.stderr);
    assert!(
        finished.stdout.matches("skipped: ").count() < suite_files().len() / 6,
        "{}",
        finished.stdout
    );
    let after = view(&server);
    assert_eq!((after.queues, after.vhosts), (vec![], vec!["/".into()]));
}
