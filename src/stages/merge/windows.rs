//! Runs whose start `sacct -T` has moved to the start of the dump's window.

use std::borrow::Cow;

use super::JobView;
use super::attempts::{MARGIN_SECONDS, PAIRING_SECONDS, distance};
use crate::tables::Source;
use crate::time::HOUR;

/// Gives each such sighting the start that another sighting of its run shows.
pub fn restore_starts(sightings: &mut [Cow<JobView>]) {
    for at in 0..sightings.len() {
        let cut = &sightings[at];
        if !cut.start_may_be_cut {
            continue;
        }
        let earlier = sightings.iter().filter(|other| began_same_run(other, cut));
        let Some(first) =
            earlier.min_by_key(|other| (other.start_time, !other.is_final(), other.elapsed_s))
        else {
            continue;
        };
        let start = first.start_time;
        // A run that was seen whole may have been suspended for a part of the time.
        let of_whole_run = first
            .elapsed_s
            .filter(|_| first.is_final() && cut.is_final());
        let elapsed = of_whole_run.or(cut.elapsed_s.map(|elapsed| elapsed + distance(first, cut)));

        let restored = sightings[at].to_mut();
        restored.start_time = start;
        restored.elapsed_s = elapsed;
    }
}

fn began_same_run(earlier: &JobView, cut: &JobView) -> bool {
    let Some((its_span, cut_span)) = earlier.span().zip(cut.span()) else {
        return false;
    };
    // Other sources' starts differ from sacct's by this much with no window at work.
    let usual_difference = match earlier.source() {
        Some(Source::Squeue) => MARGIN_SECONDS,
        Some(Source::Archive) => PAIRING_SECONDS,
        _ => 60,
    };
    let head_start = cut_span.start - its_span.start;
    let is_of_repeated_hour = head_start == HOUR && cut_span.start % 900 != 0;
    if earlier.start_inferred || head_start < usual_difference || is_of_repeated_hour {
        return false;
    }
    if earlier.is_final() {
        let covers_it =
            its_span.end > cut_span.start && its_span.end + PAIRING_SECONDS >= cut_span.end;
        return covers_it && earlier.state() != "RESIZING";
    }
    // A requeued job has a new Submit.
    earlier.submit_time.is_some() && earlier.submit_time == cut.submit_time
}
