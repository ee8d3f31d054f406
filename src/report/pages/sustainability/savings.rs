//! What would save most, from the site's own figures.

use super::Books;
use crate::report::document::Block;
use crate::report::numbers::{Numbers, Unit, share};
use crate::report::pages::page::Page;
use crate::report::pages::sums::total;
use crate::report::pages::words::is_plain_waste;
use crate::report::table::{Data, data};
use crate::tables::DailyWaste;

/// What a well-cooled centre reaches.
const GOOD_PUE: f64 = 1.2;
/// The share of its overhead that a centre below that is taken to be able to save.
const TUNING_SHARE: f64 = 0.1;

struct Measure {
    name: &'static str,
    facility_kwh: f64,
    assumption: String,
}

pub fn blocks(books: &Books, waste: &[DailyWaste], page: &mut Page) -> Vec<Block> {
    let measures = [
        idle_nodes(books),
        avoidable_energy(books, waste),
        overhead(books, &page.numbers),
    ];
    let per_kwh = |figure| share(books.value(figure), books.value("facility_kwh"));
    let row = |measure: Measure| {
        let priced = |figure| per_kwh(figure).map(|rate| rate * measure.facility_kwh);
        data![
            measure.name,
            measure.facility_kwh,
            priced("co2e_kg"),
            priced("cost"),
            measure.assumption
        ]
    };
    let rows: Vec<_> = measures
        .into_iter()
        .flatten()
        .filter(|measure| measure.facility_kwh > 0.0)
        .map(row)
        .collect();
    if rows.is_empty() {
        return Vec::new();
    }
    let columns = [
        ("Measure", Unit::Text),
        ("Energy", Unit::Energy),
        ("Emissions", Unit::Mass),
        ("Cost", Unit::Amount),
        ("Assumption", Unit::Text),
    ];
    vec![
        page.exported(
            "savings",
            &Data::new("What would save most", &columns, rows).largest_first(1),
        ),
        Block::hint(
            "Savings are facility energy at the mean PUE, intensity and price of these days. They overlap, so they are not summed.",
        ),
    ]
}

fn idle_nodes(books: &Books) -> Option<Measure> {
    Some(Measure {
        name: "Power idle nodes down",
        facility_kwh: books.value("idle_kwh")? * books.value("pue")?,
        assumption: "At most: every node is off whenever no job holds it, and idle parts of shared nodes are packed together.".into(),
    })
}

fn avoidable_energy(books: &Books, waste: &[DailyWaste]) -> Option<Measure> {
    let [kwh] = total(
        waste
            .iter()
            .filter(|row| is_plain_waste(&row.waste_heading)),
        |row| [row.avoidable_kwh],
    );
    Some(Measure {
        name: "Cut the avoidable energy of jobs",
        facility_kwh: kwh? * books.value("pue")?,
        assumption: "At most: no job fails, each asks only for what it uses, and the freed nodes draw nothing.".into(),
    })
}

/// A default PUE says nothing of this site.
fn overhead(books: &Books, numbers: &Numbers) -> Option<Measure> {
    if books
        .factors
        .iter()
        .any(|factor| factor.key == "carbon.pue" && factor.is_default)
    {
        return None;
    }
    let pue = books.value("pue")?;
    let reachable = GOOD_PUE.min(pue - TUNING_SHARE * (pue - 1.0));
    Some(Measure {
        name: "Lower the overhead",
        facility_kwh: books.value("it_kwh")? * (pue - reachable),
        assumption: format!(
            "The PUE falls from {} to {}, at the same IT load.",
            numbers.plain(pue),
            numbers.plain(reachable)
        ),
    })
}
