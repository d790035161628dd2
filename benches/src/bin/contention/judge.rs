//! The two measurements, each printed as a line for each program.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use perfscope::{Contention, Result};

use crate::corpus::Program;

const MOST_SLOWDOWN: f64 = 0.05;

fn print(program: &Program, figure: String, is_met: bool) {
    let class = (program.sharing).map_or("innocent".into(), |sharing| sharing.to_string());
    let verdict = if is_met { "met" } else { "MISSED" };
    println!("{:<28} {class:<14} {figure}  {verdict}", program.name);
}

pub fn verdicts(program: &Program, runs: NonZeroUsize, duration: Duration) -> Result<()> {
    let (mut right, mut unmeasured) = (0, 0);
    for _ in 0..runs.get() {
        let probe = Contention::start()?;
        let run = (program.run)(duration);
        let report = probe.stop();
        if report.lines().is_empty() && report.obstacle().is_some() {
            unmeasured += 1;
        } else if program.agrees(&run, &report) {
            right += 1;
            continue;
        }
        eprintln!(
            "{}, with guilty lines {:x?}:\n{report}",
            program.name, run.lines
        );
    }
    let wrong = runs.get() - right - unmeasured;
    let figure = format!("{right:>3} right, {wrong} wrong, {unmeasured} not measured");
    print(program, figure, right == runs.get());
    Ok(())
}

pub fn slowdown(program: &Program, runs: NonZeroUsize, duration: Duration) -> Result<()> {
    let seconds_a_step = |is_probed: bool| {
        let _probe = is_probed.then(Contention::start).transpose()?;
        let start = Instant::now();
        let steps = (program.run)(duration).steps;
        Result::<_>::Ok(start.elapsed().as_secs_f64() / steps as f64)
    };
    let mut slowdowns = Vec::new();
    for pair in 0..runs.get() {
        let is_probed_first = pair % 2 == 0;
        let ratio = seconds_a_step(is_probed_first)? / seconds_a_step(!is_probed_first)?;
        slowdowns.push(
            if is_probed_first {
                ratio
            } else {
                ratio.recip()
            } - 1.0,
        );
    }
    slowdowns.sort_by(f64::total_cmp);
    let [least, median, most] =
        [0, runs.get() / 2, runs.get() - 1].map(|rank| slowdowns[rank] * 100.0);
    let figure = format!("{median:>+6.1}% (from {least:>+6.1} to {most:>+6.1})");
    print(program, figure, median <= MOST_SLOWDOWN * 100.0);
    Ok(())
}
