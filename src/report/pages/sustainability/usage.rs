//! Who used the energy, how well, and what was wasted.

use anyhow::Result;

use super::{Books, line_groups, line_series};
use crate::query;
use crate::report::document::Block;
use crate::report::numbers::{Unit, share};
use crate::report::pages::{
    Columns, Page, day_name, heading_name, is_plain_waste, rule_title, sums, total,
};
use crate::report::table::{Data, data};
use crate::stages::account::known_sum;
use crate::tables::DailyUsage;
use crate::time::Day;

const TOP_ACCOUNTS: usize = 15;

pub fn breakdowns(books: &Books, page: &mut Page) -> Result<()> {
    let mut blocks = by_day(books, page);
    let by_cluster = sums(
        &books.ledger,
        |row| (row.cluster.is_none(), row.cluster.as_deref()),
        |row| [line_groups(row)[0], Some(row.kwh), Some(row.co2e_kg)],
    );
    let rows = by_cluster
        .into_iter()
        .map(|((_, cluster), [jobs, kwh, kg])| {
            data![
                cluster.unwrap_or("Site-wide, in no cluster"),
                jobs.unwrap_or(0.0),
                kwh,
                kg
            ]
        });
    let columns = [
        ("Cluster", Unit::Text),
        ("Jobs", Unit::Energy),
        ("All lines", Unit::Energy),
        ("Emissions", Unit::Mass),
    ];
    let clusters = page.exported(
        "by-cluster",
        &Data::new("By cluster", &columns, rows).with_total(),
    );

    let usage = query::usage_by(
        books.lake,
        books.month,
        &["cluster", "partition", "account"],
    )?;
    let amounts = |row: &&DailyUsage| {
        [
            Some(row.runs as f64),
            row.cpu_hours,
            row.gpu_hours,
            row.it_kwh,
            row.facility_kwh,
            row.co2e_kg,
        ]
    };
    let [.., jobs_kwh, jobs_facility, jobs_kg] = total(&usage, amounts);
    let by_partition = sums(
        &usage,
        |row| (row.cluster.as_str(), row.partition.as_deref()),
        amounts,
    );
    let rows = by_partition
        .into_iter()
        .map(|((cluster, partition), [.., kwh, kg])| {
            data![
                format!("{cluster} {}", partition.unwrap_or("(partition not known)")),
                kwh,
                kg
            ]
        });
    let mut partitions = Data::new(
        "By partition",
        &[
            ("Partition", Unit::Text),
            ("Facility energy", Unit::Energy),
            ("Emissions", Unit::Mass),
        ],
        rows,
    );
    let rest = |all: &str, jobs: Option<f64>| books.value(all).map(|all| all - jobs.unwrap_or(0.0));
    if rest("facility_kwh", jobs_facility).is_some_and(|rest| rest.abs() > 1e-6) {
        partitions.rows.push(data![
            "Other, not in jobs",
            rest("facility_kwh", jobs_facility),
            rest("co2e_kg", jobs_kg)
        ]);
    }
    blocks.push(Block::pair([
        clusters,
        page.exported("by-partition", &partitions.largest_first(2).with_total()),
    ]));

    let loaded = |kwh: Option<f64>, kg: Option<f64>| {
        Some(kg? + share(kwh, jobs_kwh)? * rest("co2e_kg", jobs_kg)?)
    };
    let rows = sums(&usage, |row| row.account.as_deref(), amounts)
        .into_iter()
        .map(|(account, [runs, cpu, gpu, kwh, _, kg])| {
            data![
                account.unwrap_or("(account not known)"),
                runs,
                cpu,
                gpu,
                kwh,
                kg,
                loaded(kwh, kg)
            ]
        });
    let columns = [
        ("Account", Unit::Text),
        ("Runs", Unit::Count),
        ("CPU-hours", Unit::Hours),
        ("GPU-hours", Unit::Hours),
        ("IT energy", Unit::Energy),
        ("Own jobs", Unit::Mass),
        ("Fully loaded", Unit::Mass),
    ];
    blocks.push(
        page.exported(
            "by-account",
            &Data::new("By account", &columns, rows)
                .largest_first(6)
                .top(TOP_ACCOUNTS)
                .with_meter(6)
                .with_total(),
        ),
    );
    page.document.section(
        "breakdowns",
        "6. Breakdowns",
        "Fully loaded emissions add an account's part of all other lines, in proportion to its jobs' energy.",
        blocks,
    );
    Ok(())
}

/// Energy above intensity, on one time axis: was it us or the grid?
fn by_day(books: &Books, page: &mut Page) -> Vec<Block> {
    let (days, totals): (Vec<Day>, _) = (
        books.month.days().collect(),
        sums(
            &books.ledger,
            |row| row.day,
            |row| [Some(row.kwh), Some(row.co2e_kg)],
        ),
    );
    let intensity = |day: &Day| {
        totals
            .get(day)
            .and_then(|&[kwh, kg]| share(kg.map(|kg| kg * 1000.0), kwh))
    };
    let rows = totals
        .iter()
        .map(|(day, &[kwh, kg])| data![day.to_string(), kwh, intensity(day), kg]);
    page.exported(
        "by-day",
        &Data::new(
            "",
            &[
                ("Day", Unit::Text),
                ("Facility", Unit::Energy),
                ("Intensity g per kWh", Unit::Rate),
                ("Emissions", Unit::Mass),
            ],
            rows,
        ),
    );
    let labels: Vec<String> = days.iter().map(|&day| day_name(day, "%-d")).collect();
    let peak = totals
        .iter()
        .max_by(|a, b| a.1[0].unwrap_or(0.0).total_cmp(&b.1[0].unwrap_or(0.0)));
    let mut blocks = vec![
        page.chart(Columns {
            title: "Facility energy by day",
            caption: peak
                .map(|(day, [kwh, _])| {
                    format!(
                        "The most was used on {}: {}.",
                        day_name(*day, "%-d %B"),
                        page.numbers.energy(*kwh)
                    )
                })
                .unwrap_or_default(),
            unit: Unit::Energy,
            unit_name: "",
            label_name: "Day",
            labels: labels.clone(),
            series: line_series(
                &sums(&books.ledger, |row| row.day, line_groups),
                days.clone(),
            ),
            as_line: false,
        }),
    ];
    let values: Vec<Option<f64>> = days.iter().map(intensity).collect();
    let (low, high) = values
        .iter()
        .flatten()
        .fold((f64::MAX, 0.0_f64), |(low, high), value| {
            (low.min(*value), high.max(*value))
        });
    blocks.push(if high - low < 0.5 {
        Block::hint("The grid's intensity is one value for the month. An hourly file in `carbon.intensity` would show how it varied.")
    } else {
        let caption = format!("Weighted by use, it ranged from {} to {} g CO2e/kWh.", page.numbers.plain(low), page.numbers.plain(high));
        let series = vec![("Intensity, g/kWh", "s2", values)];
        page.chart(Columns { title: "Grid intensity by day", caption, unit: Unit::Rate, unit_name: "g CO2e/kWh", label_name: "Day", labels, series, as_line: true })
    });
    blocks
}

pub fn rates(books: &Books, page: &mut Page) {
    let by_cluster = sums(
        &books.fullness,
        |row| row.cluster.as_str(),
        |row| {
            let all = row.idle_cpu_hours.and(known_sum([
                row.allocated_cpu_hours,
                row.idle_cpu_hours,
                row.down_cpu_hours,
            ]));
            let node_hours =
                |cpu_hours: Option<f64>| Some(share(cpu_hours, all)? * row.total_node_hours?);
            [
                node_hours(row.allocated_cpu_hours),
                node_hours(row.idle_cpu_hours),
                node_hours(row.down_cpu_hours),
                row.allocated_cpu_hours,
                row.allocated_gpu_hours,
            ]
        },
    );
    let rows = by_cluster
        .into_iter()
        .map(|(cluster, [held, idle, down, cpu, gpu])| {
            data![
                cluster,
                share(held, known_sum([held, idle, down])),
                held,
                idle,
                down,
                cpu,
                gpu
            ]
        });
    let columns = [
        ("Cluster", Unit::Text),
        ("Allocated", Unit::Percent),
        ("Allocated node-hours", Unit::Hours),
        ("Idle", Unit::Hours),
        ("Down", Unit::Hours),
        ("CPU-hours", Unit::Hours),
        ("GPU-hours", Unit::Hours),
    ];
    let mut blocks = vec![
        page.exported(
            "utilisation",
            &Data::new("Utilisation", &columns, rows)
                .with_meter(1)
                .with_total(),
        ),
    ];
    let rows = [
        ("Core-hour, jobs without a GPU", "cpu"),
        ("GPU-hour, jobs with one", "gpu"),
    ]
    .into_iter()
    .filter_map(|(name, kind)| {
        let [kwh, grams, sci] =
            ["kwh", "g", "sci_g"].map(|what| books.value(&format!("{what}_per_{kind}_hour")));
        kwh.map(|kwh| data![name, kwh * 1000.0, grams, sci])
    });
    let rates = Data::new(
        "Rates",
        &[
            ("For each", Unit::Text),
            ("Facility Wh", Unit::Rate),
            ("g CO2e", Unit::Rate),
            ("With embodied (SCI)", Unit::Rate),
        ],
        rows,
    );
    let indicators = [
        ("PUE: facility over IT energy", "metered_pue"),
        ("WUE: litres for each IT kWh", "metered_wue"),
        ("ERF: reused heat over facility energy", "metered_erf"),
        ("REF: renewable over facility energy", "metered_ref"),
    ];
    let indicators = Data::new(
        "Facility indicators, from meters",
        &[
            ("Indicator", Unit::Text),
            ("Value", Unit::Rate),
            ("Coverage", Unit::Percent),
        ],
        indicators.into_iter().filter_map(|(name, figure)| {
            Some(data![
                name,
                books.value(figure)?,
                books.value(&format!("{figure}_coverage"))
            ])
        }),
    );
    let tables = [("rates", &rates), ("indicators", &indicators)]
        .into_iter()
        .filter(|(_, data)| !data.rows.is_empty());
    blocks.push(Block::pair(
        tables.map(|(name, data)| page.exported(name, data)),
    ));
    if indicators.rows.is_empty() {
        blocks.push(Block::hint(
            "Facility indicators (PUE, WUE, ERF, REF) need meters of the IT and of the facility, in `[[carbon.meters]]`.",
        ));
    } else {
        blocks.push(Block::hint("An indicator is taken over the time that both of its meters cover. Coverage is that time's share of the month."));
    }
    page.document.section(
        "rates",
        "7. Utilisation and rates",
        "Rates are those of the jobs themselves, with PUE and without idle nodes.",
        blocks,
    );
}

pub fn waste(books: &Books, page: &mut Page) -> Result<()> {
    let waste = query::waste_by(books.lake, books.month, &["waste_heading"])?;
    let findings = query::findings_by(books.lake, books.month, &["tag"])?;
    let mut blocks = Vec::new();
    if waste.is_empty() {
        blocks.push(Block::hint(
            "Waste is judged on runs that ended, which needs sacct or a job archive.",
        ));
    } else {
        let by_heading = sums(
            &waste,
            |row| {
                (
                    !is_plain_waste(&row.waste_heading),
                    row.waste_heading.as_str(),
                )
            },
            |row| [Some(row.runs as f64), row.it_kwh, row.avoidable_kwh],
        );
        let rows = by_heading
            .into_iter()
            .map(|((is_apart, heading), [runs, kwh, avoidable])| {
                let (avoidable, apart) = if is_apart {
                    (Some(0.0), avoidable)
                } else {
                    (avoidable, Some(0.0))
                };
                data![heading_name(heading), runs, kwh, avoidable, apart]
            });
        let columns = [
            ("Heading", Unit::Text),
            ("Runs", Unit::Count),
            ("IT energy", Unit::Energy),
            ("Avoidable", Unit::Energy),
            ("Lost unless checkpointed", Unit::Energy),
        ];
        blocks.push(
            page.exported(
                "waste-by-heading",
                &Data::new("By heading", &columns, rows)
                    .with_meter(3)
                    .with_total(),
            ),
        );
        let [saving] = total(&waste, |row| [row.memory_saving_kg]);
        blocks.extend(saving.map(|kg| {
            Block::text(format!(
                "Apart from this, asking only for the memory needed would have saved {}.",
                page.numbers.mass(kg)
            ))
        }));
    }
    if !findings.is_empty() {
        let by_rule = sums(
            &findings,
            |row| row.tag.as_str(),
            |row| {
                [
                    Some(row.runs as f64),
                    row.cpu_hours,
                    row.gpu_hours,
                    row.it_kwh,
                ]
            },
        );
        let rows = by_rule.into_iter().map(|(tag, [runs, cpu, gpu, kwh])| {
            data![rule_title(books.lake, tag), tag, runs, cpu, gpu, kwh]
        });
        let columns = [
            ("Rule", Unit::Text),
            ("Tag", Unit::Text),
            ("Runs", Unit::Count),
            ("CPU-hours", Unit::Hours),
            ("GPU-hours", Unit::Hours),
            ("IT energy of the runs", Unit::Energy),
        ];
        blocks.push(
            page.exported(
                "waste-by-rule",
                &Data::new("By performance rule", &columns, rows)
                    .largest_first(5)
                    .with_meter(5),
            ),
        );
    }
    page.document.section("waste", "8. Waste", "Each run that ended in the month has one heading, so those add up. Rules overlap, and are not summed. A run without measurements claims no waste.", blocks);
    Ok(())
}
