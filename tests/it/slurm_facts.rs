//! What Slurm knows of a run is in `jobs`, and what it does not know is NULL.

use base64::Engine;
use serde_json::{Value, json};

use crate::support::*;

const DAY: i64 = 86400;

fn columns<const N: usize>(row: &Value, names: [&str; N]) -> Value {
    json!(names.map(|name| &row[name]).as_slice())
}

fn mark(time: i64) -> String {
    format!("# sledger collect time={time} cluster=c slurm=24.11.5\n")
}

#[test]
fn the_windows_of_sacct_t_join_into_one_run() {
    let header = "JobID|User|State|Submit|Start|End|Elapsed|NCPUS\n";
    let windows = [
        "9|ada|RUNNING|2026-03-02T17:00:00|2026-03-02T18:00:00|2026-03-03T00:00:00|06:00:00|10\n",
        "9|ada|RUNNING|2026-03-02T17:00:00|2026-03-03T00:00:00|2026-03-04T00:00:00|1-00:00:00|10\n",
        "9|ada|RUNNING|2026-03-02T17:00:00|2026-03-04T00:00:00|2026-03-05T00:00:00|1-00:00:00|10\n",
        "9|ada|COMPLETED|2026-03-02T17:00:00|2026-03-05T00:00:00|2026-03-05T02:00:00|02:00:00|10\n",
    ];
    let whole = "9|ada|COMPLETED|2026-03-02T17:00:00|2026-03-02T18:00:00|2026-03-05T02:00:00|2-08:00:00|10\n";
    let nights: [&[&str]; 4] = [
        &windows,
        &[windows[3], windows[1], windows[0], windows[2]],
        &[windows[2], whole, windows[3]],
        &[&windows.concat()],
    ];
    for dumps in nights {
        let scratch = Scratch::with_jobs("", "", header);
        for (night, rows) in dumps.iter().enumerate() {
            scratch
                .write(&format!("dumps/{night}.txt"), format!("{header}{rows}"))
                .run();
        }
        let run = one(&scratch.table("jobs"), "job_id", 9);
        assert_eq!(
            columns(&run, ["state", "start_time", "elapsed_s", "wait_s"]),
            json!(["COMPLETED", MARCH_2 + 18 * 3600, 56 * 3600, 3600])
        );
        close(sum(&scratch.table("daily_usage"), "cpu_hours"), 560.0);
    }
}

#[test]
fn only_a_job_far_past_its_limit_is_a_runaway() {
    let scratch = Scratch::with_jobs(
        "",
        "",
        "JobID|State|Start|Elapsed|Timelimit|NCPUS\n\
         1|RUNNING|2026-03-02T00:00:00|1-00:10:00|1-00:00:00|1\n\
         2|RUNNING|2026-03-02T00:00:00|9-00:00:00|UNLIMITED|1\n\
         3|RUNNING|2026-03-02T00:00:00|9-00:00:00|1-00:00:00|1\n\
         4|RUNNING|2026-03-02T00:00:00|9-00:00:00|1-00:00:00|1\n",
    );
    let queue = format!("JOBID|STATE|START_TIME|TIME\n4|RUNNING|{MARCH_2}|9-00:00:00\n");
    scratch.write("dumps/squeue.txt", mark(MARCH_2 + 9 * DAY) + &queue);
    scratch
        .sledger(&["run", "pipeline.toml"])
        .exits(0)
        .says("(job 3 of c)");
    let jobs = scratch.table("jobs");
    let booked =
        [1, 2, 3, 4].map(|id| columns(&one(&jobs, "job_id", id), ["runaway", "elapsed_s"]));
    assert_eq!(
        json!(booked),
        json!([
            [false, DAY + 600],
            [false, 9 * DAY],
            [true, DAY],
            [false, 9 * DAY]
        ])
    );
}

#[test]
fn a_queue_that_may_be_one_users_ends_no_waiting() {
    let scratch = Scratch::with_jobs("", "", "");
    let header = "JOBID|USER|STATE|SUBMIT_TIME\n";
    let state_after = |name: &str, dump: String| {
        scratch.write(&format!("dumps/{name}.txt"), dump).run();
        one(&scratch.table("jobs"), "job_id", 5)["state"].clone()
    };
    assert_eq!(
        state_after(
            "2026-03-03-squeue",
            format!("{header}5|ada|PENDING|{MARCH_2}\n")
        ),
        "PENDING"
    );
    assert_eq!(
        state_after("before", mark(MARCH_2 - DAY) + header),
        "PENDING"
    );
    assert_eq!(
        state_after(
            "2026-03-04-squeue",
            format!("{header}6|bob|PENDING|{MARCH_2}\n")
        ),
        "PENDING"
    );
    assert_eq!(
        state_after("after", mark(MARCH_2 + 3 * DAY) + header),
        Value::Null
    );
}

fn jobstats(json: &[u8]) -> String {
    format!(
        "JS1:{}",
        base64::engine::general_purpose::STANDARD.encode(gzip(json))
    )
}

#[test]
fn gpu_use_comes_from_the_best_source_that_can_be_read() {
    let of_node = json!({ "gpu_utilization": { "0": 10.0, "1": 30.0 }, "gpu_used_memory": { "0": 1000, "1": 500 } });
    let sound = jobstats(
        json!({ "nodes": { "g1": of_node }, "gpus": 2, "total_time": 3600 })
            .to_string()
            .as_bytes(),
    );
    let comments = [
        sound.clone(),
        "JS1:None".into(),
        sound[..sound.len() - 20].into(),
        jobstats(&vec![b' '; 80 << 20]),
    ];
    let mut dump =
        "JobID|State|Start|Elapsed|NTasks|AllocTRES|TRESUsageInTot|AdminComment\n".to_owned();
    for (id, comment) in comments.iter().enumerate() {
        dump += &format!("{id}|COMPLETED|{MARCH_2}|01:00:00||cpu=2,gres/gpu=2||{comment}\n");
        if id < 2 {
            dump += &format!(
                "{id}.0|COMPLETED|{MARCH_2}|01:00:00|2|cpu=2,gres/gpu=2|gres/gpuutil=150,gres/gpumem=4K|\n"
            );
        }
    }
    let scratch = Scratch::with_jobs("", "", &dump);
    scratch
        .sledger(&["run", "pipeline.toml"])
        .exits(0)
        .says("AdminComment");
    let jobs = scratch.table("jobs");
    let used = [0, 1, 2, 3].map(|id| {
        columns(
            &one(&jobs, "job_id", id),
            [
                "gpu_utilisation",
                "gpu_utilisation_source",
                "peak_gpu_memory_bytes",
            ],
        )
    });
    assert_eq!(
        json!(used),
        json!([
            [0.2, "jobstats", 1500],
            [0.75, "gpuutil", 4096],
            [null, null, null],
            [null, null, null]
        ])
    );
}

#[test]
fn every_form_gives_how_a_run_ended() {
    for release in ["24.11", "26.05"] {
        let ended = |file: &str| {
            let dump = Scratch::new()
                .sledger(&[
                    "inspect",
                    &data(&format!("captures/{release}/{file}")),
                    "--json",
                ])
                .json();
            let failed = one(
                &having(dump["jobs"].as_array().unwrap(), "job_id", 11),
                "state",
                "NODE_FAIL",
            );
            columns(
                &failed,
                [
                    "exit_code",
                    "exit_signal",
                    "failed_node",
                    "restarts",
                    "hosts",
                ],
            )
        };
        for file in [
            "sacct_all_fields.txt",
            "sacct_more_fields.txt",
            "sacct_requeued.json",
        ] {
            assert_eq!(
                ended(file),
                json!([1, 0, "cn004", 0, ["cn004"]]),
                "{release}/{file}"
            );
        }
    }
}

#[test]
fn the_archive_gives_what_it_has_of_slurms_record() {
    let record = "JobId=7 ArrayJobId=5 ArrayTaskId=2 JobName=fit\n   JobState=RUNNING Reason=None\n   ExitCode=0:0\n   \
        EligibleTime=2026-03-02T00:55:00 StartTime=2026-03-02T01:00:00\n   AllocTRES=cpu=4,billing=12,gres/gpu=1,gres/gpu:a40=1\n   \
        Features=fast DelayBoot=00:00:00\n   Reservation=course\n   SubmitLine=sbatch --export=A=1 WCKey=hunter2\n";
    let scratch = Scratch::new();
    scratch.archive().job(
        7,
        json!({ "numAcc": 1, "metaData": { "slurmInfo": record } }),
        json!({}),
    );
    scratch
        .write("pipeline.toml", "archives = ['archive']")
        .run();
    let names = [
        "array_job_id",
        "array_task_id",
        "eligible_time",
        "billing",
        "gpu_type",
        "constraints",
        "reservation",
        "wckey",
        "exit_code",
    ];
    assert_eq!(
        columns(&scratch.table("jobs")[0], names),
        json!([5, 2, MARCH_2 - 300, 12, "a40", "fast", "course", null, null])
    );
}

#[test]
fn a_submit_line_is_in_no_file_of_the_lake() {
    let scratch = Scratch::with_jobs(
        "",
        "",
        "JobID|State|Start|Elapsed|NCPUS|SubmitLine\n1|COMPLETED|2026-03-02T00:00:00|01:00:00|1|sbatch --wrap=a|hunter2\n2|COMPLETED|hunter2|01:00:00|1|x\n",
    );
    scratch.write("dumps/job.txt", "JobId=3 JobName=a UserId=ada(1) JobState=PENDING SubmitLine=sbatch --wrap=x Comment=hunter2 WorkDir=/home/ada\n");
    let output = scratch.sledger(&["run", "pipeline.toml"]).exits(3);
    assert!(!output.stderr.contains("hunter2"));
    for table in table_names(&scratch.path("out")) {
        assert!(
            !json!(scratch.table(&table)).to_string().contains("hunter2"),
            "{table}"
        );
    }
    assert_eq!(scratch.table("jobs").len(), 2);
}

#[test]
fn the_account_tree_and_node_events_follow_the_latest_list() {
    let scratch = Scratch::with_jobs("", "", "");
    let accounts = |rows: &str| format!("Cluster|Account|User|ParentName\nc|root||\n{rows}");
    let events = |end: &str| {
        format!(
            "Cluster|NodeName|TimeStart|TimeEnd|State|Reason\nc|n1|2026-03-02T00:00:00|{end}|DOWN|fan\n"
        )
    };
    scratch.write(
        "dumps/b-accounts",
        mark(MARCH_2)
            + &accounts("c|optics||physics\nc|physics||root\nc|closed||physics\nc|optics|ada|\n"),
    );
    scratch.write(
        "dumps/a-accounts",
        mark(MARCH_2 + DAY) + &accounts("c|optics||root\nc|physics||optics\n"),
    );
    scratch.write("dumps/b-events", mark(MARCH_2 + 60) + &events("Unknown"));
    scratch
        .write(
            "dumps/a-events",
            mark(MARCH_2 + DAY) + &events("2026-03-02T06:00:00"),
        )
        .run();
    assert_eq!(
        one(&scratch.table("accounts"), "account", "closed")["ancestors"],
        json!(["root", "optics", "physics", "closed"])
    );
    let event = one(&scratch.table("node_events"), "node", "n1");
    assert_eq!(
        columns(&event, ["start_time", "end_time", "state", "reason"]),
        json!([MARCH_2, MARCH_2 + 6 * 3600, "DOWN", "fan"])
    );
}

#[test]
fn tables_of_other_programs_are_no_snapshots() {
    let tables = [
        "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME\n17      ada     RUN   normal     login1      n1          fit        Mar  2 10:00\n",
        "job-ID  prior   name       user         state submit/start at     queue    slots\n     17 0.55500 fit        ada          r     03/02/2026 10:00:00 all.q@n1     4\n",
        "partition,nodes,state,watts\nbatch,4,idle,1200\n",
    ];
    for table in tables {
        let scratch = Scratch::with_jobs("", "", "");
        scratch
            .write("dumps/table.txt", table)
            .sledger(&["run", "pipeline.toml"])
            .exits(3)
            .says("table.txt");
        for name in ["jobs", "queue_snapshots", "partitions"] {
            assert!(scratch.table(name).is_empty(), "{name} from {table}");
        }
    }
}
