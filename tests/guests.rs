//! Builds the policies in `tests/guests/`, and writes configurations for them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::harness::{repository, write};

const NO_WASI: &str = "wasm32-unknown-unknown";

fn build(package: &str, target: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests");
    let output = Command::new(env!("CARGO"))
        .current_dir(repository().join("tests/guests"))
        .args([
            "build",
            "--locked",
            "--release",
            "--package",
            package,
            "--target",
            target,
            "--target-dir",
        ])
        .arg(&folder)
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    std::fs::read(
        folder
            .join(target)
            .join("release")
            .join(package)
            .with_extension("wasm"),
    )
    .unwrap()
}

fn component(package: &str) -> PathBuf {
    let module = build(package, NO_WASI);
    let component = wit_component::ComponentEncoder::default()
        .module(&module)
        .unwrap()
        .encode()
        .unwrap();
    // In one step, since a runner may give each test its own process.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let file = tempfile::NamedTempFile::new_in(folder).unwrap();
    let path = folder.join(package).with_extension("wasm");
    std::fs::write(&file, component).unwrap();
    file.persist(&path).unwrap();
    path
}

/// It exports every interface. Its settings `{behaviour: loop}` and the like make it misbehave.
pub fn probe_component() -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| component("probe")).clone()
}

/// It only scans, and reports the `findings` of its settings.
pub fn scripted_component() -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| component("scripted")).clone()
}

#[cfg(feature = "kubewarden")]
pub fn sdk_module() -> Vec<u8> {
    static BUILT: OnceLock<Vec<u8>> = OnceLock::new();
    BUILT.get_or_init(|| build("sdk", NO_WASI)).clone()
}

#[cfg(feature = "kubewarden")]
pub fn sdk_module_for_wasi() -> Option<Vec<u8>> {
    const WASI: &str = "wasm32-wasip1";
    let libraries = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", WASI])
        .output()
        .unwrap()
        .stdout;
    let is_installed = Path::new(String::from_utf8_lossy(&libraries).trim()).is_dir();
    if is_installed {
        Some(build("sdk", WASI))
    } else {
        crate::harness::left_out(WASI)
    }
}

/// Appends a section to a module or a component.
pub fn with_section(mut wasm: Vec<u8>, id: u8, content: &[u8]) -> Vec<u8> {
    wasm.push(id);
    let mut size = content.len();
    while size >= 0x80 {
        wasm.push(size as u8 | 0x80);
        size >>= 7;
    }
    wasm.push(size as u8);
    wasm.extend(content);
    wasm
}

/// Writes policies.yaml, of which JSON is a form, and returns the flag that names it.
pub fn policies_flag(folder: &Path, policies: Value) -> String {
    format!(
        "--policies={}",
        write(folder, "policies.yaml", policies.to_string()).display()
    )
}
