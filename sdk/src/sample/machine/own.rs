//! Filling in from `/proc` what no record tells of this process.

use std::sync::Arc;

use super::{Machine, own_maps};
use crate::sample::record::{FileId, Map, Mode, Task};
use crate::sample::symbols::{Binary, OWN_PROGRAM, Origin, Stamp};

impl Machine {
    /// This process, with the running kernel.
    pub(in crate::sample) fn own() -> Self {
        let mut machine = Self {
            program_code: own_maps::program_code(),
            ..Self::default()
        };
        machine.map(&Map {
            mode: Mode::Kernel,
            executable: true,
            path: b"[kernel.kallsyms]_text",
            ..Map::default()
        });
        machine
    }

    pub(in crate::sample) fn read_own_thread(&mut self, task: Task) {
        self.threads.remove(&task.tid);
        self.thread(task);
    }

    /// Forgets the threads whose exit went unreported. Each gets until the next call, since its last
    /// samples may not have been read yet.
    pub(in crate::sample) fn forget_threads(&mut self, is_alive: impl Fn(i32) -> bool) {
        for tid in self.ended.drain(..).filter(|&tid| !is_alive(tid)) {
            self.threads.remove(&tid);
        }
        self.ended
            .extend(self.threads.keys().filter(|&&tid| !is_alive(tid)));
    }

    /// Adds to process `pid` the mappings that this process has now.
    pub(in crate::sample) fn read_own_maps(&mut self, pid: i32, with_data: bool) {
        /// No record tells of unmapping, so past twice the kernel's usual limit we start again.
        const MOST_MAPPINGS: usize = 1 << 17;
        self.spaces.retain(|_, space| space.len() < MOST_MAPPINGS);
        for map in own_maps::parse(&own_maps::read(), pid).filter(|map| with_data || map.executable)
        {
            // A known mapping has a generation, and a file that was found before it was deleted.
            let known = self
                .spaces
                .get(&pid)
                .and_then(|space| space.find(map.start));
            if !known.is_some_and(|known| known.includes(&map)) {
                self.map(&map);
            }
        }
        self.binaries
            .retain(|_, binary| Arc::strong_count(binary) > 1);
    }

    /// A program that moves its code onto huge pages leaves anonymous memory where its file was.
    pub(super) fn restore_program_code(&mut self, anonymous: &Map<'_>) -> Option<()> {
        let code = self.program_code.clone()?;
        let start = anonymous.start.max(code.start);
        let end = (anonymous.start + anonymous.length).min(code.end);
        let length = end.checked_sub(start).filter(|&length| length > 0)?;
        let (path, stamp) = (
            std::fs::read_link(OWN_PROGRAM).ok()?,
            Stamp::of(OWN_PROGRAM.as_ref())?,
        );
        if anonymous.file.inode == stamp.inode {
            return None;
        }
        let first_offset = Binary::new(Origin::Mapped(path.clone(), stamp))
            .image()?
            .code_offset()?;
        self.map(&Map {
            start,
            length,
            offset: first_offset + (start - code.start),
            file: FileId {
                inode: stamp.inode,
                ..FileId::default()
            },
            path: path.as_os_str().as_encoded_bytes(),
            ..*anonymous
        });
        Some(())
    }
}
