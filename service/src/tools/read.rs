use bstr::ByteSlice;
use colony::{Caller, Problem, ProblemKind, Right, Seen};
use config::limits;
use githost::tree::Finder;
use githost::{Entry, Mode, ObjectId, Objects, RepoPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};
use crate::engine::Cycle;

const CUT: &str = "this one line is too long, and is cut";

/// Read files at your base. Read every file that your change depends on: it lands only if they still
/// hold. Finding a file missing counts too, and gives nulls. A long file is cut, and nextLine says
/// where to go on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Read {
    /// From the repository's root.
    path: Option<String>,
    /// Several at once, at most 64.
    #[serde(default)]
    paths: Vec<String>,
    /// The first line to return, counted from 1.
    start_line: Option<u32>,
    /// The last line to return.
    end_line: Option<u32>,
    /// If your intent is to merge upstream: read upstream's version instead.
    #[serde(default)]
    upstream: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Files {
    files: Vec<File>,
    /// Paths that did not fit in this reply. Read them in another call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<RepoPath>,
    base: ObjectId,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct File {
    path: RepoPath,
    blob: Option<ObjectId>,
    /// If there are more lines, the `startLine` to ask for next.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_line: Option<u32>,
    /// Why the content is not all there, or is not a file's.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    content: Option<String>,
}

impl Operation for Read {
    const NAME: &str = "read";
    const RIGHT: Right = Right::Read;
    const IS_READ_ONLY: bool = true;
    type Reply = Files;

    async fn call(self, agent: &mut Agent) -> Result<Files, Problem> {
        let paths = self
            .path
            .iter()
            .chain(&self.paths)
            .map(|path| RepoPath::parse(path))
            .collect::<Result<Vec<_>, _>>()?;
        let lines = (self.start_line.unwrap_or(1), self.end_line.unwrap_or(u32::MAX));
        if paths.is_empty() {
            return Err(Problem::validation("path or paths is needed").then("call list to see what there is"));
        } else if paths.len() > limits::INLINE_FILES {
            return Err(Problem::new(
                ProblemKind::TooLarge,
                format!("paths has over {} entries", limits::INLINE_FILES),
            )
            .then("read them in several calls"));
        } else if lines.0 == 0 || lines.1 < lines.0 {
            return Err(Problem::validation("startLine counts from 1, and endLine cannot be less"));
        }
        agent.turn(move |cycle, _, caller| read(cycle, caller, paths, lines, self.upstream)).await
    }
}

fn read(
    cycle: &mut Cycle<'_>,
    caller: &Caller,
    paths: Vec<RepoPath>,
    lines: (u32, u32),
    is_upstreams: bool,
) -> Result<Files, Problem> {
    let base = if is_upstreams {
        let conflict =
            cycle.colony().lease_of(&caller.name).and_then(|lease| cycle.colony().conflict_of(lease.intent));
        conflict.ok_or_else(|| Problem::validation("upstream: your intent is not to merge it"))?.commit.1
    } else {
        cycle.reading_base(caller)?.commit
    };
    let (objects, member) = (cycle.objects(), cycle.colony().member(&caller.name));
    let (root, mut finder) = (objects.commit(base)?.tree, Finder::new(objects));
    let (mut reply, mut seen) = (Files { files: Vec::new(), unread: Vec::new(), base }, Vec::new());
    // The second bounds the time spent on the colony's own thread.
    let (mut room, mut allowance) = (limits::TOOL_RESULT_BYTES, limits::TEXT_FILE_BYTES as u64);
    for path in paths {
        let entry = finder.lookup(root, &path)?;
        if entry.is_some_and(Entry::is_folder) {
            return Err(Problem::validation(format!("{path} is a folder")).then("call list"));
        }
        let size = entry
            .filter(|entry| entry.mode != Mode::Submodule)
            .map_or(Ok(0), |entry| objects.size_of(entry.id))?;
        let is_whole = lines == (1, u32::MAX);
        if !reply.files.is_empty() && (size > allowance || room == 0 || (is_whole && size > room as u64)) {
            reply.unread.push(path);
            continue;
        }
        let file = file(objects, path, entry, lines, room)?;
        if file.note == Some(CUT) && !reply.files.is_empty() {
            reply.unread.push(file.path);
            continue;
        }
        (room, allowance) = (
            room.saturating_sub(file.content.as_ref().map_or(0, String::len)),
            allowance.saturating_sub(size),
        );

        let earlier =
            member.and_then(|member| member.reads.get(&file.path)).filter(|earlier| earlier.id == file.blob);
        let unread_from = match earlier.map_or(Some(1), |earlier| earlier.unread_from) {
            _ if entry.is_none() => None,
            Some(first) if lines.0 <= first && file.note.is_none() => {
                file.next_line.map(|next| next.max(first))
            }
            unchanged => unchanged,
        };
        seen.push((file.path.clone(), Seen { id: file.blob, unread_from }));
        reply.files.push(file);
    }
    if !is_upstreams {
        cycle.record_reads(caller, seen)?;
    }
    Ok(reply)
}

/// As many of `lines` as fit in `room` bytes.
fn file(
    objects: &dyn Objects,
    path: RepoPath,
    entry: Option<Entry>,
    (first, last): (u32, u32),
    room: usize,
) -> Result<File, Problem> {
    let mut file =
        File { path, blob: entry.map(|entry| entry.id), next_line: None, note: None, content: None };
    let Some(entry) = entry else { return Ok(file) };
    if entry.mode == Mode::Submodule {
        return Ok(File { note: Some("a submodule, whose commit is given as blob"), ..file });
    }
    let data = hooks::text::content(objects, Some(Entry::file(entry.id)))?;
    let Some(text) = data.as_ref().and_then(|data| data.to_str().ok()) else {
        return Ok(File { note: Some("binary, not UTF-8, or over 8 MiB: use git for it"), ..file });
    };
    let content = file.content.insert(String::new());
    for (number, line) in (1..).zip(text.split_inclusive('\n')).skip(first as usize - 1) {
        if number > last || content.len() + line.len() > room {
            let is_too_long = content.is_empty() && number <= last;
            if is_too_long {
                content.push_str(&line[..line.floor_char_boundary(room)]);
                file.note = Some(CUT);
            }
            file.next_line = Some(number + u32::from(is_too_long));
            break;
        }
        content.push_str(line);
    }
    file.note = file
        .note
        .or((entry.mode == Mode::Link).then_some("a symbolic link, whose target is given as content"));
    Ok(file)
}
