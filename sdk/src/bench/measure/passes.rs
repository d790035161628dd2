//! Counting more events than fit at once, by running the routine again.

use super::{Counters, Effort, Plan, Routine, series};
use crate::bench::outcome::{Absence, Figure, Outcome};
use crate::counter::{WALL, name_of};
use crate::event::Class;
use crate::{Event, Events, Scope};

/// Sets of events that belong together, such as the two of a ratio.
type Pass = Vec<Vec<Event>>;

/// Counts wall time and every event, none of them by estimate. Where an `earlier` outcome has an
/// event, its calls are repeated.
pub(in crate::bench) fn count_in_passes(
    routine: &mut Routine,
    events: &Events,
    scope: Scope,
    effort: Effort,
    earlier: Option<&Outcome>,
) -> (Vec<Figure>, Vec<Absence>) {
    let (mut figures, mut absences) = (Vec::<Figure>::new(), Vec::new());
    let mut waiting = first_passes(events);
    while let Some(pass) = waiting.pop() {
        let together: Events = pass.iter().flatten().cloned().collect();
        let mut counters = Counters::open(&together, scope);
        let halves = halve(pass);
        if let Some(halves) = halves.clone().filter(|_| counters.is_crowded()) {
            waiting.extend(halves);
            continue;
        }
        let mut asked = vec![WALL.to_owned()];
        asked.extend(together.iter().map(name_of));
        let same_event = |event: &String| earlier?.figure(event, false);
        let plan = asked.iter().rev().find_map(same_event).map(Figure::plan);
        let plan = Plan::find(routine, effort, plan);
        let columns = series(routine, &mut counters, plan);
        if let Some(halves) = halves.filter(|_| columns.iter().any(Counters::lacked_room)) {
            waiting.extend(halves);
            continue;
        }
        for ((event, (name, unit)), samples) in asked.into_iter().zip(counters.columns).zip(columns)
        {
            match samples {
                _ if figures.iter().any(|known| known.event == event) => {}
                Ok(samples) => figures.push(Figure {
                    name,
                    ..Figure::new(event, unit, plan.calls, samples)
                }),
                Err(why) => absences.push(Absence { event, why }),
            }
        }
    }
    figures.sort_by_key(|figure| events.iter().position(|it| name_of(it) == figure.event));
    (figures, absences)
}

/// The last runs first, and gives the wall time. Each hit of a breakpoint or tracepoint slows the
/// routine down, so those are kept out of it.
fn first_passes(events: &Events) -> Vec<Pass> {
    let list: Vec<&Event> = events.iter().collect();
    let is_first = |&at: &usize| !list[..at].contains(&list[at]);
    let bundle = |places: Vec<usize>| {
        let places = places.into_iter().filter(is_first);
        Some(Vec::from_iter(places.map(|at| list[at].clone()))).filter(|it| !it.is_empty())
    };
    let is_slow =
        |event: &Event| matches!(event.class(), Class::Breakpoint | Class::Tracepoint { .. });
    let (slow, plain): (Pass, Pass) = (events.bundles().into_iter())
        .filter_map(bundle)
        .partition(|bundle| bundle.iter().any(is_slow));
    if slow.is_empty() {
        vec![plain]
    } else {
        vec![slow, plain]
    }
}

/// Two passes in place of one, the earlier last. A bundle is broken only when it is alone.
fn halve(mut pass: Pass) -> Option<[Pass; 2]> {
    if let [bundle] = &pass[..] {
        pass = bundle.iter().map(|event| vec![event.clone()]).collect();
    }
    (pass.len() > 1).then(|| [pass.split_off(pass.len() / 2), pass])
}
