//! What is written from the tables' declarations: `views.sql` and the table reference.

use std::fmt::Write;
use std::path::Path;

use crate::tables::{self, sql_type};

struct View {
    name: &'static str,
    purpose: &'static str,
    query: &'static str,
}

/// Views beside those of the tables.
const VIEWS: &[View] = &[
    View {
        name: "sreport_usage_disjoint",
        purpose: "The rows of `sreport_usage` that are safe to sum.",
        query: "SELECT * FROM sreport_usage WHERE counted",
    },
    View {
        name: "runs",
        purpose: "`jobs` that started, with `cpu_hours`, `gpu_hours` and all of `job_carbon`.",
        query: "SELECT j.*, j.cpus * j.elapsed_s / 3600 AS cpu_hours, j.gpus * j.elapsed_s / 3600 AS gpu_hours,\n    \
         c.* EXCLUDE (run_id, cluster, job_id)\n  FROM jobs j JOIN job_carbon c USING (run_id)",
    },
    View {
        name: "run_nodes",
        purpose: "One row for each run and `node` that it held, with the run's owner, state and times.",
        query: "SELECT run_id, cluster, job_id, unnest(hosts) AS node, slurm_id, user_name, account, partition, state,\n    \
         start_time, end_time, elapsed_s, exit_code, exit_signal, failed_node FROM jobs",
    },
    View {
        name: "node_peers",
        purpose: "For runs on several nodes, each node's mean of a metric, and as `against_peers` that over the run's median.",
        query: "SELECT run_id, cluster, job_id, metric, host, avg, avg / nullif(median(avg) OVER run, 0) AS against_peers\n  \
         FROM scope_metrics WHERE scope = 'node' WINDOW run AS (PARTITION BY run_id, metric) QUALIFY count(*) OVER run > 1",
    },
    View {
        name: "sample_points",
        purpose: "`samples` with a row for each value: `time`, `value` and `interpolated`.",
        query: "SELECT run_id, cluster, job_id, metric, scope, host, scope_id, unit,\n    \
         start_time + to_seconds(i * timestep_s) AS time, value, list_contains(filled, i) AS interpolated\n  \
         FROM (SELECT *, unnest(\"values\") AS value, generate_subscripts(\"values\", 1) - 1 AS i FROM samples)",
    },
];

pub fn views(root: &Path, has_table: impl Fn(&str) -> bool) -> String {
    // The path stands inside an SQL string, and inside a glob.
    let root = root
        .to_string_lossy()
        .replace('\'', "''")
        .replace('[', "[[]")
        .replace('*', "[*]")
        .replace('?', "[?]");
    let mut sql = "-- Views of this lake for DuckDB: duckdb -init views.sql\n".to_owned();
    for name in tables::ALL
        .iter()
        .map(|table| table.name())
        .filter(|name| has_table(name))
    {
        let files = format!("read_parquet('{root}/{name}/*.parquet', hive_partitioning = false)");
        let _ = writeln!(
            sql,
            "CREATE OR REPLACE VIEW {name} AS SELECT * FROM {files};"
        );
    }
    for View { name, query, .. } in VIEWS {
        let _ = writeln!(sql, "CREATE OR REPLACE VIEW {name} AS\n  {query};");
    }
    sql
}

/// The table reference, in Markdown.
pub fn reference() -> String {
    let mut page = "# Tables\n\n\
        `sledger schema` prints this page. Each table is `OUT/lake/TABLE/*.parquet`, and `OUT/lake/views.sql` makes a\n\
        DuckDB view of each. Unknown is NULL, never 0 or NaN. Job tables join `USING (run_id)`.\n\
        [The lake](lake.md) says which tables hold what the inputs said, and which are derived from those.\n\n\
        | View | Holds |\n|---|---|\n"
        .to_owned();
    for View { name, purpose, .. } in VIEWS {
        let _ = writeln!(page, "| `{name}` | {purpose} |");
    }
    for table in tables::ALL {
        let _ = writeln!(page, "\n## {}\n\n{}\n", table.name(), table.grain());
        page.push_str("| Column | Type | Unit | Meaning |\n|---|---|---|---|\n");
        for field in table.schema().fields() {
            let about = |key: &str| field.metadata().get(key).map_or("", String::as_str);
            let name = field.name();
            let sql = sql_type(field.data_type());
            let _ = writeln!(
                page,
                "| `{name}` | {sql} | {} | {} |",
                about("unit"),
                about("doc")
            );
        }
    }
    page
}
