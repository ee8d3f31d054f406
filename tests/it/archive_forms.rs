//! Job archives in SQLite and Parquet, written here as cc-backend writes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int32Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnChunkMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter,
};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::*;

const PARQUET_FILE: &str = "retained/c/cc-archive-2026-03-09-001.parquet";
const TABLES: &str = "
    PRAGMA journal_mode = wal;
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, job_id INTEGER, cluster TEXT, start_time INTEGER, meta_json BLOB,
        data_json BLOB, data_compressed BOOLEAN, created_at INTEGER, updated_at INTEGER,
        UNIQUE (job_id, cluster, start_time));
    CREATE TABLE clusters (name TEXT PRIMARY KEY, config_json BLOB, updated_at INTEGER);";

#[derive(Clone)]
struct Archived {
    meta: Value,
    data: Vec<u8>,
}

/// Adds a job to the file archive. Its series is the longer the higher its number, so that sizes differ.
fn job(scratch: &Scratch, id: i64, changes: Value) -> Archived {
    let samples: Vec<i64> = (0..2 + id % 50).map(|at| 40 + at * id % 7).collect();
    let timestep = 3600 / samples.len() as i64;
    let metrics = json!({ "cpu_user": at_nodes("", timestep, json!([samples])), "node_power": at_nodes("W", 1800, json!([[200, 200]])) });
    let folder = scratch.archive().job(id, changes, metrics);
    Archived {
        meta: serde_json::from_str(&scratch.read(&format!("{folder}/meta.json"))).unwrap(),
        data: std::fs::read(scratch.path(&format!("{folder}/data.json.gz"))).unwrap(),
    }
}

fn jobs(scratch: &Scratch, count: i64) -> Vec<Archived> {
    let start = |id: i64| json!({ "startTime": MARCH_2 + id % 3 * 86_400 + id * 100 });
    (1..=count).map(|id| job(scratch, id, start(id))).collect()
}

fn database(scratch: &Scratch, jobs: &[Archived]) -> Connection {
    std::fs::create_dir_all(scratch.path("var")).unwrap();
    let database = Connection::open(scratch.path("var/archive.db")).unwrap();
    database.execute_batch(TABLES).unwrap();
    let cluster = scratch.read("archive/c/cluster.json").into_bytes();
    database
        .execute("INSERT INTO clusters VALUES ('c', ?1, 0)", [cluster])
        .unwrap();
    for job in jobs {
        insert(&database, job);
    }
    database
}

fn insert(database: &Connection, job: &Archived) {
    let meta = job.meta.to_string().into_bytes();
    let values = params![
        job.meta["jobId"].as_i64(),
        job.meta["startTime"].as_i64(),
        meta,
        job.data
    ];
    database
        .execute(
            "INSERT INTO jobs VALUES (NULL, ?1, 'c', ?2, ?3, ?4, 1, 0, 0)",
            values,
        )
        .unwrap();
}

fn as_cc_backend() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_writer_version(WriterVersion::PARQUET_2_0)
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_enabled(false)
        .set_column_encoding("metric_data_gz".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY)
}

fn write_parquet(scratch: &Scratch, name: &str, jobs: &[Archived]) {
    write_parquet_as(scratch, name, jobs, as_cc_backend(), false);
}

fn write_parquet_as(
    scratch: &Scratch,
    name: &str,
    jobs: &[Archived],
    how: WriterPropertiesBuilder,
    is_optional: bool,
) {
    let values = |key: &'static str| jobs.iter().map(move |job| &job.meta[key]);
    let numbers = |key| values(key).map(|value| value.as_i64().unwrap_or(0));
    let long = |key| -> ArrayRef { Arc::new(Int64Array::from_iter_values(numbers(key))) };
    let short = |key| -> ArrayRef {
        Arc::new(Int32Array::from_iter_values(
            numbers(key).map(|number| number as i32),
        ))
    };
    let text = |key| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(
            values(key).map(|value| value.as_str().unwrap()),
        ))
    };
    let resources = BinaryArray::from_iter_values(values("resources").map(Value::to_string));
    let data = BinaryArray::from_iter_values(jobs.iter().map(|job| &job.data));
    let columns = [
        ("job_id", long("jobId")),
        ("cluster", text("cluster")),
        ("partition", text("partition")),
        ("project", text("project")),
        ("user", text("user")),
        ("job_state", text("jobState")),
        ("start_time", long("startTime")),
        ("duration", short("duration")),
        ("walltime", long("walltime")),
        ("num_nodes", short("numNodes")),
        ("num_hwthreads", short("numHwthreads")),
        ("num_acc", short("numAcc")),
        ("exclusive", short("never filled")),
        ("resources_json", Arc::new(resources)),
        ("metric_data_gz", Arc::new(data)),
    ];
    let batch = RecordBatch::try_from_iter_with_nullable(
        columns.map(|(name, values)| (name, values, is_optional)),
    )
    .unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(how.build())).unwrap();
    writer.write(&batch).unwrap();
    scratch.write(name, writer.into_inner().unwrap());
    scratch.write(
        "retained/c/cluster.json",
        scratch.read("archive/c/cluster.json"),
    );
}

fn run(scratch: &Scratch, archives: &[&str], out: &str) -> Output {
    let mut words = vec!["run", "--json", "--out", out];
    words.extend(archives.iter().flat_map(|archive| ["--archive", archive]));
    scratch.sledger(&words)
}

fn jobs_read(output: Output) -> Value {
    output.exits(0).json()["archive_jobs_read"].clone()
}

fn assert_gives_the_file_archives_lake(scratch: &Scratch, archives: &[&str]) {
    run(scratch, &["archive"], "expected").exits(0);
    run(scratch, archives, "out").exits(0);
    assert_same_tables(&scratch.path("expected"), &scratch.path("out"));
    scratch.remove("out");
}

#[test]
fn each_form_gives_the_same_lake_and_a_job_in_several_is_one_run() {
    let scratch = Scratch::new();
    let jobs = jobs(&scratch, 5);
    drop(database(&scratch, &jobs));
    write_parquet(&scratch, PARQUET_FILE, &[&jobs[..], &jobs[..1]].concat());
    write_parquet(
        &scratch,
        "retained/c/cc-archive-2026-03-10-001.parquet",
        &jobs[3..],
    );
    scratch.write(
        "retained/c/cc-nodestate-2026-03-10-001.parquet",
        "PAR1 no jobs PAR1",
    );
    for archive in [
        "var/archive.db",
        "var",
        "retained",
        "retained/c",
        PARQUET_FILE,
    ] {
        assert_gives_the_file_archives_lake(&scratch, &[archive]);
    }
    assert_gives_the_file_archives_lake(&scratch, &["archive", "retained", "var/archive.db"]);
}

#[test]
fn parquet_is_read_however_its_pages_are_written() {
    let scratch = Scratch::new();
    let jobs = jobs(&scratch, 140);
    let version_1 = || as_cc_backend().set_writer_version(WriterVersion::PARQUET_1_0);
    let ways = [
        (as_cc_backend(), false),
        (
            as_cc_backend()
                .set_data_page_row_count_limit(9)
                .set_write_batch_size(9),
            true,
        ),
        (version_1().set_max_row_group_row_count(Some(33)), true),
        (
            version_1().set_column_encoding("metric_data_gz".into(), Encoding::PLAIN),
            false,
        ),
        (
            WriterProperties::builder().set_compression(Compression::SNAPPY),
            true,
        ),
    ];
    for (how, is_optional) in ways {
        write_parquet_as(&scratch, PARQUET_FILE, &jobs, how, is_optional);
        assert_gives_the_file_archives_lake(&scratch, &["retained"]);
    }
}

#[test]
fn a_live_database_gives_the_rows_of_its_log_and_is_not_changed() {
    let scratch = Scratch::new();
    let jobs = jobs(&scratch, 3);
    let writer = database(&scratch, &jobs[..2]);
    assert_eq!(jobs_read(run(&scratch, &["var/archive.db"], "out")), 2);
    assert_eq!(jobs_read(run(&scratch, &["var/archive.db"], "out")), 0);

    insert(&writer, &jobs[2]);
    let mut tagged = jobs[0].meta.clone();
    tagged["tags"] = json!([{ "type": "app", "name": "vasp", "scope": "global" }]);
    writer
        .execute(
            "UPDATE jobs SET meta_json = ?1 WHERE id = 1",
            [tagged.to_string()],
        )
        .unwrap();
    writer.execute("DELETE FROM jobs WHERE id = 2", []).unwrap();
    assert_eq!(jobs_read(run(&scratch, &["var/archive.db"], "out")), 2);
    assert_eq!(scratch.table("jobs").len(), 3);
    assert_eq!(
        one(&scratch.table("jobs"), "application", "vasp")["job_id"],
        1
    );
}

#[test]
fn no_file_beside_a_database_is_made_or_changed() {
    let scratch = Scratch::new();
    let writer = database(&scratch, &jobs(&scratch, 2));
    for (name, bytes) in files(&scratch.path("var")) {
        let name = name.to_str().unwrap();
        scratch.write(&format!("crashed/{name}"), &bytes);
        if !name.ends_with("-shm") {
            scratch.write(&format!("copied #1?/{name}"), &bytes);
        }
    }
    drop(writer);
    for folder in ["var", "crashed", "copied #1?"] {
        let before: BTreeMap<_, _> = files(&scratch.path(folder));
        assert_gives_the_file_archives_lake(&scratch, &[&format!("{folder}/archive.db")]);
        assert!(before == files(&scratch.path(folder)), "{folder}");
    }
}

#[test]
fn what_parquet_lacks_is_unknown_and_a_job_that_moves_there_keeps_it() {
    let scratch = Scratch::new();
    let half = json!([{ "hostname": "n1", "hwthreads": [0, 1] }]);
    let facts = json!({ "submitTime": MARCH_2 - 60, "arrayJobId": 7, "numHwthreads": 2, "resources": half });
    write_parquet(&scratch, PARQUET_FILE, &[job(&scratch, 1, facts)]);
    run(&scratch, &["retained"], "out").exits(0);
    for column in ["exclusive", "submit_time", "array_job_id", "time_limit_s"] {
        assert_eq!(scratch.table("jobs")[0][column], Value::Null, "{column}");
    }

    run(&scratch, &["archive"], "moved").exits(0);
    let before = contents(&scratch.path("moved"));
    scratch.remove("archive/c/0");
    assert_eq!(
        jobs_read(run(&scratch, &["archive", "retained"], "moved")),
        1
    );
    assert_same_contents(before, contents(&scratch.path("moved")));
}

#[test]
fn a_parquet_file_that_is_being_written_is_left_for_the_next_night() {
    let scratch = Scratch::new();
    let jobs = jobs(&scratch, 3);
    let second = "retained/c/cc-archive-2026-03-09-002.parquet";
    write_parquet(&scratch, PARQUET_FILE, &jobs[..1]);
    scratch.write(second, "PAR1 and some pages");
    let first_night = run(&scratch, &["retained"], "out").says("still being written");
    assert_eq!(jobs_read(first_night), 1);

    write_parquet(&scratch, second, &jobs[1..]);
    assert_eq!(jobs_read(run(&scratch, &["retained"], "out")), 2);
    assert!(
        !json!(scratch.table("warnings"))
            .to_string()
            .contains("written")
    );
}

#[test]
fn a_damaged_or_oversized_job_is_a_reject_and_the_others_go_on() {
    let scratch = Scratch::new();
    let mut jobs = jobs(&scratch, 4);
    jobs[1].data.truncate(40);
    jobs[2].data = vec![b' '; 2 << 20];
    drop(database(&scratch, &jobs));
    write_parquet(&scratch, PARQUET_FILE, &jobs);
    for archive in ["var/archive.db", "retained"] {
        scratch.write(
            "pipeline.toml",
            format!("archives = '{archive}'\n[limits]\njob_mib = 1"),
        );
        scratch
            .sledger(&["run", "pipeline.toml"])
            .exits(3)
            .says("cut or damaged")
            .says("limit of 1 MiB");
        assert_eq!(scratch.table("jobs").len(), 2);
        scratch.write(
            "pipeline.toml",
            scratch.read("pipeline.toml") + "\nmemory_mib = 99",
        );
        scratch.sledger(&["run", "pipeline.toml"]);
        assert_eq!(scratch.table("rejects").len(), 2, "{archive}");
        scratch.remove("out");
    }
}

/// Found by fuzzing: the index is out of order, the rows cannot be read, and the cluster is no JSON.
#[test]
fn a_database_with_a_damaged_index_has_each_job_rejected_once() {
    let scratch = Scratch::new();
    scratch.write("archive.db", include_bytes!("../data/damaged-index.db"));
    run(&scratch, &["archive.db"], "out")
        .exits(3)
        .says("12362/1795989537/meta.json")
        .says("12384/1796028011/meta.json")
        .says("13653/1796027890/meta.json")
        .says("alder/cluster.json");
    assert_eq!(scratch.table("rejects").len(), 4);
}

#[test]
fn a_footer_that_misplaces_a_column_is_a_reject() {
    let scratch = Scratch::new();
    write_parquet(&scratch, PARQUET_FILE, &jobs(&scratch, 2));
    change_columns(&scratch, |column| column.set_total_compressed_size(-1));
    assert_costs_only_the_damaged_file(&scratch);
}

#[test]
fn a_column_that_has_lost_its_dictionary_is_a_reject() {
    let scratch = Scratch::new();
    let with_dictionaries = WriterProperties::builder();
    write_parquet_as(
        &scratch,
        PARQUET_FILE,
        &jobs(&scratch, 2),
        with_dictionaries,
        false,
    );
    change_columns(&scratch, |column| column.set_dictionary_page_offset(None));
    assert_costs_only_the_damaged_file(&scratch);
}

#[test]
fn a_page_whose_header_is_of_another_version_is_a_reject() {
    const VERSION_1: u8 = 0;
    const VERSION_2: u8 = 6;
    let scratch = Scratch::new();
    write_parquet(&scratch, PARQUET_FILE, &jobs(&scratch, 2));
    let path = scratch.path(PARQUET_FILE);
    let footer = ParquetMetaDataReader::new()
        .parse_and_finish(&std::fs::File::open(&path).unwrap())
        .unwrap();
    let cluster_column = footer.row_group(0).column(1);
    let page_type = cluster_column.data_page_offset() as usize + 1;
    let mut bytes = std::fs::read(&path).unwrap();
    assert_eq!(bytes[page_type], VERSION_2);
    bytes[page_type] = VERSION_1;
    scratch.write(PARQUET_FILE, bytes);
    assert_costs_only_the_damaged_file(&scratch);
}

fn assert_costs_only_the_damaged_file(scratch: &Scratch) {
    let sound = [job(scratch, 9, json!({}))];
    write_parquet(
        scratch,
        "retained/c/cc-archive-2026-03-10-001.parquet",
        &sound,
    );
    let output = run(scratch, &["retained"], "out")
        .exits(3)
        .says(PARQUET_FILE)
        .says("it is damaged; restore the file");
    assert!(!output.stderr.contains("panicked"), "{}", output.stderr);
    let jobs = scratch.table("jobs");
    assert_eq!(jobs.len(), 1);
    assert_eq!(jobs[0]["job_id"], 9);
}

/// Readers take the last footer of a file, so a changed one is appended.
fn change_columns(
    scratch: &Scratch,
    change: fn(ColumnChunkMetaDataBuilder) -> ColumnChunkMetaDataBuilder,
) {
    let path = scratch.path(PARQUET_FILE);
    let file = std::fs::File::options()
        .read(true)
        .append(true)
        .open(path)
        .unwrap();
    let footer = ParquetMetaDataReader::new()
        .parse_and_finish(&file)
        .unwrap();
    let group = footer.row_group(0).clone();
    let changed =
        |column: &ColumnChunkMetaData| change(column.clone().into_builder()).build().unwrap();
    let columns = group.columns().iter().map(changed).collect();
    let group = group
        .into_builder()
        .set_column_metadata(columns)
        .build()
        .unwrap();
    let footer = footer.into_builder().set_row_groups(vec![group]).build();
    ParquetMetaDataWriter::new(file, &footer).finish().unwrap();
}

#[test]
fn what_is_no_archive_is_refused_by_name() {
    let scratch = Scratch::new();
    scratch
        .write("notes.txt", "no archive")
        .write("var/.keep", "");
    let main_database = Connection::open(scratch.path("var/job.db")).unwrap();
    main_database
        .execute_batch("CREATE TABLE job (id INTEGER)")
        .unwrap();
    let cases = [
        ("var/job.db", "cc-backend's main database"),
        ("var", "cc-backend's main database"),
        ("notes.txt", "is a file"),
        ("s3://bucket/archive", "sync or mount the bucket"),
    ];
    for (path, cause) in cases {
        scratch
            .sledger(&["run", "--archive", path])
            .exits(2)
            .says(cause);
    }
}

#[test]
fn the_rule_tools_take_every_form() {
    let scratch = Scratch::new();
    let jobs = jobs(&scratch, 3);
    drop(database(&scratch, &jobs));
    write_parquet(&scratch, PARQUET_FILE, &jobs);
    for (archive, above_jobs) in [
        ("var/archive.db", "var/archive.db/c"),
        ("retained", PARQUET_FILE),
    ] {
        let trial = scratch
            .sledger(&["rules", "test", "--json", "--archive", archive])
            .exits(0);
        assert_eq!(trial.json()["jobs"], 3);
        let job = format!("{above_jobs}/2/{}", jobs[1].meta["startTime"]);
        let value = scratch
            .sledger(&["rules", "eval", "--job", &job, "job.jobId"])
            .exits(0);
        assert_eq!(value.stdout.trim(), "2");
    }
}
