//! Tables of recordings whose contents are known.

use perfscope::ErrorKind;

use crate::support::{load, samples_by};
use crate::synthetic::*;

fn rows(recording: &Recording, keys: &str) -> Vec<String> {
    let rows = samples_by(&recording.profile(), keys).into_iter();
    rows.map(|(cells, samples)| format!("{samples} {cells}"))
        .collect()
}

#[test]
fn a_table_has_a_header_and_columns_that_fit() {
    let expected = "\
Samples: 4
Event: cycles:u (type 0, config 0)
Event count: 100
Lost samples: 3, throttled: 1

Overhead  Command  Symbol                  Code Page Size
  50.00%  app      [.] 0x0000000000000010  4K
  30.00%  child    [.] 0x0000000000000010  2M
  15.00%  app      [.] 0x0000000000009999  N/A
   5.00%  child    [k] 0x00000000ffff0010  4K
";
    assert_eq!(
        example()
            .profile()
            .table("comm,symbol,code_page_size")
            .unwrap()
            .to_string(),
        expected
    );
}

#[test]
fn the_counts_of_an_inherited_event_are_each_threads_own() {
    let profile = load(&with_counts(&[(7, 100), (8, 30), (7, 200), (8, 60)])).unwrap();
    assert_eq!((profile.samples(), profile.events()[0].count()), (4, 260));
}

#[test]
fn inclusive_shares_count_a_recursion_once() {
    let table = example().profile().table("dso").unwrap();
    let shares: Vec<_> = table
        .rows()
        .iter()
        .map(|row| (row.cells[0].as_str(), row.exclusive, row.inclusive.unwrap()))
        .collect();
    let expected = [
        ("libz.so", 0.5, 0.5),
        ("app", 0.3, 0.8),
        ("[unknown]", 0.15, 0.15),
        ("[kernel.kallsyms]", 0.05, 0.05),
    ];
    assert_eq!(shares, expected);
}

#[test]
fn keys_come_in_any_order_and_spelling() {
    assert_eq!(rows(&example(), "pid,comm"), ["2 7|app", "2 8|child"]);
    assert_eq!(
        rows(&example(), "\u{feff} COMM , Pid,comm\r\n"),
        ["2 app|7", "2 child|8"]
    );
    assert_eq!(
        rows(&example(), "cpu,region,data-page-size"),
        ["4 N/A|N/A|N/A"]
    );
    for keys in ["", "comm,symbl"] {
        let error = example().profile().table(keys).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.cure().unwrap().contains("code_page_size"), "{error}");
    }
}

#[test]
fn a_pipe_reads_like_a_file() {
    assert_eq!(
        load(&example().pipe()).unwrap().to_string(),
        example().profile().to_string()
    );
}

#[test]
fn compressed_records_read_like_plain_ones() {
    assert_eq!(
        example().compressed().profile().to_string(),
        example().profile().to_string()
    );
}

#[test]
fn records_apply_in_time_order_across_rounds() {
    let mut recording = Recording::default();
    recording
        .map(1, USER, 0x1000, 0x1000, "/gone/first")
        .end_round()
        .time = 100;
    recording.sample(1, USER, 1, &[0x1800]).end_round().time = 50;
    recording
        .sample(1, USER, 1, &[0x1800])
        .map(1, USER, 0x1000, 0x1000, "/gone/second");
    assert_eq!(rows(&recording, "dso"), ["1 first", "1 second"]);
}

#[test]
fn a_mapping_covers_only_its_part_of_another_and_only_in_its_process() {
    let mut recording = Recording::default();
    recording
        .map(1, USER, 0x1000, 0x3000, "/gone/wide")
        .fork(1, 2)
        .map(1, USER, 0x2000, 0x1000, "/gone/narrow");
    for (pid, address) in [(1, 0x1fff), (1, 0x2000), (1, 0x3000), (2, 0x2000)] {
        recording.sample(pid, USER, 1, &[address]);
    }
    let expected = [
        "1 1|narrow|[.] 0x0000000000000000",
        "1 1|wide|[.] 0x0000000000000fff",
        "1 1|wide|[.] 0x0000000000002000",
        "1 2|wide|[.] 0x0000000000001000",
    ];
    assert_eq!(rows(&recording, "pid,dso,sym"), expected);
}

#[test]
fn a_sample_has_the_name_that_its_thread_had() {
    let mut recording = Recording::default();
    recording
        .comm(1, "before")
        .sample(1, USER, 1, &[1])
        .comm(1, "after")
        .sample(1, USER, 1, &[1]);
    recording
        .sample(2, USER, 1, &[1])
        .sample(0, KERNEL, 1, &[1]);
    assert_eq!(
        rows(&recording, "comm"),
        ["1 :2", "1 after", "1 before", "1 swapper"]
    );
}

#[test]
fn names_stay_text_in_a_terminal_and_a_spreadsheet() {
    let mut recording = Recording::default();
    recording
        .comm(1, "=1+\"1\",\x1b[2J\n")
        .sample(1, USER, 1, &[1]);
    let table = recording.profile().table("comm").unwrap();
    assert!(
        table.to_string().ends_with("=1+\"1\",\\u{1b}[2J\\n\n"),
        "{table}"
    );
    let mut csv = Vec::new();
    table.write_csv(&mut csv).unwrap();
    let expected = "event,overhead,inclusive,samples,count,lost,throttled,threads_left_out,unsampled,comm\ncycles:u,100.0000,,1,1,0,0,,,\"'=1+\"\"1\"\",\\u{1b}[2J\\n\"\n";
    assert_eq!(String::from_utf8(csv).unwrap(), expected);
}

#[test]
fn code_with_no_line_is_told_apart_by_its_address() {
    let expected = [
        "1 N/A",
        "1 [kernel.kallsyms][ffff0010]",
        "1 app[10]",
        "1 libz.so[10]",
    ];
    assert_eq!(rows(&example(), "srcline"), expected);
}

#[test]
fn what_the_kernel_maps_is_named_as_in_perf() {
    let expected = [
        "1 [a_b]|[k] 0x0000000000000010",
        "1 [kernel.vmlinux]|[k] 0x00000000ffff0010",
        "1 [vdso]|[.] 0x0000000000000010",
        "1 bpf_prog_new|[k] bpf_prog_new",
        "1 bpf_prog_old|[k] bpf_prog_old",
    ];
    let file = tempfile::Builder::new().suffix(".data").tempfile().unwrap();
    let profile = kernel_example().profile();
    profile.save(&file).unwrap();
    assert_eq!(rows(&kernel_example(), "dso,sym"), expected);
    assert_eq!(
        perfscope::Profile::load(&file).unwrap().to_string(),
        profile.to_string()
    );
}
