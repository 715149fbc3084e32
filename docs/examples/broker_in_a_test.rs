//! Starts a broker on a free port for the length of a test. Any AMQP client would do in place of
//! the bare socket: give it `amqp://{server.address()}`.

use std::io::{Read, Write};
use std::net::TcpStream;

use warren::server::{Options, Server};

/// The class and the method with which a broker opens the conversation.
const CONNECTION_START: [u8; 4] = [0, 10, 0, 10];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let server = Server::start(Options::new(folder.path()))?;

    let mut socket = TcpStream::connect(server.address())?;
    socket.write_all(b"AMQP\x00\x00\x09\x01")?;
    let mut greeting = [0; 11];
    socket.read_exact(&mut greeting)?;

    assert!(greeting.ends_with(&CONNECTION_START));
    println!("amqp://{} said connection.start", server.address());
    Ok(())
    // Dropping the server stops it cleanly.
}

#[test]
fn it_greets_a_client() {
    main().unwrap();
}
