//! What the imports of a waPC guest reach during one call: the bytes that are exchanged, and its memory.

use wasmtime::{Caller, Extern, format_err};

use super::host_calls::HostCalls;
use crate::sandbox::{Meter, Metered};

pub type Call<'a> = Caller<'a, WapcState>;

pub struct WapcState {
    pub meter: Meter,
    pub exchange: Exchange,
}

#[derive(Default)]
pub struct Exchange {
    pub operation: &'static str,
    pub payload: Vec<u8>,
    pub guest_response: Vec<u8>,
    pub guest_error: Vec<u8>,
    pub host_response: Vec<u8>,
    pub host_error: Vec<u8>,
    pub host_calls: HostCalls,
}

impl Metered for WapcState {
    fn meter(&mut self) -> &mut Meter {
        &mut self.meter
    }
}

/// A guest's memory, with every pointer checked.
pub struct Memory<'a>(&'a mut [u8]);

pub fn memory<'a>(call: &'a mut Call) -> wasmtime::Result<(Memory<'a>, &'a mut WapcState)> {
    let memory = call.get_export("memory").and_then(Extern::into_memory);
    let (bytes, state) = memory
        .ok_or_else(|| format_err!("it exports no memory"))?
        .data_and_store_mut(call);
    Ok((Memory(bytes), state))
}

impl Memory<'_> {
    pub fn bytes(&self, at: u32, length: u32) -> wasmtime::Result<&[u8]> {
        self.0
            .get(at as usize..)
            .and_then(|rest| rest.get(..length as usize))
            .ok_or_else(bad_pointer)
    }

    pub fn bytes_mut(&mut self, at: u32, length: u32) -> wasmtime::Result<&mut [u8]> {
        self.0
            .get_mut(at as usize..)
            .and_then(|rest| rest.get_mut(..length as usize))
            .ok_or_else(bad_pointer)
    }

    pub fn write(&mut self, at: u32, bytes: &[u8]) -> wasmtime::Result<()> {
        self.bytes_mut(at, u32::try_from(bytes.len())?)?
            .copy_from_slice(bytes);
        Ok(())
    }
}

fn bad_pointer() -> wasmtime::Error {
    format_err!("it passed a pointer outside its memory")
}
