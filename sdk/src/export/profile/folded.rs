//! Folded stacks: `thread;outer;inner weight`, one a line.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::{CallStack, Profile, text};

pub(super) fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let names_events = profile
        .events()
        .iter()
        .filter(|event| event.samples() > 0)
        .count()
        > 1;
    // Numbers of samples give true shares only if each sample stands for as much as any other.
    let counts_samples = profile.entries.iter().all(|entry| {
        let event = &profile.events()[profile.context(entry).event];
        u128::from(entry.period) * u128::from(event.samples())
            == u128::from(event.count()) * u128::from(entry.samples)
    });

    let mut lines = BTreeMap::<String, u64>::new();
    for stack in profile.stacks() {
        let event = names_events.then(|| profile.events()[stack.event].name());
        let roots = event
            .into_iter()
            .chain([stack.comm.as_str()])
            .chain(stack.cut.then_some(CallStack::CUT));
        let names: Vec<_> = roots
            .map(clean)
            .chain(stack.frames.iter().map(|frame| clean(&frame.label())))
            .collect();
        let weight = lines.entry(names.join(";")).or_default();
        *weight = weight.saturating_add(if counts_samples {
            stack.samples
        } else {
            stack.count
        });
    }
    lines
        .iter()
        .try_for_each(|(stack, weight)| writeln!(out, "{stack} {weight}"))?;
    // The format has no comments, and a stack of no weight changes no total. The bracket keeps
    // a number at the end from being read as a second weight.
    missed(profile).try_for_each(|line| writeln!(out, "[{}] 0", clean(&line)))
}

fn missed(profile: &Profile) -> impl Iterator<Item = String> {
    let events = profile
        .events()
        .iter()
        .filter(|event| !event.is_bookkeeping());
    events
        .map(|event| format!("{}: {}", event.name(), event.losses()))
        .chain(profile.summary.gaps())
}

/// The format has no escapes, and a type such as `[u8; 4]` has its separator.
fn clean(name: &str) -> String {
    text::escape(name).replace(';', ":")
}
