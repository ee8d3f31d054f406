//! A dump's lines, whatever its compression, encoding and line ends.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use encoding_rs::WINDOWS_1252;
use encoding_rs_io::DecodeReaderBytesBuilder;
use ring::digest::{Context as Digest, SHA256};

use crate::sources::slurm::dump::Source;
use crate::text;

pub const MOST_LINE_BYTES: usize = 16 << 20;
/// For the forms that are parsed whole: JSON, and lines that end in a carriage return alone.
const MOST_WHOLE_BYTES: u64 = 1 << 30;

#[derive(Clone, Default)]
pub struct Line {
    pub bytes: Vec<u8>,
    pub number: usize,
    /// The line was longer than the limit, and `bytes` is only its start.
    pub overlong: bool,
    /// The file ended without a line break.
    pub unfinished: bool,
}

impl Line {
    #[inline]
    pub fn text(&self) -> Cow<'_, str> {
        lenient_utf8(&self.bytes)
    }

    fn strip(&mut self, margin: &[u8]) {
        if self.bytes.starts_with(margin) {
            self.bytes.drain(..margin.len());
        } else if margin.starts_with(&self.bytes) {
            self.bytes.clear();
        }
    }
}

pub struct Lines<'a> {
    source: &'a Source,
    /// What mail or an editor has put before each line.
    margin: Vec<u8>,
    reader: Box<dyn BufRead + 'a>,
    ahead: VecDeque<Line>,
    /// A line that is done with, whose buffer the next look ahead takes.
    spare: Line,
    count: usize,
    digest: Rc<RefCell<Digest>>,
}

struct Hashed<R>(R, Rc<RefCell<Digest>>);

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.borrow_mut().update(&buffer[..count]);
        Ok(count)
    }
}

fn buffered<'a>(reader: impl Read + 'a) -> Box<dyn BufRead + 'a> {
    Box::new(BufReader::with_capacity(1 << 16, reader))
}

impl<'a> Lines<'a> {
    pub fn open(source: &'a Source) -> io::Result<Self> {
        let digest = Rc::new(RefCell::new(Digest::new(&SHA256)));
        let mut reader = match source {
            Source::File(path) => buffered(Hashed(std::fs::File::open(path)?, Rc::clone(&digest))),
            Source::Bytes(_, bytes) => buffered(Hashed(bytes.as_slice(), Rc::clone(&digest))),
        };
        if reader.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            reader = buffered(flate2::bufread::MultiGzDecoder::new(reader));
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        reader = buffered(decoder.utf8_passthru(true).strip_bom(true).build(reader));
        let head = reader.fill_buf()?;
        let is_of_classic_mac = head.contains(&b'\r') && !head.contains(&b'\n');
        if is_of_classic_mac {
            let text = text::with_unix_line_ends(&lenient_utf8(&read_whole(&mut reader)?));
            reader = Box::new(io::Cursor::new(text));
        }
        Ok(Self {
            source,
            margin: Vec::new(),
            reader,
            ahead: VecDeque::new(),
            spare: Line::default(),
            count: 0,
            digest,
        })
    }

    /// Whether the next thing in the file is a JSON object, which may be one line of any length.
    pub fn at_json(&mut self) -> io::Result<bool> {
        Ok(self.ahead.is_empty() && self.reader.fill_buf()?.trim_ascii_start().starts_with(b"{"))
    }

    /// The whole file, from its start.
    pub fn whole(&mut self) -> io::Result<Vec<u8>> {
        *self = Self::open(self.source)?;
        read_whole(&mut self.reader)
    }

    /// Takes `margin` off each line from now on.
    pub fn set_margin(&mut self, margin: &str) {
        self.margin = margin.as_bytes().to_vec();
        for line in &mut self.ahead {
            line.strip(&self.margin);
        }
    }

    /// Fills `line`, whose buffer is reused. False at the end of the file.
    pub fn next(&mut self, line: &mut Line) -> io::Result<bool> {
        match self.ahead.pop_front() {
            Some(next) => self.spare = std::mem::replace(line, next),
            None => return self.read(line),
        }
        Ok(true)
    }

    /// A line that is yet to come: 0 is the next.
    pub fn peek(&mut self, index: usize) -> io::Result<Option<&Line>> {
        while self.ahead.len() <= index {
            let mut line = std::mem::take(&mut self.spare);
            if !self.read(&mut line)? {
                break;
            }
            self.ahead.push_back(line);
        }
        Ok(self.ahead.get(index))
    }

    pub fn skip(&mut self, lines: usize) {
        self.ahead.drain(..lines.min(self.ahead.len()));
    }

    pub fn peek_text(&mut self, index: usize) -> io::Result<Option<String>> {
        Ok(self.peek(index)?.map(Line::text).map(Cow::into_owned))
    }

    /// Of the next `count` lines, passes over those that are not wanted.
    pub fn sift(&mut self, count: usize, is_wanted: impl Fn(&str) -> bool) {
        let later = self.ahead.split_off(count.min(self.ahead.len()));
        self.ahead.retain(|line| is_wanted(&line.text()));
        self.ahead.extend(later);
    }

    fn read(&mut self, line: &mut Line) -> io::Result<bool> {
        line.bytes.clear();
        line.overlong = false;
        line.unfinished = true;
        while line.unfinished {
            let chunk = self.reader.fill_buf()?;
            if chunk.is_empty() {
                break;
            }
            let end = memchr::memchr(b'\n', chunk);
            let length = end.unwrap_or(chunk.len());
            line.overlong |= line.bytes.len() + length > MOST_LINE_BYTES;
            if !line.overlong {
                line.bytes.extend_from_slice(&chunk[..length]);
            }
            line.unfinished = end.is_none();
            self.reader.consume(length + usize::from(end.is_some()));
        }
        if line.overlong {
            line.bytes = line.bytes[..line.bytes.len().min(64)].to_vec();
        }
        line.bytes.pop_if(|last| *last == b'\r');
        if !self.margin.is_empty() {
            line.strip(&self.margin);
        }
        self.count += 1;
        line.number = self.count;
        Ok(!line.unfinished || !line.bytes.is_empty())
    }

    /// The SHA-256 of the file as stored, once it has been read to its end.
    pub fn sha256(&self) -> String {
        hex::encode(self.digest.borrow().clone().finish())
    }
}

fn read_whole(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MOST_WHOLE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MOST_WHOLE_BYTES {
        return Err(io::Error::other(
            "a dump in JSON, or without line feeds, may hold at most 1 GiB",
        ));
    }
    Ok(bytes)
}

/// Slurm prints each name in its owner's encoding, so one line can mix UTF-8 and Latin-1. Both stay legible and distinct.
pub fn lenient_utf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len() + 8);
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    Cow::Owned(text)
}
