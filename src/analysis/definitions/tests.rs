use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::broker::{Broker, Config};
use crate::engine::{HashAlgorithm, Now, Refusal};
use crate::scenario::parse;
use crate::store::SimDisk;

const SHOP: &str = r#"{
  "rabbit_version": "3.12.1",
  "users": [{"name": "ann", "password": "hunter2", "tags": "management, policymaker"}],
  "vhosts": [{"name": "商店", "limits": [], "metadata": {"description": "The shop", "tags": ["eu"]}}],
  "permissions": [{"user": "ann", "vhost": "商店", "configure": "", "write": ".*", "read": ".*"}],
  "policies": [{"vhost": "商店", "name": "short", "pattern": "^(?!amq\\.)", "apply-to": "queues", "definition": {"max-length": 9}}],
  "exchanges": [{"vhost": "商店", "name": "orders", "type": "topic", "durable": true, "arguments": []}],
  "queues": [{"vhost": "商店", "name": "new orders", "durable": false, "arguments": {"x-message-ttl": 1500}}],
  "bindings": [{"vhost": "商店", "source": "orders", "destination": "new orders", "destination_type": "queue", "routing_key": "eu.#"}]
}"#;

fn plain(text: &str) -> Report {
    read(text, &Target::default())
}

fn causes(text: &str) -> Vec<String> {
    plain(text)
        .accept(false)
        .unwrap_err()
        .causes
        .iter()
        .map(Finding::to_string)
        .collect()
}

#[test]
fn what_is_written_reads_back_the_same() {
    let report = plain(SHOP);
    assert_eq!(report.findings, []);
    assert!(report.definitions.users[0].accepts("hunter2"));
    assert_eq!(
        report.definitions.users[0].tags,
        ["management", "policymaker"]
    );
    assert_eq!(plain(&write(&report.definitions, None)), report);
}

#[test]
fn a_scenario_holds_the_topology_and_no_user() {
    let definitions = plain(SHOP).definitions;
    let text = to_scenario(&definitions, &[]);
    assert_eq!(
        text,
        "vhost 商店\n\npolicy short \"^(?!amq\\\\.)\" apply-to=queues max-length=9\n\nexchange orders topic durable\n\n\
         queue \"new orders\" x-message-ttl=1.5s\n\nbind \"new orders\" to orders eu.#\n"
    );
    let back = from_scenario(&parse(&text).unwrap());
    assert_eq!(
        write(&back, Some("商店")),
        write(&definitions, Some("商店"))
    );
}

#[test]
fn a_scenario_exports_what_stands_at_its_end() {
    let text = "user ann password=secret\nqueue a\nqueue b\nqueue mine exclusive\nqueue reply server-named\n\
                bind a to amq.topic old\nbind mine to amq.topic k\nbind reply to amq.topic k\nbind b to amq.topic k\n\
                unbind b from amq.topic k\ndelete queue a\nqueue a durable\nbind a to amq.topic new\n";
    let exported = plain(&write(&from_scenario(&parse(text).unwrap()), None))
        .accept(false)
        .unwrap();
    assert_eq!(exported.definitions.users, []);
    assert_eq!(
        to_scenario(&exported.definitions, &[]),
        "queue b\nqueue a durable\n\nbind a to amq.topic new\n"
    );
}

#[test]
fn a_vhost_that_is_made_again_starts_empty() {
    let text = "vhost v\nqueue old\npolicy p old max-length=1\nbind exchange amq.topic to amq.fanout\n\
                delete vhost v\nvhost v\nqueue new\nqueue \"\"\n";
    let exported = from_scenario(&parse(text).unwrap());
    assert_eq!(exported.vhosts.len(), 2);
    assert_eq!(to_scenario(&exported, &[]), "vhost v\n\nqueue new\n");
}

#[test]
fn a_vhost_s_default_queue_type_applies_where_it_can() {
    let file = r#"{"vhosts": [{"name": "/", "default_queue_type": "quorum"}],
                   "queues": [{"name": "a"}, {"name": "b", "durable": false}]}"#;
    assert_eq!(
        to_scenario(&plain(file).definitions, &[]),
        "queue a durable x-queue-type=quorum\nqueue b\n"
    );
}

#[test]
fn a_file_of_too_many_parts_is_refused_and_findings_are_counted_past_their_limit() {
    let queues = |entry: &str, count: usize| {
        format!(
            "{{\"queues\": [{}{entry}]}}",
            format!("{entry},").repeat(count - 1)
        )
    };
    assert_eq!(
        causes(&queues("0", MAX_VALUES)),
        ["the file: it holds more than 3000000 values"]
    );
    assert_eq!(
        causes(&queues("0", MAX_ENTRIES + 1)),
        ["the file: its lists have more than 400000 entries"]
    );
    let nameless = causes(&queues("{}", MAX_FINDINGS + 7));
    assert_eq!(
        nameless[MAX_FINDINGS..],
        ["the file: 7 further parts of it cannot be made"]
    );
}

#[test]
fn an_argument_named_like_an_option_does_not_become_that_option() {
    let file = r#"{"queues": [{"name": "q", "durable": false, "arguments": {"durable": true, "x-expires": 5}}]}"#;
    assert_eq!(
        to_scenario(&plain(file).definitions, &[]),
        "// Without the arguments durable=true, which the broker ignores.\nqueue q x-expires=5ms\n"
    );
}

#[test]
fn a_hand_typed_file_gets_rabbitmq_s_defaults() {
    let report = plain(
        r#"{"Queues": [{"name": "jobs", "autoDelete": "False"}], "exchanges": [{"name": "x", "type": "Topic"}],
            "queues": [{"name": 7}], "bindings": [{"source": "x", "destination": "jobs", "routingKey": "a"}]}"#,
    );
    assert_eq!(report.findings, []);
    let text = to_scenario(&report.definitions, &[]);
    assert_eq!(
        text,
        "exchange x topic durable\n\nqueue jobs durable\nqueue 7 durable\n\nbind jobs to x a\n"
    );
}

#[test]
fn a_file_saved_on_windows_gives_the_clean_file_s_result() {
    assert_eq!(
        plain(&format!("\u{feff}{}", SHOP.replace('\n', " \r\n\t"))),
        plain(SHOP)
    );
}

#[test]
fn json_under_a_comment_is_not_taken_for_a_scenario() {
    assert!(looks_like("// exported today\n```json\n {}"));
    assert!(!looks_like("// {\nqueue q a={b=1}"));
}

const UNSUPPORTED: &str = r#"{
  "users": [{"name": "ann", "password_hash": "c2VjcmV0"}],
  "vhosts": [{"name": "/", "limits": {"max-queues": 5}}],
  "global_parameters": [{"name": "cluster_name", "value": "rabbit@one"}],
  "parameters": [{"component": "shovel", "name": "move", "value": {"src-uri": "amqp://ann:hunter2@host"}}],
  "policies": [{"name": "ha", "pattern": "", "definition": {"ha-mode": "all"}}],
  "exchanges": [{"name": "later", "type": "x-delayed-message"}],
  "queues": [{"name": "jobs"}, {"name": "log", "arguments": {"x-queue-type": "stream"}}, {"name": "q", "vhost": "typo"}, {}],
  "bindings": [{"source": "later", "destination": "jobs"}, {"source": "amq.topic", "destination": "ghost"}],
  "exchnges": [{"name": "x"}]
}"#;

#[test]
fn a_refusal_names_every_cause() {
    let causes = causes(UNSUPPORTED);
    let expected = [
        ("vhost /", "max-queues"),
        ("user ann", "wrong length"),
        ("parameter move", "shovel"),
        ("policy ha", "ha-mode"),
        ("exchange later", "x-delayed-message"),
        ("queue log", "stream"),
        ("queue q in vhost typo", "vhost typo is not declared"),
        ("entry 4 of \"queues\"", "no \"name\""),
        ("binding of jobs to later", "needs exchange later"),
        (
            "binding of ghost to amq.topic",
            "queue ghost is not declared",
        ),
        ("the file", "Did you mean \"exchanges\"?"),
    ];
    assert_eq!(causes.len(), expected.len(), "{causes:#?}");
    for (cause, (subject, reason)) in causes.iter().zip(expected) {
        assert!(
            cause.starts_with(subject) && cause.contains(reason),
            "{cause}"
        );
    }
}

#[test]
fn skipping_loads_the_rest_and_a_scenario_marks_the_gaps_but_no_user() {
    let Report {
        definitions,
        findings,
    } = plain(UNSUPPORTED).accept(true).unwrap();
    assert_eq!(findings.len(), 12);
    let text = to_scenario(&definitions, &findings);
    assert!(
        text.ends_with("\n\nqueue jobs durable\n") && text.contains("// Left out: queue log: "),
        "{text}"
    );
    assert!(!text.contains(" ann"), "{text}");
    assert!(!text.contains("hunter2"));
}

#[test]
fn slips_of_syntax_are_named_with_their_line_and_never_skipped() {
    let stray = "{\"queues\": [\n  {\"name\": \"a\",},\n\n]}";
    assert_eq!(
        causes(stray),
        [
            "line 2: a stray comma before the } on line 2. JSON allows none there",
            "line 2: a stray comma before the ] on line 4. JSON allows none there",
        ]
    );
    assert_eq!(plain(stray).definitions.queues.len(), 1);
    assert!(!plain(stray).accept(true).unwrap_err().can_skip);
    for (text, cause) in [
        (
            "{\n\"队列\": “a”}",
            "line 2: not JSON at column 7: a curly quote",
        ),
        (
            "{'queues': []}",
            "line 1: not JSON at column 2: a single quote",
        ),
        ("{\n // mine\n}", "line 2: not JSON at column 2: a comment"),
        (
            "{\"queues\": [",
            "line 1: not JSON at column 12: the file ends",
        ),
        ("", "line 1: not JSON at column 1: the file is empty"),
        ("{\0}\0", "line 1: not JSON at column 2: a zero byte"),
        ("[]", "the file: it should be one object"),
        (
            "{\"name\": \"my-package\"}",
            "the file: it has none of the lists",
        ),
        (
            &"[".repeat(100_000),
            "line 1: not JSON at column 128: recursion limit",
        ),
    ] {
        assert!(causes(text)[0].starts_with(cause), "{:?}", causes(text));
    }
}

#[test]
fn a_number_in_quotes_is_named_as_the_cause() {
    let causes = causes(&SHOP.replace("1500", "\"1500\"").replace(": 9", ": \"9\""));
    assert!(
        causes[0].ends_with("for \"max-length\" without quotes"),
        "{causes:?}"
    );
    assert!(
        causes[1].ends_with("for \"x-message-ttl\" without quotes"),
        "{causes:?}"
    );
}

#[test]
fn a_file_is_checked_against_what_the_broker_has() {
    let existing = plain(SHOP).definitions;
    let target = Target {
        existing: Some(&existing),
        ..Target::default()
    };
    let again = read(SHOP, &target).accept(false).unwrap().definitions;
    assert_eq!((again.queues.len(), again.exchanges.len()), (0, 0));
    let changed = read(&SHOP.replace("1500", "2000"), &target)
        .accept(false)
        .unwrap_err();
    assert!(
        changed.causes[0]
            .reason
            .contains("inequivalent arg 'x-message-ttl'"),
        "{changed}"
    );
    let binding =
        r#"{"bindings": [{"vhost": "商店", "source": "orders", "destination": "new orders"}]}"#;
    assert_eq!(
        read(binding, &target)
            .accept(false)
            .unwrap()
            .definitions
            .bindings
            .len(),
        1
    );
}

#[test]
fn a_password_changed_since_can_be_kept() {
    let existing = plain(&SHOP.replace("hunter2", "changed")).definitions;
    let user = |keep_passwords| {
        let target = Target {
            existing: Some(&existing),
            keep_passwords,
            ..Target::default()
        };
        read(SHOP, &target).definitions.users.remove(0)
    };
    assert!(user(true).accepts("changed") && user(false).accepts("hunter2"));
}

#[test]
fn an_import_into_one_vhost_reaches_nothing_outside_it() {
    let existing = plain(r#"{"vhosts": [{"name": "mine"}]}"#).definitions;
    let target = Target {
        existing: Some(&existing),
        vhost: Some("mine"),
        ..Target::default()
    };
    let it = read(SHOP, &target).accept(false).unwrap().definitions;
    assert_eq!(
        (it.users.len(), it.vhosts.len(), it.permissions.len()),
        (0, 0, 0)
    );
    assert_eq!(
        [
            &it.queues[0].vhost,
            &it.policies[0].vhost,
            &it.bindings[0].vhost
        ],
        ["mine"; 3]
    );
}

#[test]
fn an_old_hash_is_known_by_its_length() {
    let report =
        plain(r#"{"users": [{"name": "old", "password_hash": "c2FsdPnB5JaCPr1SNAZy3Byy2H8="}]}"#);
    let user = &report.definitions.users[0];
    assert!(user.algorithm == HashAlgorithm::Md5 && user.accepts("pass"));
}

const PIECES: [&str; 14] = [
    "", ",", "\"", "{", "]", "null", "[]", "{}", "\n", "é", "-1", "1e999", "\\n//", "amq.",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 400, ..Default::default() })]

    #[test]
    fn whatever_is_read_from_a_damaged_file_imports_and_draws(
        base in prop::sample::select(&[SHOP, UNSUPPORTED][..]),
        changes in prop::collection::vec((any::<prop::sample::Index>(), 0..6usize, prop::sample::select(&PIECES[..])), 1..3),
    ) {
        let mut text = base.to_owned();
        for (at, length, piece) in changes {
            let start = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), piece);
        }
        let Report { definitions, findings } = plain(&text);
        prop_assert_eq!(plain(&write(&definitions, None)).findings, []);
        prop_assert_eq!(imports(&definitions), Ok(()));
        let scenario = to_scenario(&definitions, &findings);
        prop_assert!(parse(&scenario).is_ok() && !scenario.contains("hunter2"), "{scenario}");
    }
}

fn imports(definitions: &Definitions) -> Result<(), Refusal> {
    let now = Now {
        monotonic: 0,
        wall: 0,
    };
    let mut broker = Broker::open(Config::default(), now, &mut SimDisk::default()).unwrap();
    broker.administer(now, |engine| engine.import(definitions.clone()))
}
