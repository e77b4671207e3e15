//! The objects of a trace.

use super::sealed;
use dovetail::internals::format::wire::{Input, Put};
use dovetail::internals::trace::events::Event;
use dovetail::internals::trace::frames::Frames;
use dovetail::internals::trace::outline::{End, Start};

/// A trace's start, its end, or its first frame.
pub fn trace(input: &[u8]) -> bool {
    let bytes = sealed(input);
    if let Ok(start) = Start::from_bytes(&bytes) {
        assert!(!start.to_string().is_empty());
        assert_eq!(Start::from_bytes(&start.to_bytes()).unwrap(), start);
        return true;
    }
    if let Ok(end) = End::from_bytes(&bytes) {
        assert_eq!(End::from_bytes(&end.to_bytes()).unwrap(), end);
        return true;
    }
    let mut part = Vec::new();
    part.string(&bytes);
    let opened = Frames::new(b"", None).open(&mut Input(&part));
    // Any other input stands for a frame's events, so that mutations need not pass through LZ4.
    events(opened.as_deref().unwrap_or(input))
}

fn events(bytes: &[u8]) -> bool {
    let mut input = Input(bytes);
    while !input.is_empty() {
        let Some((kind, micros, value)) = Event::split(&mut input) else { return false };
        let Ok(event) = Event::parse(kind, value) else { return false };
        let Some(event) = event else { continue };
        let (head, bulk) = event.encode(micros);
        let again = [&head, bulk].concat();
        let (kind, time, value) = Event::split(&mut Input(&again)).unwrap();
        assert_eq!((time, Event::parse(kind, value)), (micros, Ok(Some(event))));
    }
    true
}

/// From the golden traces below `folder`.
#[cfg(not(fuzzing))]
pub(super) fn seeds(folder: &std::path::Path) -> Vec<Vec<u8>> {
    use super::stored::children;
    let unsealed = |bytes: &[u8]| bytes[..bytes.len() - 4].to_vec();
    let mut seeds = Vec::new();
    for trace in children(folder).iter().flat_map(|application| children(application)) {
        let [start, part, end] =
            ["start", "0", "end"].map(|name| std::fs::read(trace.join(name)).unwrap());
        seeds.extend([unsealed(&start), unsealed(&end)]);
        if Start::from_bytes(&start).unwrap().encryption.is_none() {
            let events = Frames::new(&start, None).open(&mut Input(&part)).unwrap();
            let frame = Frames::new(b"", None).seal(&events);
            seeds.extend([unsealed(Input(&frame).string().unwrap()), events]);
        }
    }
    seeds
}
