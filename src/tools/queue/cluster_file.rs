//! Finds the file that describes the cluster of this host.

use std::env;
use std::path::{Path, PathBuf};

use crate::files;
use crate::sources::facility::cluster_files::Gqueue;

/// The first file that lists this host. `warn` hears of each one before it that cannot be read.
pub fn find_by_host(warn: impl Fn(&str)) -> Option<(PathBuf, Gqueue)> {
    let host = files::host_name();
    for path in folders().iter().flat_map(|folder| json_files(folder)) {
        match Gqueue::read(&path) {
            Ok(file) if file.hostnames.iter().any(|name| is_same_host(name, &host)) => {
                return Some((path, file));
            }
            Ok(_) => {}
            Err(error) => warn(&format!("{error:#}")),
        }
    }
    None
}

/// `SLEDGER_CLUSTER_DATA`, and then `cluster_data` beside the link or program that was called, here, and under `/etc/sledger`.
fn folders() -> Vec<PathBuf> {
    let called = PathBuf::from(env::args_os().next().unwrap_or_default());
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&search_path).map(|folder| folder.join(&called));
    let on_path = candidates.find(|program| program.is_file());
    let programs = [Some(called), on_path, env::current_exe().ok()];

    let beside_programs = programs
        .iter()
        .flatten()
        .filter_map(|program| program.parent());
    let parents = beside_programs.chain([".", "/etc/sledger"].map(Path::new));
    let mut folders = Vec::from_iter(env::var_os("SLEDGER_CLUSTER_DATA").map(PathBuf::from));
    folders.extend(parents.map(|parent| parent.join("cluster_data")));
    folders
}

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let names = files::names_in(folder).unwrap_or_default();
    names
        .iter()
        .filter(|name| name.ends_with(".json"))
        .map(|name| folder.join(name))
        .collect()
}

/// Either name may lack its domain.
fn is_same_host(a: &str, b: &str) -> bool {
    a == b || a.split('.').next() == Some(b) || b.split('.').next() == Some(a)
}
