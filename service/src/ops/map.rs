//! The lie of the repository, and the marks on it: now, or at a moment of the event log.

use std::collections::BinaryHeap;

use bstr::ByteSlice;
use colony::{Mark, Problem, Record, Right};
use config::limits;
use githost::wire::offload;
use githost::{Entry, IdMap, ObjectId, Objects, RepoPath};
use jiff::Timestamp;

use super::Access;
use super::browse::entry_at;

pub struct Chart {
    /// The folder itself is first, and each comes before those in it.
    pub plots: Vec<Plot>,
    pub marks: Vec<Mark>,
    /// How many moments the log has, and when the one that was asked for was.
    pub moments: u64,
    pub at: Option<Timestamp>,
}

pub struct Plot {
    pub path: RepoPath,
    pub is_folder: bool,
    pub files: u64,
    /// Among the plots, largest first. None, for a folder too small or too wide to be opened.
    pub children: std::ops::Range<usize>,
}

impl Access {
    /// A replay is drawn on trunk as it is now.
    pub async fn chart(&self, folder: RepoPath, moment: Option<u64>) -> Result<Chart, Problem> {
        let (runner, area) = (self.running().await?, folder.clone().into());
        let live = self.in_cycle(Right::Read, move |cycle, _| {
            let colony = cycle.colony();
            Ok(match moment {
                None => (colony.chart(&area, limits::MAP_MARKS, cycle.now()), Vec::new()),
                Some(_) => (
                    Vec::new(),
                    colony.live_intents(Default::default()).map(|live| live.intent.clone()).collect(),
                ),
            })
        });
        let (live, archive) = tokio::join!(live, runner.archive());
        let ((mut marks, unfinished), archive) = (live?, archive?);
        offload(move || {
            let mut at = None;
            if let Some(moment) = moment {
                let lines = archive.lines_until(moment, limits::REPLAY_EVENTS)?;
                let records: Vec<Record> =
                    lines.iter().filter_map(|line| serde_json::from_slice(line).ok()).collect();
                let earlier = |id| match unfinished.binary_search_by_key(&id, |intent| intent.id) {
                    Ok(place) => Some(unfinished[place].clone()),
                    Err(_) => Some(runner.index.finished(id).ok()??.intent),
                };
                (marks, at) = (colony::replay(&records, earlier), records.last().map(|record| record.at));
            }
            let root = runner.tip().map(|tip| entry_at(&runner, tip, &folder)).transpose()?;
            let plots = root
                .map(|(_, entry)| survey(&runner.repository, &mut runner.file_counts.lock(), folder, entry));
            Ok(Chart { plots: plots.transpose()?.unwrap_or_default(), marks, moments: archive.frames(), at })
        })
        .await
    }
}

/// Opens the largest folders, for as long as there is room for what is in them.
fn survey(
    objects: &dyn Objects,
    counts: &mut IdMap<u64>,
    path: RepoPath,
    root: Entry,
) -> githost::Result<Vec<Plot>> {
    if counts.len() > limits::MAP_FOLDERS_KEPT {
        counts.clear();
    }
    let mut plot = |path, entry: Entry| {
        let files = if entry.is_folder() { count_files(objects, counts, entry.id)? } else { 1 };
        Ok::<_, githost::Error>((
            Plot { path, is_folder: entry.is_folder(), files, children: 0..0 },
            entry.id,
        ))
    };
    let mut plots = vec![plot(path, root)?.0];
    let mut closed = BinaryHeap::from_iter(root.is_folder().then_some((plots[0].files, 0, root.id)));
    while let Some((files, at, id)) = closed.pop() {
        let (folder, room) = (objects.tree(id)?, limits::MAP_PLOTS - plots.len());
        if at > 0 && (files < plots[0].files / 150 || folder.children().count() > room) {
            continue;
        }
        let children = folder
            .children()
            .map(|child| child.and_then(|child| plot(plots[at].path.join(child.name), child.entry)));
        let mut children = children.collect::<githost::Result<Vec<_>>>()?;
        children.retain(|(child, _)| child.files > 0 && child.path.as_bytes().is_utf8());
        children.sort_by_key(|(child, _)| std::cmp::Reverse(child.files));
        children.truncate(room);
        plots[at].children = plots.len()..plots.len() + children.len();
        for (child, id) in children {
            closed.extend(child.is_folder.then_some((child.files, plots.len(), id)));
            plots.push(child);
        }
    }
    Ok(plots)
}

/// `counts` remembers them by folder, so after a landing only the folders that it has changed are read.
fn count_files(objects: &dyn Objects, counts: &mut IdMap<u64>, root: ObjectId) -> githost::Result<u64> {
    let mut folders = vec![root];
    while let Some(&id) = folders.last() {
        let (depth, mut files) = (folders.len(), 0_u64);
        if !counts.contains_key(&id) {
            for child in objects.tree(id)?.children() {
                let entry = child?.entry;
                let known = if entry.is_folder() { counts.get(&entry.id).copied() } else { Some(1) };
                folders.extend(known.is_none().then_some(entry.id));
                files = files.saturating_add(known.unwrap_or(0));
            }
        }
        if folders.len() == depth {
            counts.entry(id).or_insert(files);
            folders.pop();
        }
    }
    Ok(counts[&root])
}
