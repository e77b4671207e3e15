//! Commands under `/_control/`, for tests in other processes. They need no signature.
//!
//! | Path | Does |
//! |---|---|
//! | `fault` | Adds the rules in the request's body, one to a line |
//! | `release` | Lets the held requests go, and keeps the rules |
//! | `heal` | Removes all rules, and keeps the held requests |
//! | `clear` | Removes all rules, and releases |
//! | `counts` | Lists `NAME COUNT` lines |
//! | `size` | The bytes of all objects |
//! | `keys`, `uploads` | List the keys of the objects, or of the open uploads |
//! | `get/KEY`, `put/KEY`, `delete/KEY` | Read, write or delete an object, past all faults |

use bytes::Bytes;
use http::Response;
use s3s::Body;

use super::State;
use super::serve::plain;

pub fn run(state: &State, command: &str, body: Bytes) -> Response<Body> {
    let lines = |lines: Vec<String>| {
        plain(200, lines.into_iter().map(|line| line + "\n").collect::<String>())
    };
    let done = || plain(200, String::new());
    let command = percent_encoding::percent_decode_str(command).decode_utf8_lossy();
    match command.split_once('/').unwrap_or((&command, "")) {
        ("fault", "") => {
            let added =
                String::from_utf8_lossy(&body).lines().try_for_each(|rule| state.fault(rule));
            added.map_or_else(|reason| plain(400, reason), |()| done())
        }
        ("release", "") => {
            state.release();
            done()
        }
        ("heal", "") => {
            state.rules.lock().clear();
            done()
        }
        ("clear", "") => {
            state.clear();
            done()
        }
        ("counts", "") => lines(
            state.counts.lock().iter().map(|(name, count)| format!("{name} {count}")).collect(),
        ),
        ("size", "") => {
            let size: usize = state.bucket.0.lock().objects.values().map(Bytes::len).sum();
            lines(vec![size.to_string()])
        }
        ("keys", "") => lines(state.keys()),
        ("uploads", "") => lines(state.open_uploads()),
        ("get", key) => match state.bucket.0.lock().objects.get(key) {
            Some(content) => plain(200, content.clone()),
            None => plain(404, String::new()),
        },
        ("put", key) => {
            state.bucket.0.lock().objects.insert(key.to_owned(), body);
            done()
        }
        ("delete", key) => match state.bucket.0.lock().objects.remove(key) {
            Some(_) => done(),
            None => plain(404, String::new()),
        },
        _ => plain(404, format!("unknown command {command}")),
    }
}
