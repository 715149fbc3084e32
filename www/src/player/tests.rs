use warren::scenario::{Options, Simulation, parse, parse_statement};

use super::{Deck, PauseOn};
use crate::gallery::{EXAMPLES, named};
use crate::picture::scene::{Body, Client, Queue};
use crate::picture::{Kind, NodeId, Stage};

const FRAME_MS: f64 = 33.0;
const UNHURRIED: &dyn Fn() -> bool = &|| false;

/// A player without a browser.
pub(crate) struct Rig {
    pub stage: Stage,
    deck: Deck,
}

impl Rig {
    pub fn new(text: &str) -> Self {
        parse(text).unwrap();
        let mut stage = Stage::default();
        let mut deck = Deck::new(&mut stage);
        deck.load(&mut stage, text, &|| false);
        Self { stage, deck }
    }

    pub fn advance(&mut self, ms: u64) {
        self.deck.advance(&mut self.stage, ms, &|| false);
    }

    fn frame(&mut self) {
        self.deck.frame(&mut self.stage, FRAME_MS, &|| false);
    }

    fn play_until(&mut self, is_done: impl Fn(&Stage) -> bool) {
        for _ in 0..20_000 {
            if is_done(&self.stage) {
                return;
            }
            self.frame();
        }
        panic!("still playing at {} ms", self.stage.now_ms());
    }

    fn act(&mut self, line: &str) {
        self.deck
            .act(&mut self.stage, parse_statement(line).unwrap(), &|| false);
    }

    fn queue(&self, name: &str) -> &Queue {
        match &self
            .stage
            .scene()
            .node(&NodeId::new(Kind::Queue, "/", name))
            .unwrap()
            .body
        {
            Body::Queue(queue) => queue,
            _ => unreachable!(),
        }
    }

    fn ready(&self, name: &str) -> Vec<&str> {
        self.queue(name)
            .ready
            .iter()
            .map(|queued| &*queued.token.label)
            .collect()
    }

    fn piles(&self) -> Vec<(&str, u64)> {
        self.stage
            .scene()
            .piles
            .iter()
            .map(|pile| (pile.reason, pile.count))
            .collect()
    }
}

fn example(name: &str) -> Rig {
    Rig::new(named(name).unwrap().text)
}

fn assert_consistent(stage: &Stage, name: &str) {
    let at = format!("{name} at {} ms", stage.now_ms());
    for node in stage.scene().nodes.iter() {
        let is_on_its_way =
            |message: u64| {
                let flights = stage.flights().iter().filter(|flight| {
                    flight.plan.token.message == message && flight.plan.signal.is_none()
                });
                flights.into_iter().any(|flight| {
                    flight.plan.legs.iter().any(|leg| {
                        leg.to.is(&node.id) && flight.share(leg, stage.beat_ms()).is_some()
                    })
                })
            };
        match &node.body {
            Body::Queue(queue) => {
                assert_eq!(
                    (queue.ready.len() as u64, queue.unacked.len() as u64),
                    (queue.ready_count, queue.unacked_count),
                    "{at}"
                );
                assert!(
                    queue
                        .ready
                        .iter()
                        .all(|queued| !is_on_its_way(queued.token.message)),
                    "{at}: seated before it arrived"
                );
                assert!(
                    queue
                        .ready
                        .first()
                        .and_then(|head| head.ttl)
                        .is_none_or(|ttl| ttl.until >= stage.now_ms()),
                    "{at}: outlived its ring"
                );
            }
            Body::Client(Client {
                held,
                held_count,
                prefetch,
                ..
            }) => {
                assert_eq!(held.len() as u64, *held_count, "{at}");
                assert!(
                    prefetch.is_none_or(|prefetch| *held_count <= prefetch.into()),
                    "{at}: over its prefetch"
                );
                assert!(
                    held.iter().all(|token| !is_on_its_way(token.message)),
                    "{at}: held before it arrived"
                );
            }
            Body::Exchange(_) => {}
        }
    }
}

#[test]
fn no_frame_of_any_example_contradicts_itself_or_the_broker() {
    for example in EXAMPLES.iter().filter(|example| example.name != "flood") {
        let mut rig = Rig::new(example.text);
        let mut reference = Simulation::new(&parse(example.text).unwrap(), Options::default());
        while rig.stage.now_ms() < 25_000 {
            rig.frame();
            assert_consistent(&rig.stage, example.name);
            assert!(
                !rig.stage.is_flow() && rig.stage.beat_ms() < 60_000,
                "{}",
                example.name
            );
            reference.advance_to(rig.stage.now_ms(), u64::MAX);
            for view in reference
                .broker()
                .filter(|_| rig.stage.is_settled())
                .iter()
                .flat_map(|broker| broker.engine().view(0).queues)
            {
                let id = NodeId::new(Kind::Queue, &view.spec.vhost, &view.spec.name);
                let Body::Queue(shown) = &rig.stage.scene().node(&id).unwrap().body else {
                    unreachable!()
                };
                assert_eq!(
                    (shown.ready_count, shown.unacked_count),
                    (view.ready, view.unacked),
                    "{}",
                    example.name
                );
            }
        }
        assert!(reference.passed(), "{}", example.name);
    }
}

#[test]
fn every_scenario_of_the_suite_plays_to_its_end_and_shows_only_its_own_clients() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/scenarios");
    let mut faults = Vec::new();
    let mut played = 0;
    for file in std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let text = std::fs::read_to_string(&file).unwrap();
        let (mut rig, end_ms) = (Rig::new(&text), parse(&text).unwrap().duration_ms());
        let mut strangers = Vec::new();
        let mut skips = 0..5000;
        let has_more = |rig: &Rig| {
            !rig.stage.is_settled()
                || rig
                    .stage
                    .next_cue_ms()
                    .or(rig.deck.timeline.next_due_ms())
                    .is_some()
        };
        while rig.stage.now_ms() <= end_ms && has_more(&rig) {
            assert!(skips.next().is_some(), "{} is stuck", file.display());
            rig.deck.skip(&mut rig.stage, UNHURRIED);
            let clients = rig
                .stage
                .scene()
                .nodes
                .iter()
                .filter(|node| node.id.name.starts_with("client "));
            strangers.extend(clients.map(|node| node.id.name.clone()));
        }
        faults.extend(
            strangers
                .first()
                .map(|name| format!("{} shows {name}", file.display())),
        );
        played += 1;
    }
    assert_eq!(faults, [""; 0]);
    assert!(played > 50);
}

#[test]
fn examples_end_as_their_sentences_say() {
    let after = |name| {
        let mut rig = example(name);
        rig.play_until(|stage| stage.now_ms() > 30_000);
        rig
    };
    let rig = after("overflow");
    assert_eq!(
        (rig.ready("keep-newest"), rig.ready("keep-oldest")),
        (vec!["5", "6", "7"], vec!["1", "2", "3"])
    );
    assert_eq!(
        rig.piles().iter().map(|pile| pile.1).collect::<Vec<_>>(),
        [4, 4]
    );
    let rig = after("power-cut");
    assert_eq!(
        (rig.ready("durable-queue"), rig.piles()),
        (vec!["K"], vec![("lost in restart", 3)])
    );
    assert_eq!(after("poison").ready("parked"), ["P"]);
    assert_eq!(after("transactions").ready("ledger"), ["D", "C"]);
    assert_eq!(after("packages").ready("queue2"), ["1", "2", "3"]);
    assert_eq!(after("idle-queue").piles(), [("queue deleted", 2)]);
    assert_eq!(
        after("confirms").piles(),
        [("turned away", 1), ("unroutable", 1)]
    );
}

#[test]
fn going_back_shows_what_was_shown() {
    let mut rig = example("delay");
    rig.play_until(|stage| stage.now_ms() > 25_000 && stage.is_settled());
    let (then_ms, then) = (rig.stage.now_ms(), rig.stage.scene().nodes.clone());
    rig.advance(200_000);
    assert_ne!(rig.stage.scene().nodes, then);
    rig.deck.seek(&mut rig.stage, then_ms, UNHURRIED);
    assert_eq!(
        (rig.stage.now_ms(), &rig.stage.scene().nodes),
        (then_ms, &then)
    );
}

#[test]
fn acting_in_the_past_replaces_the_future_and_the_document_replays_it() {
    let mut rig = Rig::new("queue jobs\nproducer clock to \"\" jobs \"tick {n}\" every=4s");
    for body in ["a", "b"] {
        rig.advance(3000);
        rig.act(&format!("publish \"\" jobs \"{body}\""));
    }
    rig.deck.seek(&mut rig.stage, 3900, UNHURRIED);
    rig.act("publish \"\" jobs \"c\"");
    rig.play_until(|stage| stage.now_ms() > 8500);
    assert_eq!(rig.ready("jobs"), ["1", "A", "C", "2", "3"]);

    let mut replay = Rig::new(&rig.deck.document(&rig.stage));
    replay.advance(rig.stage.now_ms());
    assert_eq!(replay.queue("jobs"), rig.queue("jobs"));
}

#[test]
fn an_edit_keeps_the_moment_only_while_paused() {
    let text = "queue jobs\nproducer clock to \"\" jobs \"tick {n}\" every=4s";
    let mut rig = Rig::new(text);
    rig.advance(9000);
    rig.deck.set_playing(&mut rig.stage, false);
    let limited = text.replacen("jobs", "jobs x-max-length=2", 1);
    rig.deck.revise(&mut rig.stage, &limited, UNHURRIED);
    assert_eq!(
        (rig.stage.now_ms(), rig.ready("jobs")),
        (9000, vec!["2", "3"])
    );

    rig.deck.set_playing(&mut rig.stage, true);
    rig.deck.revise(&mut rig.stage, text, UNHURRIED);
    assert_eq!(rig.stage.now_ms(), 0);
}

#[test]
fn a_step_says_one_more_thing_and_pauses() {
    let mut rig = Rig::new("queue jobs x-message-ttl=1h\nat 30m publish \"\" jobs \"late\"");
    let mut steps = 0;
    while rig.piles().is_empty() {
        let before = rig.stage.tally();
        rig.deck.step(&mut rig.stage, UNHURRIED);
        rig.play_until(|stage| !stage.is_playing);
        assert_ne!(rig.stage.tally(), before);
        steps += 1;
    }
    assert!((4..10).contains(&steps), "{steps}");
    assert!((5_400_000..5_402_000).contains(&rig.stage.now_ms()));
}

#[test]
fn it_pauses_on_a_drop_and_at_the_deciding_exchange() {
    let mut rig = example("log-levels");
    rig.deck.pause_on = Some(PauseOn::Routing);
    rig.play_until(|stage| !stage.is_playing);
    assert_eq!(
        rig.stage
            .verdicts(None)
            .iter()
            .filter(|(_, verdict)| verdict.matched)
            .count(),
        1
    );
    (rig.deck.pause_on, rig.stage.is_playing) = (Some(PauseOn::Drop), true);
    rig.play_until(|stage| !stage.is_playing);
    assert_eq!(rig.piles(), [("unroutable", 1)]);
}

#[test]
fn heavy_traffic_becomes_rates_and_then_dots_again() {
    let mut rig = Rig::new(
        "queue jobs\nconsumer worker on jobs\nproducer boss to \"\" jobs every=10ms times=400",
    );
    rig.play_until(|stage| stage.now_ms() > 3000);
    assert!(rig.stage.flights().is_empty());
    assert!(
        rig.stage
            .scene()
            .nodes
            .iter()
            .all(|node| node.rate == Some(100)),
        "{:?}",
        rig.stage.scene().nodes
    );
    rig.play_until(|stage| stage.now_ms() > 8000);
    assert!(
        rig.stage
            .scene()
            .nodes
            .iter()
            .all(|node| node.rate.is_none())
    );
}

#[test]
fn an_endless_loop_halts_with_a_message() {
    let mut rig = Rig::new(
        "queue jobs\nconsumer worker on jobs requeues=100%\nat 1s publish \"\" jobs \"again\"",
    );
    rig.play_until(|stage| !stage.is_playing);
    assert!(rig.deck.halt(&rig.stage).is_some());
}

#[test]
fn a_long_replay_is_done_in_pieces() {
    let mut rig = example("animals");
    rig.deck.seek(&mut rig.stage, 120_000, &|| true);
    let mut percents = Vec::new();
    while let Some(percent) = rig.deck.replay_percent(&rig.stage) {
        percents.push(percent);
        rig.deck.frame(&mut rig.stage, FRAME_MS, &|| true);
    }
    assert!(percents.len() > 10 && percents.is_sorted());
    assert_eq!(rig.stage.now_ms(), 120_000);
}
