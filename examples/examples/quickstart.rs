//! Parses and indexes a few megabytes of JSON on two threads, and prints what each step cost.
//!
//! `cargo run --release --example quickstart`

use std::collections::HashMap;
use std::thread;

use perfscope::{Counters, profile, scope};
use serde_json::{Value, json};

/// For each word, the articles that hold it.
type Index = HashMap<String, Vec<u64>>;

// Name the events that matter. Calls, wall time and CPU time always come with them.
#[profile(cycles, cache_misses)]
fn parse(page: &str) -> Vec<Value> {
    serde_json::from_str(page).expect("the page is a JSON array")
}

// With no events named, the default ones are counted.
#[profile]
fn index(articles: &[Value], into: &mut Index) {
    for article in articles {
        let id = article["id"].as_u64().expect("an article has an id");
        let text = article["text"].as_str().expect("an article has a text");
        for word in text.split(' ') {
            into.entry(word.to_owned()).or_default().push(id);
        }
    }
}

// Regions that are entered inside another become its children in the report.
#[profile]
fn ingest(pages: &[String]) -> Index {
    let mut words = Index::new();
    for page in pages {
        index(&parse(page), &mut words);
    }
    words
}

#[profile]
fn ingest_on_two_threads(pages: &[String]) -> Index {
    let (first, second) = pages.split_at(pages.len() / 2);
    let (mut words, more) = thread::scope(|threads| {
        let other = threads.spawn(|| ingest(second));
        (ingest(first), other.join().expect("ingesting succeeds"))
    });

    // A named region, from here to the end of the block.
    scope!("merge", page_faults);
    for (word, articles) in more {
        words.entry(word).or_default().extend(articles);
    }
    words
}

fn main() {
    // A guard gives its measurement back, as well as recording it.
    let guard = Counters::start();
    let pages: Vec<String> = (0..200).map(page).collect();
    let cost = guard.stop();

    let megabytes = pages.iter().map(String::len).sum::<usize>() as f64 / 1e6;
    print!("Wrote {megabytes:.1} MB of JSON");
    // An event that could not be counted is `None`, never 0.
    match cost.get("page-faults") {
        Some(faults) => println!(" in {:.1?}, with {faults} page faults.", cost.wall()),
        None => println!("."),
    }

    let words = ingest_on_two_threads(&pages);
    println!("Indexed {} distinct words.\n", words.len());
    println!("{}", perfscope::report());
}

/// A JSON array of made-up articles. Every 25th page is a long one, which shows in the p99.
fn page(number: u64) -> String {
    let length = if number.is_multiple_of(25) { 400 } else { 40 };
    let articles = (0..length).map(|offset| {
        let id = number * 1000 + offset;
        let words: Vec<_> = (1..=60)
            .map(|n| format!("w{}", id * n * n % 20_011))
            .collect();
        json!({ "id": id, "score": id as f64 / 7.0, "text": words.join(" ") })
    });
    Value::from_iter(articles).to_string()
}
