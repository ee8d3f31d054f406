//! One user's or account's footprint in any period, with the figures that GreenAlgorithms4HPC gives.

mod paragraph;

use anyhow::Result;

use super::timeline::Timeline;
use super::{
    Columns, History, Page, clusters_in, currency, heading_name, read_months, summary, sums, total,
};
use crate::error::usage;
use crate::lake::Lake;
use crate::query::{self, AccountTree, Filter, Key, Usage};
use crate::report::document::{Block, Document};
use crate::report::numbers::{Unit, share};
use crate::report::table::{Data, data};
use crate::stages::account::{CAR_KM_GRAMS, PARIS_DUBLIN_GRAMS, TREE_MONTH_GRAMS};
use crate::tables::{DAILY_ADVICE, DailyUsage, DailyWaste, FACTORS, Factor};
use crate::text::{self, counted};
use crate::time::Period;

/// The subject's rows.
struct Statement<'a> {
    usage: Usage<'a>,
    history: &'a History,
    /// As in "account physics".
    name: String,
    /// The period asked for, or else from the subject's first day of use to its last.
    period: Period,
    total: DailyUsage,
    days: Vec<DailyUsage>,
    partitions: Vec<DailyUsage>,
    accounts: Vec<DailyUsage>,
    waste: Vec<DailyWaste>,
    factors: Vec<Factor>,
}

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

impl<'a> Statement<'a> {
    fn read(
        lake: &'a Lake,
        history: &'a History,
        tree: &'a AccountTree,
        filter: &'a Filter,
        asked: Option<Period>,
    ) -> Result<Self> {
        let names: Vec<String> = filter
            .names()
            .map(|(key, name)| format!("{} {name}", key.name()))
            .collect();
        let name = names.join(", ");
        let when = asked
            .map(|period| format!(" in {period}"))
            .unwrap_or_default();
        let no_use = || usage(format!("the lake has no use by {name}{when}"));

        let searched = asked
            .or_else(|| query::whole_period(lake))
            .ok_or_else(no_use)?;
        let usage = Usage {
            lake,
            tree,
            period: searched,
            filter,
        };
        let days = usage.by(&[Key::Day])?;
        let first = days.iter().map(|row| row.day).min().ok_or_else(no_use)?;
        let last = days.iter().map(|row| row.day).max().ok_or_else(no_use)?;
        let period = asked.unwrap_or(Period::days(first, last));
        let mut waste = query::waste_by(
            lake,
            searched,
            &["cluster", "account", "user_name", "waste_heading"],
        )?;
        waste.retain(|row| {
            filter.holds(
                tree,
                &row.cluster,
                row.account.as_deref(),
                row.user_name.as_deref(),
            )
        });
        Ok(Self {
            history,
            name,
            period,
            total: usage.by(&[])?.pop().unwrap_or_default(),
            days,
            partitions: usage.by(&[Key::Cluster, Key::Partition])?,
            accounts: usage.by(&[Key::Account])?,
            waste,
            factors: read_months(lake, &FACTORS, Period::days(first, last).months())?,
            usage,
        })
    }

    /// The accounts below the subject that had any use.
    fn descendants(&self) -> Vec<&str> {
        let Some(own) = self.usage.filter.account.as_deref() else {
            return Vec::new();
        };
        let mut names: Vec<&str> = self
            .accounts
            .iter()
            .filter_map(|row| row.account.as_deref())
            .filter(|&name| name != own)
            .collect();
        names.sort_unstable();
        names
    }

    fn scope(&self) -> Option<String> {
        self.usage.filter.account.as_ref()?;
        Some(match self.descendants().len() {
            0 if self.usage.tree.names().is_empty() => "The lake has no tree of accounts, so this statement includes no account below this one.".into(),
            0 => "An account's statement includes its descendants. None below this one had any use.".into(),
            count => format!("This statement includes the account's descendants: {} below it had use.", counted(count, "account")),
        })
    }

    fn figures(&self, page: &mut Page) {
        let numbers = &page.numbers;
        let document = &mut page.document;
        let DailyUsage {
            runs,
            cpu_hours,
            gpu_hours,
            billing_hours,
            it_kwh,
            facility_kwh,
            co2e_kg,
            cost,
            ..
        } = self.total;
        document.figure(
            "Carbon footprint",
            numbers.parts(co2e_kg, Unit::Mass),
            ["location-based, with PUE".into()],
        );

        let mut notes = vec![format!("{} before PUE", numbers.energy(it_kwh))];
        notes.extend(cost.map(|cost| {
            format!(
                "costing {} {}",
                numbers.plain(cost),
                currency(&self.factors)
            )
        }));
        document.figure("Energy", numbers.parts(facility_kwh, Unit::Energy), notes);

        let mut notes = vec![
            format!("{} CPU-hours", numbers.plain(cpu_hours)),
            format!("{} GPU-hours", numbers.plain(gpu_hours)),
        ];
        notes.extend(billing_hours.map(|hours| format!("{} billing hours", numbers.plain(hours))));
        document.figure("Jobs", numbers.parts(runs as f64, Unit::Count), notes);

        let incomplete = self
            .waste
            .iter()
            .filter(|row| row.waste_heading != "under-used");
        let [failed_runs, failed_kg] =
            total(incomplete, |row| [Some(row.runs as f64), row.co2e_kg])
                .map(|sum| sum.unwrap_or(0.0));
        let notes = [
            format!(
                "{} of {}",
                numbers.count(failed_runs),
                numbers.count(runs as f64)
            ),
            format!("emitting {}", numbers.mass(failed_kg)),
        ];
        document.figure(
            "Jobs that did not complete",
            numbers.parts(share(failed_runs, runs as f64), Unit::Percent),
            notes,
        );

        let [memory_saving_kg] = total(&self.waste, |row| [row.memory_saving_kg]);
        let [trees, km, flights] = [TREE_MONTH_GRAMS, CAR_KM_GRAMS, PARIS_DUBLIN_GRAMS]
            .map(|grams| numbers.plain(co2e_kg.map(|kg| kg * 1000.0 / grams)));
        document.overview.push(Block::facts([
            (
                "Saved by asking only for the memory needed",
                numbers.mass(memory_saving_kg),
            ),
            (
                "For illustration",
                format!(
                    "{trees} tree-months, {km} km by car, or {flights} flights from Paris to Dublin"
                ),
            ),
        ]));
    }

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
            series: vec![("Emissions", "s1", emissions)],
            as_line: false,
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
            .section("savings", "What could be saved", "", blocks);
        Ok(())
    }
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
