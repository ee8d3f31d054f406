//! From what each input said to what happened: runs, snapshots, sreport's totals and the inventory.
//!
//! Invariant: a result depends on the base rows and today's [`Placement`], never on the order in
//! which inputs were read.
//! Must not know: files, energy, rules.
//! Start at [`runs_of_day`].

mod attempts;
mod combine;
mod complete;
mod coverage;
mod equipment;
mod history;
mod identity;
mod inventory;
mod node_groups;
mod placement;
mod runs;
mod sacctmgr;
mod snapshots;
mod sreport;
mod timeline;
mod versions;
mod waiting;
mod windows;

pub use self::attempts::{MARGIN_SECONDS, PAIRING_SECONDS};
pub use self::coverage::{Completeness, without_periods};
pub use self::equipment::NodeSize;
pub use self::history::History;
pub use self::inventory::Inventory;
pub use self::node_groups::group_nodes;
pub use self::placement::{DumpRow, Placement, place, place_row};
pub use self::runs::{runs_of_day, undated_runs};
pub use self::sacctmgr::{account_rows, configured_account_rows, event_rows, reservation_rows};
pub use self::snapshots::{node_states, queue_rows, queue_runs};
pub use self::sreport::{capacity_rows, mark_counted_usage, usage_rows};
pub use self::waiting::{WholeQueue, still_waiting};

/// A sighting or a run, with its text borrowed from a batch.
pub type JobView<'a> = crate::tables::Job<&'a str>;
