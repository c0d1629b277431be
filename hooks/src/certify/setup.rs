//! Runs `tests.setup`, and keeps what it leaves, by a hash of all that this depends on.

use std::fs;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use config::{TestPolicy, limits};
use githost::{ObjectId, Objects, Result};
use parking_lot::Mutex;
use sandbox::jail::{Command, Files};
use sandbox::{Checkout, Ending, Finished};
use sha2::{Digest, Sha256};

use super::session::describe;
use super::workshop::Workshop;
use super::{Obstacle, Request};

/// A folder with the `tree` and the `home` that a setup has left. It stays for as long as it is held.
pub type Layer = Arc<PathBuf>;

pub struct Setups {
    folder: PathBuf,
    held: Mutex<Vec<Layer>>,
    /// Locked while one runs. Has the last that failed, so that each landing does not try it again.
    failure: Mutex<Option<(String, Instant, Obstacle)>>,
}

pub fn inputs(objects: &dyn Objects, tree: ObjectId, policy: &TestPolicy) -> Result<String> {
    let mut digest = Sha256::new_with_prefix(format!("{:?}", (&policy.setup, &policy.mounts, &policy.env)));
    for (path, entry) in
        codemap::files_of(objects, tree, |path| policy.setup_inputs.matches(path.as_bytes()))?
    {
        digest.update([path.as_bytes(), b"\0", entry.id.as_bytes()].concat());
    }
    Ok(const_hex::encode(digest.finalize()))
}

impl Setups {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, held: Mutex::default(), failure: Mutex::default() }
    }

    pub fn layer(&self, workshop: &Workshop, request: &Request<'_>) -> Result<Layer, Obstacle> {
        let Request { objects, tree, setup_on, is_approved, policy, .. } = *request;
        let key = inputs(objects, tree, &policy.tests)?;
        if let Some(layer) = self.hold(&key) {
            return Ok(layer);
        }
        let trunk = setup_on.ok_or_else(|| Obstacle::new("its dependencies are not installed yet"))?;
        let is_trunks = trunk == tree || inputs(objects, trunk, &policy.tests)? == key;
        if !is_trunks && !is_approved {
            return Err(Obstacle::new(
                "it changes tests.setup_inputs, and no setup is run on those until a person approves them",
            ));
        }
        // What is built from a tree that may never land must serve no other.
        let (on, key) = if is_trunks { (trunk, key) } else { (tree, format!("{key}-{tree}")) };
        let mut failure = self.failure.lock();
        if let Some(layer) = self.hold(&key) {
            return Ok(layer);
        } else if let Some((_, _, obstacle)) = failure
            .as_ref()
            .filter(|(failed, at, _)| is_trunks && *failed == key && at.elapsed() < limits::RETEST_PAUSE)
        {
            return Err(obstacle.clone());
        }
        self.run(workshop, request, on, &key)
            .inspect_err(|obstacle| *failure = Some((key.clone(), Instant::now(), obstacle.clone())))?;
        self.hold(&key).ok_or_else(|| Obstacle::new("what the setup left has gone"))
    }

    /// Has the next run try again, whatever has failed.
    pub fn forgive(&self) {
        self.failure.try_lock().map(|mut failure| failure.take());
    }

    fn hold(&self, key: &str) -> Option<Layer> {
        let (mut held, path) = (self.held.lock(), self.folder.join(key));
        fs::File::open(&path).and_then(|folder| folder.set_modified(SystemTime::now())).ok()?;
        if !held.iter().any(|layer| **layer == path) {
            held.push(Arc::new(path.clone()));
        }
        held.iter().find(|layer| ***layer == path).cloned()
    }

    fn run(
        &self,
        workshop: &Workshop,
        request: &Request<'_>,
        tree: ObjectId,
        key: &str,
    ) -> Result<(), Obstacle> {
        let (jail, policy, draft) = (workshop.jail()?, &request.policy.tests, self.folder.join("draft"));
        let failed =
            |cause: std::io::Error| Obstacle::new(format!("cannot keep what tests.setup leaves: {cause}"));
        self.make_room();
        let make =
            |path: &Path| fs::create_dir_all(path).and_then(|()| chown(path, jail.owner(), jail.owner()));
        make(&draft).and_then(|()| make(&draft.join("home"))).map_err(failed)?;
        workshop.check_out(&mut Checkout::new(draft.join("tree"), jail.owner()), request, tree)?;

        let time = Duration::from_secs(policy.setup_seconds.into());
        let command = Command {
            has_network: workshop.has_network,
            ..Workshop::command(policy, &policy.setup, Files::Lasting(draft.clone()), time)
        };
        match jail.run(command, &workshop.is_cancelled)? {
            Finished { ending: Ending::Exited(0), .. } => {}
            Finished { ending, log, .. } => {
                return Err(Obstacle {
                    cause: format!("tests.setup {}", describe(ending, "setup_seconds")),
                    log,
                    is_setup: true,
                });
            }
        }
        // A folder that a crash has left half written must never have the name of a finished one.
        let keep = || {
            sandbox::remove_tracked(request.objects, tree, &draft.join("tree"))?;
            sandbox::sync_file_system(&draft)?;
            fs::rename(&draft, self.folder.join(key))
        };
        keep().map_err(failed)
    }

    /// Deletes all but the last used, and what is in use.
    fn make_room(&self) {
        let mut held = self.held.lock();
        held.retain(|layer| Arc::strong_count(layer) > 1);
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut layers: Vec<_> = entries
            .map(|entry| {
                (
                    entry.file_name() != "draft",
                    entry.metadata().and_then(|it| it.modified()).ok(),
                    entry.path(),
                )
            })
            .collect();
        layers.sort();
        for (rank, (is_finished, _, path)) in layers.iter().rev().enumerate() {
            if !is_finished || (rank + 1 >= limits::SETUPS_KEPT && !held.iter().any(|layer| **layer == *path))
            {
                let _ = sandbox::remove_folder(path);
            }
        }
    }
}
