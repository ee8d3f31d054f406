//! Columns while they grow.
//!
//! A builder hears only of the cells that have a value, so an empty column costs nothing until it is finished.
//! Most rows leave a third of their columns empty.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::text::Text;

#[derive(Default)]
pub struct Values<T> {
    values: Vec<T>,
    /// The rows that were passed over.
    gaps: Vec<Range<usize>>,
}

impl<T: Default + Clone> Values<T> {
    /// Rows come in order.
    #[inline]
    pub fn set(&mut self, row: usize, value: T) {
        if self.values.len() < row {
            self.skip_to(row);
        }
        self.values.push(value);
    }

    #[inline(never)]
    fn skip_to(&mut self, row: usize) {
        self.gaps.push(self.values.len()..row);
        self.values.resize(row, T::default());
    }

    pub fn finish(mut self, rows: usize) -> (Vec<T>, Option<NullBuffer>) {
        if self.values.len() < rows {
            self.skip_to(rows);
        }
        if self.gaps.is_empty() {
            return (self.values, None);
        }
        let mut is_known = BooleanBufferBuilder::new(rows);
        for gap in self.gaps {
            is_known.append_n(gap.start - is_known.len(), true);
            is_known.append_n(gap.len(), false);
        }
        is_known.append_n(rows - is_known.len(), true);
        (self.values, Some(NullBuffer::new(is_known.finish())))
    }
}

/// A text of up to 16 bytes as numbers, which are compared and hashed without a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ShortText {
    length: usize,
    /// The first and the last bytes. Together they cover the whole text.
    head: u64,
    tail: u64,
}

impl ShortText {
    #[inline]
    fn of(text: &str) -> Option<Self> {
        let bytes = text.as_bytes();
        let length = bytes.len();
        let (head, tail) = match length {
            0 => (0, 0),
            1..4 => (
                u16::from_le_bytes([bytes[0], bytes[length / 2]]).into(),
                bytes[length - 1].into(),
            ),
            4..8 => (
                u32::from_le_bytes(*bytes.first_chunk()?).into(),
                u32::from_le_bytes(*bytes.last_chunk()?).into(),
            ),
            8..=16 => (
                u64::from_le_bytes(*bytes.first_chunk()?),
                u64::from_le_bytes(*bytes.last_chunk()?),
            ),
            _ => return None,
        };
        Some(Self { length, head, tail })
    }
}

/// A row mostly repeats the text of the one before it, so that is tried before the tables.
pub struct DictionaryBuilder {
    codes: Values<i32>,
    texts: StringBuilder,
    short_codes: FxHashMap<ShortText, i32>,
    last_short: Option<(ShortText, i32)>,
    long_codes: IndexMap<Text, i32, FxBuildHasher>,
    last_long_index: usize,
}

impl DictionaryBuilder {
    pub fn new() -> Self {
        Self {
            codes: Values::default(),
            texts: StringBuilder::with_capacity(0, 0),
            short_codes: FxHashMap::default(),
            last_short: None,
            long_codes: IndexMap::default(),
            last_long_index: 0,
        }
    }

    pub fn set(&mut self, row: usize, text: &str) {
        let code = match ShortText::of(text) {
            Some(short) => self.code_of_short(short, text),
            None => self.code_of_long(text),
        };
        self.codes.set(row, code);
    }

    fn code_of_short(&mut self, short: ShortText, text: &str) -> i32 {
        if let Some((last, code)) = self.last_short
            && last == short
        {
            return code;
        }
        let code = match self.short_codes.get(&short) {
            Some(&code) => code,
            None => {
                let code = self.add(text);
                self.short_codes.insert(short, code);
                code
            }
        };
        self.last_short = Some((short, code));
        code
    }

    fn code_of_long(&mut self, text: &str) -> i32 {
        if let Some((last, &code)) = self.long_codes.get_index(self.last_long_index)
            && last == text
        {
            return code;
        }
        self.last_long_index = match self.long_codes.get_index_of(text) {
            Some(index) => index,
            None => {
                let code = self.add(text);
                self.long_codes.insert_full(text.into(), code).0
            }
        };
        self.long_codes[self.last_long_index]
    }

    fn add(&mut self, text: &str) -> i32 {
        self.texts.append_value(text);
        (self.short_codes.len() + self.long_codes.len()) as i32
    }

    pub fn finish(mut self, rows: usize) -> ArrayRef {
        let (codes, nulls) = self.codes.finish(rows);
        let codes = Int32Array::new(codes.into(), nulls);
        Arc::new(DictionaryArray::new(codes, Arc::new(self.texts.finish())))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tables::cell::{ColumnReader, TextReader};

    proptest! {
        #![proptest_config(crate::seeded(200))]

        /// Two letters make many texts that differ in one byte.
        #[test]
        fn a_dictionary_gives_back_each_text_and_each_gap(
            texts in prop::collection::vec(prop::option::of("a{0,9}[ab]?a{0,9}"), 0..80),
        ) {
            let mut builder = DictionaryBuilder::new();
            for (row, text) in texts.iter().enumerate() {
                if let Some(text) = text {
                    builder.set(row, text);
                }
            }
            let array = builder.finish(texts.len());
            let reader = TextReader::of(&array).unwrap();
            let read: Vec<_> = (0..array.len()).map(|row| reader.get(row).map(String::from)).collect();
            prop_assert_eq!(read, texts);
        }
    }
}
