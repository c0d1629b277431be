//! What an agent's program has read in a work tree with its own tools.
//!
//! A read is kept as its path and the commit that was checked out, until the file is read again or the work
//! lands. So a rebase hides nothing. The blob is looked up later, without the agent's own unlanded edits.

mod news;
mod payload;
mod shell;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use colony::Problem;
use githost::ObjectId;
pub use payload::Payload;
pub(crate) use payload::files_of_call;
use serde::{Deserialize, Serialize};
pub(crate) use shell::files_read_by;

use crate::git::Git;
use crate::{cannot, landed};

pub struct ReadLog {
    git: Git,
    root: PathBuf,
    head: String,
    /// Inside the work tree's git folder.
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    Read {
        path: String,
        head: String,
        exists: bool,
    },
    /// This commit took all earlier reads along.
    Proposed(String),
}

/// A path, and the blob that was relied on there.
pub type Reads = BTreeMap<String, Option<ObjectId>>;

impl ReadLog {
    /// Of the work tree that `folder` lies in.
    pub fn find(folder: &Path) -> Result<Self, Problem> {
        let facts = Git::at(folder).text(&["rev-parse", "--show-toplevel", "--absolute-git-dir", "HEAD"])?;
        let [root, own, head] = facts.lines().collect::<Vec<_>>()[..] else {
            return Err(Problem::validation(format!("{} is in no work tree", folder.display())));
        };
        Ok(Self {
            git: Git::at(root),
            root: root.into(),
            head: head.into(),
            folder: Path::new(own).join("firetrident"),
        })
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    /// Folders, and whatever lies outside the work tree, are passed over.
    pub fn record(&self, files: &[PathBuf]) -> Result<(), Problem> {
        let line = |file: &PathBuf| {
            let real = file.canonicalize().ok();
            let place =
                real.clone().or_else(|| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?)))?;
            let path =
                place.strip_prefix(&self.root).ok().filter(|path| !path.starts_with(".git"))?.to_str()?;
            let is_fit = !place.is_dir() && !path.contains(char::is_control) && path.trim() == path;
            is_fit.then(|| Line::Read { path: path.into(), head: self.head.clone(), exists: real.is_some() })
        };
        self.append(files.iter().filter_map(line))
    }

    pub fn mark_proposed(&self, head: &str) -> Result<(), Problem> {
        self.append([Line::Proposed(head.into())])
    }

    pub fn clear(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    /// `trunk` is the newest commit of it that the clone has.
    pub fn reads(&self, trunk: &str) -> Result<Reads, Problem> {
        let text = fs::read_to_string(self.folder.join("reads")).unwrap_or_default();
        let mut latest = BTreeMap::new();
        for line in text.lines().rev().flat_map(serde_json::from_str) {
            match line {
                Line::Read { path, head, exists } => drop(latest.entry(path).or_insert((head, exists))),
                Line::Proposed(head) if self.has_landed(&head, trunk) => break,
                Line::Proposed(_) => {}
            }
        }
        let mut by_head = BTreeMap::<_, Vec<_>>::new();
        for (path, (head, exists)) in &latest {
            by_head.entry(head).or_default().push((path, *exists));
        }
        let mut reads = Reads::new();
        for (head, files) in by_head {
            let blobs =
                self.blobs(&landed::ground_of(&self.git, head, trunk)?, files.iter().map(|(path, _)| *path))?;
            for (path, exists) in files {
                // One that was there and is not on trunk is the agent's own, or ignored.
                let blob = blobs.get(path).copied();
                reads.extend((blob.is_some() || !exists).then(|| (path.clone(), blob)));
            }
        }
        Ok(reads)
    }

    fn has_landed(&self, head: &str, trunk: &str) -> bool {
        let wanted = format!("--grep=^{}: {head}$", notes::HEAD_TRAILER);
        self.git.query(&["rev-list", "-1", "--first-parent", &wanted, trunk, "--not", head]).is_some()
    }

    fn blobs<'a>(
        &self,
        commit: &'a str,
        paths: impl Iterator<Item = &'a String>,
    ) -> Result<BTreeMap<String, ObjectId>, Problem> {
        let arguments = ["--literal-pathspecs", "ls-tree", "-z", commit, "--"]
            .into_iter()
            .chain(paths.map(String::as_str));
        let entry = |entry: &str| {
            let (facts, path) = entry.split_once('\t')?;
            Some((path.to_owned(), facts.split_once(" blob ")?.1.parse().ok()?))
        };
        Ok(self.git.text(&Vec::from_iter(arguments))?.split('\0').filter_map(entry).collect())
    }

    /// In one write, since a program runs several tools at once.
    fn append(&self, lines: impl IntoIterator<Item = Line>) -> Result<(), Problem> {
        let text: String = lines.into_iter().map(|line| format!("{}\n", serde_json::json!(line))).collect();
        let append = || {
            fs::create_dir_all(&self.folder)?;
            fs::File::options()
                .create(true)
                .append(true)
                .open(self.folder.join("reads"))?
                .write_all(text.as_bytes())
        };
        append().map_err(cannot("record a read"))
    }
}

/// As the value of the push option `hooked`.
pub fn spelled((path, blob): (&String, &Option<ObjectId>)) -> String {
    format!("{path}@{}", blob.unwrap_or(ObjectId::NULL))
}
