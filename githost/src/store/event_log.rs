//! The permanent log: one gzip file for each checkpoint, named after its first frame.

use std::io::Read as _;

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
        let mut files = self.0.numbered(SUFFIX)?;
        files.retain(|(first, _)| *first < frames.end && !frames.is_empty());
        let start = files.iter().rposition(|(first, _)| *first <= frames.start);
        if start.is_none() && !frames.is_empty() {
            return Err(Error::damaged(self.0.path_of(""), "its first file is missing"));
        }
        Ok(files.into_iter().skip(start.unwrap_or(0)).map(|(_, name)| {
            let mut events = Vec::new();
            let read = flate2::bufread::GzDecoder::new(&self.0.map(&name)?[..]).read_to_end(&mut events);
            read.map(|_| events.into()).map_err(|cause| Error::damaged(self.0.path_of(&name), cause))
        }))
    }
}
