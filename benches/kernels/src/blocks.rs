//! One block that is in cache: encoding, decoding and its checksum.

use std::hint::black_box;

use lz4_flex::block as lz4;

use crate::Case;
use crate::rows::Rows;
use dovetail::internals::codec::{Compression, Decoder, Encoder};
use dovetail::internals::format::block::checksum;

pub(crate) fn cases(rows: &Rows) -> Vec<Case> {
    let group = format!("block-{}", rows.name);
    let data = rows.data.clone();
    let mut cases = vec![Case::memcpy(&group, &data)];
    cases.extend(plain_lz4(&group, &data));
    cases.extend(codec(&group, "planes", rows, rows.fixed_width));
    cases.extend(codec(&group, "rows", rows, 0));
    cases.push(Case::new(&group, "crc32c", data.len(), move || {
        black_box(checksum(&[black_box(&data)]));
    }));
    cases
}

fn codec(group: &str, layout: &str, rows: &Rows, fixed_width: u32) -> [Case; 2] {
    let (data, spans) = (rows.data.clone(), rows.spans());
    let (records, bytes) = (spans.len(), data.len());
    let mut encoder = Encoder::new(Compression::Lz4, fixed_width);
    let (encoding, body) = encoder.encode(&data, &spans);
    let body = body.to_vec();
    let mut decoder = Decoder::new();
    decoder.decode(encoding, &body, records, bytes).expect("the block decodes");
    assert!(decoder.data() == data && decoder.lengths() == rows.lengths);
    [
        Case::new(group, &format!("encode-{layout}"), bytes, move || {
            black_box(encoder.encode(black_box(&data), &spans));
        }),
        Case::new(group, &format!("decode-{layout}"), bytes, move || {
            decoder.decode(encoding, black_box(&body), records, bytes).expect("the block decodes");
            black_box(decoder.data());
        }),
    ]
}

fn plain_lz4(group: &str, data: &[u8]) -> [Case; 2] {
    let (data, bytes) = (data.to_vec(), data.len());
    let mut room = vec![0; lz4::get_maximum_output_size(bytes)];
    let length = lz4::compress_into(&data, &mut room).expect("there is room");
    let compressed = room[..length].to_vec();
    let mut restored = vec![0; bytes];
    lz4::decompress_into(&compressed, &mut restored).expect("it is LZ4");
    assert!(restored == data);
    [
        Case::new(group, "lz4-compress", bytes, move || {
            lz4::compress_into(black_box(&data), black_box(&mut room)).expect("there is room");
        }),
        Case::new(group, "lz4-decompress", bytes, move || {
            lz4::decompress_into(black_box(&compressed), black_box(&mut restored))
                .expect("it is LZ4");
        }),
    ]
    .map(Case::peer)
}
