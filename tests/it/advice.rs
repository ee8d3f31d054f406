//! What counts as waste, who is contacted about it, and the mails.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const NODE: &str = "[[cluster.hardware]]\ncpus = 100\nidle_watts = 200\nbusy_watts = 700\n";
const NOTIFY: &str =
    "[notify]\nfrom = 'help@example.org'\ndomain = 'example.org'\nsendmail = 'bin/sendmail'\n";

fn serial(user: &str, day: i64) -> Run {
    Run {
        cpus: 32,
        memory_gib: 64,
        ..Run::new(user, "n1", day * DAY, 10 * HOUR)
    }
}

fn idle_gpus(user: &str, day: i64) -> Run {
    Run {
        gpus: 2,
        ..Run::new(user, "g1", day * DAY, 10 * HOUR)
    }
}

fn efficient(user: &str, day: i64) -> Run {
    Run {
        cpus: 4000,
        busy_cpus: 3800.0,
        ..Run::new(user, "n[11-50]", day * DAY, 20 * HOUR)
    }
}

/// Two users waste much. One is merely large, one small, and one mostly efficient.
fn week() -> Vec<Run> {
    let of_day = |day| {
        [
            serial("sam", day),
            idle_gpus("gus", day),
            efficient("big", day),
            efficient("mix", day),
            serial("mix", day),
        ]
    };
    let tiny = Run {
        seconds: HOUR,
        ..serial("tim", 0)
    };
    (0..7).flat_map(of_day).chain([tiny]).collect()
}

fn site(settings: &str, runs: &[Run]) -> Scratch {
    let scratch = Scratch::with_jobs(settings, "", &dump(runs));
    stand_in_sendmail(&scratch, "");
    scratch.run();
    scratch
}

/// Appends its arguments and its input to `sent.txt`, unless `refusal` exits first.
fn stand_in_sendmail(scratch: &Scratch, refusal: &str) {
    let script =
        format!("#!/bin/sh\n{refusal}\necho \"ARGUMENTS $*\" >> sent.txt\n/bin/cat >> sent.txt\n");
    scratch.write("bin/sendmail", script);
    std::fs::set_permissions(
        scratch.path("bin/sendmail"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
}

fn users_and_tags(output: Output) -> Value {
    output
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|mail| json!([mail["user"], mail["tags"]]))
        .collect()
}

#[test]
fn avoidable_energy_is_what_a_request_of_the_right_size_would_not_draw() {
    let half_used = Run {
        cpus: 40,
        busy_cpus: 10.0,
        memory_gib: 0,
        peak_gib: 0,
        ..Run::new("u", "n1", 0, HOUR)
    };
    for (hardware, it_wh, avoidable_wh) in [
        // 0.4 of a node at a quarter of its load, and 0.1 of one at full load.
        ("", 0.4 * (200.0 + 0.25 * 500.0), 130.0 - 0.1 * 700.0),
        (
            "exclusive = true",
            200.0 + 0.25 * 500.0,
            325.0 - 0.1 * 700.0,
        ),
    ] {
        let scratch = Scratch::with_jobs(
            "",
            &format!("{NODE}{hardware}"),
            &dump(std::slice::from_ref(&half_used)),
        );
        scratch.run();
        let carbon = &scratch.table("job_carbon")[0];
        close(carbon["it_kwh"].clone(), it_wh / 1000.0);
        close(carbon["avoidable_kwh"].clone(), avoidable_wh / 1000.0);
    }
}

#[test]
fn memory_is_no_fault_on_whole_nodes() {
    let run = Run {
        memory_gib: 200,
        ..Run::new("u", "n1", 0, HOUR)
    };
    for (hardware, matches) in [("", true), ("exclusive = true", false)] {
        let scratch = Scratch::with_jobs(
            "",
            &format!("{NODE}{hardware}"),
            &dump(std::slice::from_ref(&run)),
        );
        scratch.run();
        assert_eq!(
            one(&scratch.table("findings"), "tag", "memory_overrequest")["matched"],
            matches
        );
    }
}

#[test]
fn timeouts_that_follow_each_other_are_no_waste() {
    let timeout = |user: &str, start: i64| Run::new(user, "n1", start, DAY).ending("TIMEOUT");
    let after_a_wait = Run {
        eligible: 2 * DAY,
        ..timeout("chain", 4 * DAY)
    };
    let runs = [
        timeout("chain", 0),
        timeout("chain", DAY),
        after_a_wait,
        timeout("again", 0),
        timeout("again", 2 * DAY),
    ];
    let scratch = site("", &runs[..1]);
    assert_eq!(scratch.table("job_carbon")[0]["waste_heading"], "timed-out");
    scratch.write("dumps/later.txt", dump(&runs)).run();
    let carbon = scratch.table("job_carbon");
    let headings = [1, 2, 3, 4, 5].map(|id| one(&carbon, "job_id", id)["waste_heading"].clone());
    assert_eq!(
        headings,
        [
            "under-used",
            "under-used",
            "under-used",
            "timed-out",
            "timed-out"
        ]
    );
    assert_eq!(
        sum(
            &having(&scratch.table("daily_waste"), "user_name", "chain"),
            "avoidable_kwh"
        ),
        0.0
    );
}

#[test]
fn only_inefficient_and_material_work_gets_a_mail_with_the_advice_that_saves_most() {
    let scratch = site(NOTIFY, &week());
    let drafts = scratch.sledger(&["notify", "--json"]).exits(0);
    let mail = drafts.json()[1].clone();
    assert_eq!(
        users_and_tags(drafts),
        json!([["gus", ["idle_gpu"]], ["sam", ["low_cpu_efficiency"]]])
    );
    assert_eq!(mail["address"], "sam@example.org");
    let body = mail["body"].as_str().unwrap();
    assert!(
        body.contains("7 runs left 2,170 CPU-hours unused") && body.contains("--cpus-per-task=1"),
        "{body}"
    );
    assert!(!scratch.path("sent.txt").exists() && scratch.table("notifications").is_empty());

    let contacts = scratch.read("out/reports/private/contacts-2026-03.md");
    assert_eq!(
        ["| gus", "| sam", "| big", "| mix", "| tim"].map(|user| contacts.contains(user)),
        [true, true, false, false, false]
    );
}

#[test]
fn the_contact_list_says_who_was_listed_before_and_how_their_waste_changed() {
    let in_march = (-1..30).map(|day| serial("sam", day));
    let twice_as_much = |day| {
        let second = Run {
            nodes: "n2".into(),
            ..serial("sam", day)
        };
        [serial("sam", day), second, idle_gpus("gus", day)]
    };
    let in_april = (30..60).flat_map(twice_as_much);
    let runs: Vec<Run> = in_march.chain(in_april).collect();

    let list = site("", &runs).read("out/reports/private/contacts-2026-04.md");
    let last_two_cells = |user: &str| {
        let start = format!("| {user} ");
        let line = list.lines().find(|line| line.starts_with(&start)).unwrap();
        let cells: Vec<&str> = line.trim_matches('|').split('|').map(str::trim).collect();
        cells[cells.len() - 2..].to_vec()
    };
    assert_eq!(last_two_cells("sam"), ["100.0", "2026-03"]);
    assert_eq!(last_two_cells("gus")[1], "never");
}

#[test]
fn a_mail_is_sent_once_and_one_that_fails_is_tried_again() {
    let scratch = site(NOTIFY, &week());
    stand_in_sendmail(
        &scratch,
        "case \"$*\" in *gus@*) echo full >&2; exit 75;; esac",
    );
    scratch
        .sledger(&["notify", "--send"])
        .exits(1)
        .says("no mail went to gus")
        .says("Sent to sam@example.org");
    assert_eq!(scratch.table("notifications")[0]["user_name"], "sam");

    stand_in_sendmail(&scratch, "");
    assert_eq!(
        users_and_tags(scratch.sledger(&["notify", "--send", "--json"]).exits(0)),
        json!([["gus", ["idle_gpu"]]])
    );
    scratch.sledger(&["run", "--full"]).exits(0);
    assert_eq!(
        scratch
            .sledger(&["notify", "--send", "--json"])
            .exits(0)
            .json(),
        json!([])
    );
    assert_eq!(scratch.read("sent.txt").matches("ARGUMENTS").count(), 2);

    scratch.sledger(&["forget", "--user", "sam"]).exits(0);
    assert_eq!(
        one(&scratch.table("notifications"), "tag", "idle_gpu")["user_name"],
        "gus"
    );
    assert_eq!(scratch.table("notifications").len(), 1);
}

#[test]
fn nothing_is_sent_on_missing_or_stale_data() {
    let mut with_gap = week();
    with_gap.retain(|run| run.start / DAY != 3);
    with_gap.push(Run::new("long", "n2", 0, 6 * DAY));
    let stale = site(
        &format!("stale_after_days = 2\nprometheus = 'm.prom'\n{NOTIFY}"),
        &week(),
    );
    for (scratch, cause) in [
        (&site(NOTIFY, &with_gap), "2026-03-05"),
        (&stale, "stale_after_days"),
    ] {
        scratch
            .sledger(&["notify", "--send"])
            .exits(1)
            .says("nothing was sent")
            .says(cause);
        assert!(!scratch.path("sent.txt").exists());
    }
    stale.sledger(&["run"]).exits(0).says("the data is stale");
    let newest = MARCH_2 + 6 * DAY + 20 * HOUR;
    assert!(stale.read("m.prom").contains(&format!(
        "sledger_newest_record_timestamp_seconds {newest}\n"
    )));
}

#[test]
fn a_site_sets_the_wording_and_the_addresses_and_names_stay_text() {
    let runs: Vec<Run> = (0..7)
        .flat_map(|day| ["jörg", "{{ 7 * 7 }}", "-oQ", "root"].map(|user| serial(user, day)))
        .collect();
    let scratch = site(
        &format!("{NOTIFY}template = 'mail.txt'\naddresses = 'users.csv'\n"),
        &runs,
    );
    scratch.write(
        "mail.txt",
        "Subject: Grüße an {{ user }}\n\n.\nBcc: nobody\n{{ reasons[0].runs }} Läufe\n",
    );
    scratch.write(
        "users.csv",
        "Mail;Login\r\nj@uni.example;jörg\r\nx@uni.example;{{ 7 * 7 }}\r\n",
    );
    let mails = scratch.sledger(&["notify", "--json"]).exits(0).json();
    assert_eq!(
        one(mails.as_array().unwrap(), "address", "x@uni.example")["subject"],
        "Grüße an {{ 7 * 7 }}"
    );

    scratch
        .sledger(&["notify", "--send"])
        .exits(1)
        .says("`-oQ@example.org` is not a mail address");
    let sent = scratch.read("sent.txt");
    assert!(
        sent.is_ascii() && sent.contains("-i -f help@example.org -- j@uni.example"),
        "{sent}"
    );
    assert_eq!(sent.matches("ARGUMENTS").count(), 2);

    scratch.write("mail.txt", "Subject: {{ usr }}\n");
    scratch.sledger(&["notify"]).exits(2).says("mail.txt");
}

#[test]
fn gpus_that_slurm_does_not_measure_are_not_called_idle() {
    let runs = ["a", "b", "c", "d"].map(|user| idle_gpus(user, 0));
    let scratch = Scratch::with_jobs("", "", &dump(&runs).replace("gpumem=1G", "gpumem=0"));
    scratch.sledger(&["run"]).exits(0).says("AutoDetect");
    assert!(
        scratch
            .table("jobs")
            .iter()
            .all(|job| job["gpu_utilisation"].is_null())
    );
    assert!(having(&scratch.table("findings"), "tag", "idle_gpu").is_empty());
}

#[test]
fn months_are_compared_by_their_daily_means() {
    let runs: Vec<Run> = (10..34).map(|day| efficient("big", day)).collect();
    let report = site("", &runs).read("out/reports/2026-04/sustainability.md");
    assert!(
        report.contains("a day, the same as in 20 days of March 2026"),
        "{report}"
    );
}

#[test]
fn the_queue_takes_its_factors_from_the_pipeline_file() {
    let scratch = Scratch::with_jobs(
        "[carbon]\npue = 1.3\nintensity = 300",
        "[[cluster.hardware]]\npartitions = ['p']\nwatts_per_cpu = 4",
        "",
    );
    for words in [
        &["queue", "-p"][..],
        &["queue", "-p", "-c", "pipeline.toml"],
    ] {
        let output = scratch.sledger(words).exits(0).says("1.56 gCO2e/(CPU.h)");
        assert_eq!(output.stderr, "");
    }
}

#[test]
fn a_plan_keeps_the_request_of_an_uneven_history_and_its_options() {
    let plan = |minutes: [i64; 5]| {
        let run = |minutes: i64| Run {
            seconds: 60 * minutes,
            limit_seconds: DAY,
            memory_gib: 64,
            ..idle_gpus("u", 0)
        };
        site("", &minutes.map(run))
    };
    let sizes = |output: Output| json!([output.json()["runtime_min"], output.json()["memory_mib"]]);
    let ask = ["plan", "--from-history", "work", "--json"];
    assert_eq!(
        sizes(plan([50, 55, 60, 58, 52]).sledger(&ask)),
        json!([130.0, 3072])
    );
    let uneven = plan([5, 30, 200, 10, 400]);
    assert_eq!(
        sizes(uneven.sledger(&ask).exits(0).says("too uneven")),
        json!([1440.0, 65536])
    );
    let header = uneven.sledger(&["plan", "--from-history", "work", "--sbatch"]);
    header
        .says("--account=a\n")
        .says("--qos=q\n")
        .says("--gpus=a100:2\n")
        .says("GPUs stayed idle");
}
