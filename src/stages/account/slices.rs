//! The rows that the accounts hand to the summaries.

use crate::tables::row::row;
use crate::time::{Day, QUARTER_HOUR, Span};

row! {
    /// A run's part in one day, or a user's in sreport.
    Slice {
        /// The site's day.
        day: Day,
        /// The partition.
        partition: Option<Text>,
        /// The account.
        account: Option<Text>,
        /// The user.
        user_name: Option<Text>,
        /// The quality of service.
        qos: Option<Text>,
        /// The type of the GPUs.
        gpu_type: Option<Text>,
        /// The application.
        application: Option<Text>,
        /// As in `job_carbon`.
        basis: Text,
        /// 1 on the day on which the run ended, else 0.
        runs: i64,
        /// True for a run with a GPU.
        has_gpu: bool,
        /// CPUs held, times time.
        cpu_hours: Option<f64>,
        /// GPUs held, times time.
        gpu_hours: Option<f64>,
        /// Nodes held, times time.
        node_hours: Option<f64>,
        /// The billing TRES, times time.
        billing_hours: Option<f64>,
        /// IT energy.
        it_kwh: Option<f64>,
        /// Low end of its plausible range.
        low_kwh: Option<f64>,
        /// High end of that range.
        high_kwh: Option<f64>,
        /// The part of `it_kwh` that sensors measured.
        measured_kwh: Option<f64>,
        /// IT energy with other IT and PUE.
        facility_kwh: Option<f64>,
        /// Location-based emissions.
        co2e_kg: Option<f64>,
        /// Amortised emissions of making the nodes.
        embodied_kg: Option<f64>,
        /// Cost of `facility_kwh`.
        cost: Option<f64>,
        /// As in `daily_work`.
        watched_cpu_hours: Option<f64>,
        /// As in `daily_work`.
        used_cpu_hours: Option<f64>,
        /// As in `daily_work`.
        watched_gpu_hours: Option<f64>,
        /// As in `daily_work`.
        used_gpu_hours: Option<f64>,
    }
}

row! {
    /// A run's part in one day and on one node.
    NodeSlice {
        /// The node.
        node: Text,
        /// The run's partition.
        partition: Option<Text>,
        /// CPUs held there, times time.
        cpu_hours: Option<f64>,
        /// GPUs held there, times time.
        gpu_hours: Option<f64>,
        /// The node's CPUs, by the archive's topology.
        node_cpus: Option<i64>,
        /// Its GPUs, in the same way.
        node_gpus: Option<i64>,
    }
}

row! {
    /// A whole run, on the day on which it ended.
    Outcome {
        /// The run's place among those of the day that held resources.
        run: i64,
        /// Its id as Slurm prints it.
        slurm_id: Text,
        /// The account.
        account: Option<Text>,
        /// The user.
        user_name: Option<Text>,
        /// As in `job_carbon`.
        waste_heading: Option<Text>,
        /// Whether that heading is `failed`.
        has_failed: bool,
        /// CPUs held, times time.
        cpu_hours: Option<f64>,
        /// GPUs held, times time.
        gpu_hours: Option<f64>,
        /// IT energy.
        it_kwh: Option<f64>,
        /// Location-based emissions.
        co2e_kg: Option<f64>,
        /// IT energy that could have been saved.
        avoidable_kwh: Option<f64>,
        /// Emissions saved by asking only for the memory needed.
        memory_saving_kg: Option<f64>,
    }
}

/// An amount for each quarter hour of a day or a month.
#[derive(Clone)]
pub struct Quarters {
    start: i64,
    pub amounts: Vec<f64>,
}

impl Quarters {
    pub fn over(span: Span) -> Self {
        let count = (span.seconds() as usize).div_ceil(QUARTER_HOUR as usize);
        Self {
            start: span.start,
            amounts: vec![0.0; count],
        }
    }

    fn index(&self, instant: i64) -> usize {
        ((instant - self.start) / QUARTER_HOUR) as usize
    }

    /// Spreads `amount` evenly over `span`, which must lie within.
    pub fn spread(&mut self, span: Span, amount: f64) {
        let first = self.index(span.start);
        let last = self.index(span.start.max(span.end - 1));
        if first == last {
            self.amounts[first] += amount;
            return;
        }
        let each_second = amount / span.seconds() as f64;
        let start_of = |index: usize| self.start + index as i64 * QUARTER_HOUR;
        let seconds_in_first = start_of(first + 1) - span.start;
        let seconds_in_last = span.end - start_of(last);
        self.amounts[first] += each_second * seconds_in_first as f64;
        for sum in &mut self.amounts[first + 1..last] {
            *sum += each_second * QUARTER_HOUR as f64;
        }
        self.amounts[last] += each_second * seconds_in_last as f64;
    }

    /// The amount in `span`, which must lie within.
    pub fn during(&self, span: Span) -> f64 {
        let part = |index: usize| {
            let start = self.start + index as i64 * QUARTER_HOUR;
            self.amounts[index] * Span::new(start, start + QUARTER_HOUR).overlap(span) as f64
                / QUARTER_HOUR as f64
        };
        (self.index(span.start)..=self.index(span.end - 1))
            .map(part)
            .sum()
    }

    /// Adds the amounts of the quarter hours from `start` on.
    pub fn add(&mut self, start: i64, amounts: &[f64]) {
        let first = self.index(start);
        for (sum, amount) in self.amounts[first..].iter_mut().zip(amounts) {
            *sum += amount;
        }
    }
}
