//! Runs WASI command modules. They have no network and no environment, and at most a tree to read.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use githost::{ObjectId, Objects};
use quick_cache::sync::Cache;
use wasmtime::{Config, Engine, InstancePre, Linker, ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

use crate::log::Log;
use crate::{Bound, Bounds, Ending, Error, cannot};

/// How often a running module looks at the clock.
const BEAT: Duration = Duration::from_millis(10);
const COMPILED_MODULES: usize = 64;

static ENGINE: LazyLock<Result<Engine, Error>> = LazyLock::new(|| {
    Engine::new(Config::new().epoch_interruption(true)).map_err(cannot("start the WebAssembly engine"))
});
static COMPILED: LazyLock<Cache<ObjectId, Arc<Module>>> = LazyLock::new(|| Cache::new(COMPILED_MODULES));

pub struct Module(InstancePre<State>);

#[derive(Default)]
pub struct Input<'a> {
    /// After the program's own name.
    pub arguments: &'a [String],
    pub standard_input: Bytes,
    /// Seen read-only, as the root and the working folder.
    pub tree: Option<&'a Path>,
    pub is_cancelled: Option<&'a AtomicBool>,
}

pub struct Output {
    pub ending: Ending,
    pub standard_output: Bytes,
    /// Of its standard error, and any trap.
    pub log: Vec<u8>,
}

struct State {
    wasi: WasiP1Ctx,
    memory_left: usize,
    has_wanted_more: bool,
}

impl Module {
    /// The module in the blob `id`, compiled once.
    pub fn load(objects: &dyn Objects, id: ObjectId) -> Result<Arc<Self>, Error> {
        COMPILED.get_or_insert_with(&id, || {
            Self::compile(&objects.blob(id).map_err(|cause| Error(cause.report()))?).map(Arc::new)
        })
    }

    fn compile(binary: &[u8]) -> Result<Self, Error> {
        const UNSUPPORTED: i32 = 58;
        let engine = ENGINE.as_ref().map_err(Error::clone)?;
        let link = || {
            let (module, mut linker) = (wasmtime::Module::from_binary(engine, binary)?, Linker::new(engine));
            wasmtime::ensure!(
                module.get_export("_start").is_some_and(|start| start.func().is_some()),
                "it has no function _start"
            );
            wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |state: &mut State| &mut state.wasi)?;
            // A module that sleeps cannot be interrupted.
            linker.allow_shadowing(true).func_wrap(
                "wasi_snapshot_preview1",
                "poll_oneoff",
                |_: i32, _: i32, _: i32, _: i32| UNSUPPORTED,
            )?;
            linker.instantiate_pre(&module)
        };
        link().map(Self).map_err(|cause| Error(format!("that is not a WASI preview 1 command: {cause:#}")))
    }

    pub fn run(&self, input: Input<'_>, bounds: Bounds) -> Result<Output, Error> {
        let most_output = usize::try_from(bounds.output_bytes).unwrap_or(usize::MAX);
        let (output, errors, mut wasi) =
            (MemoryOutputPipe::new(most_output), MemoryOutputPipe::new(most_output), WasiCtxBuilder::new());
        wasi.arg("module")
            .args(input.arguments)
            .stdin(MemoryInputPipe::new(input.standard_input))
            .stdout(output.clone())
            .stderr(errors.clone());
        if let Some(tree) = input.tree {
            wasi.allow_blocking_current_thread(true)
                .preopened_dir(tree, "/", FsPerms::ReadOnly)
                .map_err(cannot("open the tree"))?;
        }
        let (engine, deadline) = (self.0.module().engine(), Instant::now() + bounds.time);
        let memory_left = usize::try_from(bounds.memory_bytes).unwrap_or(usize::MAX);
        let mut store =
            Store::new(engine, State { wasi: wasi.build_p1(), memory_left, has_wanted_more: false });
        store.limiter(|state| state);
        store.set_epoch_deadline(1);
        let is_over = Arc::new(AtomicBool::new(false));
        let must_stop = is_over.clone();
        store.epoch_deadline_callback(move |_| {
            Ok(if must_stop.load(Ordering::Relaxed) {
                UpdateDeadline::Interrupt
            } else {
                UpdateDeadline::Continue(1)
            })
        });

        let (running, stopped) = mpsc::channel::<()>();
        let outcome = std::thread::scope(|scope| {
            scope.spawn(move || {
                while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                    let is_cancelled = input.is_cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed));
                    is_over.store(is_cancelled || Instant::now() >= deadline, Ordering::Relaxed);
                    engine.increment_epoch();
                }
            });
            let _running = running;
            self.0
                .instantiate(&mut store)?
                .get_typed_func::<(), ()>(&mut store, "_start")?
                .call(&mut store, ())
        });

        let (standard_output, mut log) = (output.contents(), Log::default());
        log.push(&errors.contents());
        let exit = outcome
            .as_ref()
            .map_or_else(|trap| trap.downcast_ref::<I32Exit>().map(|exit| exit.0), |()| Some(0));
        let ending = match (exit, outcome) {
            _ if standard_output.len().max(log.total as usize) >= most_output => {
                Ending::Exceeded(Bound::Output)
            }
            (Some(0), _) => Ending::Exited(0),
            _ if store.data().has_wanted_more => Ending::Exceeded(Bound::Memory),
            (Some(code), _) => Ending::Exited(code),
            _ if Instant::now() >= deadline => Ending::Exceeded(Bound::Time),
            (None, trap) => {
                trap.err().inspect(|trap| log.push(format!("\n{trap:#}\n").as_bytes()));
                Ending::Crashed
            }
        };
        Ok(Output { ending, standard_output, log: log.to_bytes() })
    }
}

impl State {
    fn take(&mut self, bytes: usize) -> bool {
        let left = self.memory_left.checked_sub(bytes);
        (self.memory_left, self.has_wanted_more) =
            (left.unwrap_or(self.memory_left), self.has_wanted_more || left.is_none());
        left.is_some()
    }
}

impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(self.take(desired - current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(self.take((desired - current).saturating_mul(size_of::<usize>())))
    }
}
