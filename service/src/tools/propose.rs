use std::collections::BTreeMap;
use std::hash::BuildHasher;

use colony::{AgentName, Caller, IntentId, Outcome, Problem, ProblemKind, Right, text};
use config::limits;
use githost::wire::offload;
use githost::{Additions, ObjectId, Overlay, RefName, RepoPath};
use hooks::admit::inline::{self, FileEdit, Inline};
use hooks::admit::{Admission, Options, admit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation, waiting};
use crate::engine::{Action, Applied, Cycle, Prepared};
use crate::ops::Standing;
use crate::runner::Awaited;

/// Propose a change, as files or as a commit in your workspace, and get its verdict: landed, closed
/// (it changes nothing), waiting (for a person; go on to other work), pending (call inbox), returned
/// (read reason, then take and read again) or rejected (do not try again). This takes your read set
/// along and clears it. Sent again unchanged, it repeats its answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Propose {
    /// The commit message: a subject line, then why. Needed with files.
    summary: Option<String>,
    /// At most 64 entries, 256 KiB each and 512 KiB in all. Each has content, or find and replace, or delete.
    #[serde(default)]
    files: Vec<File>,
    /// Instead of files: a commit that you have pushed with `git push -o draft`.
    head_sha: Option<ObjectId>,
    /// The intent that this does. The one that you hold if not given.
    intent_id: Option<IntentId>,
    /// What you did not check. Reviewers see it.
    not_verified: Option<String>,
    /// One surprising fact about this code that would have shortened your work.
    lesson: Option<String>,
    /// If the change is mostly mechanical: "rename OLD NEW", or "module NAME". Only the rest is then reviewed.
    recipe: Option<String>,
    /// Set this if a change came back for a broken import, syntax or rule, or from a model, and you are sure that it is
    /// right. A person then judges it.
    #[serde(default)]
    appeal: bool,
    /// Keep the intent if the change is returned, so that no other agent takes it while you mend it.
    #[serde(default)]
    keep: bool,
    /// Seconds to wait for the verdict, at most 45.
    wait: Option<f64>,
}

#[derive(Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct File {
    path: String,
    /// The whole new text. If the file exists, you must have read all of it.
    content: Option<String>,
    /// Text that stands in the file exactly once.
    find: Option<String>,
    /// What to put in its place.
    replace: Option<String>,
    #[serde(default)]
    delete: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Proposed {
    #[serde(flatten)]
    verdict: Standing,
    /// Whether this repeats the answer to an earlier call.
    replayed: bool,
}

/// What is proposed.
enum Source {
    Files(String, Vec<(RepoPath, FileEdit)>),
    Head(Box<Admission>, Additions),
}

impl Operation for Propose {
    const NAME: &str = "propose";
    const RIGHT: Right = Right::Propose;
    type Reply = Proposed;

    async fn call(self, agent: &mut Agent) -> Result<Proposed, Problem> {
        let Self { summary, files, head_sha, intent_id, not_verified, lesson, recipe, appeal, keep, wait } =
            self;
        let wait = waiting(wait, limits::TOOL_WAIT)?;
        agent.runner.require_room()?;
        let call = foldhash::quality::FixedState::default()
            .hash_one((&summary, &files, head_sha, intent_id, appeal));
        let mut options = Options {
            intent: intent_id,
            not_verified: Vec::from_iter(not_verified.as_deref().map(text::line)),
            lesson: lesson.as_deref().map(text::line).filter(|lesson| !lesson.is_empty()),
            is_appeal: appeal,
            keeps_lease: keep,
            ..Options::default()
        };
        recipe.as_ref().map(|recipe| options.set("recipe", recipe)).transpose()?;
        let source = match (head_sha, files.is_empty()) {
            (None, false) => Source::Files(check_summary(summary)?, edits(files)?),
            (Some(head), true) => admit_head(agent, head, options.clone()).await?,
            _ => return Err(Problem::validation("give either files or headSha")),
        };
        let proposed = agent.turn(move |cycle, watchers, caller| {
            let earlier = cycle
                .colony()
                .member(&caller.name)
                .and_then(|member| member.last_call)
                .filter(|(known, _)| *known == call);
            let (outcome, replayed) = match earlier {
                Some((_, id)) => (cycle.outcome(id)?, true),
                None => propose(cycle, caller, source, options, call)?,
            };
            Ok((Awaited::new(outcome, cycle, watchers), replayed))
        });
        let (awaited, replayed) = proposed.await?;
        Ok(Proposed { verdict: Standing::from(&awaited.outcome(&agent.runner, wait).await?), replayed })
    }
}

/// Inline files are few and small, so their commit is made in the loop, at one moment with the read set.
fn propose(
    cycle: &mut Cycle<'_>,
    caller: &Caller,
    source: Source,
    mut options: Options,
    call: u64,
) -> Result<(Outcome, bool), Problem> {
    let (colony, agent) = (cycle.colony(), &caller.name);
    let (mut admission, objects) = match source {
        Source::Head(admission, objects) => (admission, objects),
        Source::Files(summary, edits) => {
            options.intent = options.intent.or(colony.current_intent(agent));
            // Asked first, so that an agent whose intent is gone is told that, and not to read a file.
            colony.check_proposal(agent, options.intent, &cycle.past(options.intent)?)?;
            let (base, unread) = (colony.base_of(agent)?.0.commit, BTreeMap::new());
            let reads = colony.member(agent).map_or(&unread, |member| &member.reads);
            let mut objects = Overlay::new(cycle.objects());
            let head = inline::commit(
                &mut objects,
                Inline { agent, base, reads, summary: &summary, edits },
                cycle.now(),
            )?;
            let topic = options
                .intent
                .map_or_else(|| colony.next_proposal_id().to_string(), |intent| intent.to_string());
            let options = Options { is_made_here: true, ..options };
            let admission =
                admit(&mut objects, cycle.index(), agent, agent.workspace(&topic)?, head, options)?;
            (Box::new(admission), objects.into_additions())
        }
    };
    admission.submission.call = Some(call);
    admission.submission.intent = admission.submission.intent.or(colony.current_intent(agent));
    let push = Prepared {
        caller: caller.clone(),
        actions: vec![Ok(Action::Propose(admission))],
        objects,
        is_atomic: false,
    };
    match cycle.push(push).remove(0)? {
        Applied::Proposed { outcome, is_repeat, .. } => Ok((outcome, is_repeat)),
        other => unreachable!("a proposal was applied as {other:?}"),
    }
}

async fn admit_head(agent: &Agent, head: ObjectId, options: Options) -> Result<Source, Problem> {
    let (runner, name) = (agent.runner.clone(), agent.access.caller.name.clone());
    offload(move || {
        let mut objects = Overlay::new(&runner.repository);
        objects.keep(runner.repository.hold(&[head]));
        let admission =
            admit(&mut objects, &runner.index, &name, workspace_of(&runner, &name, head)?, head, options)?;
        Ok(Source::Head(Box::new(admission), objects.into_additions()))
    })
    .await
}

/// The agent's ref that holds `head`. Once there is a verdict that ref is gone, and any will do to repeat it.
fn workspace_of(
    runner: &crate::runner::Runner,
    agent: &AgentName,
    head: ObjectId,
) -> Result<RefName, Problem> {
    let refs = runner.repository.refs_under(&[agent.workspace_prefix()]);
    match refs.into_iter().find(|(_, target)| *target == head) {
        Some((name, _)) => Ok(name),
        None if runner.was_proposed_by(agent, head) => agent.workspace(&head.to_string()),
        None => Err(Problem::not_found(format!("headSha: {head} is not in your workspace"))
            .then(format!("push it first: git push -o draft origin HEAD:{}work", agent.workspace_prefix()))),
    }
}

fn check_summary(summary: Option<String>) -> Result<String, Problem> {
    match summary.filter(|summary| !summary.trim().is_empty()) {
        None => {
            Err(Problem::validation("summary is needed with files")
                .then("say in one line what the change does"))
        }
        Some(long) if long.len() > limits::TEXT_BYTES => {
            Err(too_large("summary", limits::TEXT_BYTES).then("shorten it"))
        }
        Some(summary) => Ok(summary),
    }
}

fn edits(files: Vec<File>) -> Result<Vec<(RepoPath, FileEdit)>, Problem> {
    if files.len() > limits::INLINE_FILES {
        return Err(Problem::new(
            ProblemKind::TooLarge,
            format!("files has over {} entries", limits::INLINE_FILES),
        )
        .then(USE_GIT));
    }
    let mut total = 0;
    let edit = |File { path, content, find, replace, delete }| {
        let bytes: usize = [&content, &find, &replace].into_iter().flatten().map(String::len).sum();
        total += bytes;
        let edit = match (content, find, replace, delete) {
            _ if bytes > limits::INLINE_FILE_BYTES => Err(too_large("it", limits::INLINE_FILE_BYTES)),
            _ if total > limits::INLINE_BYTES => Err(too_large("with it, files", limits::INLINE_BYTES)),
            (Some(content), None, None, false) => Ok(FileEdit::Write(content)),
            (None, Some(find), Some(replace), false) if !find.is_empty() => {
                Ok(FileEdit::Replace { find, replace })
            }
            (None, None, None, true) => Ok(FileEdit::Delete),
            _ => Err(Problem::validation(
                "give content, or a find that is not empty and replace, or delete: true",
            )),
        };
        let path = RepoPath::parse(&path)?;
        edit.map_err(|problem| problem.about(&path)).map(|edit| (path, edit))
    };
    files.into_iter().map(edit).collect()
}

const USE_GIT: &str = "split the change, use find and replace, or push it with git";

fn too_large(what: &str, limit: usize) -> Problem {
    Problem::new(ProblemKind::TooLarge, format!("{what} is over {limit} bytes")).then(USE_GIT)
}
