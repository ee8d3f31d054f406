//! Brings the files of older table versions up to date.
//!
//! DuckDB takes a table's columns from its first file, so all of them must have the same.

use anyhow::Result;

use super::{Draft, Lake};
use crate::tables::{self, AnyTable};

impl Lake {
    pub fn outdated_tables(&self) -> Vec<&'static dyn AnyTable> {
        let is_outdated =
            |table: &&dyn AnyTable| self.manifest.table_version(table.name()) < table.version();
        tables::ALL
            .iter()
            .copied()
            .filter(|table| !self.is_new() && is_outdated(table))
            .collect()
    }
}

impl Draft {
    /// Writes each file of an outdated table again, with NULL in the columns that it lacks.
    pub fn migrate_tables(&mut self) -> Result<()> {
        for table in self.outdated_tables() {
            let old_files: Vec<_> = self.files(table.name()).cloned().collect();
            self.clear(table.name());
            for old in old_files {
                let batch = self.decode(table, &old, &[])?;
                let mut file = self.stage(super::encode(table, &old.part, &[batch])?)?;
                file.task = old.task;
                self.add(table.name(), file);
            }
        }
        self.mark_tables_current();
        Ok(())
    }
}
