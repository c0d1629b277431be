use colony::text::counted;
use colony::{Problem, Publish};
use service::ops::{UpstreamChange, UpstreamView};

use super::Named;
use crate::cannot;
use crate::client::Client;
use crate::output::{Output, fields, word};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// The repository to sync with, over HTTPS or SSH. Without it, how the two stand is shown
    url: Option<String>,
    /// How landings get there: as one rolling pull request (pr, at first), straight to its trunk (branch), or not at all (off)
    #[arg(long, value_name = "HOW", value_parser = publish)]
    publish: Option<Publish>,
    /// Read a token for it from standard input
    #[arg(long)]
    token_stdin: bool,
    /// Its trunk [default: its default branch]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Seconds between rounds [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(10..=86_400))]
    poll: Option<u32>,
    /// The SHA256:… fingerprint of its SSH host key [default: the one that it first shows]
    #[arg(long, value_name = "FINGERPRINT")]
    host_key: Option<String>,
    /// The root of the API of a GitHub Enterprise server
    #[arg(long, value_name = "URL")]
    api: Option<String>,
    /// GitHub issues with this label become intents. An empty one turns that off
    #[arg(long)]
    label: Option<String>,
    /// Whether GitHub's checks give the results for tests.required_checks
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", require_equals = true)]
    checks: Option<bool>,
    /// Go on from its branch as it is now, though that has been rewritten or deleted
    #[arg(long)]
    accept_rewrite: bool,
    /// Return after one round each way
    #[arg(long)]
    sync: bool,
    /// Stop syncing, and forget its token
    #[arg(long, conflicts_with_all = ["url", "sync"])]
    remove: bool,
}

pub async fn run(arguments: Arguments, output: Output) -> Result<(), Problem> {
    let Arguments {
        colony,
        url,
        publish,
        token_stdin,
        branch,
        poll,
        host_key,
        api,
        label,
        checks,
        accept_rewrite,
        sync,
        remove,
    } = arguments;
    let (client, path) = (Client::connect()?, colony.path("/upstream"));
    if remove {
        return output.show(&client.delete::<()>(&path).await?, |()| {
            format!("{} has no upstream now.", colony.colony)
        });
    }
    let token = token_stdin
        .then(|| std::io::read_to_string(std::io::stdin()))
        .transpose()
        .map_err(cannot("read the token"))?;
    let change = UpstreamChange {
        url,
        token,
        branch,
        publish,
        poll_seconds: poll,
        host_key,
        api,
        label,
        checks,
        accept_rewrite,
    };
    let mut view: UpstreamView = if change == UpstreamChange::default() {
        client.get(&path).await
    } else {
        client.post(&path, &change).await
    }?;
    if sync {
        view.deploy_key
            .iter()
            .filter(|_| change.url.is_some())
            .for_each(|key| output.say(&format!("Its deploy key: {key}")));
        view = client.trigger(&format!("{path}/sync")).await?;
    }
    output.show(&view, |view| {
        let rows = [
            ("publishes", word(&view.publish)),
            ("deploy key", view.deploy_key.clone().unwrap_or_default()),
            ("host key", view.host_key.clone().unwrap_or_default()),
            ("webhook", view.webhook_url.clone().unwrap_or_default()),
            ("its secret", view.webhook_secret.clone().unwrap_or_default()),
        ];
        format!("{}\n{}", standing(view), fields(&rows))
    })
}

pub fn standing(UpstreamView { url, branch, ahead, behind, why, trouble, .. }: &UpstreamView) -> String {
    let gap = match (ahead, behind) {
        (0, 0) => "level with trunk".into(),
        _ => format!(
            "lacks {}, and has {} that trunk lacks",
            counted(*ahead as usize, "landing"),
            counted(*behind, "commit")
        ),
    };
    let branch = branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
    let lines =
        trouble.iter().map(|trouble| format!("The last round failed: {trouble}")).chain(why.iter().cloned());
    format!("Upstream {url}{branch}: {gap}{}", String::from_iter(lines.map(|line| format!("\n  {line}"))))
}

fn publish(text: &str) -> Result<Publish, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "choose from pr, branch and off")
}
