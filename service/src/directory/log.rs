//! Where the directory's entries are kept, and how they become its state.

use bytes::Bytes;
use cluster::{Cluster, Entries, Era, Versions};
use githost::store::{FileJournal, Folder, Journal};
use githost::{Error, Result};

use super::{Directory, Entry, State};

pub enum Log {
    /// The journal is `None` until it is read, and after a failed write.
    Files(Folder, Option<FileJournal>),
    Cluster(Cluster),
}

impl Log {
    pub fn in_folder(data: &Folder) -> Result<Self> {
        Ok(Self::Files(data.subfolder("directory")?, None))
    }

    /// `to` must be empty.
    pub fn copy_to(&mut self, to: &mut Self) -> Result<()> {
        let entries = self.read()?;
        to.read()?;
        match to {
            Self::Files(_, journal) => journal.iter_mut().try_for_each(|journal| {
                (0..).zip(&entries).try_for_each(|(sequence, entry)| journal.append(sequence, entry))
            }),
            Self::Cluster(cluster) => {
                Ok(cluster.set_entries(&Vec::from_iter(entries.iter().map(|entry| &entry[..])))?)
            }
        }
    }

    fn read(&mut self) -> Result<Vec<Bytes>> {
        match self {
            Self::Files(folder, slot) => {
                let (journal, entries) = FileJournal::open(folder.clone(), 0)?;
                *slot = Some(journal);
                Ok(entries)
            }
            Self::Cluster(cluster) => {
                Ok(cluster.entries_after(Era::default(), 0)?.list.into_iter().map(Bytes::from).collect())
            }
        }
    }

    fn load(&mut self) -> Result<State> {
        let mut state = State::default();
        let place = if let Self::Files(folder, _) = self { folder.path_of("") } else { IN_CLUSTER.into() };
        for entry in self.read()? {
            state.apply(serde_json::from_slice(&entry).map_err(|cause| Error::damaged(&place, cause))?);
        }
        Ok(state)
    }
}

const IN_CLUSTER: &str = "the cluster's directory";

impl Directory {
    pub fn open(mut log: Log) -> Result<Self> {
        Ok(Self { state: log.load()?.into(), log: log.into() })
    }

    /// Takes in what other nodes have added, if `versions` shows any.
    pub fn catch_up(&self, versions: Versions) -> Result<()> {
        let (era, known) = self.known();
        if (versions.era != era || versions.directory > known)
            && let Log::Cluster(cluster) = &*self.log.lock()
        {
            let (era, known) = self.known();
            self.take_in(cluster.entries_after(era, known)?)?;
        }
        Ok(())
    }

    /// Makes the entry that `decide` returns durable, and only then takes it in.
    pub(super) fn append<E: From<Error>>(
        &self,
        decide: impl FnOnce(&State) -> Result<Option<Entry>, E>,
    ) -> Result<(), E> {
        let encode = |entry: &Entry| serde_json::to_vec(entry).expect("an entry always encodes");
        let mut log = self.log.lock();
        if let Log::Files(_, None) = &*log {
            *self.state.write() = log.load()?;
        }
        let (era, known) = self.known();
        let entry = match &mut *log {
            Log::Files(_, slot) => {
                let entry = decide(&self.state.read())?;
                if let Some(entry) = &entry
                    && let Some(mut journal) = slot.take()
                {
                    journal.append(known, &encode(entry))?;
                    *slot = Some(journal);
                }
                entry
            }
            Log::Cluster(cluster) => {
                let mut decided = Ok(None);
                let appended = cluster.append_entry(era, known, |news| {
                    decided = self.take_in(news).map_err(E::from).and_then(|()| decide(&self.state.read()));
                    decided.as_ref().ok()?.as_ref().map(encode)
                });
                appended.map_err(Error::from)?;
                decided?
            }
        };
        entry.into_iter().for_each(|entry| self.state.write().apply(entry));
        Ok(())
    }

    fn known(&self) -> (Era, u64) {
        let state = self.state.read();
        (state.era, state.entries)
    }

    fn take_in(&self, Entries { era, first, list }: Entries) -> Result<()> {
        let mut state = self.state.write();
        if first == 0 {
            *state = State { era, ..State::default() };
        }
        for entry in list {
            state.apply(serde_json::from_slice(&entry).map_err(|cause| Error::damaged(IN_CLUSTER, cause))?);
        }
        Ok(())
    }
}
