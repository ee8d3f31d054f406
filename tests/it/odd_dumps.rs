//! Dumps that are nearly in a usual form.

use serde_json::{Value, json};

use crate::support::*;

/// Some columns of a table, and what the run warned of.
fn read(dump: &str, table: &str, columns: &[&str]) -> (Value, String) {
    let scratch = Scratch::new();
    let said = scratch
        .write("dump.txt", dump)
        .sledger(&["run", "--dumps", "dump.txt"])
        .exits(0)
        .stderr;
    let picked = |row: &Value| {
        columns
            .iter()
            .map(|name| row[name].clone())
            .collect::<Value>()
    };
    (scratch.table(table).iter().map(picked).collect(), said)
}

#[test]
fn a_waiting_job_has_no_word_for_its_nodes() {
    let padded = "JOBID      NAME    STATE TIME_LIMIT  NODES CPUS NODELIST\n   16 two words  PENDING 10-00:00:00      4  128\n";
    for dump in [
        padded,
        "JOBID NAME STATE NODES CPUS NODELIST\n16 one PENDING 4 128 \n",
    ] {
        assert_eq!(
            read(dump, "queue_snapshots", &["nodes", "cpus", "node_list"]).0,
            json!([[4, 128, null]])
        );
    }
}

#[test]
fn a_header_can_change_within_a_file() {
    let table =
        |names: &str, row: &str| format!("JobID {names}\n----- --------- ---------\n{row}\n");
    let dump = table("AllocCPUS    NNodes", "1           128         2")
        + &table("   NNodes AllocCPUS", "2             2       128");
    assert_eq!(read(&dump, "jobs", &["cpus"]).0, json!([[128], [128]]));
}

#[test]
fn a_last_value_that_may_be_cut_is_not_taken_on_trust() {
    assert!(
        read("JobID|ElapsedRaw|AllocCPUS\n1|60|1", "jobs", &[])
            .1
            .contains("may be cut")
    );
    let (nodes, said) = read(
        "NODELIST  MEMORY  GRES\n   gpu01    2621 gpu:a\n",
        "nodes",
        &["gpus"],
    );
    assert_eq!(nodes, json!([[null]]));
    assert!(said.contains("may have been cut"));
}

#[test]
fn a_broken_counter_costs_only_itself() {
    let dump = "JobID|ElapsedRaw|TotalCPU|ConsumedEnergy|AllocCPUS\n1|60|INVALID|18446744.07T|2\n";
    assert_eq!(
        read(dump, "jobs", &["cpu_used_s", "consumed_energy_j", "cpus"]).0,
        json!([[null, null, 2]])
    );
}

#[test]
fn a_closing_separator_keeps_any_line_break_in_a_name() {
    let dump = "JobID|ElapsedRaw|JobName|\n1|60|x\n12|\n2|60|y\n# z|\n".replace('|', "\x1f");
    assert_eq!(
        read(&dump, "jobs", &["name"]).0,
        json!([["x\n12"], ["y\n# z"]])
    );
}

#[test]
fn slurm_conf_derives_what_it_leaves_out() {
    let conf = "NodeName=a CPUs=64 Sockets=2\nNodeName=b CPUs=64 ThreadsPerCore=2\nNodeName=DEFAULT CPUs=128\nNodeName=c Procs=16\n";
    assert_eq!(
        read(conf, "nodes", &["cpus", "cores"]).0,
        json!([[64, 64], [64, 32], [16, null]])
    );
}

#[test]
fn a_slip_in_declared_columns_is_named() {
    Scratch::with_jobs("", "sacct_columns = 'JobID,AlocCPUS'", "")
        .sledger(&["run"])
        .exits(2)
        .says("`AllocCPUS`");
}

#[test]
fn a_heading_of_no_break_spaces_is_a_column() {
    let dump = "NODELIST  \u{a0}     CPUS  STATE\nn1        x y   4     idle\n";
    let scratch = Scratch::new();
    let run = scratch
        .write("dump.txt", dump)
        .sledger(&["run", "--dumps", "dump.txt"]);
    assert!([0, 3].contains(&run.code), "{run:?}");
    assert_eq!(
        scratch.table("nodes").len() + scratch.table("rejects").len(),
        1
    );
}
