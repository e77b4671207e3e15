//! Seeded round trips, sizes, and bodies that are not what an encoder wrote.

use fastrand::Rng;

use super::{Cipher, Compression, Decoder, Encoder, MasterKey, PLANES, ROWS, Span};

const COMPRESSIONS: [Compression; 3] = [Compression::None, Compression::Lz4, Compression::Zstd(1)];

fn random_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

enum Column {
    Range {
        first: i64,
        spread: u64,
    },
    Words(Vec<u64>),
    Strings(Vec<Vec<u8>>),
    Text {
        letters: std::ops::RangeInclusive<u8>,
        longest: usize,
    },
    /// Fourteen letters of any value, and so many others in 256.
    Prose {
        first: u8,
        rare: u8,
        longest: usize,
    },
}

impl Column {
    fn random(rng: &mut Rng) -> Self {
        let entries = 1 << rng.u32(..10);
        match rng.u8(..7) {
            0 => Self::Words((0..entries).map(|_| rng.u64(..)).collect()),
            // Strings that differ in one byte, which a dictionary's key may not cover.
            1 => Self::Strings(
                (0..entries)
                    .map(|_| {
                        let mut text = vec![b'x'; [0, 1, 8, 24, 25, 40, 70][rng.usize(..7)]];
                        if let Some(byte) = text.get_mut(rng.usize(..40)) {
                            *byte = rng.u8(..);
                        }
                        text
                    })
                    .collect(),
            ),
            2 => {
                let first = rng.u8(..);
                let letters = first..=first.saturating_add(u8::MAX >> rng.u32(..8));
                Self::Text { letters, longest: 1 << rng.u32(..9) }
            }
            3 => Self::Prose { first: rng.u8(..), rare: rng.u8(..99), longest: 1 << rng.u32(..9) },
            _ => Self::Range {
                first: rng.i64(..) >> rng.u32(..64),
                spread: u64::MAX.unbounded_shr(rng.u32(..80)),
            },
        }
    }
}

/// Null bits, a word for each column, then zero-padded values. Returns the fixed width too.
fn table(rng: &mut Rng, columns: &[Column], count: usize, nulls: f32) -> (Vec<Vec<u8>>, u32) {
    let null_bytes = columns.len().div_ceil(64) * 8;
    let width = null_bytes + 8 * columns.len();
    let row = |_| {
        let mut row = vec![0; width];
        for (i, column) in columns.iter().enumerate() {
            let mut refer = |text: &[u8]| {
                let word = (row.len() as u64) << 32 | text.len() as u64;
                row.extend(text);
                row.resize(row.len().next_multiple_of(8), 0);
                word
            };
            let word = match column {
                _ if rng.f32() < nulls => {
                    row[i / 8] |= 1 << (i % 8);
                    0
                }
                Column::Range { first, spread } => rng.u64(..=spread).wrapping_add_signed(*first),
                Column::Words(words) => words[rng.usize(..words.len())],
                Column::Strings(strings) => refer(&strings[rng.usize(..strings.len())]),
                Column::Text { letters, longest } => {
                    let len = rng.usize(..=longest);
                    refer(&(0..len).map(|_| rng.u8(letters.clone())).collect::<Vec<_>>())
                }
                &Column::Prose { first, rare, longest } => {
                    let len = rng.usize(..=longest);
                    let letter = |_| match rng.u8(..) < rare {
                        true => rng.u8(..),
                        false => first.wrapping_add(17 * rng.u8(..14)),
                    };
                    refer(&(0..len).map(letter).collect::<Vec<_>>())
                }
            };
            row[null_bytes + 8 * i..][..8].copy_from_slice(&word.to_le_bytes());
        }
        row
    };
    ((0..count).map(row).collect(), width as u32)
}

/// A table, perhaps with a few rows that break its pattern or a width that does not match it.
fn any_records(rng: &mut Rng, most: usize) -> (Vec<Vec<u8>>, u32) {
    let columns: Vec<_> = (0..rng.usize(1..10)).map(|_| Column::random(rng)).collect();
    let count = 1 + (rng.usize(..most) >> rng.u32(..5));
    let nulls = [0.0, 0.0, 0.1, 0.9][rng.usize(..4)];
    let (mut records, width) = table(rng, &columns, count, nulls);
    for _ in 0..rng.usize(..6).saturating_sub(2) {
        let record = &mut records[rng.usize(..count)];
        let at = rng.usize(..=record.len());
        match rng.u8(..5) {
            0 => record.truncate(at),
            1 => record.extend(random_bytes(rng, at)),
            _ => record.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << rng.u32(..8)),
        }
    }
    (records, if rng.u8(..4) == 0 { rng.u32(..width + 20) } else { width })
}

/// Encodes the records from an arena that holds them in reverse, with the first at its very end.
fn encode(encoder: &mut Encoder, records: &[Vec<u8>]) -> (u8, Vec<u8>) {
    let mut arena = Vec::new();
    let mut spans = Vec::new();
    for record in records.iter().rev() {
        arena.push(0xee);
        spans.push(Span { offset: arena.len() as u32, len: record.len() as u32 });
        arena.extend(record);
    }
    spans.reverse();
    let (encoding, body) = encoder.encode(&arena, &spans);
    (encoding, body.to_vec())
}

fn round_trip(encoder: &mut Encoder, decoder: &mut Decoder, records: &[Vec<u8>]) -> (u8, usize) {
    let data = records.concat();
    let (encoding, body) = encode(encoder, records);
    assert!(body.len() <= data.len() + 3 * records.len() + 16);
    decoder.decode(encoding, &body, records.len(), data.len()).unwrap();
    assert!(decoder.lengths().iter().map(|&len| len as usize).eq(records.iter().map(Vec::len)));
    assert!(decoder.data() == data, "the records came back changed");
    (encoding, body.len())
}

fn lz4_round_trip(records: &[Vec<u8>], width: u32) -> (u8, usize) {
    round_trip(&mut Encoder::new(Compression::Lz4, width), &mut Decoder::new(), records)
}

#[test]
fn any_records_round_trip() {
    let mut decoder = Decoder::new();
    let mut planes = 0;
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let (records, width) = any_records(&mut rng, 600);
        let mut encoder = Encoder::new(COMPRESSIONS[[0, 1, 1, 1, 2][rng.usize(..5)]], width);
        // The later blocks meet scratch memory that is no longer zero.
        for from in [0, rng.usize(..records.len()), records.len().saturating_sub(5)] {
            planes += u32::from(round_trip(&mut encoder, &mut decoder, &records[from..]).0);
        }
    }
    assert!(planes > 400, "only {planes} blocks had planes");
}

#[test]
fn every_small_width_round_trips() {
    let mut rng = Rng::with_seed(1);
    for width in 1..70 {
        for (count, tail) in [(32, 0), (33, 3), (95, 90)] {
            let mut record = |_| (0..width + rng.u32(..=tail)).map(|_| rng.u8(..4)).collect();
            let records: Vec<Vec<u8>> = (0..count).map(&mut record).collect();
            assert_eq!(lz4_round_trip(&records, width).0, PLANES);
        }
    }
}

#[test]
fn thousands_of_columns_round_trip() {
    let mut rng = Rng::with_seed(2);
    let columns: Vec<_> = (0..3000).map(|_| Column::random(&mut rng)).collect();
    for (count, layout) in [(1, ROWS), (4, PLANES), (17, PLANES)] {
        let (records, width) = table(&mut rng, &columns, count, 0.1);
        assert_eq!(lz4_round_trip(&records, width).0, layout);
    }
}

#[test]
fn the_largest_blocks_round_trip() {
    let mut rng = Rng::with_seed(3);
    let mut lopsided = vec![vec![7]; 1 << 16];
    lopsided[9] = random_bytes(&mut rng, (1 << 20) - (1 << 16) + 1);
    let widest: Vec<_> = (0..4).map(|_| random_bytes(&mut rng, 1 << 18)).collect();
    for (records, width) in [
        (lopsided, 1),
        (widest, 1 << 18),
        (vec![vec![]; 1 << 16], 8),
        (vec![vec![1; 1 << 20], vec![]], u32::MAX),
    ] {
        for compression in COMPRESSIONS {
            round_trip(&mut Encoder::new(compression, width), &mut Decoder::new(), &records);
        }
    }
}

#[test]
fn incompressible_records_grow_by_a_few_bytes() {
    let mut rng = Rng::with_seed(4);
    let records: Vec<_> = (0..300).map(|_| random_bytes(&mut rng, 200)).collect();
    for compression in COMPRESSIONS {
        for width in [0, 24, 200] {
            let mut encoder = Encoder::new(compression, width);
            assert_eq!(round_trip(&mut encoder, &mut Decoder::new(), &records), (ROWS, 60_006));
        }
    }
}

#[test]
fn columns_cost_little_more_than_their_information() {
    let mut rng = Rng::with_seed(5);
    let words = [0.01_f64, 0.02, 0.03, 0.07].map(f64::to_bits).to_vec();
    let strings = ["", "AIR", "DELIVER IN PERSON", "a value that is longer than a key"];
    for (column, bits) in [
        (Column::Range { first: 1 << 40, spread: 0 }, 0),
        (Column::Range { first: 9000, spread: 7 }, 3),
        (Column::Range { first: -4, spread: 7 }, 3 + 7),
        (Column::Words(words), 2),
        (Column::Strings(strings.map(Vec::from).to_vec()), 2),
        (Column::Text { letters: b'0'..=b'9', longest: 15 }, 4 + 8 * 4),
        (Column::Prose { first: 9, rare: 32, longest: 63 }, 6 + 32 * 5),
    ] {
        let (records, width) = table(&mut rng, &[column], 1000, 0.0);
        let (_, len) = lz4_round_trip(&records, width);
        assert!(len <= 1000 * bits / 8 + 80, "{len} bytes for {bits} bits a row");
    }
}

#[test]
fn compression_resumes_when_it_pays_again() {
    let mut rng = Rng::with_seed(6);
    let noise: Vec<_> = (0..8).map(|_| [vec![0; 8], random_bytes(&mut rng, 99)].concat()).collect();
    let repeats = vec![noise[0].clone(); 8];
    let mut encoder = Encoder::new(Compression::Lz4, 8);
    let mut sizes = |records, blocks| -> Vec<usize> {
        (0..blocks).map(|_| encode(&mut encoder, records).1.len()).collect()
    };
    assert!(sizes(&noise, 200).iter().all(|&size| size > 8 * 99));
    assert!(sizes(&repeats, 70)[64..].iter().all(|&size| size < 2 * 99));
}

#[test]
fn rows_that_hardly_shrink_cost_only_the_next_block_a_little() {
    let mut rng = Rng::with_seed(7);
    let noise: Vec<_> =
        (0..480).map(|_| [vec![0; 8], random_bytes(&mut rng, 128)].concat()).collect();
    let words: Vec<_> = (0..200).map(|i| random_bytes(&mut rng, 4 + i % 8)).collect();
    let prose: Vec<_> = (0..8000).map(|_| words[rng.usize(..words.len())].clone()).collect();
    let (mut encoder, mut decoder) = (Encoder::new(Compression::Lz4, 0), Decoder::new());
    let blocks = [&prose[..], &noise, &prose, &prose, &noise[..8], &prose];
    let [thorough, _, hasty, recovered, _, after_short_noise] =
        blocks.map(|rows| round_trip(&mut encoder, &mut decoder, rows).1);
    assert!(thorough < hasty && hasty < thorough * 5 / 4, "{hasty} bytes against {thorough}");
    assert_eq!([recovered, after_short_noise], [thorough; 2]);
}

#[test]
fn damaged_bodies_give_an_error_or_records_of_the_stated_size() {
    let mut decoder = Decoder::new();
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (records, width) = any_records(&mut rng, 60);
        let (count, raw_len) = (records.len(), records.concat().len());
        let (encoding, body) =
            encode(&mut Encoder::new(COMPRESSIONS[seed as usize % 3], width), &records);
        for _ in 0..20 {
            let cut = &body[..rng.usize(..body.len())];
            assert!(decoder.decode(encoding, cut, count, raw_len).is_err());
            assert!(decoder.data().is_empty() && decoder.lengths().is_empty());
        }
        assert!(decoder.decode(encoding, &[&body[..], &[0]].concat(), count, raw_len).is_err());
        assert!(decoder.decode(encoding, &body, count, raw_len + 1).is_err());
        assert!(decoder.decode(3, &body, count, raw_len).is_err());
        for _ in 0..200 {
            let mut body = body.clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..body.len()) >> rng.u32(..4);
                body[at] = rng.u8(..) >> rng.u32(..8);
            }
            let count = if rng.u8(..8) == 0 { rng.usize(..2 * count) } else { count };
            check_any_body(&mut decoder, encoding, &body, count, raw_len);
        }
    }
}

#[test]
fn arbitrary_bodies_give_an_error_or_records_of_the_stated_size() {
    let mut rng = Rng::with_seed(7);
    let mut decoder = Decoder::new();
    for _ in 0..30_000 {
        let len = rng.u8(..32);
        let bytes: Vec<u8> = (0..len).map(|_| rng.u8(..) >> rng.u32(..8)).collect();
        let (count, raw_len) = (rng.usize(..) >> rng.u32(44..64), rng.usize(..) >> rng.u32(42..64));
        check_any_body(&mut decoder, rng.u8(..2), &bytes, count, raw_len);
        let as_columns = [&[len << 2], &bytes[..], &[0, 0]].concat();
        check_any_body(&mut decoder, PLANES, &as_columns, count, raw_len);
    }
}

fn check_any_body(decoder: &mut Decoder, encoding: u8, body: &[u8], count: usize, raw_len: usize) {
    if decoder.decode(encoding, body, count, raw_len).is_ok() {
        assert_eq!((decoder.lengths().len(), decoder.data().len()), (count, raw_len));
        assert_eq!(decoder.lengths().iter().sum::<u32>() as usize, raw_len);
    }
}

#[test]
fn a_sealed_body_opens_only_with_its_key_position_and_header() {
    let master = MasterKey::new(&[1; 16]).unwrap();
    let cipher = Cipher::new(&master, &[2; 16]);
    let mut sealed = b"some records".to_vec();
    let tag = cipher.seal(3, 4, b"header", &mut sealed);
    assert_ne!(sealed, b"some records");
    sealed.extend(tag);
    assert_eq!(cipher.open(3, 4, b"header", &mut sealed.clone()), Some(&b"some records"[..]));

    assert_eq!(cipher.open(4, 4, b"header", &mut sealed.clone()), None);
    assert_eq!(cipher.open(3, 5, b"header", &mut sealed.clone()), None);
    assert_eq!(cipher.open(3, 4, b"Header", &mut sealed.clone()), None);
    assert_eq!(cipher.open(3, 4, b"header", &mut sealed.clone()[..15]), None);
    let other_master = MasterKey::new(&[1; 32]).unwrap();
    for other in [Cipher::new(&master, &[3; 16]), Cipher::new(&other_master, &[2; 16])] {
        assert_ne!(other.key_check(), cipher.key_check());
        assert_eq!(other.open(3, 4, b"header", &mut sealed.clone()), None);
    }
    assert!(MasterKey::new(&[1; 17]).is_none());
    assert_eq!(format!("{master:?}"), "MasterKey(redacted)");
}

/// Both bodies were worked out from `docs/codec.md`, not taken from the encoder.
#[test]
fn bodies_written_from_the_specification_decode() {
    let mut decoder = Decoder::new();
    decoder.decode(ROWS, b"\x02\x01\x02\x14abcde", 2, 5).unwrap();
    assert_eq!((decoder.data(), decoder.lengths()), (&b"abcde"[..], &[2, 3][..]));

    let columns = [
        &[33][..],                 // the width
        &[1 << 2 | 1, 0, 2, 0b11], // word 1 refers to values with the codes 3 and 0
        &[2, 0, 2, 0],             // word 2 refers to a dictionary of one entry, with the code 2
        &[3, 1, 0b01],             // word 3 is entry 1, then entry 0, of:
        b"entry #0entry #1",
        &[0],                // no more fields
        &[0, 1, 0b10],       // rests of 0 and 1 bytes
        &[0b10, 0, 0, 0, 1], // planes 1 and 32 are listed
        &[255, 3, 9, 0],     // the first adds 3 bits to 255, and the second is always 9
        &[0b101_000],
    ]
    .concat();
    let values = [3 << 2 | 3, b'a', 2, 0b10_01_00];
    let body = [&[42 << 2, 1], &columns[..], &values, &[1 << 2, b'!']].concat();
    let fixed = |first: u64, second: u64, third: u64, entry: &[u8]| {
        [&[first, second, third].map(u64::to_le_bytes).concat(), entry, &[9]].concat()
    };
    let expected = [
        &fixed(255 << 8, 33 << 32 | 2, 41 << 32 | 1, b"entry #1")[..],
        b"ab\0\0\0\0\0\0c\0\0\0\0\0\0\0",
        &fixed(4 << 8, 0, 33 << 32 | 1, b"entry #0"),
        b"c\0\0\0\0\0\0\0!",
    ];
    decoder.decode(PLANES, &body, 2, 91).unwrap();
    assert_eq!((decoder.data(), decoder.lengths()), (&expected.concat()[..], &[49, 42][..]));
}

/// The body was worked out from `docs/codec.md`, not taken from the encoder.
#[test]
fn letters_written_from_the_specification_decode() {
    let body = [&[5, 0, 5 << 2 | 3, 0, 255][..], b"abcdefghijklmno", &[0x7f, 0xf4, 0x0e], b"T!"];
    let mut decoder = Decoder::new();
    decoder.decode(ROWS, &body.concat(), 1, 5).unwrap();
    assert_eq!(decoder.data(), b"The!o");
}
