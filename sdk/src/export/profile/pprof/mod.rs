//! pprof's format, with every name and line in the file.

mod message;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use prost::Message;
use rustc_hash::FxHashMap;

use crate::sample::machine::Mapping;
use crate::sample::profile::{Context, Same, intern};
use crate::{CallStack, Event, Profile};

#[derive(Default)]
struct Builder {
    message: message::Profile,
    strings: FxHashMap<String, u32>,
    functions: FxHashMap<(u32, u32), u32>,
    mappings: FxHashMap<Same<Mapping>, u32>,
}

pub(super) fn encode(profile: &Profile) -> Vec<u8> {
    let mut builder = Builder::default();
    builder.string("");
    builder.describe(profile);

    // pprof takes the first mapping for the program, and that has the outermost frames.
    for (frame, functions) in profile.frames.iter().zip(profile.resolved_frames()) {
        let lines = functions.iter().filter_map(|function| {
            Some(builder.line(
                function.function.as_deref()?,
                function.file.as_deref(),
                function.line,
            ))
        });
        let lines = lines.collect();
        let mapping = frame
            .mapping
            .as_ref()
            .map_or(0, |mapping| builder.mapping(mapping));
        builder.location(mapping, frame.pc.instruction(), lines);
    }
    let line = builder.line(CallStack::CUT, None, None);
    let cut = builder.location(0, 0, vec![line]);

    for entry in &profile.entries {
        let context = profile.context(entry);
        let mut values = vec![0; builder.message.sample_types.len()];
        (values[0], values[1 + context.event]) = (entry.samples, entry.period);
        let frames = profile.frame_ids(entry.node).map(|frame| frame as u64 + 1);
        let locations = frames.chain(context.cut.then_some(cut)).collect();
        let labels = builder.labels(context);
        builder.message.samples.push(message::Sample {
            locations,
            values,
            labels,
        });
    }
    builder.message.encode_to_vec()
}

impl Builder {
    fn string(&mut self, text: &str) -> u32 {
        match self.strings.get(text) {
            Some(&index) => index,
            None => intern(
                &mut self.strings,
                text.to_owned(),
                &mut self.message.strings,
                String::clone,
            ),
        }
    }

    fn describe(&mut self, profile: &Profile) {
        let samples = self.value_type("samples", "count");
        self.message.sample_types.push(samples);
        for event in profile.events() {
            let is_clock = Event::from_attr(&event.attr).unit() == Some("ns");
            let count =
                self.value_type(event.name(), if is_clock { "nanoseconds" } else { "count" });
            self.message.sample_types.push(count);
            if self.message.period_type.is_none() && event.samples() > 0 {
                self.message.period_type = Some(count);
                self.message.period = event.count() / event.samples();
                self.message.default_sample_type = count.name;
            }
        }
        let headers = profile.events().iter().flat_map(|event| event.header());
        self.message.comments = headers
            .chain(profile.summary.gaps())
            .map(|line| self.string(&line))
            .collect();

        let nanos = |time: Option<Duration>| time.map_or(0, |time| time.as_nanos() as u64);
        let started = profile.summary.coverage.started;
        self.message.time_nanos =
            nanos(started.and_then(|time| time.duration_since(UNIX_EPOCH).ok()));
        self.message.duration_nanos = nanos(profile.duration());
    }

    fn value_type(&mut self, name: &str, unit: &str) -> message::ValueType {
        message::ValueType {
            name: self.string(name),
            unit: self.string(unit),
        }
    }

    fn line(&mut self, function: &str, file: Option<&str>, line: Option<u32>) -> message::Line {
        let (name, file) = (self.string(function), self.string(file.unwrap_or_default()));
        let id = self.message.functions.len() as u64 + 1;
        let index = intern(
            &mut self.functions,
            (name, file),
            &mut self.message.functions,
            |_| message::Function { id, name, file },
        );
        message::Line {
            function: u64::from(index) + 1,
            line: line.unwrap_or(0),
        }
    }

    fn location(&mut self, mapping: u64, address: u64, lines: Vec<message::Line>) -> u64 {
        let id = self.message.locations.len() as u64 + 1;
        self.message.locations.push(message::Location {
            id,
            mapping,
            address,
            lines,
        });
        id
    }

    fn mapping(&mut self, mapping: &Arc<Mapping>) -> u64 {
        let key = Same(Arc::clone(mapping));
        if let Some(&index) = self.mappings.get(&key) {
            return u64::from(index) + 1;
        }
        let build_id = mapping.build_id().unwrap_or_default();
        let message = message::Mapping {
            id: self.message.mappings.len() as u64 + 1,
            start: mapping.addresses.start,
            end: mapping.addresses.end,
            offset: mapping.offset,
            path: self.string(&String::from_utf8_lossy(&mapping.path)),
            build_id: self.string(
                &build_id
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect::<String>(),
            ),
            // Or pprof would look for symbols in whatever file has that path by then.
            has_functions: true,
        };
        u64::from(intern(
            &mut self.mappings,
            key,
            &mut self.message.mappings,
            |_| message,
        )) + 1
    }

    fn labels(&mut self, context: &Context) -> Vec<message::Label> {
        let labels = [
            ("comm", Some(context.thread.comm().into_owned())),
            ("tid", Some(context.thread.task.tid.to_string())),
            ("region", context.region.as_deref().map(str::to_owned)),
        ];
        let label = |(key, text): (&str, Option<String>)| {
            Some(message::Label {
                text: self.string(&text?),
                key: self.string(key),
            })
        };
        labels.into_iter().filter_map(label).collect()
    }
}
