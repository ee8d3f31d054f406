//! The colours of a run's state and efficiencies.

use anstyle::{AnsiColor, Style};

use crate::cli::terminal::{Cell, colour};
use crate::report::Numbers;
use crate::tools::runs::{Efficiency, Grade};

pub fn state_style(state: &str) -> Style {
    match state {
        "COMPLETED" => colour(AnsiColor::Green),
        "RUNNING" | "PENDING" | "SUSPENDED" | "" => colour(AnsiColor::Cyan),
        "CANCELLED" => colour(AnsiColor::Yellow),
        _ => colour(AnsiColor::Red),
    }
}

pub fn efficiency_style(efficiency: Efficiency, share: f64) -> Style {
    match efficiency.grade(share) {
        Grade::Poor => colour(AnsiColor::Red),
        Grade::Fair => Style::new(),
        Grade::Good => colour(AnsiColor::Green),
    }
}

pub fn efficiency_cell(efficiency: Efficiency, share: Option<f64>, numbers: &Numbers) -> Cell {
    match share {
        Some(share) => {
            Cell::number(numbers.percent(share)).styled(efficiency_style(efficiency, share))
        }
        None => Cell::number("-"),
    }
}
