//! The lengths at the start of a page in Parquet's encoding `DELTA_LENGTH_BYTE_ARRAY`.
//!
//! A header gives the first length. Blocks follow, each with its least difference between two lengths,
//! and with what each difference has above that, packed into bits in several miniblocks.

use std::io::Read;

use anyhow::{Result, bail, ensure};

const DAMAGED: &str = "the lengths of a page's values are damaged";
const MOST_BLOCK_VALUES: u64 = 1 << 16;

/// Leaves `page` at the first value.
pub fn read(page: &mut impl Read, count: usize) -> Result<Vec<u64>> {
    let block_values = unsigned(page)?;
    let miniblocks = unsigned(page)?;
    ensure!(
        block_values <= MOST_BLOCK_VALUES && (1..=block_values).contains(&miniblocks),
        DAMAGED
    );
    ensure!(unsigned(page)? == count as u64, DAMAGED);

    let mut length = signed(page)?;
    let mut lengths = vec![length];
    while lengths.len() < count {
        let least_difference = signed(page)?;
        for width in exactly(page, miniblocks as usize)? {
            // Miniblocks that hold no value have a width, and no bytes.
            if lengths.len() >= count {
                break;
            }
            for above in unpack(page, (block_values / miniblocks) as usize, width.into())? {
                length = length.wrapping_add(least_difference).wrapping_add(above);
                lengths.push(length);
            }
        }
    }
    lengths.truncate(count);
    // The differences were taken in 32 bits.
    Ok(lengths
        .into_iter()
        .map(|length| u64::from(length as u32))
        .collect())
}

/// Numbers of `width` bits, with the lowest bit first.
fn unpack(page: &mut impl Read, count: usize, width: usize) -> Result<Vec<i64>> {
    ensure!(width <= 32, DAMAGED);
    let packed = exactly(page, (count * width).div_ceil(8))?;
    let bit = |at: usize| i64::from((packed[at / 8] >> (at % 8)) & 1);
    let number = |index: usize| {
        (0..width)
            .map(|place| bit(index * width + place) << place)
            .sum()
    };
    Ok((0..count).map(number).collect())
}

fn exactly(page: &mut impl Read, count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    page.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Seven bits in each byte, and the eighth says that another follows.
fn unsigned(page: &mut impl Read) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = exactly(page, 1)?[0];
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    bail!(DAMAGED)
}

/// In zigzag order: 0, -1, 1, -2.
fn signed(page: &mut impl Read) -> Result<i64> {
    let number = unsigned(page)?;
    Ok((number >> 1) as i64 ^ -((number & 1) as i64))
}
