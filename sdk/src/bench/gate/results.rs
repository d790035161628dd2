//! All that one run measured: the contents of a baseline, and of `--json`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Findings;
use crate::bench::outcome::Outcome;
use crate::report::Host;
use crate::text;

pub(super) const FORMAT: &str = "perfscope-bench";
pub(super) const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::bench) struct Results {
    format: String,
    version: u32,
    pub suite: String,
    pub method: Method,
    host: Host,
    debug_assertions: bool,
    pub benchmarks: Vec<Outcome>,
}

/// Where the instructions came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(in crate::bench) enum Method {
    Counted,
    Simulated { valgrind: String },
}

impl Results {
    /// With no benchmarks yet.
    pub fn new(suite: &str, method: Method) -> Self {
        Self {
            format: FORMAT.to_owned(),
            version: VERSION,
            suite: suite.to_owned(),
            method,
            host: Host::current().clone(),
            debug_assertions: cfg!(debug_assertions),
            benchmarks: Vec::new(),
        }
    }

    pub fn benchmark(&self, name: &str) -> Option<&Outcome> {
        self.benchmarks.iter().find(|outcome| outcome.name == name)
    }

    /// All that must be the same for counts to be alike. Libraries choose their code by the CPU.
    pub fn kind(&self) -> String {
        let Host {
            cpu,
            architecture,
            system,
            ..
        } = &self.host;
        let cpu = cpu.as_deref().unwrap_or("an unknown CPU");
        let build = if self.debug_assertions {
            " in a debug build"
        } else {
            ""
        };
        let kind = format!("{}{build} on {cpu} ({architecture} {system})", self.method);
        text::escape(&kind).into_owned()
    }

    /// What to know about these results, with each cause told once.
    pub fn notes(&self) -> String {
        let mut absences = Vec::new();
        for absence in self.benchmarks.iter().flat_map(|outcome| &outcome.absences) {
            text::group(&mut absences, &absence.why, &absence.event);
        }
        let absences = absences
            .iter()
            .map(|(why, events)| text::unavailable(events, why));
        let is_plain = self.method == Method::Counted && !self.debug_assertions;
        let kind = (!is_plain).then(|| format!("These were {}.", self.kind()));
        let mut notes = String::new();
        for note in absences.chain(kind) {
            let _ = text::paragraph(&mut notes, &note, text::line_width());
        }
        notes
    }

    pub fn to_json(&self, gate: Option<&Findings>) -> String {
        #[derive(Serialize)]
        struct File<'a> {
            #[serde(flatten)]
            results: &'a Results,
            #[serde(skip_serializing_if = "Option::is_none")]
            gate: Option<&'a Findings>,
        }
        let file = File {
            results: self,
            gate,
        };
        serde_json::to_string(&file).expect("plain data") + "\n"
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Counted => f.write_str("counted"),
            Self::Simulated { valgrind } => write!(f, "simulated by {valgrind}"),
        }
    }
}
