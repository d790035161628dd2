//! Sampling when a hardware counter overflows.

use perfscope::{Sampler, Unwinding};

use crate::support::*;

#[test]
#[ignore = "needs a PMU"]
fn cycles_are_the_default_and_have_stacks() {
    let sampler = Sampler::start().unwrap();
    spawn("cycling", || recurse(4, &|| spin(150)))
        .join()
        .unwrap();
    let profile = sampler.stop();
    assert!(
        profile.to_string().contains("(type 0, config 0)"),
        "{profile}"
    );
    let stacks = stacks_in(&profile, "support::spin")
        .into_iter()
        .filter(|stack| stack.comm == "cycling");
    let whole = stacks.inspect(|stack| {
        assert!(
            frames_named(stack, "::recurse") == 5 && !stack.cut,
            "{stack:#?}"
        )
    });
    assert!(
        whole.map(|stack| stack.samples).sum::<u64>() > 20,
        "{profile}"
    );
}

#[test]
#[ignore = "needs a PMU"]
fn a_period_of_cycles_shares_the_time_out() {
    spinner!(three_quarters, 75);
    let builder = Sampler::builder()
        .event("cycles:u")
        .period(1_000_003)
        .unwinding(Unwinding::None);
    let profile = profile_of(builder, || {
        three_quarters(150);
        spin(50);
    });
    assert!(
        profile
            .to_string()
            .contains("Event: cycles:u (type 0, config 0)"),
        "{profile}"
    );
    assert_eq!(profile.events()[0].count(), 1_000_003 * profile.samples());
    let share = samples_in(&profile, "sym", "::three_quarters") as f64 / profile.samples() as f64;
    assert!((0.65..0.85).contains(&share), "{profile}");
}

#[test]
#[ignore = "needs a PMU"]
fn precision_is_lowered_until_the_event_opens() {
    let profile = profile_of(Sampler::builder().event("cycles:uppp"), || spin(30));
    let is_lowered = profile.events()[0].name().matches('p').count() < 3;
    assert_eq!(
        profile
            .notes()
            .iter()
            .any(|note| note.contains("precision")),
        is_lowered,
        "{profile}"
    );
    assert!(profile.samples() > 0);
}
