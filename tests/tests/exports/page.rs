use perfscope::Format;

use crate::{hostile_report, written};

#[test]
fn no_name_ends_the_element_that_holds_it() {
    let page = written(&hostile_report(), Format::Html);
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("<img") && !page.contains("<!--"));
}

#[test]
fn it_names_no_address_and_forbids_all() {
    let page = written(&hostile_report(), Format::Html);
    assert!(!page.contains("://") && page.contains("default-src 'none'"));
}

mod tools {
    use std::process::Command;

    use perfscope::{Page, Report};
    use serde_json::{Value, json};

    use crate::{HOSTILE, hostile_report, made_up};

    /// What the scripts of tests may use.
    const PRELUDE: &str = r#"
        const all = (selector) => [...document.querySelectorAll(selector)];
        const texts = (selector) => all(selector).map((element) => element.textContent);
        const names = () => texts(".rows .row > :first-child");
        const press = (...keys) => keys.forEach((key) =>
            document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true })));
        const type = (value) => Object.assign(all("input")[0], { value }).dispatchEvent(new Event("input"));
    "#;

    /// Opens the page in Chromium, and gives what the body of a function returns there.
    fn evaluate(page: Page, script: &str) -> Value {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut html) = (folder.path().join("page.html"), Vec::new());
        page.write(&mut html).unwrap();
        let run = format!(
            "(() => {{ try {{ {PRELUDE} {script} }} catch (error) {{ return error.stack }} }})()"
        );
        let as_bytes = format!("new TextEncoder().encode(JSON.stringify({run})).join()");
        html.extend(
            format!("<script>document.documentElement.textContent = `[${{{as_bytes}}}]`</script>")
                .bytes(),
        );
        std::fs::write(&path, html).unwrap();

        let output = Command::new("chromium")
            .args([
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-sync",
            ])
            .args([
                "--disable-background-networking",
                "--disable-component-update",
            ])
            .args(perfscope_tests::is_root().then_some("--no-sandbox"))
            .arg(format!(
                "--user-data-dir={}",
                folder.path().join("profile").display()
            ))
            .args([
                "--window-size=1280,800",
                "--dump-dom",
                &format!("file://{}", path.display()),
            ])
            .output()
            .expect("chromium is installed");
        let dom = String::from_utf8(output.stdout).unwrap();
        let list = &dom[dom.find('[').expect("a result")..=dom.rfind(']').unwrap()];
        serde_json::from_slice(&serde_json::from_str::<Vec<u8>>(list).unwrap()).unwrap()
    }

    #[test]
    #[ignore = "needs chromium"]
    fn every_view_works_by_keyboard() {
        let report = Report::from_json(include_str!("version-1.json")).unwrap();
        let script = r##"
            const seen = { first: texts("#selected > *") };
            press("ArrowDown");
            seen.selected = texts("#details h2");
            seen.slowest = texts("#details table:last-of-type .typical td");
            press("ArrowLeft", "ArrowLeft");
            seen.folded = names();
            press("e");
            seen.estimate = texts("#selected > *")[2];
            press("e", "e", "2");
            seen.widths = all(".frame").map((frame) => Math.round(parseFloat(frame.style.width)));
            press("ArrowDown", "ArrowDown", "Enter");
            seen.zoomed = [all("#selected")[0].style.width, ...texts(".caption")];
            press("3");
            seen.threads = names();
            press("4");
            seen.hasCure = document.body.innerText.includes("grant CAP_PERFMON");
            const background = () => getComputedStyle(document.body).backgroundColor;
            const before = background();
            all("#theme")[0].click();
            seen.hasTwoThemes = background() !== before;
            return seen;
        "##;
        let expected = json!({
            "first": ["serve", "3", "1.30µs", "1.10µs", "200ns", "1.00µs", "1.00µs"],
            "selected": ["app::parse"],
            "slowest": ["median", "80ns", "1.50 Joules"],
            "folded": ["serve"],
            "estimate": "~3600",
            "widths": [100, 100, 15],
            "zoomed": ["100%", "app::parse: 200ns in 3 calls, 15.4%"],
            "threads": ["main (41)", "parse", "serve", "worker (42), ended", "serve"],
            "hasCure": true,
            "hasTwoThemes": true,
        });
        assert_eq!(evaluate(Page::new(&report), script), expected);
    }

    #[test]
    #[ignore = "needs chromium"]
    fn names_stay_text() {
        let script = r#"
            const shown = names();
            press("2", "3");
            return [document.title, all("img").length, shown[0], shown[4], names()[0]];
        "#;
        let (name, report) = (HOSTILE[0], hostile_report());
        let expected = json!([name, 0, name, "\\u{1b}[31mred\\u{7}", format!("{name} (7)")]);
        assert_eq!(evaluate(Page::new(&report).title(name), script), expected);
    }

    #[test]
    #[ignore = "needs chromium"]
    fn ten_thousand_regions_sort_and_search_with_few_rows_drawn() {
        let regions = Vec::from_iter((1..=10_000).map(|at| (format!("Step {at}"), [(at, 0)])));
        let regions = Vec::from_iter(regions.iter().map(|(name, calls)| (&**name, &calls[..])));
        let script = r#"
            const seen = [names()[0], names().length < 100];
            press("End");
            seen.push(names().at(-1));
            press("Home");
            all(".head button")[2].click();
            seen.push(names()[0]);
            type(" sTEP 777");
            return [...seen, names().length, names()[0]];
        "#;
        let expected = json!(["Step 10000", true, "Step 1", "Step 1", 11, "Step 777"]);
        assert_eq!(
            evaluate(Page::new(&made_up::report(&regions)), script),
            expected
        );
    }

    #[cfg(feature = "sampling")]
    #[test]
    #[ignore = "needs chromium"]
    fn sampled_and_contention_results_have_views_of_their_own() {
        perfscope_tests::skip_unless!(perfscope_tests::has_perf(), "needs perf_event_open");
        let contention = perfscope::Contention::start().unwrap().stop();
        let sampler = perfscope::Sampler::builder()
            .event("cpu-clock")
            .start()
            .unwrap();
        perfscope_tests::spin(std::time::Duration::from_millis(100));
        let (profile, report) = (sampler.stop(), made_up::report(&[]));
        let script = r#"
            const seen = [texts(".caption")[0].split(" · ")[0], names().length > 0];
            press("2");
            seen.push(all(".frame").length > 2);
            press("5");
            return [...seen, ...texts("pre")];
        "#;
        let expected = json!([
            format!("Samples: {}", profile.samples()),
            true,
            true,
            contention.to_string()
        ]);
        let page = Page::new(&report).profile(&profile).contention(&contention);
        assert_eq!(evaluate(page, script), expected);
    }
}
