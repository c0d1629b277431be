//! The permanent log: one gzip file for each checkpoint, named after its first frame.

use std::io::Read as _;

use bstr::ByteSlice;
use bytes::Bytes;

use super::Folder;
use crate::pack::zlib;
use crate::{Error, Result};

const SUFFIX: &str = ".v1.jsonl.gz";

#[derive(Clone)]
pub(super) struct EventLog(pub Folder);

impl EventLog {
    /// Stores the events of the frames from `first` on. Doing so again replaces them.
    pub fn write(&self, first: u64, events: &[Bytes]) -> Result<()> {
        self.0.replace(&format!("{first:020}{SUFFIX}"), &zlib::gzip(&events.concat()))
    }

    /// Reads, a file at a time, at least the events of the frames in `frames`.
    pub fn read(&self, frames: std::ops::Range<u64>) -> Result<impl Iterator<Item = Result<Bytes>>> {
        let mut files = if frames.is_empty() { Vec::new() } else { self.0.numbered(SUFFIX)? };
        files.retain(|(first, _)| *first < frames.end);
        let start = files.iter().rposition(|(first, _)| *first <= frames.start);
        if start.is_none() && !frames.is_empty() {
            return Err(Error::damaged(self.0.path_of(""), "its first file is missing"));
        }
        Ok(files.into_iter().skip(start.unwrap_or(0)).map(|(_, name)| self.unzip(&name)))
    }

    fn unzip(&self, name: &str) -> Result<Bytes> {
        let mut events = Vec::new();
        let read = flate2::bufread::GzDecoder::new(&self.0.map(name)?[..]).read_to_end(&mut events);
        read.map(|_| events.into()).map_err(|cause| Error::damaged(self.0.path_of(name), cause))
    }
}

/// All of a store's events as of one moment, for reading beside it.
pub struct Archive {
    pub(super) log: EventLog,
    pub(super) checkpointed: u64,
    pub(super) recent: Vec<Bytes>,
}

impl Archive {
    pub fn frames(&self) -> u64 {
        self.checkpointed + self.recent.len() as u64
    }

    /// The events of frame `first` and all later ones, perhaps after some earlier ones.
    pub fn events_from(&self, first: u64) -> Result<impl Iterator<Item = Result<Bytes>>> {
        let recent = self.recent.iter().skip(first.saturating_sub(self.checkpointed) as usize);
        Ok(self.log.read(first..self.checkpointed)?.chain(recent.cloned().map(Ok)))
    }

    /// The last `count` lines of the first `frames` frames. A file does not say where its frames end, so they are taken for equally long.
    pub fn lines_until(&self, frames: u64, count: usize) -> Result<Vec<Bytes>> {
        let split = |events: &Bytes| Vec::from_iter(events.lines().map(|line| events.slice_ref(line)));
        let recent = self.recent.iter().take(frames.saturating_sub(self.checkpointed) as usize);
        let mut lines =
            Vec::from_iter(recent.rev().flat_map(|events| split(events).into_iter().rev()).take(count));
        let mut end = self.checkpointed;
        for (first, name) in
            self.log.0.numbered(SUFFIX)?.into_iter().rev().filter(|(first, _)| *first < self.checkpointed)
        {
            if first < frames && lines.len() < count {
                let all = split(&self.log.unzip(&name)?);
                let reached = all.len() as u64 * (frames.min(end) - first) / (end - first);
                lines.extend(all.into_iter().take(reached as usize).rev().take(count - lines.len()));
            }
            end = first;
        }
        lines.reverse();
        Ok(lines)
    }
}
