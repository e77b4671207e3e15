//! Blocks and their bodies.

use std::cell::RefCell;

use dovetail::internals::codec::{Compression, Decoder, Encoder, Span};
use dovetail::internals::format::block::{self, Block, Header};
use dovetail::internals::format::wire::{Input, Parsed, Put};

/// Encoding larger blocks again would take most of the fuzzer's time.
const MAX_ENCODED_AGAIN: usize = 16 << 10;

thread_local! {
    /// Its buffers hold what earlier inputs left, as a reader's do.
    static USED: RefCell<Decoder> = RefCell::new(Decoder::new());
}

/// A block without its checksum and its body's length.
pub fn block(input: &[u8]) -> bool {
    _ = Block::open(&mut input.to_vec());
    let Ok(mut bytes) = completed(input) else { return false };
    let length = bytes.len();
    let Ok(block) = Block::open(&mut bytes) else { return false };
    assert_eq!(block.len(), length);
    let Header { encoding, records, record_bytes, writer_tag, .. } = block.header;
    let (records, record_bytes) = (records as usize, record_bytes as usize);

    let mut fresh = Decoder::new();
    let outcome = fresh.decode(encoding, block.body, records, record_bytes);
    USED.with_borrow_mut(|used| {
        assert_eq!(used.decode(encoding, block.body, records, record_bytes), outcome);
        assert!(same(used, &fresh), "the records depend on an earlier block");
    });
    if outcome.is_err() {
        assert!(fresh.data().is_empty() && fresh.lengths().is_empty());
        return false;
    }
    if encoding == block::COLUMNS {
        assert_eq!((fresh.lengths().len(), fresh.data()), (1, &*block.body));
        return true;
    }
    assert_eq!((fresh.lengths().len(), fresh.data().len()), (records, record_bytes));
    assert_eq!(fresh.lengths().iter().map(|&length| length as usize).sum::<usize>(), record_bytes);
    if records + record_bytes <= MAX_ENCODED_AGAIN {
        check_round_trip(&fresh, writer_tag);
    }
    true
}

fn completed(input: &[u8]) -> Parsed<Vec<u8>> {
    let mut body = Input(input);
    body.take(5)?;
    for _ in 0..4 {
        body.varint::<u64>()?;
    }
    let mut header = input[..input.len() - body.0.len()].to_vec();
    header.count(body.0.len());
    Ok([&block::checksum(&[&header, body.0]), &header[..], body.0].concat())
}

fn same(one: &Decoder, other: &Decoder) -> bool {
    (one.data(), one.lengths()) == (other.data(), other.lengths())
}

/// Whatever records the fuzzer made up must survive the encoder, with the options in `choice`.
fn check_round_trip(decoded: &Decoder, choice: u32) {
    let [codec, fixed_width, ..] = choice.to_le_bytes();
    let codecs = [Compression::Lz4, Compression::Zstd(1), Compression::None];
    let mut encoder = Encoder::new(codecs[usize::from(codec) % 3], fixed_width.into());
    let mut end = 0;
    let span = |&len: &u32| {
        end += len;
        Span { offset: end - len, len }
    };
    let spans: Vec<_> = decoded.lengths().iter().map(span).collect();
    let (encoding, body) = encoder.encode(decoded.data(), &spans);
    assert!(body.len() <= decoded.data().len() + 3 * spans.len() + 16);
    let mut again = Decoder::new();
    again.decode(encoding, body, spans.len(), decoded.data().len()).unwrap();
    assert!(same(&again, decoded), "the records changed in a round trip");
}
