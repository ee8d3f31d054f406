//! Black holes: nodes on which the jobs of many users fail within seconds, one after another.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::day::{DayOfRuns, owner};
use super::findings::Sickness;
use super::stretches::{Evidence, stretches};
use crate::sources::slurm::values::hostlist;
use crate::stages::merge::JobView;
use crate::tables::{Episode, FailureStreak, Job, Str};
use crate::text::Text;
use crate::time::{Month, Span, Time};

const QUICK_SECONDS: i64 = 60;
/// One sound run on the node outweighs this many failures.
const SOUND_WEIGHT: i64 = 3;
const LEAST_USERS: usize = 3;
/// Beside those of the user with the most, who may have a broken array.
const LEAST_OTHER_RUNS: i64 = 4;
/// How often a day of a sound partition may show such a streak.
const MOST_CHANCE: f64 = 0.003;
/// A partition with few users is taken to be like most, as if it had this many more.
const ASSUMED_USERS: f64 = 10.0;
const ASSUMED_FAILURE_SHARE: f64 = 0.05;
/// Other nodes are looked at for this long before and after a streak.
const PEER_MARGIN_SECONDS: i64 = 600;

pub(super) fn is_quick_failure<S: Str>(run: &Job<S>) -> bool {
    run.state() == "FAILED"
        && run
            .elapsed_s
            .is_some_and(|elapsed| elapsed <= QUICK_SECONDS)
}

/// A run that failed quickly, or that shows its nodes to work.
struct Attempt<'a> {
    span: Span,
    user: &'a str,
    partition: Option<&'a str>,
    node_list: &'a str,
    has_failed: bool,
}

/// In order of their starts.
#[derive(Default)]
pub struct Attempts<'a>(Vec<Attempt<'a>>);

struct Streak {
    node: Text,
    /// Indices of its attempts, in order.
    failures: Vec<usize>,
    opens_day: bool,
    closes_day: bool,
}

/// What is usual in a partition on the day.
#[derive(Clone, Copy)]
struct Background {
    failure_share: f64,
    streaks: i64,
}

#[derive(Default)]
struct Peers {
    failing: i64,
    sound: i64,
}

impl<'a> Attempts<'a> {
    pub fn add(&mut self, run: &JobView<'a>) {
        let has_failed = is_quick_failure(run);
        let is_sound = run.state() == "COMPLETED" || run.elapsed_s > Some(QUICK_SECONDS);
        let Some((span, node_list)) = run.span().zip(run.node_list) else {
            return;
        };
        if has_failed || is_sound {
            self.0.push(Attempt {
                span,
                user: owner(run),
                partition: run.partition,
                node_list,
                has_failed,
            });
        }
    }

    pub fn into_streaks(self, day: &DayOfRuns) -> Vec<FailureStreak> {
        let mut streaks = self.streaks();
        self.leave_runs_to_longest(&mut streaks);
        let mut backgrounds = FxHashMap::default();
        let mut rows = Vec::new();
        for streak in streaks
            .iter()
            .filter(|streak| self.may_matter(streak, day.span))
        {
            let partition = self.partition_of(streak);
            let background = backgrounds
                .entry(partition)
                .or_insert_with(|| self.background(partition, &streaks));
            rows.push(self.row(streak, *background, day));
        }
        rows
    }

    /// The attempts on each node that had a failure.
    fn by_node(&self) -> BTreeMap<Text, Vec<usize>> {
        let mut by_node = FxHashMap::<Text, Vec<usize>>::default();
        for attempt in self.0.iter().filter(|attempt| attempt.has_failed) {
            hostlist::for_each(attempt.node_list, |node| {
                by_node.entry(node.into()).or_default();
            });
        }
        if by_node.is_empty() {
            return BTreeMap::new();
        }
        for (index, attempt) in self.0.iter().enumerate() {
            hostlist::for_each(attempt.node_list, |node| {
                if let Some(attempts) = by_node.get_mut(node) {
                    attempts.push(index);
                }
            });
        }
        by_node.into_iter().collect()
    }

    fn streaks(&self) -> Vec<Streak> {
        let has_failed = |index: &usize| self.0[*index].has_failed;
        let evidence_of = |index: &usize| Evidence {
            time: self.0[*index].span.start,
            weight: if has_failed(index) { 1 } else { -SOUND_WEIGHT },
        };
        let mut streaks = Vec::new();
        for (node, attempts) in self.by_node() {
            let evidence: Vec<Evidence> = attempts.iter().map(evidence_of).collect();
            for stretch in stretches(&evidence, Sickness::BlackHole.longest_gap()) {
                streaks.push(Streak {
                    node: node.clone(),
                    opens_day: stretch.items.start == 0,
                    closes_day: stretch.items.end == attempts.len(),
                    failures: attempts[stretch.items]
                        .iter()
                        .copied()
                        .filter(has_failed)
                        .collect(),
                });
            }
        }
        streaks
    }

    /// A run on several nodes fails on all of them. It tells against the one with the longest streak alone.
    fn leave_runs_to_longest(&self, streaks: &mut Vec<Streak>) {
        let mut longest = vec![0; self.0.len()];
        for streak in streaks.iter() {
            for &failure in &streak.failures {
                longest[failure] = streak.failures.len().max(longest[failure]);
            }
        }
        for streak in streaks.iter_mut() {
            let length = streak.failures.len();
            streak
                .failures
                .retain(|&failure| longest[failure] == length);
        }
        streaks.retain(|streak| !streak.failures.is_empty());
    }

    fn partition_of(&self, streak: &Streak) -> Option<&'a str> {
        self.0[streak.failures[0]].partition
    }

    fn span_of(&self, streak: &Streak) -> Span {
        let spans = streak.failures.iter().map(|&failure| self.0[failure].span);
        spans.reduce(Span::hull).unwrap_or_default()
    }

    fn runs_by_user(&self, streak: &Streak) -> BTreeMap<&'a str, i64> {
        let mut runs = BTreeMap::new();
        for &failure in &streak.failures {
            *runs.entry(self.0[failure].user).or_default() += 1;
        }
        runs
    }

    /// One user's streak matters only as a part of one that crosses midnight.
    fn may_matter(&self, streak: &Streak, day: Span) -> bool {
        let time_range = self
            .span_of(streak)
            .widened(Sickness::BlackHole.longest_gap());
        let may_begin_earlier = streak.opens_day && time_range.start < day.start;
        let may_end_later = streak.closes_day && time_range.end > day.end;
        may_begin_earlier || may_end_later || self.runs_by_user(streak).len() > 1
    }

    /// Each user counts once, so that an array does not set the share. The chief suspect is left out.
    fn background(&self, partition: Option<&str>, all: &[Streak]) -> Background {
        let streaks = all
            .iter()
            .filter(|streak| self.partition_of(streak) == partition);
        let suspect = streaks
            .clone()
            .max_by_key(|streak| self.runs_by_user(streak).len());
        let left_out: FxHashSet<usize> = suspect
            .iter()
            .flat_map(|streak| &streak.failures)
            .copied()
            .collect();

        let mut by_user = BTreeMap::<&str, Tally>::new();
        for (index, attempt) in self.0.iter().enumerate() {
            if attempt.partition == partition && !left_out.contains(&index) {
                by_user.entry(attempt.user).or_default().add(attempt);
            }
        }
        let shares: f64 = by_user.values().map(Tally::failure_share).sum();
        let users = by_user.len() as f64;
        Background {
            failure_share: (shares + ASSUMED_FAILURE_SHARE * ASSUMED_USERS)
                / (users + ASSUMED_USERS),
            streaks: streaks.count() as i64,
        }
    }

    fn peers(&self, streak: &Streak) -> Peers {
        let time = self.span_of(streak).widened(PEER_MARGIN_SECONDS);
        let first = self
            .0
            .partition_point(|attempt| attempt.span.start < time.start);
        let end = self
            .0
            .partition_point(|attempt| attempt.span.start <= time.end);
        let mut by_node = FxHashMap::<Text, Tally>::default();
        for index in first..end {
            let attempt = &self.0[index];
            let is_in_streak = streak.failures.binary_search(&index).is_ok();
            if !is_in_streak && attempt.partition == self.partition_of(streak) {
                hostlist::for_each(attempt.node_list, |node| {
                    by_node.entry(node.into()).or_default().add(attempt);
                });
            }
        }
        by_node.remove(&streak.node);
        let failing = by_node
            .values()
            .filter(|tally| tally.failure_share() > 0.5)
            .count();
        Peers {
            failing: failing as i64,
            sound: (by_node.len() - failing) as i64,
        }
    }

    fn row(&self, streak: &Streak, background: Background, day: &DayOfRuns) -> FailureStreak {
        let span = self.span_of(streak);
        let runs = self.runs_by_user(streak);
        let peers = if runs.len() > 1 {
            self.peers(streak)
        } else {
            Peers::default()
        };
        FailureStreak {
            day: day.day,
            cluster: day.cluster.into(),
            node: streak.node.clone(),
            start_time: Time(span.start),
            end_time: Time(span.end),
            user_names: runs.keys().map(|&user| user.into()).collect(),
            user_runs: runs.values().copied().collect(),
            opens_day: streak.opens_day,
            closes_day: streak.closes_day,
            usual_share: background.failure_share,
            streaks: background.streaks,
            failing_peers: peers.failing,
            sound_peers: peers.sound,
        }
    }
}

#[derive(Default)]
struct Tally {
    attempts: u32,
    failures: u32,
}

impl Tally {
    fn add(&mut self, attempt: &Attempt) {
        self.attempts += 1;
        self.failures += u32::from(attempt.has_failed);
    }

    fn failure_share(&self) -> f64 {
        f64::from(self.failures) / f64::from(self.attempts)
    }
}

pub fn episodes(streaks: &[FailureStreak], month: Month) -> Vec<Episode> {
    let mut streaks: Vec<&FailureStreak> = streaks.iter().collect();
    streaks.sort_by_key(|streak| (&streak.node, streak.start_time));
    streaks
        .chunk_by(|earlier, later| crosses_midnight(earlier, later))
        .filter(|parts| is_black_hole(parts))
        .flatten()
        .filter(|part| part.day.month() == month)
        .map(|part| episode(part))
        .collect()
}

fn crosses_midnight(earlier: &FailureStreak, later: &FailureStreak) -> bool {
    let gap = later.start_time.0 - earlier.end_time.0;
    earlier.node == later.node
        && earlier.closes_day
        && later.opens_day
        && gap <= Sickness::BlackHole.longest_gap()
}

fn is_black_hole(parts: &[&FailureStreak]) -> bool {
    let mut runs_by_user = BTreeMap::<&Text, i64>::new();
    for part in parts {
        for (user, runs) in part.user_names.iter().zip(&part.user_runs) {
            *runs_by_user.entry(user).or_default() += runs;
        }
    }
    let users = runs_by_user.len();
    let most_runs = runs_by_user.values().max().unwrap_or(&0);
    let other_runs = runs_by_user.values().sum::<i64>() - most_runs;
    users >= LEAST_USERS
        && other_runs >= LEAST_OTHER_RUNS
        && chance(parts, users) <= MOST_CHANCE
        && !is_shared_by_peers(parts)
}

/// How many streaks of that many users a sound partition would show on such a day.
fn chance(parts: &[&FailureStreak], users: usize) -> f64 {
    let share = parts
        .iter()
        .map(|part| part.usual_share)
        .fold(0.0, f64::max);
    let streaks = parts.iter().map(|part| part.streaks).max().unwrap_or(1);
    streaks as f64 * share.powf(users as f64 - 1.0)
}

/// If a file system is down, jobs fail on every node.
fn is_shared_by_peers(parts: &[&FailureStreak]) -> bool {
    let failing: i64 = parts.iter().map(|part| part.failing_peers).sum();
    let sound: i64 = parts.iter().map(|part| part.sound_peers).sum();
    failing > sound.max(1)
}

fn episode(streak: &FailureStreak) -> Episode {
    Episode {
        cluster: streak.cluster.clone(),
        node: streak.node.clone(),
        tag: Sickness::BlackHole.tag().into(),
        start_time: streak.start_time,
        end_time: streak.end_time,
        runs: streak.user_runs.iter().sum(),
        user_names: streak.user_names.clone(),
        events: 1,
        slowdown: None,
    }
}
