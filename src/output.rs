//! The terminal. Results go to standard output, and everything else to standard error.

use std::io::{self, Write as _};

use colony::{Problem, text};
use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    pub is_json: bool,
}

impl Output {
    /// Prints a result: as one line of JSON, or as the text that `describe` makes of it.
    pub fn show<T: Serialize>(self, result: &T, describe: impl FnOnce(&T) -> String) -> Result<(), Problem> {
        let text = if self.is_json {
            serde_json::json!(result).to_string()
        } else {
            text::printable(&describe(result))
        };
        match writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text)) {
            // Whoever was reading, such as `head`, has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
            written => written.map_err(crate::cannot("print the result")),
        }
    }

    /// Progress, or a hint.
    pub fn say(self, text: &str) {
        let _ = writeln!(io::stderr(), "{}", text::printable(text));
    }

    pub fn fail(self, error: Problem) {
        if self.is_json {
            self.say(&serde_json::json!(colony::ErrorBody::from(error)).to_string());
        } else {
            self.say(&format!("ft: {error}"));
        }
    }
}

/// How JSON spells a status or a kind.
pub fn word(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// Named values, a line each, leaving out the empty ones. A value's later lines are indented, so that
/// nobody's text can pass for a field.
pub fn fields(rows: &[(&str, String)]) -> String {
    let shown = rows.iter().filter(|(_, value)| !value.is_empty());
    shown
        .map(|(name, value)| format!("  {name:13}{}\n", value.replace('\n', &format!("\n{:15}", ""))))
        .collect()
}
