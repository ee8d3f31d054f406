//! What meters measure, and their readings.

use serde::{Deserialize, Serialize};

use crate::text::Text;
use crate::time::Span;

#[derive(Clone, Debug, Serialize)]
pub struct Reading {
    pub cluster: Option<Text>,
    pub gauge: Gauge,
    pub span: Span,
    pub amount: f64,
}

/// For messages on a gauge's readings.
#[derive(Clone, Debug, Serialize)]
pub struct MeterFile {
    pub gauge: Gauge,
    pub cluster: Option<Text>,
    pub name: String,
}

/// What a meter measures.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Gauge {
    It,
    Facility,
    OtherIt,
    Water,
    ReusedHeat,
    Renewable,
}

impl Gauge {
    pub const ALL: [Self; 6] = [
        Self::It,
        Self::Facility,
        Self::OtherIt,
        Self::Water,
        Self::ReusedHeat,
        Self::Renewable,
    ];

    pub fn name(self) -> &'static str {
        self.column().rsplit_once('_').map_or("", |(name, _)| name)
    }

    pub fn quantity(self) -> &'static str {
        if self == Self::Water {
            "water"
        } else {
            "energy or power"
        }
    }

    pub fn column(self) -> &'static str {
        match self {
            Self::It => "it_kwh",
            Self::Facility => "facility_kwh",
            Self::OtherIt => "other_it_kwh",
            Self::Water => "water_litres",
            Self::ReusedHeat => "reused_heat_kwh",
            Self::Renewable => "renewable_kwh",
        }
    }
}

impl Reading {
    /// The part of the amount that falls in `span`, by time.
    pub fn during(&self, span: Span) -> f64 {
        self.amount * self.span.overlap(span) as f64 / self.span.seconds() as f64
    }
}
