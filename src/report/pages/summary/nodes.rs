//! Which nodes stand out, and a map of all of them by day.

use std::collections::BTreeMap;

use anyhow::Result;

use super::week::Week;
use crate::query::{self, NodeStatus};
use crate::report::document::{Block, Chart, Tone};
use crate::report::numbers::{Unit, share};
use crate::report::pages::page::Page;
use crate::report::render::svg::{Heat, HeatRow, heat_map};
use crate::report::shown;
use crate::report::table::{Data, Datum, data};
use crate::stages::health::Sickness;
use crate::tables::{NODE_DAYS, NODE_LOADS, NODES, NodeDay, NodeFinding};
use crate::text::{Text, counted};

pub const TITLE: &str = "Nodes to look at";
/// A larger cluster's map shows bands of neighbouring nodes.
const MOST_ROWS: usize = 32;
const MOST_MAPS: usize = 4;
/// A node is little used below this share of its partition's median.
const LITTLE: f64 = 0.25;

type Nodes<'a> = BTreeMap<&'a Text, Vec<&'a NodeDay>>;

fn mean<'a>(days: impl Iterator<Item = &'a &'a NodeDay>) -> Option<f64> {
    let (sum, count) = days
        .filter_map(|day| day.utilisation)
        .fold((0.0, 0.0), |(sum, count), share| (sum + share, count + 1.0));
    share(sum, count)
}

/// The most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Sick(Sickness),
    OutOfService,
    Overloaded,
    WasDown,
    LittleUsed,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sick(Sickness::BlackHole) => "Black hole",
            Self::Sick(Sickness::RepeatedFailures) => "Repeated failures",
            Self::Sick(Sickness::Slow) => "Slow",
            Self::OutOfService => "Out of service",
            Self::Overloaded => "Overloaded",
            Self::WasDown => "Was down",
            Self::LittleUsed => "Little used",
        }
    }

    pub fn tone(self) -> Tone {
        if self <= Self::OutOfService {
            Tone::Bad
        } else {
            Tone::Warn
        }
    }

    /// `None` for what needs no action today.
    pub fn next_step(self) -> Option<&'static str> {
        Some(match self {
            Self::Sick(Sickness::BlackHole) => "Check its mounts, prolog and slurmd log.",
            Self::Sick(Sickness::RepeatedFailures) => "Drain it, and check its hardware log.",
            Self::Sick(Sickness::Slow) => "Check its clock, cooling and stray processes.",
            Self::OutOfService => "Repair or resume it.",
            Self::Overloaded => "Look for a job with too many threads.",
            Self::WasDown | Self::LittleUsed => return None,
        })
    }
}

/// A remark without its node.
struct Sign {
    kind: Kind,
    detail: String,
}

/// Why a node stands out.
pub struct Remark {
    pub cluster: Text,
    pub node: Text,
    pub kind: Kind,
    pub detail: String,
    /// True if the last day added to it.
    pub is_new: bool,
}

/// The week's rows of `node_days`, with their use as a share of the known hours.
pub struct NodeWeek {
    days: Vec<NodeDay>,
}

type Name<'a> = (&'a Text, &'a Text);

impl NodeWeek {
    pub fn read(week: &Week, page: &Page) -> Result<Self> {
        let mut days = week.read(&NODE_DAYS, |row| row.day)?;
        for row in &mut days {
            let hours = row.day.span(&page.site.zone).hours();
            row.utilisation = row
                .utilisation
                .and_then(|used| share(used * hours, row.known_hours));
        }
        Ok(Self { days })
    }

    fn by_cluster(&self) -> BTreeMap<&Text, Nodes<'_>> {
        let mut clusters = BTreeMap::<&Text, Nodes>::new();
        for day in &self.days {
            clusters
                .entry(&day.cluster)
                .or_default()
                .entry(&day.node)
                .or_default()
                .push(day);
        }
        clusters
    }

    fn by_node(&self) -> BTreeMap<Name<'_>, Vec<&NodeDay>> {
        let mut nodes = BTreeMap::<Name, Vec<&NodeDay>>::new();
        for day in &self.days {
            nodes
                .entry((&day.cluster, &day.node))
                .or_default()
                .push(day);
        }
        nodes
    }

    /// The most urgent first. A sick node is not also called little used.
    pub fn remarks(&self, week: &Week, page: &Page) -> Result<Vec<Remark>> {
        let findings = query::sick_nodes(week.lake, week.span)?;
        let mut remarks: Vec<Remark> = findings
            .iter()
            .filter_map(|finding| of_finding(finding, week, page))
            .collect();

        let statuses = query::node_statuses(week.lake, week.span)?;
        let statuses: BTreeMap<Name, &NodeStatus> = statuses
            .iter()
            .map(|status| ((&status.cluster, &status.node), status))
            .collect();
        let nodes = self.by_node();
        let mut little_used = little_used(week, &nodes, page)?;
        for (&name, days) in &nodes {
            let is_sick = findings
                .iter()
                .any(|finding| (&finding.cluster, &finding.node) == name);
            let by_use = little_used
                .remove(&name)
                .filter(|_| !is_sick)
                .map(|detail| Sign {
                    kind: Kind::LittleUsed,
                    detail,
                });
            let by_status = statuses
                .get(&name)
                .and_then(|status| of_status(status, page));
            if let Some(Sign { kind, detail }) =
                by_status.or_else(|| of_downtime(days, page)).or(by_use)
            {
                let was_down_before = days
                    .iter()
                    .any(|day| day.day == week.period.last.plus(-1) && day.down_hours > Some(0.0));
                let is_new = kind == Kind::OutOfService && !was_down_before;
                remarks.push(Remark {
                    cluster: name.0.clone(),
                    node: name.1.clone(),
                    kind,
                    detail,
                    is_new,
                });
            }
        }
        remarks.sort_by_key(|remark| remark.kind);
        Ok(remarks)
    }

    pub fn section(&self, week: &Week, remarks: &[Remark], page: &mut Page) {
        let nodes = self.by_node();
        let rows = remarks.iter().map(|remark| {
            let used = nodes
                .get(&(&remark.cluster, &remark.node))
                .and_then(|days| mean(days.iter()));
            let what = Datum::Toned(remark.kind.name().into(), remark.kind.tone());
            data![
                remark.node.as_str(),
                remark.cluster.as_str(),
                what,
                remark.detail.as_str(),
                used
            ]
        });
        let columns = [
            ("Node", Unit::Text),
            ("Cluster", Unit::Text),
            ("What", Unit::Text),
            ("Detail", Unit::Text),
            ("CPUs allocated", Unit::Percent),
        ];
        let table = page.exported("nodes", &Data::new(TITLE, &columns, rows).with_meter(4));

        let clusters = self.by_cluster();
        let map_of = |(cluster, nodes): (&&Text, &Nodes)| {
            let median = median(
                nodes
                    .values()
                    .filter_map(|days| mean(days.iter()))
                    .collect(),
            )?;
            Some(map(week, cluster, nodes, median, page))
        };
        let maps: Vec<Block> = clusters.iter().filter_map(map_of).take(MOST_MAPS).collect();
        let first = match (remarks.is_empty(), maps.is_empty()) {
            (true, true) => Block::hint(
                "This needs the nodes' sizes and states: add dumps of `sinfo -N`, which `sledger collect` saves.",
            ),
            (true, false) => Block::hint("No node stands out."),
            (false, _) => table,
        };
        let guide = "Nodes that are sick, out of service, loaded far beyond their CPUs, or far emptier than the rest of their partition.";
        page.document.section(
            "nodes",
            "Which nodes stand out",
            guide,
            vec![first, Block::pair(maps)],
        );
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

fn of_finding(finding: &NodeFinding, week: &Week, page: &Page) -> Option<Remark> {
    let zone = &page.site.zone;
    let last_seen = finding.end_time.civil(zone).strftime("%-d %B, %H:%M");
    let sickness = Sickness::tagged(&finding.tag)?;
    // Each further failure is news. That a slow node is still slow is not.
    let news_time = if sickness == Sickness::Slow {
        finding.start_time
    } else {
        finding.end_time
    };
    Some(Remark {
        cluster: finding.cluster.clone(),
        node: finding.node.clone(),
        kind: Kind::Sick(sickness),
        detail: format!("{} Last seen on {last_seen}.", finding.message),
        is_new: news_time.day(zone) >= week.period.last,
    })
}

fn of_status(status: &NodeStatus, page: &Page) -> Option<Sign> {
    if !status.in_service {
        let words: Vec<&str> = status
            .state
            .iter()
            .chain(&status.reason)
            .map(Text::as_str)
            .collect();
        return Some(Sign {
            kind: Kind::OutOfService,
            detail: words.join(": "),
        });
    }
    if status.overloaded == 0 {
        return None;
    }
    let snapshots = counted(status.snapshots as usize, "snapshot");
    let load = page.numbers.plain(status.cpu_load);
    Some(Sign {
        kind: Kind::Overloaded,
        detail: format!(
            "In {} of {snapshots}, with a load of up to {load}.",
            status.overloaded
        ),
    })
}

fn of_downtime(days: &[&NodeDay], page: &Page) -> Option<Sign> {
    let hours: f64 = days.iter().filter_map(|day| day.down_hours).sum();
    (hours > 0.0).then(|| Sign {
        kind: Kind::WasDown,
        detail: format!("for {}", page.numbers.duration(hours * 3600.0)),
    })
}

/// The partitions of each node: by the inventory, or else those of the runs that it had.
fn partitions(week: &Week) -> Result<BTreeMap<(Text, Text), Vec<Text>>> {
    let mut partitions = BTreeMap::<(Text, Text), Vec<Text>>::new();
    for load in week.read(&NODE_LOADS, |row| row.day)? {
        let known = partitions.entry((load.cluster, load.node)).or_default();
        if let Some(name) = load.partition
            && !known.contains(&name)
        {
            known.push(name);
        }
    }
    for node in week.lake.read_all(&NODES)? {
        if let Some(listed) = node.partitions {
            partitions.insert((node.cluster, node.node), listed);
        }
    }
    for names in partitions.values_mut() {
        names.sort();
    }
    Ok(partitions)
}

/// A node's peers are those that serve the same partitions.
fn little_used<'a>(
    week: &Week,
    nodes: &BTreeMap<Name<'a>, Vec<&NodeDay>>,
    page: &Page,
) -> Result<BTreeMap<Name<'a>, String>> {
    let partitions = partitions(week)?;
    let mut groups = BTreeMap::<_, Vec<(Name, f64)>>::new();
    for (&(cluster, node), days) in nodes {
        let served = partitions.get(&(cluster.clone(), node.clone()));
        if let Some(used) = mean(days.iter()) {
            groups
                .entry((cluster, served))
                .or_default()
                .push(((cluster, node), used));
        }
    }
    let mut found = BTreeMap::new();
    for peers in groups.values() {
        let Some(median) =
            median(peers.iter().map(|&(_, used)| used).collect()).filter(|&median| median > 0.2)
        else {
            continue;
        };
        for &(name, _) in peers.iter().filter(|&&(_, used)| used < LITTLE * median) {
            found.insert(
                name,
                format!("its partition's median is {}", page.numbers.percent(median)),
            );
        }
    }
    Ok(found)
}

fn map(week: &Week, cluster: &str, nodes: &Nodes, median: f64, page: &Page) -> Block {
    let nodes: Vec<_> = nodes.iter().collect();
    let labels = week.labels();
    let bands = nodes.chunks(nodes.len().div_ceil(MOST_ROWS));
    let rows: Vec<HeatRow> = bands.map(|band| heat_row(week, band)).collect();
    let mut caption = format!(
        "The median of the {} was {} allocated.",
        counted(nodes.len(), "node"),
        page.numbers.percent(median)
    );
    if rows.len() < nodes.len() {
        caption += " Each row is a band of neighbouring nodes.";
    }
    let title = shown(&format!("Nodes of {cluster} by day"));
    Block::Chart(Chart {
        svg: heat_map(&title, &labels, &rows),
        title,
        caption,
        unit: "% of CPUs allocated".into(),
        legend: Vec::new(),
        table: heat_table(&labels, &rows).shown(&page.numbers),
    })
}

/// A band is down on a day if most of its nodes were for most of it.
fn heat_row(week: &Week, band: &[(&&Text, &Vec<&NodeDay>)]) -> HeatRow {
    let cell = |day| {
        let rows = band
            .iter()
            .flat_map(|(_, days)| days.iter())
            .filter(move |row| row.day == day);
        let down = rows
            .clone()
            .filter(|row| row.down_hours > Some(12.0))
            .count();
        if down * 2 > band.len() {
            Heat::Down
        } else {
            mean(rows).map_or(Heat::Unknown, Heat::Full)
        }
    };
    let (first_node, _) = band[0];
    let mut name = shown(first_node);
    if band.len() > 1 {
        name += &format!(" +{}", band.len() - 1);
    }
    HeatRow {
        name,
        cells: week.days().map(cell).collect(),
    }
}

fn heat_table(labels: &[String], rows: &[HeatRow]) -> Data {
    let mut columns = vec![("Node", Unit::Text)];
    columns.extend(labels.iter().map(|label| (label.as_str(), Unit::Percent)));
    let datum = |heat: &Heat| match *heat {
        Heat::Down => Datum::from("down"),
        Heat::Full(share) => Datum::from(share),
        Heat::Unknown => Datum::Number(None),
    };
    let row = |row: &HeatRow| {
        let mut cells = data![row.name.as_str()];
        cells.extend(row.cells.iter().map(datum));
        cells
    };
    Data::new("", &columns, rows.iter().map(row)).top(usize::MAX)
}
