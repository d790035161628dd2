//! Runs the same code from small pages and from a huge one, and shows both.
//!
//! `cargo run --release -p perfscope-examples --features sampling --example huge_pages`

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::io::{self, Write};

    const HUGE_PAGE: usize = 2 << 20;

    /// Counts its argument down to zero, and runs at any address.
    const COUNT_DOWN: &[u8] = if cfg!(target_arch = "x86_64") {
        // dec rdi; jnz back; ret
        &[0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3]
    } else {
        // subs x0, x0, 1; b.ne back; ret
        &[
            0x00, 0x04, 0x00, 0xf1, 0xe1, 0xff, 0xff, 0x54, 0xc0, 0x03, 0x5f, 0xd6,
        ]
    };

    /// Copies the code to new memory. A huge page needs alignment, and the advice before the first write.
    fn place(advice: i32) -> io::Result<extern "C" fn(u64)> {
        let (writable, private) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        // SAFETY: all of this stays inside a new mapping that is never removed, and the bytes are a
        // whole function with this signature.
        unsafe {
            let memory = libc::mmap(
                std::ptr::null_mut(),
                2 * HUGE_PAGE,
                writable,
                private,
                -1,
                0,
            );
            if memory == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            let page = memory.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
            libc::madvise(page, HUGE_PAGE, advice);
            page.cast::<u8>()
                .copy_from(COUNT_DOWN.as_ptr(), COUNT_DOWN.len());
            if libc::mprotect(page, HUGE_PAGE, libc::PROT_READ | libc::PROT_EXEC) != 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(std::mem::transmute::<*mut libc::c_void, extern "C" fn(u64)>(page))
        }
    }

    let (on_small, on_huge) = (place(libc::MADV_NOHUGEPAGE)?, place(libc::MADV_HUGEPAGE)?);

    // This is where perf, and perfscope, look for the names of generated code.
    let names_path = format!("/tmp/perf-{}.map", std::process::id());
    let mut names = std::fs::File::create_new(&names_path)?;
    for copy in [on_small, on_huge] {
        writeln!(
            names,
            "{:x} {:x} count_down",
            copy as usize,
            COUNT_DOWN.len()
        )?;
    }

    let table = perfscope::Sampler::start().and_then(|sampler| {
        on_small(700_000_000);
        on_huge(300_000_000);
        sampler.stop().table("comm,symbol,code_page_size")
    });
    std::fs::remove_file(names_path)?;
    let table = table?.top(5);
    println!("{table}");
    if !table.rows().iter().any(|row| row.cells[2] == "2M") {
        println!("No code ran from a huge page: see /sys/kernel/mm/transparent_hugepage/enabled");
    }
    Ok(())
}

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
fn main() {
    println!("This example needs Linux on x86-64 or arm64.");
}
