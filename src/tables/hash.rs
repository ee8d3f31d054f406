//! A hash of each row of a batch, by its values and not by how they are encoded.

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_buffer::ToByteSlice;
use arrow_schema::DataType;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::cell::{ColumnReader, TextReader};

/// A NULL adds nothing to a row's hash, so a column of NULLs equals a column that is not there.
pub fn row_hashes(batch: &RecordBatch, ignored: &[&str]) -> Result<Vec<u64>> {
    let mut hashes = vec![0_u64; batch.num_rows()];
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if ignored.contains(&field.name().as_str()) {
            continue;
        }
        let seed = xxh3_64(field.name().as_bytes());
        for (hash, cell) in hashes.iter_mut().zip(cell_hashes(array, seed)?) {
            *hash = hash.wrapping_add(cell);
        }
    }
    Ok(hashes)
}

fn cell_hashes(array: &ArrayRef, seed: u64) -> Result<Vec<u64>> {
    let hash = |bytes: &[u8]| xxh3_64_with_seed(bytes, seed);
    if let Some(texts) = TextReader::of(array) {
        let of_row = |row| texts.get(row).map_or(0, |text| hash(text.as_bytes()));
        return Ok((0..array.len()).map(of_row).collect());
    }
    Ok(match array.data_type() {
        DataType::Int64 => number_hashes::<Int64Type>(array, seed),
        DataType::Float64 => number_hashes::<Float64Type>(array, seed),
        DataType::Date32 => number_hashes::<Date32Type>(array, seed),
        DataType::Timestamp(..) => number_hashes::<TimestampMicrosecondType>(array, seed),
        DataType::Boolean => {
            let of_cell = |cell: Option<bool>| cell.map_or(0, |flag| hash(&[u8::from(flag)]));
            array.as_boolean().iter().map(of_cell).collect()
        }
        DataType::List(_) => {
            let of_list = |list: Option<ArrayRef>| match list {
                Some(items) => Ok(hash(cell_hashes(&items, seed)?.to_byte_slice())),
                None => Ok(0),
            };
            array
                .as_list::<i32>()
                .iter()
                .map(of_list)
                .collect::<Result<_>>()?
        }
        other => bail!("cannot hash a column of type {other}"),
    })
}

fn number_hashes<T: ArrowPrimitiveType>(array: &ArrayRef, seed: u64) -> Vec<u64> {
    let hash = |number: T::Native| xxh3_64_with_seed(number.to_byte_slice(), seed);
    let cells = array.as_primitive::<T>().iter();
    cells.map(|cell| cell.map_or(0, hash)).collect()
}
