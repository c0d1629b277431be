use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::Error;

/// Globs over repository paths, read as `.gitignore` reads them.
///
/// A pattern without a slash matches at any depth, and one that matches a folder covers all that is
/// in it. Case is ignored, since it is on many of the machines that check a tree out. Braces and
/// brackets count both as choices and as themselves, since real folders are called `[id]`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct PathPatterns {
    patterns: Vec<String>,
    matcher: GlobSet,
}

impl PathPatterns {
    pub fn matches(&self, path: &[u8]) -> bool {
        !self.patterns.is_empty() && self.matcher.is_match(String::from_utf8_lossy(path).to_lowercase())
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

impl TryFrom<Vec<String>> for PathPatterns {
    type Error = Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Error> {
        let invalid = |cause: globset::Error| Error(cause.to_string());
        let compile = |glob: &str| GlobBuilder::new(glob).literal_separator(true).build();
        let mut matcher = GlobSetBuilder::new();
        for pattern in &patterns {
            let stem = stem(&pattern.to_lowercase())?;
            let as_written = stem.replace('{', "\\{").replace('}', "\\}").replace('[', "\\[");
            compile(&stem.replace('{', "\\{").replace('}', "\\}")).map_err(invalid)?;
            for glob in [stem, as_written]
                .iter()
                .flat_map(|stem| [compile(stem), compile(&format!("{stem}/**"))])
                .flatten()
            {
                matcher.add(glob);
            }
        }
        Ok(Self { patterns, matcher: matcher.build().map_err(invalid)? })
    }
}

/// The glob, from the root, for the file or folder that `pattern` names.
fn stem(pattern: &str) -> Result<String, Error> {
    let trimmed = pattern.trim().trim_end_matches('/');
    let from_root = trimmed.trim_start_matches("./").trim_start_matches('/');
    if from_root.is_empty() || from_root == "." || from_root.starts_with('!') {
        return Err(Error(format!("{pattern:?} is not a path pattern; write one such as \"deploy/**\"")));
    }
    let stem = from_root.trim_end_matches("/**");
    Ok(if trimmed.contains('/') { stem.to_owned() } else { format!("**/{stem}") })
}

impl From<PathPatterns> for Vec<String> {
    fn from(patterns: PathPatterns) -> Self {
        patterns.patterns
    }
}

impl PartialEq for PathPatterns {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, path: &str) -> bool {
        PathPatterns::try_from(vec![pattern.to_owned()]).unwrap().matches(path.as_bytes())
    }

    #[test]
    fn every_way_of_naming_a_folder_covers_its_files() {
        for pattern in ["deploy", "deploy/", "deploy/**", "/deploy", "./deploy/*", "**"] {
            assert!(matches(pattern, "deploy/eu/prod.txt"), "{pattern}");
            assert!(matches(pattern, "Deploy/prod.txt"), "{pattern}");
        }
        assert!(!matches("deploy", "deployment.txt"));
        for (pattern, path) in [
            ("{{name}}/", "{{name}}/x"),
            ("app/[id]", "app/[id]/x"),
            ("*.{pem,key}", "a.key"),
            ("Über", "über/x"),
        ] {
            assert!(matches(pattern, path), "{pattern}");
        }
    }

    #[test]
    fn only_a_pattern_without_a_slash_matches_at_any_depth() {
        assert!(matches("*.pem", "a/b/key.pem"));
        assert!(!matches("/*.pem", "a/key.pem"));
        assert!(!matches("deploy/**", "docs/deploy/a"));
    }
}
