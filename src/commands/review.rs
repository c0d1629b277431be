use colony::text::counted;
use colony::{Comment, Judgement, Problem, ProposalId, text};
use service::ops::{Decision, ProposalView, ReviewItem, Standing};
use std::collections::BTreeMap;

use super::Named;
use super::status::verdict_line;
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").args(["show", "retest", "approve", "send_back", "reject"]))]
#[command(group = clap::ArgGroup::new("decision").args(["approve", "send_back", "reject"]))]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// Print a proposal and its diff
    #[arg(long, value_name = "ID")]
    show: Option<ProposalId>,
    /// Run the tests on it again, on trunk as it is now
    #[arg(long, value_name = "ID")]
    retest: Option<ProposalId>,
    /// Let it land, if it still holds on trunk. Each decision takes several, with commas between
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    approve: Vec<ProposalId>,
    /// Send it back to be fixed
    #[arg(long = "return", value_name = "ID", value_delimiter = ',', requires = "why")]
    send_back: Vec<ProposalId>,
    /// Refuse it for good
    #[arg(long, value_name = "ID", value_delimiter = ',', requires = "why")]
    reject: Vec<ProposalId>,
    /// A remark on one line, which the agent is told
    #[arg(long, value_name = "PATH:LINE:TEXT", value_parser = comment, requires = "decision")]
    comment: Vec<Comment>,
    /// The reason, which the agent is told
    #[arg(long, value_name = "TEXT", requires = "decision")]
    why: Option<String>,
}

fn comment(text: &str) -> Result<Comment, &'static str> {
    let parse = |(at, _): (usize, &str)| {
        let (line, remark) = text[at + 1..].split_once(':')?;
        Some(Comment {
            path: githost::RepoPath::parse(&text[..at]).ok()?,
            line: line.parse().ok()?,
            text: remark.trim().into(),
        })
    };
    text.match_indices(':')
        .find_map(parse)
        .ok_or("write a path, a line and the remark, such as 'src/app.ts:12:This can be null'")
}

pub async fn run(
    Arguments { colony, show, retest, approve, send_back, reject, comment, why }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let client = Client::connect()?;
    let decisions =
        [(approve, Judgement::Approve), (send_back, Judgement::Return), (reject, Judgement::Reject)];
    if let Some((ids, decision)) = decisions.into_iter().find(|(ids, _)| !ids.is_empty()) {
        let (body, mut refusal) =
            (Decision { decision, why: why.unwrap_or_default(), comments: comment, version: None }, Ok(()));
        for id in ids {
            match client.post::<Standing>(&colony.path(&format!("/review/{id}")), &body).await {
                Ok(standing) => {
                    output.show(&standing, verdict_line)?;
                    if standing.commit.is_some() && decision != Judgement::Approve {
                        output.say(&format!(
                            "Its regions have lost their autonomy. To undo it: ft revert {} {id}",
                            colony.colony
                        ));
                    }
                }
                Err(problem) => std::mem::replace(&mut refusal, Err(problem))
                    .unwrap_or_else(|earlier| output.fail(earlier)),
            }
        }
        return refusal;
    }
    if let Some(id) = retest {
        let run: Option<_> = client.trigger(&colony.path(&format!("/review/{id}/retest"))).await?;
        return output.show(&run, |run| {
            run.as_ref().map_or(
                "The tests are still running. `ft review` will show their result.".into(),
                super::tests::line,
            )
        });
    }
    if let Some(id) = show {
        let view = client.get(&colony.path(&format!("/review/{id}"))).await?;
        return output.show(&view, |ProposalView { item, diff }| {
            format!("{}\n{}", card(item, true), diff.replace("\r\n", "^M\n"))
        });
    }
    output.show(&client.get(&colony.path("/review")).await?, |queue: &Vec<ReviewItem>| match queue.first() {
        None => "Nothing waits for a person.".to_owned(),
        Some(first) => format!(
            "{}\nRead one with `ft review {} --show {}`; decide with --approve, --return or --reject.",
            cards(queue),
            colony.colony,
            first.proposal_id
        ),
    })
}

/// Those that came in a flood share one card for each cause.
fn cards(queue: &[ReviewItem]) -> String {
    let mut batches = BTreeMap::<_, Vec<_>>::new();
    queue
        .iter()
        .filter(|item| item.batched)
        .for_each(|item| batches.entry(&item.cause).or_default().push(item));
    let batch = |(cause, items): (&String, Vec<&ReviewItem>)| {
        let titles: String =
            items.iter().map(|it| format!("  {} by {}: {}\n", it.proposal_id, it.agent, it.title)).collect();
        let ids = Vec::from_iter(items.iter().map(|it| it.proposal_id.to_string())).join(",");
        format!(
            "{} with the cause {cause}\n{titles}  To decide all at once, give --approve, --return or --reject {ids}\n",
            counted(items.len(), "change")
        )
    };
    let single = queue.iter().filter(|item| !item.batched).map(|item| card(item, false));
    Vec::from_iter(single.chain(batches.into_iter().map(batch))).join("\n")
}

fn card(item: &ReviewItem, is_full: bool) -> String {
    let model = item.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
    let mut fields = vec![
        ("waits since", format!("{:.0}, because {}", item.proposed_at, item.reason)),
        (
            "tests",
            item.tests
                .as_ref()
                .map(|run| format!("{}, on {:.12}: {run}", crate::output::word(&run.result), run.commit))
                .unwrap_or_default(),
        ),
        ("writes", format!("{}: {}", counted(item.writes.len(), "file"), text::listed(&item.writes))),
        ("not verified", item.not_verified.clone()),
    ];
    if is_full {
        fields.push(("read", item.reads.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")));
        fields
            .push(("fetch from", item.workspace.as_ref().map_or(item.head.to_string(), ToString::to_string)));
        fields.push(("why", item.why.clone()));
    }
    format!(
        "{} by {}{model}: {}\n{}",
        item.proposal_id,
        item.agent,
        item.title,
        crate::output::fields(&fields)
    )
}
