//! Which application a job ran, by its tags, its script or its name.
//!
//! A pattern matches whole words in any case. Whatever is no letter or digit ends a word, and so does `_`.
//! Invariant: nothing of a script leaves this module but the name of an application.
//!
//! Must not know: where a job comes from.

mod known;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use indexmap::IndexMap;
use regex::{Regex, RegexBuilder};
use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use self::known::{KNOWN, LANGUAGES};
use crate::text::{self, Text};

const WORD_EDGE: &str = r"(?:^|$|\b|[\W_])";

pub struct Applications {
    of_site: Vec<(Text, Regex)>,
    /// For each built-in word: the word that must follow it, if any, and the application's place in [`KNOWN`].
    by_word: FxHashMap<&'static str, Vec<(Option<&'static str>, usize)>>,
    /// About the lines of cc-backend's files that are no regular expression.
    pub warnings: Vec<String>,
}

impl Default for Applications {
    fn default() -> Self {
        let mut by_word = FxHashMap::<_, Vec<_>>::default();
        for (place, (_, phrases)) in KNOWN.iter().enumerate() {
            for phrase in *phrases {
                let (first, second) = match phrase.split_once(' ') {
                    Some((first, second)) => (first, Some(second)),
                    None => (*phrase, None),
                };
                by_word.entry(first).or_default().push((second, place));
            }
        }
        Self {
            of_site: Vec::new(),
            by_word,
            warnings: Vec::new(),
        }
    }
}

impl Applications {
    /// `files` are in cc-backend's form, or are folders of such files.
    pub fn load(patterns: &IndexMap<Text, Vec<String>>, files: &[PathBuf]) -> Result<Self> {
        let mut all = Self::default();
        for (name, patterns) in patterns {
            for pattern in patterns {
                let regex = whole_words(pattern)
                    .map_err(|why| anyhow!("`applications.patterns.{name}`: {why}"))?;
                all.of_site.push((name.clone(), regex));
            }
        }
        for source in files {
            for entry in WalkDir::new(source)
                .max_depth(1)
                .follow_links(true)
                .sort_by_file_name()
            {
                let entry = entry.context("cannot read `applications.files`")?;
                let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
                if entry.file_type().is_file() && !is_hidden {
                    all.add_file(entry.path())?;
                }
            }
        }
        Ok(all)
    }

    /// The file is named after its application, and has a pattern on each line. cc-backend skips a faulty one too.
    fn add_file(&mut self, path: &Path) -> Result<()> {
        let name = Text::from(path.file_stem().unwrap_or_default().to_string_lossy());
        for (index, line) in text::read(path)?.lines().enumerate() {
            if line.trim().is_empty() {
                continue;
            }
            match whole_words(line.trim()) {
                Ok(regex) => self.of_site.push((name.clone(), regex)),
                Err(why) => self.warnings.push(format!(
                    "{}:{} is skipped: {why}",
                    path.display(),
                    index + 1
                )),
            }
        }
        Ok(())
    }

    /// Changes with any pattern.
    pub fn fingerprint(&self) -> u64 {
        let of_site: Vec<_> = self
            .of_site
            .iter()
            .map(|(name, regex)| (name, regex.as_str()))
            .collect();
        text::fingerprint_of(&(of_site, KNOWN))
    }

    /// What an archive's tags say, or else the job's script.
    pub fn of_archived<'a>(
        &'a self,
        tags: impl Iterator<Item = &'a str>,
        script: Option<&str>,
    ) -> Option<Text> {
        let tagged = main_application(tags.filter(|tag| !tag.is_empty()));
        tagged.or_else(|| self.in_script(script?)).map(Text::from)
    }

    fn in_script(&self, script: &str) -> Option<&str> {
        let commands: Vec<&str> = script.lines().map(without_comment).collect();
        self.in_text(&commands.join("\n"))
    }

    /// The site's patterns come before the built-in ones.
    pub fn in_text(&self, text: &str) -> Option<&str> {
        let of_site = self
            .of_site
            .iter()
            .filter(|(_, regex)| regex.is_match(text));
        let names = of_site.map(|(name, _)| name.as_str());
        main_application(names.chain(self.known_in(text)))
    }

    fn known_in(&self, text: &str) -> Option<&'static str> {
        let text: Cow<str> = if text.chars().any(char::is_uppercase) {
            text.to_lowercase().into()
        } else {
            text.into()
        };
        let all_words = text.split(|c: char| !c.is_alphanumeric());
        let mut words = all_words.filter(|word| !word.is_empty()).peekable();
        let mut first_place = usize::MAX;
        while let Some(word) = words.next() {
            for &(second, place) in self.by_word.get(word).into_iter().flatten() {
                if second.is_none() || second == words.peek().copied() {
                    first_place = first_place.min(place);
                }
            }
        }
        KNOWN.get(first_place).map(|(name, _)| *name)
    }
}

/// Of several applications, the first that is no mere language.
fn main_application<'a>(names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names.min_by_key(|name| LANGUAGES.contains(name))
}

fn whole_words(pattern: &str) -> Result<Regex, String> {
    let faulty = |error: regex::Error| {
        let shown = error.to_string();
        let cause = shown
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        format!("`{pattern}` is no regular expression: {cause}")
    };
    if Regex::new(pattern).map_err(faulty)?.is_match("") {
        return Err(format!("`{pattern}` would match every job"));
    }
    let mut builder = RegexBuilder::new(&format!("{WORD_EDGE}(?:{pattern}){WORD_EDGE}"));
    builder
        .case_insensitive(true)
        .multi_line(true)
        .build()
        .map_err(faulty)
}

/// As in the shell, a `#` starts a comment only at the start of a word, and not between quotes.
fn without_comment(line: &str) -> &str {
    let mut open_quote = None;
    let mut before = ' ';
    for (at, character) in line.char_indices() {
        match (character, open_quote) {
            _ if before == '\\' => {}
            ('#', None) if before.is_whitespace() || ";&|".contains(before) => return &line[..at],
            ('"' | '\'', None) => open_quote = Some(character),
            _ if open_quote == Some(character) => open_quote = None,
            _ => {}
        }
        before = character;
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_by_whole_words_in_any_case() {
        let cases = [
            ("gromacs_md", Some("gromacs")),
            ("run-VASP.sh", Some("vasp")),
            ("Lammps", Some("lammps")),
            ("half", None),
            ("alf.2", Some("alf")),
            ("chamber", None),
            ("ämber", None),
            ("pw.x", Some("quantum-espresso")),
            ("pw", None),
            ("STAR-CCM+", Some("starccm")),
            ("python_gromacs", Some("gromacs")),
            ("", None),
        ];
        let applications = Applications::default();
        for (name, expected) in cases {
            assert_eq!(applications.in_text(name), expected, "{name}");
        }
    }

    #[test]
    fn comments_in_a_script_do_not_count() {
        let cases = [
            ("#!/usr/bin/python\n#SBATCH -J vasp\n./a.out", None),
            ("./a.out # once was lammps", None),
            ("./a.out;# once was lammps", None),
            ("echo ${#files[@]} $# && srun vasp_std", Some("vasp")),
            ("echo 'run #1' && gmx mdrun # not cp2k", Some("gromacs")),
            ("module load python\r\nsrun cp2k.psmp\r\n", Some("cp2k")),
        ];
        let applications = Applications::default();
        for (script, expected) in cases {
            assert_eq!(applications.in_script(script), expected, "{script}");
        }
    }

    #[test]
    fn a_sites_patterns_match_whole_words_and_come_first() {
        let patterns = [
            ("flow", "grad|flow[0-9]"),
            ("md", r"\blmp\s+"),
            ("python", "conda"),
        ];
        let patterns = patterns.map(|(name, pattern)| (name.into(), vec![pattern.into()]));
        let cases = [
            ("upgrade", None),
            ("my_GRAD_1", Some("flow")),
            ("flow3 vasp", Some("flow")),
            ("flow33", None),
            ("srun lmp in.melt", Some("md")),
            ("conda activate", Some("python")),
            ("conda activate; vasp", Some("vasp")),
        ];
        let applications = Applications::load(&patterns.into(), &[]).unwrap();
        for (text, expected) in cases {
            assert_eq!(applications.in_text(text), expected, "{text}");
        }
    }
}
