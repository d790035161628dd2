//! Packs events into as few groups as the kernel will schedule, by trying.

use super::fallback::{Opened, with_user_fallback};
use super::kernel_group::KernelGroup;
use super::refusal::Refusal;
use crate::{Error, Event};

/// An event, and its place in the caller's list.
pub(super) type Wanted<'a> = (usize, &'a Event);

/// A group that has not started, with the place and outcome of each member.
#[derive(Default)]
pub(super) struct Packed {
    pub group: KernelGroup,
    pub members: Vec<(usize, Opened<()>)>,
}

/// Opens events in groups of at most `limit`, each bundle in one group wherever it fits in one.
pub(super) fn pack(
    bundles: &[Vec<Wanted>],
    limit: usize,
    mut refuse: impl FnMut(usize, Error),
) -> Vec<Packed> {
    let mut full = Vec::new();
    let mut last = Packed::default();
    for bundle in bundles {
        let mut earlier_members = last.members.len();
        let mut waiting: Vec<Wanted> = bundle.iter().rev().copied().collect();
        while let Some((place, event)) = waiting.pop() {
            let has_room = last.group.len() < limit;
            let mut is_full = !has_room;
            let is_leader = last.members.is_empty();
            let mut add = |event: &Event| {
                let added = last.group.add(event);
                is_full = !is_leader && added.is_err_and(Refusal::may_be_full_group);
                added
            };
            match has_room.then(|| with_user_fallback(event, &mut add)) {
                Some(Ok(opened)) => last.members.push((place, opened)),
                Some(Err(why)) if !is_full => refuse(place, why),
                _ => {
                    waiting.push((place, event));
                    if earlier_members > 0 {
                        let moved = last.members.drain(earlier_members..).rev();
                        let wanted = |(place, _)| bundle.iter().find(|wanted| wanted.0 == place);
                        waiting.extend(moved.filter_map(wanted));
                        last.group.truncate(std::mem::take(&mut earlier_members));
                    }
                    full.push(std::mem::take(&mut last));
                }
            }
        }
    }
    full.extend(Some(last).filter(|last| !last.members.is_empty()));
    full
}
