//! `perf.data` files of memory samples, written by hand.

use perf_event_open_sys::bindings::*;

pub const CODE: u64 = 0x40_0000;
pub const HEAP: u64 = 0x100_0000;

const fn source(operation: u32, level: u32, snoop: u32) -> u64 {
    (operation | level << PERF_MEM_LVL_SHIFT | snoop << PERF_MEM_SNOOP_SHIFT) as u64
}

const fn load(level: u32, snoop: u32) -> u64 {
    source(PERF_MEM_OP_LOAD, level | PERF_MEM_LVL_HIT, snoop)
}

pub const L1_LOAD: u64 = load(PERF_MEM_LVL_L1, PERF_MEM_SNOOP_NONE);
pub const LOCAL_HITM: u64 = load(PERF_MEM_LVL_L3, PERF_MEM_SNOOP_HITM);
pub const REMOTE_HITM: u64 = load(PERF_MEM_LVL_REM_CCE1, PERF_MEM_SNOOP_HITM);
/// As Skylake reports it, in the new encoding.
pub const NEW_REMOTE_HITM: u64 = load(0, PERF_MEM_SNOOP_HITM)
    | (PERF_MEM_LVLNUM_ANY_CACHE as u64) << PERF_MEM_LVLNUM_SHIFT
    | 1 << PERF_MEM_REMOTE_SHIFT;
pub const LOCAL_PEER: u64 =
    load(PERF_MEM_LVL_L2, 0) | (PERF_MEM_SNOOPX_PEER as u64) << PERF_MEM_SNOOPX_SHIFT;
pub const LOCKED: u64 = (PERF_MEM_LOCK_LOCKED as u64) << PERF_MEM_LOCK_SHIFT;
pub const STORE: u64 = source(
    PERF_MEM_OP_STORE,
    PERF_MEM_LVL_L1 | PERF_MEM_LVL_MISS,
    PERF_MEM_SNOOP_NA,
);

/// A process and one of its threads.
pub type Task = (u32, u32);

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

pub struct Recording {
    records: Vec<u8>,
    /// Which of the two layouts the weight has, and its value in the samples to come.
    pub weight_field: u32,
    pub weight: u64,
}

impl Recording {
    /// Each of `pids` has code at [`CODE`] and private memory at [`HEAP`].
    pub fn of(pids: &[u32]) -> Self {
        let mut recording = Self {
            records: Vec::new(),
            weight_field: PERF_SAMPLE_WEIGHT,
            weight: 100,
        };
        for &pid in pids {
            let code = pair(
                (libc::PROT_READ | libc::PROT_EXEC) as u32,
                libc::MAP_PRIVATE as u32,
            );
            let heap = pair(
                (libc::PROT_READ | libc::PROT_WRITE) as u32,
                libc::MAP_PRIVATE as u32,
            );
            recording.name((pid, pid), "app");
            recording.map(pid, CODE, [0, pair(8, 1), 5, 0, code], "/gone/app");
            recording.map(pid, HEAP, [0, 0, 0, 0, heap], "//anon");
        }
        recording
    }

    fn record(&mut self, kind: u32, words: &[u64], text: &str) -> &mut Self {
        let mut body = bytes(words);
        if !text.is_empty() {
            body.extend([text.as_bytes(), &[0; 8][text.len() % 8..]].concat());
        }
        let size = 8 + body.len() as u32;
        (self.records).extend(bytes(&[pair(kind, PERF_RECORD_MISC_USER | size << 16)]));
        self.records.extend(body);
        self
    }

    fn map(&mut self, pid: u32, start: u64, rest: [u64; 5], path: &str) -> &mut Self {
        let words = [&[pair(pid, pid), start, 0x10_0000], &rest[..]].concat();
        self.record(PERF_RECORD_MMAP2, &words, path)
    }

    pub fn name(&mut self, (pid, tid): Task, name: &str) -> &mut Self {
        self.record(PERF_RECORD_COMM, &[pair(pid, tid)], name)
    }

    /// Maps a file of device 0:23, from `offset` on, at `start`.
    pub fn share(
        &mut self,
        pid: u32,
        start: u64,
        [inode, generation, offset]: [u64; 3],
    ) -> &mut Self {
        let how = pair(
            (libc::PROT_READ | libc::PROT_WRITE) as u32,
            libc::MAP_SHARED as u32,
        );
        self.map(
            pid,
            start,
            [offset, pair(0, 23), inode, generation, how],
            "/dev/shm/queue",
        )
    }

    /// Each thread has an instruction of its own.
    pub fn add(&mut self, count: u64, (pid, tid): Task, address: u64, source: u64) -> &mut Self {
        let instruction = CODE + u64::from(tid);
        for _ in 0..count {
            let words = [instruction, pair(pid, tid), address, 0, self.weight, source];
            self.record(PERF_RECORD_SAMPLE, &words, "");
        }
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let fields = PERF_SAMPLE_IP
            | PERF_SAMPLE_TID
            | PERF_SAMPLE_ADDR
            | PERF_SAMPLE_CPU
            | PERF_SAMPLE_DATA_SRC
            | self.weight_field;
        let attr = [
            pair(PERF_TYPE_RAW, 64),
            0x1cd,
            1,
            fields.into(),
            0,
            0,
            0,
            0,
            0,
            0,
        ];
        // `perf c2c` wants to know the CPUs and nodes: one of each.
        let cpus = bytes(&[pair(1, 1)]);
        let nodes = [
            &1_u32.to_ne_bytes()[..],
            &[0; 20],
            &bytes(&[pair(4, u32::from(b'0'))]),
        ]
        .concat();
        let size = self.records.len() as u64;
        let header = [104, 80, 104, 80, 184, size, 0, 0, 1 << 7 | 1 << 14, 0, 0, 0];
        let features = 184 + size + 32;
        let sections = [features, 8, features + 8, nodes.len() as u64];
        let parts = [
            bytes(&header),
            bytes(&attr),
            self.records.clone(),
            bytes(&sections),
            cpus,
            nodes,
        ];
        [b"PERFILE2", &parts.concat()[..]].concat()
    }
}
