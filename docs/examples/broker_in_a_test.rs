//! Starts a broker on a free port for the length of a test. Any AMQP client would do in place of
//! the bare socket: give it `amqp://{server.address()}`.

use std::io::{Read, Write};
use std::net::TcpStream;

use warren::server::{Options, Server};
use warren::wire::{Frame, Method, PROTOCOL_HEADER};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let server = Server::start(Options::new(folder.path()))?;

    let mut socket = TcpStream::connect(server.address())?;
    socket.write_all(PROTOCOL_HEADER)?;
    let mut bytes = vec![0; 7];
    socket.read_exact(&mut bytes)?;
    bytes.resize(Frame::wire_len_of(&bytes).ok_or("no frame")?, 0);
    socket.read_exact(&mut bytes[7..])?;
    let greeting = Method::decode(
        Frame::parse(&bytes, bytes.len())?
            .ok_or("no frame")?
            .payload,
    )?;

    assert_eq!(greeting.name(), "connection.start");
    println!("amqp://{} said {}", server.address(), greeting.name());
    Ok(())
    // Dropping the server stops it cleanly.
}

#[test]
fn it_greets_a_client() {
    main().unwrap();
}
