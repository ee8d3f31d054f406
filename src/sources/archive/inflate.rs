//! Unpacks and scans a job's data file, without trusting what it says of itself.

use std::io::{Read, Take};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::budget::Buffers;
use super::scan::{Scanned, Unreadable, scan, with_headroom};
use super::{Budget, Fault, Loan};

/// Up to this size, the trailer's word is tried first. Beyond it, the size is counted before anything is allocated.
const TRUSTED_BYTES: usize = 256 << 20;
/// Deflate cannot pack tighter than this.
const MOST_RATIO: usize = 1032;
/// libdeflate is the faster, but needs the whole text in memory beside its numbers. A longer text is streamed.
const MOST_WHOLE_BYTES: usize = 64 << 20;
/// A stream is scanned in parts that stay in cache.
const WINDOW_BYTES: usize = 256 << 10;
/// No real series is this long. Past it, the rest of the text is taken at once, since growing a window copies it.
const MOST_WINDOW_BYTES: usize = 4 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The file's content, with each array of samples replaced by its index. The loan holds the samples.
pub fn read<'a, T: DeserializeOwned>(
    path: &Path,
    bytes: &[u8],
    budget: &'a Budget,
    limit: usize,
) -> Result<(T, Loan<'a>), Fault> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return read_plain(path, bytes, budget);
    }
    match read_at_claimed_size(bytes, budget, limit) {
        Some(read) => Ok(read),
        None => read_at_counted_size(path, bytes, budget, limit),
    }
}

fn read_plain<'a, T: DeserializeOwned>(
    path: &Path,
    json: &[u8],
    budget: &'a Budget,
) -> Result<(T, Loan<'a>), Fault> {
    let mut loan = budget.borrow(json.len());
    let scanned = &mut loan.buffers.scanned;
    scan(without_mark(json), scanned).map_err(|why| Fault::unreadable(path, why))?;
    let content = serde_json::from_slice(&scanned.skeleton);
    Ok((content.map_err(|error| explain(path, json, &error))?, loan))
}

/// `None` for any fault, and for a file of several members, whose trailer gives only the size of the last.
fn read_at_claimed_size<'a, T: DeserializeOwned>(
    gzip: &[u8],
    budget: &'a Budget,
    limit: usize,
) -> Option<(T, Loan<'a>)> {
    let size = u32::from_le_bytes(*gzip.last_chunk()?) as usize;
    let most_possible = gzip.len().saturating_mul(MOST_RATIO);
    if size > limit.min(TRUSTED_BYTES).min(most_possible) {
        return None;
    }
    let mut loan = budget.borrow(size);
    if size <= MOST_WHOLE_BYTES {
        scan_whole(gzip, size, &mut loan.buffers)?;
    } else {
        scan_stream(gzip, size, &mut loan.buffers.scanned).ok()?;
    }
    let content = serde_json::from_slice(&loan.buffers.scanned.skeleton).ok()?;
    Some((content, loan))
}

fn read_at_counted_size<'a, T: DeserializeOwned>(
    path: &Path,
    gzip: &[u8],
    budget: &'a Budget,
    limit: usize,
) -> Result<(T, Loan<'a>), Fault> {
    let size = counted_size(gzip, limit).map_err(|why| Fault::unreadable(path, why))?;
    if size > limit {
        return Err(Fault::too_large(path, limit));
    }
    let mut loan = budget.borrow(size);
    let scanned = &mut loan.buffers.scanned;
    scan_stream(gzip, size, scanned).map_err(|why| Fault::unreadable(path, why))?;
    let error = match serde_json::from_slice(&scanned.skeleton) {
        Ok(content) => return Ok((content, loan)),
        Err(error) => error,
    };
    let mut json = Vec::new();
    let unpacked = MultiGzDecoder::new(gzip).read_to_end(&mut json);
    unpacked.map_err(|_| Fault::unreadable(path, Unreadable::NoMemory))?;
    Err(explain(path, &json, &error))
}

/// `error` is of the skeleton, and only the file itself has the right line numbers.
fn explain(path: &Path, json: &[u8], error: &serde_json::Error) -> Fault {
    if let Err(in_file) = serde_json::from_slice::<IgnoredAny>(without_mark(json)) {
        return Fault::json(path, &in_file);
    }
    let message = error.to_string();
    let without_place = message.split(" at line").next().unwrap_or_default();
    let cause = without_place.replace("usize", "a number or null");
    Fault::new(path, format_args!("this is not a job's data: {cause}"))
}

fn without_mark(json: &[u8]) -> &[u8] {
    json.strip_prefix(BYTE_ORDER_MARK).unwrap_or(json)
}

/// The true size, or `limit + 1` if it is more than `limit`.
fn counted_size(gzip: &[u8], limit: usize) -> Result<usize, Unreadable> {
    let json = MultiGzDecoder::new(gzip).take(limit as u64 + 1);
    let mut buffered = std::io::BufReader::with_capacity(WINDOW_BYTES, json);
    let size = std::io::copy(&mut buffered, &mut std::io::sink()).map_err(damaged)?;
    Ok(size as usize)
}

fn damaged(error: std::io::Error) -> Unreadable {
    Unreadable::Content(format!("the gzip data is cut or damaged ({error})"))
}

/// Takes only the first member. `None` if that does not have this size.
fn scan_whole(gzip: &[u8], size: usize, buffers: &mut Buffers) -> Option<()> {
    let json = room_in(&mut buffers.json, size)?;
    let unpacked = libdeflater::Decompressor::new().gzip_decompress(gzip, json);
    unpacked.ok().filter(|&bytes| bytes == size)?;
    scan(without_mark(json), &mut buffers.scanned).ok()
}

/// The buffer only grows, so that it is not zeroed again for each job.
fn room_in(buffer: &mut Vec<u8>, size: usize) -> Option<&mut [u8]> {
    if buffer.capacity() < size {
        *buffer = Vec::new();
        buffer.try_reserve_exact(with_headroom(size)).ok()?;
    }
    buffer.resize(size.max(buffer.len()), 0);
    Some(&mut buffer[..size])
}

/// Takes every member. Together they must have this size.
fn scan_stream(gzip: &[u8], size: usize, scanned: &mut Scanned) -> Result<(), Unreadable> {
    let mut json = MultiGzDecoder::new(gzip).take(size as u64 + 1);
    let mut window = Vec::new();
    scanned.begin(size);
    let mut has_more = extend(&mut window, &mut json)?;
    window = without_mark(&window).to_vec();
    while has_more {
        let taken = scanned.add_part(&window)?;
        window.drain(..taken);
        has_more = extend(&mut window, &mut json)?;
    }
    if json.limit() != 1 {
        return Err(Unreadable::Content(
            "the gzip data does not have the size that it states".into(),
        ));
    }
    scanned.add_end(&window)
}

/// False at the end.
fn extend(window: &mut Vec<u8>, json: &mut Take<impl Read>) -> Result<bool, Unreadable> {
    let wanted = match window.len() {
        ..MOST_WINDOW_BYTES => WINDOW_BYTES,
        _ => json.limit() as usize,
    };
    make_room(window, wanted)?;
    let read = json.take(wanted as u64).read_to_end(window);
    Ok(read.map_err(damaged)? > 0)
}

/// Moves to a new buffer, since the allocator takes twice the address space for a large one that grows in place.
fn make_room(window: &mut Vec<u8>, wanted: usize) -> Result<(), Unreadable> {
    let needed = window.len() + wanted;
    if window.capacity() < needed {
        let mut larger = Vec::new();
        larger.try_reserve_exact(needed)?;
        larger.extend_from_slice(window);
        *window = larger;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_text_of_many_windows_and_two_members_gives_every_sample() {
        let short = format!("[{}2.5],", "1.25,".repeat(99));
        let longer_than_a_window = format!("[{}2.5]", "1.25,".repeat(999_999));
        let json = format!("\u{feff}[{}{longer_than_a_window}]", short.repeat(2000));
        let (first, second) = json.as_bytes().split_at(700_001);
        let file = [gzip(first), gzip(second)].concat();

        let budget = Budget::new(1 << 30);
        let (indexes, loan): (Vec<[usize; 1]>, _) =
            read("data.json.gz".as_ref(), &file, &budget, 1 << 30).unwrap();
        let values = &loan.buffers.scanned.values;
        assert_eq!(indexes.last(), Some(&[2000]));
        assert_eq!(values.len(), 1_200_000);
        assert_eq!(values.iter().sum::<f64>(), 1.25 * (1_200_000.0 + 2001.0));
    }
}
