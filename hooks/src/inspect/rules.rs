//! Holds files to the architecture rules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;
use codemap::{CodeMap, Destination, Dialect, Import, View};
use colony::{Area, Audit, Code, Demand, Rule, RuleId};
use config::limits;
use githost::tree::{self, Change};
use githost::{ObjectId, Objects, RepoPath, Result};
use rayon::prelude::*;

use super::Objection;
use crate::lanes::Context;
use crate::renames::renames;
use crate::text;

/// What is wrong in one file, by what would stay the same if only its line moved.
type Violations = BTreeMap<String, Violation>;

struct Violation {
    /// Follows the file's path in a sentence.
    text: String,
    /// More of the same is worse.
    weight: usize,
}

pub(super) struct Outcome {
    pub objections: Vec<Objection>,
    pub proof: Option<RuleId>,
}

struct Auditor<'a> {
    objects: &'a dyn Objects,
    tree: ObjectId,
    view: View<'a>,
}

/// How each of `files` in `tree` stands with each of `rules` that covers it.
pub fn audit(
    objects: &dyn Objects,
    code: &CodeMap,
    tree: ObjectId,
    rules: &[Arc<Rule>],
    files: &[RepoPath],
) -> Result<Vec<Audit>> {
    /// Files that share a view of the tree.
    const CHUNK: usize = 128;
    let audit = |files: &[RepoPath]| {
        let mut auditor = Auditor { objects, tree, view: code.view(objects, tree, &[]) };
        let pairs = files
            .iter()
            .flat_map(|path| rules.iter().filter(|rule| rule.covers(path)).map(move |rule| (rule, path)));
        let audit = |(rule, path): (&Arc<Rule>, &RepoPath)| {
            let violations =
                auditor.violations(rule, path)?.into_values().map(|violation| violation.text).collect();
            Ok(Audit { rule: rule.clone(), path: path.clone(), violations })
        };
        pairs.map(audit).collect::<Result<Vec<_>>>()
    };
    Ok(files.par_chunks(CHUNK).map(audit).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Objects to each violation that `writes` add. A file that moves takes those that it had along.
pub(super) fn check(
    context: Context<'_>,
    writes: &[Change],
    reached: &BTreeSet<RepoPath>,
    landed: ObjectId,
) -> Result<Outcome> {
    let Context { objects, code, colony, trunk, .. } = context;
    let mut before = Auditor { objects, tree: trunk, view: code.view(objects, trunk, &[]) };
    let mut after = Auditor { objects, tree: landed, view: code.view(objects, landed, writes) };
    let (mut objections, mut served, mut moved) = (Vec::new(), None, None);
    let files = writes
        .iter()
        .map(|write| (&write.path, write.before.is_none()))
        .chain(reached.iter().map(|path| (path, false)));
    for (path, is_new) in files {
        for rule in colony.rules().filter(|rule| rule.covers(path)) {
            let has = after.violations(rule, path)?;
            if is_new && !has.is_empty() && moved.is_none() {
                moved = Some(
                    renames(objects, writes)?
                        .into_iter()
                        .map(|(old, new)| (new, old))
                        .collect::<BTreeMap<_, _>>(),
                );
            }
            let origin = moved.as_ref().and_then(|moved| moved.get(path)).filter(|old| rule.covers(old));
            let had = before.violations(rule, origin.unwrap_or(path))?;
            served = served.or((has.len() < had.len()).then_some(rule.id));
            let added =
                has.iter().filter(|(key, now)| had.get(*key).is_none_or(|then| then.weight < now.weight));
            let object = |(_, Violation { text, .. }): (_, &Violation)| {
                let why = if rule.why.is_empty() { String::new() } else { format!(" ({})", rule.why) };
                Objection::new(Code::BrokenRule, format!("{path} {text}, and by {}, {rule}{why}", rule.id))
            };
            objections.extend(added.take(limits::LISTED_FILES.saturating_sub(objections.len())).map(object));
        }
    }

    for Change { path, before: was, after: is } in writes {
        let is_edit = was.zip(*is).is_some_and(|(was, is)| was.mode == is.mode);
        if served.is_none() || !is_edit || !after.view.only_respells_imports(&mut before.view, path)? {
            return Ok(Outcome { objections, proof: None });
        }
    }
    Ok(Outcome { objections, proof: served })
}

impl Auditor<'_> {
    fn violations(&mut self, rule: &Rule, path: &RepoPath) -> Result<Violations> {
        let mut found = Violations::new();
        let mut add = |key: String, weight: usize, text: &dyn Fn() -> String| {
            found.entry(key).or_insert_with(|| Violation { text: text(), weight: 0 }).weight += weight;
        };
        let content = || {
            Ok::<_, githost::Error>(
                text::content(self.objects, tree::lookup(self.objects, self.tree, path)?)?
                    .unwrap_or_default(),
            )
        };
        match &rule.demand {
            Demand::ForbidImport(areas) => {
                for import in self.view.imports_of(path)? {
                    if let Some(target) = forbidden(&import, areas) {
                        add(target.clone(), 0, &|| format!("imports {target} at line {}", import.line));
                    }
                }
            }
            Demand::RequireExtension(ending) if Dialect::of(path).is_some_and(Dialect::is_script) => {
                for Import { line, source, .. } in
                    self.view.imports_of(path)?.into_iter().filter(|import| lacks(import, ending))
                {
                    add(source.clone(), 0, &|| format!("imports {source} at line {line}"));
                }
            }
            Demand::RequireExtension(_) => {}
            Demand::ForbidPattern(pattern) => {
                let content = content()?;
                let (mut line, mut counted) = (1, 0);
                for found in pattern.regex().find_iter(&content) {
                    (line, counted) =
                        (line + content[counted..found.start()].find_iter("\n").count(), found.start());
                    let quoted: String = found.as_bytes().chars().take(limits::QUOTED_LINE_CHARS).collect();
                    add(quoted.clone(), 1, &|| {
                        format!("has `{}` at line {line}", colony::text::line(&quoted))
                    });
                }
            }
            Demand::MaxLines(most) => {
                let lines = content()?.lines().count();
                if lines > *most as usize {
                    add(String::new(), lines, &|| format!("has {lines} lines"));
                }
            }
        }
        Ok(found)
    }
}

/// What is imported, if it lies in one of `areas`.
fn forbidden(Import { source, destination, .. }: &Import, areas: &[Area]) -> Option<String> {
    let is_covered = |path: &RepoPath| areas.iter().any(|area| area.covers(path));
    match destination {
        Destination::Path(path) => {
            // A package's folder is also meant by a glob for the files in it.
            let is_package = Dialect::of(path).is_none()
                && areas.iter().any(|area| area.path().is_none() && area.root() == path);
            (is_package || is_covered(path)).then(|| path.to_string())
        }
        Destination::Outside => {
            let names =
                [source.as_str(), source.split(['.', ':']).find(|name| !name.is_empty()).unwrap_or(source)];
            names
                .iter()
                .any(|name| is_covered(&RepoPath::default().join(name.as_bytes())))
                .then(|| source.clone())
        }
        Destination::Unresolved => None,
    }
}

/// `.js` is also met by `.mjs`, `.cjs` and `.jsx`, and `.ts` likewise.
fn lacks(Import { source, destination, .. }: &Import, ending: &str) -> bool {
    let is_script =
        matches!(destination, Destination::Path(path) if Dialect::of(path).is_some_and(Dialect::is_script));
    let written =
        source.split('?').next().and_then(|path| path.rsplit_once('.')).map_or("", |(_, written)| written);
    is_script
        && source.starts_with('.')
        && written.trim_start_matches(['m', 'c']).trim_end_matches('x') != &ending[1..]
}
