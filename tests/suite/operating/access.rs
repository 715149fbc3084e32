//! Safe by default: each route with each kind of user, and other web sites.

use std::io::{Read, Write};

use super::{Http, Served};

/// Each has the tag that its name starts with. In vhost `v`, all but the `-outside` ones may do
/// anything, except that `-narrow` may touch only names that start with `own`.
const USERS: [&str; 9] = [
    "untagged",
    "management-outside",
    "management-narrow",
    "management",
    "policymaker",
    "monitoring-outside",
    "monitoring",
    "administrator-outside",
    "administrator",
];

/// `y` for each of those users who gets an answer.
const TABLE: &str = r#"
-yyyyyyyy GET /api/overview
-yyyyyyyy GET /api/whoami
-yyyyyyyy GET /api/cluster-name
-yyyyyyyy GET /api/version
-yyyyyyyy GET /api/vhosts
-yyyyyyyy GET /api/policies
-yyyyyyyy GET /api/exchanges
-yyyyyyyy GET /api/queues
-yyyyyyyy GET /api/queues/detailed
-yyyyyyyy GET /api/bindings
-yyyyyyyy GET /api/connections
-yyyyyyyy GET /api/channels
-yyyyyyyy GET /api/consumers
-yyyyyyyy GET /api/parameters
-yyyyyyyy GET /api/healthchecks/node
-yyyyyyyy GET /api/healthchecks/node/NODE
-yyyyyyyy GET /api/health/checks/alarms
-yyyyyyyy GET /api/health/checks/port-listener/PORT
-yyyyyyyy GET /api/health/checks/protocol-listener/amqp
-yyyyyyyy GET /api/health/checks/certificate-expiration/1/days
--yyy-yyy GET /api/aliveness-test/v
--yyy-yyy GET /api/policies/v
--yyy-yyy GET /api/exchanges/v
--yyy-yyy GET /api/queues/v
--yyy-yyy GET /api/bindings/v
--yyy-yyy GET /api/consumers/v
--yyy-yyy GET /api/vhosts/v/connections
--yyy-yyy GET /api/vhosts/v/channels
--yyy-yyy GET /api/exchanges/v/secret-x/bindings/source
--yyy-yyy GET /api/exchanges/v/secret-x/bindings/destination
--yyy-yyy GET /api/bindings/v/e/secret-x/e/amq.topic
---yy-yyy GET /api/exchanges/v/secret-x
---yy-yyy GET /api/queues/v/secret-q
---yy-yyy GET /api/queues/v/secret-q/bindings
---yy-yyy GET /api/bindings/v/e/secret-x/q/secret-q
---yy-yyy GET /api/bindings/v/e/secret-x/q/secret-q/k
--yyy-y-y PUT /api/queues/v/own {}
-yyyyyyyy GET /api/live/topology
-yyyyyyyy GET /api/live/events?run=0&batch=0&vhost=v&queue=secret-q
---yy-y-y GET /api/live/peek?vhost=v&queue=secret-q
---yy-y-y PUT /api/queues/v/secret-q {}
---yy-y-y PUT /api/exchanges/v/secret-x {}
---yy-y-y POST /api/bindings/v/e/secret-x/q/secret-q {}
---yy-y-y POST /api/exchanges/v/secret-x/publish {"routing_key":"k","payload":"","payload_encoding":"string","properties":{}}
---yy-y-y POST /api/queues/v/secret-q/get {"count":1,"ackmode":"ack_requeue_true","encoding":"auto"}
---yy-y-y DELETE /api/queues/v/secret-q/contents
---yy-y-y DELETE /api/bindings/v/e/secret-x/q/secret-q/k
---yy-y-y DELETE /api/queues/v/secret-q
---yy-y-y DELETE /api/exchanges/v/secret-x
----y--yy GET /api/policies/v/p
----y--yy PUT /api/policies/v/p {"pattern":"x","definition":{"max-length":1}}
----y--yy DELETE /api/policies/v/p
-----yyyy GET /api/nodes
-----yyyy GET /api/nodes/NODE
-----yyyy GET /metrics
-----yyyy GET /metrics/per-object
-----yyyy GET /api/connections/CLIENT
-----yyyy GET /api/connections/CLIENT/channels
-----yyyy GET /api/channels/CLIENT%20(1)
-------yy GET /api/vhosts/v
-------yy GET /api/vhosts/v/permissions
-------yy PUT /api/vhosts/spare {}
-------yy DELETE /api/vhosts/spare
-------yy GET /api/users
-------yy GET /api/users/without-permissions
-------yy GET /api/users/spare
-------yy GET /api/users/spare/permissions
-------yy PUT /api/users/spare {"tags":"administrator"}
-------yy DELETE /api/users/spare
-------yy POST /api/users/bulk-delete {"users":["spare"]}
-------yy GET /api/permissions
-------yy GET /api/permissions/spare/spare
-------yy PUT /api/permissions/spare/spare {"configure":"","write":"","read":""}
-------yy DELETE /api/permissions/spare/spare
-------yy GET /api/definitions
-------yy GET /api/definitions/v
-------yy POST /api/definitions {"queues":[]}
-------yy POST /api/definitions/v {"queues":[]}
--------- POST /api/stop
"#;

const THINGS: &str = r#"POST /api/definitions {
    "vhosts": [{"name": "v"}, {"name": "spare"}],
    "users": [{"name": "spare", "password": "p"}],
    "permissions": [
        {"user": "spare", "vhost": "spare", "configure": "", "write": "", "read": ""},
        {"user": "guest", "vhost": "v", "configure": ".*", "write": ".*", "read": ".*"}],
    "policies": [{"vhost": "v", "name": "p", "pattern": "x", "definition": {"max-length": 1}}],
    "exchanges": [{"vhost": "v", "name": "secret-x", "type": "direct", "durable": false}],
    "queues": [{"vhost": "v", "name": "secret-q", "durable": false}],
    "bindings": [
        {"vhost": "v", "source": "secret-x", "destination": "secret-q", "destination_type": "queue", "routing_key": "k"},
        {"vhost": "v", "source": "secret-x", "destination": "amq.topic", "destination_type": "exchange", "routing_key": "k"}]
}"#;

fn add_users(admin: &Http) {
    for user in USERS {
        let tag = user.split('-').next().unwrap();
        admin.ok(&format!(
            r#"PUT /api/users/{user} {{"password":"p","tags":"{tag}"}}"#
        ));
        let it = if user.ends_with("-narrow") {
            "^own"
        } else {
            ".*"
        };
        if !user.ends_with("-outside") {
            admin.ok(&format!(r#"PUT /api/permissions/v/{user} {{"configure":"{it}","write":"{it}","read":"{it}"}}"#));
        }
    }
}

#[test]
fn each_route_with_each_kind_of_user() {
    let served = Served::start(&[]);
    let admin = &served.http;
    admin.ok(THINGS);
    add_users(admin);
    admin.ok("PUT /api/queues/v/secret-consumed {}");
    let _consumer = super::Consumer::start(&served.url("amqp://"), "v", "secret-consumed");
    let client = admin.ok("GET /api/connections")[0]["name"]
        .as_str()
        .unwrap()
        .replace(" -> ", "%20-%3E%20");
    let node = admin.ok("GET /api/nodes")[0]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    let port = admin.url.rsplit(':').next().unwrap();
    let table = TABLE
        .replace("CLIENT", &client)
        .replace("NODE", &node)
        .replace("PORT", port);
    let strangers = [
        (admin.anonymous(), 401),
        (admin.user("guest", "wrong"), 401),
        (admin.anonymous().header("authorization", "Bearer "), 401),
        (admin.header("x-forwarded-for", "203.0.113.9"), 401),
        (admin.header("origin", "http://elsewhere.example"), 403),
        (admin.header("origin", "null"), 403),
        (admin.header("sec-fetch-site", "same-site"), 403),
        (admin.header("host", "rebound.example"), 403),
    ];
    for (allowed, line) in table.lines().filter_map(|row| row.split_once(' ')) {
        for (stranger, status) in &strangers {
            assert_eq!(
                stranger.status(line),
                *status,
                "{line} with {:?}",
                stranger.headers
            );
        }
        for (user, allowed) in USERS.iter().zip(allowed.chars()) {
            let (status, text) = admin.user(user, "p").text(line);
            // RabbitMQ calls a publish that its channel refused a bad request.
            let refusal = if line.contains("/publish") && (user.ends_with("-narrow")) {
                400
            } else {
                401
            };
            assert!(
                if allowed == 'y' {
                    status < 300
                } else {
                    status == refusal
                },
                "{line} as {user}: {status} {text}"
            );
            let is_shut_out = user.starts_with("management-") || *user == "monitoring-outside";
            assert!(
                status >= 300 || !is_shut_out || !text.contains("secret"),
                "{line} as {user}: {text}"
            );
            if status < 300 && line.to_lowercase().contains("delete") {
                admin.ok(THINGS);
            }
        }
    }
    let close = format!("DELETE /api/connections/{client}");
    for user in &USERS[..7] {
        assert_eq!(admin.user(user, "p").status(&close), 401, "{user}");
    }
    assert_eq!(admin.user("administrator-outside", "p").status(&close), 204);
    assert_eq!(
        admin.user("management-outside", "p").ok("GET /api/vhosts"),
        serde_json::json!([])
    );
}

#[test]
fn a_vhosts_sums_leave_out_the_queues_that_a_user_may_not_see() {
    let served = Served::start(&[]);
    served.http.ok(THINGS);
    add_users(&served.http);
    served.http.ok(r#"POST /api/exchanges/v/secret-x/publish {"routing_key":"k","payload":"","payload_encoding":"string"}"#);
    let messages = |user| {
        served
            .http
            .user(user, "p")
            .ok("GET /api/vhosts?page=1&name=v")["items"][0]["messages"]
            .clone()
    };
    assert_eq!(
        ["management-narrow", "management", "monitoring-outside"].map(messages),
        [0, 1, 1]
    );
}

#[test]
fn the_page_is_open_to_its_own_names_only() {
    let served = Served::start(&["--http-host", "mq.example"]);
    let http = &served.http;
    for host in ["localhost:1", "[::1]:1", "MQ.example"] {
        let own = http
            .header("host", host)
            .header("origin", &format!("http://{host}"));
        assert_eq!(own.status("GET /api/whoami"), 200, "{host}");
    }
    let (status, text) = http
        .header("host", "localhost.rebound.example")
        .text("GET /");
    assert!(status == 403 && text.contains("--http-host"), "{text}");
    let visitor = http.anonymous().header("sec-fetch-site", "cross-site");
    assert!(visitor.text("GET /").1.contains("<title>Warren"));
    assert_eq!(visitor.status("GET /../Cargo.toml"), 404);
}

#[test]
fn the_log_says_who_was_refused_and_never_a_password() {
    let served = Served::start(&[
        "--log-level",
        "debug",
        "--default-user",
        "ada",
        "--default-pass",
        "hush-1",
    ]);
    let ada = served.http.user("ada", "hush-1");
    assert_eq!(served.http.status("GET /api/whoami"), 401);
    assert_eq!(
        served.http.user("ada", "hush-2").status("GET /api/whoami"),
        401
    );
    ada.ok(r#"PUT /api/users/bo {"password":"hush-3","tags":"management"}"#);
    assert_eq!(
        ada.status(r#"POST /api/definitions {"users":[{"name":"x","password":"hush-4",}]}"#),
        400
    );
    assert_eq!(
        served.http.user("bo", "hush-3").status("GET /api/users"),
        401
    );
    ada.ok(r#"POST /api/users/bulk-delete {"users":["bo"]}"#);
    let log = served.log();
    for part in [
        "\"guest\" from 127.0.0.1",
        "no such user",
        "the password is wrong",
        "GET /api/users by \"bo\"",
        "INFO POST /api/users/bulk-delete by \"ada\"",
    ] {
        assert!(log.contains(part), "{part}: {log}");
    }
    assert!(!log.contains("hush"), "{log}");
}

#[test]
fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    let served = Served::start(&[]);
    for (path, length) in [
        ("definitions", (32 << 20) + 1),
        ("users/bulk-delete", (1 << 20) + 1),
    ] {
        let mut socket = std::net::TcpStream::connect(&served.http.url["http://".len()..]).unwrap();
        let login = &served.http.headers[0].1;
        let head = format!(
            "POST /api/{path} HTTP/1.1\r\nauthorization: {login}\r\ncontent-length: {length}\r\n\r\n"
        );
        socket.write_all(head.as_bytes()).unwrap();
        let mut start = [0; 12];
        socket.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 413");
    }
}
