//! Unpacks a job's data file without trusting what it says of itself.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;

use super::scan::{NO_MEMORY, with_headroom};

/// Up to this size, the trailer's word is tried first. Beyond it, the size is counted before anything is allocated.
const TRUSTED_BYTES: usize = 256 << 20;
/// Deflate cannot pack tighter than this.
const MOST_RATIO: usize = 1032;

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// The size in the trailer, if it is small and possible. It is wrong for several members, and past 4 GiB.
pub fn claimed_size(gzip: &[u8]) -> Option<usize> {
    let size = u32::from_le_bytes(*gzip.last_chunk()?) as usize;
    (size <= TRUSTED_BYTES.min(gzip.len().saturating_mul(MOST_RATIO))).then_some(size)
}

/// The true size, or `limit + 1` if it is more than `limit`.
pub fn counted_size(gzip: &[u8], limit: usize) -> Result<usize, String> {
    let mut reader = std::io::BufReader::with_capacity(
        1 << 18,
        MultiGzDecoder::new(gzip).take(limit as u64 + 1),
    );
    std::io::copy(&mut reader, &mut std::io::sink())
        .map(|size| size as usize)
        .map_err(damaged)
}

fn damaged(error: std::io::Error) -> String {
    format!("the gzip data is cut or damaged ({error})")
}

/// The buffer only grows, so that it is not zeroed again for each job.
fn room(buffer: &mut Vec<u8>, size: usize) -> Result<&mut [u8], String> {
    if buffer.capacity() < size {
        *buffer = Vec::new();
        buffer
            .try_reserve_exact(with_headroom(size))
            .map_err(|_| NO_MEMORY)?;
    }
    buffer.resize(size.max(buffer.len()), 0);
    Ok(&mut buffer[..size])
}

/// With libdeflate, which takes only the first member. `None` if that does not have this size.
pub fn quickly<'a>(gzip: &[u8], size: usize, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let room = room(buffer, size).ok()?;
    (libdeflater::Decompressor::new()
        .gzip_decompress(gzip, room)
        .ok()?
        == size)
        .then_some(room)
}

/// Every member, given the size that [`counted_size`] found.
pub fn surely<'a>(gzip: &[u8], size: usize, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], String> {
    let room = room(buffer, size)?;
    MultiGzDecoder::new(gzip)
        .read_exact(room)
        .map_err(damaged)?;
    Ok(room)
}
