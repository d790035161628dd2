//! Holds `Contention` against a corpus of programs whose sharing is known. It needs two idle CPUs.
//!
//! ```text
//! contention verdicts RUNS MILLISECONDS [WORD...]   how often each program is judged rightly
//! contention slowdown RUNS MILLISECONDS [WORD...]   its rate of work with a probe, against without
//! contention costs THREADS                          a watch's hits, and starting and stopping
//! ```
//!
//! Words pick programs by name, or by `guilty` or `innocent`.

#[cfg(target_os = "linux")]
mod corpus;
#[cfg(target_os = "linux")]
mod costs;
#[cfg(target_os = "linux")]
mod judge;
#[cfg(target_os = "linux")]
mod racing;

#[cfg(target_os = "linux")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let usage = "usage: contention verdicts|slowdown RUNS MILLISECONDS [WORD...], or costs THREADS";
    if let [verb, threads] = &arguments[..]
        && verb == "costs"
    {
        return Ok(costs::print(threads.parse()?)?);
    }
    let [verb, runs, milliseconds, words @ ..] = &arguments[..] else {
        return Err(usage.into());
    };
    let measure = match verb.as_str() {
        "verdicts" => judge::verdicts,
        "slowdown" => judge::slowdown,
        _ => return Err(usage.into()),
    };
    let duration = std::time::Duration::from_millis(milliseconds.parse()?);
    for program in corpus::PROGRAMS {
        let class = program.sharing.map_or("innocent", |_| "guilty");
        let picks = |word: &String| word == class || program.name.contains(word.as_str());
        if words.is_empty() || words.iter().any(picks) {
            measure(program, runs.parse()?, duration)?;
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("this benchmark needs Linux");
}
