//! The loops that an archive's samples go through. Run with `cargo bench`.
// The kernels are private to the library, so their files are compiled here once more.
#![allow(dead_code, unused_imports)]

#[path = "../src/metrics/gaps.rs"]
mod gaps;
#[path = "../src/json.rs"]
mod json;
#[path = "../src/metrics/kernels.rs"]
mod kernels;
#[path = "../src/sources/archive/scan.rs"]
mod scan;

use divan::counter::{BytesCount, ItemsCount};
use divan::{Bencher, black_box};

const SAMPLES: usize = 100_000;

fn main() {
    divan::main();
}

/// One sample in a hundred is missing.
fn series() -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..SAMPLES)
        .map(|_| {
            if rng.u8(..100) == 0 {
                f64::NAN
            } else {
                f64::from(rng.u32(9000..9900)) / 100.0
            }
        })
        .collect()
}

fn as_json() -> String {
    let numbers: Vec<String> = series()
        .iter()
        .map(|value| format!("{value:.2}").replace("NaN", "null"))
        .collect();
    format!("[{}]", numbers.join(","))
}

#[divan::bench]
fn scanner(bencher: Bencher) {
    let json = as_json();
    let mut scanned = scan::Scanned::default();
    bencher
        .counter(BytesCount::of_str(&json))
        .bench_local(|| scan::scan(black_box(json.as_bytes()), &mut scanned));
}

#[divan::bench]
fn serde_json_alone(bencher: Bencher) {
    let json = as_json();
    bencher
        .counter(BytesCount::of_str(&json))
        .bench(|| serde_json::from_str::<Vec<Option<f64>>>(black_box(&json)));
}

#[divan::bench]
fn statistics(bencher: Bencher) {
    let series = series();
    bencher
        .counter(ItemsCount::new(SAMPLES))
        .bench(|| kernels::stats(black_box(&series)));
}

#[divan::bench]
fn interpolation(bencher: Bencher) {
    bencher
        .counter(ItemsCount::new(SAMPLES))
        .with_inputs(series)
        .bench_refs(|series| gaps::fill_inner(series, |_| ()));
}

#[divan::bench]
fn median(bencher: Bencher) {
    let whole = || {
        series()
            .into_iter()
            .filter(|value| !value.is_nan())
            .collect::<Vec<_>>()
    };
    bencher
        .counter(ItemsCount::new(SAMPLES))
        .with_inputs(whole)
        .bench_refs(|series| kernels::quantile(series, 0.5));
}
