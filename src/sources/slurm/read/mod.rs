//! Reads one dump: tells its form, cuts it into records, and makes rows of them.
//!
//! `passes` drives it, `detect` picks a form, each form's file cuts records, and `rows` hands those to `jobs`, `nodes` or
//! `sacctmgr`. To add a form: recognise it in `detect`, cut it into `Record`s, and pass them to `Reader::record`.
//!
//! Must not know: how a dump was collected, or what becomes of its rows.

mod account_tree;
mod aligned;
mod blanks;
mod chatter;
mod clock;
mod day_order;
mod delimited;
mod detect;
mod fields;
mod header;
mod headerless;
mod jobs;
mod jobstats;
mod json;
mod key_pairs;
mod key_records;
mod key_values;
mod layout;
mod lines;
mod mend;
mod node_usage;
mod nodes;
mod notes;
mod originals;
mod partitions;
mod passes;
mod reader;
mod record;
mod resources;
mod rows;
mod run_times;
mod sacctmgr;
mod separators;
mod slurm_conf;
mod sreport;
mod steps;
mod tables;
mod vocabulary;

pub use self::headerless::check_columns;
pub use self::passes::{Dump, read, read_all};
