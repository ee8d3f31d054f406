//! One bad job or row is rejected by name, and everything else is published.

use serde_json::json;

use crate::support::*;

#[test]
fn each_bad_job_costs_only_itself() {
    let scratch = Scratch::new();
    let metrics = json!({ "cpu_load": at_nodes("", 1800, json!([[1, 2]])) });
    let folders: Vec<String> = (0..10)
        .map(|id| scratch.archive().job(id, json!({}), metrics.clone()))
        .collect();
    let mut flipped = gzip(metrics.to_string().as_bytes());
    let checksum = flipped.len() - 6;
    flipped[checksum] ^= 1;
    let meta = scratch.read(&format!("{}/meta.json", folders[0]));
    let faults = [
        ("data.json.gz", Vec::new()),
        ("data.json.gz", flipped),
        (
            "data.json.gz",
            gzip(
                metrics
                    .to_string()
                    .replace("[1,2]", r#"[1,"two"]"#)
                    .as_bytes(),
            ),
        ),
        (
            "data.json.gz",
            gzip(format!(r#"{{"a":{}{}}}"#, "[".repeat(99), "]".repeat(99)).as_bytes()),
        ),
        (
            "data.json.gz",
            gzip(format!("{{{}}}", " ".repeat(2 << 20)).as_bytes()),
        ),
        ("meta.json", meta[..40].into()),
        ("meta.json", meta.replace("3600", "-5").into()),
        (
            "meta.json",
            meta.replace("1772409600", "99999999999").into(),
        ),
        (
            "meta.json",
            meta.replace(r#""numNodes":1"#, r#""numNodes":"many""#)
                .into(),
        ),
    ];
    faults
        .iter()
        .zip(&folders[1..])
        .for_each(|((name, bytes), folder)| _ = scratch.write(&format!("{folder}/{name}"), bytes));
    std::os::unix::fs::symlink("..", scratch.path("archive/c/0/loop")).unwrap();
    scratch
        .write(
            "pipeline.toml",
            "archives = ['archive']\n[limits]\njob_mib = 1",
        )
        .sledger(&["run"])
        .exits(3);
    let rejects = scratch.table("rejects");
    for (folder, (name, _)) in folders[1..].iter().zip(&faults) {
        one(
            &rejects,
            "path",
            scratch.path(&format!("{folder}/{name}")).to_str(),
        );
    }
    assert_eq!((rejects.len(), scratch.table("jobs").len()), (10, 1));
    assert_eq!(scratch.sledger(&["run"]).exits(0).stderr, "");
}

#[test]
fn each_bad_row_costs_only_itself() {
    let good = "1|u|a|p|COMPLETED|2026-03-02T00:00:00|2026-03-02T01:00:00|n1|1|||\n";
    let bad = [
        good.replace("n1|1", "n1|many"),
        good.replace("2026-03-02T00", "9999-03-02T00"),
        good.replace("n1", "n[1-99999999]"),
        good.replace("|u|", &format!("|{}|", "u".repeat(17 << 20))),
    ];
    let scratch = Scratch::with_jobs("", "", &format!("{}{good}2|u|a|p|COMPL", bad.concat()));
    scratch
        .write("dumps/empty.txt", "")
        .write("dumps/photo.jpg", [0xff, 0xd8, 0xff, 0, 1, 2])
        .sledger(&["run"])
        .exits(3)
        .says("sacct.txt:2");
    let lines: Vec<_> = scratch
        .table("rejects")
        .iter()
        .map(|reject| reject["line"].as_i64())
        .collect();
    assert_eq!(
        (lines, scratch.table("jobs").len()),
        (
            vec![None, None, Some(2), Some(3), Some(4), Some(5), Some(7)],
            1
        )
    );
    assert!(scratch.read("out/reports/summary.md").contains("photo.jpg"));
    scratch.remove("dumps/photo.jpg");
    assert_eq!(scratch.run()["rejects"], 6);
}
