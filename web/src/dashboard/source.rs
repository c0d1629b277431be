//! Code and diffs. Each line is coloured by itself, by what most languages share.

use std::sync::LazyLock;

use colony::text::{counted, printable};
use maud::{Html, html};
use regex::Regex;
use service::ops::Excerpt;

const KEYWORDS: &str = "as|async|await|break|case|catch|class|const|continue|def|default|defer|elif|else|enum|except|export|extends|false|False|finally|fn|for|\
    from|func|function|if|impl|import|in|interface|let|loop|match|mod|mut|new|nil|None|not|null|package|private|pub|public|raise|return|self|static|struct|switch|\
    this|throw|trait|true|True|try|type|use|var|void|while|with|yield";

/// For languages whose comments start with `//`, and with `#`.
static LEXERS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r"//.*|/\*.*?(?:\*/|$)|^\s*\*(?: .*|/|$)", "#.*"].map(|comment| {
        let string = r#""(?:\\.|[^"\\])*"|\B'(?:\\.|[^'\\])*'\B|`[^`]*`"#;
        Regex::new(
            &format!(r"{comment}|{string}|\b(?:[0-9][0-9a-fx_.]*|{KEYWORDS})\b")
                .replace(r"\b", r"(?-u:\b)")
                .replace(r"\B", r"(?-u:\B)"),
        )
        .expect("this is a valid pattern")
    })
});

#[derive(Clone, Copy)]
pub struct Colours(Option<&'static Regex>);

impl Colours {
    pub fn of(path: &str) -> Self {
        Self(match path.rsplit('.').next().unwrap_or_default() {
            "py" | "pyi" | "rb" | "sh" | "toml" | "yml" | "yaml" => Some(&LEXERS[1]),
            "c" | "cc" | "cpp" | "cs" | "go" | "h" | "java" | "js" | "jsx" | "json" | "kt" | "mjs"
            | "php" | "rs" | "swift" | "ts" | "tsx" => Some(&LEXERS[0]),
            _ => None,
        })
    }

    pub fn line(self, line: &str) -> Html {
        let (line, mut end) = (printable(line), 0);
        let tokens = self.0.iter().flat_map(|lexer| lexer.find_iter(&line)).map(|token| {
            let class = match token.as_str().as_bytes()[0] {
                b'"' | b'\'' | b'`' => "s",
                b'0'..=b'9' => "n",
                letter if letter.is_ascii_alphabetic() => "k",
                _ => "c",
            };
            (&line[std::mem::replace(&mut end, token.end())..token.start()], class, token.as_str())
        });
        let coloured =
            html! { @for (between, class, token) in tokens { (between) i class=(class) { (token) } } };
        html! { (coloured) (&line[end..]) }
    }
}

/// With `takes_comments`, a line's number opens a comment on it. `whole` says how to see what is cut.
pub fn diff(Excerpt { patch, cut }: &Excerpt, takes_comments: bool, whole: &str) -> Html {
    // No line of a hunk starts like this, since each has a sign first.
    let files = format!("\n{patch}");
    html! {
        @if *cut > 0 { p.problem { "This diff is too large to show whole: " (counted(*cut, "file")) " cut short or left out. See all of it with " code { (whole) } "." } }
        @for file in files.split("\ndiff --git a/").skip(1) { (file_diff(file, takes_comments)) }
    }
}

fn file_diff(file: &str, takes_comments: bool) -> Html {
    // Carriage returns are shown only where some lines have none.
    let is_mixed = file
        .split_inclusive('\n')
        .skip_while(|line| !line.starts_with("@@"))
        .any(|line| line.starts_with([' ', '+', '-']) && !line.ends_with("\r\n"));
    let mut lines =
        file.split_terminator('\n').map(|line| if is_mixed { line } else { line.trim_end_matches('\r') });
    let names = lines.next().unwrap_or_default();
    let path = &names[..names.floor_char_boundary(names.len().saturating_sub(" b/".len()) / 2)];
    let remarks = Vec::from_iter(
        lines.clone().take_while(|line| !line.starts_with("@@")).filter(|line| !line.starts_with(['-', '+'])),
    );
    let (colours, mut numbers) = (Colours::of(path), [0_u32; 2]);
    let rows = lines.skip_while(|line| !line.starts_with("@@")).map(|line| {
        let (sign, rest) = line.split_at(line.ceil_char_boundary(1));
        let Some((class, has)) = [("-", ("old", [true, false])), ("+", ("new", [false, true])), (" ", ("", [true; 2]))].into_iter().find_map(|(it, kind)| (it == sign).then_some(kind)) else {
            let starts = line.split(' ').filter_map(|range| range.strip_prefix(['-', '+'])?.split(',').next()?.parse().ok());
            numbers.iter_mut().zip(starts).for_each(|(number, start)| *number = start);
            return html! { tr.hunk { td colspan="3" { (printable(line)) } } };
        };
        let [old, new] = [0, 1].map(|side| has[side].then_some(numbers[side]));
        // A comment on a line that goes is for where it stood.
let place = numbers[1].max(1);
let number = |shown: Option<u32>, is_button: bool| html! {
    th { @if let Some(shown) = shown { @if is_button { button type="button" data-comment=(place) title="Comment on this line" { (shown) } } @else { (shown) } } }
};
numbers = [0, 1].map(|side| numbers[side] + u32::from(has[side]));
        html! {
            tr class=(class) {
                (number(old, takes_comments && new.is_none())) (number(new, takes_comments))
                td { (colours.line(rest)) }
            }
        }
    });
    html! {
        section.file data-path=(path) {
            h3 { (printable(path)) @for remark in remarks { span.quiet { (printable(remark)) } } }
            table.source.diff { tbody { @for row in rows { (row) } } }
        }
    }
}
