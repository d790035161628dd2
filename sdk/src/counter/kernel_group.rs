//! Events that the kernel schedules as one, and that one `read` returns.

use std::rc::Rc;

use smallvec::SmallVec;

use super::attach::{Role, attach};
use super::coverage::{Step, Times};
use super::refusal::Refusal;
use crate::Event;
use crate::sys::Descriptor;

/// A `read` gives the number of members and the two times, then the counts.
const HEADER_WORDS: usize = 3;

/// A group has a lane for each kind of core, and each member has a descriptor in each lane.
#[derive(Default)]
pub(super) struct KernelGroup {
    members: Vec<Member>,
    /// What each lane's last `read` gave.
    lanes: Vec<Vec<u64>>,
    pub times: Times,
    is_enabled: bool,
}

struct Member {
    descriptors: Rc<[Descriptor]>,
    is_enabled: bool,
}

impl KernelGroup {
    /// Opens `event` as the last member. The group must not have started.
    pub fn add(&mut self, event: &Event) -> Result<(), Refusal> {
        let role = self
            .members
            .first()
            .map_or(Role::Leader, |first| Role::Member(&first.descriptors));
        let descriptors: Rc<[_]> = attach(event, role)?.into();
        self.lanes.resize(descriptors.len(), Vec::new());
        self.members.push(Member {
            descriptors,
            is_enabled: true,
        });
        self.truncate(self.members.len());
        Ok(())
    }

    /// Closes all but the first `len` members. The group must not have started.
    pub fn truncate(&mut self, len: usize) {
        self.members.truncate(len);
        self.lanes
            .iter_mut()
            .for_each(|words| words.resize(HEADER_WORDS + len, 0));
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn descriptors(&self, member: usize) -> &Rc<[Descriptor]> {
        &self.members[member].descriptors
    }

    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    pub fn is_member_enabled(&self, member: usize) -> bool {
        self.is_enabled && self.members[member].is_enabled
    }

    /// Counts the members that `is_wanted`, and the leader if any are, and frees the others'
    /// counters. The group stops meanwhile, since members cannot safely join a running leader.
    pub fn enable_only(&mut self, is_wanted: impl Fn(usize) -> bool) {
        self.set_enabled(false);
        if (0..self.len()).any(&is_wanted) {
            for (index, member) in self.members.iter_mut().enumerate().skip(1) {
                if std::mem::replace(&mut member.is_enabled, is_wanted(index)) != member.is_enabled
                {
                    switch(&member.descriptors, member.is_enabled);
                }
            }
            self.set_enabled(true);
        }
    }

    pub fn set_enabled(&mut self, is_enabled: bool) {
        if let Some(leader) = self
            .members
            .first()
            .filter(|_| self.is_enabled != is_enabled)
        {
            self.is_enabled = switch(&leader.descriptors, is_enabled) && is_enabled;
        }
    }

    /// One `read` for each lane.
    pub fn fetch(&mut self) {
        let mut steps = SmallVec::<[Step; 4]>::new();
        let mut is_lost = !self.is_enabled;
        for (words, leader) in self.lanes.iter_mut().zip(&*self.members[0].descriptors) {
            let (enabled, running) = (words[1], words[2]);
            is_lost |= leader.read(words).is_err();
            steps.push(Step {
                enabled: words[1].saturating_sub(enabled),
                running: words[2].saturating_sub(running),
            });
        }
        self.times = self.times.plus(if is_lost {
            Times::LOST
        } else {
            Times::of(&steps)
        });
    }

    /// Whether the group is on the PMU just now.
    pub fn is_running(&mut self) -> bool {
        self.fetch();
        let before = self.times.running;
        self.fetch();
        self.times.running > before
    }

    /// A member's count in one lane, at the last [`fetch`](Self::fetch).
    pub fn lane_count(&self, member: usize, lane: usize) -> u64 {
        self.lanes[lane][HEADER_WORDS + member]
    }

    /// A member's count over all lanes, at the last [`fetch`](Self::fetch).
    pub fn count(&self, member: usize) -> u64 {
        self.lanes
            .iter()
            .map(|words| words[HEADER_WORDS + member])
            .sum()
    }

    /// How long the group had been enabled at the last [`fetch`](Self::fetch).
    pub fn enabled_nanos(&self) -> u64 {
        self.lanes.first().map_or(0, |words| words[1])
    }
}

fn switch(descriptors: &[Descriptor], on: bool) -> bool {
    let results = descriptors
        .iter()
        .map(|fd| if on { fd.enable() } else { fd.disable() });
    results.filter(Result::is_err).count() == 0
}
