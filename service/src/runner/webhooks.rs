//! Tells the server's webhooks when a colony needs a person, in signed messages that Slack also takes.

use std::sync::Arc;
use std::time::Duration;

use colony::{Colony, ColonyName, Event, Record, ReviewEvent, TestEvent, text};
use config::WebhookSettings;
use hmac::{Hmac, KeyInit, Mac};
use hooks::review::redact;
use serde::Serialize;
use serde_json::json;
use sha2::Sha256;
use tokio::sync::mpsc;

/// Notices that may wait for one webhook. Later ones are dropped.
const BACKLOG: usize = 1000;

#[derive(Clone, Serialize)]
struct Notice {
    colony: Option<ColonyName>,
    /// `waiting`, `audit`, `escalated` or `red`; or, with no colony, `request`.
    event: &'static str,
    id: String,
    text: String,
}

/// Each with the colonies that it hears of.
#[derive(Clone, Default)]
pub struct Webhooks(Arc<[(Vec<String>, mpsc::Sender<Notice>)]>);

impl Webhooks {
    pub fn start(settings: &[WebhookSettings]) -> Result<Self, String> {
        let start = |WebhookSettings { url, secret_env, colonies }: &WebhookSettings| {
            let secret =
                config::secret("webhooks.secret_env", secret_env).map_err(|cause| cause.to_string())?;
            let client = githost::remote::Reach::Anywhere.client().map_err(|cause| cause.to_string())?;
            Ok((colonies.clone(), start_delivering(client, url.clone(), secret)))
        };
        settings.iter().map(start).collect::<Result<_, _>>().map(Self)
    }

    pub fn one(client: reqwest::Client, url: String, secret: String) -> Self {
        Self([(Vec::new(), start_delivering(client, url, secret))].into())
    }

    /// Tells those that hear of all colonies that someone has asked for an account.
    pub fn tell_operator(&self, id: String, text: String) {
        let notice = Notice { colony: None, event: "request", id, text };
        self.0
            .iter()
            .filter(|(names, _)| names.is_empty())
            .for_each(|(_, sender)| drop(sender.try_send(notice.clone())));
    }

    /// `colony` is as `records` have left it.
    pub fn tell(&self, name: &ColonyName, colony: &Colony, records: &[Record]) {
        for (_, sender) in
            self.0.iter().filter(|(names, _)| names.is_empty() || names.iter().any(|it| it == name.as_str()))
        {
            records
                .iter()
                .filter_map(|record| notice(name, colony, record))
                .for_each(|notice| drop(sender.try_send(notice)));
        }
    }
}

fn notice(name: &ColonyName, colony: &Colony, Record { at, event }: &Record) -> Option<Notice> {
    let (event, id, text) = match event {
        Event::Escalated { proposal, .. } => {
            let open = colony.proposal(*proposal)?;
            (
                "waiting",
                proposal.to_string(),
                format!(
                    "\"{}\" by {} needs a person: {}",
                    open.proposal.intent.title,
                    open.proposal.agent,
                    open.escalation()?
                ),
            )
        }
        Event::Reviewed(ReviewEvent::Sampled(sample)) => (
            "audit",
            sample.outcome.proposal.to_string(),
            format!("\"{}\" is drawn for an audit", sample.outcome.title),
        ),
        Event::Reported { intent, report } => {
            ("escalated", intent.to_string(), format!("needs a person: {}", report.text))
        }
        Event::Tested(TestEvent::Red(red)) if red.since == *at => {
            ("red", red.repair.to_string(), format!("is to repair trunk, on which {}", red.summary))
        }
        _ => return None,
    };
    Some(Notice {
        colony: Some(name.clone()),
        event,
        text: text::line(&redact(&format!("{name}: {id} {text}"))),
        id,
    })
}

fn start_delivering(client: reqwest::Client, url: String, secret: String) -> mpsc::Sender<Notice> {
    let (sender, notices) = mpsc::channel(BACKLOG);
    tokio::spawn(deliver(client, url, secret, notices));
    sender
}

/// Sends at most a message a second, as Slack asks, with all that has gathered meanwhile.
async fn deliver(client: reqwest::Client, url: String, secret: String, mut inbox: mpsc::Receiver<Notice>) {
    const A_MESSAGE: usize = 20;
    let mut notices = Vec::new();
    while inbox.recv_many(&mut notices, A_MESSAGE).await > 0 {
        // Slack reads these as the start of a mention or a link.
        let lines = notices
            .iter()
            .map(|notice| notice.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
        let body = json!({ "text": Vec::from_iter(lines).join("\n"), "mrkdwn": false, "notices": std::mem::take(&mut notices) }).to_string();
        for pause in [1, 5, 25] {
            let time = jiff::Timestamp::now().as_second();
            let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
                .expect("a key may have any length")
                .chain_update(format!("{time}.{body}"));
            let request = client
                .post(&url)
                .timeout(Duration::from_secs(10))
                .header("content-type", "application/json")
                .header("x-firetrident-timestamp", time)
                .header(
                    "x-firetrident-signature",
                    format!("sha256={}", const_hex::encode(mac.finalize().into_bytes())),
                );
            let sent = request.body(body.clone()).send().await.and_then(reqwest::Response::error_for_status);
            // The address is a secret too.
            let is_sent = sent
                .map_err(|error| tracing::warn!(error = %error.without_url(), "a webhook failed"))
                .is_ok();
            tokio::time::sleep(Duration::from_secs(if is_sent { 1 } else { pause })).await;
            if is_sent {
                break;
            }
        }
    }
}
