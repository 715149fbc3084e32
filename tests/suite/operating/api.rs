//! The management API, held against RabbitMQ's.

use std::process::Command;

use serde_json::{Value, json};
use warren::engine::QueueSpec;
use warren::server::{Options, Server};

use super::{Consumer, Http, Served, python, rabbitmq};

/// The status that RabbitMQ gives, and the request.
const TOUR: &str = r#"
201 PUT /api/vhosts/tour
204 PUT /api/vhosts/tour {"description":"d","tags":"a,b"}
200 GET /api/vhosts/tour?columns=name,description,tags,metadata
200 GET /api/vhosts/tour/permissions
404 GET /api/vhosts/none
404 DELETE /api/vhosts/none
400 PUT /api/users/tour {"password":"p"}
400 PUT /api/users/tour {"password":"p","password_hash":"","tags":""}
400 PUT /api/users/tour {"password_hash":"!!","tags":""}
201 PUT /api/users/tour {"password":"p","tags":"management"}
204 PUT /api/users/tour {"tags":["monitoring"]}
200 GET /api/users/tour
200 GET /api/whoami
201 PUT /api/permissions/tour/tour {"configure":"a","write":"","read":".*"}
400 PUT /api/permissions/none/tour {"configure":"","write":"","read":""}
400 PUT /api/permissions/tour/tour {"configure":"(","write":"","read":""}
400 PUT /api/permissions/tour/tour {"read":""}
200 GET /api/users/tour/permissions
204 DELETE /api/permissions/tour/tour
404 GET /api/permissions/tour/tour
204 POST /api/users/bulk-delete {"users":["tour","none"]}
404 GET /api/users/tour/permissions
201 PUT /api/exchanges/tour/x {"type":"topic","durable":"true"}
204 PUT /api/exchanges/tour/x {"type":"topic","durable":true}
400 PUT /api/exchanges/tour/x {"type":"fanout","durable":true}
400 PUT /api/exchanges/tour/y {"type":"odd"}
401 PUT /api/exchanges/tour/amq.y {"type":"topic"}
404 PUT /api/exchanges/none/x {"type":"topic"}
200 GET /api/exchanges/tour/x
200 GET /api/exchanges/tour/amq.default
200 GET /api/exchanges/tour/?sort=name&sort_reverse=true
401 DELETE /api/exchanges/tour/amq.topic
404 DELETE /api/exchanges/tour/none
201 PUT /api/queues/tour/q
204 PUT /api/queues/tour/q {"durable":false,"arguments":[]}
400 PUT /api/queues/tour/q {"durable":true}
400 PUT /api/queues/tour/r {
400 PUT /api/queues/tour/r {"durable":3}
400 PUT /api/queues/tour/r {"arguments":{"x-message-ttl":-1}}
201 PUT /api/queues/tour/%E9%98%9F%2F1 {"durable":true,"arguments":{"x-message-ttl":9}}
200 GET /api/queues/tour?columns=name,durable,type,arguments
200 GET /api/queues/tour?page=2&page_size=1&columns=name
200 GET /api/queues/tour?page=1&name=Q&columns=name
200 GET /api/queues/tour?page=1&name=%5Ez&use_regex=true
400 GET /api/queues/tour?page=9
400 GET /api/queues/tour?page=1&page_size=501
404 GET /api/queues/none
405 POST /api/queues/tour/q {}
201 POST /api/bindings/tour/e/x/q/q {"routing_key":"a.# b_~/"}
201 POST /api/bindings/tour/e/x/q/q {}
201 POST /api/bindings/tour/e/x/e/amq.topic {"routing_key":"k"}
404 POST /api/bindings/tour/e/x/q/none {}
401 POST /api/bindings/tour/e/amq.default/q/q {}
200 GET /api/queues/tour/q/bindings
200 GET /api/exchanges/tour/amq.topic/bindings/destination
200 GET /api/bindings/tour/e/x/q/q/~
204 DELETE /api/bindings/tour/e/x/q/q/a.%2523%2Bb_%257E%252F
404 DELETE /api/bindings/tour/e/x/q/q/none
200 GET /api/bindings/tour/e/x/q/q
400 DELETE /api/exchanges/tour/x?if-unused=true
200 POST /api/exchanges/tour//publish {"routing_key":"q","payload":"hello","payload_encoding":"string","properties":{}}
200 POST /api/exchanges/tour/x/publish {"routing_key":"","payload":"/w==","payload_encoding":"base64","properties":{"timestamp":5,"type":"t","headers":{"a":[1,{"b":true}]}}}
200 POST /api/exchanges/tour/x/publish {"routing_key":"no","payload":"","payload_encoding":"string","properties":{}}
404 POST /api/exchanges/tour/none/publish {"routing_key":"","payload":"","payload_encoding":"string","properties":{}}
400 POST /api/exchanges/tour/x/publish {"routing_key":"","payload":"","payload_encoding":"string","properties":{"user_id":"other"}}
400 POST /api/exchanges/tour/x/publish {"payload":""}
200 POST /api/queues/tour/q/get {"count":5,"ackmode":"ack_requeue_true","encoding":"auto"}
200 POST /api/queues/tour/q/get {"count":"1","ackmode":"ack_requeue_false","encoding":"base64","truncate":2}
400 POST /api/queues/tour/q/get {"count":1,"ackmode":"odd","encoding":"auto"}
404 POST /api/queues/tour/none/get {"count":1,"ackmode":"ack_requeue_true","encoding":"auto"}
400 DELETE /api/queues/tour/q?if-empty=true
204 DELETE /api/queues/tour/q/contents
204 DELETE /api/queues/tour/q?if-empty=true
404 DELETE /api/queues/tour/q
201 PUT /api/policies/tour/p {"pattern":"q","definition":{"max-length":50}}
400 PUT /api/policies/tour/p {"pattern":"q","definition":{"odd":5}}
400 PUT /api/policies/tour/p {"pattern":"q"}
200 GET /api/policies/tour
204 DELETE /api/policies/tour/p
404 GET /api/policies/tour/p
200 GET /api/aliveness-test/tour
200 GET /api/health/checks/alarms
503 GET /api/health/checks/port-listener/1
404 POST /api/definitions/none {}
404 GET /api/nothing
204 DELETE /api/vhosts/tour
"#;

/// The answers to the requests that succeed.
fn tour(http: &Http) -> Vec<(&'static str, Value)> {
    let steps = TOUR.lines().filter_map(|step| step.split_once(' '));
    let answers = steps.filter_map(|(expected, line)| {
        let (status, text) = http.text(line);
        assert_eq!(status.to_string(), expected, "{line}: {text}");
        (status == 200).then(|| (line, serde_json::from_str(&text).unwrap()))
    });
    answers.collect()
}

#[test]
fn statuses_are_those_of_the_reference() {
    tour(&Served::start(&[]).http);
}

#[test]
#[ignore = "needs RabbitMQ"]
fn answers_are_those_of_rabbitmq() {
    let (ours, theirs) = (tour(&Served::start(&[]).http), tour(&rabbitmq().1));
    for (ours, (line, mut theirs)) in ours.into_iter().zip(theirs) {
        let forget = |it: &mut Value| {
            drop(
                it.as_object_mut()
                    .unwrap()
                    .remove("user_who_performed_action"),
            )
        };
        match &mut theirs {
            Value::Array(items) => items.iter_mut().for_each(forget),
            item => forget(item),
        }
        assert_eq!(ours, (line, theirs));
    }
}

fn refusals(amqp: &str, http: &Http) -> String {
    http.ok("PUT /api/vhosts/narrow");
    http.ok(r#"PUT /api/users/narrow {"password":"p","tags":""}"#);
    http.ok(r#"PUT /api/permissions/narrow/narrow {"configure":"^c","write":"^w","read":"^c?r"}"#);
    for name in ["c", "w", "r", "n"] {
        http.ok(&format!("PUT /api/queues/narrow/{name}"));
        http.ok(&format!("PUT /api/exchanges/narrow/{name} {{}}"));
    }
    let printed = python(&["refusals", &(amqp.replace("//", "//narrow:p@") + "/narrow")]);
    http.ok("DELETE /api/vhosts/narrow");
    http.ok("DELETE /api/users/narrow");
    printed
}

const ALLOWED: &str = "\
queue: c
passive queue: c w r n
exchange: c
passive exchange: c w r n
dead letters: w
alternate: w
bind from: r
bind to: w
unbind: w
bind exchange: w
publish: w
publish by default:
get: r
consume: r
purge: r
delete queue: c
delete exchange: c
";

#[test]
fn each_method_takes_its_permission() {
    let served = Served::start(&[]);
    assert_eq!(refusals(&served.url("amqp://"), &served.http), ALLOWED);
}

#[test]
#[ignore = "needs RabbitMQ"]
fn each_method_takes_the_same_permission_in_rabbitmq() {
    let (amqp, http) = rabbitmq();
    assert_eq!(refusals(&amqp, &http), ALLOWED);
}

#[test]
fn amqpstorm_manages_it() {
    let served = Served::start(&[]);
    python(&["amqpstorm", &served.http.url, &served.url("amqp://")]);
}

#[test]
#[ignore = "needs RabbitMQ"]
fn rabbitmqadmin_manages_it() {
    let served = Served::start(&[]);
    let (script, file) = (
        served.folder.path().join("admin.py"),
        served.folder.path().join("file"),
    );
    std::fs::write(&script, rabbitmq().1.text("GET /cli/rabbitmqadmin").1).unwrap();
    let admin = |line: &str| {
        let port = served.http.url.rsplit(':').next().unwrap();
        let mut command = Command::new("python3");
        command
            .arg(&script)
            .args(["-H", "127.0.0.1", "-P", port, "-f", "tsv"]);
        let output = command.args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for line in [
        "declare vhost name=v",
        "declare user name=u password=p tags=management",
        "declare permission vhost=v user=u configure=.* write=.* read=.*",
        "declare exchange name=x type=topic",
        "declare queue name=q queue_type=quorum",
        "declare binding source=x destination=q routing_key=a.b",
        r#"declare policy name=p pattern=q definition={"max-length":9}"#,
        "publish exchange=x routing_key=a.b payload=hello",
        &format!("export {}", file.display()),
    ] {
        admin(line);
    }
    assert_eq!(
        admin("list queues name messages type policy"),
        "name\tmessages\ttype\tpolicy\nq\t1\tquorum\tp\n"
    );
    assert!(admin("get queue=q").contains("hello"));
    assert!(admin("show overview").contains("4.2.5"));
    let kinds = "connections channels consumers exchanges bindings users vhosts permissions nodes parameters policies operator_policies vhost_limits";
    kinds
        .split(' ')
        .for_each(|kind| drop(admin(&format!("list {kind}"))));
    admin("purge queue name=q");
    admin("delete binding source=x destination_type=queue destination=q properties_key=a.b");
    admin("delete queue name=q");
    admin(&format!("import {}", file.display()));
    assert!(admin("list bindings").contains("x\tq\ta.b"));
}

#[test]
fn a_queue_shows_its_consumers_and_its_metrics() {
    let served = Served::start(&[]);
    let (http, amqp) = (&served.http, served.url("amqp://"));
    python(&["fill", &amqp, "a\"b", "3"]);
    let _consumer = Consumer::start(&amqp, "%2F", "a\"b");
    let queue = http.ok("GET /api/queues/%2F/a%22b");
    assert_eq!(queue["messages_unacknowledged"], 3);
    assert_eq!(queue["message_stats"]["deliver"], 3);
    assert_eq!(queue["consumer_details"], http.ok("GET /api/consumers"));
    assert_eq!(queue["consumer_details"][0]["consumer_tag"], "tag");
    assert_eq!(
        http.ok("GET /api/queues/%2F/a%22b?columns=message,consumers,consumer_details.queue.vhost"),
        json!({"consumers": 1, "consumer_details": [{"queue": {"vhost": "/"}}]})
    );
    let metrics = http.text("GET /metrics").1 + &http.text("GET /metrics/per-object").1;
    for line in [
        "rabbitmq_connections 1",
        "rabbitmq_queue_messages_unacked 3",
        "rabbitmq_global_messages_received_total{protocol=\"amqp091\"} 3",
        r#"rabbitmq_queue_messages{vhost="/",queue="a\"b"} 3"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line}: {metrics}");
    }
}

#[test]
fn what_was_answered_survives_a_crash() {
    let mut served = Served::start(&[]);
    served.http.ok(r#"PUT /api/queues/%2F/q {"durable":true}"#);
    let publish = r#"POST /api/exchanges/%2F/amq.default/publish {"routing_key":"q","payload":"kept","payload_encoding":"string","properties":{"delivery_mode":2}}"#;
    served.http.ok(publish);
    served.crash_and_restart(&[]);
    let get =
        r#"POST /api/queues/%2F/q/get {"count":9,"ackmode":"ack_requeue_false","encoding":"auto"}"#;
    assert_eq!(served.http.ok(get)[0]["payload"], "kept");
    served.crash_and_restart(&["--disk-free-limit", "1000TB"]);
    assert_eq!(served.http.status(publish), 503);
    assert_eq!(served.http.status("GET /api/health/checks/alarms"), 503);
}

#[test]
fn a_get_gives_all_that_it_took_whatever_the_query() {
    let served = Served::start(&[]);
    python(&["fill", &served.url("amqp://"), "q", "3"]);
    let get = r#"POST /api/queues/%2F/q/get?page=2&page_size=1 {"count":9,"ackmode":"ack_requeue_false","encoding":"auto"}"#;
    assert_eq!(served.http.ok(get).as_array().unwrap().len(), 3);
}

#[test]
fn a_held_dead_letter_is_in_every_sum() {
    let served = Served::start(&[]);
    let arguments = json!({"x-queue-type": "quorum", "x-overflow": "reject-publish",
        "x-dead-letter-exchange": "missing", "x-dead-letter-strategy": "at-least-once"});
    let http = &served.http;
    http.ok(&format!(
        "PUT /api/queues/%2F/q {}",
        json!({"durable": true, "arguments": arguments})
    ));
    http.ok(r#"POST /api/exchanges/%2F//publish {"routing_key":"q","payload":"","payload_encoding":"string"}"#);
    http.ok(r#"POST /api/queues/%2F/q/get {"count":1,"ackmode":"reject_requeue_false","encoding":"auto"}"#);
    let overview = http.ok("GET /api/overview")["queue_totals"].take();
    for sums in [
        http.ok("GET /api/queues/%2F/q"),
        http.ok("GET /api/vhosts/%2F"),
        overview,
    ] {
        assert!(
            sums["messages"] == 1 && sums["messages_ready"] == 0,
            "{sums}"
        );
    }
}

#[test]
fn only_the_payload_of_a_publish_may_be_large() {
    let served = Served::start(&[]);
    let (text, list) = (json!("x".repeat(2 << 20)), json!(vec![0; 1 << 20]));
    let statuses = [(&text, &json!(1)), (&json!(""), &list), (&list, &json!(1))].map(|(payload, other)| {
        let body = json!({"routing_key": "", "payload": payload, "payload_encoding": "string", "other": other});
        served.http.status(&format!("POST /api/exchanges/%2F/amq.fanout/publish {body}"))
    });
    assert_eq!(statuses, [200, 413, 413]);
}

#[test]
fn a_wide_publish_is_answered_once_it_is_safe_in_every_queue() {
    let mut served = Served::start(&[]);
    let names = || (0..8200).map(|number| number.to_string());
    let bind = |name| json!({"source": "amq.fanout", "destination": name, "destination_type": "queue", "routing_key": ""});
    let file = json!({
        "queues": Vec::from_iter(names().map(|name| json!({"name": name, "durable": true}))),
        "bindings": Vec::from_iter(names().map(bind)),
    });
    served.http.ok(&format!("POST /api/definitions/%2F {file}"));
    let body = json!({"routing_key": "", "payload": "", "payload_encoding": "string", "properties": {"delivery_mode": 2}});
    let publish = format!("POST /api/exchanges/%2F/amq.fanout/publish {body}");
    assert_eq!(served.http.ok(&publish), json!({"routed": true}));
    served.crash_and_restart(&[]);
    assert_eq!(
        served.http.ok("GET /api/overview")["queue_totals"]["messages"],
        8200
    );

    let policy =
        json!({"pattern": "^8199$", "definition": {"max-length": 1, "overflow": "reject-publish"}});
    served
        .http
        .ok(&format!("PUT /api/policies/%2F/full {policy}"));
    let (status, text) = served.http.text(&publish);
    assert!(status == 400 && text.contains("queue limits"), "{text}");
}

#[test]
fn an_import_is_all_or_nothing_unless_told_to_skip() {
    let served = Served::start(&[]);
    let file = r#"{"queues":[{"name":"q"},{"name":"s","durable":true,"arguments":{"x-queue-type":"stream"}}]}"#;
    let (status, text) = served
        .http
        .text(&format!("POST /api/definitions/%2F {file}"));
    assert!(status == 400 && text.contains("stream"), "{text}");
    assert_eq!(served.http.ok("GET /api/queues"), json!([]));
    let report = served.http.ok(&format!(
        "POST /api/definitions/%2F?skip-unsupported=true {file}"
    ));
    assert!(
        report["not_imported"][0]
            .as_str()
            .unwrap()
            .starts_with("queue s"),
        "{report}"
    );
    assert_eq!(
        served.http.ok("GET /api/queues?columns=name"),
        json!([{"name": "q"}])
    );
}

#[test]
fn an_import_that_a_client_contradicts_says_how_far_it_got() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(Options::new(folder.path())).unwrap();
    // Between two slices, once the import has begun.
    server.handle().submit(|broker, now| {
        broker.administer(now, |engine| {
            let spec = QueueSpec {
                vhost: "v".into(),
                name: "q4998".into(),
                auto_delete: true,
                ..QueueSpec::default()
            };
            engine
                .operator("v")
                .is_ok_and(|actor| engine.declare_queue(&actor, spec).is_ok())
        })
    });
    let http = Http::new(&format!("http://{}", server.http_address().unwrap()));
    let queues: Vec<_> = (0..5000)
        .map(|n| json!({"vhost": "v", "name": format!("q{n}")}))
        .collect();
    let file = json!({"vhosts": [{"name": "v"}], "queues": queues});
    let (status, text) = http.text(&format!("POST /api/definitions {file}"));
    // The vhost and its maker's permissions come first.
    let is_exact = text.contains("stopped at queue 'q4998'") && text.contains("The 5000 of 5002");
    assert!(status == 409 && is_exact, "{text}");
    let statuses = ["q4997", "q4999"].map(|name| http.status(&format!("GET /api/queues/v/{name}")));
    assert_eq!(statuses, [200, 404]);
}

#[test]
fn an_importer_may_use_the_vhosts_that_the_file_makes() {
    let served = Served::start(&[]);
    served.ctl("add_vhost old");
    served
        .http
        .ok(r#"POST /api/definitions {"vhosts":[{"name":"old"},{"name":"new"}]}"#);
    let statuses =
        ["old", "new"].map(|vhost| served.http.status(&format!("PUT /api/queues/{vhost}/q")));
    assert_eq!(statuses, [401, 201]);
}

#[test]
fn a_listing_of_many_slices_misses_nothing() {
    let served = Served::start(&[]);
    let queues: Vec<_> = (0..50).map(|n| json!({"name": format!("q{n}")})).collect();
    let binding = |n: usize| {
        json!({"source": if n < 4000 { "amq.topic" } else { "amq.direct" }, "destination": format!("q{}", n % 50),
               "destination_type": "queue", "routing_key": n.to_string()})
    };
    let file = json!({"queues": queues, "bindings": (0..5000).map(binding).collect::<Vec<_>>()});
    served.http.ok(&format!("POST /api/definitions/%2F {file}"));
    let count =
        |path: &str| served.http.ok(&format!("GET /api/{path}?page=1"))["total_count"].clone();
    assert_eq!(count("bindings"), 5050);
    assert_eq!(count("queues/%2F/q7/bindings"), 101);
    assert_eq!(count("exchanges/%2F/amq.direct/bindings/source"), 1000);
}
