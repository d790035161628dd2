//! Folded stacks: `thread;outer;inner weight`, one a line.

use std::io::{self, Write};

use super::Flame;
use crate::{Profile, text};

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

    let flame = Flame::new(profile);
    let names: Vec<_> = flame.names.iter().map(|name| clean(name) + ";").collect();
    for event in 0..profile.events().len() {
        let mut stack = String::new();
        if names_events {
            stack += &names[flame.boxes[event].name];
        }
        // How long the stack is at each depth.
        let mut lengths = vec![stack.len()];
        for (at, depth) in flame.above(event) {
            let own = &flame.boxes[at];
            lengths.truncate(depth + 1);
            stack.truncate(lengths[depth]);
            stack += &names[own.name];
            lengths.push(stack.len());
            if own.samples > 0 {
                let weight = if counts_samples {
                    own.samples
                } else {
                    own.count
                };
                writeln!(out, "{} {weight}", &stack[..stack.len() - 1])?;
            }
        }
    }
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
