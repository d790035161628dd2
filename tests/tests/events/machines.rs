//! PMUs, tracepoints and vendor tables of other machines.

use crate::fixture::{Fixture, encodings, one, refusal};
use crate::names;

#[test]
fn terms_fill_their_bits_and_the_users_term_wins() {
    assert_eq!(
        encodings(&Fixture::amd().machine(), "cpu/event=0x1c2,umask=3/"),
        [(4, 0x1_0000_03c2, 0)]
    );
    let intel = Fixture::intel();
    for spec in [
        "cpu/mem-loads,ldlat=30/",
        "cpu/ldlat=30,MEM_LOADS/",
        "mem-loads/ldlat=30/",
    ] {
        assert_eq!(encodings(&intel.machine(), spec), [(4, 0x1cd, 30)]);
    }
    assert_eq!(
        encodings(&intel.machine(), "cas_count_read"),
        [(17, 4, 0), (18, 4, 0)]
    );
}

#[test]
fn an_alias_may_need_a_value_from_the_user() {
    let fixture = Fixture::empty().pmu(
        "hv",
        8,
        &[
            ("format/core", "config:8-15"),
            ("events/stalls", "config1=5,core=?"),
        ],
    );
    assert_eq!(
        encodings(&fixture.machine(), "hv/stalls,core=2/"),
        [(8, 0x200, 5)]
    );
    assert_eq!(
        refusal(&fixture.machine(), "hv/stalls/"),
        "`stalls` needs a value for `core`"
    );
}

#[test]
fn explain_shows_units_and_what_cannot_follow_a_thread() {
    let text = Fixture::intel()
        .machine()
        .explain("energy-pkg,cas_count_read,mem:0x1001:w")
        .unwrap()
        .to_string();
    for part in [
        "each count is 0.25 Joules",
        "uncore_imc_1: type=18 config=0x4",
        "cannot follow a thread",
        "not aligned",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn tracepoints_are_found_under_either_mount_point() {
    for mount in ["kernel/tracing", "kernel/debug/tracing"] {
        let fixture = Fixture::empty().tracepoints(mount);
        let matches = |glob| names(&fixture.machine().parse(glob).unwrap());
        assert_eq!(
            matches("sched:sched_wak*:k"),
            ["sched:sched_waking:k", "sched:sched_wakeup:k"]
        );
        assert_eq!(matches("s*:s??_[e]*"), ["syscalls:sys_enter_write"]);
        assert_eq!(matches("sched:*").len(), 3);
    }
    assert!(
        refusal(&Fixture::empty().machine(), "sched:sched_switch").contains("mount -t tracefs")
    );
}

#[test]
fn a_filter_is_a_glob_and_no_regular_expression() {
    let fixture = Fixture::intel();
    let found = |filter| -> Vec<_> {
        let known = fixture.machine().known_events(filter).unwrap();
        known.into_iter().map(|event| event.name).collect()
    };
    assert_eq!(found("DTLB_[!ps]*misses"), ["dTLB-load-misses"]);
    assert_eq!(found("*/mem?loads/"), ["cpu/mem-loads/"]);
    for filter in ["x*|cycles", "(cycles)*", "cycles+*", "cycles[", "*\0"] {
        assert!(found(filter).is_empty(), "{filter}");
    }
}

#[test]
fn one_name_counts_on_every_core_pmu() {
    let (intel, arm) = (Fixture::hybrid(), Fixture::big_little());
    assert_eq!(
        encodings(&intel.machine(), "instructions"),
        [(0, 4 << 32 | 1, 0), (0, 10 << 32 | 1, 0)]
    );
    assert_eq!(
        encodings(&intel.machine(), "r1a8"),
        [(4, 0x1a8, 0), (10, 0x1a8, 0)]
    );
    assert_eq!(
        encodings(&intel.machine(), "cpu_atom/cycles/"),
        [(0, 10 << 32, 0)]
    );
    assert_eq!(encodings(&intel.machine(), "faults"), [(1, 2, 0)]);
    assert_eq!(
        encodings(&arm.machine(), "LLC-loads"),
        [(3, 8 << 32 | 2, 0), (3, 9 << 32 | 2, 0)]
    );
    assert_eq!(
        encodings(&arm.machine(), "l1d_cache_refill"),
        [(8, 3, 0), (9, 3, 0)]
    );
    assert!(refusal(&intel.machine(), "cpu/event=1/").ends_with("use cpu_core or cpu_atom"));

    let machine = intel.machine();
    let parts: Vec<_> = one(&machine, "cycles:u")
        .attrs()
        .iter()
        .map(|attr| machine.event(attr))
        .collect();
    assert_eq!(names(&parts), ["cpu_core/cycles/u", "cpu_atom/cycles/u"]);
}

#[test]
fn intel_tables_are_picked_by_cpu_and_kind_of_core() {
    let table = |umask| {
        format!(
            r#"{{"Events": [
            {{"EventName": "MEM_LOAD_RETIRED.L3_MISS", "EventCode": "0xd1", "UMask": "{umask}"}},
            {{"EventName": "INST_RETIRED.ANY", "EventCode": "0x00", "UMask": "0x01"}},
            {{"EventName": "OCR.ANY", "EventCode": "0x2A,0x2B", "UMask": "0x01", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001"}}]}}"#
        )
    };
    let fixture = Fixture::hybrid()
        .file("tables/mapfile.csv", "\u{feff}GenuineIntel-6-(97|9A),V1,/small.json,hybridcore,0x20,0x1,Atom\r\nGenuineIntel-6-(97|9A),V1,/big.json,hybridcore,0x40,0x1,Core\r")
        .file("tables/big.json", &table("0x20"))
        .file("tables/small.json", &table("0x80"));
    let machine = fixture.machine().with_cpu("GenuineIntel-6-9A-3");
    assert_eq!(
        encodings(&machine, "mem_load_retired.l3_miss"),
        [(4, 0x20d1, 0), (10, 0x80d1, 0)]
    );
    assert_eq!(
        encodings(&machine, "cpu_core/inst_retired.any/"),
        [(4, 0xc0, 0)]
    );
    assert_eq!(
        encodings(&machine, "cpu_atom/ocr.any,cmask=1/"),
        [(10, 0x100_012a, 0x10001)]
    );
    assert_eq!(
        one(&machine, "10:0x80d1").to_string(),
        "cpu_atom/mem_load_retired.l3_miss/"
    );
    assert!(
        refusal(&machine, "mem_load_retired.l3miss").ends_with("try `mem_load_retired.l3_miss`")
    );
    assert!(
        refusal(&machine.with_cpu("GenuineIntel-6-9"), "ocr.any")
            .contains("lists CPU GenuineIntel-6-9")
    );
}

#[test]
fn the_kernels_tables_serve_a_hybrid_model_with_or_without_small_cores() {
    let with_tables = |fixture: Fixture| {
        let table = r#"[
            {"EventName": "L2.MISS", "EventCode": "0x24", "UMask": "0x3f", "Unit": "cpu_core"},
            {"EventName": "L2.MISS", "EventCode": "0x24", "UMask": "0x1", "Unit": "cpu_atom"}]"#;
        fixture
            .file("tables/x86/mapfile.csv", "X-(1|2),v1,lake,core")
            .file("tables/x86/lake/cache.json", table)
    };
    for (fixture, expected) in [
        (Fixture::hybrid(), &[(4, 0x3f24, 0), (10, 0x124, 0)][..]),
        (Fixture::intel(), &[(4, 0x3f24, 0)]),
    ] {
        let fixture = with_tables(fixture);
        let machine = fixture.machine().with_cpu("X-2");
        assert_eq!(encodings(&machine, "l2.miss"), expected);
    }
}

#[test]
fn a_mapfile_row_matches_the_whole_id_and_a_bad_row_none() {
    let nested = format!("{}.{}", "(".repeat(50_000), ")".repeat(50_000));
    let (repeated, counted) = (format!(".{}", "+".repeat(60)), ".{30000}{30000}");
    let rows = [&nested, &repeated, counted, "(", "AuthenticAMD-25-1"]
        .map(|pattern| format!("{pattern},v1,missing.json,core\n"))
        .concat();
    let fixture = Fixture::amd()
        .file(
            "tables/mapfile.csv",
            &format!("{rows}AuthenticAMD-25-[[:xdigit:]]+,v1,zen.json,core"),
        )
        .file(
            "tables/zen.json",
            r#"[{"EventName": "ex_ret", "EventCode": "0xc0"}]"#,
        );
    let machine = fixture.machine().with_cpu("authenticamd-25-1a-2");
    assert_eq!(encodings(&machine, "ex_ret"), [(4, 0xc0, 0)]);
}

/// Whether a mapfile of one row gives `cpu` a table.
fn is_served(pattern: &str, cpu: &str) -> bool {
    let fixture = Fixture::intel()
        .file("tables/mapfile.csv", &format!("{pattern},v1,x.json,core"))
        .file(
            "tables/x.json",
            r#"[{"EventName": "a.b", "EventCode": "7"}]"#,
        );
    fixture.machine().with_cpu(cpu).parse("a.b").is_ok()
}

#[test]
fn mapfile_rows_may_count_digits_and_escape_dots() {
    let power = "0x004[de][[:xdigit:]]{4}";
    assert!(is_served(power, "0x004e1202") && !is_served(power, "0x004e12021"));
    let s390 = r"^IBM.856[12].*3\.6.[^g-z]+$";
    assert!(is_served(s390, "IBM,8561,703,T01,3.6,002f"));
    assert!(!is_served(s390, "IBM,8561,703,T01,306,002f"));
}

#[test]
fn a_row_that_is_unbalanced_or_would_never_compile_matches_nothing() {
    for pattern in ["X)|(Y", &"(^|$|.)".repeat(8), "((((((.?)+)+)+)+)+)"] {
        assert!(!is_served(pattern, "X-1"), "{pattern}");
    }
}

#[test]
fn intels_tracer_starts_from_perfs_defaults() {
    let formats = [
        ("format/pt", "config:0"),
        ("format/cyc", "config:1"),
        ("format/tsc", "config:10"),
        ("format/branch", "config:13"),
    ];
    let fixture = Fixture::empty().pmu("intel_pt", 8, &formats);
    let machine = fixture.machine();
    assert_eq!(encodings(&machine, "intel_pt//"), [(8, 0x2401, 0)]);
    assert_eq!(encodings(&machine, "intel_pt/cyc,tsc=0/"), [(8, 0x2003, 0)]);
    assert_eq!(
        one(&machine, "8:0x2003").to_string(),
        "intel_pt/cyc=0x1,tsc=0x0/"
    );
}

#[test]
fn arm_tables_are_picked_by_each_pmus_midr() {
    let midr = |cpu| format!("sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1");
    let fixture = Fixture::big_little()
        .file(&midr(0), "0x00000000412fd050")
        .file(&midr(4), "0x00000000414fd0b1")
        .file(
            "tables/arch/arm64/mapfile.csv",
            "# id\n0x00000000410fd050,v1,a55,core\n0x00000000410fd0b0,v1,a76,core",
        )
        .file(
            "tables/arch/arm64/common.json",
            r#"[{"EventName": "LD_SPEC", "EventCode": "0x70"}]"#,
        )
        .file(
            "tables/arch/arm64/a55/all.json",
            r#"[{"ArchStdEvent": "LD_SPEC"}, {"MetricName": "m"}]"#,
        )
        .file(
            "tables/arch/arm64/a76/all.json",
            r#"[{"ArchStdEvent": "LD_SPEC"}, {"EventName": "big", "EventCode": "0x99"}]"#,
        );
    assert_eq!(
        encodings(&fixture.machine(), "ld_spec"),
        [(8, 0x70, 0), (9, 0x70, 0)]
    );
    assert_eq!(encodings(&fixture.machine(), "big"), [(9, 0x99, 0)]);
}

#[test]
fn broken_tables_matter_only_to_a_name_that_needs_them() {
    let fixture = Fixture::intel()
        .file("tables/mapfile.csv", "X-1,v1,x.json,core")
        .file("tables/x.json", "[{");
    let machine = fixture.machine().with_cpu("X-1");
    assert_eq!(
        names(&machine.parse("cycles,mem-loads,r1").unwrap()),
        ["cycles", "mem-loads", "r1"]
    );
    assert!(refusal(&machine, "uops.any").contains("x.json: EOF"));
    for spec in ["uops.any", "cpu/uops.any/", "uops.any/cmask=1/"] {
        assert!(refusal(&Fixture::intel().machine(), spec).contains("PERFSCOPE_TABLES"));
    }
}

#[test]
fn a_mapfile_is_read_as_saved_or_refused_for_its_form() {
    let parse = |mapfile| {
        let fixture = Fixture::intel().file("tables/mapfile.csv", mapfile).file(
            "tables/x.json",
            r#"[{"EventName": "a.b", "EventCode": "7"}]"#,
        );
        let events = fixture.machine().with_cpu("X-1").parse("a.b");
        events.map(|events| events.iter().map(|event| event.attr().config).sum::<u64>())
    };
    assert_eq!(parse(r#""X-1","v1","x.json","core""#), Ok(7));
    assert_eq!(parse("Y-1,v1,y.json,core\rX-1,v1,x.json,core\r"), Ok(7));
    let why = parse("X-1;v1;x.json;core").unwrap_err().to_string();
    assert!(
        why.contains("has no row such as `CPU,version,table,core`"),
        "{why}"
    );
}
