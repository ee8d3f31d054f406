//! Whether the dates of a dump have the day or the month first.

use std::cell::{Cell, OnceCell};

use crate::sources::slurm::values::DayOrder;
use crate::sources::slurm::{Options, Source};

/// Reads a whole dump just to see the order.
pub type Search = fn(&Source, &Options) -> Option<DayOrder>;

pub struct DayOrders {
    search: Search,
    of_dump: OnceCell<Option<DayOrder>>,
    saw_day_first: Cell<bool>,
    saw_month_first: Cell<bool>,
}

impl DayOrders {
    /// `search` is called when the first date needs it.
    pub fn new(search: Search) -> Self {
        Self {
            search,
            of_dump: OnceCell::new(),
            saw_day_first: Cell::new(false),
            saw_month_first: Cell::new(false),
        }
    }

    pub fn of_dump(&self, source: &Source, options: &Options) -> Option<DayOrder> {
        *self.of_dump.get_or_init(|| (self.search)(source, options))
    }

    pub fn found(&self) -> Option<DayOrder> {
        match (self.saw_day_first.get(), self.saw_month_first.get()) {
            (true, false) => Some(DayOrder::DayFirst),
            (false, true) => Some(DayOrder::MonthFirst),
            _ => None,
        }
    }

    pub fn note(&self, order: DayOrder) {
        match order {
            DayOrder::DayFirst => self.saw_day_first.set(true),
            DayOrder::MonthFirst => self.saw_month_first.set(true),
        }
    }
}
