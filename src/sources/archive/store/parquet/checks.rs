//! Finds the kinds of damage on which the Parquet library would panic.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

pub fn check_places(footer: &ParquetMetaData) -> Result<()> {
    if chunks(footer).any(is_misplaced) {
        bail!("its footer is damaged, and gives a column a negative place or size");
    }
    Ok(())
}

pub fn check_dictionaries(file: &Path, footer: &ParquetMetaData, columns: &[&str]) -> Result<()> {
    let file = Arc::new(File::open(file)?);
    for chunk in chunks(footer) {
        let name = chunk.column_path().string();
        if columns.contains(&name.as_str()) && lacks_its_dictionary(&file, chunk)? {
            bail!("its column `{name}` is damaged, and refers to a dictionary that it lacks");
        }
    }
    Ok(())
}

fn chunks(footer: &ParquetMetaData) -> impl Iterator<Item = &ColumnChunkMetaData> {
    let groups = footer.row_groups().iter();
    groups.flat_map(RowGroupMetaData::columns)
}

fn is_misplaced(chunk: &ColumnChunkMetaData) -> bool {
    let start = chunk
        .dictionary_page_offset()
        .unwrap_or(chunk.data_page_offset());
    start < 0 || chunk.compressed_size() < 0
}

/// A page that cannot be read is left to the rows that need it.
fn lacks_its_dictionary(file: &Arc<File>, chunk: &ColumnChunkMetaData) -> Result<bool> {
    let pages = SerializedPageReader::new(Arc::clone(file), chunk, 0, None)?;
    let readable = pages.map_while(Result::ok);
    let mut before_dictionary = readable.take_while(|page| !page.is_dictionary_page());
    Ok(before_dictionary.any(|page| needs_dictionary(&page)))
}

fn needs_dictionary(page: &Page) -> bool {
    matches!(
        page.encoding(),
        Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY
    )
}
