//! The few calls of GitHub's REST API that syncing needs, on one repository.

use std::collections::BTreeMap;
use std::time::Duration;

use colony::Problem;
use config::limits;
use githost::ObjectId;
use parking_lot::Mutex;
use reqwest::{Method, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

pub struct GitHub {
    http: reqwest::Client,
    /// It ends in `/repos/OWNER/NAME`.
    repository: String,
    token: Option<String>,
    limited_until: Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub body: Option<String>,
    pub head: Head,
    pub merged_at: Option<String>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
pub struct Head {
    #[serde(rename = "ref")]
    pub name: String,
    sha: ObjectId,
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub updated_at: String,
    state: String,
    /// Each a name, or an object with one.
    labels: Vec<Value>,
    pull_request: Option<Value>,
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

impl PullRequest {
    /// The commit that it became, and the head that it then had.
    pub fn merge(&self) -> Option<(ObjectId, ObjectId)> {
        Some((self.merged_at.as_ref().and(self.merge_commit_sha.as_ref())?.parse().ok()?, self.head.sha))
    }
}

impl Issue {
    pub fn is_wanted(&self, label: &str) -> bool {
        let has_label = self
            .labels
            .iter()
            .filter_map(|it| it["name"].as_str().or(it.as_str()))
            .any(|it| it.eq_ignore_ascii_case(label));
        has_label && self.state == "open" && self.pull_request.is_none()
    }
}

impl GitHub {
    pub fn new(http: reqwest::Client, repository: String, token: Option<String>) -> Self {
        Self { http, repository, token, limited_until: Mutex::default() }
    }

    pub fn hold_off(&self, until: Option<Instant>) {
        *self.limited_until.lock() = until;
    }

    pub fn limited_until(&self) -> Option<Instant> {
        *self.limited_until.lock()
    }

    /// The newest from that branch.
    pub async fn pull_request_of(&self, branch: &str) -> Result<Option<PullRequest>, Problem> {
        let head = format!("{}:{branch}", self.repository.rsplit('/').nth(1).unwrap_or_default());
        Ok(self
            .list("pulls", &[("head", &head), ("state", "all")], "")
            .await?
            .into_iter()
            .max_by_key(|it: &PullRequest| it.number))
    }

    pub async fn open_pull_request(
        &self,
        head: &str,
        base: &str,
        title: &str,
        body: &str,
    ) -> Result<PullRequest, Problem> {
        self.send(Method::POST, "pulls", json!({ "head": head, "base": base, "title": title, "body": body }))
            .await
    }

    pub async fn update_pull_request(
        &self,
        number: u64,
        title: &str,
        body: &str,
    ) -> Result<PullRequest, Problem> {
        self.send(Method::PATCH, &format!("pulls/{number}"), json!({ "title": title, "body": body })).await
    }

    /// At first the open ones with that label, and later all that have changed, so that one which loses it is seen.
    pub async fn issues(&self, label: &str, since: Option<&str>) -> Result<Vec<Issue>, Problem> {
        let [filter, state] = since
            .map_or([("labels", label), ("state", "open")], |since| [("since", since), ("state", "all")]);
        // Newest first: one that changes while the pages are read makes another come twice, and hides none.
        self.list("issues", &[filter, state, ("sort", "updated"), ("direction", "desc")], "").await
    }

    pub async fn comment(&self, issue: u64, body: &str) -> Result<(), Problem> {
        self.send::<Value>(Method::POST, &format!("issues/{issue}/comments"), json!({ "body": body }))
            .await
            .map(drop)
    }

    pub async fn close_issue(&self, issue: u64) -> Result<(), Problem> {
        let closed = json!({ "state": "closed", "state_reason": "completed" });
        self.send::<Value>(Method::PATCH, &format!("issues/{issue}"), closed).await.map(drop)
    }

    /// By name, whether each check run or status that has ended passed, and its address. Several of one name must all pass.
    pub async fn checks_of(
        &self,
        commit: ObjectId,
    ) -> Result<BTreeMap<String, (bool, Option<String>)>, Problem> {
        let runs: Vec<Value> = self.list(&format!("commits/{commit}/check-runs"), &[], "/check_runs").await?;
        let statuses: Vec<Value> = self.list(&format!("commits/{commit}/status"), &[], "/statuses").await?;
        let runs = runs.iter().map(|run| (&run["name"], &run["conclusion"], &run["html_url"]));
        let mut results = BTreeMap::<_, Vec<_>>::new();
        for (name, outcome, url) in
            runs.chain(statuses.iter().map(|it| (&it["context"], &it["state"], &it["target_url"])))
        {
            let passed = outcome
                .as_str()
                .filter(|it| *it != "pending")
                .map(|it| ["success", "neutral", "skipped"].contains(&it));
            results
                .entry(name.as_str().unwrap_or_default().to_owned())
                .or_default()
                .push(passed.map(|it| (it, url.as_str().map(String::from))));
        }
        Ok(results.into_iter().filter_map(|(name, all)| Some((name, all.into_iter().min()??))).collect())
    }

    /// All pages. `pointer` says where in each the items are.
    async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        pointer: &str,
    ) -> Result<Vec<T>, Problem> {
        let mut items = Vec::new();
        for page in 1..=limits::API_PAGES {
            let request = self
                .http
                .get(format!("{}/{path}", self.repository))
                .query(query)
                .query(&[("per_page", 100), ("page", page)]);
            let (mut body, has_more) = self.answer(path, request).await?;
            let listed = body.pointer_mut(pointer).map(Value::take).unwrap_or_default();
            items.extend(serde_json::from_value::<Vec<T>>(listed).map_err(|_| unreadable(path))?);
            if !has_more {
                return Ok(items);
            }
        }
        Err(Problem::conflict(format!("GitHub lists over {} pages of {path}", limits::API_PAGES)))
    }

    async fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: Value) -> Result<T, Problem> {
        let request = self.http.request(method, format!("{}/{path}", self.repository)).json(&body);
        serde_json::from_value(self.answer(path, request).await?.0).map_err(|_| unreadable(path))
    }

    /// Its body, and whether there is a next page.
    async fn answer(&self, path: &str, request: reqwest::RequestBuilder) -> Result<(Value, bool), Problem> {
        let limited = || {
            Problem::conflict("GitHub's rate limit is reached").then("its API is left alone until that ends")
        };
        if self.limited_until().is_some() {
            return Err(limited());
        }
        let request = request
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        let sent = self.token.iter().fold(request, |request, token| request.bearer_auth(token)).send().await;
        let mut response = sent.map_err(|error| {
            Problem::conflict(format!("GitHub's API cannot be reached: {}", error.without_url()))
        })?;
        let (status, has_more) = (
            response.status(),
            header(&response, "link").is_some_and(|links| links.contains("rel=\"next\"")),
        );
        if let Some(pause) = pause_asked(&response) {
            self.hold_off(Some(Instant::now() + pause));
            return Err(limited());
        }
        let mut bytes = Vec::new();
        while let Some(chunk) =
            response.chunk().await.ok().flatten().filter(|_| bytes.len() < limits::API_REPLY_BYTES)
        {
            bytes.extend(chunk);
        }
        let body = serde_json::from_slice::<Value>(&bytes);
        if status.is_success() {
            return Ok((body.map_err(|_| unreadable(path))?, has_more));
        }
        let body = body.unwrap_or_default();
        let said = [&body["message"], &body["errors"][0]["message"]].into_iter().filter_map(Value::as_str);
        let problem = Problem::conflict(format!(
            "GitHub answers {status} for {path}{}",
            String::from_iter(said.flat_map(|it| [": ", it]))
        ));
        Err(if matches!(status.as_u16(), 401 | 403 | 404) {
            problem.then("check that the token is current, and what it may do")
        } else {
            problem
        })
    }
}

fn pause_asked(response: &Response) -> Option<Duration> {
    let number = |name| header(response, name)?.parse::<i64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let seconds =
        number("retry-after").or(reset.map(|reset| reset.saturating_sub(jiff::Timestamp::now().as_second())));
    let seconds = seconds
        .or((response.status() == 429).then_some(60))
        .filter(|_| matches!(response.status().as_u16(), 403 | 429));
    seconds.map(|seconds| Duration::from_secs(seconds.clamp(1, 3600).unsigned_abs()))
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn unreadable(path: &str) -> Problem {
    Problem::conflict(format!("GitHub's answer for {path} is empty or cannot be read"))
}
