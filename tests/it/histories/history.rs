//! What can happen to a centre's inputs, its settings and its lake.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::centre::{Centre, JOBS, user_of};
use super::inputs::{Archived, Dump, Inputs};
use crate::support::{Output, Scratch, files};

pub const END_OF_FEBRUARY: &str = "2026-02-25";

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// Adds, grows or overwrites a file.
    WriteDump,
    CorrectDump,
    ArchiveJob,
    PurgeDump,
    PurgeArchivedJob,
    RenameDump,
    ChangeSetting,
    ForgetUser,
    ForgetFebruary,
    ForgetInput,
    CloseMarch,
    Damage,
    KillRun,
}

/// Each as often as it is to be drawn.
const EVENTS: [(Event, usize); 13] = [
    (Event::WriteDump, 14),
    (Event::CorrectDump, 2),
    (Event::ArchiveJob, 3),
    (Event::PurgeDump, 3),
    (Event::PurgeArchivedJob, 2),
    (Event::RenameDump, 2),
    (Event::ChangeSetting, 5),
    (Event::ForgetUser, 1),
    (Event::ForgetFebruary, 1),
    (Event::ForgetInput, 1),
    (Event::CloseMarch, 2),
    (Event::Damage, 3),
    (Event::KillRun, 2),
];

pub struct Settings {
    zone: &'static str,
    cluster: &'static str,
    pue: f64,
    organisation: &'static str,
}

pub struct History {
    pub scratch: Scratch,
    pub settings: Settings,
    pub inputs: Inputs,
    pub forgotten_users: Vec<String>,
    pub is_february_forgotten: bool,
    /// The files of March's first revision, as they were when it was closed.
    pub closed_files: Option<BTreeMap<PathBuf, Vec<u8>>>,
    centre: Centre,
    rng: Rng,
    /// The right bytes of the files that were damaged.
    backup: BTreeMap<PathBuf, Vec<u8>>,
    length_of_a_run: Duration,
}

impl Settings {
    pub fn write(&self, scratch: &Scratch) {
        let Self {
            zone,
            cluster,
            pue,
            organisation,
        } = self;
        let text = format!(
            "archives = ['archive']\ntimezone = '{zone}'\norganisation = '{organisation}'\n\
             [carbon]\npue = {pue}\n\
             [[cluster]]\nname = '{cluster}'\ndumps = ['dumps']\nenergy_sensor = 'node'\n\
             [[cluster.hardware]]\nnodes = 'n[1-2]'\nidle_watts = 50\nbusy_watts = 400\n"
        );
        scratch.write("pipeline.toml", text);
    }

    /// Makes a folder that a run accepts, without any job.
    pub fn set_up(&self, scratch: &Scratch) {
        self.write(scratch);
        scratch.archive().write("dumps/README", "");
    }
}

impl History {
    pub fn new(seed: u64) -> Self {
        let mut history = Self {
            scratch: Scratch::new(),
            settings: Settings {
                zone: "UTC",
                cluster: "c",
                pue: 1.2,
                organisation: "Alder",
            },
            inputs: Inputs::default(),
            forgotten_users: Vec::new(),
            is_february_forgotten: false,
            closed_files: None,
            centre: Centre::new(),
            rng: Rng::with_seed(seed),
            backup: BTreeMap::new(),
            length_of_a_run: Duration::ZERO,
        };
        history.settings.set_up(&history.scratch);
        history.put("sacct-a", Dump::Sacct(history.centre.sacct(1)));
        history.run();
        history
    }

    /// A few events, and then a run.
    pub fn pass_a_night(&mut self) {
        for _ in 0..self.rng.usize(1..=4) {
            self.centre.now += self.rng.i64(600..25_000);
            let weighted = EVENTS.map(|(event, weight)| vec![event; weight]).concat();
            let event = self.rng.choice(weighted).unwrap();
            println!("{event:?}");
            self.happen(event);
        }
        self.run();
    }

    fn happen(&mut self, event: Event) {
        match event {
            Event::WriteDump => self.write_dump(),
            Event::CorrectDump => self.correct_dump(),
            Event::ArchiveJob => self.archive_job(),
            Event::PurgeDump => drop(self.take_dump()),
            Event::PurgeArchivedJob => self.purge_archived_job(),
            Event::RenameDump => self.rename_dump(),
            Event::ChangeSetting => self.change_setting(),
            Event::ForgetUser => self.forget_user(),
            Event::ForgetFebruary => self.forget_february(),
            Event::ForgetInput => self.forget_input(),
            Event::CloseMarch => self.close_march(),
            Event::Damage => self.damage(),
            Event::KillRun => self.kill_run(),
        }
    }

    fn run(&mut self) {
        let started = Instant::now();
        self.sledger(&["run"]).exits(0);
        self.length_of_a_run = started.elapsed();
        self.inputs.note_run();
    }

    /// Where the command stops at a damaged file, restores the file and gives the command again.
    fn sledger(&mut self, words: &[&str]) -> Output {
        println!("sledger {words:?}");
        let output = self.scratch.sledger(words);
        let is_named = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_str().unwrap();
            output.stderr.contains(name)
        };
        if output.code == 0 || !self.backup.keys().any(is_named) {
            return output;
        }
        self.restore_backup();
        self.scratch.sledger(words)
    }

    /// Mends the damage that no run has met yet.
    pub fn restore_backup(&mut self) {
        let manifest = self.scratch.read("out/lake/_current/manifest.json");
        for (path, bytes) in std::mem::take(&mut self.backup) {
            if manifest.contains(path.file_name().unwrap().to_str().unwrap()) {
                fs::write(path, bytes).unwrap();
            }
        }
    }

    fn put(&mut self, name: &str, dump: Dump) {
        println!("  {name}");
        dump.write(&self.scratch, name);
        self.inputs.dumps.insert(name.to_owned(), dump);
    }

    fn write_dump(&mut self) {
        let now = self.centre.now;
        let (kind, dump) = match self.rng.u8(..6) {
            0 => ("sacct", Dump::Sacct(self.centre.sacct(1))),
            1 | 2 => ("sacct", Dump::Sacct(self.centre.sacct(self.rng.i64(2..8)))),
            3 => ("squeue", Dump::Squeue(now, self.centre.squeue())),
            4 => ("sinfo", Dump::Sinfo(now, self.centre.sinfo())),
            _ => ("sreport", Dump::Sreport(self.centre.sreport())),
        };
        let name = format!("{kind}-{}", self.rng.char('a'..='b'));
        self.put(&name, dump);
    }

    fn correct_dump(&mut self) {
        self.centre.correct(self.rng.i64(1..8));
        self.put("sacct-a", Dump::Sacct(self.centre.sacct(1)));
    }

    fn take_dump(&mut self) -> Option<(String, Dump)> {
        let name = self.rng.choice(self.inputs.dumps.keys())?.clone();
        println!("  {name}");
        self.scratch.remove(&format!("dumps/{name}"));
        self.inputs.dumps.remove_entry(&name)
    }

    fn rename_dump(&mut self) {
        if let Some((name, dump)) = self.take_dump() {
            self.put(&format!("{name}-old"), dump);
        }
    }

    fn archive_job(&mut self) {
        let id = self.rng.i64(1..=JOBS / 2);
        let archived = Archived {
            project: self.rng.u8(..3),
            cpu_percent: self.rng.u8(..100),
        };
        println!("  {}", archived.write(&self.scratch, id));
        self.inputs.archived.insert(id, archived);
    }

    /// Removes a job's data file, or the whole job.
    fn purge_archived_job(&mut self) {
        self.run();
        let Some(&id) = self.rng.choice(self.inputs.archived.keys()) else {
            return;
        };
        let folder = self.scratch.path(&format!("archive/c/0/{id:03}"));
        self.inputs.archived.remove(&id);
        if self.rng.bool() {
            fs::remove_dir_all(folder).unwrap();
            return;
        }
        let start = fs::read_dir(folder).unwrap().next().unwrap().unwrap();
        fs::remove_file(start.path().join("data.json.gz")).unwrap();
    }

    fn change_setting(&mut self) {
        let zones = ["UTC", "Asia/Tokyo", "America/Denver", "Asia/Kolkata"];
        match self.rng.u8(..6) {
            0..3 => self.settings.zone = self.rng.choice(zones).unwrap(),
            3 => self.settings.cluster = self.rng.choice(["c", "d"]).unwrap(),
            4 => self.settings.pue += 0.25,
            _ => self.settings.organisation = "Birch",
        }
        println!("  {} in {}", self.settings.cluster, self.settings.zone);
        self.settings.write(&self.scratch);
    }

    fn forget_user(&mut self) {
        let user = user_of(self.rng.i64(0..2));
        self.sledger(&["forget", "pipeline.toml", "--user", &user])
            .exits(0);
        self.forgotten_users.push(user);
    }

    fn forget_february(&mut self) {
        self.sledger(&["forget", "pipeline.toml", "--before", END_OF_FEBRUARY])
            .exits(0);
        self.is_february_forgotten = true;
    }

    fn forget_input(&mut self) {
        if let Some(name) = self.rng.choice(self.inputs.names_read()) {
            let path = format!("dumps/{name}");
            self.sledger(&["forget", "pipeline.toml", "--input", &path])
                .exits(0);
            self.inputs.forget(&name);
        }
    }

    /// March cannot be closed while the lake has nothing of it, or a second time.
    fn close_march(&mut self) {
        let output = self.sledger(&["close", "2026-03", "pipeline.toml"]);
        assert!([0, 2].contains(&output.code), "{output:#?}");
        if output.code == 0 {
            let revision = files(&self.scratch.path("out/reports/2026-03/revision-1"));
            assert!(!revision.is_empty());
            self.closed_files.get_or_insert(revision);
        }
    }

    /// Flips a bit of one of the lake's files, or removes the file.
    fn damage(&mut self) {
        let current = self.scratch.path("out/lake/_current");
        let mut all = files(&current);
        all.retain(|name, _| name.extension().is_some_and(|end| end == "parquet"));
        all.retain(|name, _| !name.to_str().unwrap().contains("/empty-"));
        let (name, mut bytes) = self.rng.choice(all).unwrap();
        println!("  {}", name.display());
        let path = current.join(name);
        self.backup.entry(path.clone()).or_insert(bytes.clone());
        if self.rng.bool() {
            fs::remove_file(path).unwrap();
            return;
        }
        let place = self.rng.usize(..bytes.len());
        bytes[place] ^= 1 << self.rng.u8(..8);
        fs::write(path, bytes).unwrap();
    }

    /// The run that follows makes it certain which versions the lake has read.
    fn kill_run(&mut self) {
        let mut command = self.scratch.command(&["run"]);
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(self.length_of_a_run.mul_f64(self.rng.f64()));
        child.kill().unwrap();
        child.wait().unwrap();
        self.run();
    }
}
