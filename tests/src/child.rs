use std::any::type_name_of_val;
use std::process::Command;

const MARKER: &str = "PERFSCOPE_TEST_CHILD";

/// Runs part of a test in a process of its own, by running the test again there.
pub struct Child {
    test: String,
}

/// What a [`Child`] that succeeded left.
pub struct Finished {
    /// Its process id.
    pub id: u32,
    /// All that it wrote to stderr.
    pub stderr: String,
}

impl Child {
    /// In the child this runs `body` and exits, so it must come first in the test.
    pub fn of(body: impl FnOnce()) -> Self {
        let path = type_name_of_val(&body).trim_end_matches("::{{closure}}");
        if std::env::var_os(MARKER).is_some() {
            body();
            std::process::exit(0);
        }
        Self {
            test: path
                .split_once("::")
                .expect("a closure in a test")
                .1
                .to_owned(),
        }
    }

    /// Runs the child with these variables, and checks that it succeeds.
    pub fn run(&self, variables: &[(&str, &str)]) -> Finished {
        let child = Command::new(std::env::current_exe().unwrap())
            .args([&self.test, "--exact", "--include-ignored", "--nocapture"])
            .env(MARKER, "1")
            .envs(variables.iter().copied())
            .stdout(std::process::Stdio::piped())
            .stderr(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        let id = child.id();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(
            output.status.success(),
            "{} with {variables:?}:\n{stderr}",
            output.status
        );
        assert!(
            stdout.contains("running 1 test"),
            "the child did not find {}",
            self.test
        );
        (stderr.lines().filter(|line| line.starts_with("skipped"))).for_each(crate::say);
        Finished { id, stderr }
    }
}

/// Forks, runs `body` in the child, and checks that it ends well within ten seconds.
pub fn in_fork(body: impl FnOnce()) {
    // SAFETY: the child runs `body` and exits; glibc and musl keep their allocators usable there.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: takes no pointer.
        unsafe { libc::alarm(10) };
        let has_failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).is_err();
        // SAFETY: ends the child.
        unsafe { libc::_exit(has_failed.into()) };
    }
    let mut status = 0;
    // SAFETY: writes one integer.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0, "the forked child's wait status");
}
