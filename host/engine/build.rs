//! Builds the policy crates for WASM, so that `cargo` is the only tool needed and no `.wasm` is committed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};

const TARGET: &str = "wasm32-unknown-unknown";

/// Every review starts from fresh memory, so the less there is to reset, the faster it is.
const STACK_BYTES: u32 = 256 * 1024;

fn main() {
    if let Err(error) = build_policies() {
        println!("cargo::error={error:#}");
    }
}

fn build_policies() -> Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let workspace = package
        .ancestors()
        .nth(2)
        .context("the package is not in its workspace")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for source in ["rules/src", "rules/Cargo.toml", "component", "kubewarden"] {
        println!(
            "cargo::rerun-if-changed={}",
            workspace.join("policy").join(source).display()
        );
    }
    for source in ["wit", "Cargo.toml", "Cargo.lock"] {
        println!(
            "cargo::rerun-if-changed={}",
            workspace.join(source).display()
        );
    }
    require_target()?;

    let target_dir = policy_target_dir(&out);
    let status = Command::new(env::var("CARGO")?)
        .current_dir(workspace)
        .args([
            "build",
            "--locked",
            "--profile",
            "policy",
            "--target",
            TARGET,
        ])
        .args([
            "--package",
            "podsane-component",
            "--package",
            "podsane-kubewarden",
            "--target-dir",
        ])
        .arg(&target_dir)
        // The outer flags and lint wrapper are meant for the host.
        .env(
            "CARGO_ENCODED_RUSTFLAGS",
            format!("-Clink-arg=-zstack-size={STACK_BYTES}\x1f-Ctarget-feature=+simd128"),
        )
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the policy did not build for {TARGET}");

    let built = target_dir.join(TARGET).join("policy");
    let module = fs::read(built.join("podsane_component.wasm"))?;
    let component = wit_component::ComponentEncoder::default()
        .validate(true)
        .module(&module)?
        .encode()?;
    fs::write(out.join("component.wasm"), component)?;
    fs::copy(
        built.join("podsane_kubewarden.wasm"),
        out.join("kubewarden.wasm"),
    )?;
    Ok(())
}

/// The outer cargo holds the lock on its own folder. One beside it serves every profile and lint run.
fn policy_target_dir(out: &Path) -> PathBuf {
    let outer = out
        .ancestors()
        .find(|folder| folder.ends_with("build"))
        .and_then(|build| build.ancestors().nth(2));
    outer.unwrap_or(out).join("policy-build")
}

fn require_target() -> Result<()> {
    let printed = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    if Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir() {
        return Ok(());
    }
    // `cargo install` ignores rust-toolchain.toml, so name the toolchain that is really in use.
    let toolchain = env::var("RUSTUP_TOOLCHAIN")
        .map(|name| format!(" --toolchain {name}"))
        .unwrap_or_default();
    Err(anyhow!(
        "podsane's policy needs Rust's WASM target. Install it with: rustup target add {TARGET}{toolchain}"
    ))
}
