use colony::text::counted;
use colony::{Judgement, Problem, ProposalId, text};
use service::ops::{Decision, ProposalView, ReviewItem, Standing};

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
    /// Let it land, if it still holds on trunk
    #[arg(long, value_name = "ID")]
    approve: Option<ProposalId>,
    /// Send it back to be fixed
    #[arg(long = "return", value_name = "ID", requires = "why")]
    send_back: Option<ProposalId>,
    /// Refuse it for good
    #[arg(long, value_name = "ID", requires = "why")]
    reject: Option<ProposalId>,
    /// The reason, which the agent is told
    #[arg(long, value_name = "TEXT", requires = "decision")]
    why: Option<String>,
}

pub async fn run(
    Arguments { colony, show, retest, approve, send_back, reject, why }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let client = Client::connect()?;
    let decisions =
        [(approve, Judgement::Approve), (send_back, Judgement::Return), (reject, Judgement::Reject)];
    if let Some((id, decision)) = decisions.into_iter().find_map(|(id, decision)| Some((id?, decision))) {
        let body = Decision { decision, why: why.unwrap_or_default() };
        let standing: Standing = client.post(&colony.path(&format!("/review/{id}")), &body).await?;
        return output.show(&standing, verdict_line);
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
            queue.iter().map(|item| card(item, false)).collect::<Vec<_>>().join("\n"),
            colony.colony,
            first.proposal_id
        ),
    })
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
        fields.push(("fetch from", item.workspace.to_string()));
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
