//! Exported programs, run against `warren serve`, must see what the simulation's clients see.

use std::collections::BTreeMap;
use std::process::Command;

use warren::analysis::program::{Language, export};
use warren::scenario::{HappeningKind, Options, Simulation, What, parse};
use warren::server::{self, Server};

/// For each consumer or client, what it was told, in order.
type Seen = BTreeMap<String, Vec<String>>;

const TOUR: &str = r#"
exchange animals topic
exchange sorter headers
queue Q1 x-dead-letter-exchange="" x-dead-letter-routing-key=dead
queue Q2 durable x-max-priority=5
queue dead
queue delay x-message-ttl=1m x-dead-letter-exchange=animals
queue small x-max-length=1 x-overflow=reject-publish
bind Q1 to animals *.orange.*
bind exchange sorter to animals lazy.#
bind Q2 to sorter x-match=any size=3 tags=[a {b=true}]
consumer picky on Q1 prefetch=1 takes=20ms rejects="bad"
consumer coroner on dead auto-ack

publish animals quick.orange.fox "good {n}" times=2
publish animals quick.orange.fox "bad"
publish animals lazy.cat "low" headers={size=3} persistent priority=1 expiration=1m
publish animals lazy.cat "high" headers={size=3} priority=5 size=10
publish animals lazy.cat "no match" headers={size=4}
get Q2 times=2
nack "low" requeue
ack
get Q2 auto-ack times=2

consumer hand on delay manual prefetch=1
publish "" delay "first"
hand: nack requeue
hand: ack
cancel hand

producer shop to "" [small nowhere] "order {n}" times=3 confirms mandatory
producer teller to animals slow.orange.x "entry {n}" every=30ms times=3 transaction=2
wait 200ms
teller: rollback

queue requests
caller: queue answers exclusive server-named
consumer server on requests replies="re: {body}"
caller: consumer listener on answers auto-ack
caller: publish "" requests "ping" reply-to=answers correlation-id=7

consumer flaky on small manual
disconnect flaky
reconnect flaky
admin: queue Q1 durable
expect admin refused 406
admin: get Q1
admin: delete queue requests
coroner: ack
expect coroner refused 406
"#;

const HOSTILE: &str = r#"
note "?> <?php echo 'escaped'; \n print('escaped') \r print('escaped')"
queue "'\"); $x {$y} \\ ?> 订单\u{2028}" "a\"b$c"="\\\"\n"
consumer "\"$who" on "'\"); $x {$y} \\ ?> 订单\u{2028}" auto-ack
publish "" "'\"); $x {$y} \\ ?> 订单\u{2028}" "\"\"\" ${x} {n}{} \\n \u{1b} 🐇 %s" times=2
"#;

fn simulated(text: &str) -> Seen {
    let mut simulation = Simulation::new(&parse(text).unwrap(), Options::default());
    simulation.advance_to(10_000, u64::MAX);
    assert!(simulation.passed());
    let mut seen = Seen::new();
    for entry in simulation.take_entries() {
        let What::Client(happening) = entry.what else {
            continue;
        };
        let told = match happening.kind {
            HappeningKind::Got { message, .. } => format!("got: {}", message.body),
            HappeningKind::GotNothing { .. } => "got nothing".into(),
            HappeningKind::Nacked { message } => format!("nacked: {}", message.body),
            HappeningKind::Returned { message, .. } => format!("returned: {}", message.body),
            HappeningKind::Refused { code, text, .. } => format!("refused: {code} {text}"),
            _ => continue,
        };
        seen.entry(happening.actor.to_string())
            .or_default()
            .push(told);
    }
    seen
}

fn run(text: &str, language: Language, interpreter: &str) -> Seen {
    let program = export(&parse(text).unwrap(), language);
    assert_eq!(program.left_out, [""; 0]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(program.file_name);
    std::fs::write(&path, &program.code).unwrap();
    let server = Server::start(server::Options::new(folder.path().join("data"))).unwrap();
    let output = Command::new(interpreter)
        .arg(&path)
        .arg(format!("amqp://guest:guest@{}", server.address()))
        .env("PYTHONUTF8", "1")
        .output()
        .unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success(),
        "{stdout}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let mut seen = Seen::new();
    for (who, told) in stdout
        .lines()
        .map(|line| line.split_once(' ').unwrap_or((line, "")))
    {
        seen.entry(who.to_owned())
            .or_default()
            .push(told.trim_end().to_owned());
    }
    seen
}

#[test]
fn the_pika_program_sees_what_the_simulation_saw() {
    for text in [TOUR, HOSTILE] {
        assert_eq!(run(text, Language::Python, "python3"), simulated(text));
    }
}

#[test]
fn the_php_program_sees_what_the_simulation_saw() {
    for text in [TOUR, HOSTILE] {
        assert_eq!(run(text, Language::Php, "php"), simulated(text));
    }
}

#[test]
fn what_no_client_can_do_is_listed() {
    let scenario =
        parse("queue q\npolicy p q max-length=1\nconsumer c on q fails=5%\ncrash").unwrap();
    let program = export(&scenario, Language::Python);
    assert_eq!(
        program.left_out,
        [
            "line 2: policy p \"q\" max-length=1",
            "line 3: fails=",
            "line 4: crash"
        ]
    );
    assert!(program.code.contains("# Left out, line 4: crash\n"));
}
