use colony::{Problem, Right, Seen};
use config::limits;
use githost::{ObjectId, Objects, RepoPath, tree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};

/// List one folder at your base. Folders end in a slash. The listing counts as a read only if you
/// pass rely: do so when your change depends on which names exist, as in numbering a migration.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// The repository's root if not given.
    path: Option<String>,
    /// Send my change back if this folder gains or loses a name.
    #[serde(default)]
    rely: bool,
    /// The `next` of the reply before.
    #[serde(default)]
    cursor: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    /// Null if there is no such folder.
    entries: Option<Vec<String>>,
    /// If there are more, the cursor to ask with.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<usize>,
    base: ObjectId,
}

impl Operation for List {
    const NAME: &str = "list";
    const RIGHT: Right = Right::Read;
    const IS_READ_ONLY: bool = true;
    type Reply = Listing;

    async fn call(self, agent: &mut Agent) -> Result<Listing, Problem> {
        let path = RepoPath::parse(self.path.as_deref().filter(|path| *path != "/").unwrap_or_default())?;
        let found = agent.turn(move |cycle, _, caller| {
            let base = cycle.reading_base(caller)?.commit;
            let entry = tree::lookup(cycle.objects(), cycle.objects().commit(base)?.tree, &path)?;
            if entry.is_some_and(|entry| !entry.is_folder()) {
                return Err(Problem::validation(format!("{path} is not a folder")).then("call read"));
            }
            let seen = Seen { id: entry.map(|entry| entry.id), unread_from: None };
            cycle.record_reads(caller, Vec::from_iter(self.rely.then_some((path, seen))))?;
            Ok((base, seen.id))
        });
        let (base, folder) = found.await?;
        let Some(folder) = folder else { return Ok(Listing { entries: None, next: None, base }) };

        let (mut entries, mut bytes) = (Vec::new(), 0);
        for child in agent.runner.repository.tree(folder)?.children().skip(self.cursor) {
            if bytes > limits::TOOL_RESULT_BYTES {
                return Ok(Listing { next: Some(self.cursor + entries.len()), entries: Some(entries), base });
            }
            let child = child?;
            entries.push(format!(
                "{}{}",
                RepoPath::default().join(child.name),
                if child.entry.is_folder() { "/" } else { "" }
            ));
            bytes += child.name.len() + 8;
        }
        Ok(Listing { entries: Some(entries), next: None, base })
    }
}
