//! The pre-commit hook under the real pre-commit, and the steps of the GitHub Action.

use std::ffi::OsString;

use super::*;

/// A program that will find this build of podsane on its PATH.
fn with_podsane(program: impl AsRef<Path>, folder: &Path) -> Command {
    let binary = OsString::from(command().get_program());
    let path = std::env::var_os("PATH").unwrap();
    let folders = Path::new(&binary)
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(std::env::split_paths(&path));
    let mut command = Command::new(program.as_ref());
    command
        .current_dir(folder)
        .env("PATH", std::env::join_paths(folders).unwrap())
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Its Service targets the port of the value `port`. The default is right.
fn write_chart(folder: &Path) {
    write(
        folder,
        "chart/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 1.0.0",
    );
    write(
        folder,
        "chart/templates/deployment.yaml",
        base("deployment.yaml"),
    );
    write(
        folder,
        "chart/templates/service.yaml",
        broken_service().replace("htp", r#"{{ .Values.port | default "http" }}"#),
    );
}

fn commit_all(folder: &Path) -> String {
    let git = |args: &[&str]| {
        succeed(
            Command::new("git")
                .current_dir(folder)
                .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
                .args(args),
        )
    };
    git(&["init"]);
    git(&["add", "."]);
    git(&["commit", "--no-gpg-sign", "--message=test"]);
    git(&["rev-parse", "HEAD"]).trim().to_owned()
}

#[test]
fn the_hook_runs_under_pre_commit() {
    let Some(pre_commit) = program("pre-commit") else {
        return;
    };
    let hooks = tempdir().unwrap();
    let home = tempdir().unwrap();
    let project = manifests_with(&base("service.yaml"));
    fs::copy(
        repository().join(".pre-commit-hooks.yaml"),
        hooks.path().join(".pre-commit-hooks.yaml"),
    )
    .unwrap();
    let listed = json!([{"id": "podsane"}, {"id": "podsane-render", "args": ["--exclude=/deployment.yaml", "--helm-arg=--set=port=htp"]}]);
    let config = json!({"repos": [{"repo": hooks.path(), "rev": commit_all(hooks.path()), "hooks": listed}]});
    write(
        project.path(),
        ".pre-commit-config.yaml",
        config.to_string(),
    );
    commit_all(project.path());
    let hook = |id| {
        let mut command = with_podsane(&pre_commit, project.path());
        Run::of(
            command.env("PRE_COMMIT_HOME", home.path()).args([
                "run",
                id,
                "--files",
                "deployment.yaml",
            ]),
            b"",
        )
    };
    assert!(
        hook("podsane").stdout.contains("Passed"),
        "{:#?}",
        hook("podsane")
    );

    // The Service at fault is not among the changed files.
    write(
        project.path(),
        "deployment.yaml",
        base("deployment.yaml").replace("name: http", "name: web"),
    );
    let run = hook("podsane");
    assert!(
        run.exit == 1 && run.stdout.contains("error[target-port-missing]"),
        "{run:#?}"
    );
    assert_eq!(
        hook("podsane-render").exit,
        0,
        "it leaves the Deployment out"
    );

    if program("helm").is_some() {
        write_chart(project.path());
        let run = hook("podsane-render");
        assert!(
            run.exit == 1 && run.stdout.contains("chart/templates/service.yaml"),
            "{run:#?}"
        );
    }
}

#[test]
fn the_action_annotates_writes_sarif_and_fails() {
    let action: Value =
        serde_saphyr::from_str(&fs::read_to_string(repository().join("action.yml")).unwrap())
            .unwrap();
    let step = action["runs"]["steps"].as_array().unwrap().last().unwrap();
    let folder = tempdir().unwrap();
    write(
        folder.path(),
        "-my $(app)/deployment.yaml",
        base("deployment.yaml"),
    );
    write(folder.path(), "services/web.yaml", broken_service());
    let run_action = |inputs: Value| {
        let mut bash = with_podsane("bash", folder.path());
        for (variable, expression) in step["env"].as_object().unwrap() {
            let input = expression
                .as_str()
                .unwrap()
                .trim_start_matches("${{ inputs.")
                .trim_end_matches(" }}");
            bash.env(
                variable,
                inputs[input]
                    .as_str()
                    .or(action["inputs"][input]["default"].as_str())
                    .unwrap(),
            );
        }
        bash.env("RUNNER_TEMP", folder.path());
        Run::of(
            bash.env("GITHUB_ACTION_PATH", repository())
                .args(["-ec", step["run"].as_str().unwrap()]),
            b"",
        )
    };

    let run = run_action(json!({"paths": "-my $(app)\nservices\n", "sarif": "out.sarif"}));
    assert!(
        run.exit == 1
            && run
                .stdout
                .starts_with("::error file=services/web.yaml,line=10,title=target-port-missing::"),
        "{run:#?}"
    );
    assert!(
        fs::read_to_string(folder.path().join("out.sarif"))
            .unwrap()
            .contains(r#""ruleId": "target-port-missing""#)
    );
    assert_eq!(run_action(json!({})).exit, 1);
    assert_eq!(run_action(json!({"fail-on": "never"})).exit, 0);
    assert_eq!(
        run_action(json!({"baseline": fixture("stored/baseline-1.json")})).exit,
        0
    );
    assert_eq!(run_action(json!({"paths": "absent"})).exit, 2);
    assert_eq!(
        run_action(json!({"exclude": "*.sarif\n/services\n"})).exit,
        0
    );
    run_action(json!({"render": "yes"})).assert_refused(&["true or false"]);

    if program("helm").is_some() {
        write_chart(folder.path());
        let mut inputs = json!({"paths": "chart", "render": "true"});
        assert_eq!(run_action(inputs.clone()).exit, 0);
        inputs["helm-args"] = "--set\nport=htp\n".into();
        assert_eq!(run_action(inputs).exit, 1);
    }

    let dump = fs::read(fixture("control-plane/1.23.6-evicted-ip-reuse.json")).unwrap();
    write(folder.path(), "-my $(app)/testdata/dump.json", dump);
    let mut inputs = json!({"paths": "-my $(app)"});
    assert_eq!(run_action(inputs.clone()).exit, 0);
    inputs["manifests-only"] = "false".into();
    assert_eq!(run_action(inputs).exit, 1);
}
