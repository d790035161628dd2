//! The packets of a Perfetto trace, with the field numbers of `perfetto_trace.proto`.

use super::wire::Wire;

mod packet {
    /// Of `Trace`.
    pub const SELF: u64 = 1;
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE: u64 = 10;
    pub const EVENT: u64 = 11;
    pub const INTERNED: u64 = 12;
    pub const FLAGS: u64 = 13;
    pub const TRACK: u64 = 60;
    pub const STATE_CLEARED: u64 = 1;
}

mod event {
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_ID: u64 = 10;
    pub const TRACK: u64 = 11;
    pub const NAME: u64 = 23;
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
}

mod annotation {
    pub const NAME_ID: u64 = 1;
    pub const UNSIGNED: u64 = 3;
}

mod interned {
    pub const ID: u64 = 1;
    pub const NAME: u64 = 2;
}

mod track {
    pub const ID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PROCESS: u64 = 3;
    pub const THREAD: u64 = 4;
    pub const PARENT: u64 = 5;
    pub const PID: u64 = 1;
    pub const TID: u64 = 2;
    pub const THREAD_NAME: u64 = 5;
    pub const PROCESS_NAME: u64 = 6;
}

pub(super) const PROCESS_TRACK: u64 = 1;
/// A name is cut to this many characters, so that it fits a [`Wire::message`].
const LONGEST_NAME: usize = 2048;

/// The tables of `InternedData`.
#[derive(Clone, Copy)]
pub(super) enum Names {
    Regions = 2,
    Annotations = 3,
}

impl Wire<'_> {
    #[inline(always)]
    fn packet(&mut self, fill: impl FnOnce(&mut Self)) {
        self.message(packet::SELF, |wire| {
            wire.number(packet::SEQUENCE, 1);
            fill(wire);
        });
    }

    fn name(&mut self, field: u64, name: &str) {
        let cut = name.char_indices().nth(LONGEST_NAME);
        self.text(field, cut.map_or(name, |(end, _)| &name[..end]));
    }

    fn track(&mut self, id: u64, fill: impl FnOnce(&mut Self)) {
        self.message(packet::TRACK, |wire| {
            wire.number(track::ID, id);
            fill(wire);
        });
    }

    /// The first packet.
    pub fn process(&mut self, name: &str) {
        self.packet(|wire| {
            wire.number(packet::FLAGS, packet::STATE_CLEARED);
            wire.track(PROCESS_TRACK, |wire| {
                wire.message(track::PROCESS, |wire| {
                    wire.number(track::PID, std::process::id().into());
                    wire.name(track::PROCESS_NAME, name);
                });
            });
        });
    }

    pub fn thread(&mut self, id: u64, thread: u32, name: &str) {
        self.packet(|wire| {
            wire.track(id, |wire| {
                wire.message(track::THREAD, |wire| {
                    wire.number(track::PID, std::process::id().into());
                    wire.number(track::TID, thread.into());
                    wire.name(track::THREAD_NAME, name);
                });
            });
        });
    }

    /// Perfetto draws the lanes of one name as one track.
    pub fn lane(&mut self, id: u64, name: &str) {
        self.packet(|wire| {
            wire.track(id, |wire| {
                wire.number(track::PARENT, PROCESS_TRACK);
                wire.name(track::NAME, name);
            });
        });
    }

    pub fn intern(&mut self, table: Names, id: u64, name: &str) {
        self.packet(|wire| {
            wire.message(packet::INTERNED, |wire| {
                wire.message(table as u64, |wire| {
                    wire.number(interned::ID, id);
                    wire.name(interned::NAME, name);
                });
            });
        });
    }

    #[inline(always)]
    fn event(&mut self, kind: u64, track: u64, time: u64, fill: impl FnOnce(&mut Self)) {
        // What has a fixed length comes first, where it is written in few steps.
        self.packet(
            #[inline(always)]
            |wire| {
                wire.message(
                    packet::EVENT,
                    #[inline(always)]
                    |wire| {
                        wire.number(event::TYPE, kind);
                        wire.number(event::TRACK, track);
                        fill(wire);
                    },
                );
                wire.number(packet::TIMESTAMP, time);
            },
        );
    }

    #[inline(always)]
    pub fn begin(&mut self, track: u64, time: u64, name: u64) {
        self.event(event::BEGIN, track, time, |wire| {
            wire.number(event::NAME_ID, name)
        });
    }

    #[inline(always)]
    pub fn end(&mut self, track: u64, time: u64, annotate: impl FnOnce(&mut Self)) {
        self.event(event::END, track, time, annotate);
    }

    pub fn instant(&mut self, time: u64, name: &str) {
        self.event(event::INSTANT, PROCESS_TRACK, time, |wire| {
            wire.name(event::NAME, name)
        });
    }

    #[inline(always)]
    pub fn annotation(&mut self, name: u64, value: u64) {
        self.small(
            event::ANNOTATION,
            #[inline(always)]
            |wire| {
                wire.number(annotation::NAME_ID, name);
                wire.number(annotation::UNSIGNED, value);
            },
        );
    }
}
