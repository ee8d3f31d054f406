//! Nights in a row give what one run gives, and lose nothing.

use fastrand::Rng;
use serde_json::json;
use walkdir::{DirEntry, WalkDir};

use crate::support::*;

const SITE: &str = "archives = ['archive']\ntimezone = 'Asia/Tokyo'\n[carbon]\npue = 1.2\n[[cluster]]\nname = 'c'\ndumps = ['dumps']\nenergy_sensor = 'node'\n[[cluster.hardware]]\nnodes = 'n[1-2]'\ncpus = 4\nidle_watts = 50\nbusy_watts = 400\n";

/// Writes one file at random. Jobs lie around the end of March, share two nodes, and are seen by several sources.
fn arrive(scratch: &Scratch, rng: &mut Rng) {
    let job = |id: i64| {
        (
            MARCH_2 + 27 * 86400 + id * 29_000,
            3600 * (1 + id * 7 % 40),
            1 + id % 2,
            1 + id % 3,
        )
    };
    let id = rng.i64(1..20);
    match rng.u8(..4) {
        0 => {
            let (start, duration, node, _) = job(id);
            let meta = json!({ "startTime": start + 5, "duration": duration, "numHwthreads": 1, "shared": "multi_user", "project": format!("p{}", rng.u8(..3)), "resources": [{ "hostname": format!("n{node}"), "hwthreads": [0] }] });
            scratch.job(id, meta, json!({ "cpu_user": { "node": { "timestep": duration / 2, "series": [{ "hostname": format!("n{node}"), "data": [rng.u8(..100), 3] }] } } }));
        }
        1 => {
            _ = scratch.write(
                &format!("dumps/sinfo-{}.txt", job(id).0),
                format!(
                    "NODELIST|STATE|CPUS\nn1|idle|4\nn2|{}|4\n",
                    ["down", "idle"][id as usize % 2]
                ),
            )
        }
        _ => {
            let now = job(id).0 + 600;
            let row = |id: i64| {
                let (start, duration, node, cpus) = job(id);
                let times = if start > now {
                    "PENDING|Unknown|Unknown|0".into()
                } else if start + duration > now {
                    format!("RUNNING|{start}|Unknown|{}", now - start)
                } else {
                    format!("COMPLETED|{start}|{}|{duration}", start + duration)
                };
                format!(
                    "{id}|u{}|a{}|p{}|{}|{times}|n{node}|{cpus}|{}\n",
                    id % 3,
                    id % 2,
                    id % 4,
                    start - 40_000,
                    duration * 200
                )
            };
            let rows: String = ((id - 6).max(1)..=id + 1).map(row).collect();
            scratch.write(&format!("dumps/sacct-{id}.txt"), format!("JobID|User|Account|Partition|Submit|State|Start|End|ElapsedRaw|NodeList|AllocCPUS|ConsumedEnergyRaw\n{rows}"));
        }
    }
}

#[test]
fn any_sequence_of_nights_equals_one_clean_run() {
    for mut rng in (1..=4).map(Rng::with_seed) {
        let scratch = Scratch::new();
        scratch
            .archive()
            .write("pipeline.toml", SITE)
            .write("dumps/first.txt", SACCT);
        for _ in 0..6 {
            (0..rng.usize(1..5)).for_each(|_| arrive(&scratch, &mut rng));
            let change = [
                ("pue = 1.2", "pue = 1.4"),
                ("Asia/Tokyo", "America/Denver"),
                ("", ""),
                ("", ""),
                ("", ""),
            ][rng.usize(..5)];
            scratch
                .write(
                    "pipeline.toml",
                    scratch
                        .read("pipeline.toml")
                        .replacen(change.0, change.1, 1),
                )
                .run();
        }
        scratch
            .sledger(&["run", "pipeline.toml", "--out", "clean", "--threads", "1"])
            .exits(0);
        assert_same_tables(&scratch.path("out"), &scratch.path("clean"));

        let total = sum(&scratch.table("job_carbon"), "it_kwh");
        assert!(total > 0.0);
        close(sum(&scratch.table("daily_usage"), "it_kwh"), total);
        close(
            sum(
                &having(&scratch.table("site_ledger"), "line", "jobs"),
                "kwh",
            ),
            total,
        );
        let jobs = scratch.table("jobs");
        let runs = scratch.table("job_carbon");
        for (column, job) in ["account", "user_name", "partition"]
            .into_iter()
            .flat_map(|column| jobs.iter().map(move |job| (column, job)))
        {
            let of_runs = having(&jobs, column, job[column].clone())
                .into_iter()
                .map(|job| sum(&having(&runs, "run_id", job["run_id"].clone()), "it_kwh"));
            close(
                sum(
                    &having(&scratch.table("daily_usage"), column, job[column].clone()),
                    "it_kwh",
                ),
                of_runs.sum(),
            );
        }
        for (name, bytes) in files(&scratch.path("dumps")) {
            scratch.write(&format!("dumps/a-copy/{}", name.display()), bytes);
        }
        scratch.run();
        assert_eq!(
            scratch.table("job_carbon"),
            runs,
            "a second copy of each dump changes nothing"
        );
    }
}

fn archived() -> (Scratch, [String; 2]) {
    let scratch = Scratch::new();
    scratch
        .archive()
        .write("pipeline.toml", "archives = ['archive']\n");
    let folders = [1, 2].map(|id| {
        scratch.job(
            id,
            json!({ "startTime": MARCH_2 + id * 40 * 86400, "user": format!("user{id}") }),
            json!({ "cpu_user": at_nodes("", 1800, json!([[1, 1]])) }),
        )
    });
    scratch.run();
    (scratch, folders)
}

#[test]
fn only_what_is_stale_is_read_and_rewritten() {
    let (scratch, [first, _]) = archived();
    let before = files(&scratch.path("out/lake/_current/"));
    let again = scratch.run();
    assert_eq!(
        (
            &again["changed"],
            &again["archive_jobs_read"],
            &again["generation"]
        ),
        (&json!(false), &json!(0), &json!(1))
    );
    scratch.write(
        &format!("{first}/meta.json"),
        scratch
            .read(&format!("{first}/meta.json"))
            .replace("user1", "user9"),
    );
    scratch
        .sledger(&["run", "--dry-run"])
        .exits(0)
        .says("because it has changed")
        .says(&first);
    let night = scratch.run();
    assert_eq!(
        (&night["archive_jobs_read"], &night["months"]),
        (&json!(1), &json!(["2026-04"]))
    );
    let after = files(&scratch.path("out/lake/_current/"));
    assert!(
        before
            .keys()
            .filter(|name| name.to_string_lossy().contains("2026-05"))
            .all(|name| after.contains_key(name))
    );
    assert_eq!(
        (
            scratch.table("samples").len(),
            having(&scratch.table("jobs"), "user_name", "user9").len()
        ),
        (2, 1)
    );
    assert_eq!(
        scratch
            .write("pipeline.toml", "archives = ['archive']\n[carbon]\npue = 2\n[[cluster]]\n[[cluster.hardware]]\nwatts_per_cpu = 12")
            .run()["archive_jobs_read"],
        0
    );
    close(
        sum(&scratch.table("job_carbon"), "facility_kwh"),
        2.0 * 0.048 * 2.0,
    );
}

#[test]
fn purged_jobs_keep_their_rows_and_their_old_findings() {
    let (scratch, [first, _]) = archived();
    scratch.remove(&first);
    scratch
        .write("parameters.json", r#"{"idle_cpu_share": 0.001}"#)
        .write(
            "pipeline.toml",
            "archives = ['archive']\n[rules]\nparameters = 'parameters.json'",
        );
    scratch.sledger(&["run", "--full"]).exits(0);
    let idle = having(&scratch.table("findings"), "tag", "idle_cpu");
    assert_eq!(
        [1, 2].map(
            |id| ["matched", "outdated"].map(|column| one(&idle, "job_id", id)[column].clone())
        ),
        [[true, true], [false, false]]
    );
    let before = contents(&scratch.path("out"));
    scratch.remove("archive");
    scratch
        .sledger(&["run", "--full"])
        .exits(0)
        .says("not mounted");
    assert_eq!(contents(&scratch.path("out")), before);
}

#[test]
fn a_half_written_job_alarms_once_and_is_retried() {
    let (scratch, [first, _]) = archived();
    let path = format!("{first}/data.json.gz");
    let clean = contents(&scratch.path("out"));
    let whole = std::fs::read(scratch.path(&path)).unwrap();
    scratch
        .write(&path, &whole[..30])
        .sledger(&["run"])
        .exits(3)
        .says("data.json.gz");
    assert_eq!(scratch.sledger(&["run"]).exits(0).stderr, "");
    assert_eq!(
        (
            scratch.table("rejects").len(),
            scratch.table("samples").len()
        ),
        (1, 2)
    );
    scratch.write(&path, whole).run();
    assert_eq!(contents(&scratch.path("out")), clean);
}

#[test]
fn a_corrected_zone_or_cluster_moves_the_rows() {
    let scratch = Scratch::with_jobs(
        "",
        "dump_timezone = 'UTC'",
        "1|u|a|p|COMPLETED|2026-04-01T00:30:00|2026-04-01T01:30:00|n1|1|||\n",
    );
    scratch.run();
    scratch
        .write(
            "pipeline.toml",
            scratch
                .read("pipeline.toml")
                .replace("UTC", "Europe/Berlin")
                .replace("'c'", "'d'"),
        )
        .run();
    scratch
        .sledger(&["run", "pipeline.toml", "--out", "clean"])
        .exits(0);
    assert_same_tables(&scratch.path("out"), &scratch.path("clean"));
    assert_eq!(
        one(&scratch.table("daily_usage"), "cluster", "d")["day"],
        "2026-03-31"
    );
    assert!(!scratch.path("out/reports/2026-04").exists());
}

#[test]
fn forgotten_rows_leave_every_generation_and_stay_out() {
    let (scratch, _) = archived();
    scratch.sledger(&["report", "--user", "user2"]).exits(0);
    scratch
        .sledger(&["forget", "--user", "user2"])
        .exits(0)
        .says("1 job");
    scratch.sledger(&["run", "--full"]).exits(0);
    assert!(
        !format!("{:?}", contents(&scratch.path("out"))).contains("user2")
            && scratch.table("samples").len() == 1
    );
    assert!(
        files(&scratch.path("out/reports"))
            .iter()
            .all(
                |(name, bytes)| !format!("{name:?}{}", String::from_utf8_lossy(bytes))
                    .contains("user2")
            )
    );
    assert!(!scratch.path("out/lake/_gen/000001/jobs").exists());
    scratch.sledger(&["forget", "--month", "2026-04"]).exits(0);
    scratch.sledger(&["run", "--full"]).exits(0);
    assert!(
        scratch.table("jobs").is_empty()
            && having(&scratch.table("site_ledger"), "day", "2026-04-11").is_empty()
    );
}

#[test]
fn a_dry_run_names_stale_tasks_and_touches_no_file() {
    let jobs = dump(&[Run::new("ada", "n1", 0, 3600)]);
    let scratch = Scratch::with_jobs("[carbon]\npue = 1.2", "", &jobs);
    scratch.run();
    let changed = scratch.read("pipeline.toml").replace("1.2", "1.5");
    scratch.write("pipeline.toml", changed);
    let change_times = || {
        let entries = WalkDir::new(scratch.path("out")).sort_by_file_name();
        let changed_at = |entry: DirEntry| entry.metadata().unwrap().modified().unwrap();
        let entries = entries.into_iter().map(Result::unwrap);
        entries.map(changed_at).collect::<Vec<_>>()
    };
    let before = change_times();
    let output = scratch.sledger(&["run", "--dry-run"]);
    output.exits(0).says("Would run task");
    assert_eq!(change_times(), before);
}
