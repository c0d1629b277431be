//! Which files a shell command shows. Programs without a tool for reading use the shell for it.

use std::path::{Path, PathBuf};

const READERS: [&str; 13] =
    ["awk", "bat", "cat", "cut", "diff", "grep", "head", "jq", "less", "nl", "rg", "sed", "tail"];

/// Those that it names outright. What a search through a folder finds is not among them.
pub fn files_read_by(script: &str, folder: &Path) -> Vec<PathBuf> {
    let (mut folder, mut files) = (folder.to_owned(), Vec::new());
    for words in commands(script).into_iter().filter_map(shlex::split) {
        let mut words = words.iter().map(String::as_str).skip_while(|word| word.contains('='));
        let program = words.next().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
        let arguments: Vec<_> = words.take_while(|word| !word.contains('>') || word.contains(' ')).collect();
        match (program, &arguments[..]) {
            ("bash" | "sh" | "zsh", [flag, script]) if flag.ends_with('c') => {
                files.extend(files_read_by(script, &folder))
            }
            ("cd", [to]) => folder.push(to),
            ("sed", _)
                if arguments.iter().any(|word| word.starts_with("-i") || word.starts_with("--in-place")) => {}
            _ if READERS.contains(&program) => {
                let names = arguments
                    .iter()
                    .filter(|word| !word.starts_with(['-', '<']) && !word.contains(['*', '$']));
                // Only with cat is every word a file, so that one which is missing was looked for.
                files.extend(
                    names.map(|name| folder.join(name)).filter(|file| program == "cat" || file.is_file()),
                );
            }
            _ => {}
        }
    }
    files
}

/// The script, cut at each operator outside quotes, up to any here-document.
fn commands(script: &str) -> Vec<&str> {
    let (mut commands, mut start, mut quote, mut is_escaped) = (Vec::new(), 0, None, false);
    for (at, c) in script.char_indices() {
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None, '<') if script[at..].starts_with("<<") => return commands,
            (None, ';' | '&' | '|' | '\n' | '(' | ')') => {
                commands.push(&script[std::mem::replace(&mut start, at + 1)..at])
            }
            _ => {}
        }
    }
    commands.push(&script[start..]);
    commands
}

#[cfg(test)]
#[test]
fn the_files_that_a_script_shows_are_found() {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (script, expected) in [
        (
            "/bin/bash -lc \"sed -n '1,9p;12p' Cargo.toml; cd src && nl -ba lib.rs | head -3\"",
            &["Cargo.toml", "src/lib.rs"][..],
        ),
        ("cat 'no such.txt' 2>/dev/null", &["no such.txt"]),
        ("rg -n 'a|b' src Cargo.toml", &["Cargo.toml"]),
        ("sed -i s/a/b/ Cargo.toml; cat > src/lib.rs <<EOF\ncat Cargo.toml\nEOF", &[]),
    ] {
        assert_eq!(
            files_read_by(script, here),
            Vec::from_iter(expected.iter().map(|it| here.join(it))),
            "{script}"
        );
    }
}
