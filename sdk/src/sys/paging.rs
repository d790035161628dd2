//! Taking now the page faults that depend only on what has run before.

/// Pages in the code and constants of the program and its libraries, and 32 KiB more of this
/// thread's stack. Kernels before 5.14 do only the stack.
#[inline(never)]
pub(crate) fn page_in_code_and_stack() {
    #[cfg(perf_events)]
    {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let files = || maps.lines().filter_map(file_mapping);
        let code: Vec<&str> = files()
            .filter(|map| map.1.contains('x'))
            .map(|map| map.2)
            .collect();
        for (range, ..) in files().filter(|map| code.contains(&map.2)) {
            // SAFETY: this advice changes no memory, and fails harmlessly on a range that is gone.
            unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_POPULATE_READ) };
        }
    }
    std::hint::black_box(&mut [1_u8; 32 << 10]);
}

/// The addresses, permissions and file of a line of `/proc/self/maps`.
#[cfg(perf_events)]
fn file_mapping(line: &str) -> Option<(std::ops::Range<usize>, &str, &str)> {
    let mut fields = line.split(' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let address = |hex| usize::from_str_radix(hex, 16).ok();
    Some((
        address(start)?..address(end)?,
        fields.next()?,
        &line[line.find('/')?..],
    ))
}
