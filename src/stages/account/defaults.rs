//! Which built-in defaults a figure rests on.

use std::sync::LazyLock;

use super::rates::Rate;
use crate::text::Text;

const KEYS: [&str; 7] = [
    "pue",
    "intensity",
    "watts_per_cpu",
    "watts_per_gpu",
    "memory",
    "default_partition",
    "busy_watts",
];

/// Each choice of keys, joined by commas, at the index that has a bit for each. Every run needs one.
static JOINED_KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let joined = |choice: usize| {
        let bits = (0..KEYS.len()).filter(|bit| choice & (1 << bit) != 0);
        bits.map(|bit| KEYS[bit]).collect::<Vec<_>>().join(",")
    };
    (0..1 << KEYS.len()).map(joined).collect()
});

#[derive(Clone, Copy, Default)]
pub struct Defaults {
    pub pue: bool,
    pub intensity: bool,
    pub watts_per_cpu: bool,
    pub watts_per_gpu: bool,
    pub memory: bool,
    pub default_partition: bool,
    /// A node's idle or busy watts are typical figures.
    pub typical_node: bool,
}

impl Defaults {
    /// In the order of [`KEYS`].
    fn flags(&mut self) -> [&mut bool; KEYS.len()] {
        [
            &mut self.pue,
            &mut self.intensity,
            &mut self.watts_per_cpu,
            &mut self.watts_per_gpu,
            &mut self.memory,
            &mut self.default_partition,
            &mut self.typical_node,
        ]
    }

    pub fn note(&mut self, rate: &Rate) {
        self.pue |= rate.default_pue;
        self.intensity |= rate.default_intensity;
    }

    pub fn absorb(&mut self, mut other: Self) {
        for (flag, more) in self.flags().into_iter().zip(other.flags()) {
            *flag |= *more;
        }
    }

    /// The keys of those that were used, joined by commas.
    pub fn keys(mut self) -> Option<Text> {
        let mut choice = 0;
        for (bit, is_used) in self.flags().into_iter().enumerate() {
            choice |= usize::from(*is_used) << bit;
        }
        (choice != 0).then(|| Text::const_new(&JOINED_KEYS[choice]))
    }

    pub fn from_keys(keys: &str) -> Self {
        let mut defaults = Self::default();
        for (key, is_used) in KEYS.into_iter().zip(defaults.flags()) {
            *is_used = keys.split(',').any(|used| used == key);
        }
        defaults
    }
}
