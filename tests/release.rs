//! The files of a release, and how the Action and the GitLab job install from them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::{TempDir, tempdir};

use crate::ci::succeed;
use crate::harness::{Run, command, program, repository, write};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// It notes that it was asked to build, which would take minutes, and installs this build of podsane.
const CARGO: &str = r#"touch "$WORK/built"
while [ $# -gt 0 ]; do [ "$1" = --root ] && mkdir -p "$2/bin" && cp "$WORK/release/podsane" "$2/bin"; shift; done; true"#;

/// A job's machine, with stand-ins for cargo and rustup and no podsane on its PATH.
struct Runner(TempDir);

impl Runner {
    fn new() -> Self {
        let folder = tempdir().unwrap();
        let podsane = format!(r#"exec "{}" "$@""#, command().get_program().display());
        for (name, script) in [
            ("bin/cargo", CARGO),
            ("bin/rustup", ""),
            ("release/podsane", &podsane),
        ] {
            let path = write(folder.path(), name, format!("#!/bin/sh\n{script}\n"));
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        for name in ["deployment.yaml", "service.yaml"] {
            let manifest = read(&format!("examples/manifests/{name}"));
            write(folder.path(), &format!("job/deploy/{name}"), manifest);
        }
        Self(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn bash(&self, script: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script])
            .current_dir(self.path("job"))
            .env_clear();
        bash.env(
            "PATH",
            format!("{}:/usr/bin:/bin", self.path("bin").display()),
        );
        bash.env("WORK", self.0.path())
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        bash
    }

    fn has_built(&self) -> bool {
        self.path("built").exists()
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// What `release.sh` makes, by name. The archive's binary starts this build of podsane.
static ARCHIVE: LazyLock<BTreeMap<String, Vec<u8>>> = LazyLock::new(|| {
    let runner = Runner::new();
    let path = format!(
        "{}:{}",
        runner.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let mut release = Command::new(repository().join("deploy/release.sh"));
    release
        .env("PATH", path)
        .env("WORK", runner.path(""))
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    succeed(
        release
            .env("CARGO_TARGET_DIR", runner.path(""))
            .env("DIST", runner.path("dist")),
    );
    let files = fs::read_dir(runner.path("dist"))
        .unwrap()
        .map(Result::unwrap);
    files
        .map(|file| {
            (
                file.file_name().into_string().unwrap(),
                fs::read(file.path()).unwrap(),
            )
        })
        .collect()
});

#[derive(Clone, Copy, Debug, PartialEq)]
enum Release {
    Sound,
    Absent,
    Altered,
    WithoutChecksum,
    Forbidden,
}

impl Release {
    const BROKEN: [Self; 3] = [Self::Altered, Self::WithoutChecksum, Self::Forbidden];

    /// Serves it on loopback as GitHub does, behind a redirect. Returns the server's URL.
    fn serve(self) -> String {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        thread::spawn(move || {
            for mut stream in socket.incoming().flatten() {
                let head = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty());
                let (status, body) =
                    self.answer(head.collect::<Vec<_>>()[0].split(' ').nth(1).unwrap());
                write!(
                    stream,
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                )
                .ok();
                stream.write_all(&body).ok();
            }
        });
        url
    }

    fn answer(self, path: &str) -> (String, Vec<u8>) {
        if let Some(name) =
            path.strip_prefix(&format!("/team/podsane/releases/download/v{VERSION}/"))
        {
            return (format!("302 Found\r\nLocation: /assets/{name}"), Vec::new());
        }
        let file = path
            .strip_prefix("/assets/")
            .and_then(|name| ARCHIVE.get(name));
        match (self, file, path.ends_with(".sha256")) {
            (Self::Forbidden, ..) => ("403 Forbidden".into(), Vec::new()),
            (Self::Absent, ..) | (Self::WithoutChecksum, _, true) | (_, None, _) => {
                ("404 Not Found".into(), b"Not Found".into())
            }
            // It still unpacks, so only the checksum can tell.
            (Self::Altered, Some(file), false) => ("200 OK".into(), [file, &[0][..]].concat()),
            (_, Some(file), _) => ("200 OK".into(), file.clone()),
        }
    }
}

/// Runs the steps of action.yml as a runner does, with `cache` for GitHub's cache. Returns the last step that ran.
fn run_action(runner: &Runner, release: Release, reference: &str, cache: &Path) -> Run {
    let action: Value = serde_saphyr::from_str(&read("action.yml")).unwrap();
    let mut context = BTreeMap::from([
        (
            "github.action_repository".to_owned(),
            "team/podsane".to_owned(),
        ),
        ("github.action_ref".to_owned(), reference.to_owned()),
    ]);
    for (name, input) in action["inputs"].as_object().unwrap() {
        context.insert(
            format!("inputs.{name}"),
            input["default"].as_str().unwrap().into(),
        );
    }
    let server = release.serve();
    let mut last = None;
    for step in action["runs"]["steps"].as_array().unwrap() {
        let holds = |term: &str| {
            let [name, operator, value] = term.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{term}")
            };
            context
                .get(name)
                .is_some_and(|known| known == value.trim_matches('\''))
                == (operator == "==")
        };
        if step["if"]
            .as_str()
            .is_some_and(|condition| !condition.split(" && ").all(holds))
        {
            continue;
        }
        let mut bash = runner.bash(match step["uses"].as_str().and_then(|name| name.split('@').next()) {
            Some("actions/cache/restore") => {
                r#"if cp -R "$CACHE/podsane" "$RUNNER_TEMP"; then echo cache-hit=true >>"$GITHUB_OUTPUT"; fi"#
            }
            Some("actions/cache/save") => r#"cp -R "$RUNNER_TEMP/podsane" "$CACHE""#,
            _ => step["run"].as_str().unwrap(),
        });
        for (variable, expression) in step["env"].as_object().into_iter().flatten() {
            bash.env(
                variable,
                &context[expression
                    .as_str()
                    .unwrap()
                    .trim_matches(['$', '{', '}', ' '])],
            );
        }
        let outputs = write(&runner.path(""), "outputs", "");
        bash.env("GITHUB_OUTPUT", &outputs)
            .env("GITHUB_ACTION_PATH", repository())
            .env("GITHUB_SERVER_URL", &server);
        if last
            .insert(Run::of(
                bash.env("RUNNER_TEMP", runner.path("")).env("CACHE", cache),
                b"",
            ))
            .exit
            != 0
        {
            break;
        }
        let id = step["id"].as_str().unwrap_or_default();
        context.insert(format!("steps.{id}.outcome"), "success".into());
        for (name, value) in fs::read_to_string(outputs)
            .unwrap()
            .lines()
            .filter_map(|line| line.split_once('='))
        {
            context.insert(format!("steps.{id}.outputs.{name}"), value.into());
        }
    }
    last.unwrap()
}

#[test]
fn the_action_takes_a_release_and_refuses_a_broken_one() {
    if program("curl").is_none() {
        return;
    }
    let run_with = |release| {
        let runner = Runner::new();
        let run = run_action(
            &runner,
            release,
            &format!("v{VERSION}"),
            tempdir().unwrap().path(),
        );
        assert!(!runner.has_built(), "{release:?}");
        run
    };
    let run = run_with(Release::Sound);
    assert!(
        run.exit == 1 && run.stdout.contains("title=target-port-missing"),
        "{run:#?}"
    );
    for (release, words) in
        Release::BROKEN
            .into_iter()
            .zip(["does not match", "the checksum", "status 403"])
    {
        run_with(release).assert_refused(&[words]);
    }
}

#[test]
fn without_a_release_the_action_builds_once_although_a_finding_fails_the_job() {
    if program("curl").is_none() {
        return;
    }
    let cache = tempdir().unwrap();
    let built = ["main", "fix/ports", ""].map(|reference| {
        let runner = Runner::new();
        let run = run_action(&runner, Release::Absent, reference, cache.path());
        assert!(
            run.exit == 1 && run.stdout.contains("title=target-port-missing"),
            "{run:#?}"
        );
        runner.has_built()
    });
    assert_eq!(built, [true, false, false]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_gitlab_job_of_the_docs_builds_only_where_there_is_no_release() {
    if program("curl").is_none() {
        return;
    }
    let snippet = crate::harness::documented_yaml("docs/ci.md", "codequality:");
    let job = &serde_saphyr::from_str::<Value>(&snippet).unwrap()["podsane"];
    let lines = ["before_script", "script"]
        .iter()
        .flat_map(|part| job[part].as_array().unwrap());
    let script = lines
        .map(|line| line.as_str().unwrap())
        .collect::<Vec<_>>()
        .join("\n");
    let run_job = |runner: &Runner, release: Release| {
        let mut bash = runner.bash(&script);
        let server = release.serve();
        for (name, value) in job["variables"].as_object().unwrap() {
            bash.env(
                name,
                value
                    .as_str()
                    .unwrap()
                    .replace("https://github.com/OWNER", &format!("{server}/team")),
            );
        }
        let report = runner
            .path("job")
            .join(job["artifacts"]["reports"]["codequality"].as_str().unwrap());
        fs::remove_file(&report).ok();
        let run = Run::of(&mut bash, b"");
        assert_ne!(run.exit, 0, "{release:?}: {run:#?}");
        fs::read_to_string(report).is_ok_and(|report| report.contains("target-port-missing"))
    };
    for release in [Release::Sound, Release::Absent] {
        let runner = Runner::new();
        assert_eq!(
            (run_job(&runner, release), runner.has_built()),
            (true, release == Release::Absent)
        );
        assert!(
            run_job(&runner, Release::Forbidden),
            "the cache serves the next job"
        );
    }
    for release in Release::BROKEN {
        let runner = Runner::new();
        assert_eq!(
            (run_job(&runner, release), runner.has_built()),
            (false, false),
            "{release:?}"
        );
        assert!(
            run_job(&runner, Release::Sound),
            "{release:?} left nothing in the cache"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_parts_of_a_release_name_each_other() {
    let Some(helm) = program("helm") else { return };
    let folder = tempdir().unwrap();
    let dist = folder.path();
    ARCHIVE
        .iter()
        .for_each(|(name, content)| drop(write(dist, name, content)));
    let mut package = Command::new(repository().join("deploy/package.sh"));
    succeed(package.arg(dist).args([
        VERSION,
        "registry.test/team",
        "https://git.test/team/podsane",
    ]));
    let text = |name: &str| fs::read_to_string(dist.join(name)).unwrap();

    let rendered = succeed(
        Command::new(helm)
            .arg("template")
            .arg(dist.join(format!("podsane-{VERSION}.tgz"))),
    );
    assert!(
        rendered.contains(&format!("image: \"registry.test/team/podsane:{VERSION}\"")),
        "{rendered}"
    );
    let module = format!("module: registry://registry.test/team/policies/podsane:v{VERSION}\n");
    assert!(text("kubewarden-policy.yaml").contains(&module));
    assert!(
        fs::read(dist.join("podsane-kubewarden.wasm"))
            .unwrap()
            .starts_with(b"\0asm")
    );

    let archive = format!("krew-{}", ARCHIVE.keys().next().unwrap());
    let krew: Value = serde_saphyr::from_str(&text("podsane.yaml")).unwrap();
    let platform = &krew["spec"]["platforms"][0];
    assert_eq!(
        platform["uri"],
        format!("https://git.test/team/podsane/releases/download/v{VERSION}/{archive}")
    );
    let archive = fs::read(dist.join(archive)).unwrap();
    assert_eq!(
        platform["sha256"],
        format!("{:x}", Sha256::digest(&archive))
    );
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&archive[..]));
    let members = archive.entries().unwrap().map(|entry| {
        let entry = entry.unwrap();
        assert!(entry.header().entry_type().is_file(), "krew refuses a link");
        entry.path().unwrap().display().to_string()
    });
    assert_eq!(
        members.collect::<Vec<_>>(),
        [platform["bin"].as_str().unwrap(), "LICENSE"]
    );

    let architecture = platform["selector"]["matchLabels"]["arch"]
        .as_str()
        .unwrap();
    let dockerfile = read("deploy/Dockerfile").replace("$TARGETARCH", architecture);
    let copied = dockerfile
        .split_once("COPY --from=build /")
        .unwrap()
        .1
        .split(' ')
        .next()
        .unwrap();
    assert_eq!(
        succeed(Command::new(dist.join("image").join(copied)).arg("--version")),
        format!("podsane {VERSION}\n")
    );
}
