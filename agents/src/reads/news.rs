//! Heads-ups, left in a file for the next hook to pass on, so that no hook waits for the server.

use std::fs;

use colony::{IntentId, Problem};
use config::limits;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ReadLog, Reads};
use crate::job::Landing;
use crate::{Session, cannot};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checked {
    landed: Vec<Moved>,
    intent_id: Option<IntentId>,
}

#[derive(Deserialize)]
struct Moved {
    path: String,
    after: Option<String>,
    landing: Option<Landing>,
}

impl ReadLog {
    /// Asks what has landed on `reads`, and returns the intent that the agent holds.
    pub async fn gather_news(
        &self,
        session: &Session,
        reads: &Reads,
        advice: &str,
    ) -> Result<Option<IntentId>, Problem> {
        let reads = reads
            .iter()
            .take(limits::HEADS_UP_PATHS)
            .map(|(path, blob)| json!({ "path": path, "blob": blob }));
        let Checked { landed, intent_id } =
            session.call("check", json!({ "reads": Value::from_iter(reads) })).await?;
        let (mut told, mut news) =
            (fs::read_to_string(self.folder.join("told")).unwrap_or_default(), String::new());
        for Moved { path, after, landing } in landed {
            let fact = format!("{} {path}\n", after.unwrap_or_default());
            if !told.contains(&fact) {
                told += &fact;
                let cause = landing.map(|it| format!(", with {}", colony::text::line(&it.to_string())));
                news +=
                    &format!("{path} has changed on trunk since you read it{}\n", cause.unwrap_or_default());
            }
        }
        if !news.is_empty() {
            let news = format!("{}{news}{advice}\n", self.take_news().unwrap_or_default());
            let leave = || {
                fs::write(self.folder.join("news.new"), news)?;
                fs::rename(self.folder.join("news.new"), self.folder.join("news"))?;
                fs::write(self.folder.join("told"), told)
            };
            leave().map_err(cannot("leave a heads-up"))?;
        }
        Ok(intent_id)
    }

    pub fn take_news(&self) -> Option<String> {
        let file = self.folder.join("news");
        fs::read_to_string(&file).ok().filter(|_| fs::remove_file(file).is_ok())
    }

    /// Says whether it is time to ask for news, and if so takes it that this is being done.
    pub fn claim_turn_to_ask(&self) -> bool {
        let stamp = self.folder.join("asked");
        let age = fs::metadata(&stamp).ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        age.is_none_or(|age| age > limits::HEARTBEAT) && fs::write(stamp, "\n").is_ok()
    }
}
