//! Each term of the energy formulas in `docs/carbon.md`, on a run in which no two terms are alike.

use serde_json::{Value, json};

use crate::support::*;

const WATTS_PER_GIB: f64 = 0.3725;
const SIZE: &str = "[[cluster.hardware]]\nnodes = 'n1'\ncpus = 10\ngpus = 4\nmemory_mib = 131072\n";
const TDP: &str = "watts_per_cpu = 7\nwatts_per_gpu = 300\n";
/// Of the whole node, and of what [`run`] holds with one GPU.
const NODE_WATTS: f64 = 10.0 * 7.0 + 4.0 * 300.0 + 128.0 * WATTS_PER_GIB;
const HELD_WATTS: f64 = 6.0 * 7.0 + 300.0 + 20.0 * WATTS_PER_GIB;

/// Two hours on 6 CPUs and 20 GiB of `n1`.
fn run(gpus: i64, cpu_time: &str, kwh: f64) -> String {
    let end = MARCH_2 + 7200;
    let tres = format!("cpu=6,mem=20G,node=1,gres/gpu={gpus}");
    let joules = (kwh * 3.6e6).round();
    format!("1|u|a|p|COMPLETED|{MARCH_2}|{end}|n1|6|{tres}|{cpu_time}|{joules}\n")
}

fn carbon_of(cluster: &str, run: &str) -> Value {
    let scratch = Scratch::with_jobs("", cluster, run);
    scratch.run();
    one(&scratch.table("job_carbon"), "job_id", 1)
}

fn carbon_of_case(name: &str) -> Value {
    let scratch = Scratch::new();
    let pipeline = data(&format!("cases/slurm/{name}/pipeline.toml"));
    let words = ["run", &pipeline, "--out", "out"];
    scratch.sledger(&words).exits(0);
    one(&scratch.table("job_carbon"), "job_id", 1)
}

#[test]
fn formula_b_adds_processors_gpus_and_memory() {
    let cluster = format!("{SIZE}{TDP}");
    let at_full_use = carbon_of(&cluster, &run(1, "", 0.0));
    close(at_full_use["it_kwh"].clone(), 2.0 * HELD_WATTS / 1000.0);

    let at_half_use = carbon_of(&cluster, &run(1, "06:00:00", 0.0));
    let watts = HELD_WATTS - 3.0 * 7.0;
    close(at_half_use["it_kwh"].clone(), 2.0 * watts / 1000.0);
}

#[test]
fn formula_c_takes_its_share_and_its_use_from_formula_b() {
    let cluster = format!("{SIZE}{TDP}idle_watts = 250\nbusy_watts = 1450\n");
    let carbon = carbon_of(&cluster, &run(1, "06:00:00", 0.0));
    let share = HELD_WATTS / NODE_WATTS;
    let usage = (HELD_WATTS - 3.0 * 7.0) / HELD_WATTS;
    close(carbon["node_share"].clone(), share);
    let watts = share * (250.0 + usage * 1200.0);
    close(carbon["it_kwh"].clone(), 2.0 * watts / 1000.0);
}

#[test]
fn on_a_typical_node_processors_and_gpus_each_add_their_own_watts() {
    let cluster = format!("{SIZE}watts_per_gpu = 300\n");
    let carbon = carbon_of(&cluster, &run(1, "06:00:00", 0.0));
    let processors = 17.0 * 10f64.powf(0.76);
    let gpus = 4.0 * 300.0;
    let idle = (processors + gpus) / 5.0 + 128.0 * WATTS_PER_GIB;
    let share = carbon["node_share"].as_f64().unwrap();
    let watts = share * idle + 0.8 * (processors * 3.0 / 10.0 + gpus / 4.0);
    close(carbon["it_kwh"].clone(), 2.0 * watts / 1000.0);
}

#[test]
fn a_run_that_holds_each_gpu_of_a_shared_node_owns_only_their_sensor() {
    let cases = [
        ("gpu", 4, "measured-parts"),
        ("gpu", 3, "model-allocation"),
        ("cpu", 4, "model-allocation"),
    ];
    for (sensor, gpus, basis) in cases {
        let cluster = format!("energy_sensor = '{sensor}'\n{SIZE}{TDP}");
        let carbon = carbon_of(&cluster, &run(gpus, "", 0.5));
        assert_eq!(carbon["basis"], basis, "{gpus} GPUs, {sensor} sensor");
    }
}

#[test]
fn a_run_that_holds_all_but_the_systems_cores_has_the_whole_node() {
    close(carbon_of_case("core-spec")["node_share"].clone(), 1.0);
}

#[test]
fn shards_weigh_their_part_of_a_card() {
    let held = 2.0 * 5.0 + 350.0 * 4.0 / 8.0 + 4.0 * WATTS_PER_GIB;
    let node = 64.0 * 5.0 + 350.0 * 2.0 + 256.0 * WATTS_PER_GIB;
    close(carbon_of_case("shards")["node_share"].clone(), held / node);
}

#[test]
fn a_series_of_power_counts_only_if_it_covers_the_run() {
    let scratch = Scratch::new();
    scratch.archive();
    for (id, minutes) in [(1, 60), (2, 30)] {
        let power = at_nodes("W", 60, json!([vec![400.0; minutes]]));
        let start = json!({ "startTime": MARCH_2 + id * 7200 });
        scratch.job(id, start, json!({ "node_power": power }));
    }
    scratch.sledger(&["run", "--archive", "archive"]).exits(0);
    let carbon = scratch.table("job_carbon");
    let whole = one(&carbon, "job_id", 1);
    assert_eq!(whole["basis"], "measured-node");
    close(whole["it_kwh"].clone(), 0.4);
    let notes = one(&carbon, "job_id", 2)["notes"].to_string();
    assert!(notes.contains("covers under 80 %"), "{notes}");
}

#[test]
fn a_whole_series_does_not_count_if_accounting_says_that_the_run_went_on() {
    let scratch = Scratch::new();
    scratch.archive();
    let power = at_nodes("W", 60, json!([vec![400.0; 60]]));
    let start = json!({ "startTime": MARCH_2 });
    scratch.job(1, start, json!({ "node_power": power }));
    let two_hours = format!("JobID|Cluster|State|Start|ElapsedRaw\n1|c|COMPLETED|{MARCH_2}|7200\n");
    scratch.write("sacct.txt", two_hours);
    let words = ["run", "--archive", "archive", "--dumps", "sacct.txt"];
    scratch.sledger(&words).exits(0);
    let notes = one(&scratch.table("job_carbon"), "job_id", 1)["notes"].to_string();
    assert!(notes.contains("covers under 80 %"), "{notes}");
}
