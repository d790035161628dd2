//! What the compiler says to callers: errors of our own, and no change to anything else.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const WARNINGS: &str = include_str!("callers/warnings.rs");

#[test]
#[ignore = "needs cargo"]
fn misuse_gets_one_clear_error() {
    trybuild::TestCases::new().compile_fail("tests/macros/errors/*.rs");
}

#[test]
#[ignore = "needs cargo"]
fn a_strict_no_std_crate_may_rename_the_dependency() {
    let source = include_str!("callers/strict.rs");
    for edition in ["2018", "2021", "2024"] {
        let found = diagnostics(&format!("strict{edition}"), edition, source, "check");
        assert_eq!(found, BTreeSet::new());
    }
}

#[test]
#[ignore = "needs cargo"]
fn the_compilers_warnings_stay_as_they_were() {
    assert_same_diagnostics("check", 8);
}

#[test]
#[ignore = "needs clippy"]
fn clippys_warnings_stay_as_they_were() {
    assert_same_diagnostics("clippy", 16);
}

fn assert_same_diagnostics(command: &str, at_least: usize) {
    let source = WARNINGS.replace("#[renamed::profile]", "");
    let plain = diagnostics(&format!("plain_{command}"), "2021", &source, command);
    let profiled = diagnostics(&format!("profiled_{command}"), "2021", WARNINGS, command);
    assert!(plain.len() >= at_least, "{plain:#?}");
    let lost: Vec<_> = plain.difference(&profiled).collect();
    let new: Vec<_> = profiled.difference(&plain).collect();
    assert!(
        lost.is_empty() && new.is_empty(),
        "lost {lost:#?}, new {new:#?}"
    );
}

/// The place and text of each diagnostic for a library that knows perfscope as `renamed`.
fn diagnostics(name: &str, edition: &str, source: &str, command: &str) -> BTreeSet<String> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let callers = Path::new(env!("CARGO_TARGET_TMPDIR")).join("callers");
    let package = callers.join(name);
    let manifest = format!(
        "package = {{ name = '{name}', edition = '{edition}' }}
         lib.path = 'lib.rs'
         dependencies.renamed = {{ package = 'perfscope', path = '{}' }}
         [workspace]",
        workspace.join("sdk").display()
    );
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::write(package.join("lib.rs"), source).unwrap();
    fs::copy(workspace.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args([
            command,
            "--offline",
            "--message-format=json",
            "--target-dir",
        ])
        .arg(callers.join("target"))
        .current_dir(&package)
        .output()
        .unwrap();
    let found: BTreeSet<_> = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map(Result::unwrap)
        .filter(|line| line["reason"] == "compiler-message" && line["target"]["name"] == name)
        .map(|line| describe(&line["message"]))
        .collect();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{found:#?}\n{stderr}");
    found
}

fn describe(diagnostic: &Value) -> String {
    let mut spans = diagnostic["spans"].as_array().unwrap().iter();
    let span = spans
        .find(|span| span["is_primary"] == true)
        .unwrap_or(&Value::Null);
    let text = diagnostic["message"].as_str().unwrap();
    format!("{}:{}: {text}", span["line_start"], span["column_start"])
}
