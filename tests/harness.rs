//! Runs the real binary.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;

use serde_json::Value;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn fixture(path: &str) -> PathBuf {
    repository().join("tests/fixtures").join(path)
}

/// The binary, in the repository's root, untouched by the user's own configuration and clusters.
pub fn command() -> Command {
    let isolated = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_podsane"));
        command
            .current_dir(repository())
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.env("KUBECONFIG", "/nonexistent/kubeconfig");
        for name in [
            "PODSANE_POLICIES",
            "KUBERNETES_SERVICE_HOST",
            "CLICOLOR_FORCE",
            "NO_COLOR",
            "COLUMNS",
        ] {
            command.env_remove(name);
        }
        command
    };
    // Else the first tests would all compile the policy at once.
    static COMPILED: Once = Once::new();
    COMPILED.call_once(|| drop(isolated().arg("rules").output()));
    isolated()
}

pub fn podsane(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    Run::of(command().args(args), b"")
}

/// `podsane check --format json`, with further arguments.
pub fn check(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    check_stdin(args, b"")
}

pub fn check_stdin(args: impl IntoIterator<Item = impl AsRef<OsStr>>, stdin: &[u8]) -> Run {
    Run::of(
        command().args(["check", "--format", "json"]).args(args),
        stdin,
    )
}

#[derive(Debug)]
pub struct Run {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A refusal may close the pipe early.
            scope.spawn(move || drop(pipe.write_all(stdin)));
            child.wait_with_output().unwrap()
        });
        Self {
            exit: output.status.code().expect("ended by a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The findings at warning or above, each as "rule Kind namespace/name".
    pub fn findings(&self) -> BTreeSet<String> {
        let label = |finding: &Value| {
            let text = |pointer| {
                finding
                    .pointer(pointer)
                    .and_then(Value::as_str)
                    .unwrap_or_default()
            };
            format!(
                "{} {} {}/{}",
                text("/rule"),
                text("/object/kind"),
                text("/object/namespace"),
                text("/object/name")
            )
        };
        self.json()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|f| f["severity"] != "info")
            .map(label)
            .collect()
    }

    /// The rule's entry in the JSON report.
    pub fn rule(&self, name: &str) -> Value {
        self.json()["rules"]
            .as_array()
            .unwrap()
            .iter()
            .find(|rule| rule["rule"] == name)
            .unwrap()
            .clone()
    }

    /// Exit status 2, with each of the words on stderr.
    #[track_caller]
    pub fn assert_refused(&self, words: &[&str]) {
        assert!(
            self.exit == 2 && words.iter().all(|word| self.stderr.contains(word)),
            "want {words:?}: {self:#?}"
        );
    }
}

pub fn set<const N: usize>(labels: [&str; N]) -> BTreeSet<String> {
    labels.into_iter().map(String::from).collect()
}

/// Writes the file, and the folders above it.
pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path
}

/// A program that a test needs and a developer may lack. Without it the test is left out, and says so past
/// the runner's capture. `.ci/run` sets PODSANE_TEST_REQUIRE to the programs that must not be missing.
pub fn program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path)
        .map(|folder| folder.join(name))
        .find(|program| program.is_file());
    found.or_else(|| left_out(name))
}

/// Reports that the running test lacks this prerequisite.
pub fn left_out<T>(prerequisite: &str) -> Option<T> {
    let required = std::env::var("PODSANE_TEST_REQUIRE").unwrap_or_default();
    assert!(
        !required.split(',').any(|name| name == prerequisite),
        "{prerequisite} is required and missing"
    );
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr()
        .write_all(format!("LEFT OUT {test}: it needs {prerequisite}\n").as_bytes())
        .unwrap();
    None
}

/// The block of YAML on a page of the docs that holds this text.
pub fn documented_yaml(page: &str, text: &str) -> String {
    let page = std::fs::read_to_string(repository().join(page)).unwrap();
    let mut blocks = page
        .split("```yaml\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    blocks
        .find(|block| block.contains(text))
        .unwrap()
        .to_owned()
}
