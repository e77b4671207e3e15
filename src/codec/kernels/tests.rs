//! Compares the kernels that this CPU gets with their scalar twin.

use super::{Alphabet, GROUP, Kernels, LETTERS, RUN, TILE, Tile, prefetch, scalar};

/// A xorshift generator, as these tests must build without any crate.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }

    fn bytes(&mut self, len: usize) -> Vec<u8> {
        let (first, spread) = (self.below(256), 1 + self.below(256));
        (0..len).map(|_| (first + self.below(spread)) as u8).collect()
    }
}

struct Case {
    rows: Vec<u8>,
    starts: Vec<u32>,
    base: Tile,
}

/// Rows at any alignment, some of which overlap, and the last of which ends with the buffer.
fn cases() -> impl Iterator<Item = Case> {
    let mut random = Random(0x9e37_79b9_7f4a_7c15);
    (0..200).map(move |_| {
        let mut start = 0;
        let starts: Vec<u32> = (0..GROUP * (1 + random.below(5)))
            .map(|_| {
                start += random.below(40) as u32;
                start
            })
            .collect();
        let base = std::array::from_fn(|_| random.below(256) as u8);
        Case { rows: random.bytes(start as usize + TILE), starts, base }
    })
}

fn split(kernels: Kernels, case: &Case, stride: usize) -> Vec<u8> {
    let mut planes = vec![0; TILE * stride];
    (kernels.split)(&case.rows, &case.starts, &case.base, &mut planes, stride);
    planes
}

#[test]
fn a_cpu_with_vectors_gets_vector_kernels() {
    #[cfg(target_arch = "x86_64")]
    let expected = is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    let expected = cfg!(target_arch = "aarch64");
    assert_eq!(Kernels::vector().is_some(), expected);
}

#[test]
fn extremes_match_the_scalar_twin() {
    for Case { rows, starts, .. } in cases() {
        for starts in [&starts[..1], &starts[..3], &starts] {
            let expected = (scalar::KERNELS.extremes)(&rows, starts);
            assert_eq!((Kernels::best().extremes)(&rows, starts), expected);
        }
    }
}

#[test]
fn split_matches_the_scalar_twin() {
    for case in cases() {
        let stride = case.starts.len() + 3;
        assert_eq!(split(Kernels::best(), &case, stride), split(scalar::KERNELS, &case, stride));
    }
}

#[test]
fn join_undoes_split() {
    for case in cases() {
        let stride = case.starts.len();
        let planes = split(scalar::KERNELS, &case, stride);
        let planes = std::array::from_fn(|p| &planes[p * stride..][..stride]);
        let mut rows = vec![0; case.rows.len()];
        (Kernels::best().join)(&planes, &case.base, &case.starts, &mut rows);
        for tile in case.starts.iter().map(|&start| start as usize..start as usize + TILE) {
            assert_eq!(rows[tile.clone()], case.rows[tile]);
        }
    }
}

#[test]
fn join_matches_the_scalar_twin_where_rows_overlap() {
    let mut random = Random(7);
    for case in cases() {
        let planes: [Vec<u8>; TILE] = std::array::from_fn(|_| random.bytes(case.starts.len()));
        let planes = planes.each_ref().map(Vec::as_slice);
        let [vector, scalar] = [Kernels::best(), scalar::KERNELS].map(|kernels| {
            let mut rows = case.rows.clone();
            prefetch(&rows, usize::MAX / 2);
            (kernels.join)(&planes, &case.base, &case.starts, &mut rows);
            rows
        });
        assert_eq!(vector, scalar);
    }
}

#[test]
fn codes_match_the_scalar_twin_both_ways() {
    let mut random = Random(11);
    for _ in 0..500 {
        let mut alphabet: Alphabet = [i8::MAX as u8; _];
        let mut letter = 127 - random.below(100) as i32 * random.below(2) as i32;
        for place in (0..LETTERS).rev() {
            alphabet[place] = letter as u8;
            letter -= 1 + random.below(10) as i32;
        }
        let text = random.bytes(3 * RUN);
        let [vector, scalar] = [Kernels::best(), scalar::KERNELS].map(|kernels| {
            let (mut codes, mut back, mut rare) = ([[0; _]; 3], [[0; RUN]; 3], [[0; 3]; 2]);
            (kernels.to_codes)(text.as_chunks().0, &alphabet, &mut codes, &mut rare[0]);
            (kernels.from_codes)(&codes, &alphabet, &mut back, &mut rare[1]);
            (codes, back, rare)
        });
        assert_eq!(vector, scalar);
        let (_, back, [rare, rare_again]) = vector;
        assert_eq!(rare, rare_again);
        for (i, (byte, back)) in text.iter().zip(back.as_flattened()).enumerate() {
            assert!(byte == back || rare[i / RUN] >> (i % RUN) & 1 == 1);
        }
    }
}

#[test]
fn words_match_the_scalar_twin_both_ways() {
    let mut random = Random(13);
    for _ in 0..500 {
        let (count, width) = (1 + random.below(150), 1 << random.below(6));
        let mut bytes = random.bytes(count * width);
        let is_narrow = random.below(4) > 0;
        for value in bytes.chunks_mut(width).filter(|_| is_narrow && width > 8) {
            let sign = (value[7].cast_signed() >> 7).cast_unsigned();
            value[8..].fill(sign);
        }
        let [vector, scalar] = [Kernels::best(), scalar::KERNELS].map(|kernels| {
            let mut words = vec![0; count];
            let fits = (kernels.widen)(&bytes, width, &mut words);
            let (least, greatest) = (kernels.bounds)(&words);
            let (mut planes, mut sums) = (vec![0; 8 * count], vec![least; count]);
            for (shift, plane) in (0..).step_by(8).zip(planes.chunks_mut(count)) {
                (kernels.to_plane)(&words, least, shift, plane);
                (kernels.add_plane)(plane, shift, &mut sums);
            }
            let mut back = vec![0; bytes.len()];
            (kernels.narrow)(&sums, width, &mut back);
            assert_eq!((&sums, back == bytes), (&words, fits));
            assert_eq!(Some((&least, &greatest)), words.iter().min().zip(words.iter().max()));
            (words, planes, back)
        });
        assert_eq!(vector, scalar);
    }
}
