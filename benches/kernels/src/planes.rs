//! The steps inside the planes layout: transposing tiles of rows, packing bits, and coding text.

use std::hint::black_box;

use dovetail::internals::codec::bits;
use dovetail::internals::codec::buffer::{Buffer, SLACK};
use dovetail::internals::codec::input::Input;
use dovetail::internals::codec::kernels::{Alphabet, Kernels, RUN, TILE};

use crate::Case;
use crate::rows::Rows;

/// One tile of each of a block's narrow rows, on the best kernels that this CPU has.
pub(crate) fn transposes() -> Vec<Case> {
    const GROUP: &str = "tile";
    const COUNT: usize = 2_560;
    const BYTES: usize = COUNT * TILE;

    let rows = Rows::narrow(64 << 10);
    let starts: Vec<u32> = rows.spans()[..COUNT].iter().map(|span| span.offset + 8).collect();
    let kernels = Kernels::best();
    let base = (kernels.extremes)(&rows.data, &starts).min;
    let mut planes = vec![0; BYTES];
    (kernels.split)(&rows.data, &starts, &base, &mut planes, COUNT);

    let join = {
        let (planes, starts) = (planes.clone(), starts.clone());
        move |rows: &mut [u8]| {
            let planes = std::array::from_fn(|plane| &planes[plane * COUNT..][..COUNT]);
            (kernels.join)(black_box(&planes), &base, &starts, rows);
        }
    };
    let mut joined = vec![0; COUNT * rows.fixed_width as usize];
    join(&mut joined);
    assert!(rows.data.starts_with(&joined));

    let extremes = {
        let (data, starts) = (rows.data.clone(), starts.clone());
        move || {
            black_box((kernels.extremes)(black_box(&data), &starts));
        }
    };
    vec![
        Case::memcpy(GROUP, &planes),
        Case::new(GROUP, "extremes", BYTES, extremes),
        Case::new(GROUP, "split", BYTES, move || {
            (kernels.split)(black_box(&rows.data), &starts, &base, black_box(&mut planes), COUNT);
        }),
        Case::new(GROUP, "join", BYTES, move || join(black_box(&mut joined))),
    ]
}

pub(crate) fn bit_packing() -> Vec<Case> {
    const GROUP: &str = "plane";
    const COUNT: usize = 4_096;
    const BASE: u8 = 10;

    let mut random = fastrand::Rng::with_seed(1);
    let mut cases = vec![Case::memcpy(GROUP, &[BASE; COUNT])];
    for width in [1, 4, 7] {
        let values: Vec<u8> = (0..COUNT + SLACK).map(|_| BASE + random.u8(..1 << width)).collect();
        let mut packed = Buffer::default();
        bits::pack(&values, COUNT, BASE, width, &mut packed);
        let body = packed.contents().to_vec();
        let unpack = move |out: &mut [u8]| {
            let mut input = Input::new(black_box(&body));
            bits::unpack(&mut input, COUNT, BASE, black_box(width), out).expect("it unpacks");
        };
        let mut unpacked = vec![0; COUNT + SLACK];
        unpack(&mut unpacked);
        assert!(unpacked[..COUNT] == values[..COUNT]);

        cases.push(Case::new(GROUP, &format!("pack-{width}"), COUNT, move || {
            packed.clear();
            bits::pack(black_box(&values), COUNT, BASE, black_box(width), black_box(&mut packed));
        }));
        let run = move || unpack(black_box(&mut unpacked));
        cases.push(Case::new(GROUP, &format!("unpack-{width}"), COUNT, run));
    }
    cases
}

pub(crate) fn letters() -> Vec<Case> {
    const GROUP: &str = "text";
    const RUNS: usize = 256;
    const ALPHABET: Alphabet = *b" acdefilnoprstu\x7f";

    let mut random = fastrand::Rng::with_seed(1);
    let letter = |_| ALPHABET[random.usize(..ALPHABET.len())];
    let text = (0..RUNS * RUN).map(letter).collect::<Vec<u8>>().as_chunks::<RUN>().0.to_vec();
    let Kernels { to_codes, from_codes, .. } = Kernels::best();
    let (mut codes, mut rare) = (vec![[0; RUN / 2]; RUNS], [0; RUNS]);
    to_codes(&text, &ALPHABET, &mut codes, &mut rare);
    let (coded, mut restored) = (codes.clone(), vec![[0; RUN]; RUNS]);
    from_codes(&coded, &ALPHABET, &mut restored, &mut rare);
    assert!(restored == text);
    vec![
        Case::memcpy(GROUP, text.as_flattened()),
        Case::new(GROUP, "to-codes", RUNS * RUN, move || {
            to_codes(black_box(&text), &ALPHABET, black_box(&mut codes), black_box(&mut rare));
        }),
        Case::new(GROUP, "from-codes", RUNS * RUN, move || {
            let (text, rare) = black_box((&mut restored, &mut rare));
            from_codes(black_box(&coded), &ALPHABET, text, rare);
        }),
    ]
}
