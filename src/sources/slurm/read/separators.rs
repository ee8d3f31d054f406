//! Cuts a line at each separator.

use super::mend::Cells;

pub fn cells(text: &str, separator: &str) -> Cells {
    let mut cells = Cells::new();
    split(text, separator, &mut cells);
    cells
}

pub fn split(text: &str, separator: &str, cells: &mut Cells) {
    cells.clear();
    let mut start = 0;
    let mut cut = |at: usize| {
        cells.push(start..at);
        start = at + separator.len();
    };
    match *separator.as_bytes() {
        [byte] => for_each_position(text.as_bytes(), byte, cut),
        _ => text.match_indices(separator).for_each(|(at, _)| cut(at)),
    }
    cells.push(start..text.len());
}

/// Eight bytes at a time. Cells average ten bytes, too few to pay for a call to memchr for each.
#[inline]
fn for_each_position(bytes: &[u8], byte: u8, mut visit: impl FnMut(usize)) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let difference = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([byte; 8]);
        let mut zero_bytes = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
        while zero_bytes != 0 {
            visit(index * 8 + zero_bytes.trailing_zeros() as usize / 8);
            zero_bytes &= zero_bytes - 1;
        }
    }
    for (at, &other) in rest.iter().enumerate() {
        if other == byte {
            visit(words.len() * 8 + at);
        }
    }
}
