//! A dump gives the clean file's values, whatever was printed around it or done to its blanks, times and separator.

use serde_json::{Value, json};

use crate::support::*;

const TABLES: [&str; 9] = [
    "jobs",
    "queue",
    "nodes",
    "node_states",
    "partitions",
    "usage",
    "capacity",
    "accounts",
    "node_events",
];

fn capture(name: &str) -> String {
    let bytes = std::fs::read(data(&format!("captures/{name}"))).unwrap();
    // One job's name is not UTF-8. A byte for a byte keeps the columns in line.
    String::from_utf8_lossy(&bytes).replace(char::REPLACEMENT_CHARACTER, "?")
}

/// The rows of a dump, which is dated by its name.
fn rows_of(text: &str) -> Result<Value, String> {
    let scratch = Scratch::new();
    scratch.write("2026-10-26T12:00.txt", text);
    let output = scratch.sledger(&["inspect", "2026-10-26T12:00.txt", "--json"]);
    let dump = output.json();
    if output.code != 0 {
        return Err(dump["rejects"][0].to_string());
    }
    Ok(TABLES
        .iter()
        .map(|&table| (table, dump[table].clone()))
        .collect())
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

/// As `unexpand -a` does.
fn with_tabs(line: &str) -> String {
    let with_tab = |chunk: &[u8]| {
        let text = String::from_utf8_lossy(chunk);
        if chunk.len() == 8 && text.ends_with("  ") {
            format!("{}\t", text.trim_end())
        } else {
            text.into_owned()
        }
    };
    if line.is_ascii() {
        line.as_bytes().chunks(8).map(with_tab).collect()
    } else {
        line.to_owned()
    }
}

type Change = (&'static str, fn(&str) -> String);

fn assert_unchanged(files: &[&str], changes: &[Change]) {
    let mut wrong = Vec::new();
    for file in files {
        let text = capture(file);
        let clean = rows_of(&text).unwrap();
        for (name, change) in changes {
            match rows_of(&change(&text)) {
                Ok(rows) if rows == clean => {}
                Ok(rows) => wrong.push(format!(
                    "{file}, {name}: {}",
                    first_difference(&clean, &rows)
                )),
                Err(reject) => wrong.push(format!("{file}, {name}: {reject}")),
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn first_difference(clean: &Value, other: &Value) -> String {
    let parts: Vec<(String, &Value, &Value)> = match (clean, other) {
        (Value::Object(a), Value::Object(b)) => a
            .iter()
            .map(|(key, value)| (key.clone(), value, &b[key]))
            .collect(),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => a
            .iter()
            .zip(b)
            .enumerate()
            .map(|(at, (a, b))| (at.to_string(), a, b))
            .collect(),
        (Value::Array(a), Value::Array(b)) => return format!("{} rows, not {}", b.len(), a.len()),
        _ => return format!("{other}, not {clean}"),
    };
    let (key, a, b) = parts.into_iter().find(|(_, a, b)| a != b).unwrap();
    format!("{key}/{}", first_difference(a, b))
}

const PADDED: [&str; 9] = [
    "sacct_long.txt",
    "squeue_default.txt",
    "squeue_long.txt",
    "sinfo_default.txt",
    "sinfo_Nl.txt",
    "sreport_top_default.txt",
    "sreport_account_by_user_default.txt",
    "sreport_utilization_default.txt",
    "scontrol_node.txt",
];
const OTHERS: [&str; 9] = [
    "sacct_recommended.txt",
    "sacct_P.txt",
    "squeue_recommended.txt",
    "squeue_gqueue.txt",
    "sinfo_hardware.txt",
    "sreport_recommended.txt",
    "scontrol_job.txt",
    "scontrol_partition.txt",
    "24.11/sacctmgr_assoc_parents.txt",
];

#[test]
fn text_around_a_dump_is_passed_over() {
    let changes: [Change; 4] = [
        ("prompts", |text| {
            format!(
                "[ada@login1 ~]$ ./dump | tee out\n{text}[ada@login1 ~]$ exit\nlogout\nConnection to login1 closed.\n"
            )
        }),
        ("a banner", |text| {
            format!(
                "{}\n{text}",
                "| Welcome! Ask sacct for a JobID and its State |\n".repeat(90)
            )
        }),
        ("a warning", |text| {
            format!("sacct: warning: an option is no longer used\n{text}")
        }),
        ("a mail", |text| {
            format!("Dear support,\n\nhere it is:\n\n{text}\nWith best wishes,\nAda\n")
        }),
    ];
    assert_unchanged(
        &[&PADDED[..], &OTHERS, &["sacct.json", "squeue.json"]].concat(),
        &changes,
    );
}

#[test]
fn shifted_blanks_do_not_shift_values() {
    let changes: [Change; 6] = [
        ("indented", |text| {
            each_line(text, |line| format!("    {line}"))
        }),
        ("quoted", |text| each_line(text, |line| format!("> {line}"))),
        ("trimmed at the end", |text| {
            each_line(text, |line| line.trim_end().into())
        }),
        ("trimmed", |text| each_line(text, |line| line.trim().into())),
        ("tabs", |text| each_line(text, with_tabs)),
        ("no-break spaces", |text| text.replace("  ", "\u{a0} ")),
    ];
    assert_unchanged(&PADDED, &changes);
    assert_unchanged(&OTHERS, &changes[..2]);
}

#[test]
fn collapsed_blanks_give_the_same_values() {
    let collapse: Change = ("collapsed", |text| {
        each_line(text, |line| {
            line.split_whitespace().collect::<Vec<_>>().join(" ")
        })
    });
    // Without its padding, a row no longer shows that `sinfo -l` may have cut its memory.
    let files: Vec<&str> = PADDED[1..]
        .iter()
        .copied()
        .filter(|&file| file != "sinfo_Nl.txt")
        .collect();
    assert_unchanged(&files, &[collapse]);

    let dump = "JobID JobName Partition Account AllocCPUS State ExitCode\n\
        ------------ ---------- ---------- ---------- ---------- ---------- --------\n\
        61 mesh batch physics 4 COMPLETED 0:0\n61.batch batch physics 4 COMPLETED 0:0\n62 fit gpu geo 128 FAILED 1:0\n";
    let jobs = rows_of(dump).unwrap()["jobs"].clone();
    let columns = |job: &Value| {
        json!(["name", "partition", "account", "cpus", "exit_code"].map(|column| &job[column]))
    };
    assert_eq!(columns(&jobs[0]), json!(["mesh", "batch", "physics", 4, 0]));
    assert_eq!(columns(&jobs[1]), json!(["fit", "gpu", "geo", 128, 1]));
}

const COLUMNS: &str = "JobID|User|State|Submit|Start|End|Elapsed|NCPUS|AllocTRES|NodeList|JobName";
const ROW: &str = "71_2|ada|COMPLETED|2026-03-14T14:50:00|2026-03-14T15:00:00|2026-03-14T17:30:00|02:30:00|8|cpu=8,mem=4G,node=2|cn[01-02]|fit";

#[track_caller]
fn assert_is_the_row(scratch: &Scratch, case: &str) {
    let output = scratch.sledger(&["run", "pipeline.toml"]);
    assert_eq!((output.code, output.stderr.as_str()), (0, ""), "{case}");
    let job = one(&scratch.table("jobs"), "slurm_id", "71_2");
    let start = MARCH_2 + 12 * 86400 + 15 * 3600;
    assert_eq!(
        json!(
            [
                "user_name",
                "start_time",
                "end_time",
                "wait_s",
                "cpus",
                "hosts",
                "name"
            ]
            .map(|column| &job[column])
        ),
        json!(["ada", start, start + 9000, 600, 8, ["cn01", "cn02"], "fit"]),
        "{case}"
    );
}

#[test]
fn any_sign_can_be_the_separator() {
    for separator in [
        "☃", "§", "\x01", "!", "#", "$", "%", "&", "*", "+", ",", "-", ".", "/", ":", ";", "=",
        "@", "^", "_", "~", " ",
    ] {
        let header = COLUMNS.replace('|', separator);
        let row = ROW.replace('|', separator);
        assert_is_the_row(
            &Scratch::with_jobs("", "", &format!("{header}\n{row}\n")),
            separator,
        );

        let headerless = Scratch::with_jobs(
            "",
            &format!("sacct_columns = '{}'", COLUMNS.replace('|', ",")),
            "",
        );
        headerless.write("dumps/sacct.txt", format!("{row}\n"));
        assert_is_the_row(&headerless, &format!("{separator}, without a header"));
    }
}

fn with_times(format: &str, keys: &str, name: &str) -> Scratch {
    let respell = |cell: &str| match cell.parse::<jiff::civil::DateTime>() {
        Ok(time) if cell.contains('T') => time
            .to_zoned_datetime(jiff::tz::TimeZone::UTC)
            .unwrap()
            .strftime(format)
            .to_string(),
        _ => cell.to_owned(),
    };
    let row: Vec<String> = ROW.split('|').map(respell).collect();
    let scratch = Scratch::with_jobs("", keys, "");
    scratch.remove("dumps");
    scratch.write(
        &format!("dumps/{name}"),
        format!("{COLUMNS}\n{}\n", row.join("|")),
    );
    scratch
}

#[test]
fn times_in_the_forms_of_slurm_time_format() {
    let formats = [
        "%s",
        "%F %T",
        "%F %R",
        "%FT%T%z",
        "%Y/%m/%d %T",
        "%d.%m.%Y %T",
        "%d/%m/%Y %R",
        "%m/%d/%y %T",
        "%a %b %e %T %Y",
        "%d %b %Y %R",
        "%b %d %Y %I:%M %p",
        "%Y%m%d%H%M%S",
        "%Y-%m-%d-%T",
    ];
    for format in formats {
        assert_is_the_row(&with_times(format, "", "sacct.txt"), format);
    }
    for format in ["%d %b %R", "Ystday %R", "%m/%d-%T"] {
        assert_is_the_row(&with_times(format, "", "sacct-2026-03-15.txt"), format);
    }
    assert_is_the_row(
        &with_times(
            "%H.%M @ %y~%j",
            "time_format = '%H.%M @ %y~%j'",
            "sacct.txt",
        ),
        "declared",
    );
}

#[test]
fn a_time_with_two_readings_names_what_settles_it() {
    let run = |scratch: &Scratch| scratch.sledger(&["run", "pipeline.toml"]);
    run(&with_times("%d %b %R", "", "sacct.txt"))
        .exits(3)
        .says("put that date in the file's name");

    let dump = "JobID|State|Start|Elapsed|NCPUS\n1|COMPLETED|02/03/2026 00:00|01:00:00|1\n";
    run(&Scratch::with_jobs("", "", dump))
        .exits(3)
        .says("`time_format`");
    let settled_by_key = Scratch::with_jobs("", "time_format = '%d/%m/%Y %H:%M'", dump);
    let settled_by_later_row = Scratch::with_jobs(
        "",
        "",
        &format!("{dump}2|COMPLETED|13/03/2026 00:00|01:00:00|1\n"),
    );
    for scratch in [settled_by_key, settled_by_later_row] {
        run(&scratch).exits(0);
        assert_eq!(
            one(&scratch.table("jobs"), "job_id", 1)["start_time"],
            MARCH_2
        );
    }
}

#[test]
fn a_sorted_dump_keeps_the_rows_above_its_header() {
    let scratch = Scratch::with_jobs("", "", "");
    scratch.write("dumps/sacct.txt", format!("{ROW}\n{COLUMNS}\n"));
    assert_is_the_row(&scratch, "sorted");
}
