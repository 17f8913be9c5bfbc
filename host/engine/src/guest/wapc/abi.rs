//! The waPC protocol, written on wasmtime directly: `wasmtime-provider` hands a guest the host's stdio and
//! panics on a bad pointer.

use std::mem;

use anyhow::{Context, Result, anyhow, bail};
use wasmtime::{InstancePre, Linker, Store};

use super::host_calls::HostCalls;
use super::state::{Call, Exchange, WapcState, memory};
use super::wasi;
use crate::sandbox::{Budget, Sandbox, explain_failure};

const WAPC: &str = "wapc";
const GUEST_CALL: &str = "__guest_call";

pub struct WapcModule {
    pre: InstancePre<WapcState>,
    budget: Budget,
}

impl WapcModule {
    pub fn link(sandbox: &Sandbox, wasm: &[u8], budget: Budget) -> Result<Self> {
        let module = sandbox
            .compile::<wasmtime::Module>(wasm)
            .map_err(explain_failure)
            .context("it is not a valid module")?;
        if let Some(import) = module
            .imports()
            .find(|import| ![WAPC, wasi::MODULE].contains(&import.module()))
        {
            bail!(
                "it imports `{}::{}`, and a Kubewarden policy may import only waPC and WASI",
                import.module(),
                import.name()
            );
        }
        if module.get_export(GUEST_CALL).is_none() {
            bail!(
                "it is neither a podsane component nor a waPC module, as it does not export `{GUEST_CALL}`"
            );
        }
        let mut linker = Linker::new(&sandbox.engine);
        define_imports(&mut linker)?;
        wasi::define_imports(&mut linker, &module)?;
        let pre = linker
            .instantiate_pre(&module)
            .map_err(anyhow::Error::from)
            .context("its imports do not fit")?;
        Ok(Self { pre, budget })
    }

    /// Runs one operation in a fresh instance. The inner error is the guest's own.
    pub fn call(
        &self,
        operation: &'static str,
        payload: &[u8],
        host_calls: &mut HostCalls,
    ) -> Result<Result<Vec<u8>>> {
        let exchange = Exchange {
            operation,
            payload: payload.to_vec(),
            host_calls: mem::take(host_calls),
            ..Exchange::default()
        };
        let mut store = self
            .budget
            .store(self.pre.module().engine(), |meter| WapcState {
                meter,
                exchange,
            });
        let succeeded = self.run(
            &mut store,
            (
                u32::try_from(operation.len())?,
                u32::try_from(payload.len())?,
            ),
        );
        let exchange = store.into_data().exchange;
        *host_calls = exchange.host_calls;
        Ok(match succeeded.map_err(explain_failure)? {
            true => Ok(exchange.guest_response),
            false => Err(anyhow!(
                "it answered with an error: {}",
                String::from_utf8_lossy(&exchange.guest_error)
            )),
        })
    }

    fn run(&self, store: &mut Store<WapcState>, lengths: (u32, u32)) -> wasmtime::Result<bool> {
        let instance = self.pre.instantiate(&mut *store)?;
        for name in ["_start", "wapc_init"] {
            let Some(start) = instance.get_func(&mut *store, name) else {
                continue;
            };
            match start.typed::<(), ()>(&*store)?.call(&mut *store, ()) {
                Err(error) if !matches!(error.downcast_ref(), Some(wasi::Exit(0))) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(instance
            .get_typed_func::<_, u32>(&mut *store, GUEST_CALL)?
            .call(store, lengths)?
            == 1)
    }
}

fn define_imports(linker: &mut Linker<WapcState>) -> wasmtime::Result<()> {
    linker.func_wrap(
        WAPC,
        "__guest_request",
        |mut call: Call, operation: u32, payload: u32| {
            let (mut memory, state) = memory(&mut call)?;
            memory.write(operation, state.exchange.operation.as_bytes())?;
            memory.write(payload, &state.exchange.payload)
        },
    )?;
    receive(linker, "__guest_response", |exchange| {
        &mut exchange.guest_response
    })?;
    receive(linker, "__guest_error", |exchange| {
        &mut exchange.guest_error
    })?;
    send(linker, "__host_response", |exchange| {
        &exchange.host_response
    })?;
    send(linker, "__host_error", |exchange| &exchange.host_error)?;
    // A guest's log may quote whole objects, Secrets too.
    linker.func_wrap(
        WAPC,
        "__console_log",
        |mut call: Call, at: u32, length: u32| memory(&mut call)?.0.bytes(at, length).map(drop),
    )?;
    linker.func_wrap(
        WAPC,
        "__host_call",
        |mut call: Call,
         binding: u32,
         binding_length: u32,
         namespace: u32,
         namespace_length: u32,
         operation: u32,
         operation_length: u32,
         payload: u32,
         payload_length: u32| {
            let (memory, WapcState { exchange, .. }) = memory(&mut call)?;
            let text = |at, length| memory.bytes(at, length).map(String::from_utf8_lossy);
            let capability = format!(
                "{}/{}",
                text(namespace, namespace_length)?,
                text(operation, operation_length)?
            );
            let answer = exchange.host_calls.answer(
                &text(binding, binding_length)?,
                &capability,
                memory.bytes(payload, payload_length)?,
            );
            let succeeded = answer.is_ok();
            (exchange.host_response, exchange.host_error) = match answer {
                Ok(response) => (response, Vec::new()),
                Err(error) => (Vec::new(), error.into_bytes()),
            };
            Ok(u32::from(succeeded))
        },
    )?;
    Ok(())
}

/// An import by which the guest hands bytes over.
fn receive(
    linker: &mut Linker<WapcState>,
    name: &str,
    slot: fn(&mut Exchange) -> &mut Vec<u8>,
) -> wasmtime::Result<()> {
    linker.func_wrap(WAPC, name, move |mut call: Call, at: u32, length: u32| {
        let (memory, state) = memory(&mut call)?;
        let bytes = memory.bytes(at, length)?;
        state.meter.check_output(bytes.len())?;
        *slot(&mut state.exchange) = bytes.to_vec();
        Ok(())
    })?;
    Ok(())
}

/// The pair of imports by which the guest fetches bytes.
fn send(
    linker: &mut Linker<WapcState>,
    name: &str,
    slot: fn(&Exchange) -> &Vec<u8>,
) -> wasmtime::Result<()> {
    linker.func_wrap(WAPC, &format!("{name}_len"), move |call: Call| {
        Ok(u32::try_from(slot(&call.data().exchange).len())?)
    })?;
    linker.func_wrap(WAPC, name, move |mut call: Call, at: u32| {
        let (mut memory, state) = memory(&mut call)?;
        memory.write(at, slot(&state.exchange))
    })?;
    Ok(())
}
