//! Whether two versions of a file are the same program, token by token.

use githost::tree::Change;
use githost::{Objects, Result};

use crate::Dialect;
use crate::anatomy::{Anatomy, Role, Token, is_directive};

/// A comment with any of these is read by some tool, or is run as a test.
const TOOL_WORDS: [&str; 22] = [
    "lint",
    "noqa",
    "nosec",
    "-ignore",
    " ignore ",
    "-disable",
    "pragma",
    "mypy",
    "pyright",
    "ruff:",
    "fmt:",
    "isort:",
    "coding:",
    "coding=",
    "sourceMappingURL",
    "@ts-",
    "@jsx",
    "@type",
    "@vite",
    "@jest",
    "@preserve",
    "@internal",
];

/// Whether `write` edits only comments that no tool reads, and white space that means nothing.
pub fn has_same_code(objects: &dyn Objects, Change { path, before, after }: &Change) -> Result<bool> {
    let sides = before.zip(*after).filter(|(before, after)| before.mode == after.mode && before.is_file());
    let Some((dialect, (before, after))) = Dialect::of(path).filter(|it| it.is_source()).zip(sides) else {
        return Ok(false);
    };
    let (old, new) = (objects.blob(before.id)?, objects.blob(after.id)?);
    Ok(dialect
        .anatomy(&old)
        .zip(dialect.anatomy(&new))
        .is_some_and(|(old, new)| code(dialect, old.0, &old.1) == code(dialect, new.0, &new.1)))
}

/// Each token, after what the language reads of the space before it.
fn code<'a>(dialect: Dialect, text: &'a str, parts: &Anatomy) -> Vec<(Option<&'a str>, &'a str)> {
    // Go compiles the comment before an import of C, and compares an example's output with its last.
    let reads_all = dialect == Dialect::Go && (text.contains("\"C\"") || text.contains("func Example"));
    let is_read = |comment: &str| {
        let is_attribute = dialect == Dialect::Rust
            && ["///", "//!", "/**", "/*!"].iter().any(|opening| comment.starts_with(opening));
        reads_all
            || is_attribute
            || is_directive(comment)
            || TOOL_WORDS.iter().any(|word| comment.contains(word))
    };
    // In `f"{a = }"`, Python prints the spaces.
    let spelled = |token: &Token| &text[token.range.clone()];
    let echoes = parts
        .tokens
        .windows(2)
        .any(|pair| spelled(&pair[0]) == "=" && spelled(&pair[1]).starts_with(['}', '!', ':']));
    let (mut code, mut last) = (Vec::new(), 0);
    for token in
        parts.tokens.iter().filter(|token| token.role != Role::Comment || is_read(&text[token.range.clone()]))
    {
        let gap = text.get(last..token.range.start).unwrap_or_default();
        let indentation = gap.rfind(['\n', '\r', '\u{2028}', '\u{2029}']).map(|at| &gap[at..]);
        let space = match dialect {
            Dialect::Python if last == 0 => gap.rsplit('\n').next(),
            Dialect::Python => indentation.or(echoes.then_some(gap)),
            // A line break can end a statement. Within a macro, signs that touch are one.
            Dialect::Rust => {
                (last > 0 && gap.is_empty() && text[..last].ends_with(|c| "<>=&|-+:.!".contains(c)))
                    .then_some("")
            }
            _ => indentation.filter(|_| last > 0).map(|_| ""),
        };
        code.push((space, &text[token.range.clone()]));
        last = token.range.end;
    }
    code.extend(text.starts_with("#!").then(|| (None, text.lines().next().unwrap_or_default())));
    code
}
