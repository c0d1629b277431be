//! Scripted agents that keep taking and landing small intents, so that the dashboard has something to show.

use std::time::Duration;

use colony::Problem;
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use service::ops::{Credentials, Status};
use tokio::time::sleep;

use super::stage::{COLONY, Stage};
use crate::client::{Client, Login};

const AGENTS: [&str; 10] = ["ed", "flo", "gus", "hal", "ivy", "jo", "kit", "lu", "mo", "ned"];
const FOLDERS: [(&str, &str); 6] = [
    ("src/api", "links redirects search stats webhooks errors paging"),
    ("src/store", "cache codes clicks domains migrations"),
    ("src/web", "forms pages preview qr themes"),
    ("src/jobs", "expire export rollup"),
    ("src/cli", "main shorten report"),
    ("deploy", "regions"),
];
const VERBS: [&str; 6] = ["count", "check", "trim", "sort", "merge", "cache"];
const NOUNS: [&str; 6] = ["links", "codes", "clicks", "domains", "titles", "tags"];

/// Until Ctrl-C.
pub async fn work(stage: &Stage) -> Result<(), Problem> {
    let paths = Vec::from_iter(
        FOLDERS
            .iter()
            .flat_map(|(folder, names)| names.split(' ').map(move |name| format!("{folder}/{name}.py"))),
    );
    let files = paths
        .iter()
        .filter(|path| path.starts_with("src"))
        .map(|path| json!({ "path": path, "content": "\"\"\"A part of Shortlinks.\"\"\"\n" }));
    stage
        .client
        .post::<Value>(
            &stage.path("/propose"),
            &json!({ "summary": "Lay out the modules", "files": Vec::from_iter(files) }),
        )
        .await?;
    let link = crate::commands::open::link(&stage.client, Some(COLONY)).await?;
    stage.tell(&format!(
        "\n6. Ten more agents keep working until Ctrl-C. Watch them, and review what waits, at\n\n  {link}"
    ))?;
    tokio::select! {
        _ = tokio::signal::ctrl_c() => Ok(()),
        outcome = declare(stage, &paths) => outcome,
        outcome = try_join_all(AGENTS.map(|name| take_and_land(stage, name))) => outcome.map(drop),
    }
}

async fn declare(stage: &Stage, paths: &[String]) -> Result<(), Problem> {
    for number in 1.. {
        let status: Status = stage.client.get(&stage.path("")).await?;
        if status.intents.values().sum::<usize>() >= AGENTS.len() + 8 {
            sleep(Duration::from_millis(500)).await;
            continue;
        }
        // The last is protected.
        let path = &paths[if status.waiting == 0 && number % 24 == 1 {
            paths.len() - 1
        } else {
            fastrand::usize(..paths.len() - 1)
        }];
        let (verb, noun) = (VERBS[fastrand::usize(..VERBS.len())], NOUNS[fastrand::usize(..NOUNS.len())]);
        let intent = json!({ "title": format!("Add a way to {verb} {noun}"), "why": format!("Callers of {path} each {verb} {noun} by hand."), "footprint": [path] });
        stage
            .client
            .post::<Value>(&stage.path("/intents"), &json!({ "intents": [intent], "force": true }))
            .await?;
    }
    Ok(())
}

async fn take_and_land(stage: &Stage, name: &str) -> Result<(), Problem> {
    let created: Credentials =
        stage.client.post(&stage.path("/tokens"), &json!({ "name": name, "role": "agent" })).await?;
    let client = Client::new(Login::new(&stage.client.login.url, &created.token.unwrap_or_default()))?;
    let call = async |tool: &str, arguments: Value| client.post::<Value>(&stage.path(tool), &arguments).await;
    loop {
        // Whoever watches may amend or withdraw an intent under it.
        let tried = async {
            let intent = call("/take", json!({ "wait": 20 })).await?["intent"].take();
            let (Some(id), Some(title)) = (intent["id"].as_str(), intent["title"].as_str()) else {
                return Ok(());
            };
            let path = intent["footprint"][0]
                .as_str()
                .filter(|path| path.ends_with(".py"))
                .map_or_else(|| format!("src/{id}.py"), String::from);
            let read = call("/read", json!({ "path": path })).await?;
            sleep(Duration::from_millis(fastrand::u64(2000..9000))).await;
            let words =
                title.split(|c: char| !c.is_ascii_alphabetic()).skip(4).map(|word| format!("{word}_"));
            let old = read["files"][0]["content"].as_str().unwrap_or_default();
            let content = format!(
                "{old}\n\ndef {}{id}(items, limit=100):\n    # At most `limit` at a time.\n    return [item for item in items if item is not None][:limit]\n",
                String::from_iter(words)
            );
            call("/propose", json!({ "summary": title, "files": [{ "path": path, "content": content }] }))
                .await
                .map(drop)
        };
        if tried.await.is_err() {
            call("/release", json!({})).await?;
            sleep(Duration::from_secs(1)).await;
        }
    }
}
