//! `git-upload-pack`: find what the client has, then send it the rest.

mod negotiation;
mod plan;
mod request;
mod v0;
mod v2;

use negotiation::Negotiation;
use request::Request;

use super::pkt::{Band, Packets};
use super::{Conversation, Session, offload};
use crate::Result;

impl<S: Session> Conversation<S> {
    async fn send_pack(&mut self, negotiation: Negotiation<S>) -> Result<()> {
        let is_quiet = negotiation.request.is_quiet;
        let start = move || {
            let mut answer = plan::plan(&negotiation)?;
            answer.next_chunk().map(|chunk| (answer, chunk))
        };
        let (mut answer, mut chunk) = self.output.keeping_alive(offload(start)).await??;
        if self.output.is_banded && !is_quiet {
            let mut progress = Packets::default();
            progress.band(Band::Progress, format!("Sending {} objects\n", answer.len()).as_bytes());
            self.output.send(progress.0).await?;
        }
        // A slow client holds no thread: each chunk is made only once the last has been taken.
        loop {
            self.output.send_data(chunk).await?;
            if answer.is_finished() {
                break;
            }
            (answer, chunk) = offload(move || answer.next_chunk().map(|chunk| (answer, chunk))).await?;
        }
        if std::mem::take(&mut self.output.is_banded) {
            self.output.send(b"0000".into()).await?;
        }
        Ok(())
    }
}
