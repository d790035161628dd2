use perfscope::{PrometheusCollector, scope};
use perfscope_tests::{Child, touch, warm_up};
use prometheus_client::registry::Registry;

fn registry(collector: PrometheusCollector) -> Registry {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(collector));
    registry
}

fn scrape(registry: &Registry) -> String {
    let mut body = String::new();
    prometheus_client::encoding::text::encode(&mut body, registry).unwrap();
    body
}

fn work(name: &str, pages: usize) {
    scope!(name);
    touch(pages);
}

#[test]
fn a_scrape_has_totals_and_histograms_and_resets_nothing() {
    warm_up();
    [1, 3, 4, 20]
        .into_iter()
        .for_each(|pages| work("scraped", pages));
    let registry = registry(PrometheusCollector::new().histogram("faults"));
    let report = perfscope::report();
    let region = report.region("scraped").unwrap();
    let faults = format!(
        r#"region="scraped",event="{}""#,
        region.reading("faults").name()
    );
    let seconds = region.wall().as_nanos() as f64 / 1e9;
    let expected = [
        (r#"perfscope_calls_total{region="scraped"}"#.to_owned(), 4.0),
        (
            r#"perfscope_seconds_total{region="scraped",event="wall"}"#.to_owned(),
            seconds,
        ),
        (
            r#"perfscope_call_seconds_count{region="scraped",event="wall"}"#.to_owned(),
            4.0,
        ),
        (format!("perfscope_events_total{{{faults}}}"), 28.0),
        (format!("perfscope_call_events_sum{{{faults}}}"), 28.0),
        (
            format!(r#"perfscope_call_events_bucket{{le="3.0",{faults}}}"#),
            2.0,
        ),
        (
            format!(r#"perfscope_call_events_bucket{{le="10.0",{faults}}}"#),
            3.0,
        ),
    ];
    for body in [scrape(&registry), scrape(&registry)] {
        for (series, value) in &expected {
            let found = body.lines().find_map(|line| line.strip_prefix(series));
            assert_eq!(
                found.map(|text| text.trim().parse()),
                Some(Ok(*value)),
                "{series}"
            );
        }
    }
}

#[test]
fn series_are_capped_and_those_served_stay() {
    Child::of(|| {
        let registry = registry(PrometheusCollector::new().max_series(100));
        let series = || {
            let body = scrape(&registry);
            let lines = body.lines().filter(|line| line.contains("region=\""));
            Vec::from_iter(lines.map(|line| line.rsplit_once(' ').unwrap().0.to_owned()))
        };
        work("first", 1);
        let before = series();
        (0..500).for_each(|id| work(&format!("user {id}"), 5));
        let after = series();
        assert_eq!(after.len(), 100);
        assert!(!before.is_empty() && before.iter().all(|series| after.contains(series)));

        let whole = after
            .iter()
            .filter(|series| series.contains("call_seconds_count"))
            .count();
        let body = scrape(&registry);
        let gauge = body
            .lines()
            .find_map(|line| line.strip_prefix("perfscope_regions_left_out "));
        assert!((501 - whole..=502 - whole).contains(&gauge.unwrap().parse().unwrap()));
    })
    .run(&[]);
}

mod tools {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::{SocketAddr, TcpListener, TcpStream};
    use std::path::Path;
    use std::process::{Command, Stdio};
    use std::time::{Duration, Instant};
    use std::{env, fs, thread};

    use perfscope::Report;
    use serde_json::{Value, json};

    use super::*;
    use crate::HOSTILE;

    fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
        let deadline = Instant::now() + Duration::from_secs(90);
        loop {
            if let Some(found) = find() {
                return found;
            }
            assert!(Instant::now() < deadline, "no {what}");
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// Works, and serves its metrics until `folder` is gone.
    fn be_a_member_of_the_fleet(folder: &Path, number: usize) {
        warm_up();
        (0..100 * number).for_each(|call| work("fleet", 1 + call % 7));
        HOSTILE.into_iter().for_each(|name| work(name, 1));
        perfscope::report()
            .save(folder.join(format!("{number}.json")))
            .unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let registry = registry(PrometheusCollector::new());
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                BufReader::new(&client)
                    .lines()
                    .map_while(Result::ok)
                    .find(String::is_empty);
                let (kind, body) = (
                    "application/openmetrics-text; version=1.0.0",
                    scrape(&registry),
                );
                let _ = write!(
                    client,
                    "HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n{body}"
                );
            }
        });
        fs::write(
            folder.join(format!("{number}.address")),
            address.to_string(),
        )
        .unwrap();
        wait_for("end of the test", || (!folder.exists()).then_some(()));
    }

    struct Server(std::process::Child, SocketAddr);

    impl Server {
        fn start(folder: &Path, targets: [SocketAddr; 2]) -> Self {
            let job = json!({"job_name": "fleet", "scrape_interval": "1s", "static_configs": [{"targets": targets}]});
            fs::write(
                folder.join("config.yml"),
                json!({"scrape_configs": [job]}).to_string(),
            )
            .unwrap();
            let address = TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap();
            let server = Command::new("prometheus")
                .args(["--config.file=config.yml", "--storage.tsdb.path=data"])
                .arg(format!("--web.listen-address={address}"))
                .current_dir(folder)
                .stderr(Stdio::null())
                .spawn();
            Self(server.expect("prometheus is installed"), address)
        }

        fn get(&self, path: &str) -> Option<Value> {
            let (mut server, mut answer) = (TcpStream::connect(self.1).ok()?, String::new());
            write!(server, "GET /api/v1/{path} HTTP/1.0\r\n\r\n").ok()?;
            server.read_to_string(&mut answer).ok()?;
            Some(answer.split_once("\r\n\r\n")?.1.parse::<Value>().ok()?["data"].take())
        }

        fn query(&self, promql: &str) -> Option<f64> {
            let query: String = promql.bytes().map(|byte| format!("%{byte:02x}")).collect();
            self.get(&format!("query?query={query}"))?["result"][0]["value"][1]
                .as_str()?
                .parse()
                .ok()
        }
    }

    impl Drop for Server {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }

    #[test]
    #[ignore = "needs prometheus"]
    fn a_sum_over_two_processes_equals_their_reports() {
        let child = Child::of(|| {
            let [folder, number] =
                ["FLEET_FOLDER", "FLEET_MEMBER"].map(|name| env::var(name).unwrap());
            be_a_member_of_the_fleet(folder.as_ref(), number.parse().unwrap());
        });
        thread::scope(|threads| {
            let folder = tempfile::tempdir().unwrap();
            let file = |name: String| folder.path().join(name);
            let targets = ["1", "2"].map(|number| {
                let (child, path) = (&child, folder.path().to_str().unwrap().to_owned());
                threads
                    .spawn(move || child.run(&[("FLEET_FOLDER", &path), ("FLEET_MEMBER", number)]));
                wait_for("address", || {
                    fs::read_to_string(file(format!("{number}.address")))
                        .ok()?
                        .parse()
                        .ok()
                })
            });
            let server = Server::start(folder.path(), targets);
            wait_for("scrape of both", || {
                server.query("sum(up)").filter(|&up| up == 2.0)
            });

            let reports =
                [1, 2].map(|number| Report::load(file(format!("{number}.json"))).unwrap());
            let merged = Report::merge(reports).unwrap();
            let fleet = merged.region("fleet").unwrap();
            let sum = |metric: &str, labels: &str| {
                server
                    .query(&format!(r#"sum({metric}{{region="fleet",{labels}}})"#))
                    .unwrap()
            };
            assert_eq!(sum("perfscope_calls_total", ""), 300.0);
            assert_eq!(
                sum("perfscope_events_total", r#"event=~"page-faults.*""#),
                fleet.total("page-faults").unwrap() as f64
            );
            let seconds = sum("perfscope_seconds_total", r#"event="wall""#);
            assert_eq!((seconds * 1e9).round() as u128, fleet.wall().as_nanos());
            let quick = fleet
                .distribution("wall")
                .into_iter()
                .filter(|&(wall, _)| wall <= 10_000);
            let quick: u64 = quick.map(|(_, calls)| calls).sum();
            assert_eq!(
                sum("perfscope_call_seconds_bucket", r#"le=~"0.00001|1e-0?5""#),
                quick as f64
            );

            let names = server.get("label/region/values").unwrap();
            assert!(
                HOSTILE
                    .iter()
                    .all(|&name| names.as_array().unwrap().contains(&name.into())),
                "{names}"
            );
        });
    }
}
