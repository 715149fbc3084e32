use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const EVERYTHING: &str = r#"seed 7
only simulated
note "watch the \"queue\""
exchange 动物 topic durable auto-delete internal passive alternate-exchange=rest
exchange odd "x-delayed-message"
queue "my queue" durable exclusive auto-delete passive server-named x-message-ttl=1.5s x-note="5"
bind Q to 动物 lazy.#
bind exchange A to B x-match=any n=1 f=2.5 v=void b=true l=[a "b c"] t={k=v}
unbind Q from A k
purge Q
delete queue Q if-unused if-empty
place queue Q -10 20
vhost shop
user ann password=secret tags=[management]
permissions ann configure="" write=".*" read="^a\\."
policy p "^(?!amq)" apply-to=queues priority=2 max-length=1
client app user=ann password=x mechanism=AMQPLAIN heartbeat=1s frame-max=8192 channel-max=2
app/2: consumer w on Q prefetch=1 takes=2s exclusive rejects=10% requeues="bad" fails=1% replies="re: {body}" x-priority=5
producer p to A [a b] "m{n}" size=10 mandatory persistent every=250ms times=3 confirms resends transaction=2
wait 30m
at 2s in / "my app"/x: publish "" Q "hi" headers={CC=[a]} priority=3 expiration=1s message-id="5" times=2
get Q auto-ack times=2
w: ack "a" multiple
w: nack tag=3 requeue
reject
recover
prefetch 2 global
confirms
transaction
commit
rollback
update-secret "s"
bytes "08 ce"
cancel w
close app/2
disconnect app
freeze app
reconnect app
disk takes=5ms
crash
restart
expect w got "a" redelivered key=k "b" persistent expiration=void any-order
expect Q holds ... "b"
expect p returned nothing
expect Q empty
expect Q ready=1.. consumers=..2
expect lost=1..3 repeated=0
expect exchange A gone
expect Q exists
expect w cancelled
expect app refused 406 "inequivalent" channel
"#;

fn printed(text: &str) -> String {
    parse(text).unwrap().to_string()
}

#[test]
fn every_statement_prints_as_it_was_written() {
    assert_eq!(printed(EVERYTHING), EVERYTHING);
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    for saved in [
        EVERYTHING.replace('\n', "\r\n"),
        EVERYTHING.replace('\n', "\r"),
        EVERYTHING.replace('\n', " \t // why\n\n\t"),
        format!("\u{feff}{}", EVERYTHING.trim_end()),
        EVERYTHING
            .replace("bind Q to", "BIND\u{a0}Q\u{3000}To")
            .replace("auto-delete", "Auto_Delete")
            .replace("apply-to=queues", "APPLY-TO=QUEUES"),
        EVERYTHING
            .replace("[a b]", "[a, b]")
            .replace("takes=2s", "takes = 2S"),
    ] {
        assert_eq!(printed(&saved), EVERYTHING);
    }
}

#[test]
fn spans_leave_out_comments_and_times_add_up() {
    let text = "\u{feff}wait 1s\r\n  queue 队列 // keep\r\nat 5s purge q\nwait 2s\ncrash";
    let statements = parse(text).unwrap().statements;
    assert_eq!(&text[statements[1].span.clone()], "queue 队列");
    let times: Vec<_> = statements.iter().map(|it| (it.line, it.at_ms)).collect();
    assert_eq!(times, [(1, 0), (2, 1000), (3, 5000), (4, 1000), (5, 3000)]);
}

#[test]
fn a_mistake_has_a_place_and_a_suggestion() {
    for (text, place, advice) in [
        ("\nqeueu a", "2:1", "`queue`?"),
        ("exchange 动物 topik", "1:13", "`topic`?"),
        ("queue a durabel", "1:9", "`durable`?"),
        ("bind a too b", "1:8", "`to`?"),
        ("bind a", "1:7", "Write: bind"),
        ("publish a b “hi”", "1:13", "straight quotes"),
        ("publish a b 'hi'", "1:13", "double quotes"),
        ("publish a b \"hi", "1:13", "Add \""),
        ("publish a b deliveryMode=2", "1:13", "`delivery-mode`?"),
        ("# a comment", "1:1", "starts with //"),
        ("queue a # why", "1:9", "starts with //"),
        ("wait 3", "1:6", "with a unit"),
        ("queue a x=1 x=2", "1:13", "Keep one"),
        ("queue a x=[[[[[[[[[1]]]]]]]]]", "1:19", "Flatten"),
        ("publish a b times=100001", "1:13", "to 100000"),
        ("worker ack", "1:1", "a colon"),
        ("worker： ack", "1:7", "ASCII"),
        (
            "consumer worker on q\nexpect wroker got nothing",
            "2:8",
            "`worker`?",
        ),
        ("expect q emtpy", "1:10", "`empty`?"),
        ("a: wait 1s", "1:1", "Remove"),
    ] {
        let mistake = parse(text).unwrap_err().remove(0).to_string();
        assert!(
            mistake.starts_with(&format!("{place}: ")) && mistake.contains(advice),
            "{text}: {mistake}"
        );
    }
}

#[test]
fn a_text_past_the_limit_is_refused() {
    assert!(parse(&" ".repeat(limits::TEXT_BYTES)).is_ok());
    assert!(
        parse(&" ".repeat(limits::TEXT_BYTES + 1)).unwrap_err()[0]
            .message
            .contains("8 MiB")
    );
}

#[test]
fn too_many_statements_or_words_are_refused() {
    let refusal = |text: String| parse(&text).err().map(|mistakes| mistakes[0].to_string());
    assert_eq!(refusal("crash\n".repeat(limits::STATEMENTS)), None);
    let long = refusal("crash\n".repeat(limits::STATEMENTS + 1)).unwrap();
    assert!(
        long.starts_with("100001:1: a scenario may have 100000 statements"),
        "{long}"
    );
    let line = |words: usize| format!("queue q a=[{}]", "1 ".repeat(words - 3));
    assert_eq!(refusal(line(limits::LINE_ITEMS)), None);
    assert!(
        refusal(line(limits::LINE_ITEMS + 1))
            .unwrap()
            .contains("10000 words")
    );
}

/// `PROPTEST_CASES` makes these run for as long as one likes.
fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn piece() -> impl Strategy<Value = String> {
    let pieces: Vec<String> = EVERYTHING
        .split_whitespace()
        .map(|word| format!(" {word} "))
        .collect();
    prop_oneof![
        proptest::sample::select(pieces),
        "[\"\\\\=\\[\\]{}/:,.'# \r\n\u{feff}动0-9-]{0,3}",
        "(?s).{0,2}"
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_mutated_text_parses_or_is_marked_within_itself(
        edits in prop::collection::vec((0..EVERYTHING.len(), 0..8usize, piece()), 1..40),
    ) {
        let mut text = EVERYTHING.to_owned();
        for (at, length, piece) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), &piece);
        }
        let (scenario, mistakes) = parse_partly(&text);
        for mistake in mistakes {
            prop_assert!(text.get(mistake.span.clone()).is_some() && !mistake.suggestion.is_empty(), "{mistake}");
        }
        for statement in scenario.statements {
            let again = parse_statement(&statement.to_string()).unwrap();
            prop_assert_eq!((again.vhost, again.who, again.action), (statement.vhost, statement.who, statement.action));
        }
    }

    #[test]
    fn a_decimal_is_the_nearest_float_and_prints_back(word in "-?[0-9]{1,7}\\.[0-9]{1,8}") {
        let value = Value::from_word(&word);
        prop_assert_eq!(&value, &Value::Float(word.parse().unwrap()));
        prop_assert_eq!(Value::from_word(&value.to_string()), value);
    }

    #[test]
    fn any_name_stays_one_word(pieces in prop::collection::vec(piece(), 1..3)) {
        let name: String = pieces.iter().map(|piece| piece.trim_matches(' ')).collect();
        let arguments = Table(vec![(name.clone(), Value::Text(name.clone()))]);
        let binding = Binding { destination: name.clone(), to_exchange: false, source: name.clone(), key: name.clone(), arguments };
        let who = Some(Who::named(&name)).filter(|_| !name.is_empty());
        let statement = Statement { who, ..Statement::new(Action::Bind(binding)) };
        let again = parse_statement(&statement.to_string()).unwrap();
        prop_assert_eq!((again.who, again.action), (statement.who, statement.action));
    }
}
