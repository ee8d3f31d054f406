//! What each department used and cost. The rows add up to the site.

use anyhow::Result;

use super::Books;
use super::books::{fully_loaded, rest};
use crate::query::{Accounts, Key, Usage};
use crate::report::document::Block;
use crate::report::numbers::Unit;
use crate::report::pages::page::Page;
use crate::report::table::{Data, Datum, data};
use crate::tables::DailyUsage;

const NOT_IN_JOBS: &str = "(not in jobs)";
const COLUMNS: [(&str, Unit); 11] = [
    ("Department", Unit::Text),
    ("Runs", Unit::Count),
    ("CPU-hours", Unit::Hours),
    ("GPU-hours", Unit::Hours),
    ("Billing hours", Unit::Hours),
    ("IT", Unit::Energy),
    ("Facility", Unit::Energy),
    ("CO2e", Unit::Mass),
    ("Cost", Unit::Amount),
    ("Fully loaded cost", Unit::Amount),
    ("Fully loaded CO2e", Unit::Mass),
];
/// The columns that fit on the page. The file has all.
const SHOWN: [usize; 8] = [0, 2, 3, 4, 6, 7, 8, 9];

pub fn blocks(
    books: &Books,
    usage: &Usage,
    jobs: &DailyUsage,
    page: &mut Page,
) -> Result<Vec<Block>> {
    let level = page.site.settings.accounts.department_level.get();
    let mut departments = usage.by_accounts(&[Key::Account], Accounts::Departments(level))?;
    departments.sort_by(|a, b| b.it_kwh.unwrap_or(0.0).total_cmp(&a.it_kwh.unwrap_or(0.0)));
    let mut rows: Vec<_> = departments
        .iter()
        .map(|department| row(books, department, jobs))
        .collect();
    if let Some(rest) = row_of_rest(books, jobs) {
        rows.push(rest);
    }
    let in_file = Data::new("Chargeback by department", &COLUMNS, rows);
    let table = page.exported_as(
        "chargeback",
        &in_file.with_columns(&SHOWN).with_total(),
        &in_file,
    );

    let mut notes = vec![if books.tree.names().is_empty() {
        "Without a tree of accounts, each account is a department. A dump of sacctmgr or `accounts.hierarchy` gives one."
    } else {
        "A department includes the accounts below it; `accounts.department_level` sets which level that is."
    }];
    notes.push("The last row holds idle nodes and other IT, so that each column adds up to the site's total.");
    let mut blocks = vec![table, Block::hint(notes.join(" "))];
    if books.value("cost").is_some() {
        blocks.push(Block::text(format!(
            "Costs are those of electricity, in {}.",
            books.currency()
        )));
    }
    Ok(blocks)
}

fn row(books: &Books, department: &DailyUsage, jobs: &DailyUsage) -> Vec<Datum> {
    data![
        department
            .account
            .as_deref()
            .unwrap_or("(account not known)"),
        department.runs as f64,
        department.cpu_hours,
        department.gpu_hours,
        department.billing_hours,
        department.it_kwh,
        department.facility_kwh,
        department.co2e_kg,
        department.cost,
        fully_loaded(books, "cost", |row| row.cost, department, jobs),
        fully_loaded(books, "co2e_kg", |row| row.co2e_kg, department, jobs)
    ]
}

/// Its fully loaded figures are 0, unless there are no jobs to load them on.
fn row_of_rest(books: &Books, jobs: &DailyUsage) -> Option<Vec<Datum>> {
    let facility_kwh = rest(books, "facility_kwh", jobs.facility_kwh)?;
    let kg = rest(books, "co2e_kg", jobs.co2e_kg);
    let cost = rest(books, "cost", jobs.cost);
    let unloaded = |amount: Option<f64>| {
        amount.map(|amount| if jobs.it_kwh > Some(0.0) { 0.0 } else { amount })
    };
    let no_hours = |of_jobs: Option<f64>| of_jobs.map(|_| 0.0);
    Some(data![
        NOT_IN_JOBS,
        0.0,
        no_hours(jobs.cpu_hours),
        no_hours(jobs.gpu_hours),
        no_hours(jobs.billing_hours),
        rest(books, "it_kwh", jobs.it_kwh),
        facility_kwh,
        kg,
        cost,
        unloaded(cost),
        unloaded(kg)
    ])
}
