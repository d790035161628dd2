//! Results kept in a file, under a name.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::results::{FORMAT, Method, Results, VERSION};
use crate::bench::outcome::Figure;
use crate::export::write_atomically;
use crate::target_directory::file_name;
use crate::{Error, Result, text};

pub(in crate::bench) struct Baseline {
    path: PathBuf,
}

impl Baseline {
    pub fn new(folder: &Path, name: &str, suite: &str) -> Self {
        let path = folder
            .join(file_name(name))
            .join(file_name(suite) + ".json");
        Self { path }
    }

    /// Its results, if they are of the same kind as `now`.
    pub fn load_like(&self, now: &Results) -> Result<Results> {
        const SAVE: &str = "save it from the old code, with --save-baseline and no filter";
        let json = fs::read_to_string(&self.path).map_err(|error| {
            Error::io(format_args!("cannot read {}", self.path.display()), &error).with_cure(SAVE)
        })?;
        let refuse = |cause: &str, cure| {
            Error::invalid(text::escape(cause))
                .about(self.path.display())
                .with_cure(cure)
        };
        let earlier = parse(&json).map_err(|cause| refuse(&cause, SAVE))?;
        if earlier.kind() == now.kind() {
            return Ok(earlier);
        }
        let cause = format!(
            "it was {}, which is not like counts {}",
            earlier.kind(),
            now.kind()
        );
        let could_simulate = now.method == Method::Counted && earlier.method != Method::Counted;
        Err(refuse(
            &cause,
            if could_simulate {
                "add --simulate"
            } else {
                SAVE
            },
        ))
    }

    /// Saves `results`. If they are of only some benchmarks, the others stay as they were.
    pub fn save(self, results: &Results, is_partial: bool) -> Result<PathBuf> {
        let mut results = results.clone();
        if is_partial && self.path.exists() {
            let mut others = self.load_like(&results)?.benchmarks;
            others.retain(|other| results.benchmark(&other.name).is_none());
            results.benchmarks.extend(others);
        }
        let folder = self.path.parent().unwrap_or(&self.path);
        let cannot_make =
            |error: io::Error| Error::io(format_args!("cannot make {}", folder.display()), &error);
        fs::create_dir_all(folder).map_err(cannot_make)?;
        write_atomically(&self.path, |file| {
            file.write_all(results.to_json(None).as_bytes())
        })?;
        Ok(self.path)
    }
}

fn parse(json: &str) -> Result<Results, String> {
    #[derive(Deserialize)]
    struct Header {
        format: String,
        version: u32,
    }
    let json = json.trim_start_matches('\u{feff}');
    let damaged = |error| format!("it is not a baseline: {error}");
    let Header { format, version } = serde_json::from_str(json).map_err(damaged)?;
    if (format.as_str(), version) != (FORMAT, VERSION) {
        return Err(format!(
            "it is {format} version {version}, not {FORMAT} version {VERSION}"
        ));
    }
    let results: Results = serde_json::from_str(json).map_err(damaged)?;
    let is_sound = |it: &Figure| {
        it.calls_per_sample.is_power_of_two() && !it.samples.is_empty() && it.per_call >= 0.0
    };
    match results
        .benchmarks
        .iter()
        .find(|it| !it.figures.iter().all(is_sound))
    {
        Some(outcome) => Err(format!("its figures for {} are damaged", outcome.name)),
        None => Ok(results),
    }
}
