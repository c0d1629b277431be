//! Runs one colony's test jobs, each on a thread of its own, within the server's limit on runs at once.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use colony::{RunId, RunKind};
use config::{Settings, limits};
use githost::store::Repository;
use hooks::certify::{Job, Obstacle, Request, Sources, Tester, Tried, Workshop};
use parking_lot::{Condvar, Mutex};
use sandbox::Finished;
use sandbox::jail::Jail;

use crate::Index;

/// What the colonies of a server share.
pub struct Sandbox {
    pub jail: Arc<Result<Jail, sandbox::Error>>,
    folder: PathBuf,
    free_places: Mutex<usize>,
    freed: Condvar,
}

/// Once dropped, nothing of it is still running.
pub struct Testers {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

pub struct Shared {
    sandbox: Arc<Sandbox>,
    pub workshop: Workshop,
    logs: PathBuf,
    repository: Repository,
    index: Index,
}

/// Has a place for as long as it runs one command.
struct Queued<'a> {
    shared: &'a Shared,
    waits: bool,
}

impl Sandbox {
    pub fn open(data: &Path, settings: &Settings) -> Self {
        let folder = data.join("sandbox");
        let jail = Jail::probe(&folder, data, settings.sandbox.user_id.get());
        if let Err(cause) = &jail {
            tracing::warn!("no test command will be run: {cause}");
        }
        Self {
            jail: Arc::new(jail),
            folder,
            free_places: Mutex::new(settings.sandbox.runs.get()),
            freed: Condvar::new(),
        }
    }

    pub fn folder_of(&self, colony: &colony::ColonyName) -> PathBuf {
        self.folder.join("colonies").join(colony.as_str())
    }
}

impl Testers {
    pub fn new(
        sandbox: Arc<Sandbox>,
        folder: PathBuf,
        repository: Repository,
        index: Index,
        has_network: bool,
    ) -> Self {
        let (logs, mut workshop) = (
            folder.join("logs"),
            Workshop::new(sandbox.jail.clone(), folder, repository.large_files().clone()),
        );
        workshop.has_network = has_network;
        Self { shared: Arc::new(Shared { sandbox, workshop, logs, repository, index }), threads: Vec::new() }
    }

    pub fn shared(&self) -> Arc<Shared> {
        self.shared.clone()
    }

    /// `deliver` gives the result back if it cannot take it yet.
    pub fn start(&mut self, job: Job, mut deliver: impl FnMut(Tried) -> Option<Tried> + Send + 'static) {
        const PAUSE: Duration = Duration::from_millis(20);
        let shared = self.shared.clone();
        self.threads.retain(|thread| !thread.is_finished());
        self.threads.push(thread::spawn(move || {
            let mut tried = Some(shared.perform(&job));
            while let Some(result) =
                tried.take().filter(|_| !shared.workshop.is_cancelled.load(Ordering::Relaxed))
            {
                tried = deliver(result).inspect(|_| thread::sleep(PAUSE));
            }
        }));
    }
}

impl Drop for Testers {
    fn drop(&mut self) {
        self.shared.workshop.is_cancelled.store(true, Ordering::Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Shared {
    pub fn log(&self, id: RunId) -> Option<Vec<u8>> {
        fs::read(self.logs.join(id.to_string())).ok()
    }

    fn perform(&self, job: &Job) -> Tried {
        let code = self.index.code_map().unwrap_or_else(|_| codemap::CodeMap::empty());
        let sources = Sources { objects: &self.repository, history: &self.index, code: &code };
        let mut tried =
            job.perform(&Queued { shared: self, waits: job.kind != RunKind::Quick }, sources, super::now());
        if let Err(error) = self.keep_log(job.id, &std::mem::take(&mut tried.log)) {
            tracing::warn!(%error, "the log of a test run was not kept");
        }
        tried
    }

    fn keep_log(&self, id: RunId, log: &[u8]) -> std::io::Result<()> {
        fs::create_dir_all(&self.logs).and_then(|()| fs::write(self.logs.join(id.to_string()), log))?;
        if id.0.is_multiple_of(limits::RUNS_KEPT as u64 / 4) {
            let is_old = |entry: &fs::DirEntry| {
                entry
                    .file_name()
                    .to_string_lossy()
                    .parse()
                    .is_ok_and(|old: RunId| old.0 + 2 * (limits::RUNS_KEPT as u64) < id.0)
            };
            fs::read_dir(&self.logs)?
                .flatten()
                .filter(is_old)
                .for_each(|entry| drop(fs::remove_file(entry.path())));
        }
        Ok(())
    }
}

impl Tester for Queued<'_> {
    fn test(&self, request: Request<'_>) -> Result<Finished, Obstacle> {
        /// How often one that waits looks whether its colony has stopped.
        const HEED: Duration = Duration::from_millis(200);
        let Shared { sandbox, workshop, .. } = self.shared;
        let mut free = sandbox.free_places.lock();
        while *free == 0 {
            if !self.waits || workshop.is_cancelled.load(Ordering::Relaxed) {
                return Err(Obstacle::new("the server was running all the tests that it may (sandbox.runs)"));
            }
            sandbox.freed.wait_for(&mut free, HEED);
        }
        *free -= 1;
        drop(free);
        let finished = workshop.test(request);
        *sandbox.free_places.lock() += 1;
        sandbox.freed.notify_one();
        finished
    }
}
