//! Which accounts lie below which.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::config::{Parents, Site};
use crate::lake::Lake;
use crate::tables::{ACCOUNTS, ROOT_ACCOUNT};
use crate::text::Text;

/// The site's own tree, or else each cluster's from sacctmgr.
pub enum AccountTree {
    OfSite(Parents),
    ByCluster(BTreeMap<Text, Parents>),
}

impl AccountTree {
    /// The lake's copy stands in for a file that this user or host cannot reach.
    pub fn read(lake: &Lake, site: &Site) -> Result<Self> {
        let is_at_hand = site
            .settings
            .accounts
            .hierarchy
            .as_ref()
            .is_some_and(|path| std::fs::File::open(path).is_ok());
        if (is_at_hand || lake.row_count(ACCOUNTS.name) == 0)
            && let Some(parents) = site.hierarchy()?
        {
            return Ok(Self::OfSite(parents));
        }
        let mut clusters = BTreeMap::<Text, Parents>::new();
        for row in lake.read_all(&ACCOUNTS)? {
            clusters
                .entry(row.cluster)
                .or_default()
                .insert(row.account, row.parent);
        }
        Ok(Self::ByCluster(clusters))
    }

    fn of(&self, cluster: &str) -> Option<&Parents> {
        match self {
            Self::OfSite(parents) => Some(parents),
            Self::ByCluster(clusters) => clusters.get(cluster),
        }
    }

    pub fn names(&self) -> BTreeSet<&str> {
        let trees: Vec<&Parents> = match self {
            Self::OfSite(parents) => vec![parents],
            Self::ByCluster(clusters) => clusters.values().collect(),
        };
        trees
            .into_iter()
            .flat_map(Parents::keys)
            .map(Text::as_str)
            .collect()
    }

    /// From the top down to the account itself. One that the tree lacks lies below Slurm's root, as all do.
    pub fn lineage<'a>(&'a self, cluster: &str, account: &'a str) -> Vec<&'a str> {
        let mut upwards = vec![account];
        let Some(parents) = self.of(cluster) else {
            return upwards;
        };
        let parent_of = |name: &str| parents.get(name)?.as_deref();
        let mut parent = parent_of(account);
        // Dumps of different days can name each other's account as the parent.
        while let Some(name) = parent.filter(|name| !upwards.contains(name)) {
            upwards.push(name);
            parent = parent_of(name);
        }
        if parents.contains_key(ROOT_ACCOUNT) && !upwards.contains(&ROOT_ACCOUNT) {
            upwards.push(ROOT_ACCOUNT);
        }
        upwards.reverse();
        upwards
    }

    /// Its lineage on the cluster that knows most of it.
    pub fn path<'a>(&'a self, account: &'a str) -> Vec<&'a str> {
        let clusters: Vec<&str> = match self {
            Self::OfSite(_) => vec![""],
            Self::ByCluster(clusters) => clusters.keys().map(Text::as_str).collect(),
        };
        let lineages = clusters
            .into_iter()
            .map(|cluster| self.lineage(cluster, account));
        lineages
            .max_by_key(Vec::len)
            .unwrap_or_else(|| vec![account])
    }

    pub fn is_within(&self, cluster: &str, account: Option<&str>, ancestor: &str) -> bool {
        account.is_some_and(|account| self.lineage(cluster, account).contains(&ancestor))
    }

    /// The account's ancestor at `level`, or itself if it lies higher. A top that holds all others is no level.
    pub fn department<'a>(&'a self, cluster: &str, account: &'a str, level: usize) -> &'a str {
        let lineage = self.lineage(cluster, account);
        let parents = self.of(cluster).into_iter().flatten();
        let tops: Vec<&Text> = parents
            .filter(|(_, parent)| parent.is_none())
            .map(|(name, _)| name)
            .collect();
        let starts_at_root = lineage[0] == ROOT_ACCOUNT || tops == [lineage[0]];
        let index = level - 1 + usize::from(starts_at_root);
        lineage.get(index).unwrap_or(&account)
    }
}
