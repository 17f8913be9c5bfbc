//! As much of WASI preview 1 as a language runtime needs to start: clocks, randomness, and stdio that goes
//! nowhere. `wasmtime-wasi` would bring in files and sockets, and a sleep that no deadline can interrupt.

use std::fmt;
use std::time::SystemTime;

use wasmtime::{ExternType, Linker, Module, Val, format_err};

use super::state::{Call, WapcState, memory};

pub const MODULE: &str = "wasi_snapshot_preview1";

const SUCCESS: u32 = 0;
const BAD_DESCRIPTOR: u32 = 8;
const NOT_SUPPORTED: u32 = 52;
const LAST_STDIO_DESCRIPTOR: u32 = 2;
const IOVEC_BYTES: u32 = 8;

#[derive(Debug)]
pub struct Exit(pub i32);

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it exited with status {}", self.0)
    }
}

impl std::error::Error for Exit {}

pub fn define_imports(linker: &mut Linker<WapcState>, module: &Module) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    for import in module.imports().filter(|import| import.module() == MODULE) {
        let ExternType::Func(signature) = import.ty() else {
            continue;
        };
        // Runtimes look for pre-opened folders until they meet a bad descriptor.
        let errno = if import.name().starts_with("fd_") {
            BAD_DESCRIPTOR
        } else {
            NOT_SUPPORTED
        };
        linker.func_new(MODULE, import.name(), signature, move |_, _, results| {
            results.fill(Val::I32(errno.cast_signed()));
            Ok(())
        })?;
    }

    for list in ["args", "environ"] {
        linker.func_wrap(MODULE, &format!("{list}_get"), |_: u32, _: u32| SUCCESS)?;
        linker.func_wrap(
            MODULE,
            &format!("{list}_sizes_get"),
            |mut call: Call, count: u32, bytes: u32| {
                answer(&mut call, count, &[0; 4])?;
                answer(&mut call, bytes, &[0; 4])
            },
        )?;
    }
    linker.func_wrap(
        MODULE,
        "clock_res_get",
        |mut call: Call, _clock: u32, at: u32| answer(&mut call, at, &1u64.to_le_bytes()),
    )?;
    linker.func_wrap(
        MODULE,
        "clock_time_get",
        |mut call: Call, _clock: u32, _precision: u64, at: u32| {
            let nanoseconds = u64::try_from(SystemTime::UNIX_EPOCH.elapsed()?.as_nanos())?;
            answer(&mut call, at, &nanoseconds.to_le_bytes())
        },
    )?;
    linker.func_wrap(
        MODULE,
        "random_get",
        |mut call: Call, at: u32, length: u32| {
            getrandom::fill(memory(&mut call)?.0.bytes_mut(at, length)?)
                .map_err(|error| format_err!("{error}"))?;
            Ok(SUCCESS)
        },
    )?;
    linker.func_wrap(MODULE, "fd_write", discard)?;
    linker.func_wrap(
        MODULE,
        "fd_read",
        |mut call: Call, descriptor: u32, _: u32, _: u32, read: u32| {
            if descriptor == 0 {
                answer(&mut call, read, &[0; 4])
            } else {
                Ok(BAD_DESCRIPTOR)
            }
        },
    )?;
    linker.func_wrap(
        MODULE,
        "fd_fdstat_get",
        |mut call: Call, descriptor: u32, at: u32| {
            if descriptor <= LAST_STDIO_DESCRIPTOR {
                answer(&mut call, at, &[0; 24])
            } else {
                Ok(BAD_DESCRIPTOR)
            }
        },
    )?;
    linker.func_wrap(MODULE, "sched_yield", || SUCCESS)?;
    linker.func_wrap(MODULE, "proc_exit", |status: i32| -> wasmtime::Result<()> {
        Err(Exit(status).into())
    })?;
    Ok(())
}

fn answer(call: &mut Call, at: u32, bytes: &[u8]) -> wasmtime::Result<u32> {
    memory(call)?.0.write(at, bytes)?;
    Ok(SUCCESS)
}

/// Claims to have written everything, since a guest retries a short write.
fn discard(
    mut call: Call,
    descriptor: u32,
    iovecs: u32,
    count: u32,
    written: u32,
) -> wasmtime::Result<u32> {
    if descriptor > LAST_STDIO_DESCRIPTOR {
        return Ok(BAD_DESCRIPTOR);
    }
    let (memory, _) = memory(&mut call)?;
    let (words, _) = memory
        .bytes(iovecs, count.saturating_mul(IOVEC_BYTES))?
        .as_chunks();
    let total = words.iter().skip(1).step_by(2).fold(0u32, |total, length| {
        total.saturating_add(u32::from_le_bytes(*length))
    });
    answer(&mut call, written, &total.to_le_bytes())
}
