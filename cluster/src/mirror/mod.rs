//! A colony's files: which there are is in the database, their content is in the object store, and a local folder caches that.

mod cache;
mod disk;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use config::limits;
use githost::store::{Folder, SNAPSHOT};
use parking_lot::Mutex;
use tokio_postgres::{IsolationLevel, Row};

use crate::lease::fenced;
use crate::{Cluster, Error, Lease, Progress, Result, Tail};

/// To a store it is a disk. Only one at a time may be caught up, or written, in one folder.
#[derive(Clone)]
pub struct Mirror(Arc<Inner>);

struct Inner {
    cluster: Cluster,
    colony: String,
    root: PathBuf,
    /// Without one it is for reading.
    lease: Option<Lease>,
    /// By their paths from the root.
    files: Mutex<BTreeMap<String, Arc<File>>>,
    /// What has been uploaded of temporary files.
    unnamed: Mutex<HashMap<PathBuf, Arc<File>>>,
    seen: Mutex<Option<Progress>>,
}

struct File {
    object: String,
    bytes: u64,
    crc: u32,
    /// Whether the folder is known to hold it. Locked while it is fetched.
    is_cached: Mutex<bool>,
}

/// What the database has said of one moment.
struct News {
    progress: Progress,
    files: Vec<Row>,
    /// Whether those are all the files, and not only the ones that have changed.
    is_afresh: bool,
    frames: Vec<Row>,
    /// As in a [`Tail`].
    is_whole: bool,
}

impl Cluster {
    /// A mirror in the absolute `root`, which knows no files until it has caught up.
    pub fn mirror(&self, colony: &str, root: &Path) -> Mirror {
        Mirror::new(self.clone(), colony.into(), root.into(), None, BTreeMap::new())
    }
}

impl Mirror {
    fn new(
        cluster: Cluster,
        colony: String,
        root: PathBuf,
        lease: Option<Lease>,
        files: BTreeMap<String, Arc<File>>,
    ) -> Self {
        let (unnamed, seen) = Default::default();
        Self(Arc::new(Inner { cluster, colony, root, lease, files: files.into(), unnamed, seen }))
    }

    /// The next in this folder, which need not check again what is known to be there. With a lease it is for writing.
    pub fn successor(&self, lease: Option<Lease>) -> Self {
        let files = self.0.files.lock().clone();
        Self::new(self.0.cluster.clone(), self.0.colony.clone(), self.0.root.clone(), lease, files)
    }

    pub fn folder(&self) -> githost::Result<Folder> {
        Folder::create(Arc::new(self.clone()), &self.0.root)
    }

    /// Learns which files there are now, and returns the frames of the same moment. If the caller has the frames `before` a
    /// number, and these are still all that is needed, it gets only the later ones. `None` if there is no such colony.
    pub fn catch_up(&self, before: Option<u64>) -> Result<Option<Tail>> {
        /// The journal may be long.
        const PATIENCE: Duration = Duration::from_secs(60);
        let Inner { cluster, colony, lease, .. } = &*self.0;
        let seen = *self.0.seen.lock();
        let head = format!("SELECT {} FROM colonies WHERE name = $1 AND NOT is_deleted", Progress::COLUMNS);
        if let Some(progress) = seen.filter(|seen| Some(seen.next_frame) == before)
            && cluster.0.database.query(&head, &[colony])?.first().map(Progress::of) == seen
        {
            return Ok(Some(Tail { frames: Vec::new(), lease: None, progress, is_whole: false }));
        }

        let read = cluster.0.database.with(PATIENCE, async |client| {
            let moment = client
                .build_transaction()
                .isolation_level(IsolationLevel::RepeatableRead)
                .read_only(true)
                .start()
                .await?;
            let Some(head) = moment.query_opt(&moment.prepare_cached(&head).await?, &[colony]).await? else {
                return Ok(None);
            };
            let progress = Progress::of(&head);
            let since =
                seen.filter(|seen| seen.epoch == progress.epoch && seen.next_frame <= progress.next_frame);
            let files = moment
                .prepare_cached("SELECT path, object, bytes, crc FROM files WHERE colony = $1 AND filed > $2")
                .await?;
            let files = moment.query(&files, &[colony, &since.map_or(-1, |seen| seen.filed)]).await?;
            let from = before
                .filter(|_| since.is_some() && files.iter().all(|file| file.get::<_, &str>(0) != SNAPSHOT));
            let frames = moment
                .prepare_cached("SELECT sequence, content FROM frames WHERE colony = $1 AND sequence >= $2")
                .await?;
            let frames = moment.query(&frames, &[colony, &(from.unwrap_or(0) as i64)]).await?;
            moment.commit().await?;
            Ok(Some(News { progress, files, is_afresh: since.is_none(), frames, is_whole: from.is_none() }))
        })?;
        let Some(News { progress, files, is_afresh, mut frames, is_whole }) = read else { return Ok(None) };
        if lease.as_ref().is_some_and(|lease| lease.epoch != progress.epoch) {
            return Err(Error::NotWriter);
        }

        self.learn(&files, is_afresh);
        *self.0.seen.lock() = Some(progress);
        // Sorted here, since the database would sort their content too. Only an unbroken run up to the end counts.
        frames.sort_by_key(|row| std::cmp::Reverse(row.get::<_, i64>(0)));
        let unbroken = frames.into_iter().zip((0..progress.next_frame).rev());
        let unbroken = unbroken.take_while(|(row, sequence)| row.get::<_, i64>(0) as u64 == *sequence);
        let mut frames = Vec::from_iter(unbroken.map(|(row, _)| Bytes::copy_from_slice(row.get(1))));
        frames.reverse();
        Ok(Some(Tail { frames, lease: lease.clone(), progress, is_whole }))
    }

    /// Takes in the rows of files that have changed, or with `is_afresh` those of all.
    fn learn(&self, rows: &[Row], is_afresh: bool) {
        let mut files = self.0.files.lock();
        let known = if is_afresh { std::mem::take(&mut *files) } else { BTreeMap::new() };
        for row in rows {
            let path: String = row.get(0);
            let Some(object) = row.get::<_, Option<String>>(1) else {
                files.remove(&path);
                self.uncache(&path);
                continue;
            };
            let (bytes, crc) = (row.get::<_, i64>(2) as u64, row.get::<_, i64>(3) as u32);
            let same = known.get(&path).filter(|file| file.object == object).cloned();
            files.insert(
                path,
                same.unwrap_or_else(|| Arc::new(File { object, bytes, crc, is_cached: false.into() })),
            );
        }
        if is_afresh {
            self.uncache_all_but(|path| files.contains_key(path));
        }
    }

    /// Uploads a file that is elsewhere, as the one at `path` from the root.
    pub fn adopt(&self, path: &str, content: Bytes) -> Result<()> {
        self.name(path, Some(self.upload(content)?))
    }

    /// The object is garbage until it is named.
    fn upload(&self, content: Bytes) -> Result<Arc<File>> {
        let Lease { cluster, colony, epoch } = self.0.lease.as_ref().ok_or(Error::NotWriter)?;
        let object = format!("colonies/{colony}/{}-{:016x}", epoch.0, crate::random());
        let announce = "INSERT INTO garbage SELECT $3, now() + make_interval(secs => $4) FROM colonies WHERE name = $1 AND epoch = $2 RETURNING true";
        fenced(
            cluster
                .0
                .database
                .query(announce, &[colony, &epoch.0, &object, &limits::UNNAMED_UPLOAD.as_secs_f64()])?,
        )?;
        let (bytes, crc) = (content.len() as u64, crc32fast::hash(&content));
        cluster.0.bucket.put(&object, content)?;
        Ok(Arc::new(File { object, bytes, crc, is_cached: false.into() }))
    }

    /// Durably sets what is at `path`.
    fn name(&self, path: &str, file: Option<Arc<File>>) -> Result<()> {
        let Lease { cluster, colony, epoch } = self.0.lease.as_ref().ok_or(Error::NotWriter)?;
        let object = file.as_ref().map(|file| &file.object);
        let (bytes, crc) = file.as_ref().map_or((0, 0), |file| (file.bytes as i64, i64::from(file.crc)));
        let (set, delay) =
            ("SELECT WHERE set_file($1, $2, $3, $4, $5, $6, $7)", cluster.0.garbage_delay.as_secs_f64());
        fenced(cluster.0.database.query(set, &[colony, &epoch.0, &path, &object, &bytes, &crc, &delay])?)?;
        match file {
            Some(file) => self.0.files.lock().insert(path.into(), file),
            None => self.0.files.lock().remove(path),
        };
        Ok(())
    }

    /// Has an upload that will never be named collected soon, rather than tomorrow.
    fn abandon(&self, file: &File) {
        let _ = self
            .0
            .cluster
            .0
            .database
            .execute("UPDATE garbage SET due = now() WHERE object = $1", &[&file.object]);
    }
}
