//! A tokio server under load on loopback, with the CPU time of each request.
//!
//! `cargo run --release -p perfscope-examples --features tokio --example server`
//!
//! Requests share two workers with each other and with a task that only burns CPU, so their wall
//! time says little. Each client checks its answers by doing the same work synchronously, which
//! shows what a request's work should be charged.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::thread;
use std::time::{Duration, Instant};

use perfscope::{ProfileFuture, Report, profile};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::yield_now;

const CLIENTS: u64 = 4;
const REQUESTS_PER_CLIENT: u64 = 500;
const TIME_LIMIT: Duration = Duration::from_secs(10);

fn main() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_io()
        .build()?;
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let address = listener.local_addr()?;
    runtime.spawn(serve(listener));
    // Any future can be a region.
    runtime.spawn(burn_cpu().profile("noisy neighbour"));

    let clients: Vec<_> = (0..CLIENTS)
        .map(|_| thread::spawn(move || send_requests(address)))
        .collect();
    for client in clients {
        client.join().expect("each answer is right")?;
    }
    // This drops the neighbour, which records it.
    drop(runtime);

    let report = perfscope::report();
    println!("{report}");
    if summarize(&report).is_none() {
        println!("CPU time was not measured.");
    }
    Ok(())
}

async fn serve(listener: TcpListener) -> io::Result<()> {
    loop {
        let (mut stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(async move {
            while let Ok(question) = stream.read_u64().await {
                handle(question, &mut stream).await?;
            }
            io::Result::Ok(())
        });
    }
}

// Counted only while it is polled, on whichever worker that is.
#[profile(name = "request")]
async fn handle(question: u64, stream: &mut TcpStream) -> io::Result<()> {
    let answer = answer_in_steps(question).await;
    stream.write_u64(answer).await
}

#[profile]
async fn answer_in_steps(question: u64) -> u64 {
    let mut answer = question;
    for _ in 0..steps(question) {
        answer = step(answer);
        yield_now().await;
    }
    answer
}

#[profile]
fn answer_at_once(question: u64) -> u64 {
    (0..steps(question)).fold(question, |answer, _| step(answer))
}

/// One question in twenty is a hard one.
fn steps(question: u64) -> u32 {
    if question.is_multiple_of(20) { 16 } else { 4 }
}

/// About a tenth of a millisecond of arithmetic.
#[inline(never)]
fn step(seed: u64) -> u64 {
    (0..60_000).fold(seed, |x, i| {
        (x ^ (x >> 29) ^ i).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

async fn burn_cpu() {
    loop {
        black_box(step(black_box(0)));
        yield_now().await;
    }
}

fn send_requests(server: SocketAddr) -> io::Result<()> {
    let started = Instant::now();
    let mut stream = std::net::TcpStream::connect(server)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIME_LIMIT))?;
    for question in (0..REQUESTS_PER_CLIENT).take_while(|_| started.elapsed() < TIME_LIMIT) {
        let mut answer = [0; 8];
        stream.write_all(&question.to_be_bytes())?;
        stream.read_exact(&mut answer)?;
        assert_eq!(u64::from_be_bytes(answer), answer_at_once(question));
    }
    Ok(())
}

fn summarize(report: &Report) -> Option<()> {
    let microseconds = |name| {
        let region = report.region(name)?;
        let mean = region.total("task-clock")? / region.calls();
        let p50 = region.quantile("task-clock", 0.5)?;
        let p99 = region.quantile("task-clock", 0.99)?;
        Some([mean, p50, p99].map(|nanoseconds| nanoseconds as f64 / 1e3))
    };
    let request = microseconds("request")?;
    let polled = microseconds("answer_in_steps")?;
    let direct = microseconds("answer_at_once")?;
    let difference = [0, 1, 2].map(|i| (polled[i] / direct[i] - 1.0) * 100.0);

    println!(
        "{:<32}{:>10}{:>10}{:>10}",
        "CPU per request", "mean", "p50", "p99"
    );
    for (label, [mean, p50, p99]) in [
        ("with its reply, µs", request),
        ("its work alone, µs", polled),
        ("that work run synchronously, µs", direct),
        ("difference, %", difference),
    ] {
        println!("{label:<32}{mean:>10.1}{p50:>10.1}{p99:>10.1}");
    }
    Some(())
}
