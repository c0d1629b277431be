//! All that one file's imports rest on. If none of it changes, they lead where they led.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use githost::RepoPath;
use serde::{Deserialize, Serialize};

use crate::language::Dialect;
use crate::name_hash;
use crate::outline::{Flaw, Start, Use, UseKind};
use crate::trace::{Absence, End, Lack, Trace};
use crate::view::{Link, Look, View};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Links {
    pub used: BTreeMap<RepoPath, Edge>,
    /// The paths and packages that were looked for, as [`Sought`] gives them.
    pub sought: BTreeMap<Vec<u8>, BTreeSet<u32>>,
    /// What it imports that should be in the tree and is not.
    pub unresolved: BTreeSet<String>,
    pub flaw: Option<String>,
    pub has_tests: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edge {
    pub link: Link,
    /// The hashes of the names that were asked for there.
    pub names: BTreeSet<u32>,
}

/// Something that may come to exist, as a short word and a hash of the rest. One word stands for every
/// ending that was tried, in every folder.
pub(crate) struct Sought<'a>(pub &'a [u8], pub u32);

impl<'a> Sought<'a> {
    pub fn path(path: &'a RepoPath) -> Self {
        let name = path.file_name();
        let folder = &path.as_bytes()[..path.as_bytes().len() - name.len()];
        Self(name.split_str(".").next().unwrap_or(name), name_hash(folder))
    }

    pub fn package(name: &'a str) -> Self {
        Self(name.split(['/', '.']).next().unwrap_or(name).as_bytes(), name_hash(name))
    }
}

impl View<'_> {
    pub(crate) fn links(&mut self, file: &RepoPath) -> Links {
        let Some(outline) = self.outline(file) else { return Links::default() };
        // Large data files are common, and hide no imports.
        let is_gap = |flaw: &&Flaw| {
            matches!(flaw, Flaw::Syntax { .. }) || Dialect::of(file).is_some_and(Dialect::is_source)
        };
        let flaw = outline.flaw.as_ref().filter(is_gap).map(Flaw::to_string);
        let mut links = Links { flaw, has_tests: outline.has_tests, ..Links::default() };
        for used in &outline.uses {
            let trace = self.trace_use(file, used);
            if let (End::Absent(absence), UseKind::Import | UseKind::Inclusion) = (&trace.end, used.kind) {
                links.unresolved.extend(absence.as_unresolved(used));
            }
            self.looks.drain(..).for_each(|look| links.add(look));
        }
        links.used.remove(file);
        links
    }

    /// Leaves in the log just the looks of this use, with how closely it depends on each file.
    pub(crate) fn trace_use(&mut self, file: &RepoPath, used: &Use) -> Trace {
        self.looks.clear();
        let trace = self.trace(file, &used.route);
        let link = if used.kind == UseKind::Inclusion { Link::Reached } else { Link::Imported };
        self.looks.extend(trace.imported.as_ref().map(|module| Look::Linked(module.path().clone(), link)));
        if let End::Declared(declaration) = &trace.end {
            self.looks.push(Look::Linked(declaration.file.clone(), Link::Reached));
        }
        trace
    }
}

impl Links {
    fn add(&mut self, look: Look) {
        let mut seek = |Sought(word, rest)| self.sought.entry(word.into()).or_default().extend([rest]);
        match look {
            Look::Missed(path) => seek(Sought::path(&path)),
            Look::Package(name) => seek(Sought::package(&name)),
            Look::Used(path, name) => self.used.entry(path).or_default().names.extend(name),
            Look::Linked(path, link) => {
                let edge = self.used.entry(path).or_default();
                edge.link = edge.link.max(link);
            }
        }
    }
}

impl Absence {
    fn as_unresolved(&self, used: &Use) -> Option<String> {
        match &self.lack {
            Lack::File if matches!(&used.route.start, Start::Source(source) if *source == self.name) => {
                Some(self.name.to_string())
            }
            Lack::Export(module) if self.doubt == 0 => Some(format!("{} from {module}", self.name)),
            _ => None,
        }
    }
}
