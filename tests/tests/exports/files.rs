use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;

use perfscope::{ErrorKind, Format, Report, scope};
use perfscope_tests::Child;
use tempfile::NamedTempFile;

use crate::{made_up, written};

#[test]
fn the_ending_picks_the_format() {
    let (folder, report) = (
        tempfile::tempdir().unwrap(),
        made_up::report(&[("a", &[(1, 1)])]),
    );
    let cases = [
        ("r.JSON", Format::Json),
        ("r.json.1234", Format::Json),
        ("v1.2.html", Format::Html),
        ("r.csv", Format::Csv),
        ("r.md", Format::Markdown),
        ("r.txt", Format::Text),
        ("report", Format::Text),
    ];
    for (name, format) in cases {
        let path = folder.path().join(name);
        report.save(&path).unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), written(&report, format));
    }
    let error = report.save(folder.path().join("r.xlsx")).unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("use json, html, csv, md or txt"),
        "{error}"
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), cases.len());
}

#[test]
fn a_bad_path_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("missing/r.json");
    for error in [
        perfscope::report().save(&path).unwrap_err(),
        Report::load(&path).unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Io);
        assert!(
            error.to_string().contains("missing/r.json: No such file"),
            "{error}"
        );
    }
}

#[test]
fn a_write_that_fails_halfway_leaves_the_old_file() {
    Child::of(|| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("r.html");
        fs::write(&path, "old").unwrap();
        let limit = libc::rlimit {
            rlim_cur: 1000,
            rlim_max: 1000,
        };
        // SAFETY: these read only `limit`. The limit stands in for a full disk, which sends no signal.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
        }
        let error = perfscope::report().save(&path).unwrap_err();
        assert!(
            error.to_string().contains("r.html: File too large"),
            "{error}"
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    })
    .run(&[]);
}

#[test]
fn the_report_at_exit_follows_the_ending_and_survives_a_wrong_one() {
    let child = Child::of(|| {
        scope!("until exit");
    });
    let folder = tempfile::tempdir().unwrap();
    let run = |name| child.run(&[("PERFSCOPE_OUT", folder.path().join(name).to_str().unwrap())]);

    let id = run("r-%p.json").id;
    let report = Report::load(folder.path().join(format!("r-{id}.json"))).unwrap();
    assert_eq!(report.region("until exit").unwrap().calls(), 1);

    assert!(run("r.jsno").stderr.contains("written as text"));
    assert!(
        fs::read_to_string(folder.path().join("r.jsno"))
            .unwrap()
            .contains("until exit")
    );
}

#[test]
fn a_log_that_the_process_was_handed_is_added_to() {
    Child::of(|| {
        let report = made_up::report(&[("a", &[(1, 1)])]);
        let (mut log, mut other) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        // SAFETY: both descriptors are open, and this process has no further use for its stdout.
        unsafe { libc::dup2(log.as_raw_fd(), libc::STDOUT_FILENO) };
        write!(log, "before ")
            .and_then(|()| write!(other, "before "))
            .unwrap();
        report.save("/dev/stdout").unwrap();
        report.save_as(Format::Text, &log).unwrap();
        report
            .save(format!("/dev/fd/{}", other.as_raw_fd()))
            .unwrap();
        write!(log, "after").unwrap();
        assert_eq!(
            fs::read_to_string(log).unwrap(),
            format!("before {report}{report}after")
        );
        assert_eq!(
            fs::read_to_string(other).unwrap(),
            format!("before {report}")
        );
    })
    .run(&[]);
}

#[test]
fn anothers_draft_a_link_and_an_odd_folder_lose_no_report() {
    let child = Child::of(|| {
        std::env::set_current_dir(std::env::var_os("FOLDER").unwrap()).unwrap();
        fs::write(format!(".perfscope-{}-0.tmp", std::process::id()), "").unwrap();
        std::os::unix::fs::symlink("real.json", "latest.json").unwrap();
        perfscope::report_at_exit("latest.json");
        (0..2).for_each(|_| {
            perfscope::report()
                .save("/proc/self/cwd/twice.json")
                .unwrap()
        });
    });
    let folder = tempfile::TempDir::with_prefix("100%perf").unwrap();
    child.run(&[("FOLDER", folder.path().to_str().unwrap())]);
    for name in ["real.json", "twice.json"] {
        Report::load(folder.path().join(name)).unwrap();
    }
}
