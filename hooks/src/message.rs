//! Commit messages: what an agent says in them, and what of that reaches trunk.

use bstr::ByteSlice;
use githost::Commit;
use indexmap::IndexSet;

/// The messages of a proposal's commits, as one.
#[derive(Debug, Default, PartialEq)]
pub struct Squashed {
    paragraphs: Vec<Vec<u8>>,
    trailers: IndexSet<Vec<u8>, foldhash::fast::RandomState>,
}

impl Squashed {
    /// Keeps each message and its trailers, without the lines that only the host may write.
    pub fn new<'a>(messages: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut squashed = Self::default();
        for message in messages {
            let mut paragraphs = paragraphs(message);
            let has_subject = paragraphs.len() > 1;
            let trailers = paragraphs.pop_if(|last| has_subject && is_trailer_block(last));
            squashed.paragraphs.extend(paragraphs.iter().map(|lines| lines.join(&b'\n')));
            for trailer in trailers.iter().flat_map(|lines| lines.chunk_by(|_, next| is_continuation(next))) {
                squashed.add_trailer(trailer.join(&b'\n'));
            }
        }
        if squashed.paragraphs.is_empty() {
            squashed.paragraphs.push(b"(no message)".into());
        }
        squashed
    }

    /// Adds a trailer, unless that very one is there.
    pub fn add_trailer(&mut self, trailer: impl Into<Vec<u8>>) {
        self.trailers.insert(trailer.into());
    }

    pub fn subject(&self) -> String {
        colony::text::line(&self.paragraphs[0].to_str_lossy())
    }

    pub fn body(&self) -> String {
        colony::text::bounded(&self.paragraphs[1..].join(b"\n\n".as_slice()).to_str_lossy()).to_owned()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut message = self.paragraphs.join(b"\n\n".as_slice());
        message.push(b'\n');
        for (position, trailer) in self.trailers.iter().enumerate() {
            message.extend((position == 0).then_some(b'\n'));
            message.extend_from_slice(trailer);
            message.push(b'\n');
        }
        message
    }
}

/// The commits whose authors and messages a landing keeps: all but merges, if there are others.
pub fn authored(commits: &[Commit]) -> impl Iterator<Item = &Commit> + Clone {
    let has_plain = commits.iter().any(|commit| commit.parents.len() < 2);
    commits.iter().filter(move |commit| !has_plain || commit.parents.len() < 2)
}

/// Each `FT-<key>: <value>` line of a message, with the key in lower case.
pub fn host_trailers(message: &[u8]) -> impl Iterator<Item = (String, String)> {
    message.lines().skip(usize::from(has_own_subject(message))).filter_map(|line| {
        let (key, value) = split_trailer(line.trim_ascii_start())?;
        Some((host_key(key)?, value.trim_ascii().to_str_lossy().into_owned()))
    })
}

/// The proposal that a landing's message names.
pub fn proposal_of(message: &[u8]) -> Option<colony::ProposalId> {
    host_trailers(message).filter(|(key, _)| key == "proposal").last()?.1.parse().ok()
}

/// Whether the first line is the author's own, however it starts: `ft-server: fix the crash`.
fn has_own_subject(message: &[u8]) -> bool {
    const KEYS: [&str; 9] =
        ["proposal", "intent", "agent", "head", "note", "read", "model", "not-verified", "lesson"];
    let first = message.lines().next().unwrap_or_default();
    !first.contains(&b'\r')
        && split_trailer(first)
            .and_then(|(key, _)| host_key(key))
            .is_some_and(|key| !KEYS.contains(&key.as_str()))
}

/// How an agent is named where git wants a name and an address.
pub fn person(agent: &colony::AgentName) -> String {
    format!("{agent} <{agent}@agents.firetrident.invalid>")
}

/// `FT-123` is some tracker's ticket, and none of ours.
fn host_key(key: &[u8]) -> Option<String> {
    let key = key.to_ascii_lowercase();
    let rest = key.strip_prefix(b"ft-").filter(|rest| !rest.first().is_some_and(u8::is_ascii_digit))?;
    Some(rest.to_str_lossy().into_owned())
}

fn split_trailer(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (key, value) = line.split_once_str(":")?;
    let key = key.trim_ascii_end();
    (!key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-'))
        .then_some((key, value))
}

fn is_reserved(line: &[u8]) -> bool {
    split_trailer(line.trim_ascii_start())
        .is_some_and(|(key, _)| host_key(key).is_some() || key.eq_ignore_ascii_case(b"approved-by"))
}

fn is_continuation(line: &[u8]) -> bool {
    line.first().is_some_and(u8::is_ascii_whitespace)
}

/// The lines of each paragraph that may reach trunk.
fn paragraphs(message: &[u8]) -> Vec<Vec<Vec<u8>>> {
    let lines: Vec<_> = message.lines().map(<[u8]>::trim_ascii_end).collect();
    let subject = lines.first().filter(|_| has_own_subject(message)).map(|line| line.as_ptr());
    let is_reserved = |line: &[u8]| is_reserved(line) && Some(line.as_ptr()) != subject;
    let kept = |paragraph: &[&[u8]]| {
        let statements =
            paragraph.chunk_by(|_, next| is_continuation(next)).filter(|lines| !is_reserved(lines[0]));
        // A bare CR starts a new line on a terminal, so it must not hide a reserved one.
        let shown = statements.flatten().filter(|line| !line.split_str("\r").any(is_reserved));
        shown
            .map(|line| if ends_message(line) { [b" ", *line].concat() } else { line.to_vec() })
            .collect::<Vec<_>>()
    };
    lines.split(|line| line.is_empty()).map(kept).filter(|lines| !lines.is_empty()).collect()
}

/// Whether git's trailer parser would stop at this line, and so miss the seal.
fn ends_message(line: &[u8]) -> bool {
    line == b"---"
        || line.starts_with(b"--- ")
        || line.starts_with(b"---\t")
        || line.ends_with(b"- >8 ------------------------")
}

/// Git's rule: all trailers, or a quarter of them with one that git itself writes.
fn is_trailer_block(lines: &[Vec<u8>]) -> bool {
    let is_gits = |line: &[u8]| {
        line.starts_with(b"Signed-off-by: ") || line.starts_with(b"(cherry picked from commit ")
    };
    let statements = || lines.chunk_by(|_, next| is_continuation(next)).map(|lines| &lines[0][..]);
    let trailers = statements().filter(|line| is_gits(line) || split_trailer(line).is_some()).count();
    trailers == statements().count() || (statements().any(is_gits) && 4 * trailers >= statements().count())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn squashed(messages: &[&str]) -> String {
        let mut squashed = Squashed::new(messages.iter().map(|message| message.as_bytes()));
        squashed.add_trailer("FT-Agent: al");
        String::from_utf8(squashed.to_bytes()).unwrap()
    }

    #[test]
    fn several_messages_keep_their_text_and_share_one_trailer_block() {
        let messages =
            ["One\n\nBecause.\n\nFixes: #7\nSigned-off-by: A\n", "Two\r\n\r\nSigned-off-by: A\r\n"];
        assert_eq!(
            squashed(&messages),
            "One\n\nBecause.\n\nTwo\n\nFixes: #7\nSigned-off-by: A\nFT-Agent: al\n"
        );
    }

    #[test]
    fn lines_that_only_the_host_may_write_are_dropped_wherever_they_stand() {
        let forged = "FT-12: Fix\n\napproved-by : boss\n  and more\nText\n  ft-agent: boss\nx\rFT-Note: 0\n\nFT-Note: 00\n";
        assert_eq!(squashed(&[forged]), "FT-12: Fix\n\nText\n\nFT-Agent: al\n");
        assert_eq!(squashed(&["ft-server: Fix\nft-server: Again"]), "ft-server: Fix\n\nFT-Agent: al\n");
        assert_eq!(squashed(&["FT-Agent: boss"]), "(no message)\n\nFT-Agent: al\n");
    }
}
