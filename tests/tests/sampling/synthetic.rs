//! Small `perf.data` files, written by hand.

use perf_event_open_sys::bindings::*;

pub const USER: u16 = PERF_RECORD_MISC_USER as u16;
pub const KERNEL: u16 = PERF_RECORD_MISC_KERNEL as u16;

const FIELDS: u32 = PERF_SAMPLE_IP
    | PERF_SAMPLE_TID
    | PERF_SAMPLE_TIME
    | PERF_SAMPLE_PERIOD
    | PERF_SAMPLE_CALLCHAIN
    | PERF_SAMPLE_CODE_PAGE_SIZE;

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

/// A recording of `cycles:u`. Each record is one tick later than the last, unless `time` is set.
#[derive(Default)]
pub struct Recording {
    records: Vec<u8>,
    pub time: u64,
    pub code_page_size: u64,
}

impl Recording {
    pub fn record(&mut self, kind: u32, misc: u16, body: &[u8]) -> &mut Self {
        let size = 8 + body.len() as u32;
        self.records
            .extend(bytes(&[pair(kind, u32::from(misc) | size << 16)]));
        self.records.extend(body);
        self
    }

    fn sideband(&mut self, kind: u32, misc: u16, words: &[u64], text: &str) -> &mut Self {
        self.time += 1;
        let text = if text.is_empty() {
            Vec::new()
        } else {
            [text.as_bytes(), &[0; 8][text.len() % 8..]].concat()
        };
        self.record(
            kind,
            misc,
            &[bytes(words), text, bytes(&[0, self.time])].concat(),
        )
    }

    pub fn comm(&mut self, pid: u32, name: &str) -> &mut Self {
        self.sideband(PERF_RECORD_COMM, 0, &[pair(pid, pid)], name)
    }

    pub fn map(&mut self, pid: u32, misc: u16, start: u64, length: u64, path: &str) -> &mut Self {
        self.sideband(
            PERF_RECORD_MMAP,
            misc,
            &[pair(pid, pid), start, length, 0],
            path,
        )
    }

    fn build_id(&mut self, misc: u16, path: &str) -> &mut Self {
        let mut body = [&[0xff; 4][..], &[1; 24], path.as_bytes()].concat();
        body.resize(96, 0);
        self.record(67, misc, &body)
    }

    /// Says that the kernel has generated a function at `start`, or has freed it.
    fn generate(&mut self, start: u64, name: &str, is_freed: bool) -> &mut Self {
        let kind_and_flags = PERF_RECORD_KSYMBOL_TYPE_BPF | u32::from(is_freed) << 16;
        self.sideband(
            PERF_RECORD_KSYMBOL,
            0,
            &[start, pair(0x100, kind_and_flags)],
            name,
        )
    }

    pub fn fork(&mut self, parent: u32, child: u32) -> &mut Self {
        self.sideband(
            PERF_RECORD_FORK,
            0,
            &[pair(child, parent), pair(child, parent), 0],
            "",
        )
    }

    pub fn lost(&mut self, count: u64) -> &mut Self {
        self.sideband(PERF_RECORD_LOST, 0, &[0, count], "")
    }

    pub fn throttle(&mut self) -> &mut Self {
        self.sideband(PERF_RECORD_THROTTLE, 0, &[0, 0, 0], "")
    }

    pub fn end_round(&mut self) -> &mut Self {
        self.record(68, 0, &[])
    }

    /// `stack` is innermost first.
    pub fn sample(&mut self, pid: u32, misc: u16, period: u64, stack: &[u64]) -> &mut Self {
        self.time += 1;
        let fixed = [
            stack[0],
            pair(pid, pid),
            self.time,
            period,
            stack.len() as u64,
        ];
        self.record(
            PERF_RECORD_SAMPLE,
            misc,
            &bytes(&[&fixed, stack, &[self.code_page_size]].concat()),
        )
    }

    fn attr() -> Vec<u8> {
        // exclude_kernel, exclude_hv and sample_id_all
        let flags = 1 << 5 | 1 << 6 | 1 << 18;
        bytes(&[
            pair(PERF_TYPE_HARDWARE, 64),
            0,
            1,
            FIELDS.into(),
            0,
            flags,
            0,
            0,
        ])
    }

    pub fn file(&self) -> Vec<u8> {
        let header = bytes(&[
            104,
            80,
            104,
            80,
            184,
            self.records.len() as u64,
            0,
            0,
            0,
            0,
            0,
            0,
        ]);
        [
            b"PERFILE2",
            &header[..],
            &Self::attr(),
            &[0; 16],
            &self.records,
        ]
        .concat()
    }

    /// The same as `perf record -o -` would write it.
    pub fn pipe(&self) -> Vec<u8> {
        let mut attr = Self::default();
        attr.record(64, 0, &Self::attr());
        [b"PERFILE2", &bytes(&[16])[..], &attr.records, &self.records].concat()
    }

    /// The same in a zstd frame of stored blocks, in pieces that end inside blocks and records.
    pub fn compressed(&self) -> Self {
        let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0];
        for block in self.records.chunks(100) {
            frame.extend(&((block.len() as u32) << 3).to_le_bytes()[..3]);
            frame.extend(block);
        }
        let mut compressed = Self::default();
        for piece in frame.chunks(37) {
            compressed.record(81, 0, piece);
        }
        compressed
    }
}

/// A recording of one inherited event whose samples hold its count: each a thread and that count.
pub fn with_counts(samples: &[(u32, u64)]) -> Vec<u8> {
    const ID: u64 = 9;
    let fields = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
    let inherit = 1 << 1;
    let attr = [fields.into(), PERF_FORMAT_ID.into(), inherit, 0, 0];
    let attr = [&[pair(PERF_TYPE_HARDWARE, 64), 0, 1], &attr[..], &[ID]].concat();
    let mut recording = Recording::default();
    recording.record(64, 0, &bytes(&attr));
    for &(tid, count) in samples {
        recording.record(PERF_RECORD_SAMPLE, USER, &bytes(&[pair(7, tid), count, ID]));
    }
    [b"PERFILE2", &bytes(&[16])[..], &recording.records].concat()
}

/// Two processes, the kernel, a recursion, an unmapped address and some losses.
pub fn example() -> Recording {
    let mut recording = Recording {
        code_page_size: 4096,
        ..Recording::default()
    };
    recording
        .map(
            u32::MAX,
            KERNEL,
            0xffff_0000,
            0x1000,
            "[kernel.kallsyms]_text",
        )
        .comm(7, "app")
        .map(7, USER, 0x1000, 0x1000, "/gone/app")
        .map(7, USER, 0x5000, 0x1000, "/gone/libz.so")
        .sample(7, USER, 50, &[0x5010, 0x1020, 0x5030, 0x1040])
        .fork(7, 8)
        .comm(8, "child")
        .lost(3)
        .throttle()
        .sample(8, KERNEL, 5, &[0xffff_0010])
        .end_round();
    recording.code_page_size = 2 << 20;
    recording.sample(8, USER, 30, &[0x1010]);
    recording.code_page_size = 0;
    recording.sample(7, USER, 15, &[0x9999]);
    recording
}

/// A kernel whose file perf has found, a module, an old kernel's vDSO, and two BPF programs that
/// take turns at one address.
pub fn kernel_example() -> Recording {
    let (module, vdso) = ("/gone/a-b.ko.xz", 0x7000);
    let mut recording = Recording::default();
    recording
        .build_id(KERNEL, module)
        .build_id(KERNEL, "/gone/vmlinux-1.0")
        .map(
            u32::MAX,
            KERNEL,
            0xffff_0000,
            0x1000,
            "[kernel.kallsyms]_text",
        )
        .map(u32::MAX, KERNEL, 0xffff_2000, 0x1000, module)
        .comm(7, "app")
        .sideband(
            PERF_RECORD_MMAP,
            USER,
            &[pair(7, 7), vdso, 0x1000, vdso],
            "[vdso]",
        )
        .sample(7, KERNEL, 1, &[0xffff_0010])
        .sample(7, KERNEL, 1, &[0xffff_2010])
        .sample(7, USER, 1, &[vdso + 0x10]);
    for name in ["bpf_prog_old", "bpf_prog_new"] {
        recording
            .generate(0xffff_4000, name, false)
            .sample(7, KERNEL, 1, &[0xffff_4010])
            .generate(0xffff_4000, name, true);
    }
    recording
}
