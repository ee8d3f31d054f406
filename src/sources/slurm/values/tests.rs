use jiff::tz::TimeZone;
use proptest::prelude::*;

use super::*;
use crate::time::Time;

#[test]
fn durations_and_limits() {
    let printed = [
        ("0:16", 16.0),
        ("2:00:16", 7216.0),
        ("1-02:00:16", 93616.0),
        ("00:15.443", 15.443),
    ];
    for (text, seconds) in printed {
        assert_eq!(duration(text), Some(seconds), "{text}");
    }
    assert_eq!(duration("11291-21:00:48"), Some(975_618_048.0));
    let typed = [
        ("90", 5400),
        ("90:30", 5460),
        ("36:00:00", 129_600),
        ("2-3", 183_600),
        ("2-3:4:5", 183_900),
    ];
    for (text, seconds) in typed {
        assert_eq!(limit(text), Some(seconds), "{text}");
    }
}

#[test]
fn sizes_are_binary_and_energy_is_decimal() {
    assert_eq!(size("1.50G", 1), Some(1536 * MIB));
    assert_eq!(size("2048", MIB), Some(2 * GIB));
    assert_eq!(energy("43.21M"), Some(43_210_000));
    assert_eq!(count("2K"), Some(2048));
}

#[test]
fn gpus_are_counted_once() {
    for (text, gpus) in [
        ("gres/gpu:a100=2,gres/gpu=2", 2),
        ("gres/gpu:a=1,gres/gpu:b=2", 3),
        ("gres/gpumem=4G", 0),
    ] {
        assert_eq!(tres(text).unwrap().gpus, gpus, "{text}");
    }
    assert!((tres("gres/gpu:a100_1g.5gb=7").unwrap().gpu_cards.unwrap() - 1.0).abs() < 1e-12);
    let cases = [
        ("(null)", 0),
        ("gpu:6(S:0-3)", 6),
        ("gpu:a100-pcie:8(S:1-2,5-6)", 8),
        ("gpu:v100:2(S:0),gpu:a100_1g.5gb:7(S:1)", 9),
        ("nsight:no_consume:1,gpfs:ess:no_consume:1", 0),
        ("gpu:x:0(IDX:N/A)", 0),
        ("gpu:(null):3(IDX:0-2)", 3),
        ("gpu:a100(CNT:2)", 2),
        ("gres:gpu:2", 2),
        ("gres/gpu:l40s=2", 2),
        ("gres/gpu:2080ti", 1),
    ];
    for (text, gpus) in cases {
        let listed = gres(text).unwrap();
        assert_eq!(
            listed.iter().map(|gpus| gpus.count).sum::<i64>(),
            gpus,
            "{text}"
        );
    }
}

#[test]
fn host_lists_expand_as_scontrol_does() {
    let cases = [
        ("r[1-2]n[08-09]", "r1n08 r1n09 r2n08 r2n09"),
        ("n[008-010,7]", "n008 n009 n010 n7"),
        ("c12-[08-11]", "c12-08 c12-09 c12-10 c12-11"),
        ("alpha,beta[002,005],gamma", "alpha beta002 beta005 gamma"),
        ("n[8-10]-ib", "n8-ib n9-ib n10-ib"),
        ("None assigned", ""),
    ];
    for (list, hosts) in cases {
        assert_eq!(hostlist::expand(list).unwrap().join(" "), hosts);
    }
    for refused in [
        "n[3-1]",
        "n[1-5:2]",
        "n[1-100000]",
        "n[1-2000]m[1-2000]",
        "n[1",
    ] {
        assert_eq!(hostlist::expand(refused), None, "{refused}");
    }
}

#[test]
fn job_ids() {
    let cases = [
        ("39_1", None, Some(1), None),
        ("39_[3-9%2]", Some(39), Some(7), None),
        ("47_[0-20:4]", Some(47), Some(6), None),
        ("48_[1-3,5,8,...]", Some(48), None, None),
        ("21+1.0", Some(22), Some(1), Some("0")),
    ];
    for (text, raw, tasks, step) in cases {
        let id = job_id(text).unwrap();
        assert_eq!((id.raw, id.tasks, id.step), (raw, tasks, step), "{text}");
    }
}

#[test]
fn states() {
    for (text, base) in [
        ("CANCELLED by 61002", "CANCELLED"),
        ("OUT_OF_ME+", "OUT_OF_MEMORY"),
        ("PD", "PENDING"),
    ] {
        assert_eq!(job_state(text).unwrap(), base);
    }
    let cases = [
        ("drain", "drained", false),
        ("drng", "draining", true),
        ("MIXED+DRAIN", "draining", true),
        ("IDLE+MAINTENANCE+RESERVED", "maint", false),
        ("down~", "down", false),
        ("idle*", "idle", false),
        ("mixed-", "mixed", true),
    ];
    for (text, name, in_service) in cases {
        let state = node_state(text).unwrap();
        assert_eq!(
            (state.name.as_str(), state.in_service),
            (name, in_service),
            "{text}"
        );
    }
}

#[test]
fn times_in_names() {
    let berlin = TimeZone::get("Europe/Berlin").unwrap();
    let cases = [
        ("sinfo-20261225T102657Z.txt", "2026-12-25T10:26:57Z"),
        ("2026-12-25_10-26/sinfo", "2026-12-25T09:26:00Z"),
        ("q-2026-12-25T10:26:57+02:00", "2026-12-25T08:26:57Z"),
        ("node01.1798194417", "2026-12-25T10:26:57Z"),
        ("2026-12-25.txt", "2026-12-24T23:00:00Z"),
    ];
    for (name, expected) in cases {
        assert_eq!(
            time_in_name(name)
                .unwrap()
                .earlier_reading(&berlin)
                .unwrap()
                .to_string(),
            expected,
            "{name}"
        );
    }
    assert_eq!(time_in_name("sinfo_25.05.txt"), None);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn values_round_trip(seconds in 0..2_000_000_000_i64, mib in 0..1_i64 << 30, at in 700_000_000..4_000_000_000_i64) {
        prop_assert_eq!(duration(&show_duration(seconds)), Some(seconds as f64));
        prop_assert_eq!(size(&format!("{mib}M"), 1), Some(mib << 20));
        let zone = TimeZone::get("America/New_York").unwrap();
        prop_assert!(time(&Time(at).civil(&zone).to_string()).unwrap().readings(&zone).unwrap().contains(&Time(at)));
        prop_assert_eq!(tres(&format!("mem={mib}M,gres/gpu={}", mib % 99)).unwrap().gpus, mib % 99);
    }

    #[test]
    fn host_lists_round_trip(hosts in prop::collection::vec("(a|r1n|x-)[01]{0,2}[0-3]?", 0..30)) {
        let list = hostlist::compress(hosts.iter().map(String::as_str));
        prop_assert_eq!(hostlist::expand(&list).unwrap(), hosts);
    }

    #[test]
    fn no_text_panics_and_an_accepted_list_has_its_length(text in "(gpu|gres/gpu|IDX|[0-9]{1,20}|[-:,=_+%.KT()\\[\\]]|\\PC){0,12}") {
        let _ = (duration(&text), limit(&text), size(&text, MIB), energy(&text), count(&text), tres(&text), gres(&text));
        let _ = (job_id(&text), job_state(&text), node_state(&text), time(&text));
        let _ = (time_in_name(&text), hostlist::numbers(&text), decimal_gb(&text, 1));
        prop_assert_eq!(hostlist::expand(&text).map(|hosts| hosts.len()), hostlist::len(&text).ok());
    }
}
