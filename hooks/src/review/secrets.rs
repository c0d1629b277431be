//! Knows credentials by their shape.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

/// Shapes that nothing else has.
const CERTAIN: &str = r"(?:AKIA|ASIA)[0-9A-Z]{16} | gh[pousr]_[A-Za-z0-9]{36,} | github_pat_\w{22,} | glpat-[\w-]{20,}
    | xox[abeprs]-\d[\w-]{10,} | [sr]k_live_\w{16,} | AIza[\w-]{35} | sk-(?:ant|proj|or)-[\w-]{24,} | sk-[A-Za-z0-9]{32,}
    | npm_[A-Za-z0-9]{36} | hf_[A-Za-z]{34} | pypi-AgE[\w-]{50,} | SG\.[\w-]{22}\.[\w-]{43} | ft_[0-9a-f]{48}
    | hooks\.slack\.com/services/T\w+/B\w+/\w{20,}
    | BEGIN[A-Z\x20]*\x20PRIVATE\x20KEY[A-Z\x20]*-----(?:[^-]|-Type|-Info|-\d+-CBC|-EDE3-CBC){40,}";
/// Shapes that tests and examples often have too. Each has the secret as a group.
const LIKELY: &str = r#"(?i:pass(?:wor)?d|secret|token|(?:api|access|private)[_-]?key)\w*["']?\x20*(?::[\w&'\x20]+=|:=|=>|[:=])\x20*(["'`][!\#-&(-_a-~]{12,}|[\w+/=.@!\#%^&*-][\w+/=.@!\#%^&*$?~-]{11,})
    | ://[\w.%-]+:([^\s/@"'$<{]{6,})@\w
    | (eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,})"#;
const PLACEHOLDERS: [&str; 15] = [
    "${", "{{", "://", "example", "xxxx", "your", "change", "dummy", "test", "fake", "sample", "secret",
    "password", "123456", "...",
];

static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?x-u) \b(?:{CERTAIN}) | {LIKELY}")).expect("this is a valid pattern")
});

/// What a text is, which says how readily a likely shape is believed.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// It is full of made-up ones.
    Test,
    /// A value without quotes is an expression.
    Code,
    Other,
}

pub fn find(text: &[u8], setting: Setting) -> impl Iterator<Item = Range<usize>> {
    SHAPES.find_iter(text).filter_map(move |found| {
        let groups = SHAPES.captures_at(text, found.start())?;
        let Some((group, value)) =
            groups.iter().enumerate().skip(1).find_map(|(group, it)| Some((group, it?)))
        else {
            let is_real = !found.as_bytes().contains_str("EXAMPLE")
                && found.as_bytes().split(|it| !it.is_ascii_alphanumeric()).any(is_varied);
            return is_real.then(|| found.range());
        };
        let quote = usize::from(b"\"'`".contains(&value.as_bytes()[0]));
        let lowered = value.as_bytes().to_ascii_lowercase();
        // A key of a certain shape counts wherever it stands.
        let inner = || find(value.as_bytes(), Setting::Test).next().is_some();
        let is_believed = setting != Setting::Test
            && (group > 1 || quote == 1 || setting == Setting::Other)
            && (group == 2 || is_varied(&lowered))
            && lowered.iter().any(u8::is_ascii_digit)
            && !PLACEHOLDERS.iter().any(|word| lowered.contains_str(word));
        (is_believed || (value.len() < found.len() && inner())).then(|| value.start() + quote..value.end())
    })
}

/// `text` without what may be a credential.
pub fn redact(text: &str) -> Cow<'_, str> {
    match redact_bytes(text.as_bytes()) {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

pub fn redact_bytes(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut kept, mut rest) = (Vec::new(), 0);
    for secret in find(text, Setting::Other) {
        kept.extend([&text[rest..secret.start], b"[redacted]"].concat());
        rest = secret.end;
    }
    if rest == 0 { text.into() } else { [&kept, &text[rest..]].concat().into() }
}

fn is_varied(text: &[u8]) -> bool {
    const DIFFERENT_BYTES: u32 = 9;
    text.iter().fold(0_u128, |seen, byte| seen | 1 << (byte & 127)).count_ones() >= DIFFERENT_BYTES
}

#[cfg(test)]
#[test]
fn credentials_are_taken_out_and_what_only_looks_like_one_stays() {
    let key = ["gh", "p_", &"aB3dE6gH9jK2".repeat(3)].concat();
    assert_eq!(redact(&format!("use {key}, or token = '{key}'")), "use [redacted], or token = '[redacted]'");
    assert_eq!(find(format!("token = '{key}'").as_bytes(), Setting::Test).count(), 1);
    assert_eq!(redact("postgres://app:hunter22@db/x"), "postgres://app:[redacted]@db/x");
    assert_eq!(redact("password = \"Xk9$mQ2(L8p~4wZ7\""), "password = \"[redacted]\"");
    for harmless in [
        "password = 'your-password-1'",
        "const token = request.header2('x')",
        "task-management-is-a-long-word-here-too",
    ] {
        assert_eq!(find(harmless.as_bytes(), Setting::Code).count(), 0, "{harmless}");
    }
}
