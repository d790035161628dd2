//! Version 1 of the stored format. A field may be added if it has a default; any other change
//! needs a new version, and a reader for this one.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Host, Source, Unit};

pub const NAME: &str = "perfscope-report";
pub const VERSION: u64 = 1;

/// What every version begins with.
#[derive(Deserialize)]
pub struct Preamble {
    pub format: String,
    pub version: u64,
}

/// The two long lists are type parameters, so that they can be written as they are made.
#[derive(Serialize, Deserialize)]
pub struct Document<Regions, Threads> {
    pub format: String,
    pub version: u64,
    pub machines: Vec<Host>,
    /// How many reports were merged into it.
    pub reports: u64,
    pub interval: bool,
    /// Where it has every call that one process had finished.
    pub run: Option<Run>,
    pub elapsed_ns: u64,
    pub events: Vec<Event>,
    pub event_lists: BTreeSet<String>,
    pub regions: Regions,
    pub tree: Vec<Node>,
    pub threads: Threads,
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub process: u32,
    /// When it began to measure, on its own clock. Only equality means anything.
    pub epoch: String,
}

#[derive(Serialize, Deserialize)]
pub struct Event {
    pub asked: String,
    pub name: String,
    pub unit: Unit,
    pub scalable: bool,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum State {
    Counted { source: Source },
    Fallback { source: Source, why: Error },
    Unavailable { why: Error },
}

#[derive(Serialize, Deserialize)]
pub struct Region {
    pub name: Arc<str>,
    /// For scripts, as is `totals`. Both follow from the threads' tallies.
    #[serde(skip_deserializing)]
    pub calls: u64,
    #[serde(skip_deserializing)]
    pub totals: serde_json::Map<String, serde_json::Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: bool,
    pub histograms: Vec<Histogram>,
    pub slowest: Slowest,
}

#[derive(Serialize, Deserialize)]
pub struct Histogram {
    pub event: u32,
    /// The highest value of each bucket, in ascending order.
    pub values: Vec<u64>,
    pub calls: Vec<u64>,
}

/// A table with a place in each list for each call, slowest first.
#[derive(Serialize, Deserialize)]
pub struct Slowest {
    pub thread: Vec<u32>,
    pub start_ns: Vec<u64>,
    /// Wall time is among them.
    pub counts: Vec<SlowCounts>,
}

#[derive(Serialize, Deserialize)]
pub struct SlowCounts {
    pub event: u32,
    pub values: Vec<Option<u64>>,
}

#[derive(Serialize, Deserialize)]
pub struct Node {
    /// An earlier node.
    pub parent: Option<u32>,
    pub region: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: NodeKind,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeKind {
    #[default]
    Plain,
    Recursive,
    Outlived,
}

#[derive(Serialize, Deserialize)]
pub struct Thread<Tallies> {
    pub id: u32,
    pub name: String,
    pub ended: bool,
    pub overheads: Vec<Overhead>,
    pub tallies: Tallies,
}

#[derive(Serialize, Deserialize)]
pub struct Overhead {
    pub event: u32,
    pub own: u64,
    pub caller: u64,
    pub subtracted: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub node: u32,
    pub calls: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub polls: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspended_ns: u64,
    pub counts: Vec<Count>,
}

#[derive(Serialize, Deserialize)]
pub struct Count {
    pub event: u32,
    /// Where not all the tally's calls had the event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
    pub total: u64,
    pub exclusive: u64,
    pub max: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gaps: Option<Box<Gaps>>,
}

#[derive(Serialize, Deserialize)]
pub struct Gaps {
    pub scaled_calls: u64,
    pub scaled_total: u64,
    pub unscheduled_calls: u64,
    pub partial_calls: u64,
    pub mixed_calls: u64,
    pub guessed_exclusive_calls: u64,
    pub coverage_millionths: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
