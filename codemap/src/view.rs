//! One tree as the resolvers see it. Every look is logged, since whatever was looked at can change the answer.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use githost::tree::{Change, Finder};
use githost::{Entry, Error, ObjectId, Objects, RepoPath, Result};

use crate::language::{Dialect, Target, package_marked_by};
use crate::outline::{Name, Outline, Reach};
use crate::{CodeMap, name_hash};

pub struct View<'a> {
    pub(crate) map: &'a CodeMap,
    pub(crate) objects: &'a dyn Objects,
    tree: ObjectId,
    /// How the tree may differ from the one that `map` describes.
    changes: &'a [Change],
    finder: Finder<'a>,
    outlines: HashMap<RepoPath, Option<Arc<Outline>>>,
    answers: HashMap<(RepoPath, Question), Remembered>,
    /// The packages that `changes` bring.
    new_packages: Option<Vec<(Name, RepoPath)>>,
    pub(crate) looks: Vec<Look>,
    /// The first failure to read. Until it is asked for, whatever could not be read seems to be missing.
    failure: Option<Error>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Look {
    /// Something that is there was used: for a name that it has or lacks, or else as a whole.
    Used(RepoPath, Option<u32>),
    Linked(RepoPath, Link),
    Missed(RepoPath),
    Package(Name),
}

/// How closely one file depends on another.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub(crate) enum Link {
    /// It was looked at on the way.
    #[default]
    Passed,
    /// It declares something that is reached through a re-export.
    Reached,
    Imported,
    /// Of a folder: anything below it may be what is imported.
    Within,
}

#[derive(PartialEq, Eq, Hash)]
enum Question {
    Source(Name),
    Ambient(Name),
    Package(RepoPath),
    Sees(RepoPath, bool),
}

type Remembered = (Answer, Rc<[Look]>);

#[derive(Clone)]
enum Answer {
    Target(Target),
    Files(Rc<[RepoPath]>),
    Is(bool),
}

impl<'a> View<'a> {
    pub(crate) fn new(
        map: &'a CodeMap,
        objects: &'a dyn Objects,
        tree: ObjectId,
        changes: &'a [Change],
    ) -> Self {
        Self {
            map,
            objects,
            tree,
            changes,
            finder: Finder::new(objects),
            outlines: HashMap::default(),
            answers: HashMap::default(),
            new_packages: None,
            looks: Vec::new(),
            failure: None,
        }
    }

    /// Passes on `answer`, unless something that it rests on could not be read.
    pub(crate) fn sound<T>(&mut self, answer: T) -> Result<T> {
        self.failure.take().map_or(Ok(answer), Err)
    }

    pub(crate) fn keep<T: Default>(&mut self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            T::default()
        })
    }

    /// Not logged.
    pub(crate) fn entry(&mut self, path: &RepoPath) -> Option<Entry> {
        let found = self.finder.lookup(self.tree, path);
        self.keep(found)
    }

    /// Not logged.
    pub(crate) fn outline(&mut self, path: &RepoPath) -> Option<Arc<Outline>> {
        if let Some(known) = self.outlines.get(path) {
            return known.clone();
        }
        let entry = self.entry(path);
        let outline = self.keep(self.map.outlines.of(self.objects, path, entry));
        self.outlines.insert(path.clone(), outline.clone());
        outline
    }

    pub(crate) fn content(&mut self, path: &RepoPath) -> bytes::Bytes {
        let file = self.entry(path).filter(|entry| entry.is_file());
        self.keep(file.map(|file| self.objects.blob(file.id)).transpose()).unwrap_or_default()
    }

    pub(crate) fn warm(&mut self, files: &[RepoPath]) {
        let entries: Vec<_> = files.iter().map(|file| (file, self.entry(file))).collect();
        self.map.outlines.warm(self.objects, entries);
    }

    /// Gives `path` back if a file stands there.
    pub(crate) fn file(&mut self, path: RepoPath) -> Option<RepoPath> {
        self.probe(&path, false).then_some(path)
    }

    pub(crate) fn is_folder(&mut self, path: &RepoPath) -> bool {
        self.probe(path, true)
    }

    /// The outline of a manifest.
    pub(crate) fn consult(&mut self, path: &RepoPath) -> Option<Arc<Outline>> {
        self.probe(path, false).then(|| self.outline(path))?
    }

    /// The outline of a file, to see what it has under `name`.
    pub(crate) fn ask(&mut self, path: &RepoPath, name: &str) -> Option<Arc<Outline>> {
        let outline = self.outline(path);
        self.looks.push(if outline.is_some() {
            Look::Used(path.clone(), Some(name_hash(name)))
        } else {
            Look::Missed(path.clone())
        });
        outline
    }

    pub(crate) fn files_in(&mut self, folder: &RepoPath) -> Vec<RepoPath> {
        let Some(entry) = self.entry(folder).filter(|entry| entry.is_folder()) else { return Vec::new() };
        let files = self.objects.tree(entry.id).and_then(|tree| {
            let files =
                tree.children().filter(|child| !child.as_ref().is_ok_and(|child| child.entry.is_folder()));
            files.map(|child| Ok(folder.join(child?.name))).collect()
        });
        self.keep(files)
    }

    /// The files that mark a package called `name`, those nearest to `from` first.
    pub(crate) fn packages(&mut self, name: &str, from: &RepoPath) -> Vec<RepoPath> {
        self.looks.push(Look::Package(name.into()));
        if self.new_packages.is_none() {
            let written =
                self.changes.iter().map(|change| &change.path).filter(|path| may_mark_package(path));
            self.new_packages = Some(
                written.filter_map(|path| Some((self.package_marked_by(path)?, path.clone()))).collect(),
            );
        }
        let mut files = self.keep(self.map.packages(name));
        files.extend(
            self.new_packages.iter().flatten().filter(|(new, _)| new == name).map(|(_, file)| file.clone()),
        );
        files.retain(|file| self.package_marked_by(file).is_some_and(|marked| marked == name));
        let shared =
            |file: &RepoPath| file.names().zip(from.names()).take_while(|(it, own)| it == own).count();
        files.sort_by_key(|file| (std::cmp::Reverse(shared(file)), file.names().count()));
        files
    }

    pub(crate) fn package_marked_by(&mut self, path: &RepoPath) -> Option<Name> {
        package_marked_by(path, &*may_mark_package(path).then(|| self.outline(path))??)
    }

    pub(crate) fn resolve(&mut self, from: &RepoPath, source: &Name) -> Target {
        let Some(dialect) = Dialect::of(from) else { return Target::Unknown };
        let find = |view: &mut Self| Answer::Target(dialect.language().resolve(view, from, source));
        if let Answer::Target(target) = self.answer(from, Question::Source(source.clone()), find) {
            target
        } else {
            Target::Unknown
        }
    }

    pub(crate) fn ambient(&mut self, from: &RepoPath, name: &Name) -> Option<RepoPath> {
        let language = Dialect::of(from)?.language();
        let find = |view: &mut Self| {
            Answer::Target(language.ambient(view, from, name).map_or(Target::Outside, Target::File))
        };
        if let Answer::Target(Target::File(file)) = self.answer(from, Question::Ambient(name.clone()), find) {
            Some(file)
        } else {
            None
        }
    }

    pub(crate) fn package_files(&mut self, folder: &RepoPath, viewer: &RepoPath) -> Rc<[RepoPath]> {
        let Some(dialect) = Dialect::of(viewer) else { return Rc::default() };
        let find =
            |view: &mut Self| Answer::Files(dialect.language().package_files(view, folder, viewer).into());
        if let Answer::Files(files) = self.answer(viewer, Question::Package(folder.clone()), find) {
            files
        } else {
            Rc::default()
        }
    }

    pub(crate) fn sees(&mut self, viewer: &RepoPath, owner: &RepoPath, reach: Reach) -> bool {
        let Some(dialect) = Dialect::of(owner) else { return true };
        let find = |view: &mut Self| Answer::Is(dialect.language().sees(view, viewer, owner, reach));
        matches!(
            self.answer(viewer, Question::Sees(owner.clone(), reach == Reach::Crate), find),
            Answer::Is(true)
        )
    }

    /// Works an answer out once, and logs its looks each time.
    fn answer(
        &mut self,
        asker: &RepoPath,
        question: Question,
        find: impl FnOnce(&mut Self) -> Answer,
    ) -> Answer {
        let key = (asker.clone(), question);
        if let Some((answer, looks)) = self.answers.get(&key) {
            self.looks.extend_from_slice(looks);
            return answer.clone();
        }
        let start = self.looks.len();
        let answer = find(self);
        self.answers.insert(key, (answer.clone(), self.looks[start..].into()));
        answer
    }

    fn probe(&mut self, path: &RepoPath, wants_folder: bool) -> bool {
        let is_there = self.entry(path).is_some_and(|entry| entry.is_folder() == wants_folder);
        self.looks.push(if is_there { Look::Used(path.clone(), None) } else { Look::Missed(path.clone()) });
        is_there
    }
}

fn may_mark_package(path: &RepoPath) -> bool {
    matches!(path.file_name(), b"package.json" | b"go.mod" | b"__init__.py")
}
