//! One user's or account's footprint in any period, with the figures that GreenAlgorithms4HPC gives.
//!
//! Must not know: anybody's use but the subject's.

mod paragraph;
mod rows;

use anyhow::Result;

use self::rows::Statement;
use super::page::Page;
use super::sums::{currency, sums, total};
use super::timeline::Timeline;
use super::words::{clusters_in, heading_name};
use super::{Columns, History, summary};
use crate::lake::Lake;
use crate::query::{self, AccountTree, Filter, Key, Usage};
use crate::report::document::{Block, Document};
use crate::report::numbers::{Unit, share};
use crate::report::render::svg::{Series, Shape};
use crate::report::table::{Data, data};
use crate::stages::account::{CAR_KM_GRAMS, PARIS_DUBLIN_GRAMS, TREE_MONTH_GRAMS};
use crate::tables::{DAILY_ADVICE, DailyUsage};
use crate::text;
use crate::time::Period;

const SAVINGS_GUIDE: &str =
    "Every run that ended well stands under \"Under-used\", however little it left unused.";

pub fn file_name(subject: &Filter) -> String {
    let parts = subject
        .names()
        .map(|(key, name)| format!("{}-{}", key.name(), text::path_safe(name)));
    parts.collect::<Vec<_>>().join("-")
}

pub fn document(
    lake: &Lake,
    history: &History,
    subject: &Filter,
    period: Option<Period>,
    mut page: Page,
) -> Result<Document> {
    let tree = AccountTree::read(lake, page.site)?;
    query::check_names(lake, &tree, subject)?;
    let statement = Statement::read(lake, history, &tree, subject, period)?;
    let clusters = clusters_in(statement.partitions.iter().map(|row| &row.cluster));
    let days = format!("{} to {}", statement.period.first, statement.period.last);
    page.head("Footprint statement", &statement.name, [clusters, days]);
    page.notice_defaults(&statement.factors);
    page.document.lead = statement.scope();
    statement.figures(&mut page);
    let paragraph = Block::text(paragraph::for_a_paper(&statement, &page));
    page.document.section(
        "paragraph",
        "For a paper or a grant report",
        "",
        vec![paragraph],
    );
    statement.origins(&mut page);
    statement.savings(&mut page)?;
    Ok(page.document)
}

fn usage_table(title: &str, keys: &[Key], rows: &[DailyUsage], page: &Page) -> Block {
    let names: Vec<String> = keys
        .iter()
        .map(|key| key.name()[..1].to_uppercase() + &key.name()[1..])
        .collect();
    let mut columns: Vec<_> = names
        .iter()
        .map(|name| (name.as_str(), Unit::Text))
        .collect();
    columns.extend([
        ("CPU-hours", Unit::Hours),
        ("GPU-hours", Unit::Hours),
        ("Billing hours", Unit::Hours),
        ("Energy", Unit::Energy),
        ("Emissions", Unit::Mass),
    ]);
    let rows = rows.iter().map(|row| {
        let names = keys.iter().map(|key| key.of(row).as_deref().into());
        names
            .chain(data![
                row.cpu_hours,
                row.gpu_hours,
                row.billing_hours,
                row.facility_kwh,
                row.co2e_kg
            ])
            .collect()
    });
    let last = columns.len() - 1;
    page.table(
        &Data::new(title, &columns, rows)
            .largest_first(last)
            .with_meter(last)
            .with_total(),
    )
}

impl Statement<'_> {
    fn origins(&self, page: &mut Page) {
        let timeline = Timeline::of(self.period);
        let by_slot = sums(
            &self.days,
            |row| timeline.slot(row.day),
            |row| [row.co2e_kg],
        );
        let emissions = timeline
            .slots()
            .iter()
            .map(|slot| by_slot.get(slot)?[0])
            .collect();
        let mut blocks = vec![page.chart(Columns {
            title: "Emissions over time",
            caption: "Energy belongs to the day on which it was used.".into(),
            unit: Unit::Mass,
            unit_name: "",
            label_name: timeline.step(),
            labels: timeline.labels(),
            series: vec![Series::new("Emissions", "s1", emissions)],
            shape: Shape::Bars,
        })];
        blocks.push(usage_table(
            "By partition",
            &[Key::Cluster, Key::Partition],
            &self.partitions,
            page,
        ));
        if self.accounts.len() > 1 || !self.descendants().is_empty() {
            blocks.push(usage_table(
                "By account, each without those below it",
                &[Key::Account],
                &self.accounts,
                page,
            ));
        }
        page.document
            .section("use", "Where it came from", "", blocks);
    }

    fn savings(&self, page: &mut Page) -> Result<()> {
        let by_heading = sums(
            &self.waste,
            |row| row.waste_heading.as_str(),
            |row| [Some(row.runs as f64), row.it_kwh, row.avoidable_kwh],
        );
        let rows = by_heading
            .into_iter()
            .map(|(heading, [runs, kwh, avoidable])| {
                data![heading_name(heading), runs, kwh, avoidable]
            });
        let columns = [
            ("Heading", Unit::Text),
            ("Runs", Unit::Count),
            ("IT energy", Unit::Energy),
            ("Avoidable", Unit::Energy),
        ];
        let mut blocks = vec![page.table(&Data::new("By outcome", &columns, rows).with_total())];

        let Usage {
            lake,
            tree,
            period,
            filter,
        } = self.usage;
        let mut advice = query::rows_in(lake, &DAILY_ADVICE, period, |row| row.day)?;
        advice.retain(|row| {
            filter.holds(
                tree,
                &row.cluster,
                row.account.as_deref(),
                row.user_name.as_deref(),
            )
        });
        if !advice.is_empty() {
            blocks.push(summary::advice(lake, &advice, &page.numbers));
        }
        page.document
            .section("savings", "What could be saved", SAVINGS_GUIDE, blocks);
        Ok(())
    }

    fn figures(&self, page: &mut Page) {
        let numbers = &page.numbers;
        let document = &mut page.document;
        let total = &self.total;
        document.figure(
            "Carbon footprint",
            numbers.parts(total.co2e_kg, Unit::Mass),
            ["location-based, with PUE".into()],
        );
        let mut notes = vec![format!("{} before PUE", numbers.energy(total.it_kwh))];
        if let Some(cost) = total.cost {
            notes.push(format!(
                "costing {} {}",
                numbers.plain(cost),
                currency(&self.factors)
            ));
        }
        document.figure(
            "Energy",
            numbers.parts(total.facility_kwh, Unit::Energy),
            notes,
        );
        let mut notes = vec![
            format!("{} CPU-hours", numbers.plain(total.cpu_hours)),
            format!("{} GPU-hours", numbers.plain(total.gpu_hours)),
        ];
        if let Some(hours) = total.billing_hours {
            notes.push(format!("{} billing hours", numbers.plain(hours)));
        }
        document.figure("Jobs", numbers.parts(total.runs as f64, Unit::Count), notes);
        self.incomplete_jobs(page);
        self.illustrations(page);
    }

    fn incomplete_jobs(&self, page: &mut Page) {
        let numbers = &page.numbers;
        let all_runs = self.total.runs as f64;
        let incomplete = self
            .waste
            .iter()
            .filter(|row| row.waste_heading != "under-used");
        let [runs, kg] = total(incomplete, |row| [Some(row.runs as f64), row.co2e_kg])
            .map(|sum| sum.unwrap_or(0.0));
        let notes = [
            format!("{} of {}", numbers.count(runs), numbers.count(all_runs)),
            format!("emitting {}", numbers.mass(kg)),
        ];
        page.document.figure(
            "Jobs that did not complete",
            numbers.parts(share(runs, all_runs), Unit::Percent),
            notes,
        );
    }

    fn illustrations(&self, page: &mut Page) {
        let numbers = &page.numbers;
        let [memory_saving_kg] = total(&self.waste, |row| [row.memory_saving_kg]);
        let in_units_of =
            |grams: f64| numbers.plain(self.total.co2e_kg.map(|kg| kg * 1000.0 / grams));
        let illustration = format!(
            "{} tree-months, {} km by car, or {} flights from Paris to Dublin",
            in_units_of(TREE_MONTH_GRAMS),
            in_units_of(CAR_KM_GRAMS),
            in_units_of(PARIS_DUBLIN_GRAMS)
        );
        page.document.overview.push(Block::facts([
            (
                "Saved by asking only for the memory needed",
                numbers.mass(memory_saving_kg),
            ),
            ("For illustration", illustration),
        ]));
    }
}
