//! Which code a run ran, and the sums by it.

use serde_json::{Value, json};

use crate::support::*;

fn application_of(scratch: &Scratch, job_id: i64) -> Value {
    one(&scratch.table("jobs"), "job_id", job_id)["application"].clone()
}

#[test]
fn tags_come_before_the_script_and_that_before_the_name_and_no_script_is_stored() {
    let scratch = Scratch::new();
    let tag =
        |kind: &str, name: &str, scope: &str| json!({ "type": kind, "name": name, "scope": scope });
    let script =
        "#!/bin/bash\n# was: cp2k\nexport TOKEN=s3cr3tT0ken\nmodule load python\nsrun vasp_std";
    let cases = [
        (
            json!([
                tag("app", "python", "global"),
                tag("app", "flame", "global")
            ]),
            script,
            "gromacs_md",
            json!("flame"),
        ),
        (
            json!([
                tag("jobClass", "lowload", "global"),
                tag("app", "mine", "ada")
            ]),
            script,
            "gromacs_md",
            json!("vasp"),
        ),
        (json!([]), "./a.out # vasp", "gromacs_md", json!("gromacs")),
        (Value::Null, "./a.out", "half", Value::Null),
    ];
    for (id, (tags, script, name, _)) in (1..).zip(&cases) {
        let meta = json!({ "tags": tags, "metaData": { "jobScript": script, "jobName": name } });
        scratch.archive().job(id, meta, json!({}));
    }
    scratch.sledger(&["run", "--archive", "archive"]).exits(0);
    for (id, (.., expected)) in (1..).zip(&cases) {
        assert_eq!(application_of(&scratch, id), *expected, "job {id}");
    }
    for name in table_names(&scratch.path("out")) {
        assert!(
            !json!(scratch.table(&name)).to_string().contains("s3cr3t"),
            "{name}"
        );
    }
}

/// Three runs of ten CPUs. The first two used 5 of their 10 and 20 of their 20 CPU-hours.
fn with_named_runs() -> Scratch {
    let scratch = Scratch::new();
    let dump = "JobID|JobName|User|State|Start|End|AllocCPUS|TotalCPU
1|GROMACS.eq|ada|COMPLETED|2026-03-02T10:00:00|2026-03-02T11:00:00|10|05:00:00
2|gmx_prod|ada|COMPLETED|2026-03-02T23:00:00|2026-03-03T01:00:00|10|20:00:00
3|solver-7|ada|COMPLETED|2026-03-03T10:00:00|2026-03-03T14:00:00|10|00:30:00
";
    scratch
        .write("sacct.txt", dump)
        .write("pipeline.toml", "dumps = 'sacct.txt'");
    scratch
}

#[test]
fn usage_and_the_reports_sum_by_application() {
    let scratch = with_named_runs();
    scratch.run();
    let usage = scratch
        .sledger(&["usage", "--by", "application", "--json"])
        .exits(0)
        .json();
    let rows = usage.as_array().unwrap();
    close(
        one(rows, "application", "gromacs")["cpu_hours"].clone(),
        30.0,
    );
    close(
        one(rows, "application", Value::Null)["cpu_hours"].clone(),
        40.0,
    );
    for report in ["summary.md", "2026-03/sustainability.md"] {
        let text = scratch.read(&format!("out/reports/{report}"));
        let row = text.lines().find(|line| line.starts_with("| gromacs"));
        assert!(row.unwrap().contains("83"), "25 of 30 CPU-hours: {row:?}");
    }
}

#[test]
fn a_sites_patterns_apply_to_the_runs_that_the_lake_already_has() {
    let scratch = with_named_runs();
    scratch.run();
    scratch.write("apps/flow.txt", "\n  solver-\\d+\r\nbroken(\n");
    let settings = "dumps = 'sacct.txt'\n[applications]\nfiles = 'apps'\npatterns.md = ['prod']";
    scratch.write("pipeline.toml", settings);
    scratch
        .sledger(&["run", "pipeline.toml"])
        .exits(0)
        .says("flow.txt:3 is skipped");
    assert_eq!(
        [1, 2, 3].map(|id| application_of(&scratch, id)),
        ["gromacs", "md", "flow"]
    );

    scratch.write("apps/flow.txt", "another").run();
    assert_eq!(application_of(&scratch, 3), Value::Null);

    scratch.write("pipeline.toml", settings.replace("prod", "prod("));
    scratch
        .sledger(&["run", "pipeline.toml"])
        .exits(2)
        .says("applications.patterns.md");
}
