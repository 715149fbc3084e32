//! `warren bench`, against a broker that behaves and through a relay that does not.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

use serde_json::Value;
use tempfile::TempDir;
use warren::server::{Options, Server};
use warren::wire::{Frame, FrameKind};

use crate::command::{Finished, warren};

fn bench(workloads: &str, brokers: &[SocketAddr], more: &[&str]) -> Finished {
    let brief = ["--seconds=0.01", "--runs=1", "--scale=0.002"];
    let args = [&["bench", workloads], &brief[..], more].concat();
    let urls = brokers.iter().map(|it| format!("--url=amqp://{it}"));
    warren(args.into_iter().map(String::from).chain(urls))
}

#[test]
fn every_workload_gives_a_figure_and_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    let server = Server::start(Options::new(folder.path())).unwrap();
    let topology = || {
        let (send, receive) = std::sync::mpsc::channel();
        (server.handle()).submit(move |broker, _| {
            let definitions = broker.engine().export();
            let counts = (definitions.queues.len(), definitions.exchanges.len());
            send.send(counts).is_ok()
        });
        receive.recv().unwrap()
    };
    let before = topology();

    let finished = bench("all", &[server.address()], &["--json", "--size=2000"]);
    assert_eq!(finished.code, 0, "{}", finished.stderr);
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(report["brokers"][0]["product"], format!("Warren {version}"));
    let rows = report["workloads"].as_array().unwrap();
    assert_eq!(rows.len(), 34);
    for row in rows {
        assert!(row["results"][0]["median"].as_f64().unwrap() > 0.0, "{row}");
    }
    assert_eq!(topology(), before);
}

/// Passes each connection's third delivery on this many times.
fn faulty_relay(broker: SocketAddr, times: usize) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming() {
            let (client, server) = (client.unwrap(), TcpStream::connect(broker).unwrap());
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || {
                io::copy(&mut from, &mut to).ok();
                to.shutdown(Shutdown::Both)
            });
            thread::spawn(move || tamper(server, client, times));
        }
    });
    address
}

fn tamper(mut server: TcpStream, mut client: TcpStream, times: usize) -> io::Result<()> {
    let (mut inbox, mut held, mut deliveries) = (Vec::new(), Vec::new(), 0);
    let mut block = [0; 4096];
    while let count @ 1.. = server.read(&mut block)? {
        inbox.extend(&block[..count]);
        while let Some(frame) = Frame::parse(&inbox, usize::MAX).unwrap() {
            let (kind, length) = (frame.kind, frame.wire_len());
            let is_deliver =
                kind == FrameKind::Method && frame.payload.starts_with(&[0, 60, 0, 60]);
            held.extend(inbox.drain(..length));
            if !is_deliver && kind != FrameKind::Header {
                deliveries += usize::from(kind == FrameKind::Body);
                client.write_all(&held.repeat(if deliveries == 3 { times } else { 1 }))?;
                held.clear();
            }
        }
    }
    Ok(())
}

#[test]
fn a_transaction_may_be_larger_than_what_is_usually_in_flight() {
    let folder = TempDir::new().unwrap();
    let server = Server::start(Options::new(folder.path())).unwrap();
    let finished = bench("tx", &[server.address()], &["--size=300000"]);
    assert_eq!(finished.code, 0, "{}", finished.stdout);
}

#[test]
fn a_lost_or_repeated_message_fails_only_that_broker() {
    let folder = TempDir::new().unwrap();
    let server = Server::start(Options::new(folder.path())).unwrap();
    let [loses, repeats] = [0, 2].map(|times| faulty_relay(server.address(), times));

    let finished = bench("acked", &[server.address(), loses, repeats], &[]);
    assert_eq!(finished.code, 1);
    let row = finished.stdout.lines().nth(1).unwrap();
    let cells: Vec<_> = row.split_whitespace().collect();
    assert!(cells[1].ends_with("/s"), "{row}");
    assert_eq!(cells[2..], ["failed", "failed"]);
    for fault in [
        format!("{loses}: message 3 was lost or overtaken: 4 came in its place"),
        format!("{repeats}: message 3 was delivered twice"),
    ] {
        assert!(finished.stdout.contains(&fault), "{}", finished.stdout);
    }
}

#[test]
fn a_mistyped_url_is_refused_without_showing_its_password() {
    let finished = warren(["bench", "--url", "amq://ann:secret@localhost"]);
    assert_eq!(finished.code, 2);
    assert!(finished.stderr.contains("expected amqp://") && !finished.stderr.contains("secret"));
}
