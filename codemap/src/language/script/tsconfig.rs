//! Aliases from `tsconfig.json`, through `extends` and `references`.

use std::collections::BTreeMap;

use githost::RepoPath;
use serde_json::Value;

use super::package;
use super::resolve::{best_match, is_relative, module_at};
use crate::language::{Manifest, Target, ancestors, join};
use crate::view::View;

/// How many files one configuration is read from.
const MOST_FILES: usize = 32;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TsConfig {
    extends: Vec<String>,
    references: Vec<String>,
    /// Its `files` and `include`, if it has either.
    covers: Option<Vec<String>>,
    base_url: Option<String>,
    paths: Option<BTreeMap<String, Vec<String>>>,
}

impl TsConfig {
    /// The keys that make a JSON file of any name one of these.
    pub const KEYS: [&str; 3] = ["compilerOptions", "extends", "references"];

    pub fn read(json: &Value) -> Self {
        let options = &json["compilerOptions"];
        let references = json["references"].as_array().into_iter().flatten();
        let covers = [&json["files"], &json["include"]];
        Self {
            extends: strings(&json["extends"]),
            references: references.flat_map(|reference| strings(&reference["path"])).collect(),
            covers: covers
                .iter()
                .any(|list| list.is_array())
                .then(|| covers.into_iter().flat_map(strings).collect()),
            base_url: options["baseUrl"].as_str().map(String::from),
            paths: options["paths"]
                .as_object()
                .map(|paths| paths.iter().map(|(alias, to)| (alias.clone(), strings(to))).collect()),
        }
    }
}

/// A configuration and all that it extends, each with its folder, the one that counts most first.
struct Project(Vec<(RepoPath, TsConfig)>);

/// `Missing` if `source` is an alias that leads nowhere.
pub fn resolve(view: &mut View<'_>, from: &RepoPath, source: &str) -> Option<Target> {
    let candidates =
        ancestors(from).flat_map(|folder| [folder.join(b"tsconfig.json"), folder.join(b"jsconfig.json")]);
    let nearest = candidates.into_iter().find_map(|file| view.file(file))?;
    let nearest = Project::read(view, nearest);
    let (folder, own) = nearest.0.first()?;
    let mut projects = Vec::new();
    for path in own.references.iter().filter_map(|reference| join(folder, reference)) {
        // A project in a folder of its own has no say here.
        if path.as_bytes().ends_with(b".json") {
            projects.extend(Some(Project::read(view, path)).filter(|project| project.covers(from)));
        }
    }
    projects.insert(if nearest.covers(from) { 0 } else { projects.len() }, nearest);
    projects.iter().find_map(|project| project.resolve(view, source))
}

impl Project {
    fn read(view: &mut View<'_>, file: RepoPath) -> Self {
        let (mut read, mut pending) = (Vec::new(), vec![file]);
        for _ in 0..MOST_FILES {
            let Some(file) = pending.pop() else { break };
            let outline = view.consult(&file);
            let Some(Manifest::TypeScript(config)) = outline.as_ref().and_then(|it| it.manifest.as_deref())
            else {
                continue;
            };
            for base in &config.extends {
                let base = if is_relative(base) {
                    join(&file.parent(), base)
                } else {
                    package::path_in_workspace(view, &file, base)
                };
                pending.extend(base.and_then(|base| {
                    let with_ending = base.parent().join(&[base.file_name(), b".json"].concat());
                    [base.clone(), with_ending, base.join(b"tsconfig.json")]
                        .into_iter()
                        .find_map(|it| view.file(it))
                }));
            }
            read.push((file.parent(), config.clone()));
        }
        Self(read)
    }

    fn covers(&self, file: &RepoPath) -> bool {
        let Some((folder, patterns)) = self.setting(|config| config.covers.as_ref()) else { return true };
        let fixed = |pattern: &String| {
            pattern.split('/').take_while(|name| !name.contains('*')).collect::<Vec<_>>().join("/")
        };
        let mut roots = patterns.iter().filter_map(|pattern| self.locate(folder, &fixed(pattern)));
        roots.any(|root| root == *file || file.below(&root).is_some())
    }

    fn resolve(&self, view: &mut View<'_>, source: &str) -> Option<Target> {
        let base = self
            .setting(|config| config.base_url.as_ref())
            .and_then(|(folder, url)| self.locate(folder, url));
        let mut is_alias = false;
        if let Some((folder, paths)) = self.setting(|config| config.paths.as_ref())
            && let Some((pattern, targets, star)) = best_match(paths.iter(), source)
        {
            let paths = targets
                .iter()
                .filter_map(|to| self.locate(base.as_ref().unwrap_or(folder), &to.replace('*', star)));
            for path in paths.filter(|path| path.names().all(|name| name != b"node_modules")) {
                is_alias = pattern != "*";
                if let Some(file) = module_at(view, &path) {
                    return Some(Target::File(file));
                }
            }
        }
        let found = base.and_then(|base| module_at(view, &join(&base, source)?));
        found.map(Target::File).or(is_alias.then_some(Target::Missing))
    }

    fn setting<T>(&self, get: impl Fn(&TsConfig) -> Option<&T>) -> Option<(&RepoPath, &T)> {
        self.0.iter().find_map(|(folder, config)| Some((folder, get(config)?)))
    }

    fn locate(&self, folder: &RepoPath, path: &str) -> Option<RepoPath> {
        match path.strip_prefix("${configDir}") {
            Some(rest) => join(&self.0.first()?.0, rest),
            None => join(folder, path),
        }
    }
}

/// The string that `value` is, or all those in it.
pub fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
