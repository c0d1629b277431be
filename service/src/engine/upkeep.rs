//! Runs an engine's checkpoints and repacks, each on a thread of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use config::Storage;
use githost::store::Repack;
use githost::{Error, Result};

use super::Engine;

/// Hears how a repack that was asked for has ended.
pub type Listener = Box<dyn FnOnce(Result<()>) + Send>;

/// Once dropped, nothing of it is still writing.
pub struct Upkeep {
    storage: Storage,
    checkpoint: Option<JoinHandle<Result<()>>>,
    /// Ends with the time before which the next should not start.
    repack: Option<JoinHandle<Instant>>,
    rests_until: Instant,
    is_cancelled: Arc<AtomicBool>,
}

impl Upkeep {
    pub fn new(storage: Storage) -> Self {
        Self {
            storage,
            checkpoint: None,
            repack: None,
            rests_until: Instant::now(),
            is_cancelled: Arc::default(),
        }
    }

    /// Starts what has become due. To be called between cycles.
    pub fn tend(&mut self, engine: &mut Engine) -> Result<()> {
        let bytes = self.storage.checkpoint_bytes;
        // Landings wait for a checkpoint only when it has fallen so far behind that memory would grow.
        if self.checkpoint.as_ref().is_some_and(JoinHandle::is_finished) || engine.wants_checkpoint(bytes, 3)
        {
            self.finish_checkpoint()?;
        }
        if let Some(repack) = self.repack.take_if(|repack| repack.is_finished()) {
            self.rests_until = join(repack);
        }
        if self.checkpoint.is_none() && engine.wants_checkpoint(bytes, 1) {
            let is_due = self.repack.is_none()
                && Instant::now() >= self.rests_until
                && engine.store.wants_repack(self.storage.repack_bytes);
            let log = |outcome: Result<()>| match outcome {
                Ok(()) | Err(Error::Cancelled) => {}
                Err(error) => tracing::error!(%error, "a repack failed"),
            };
            self.start(engine, is_due.then(|| Box::new(log) as Listener))?;
        }
        Ok(())
    }

    /// Repacks now, in place of any repack that is running.
    pub fn repack(&mut self, engine: &mut Engine, listener: Listener) -> Result<()> {
        self.finish_checkpoint()?;
        self.cancel_repack();
        engine.write_blank_frame()?;
        self.start(engine, Some(listener))
    }

    /// Leaves nothing in the journal.
    pub fn settle(&mut self, engine: &mut Engine) -> Result<()> {
        self.finish_checkpoint()?;
        if engine.wants_checkpoint(0, 0) {
            engine.start_checkpoint(false)?()?;
        }
        Ok(())
    }

    fn start(&mut self, engine: &mut Engine, repack: Option<Listener>) -> Result<()> {
        /// Repacks take at most a tenth of the time.
        const REST: u32 = 9;
        let (checkpoint, (sender, receiver)) =
            (engine.start_checkpoint(repack.is_some())?, mpsc::channel::<Repack>());
        self.checkpoint = Some(thread::spawn(move || {
            if let Some(repack) = checkpoint()? {
                let _ = sender.send(repack);
            }
            Ok(())
        }));
        if let Some(listener) = repack {
            let is_cancelled = self.is_cancelled.clone();
            self.repack = Some(thread::spawn(move || {
                let start = Instant::now();
                give_way();
                listener(receiver.recv().map_or(Err(Error::Cancelled), |repack| repack.run(&is_cancelled)));
                Instant::now() + start.elapsed() * REST
            }));
        }
        Ok(())
    }

    fn finish_checkpoint(&mut self) -> Result<()> {
        self.checkpoint.take().map_or(Ok(()), join)
    }

    fn cancel_repack(&mut self) {
        std::mem::take(&mut self.is_cancelled).store(true, Ordering::Relaxed);
        drop(self.repack.take().map(JoinHandle::join));
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        if let Some(Ok(Err(error))) = self.checkpoint.take().map(JoinHandle::join) {
            tracing::error!(%error, "a checkpoint failed");
        }
        self.cancel_repack();
    }
}

/// Lets landings go ahead of this thread. Only Linux keeps a priority for each.
fn give_way() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
