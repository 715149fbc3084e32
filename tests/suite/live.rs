//! The routes behind the Live view: who sees what, what watching costs, and that a peek is harmless.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, mpsc};
use std::time::{Duration, Instant};

use warren::analysis::live::{self, Topology, Update};
use warren::engine::*;
use warren::server::{Options, Server};
use warren::wire::{Properties, Table, Value};

struct Site {
    server: Server,
    folder: tempfile::TempDir,
}

impl Site {
    fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap())
    }

    fn start_in(folder: tempfile::TempDir) -> Self {
        let options = Options::new(folder.path());
        Self {
            server: Server::start(options).unwrap(),
            folder,
        }
    }

    fn engine<T: Send + 'static>(&self, work: impl FnOnce(&mut Engine) -> T + Send + 'static) -> T {
        let (done, result) = mpsc::channel();
        let mut work = Some(work);
        self.server.handle().submit(move |broker, now| {
            done.send(broker.administer(now, work.take().unwrap()))
                .is_ok()
        });
        result.recv().unwrap()
    }

    /// `permissions` are in the vhost shop: configure, write and read.
    fn add_user(
        &self,
        name: &'static str,
        tag: &'static str,
        permissions: Option<[&'static str; 3]>,
    ) {
        self.engine(move |engine| {
            let user = UserSpec::with_password(name, "password", [0; 4]);
            engine
                .put_user(UserSpec {
                    tags: vec![tag.into()],
                    ..user
                })
                .unwrap();
            permissions
                .into_iter()
                .for_each(|it| permit(engine, name, "shop", it));
        });
    }

    fn get(&self, user: &str, path: &str) -> (u16, Vec<u8>) {
        let password = if user == "guest" { "guest" } else { "password" };
        let url = format!(
            "http://{}/api/live/{path}",
            self.server.http_address().unwrap()
        );
        let request = ureq::get(url).header(
            "authorization",
            live::authorization(&format!("{user}:{password}")),
        );
        let mut response = request
            .config()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .call()
            .unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_to_vec().unwrap(),
        )
    }

    fn update(&self, user: &str, after: &Update) -> (Update, Vec<u8>) {
        let (status, bytes) = self.get(
            user,
            &format!("events?run={}&batch={}", after.run, after.batch),
        );
        assert_eq!(status, 200);
        (live::decode(&bytes).unwrap(), bytes)
    }

    /// Declares the queue jobs, and fills it.
    fn publish(&self, count: usize, arguments: &'static [(&str, &str)]) {
        self.engine(move |engine| {
            let actor = engine.operator("/").unwrap();
            let arguments = arguments
                .iter()
                .map(|&(name, value)| (name, Value::from(value)))
                .collect();
            let spec = QueueSpec {
                vhost: "/".into(),
                name: "jobs".into(),
                durable: true,
                arguments,
                ..QueueSpec::default()
            };
            engine.declare_queue(&actor, spec).unwrap();
            for number in 0..count {
                let body = format!("{number:<1000}");
                engine
                    .publish_as(&actor, "", "jobs", &Properties::default(), body.as_bytes())
                    .unwrap();
            }
        });
    }
}

fn permit(engine: &mut Engine, user: &str, vhost: &str, patterns: [&str; 3]) {
    let [configure, write, read] = patterns.map(String::from);
    let spec = PermissionSpec {
        user: user.into(),
        vhost: vhost.into(),
        configure,
        write,
        read,
    };
    engine.put_permission(spec).unwrap();
}

const ALL: [&str; 3] = [".*"; 3];
const OURS: &str = r"^(OURS|shared|amq\.)";
const MARKS: &str = "OURS THEIRS VAULT APPUSER APPNAME OPENBODY CLOSEDBODY REPLYBODY SAFEBODY";

/// Each user's name, tag and permissions in the vhost shop, and the marks that the user sees.
const VIEWERS: [(&str, &str, Option<[&str; 3]>, &str); 9] = [
    ("APPUSER", "management", Some(ALL), MARKS),
    (
        "root",
        "administrator",
        Some(ALL),
        "OURS THEIRS VAULT APPUSER APPNAME OPENBODY CLOSEDBODY REPLYBODY",
    ),
    (
        "aloof",
        "administrator",
        None,
        "OURS THEIRS VAULT APPUSER APPNAME",
    ),
    (
        "monitor",
        "monitoring",
        Some([OURS; 3]),
        "OURS THEIRS VAULT APPUSER APPNAME OPENBODY",
    ),
    (
        "owner",
        "management",
        Some(ALL),
        "OURS THEIRS OPENBODY CLOSEDBODY",
    ),
    ("tenant", "management", Some([OURS; 3]), "OURS OPENBODY"),
    ("maker", "policymaker", Some([OURS; 3]), "OURS OPENBODY"),
    ("writer", "management", Some(["", OURS, ""]), "OURS"),
    ("stranger", "management", None, ""),
];

#[test]
fn each_kind_of_user_sees_only_what_is_theirs() {
    let site = Site::start();
    site.engine(|engine| {
        for name in ["shop", "VAULT"] {
            engine
                .put_vhost(VhostSpec {
                    name: name.into(),
                    ..VhostSpec::default()
                })
                .unwrap();
        }
        let definition: Table = [("message-ttl", Value::from(3_600_000_i64))]
            .into_iter()
            .collect();
        let (name, pattern) = ("hour".into(), "^(OURS|THEIRS)-dead".into());
        engine
            .put_policy(PolicySpec {
                vhost: "shop".into(),
                name,
                pattern,
                apply_to: ApplyTo::Queues,
                priority: 0,
                definition,
            })
            .unwrap();
    });
    VIEWERS
        .iter()
        .for_each(|&(name, tag, permissions, _)| site.add_user(name, tag, permissions));
    site.engine(|engine| permit(engine, "APPUSER", "VAULT", ALL));

    let (watching, is_done) = (Barrier::new(VIEWERS.len() + 1), AtomicBool::new(false));
    let watch = |user: &str| {
        let (mut update, mut seen) = site.update(user, &Update::default());
        watching.wait();
        let mut events = 0;
        for is_last in std::iter::repeat_with(|| is_done.load(Ordering::SeqCst)) {
            let bytes;
            (update, bytes) = site.update(user, &update);
            seen.extend(bytes);
            events += update.events.len();
            if is_last {
                break;
            }
        }
        seen.extend(site.get(user, "topology").1);
        for view in site.engine(|engine| engine.view(0)).queues {
            let (status, bytes) = site.get(
                user,
                &format!("peek?vhost={}&queue={}", view.spec.vhost, view.spec.name),
            );
            // A refusal repeats the name that was asked for.
            seen.extend(bytes.into_iter().filter(|_| status == 200));
        }
        let seen = String::from_utf8_lossy(&seen);
        let marks: Vec<_> = MARKS
            .split(' ')
            .filter(|mark| seen.contains(mark))
            .collect();
        (marks.join(" "), events)
    };
    std::thread::scope(|scope| {
        let viewers = VIEWERS.map(|(user, ..)| scope.spawn(move || watch(user)));
        watching.wait();
        let mut client = Command::new("python3")
            .args([
                "tests/suite/live_traffic.py",
                &site.server.address().port().to_string(),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(client.stdout.take().unwrap()).lines().next();
        is_done.store(true, Ordering::SeqCst);
        let seen = viewers.map(|viewer| viewer.join().unwrap());
        assert!(client.wait().unwrap().success());
        for ((user, _, _, expected), (marks, events)) in VIEWERS.iter().zip(seen) {
            assert_eq!(marks, *expected, "as {user}");
            assert_eq!(events > 0, *user != "stranger", "as {user}");
        }
    });

    let topology = |user| live::decode::<Topology>(&site.get(user, "topology").1).unwrap();
    assert!(
        topology("owner")
            .warnings
            .iter()
            .any(|it| it.message.contains("x-expire"))
    );
    let copy = topology("tenant").scenario;
    assert!(
        copy.contains("message-ttl=1h") && copy.contains("^OURS-dead$"),
        "{copy}"
    );

    site.engine(|engine| engine.delete_permission("tenant", "shop"));
    assert_eq!(site.update("tenant", &Update::default()).0.view.queues, []);
}

#[test]
fn every_route_needs_a_management_login() {
    let site = Site::start();
    site.add_user("plain", "", None);
    site.publish(1, &[]);
    for path in ["events", "topology", "peek?vhost=%2F&queue=jobs"] {
        assert_eq!(
            ["guest", "plain", "nobody"].map(|user| site.get(user, path).0),
            [200, 401, 401],
            "{path}"
        );
    }
}

#[test]
fn a_flood_is_sampled_and_counted_exactly_until_nobody_asks() {
    let site = Site::start();
    let (first, _) = site.update("guest", &Update::default());
    site.publish(3000, &[]);
    let (update, _) = site.update("guest", &first);
    assert!(update.is_sampled && update.is_reshaped);
    assert!(update.events.len() < 1000);
    assert_eq!(update.view.queues[0].ready, 3000);

    // Only a watched broker counts the messages that it does not follow.
    let unwatched = || site.engine(|engine| engine.totals().unwatched);
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let before = unwatched();
        site.publish(200, &[]);
        if unwatched() == before {
            break;
        }
        assert!(Instant::now() < deadline, "it is still watching");
        std::thread::sleep(Duration::from_millis(500));
    }
    let (late, _) = site.update("guest", &update);
    assert!(late.is_sampled && late.events.is_empty());
}

#[test]
fn a_peek_changes_nothing() {
    let site = Site::start();
    site.publish(30, &[("x-queue-type", "quorum")]);
    let state = || site.engine(|engine| engine.queue_view("/", "jobs", 30));
    let before = state();
    let (_, bytes) = site.get("guest", "peek?vhost=%2F&queue=jobs");
    let peeked: Vec<QueuedView> = live::decode(&bytes).unwrap();
    let bodies: Vec<_> = peeked
        .into_iter()
        .map(|it| it.message.unwrap().body)
        .collect();
    let expected: Vec<_> = (0..20)
        .map(|number| format!("{number:<1000}").into_bytes())
        .collect();
    assert_eq!(bodies, expected);
    assert_eq!(state(), before);
}

#[test]
fn a_peek_shows_a_cold_message_that_is_too_large_to_stay_in_memory() {
    let site = Site::start();
    site.publish(0, &[]);
    site.engine(|engine| {
        let properties = Properties {
            delivery_mode: Some(2),
            ..Properties::default()
        };
        let (actor, body) = (engine.operator("/").unwrap(), vec![7; 12 << 20]);
        engine
            .publish_as(&actor, "", "jobs", &properties, &body)
            .unwrap();
    });
    drop(site.server);
    let (_, bytes) = Site::start_in(site.folder).get("guest", "peek?vhost=%2F&queue=jobs");
    let message = live::decode::<Vec<QueuedView>>(&bytes)
        .unwrap()
        .remove(0)
        .message
        .unwrap();
    assert_eq!(
        (message.body_size, message.body),
        (12 << 20, vec![7; 16 << 10])
    );
}
