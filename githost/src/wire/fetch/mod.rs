//! `git-upload-pack`: find what the client has, then send it the rest.

mod negotiation;
mod selection;
mod v0;
mod v2;

use negotiation::Negotiation;

use super::pkt::{Band, Packets};
use super::{Conversation, Session, offload};
use crate::Result;
use crate::store::{PackWriter, Reader};

/// What a client says about the pack that it wants, in either version of the protocol.
#[derive(Debug, Clone, Copy, Default)]
struct PackOptions {
    is_thin: bool,
    takes_offset_deltas: bool,
    includes_tags: bool,
    is_quiet: bool,
}

impl PackOptions {
    /// Takes note of `word`, and says whether it is one of these options.
    fn set(&mut self, word: &str) -> bool {
        match word {
            "thin-pack" => self.is_thin = true,
            "ofs-delta" => self.takes_offset_deltas = true,
            "include-tag" => self.includes_tags = true,
            "no-progress" => self.is_quiet = true,
            _ => return false,
        }
        true
    }
}

impl<S: Session> Conversation<S> {
    async fn send_pack(&mut self, negotiation: Negotiation<S>, options: PackOptions) -> Result<()> {
        let plan = move || {
            let selection = selection::select(&negotiation, options.includes_tags)?;
            let has = if options.is_thin { selection.replaced } else { Default::default() };
            let reader = Reader { takes_offset_deltas: options.takes_offset_deltas, has };
            negotiation.session.serving(&negotiation.wants);
            let mut writer =
                PackWriter::new(negotiation.session.repository().layers(), selection.objects, reader)?;
            writer.next_chunk().map(|chunk| (writer, chunk))
        };
        let (mut writer, mut chunk) = self.output.keeping_alive(offload(plan)).await??;
        if self.output.is_banded && !options.is_quiet {
            let mut progress = Packets::default();
            progress.band(Band::Progress, format!("Sending {} objects\n", writer.len()).as_bytes());
            self.output.send(progress.0).await?;
        }
        // A slow client holds no thread: each chunk is made only once the last has been taken.
        loop {
            self.output.send_data(chunk).await?;
            if writer.is_finished() {
                break;
            }
            (writer, chunk) = offload(move || writer.next_chunk().map(|chunk| (writer, chunk))).await?;
        }
        if std::mem::take(&mut self.output.is_banded) {
            self.output.send(b"0000".into()).await?;
        }
        Ok(())
    }
}
