//! Taking now the page faults that depend only on what has run before.

/// Pages in the code and constants of the program and its libraries, and 32 KiB more of this
/// thread's stack.
#[inline(never)]
pub(crate) fn page_in_code_and_stack() {
    #[cfg(target_os = "linux")]
    // SAFETY: the callback ignores its last argument.
    unsafe {
        libc::dl_iterate_phdr(Some(page_in_object), std::ptr::null_mut());
    }
    std::hint::black_box(&mut [1_u8; 32 << 10]);
}

/// # Safety
///
/// Only for `dl_iterate_phdr`, which keeps `object` loaded meanwhile.
#[cfg(target_os = "linux")]
unsafe extern "C" fn page_in_object(
    object: *mut libc::dl_phdr_info,
    _size: usize,
    _data: *mut libc::c_void,
) -> libc::c_int {
    // SAFETY: the loader describes the object truly, and `sysconf` takes no pointer.
    let (base, segments, page) = unsafe {
        let object = &*object;
        let segments = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        (object.dlpi_addr as usize, segments, page)
    };
    for segment in segments.iter().filter(|it| it.p_type == libc::PT_LOAD) {
        let start = base.wrapping_add(segment.p_vaddr as usize);
        let pages = start / page * page..start + segment.p_filesz as usize;
        // SAFETY: this advice changes no memory.
        let status =
            unsafe { libc::madvise(pages.start as _, pages.len(), libc::MADV_POPULATE_READ) };
        // Linux has it since 5.14.
        let is_unknown =
            status < 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL);
        if is_unknown && segment.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R {
            for address in pages.step_by(page) {
                // SAFETY: in a segment that is loaded and readable, and that nobody writes.
                unsafe { (address.max(start) as *const u8).read_volatile() };
            }
        }
    }
    0
}
