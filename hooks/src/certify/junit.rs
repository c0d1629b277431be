//! Reads JUnit XML, and works out which file each test is in.

use std::collections::{BTreeMap, BTreeSet};

use colony::{Failure, Roster, text};
use config::limits;
use foldhash::HashMap;
use githost::tree::Finder;
use githost::{ObjectId, Objects, RepoPath};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

#[derive(Default)]
pub struct Cases {
    /// By suite.
    passed: BTreeMap<String, (u32, BTreeSet<String>)>,
    pub failures: Vec<Failure>,
    /// Each suite and name.
    pub skipped: BTreeSet<(String, String)>,
}

#[derive(Default)]
struct Case {
    name: String,
    /// What may name its file, the likeliest first.
    places: Vec<String>,
    failure: Option<String>,
    is_skipped: bool,
}

impl Cases {
    /// Of those that ran.
    pub fn count(&self) -> usize {
        self.failures.len() + self.passed.values().map(|(count, _)| *count as usize).sum::<usize>()
    }

    pub fn has_passed(&self, test: &Failure) -> bool {
        self.passed
            .get(&test.suite)
            .is_some_and(|(_, names)| test.name.is_empty() || names.contains(&test.name))
    }

    pub fn has_skipped(&self, test: &Failure) -> bool {
        [&test.name, ""].iter().any(|name| self.skipped.contains(&(test.suite.clone(), name.to_string())))
            && !self.has_passed(test)
    }

    pub fn roster(&self) -> Roster {
        self.passed.iter().map(|(suite, (count, _))| (suite.clone(), *count)).collect()
    }
}

/// `Err` ends a sentence about the test command.
pub fn read(objects: &dyn Objects, tree: ObjectId, reports: &[Vec<u8>]) -> Result<Cases, String> {
    let (mut cases, mut finder, mut files) = (Cases::default(), Finder::new(objects), HashMap::default());
    for report in reports {
        for Case { name, places, failure, is_skipped } in parse(&String::from_utf8_lossy(report))
            .map_err(|cause| format!("its report is not JUnit XML: {cause}"))?
        {
            let mut locate = |place: &String| {
                files.entry(place.clone()).or_insert_with(|| locate(&mut finder, tree, place)).clone()
            };
            let found = places.iter().find_map(&mut locate);
            // A file that cannot even be loaded is reported as a test with its name.
            let whole =
                locate(&name).filter(|(file, _)| found.as_ref().is_none_or(|(other, _)| other == file));
            let (file, name) = match (whole, found) {
                (Some((file, _)), _) => (Some(file), String::new()),
                (None, Some((file, class))) => (Some(file), format!("{class}{name}")),
                (None, None) => (None, name),
            };
            let suite = file.as_ref().map_or_else(
                || places.first().cloned().unwrap_or_else(|| "tests".into()),
                ToString::to_string,
            );
            match failure {
                Some(message) => cases.failures.push(Failure { suite, name, file, message }),
                None if is_skipped => drop(cases.skipped.insert((suite, name))),
                None => {
                    let (count, names) = cases.passed.entry(suite).or_default();
                    *count += 1;
                    names.insert(name);
                }
            }
        }
    }
    // Two tests may have one name.
    for Failure { suite, name, .. } in &cases.failures {
        cases.passed.get_mut(suite).map(|(_, names)| names.remove(name));
    }
    Ok(cases)
}

fn parse(report: &str) -> Result<Vec<Case>, quick_xml::Error> {
    let (mut reader, mut cases, mut suites, mut depth) =
        (Reader::from_str(report), Vec::<Case>::new(), Vec::new(), 0_usize);
    reader.config_mut().expand_empty_elements = true;
    let (mut is_in_case, mut has_root) = (false, false);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                let attributes = |names: [&str; 2]| {
                    names.map(|name| attribute(&tag, name)).into_iter().filter(|text| !text.is_empty())
                };
                (depth, has_root) = (depth + 1, has_root || tag.name().0.starts_with("testsuite"));
                match (tag.name().0, cases.last_mut().filter(|_| is_in_case)) {
                    ("testsuite", _) => suites.push(Vec::from_iter(attributes(["file", "name"]))),
                    ("testcase", _) => {
                        let places = attributes(["file", "classname"])
                            .chain(suites.last().into_iter().flatten().cloned())
                            .collect();
                        cases.push(Case { name: attribute(&tag, "name"), places, ..Case::default() });
                        is_in_case = true;
                    }
                    ("failure" | "error", Some(case)) => {
                        case.failure = Some(attributes(["message", "type"]).next().unwrap_or_default())
                    }
                    ("skipped", Some(case)) => case.is_skipped = true,
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                match tag.name().0 {
                    "testsuite" => drop(suites.pop()),
                    "testcase" => is_in_case = false,
                    _ => {}
                }
            }
            Event::Eof if depth == 0 && has_root => return Ok(cases),
            Event::Eof => {
                return Err(quick_xml::errors::IllFormedError::MissingEndTag("testsuite".into()).into());
            }
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> String {
    let found = tag.try_get_attribute(name).ok().flatten();
    let value = found
        .map(|it| it.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| it.value.clone()))
        .unwrap_or_default();
    text::line(&value.chars().take(limits::QUOTED_LINE_CHARS).collect::<String>())
}

/// The file that `place` names as a path or as a Python module, and the classes that follow that.
fn locate(finder: &mut Finder<'_>, tree: ObjectId, place: &str) -> Option<(RepoPath, String)> {
    let mut file = |text: &str| {
        RepoPath::parse(text)
            .ok()
            .filter(|path| finder.lookup(tree, path).ok().flatten().is_some_and(|it| it.is_file()))
    };
    if let Some(path) =
        file(place.strip_prefix(sandbox::jail::TREE).map_or(place, |rest| rest.trim_start_matches('/')))
            .filter(|_| place.contains('.'))
    {
        return Some((path, String::new()));
    }
    let ends = place.match_indices('.').map(|(at, _)| at).chain([place.len()]).rev();
    ends.map(|end| place.split_at(end)).find_map(|(module, classes)| {
        let classes = classes.strip_prefix('.').map(|classes| format!("{classes}.")).unwrap_or_default();
        Some((file(&format!("{}.py", module.replace('.', "/")))?, classes))
    })
}
