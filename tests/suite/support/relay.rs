//! A TCP relay in front of a real server, for faults that no request can name.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    opened: AtomicUsize,
    /// Connections with a lower number pass nothing on.
    first_live: AtomicUsize,
    sent: AtomicUsize,
    flipped_place: AtomicUsize,
}

impl Relay {
    /// `server` is a host and a port.
    pub fn start(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { flipped_place: usize::MAX.into(), ..State::default() });
        let relay = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        let server = server.to_owned();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let number = state.opened.fetch_add(1, SeqCst);
                let far = TcpStream::connect(&server).unwrap();
                for (from, to, is_request) in [(&near, &far, true), (&far, &near, false)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let state = state.clone();
                    std::thread::spawn(move || state.pass_on(number, from, to, is_request));
                }
            }
        });
        relay
    }

    /// Flips one bit, `place` bytes into all that is sent to the server.
    pub fn flip_bit(&self, place: usize) {
        self.state.flipped_place.store(place, SeqCst);
    }

    /// Leaves the present connections open but dead.
    pub fn silence(&self) {
        self.state.first_live.store(self.connections(), SeqCst);
    }

    pub fn connections(&self) -> usize {
        self.state.opened.load(SeqCst)
    }
}

impl State {
    fn pass_on(&self, number: usize, mut from: TcpStream, mut to: TcpStream, is_request: bool) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if is_request {
                let start = self.sent.fetch_add(length, SeqCst);
                let place = self.flipped_place.load(SeqCst);
                if (start..start + length).contains(&place) {
                    buffer[place - start] ^= 1;
                }
            }
            if number >= self.first_live.load(SeqCst) && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    }
}
