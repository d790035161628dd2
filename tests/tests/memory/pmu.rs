//! Live memory sampling.

use std::time::Duration;

use perfscope::{Contention, Evidence, Machine, Sampler};

use crate::corpus::PROGRAMS;

#[test]
#[ignore = "needs a PMU"]
fn pebs_or_ibs_sees_false_sharing() {
    alone!();
    if let Err(why) = Machine::host().memory_events() {
        return eprintln!("skipped: {why}");
    }
    let program = &PROGRAMS[0];
    let probe = Contention::start_with(Evidence::Hitm).unwrap();
    let run = (program.run)(Duration::from_secs(1));
    let report = probe.stop();
    assert!(program.agrees(&run, &report), "{report}");

    let sampler = Sampler::builder().memory().start().unwrap();
    (program.run)(Duration::from_secs(1));
    let table = sampler.stop().table("snoop,data_symbol").unwrap();
    let mut rows = table.rows().iter();
    assert!(
        rows.any(|row| row.cells[0] == "HitM" && row.cells[1].contains("STATS")),
        "{table}"
    );
}
