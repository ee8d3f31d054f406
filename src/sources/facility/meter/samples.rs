//! One meter's rows from all of its files, in order of time and each once.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use jiff::tz::TimeZone;

use super::choice::Channel;
use super::entry::Edge;
use super::times::{End, RowTime, TimeColumns};
use super::units::{Kind, Unit};
use crate::sources::facility::sheet::{Sheet, Stamp, numbers};
use crate::text::Text;

const LARGEST_VALUE: f64 = 1e15;

pub struct Sample {
    pub stamp: Stamp,
    pub end: Option<End>,
    /// In kWh, kW or litres. `None` for an empty cell.
    pub value: Option<f64>,
    pub serial: Text,
    /// Its place in [`Series::files`].
    file: usize,
    pub line: u64,
}

pub struct Series {
    pub name: String,
    pub files: Vec<PathBuf>,
    pub worksheet: Option<String>,
    pub time_columns: String,
    pub zone: TimeZone,
    pub edge: Edge,
    pub kind: Kind,
    pub unit: Unit,
    pub samples: Vec<Sample>,
}

impl Series {
    pub fn read(sheet: &Sheet, times: &TimeColumns, channel: &Channel) -> Result<Self> {
        let rows = &channel.rows;
        let (cells, cell_units): (Vec<&str>, Vec<&str>) = rows
            .iter()
            .map(|row| numbers::split_unit(row.cell(channel.column)))
            .unzip();
        let values = sheet.numbers_in(rows, &cells, 0.0..=LARGEST_VALUE)?;
        let mut samples = Vec::new();
        for (at, RowTime { stamp, end }) in times.read(sheet, rows)?.into_iter().enumerate() {
            // A dashboard's export scales each value on its own.
            let unit = cell_units[at].parse().unwrap_or(channel.unit);
            if unit.quantity != channel.unit.quantity {
                return Err(sheet.fault(
                    rows[at],
                    &format!(
                        "this value is in {}, and the others in {}",
                        unit.name, channel.unit.name
                    ),
                    "correct it",
                ));
            }
            samples.push(Sample {
                stamp,
                end,
                value: values[at].map(|value| value * unit.scale),
                serial: channel
                    .serial
                    .map(|column| rows[at].cell(column).into())
                    .unwrap_or_default(),
                file: 0,
                line: rows[at].line,
            });
        }
        let mut series = Self {
            name: channel.name.clone(),
            files: vec![sheet.path.clone()],
            worksheet: sheet.worksheet.clone(),
            time_columns: times.names.clone(),
            zone: times.zone.clone(),
            edge: times.edge,
            kind: channel.kind,
            unit: channel.unit,
            samples,
        };
        series.put_in_order()?;
        Ok(series)
    }

    /// Adds the same meter's rows from another file.
    pub fn absorb(&mut self, mut other: Self) -> Result<()> {
        if other.kind != self.kind || other.stamp_name() != self.stamp_name() {
            let [first, second] = [&self.files[0], &other.files[0]].map(|path| path.display());
            return Err(anyhow!(
                "{first} and {second} hold different kinds of reading, though one `file` names both\nhelp: give each kind an entry of its own"
            ));
        }
        for sample in &mut other.samples {
            sample.file += self.files.len();
        }
        self.files.append(&mut other.files);
        self.samples.append(&mut other.samples);
        self.put_in_order()
    }

    pub fn stamp_name(&self) -> &'static str {
        match self.edge {
            _ if self.kind == Kind::Register => "moment",
            _ if self.samples.iter().any(|sample| sample.end.is_some()) => "start and end",
            Edge::Start => "start",
            Edge::End => "end",
        }
    }

    /// As `FILE:LINE`.
    pub fn place(&self, sample: &Sample) -> String {
        format!("{}:{}", self.file_of(sample), sample.line)
    }

    pub fn file_of(&self, sample: &Sample) -> std::path::Display<'_> {
        self.files[sample.file].display()
    }

    /// As `line N`, with the file if it is not that of `beside`.
    pub fn other_place(&self, sample: &Sample, beside: &Sample) -> String {
        if sample.file == beside.file {
            format!("line {}", sample.line)
        } else {
            self.place(sample)
        }
    }

    fn put_in_order(&mut self) -> Result<()> {
        let mut samples = std::mem::take(&mut self.samples);
        samples.sort_by_key(|sample| sample.stamp.time);
        for sample in samples {
            // A register that is replaced has the old one's last reading and the new one's first at one time.
            let is_same = |last: &mut Sample| {
                last.stamp.time == sample.stamp.time
                    && (self.kind != Kind::Register || last.serial == sample.serial)
            };
            let Some(mut last) = self.samples.pop_if(is_same) else {
                self.samples.push(sample);
                continue;
            };
            let differs = last
                .value
                .zip(sample.value)
                .is_some_and(|(a, b)| (a - b).abs() > 1e-9 * a.abs());
            if differs || last.end != sample.end {
                return Err(self.conflict(&last, &sample));
            }
            last.value = last.value.or(sample.value);
            self.samples.push(last);
        }
        Ok(())
    }

    fn conflict(&self, first: &Sample, second: &Sample) -> anyhow::Error {
        let time = first.stamp.local.strftime("%F %R");
        let mend = if first.file == second.file {
            "remove one of them; if the times are in UTC, say so in the header or in the meter's `timezone`"
        } else {
            "the files of one glob are one meter; give each meter an entry of its own in `[[carbon.meters]]`"
        };
        anyhow!(
            "{}: this row conflicts with {}: a duplicate time, {time}, with another value\nhelp: {mend}",
            self.place(second),
            self.other_place(first, second)
        )
    }
}
