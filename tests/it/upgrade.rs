//! A lake of format 1 with a closed month and a forgotten user, whose inputs are purged.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::support::*;

const GENERATION: &str = "_gen/000003";

/// Git keeps no empty folder, and an archive of the source may keep no link.
fn released_lake() -> Scratch {
    let scratch = Scratch::new();
    for (name, bytes) in files(data("lake-purged").as_ref()) {
        scratch.write(name.to_str().unwrap(), bytes);
    }
    for folder in ["dumps/alder", "dumps/birch", "job-archive"] {
        std::fs::create_dir_all(scratch.path(folder)).unwrap();
    }
    let lake = scratch.path("out/lake");
    symlink(GENERATION, lake.join("_current")).unwrap();
    for table in table_names(&scratch.path("out")) {
        symlink(format!("_current/{table}"), lake.join(table)).unwrap();
    }
    scratch
}

#[test]
fn commands_that_only_read_leave_it_as_it_is() {
    let scratch = released_lake();
    let before = files(&scratch.path("out/lake/_gen"));
    scratch.sledger(&["verify"]).exits(0);
    scratch
        .sledger(&["job", "10013", "--out", "out"])
        .exits(0)
        .says("10013");
    scratch
        .sledger(&["report", "--user", "u102"])
        .exits(0)
        .says("u102");
    scratch.sledger(&["report", "--month", "2026-11"]).exits(0);
    scratch
        .sledger(&["run", "--dry-run"])
        .exits(0)
        .says("migrate");
    assert!(files(&scratch.path("out/lake/_gen")) == before);
}

/// Beside what tells of files: avoidable energy now comes from the model of the run's energy, and ranks the examples.
const MAY_DIFFER: [&str; 4] = ["stamp", "detail", "avoidable_kwh", "example_ids"];
/// These rules now leave more runs alone.
const MENDED_RULES: [&str; 3] = ["short_job", "loose_walltime", "memory_overrequest"];

/// Whether the new row has all of the old one's values. Sums may differ in their last digits.
fn holds(new: &Value, old: &Value) -> bool {
    let is_same = |(column, old): (&String, &Value)| match old.as_f64().zip(new[column].as_f64()) {
        Some((old, new)) => (old - new).abs() <= 1e-12 * old.abs().max(1.0),
        None => new[column] == *old,
    };
    let columns = old.as_object().unwrap().iter();
    columns
        .filter(|(column, _)| !MAY_DIFFER.contains(&column.as_str()))
        .all(is_same)
}

#[test]
fn the_first_run_migrates_it_whole() {
    let released = released_lake();
    let scratch = released_lake();
    scratch.run();
    scratch.sledger(&["verify"]).exits(0);

    let released_findings = released.table("findings");
    let is_of_a_later_rule = |row: &Value| {
        row["tag"].is_string() && released_findings.iter().all(|old| old["tag"] != row["tag"])
    };
    // The first lists files of factors by their place. The second now has a row for each dump that gave a node.
    let left_out = ["inputs", "source_nodes"];
    for name in table_names(&released.path("out")) {
        if left_out.contains(&name.as_str()) {
            continue;
        }
        let rows_of = |lake: &Scratch| {
            let mut rows = lake.table(&name);
            rows.retain(|row| {
                name == "source_findings" || MENDED_RULES.iter().all(|tag| row["tag"] != *tag)
            });
            rows.retain(|row| !is_of_a_later_rule(row));
            rows
        };
        let old_rows = rows_of(&released);
        let new_rows = rows_of(&scratch);
        // The month has gained figures.
        assert!(
            old_rows.len() == new_rows.len() || name == "month_figures",
            "{name} has {} rows, and had {}",
            new_rows.len(),
            old_rows.len()
        );
        for old in &old_rows {
            assert!(
                new_rows.iter().any(|new| holds(new, old)),
                "{name} has lost {old}"
            );
        }
    }
    assert_eq!(scratch.table("jobs").len(), 33);
    let november = |scratch: &Scratch| files(&scratch.path("out/reports/2026-11"));
    assert!(november(&scratch) == november(&released));
    assert_eq!(scratch.run()["changed"], false);
}

#[test]
fn its_forgotten_user_stays_forgotten() {
    let scratch = released_lake();
    let row = |id, user| {
        format!("{id}|{user}|a|p|COMPLETED|2026-12-02T00:00:00|2026-12-02T01:00:00|n1|1|||\n")
    };
    scratch.write(
        "dumps/alder/new.txt",
        [SACCT, &row(1, "u103"), &row(2, "u102")].concat(),
    );
    scratch.run();
    let jobs = scratch.table("jobs");
    assert_eq!(
        (jobs.len(), having(&jobs, "user_name", "u103").len()),
        (34, 0)
    );
}

#[test]
fn a_dump_of_its_past_fills_the_new_columns() {
    let scratch = released_lake();
    scratch.run();
    let job = scratch
        .table("jobs")
        .into_iter()
        .find(|job| job["sources"] == "sacct" && job["state"] == "COMPLETED")
        .unwrap();
    assert!(job["exit_code"].is_null());

    let row = format!(
        "{}|{}|COMPLETED|{}|{}|3:0",
        job["job_id"],
        job["cluster"].as_str().unwrap(),
        job["start_time"],
        job["end_time"]
    );
    let path = format!("dumps/{}/old.txt", job["cluster"].as_str().unwrap());
    scratch
        .write(
            &path,
            format!("JobID|Cluster|State|Start|End|ExitCode\n{row}\n"),
        )
        .run();
    let again = one(&scratch.table("jobs"), "run_id", job["run_id"].clone());
    assert_eq!(
        [&again["exit_code"], &again["user_name"]],
        [&Value::from(3), &job["user_name"]]
    );
}

/// DuckDB would drop a column that a table's first file lacks, so older files must be migrated.
#[test]
fn a_table_that_gains_a_column_gains_a_version() {
    let scratch = Scratch::with_jobs("", "", "");
    scratch.run();
    let manifest: Value =
        serde_json::from_str(&scratch.read("out/lake/_current/manifest.json")).unwrap();
    let pinned = tsv("table-versions.tsv");
    assert_eq!(pinned.len(), table_names(&scratch.path("out")).len());
    for row in pinned {
        let name = &row["table"];
        let version = manifest["table_versions"][name].as_i64().unwrap_or(1);
        let columns = column_count(&scratch.path("out"), name);
        assert_eq!(
            [version.to_string(), columns.to_string()],
            [row["version"].as_str(), row["columns"].as_str()],
            "raise the version of `{name}` with its columns, and then write both into table-versions.tsv"
        );
    }
}
