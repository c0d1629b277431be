//! An append-only sequence of frames: the point at which anything becomes durable.
//!
//! A segment file is [`MAGIC`] and then frames. A frame's header is its sequence number, its
//! length, a CRC-32 of its payload and a CRC-32 of those three, all little-endian.

use bytes::Bytes;

use super::Folder;
use super::folder::OpenFile;
use crate::{Error, Result};

const MAGIC: &[u8] = b"FireTrident journal 1\n";
const SEGMENT: &str = ".journal";
const HEADER_LEN: usize = 24;

pub trait Journal: Send {
    /// Makes `frame` durable as number `sequence`, which must be the next one.
    ///
    /// After an error the frame may or may not be there, and every later append fails.
    fn append(&mut self, sequence: u64, frame: &[u8]) -> Result<()>;

    /// Marks the present end. Calling the result, on any thread, discards the frames before it.
    fn cut(&mut self) -> Result<Discard>;
}

pub type Discard = Box<dyn FnOnce() -> Result<()> + Send>;

/// An open journal, and its frames from the number that was asked for on.
pub type Opened = (Box<dyn Journal>, Vec<Bytes>);

pub struct FileJournal {
    folder: Folder,
    /// The last segment and its length; `None` once a write has failed.
    tail: Option<(OpenFile, u64)>,
    next: u64,
}

impl FileJournal {
    /// Opens the journal in `folder`, and returns its frames from number `from` on, all durable.
    pub fn open(folder: Folder, from: u64) -> Result<(Self, Vec<Bytes>)> {
        folder.tidy()?;
        discard_before(&folder, from)?;
        let segments = folder.numbered(SEGMENT)?;
        let mut frames = Vec::new();
        let mut tail = None;
        for (position, (first, name)) in segments.iter().enumerate() {
            let expected = from + frames.len() as u64;
            if *first != expected {
                return Err(Error::damaged(folder.path_of(&segment_name(expected)), "it is missing"));
            }
            let content = Bytes::copy_from_slice(&folder.map(name)?);
            let segment = Segment::read(&content, *first, position + 1 == segments.len())
                .map_err(|detail| Error::damaged(folder.path_of(name), detail))?;
            frames.extend(segment.frames.iter().map(|frame| content.slice_ref(frame)));
            if position + 1 == segments.len() {
                tail = Some(segment.repair(&folder, name)?);
            }
        }
        let tail = match tail {
            Some(tail) => tail,
            None if from == 0 => start_segment(&folder, 0)?,
            None => return Err(Error::damaged(folder.path_of(&segment_name(from)), "it is missing")),
        };
        Ok((Self { next: from + frames.len() as u64, tail: Some(tail), folder }, frames))
    }

    /// Starts a journal whose first frame will be number `first`.
    pub(super) fn create(folder: Folder, first: u64) -> Result<Self> {
        Ok(Self { tail: Some(start_segment(&folder, first)?), folder, next: first })
    }

    /// Whether the journal in `folder` holds anything.
    pub fn has_frames(folder: &Folder) -> Result<bool> {
        let mut segments = folder.numbered(SEGMENT)?.into_iter();
        segments.try_fold(false, |found, (_, name)| Ok(found || folder.map(&name)?.len() > MAGIC.len()))
    }

    fn take_tail(&mut self) -> Result<(OpenFile, u64)> {
        self.tail.take().ok_or_else(|| Error::Disk {
            action: "write",
            path: self.folder.path_of(""),
            source: std::io::Error::other("an earlier write failed"),
        })
    }
}

impl Journal for FileJournal {
    fn append(&mut self, sequence: u64, frame: &[u8]) -> Result<()> {
        assert_eq!(sequence, self.next, "frames are appended in order");
        let (mut file, len) = self.take_tail()?;
        let written = (|| {
            file.write_at(len, &header(sequence, frame))?;
            file.write_at(len + HEADER_LEN as u64, frame)?;
            file.sync()
        })();
        if written.is_err() {
            // Gives the space back. Should this fail too, the next open deals with what is left.
            let _ = file.truncate(len);
            return written;
        }
        self.tail = Some((file, len + (HEADER_LEN + frame.len()) as u64));
        self.next += 1;
        Ok(())
    }

    fn cut(&mut self) -> Result<Discard> {
        self.take_tail()?;
        self.tail = Some(start_segment(&self.folder, self.next)?);
        let (folder, end) = (self.folder.clone(), self.next);
        Ok(Box::new(move || discard_before(&folder, end)))
    }
}

fn segment_name(first: u64) -> String {
    format!("{first:020}{SEGMENT}")
}

fn start_segment(folder: &Folder, first: u64) -> Result<(OpenFile, u64)> {
    folder.replace(&segment_name(first), MAGIC)?;
    Ok((folder.open(&segment_name(first))?, MAGIC.len() as u64))
}

fn discard_before(folder: &Folder, end: u64) -> Result<()> {
    folder
        .numbered(SEGMENT)?
        .iter()
        .filter(|(first, _)| *first < end)
        .try_for_each(|(_, name)| folder.remove(name))
}

fn header(sequence: u64, payload: &[u8]) -> Vec<u8> {
    let mut header = Vec::with_capacity(HEADER_LEN);
    header.extend(sequence.to_le_bytes());
    header.extend((payload.len() as u64).to_le_bytes());
    header.extend(crc32fast::hash(payload).to_le_bytes());
    header.extend(crc32fast::hash(&header).to_le_bytes());
    header
}

/// The payload length in the header at the start of `bytes`, if that is a sound one for `sequence`.
fn stated_len(bytes: &[u8], sequence: u64) -> Option<usize> {
    let (fields, crc) = bytes.get(..HEADER_LEN)?.split_last_chunk()?;
    let len = fields.strip_prefix(&sequence.to_le_bytes())?.first_chunk()?;
    usize::try_from(u64::from_le_bytes(*len))
        .ok()
        .filter(|_| crc32fast::hash(fields) == u32::from_le_bytes(*crc))
}

/// The payload of the frame at the start of `bytes`, if that is whole and numbered `sequence`.
fn payload(bytes: &[u8], sequence: u64) -> Option<&[u8]> {
    let payload = bytes.get(HEADER_LEN..)?.get(..stated_len(bytes, sequence)?)?;
    bytes.starts_with(&header(sequence, payload)).then_some(payload)
}

struct Segment<'a> {
    /// The file up to the end of its last whole frame.
    sound: &'a [u8],
    frames: Vec<&'a [u8]>,
    /// What follows: an append that never finished.
    torn: &'a [u8],
}

impl<'a> Segment<'a> {
    fn read(content: &'a [u8], first: u64, is_last: bool) -> Result<Self, String> {
        let mut rest = content.strip_prefix(MAGIC).ok_or("it is not a journal of this version")?;
        let (mut frames, mut sequence) = (Vec::new(), first);
        while let Some(frame) = payload(rest, sequence) {
            frames.push(frame);
            (rest, sequence) = (&rest[HEADER_LEN + frame.len()..], sequence + 1);
        }
        let (sound, torn) = content.split_at(content.len() - rest.len());
        // No frame starts before the last is synced, so a later one shows that this one was whole.
        let is_followed = match stated_len(torn, sequence) {
            Some(len) => torn.len() - HEADER_LEN > len,
            None => (0..torn.len()).any(|at| stated_len(&torn[at..], sequence + 1).is_some()),
        };
        if is_followed || (!is_last && !torn.is_empty()) {
            return Err(format!("frame {sequence}, at byte {}, fails its checksum", sound.len()));
        }
        Ok(Self { sound, frames, torn })
    }

    /// Sets aside a torn frame, and opens the segment for appending.
    fn repair(&self, folder: &Folder, name: &str) -> Result<(OpenFile, u64)> {
        let mut file = folder.open(name)?;
        let len = self.sound.len();
        if !self.torn.is_empty() {
            let aside = format!("{name}.{len}.torn");
            let kept = folder.replace(&aside, self.torn).map_or_else(|error| error.to_string(), |()| aside);
            tracing::warn!(
                "{} ended in a write that never finished; set aside: {kept}",
                folder.path_of(name).display()
            );
            file.truncate(len as u64)?;
        }
        // After a failed sync, Linux shows the last frame to readers but never writes it out.
        // Writing it again is what makes the next sync cover it.
        let last = len - self.frames.last().map_or(0, |frame| HEADER_LEN + frame.len());
        file.write_at(last as u64, &self.sound[last..])?;
        file.sync()?;
        Ok((file, len as u64))
    }
}
