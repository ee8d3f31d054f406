//! A column of bytes, a value at a time. The parquet crate would hold a whole page, twice.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::Page;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::lengths;
use crate::sources::archive::store::file::buffer_for;

pub struct Stream {
    file: Arc<Path>,
    pages: Vec<PagePlace>,
    open: Option<OpenPage>,
}

struct PagePlace {
    rows: Range<usize>,
    /// In the file.
    bytes: Range<u64>,
    encoding: Encoding,
    is_compressed: bool,
    /// In a page of version 1, the marks for NULL stand inside the compressed bytes.
    starts_with_levels: bool,
}

struct OpenPage {
    /// The rows that are still to come.
    rows: Range<usize>,
    bytes: Box<dyn Read + Send>,
    /// `None` if each value stands behind its own length.
    lengths: Option<std::vec::IntoIter<u64>>,
}

impl Stream {
    /// `None` if the column has NULLs, a dictionary, or another compression than zstd.
    pub fn new(file: &Arc<Path>, footer: &ParquetMetaData, column: &str) -> Result<Option<Self>> {
        let mut pages = Vec::new();
        let mut first_row = 0;
        for group in footer.row_groups() {
            let chunk = group
                .columns()
                .iter()
                .find(|chunk| chunk.column_path().string() == column);
            let Some(chunk) = chunk.filter(|chunk| can_be_streamed(chunk)) else {
                return Ok(None);
            };
            let Some(found) = find_pages(file, chunk, first_row)? else {
                return Ok(None);
            };
            pages.extend(found);
            first_row += usize::try_from(group.num_rows())?;
        }
        Ok(Some(Self {
            file: Arc::clone(file),
            pages,
            open: None,
        }))
    }

    /// `path` names the value in a fault.
    pub fn value(&mut self, row: usize, path: &Path, limit: usize) -> Result<Vec<u8>> {
        let mut page = match self.open.take().filter(|page| page.rows.contains(&row)) {
            Some(page) => page,
            None => self.open_page_of(row)?,
        };
        while page.rows.start < row {
            io::copy(&mut page.next_value()?, &mut io::sink())?;
        }
        let mut value = page.next_value()?;
        let mut buffer = buffer_for(path, value.limit(), limit);
        match &mut buffer {
            Ok(buffer) => drop(value.read_to_end(buffer)?),
            Err(_) => drop(io::copy(&mut value, &mut io::sink())?),
        }
        ensure!(value.limit() == 0, "a page ends in the middle of a value");
        self.open = Some(page);
        Ok(buffer?)
    }

    fn open_page_of(&self, row: usize) -> Result<OpenPage> {
        let place = self.pages.iter().find(|page| page.rows.contains(&row));
        let place = place.context("the header of this job's page is damaged")?;
        let mut bytes = place.unpacked(&self.file)?;
        if place.starts_with_levels {
            let length = plain_length(&mut bytes)?;
            io::copy(&mut bytes.by_ref().take(length), &mut io::sink())?;
        }
        let lengths = match place.encoding {
            Encoding::PLAIN => None,
            _ => Some(lengths::read(&mut bytes, place.rows.len())?.into_iter()),
        };
        Ok(OpenPage {
            rows: place.rows.clone(),
            bytes,
            lengths,
        })
    }
}

impl PagePlace {
    fn new(
        header: &Page,
        chunk: &ColumnChunkMetaData,
        first_row: usize,
        bytes: Range<u64>,
    ) -> Self {
        let mut page = Self {
            rows: first_row..first_row + header.num_values() as usize,
            bytes,
            encoding: header.encoding(),
            is_compressed: chunk.compression() != Compression::UNCOMPRESSED,
            starts_with_levels: is_optional(chunk),
        };
        if let Page::DataPageV2 {
            def_levels_byte_len,
            is_compressed,
            ..
        } = *header
        {
            page.bytes.start += u64::from(def_levels_byte_len);
            page.is_compressed &= is_compressed;
            page.starts_with_levels = false;
        }
        page
    }

    fn unpacked(&self, path: &Path) -> Result<Box<dyn Read + Send>> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.bytes.start))?;
        let stored = file.take(self.bytes.end.saturating_sub(self.bytes.start));
        Ok(if self.is_compressed {
            Box::new(zstd::Decoder::new(stored)?)
        } else {
            Box::new(BufReader::new(stored))
        })
    }
}

impl OpenPage {
    /// The caller must read it to its end.
    fn next_value(&mut self) -> Result<io::Take<&mut Box<dyn Read + Send>>> {
        self.rows.start += 1;
        let length = match &mut self.lengths {
            Some(lengths) => lengths.next().context("a page has too few values")?,
            None => plain_length(&mut self.bytes)?,
        };
        Ok(self.bytes.by_ref().take(length))
    }
}

fn plain_length(page: &mut impl Read) -> Result<u64> {
    let mut length = [0; 4];
    page.read_exact(&mut length)?;
    Ok(u32::from_le_bytes(length).into())
}

fn is_optional(chunk: &ColumnChunkMetaData) -> bool {
    chunk.column_descr().max_def_level() > 0
}

fn can_be_streamed(chunk: &ColumnChunkMetaData) -> bool {
    let nulls = chunk
        .statistics()
        .and_then(|statistics| statistics.null_count_opt());
    chunk.column_type() == Type::BYTE_ARRAY
        && matches!(
            chunk.compression(),
            Compression::ZSTD(_) | Compression::UNCOMPRESSED
        )
        && (!is_optional(chunk) || nulls == Some(0))
}

/// `None` if a page has an encoding that cannot be streamed. The pages end at a damaged header.
fn find_pages(
    file: &Path,
    chunk: &ColumnChunkMetaData,
    mut first_row: usize,
) -> Result<Option<Vec<PagePlace>>> {
    let locator = Arc::new(Locator {
        file: File::open(file)?,
        asked: Mutex::default(),
    });
    // Told that nothing is compressed, the reader does not look at a page's bytes.
    let as_plain = chunk
        .clone()
        .into_builder()
        .set_compression(Compression::UNCOMPRESSED)
        .build()?;
    let headers = SerializedPageReader::new(
        Arc::clone(&locator),
        &as_plain,
        usize::try_from(chunk.num_values())?,
        None,
    )?;
    let mut pages = Vec::new();
    for header in headers.map_while(Result::ok) {
        let encoding = header.encoding();
        if header.is_dictionary_page()
            || !matches!(
                encoding,
                Encoding::PLAIN | Encoding::DELTA_LENGTH_BYTE_ARRAY
            )
        {
            return Ok(None);
        }
        let page = PagePlace::new(&header, chunk, first_row, locator.last_asked());
        first_row = page.rows.end;
        pages.push(page);
    }
    Ok(Some(pages))
}

/// Gives a page reader the headers, and notes where it asks for a page's bytes in place of reading them.
struct Locator {
    file: File,
    asked: Mutex<Range<u64>>,
}

impl Locator {
    fn last_asked(&self) -> Range<u64> {
        self.asked
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl Length for Locator {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for Locator {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        self.file.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        *self.asked.lock().unwrap_or_else(PoisonError::into_inner) = start..start + length as u64;
        Ok(Bytes::new())
    }
}
