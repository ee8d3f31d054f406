//! The sample, and what every report must keep to.

use serde_json::Value;

use crate::support::*;

fn sample(scratch: &Scratch, out: &str, threads: &str) {
    let output = scratch
        .sledger(&[
            "run",
            &project("pipelines/sample.toml"),
            "--out",
            out,
            "--threads",
            threads,
        ])
        .exits(0);
    assert_eq!(
        output.stdout + &output.stderr,
        "",
        "a clean run is silent under cron"
    );
}

/// The numbers that a reader sees, in order.
fn numbers(text: &str) -> Vec<&str> {
    let words = text
        .split(|c: char| !c.is_ascii_digit() && c != '.' && c != ',')
        .map(|word| word.trim_matches(['.', ',']));
    words.filter(|word| !word.is_empty()).collect()
}

fn without(text: &str, open: &str, close: &str) -> String {
    text.split(open)
        .enumerate()
        .map(|(index, part)| {
            if index == 0 {
                part
            } else {
                part.split_once(close).map_or("", |(_, after)| after)
            }
        })
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn the_sample_passes_its_checks_with_the_same_bytes_on_any_thread_count() {
    let scratch = Scratch::new();
    sample(&scratch, "out", "1");
    sample(&scratch, "again", "5");
    for part in ["reports", "lake/_gen"] {
        assert!(
            files(&scratch.path("out").join(part)) == files(&scratch.path("again").join(part)),
            "{part}"
        );
    }
    let checks = scratch.table("checks");
    assert!(
        checks.len() == 15 && checks.iter().all(|check| check["passed"] == true),
        "{checks:#?}"
    );
    let meter = std::fs::read_to_string(project("sample-data/meter.csv")).unwrap();
    close(
        sum(&scratch.table("site_ledger"), "kwh"),
        meter
            .lines()
            .skip(1)
            .map(|line| line.rsplit(',').next().unwrap().parse::<f64>().unwrap())
            .sum(),
    );
    assert!(
        scratch
            .table("findings")
            .iter()
            .all(|finding| finding["error"].is_null())
    );
    assert_twins_have_the_same_numbers(&scratch);
    assert_json_sums_the_ledger(&scratch);
    assert_planted_facts_are_found(&scratch);
}

/// The simulated nodes of alder draw 160 W when idle and 520 W when busy.
fn assert_planted_facts_are_found(scratch: &Scratch) {
    let sick = one(&scratch.table("node_findings"), "tag", "black_hole");
    assert_eq!((&sick["runs"], &sick["users"]), (&12.into(), &12.into()));
    let models = having(&scratch.table("power_models"), "month", "2026-11-01");
    let fitted = one(&models, "source", "fitted-jobs");
    for (column, watts) in [("idle_watts", 160.0), ("busy_watts", 520.0)] {
        let error = fitted[column].as_f64().unwrap() / watts - 1.0;
        assert!(error.abs() < 0.05, "{fitted}");
    }
    let accounts = having(&scratch.table("accounts"), "cluster", "alder");
    assert_eq!(one(&accounts, "account", "climate")["parent"], "earth");
    let jobs = having(&scratch.table("jobs"), "name", "gromacs-md");
    assert_eq!(jobs[0]["application"], "gromacs");
}

fn assert_twins_have_the_same_numbers(scratch: &Scratch) {
    for name in ["summary", "2026-11/sustainability"] {
        let html = scratch.read(&format!("out/reports/{name}.html"));
        let markdown = scratch.read(&format!("out/reports/{name}.md"));
        let shown = [
            ("<head>", "</head>"),
            ("<svg", "</svg>"),
            ("<nav", "</nav>"),
            ("<ul class=\"legend", "</ul>"),
            ("&#", ";"),
            ("<", ">"),
        ]
        .into_iter()
        .fold(html, |text, (open, close)| without(&text, open, close));
        let markdown = without(&markdown, "](", ")");
        // A chart's unit stands once more in the HTML, above the drawing.
        let shown = shown.replace("CO2e", "");
        let markdown = markdown.replace("CO2e", "");
        assert_eq!(numbers(&shown), numbers(&markdown), "{name}");
    }
}

fn assert_json_sums_the_ledger(scratch: &Scratch) {
    let figures: Value =
        serde_json::from_str(&scratch.read("out/reports/2026-11/sustainability.json")).unwrap();
    let november: Vec<Value> = scratch
        .table("site_ledger")
        .into_iter()
        .filter(|row| row["day"].as_str().unwrap().starts_with("2026-11"))
        .collect();
    close(
        figures["figures"]["co2e_kg"]["value"].clone(),
        sum(&november, "co2e_kg"),
    );
}

#[test]
fn the_sample_is_what_demo_writes() {
    let scratch = Scratch::new();
    scratch.sledger(&["demo", "centre"]).exits(0);
    // Compressors may differ between machines.
    let unpacked = |folder: &std::path::Path| {
        let mut all = files(folder);
        all.retain(|name, _| !name.starts_with("out"));
        for bytes in all
            .values_mut()
            .filter(|bytes| bytes.starts_with(&[0x1f, 0x8b]))
        {
            *bytes = std::io::read_to_string(flate2::read::GzDecoder::new(&bytes[..]))
                .unwrap()
                .into();
        }
        all
    };
    assert!(
        unpacked(&scratch.path("centre")) == unpacked(project("sample-data").as_ref()),
        "run: sledger demo sample-data"
    );
}

#[test]
fn awkward_names_stay_text_everywhere() {
    let scratch = Scratch::new();
    let name = "=<b x='1'>\"a|b\" *[c](d)* `e` & \u{1b}[31m../\\{{7*7}}";
    let row = [
        "1",
        name,
        name,
        name,
        name,
        name,
        "FAILED",
        "2026-03-02T00:00:00",
        "2026-03-02T00:01:00",
        "n1",
        "1",
    ]
    .join("\x1f");
    scratch.write(
        "sacct.txt",
        format!(
            "{}\n{row}\n",
            "JobID Cluster User Account Partition JobName State Start End NodeList AllocCPUS"
                .replace(' ', "\x1f")
        ),
    );
    scratch
        .sledger(&["run", "--dumps", "sacct.txt", "--out", "it's [out]"])
        .exits(0);
    std::fs::rename(scratch.path("it's [out]"), scratch.path("out")).unwrap();
    assert!(scratch.read("out/lake/views.sql").contains("it''s [[]out]"));
    assert_eq!(
        ["cluster", "user_name", "name"].map(|column| scratch.table("jobs")[0][column].clone()),
        [name; 3]
    );
    let statement = scratch.sledger(&["report", "--user", name]).exits(0);
    for output in [
        statement,
        scratch.sledger(&["job", "1"]).exits(0),
        scratch
            .sledger(&["inspect", "sacct.txt", "--color", "always"])
            .exits(0),
    ] {
        assert!(
            !output.stdout.contains("\u{1b}[31m") && output.stdout.contains("{{7"),
            "{output:?}"
        );
    }
    let mut seen = std::collections::BTreeSet::new();
    for (path, bytes) in files(&scratch.path("out/reports")) {
        let text = String::from_utf8(bytes).unwrap();
        let kind = path
            .extension()
            .unwrap_or_default()
            .to_str()
            .unwrap()
            .to_owned();
        let (safe, raw) = match kind.as_str() {
            "html" => ("&lt;b x=&#39;1&#39;&gt;&quot;a|b", "<b x"),
            "md" => ("\\<b x='1'\\>\"a\\|b\" \\*\\[c\\](d)\\* \\`e\\` \\&", "=<b"),
            "csv" => ("\"'=<b x='1'>\"\"a|b", "\n=<b"),
            _ => continue,
        };
        assert!(
            !text.contains(raw) && (kind == "csv" || !text.contains('\u{1b}')),
            "{path:?}"
        );
        if text.contains(safe) {
            seen.insert(kind);
        }
    }
    assert_eq!(seen.len(), 3);
}

#[test]
fn reports_stay_small_at_ten_thousand_nodes_and_five_thousand_users() {
    let rows: String = (1..=5000)
        .map(|id| {
            format!(
                "{id}|user{id}|account{id}|p{}|FAILED|{}|{}|n{}|4|||\n",
                id % 50,
                MARCH_2 + id * 100,
                MARCH_2 + id * 100 + 60,
                id * 2
            )
        })
        .collect();
    let scratch = Scratch::with_jobs(
        "",
        "[[cluster.hardware]]\nnodes = 'n[1-10000]'\ncpus = 8\nidle_watts = 100",
        &rows,
    );
    let nodes: String = (1..=10_000)
        .map(|node| {
            format!(
                "n{node}|p{}|{}|8\n",
                node / 2 % 50,
                if node % 7 == 0 { "down" } else { "idle" }
            )
        })
        .collect();
    scratch
        .write(
            "dumps/sinfo-2026-03-05.txt",
            format!("NODELIST|PARTITION|STATE|CPUS\n{nodes}"),
        )
        .run();
    for (name, bytes) in files(&scratch.path("out/reports"))
        .iter()
        .filter(|(name, _)| name.extension().is_some_and(|end| end == "html"))
    {
        assert!(bytes.len() < 500_000, "{name:?}");
    }
    assert!(
        scratch
            .read("out/reports/2026-03/sustainability.md")
            .contains("4,985 others")
    );
    assert_eq!(
        scratch
            .read("out/reports/2026-03/by-account.csv")
            .lines()
            .count(),
        5001
    );
}
