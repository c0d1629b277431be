//! What a file's path says about it.

use std::sync::LazyLock;

use config::Danger;
use githost::RepoPath;
use regex::bytes::{Regex, RegexSet};

pub const INSTALL_SCRIPT: &str = "it changes what runs on an install or a checkout";

/// Each pattern is of whole names, at any depth and in any case.
const DANGERS: [(Danger, &str, &str); 4] = [
    (
        Danger::Secrets,
        "it changes a file that holds secrets",
        r"(?:[^/]*\.env | \.env\.(?:local|dev|prod|stag|live|test|ci)[^/.]* (?:\.local)? | \.dev\.vars | [^/]*\.(?:key|p12|pfx|jks|keystore|tfvars) | id_(?:rsa|ecdsa|ed25519)
         | \.htpasswd | \.netrc | \.pypirc | \.git-credentials | authorized_keys | (?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|txt))?)$ | \.?secrets/[^/]*\.(?:json|ya?ml|toml|txt|pem)",
    ),
    (
        Danger::Instructions,
        "it changes what instructs or decides on agents",
        r"\.(?:firetrident|claude|cursor|vscode|codex|gemini|windsurf|roo|continue|agents|kiro|opencode|zed|amazonq|junie) | \.(?:cursor|windsurf|cline|roo)?rules
         | (?:agents?|claude|gemini|qwen|skill)(?:\.(?:local|override))?\.md | \.?mcp(?:_config|_settings)?\.json | \.claude\.json | opencode\.jsonc? | \.aider[^/]* | codeowners
         | \.github/(?:copilot-instructions\.md|instructions|prompts|agents)",
    ),
    (
        Danger::Workflows,
        "it changes a CI workflow",
        r"\.(?:github|gitea|forgejo)/(?:workflows|actions) | \.gitlab/ci | \.(?:ci|circleci|buildkite|woodpecker) | jenkinsfile[^/]*
         | (?:\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|\.?appveyor|azure-pipelines|bitbucket-pipelines|cloudbuild|buildspec)\.ya?ml",
    ),
    (
        Danger::InstallScripts,
        INSTALL_SCRIPT,
        r"(?:pre|post)?install\.(?:sh|ps1|bat) | (?:pre|post)install\.[cm]?js | setup\.py | build\.rs | binding\.gyp | sitecustomize\.py | \.(?:husky|githooks|devcontainer|envrc|npmrc|gitmodules)
         | \.pre-commit-config\.yaml | lefthook\.ya?ml | \.yarnrc(?:\.yml)? | \.pnpmfile\.cjs | \.cargo/config(?:\.toml)?",
    ),
];

static DANGEROUS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(DANGERS.map(|(.., names)| format!("(?xi-u)(?:^|/)(?:{names})(?:/|$)")))
        .expect("these are valid patterns")
});

pub fn danger_of(path: &RepoPath) -> impl Iterator<Item = (Danger, &'static str)> + use<> {
    DANGEROUS.matches(path.as_bytes()).into_iter().map(|at| (DANGERS[at].0, DANGERS[at].1))
}

/// In any language, whether or not the host can parse it.
pub fn is_code(path: &RepoPath) -> bool {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\.(?:[cm]?[jt]sx?|py|rs|go|rb|php|java|kts?|scala|cs|swift|c|cc|cpp|h|exs?|lua|sh|vue|svelte|dart|rego|sql)$",
        )
    });
    CODE.is_match(path.file_name())
}

pub fn is_test(path: &RepoPath) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:^|/)(?:(?:\w+-)?tests?|__tests__|spec|testdata|fixtures)/ | [._](?:test|spec)\.\w+$ | (?:^|/)(?:test_[^/]*|tests|conftest)\.\w+$ | [a-z]Tests?\.\w+$",
        )
    });
    TEST.is_match(path.as_bytes())
}

pub fn is_about_authentication(path: &RepoPath) -> bool {
    /// A word starts after a sign or with a capital, and ends before a sign or a capital.
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words = "(?i:o?auth[nz2]?|authenticat[a-z]+|authori[sz][a-z]+|login|signin|jw[tks]|passwords?|permissions?|acl|rbac|csrf|sso|saml|oidc|credentials?)";
        pattern(&format!(
            r"(?:^|[^A-Za-z]){words}[^a-z] | [a-z](?:Auth|Authentication|Authorization|Login|Jwt|Password|Permissions?)[^a-z]"
        ))
    });
    WORDS.is_match(path.as_bytes())
}

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?x-u){text}")).expect("this is a valid pattern")
}
