//! Reads a trace as Perfetto does: events in time order, with a stack for each track.

use std::collections::{BTreeMap, HashMap};

/// A protobuf message, as its fields.
struct Message<'a>(Vec<(u64, u64, &'a [u8])>);

fn varint(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1;
    let groups = bytes.split_off(..length).unwrap().iter().rev();
    groups.fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f))
}

impl<'a> Message<'a> {
    fn new(mut bytes: &'a [u8]) -> Self {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let (key, number) = (varint(&mut bytes), varint(&mut bytes));
            let length = if key & 7 == 2 { number as usize } else { 0 };
            fields.push((key >> 3, number, bytes.split_off(..length).unwrap()));
        }
        Self(fields)
    }

    fn fields(&self, field: u64) -> impl Iterator<Item = &(u64, u64, &'a [u8])> {
        self.0.iter().filter(move |own| own.0 == field)
    }

    fn all(&self, field: u64) -> impl Iterator<Item = Self> {
        self.fields(field).map(|own| Self::new(own.2))
    }

    fn number(&self, field: u64) -> u64 {
        self.fields(field).next().unwrap().1
    }

    fn text(&self, field: u64) -> String {
        String::from_utf8(self.fields(field).next().unwrap().2.to_vec()).unwrap()
    }
}

#[derive(Debug, Default)]
pub struct Slice {
    pub name: String,
    /// The name of its thread or lane.
    pub track: String,
    pub parent: Option<String>,
    pub begin: u64,
    pub end: u64,
    pub counts: BTreeMap<String, u64>,
}

/// The slices in the order that they end, and the names of the marks.
pub fn read(bytes: &[u8]) -> (Vec<Slice>, Vec<String>) {
    let (mut names, mut tracks, mut events) = (HashMap::new(), HashMap::new(), Vec::new());
    for packet in Message::new(bytes).all(1) {
        for interned in packet.all(12) {
            for table in [2, 3] {
                names.extend(
                    interned
                        .all(table)
                        .map(|name| ((table, name.number(1)), name.text(2))),
                );
            }
        }
        for track in packet.all(60).filter(|track| track.all(3).next().is_none()) {
            let name = track
                .all(4)
                .next()
                .map_or_else(|| track.text(2), |thread| thread.text(5));
            tracks.insert(track.number(1), name);
        }
        events.extend(packet.all(11).map(|event| (packet.number(8), event)));
    }
    events.sort_by_key(|&(time, _)| time);

    let (mut stacks, mut slices, mut marks) =
        (HashMap::<u64, Vec<Slice>>::new(), Vec::new(), Vec::new());
    for (time, event) in events {
        let stack = stacks.entry(event.number(11)).or_default();
        match event.number(9) {
            1 => stack.push(Slice {
                name: names[&(2, event.number(10))].clone(),
                track: tracks[&event.number(11)].clone(),
                parent: stack.last().map(|parent| parent.name.clone()),
                begin: time,
                ..Slice::default()
            }),
            2 => {
                let counts = event
                    .all(4)
                    .map(|count| (names[&(3, count.number(1))].clone(), count.number(3)));
                slices.push(Slice {
                    end: time,
                    counts: counts.collect(),
                    ..stack.pop().unwrap()
                });
            }
            _ => marks.push(event.text(23)),
        }
    }
    assert!(stacks.values().all(Vec::is_empty));
    (slices, marks)
}
