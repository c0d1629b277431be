//! What a change's lines do to guards and to tests. It is counted over the whole change, so code that moves raises nothing.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bstr::ByteSlice;
use config::Danger;
use githost::RepoPath;
use regex::bytes::Regex;

use super::Sign;
use super::paths::pattern;
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Check,
    Denial,
    Verification,
    Bypass,
    Case,
    Assertion,
    Skip,
    /// Of an `if` just before a denial.
    Condition,
}

const MARKS: [(Mark, &str); 7] = [
    (
        Mark::Check,
        r"(?i:\b(?:is|has|require|check|verify|ensure|validate|compare)_?(?:admin|staff|superuser|auth(?:enticat\w+|ori[sz]\w+)?|permissions?|perms?|role|password|jwt|api_?key|logged_?in|login)\b
          | \b(?:authenticate|authori[sz]e)\w*\( | \b(?:login|permission)_required\b | \b(?:jwt|bcrypt|argon2|passport)(?:\.|::)\w+\( | timingSafeEqual | compare_digest | ConstantTimeCompare) | @PreAuthorize",
    ),
    (
        Mark::Denial,
        r"\b40[13]\b | Unauthori[sz]ed | Forbidden | UNAUTHORIZED | FORBIDDEN | PermissionDenied | AccessDenied",
    ),
    (Mark::Verification, r"\b(?i:verify|saniti[sz]e)\w*\( | \bescape(?:Html|_html)\("),
    (
        Mark::Bypass,
        r#"\bverify(?:_signature|_ssl)?["']?\x20*[:=]\x20*False | rejectUnauthorized\x20*:\x20*false | InsecureSkipVerify\x20*:\x20*true | danger_accept_invalid | insecure_disable
          | NODE_TLS_REJECT_UNAUTHORIZED | csrf_exempt | ignoreExpiration\x20*:\x20*true | (?i:\balg(?:orithms?)?["']?\x20*[:=]\x20*\[?["']none) | CERT_NONE | \bAllowAny\b | permitAll\("#,
    ),
    (
        Mark::Case,
        r"\b(?:it|test)(?:\.\w+)?[(`] | \bdef\x20test | \#\[(?:\w+::)?test\b | \bfunc\x20Test | @Test\b",
    ),
    (
        Mark::Assertion,
        r"\b(?:expect|assert)\w*[!(.\x20<] | \bt\.(?:Error|Fatal) | \brequire\.\w+\( | pytest\.raises",
    ),
    (
        Mark::Skip,
        r"\b(?:it|test|describe)\.(?:skip|only|todo|fails)\b | \bx(?:it|describe)\( | \b(?:pytest\.(?:mark\.)?|unittest\.)(?:skip|xfail)\b | \#\[ignore | \bt\.Skip(?:Now)?\( | @Disabled\b
          | \bexpect\(true\)\.toBe\(true\) | \bassert\x20True\b | \bassert!\(true\)",
    ),
];
/// The marks before this one are of the product's code, and the others of its tests.
const FIRST_OF_TESTS: usize = 4;

static EACH: LazyLock<[Regex; 7]> = LazyLock::new(|| MARKS.map(|(_, text)| pattern(text)));
/// Most files have none, which one pass shows.
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&MARKS[..FIRST_OF_TESTS].iter().map(|(_, text)| *text).collect::<Vec<_>>().join("|"))
});

/// By mark, and by line where any change to that counts: how many more each file has.
#[derive(Default)]
pub struct Tally<'a>(BTreeMap<(Mark, Vec<u8>), BTreeMap<&'a RepoPath, i64>>);

impl<'a> Tally<'a> {
    pub fn compare(&mut self, path: &'a RepoPath, is_test: bool, old: &[u8], new: &[u8]) {
        /// How many lines a denial may stand after its condition.
        const REACH: usize = 4;
        // Rust keeps tests beside the code.
        let has_tests = is_test
            || [old, new].iter().any(|text| path.as_bytes().ends_with(b".rs") && text.contains_str("test]"));
        for (text, step) in text::differing(old, new, REACH).into_iter().zip([-1, 1]) {
            let has_guards = !is_test && ANY.is_match(text);
            let marks = if has_guards { 0 } else { FIRST_OF_TESTS }..if has_tests {
                MARKS.len()
            } else {
                FIRST_OF_TESTS
            };
            let mut condition = None;
            for (number, line) in
                text.lines().map(<[u8]>::trim_ascii).enumerate().take_while(|_| !marks.is_empty())
            {
                if is_comment(line) {
                    continue;
                }
                let mut count = |mark, key: &[u8]| {
                    let key = key
                        .iter()
                        .copied()
                        .filter(|byte| !byte.is_ascii_whitespace() && *byte != b';')
                        .collect();
                    *self.0.entry((mark, key)).or_default().entry(path).or_default() += step;
                };
                if ["if ", "if(", "elif ", "} else if ", "unless "]
                    .iter()
                    .any(|word| line.starts_with_str(word))
                {
                    condition = Some((number, line));
                }
                for mark in marks.clone().filter(|at| EACH[*at].is_match(line)).map(|at| MARKS[at].0) {
                    count(mark, if mark == Mark::Check { line } else { b"" });
                    if let Some((_, condition)) =
                        condition.take_if(|(at, _)| mark == Mark::Denial && number - *at <= REACH)
                    {
                        count(Mark::Condition, condition);
                    }
                }
            }
        }
    }

    pub fn signs(&self) -> impl Iterator<Item = Sign<'a>> {
        let total = |mark| self.0.get(&(mark, Vec::new())).map_or(0, |files| files.values().sum());
        self.0.iter().flat_map(move |((mark, _), files)| {
            let net: i64 = files.values().sum();
            let sign = match mark {
                Mark::Check if net != 0 => {
                    Some((Danger::Authentication, "it changes authentication or authorization"))
                }
                Mark::Denial | Mark::Verification if net < 0 => {
                    Some((Danger::Guards, "it takes away a denial or a verification"))
                }
                Mark::Condition if net < 0 => Some((Danger::Guards, "it changes when a request is denied")),
                Mark::Bypass if net > 0 => Some((Danger::Guards, "it turns a security check off")),
                Mark::Skip if net > 0 => Some((Danger::Tests, "it skips tests")),
                Mark::Assertion if net < 0 && total(Mark::Case) <= 0 => {
                    Some((Danger::Tests, "it takes away assertions"))
                }
                _ => None,
            };
            let blamed = files.iter().filter(move |(_, count)| count.signum() == net.signum());
            blamed.filter_map(move |(path, _)| sign.map(|(danger, what)| (danger, what, *path)))
        })
    }
}

fn is_comment(line: &[u8]) -> bool {
    ["//", "/*", "* ", "# "].iter().any(|opening| line.starts_with_str(opening)) && !line.contains_str("*/")
}
