//! The accounts that a dump of sacctmgr lists, and their parents.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::tables::ROOT_ACCOUNT;
use crate::text::Text;

pub enum Parent {
    Named(Text),
    /// The id of its association.
    Numbered(Text),
    Unknown,
}

/// The accounts of a dump so far. A parent can be listed after its children.
#[derive(Default)]
pub struct Accounts {
    /// By cluster and account.
    pub parents: IndexMap<(Text, Text), Parent>,
    /// By cluster and the id of the account's association.
    pub names: FxHashMap<(Text, Text), Text>,
    /// The accounts above the present row, where `tree` has indented each by one more blank.
    branch: Vec<Text>,
}

impl Accounts {
    pub fn above_in_tree(&mut self, cell: &str, account: &Text) -> Option<Text> {
        let depth = cell.len() - cell.trim_start_matches(' ').len();
        let is_in_tree = if depth == 0 {
            account == ROOT_ACCOUNT
        } else {
            depth <= self.branch.len()
        };
        self.branch.truncate(depth);
        if !is_in_tree {
            return None;
        }
        let above = self.branch.last().cloned();
        self.branch.push(account.clone());
        above
    }
}
