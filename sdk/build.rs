//! Sets `cfg(perf_events)` where there is a `perf_event_open` that we have bindings for.

fn main() {
    // The same list as in `Cargo.toml`.
    const ARCHITECTURES: [&str; 7] = [
        "aarch64",
        "loongarch64",
        "powerpc64",
        "riscv64",
        "s390x",
        "x86",
        "x86_64",
    ];
    let target = |part| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(perf_events)");
    if target("OS") == "linux" && ARCHITECTURES.contains(&&*target("ARCH")) {
        println!("cargo::rustc-cfg=perf_events");
    }
}
