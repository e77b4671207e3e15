//! Fault rules, written as `EFFECT [on=OP,OP] [key=TEXT] [skip=N] [every=N] [count=N] [ms=N]`.
//! `percent=N` in place of `every` picks requests at random, from a fixed seed.
//!
//! | Effect | What happens |
//! |---|---|
//! | `delay=MS` | The request waits, then goes on |
//! | `slow-intake=MS` | The server pauses after each 64 KiB of the request's body |
//! | `slow-down` | 503 SlowDown |
//! | `status=N` or `status=N:Code` | That status, with an S3 error body if there is a code |
//! | `capacity=N` | 503 SlowDown while N other requests are in flight |
//! | `flip-request` | One bit changes in the middle of the request's body |
//! | `no-checksums` | 501 for a request that carries or declares a CRC32C |
//! | `region=NAME` | 400, naming that region, for a request that is signed for another |
//! | `no-bulk-delete` | 501 for bulk deletes |
//! | `keep-keys` | A bulk delete reports an error for each key |
//! | `hold-request` | The request takes effect only at `release`, even if its client has gone |
//! | `hold` | The request takes effect, and its reply waits for `release` |
//! | `drop-reply` | The request takes effect, and the connection closes with no reply |
//! | `ignore-range` | 200 and the whole object |
//! | `cut=N` | The connection closes after N bytes of the body |
//! | `short=N` | The body, and its Content-Length, are at most N bytes |
//! | `stall=N` | Silence after N bytes of the body |
//! | `trickle` or `trickle=MS` | The body comes 1 to 7 bytes at a time, with that pause |
//! | `flip` or `flip=N` | One bit changes in the middle of the body, or in byte N |
//!
//! The operations are those of [`OPERATIONS`]. The last six effects default to `on=get`, and the
//! rest to all. A rule passes over `skip` requests, then hits one in `every`, until it has hit
//! `count` or is `ms` old.

use std::time::{Duration, Instant};

pub const OPERATIONS: [&str; 10] =
    ["get", "head", "put", "create", "part", "complete", "abort", "list", "delete", "bulk-delete"];

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Delay(Duration),
    SlowIntake(Duration),
    Status(u16, Option<String>),
    Capacity(usize),
    FlipRequest,
    NoChecksums,
    Region(String),
    KeepKeys,
    HoldRequest,
    Hold,
    DropReply,
    IgnoreRange,
    Cut(usize),
    Short(usize),
    Stall(usize),
    Trickle(Duration),
    Flip(Option<usize>),
}

pub struct Rule {
    effect: Effect,
    operations: Vec<String>,
    key: String,
    skip: usize,
    every: usize,
    percent: usize,
    random: fastrand::Rng,
    count: usize,
    until: Option<Instant>,
    seen: usize,
}

fn number(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| format!("{text:?} is not a number"))
}

fn millis(text: &str) -> Result<Duration, String> {
    Ok(Duration::from_millis(number(text)? as u64))
}

/// The effect, and the operation that it applies to unless the rule names others.
fn effect(name: &str, value: &str) -> Result<(Effect, Option<&'static str>), String> {
    let get = Some("get");
    Ok(match (name, value) {
        ("delay", _) => (Effect::Delay(millis(value)?), None),
        ("slow-intake", _) => (Effect::SlowIntake(millis(value)?), None),
        ("slow-down", "") => (Effect::Status(503, Some("SlowDown".into())), None),
        ("status", _) => {
            let mut words = value.split(':');
            let status = number(words.next().unwrap_or_default())?;
            (Effect::Status(status as u16, words.next().map(Into::into)), None)
        }
        ("no-bulk-delete", "") => {
            (Effect::Status(501, Some("NotImplemented".into())), Some("bulk-delete"))
        }
        ("capacity", _) => (Effect::Capacity(number(value)?), None),
        ("flip-request", "") => (Effect::FlipRequest, None),
        ("no-checksums", "") => (Effect::NoChecksums, None),
        ("region", _) => (Effect::Region(value.into()), None),
        ("keep-keys", "") => (Effect::KeepKeys, Some("bulk-delete")),
        ("hold-request", "") => (Effect::HoldRequest, None),
        ("hold", "") => (Effect::Hold, None),
        ("drop-reply", "") => (Effect::DropReply, None),
        ("ignore-range", "") => (Effect::IgnoreRange, get),
        ("cut", _) => (Effect::Cut(number(value)?), get),
        ("short", _) => (Effect::Short(number(value)?), get),
        ("stall", _) => (Effect::Stall(number(value)?), get),
        ("trickle", "") => (Effect::Trickle(Duration::ZERO), get),
        ("trickle", _) => (Effect::Trickle(millis(value)?), get),
        ("flip", "") => (Effect::Flip(None), get),
        ("flip", _) => (Effect::Flip(Some(number(value)?)), get),
        _ => return Err(format!("unknown effect {name:?}")),
    })
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut words =
            text.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "")));
        let (name, value) = words.next().ok_or("the rule is empty")?;
        let (effect, operation) = effect(name, value)?;
        let mut rule = Self {
            effect,
            operations: operation.into_iter().map(Into::into).collect(),
            key: String::new(),
            skip: 0,
            every: 1,
            percent: 100,
            random: fastrand::Rng::with_seed(crc32c::crc32c(text.as_bytes()).into()),
            count: usize::MAX,
            until: None,
            seen: 0,
        };
        for (name, value) in words {
            match name {
                "on" if value.split(',').all(|operation| OPERATIONS.contains(&operation)) => {
                    rule.operations = value.split(',').map(Into::into).collect();
                }
                "key" => rule.key = value.into(),
                "skip" => rule.skip = number(value)?,
                "every" => rule.every = number(value)?.max(1),
                "percent" => rule.percent = number(value)?,
                "count" => rule.count = number(value)?,
                "ms" => rule.until = Some(Instant::now() + millis(value)?),
                _ => return Err(format!("unknown condition {name}={value}")),
            }
        }
        Ok(rule)
    }

    /// The effect, if the rule hits this request.
    pub fn hit(&mut self, operation: &str, key: &str) -> Option<Effect> {
        let applies = (self.operations.is_empty()
            || self.operations.iter().any(|o| o == operation))
            && key.contains(&self.key)
            && self.count > 0
            && self.until.is_none_or(|until| Instant::now() < until);
        if !applies {
            return None;
        }
        self.seen += 1;
        let place = self.seen.checked_sub(self.skip + 1)?;
        (place.is_multiple_of(self.every) && self.random.usize(..100) < self.percent).then(|| {
            self.count -= 1;
            self.effect.clone()
        })
    }
}
