//! Saves a small search engine's run as one HTML page, and as JSON for the `perfscope` command.
//!
//! `cargo run --release --example page`; add `--features sampling` for sampled stacks too.

use std::collections::HashMap;
use std::hint::black_box;
use std::thread;
use std::time::Duration;

use perfscope::{Page, profile};

struct Index(HashMap<String, Vec<usize>>);

#[profile]
impl Index {
    fn build(documents: usize) -> Self {
        let mut index = Self(HashMap::new());
        (0..documents).for_each(|id| index.insert(id, tokenize(&document(id))));
        index
    }

    fn insert(&mut self, id: usize, words: Vec<String>) {
        for word in words {
            self.0.entry(word).or_default().push(id);
        }
    }

    fn lookup(&self, words: &[String]) -> Vec<usize> {
        let postings = words.iter().filter_map(|word| self.0.get(word));
        postings.flatten().copied().collect()
    }
}

#[profile]
fn document(id: usize) -> String {
    let words = (0..20 + id * 7 % 200).map(|at| format!("W{} ", (id + 1) * at % 4999));
    words.collect()
}

#[profile]
fn tokenize(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_lowercase).collect()
}

#[profile]
fn rank(mut hits: Vec<usize>) -> Vec<usize> {
    hits.sort_unstable();
    hits.dedup();
    hits.truncate(10);
    hits
}

#[profile]
fn render(hits: &[usize]) -> String {
    hits.iter().map(|&id| document(id)).collect()
}

/// Stands for a cache miss that goes to the disk.
#[profile]
fn load_segment() {
    thread::sleep(Duration::from_millis(6));
    black_box(vec![1_u8; 40 << 20].len());
}

#[profile]
fn handle_query(index: &Index, query: usize) -> String {
    let words = tokenize(&format!(
        "W{} W{} W{}",
        query % 4999 + 1,
        query * 3 % 4999 + 1,
        query % 97 + 1
    ));
    if query % 100 == 42 {
        load_segment();
    }
    render(&rank(index.lookup(&words)))
}

fn main() -> perfscope::Result<()> {
    #[cfg(all(feature = "sampling", target_os = "linux"))]
    let sampler = perfscope::Sampler::start()?;

    let index = &Index::build(5000);
    thread::scope(|threads| {
        for worker in 0..2 {
            let serve =
                move || (0..1000).for_each(|at| drop(handle_query(index, worker * 1000 + at)));
            let builder = thread::Builder::new().name(format!("worker-{worker}"));
            builder
                .spawn_scoped(threads, serve)
                .expect("a thread starts");
        }
    });

    let report = perfscope::report();
    let page = Page::new(&report).title("search");
    #[cfg(all(feature = "sampling", target_os = "linux"))]
    let profile = sampler.stop();
    #[cfg(all(feature = "sampling", target_os = "linux"))]
    let page = page.profile(&profile);
    page.save("report.html")?;
    report.save("report.json")?;
    println!("{report}\nWrote report.html and report.json.");
    Ok(())
}
