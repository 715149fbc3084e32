use super::*;
use crate::scenario::parse;

fn warnings(text: &str) -> Vec<String> {
    let line = |it: Warning| format!("{}: {}", it.line.unwrap_or(0), it.message);
    of_scenario(&parse(text).unwrap())
        .into_iter()
        .map(line)
        .collect()
}

/// Each line that ends in `// ! TEXT` must get one warning that holds TEXT, and no other line any.
#[track_caller]
fn check(text: &str) {
    let found = warnings(text);
    let lines = text.lines().enumerate();
    let expected: Vec<_> = lines
        .filter_map(|(index, line)| Some((index + 1, line.split_once("// ! ")?.1)))
        .collect();
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (warning, (line, part)) in found.iter().zip(expected) {
        assert!(
            warning.starts_with(&format!("{line}: ")) && warning.contains(part),
            "{warning}"
        );
    }
}

#[test]
fn arguments_one_slip_from_real_ones() {
    check(
        "queue a x-expire=1s // ! Queue a has the argument x-expire, which the broker ignores. Did you mean x-expires?
        queue b x-message-tt=1s // ! x-message-ttl?
        queue c x-dead-letter-routingkey=k // ! x-dead-letter-routing-key?
        queue d message_ttl=1s // ! x-message-ttl?
        queue e X-Max-Length=1 // ! x-max-length?
        queue f x-expires=1s x-queue-mode=lazy x-queue-version=2 x-max-length-bytes=1 x-team=shop owner=me
        exchange x fanout x-alternate-exchange=amq.fanout // ! Did you mean alternate-exchange?
        bind a to amq.headers x-matches=any a=1 // ! x-match?
        bind b to amq.headers x-match=any batch=1
        consumer w on a x-prioirty=1 // ! x-priority?",
    );
}

#[test]
fn wildcards_that_are_not() {
    check(
        "queue q
        bind q to amq.direct logs.* // ! a direct exchange compares whole keys
        bind q to amq.topic a# // ! takes \"a#\" literally
        bind q to amq.topic \"* .stock\" // ! takes \"* \" literally",
    );
}

#[test]
fn routes_that_lead_nowhere() {
    check(
        "queue a x-dead-letter-exchange=nowhere // ! the exchange nowhere, which does not exist
        queue b x-dead-letter-exchange=later
        queue c x-dead-letter-exchange=\"\" x-dead-letter-routing-key=d // ! reaches no queue
        queue e x-dead-letter-exchange=amq.headers x-dead-letter-routing-key=d
        exchange later direct alternate-exchange=none // ! alternate exchange none
        policy p ^by dead-letter-exchange=gone
        queue by-policy // ! the exchange gone
        vhost other
        queue b x-dead-letter-exchange=later // ! Queue b in vhost other",
    );
}

#[test]
fn a_cycle_is_one_in_which_no_consumer_rejects() {
    check(
        "queue a x-message-ttl=1s x-dead-letter-exchange=\"\" x-dead-letter-routing-key=b // ! a → b → a
        queue b x-max-length=1 x-dead-letter-exchange=\"\" x-dead-letter-routing-key=a
        queue own-key x-message-ttl=1s x-dead-letter-exchange=amq.topic // ! own-key → own-key
        bind own-key to amq.topic jobs.*
        queue work x-dead-letter-exchange=\"\" x-dead-letter-routing-key=retry
        queue retry x-message-ttl=1s x-dead-letter-exchange=\"\" x-dead-letter-routing-key=work
        queue delay x-message-ttl=1s x-dead-letter-exchange=amq.direct x-dead-letter-routing-key=now
        bind delay to amq.direct later
        bind work to amq.direct now
        queue back x-message-ttl=1s x-dead-letter-exchange=\"\"
        bind back to amq.fanout",
    );
}

#[test]
fn redundant_bindings() {
    check(
        "queue q
        queue r
        bind q to amq.topic lazy.pink.* // ! \"lazy.#\" matches everything
        bind q to amq.topic lazy.#
        bind q to amq.topic lazy.#.# // ! redundant
        bind q to amq.topic *.*.rabbit
        bind r to amq.topic lazy.cat
        bind r to amq.topic a.*
        bind r to amq.topic *.#.b
        bind r to amq.topic c.#.b // ! redundant
        bind q to amq.fanout a
        bind q to amq.fanout b // ! ignores keys
        bind q to amq.direct a
        bind q to amq.direct a
        bind q to amq.direct b
        bind q to amq.headers format=pdf
        bind q to amq.headers more format=pdf size=3 // ! redundant
        bind q to amq.headers any x-match=any format=zip size=3",
    );
}

#[test]
fn a_persistent_message_in_a_transient_queue() {
    check(
        "queue kept durable
        queue lost
        exchange x topic alternate-exchange=amq.fanout
        bind kept to x a.#
        bind lost to amq.fanout
        publish x a.b persistent
        publish x other
        publish x other persistent // ! goes to queue lost, which is not durable
        publish x other persistent
        queue copied
        publish \"\" kept persistent headers={CC=[copied]} // ! goes to queue copied",
    );
}

#[test]
fn a_line_that_will_be_refused_unless_that_is_expected() {
    check(
        "bind q to amq.topic a // ! queue q is not declared
        queue q
        queue q durable // ! inequivalent arg 'durable'
        queue q auto-delete
        expect refused 406
        delete queue q
        queue q durable
        queue idle x-expires=1s
        queue transient
        wait 2s
        queue idle
        restart
        queue transient durable",
    );
}

#[test]
fn what_the_broker_takes_gets_no_warning_and_a_missing_vhost_does() {
    check(
        "queue \"\"
        queue amq.gen-x server-named
        queue amq.gen-x server-named durable
        bind amq.gen-x to amq.topic k
        queue mine exclusive
        queue mine exclusive durable
        queue mine exclusive x-max-length=-1 // ! invalid arg
        bind mine to amq.topic k
        in nowhere queue q // ! vhost nowhere is not declared",
    );
}

#[test]
fn a_thousand_patterns_on_one_queue_are_all_checked() {
    let bindings: String = (0..1000)
        .map(|n| format!("bind q to amq.topic orders.{n}.#\n"))
        .collect();
    check(&format!(
        "queue q\n{bindings}bind q to amq.topic orders.7.eu // ! redundant"
    ));
}

#[test]
fn a_topology_built_to_be_slow_is_given_up_on() {
    let bind = |n| {
        format!(
            "bind q to amq.topic #.a{}.{n}.#\nbind q to amq.topic #.a{}.{n}\n",
            ".*".repeat(30),
            ".*".repeat(30)
        )
    };
    let text = format!("queue q\n{}", (0..300).map(bind).collect::<String>());
    assert_eq!(
        warnings(&text).last().unwrap(),
        "0: This topology is too intricate to check completely."
    );
}
