//! The commands that need no lake.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

fn capture(name: &str) -> String {
    data(&format!("captures/{name}"))
}

#[test]
fn nodes_shows_the_awks_table() {
    let scratch = Scratch::new();
    let input = "HOSTNAMES GRES CPU_LOAD FREE_MEM AVAIL CPUS(A/I/O/T) STATE\na gpu:v100:9(S:0-1) 60.5 1 up 8/48/0/56 mixed\nb (null) 60.5 1 up 8/56/0/64 mixed\nc gpu:2 N/A 1 up 0/0/8/8 down*\n\
                 G> a p [R] gres/gpu:7 q 4\nG> a,b p [R] N/A q 8\n";
    let shown = finish(scratch.command(&["nodes", "--dumps", "-"]), input).exits(0);
    shown
        .says("|           a | 7/9 |  1 +  1 =  2 |  60 |  30 |   8 |      mixed |")
        .says("|           b | 0/0 |  0 +  1 =  1 |  60 |  60 | N/A |")
        .says("|           c |       down |");
    let overloaded = |words: &[&str]| {
        let nodes = finish(
            scratch.command(&[&["nodes", "--json", "--dumps", "-"], words].concat()),
            input,
        )
        .json();
        [0, 1, 2].map(|at| nodes[at]["overloaded"].as_bool())
    };
    assert_eq!(
        (overloaded(&[]), overloaded(&["--load-per-job", "31"])),
        (
            [Some(true), Some(false), None],
            [Some(false), Some(false), None]
        )
    );
    finish(
        scratch.command(&["nodes", "--color", "always", "--dumps", "-"]),
        input,
    )
    .says("\u{1b}[31m          a");
}

#[test]
fn hardware_gives_the_originals_tables_and_shapes() {
    let scratch = Scratch::new();
    scratch.write(
        "procs.txt",
        "cn001\tIntel(R) Xeon(R) Gold 6140 CPU @ 2.30GHz\nr1n08\tAMD EPYC 7413 24-Core Processor\n",
    );
    let all = scratch
        .sledger(&[
            "hardware",
            "--dumps",
            &capture("slurm.conf"),
            "procs.txt",
            "--out",
            "site",
            "--json",
            "--set",
            "mlgpu=20230427",
        ])
        .exits(0)
        .json();
    assert_eq!(
        all["gpu_info"]["a100_1g.5gb"],
        json!({ "ram": "5GB", "cc": "sm_80", "quantity": 7, "nodelist": ["gpu02"] })
    );
    assert_eq!(
        all["gpu_names"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| all["gpu_info"][name.as_str().unwrap()]["quantity"]
                .as_i64()
                .unwrap())
            .sum::<i64>(),
        15
    );
    assert_eq!(
        all["partition_info"]["batch"],
        json!({ "max_ram": (1_000_000 - 10240) / 1024, "max_cores": 64 })
    );
    assert_eq!(
        scratch.read("site/partition-gpu-info.md"),
        "Jobs on this partition have a max runtime of 1 day 12 hours, and time slicing is disabled.\n"
    );
    let table = scratch.read("site/partition-batch-cpu.html");
    assert!(
        table.contains("<td>Intel Xeon Gold 6140</td><td>64</td><td>256 GB</td><td>AVX2, EL9</td>")
            && table.contains("<td>AMD EPYC 7413</td><td>32 (64 threads)</td>"),
        "{table}"
    );
    assert_eq!(scratch.read("site/site-mlgpu.md"), "20230427\n");
}

#[test]
fn inits_file_runs_as_it_is() {
    let scratch = Scratch::new();
    for name in ["sacct_recommended.txt", "sinfo_recommended.txt"] {
        scratch.write(
            &format!("my dumps/{name}"),
            std::fs::read(capture(name)).unwrap(),
        );
    }
    scratch
        .sledger(&[
            "init",
            "--dumps",
            "my dumps",
            "--archive",
            &data("conformance/tiny"),
        ])
        .exits(0);
    assert!(
        scratch
            .read("pipeline.toml")
            .contains("nodes = \"gpu01\"\ncpus = 64\nmemory_mib = 262144\ngpus = 4")
    );
    assert_eq!(scratch.run()["jobs"], 47);
    scratch.sledger(&["init"]).exits(2).says("--force");
}

#[test]
fn collect_stops_a_hung_command_and_leaves_no_half_file() {
    let scratch = Scratch::new();
    for (name, script) in [
        ("squeue", "echo JOBID; exec /bin/sleep 60"),
        ("sinfo", "echo slurm 22.05.8"),
        ("scontrol", "echo ClusterName = c"),
    ] {
        scratch.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(
            scratch.path(&format!("bin/{name}")),
            std::fs::Permissions::from_mode(0o755),
        )
        .unwrap();
    }
    let mut command = scratch.command(&["collect", "dumps", "--snapshots", "--timeout", "2"]);
    command.env("PATH", scratch.path("bin"));
    finish(command, "").exits(1).says("`squeue` timed out");
    let saved: Vec<_> = files(&scratch.path("dumps")).into_keys().collect();
    assert!(
        saved.len() == 1 && saved[0].to_str().unwrap().ends_with("Z-sinfo.txt"),
        "{saved:?}"
    );
}

#[test]
fn a_backfill_by_hand_equals_a_single_run() {
    let scratch = Scratch::new();
    scratch
        .sledger(&[
            "demo",
            "it's a centre",
            "--jobs",
            "60",
            "--days",
            "6",
            "--archived",
            "30",
        ])
        .exits(0);
    // Stands in for Slurm: it only keeps the scripts, which the test then runs.
    scratch.write("bin/sbatch", "#!/bin/sh\necho 7\n");
    std::fs::set_permissions(
        scratch.path("bin/sbatch"),
        std::fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let submit = || {
        let mut command =
            scratch.command(&["submit", "it's a centre/pipeline.toml", "--shards", "3"]);
        command.env("PATH", scratch.path("bin"));
        finish(command, "").exits(0)
    };
    let script = |name: &str, task: &str| {
        let mut command = std::process::Command::new("sh");
        command
            .arg(scratch.path(&format!("it's a centre/out/submit/{name}.sh")))
            .env("SLURM_ARRAY_TASK_ID", task);
        finish(command, "")
    };
    submit().says("3 tasks");
    ["0", "2", "0"]
        .into_iter()
        .for_each(|task| _ = script("array", task).exits(0));
    script("publish", "").exits(1).says("task 1");
    assert!(!scratch.path("it's a centre/out/lake/jobs").exists());
    let tasks = submit()
        .says("from before are kept")
        .stdout
        .split(" with ")
        .nth(1)
        .unwrap()[..1]
        .parse()
        .unwrap();
    (0..tasks).for_each(|task: u8| _ = script("array", &task.to_string()).exits(0));
    script("publish", "").exits(0);
    scratch
        .sledger(&["run", "it's a centre/pipeline.toml", "--out", "single"])
        .exits(0);
    assert_same_tables(&scratch.path("it's a centre/out"), &scratch.path("single"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = scratch
        .command(&["schema"])
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}
