//! Hands each record to the code that makes its kind of row.

use super::layout::Table;
use super::mend::Mended;
use super::reader::{Reader, Stop};
use super::record::Record;
use super::{jobs, nodes, sacctmgr};
use crate::sources::slurm::Kind;

impl Reader<'_, '_> {
    /// Makes the rows of one record, or rejects it.
    pub fn record(&mut self, kind: Kind, record: &Record, line: usize) -> Result<(), Stop> {
        let outcome = match kind {
            Kind::Sacct => jobs::accounted(self, record),
            Kind::Squeue => jobs::queued(self, record),
            Kind::Sacctmgr => sacctmgr::read(self, record),
            _ => nodes::read(self, record),
        };
        if outcome.is_ok() {
            self.warn_of_odd_fields(record, line);
        }
        self.settle(outcome, line)
    }

    pub fn mended_record(
        &mut self,
        table: &Table,
        text: &str,
        mended: &Mended,
        line: usize,
    ) -> Result<(), Stop> {
        let record = Record::new(&table.columns, text, &mended.cells);
        for &field in &mended.in_doubt {
            record.note_odd(field, "cannot be told from the field beside it; dump with `sledger collect`, or with the separator 0x1F");
        }
        self.record(table.kind, &record, line)
    }
}
