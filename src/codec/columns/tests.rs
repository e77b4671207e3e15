//! Seeded streams of many shapes, each after others that have taught the writer something else.

use fastrand::Rng;

use super::{StreamReader, StreamWriter};
use crate::codec::Compression;
use crate::codec::buffer::Buffer;
use crate::codec::input::Input;

const CODECS: [Compression; 3] = [Compression::Lz4, Compression::Zstd(1), Compression::None];

fn buffer(bytes: &[u8]) -> Buffer {
    let mut buffer = Buffer::default();
    buffer.put(bytes);
    buffer
}

fn integers(random: &mut Rng, count: usize) -> Vec<i128> {
    let (base, spread) = (random.i64(..) >> random.u32(..64), 1_i128 << random.u32(..70));
    let few: Vec<i128> = (0..random.usize(1..300)).map(|_| random.i64(..).into()).collect();
    let (shape, mut last) = (random.u8(..5), i128::from(base));
    let next = |_| {
        last = match shape {
            0 => i128::from(base) + random.i128(0..spread),
            1 => last + random.i128(0..spread.min(1 << 20)),
            2 => few[random.usize(..few.len())],
            3 if random.u8(..20) > 0 => last,
            _ => [i64::MIN, -1, 0, i64::MAX][random.usize(..4)].into(),
        };
        last
    };
    (0..count).map(next).collect()
}

fn of_width(integers: &[i128], width: usize) -> Vec<u8> {
    let extended = |value: &i128| [value.to_le_bytes(), (value >> 127).to_le_bytes()].concat();
    integers.iter().flat_map(|value| extended(value).into_iter().take(width)).collect()
}

/// The bytes that each value takes.
fn size_of_values(integers: impl Iterator<Item = i128>, width: usize) -> f64 {
    let integers: Vec<_> = integers.collect();
    let mut writer = StreamWriter::new(Compression::Lz4);
    writer.values(&buffer(&of_width(&integers, width)), width, None);
    writer.record().len() as f64 / integers.len() as f64
}

#[test]
fn values_come_back_without_their_nulls() {
    let (mut random, mut reader) = (Rng::with_seed(1), StreamReader::default());
    for (round, width) in [1, 2, 3, 4, 8, 16, 20, 32].repeat(3).into_iter().enumerate() {
        let mut writer = StreamWriter::new(CODECS[round % 3]);
        for piece in 0..30 {
            let count = if (round, piece) == (3, 9) { 70_000 } else { random.usize(..700) };
            let values = of_width(&integers(&mut random, count), width);
            let valid: Vec<u8> =
                (0..count).map(|_| u8::from(piece % 2 == 1 || random.bool())).collect();
            writer.clear();
            writer.values(&buffer(&values), width, (piece % 2 == 0).then_some(&valid));

            let kept = values.chunks(width).zip(&valid).filter(|(_, is_valid)| **is_valid == 1);
            let kept: Vec<u8> = kept.flat_map(|(value, _)| value).copied().collect();
            let mut input = Input::new(writer.record());
            assert!(
                reader.values(&mut input, kept.len() / width, width).unwrap().contents() == kept
            );
            input.finish().unwrap();
        }
    }
}

#[test]
fn values_take_the_bits_that_they_need() {
    let mut random = Rng::with_seed(2);
    assert!(size_of_values((0..4000).map(|_| random.i128(-2000..2000)), 16) < 1.51);
    assert!(size_of_values((0..4000).map(|i| 1 << 50 | (i * 1000)), 8) < 0.01);
    assert!(
        size_of_values((0..4000).map(|_| (random.f64() * 9.0).round().to_bits().into()), 8) < 0.52
    );
    assert!(size_of_values((0..4000).map(|_| random.i64(..).into()), 8) < 8.01);
}

#[test]
fn strings_come_back_whether_or_not_they_repeat() {
    let (mut random, mut reader) = (Rng::with_seed(3), StreamReader::default());
    for compression in CODECS {
        let mut writer = StreamWriter::new(compression);
        for _ in 0..150 {
            // They differ in one byte, which a dictionary's key may not have.
            let (longest, mut kinds) = (random.usize(..90), Vec::new());
            for _ in 0..1 << random.u32(..10) {
                let mut string = vec![b'a'; random.usize(longest.saturating_sub(2)..=longest)];
                let at = random.usize(..=string.len());
                string.get_mut(at).into_iter().for_each(|byte| *byte = random.u8(..));
                kinds.push(string);
            }
            let strings: Vec<_> = (0..random.usize(..500))
                .map(|_| kinds[random.usize(..kinds.len())].clone())
                .collect();
            let lengths: Vec<u32> = strings.iter().map(|string| string.len() as u32).collect();
            let mut bounds = Vec::new();
            crate::codec::bits::set_bounds(&lengths, &mut bounds);
            writer.clear();
            writer.strings(&bounds, &buffer(&strings.concat()), None);

            let mut input = Input::new(writer.record());
            let (found, text) = reader.strings(&mut input, strings.len(), usize::MAX).unwrap();
            assert_eq!(bytemuck::cast_slice::<_, u32>(found.contents()), lengths);
            assert!(text.contents() == strings.concat());
            input.finish().unwrap();
        }
    }
}

#[test]
fn a_column_that_changes_its_shape_gets_another_form() {
    let (mut random, mut writer) = (Rng::with_seed(4), StreamWriter::new(Compression::Lz4));
    let mut size_of_piece = |most: i128| {
        let values: Vec<_> = (0..1000).map(|_| random.i128(0..most)).collect();
        writer.clear();
        writer.values(&buffer(&of_width(&values, 8)), 8, None);
        writer.record().len()
    };
    assert!((0..500).all(|_| size_of_piece(1 << 64) >= 8000));
    assert!((0..=256).map(|_| size_of_piece(256)).last() < Some(1010));
}
