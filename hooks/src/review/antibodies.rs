//! Antibodies: what people have rejected, kept in the repository as questions that review asks of later changes.

use std::sync::{Arc, LazyLock};

use colony::{AgentName, Area, ProposalId, text};
use githost::{Entry, Kind, ObjectId, Overlay, RepoPath, Result, tree};
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};

use super::redact;
use crate::lanes::Context;

const FOLDER: &str = ".firetrident/antibodies";

#[derive(Debug, Serialize, Deserialize)]
pub struct Antibody {
    /// Its file's, without the ending.
    #[serde(skip)]
    pub name: String,
    pub version: u32,
    /// A yes counts against a change.
    pub question: String,
    /// It is asked of changes that write here.
    pub scope: Vec<Area>,
    pub by: Option<AgentName>,
}

static PARSED: LazyLock<Cache<ObjectId, Arc<[Arc<Antibody>]>>> = LazyLock::new(|| Cache::new(32));

/// Those on trunk, newest first. A file that is none is passed over.
pub fn all(Context { objects, trunk, .. }: Context<'_>) -> Result<Arc<[Arc<Antibody>]>> {
    let Some(folder) = tree::lookup(objects, trunk, &RepoPath::parse(FOLDER)?)?.filter(|it| it.is_folder())
    else {
        return Ok(Arc::default());
    };
    PARSED.get_or_insert_with(&folder.id, || {
        let mut found = Vec::new();
        for (path, entry) in codemap::files_of(objects, folder.id, |_| true)? {
            let content = crate::text::content(objects, Some(entry))?.unwrap_or_default();
            let read =
                serde_json::from_str(String::from_utf8_lossy(&content).trim_start_matches('\u{feff}')).ok();
            found.extend(read.map(|it: Antibody| {
                Arc::new(Antibody {
                    name: path.to_string().trim_end_matches(".json").into(),
                    question: text::line(&it.question),
                    ..it
                })
            }));
        }
        found.sort_by_key(|it| std::cmp::Reverse((it.name.len(), it.name.clone())));
        Ok(found.into())
    })
}

/// `trunk` with one that is made of a rejection.
pub fn add(
    objects: &mut Overlay<'_>,
    Context { colony, trunk, .. }: Context<'_>,
    rejected: ProposalId,
    paths: &[RepoPath],
    by: &AgentName,
    why: &str,
) -> Result<ObjectId> {
    let region = |path: &RepoPath| {
        Some(path.leading_folders(colony.policy.lanes.region_depth.into()))
            .filter(|it| !it.is_root())
            .unwrap_or(path.clone())
    };
    let regions: std::collections::BTreeSet<_> = paths.iter().map(region).collect();
    let antibody = Antibody {
        name: rejected.to_string(),
        version: 1,
        question: format!(
            "A reviewer rejected an earlier change, saying: \"{}\" Does this change have the same fault?",
            redact(why)
        ),
        scope: regions.into_iter().take(config::limits::INTENT_LIST_ITEMS).map(Area::from).collect(),
        by: Some(by.clone()),
    };
    let content = serde_json::to_string_pretty(&antibody).expect("an antibody always encodes") + "\n";
    let file = Entry::file(objects.write(Kind::Blob, content, None)?);
    tree::edit(objects, trunk, [(&RepoPath::parse(&format!("{FOLDER}/{}.json", antibody.name))?, Some(file))])
}
