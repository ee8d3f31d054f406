//! A statement as one paragraph, with its method and sources.

use std::collections::BTreeSet;

use super::rows::Statement;
use crate::query::Standing;
use crate::report::numbers::{Numbers, Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::words::{clusters_in, day_name};
use crate::tables::DailyUsage;
use crate::text::{counted, printable};
use crate::time::Period;

pub fn for_a_paper(statement: &Statement, page: &Page) -> String {
    let numbers = &page.numbers;
    let sentences = [
        resources(statement, page),
        footprint(&statement.total, numbers),
        basis(&statement.total, numbers),
        factors(statement, numbers),
        "Idle nodes and the making of the hardware are not included.".into(),
        standing(statement),
    ];
    printable(&sentences.join(" ")).into_owned()
}

fn resources(statement: &Statement, page: &Page) -> String {
    let numbers = &page.numbers;
    let total = &statement.total;

    let below = if statement.descendants().is_empty() {
        ""
    } else {
        " and the accounts below it"
    };
    let clusters = clusters_in(statement.partitions.iter().map(|row| &row.cluster));
    let organisation = page
        .site
        .settings
        .organisation
        .as_ref()
        .map(|name| format!(" of {name}"));
    let gpus = total
        .gpu_hours
        .filter(|&hours| hours > 0.0)
        .map(|hours| format!(" and {} GPU-hours", numbers.plain(hours)));
    format!(
        "{}, {}{below} ran {} on {clusters}{}, which held {} CPU-hours{}, failed runs included.",
        when(statement.period),
        statement.name,
        counted(total.runs as usize, "job"),
        organisation.unwrap_or_default(),
        numbers.plain(total.cpu_hours),
        gpus.unwrap_or_default()
    )
}

fn when(period: Period) -> String {
    let name = |day| day_name(day, "%-d %B %Y");
    if period.first == period.last {
        format!("On {}", name(period.first))
    } else {
        format!("From {} to {}", name(period.first), name(period.last))
    }
}

fn footprint(total: &DailyUsage, numbers: &Numbers) -> String {
    let range = || {
        let kg = total.co2e_kg?;
        let low = kg * share(total.low_kwh, total.it_kwh)?;
        let high = kg * share(total.high_kwh, total.it_kwh)?;
        Some(format!(
            "; plausibly {}, from the uncertainty of the energy",
            numbers.range(kg, low, high, Unit::Mass)
        ))
    };
    format!(
        "They used {} of electricity and emitted {} (location-based{}).",
        numbers.energy(total.facility_kwh),
        numbers.mass(total.co2e_kg),
        range().unwrap_or_default()
    )
}

fn basis(total: &DailyUsage, numbers: &Numbers) -> String {
    const MODELLED: &str = "modelled from each job's allocation and use, after Green Algorithms (Lannelongue et al. 2021, doi:10.1002/advs.202100707) and the nodes' power where that is known";
    match share(total.measured_kwh, total.it_kwh) {
        Some(0.9995..) => "All of the energy was measured by the nodes' sensors.".into(),
        Some(share @ 5e-4..) => format!(
            "Of the energy, {} was measured by the nodes' sensors, and the rest was {MODELLED}.",
            numbers.percent(share)
        ),
        Some(_) => format!("The energy was {MODELLED}."),
        None => format!("Energy without a reading was {MODELLED}."),
    }
}

fn factors(statement: &Statement, numbers: &Numbers) -> String {
    let sources = |key: &str| {
        let factors = statement.factors.iter().filter(|factor| factor.key == key);
        let sources: BTreeSet<&str> = factors.map(|factor| factor.source.as_str()).collect();
        Vec::from_iter(sources)
            .join("; ")
            .replace("the pipeline file", "the site's figure")
    };
    let total = &statement.total;
    let has_other_it = statement
        .factors
        .iter()
        .any(|factor| factor.key == "carbon.other_it_share" && factor.value > 0.0);
    let overhead = if has_other_it {
        "a mean factor for the PUE and for storage and network"
    } else {
        "a mean PUE"
    };
    format!(
        "The figures include {overhead} of {} ({}), and assume a mean grid intensity of {} g CO2e/kWh ({}).",
        numbers.plain(share(total.facility_kwh, total.it_kwh)),
        sources("carbon.pue"),
        numbers.plain(share(
            total.co2e_kg.map(|kg| kg * 1000.0),
            total.facility_kwh
        )),
        sources("carbon.intensity")
    )
}

fn standing(statement: &Statement) -> String {
    let standing = match statement.history.standing_of(statement.period) {
        Standing::Missing => "provisional, as some months have no records",
        other => other.status(),
    };
    format!(
        "They were worked out with sledger {}, and are {standing}.",
        env!("CARGO_PKG_VERSION")
    )
}
