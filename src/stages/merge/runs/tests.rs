use super::*;
use crate::tables::ArchivedContent;
use crate::time::DAY;

fn seen(source: &str, state: &str, start: i64, elapsed: i64) -> Job {
    Job {
        cluster: "c".into(),
        job_id: Some(7),
        slurm_id: "7".into(),
        state: Some(state.into()),
        start_time: Some(Time(start)),
        elapsed_s: Some(elapsed),
        sources: source.into(),
        path: format!("{source}{start}{elapsed}").into(),
        stamp: 1,
        ..Job::default()
    }
}

/// A row of the dump `x`, which only this version held, or which the newest holds.
fn in_version(version: i64, is_newest: bool, job: Job) -> Job {
    Job {
        path: "x".into(),
        stamp: version,
        last_version: (!is_newest).then_some(version),
        ..job
    }
}

/// The runs of the first three days, which must not depend on the order of the sightings.
fn merged(sightings: &[Job], show: fn(&JobView) -> String) -> Vec<String> {
    let in_order = |batch: Batch<Job>| {
        let days = (0..3).map(|day| Span::new(day * DAY, (day + 1) * DAY));
        let runs: Vec<_> = days
            .map(|day| {
                runs_of_day(
                    std::slice::from_ref(&batch),
                    day,
                    &Equipment::default(),
                    &Applications::default(),
                    &mut Warnings::default(),
                )
                .unwrap()
                .runs
            })
            .collect();
        tables::views(&runs)
            .map(|run| show(&run))
            .collect::<Vec<_>>()
    };
    let forwards = in_order(Batch::of(sightings).unwrap());
    assert_eq!(
        forwards,
        in_order(Batch::of(sightings.iter().rev()).unwrap())
    );
    forwards
}

fn outcome(run: &JobView) -> String {
    format!("{} {} {}", run.run_id, run.state(), run.elapsed_s.unwrap())
}

#[test]
fn sightings_of_several_sources_become_runs() {
    let cases: [(&str, Vec<Job>, &[&str]); 8] = [
        (
            "a final state wins",
            vec![
                seen("sacct", "RUNNING", 1000, 90),
                seen("sacct", "FAILED", 1000, 60),
            ],
            &["c/7/1000 FAILED 60"],
        ),
        (
            "then the longer",
            vec![
                seen("sacct", "RUNNING", 1000, 60),
                seen("squeue", "RUNNING", 1000, 90),
            ],
            &["c/7/1000 RUNNING 90"],
        ),
        (
            "the archive names the run",
            vec![
                seen("sacct", "TIMEOUT", 1000, 60),
                seen("archive", "FAILED", 1120, 50),
            ],
            &["c/7/1120 TIMEOUT 60"],
        ),
        (
            "121 s apart",
            vec![
                seen("sacct", "FAILED", 1000, 60),
                seen("archive", "FAILED", 1121, 50),
            ],
            &["c/7/1000 FAILED 60", "c/7/1121 FAILED 50"],
        ),
        (
            "the nearest start pairs",
            vec![
                seen("sacct", "REQUEUED", 1000, 20),
                seen("sacct", "FAILED", 1050, 60),
                seen("archive", "FAILED", 1049, 60),
            ],
            &["c/7/1000 REQUEUED 20", "c/7/1049 FAILED 60"],
        ),
        (
            "on either side of midnight",
            vec![
                seen("sacct", "FAILED", DAY - 30, 600),
                seen("archive", "FAILED", DAY + 30, 500),
            ],
            &["c/7/86430 FAILED 600"],
        ),
        (
            "a start that was inferred two days early",
            vec![
                Job {
                    start_inferred: true,
                    submit_time: Some(Time(1000)),
                    ..seen("squeue", "RUNNING", 1000, 60)
                },
                Job {
                    submit_time: Some(Time(1000)),
                    ..seen("sacct", "FAILED", 2 * DAY, 90)
                },
            ],
            &["c/7/172800 FAILED 90"],
        ),
        (
            "resized on a later day",
            vec![
                Job {
                    end_time: Some(Time(DAY + 1000)),
                    ..seen("sacct", "RESIZING", 1000, DAY)
                },
                seen("sacct", "RUNNING", 1000, DAY + 500),
            ],
            &["c/7/1000 RESIZING 86400", "c/7/87400 RUNNING 500"],
        ),
    ];
    for (case, sightings, expected) in cases {
        assert_eq!(merged(&sightings, outcome), expected, "{case}");
    }
}

#[test]
fn a_later_version_corrects_an_earlier_one_but_undoes_no_end() {
    let earlier = in_version(1, false, seen("sacct", "FAILED", 1000, 600));
    let corrected = in_version(2, true, seen("sacct", "COMPLETED", 1000, 60));
    let stale = in_version(2, true, seen("sacct", "RUNNING", 1000, 900));
    assert_eq!(
        merged(&[earlier.clone(), corrected], outcome),
        ["c/7/1000 COMPLETED 60"]
    );
    assert_eq!(merged(&[earlier, stale], outcome), ["c/7/1000 FAILED 600"]);
}

#[test]
fn an_emptied_cell_is_a_correction_and_a_dropped_column_is_not() {
    let row = seen("sacct", "FAILED", 1000, 60);
    let earlier = in_version(
        1,
        false,
        Job {
            consumed_energy_j: Some(5),
            form: Some(1),
            ..row.clone()
        },
    );
    for (form, expected) in [(1, "None"), (2, "Some(5)")] {
        let later = in_version(
            2,
            true,
            Job {
                form: Some(form),
                ..row.clone()
            },
        );
        let energy = merged(&[earlier.clone(), later], |run| {
            format!("{:?}", run.consumed_energy_j)
        });
        assert_eq!(energy, [expected]);
    }
}

#[test]
fn a_start_without_seconds_is_the_same_run() {
    let sightings = [
        seen("sacct", "FAILED", 1020, 60),
        seen("sacct", "FAILED", 1045, 60),
    ];
    assert_eq!(merged(&sightings, outcome), ["c/7/1045 FAILED 60"]);
}

#[test]
fn a_stated_start_is_believed_before_an_inferred_one() {
    let stated = Job {
        cpus: Some(4),
        ..seen("squeue", "RUNNING", 1000, 60)
    };
    let inferred = Job {
        cpus: Some(8),
        start_inferred: true,
        path: "another".into(),
        ..stated.clone()
    };
    let cpus = merged(&[stated, inferred], |run| format!("{:?}", run.cpus));
    assert_eq!(cpus, ["Some(4)"]);
}

#[test]
fn the_gpu_use_at_the_end_outranks_an_earlier_one_of_the_same_source() {
    let with_use = |share, job| Job {
        gpus: Some(1),
        gpu_utilisation: Some(share),
        gpu_utilisation_source: Some(tables::GpuUseSource::Gpuutil.name().into()),
        ..job
    };
    let sightings = [
        with_use(0.1, seen("sacct", "RUNNING", 1000, 60)),
        with_use(0.9, seen("sacct", "COMPLETED", 1000, 600)),
    ];
    let shares = merged(&sightings, |run| format!("{:?}", run.gpu_utilisation));
    assert_eq!(shares, ["Some(0.9)"]);
}

/// Task `5_1` as sacct prints it without JobIDRaw.
fn task() -> Job {
    Job {
        job_id: None,
        slurm_id: "5_1".into(),
        cpus: Some(4),
        user_name: Some("ada".into()),
        node_list: Some("n1".into()),
        partition: Some("p".into()),
        ..seen("sacct", "FAILED", 1000, 60)
    }
}

#[test]
fn a_task_takes_its_raw_id_from_a_sighting_that_has_both() {
    let with_both = Job {
        job_id: Some(7),
        path: "another".into(),
        ..task()
    };
    assert_eq!(
        merged(&[task(), with_both], outcome),
        ["c/7/1000 FAILED 60"]
    );
}

#[test]
fn a_task_and_a_raw_id_are_one_run_only_if_they_agree_in_everything() {
    let count_runs = |change: fn(&mut Job)| {
        let mut in_queue = Job {
            job_id: Some(7),
            slurm_id: "7".into(),
            state: Some("RUNNING".into()),
            sources: "squeue".into(),
            path: "another".into(),
            ..task()
        };
        change(&mut in_queue);
        merged(&[task(), in_queue], outcome).len()
    };
    assert_eq!(count_runs(|_| ()), 1);
    assert_eq!(count_runs(|job| job.cpus = Some(8)), 2);
    assert_eq!(count_runs(|job| job.user_name = Some("bob".into())), 2);
    assert_eq!(count_runs(|job| job.node_list = Some("n2".into())), 2);
    assert_eq!(count_runs(|job| job.partition = Some("q".into())), 2);
    assert_eq!(count_runs(|job| job.start_time = Some(Time(1001))), 2);
    assert_eq!(count_runs(|job| job.job_id = Some(4)), 2);
}

#[test]
fn a_start_that_a_window_has_cut_joins_only_the_run_that_covers_it() {
    let cut = Job {
        start_may_be_cut: true,
        ..seen("sacct", "FAILED", 7200, 600)
    };
    let whole = seen("sacct", "FAILED", 1000, 6800);
    assert_eq!(
        merged(&[whole, cut.clone()], outcome),
        ["c/7/1000 FAILED 6800"]
    );
    let earlier_attempt = seen("sacct", "NODE_FAIL", 1000, 60);
    assert_eq!(
        merged(&[earlier_attempt, cut], outcome),
        ["c/7/1000 NODE_FAIL 60", "c/7/7200 FAILED 600"]
    );
}

#[test]
fn an_archives_whole_job_is_believed_over_its_retained_copy() {
    let archived = |content: ArchivedContent, cpus| Job {
        form: Some(content.form()),
        path: format!("{content:?}").into(),
        cpus: Some(cpus),
        ..seen("archive", "COMPLETED", 1000, 60)
    };
    let cpus = |run: &JobView| format!("{:?}", run.cpus);
    for retained_cpus in [2, 8] {
        let sightings = [
            archived(ArchivedContent::Whole, 4),
            archived(ArchivedContent::Retained, retained_cpus),
        ];
        assert_eq!(merged(&sightings, cpus), ["Some(4)"]);
    }
}
