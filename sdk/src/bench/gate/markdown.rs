//! Results as a comment for a pull request.

use super::{Findings, Results};
use crate::text::{self, markdown_code};

/// The changes if there is a baseline, with those that have no threshold folded away. Otherwise
/// the counts.
pub(in crate::bench) fn markdown(results: &Results, findings: Option<&Findings>) -> String {
    let title = format!("### Benchmarks: {}\n\n", text::markdown(&results.suite));
    let kind = format!("\nFor each call, {}.\n", text::markdown(&results.kind()));
    let Some(findings) = findings else {
        let rows = results.benchmarks.iter().flat_map(|outcome| {
            let figures = outcome.figures.iter();
            figures.map(|it| [outcome.name.clone(), it.label(), it.unit.show(it.per_call)])
        });
        return title + &table(["benchmark", "event", "per call"], rows) + &kind;
    };
    let changes = |is_gated: bool| {
        let changes = findings
            .changes
            .iter()
            .filter(|it| it.verdict.is_some() == is_gated);
        table(Findings::HEADER, changes.map(|finding| finding.cells()))
    };
    format!(
        "{title}**{}**\n\n{}\n<details><summary>Events with no threshold</summary>\n\n{}\n</details>\n{kind}",
        text::markdown(&findings.summary()),
        changes(true),
        changes(false),
    )
}

/// The first two columns are names, and the others are figures.
fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let cell = |(at, cell): (usize, &String)| match at {
        0 | 1 => markdown_code(cell),
        _ => text::markdown(cell).into_owned(),
    };
    let mut table = format!(
        "| {} |\n|---|---|{}\n",
        header.join(" | "),
        "--:|".repeat(N - 2)
    );
    for row in rows {
        let cells: Vec<String> = row.iter().enumerate().map(cell).collect();
        table += &format!("| {} |\n", cells.join(" | "));
    }
    table
}
