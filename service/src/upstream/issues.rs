//! Labelled issues become intents, and are closed once their landing is upstream.

use colony::{Draft, Ending, Origin, Problem, UpstreamEvent, text};
use config::limits;
use githost::Objects;
use hooks::History;
use hooks::review::redact;

use super::Round;
use super::github::Issue;
use crate::engine::Cycle;

impl Round<'_> {
    pub(super) async fn tend_issues(&self) -> Result<(), Problem> {
        let Some((github, label)) = self.github.as_ref().zip(self.address.label.clone()) else {
            return Ok(());
        };
        let changed = github.issues(&label, self.state().await?.issues_since.as_deref()).await?;
        let landed = self.runner.submit(move |cycle, _| {
            changed.iter().try_for_each(|issue| follow(cycle, issue, &label))?;
            let since = changed.into_iter().map(|issue| issue.updated_at).max();
            if since > cycle.colony().upstream.as_ref().and_then(|it| it.issues_since.clone()) {
                cycle.record(UpstreamEvent::IssuesSeen(since).into())?;
            }
            landed_upstream(cycle)
        });
        for (number, intent, commit) in landed.await? {
            if let Some((commit, link)) = commit.zip(self.state().await?.link) {
                github
                    .comment(number, &format!("This has landed as {commit}, and is in {}.", link.merged))
                    .await?;
                self.record(UpstreamEvent::Issue(number, Some((intent, true)))).await?;
            }
            github.close_issue(number).await?;
            self.record(UpstreamEvent::Issue(number, None)).await?;
        }
        Ok(())
    }
}

/// An issue is taken as it was when it was first seen with the label. Its author's later edits have had nobody's approval.
fn follow(cycle: &mut Cycle<'_>, issue: &Issue, label: &str) -> Result<(), Problem> {
    let known = cycle
        .colony()
        .upstream
        .as_ref()
        .and_then(|it| it.issues.get(&issue.number))
        .map(|(intent, _)| *intent);
    match (known, issue.is_wanted(label)) {
        (None, true) => {
            let title = text::line(&redact(&issue.title));
            let draft = Draft {
                title: format!(
                    "#{}: {}",
                    issue.number,
                    &title[..title.floor_char_boundary(limits::TITLE_BYTES - 32)]
                ),
                why: Some(text::bounded(&redact(issue.body.as_deref().unwrap_or_default())).into()),
                ..Draft::default()
            };
            let origin = Origin::Issue {
                url: text::line(&issue.html_url),
                author: issue.user.as_ref().map(|user| text::line(&user.login)),
            };
            let (intent, declared) = cycle.colony().declare_for(origin, draft, Vec::new(), cycle.now())?;
            cycle.record_all([declared, UpstreamEvent::Issue(issue.number, Some((intent, false))).into()])?;
        }
        (Some(intent), false) => {
            cycle.withdraw_as_host(intent, "its issue is closed, or has lost its label")?;
            cycle.record(UpstreamEvent::Issue(issue.number, None).into())?;
        }
        _ => {}
    }
    Ok(())
}

/// Each issue that is to be closed, with its intent, and its commit unless it has been told of that.
fn landed_upstream(
    cycle: &Cycle<'_>,
) -> Result<Vec<(u64, colony::IntentId, Option<githost::ObjectId>)>, Problem> {
    let Some((upstream, link)) = cycle.colony().upstream.as_ref().and_then(|it| Some((it, it.link?))) else {
        return Ok(Vec::new());
    };
    let (past, mut landed) = (cycle.past(upstream.issues.values().map(|(intent, _)| *intent))?, Vec::new());
    for (number, (intent, is_told)) in &upstream.issues {
        if let Some(Ending::Done { commit, proposal, .. }) = past.get(intent).map(|finished| &finished.ending)
        {
            // If trunk had the change already, it had it at the proposal's base or soon after.
            let commit =
                commit.map_or_else(|| cycle.outcome(*proposal).map(|outcome| outcome.base.commit), Ok)?;
            let position = cycle.index().position_of((&cycle.objects().commit(commit)?).into())?;
            if position.is_some_and(|position| position <= link.returned.position) {
                landed.push((*number, *intent, (!is_told).then_some(commit)));
            }
        }
    }
    Ok(landed)
}
