//! What the playground and the lessons rely on in a simulation.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warren::scenario::{
    Action, Halt, Options, Progress, Simulation, What, parse, parse_partly, parse_statement,
};

use crate::scenarios::suite_files;

fn start(text: &str) -> Simulation {
    Simulation::new(&parse(text).unwrap(), Options::default())
}

fn happened(simulation: &mut Simulation) -> Vec<(u64, What)> {
    simulation
        .take_entries()
        .into_iter()
        .map(|entry| (entry.at_ms, entry.what))
        .collect()
}

#[test]
fn what_a_person_does_replays_from_the_text() {
    let mut text = "queue q durable\nproducer p to \"\" q \"{n}\" every=100ms persistent\n\
        consumer c on q takes=150ms requeues=30%\nconsumer m on q manual prefetch=1\nwait 1s\npurge q\n"
        .to_owned();
    let mut live = start(&text);
    for (at, line) in [
        (0, "get q"),
        (300, "m: nack requeue"),
        (1000, "disconnect c"),
        (1000, "m: ack"),
        (1234, "crash"),
        (2000, "restart"),
    ] {
        live.advance_to(at, u64::MAX);
        text += &format!("{}\n", live.act(parse_statement(line).unwrap()));
    }
    live.advance_to(3000, u64::MAX);
    let mut replay = start(&text);
    replay.advance_to(3000, u64::MAX);
    let expected = happened(&mut live);
    assert!(expected.contains(&(1234, What::Crashed)));
    assert_eq!(happened(&mut replay), expected);
}

#[test]
fn each_kind_of_expectation_can_fail_and_says_what_was_so() {
    let mut simulation = start(
        "queue q\nqueue r\nconsumer c on r\npublish \"\" q \"a\" priority=1\npublish \"\" r \"{n}\" times=2\n\
         publish \"\" nowhere \"gone\"\nqueue q durable",
    );
    simulation.play(|_| {}).unwrap();
    for (expectation, found) in [
        ("q empty", "ready=1"),
        ("q holds \"b\"", "q holds \"a\""),
        ("q holds nothing", "q holds 1 message"),
        ("q holds \"a\" priority=2", "q holds \"a\" with priority=1"),
        (
            "q holds \"a\" headers={k=1}",
            "q holds \"a\" with headers=void",
        ),
        (
            "q holds \"a\" redelivered",
            "q holds \"a\" with redelivered=false",
        ),
        ("s empty", "there is no queue s"),
        ("q gone", "q exists"),
        ("exchange q exists", "q does not exist"),
        ("c got \"2\" \"1\"", "c got \"1\" \"2\""),
        ("c got \"2\"", "c got \"1\" \"2\""),
        ("c got ... \"1\"", "c got \"1\" \"2\""),
        ("c got \"1\" \"1\" any-order", "c got \"1\" \"2\""),
        ("c done=3..", "done=2"),
        ("c cancelled", "c is not cancelled"),
        ("lost=0", "lost=1: \"gone\""),
        ("repeated=1", "repeated=0"),
        ("c refused 406", "nothing was refused"),
        ("refused 404", "the refusal was 406"),
        ("refused 406 \"type\"", "the refusal was 406"),
        ("refused 406 connection", "the refusal was 406"),
    ] {
        let Action::Expect(parsed) = parse_statement(&format!("expect {expectation}"))
            .unwrap()
            .action
        else {
            unreachable!()
        };
        let outcome = simulation.check("/", &parsed);
        assert!(
            !outcome.passed && outcome.found.starts_with(found),
            "{expectation}: {outcome:?}"
        );
    }
    assert!(!simulation.passed(), "no line expected the refusal");
}

#[test]
fn loops_and_floods_halt() {
    let halt = |text: &str| start(text).play(|_| {}).unwrap_err();
    assert_eq!(
        halt("queue q\nconsumer c on q requeues=100%\npublish \"\" q"),
        Halt::Loop { queue: "q".into() }
    );
    assert_eq!(
        halt("queue q x-dead-letter-exchange=\"\"\nconsumer c on q rejects=100%\npublish \"\" q"),
        Halt::Loop { queue: "q".into() }
    );
    let queues = |count: usize, more: &str| -> String {
        let lines = format!("queue qN {more}\nbind qN to amq.fanout\n");
        (0..count)
            .map(|n| lines.replace('N', &n.to_string()))
            .collect()
    };
    let dying = queues(
        40,
        "x-message-ttl=0 x-dead-letter-exchange=\"\" x-dead-letter-routing-key=q",
    );
    for flood in [
        queues(40, "\nconsumer cN on qN") + "publish amq.fanout k size=16000000",
        dying + "queue q\npublish amq.fanout k size=4000000",
        "queue q\npublish \"\" q size=1000000 times=100000".to_owned(),
        "transaction\npublish \"\" q size=1000000 times=100000".to_owned(),
    ] {
        assert_eq!(halt(&flood), Halt::TooManyBytes, "{flood}");
    }
    assert_eq!(
        halt(&(queues(500, "") + "publish amq.fanout k times=100000")),
        Halt::TooManyMessages
    );
}

#[test]
fn a_large_message_among_many_small_ones_and_many_consumers_is_no_flood() {
    let readers: String = (0..40).map(|n| format!("consumer c{n} on q\n")).collect();
    let mut simulation = start(&format!(
        "queue q\nqueue r\n{readers}publish \"\" r times=500\npublish \"\" q size=16000000\nexpect c0 got=1"
    ));
    assert_eq!(simulation.play(|_| {}), Ok(()));
    assert!(simulation.passed());
}

#[test]
fn a_run_that_cannot_end_is_refused_at_its_start() {
    let producer = "producer p to \"\" nowhere every=1ms";
    let mut endless = start(&format!("{producer}\nwait 365d"));
    assert_eq!(endless.play(|_| {}), Err(Halt::TooLong));
    assert!(endless.now_ms() < 2000);
    for ending in [" times=3000", "\nat 3s cancel p"] {
        let mut finite = start(&format!("{producer}{ending}\nwait 365d"));
        assert_eq!(finite.play(|_| {}), Ok(()));
    }
}

#[test]
fn a_loop_that_takes_time_is_refused_once_its_pace_is_known() {
    let mut endless = start(
        "queue q\nconsumer c on q takes=1ms requeues=100%\npublish \"\" q size=10000\nwait 365d",
    );
    assert_eq!(endless.play(|_| {}), Err(Halt::TooLong));
    assert!(endless.now_ms() < 30_000);
}

#[test]
fn any_order_finds_a_pairing_wherever_there_is_one() {
    let sent = "queue q\npublish \"\" q \"a\" priority=1 type=t\npublish \"\" q \"a\" priority=1\n";
    for (patterns, found) in [
        ("\"a\" priority=1 \"a\" type=t", ""),
        ("\"a\" type=t \"a\" type=t", "q holds \"a\" with type=void"),
    ] {
        let mut simulation = start(&format!("{sent}expect q holds {patterns} any-order"));
        simulation.play(|_| {}).unwrap();
        assert_eq!(simulation.outcomes()[0].found, found);
    }
}

#[test]
fn a_budget_bounds_a_scenario_without_end() {
    let mut simulation = start("producer p to \"\" nowhere every=1ms\nwait 365d");
    assert_eq!(simulation.run_to_end(1000), Progress::OutOfBudget);
    assert!((1..1000).contains(&simulation.now_ms()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Lines of the suite in a wrong order make clients that do everything at the wrong moment.
    #[test]
    fn shuffled_scenarios_never_panic(
        files in prop::collection::vec(prop::sample::select(suite_files()), 1..5),
        moves in prop::collection::vec((0..1000usize, 0..1000usize), 0..30),
        small_window: bool,
    ) {
        let text: String = files.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
        let mut lines: Vec<&str> = text.lines().collect();
        for (from, to) in moves {
            lines.insert(to % lines.len(), lines[from % lines.len()]);
        }
        let (scenario, _) = parse_partly(&lines.join("\n"));
        let progress = Simulation::new(&scenario, Options { frames: true, small_window }).run_to_end(20_000);
        prop_assert!(!matches!(progress, Progress::Halted(Halt::Disk(_))), "{progress:?}");
    }
}
