//! Slips in meters and factors, and what the monthly report must then say.
//!
//! The site has 20 nodes, and one job a day on all of them at 10 kW. Its true IT energy is 250 kWh a day.

use jiff::ToSpan;
use jiff::civil::{Date, date};
use serde_json::Value;

use crate::support::*;

const HARDWARE: &str = "energy_sensor = 'node'\n[[cluster.hardware]]\nnodes = 'n[01-20]'\nexclusive = true\ncpus = 32\n";
const WATTS: &str = "idle_watts = 150\nbusy_watts = 600";
const FACTORS: &str = "pue = 1.2\nintensity = 300\n";
const WITH_METER: &str = "pue = 1.2\nintensity = 300\nmeter = 'meter.csv'\n";
const MARCH: Date = date(2025, 3, 1);

fn days(first: Date, count: usize) -> impl Iterator<Item = Date> {
    first.series(1.day()).take(count)
}

fn jobs(first: Date, count: usize) -> String {
    let job = |(id, day): (usize, Date)| {
        let end = day.tomorrow().unwrap();
        format!(
            "{}|ada|a|batch|COMPLETED|{day}T00:00:00|{end}T00:00:00|n[01-20]|640|cpu=640,node=20|500-00:00:00|864000000\n",
            id + 1
        )
    };
    days(first, count).enumerate().map(job).collect()
}

fn site_of(carbon: &str, watts: &str, jobs: &str) -> Scratch {
    Scratch::with_jobs(
        &format!("[carbon]\n{carbon}"),
        &format!("{HARDWARE}{watts}"),
        jobs,
    )
}

fn march(carbon: &str) -> Scratch {
    site_of(carbon, WATTS, &jobs(MARCH, 31))
}

/// March, with a meter that has these cells on each day, counted from 0.
fn metered(carbon: &str, header: &str, cells: impl Fn(usize) -> String) -> Scratch {
    let scratch = march(carbon);
    let rows: String = days(MARCH, 31)
        .enumerate()
        .map(|(at, day)| format!("{day},{}\n", cells(at)))
        .collect();
    scratch.write("meter.csv", format!("time,{header}\n{rows}"));
    scratch
}

fn figure(scratch: &Scratch, month: &str, name: &str) -> Value {
    one(
        &having(
            &scratch.table("month_figures"),
            "month",
            format!("{month}-01"),
        ),
        "figure",
        name,
    )["value"]
        .clone()
}

fn it_kwh_on(scratch: &Scratch, day: &str) -> f64 {
    let mut lines = having(&scratch.table("site_ledger"), "day", day);
    lines.retain(|line| line["line"] != "overhead");
    sum(&lines, "kwh")
}

fn report(scratch: &Scratch) -> String {
    scratch.read("out/reports/2025-03/sustainability.md")
}

fn first_page(scratch: &Scratch) -> String {
    report(scratch).split("\n## ").next().unwrap().to_owned()
}

/// The run warns with these words, and a check fails with them on the report's first page.
#[track_caller]
fn tells(scratch: &Scratch, words: &[&str]) {
    let warnings = scratch.run()["warnings"].to_string();
    let failed = Value::from(having(&scratch.table("checks"), "passed", false)).to_string();
    for word in words {
        assert!(warnings.contains(word), "no {word} in {warnings}");
        assert!(failed.contains(word), "no {word} in {failed}");
    }
    assert!(first_page(scratch).contains("Failed check"));
}

#[test]
fn a_missing_monthly_reading_is_a_gap() {
    let scratch = march(WITH_METER);
    scratch.write(
        "meter.csv",
        "time,it_kwh\n2025-01-15,7750\n2025-02-15,7000\n2025-04-15,7500\n2025-05-15,7750\n",
    );
    scratch.run();
    close(it_kwh_on(&scratch, "2025-03-20"), 240.0);
    close(
        one(&scratch.table("meter_days"), "day", "2025-03-14")["kwh"].clone(),
        250.0,
    );
    assert!(having(&scratch.table("meter_days"), "day", "2025-03-15").is_empty());
}

#[test]
fn missing_daily_readings_are_a_gap_when_the_hour_changes_too() {
    let scratch = march(WITH_METER);
    let row = |day: Date| match day.day() {
        ..10 => format!("{day} 08:00,250\n"),
        10..14 => String::new(),
        _ => format!("{day} 11:00,250\n"),
    };
    scratch.write(
        "meter.csv",
        format!(
            "time,it_kwh\n{}",
            days(MARCH, 31).map(row).collect::<String>()
        ),
    );
    scratch.run();
    close(it_kwh_on(&scratch, "2025-03-09"), 250.0);
    close(it_kwh_on(&scratch, "2025-03-12"), 240.0);
}

#[test]
fn each_part_of_a_file_has_its_own_step() {
    let scratch = site_of(WITH_METER, WATTS, &jobs(date(2025, 1, 1), 90));
    let daily: String = days(MARCH, 20)
        .map(|day| format!("{day} 00:00,250\n"))
        .collect();
    let hourly: String = (0..24)
        .map(|hour| format!("2025-03-21 {hour:02}:00,11\n"))
        .collect();
    scratch.write(
        "meter.csv",
        format!("time,it_kwh\n2025-01-01 00:00,7750\n2025-02-01 00:00,7000\n{daily}{hourly}"),
    );
    scratch.run();
    close(figure(&scratch, "2025-01", "it_kwh"), 7750.0);
    close(figure(&scratch, "2025-02", "it_kwh"), 7000.0);
    close(it_kwh_on(&scratch, "2025-03-20"), 250.0);
    close(it_kwh_on(&scratch, "2025-03-21"), 264.0);
}

#[test]
fn the_released_key_reads_bills_with_an_end() {
    let scratch = march(WITH_METER);
    scratch.write(
        "meter.csv",
        "From,To,facility_mwh\n2025-03-01,2025-03-15,4.5\n2025-03-16,2025-03-31,4.8\n",
    );
    scratch.run();
    close(figure(&scratch, "2025-03", "facility_kwh"), 9300.0);
}

#[test]
fn a_month_with_only_a_meter_has_a_report() {
    let scratch = march(WITH_METER);
    scratch.write("meter.csv", "time,it_kwh\n2025-01-01,7750\n2025-02-01,7000\n2025-03-01,7750\n2025-04-01,7500\n2025-05-01,7750\n");
    scratch.run();
    for (month, kwh) in [
        ("2025-01", 7750.0),
        ("2025-02", 7000.0),
        ("2025-04", 7500.0),
        ("2025-05", 7750.0),
    ] {
        close(figure(&scratch, month, "it_kwh"), kwh);
        assert!(
            scratch
                .path(&format!("out/reports/{month}/sustainability.html"))
                .exists()
        );
    }
}

#[test]
fn an_intensity_file_of_two_days_is_told() {
    for fallback in ["", "intensity_fallback = 300"] {
        let scratch = march(&format!("pue = 1.2\nintensity = 'grid.csv'\n{fallback}"));
        scratch.write(
            "grid.csv",
            "time,intensity\n2025-03-01,100\n2025-03-02,120\n",
        );
        tells(&scratch, &["carbon.intensity", "grid.csv"]);
    }
}

#[test]
fn overhead_from_a_pue_is_an_estimate() {
    let with_default = metered("intensity = 300\nmeter = 'meter.csv'", "it_kwh", |_| {
        "250".into()
    });
    let with_sensors = march(FACTORS);
    let with_facility = metered(WITH_METER, "it_kwh,facility_kwh", |_| "250,300".into());
    let cases = [
        (with_default, "63.7 % was measured"),
        (with_sensors, "83.3 % was measured"),
        (with_facility, "All of the energy was measured"),
    ];
    for (scratch, words) in cases {
        scratch.run();
        assert!(
            first_page(&scratch).contains(words),
            "{}",
            first_page(&scratch)
        );
    }
}

#[test]
fn an_indicator_is_taken_over_the_days_that_both_meters_cover() {
    let cells = |day| {
        format!(
            "250,{},{}",
            if day < 20 { "300" } else { "" },
            if day < 10 { "250" } else { "" }
        )
    };
    let scratch = metered(
        "intensity = 300\nmeter = 'meter.csv'",
        "it_kwh,facility_kwh,water_litres",
        cells,
    );
    scratch.run();
    close(figure(&scratch, "2025-03", "metered_pue"), 1.2);
    close(figure(&scratch, "2025-03", "metered_wue"), 1.0);
    close(
        figure(&scratch, "2025-03", "metered_pue_coverage"),
        20.0 / 31.0,
    );
    let line = |start: &str| {
        report(&scratch)
            .lines()
            .find(|line| line.starts_with(start))
            .unwrap()
            .to_owned()
    };
    assert!(line("| PUE:").contains("64.5"));
    assert!(line("| WUE:").contains("32.3"));
}

#[test]
fn a_meter_in_another_unit_is_told() {
    tells(
        &metered(WITH_METER, "it_kwh", |_| "250000".into()),
        &["meter.csv", "Wh for kWh"],
    );
    tells(
        &metered(WITH_METER, "it_kwh", |_| "0.25".into()),
        &["meter.csv", "MWh for kWh"],
    );
    tells(
        &metered(WITH_METER, "it_kwh", |day| (50_000 + 250 * day).to_string()),
        &["meter.csv", "register"],
    );
}

#[test]
fn an_impossible_ratio_is_told() {
    let with = |header, cells: &'static str| metered(WITH_METER, header, move |_| cells.into());
    tells(
        &with("it_kwh,facility_kwh", "250,300000"),
        &["facility_kwh", "units"],
    );
    tells(
        &with("it_kwh,facility_kwh,reused_heat_kwh", "250,300,660"),
        &["reused_heat_kwh", "above"],
    );

    let scratch = site_of(WITH_METER, WATTS, &jobs(date(2025, 2, 1), 89));
    scratch.write("meter.csv", "time,it_kwh,facility_kwh\n2025-02-01,7000,9800\n2025-03-01,7750,6200\n2025-04-01,7500,9800\n");
    tells(&scratch, &["facility_kwh", "below"]);
}

#[test]
fn a_factor_in_another_unit_is_told() {
    tells(
        &march("pue = 1.2\nintensity = 0.38"),
        &["carbon.intensity", "kg"],
    );
    tells(
        &march(&format!("{FACTORS}residual_mix = 0.62")),
        &["carbon.residual_mix", "kg"],
    );
    tells(
        &site_of(
            FACTORS,
            "idle_watts = 0.15\nbusy_watts = 0.6",
            &jobs(MARCH, 31),
        ),
        &["busy_watts", "kW"],
    );

    let scratch = march("pue = 1.2\nintensity = 'grid.csv'");
    scratch.write(
        "grid.csv",
        "time,intensity\n2025-02-01,0.38\n2025-03-01,0.38\n2025-04-01,0.38\n",
    );
    tells(&scratch, &["grid.csv", "kg"]);
}

#[test]
fn a_clean_grid_and_an_efficient_hall_raise_no_alarm() {
    let scratch = metered(
        "intensity = 15\nmeter = 'meter.csv'",
        "it_kwh,facility_kwh",
        |_| "250,260".into(),
    );
    assert_eq!(scratch.run()["warnings"], serde_json::json!([]));
    assert!(having(&scratch.table("checks"), "passed", false).is_empty());
}

#[test]
fn an_impossible_range_or_validity_is_refused() {
    let contract = "[[carbon.contract]]\nreference = 'wind'\nintensity = 0\nshare = 1\nvalid_from = 2025-06-01\nvalid_until = 2025-01-01";
    for (setting, key) in [
        ("ranges.intensity = 10", "ranges.intensity"),
        ("ranges.pue = -0.5", "ranges.pue"),
        ("ranges.idle = nan", "ranges.idle"),
        (contract, "valid_until"),
    ] {
        march(&format!("{FACTORS}{setting}"))
            .sledger(&["run", "pipeline.toml"])
            .exits(2)
            .says(key);
    }
}

#[test]
fn a_column_of_numbers_that_is_not_used_is_named() {
    let scratch = metered(WITH_METER, "it_kwh,cooling_kwh,total_kwh", |_| {
        "250,40,290".into()
    });
    let warnings = scratch.run()["warnings"].to_string();
    assert!(
        warnings.contains("cooling_kwh") && warnings.contains("total_kwh"),
        "{warnings}"
    );
}

#[test]
fn the_headline_file_has_one_unit_and_the_ledger_says_that_it_rounds() {
    let scratch = march("pue = 1.5\nintensity = 1000");
    scratch.run();
    let csv = scratch.read("out/reports/2025-03/headline.csv");
    assert!(
        csv.contains("Facility energy,11160,") && !csv.contains("MWh") && !csv.contains(",t CO2e"),
        "{csv}"
    );
    assert!(report(&scratch).contains("MWh") && report(&scratch).contains("rounded"));
}

#[test]
fn partitions_of_one_hardware_table_have_their_own_hours() {
    let rows = jobs(MARCH, 31).replace(
        "n[01-20]|640|cpu=640,node=20|500",
        "n[01-16]|512|cpu=512,node=16|400",
    ) + "99|ada|a|short|COMPLETED|2025-03-30T00:00:00|2025-03-31T00:00:00|n[17-20]|128|cpu=128,node=4|100-00:00:00|0\n";
    let scratch = site_of(FACTORS, "partitions = ['batch', 'short']", &rows);
    scratch.run();
    let short = having(&scratch.table("partition_days"), "partition", "short");
    close(sum(&short, "allocated_cpu_hours"), 3072.0);
    assert!(short.iter().all(|day| day["idle_cpu_hours"].is_null()));
    assert!(
        scratch
            .read("out/reports/summary.md")
            .contains("A dump of sinfo says")
    );
}

#[test]
fn a_closed_report_is_verified_and_restored() {
    const PAGE: &str = "out/reports/2025-03/revision-1/sustainability.html";
    let scratch = march(FACTORS);
    scratch.run();
    scratch.sledger(&["close", "2025-03"]).exits(0);
    let signed = scratch.read(PAGE);
    scratch.sledger(&["verify"]).exits(0);

    scratch.write(PAGE, "edited");
    scratch
        .sledger(&["verify"])
        .exits(1)
        .says("revision-1/sustainability.html was changed");
    scratch.remove("out/reports/2025-03/revision-1");
    scratch
        .sledger(&["verify"])
        .exits(1)
        .says("revision-1/sustainability.html is missing");
    scratch
        .sledger(&["run", "pipeline.toml"])
        .exits(0)
        .says("revision-1")
        .says("restored");
    assert_eq!(scratch.read(PAGE), signed);
    scratch.sledger(&["verify"]).exits(0);

    scratch.write(
        "pipeline.toml",
        scratch.read("pipeline.toml").replace("300", "400"),
    );
    scratch.run();
    scratch.remove(PAGE);
    scratch
        .sledger(&["run", "pipeline.toml"])
        .exits(0)
        .says("--give-up-damaged");
    scratch.sledger(&["verify"]).exits(1);
    scratch
        .sledger(&["run", "pipeline.toml", "--give-up-damaged"])
        .exits(0)
        .says("given up");
    scratch.sledger(&["verify"]).exits(0);
}

#[test]
fn the_basis_of_an_intensity_is_the_setting_and_not_its_citation() {
    let fallback = march("intensity_fallback = 300\nintensity_basis = 'life-cycle'");
    fallback.run();
    assert_eq!(
        one(&fallback.table("factors"), "key", "carbon.intensity")["source"],
        "the pipeline file, life-cycle"
    );
    assert!(report(&fallback).contains("not scope 2"));

    let direct = march(&format!(
        "{FACTORS}intensity_source = 'UBA 2024, life-cycle excluded'"
    ));
    direct.run();
    assert!(report(&direct).contains("Scope 2, location-based"));
}
