//! Past one machine: taking definitions and messages to RabbitMQ.

use serde_json::{Value, json};

use super::{Http, Served, python, rabbitmq};

/// What the export says of the vhost and the user called `moving`, in one order.
fn exported(http: &Http) -> Value {
    let file = http.ok("GET /api/definitions");
    let parts = [
        "vhosts",
        "users",
        "permissions",
        "policies",
        "exchanges",
        "queues",
        "bindings",
    ];
    let ours = |part| {
        let all = file[part].as_array().unwrap().iter();
        let mut items: Vec<_> = all
            .filter(|it| it["vhost"] == "moving" || it["name"] == "moving")
            .collect();
        items.sort_by_key(|it| it.to_string());
        (part, json!(items))
    };
    parts.into_iter().map(ours).collect()
}

#[test]
#[ignore = "needs RabbitMQ"]
fn an_export_goes_to_rabbitmq_and_back_unchanged() {
    let (first, rabbit, last) = (Served::start(&[]), rabbitmq().1, Served::start(&[]));
    first
        .http
        .ok(r#"PUT /api/vhosts/moving {"description":"搬家","tags":"a,b"}"#);
    first.ctl("add_user moving secret");
    first.ctl("set_user_tags moving management");
    first.ctl("set_permissions -p moving moving .* .* ^(?!amq)");
    let own = first.http.user("moving", "secret");
    first.http.ok(r#"PUT /api/policies/moving/p {"pattern":"^q","apply-to":"queues","priority":2,"definition":{"max-length":9}}"#);
    for line in [
        r#"PUT /api/exchanges/moving/x {"type":"topic","durable":true,"arguments":{"alternate-exchange":"h"}}"#,
        r#"PUT /api/exchanges/moving/h {"type":"headers","durable":true,"internal":true}"#,
        r#"PUT /api/queues/moving/plain {"durable":true}"#,
        r#"PUT /api/queues/moving/q {"durable":true,"arguments":{"x-message-ttl":5000000000,"x-dead-letter-exchange":"x"}}"#,
        r#"PUT /api/queues/moving/quorum {"durable":true,"arguments":{"x-queue-type":"quorum"}}"#,
        r#"POST /api/bindings/moving/e/x/q/q {"routing_key":"a.#"}"#,
        r#"POST /api/bindings/moving/e/x/e/h {"routing_key":"*"}"#,
        r#"POST /api/bindings/moving/e/h/q/quorum {"arguments":{"x-match":"any","n":1,"t":"文"}}"#,
    ] {
        own.ok(line);
    }
    let before = exported(&first.http);
    rabbit.ok(&format!(
        "POST /api/definitions {}",
        first.http.text("GET /api/definitions").1
    ));
    rabbit
        .user("moving", "secret")
        .ok("GET /api/queues/moving/quorum");
    let there = exported(&rabbit);
    rabbit.ok("DELETE /api/vhosts/moving");
    rabbit.ok("DELETE /api/users/moving");
    last.http.ok(&format!("POST /api/definitions {there}"));
    assert_eq!(exported(&last.http), before);
}

#[test]
#[ignore = "needs RabbitMQ, with its shovel plugin"]
fn the_shovel_of_rabbitmq_drains_a_queue_without_loss() {
    let (served, (amqp, rabbit)) = (Served::start(&[]), rabbitmq());
    let source = served.url("amqp://");
    python(&["fill", &source, "jobs", "5000"]);
    rabbit.ok("PUT /api/vhosts/shovelled");
    rabbit.ok(r#"PUT /api/queues/shovelled/jobs {"durable":true}"#);
    let shovel = json!({"value": {
        "src-uri": source, "src-queue": "jobs",
        "dest-uri": "amqp:///shovelled", "dest-queue": "jobs", "ack-mode": "on-confirm",
    }});
    rabbit.ok(&format!(
        "PUT /api/parameters/shovel/shovelled/move {shovel}"
    ));
    python(&["drain", &format!("{amqp}/shovelled"), "jobs", "5000"]);
    // The last acks follow RabbitMQ's confirms, which need not come before its deliveries.
    let is_empty = |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        served.http.ok("GET /api/queues/%2F/jobs")["messages"] == 0
    };
    assert!((0..600).any(is_empty));
    rabbit.ok("DELETE /api/vhosts/shovelled");
}
