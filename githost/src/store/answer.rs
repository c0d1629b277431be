//! The pack for one client: the entries of an earlier answer, then newer objects, then tags.

use std::sync::Arc;

use super::{PackWriter, Question, Repository, Served, Temporary};
use crate::pack::{self, Encoder, Form};
use crate::{IdSet, Kind, ObjectId, Objects, Result};

pub(crate) struct Answer {
    repository: Repository,
    earlier: Option<Arc<Served>>,
    writer: PackWriter,
    tags: IdSet,
    encoder: Option<Encoder>,
    /// What is being kept of this answer for later clients.
    copy: Option<(Question, Temporary)>,
}

impl Answer {
    /// With a `question`, the answer is kept if much of it is new.
    pub fn new(
        repository: &Repository,
        writer: PackWriter,
        tags: IdSet,
        question: Option<Question>,
        earlier: Option<Arc<Served>>,
    ) -> Result<Self> {
        const WORTH_KEEPING: usize = 200;
        let reused = earlier.as_ref().map_or(0, |earlier| earlier.objects.len());
        let mut encoder = Encoder::new(reused + writer.len() + tags.len())?;
        if let Some(checksum) =
            earlier.as_ref().and_then(|earlier| earlier.checksum).filter(|_| writer.len() + tags.len() == 0)
        {
            encoder.assume_checksum(checksum);
        }
        // On a full disk clones go on, and nothing is kept.
        let copy = question.filter(|_| writer.len() >= WORTH_KEEPING.max(reused / 64));
        let copy =
            copy.and_then(|question| Some((question, repository.pack_folder().temporary("served").ok()?)));
        Ok(Self { repository: repository.clone(), earlier, writer, tags, encoder: Some(encoder), copy })
    }

    pub fn len(&self) -> usize {
        self.earlier.as_ref().map_or(0, |earlier| earlier.objects.len()) + self.writer.len() + self.tags.len()
    }

    pub fn is_finished(&self) -> bool {
        self.encoder.is_none()
    }

    pub fn next_chunk(&mut self) -> Result<Vec<u8>> {
        let Some(mut encoder) = self.encoder.take() else { return Ok(Vec::new()) };
        if let Some(earlier) = &self.earlier {
            let offset = encoder.offset();
            let len = earlier.len.saturating_sub(offset).min(pack::CHUNK_BYTES as u64);
            earlier.file.read_at(offset, encoder.make_room(len as usize))?;
        }
        if let Some(chunk) =
            encoder.take_chunk().map_or_else(|| self.writer.fill(&mut encoder), |chunk| Ok(Some(chunk)))?
        {
            self.copy_out(&chunk);
            self.encoder = Some(encoder);
            return Ok(chunk);
        }
        let len = encoder.offset();
        for tag in &self.tags {
            encoder.add(Form::Whole(Kind::Tag), &self.repository.read(*tag, Kind::Tag)?);
        }
        let chunk = encoder.finish()?;
        self.copy_out(&chunk);
        self.keep(
            len,
            chunk.last_chunk().map(|bytes| ObjectId::from(*bytes)).filter(|_| self.tags.is_empty()),
        );
        Ok(chunk)
    }

    fn copy_out(&mut self, chunk: &[u8]) {
        let bound = self.repository.cache().served.bytes;
        self.copy.take_if(|(_, file)| file.len() > bound || file.append(chunk).is_err());
    }

    fn keep(&mut self, len: u64, checksum: Option<ObjectId>) {
        let Some((question, Ok(file))) =
            self.copy.take().map(|(question, file)| (question, file.into_nameless()))
        else {
            return;
        };
        let reused = self.earlier.iter().flat_map(|earlier| earlier.objects.iter().copied());
        let objects = Arc::new(reused.chain(self.writer.ids()).collect());
        let served = Served { question, objects, file, len, checksum };
        self.repository.cache().served.insert(
            self.repository.0.learned.number,
            served,
            self.earlier.as_ref(),
        );
    }
}
