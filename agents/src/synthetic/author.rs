use std::time::SystemTime;

use githost::object::{Ident, write_commit};
use githost::{Additions, Entry, IdMap, Kind, Object, ObjectId, Objects, Overlay, RepoPath, Result, tree};

/// The path and the 2 KB of source of an agent's next file. No folder gets over 256 files.
pub fn new_file(agent: usize, step: usize) -> (String, String) {
    (
        format!("agents/g{}/a{agent}-{}/f{step}.ts", agent % 64, step / 256),
        super::project::module(&format!("{agent}-{step}")),
    )
}

/// An agent's branch, on which it keeps committing, held in memory.
#[derive(Clone, Default)]
pub struct Author {
    /// The head and its tree.
    head: Option<(ObjectId, ObjectId)>,
    /// The trees that the last commit wrote. The next one edits no others.
    trees: IdMap<Object>,
    commits: usize,
}

impl Author {
    /// Starts a branch with the commit that a colony is seeded with. Clone the result for each agent.
    pub fn start(files: impl Iterator<Item = (String, String)>) -> Result<(Self, ObjectId, Additions)> {
        let mut author = Self::default();
        let (head, objects) = author.commit_files("Start", files)?;
        // Agents add files only under a new folder of the root.
        author.trees.retain(|id, _| Some(*id) == author.head.map(|(_, root)| root));
        Ok((author, head, objects))
    }

    /// Commits the next new file of agent number `agent`.
    pub fn add_file(&mut self, agent: usize) -> Result<(ObjectId, Additions)> {
        let (path, content) = new_file(agent, self.commits - 1);
        self.commit_files(&format!("Add {path}"), [(path, content)].into_iter())
    }

    fn commit_files(
        &mut self,
        subject: &str,
        files: impl Iterator<Item = (String, String)>,
    ) -> Result<(ObjectId, Additions)> {
        let mut objects = Overlay::new(self);
        let write = |(path, content): (String, String)| {
            Ok((RepoPath::parse(&path)?, objects.write(Kind::Blob, content, None)?))
        };
        let files = files.map(write).collect::<Result<Vec<_>>>()?;
        let (parent, root) = self.head.unzip();
        let entries = files.iter().map(|(path, blob)| (path, Some(Entry::file(*blob))));
        let tree = tree::edit(&mut objects, root.unwrap_or(ObjectId::EMPTY_TREE), entries)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let ident = format!("Agent <agent@example.invalid> {now} +0000");
        let commit = write_commit(
            tree,
            parent.as_slice(),
            [Ident(ident.as_bytes()); 2],
            &[],
            format!("{subject}\n").as_bytes(),
        );
        let head = objects.write(Kind::Commit, commit, None)?;

        let added = objects.into_additions();
        let trees = added.objects().filter(|(_, object)| object.kind == Kind::Tree);
        self.trees = trees.map(|(id, tree)| (id, tree.clone())).collect();
        (self.head, self.commits) = (Some((head, tree)), self.commits + 1);
        Ok((head, added))
    }
}

impl Objects for Author {
    fn find(&self, id: ObjectId) -> Result<Option<Object>> {
        Ok(self.trees.get(&id).cloned())
    }
}
