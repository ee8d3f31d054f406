//! What `scontrol show config` and `sacctmgr show config` print.

use std::collections::BTreeMap;

/// Slurm's own default of `MaxArraySize`.
const MAX_ARRAY_SIZE: usize = 1001;

#[derive(Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// The last value of a name counts: sacctmgr prints slurm.conf's first, and then slurmdbd's own.
    pub fn parse(text: &str) -> Self {
        let mut values = BTreeMap::new();
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            values.insert(name.trim().to_owned(), value.trim().to_owned());
        }
        Self(values)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Whether the setting is a list that has this item.
    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.items(name)
            .any(|listed| listed.eq_ignore_ascii_case(item))
    }

    /// The most tasks of an array that counts from 0.
    pub fn most_array_tasks(&self) -> usize {
        let size = self.get("MaxArraySize").and_then(|size| size.parse().ok());
        let size = size.unwrap_or(MAX_ARRAY_SIZE);
        let mut parameters = self.items("SchedulerParameters");
        let tasks = parameters.find_map(|item| item.strip_prefix("max_array_tasks=")?.parse().ok());
        tasks.unwrap_or(size).min(size)
    }

    /// The login in a value such as `slurm(64030)`.
    pub fn slurm_user(&self) -> Option<&str> {
        self.get("SlurmUser")?.split('(').next()
    }

    fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).unwrap_or_default().split(',').map(str::trim)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_is_limited_by_the_smaller_setting() {
        let cases = [
            ("", 1001),
            ("MaxArraySize = 50", 50),
            (
                "MaxArraySize = 50\nSchedulerParameters = bf_continue,max_array_tasks=4",
                4,
            ),
            (
                "MaxArraySize = 50\nSchedulerParameters = max_array_tasks=400",
                50,
            ),
        ];
        for (text, expected) in cases {
            assert_eq!(Settings::parse(text).most_array_tasks(), expected, "{text}");
        }
    }

    #[test]
    fn the_databases_own_value_counts() {
        let text = "PrivateData = none\n\nSlurmDBD configuration:\nPrivateData = jobs,usage\n\
                    SlurmUser = slurm(64030)";
        let settings = Settings::parse(text);
        assert!(settings.lists("PrivateData", "usage"));

        assert_eq!(settings.slurm_user(), Some("slurm"));
    }
}
