//! A checkout that holds only the files which have been read or edited.

use std::collections::BTreeMap;

use colony::Problem;
use config::limits;
use githost::RepoPath;
use serde::Deserialize;
use serde_json::{Value, json};
use service::ops::Standing;

use crate::Session;

pub struct Checkout<'a> {
    session: &'a Session,
    files: BTreeMap<String, File>,
}

/// `None` is no file.
struct File {
    base: Option<String>,
    text: Option<String>,
    /// How many of its first lines the model has seen.
    shown: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    content: Option<String>,
    next_line: Option<u32>,
    note: Option<String>,
}

impl<'a> Checkout<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, files: BTreeMap::new() }
    }

    pub async fn show(&mut self, path: &str, first: Option<usize>) -> Result<String, Problem> {
        let (file, skipped) = (self.open(path).await?, first.unwrap_or(1).saturating_sub(1));
        let Some(text) = &file.text else { return Ok(format!("There is no file {path}.")) };
        let (mut shown, mut end) = (format!("=== {path}\n"), skipped);
        for line in text.split_inclusive('\n').skip(skipped) {
            if shown.len() > limits::TOOL_RESULT_BYTES {
                shown += &format!("=== cut; it goes on at startLine {}", end + 1);
                break;
            }
            (shown, end) = (shown + line, end + 1);
        }
        if skipped <= file.shown {
            file.shown = file.shown.max(end);
        }
        Ok(shown)
    }

    pub async fn ask(&self, tool: &str, arguments: Value) -> Result<String, Problem> {
        let mut reply: serde_json::Map<_, _> = self.session.call(tool, arguments).await?;
        reply.shift_remove("headsUp");
        Ok(Value::from(reply).to_string())
    }

    pub async fn write(&mut self, path: &str, text: Option<String>) -> Result<String, Problem> {
        let file = self.open(path).await?;
        if text.is_some() && file.text.as_ref().is_some_and(|old| old.lines().count() > file.shown) {
            return Err(Problem::validation(format!("you have not read all of {path}"))
                .then("read it, or use replace"));
        }
        (file.text, file.shown) = (text, usize::MAX);
        Ok("Done.".into())
    }

    pub async fn replace(&mut self, path: &str, find: &str, replace: &str) -> Result<String, Problem> {
        let file = self.open(path).await?;
        let text =
            file.text.as_mut().ok_or_else(|| Problem::validation(format!("there is no file {path}")))?;
        match text.matches(find).count() {
            1 => *text = text.replacen(find, replace, 1),
            count => {
                return Err(Problem::validation(format!(
                    "find stands in {path} {count} times, and must once"
                )));
            }
        }
        Ok("Done.".into())
    }

    /// Moves to trunk's tip, and says what has changed. An edit of a file that has changed is dropped.
    pub async fn catch_up(&mut self) -> Result<String, Problem> {
        self.session.call::<Value>("checkout", json!({})).await?;
        let mut news = String::from("Other changes have landed, and you are now on top of them.");
        for (path, old) in std::mem::take(&mut self.files) {
            if self.open(&path).await?.base == old.base {
                self.files.insert(path, old);
            } else {
                let loss =
                    if old.text == old.base { "" } else { " Your edits of it are gone: make them again." };
                news += &format!("\n\n{path} has changed.{loss}\n{}", self.show(&path, None).await?);
            }
        }
        Ok(news)
    }

    pub async fn propose(&self, mut arguments: Value) -> Result<Box<Standing>, Problem> {
        let edited = self.files.iter().filter(|(_, file)| file.text != file.base);
        let files: Vec<_> = edited
            .map(|(path, file)| json!({ "path": path, "content": file.text, "delete": file.text.is_none() }))
            .collect();
        if files.is_empty() {
            return Err(Problem::validation("you have changed nothing").then("edit a file, or call escalate"));
        }
        (arguments["files"], arguments["keep"], arguments["wait"]) = (files.into(), true.into(), 1.into());
        self.session.call("propose", arguments).await
    }

    /// Reads all of it, which the server records.
    async fn open(&mut self, path: &str) -> Result<&mut File, Problem> {
        #[derive(Deserialize)]
        struct Pages {
            files: (Page,),
        }
        let path = RepoPath::parse(path)?.to_string();
        let (mut base, mut next) = (None::<String>, (!self.files.contains_key(&path)).then_some(1));
        while let Some(line) = next {
            let Pages { files: (page,) } =
                self.session.call("read", json!({ "path": path, "startLine": line })).await?;
            if let Some(note) = page.note {
                return Err(Problem::validation(format!("{path} cannot be read as text ({note})")));
            }
            page.content.inspect(|content| base.get_or_insert_default().push_str(content));
            next = page.next_line;
        }
        Ok(self.files.entry(path).or_insert_with(|| File { text: base.clone(), base, shown: 0 }))
    }
}
