//! Plain requests to a scheduler's REST API and to the test store.

use std::io::{self, Read, Write};
use std::net::TcpStream;

/// Gives the reply's body.
pub fn request(method: &str, address: &str, path: &str) -> io::Result<String> {
    let mut connection = TcpStream::connect(address)?;
    write!(connection, "{method} {path} HTTP/1.0\r\nHost: {address}\r\nContent-Length: 0\r\n\r\n")?;
    let mut reply = String::new();
    connection.read_to_string(&mut reply)?;
    Ok(reply.split_once("\r\n\r\n").unwrap_or_default().1.to_owned())
}
