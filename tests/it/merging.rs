//! A run counts once, however its dumps differ.

use serde_json::json;

use crate::support::*;

fn cpu_hours(scratch: &Scratch) -> f64 {
    scratch.run();
    sum(&scratch.table("daily_usage"), "cpu_hours")
}

#[test]
fn a_task_by_its_printed_id_and_by_its_raw_id() {
    let sacct = "JobID|State|Start|End|AllocCPUS\n39_1|COMPLETED|2026-03-02T00:00:00|2026-03-02T03:00:00|8\n";
    let scratch = Scratch::with_jobs("", "", sacct);
    let queue = |id, cpus| {
        format!("{id} RUNNING {cpus} 1 x 4:00:00 2:00:00 p n1 2026-03-02T00:00:00 /home\n")
    };
    scratch.write(
        "dumps/squeue-20260302T0200.txt",
        queue(40, 8) + &queue(41, 1),
    );
    close(cpu_hours(&scratch), 8.0 * 3.0 + 2.0);
    assert_eq!(
        one(&scratch.table("jobs"), "job_id", 40)["slurm_id"],
        "39_1"
    );
}

#[test]
fn a_resized_job_without_submit() {
    let header = "JobID|State|Start|End|ElapsedRaw|AllocCPUS\n";
    let rows = "5|RESIZING|2026-03-02T00:00:00|2026-03-02T03:00:00|10800|8\n5|RUNNING|2026-03-02T00:00:00|Unknown|14400|4\n";
    let scratch = Scratch::with_jobs("", "", &format!("{header}{rows}"));
    close(cpu_hours(&scratch), 24.0 + 4.0);
    scratch.write(
        "dumps/later.txt",
        format!("{header}5|COMPLETED|2026-03-02T00:00:00|2026-03-02T05:00:00|18000|4\n"),
    );
    close(cpu_hours(&scratch), 24.0 + 8.0);
}

#[test]
fn a_start_in_the_hour_that_repeats() {
    let header = "JobID|State|Start|End|ElapsedRaw|AllocCPUS\n";
    let running = format!("{header}5|RUNNING|2026-10-25T02:30:00|Unknown|600|1\n");
    let scratch = Scratch::with_jobs("timezone = 'Europe/Berlin'", "", &running);
    scratch.write(
        "dumps/later.txt",
        format!("{header}5|COMPLETED|2026-10-25T02:30:00|2026-10-25T04:30:00|7200|1\n"),
    );
    close(cpu_hours(&scratch), 2.0);
}

/// A lake that has read one job, and the bytes of its dump, which is gone.
fn after_a_dump_has_gone() -> (Scratch, Vec<u8>) {
    let scratch = Scratch::with_jobs(
        "",
        "",
        "1|u|a|p|COMPLETED|2026-03-02T05:00:00|2026-03-02T06:00:00|n1|100|||\n",
    );
    scratch.run();
    let dump = scratch.read("dumps/sacct.txt").into_bytes();
    scratch.remove("dumps/sacct.txt");
    (scratch, dump)
}

fn assert_a_corrected_zone_moves_the_job(scratch: &Scratch) {
    let pipeline = scratch.read("pipeline.toml");
    scratch.write(
        "pipeline.toml",
        format!("timezone = 'Europe/Berlin'\n{pipeline}"),
    );
    close(cpu_hours(scratch), 100.0);
    assert_eq!(scratch.table("jobs")[0]["start_time"], MARCH_2 + 4 * 3600);
}

#[test]
fn a_corrected_zone_after_a_dump_was_packed_and_read() {
    let (scratch, dump) = after_a_dump_has_gone();
    scratch.write("dumps/moved", gzip(&dump)).run();
    assert_a_corrected_zone_moves_the_job(&scratch);
}

#[test]
fn a_corrected_zone_as_a_dump_is_moved() {
    let (scratch, dump) = after_a_dump_has_gone();
    scratch.write("dumps/moved", dump);
    assert_a_corrected_zone_moves_the_job(&scratch);
}

#[test]
fn steps_feed_the_job_of_their_own_cluster() {
    let scratch = Scratch::new();
    let rows = "5|a|60||\n5|b|60||\n5.batch|a|60|9K|\n5.batch|b|60|1K|\n";
    scratch.write(
        "sacct.txt",
        format!("JobID|Cluster|ElapsedRaw|MaxRSS|User\n{rows}"),
    );
    scratch.sledger(&["run", "--dumps", "sacct.txt"]).exits(0);
    let peaks = ["a", "b"]
        .map(|name| one(&scratch.table("jobs"), "cluster", name)["peak_memory_bytes"].clone());
    assert_eq!(peaks, [json!(9216), json!(1024)]);
}

#[test]
fn a_node_is_not_down_after_the_newest_input() {
    let scratch = Scratch::with_jobs(
        "",
        "",
        "1|u|a|p|COMPLETED|2026-03-02T00:00:00|2026-03-02T04:00:00|n2|60|||\n",
    );
    for (time, state) in [("0000", "idle"), ("0350", "down")] {
        let nodes = format!("NODELIST|STATE|CPUS\nn1|{state}|60\nn2|allocated|60\n");
        scratch.write(&format!("dumps/sinfo-20260302T{time}.txt"), nodes);
    }
    scratch.run();
    close(
        sum(&scratch.table("partition_days"), "down_cpu_hours"),
        10.0,
    );
    close(
        sum(&scratch.table("partition_days"), "idle_cpu_hours"),
        230.0,
    );
}

#[test]
fn nodes_that_are_alike_keep_their_own_host_names() {
    let scratch = Scratch::with_jobs("", "", "");
    let node = |name, host| format!("NodeName={name} CPUTot=4 NodeHostName={host} State=IDLE\n");
    let nodes = node("n1", "alpha") + &node("n2", "beta");
    scratch.write("dumps/nodes.txt", nodes).run();
    let nodes = scratch.table("nodes");
    assert_eq!(one(&nodes, "node", "n1")["hostname"], "alpha");
    assert_eq!(one(&nodes, "node", "n2")["hostname"], "beta");
}

#[test]
fn a_corrected_zone_moves_the_period_of_a_report_that_is_gone() {
    let report = "----------\nTop 10 Users 2026-04-01T00:00:00 - 2026-04-30T23:59:59\nUsage reported in CPU Hours\n----------\n\
        Cluster|Login|Proper Name|Account|Used|Energy\nc|u||a|720|0\n";
    let scratch = Scratch::with_jobs("timezone = 'UTC'", "", "");
    scratch.write("dumps/april.txt", report).run();
    scratch.remove("dumps/april.txt");
    let corrected = scratch.read("pipeline.toml").replace("UTC", "Asia/Tokyo");
    scratch.write("pipeline.toml", corrected).run();
    let days = scratch.table("daily_usage");
    assert_eq!(days.len(), 30);
    close(one(&days, "day", "2026-04-01")["cpu_hours"].clone(), 24.0);
}

#[test]
fn a_job_that_has_run_waits_no_more_unless_it_was_submitted_again() {
    for (submit, states) in [(MARCH_2, 1), (MARCH_2 + 7200, 2)] {
        let ran = format!(
            "JobID|State|Submit|Start|ElapsedRaw\n5|FAILED|{MARCH_2}|{}|60\n",
            MARCH_2 + 600
        );
        let scratch = Scratch::with_jobs("", "", &ran);
        let waits = format!("JobID|State|Submit|Start|ElapsedRaw\n5|PENDING|{submit}|Unknown|0\n");
        scratch.write("dumps/other.txt", waits).run();
        assert_eq!(scratch.table("jobs").len(), states, "{submit}");
    }
}

#[test]
fn nodes_that_are_alike_are_stored_as_one_group() {
    let scratch = Scratch::with_jobs("", "", "");
    let node = |name| format!("NodeName={name} CPUTot=4 NodeHostName={name} State=IDLE\n");
    let nodes = node("r1-n1") + &node("r1-n2");
    scratch.write("dumps/nodes.txt", nodes).run();
    let groups = scratch.table("source_node_groups");
    assert_eq!(one(&groups, "node_list", "r1-n[1-2]")["nodes"], 2);
}

#[test]
fn a_partition_keeps_what_its_dump_says() {
    let scratch = Scratch::with_jobs("", "", "");
    let config = "NodeName=n[1-2] CPUs=4\n\
        PartitionName=short Nodes=n[1-2] Default=YES MaxTime=02:00:00 OverSubscribe=EXCLUSIVE PreemptMode=REQUEUE\n";
    scratch.write("dumps/slurm.conf", config).run();
    let partitions = scratch.table("partitions");
    let short = one(&partitions, "partition", "short");
    assert_eq!(short["max_time_s"], 7200);
    assert_eq!(short["is_default"], true);
    assert_eq!(short["exclusive"], true);
    assert_eq!(short["preempt_mode"], "REQUEUE");
    assert_eq!(short["node_list"], "n[1-2]");
}
