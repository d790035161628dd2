//! Serves its regions as Prometheus metrics, beside one of its own.
//!
//! `cargo run --example prometheus --features prometheus`, then `curl 127.0.0.1:9464/metrics`

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use perfscope::{PrometheusCollector, profile};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;

#[profile]
fn run_job(size: u64) -> Vec<u64> {
    (0..size).map(|n| n * n).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let jobs = Counter::<u64>::default();
    let mut registry = Registry::default();
    registry.register("jobs", "Finished jobs", jobs.clone());
    registry.register_collector(Box::new(
        PrometheusCollector::new().histogram("page-faults"),
    ));

    thread::spawn(move || {
        loop {
            std::hint::black_box(run_job(jobs.inc() % 100 * 1000));
            thread::sleep(Duration::from_millis(10));
        }
    });

    // A real program has a web server for this.
    let listener = TcpListener::bind("127.0.0.1:9464")?;
    println!("Serving http://{}/metrics", listener.local_addr()?);
    for client in listener.incoming() {
        if let Err(error) = answer(&client?, &registry) {
            eprintln!("a scrape failed: {error}");
        }
    }
    Ok(())
}

fn answer(mut client: &TcpStream, registry: &Registry) -> Result<(), Box<dyn Error>> {
    let mut request = BufReader::new(client).lines().map_while(Result::ok);
    request.find(String::is_empty);
    let mut body = String::new();
    encode(&mut body, registry)?;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(write!(
        client,
        "HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n{body}"
    )?)
}
