//! `sledger report --period`

use serde_json::Value;

use crate::support::*;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const NODES: &str = "[[cluster.hardware]]\npartitions = ['p']\nnodes = 'n[1-2]'\ncpus = 100\nidle_watts = 200\nbusy_watts = 700";
const SETTINGS: &str = "
[accounts]
hierarchy = 'tree.csv'
[carbon]
meter = 'meter.csv'
tariff = 0.5
intensity = 900
[[carbon.years]]
year = 2026
intensity = 100
intensity_source = 'Agency 2026'
residual_mix = 400
residual_mix_source = 'Mix 2026'
";
/// The two days have a PUE of 2 and of 1.1, which together is 130 over 110.
const METER: &str = "time,it_kwh,facility_kwh\n2026-03-02,10,20\n2026-03-03,100,110\n";

/// A whole node is busy for ten hours on each of two days, which is 7 kWh.
fn centre() -> Scratch {
    let run = |account, start| Run {
        account,
        cpus: 100,
        busy_cpus: 100.0,
        ..Run::new("ada", "n1", start, 10 * HOUR)
    };
    let runs = [run("plasma", 0), run("arts", 30 * DAY)];
    let scratch = Scratch::with_jobs(SETTINGS, NODES, &dump(&runs));
    scratch.write("tree.csv", "science,\nplasma,science\narts,\n");
    scratch.write("meter.csv", METER).run();
    scratch
}

fn report(scratch: &Scratch, period: &str) -> Value {
    scratch.sledger(&["report", "--period", period]).exits(0);
    let json = scratch.read(&format!("out/reports/{period}/sustainability.json"));
    serde_json::from_str(&json).unwrap()
}

fn figure(report: &Value, name: &str) -> f64 {
    report["figures"][name]["value"].as_f64().expect(name)
}

fn records(scratch: &Scratch, path: &str) -> Vec<Value> {
    let text = scratch.read(&format!("out/reports/{path}"));
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    let value = |cell: &str| cell.parse::<f64>().map_or(Value::from(cell), Value::from);
    let object = |record: csv::StringRecord| header.iter().zip(record.iter().map(value)).collect();
    reader.records().map(Result::unwrap).map(object).collect()
}

#[test]
fn a_periods_sums_are_those_of_its_days() {
    let scratch = centre();
    let ledger = scratch.table("site_ledger");
    let cases = [
        ("2026", "2026-01-01", "2026-12-31"),
        ("2026-Q1", "2026-01-01", "2026-03-31"),
        ("2026-03-20..2026-04-01", "2026-03-20", "2026-04-01"),
    ];
    for (period, first, last) in cases {
        let is_within = |row: &&Value| (first..=last).contains(&row["day"].as_str().unwrap());
        let days: Vec<Value> = ledger.iter().filter(is_within).cloned().collect();
        let report = report(&scratch, period);
        close(figure(&report, "facility_kwh"), sum(&days, "kwh"));
        close(figure(&report, "co2e_kg"), sum(&days, "co2e_kg"));
    }
}

#[test]
fn a_year_has_the_months_keys_and_its_pue_is_a_ratio_of_sums() {
    let scratch = centre();
    let year = report(&scratch, "2026");
    let month = report(&scratch, "2026-03");
    for key in month.as_object().unwrap().keys() {
        assert!(year.get(key).is_some(), "{key}");
    }
    let indicators = records(&scratch, "2026/eu-indicators.csv");
    let pue = one(&indicators, "indicator", "PUE: EDC over EIT");
    assert!((pue["value"].as_f64().unwrap() - 130.0 / 110.0).abs() < 1e-3);
    close(pue["coverage_share"].clone(), 2.0 / 365.0);
    let water = one(&indicators, "indicator", "WIN: water taken in");
    assert_eq!(water["value"], "");
    assert_ne!(water["the_site_must_supply"], "");
}

#[test]
fn each_year_has_its_own_factors_with_their_sources() {
    let scratch = centre();
    let year = report(&scratch, "2026");
    let kwh = figure(&year, "facility_kwh");
    close(figure(&year, "co2e_kg"), 0.1 * kwh);
    close(figure(&year, "market_co2e_kg"), 0.4 * kwh);
    let page = scratch.read("out/reports/2026/sustainability.md");
    assert!(page.contains("Agency 2026") && page.contains("Mix 2026"));
}

#[test]
fn the_chargeback_adds_up_to_the_site() {
    let scratch = centre();
    let year = report(&scratch, "2026");
    let rows = records(&scratch, "2026/chargeback.csv");
    close(one(&rows, "department", "science")["it_kwh"].clone(), 7.0);
    close(sum(&rows, "cpu_hours"), 2000.0);
    for name in ["it_kwh", "facility_kwh", "co2e_kg", "cost"] {
        close(sum(&rows, name), figure(&year, name));
    }
    close(sum(&rows, "fully_loaded_cost"), figure(&year, "cost"));
}

#[test]
fn each_month_is_closed_open_revised_or_missing() {
    let scratch = centre();
    let standings = || {
        report(&scratch, "2026-02-01..2026-04-30");
        let months = records(&scratch, "2026-02-01..2026-04-30/months.csv");
        Vec::from_iter(months.iter().map(|month| month["status"].clone()))
    };
    scratch.sledger(&["close", "2026-03"]).exits(0);
    assert_eq!(standings(), ["missing", "closed", "open"]);
    scratch.write("meter.csv", METER.replace("10,20", "10,30"));
    scratch.run();
    assert_eq!(standings(), ["missing", "revised", "open"]);
}

#[test]
fn a_quarter_is_compared_with_the_one_before_and_ranks_its_savings() {
    let scratch = centre();
    let first = report(&scratch, "2026-Q1");
    report(&scratch, "2026-Q2");
    let before = one(
        &records(&scratch, "2026-Q2/comparison.csv"),
        "period",
        "January to March 2026",
    );
    close(before["emissions_kg"].clone(), figure(&first, "co2e_kg"));
    let savings = records(&scratch, "2026-Q1/savings.csv");
    let kwh = |row: &Value| row["energy_kwh"].as_f64().unwrap();
    assert!(savings.len() >= 2 && savings.is_sorted_by(|a, b| kwh(a) >= kwh(b)));
    close(savings[0]["cost"].clone(), 0.5 * kwh(&savings[0]));
}

#[test]
fn a_report_on_changed_settings_warns_and_keeps_the_hash_of_its_figures() {
    let scratch = centre();
    report(&scratch, "2026");
    let before = scratch.read("out/reports/2026/sustainability.md");
    let changed = scratch.read("pipeline.toml").replace("= 400", "= 500");
    scratch.write("pipeline.toml", changed);
    let output = scratch.sledger(&["report", "--period", "2026"]);
    output.exits(0).says("run `sledger run` first");
    assert_eq!(scratch.read("out/reports/2026/sustainability.md"), before);
}

#[test]
fn a_restated_market_figure_goes_on_the_first_page() {
    let scratch = centre();
    scratch.sledger(&["close", "2026-03"]).exits(0);
    let changed = scratch.read("pipeline.toml").replace("= 400", "= 500");
    scratch.write("pipeline.toml", changed);
    scratch.sledger(&["run"]).exits(0).says("revision 2");
    let page = scratch.read("out/reports/2026-03/sustainability.md");
    let first_page = page.split("## 1. Identity").next().unwrap();
    assert!(first_page.contains("Market-based emissions were"), "{page}");
    assert!(first_page.contains("market-based: "), "{page}");
}

#[test]
fn a_large_meter_total_keeps_each_digit() {
    let jobs = dump(&[Run::new("ada", "n1", 0, HOUR)]);
    let scratch = Scratch::with_jobs("[carbon]\nmeter = 'meter.csv'", "", &jobs);
    scratch.write("meter.csv", "time,facility_kwh\n2026-03,16743008");
    scratch.sledger(&["run"]).exits(0);
    report(&scratch, "2026");
    let page = scratch.read("out/reports/2026/sustainability.md");
    assert!(page.contains("| 16,743,008 | kWh"), "{page}");
}
