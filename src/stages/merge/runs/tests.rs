use super::*;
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
