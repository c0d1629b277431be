use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use colony::{Area, Problem, ProblemKind, Right};
use config::limits;
use githost::wire::offload;
use githost::{Entry, ObjectId, Objects, RepoPath, tree};
use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::{Agent, Operation};

const MATCHES: usize = 100;
/// What looking at an entry costs, as if it were bytes of a file.
const ENTRY_COST: usize = 256;

/// Search the text files at your base, line by line. A match is not a read: read the files that you
/// come to rely on. Without query, lists the files that path matches.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Search {
    /// The text to find.
    query: Option<String>,
    /// Treat query as a regular expression.
    #[serde(default)]
    regex: bool,
    #[serde(default)]
    ignore_case: bool,
    /// A file, folder or glob to search in, such as src/**/*.ts.
    path: Option<String>,
    /// The `next` of the reply before.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    /// If the search is not finished, the cursor to go on with.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    matches: Vec<Match>,
    base: ObjectId,
}

#[derive(Serialize, JsonSchema)]
struct Match {
    path: RepoPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

/// Keeps searches from taking the cores that landings need.
pub struct Searches {
    running: Arc<Semaphore>,
    queued: Semaphore,
}

impl Default for Searches {
    fn default() -> Self {
        Self {
            running: Arc::new(Semaphore::new(limits::RUNNING_SEARCHES)),
            queued: Semaphore::new(limits::QUEUED_SEARCHES),
        }
    }
}

impl Operation for Search {
    const NAME: &str = "search";
    const RIGHT: Right = Right::Read;
    const IS_READ_ONLY: bool = true;
    type Reply = Found;

    async fn call(self, agent: &mut Agent) -> Result<Found, Problem> {
        let compile = |query: &String| {
            let pattern = if self.regex { query.clone() } else { regex::escape(query) };
            RegexBuilder::new(&pattern)
                .case_insensitive(self.ignore_case)
                .multi_line(true)
                .crlf(true)
                .size_limit(1 << 20)
                .build()
        };
        let query = self
            .query
            .as_ref()
            .map(compile)
            .transpose()
            .map_err(|cause| Problem::validation(format!("query: {cause}")))?;
        let from = self.cursor.as_deref().map(parse_cursor).transpose()?.unwrap_or_default();
        let areas = Area::expand(self.path.as_deref().unwrap_or("."), limits::INLINE_FILES)
            .map_err(|problem| problem.about("path"))?;
        if areas.len() > limits::INLINE_FILES {
            return Err(Problem::validation("path has too many choices in braces").then("use a wider glob"));
        }
        let base = agent.turn(|cycle, _, caller| cycle.reading_base(caller)).await?.commit;

        let (searches, repository) = (&agent.access.service.0.searches, agent.runner.repository.clone());
        let busy = || {
            Problem::new(ProblemKind::Unavailable, "too many searches are waiting")
                .retry_in(Duration::from_millis(500))
        };
        let _queued = searches.queued.try_acquire().map_err(|_| busy())?;
        let running = searches.running.clone().acquire_owned().await.map_err(|_| busy())?;
        offload(move || search(&repository, base, &areas, query.as_ref(), &from).inspect(|_| drop(running)))
            .await
    }
}

/// A cursor is the line and the path at which to go on.
fn parse_cursor(cursor: &str) -> Result<(RepoPath, usize), Problem> {
    let parsed =
        cursor.split_once(':').and_then(|(line, path)| RepoPath::parse(path).ok().zip(line.parse().ok()));
    parsed.ok_or_else(|| Problem::validation("cursor is not the next of an earlier search"))
}

fn search(
    objects: &dyn Objects,
    base: ObjectId,
    areas: &[Area],
    query: Option<&Regex>,
    from: &(RepoPath, usize),
) -> Result<Found, Problem> {
    let mut found = Found { next: None, matches: Vec::new(), base };
    let is_shared = |root: &&RepoPath| areas.iter().all(|area| area.root() == *root);
    let root = areas.first().map(Area::root).filter(is_shared).cloned().unwrap_or_default();
    let start = tree::lookup(objects, objects.commit(base)?.tree, &root)?.ok_or_else(|| {
        Problem::not_found(format!("path: there is no {root} at your base"))
            .then("call list to see what there is")
    })?;
    let (mut pending, mut spent, mut shown): (Vec<(RepoPath, Entry)>, _, _) = (vec![(root, start)], 0, 0);
    // Trees are walked in the order of their whole paths, which is what makes a cursor work.
    while let Some((path, entry)) = pending.pop() {
        spent += ENTRY_COST;
        if entry.is_folder() {
            if path.join(b"\xff") >= from.0 {
                let (folder, end) = (objects.tree(entry.id)?, pending.len());
                for child in folder.children() {
                    pending.push(child.map(|child| (path.join(child.name), child.entry))?);
                }
                pending[end..].reverse();
            }
            continue;
        }
        if path < from.0 || !areas.iter().any(|area| area.covers(&path)) {
            continue;
        }
        if spent > limits::SEARCHED_BYTES {
            return Ok(Found { next: Some(format!("1:{path}")), ..found });
        }
        let content = query
            .map(|_| hooks::text::content(objects, Some(entry)))
            .transpose()?
            .flatten()
            .unwrap_or_default();
        spent += content.len();
        let first = if path == from.0 { from.1 } else { 1 };
        let lines = (1..).zip(content.lines()).take_while({
            let is_hit = query.is_some_and(|query| query.is_match(&content));
            move |_| is_hit
        });
        let hits = lines
            .filter(|(number, _)| *number >= first)
            .filter_map(|(number, line)| Some(Some((number, excerpt(line, query?.find(line)?.start())))));
        for hit in hits.chain(query.is_none().then_some(None)) {
            let (line, text) = hit.unzip();
            if shown > limits::TOOL_RESULT_BYTES || (line.is_some() && found.matches.len() == MATCHES) {
                return Ok(Found { next: Some(format!("{}:{path}", line.unwrap_or(1))), ..found });
            }
            shown += 32 + path.as_bytes().len() + text.as_ref().map_or(0, String::len);
            found.matches.push(Match { path: path.clone(), line, text });
        }
    }
    Ok(found)
}

/// The part of a line around the match at `at`.
fn excerpt(line: &[u8], at: usize) -> String {
    let start = if line.len() > limits::QUOTED_LINE_CHARS {
        at.saturating_sub(limits::QUOTED_LINE_CHARS / 3)
    } else {
        0
    };
    line[start..].chars().take(limits::QUOTED_LINE_CHARS).collect()
}
