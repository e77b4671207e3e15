//! Tables served over HTTP, to count how often their files are read and to hold a job still.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::prelude::{CsvReadOptions, SessionContext};

/// Of the table `facts`, whose rows are `(n % KEYS, n)`.
pub const FILES: usize = 8;
pub const ROWS_PER_FILE: usize = 20_000;
pub const KEYS: usize = 5_000;

/// The table `gate` has two files, each with the row `(-1, 0)`. Reading them waits for `open`.
pub struct Inputs {
    address: String,
    state: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    is_open: bool,
    reads_of_facts: usize,
}

impl Inputs {
    pub fn serve() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let inputs =
            Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = inputs.state.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || reply(connection, &state));
            }
        });
        inputs
    }

    pub async fn register(&self, session: &SessionContext) {
        let schema =
            Schema::new(["k", "v"].map(|name| Field::new(name, DataType::Int64, false)).to_vec());
        for (table, files) in [("facts", FILES), ("gate", 2)] {
            let urls: Vec<_> = (0..files)
                .map(|file| format!("http://{}/{table}/{file}.csv", self.address))
                .collect();
            let options = CsvReadOptions::new().schema(&schema).has_header(false);
            session
                .register_table(table, session.read_csv(urls, options).await.unwrap().into_view())
                .unwrap();
        }
    }

    pub fn open(&self) {
        self.state.0.lock().unwrap().is_open = true;
        self.state.1.notify_all();
    }

    pub fn reads_of_facts(&self) -> usize {
        self.state.0.lock().unwrap().reads_of_facts
    }
}

fn reply(mut connection: TcpStream, (state, opened): &(Mutex<State>, Condvar)) -> io::Result<()> {
    let lines = BufReader::new(&connection).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let [method, table, file, ..] =
        head[0].split([' ', '/', '.']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..]
    else {
        panic!("an unexpected request: {head:?}");
    };
    let first = file.parse::<usize>().unwrap() * ROWS_PER_FILE;
    let body: String = match table {
        "gate" => "-1,0\n".into(),
        _ => (first..first + ROWS_PER_FILE).map(|n| format!("{},{n}\n", n % KEYS)).collect(),
    };
    match (method, table) {
        ("GET", "gate") => drop(opened.wait_while(state.lock().unwrap(), |state| !state.is_open)),
        ("GET", _) => state.lock().unwrap().reads_of_facts += 1,
        _ => {}
    }
    let (length, body) = (body.len(), if method == "GET" { &body[..] } else { "" });
    write!(
        connection,
        "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    )
}
