//! Amazon's three token services on one loopback port: STS, a container's and an instance's.
//!
//! Each issues the S3 test server's keys, with a session token that begins with whose it is.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use super::s3::{ACCESS_KEY, SECRET_KEY};

const ROLES: &str = "/latest/meta-data/iam/security-credentials/";

pub struct TokenService {
    endpoint: String,
    state: Arc<Mutex<State>>,
}

/// A request's path, and its headers and form fields by name.
#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub fields: BTreeMap<String, String>,
}

struct State {
    life: Duration,
    /// How much longer a token is said to live than it does.
    boast: Duration,
    refusals: VecDeque<(u16, String)>,
    calls: Vec<Call>,
}

impl TokenService {
    pub fn start(life: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let (refusals, calls, boast) = Default::default();
        let state = Arc::new(Mutex::new(State { life, boast, refusals, calls }));
        let shared = state.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|socket| _ = serve(&shared, socket));
        });
        Self { endpoint, state }
    }

    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// Answers one further call with this error.
    pub fn refuse_next(&self, status: u16, code: &str, message: &str) {
        let body = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
        self.state.lock().refusals.push_back((status, body));
    }

    pub fn overstate_life_by(&self, boast: Duration) {
        self.state.lock().boast = boast;
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().calls.clone()
    }
}

fn serve(state: &Mutex<State>, mut socket: TcpStream) -> io::Result<()> {
    let mut input = BufReader::new(&socket);
    let mut lines = input.by_ref().lines().map_while(Result::ok);
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut fields = BTreeMap::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        fields.extend(line.split_once(": ").map(|(name, value)| (name.into(), value.to_owned())));
    }
    let mut body = vec![0; fields.get("content-length").map_or(0, |text| text.parse().unwrap())];
    input.read_exact(&mut body)?;
    fields.extend(url::form_urlencoded::parse(&body).into_owned());
    let call = Call { path: first.split(' ').nth(1).unwrap().into(), fields };
    let (status, body) = state.lock().answer(call);
    let headers = format!("Connection: close\r\nContent-Length: {}", body.len());
    socket.write_all(format!("HTTP/1.1 {status} \r\n{headers}\r\n\r\n{body}").as_bytes())
}

impl State {
    fn answer(&mut self, call: Call) -> (u16, String) {
        self.calls.push(call.clone());
        if let Some(refusal) = self.refusals.pop_front() {
            return refusal;
        }
        let whose = match call.path.as_str() {
            "/latest/api/token" => return (200, "session".into()),
            ROLES => return (200, "instance\n".into()),
            "/" => call.fields["RoleArn"].rsplit('/').next().unwrap(),
            path => path.rsplit('/').next().unwrap(),
        };
        let end = DateTime::<Utc>::from(SystemTime::now() + self.life);
        let token = format!("{whose}-hush-until-{}", end.timestamp_millis());
        let end = (end + self.boast).to_rfc3339();
        let fields =
            [("AccessKeyId", ACCESS_KEY), ("SecretAccessKey", SECRET_KEY), ("Expiration", &end)];
        if call.path == "/" {
            let fields = fields.map(|(name, value)| format!("<{name}>{value}</{name}>")).concat();
            (
                200,
                format!("<Credentials>{fields}<SessionToken>{token}</SessionToken></Credentials>"),
            )
        } else {
            let fields = fields.map(|(name, value)| format!("{name:?}: {value:?}, ")).concat();
            (200, format!("{{{fields}\"Token\": {token:?}}}"))
        }
    }
}
