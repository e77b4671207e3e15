//! Amazon's token services on one loopback port: STS, single sign-on, a container's and an
//! instance's.
//!
//! Each issues the S3 test server's keys, with a session token that begins with whose it is.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde_json::json;

use super::s3::{ACCESS_KEY, SECRET_KEY};

const ROLES: &str = "/latest/meta-data/iam/security-credentials/";
const SIGN_ON: &str = "/federation/credentials";

pub struct TokenService {
    endpoint: String,
    state: Arc<Mutex<State>>,
}

/// A request's path, and its headers, parameters and fields by name.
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
    ignores_next: bool,
    calls: Vec<Call>,
}

impl TokenService {
    pub fn start(life: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let (refusals, calls, boast, ignores_next) = Default::default();
        let state = Arc::new(Mutex::new(State { life, boast, refusals, ignores_next, calls }));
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

    /// Neither answers nor records the next call.
    pub fn ignore_next(&self) {
        self.state.lock().ignores_next = true;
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
    let target = first.split(' ').nth(1).unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let form = |bytes| url::form_urlencoded::parse(bytes).into_owned().collect::<BTreeMap<_, _>>();
    fields.extend(form(query.as_bytes()));
    fields.extend(serde_json::from_slice(&body).unwrap_or_else(|_| form(&body)));
    let call = Call { path: path.into(), fields };
    if std::mem::take(&mut state.lock().ignores_next) {
        // The socket stays open and silent until the test's process ends.
        std::mem::forget(socket);
        return Ok(());
    }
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
            "/token" => {
                return (
                    200,
                    json!({ "accessToken": "hush-fresh", "expiresIn": 3600 }).to_string(),
                );
            }
            SIGN_ON => &call.fields["role_name"],
            "/" => call.fields["RoleArn"].rsplit('/').next().unwrap(),
            path => path.rsplit('/').next().unwrap(),
        };
        let end = DateTime::<Utc>::from(SystemTime::now() + self.life);
        let token = format!("{whose}-hush-until-{}", end.timestamp_millis());
        if call.path == SIGN_ON {
            let role = json!({
                "accessKeyId": ACCESS_KEY, "secretAccessKey": SECRET_KEY,
                "sessionToken": token, "expiration": end.timestamp_millis(),
            });
            return (200, json!({ "roleCredentials": role }).to_string());
        }
        let end = (end + self.boast).to_rfc3339();
        let fields =
            [("AccessKeyId", ACCESS_KEY), ("SecretAccessKey", SECRET_KEY), ("Expiration", &end)];
        if call.path == "/" {
            let fields = fields.map(|(name, value)| format!("<{name}>{value}</{name}>")).concat();
            let (action, token) =
                (&call.fields["Action"], format!("<SessionToken>{token}</SessionToken>"));
            let result = format!(
                "<{action}Result><Credentials>{fields}{token}</Credentials></{action}Result>"
            );
            (200, format!("<{action}Response>{result}</{action}Response>"))
        } else {
            let fields = fields.map(|(name, value)| format!("{name:?}: {value:?}, ")).concat();
            (200, format!("{{\"Code\": \"Success\", {fields}\"Token\": {token:?}}}"))
        }
    }
}
