//! The plain twin of the vector kernels: their definition, and the fallback on other CPUs.

use super::{Extremes, Kernels, TILE, Tile, chunk, chunk_mut};

pub(super) const KERNELS: Kernels = Kernels { extremes, split, join };

fn extremes(rows: &[u8], starts: &[u32]) -> Extremes {
    let mut found = Extremes {
        min: [u8::MAX; TILE],
        max: [u8::MIN; TILE],
        signed_min: [i8::MAX as u8; TILE],
        signed_max: [i8::MIN as u8; TILE],
    };
    for &start in starts {
        for (p, &byte) in chunk::<TILE>(rows, start as usize).iter().enumerate() {
            found.min[p] = found.min[p].min(byte);
            found.max[p] = found.max[p].max(byte);
            found.signed_min[p] = (found.signed_min[p] as i8).min(byte as i8) as u8;
            found.signed_max[p] = (found.signed_max[p] as i8).max(byte as i8) as u8;
        }
    }
    found
}

fn split(rows: &[u8], starts: &[u32], base: &Tile, planes: &mut [u8], stride: usize) {
    for (i, &start) in starts.iter().enumerate() {
        for (p, byte) in chunk::<TILE>(rows, start as usize).iter().enumerate() {
            planes[p * stride + i] = byte.wrapping_sub(base[p]);
        }
    }
}

fn join(planes: &[&[u8]; TILE], base: &Tile, starts: &[u32], rows: &mut [u8]) {
    for (i, &start) in starts.iter().enumerate() {
        for (p, byte) in chunk_mut::<TILE>(rows, start as usize).iter_mut().enumerate() {
            *byte = planes[p][i].wrapping_add(base[p]);
        }
    }
}
