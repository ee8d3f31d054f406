//! Which built-in defaults a figure rests on.

use super::rates::Rate;
use crate::text::Text;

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
    fn by_key(&mut self) -> [(&'static str, &mut bool); 7] {
        [
            ("pue", &mut self.pue),
            ("intensity", &mut self.intensity),
            ("watts_per_cpu", &mut self.watts_per_cpu),
            ("watts_per_gpu", &mut self.watts_per_gpu),
            ("memory", &mut self.memory),
            ("default_partition", &mut self.default_partition),
            ("busy_watts", &mut self.typical_node),
        ]
    }

    pub fn note(&mut self, rate: &Rate) {
        self.pue |= rate.default_pue;
        self.intensity |= rate.default_intensity;
    }

    pub fn absorb(&mut self, mut other: Self) {
        for ((_, own), (_, more)) in self.by_key().into_iter().zip(other.by_key()) {
            *own |= *more;
        }
    }

    /// The keys of those that were used, joined by commas.
    pub fn keys(mut self) -> Option<Text> {
        let used = self.by_key().into_iter().filter(|(_, is_used)| **is_used);
        used.map(|(key, _)| Text::const_new(key))
            .reduce(|all, key| all + "," + &key)
    }

    pub fn from_keys(keys: &str) -> Self {
        let mut defaults = Self::default();
        for (key, is_used) in defaults.by_key() {
            *is_used = keys.split(',').any(|used| used == key);
        }
        defaults
    }
}
