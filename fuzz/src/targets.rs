//! What each target does with its bytes. An error is no finding; an uncaught panic, a hang or a huge allocation is one.

use std::path::Path;

use jiff::tz::TimeZone;
use tempfile::TempDir;

use crate::error::Warnings;
use crate::expr::{self, Array, Dialect, Env, Form, Host, Symbols, Template, Value};
use crate::metrics::Edges;
use crate::sources::applications::Applications;
use crate::sources::archive::{self, Budget, Cluster, Opener, Samples, scan};
use crate::sources::facility::cluster_files::{Ga4hpc, Gqueue};
use crate::sources::facility::meter::{Entry, Meters};
use crate::sources::facility::series;
use crate::sources::facility::sheet::Sheet;
use crate::sources::lists::hierarchy;
use crate::sources::slurm;
use crate::stages::judge::{BUILTIN, RuleSet};
use crate::time::{FiscalStart, Period};

const MOST_JSON_BYTES: usize = 1 << 20;

thread_local! {
    static FOLDER: TempDir = tempfile::tempdir().unwrap();
    static PACK: RuleSet = RuleSet::load(&[BUILTIN.into()], None).unwrap();
}

pub fn named(name: &str) -> fn(&[u8]) {
    crate::panics::abort_unless_caught();
    match name {
        "scanner" => scanner,
        "dumps" => dumps,
        "expressions" => expressions,
        "rules" => rules,
        "sheets" => sheets,
        "lists" => lists,
        "applications" => applications,
        "words" => words,
        "jobs" => jobs,
        "stores" => stores,
        _ => panic!("there is no target `{name}`"),
    }
}

/// For the parsers that take a path.
fn saved(name: &str, bytes: &[u8]) -> std::path::PathBuf {
    let path = FOLDER.with(|folder| folder.path().join(name));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}

/// What is left after scanning is JSON exactly if the whole was.
fn scanner(bytes: &[u8]) {
    let mut scanned = scan::Scanned::default();
    let is_json = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).is_ok();
    if scan::scan(bytes, &mut scanned).is_ok() {
        assert_eq!(is_json(&scanned.skeleton), is_json(bytes));
    }
}

fn dumps(bytes: &[u8]) {
    let _ = slurm::read_all(
        &slurm::Source::Bytes("dump".into(), bytes.to_vec()),
        &slurm::Options::default(),
    );
}

struct Inputs;

impl Host for Inputs {
    fn lookup(&self, name: &str) -> Option<Value> {
        let data = || Array {
            starts: vec![0, 3],
            rows: 3,
            form: Form::Data,
            ..Array::vector(vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
        };
        expr::builtin(name).or_else(|| {
            Some(if name.len() > 1 {
                data().into()
            } else {
                Value::seconds(7)
            })
        })
    }
}

/// Both languages, and both kinds of template.
fn expressions(bytes: &[u8]) {
    let source = &String::from_utf8_lossy(bytes);
    for dialect in [Dialect::Python, Dialect::Tagger] {
        let mut symbols = Symbols::default();
        if let Ok(parsed) = expr::parse(source, dialect, &mut symbols) {
            let _ = Env::new(&symbols, &[], &Inputs, dialect)
                .eval(&parsed)
                .map(|value| (value.to_string(), expr::describe(&value)));
        }
    }
    for parse in [Template::jinja, Template::go] {
        let mut symbols = Symbols::default();
        if let Ok(template) = parse(source, &mut symbols) {
            let _ = template.render(&mut Env::new(&symbols, &[], &Inputs, Dialect::Python));
        }
    }
}

/// A file of rules, or of parameters.
fn rules(bytes: &[u8]) {
    let path = saved("rules.json", bytes);
    let _ = RuleSet::load(std::slice::from_ref(&path), None);
    let _ = RuleSet::load(&[], Some(&path));
}

/// A CSV file or a workbook: of a meter, of the grid's intensity, or of the PUE.
fn sheets(bytes: &[u8]) {
    let path = saved("sheet", bytes);
    let zone = TimeZone::get("Europe/Berlin").unwrap();
    let Ok(sheet) = Sheet::read(&path, None, &zone, None) else {
        return;
    };
    let _ = series::intensity(&sheet, None);
    let _ = series::monthly(&sheet, "PUE", 1.0..=5.0);
    let _ = Meters::default().add_plain(&sheet);
    for reading in [None, Some("interval"), Some("register"), Some("power")] {
        let keys = serde_json::json!({ "file": path, "measures": "it", "reading": reading });
        let entry: Entry = serde_json::from_value(keys).unwrap();
        let mut meters = Meters::default();
        if meters.add_entry(&entry, &zone, None).is_ok() {
            meters.readings();
        }
    }
}

/// A tree of accounts, or another tool's cluster file.
fn lists(bytes: &[u8]) {
    let path = saved("list.txt", bytes);
    let _ = hierarchy::read(&path, None);
    let _ = hierarchy::read(&path, Some(&path));
    let _ = Gqueue::read(&path).map(|file| file.factors());
    let _ = Ga4hpc::read(&path).map(|file| file.factors());
}

/// A file of patterns for an application.
fn applications(bytes: &[u8]) {
    let path = saved("application.txt", bytes);
    if let Ok(applications) = Applications::load(&Default::default(), &[path]) {
        applications.in_text("srun vasp_std");
    }
}

/// A period, the start of a fiscal year, a job's slurmInfo, or what `scontrol show config` prints.
fn words(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes).into_owned();
    if let Some(period) = Period::parse(&text, FiscalStart::default()) {
        period.before().name();
        period.span(&TimeZone::UTC);
    }
    archive::SlurmInfo::parse(&text).total_memory();
    slurm::command::Settings::parse(&text).most_array_tasks();
    if let Ok(start) = FiscalStart::try_from(text) {
        Period::parse("FY2026", start).map(Period::before);
    }
}

/// cluster.json, meta.json and data.json, with a zero byte between them.
fn jobs(bytes: &[u8]) {
    let mut parts = bytes.split(|&byte| byte == 0);
    let cluster_file = saved("archive/c/cluster.json", parts.next().unwrap_or_default());
    saved(
        "archive/c/0/001/1772409600/meta.json",
        parts.next().unwrap_or_default(),
    );
    saved(
        "archive/c/0/001/1772409600/data.json",
        parts.next().unwrap_or_default(),
    );
    read_archive(cluster_file.parent().unwrap());
}

/// An archive in SQLite or Parquet.
fn stores(bytes: &[u8]) {
    let name = if bytes.starts_with(b"PAR1") {
        "stores/c/cc-archive-1.parquet"
    } else {
        "stores/archive.db"
    };
    let path = saved(name, bytes);
    if archive::refusal(&path).is_none() {
        read_archive(&path);
    }
}

fn read_archive(root: &Path) {
    let budget = Budget::new(0);
    let opener = Opener::new(MOST_JSON_BYTES);
    for listing in archive::walk(root).unwrap_or_default() {
        let (cluster, _) = Cluster::read(&listing.folder, &mut Warnings::default());
        cluster.nodes();
        for listed in &listing.jobs {
            let loaded = opener
                .open(listed)
                .and_then(|files| archive::load(files, &cluster, &budget, MOST_JSON_BYTES));
            if let Ok(mut job) = loaded
                && let Ok(rows) = job.rows("c", Samples::All)
            {
                PACK.with(|pack| pack.judge_archived(&mut job, &rows.run, Edges::default()));
            }
        }
    }
}
