//! Runs one colony's test jobs, each on a thread of its own, within the server's limit on runs at once.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use cluster::Lease;
use colony::{ColonyName, RunKind};
use config::Settings;
use githost::store::Repository;
use hooks::certify::{Job, Obstacle, Request, Sources, Tester, Tried, Workshop};
use parking_lot::{Condvar, Mutex};
use sandbox::Finished;
use sandbox::jail::Jail;

use super::Commons;
use super::run_logs::RunLogs;
use crate::Index;
use crate::directory::Directory;
use crate::dispatch::Dispatch;

const FOLDER: &str = "sandbox";

/// What the colonies of a server share.
pub struct Sandbox {
    pub jail: Arc<Result<Jail, sandbox::Error>>,
    pub(super) data: PathBuf,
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
    pub dispatch: Dispatch,
    colony: ColonyName,
    directory: Arc<Directory>,
    pub logs: RunLogs,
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
        let jail = Jail::probe(&data.join(FOLDER), data, settings.sandbox.user_id.get());
        if let Err(cause) = &jail {
            tracing::warn!("no test command will be run: {cause}");
        }
        Self {
            jail: Arc::new(jail),
            data: data.into(),
            free_places: Mutex::new(settings.sandbox.runs.get()),
            freed: Condvar::new(),
        }
    }

    pub fn folder_of(&self, colony: &ColonyName) -> PathBuf {
        folder_of(&self.data, colony)
    }
}

pub(super) fn folder_of(data: &Path, colony: &ColonyName) -> PathBuf {
    data.join(FOLDER).join("colonies").join(colony.as_str())
}

impl Testers {
    pub fn new(
        commons: &Commons,
        colony: ColonyName,
        lease: Option<Lease>,
        repository: Repository,
        index: Index,
    ) -> Self {
        let Commons { sandbox, directory, quotas, .. } = commons.clone();
        let (folder, large_files) = (sandbox.folder_of(&colony), repository.large_files());
        let logs = lease.map_or_else(|| RunLogs::Files(folder.join("logs")), RunLogs::Cluster);
        let has_network = quotas.is_none_or(|quotas| quotas.setup_network);
        let dispatch = Dispatch::new(large_files.clone(), has_network);
        let mut workshop = Workshop::new(sandbox.jail.clone(), folder, large_files.clone());
        workshop.has_network = has_network;
        let shared = Shared { sandbox, workshop, dispatch, colony, directory, logs, repository, index };
        Self { shared: Arc::new(shared), threads: Vec::new() }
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
    /// Whether its tests are run by `ft runner` alone, and never here.
    pub fn uses_runners(&self) -> bool {
        self.directory.has_runners(&self.colony)
    }

    /// Has the next run try the setup again, wherever that is.
    pub fn forgive_failed_setup(&self) {
        self.workshop.forgive_failed_setup();
        self.dispatch.forgive_failed_setup();
    }

    fn perform(&self, job: &Job) -> Tried {
        let code = self.index.code_map().unwrap_or_else(|_| codemap::CodeMap::empty());
        let sources = Sources { objects: &self.repository, history: &self.index, code: &code };
        let mut tried =
            job.perform(&Queued { shared: self, waits: job.kind != RunKind::Quick }, sources, super::now());
        if let Err(error) = self.logs.keep(job.id, &std::mem::take(&mut tried.log)) {
            tracing::warn!(%error, "the log of a test run was not kept");
        }
        tried
    }
}

impl Tester for Queued<'_> {
    fn test(&self, request: Request<'_>) -> Result<Finished, Obstacle> {
        /// How often one that waits looks whether its colony has stopped.
        const HEED: Duration = Duration::from_millis(200);
        let Shared { sandbox, workshop, dispatch, .. } = self.shared;
        if self.shared.uses_runners() {
            return dispatch.test(&request, self.waits, &workshop.is_cancelled);
        }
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
