//! What waits for a person: the queue, and one card at a time.

use std::collections::BTreeMap;

use colony::{Comment, Judgement, ProposalId};
use githost::RepoPath;
use service::ops::{Decision, ReviewItem, Standing};

use super::kit::*;
use crate::dashboard::source;

/// A form whose names are not all known beforehand.
type Fields = Vec<(String, String)>;

pub async fn queue(desk: Arc<Desk>, _: Blank) -> Reply {
    let (queue, immunity, decides) =
        tokio::try_join!(desk.access.review_queue(), desk.access.immunity(), desk.access.decides())?;
    let (audits, waiting): (Vec<_>, Vec<_>) = queue.iter().partition(|item| item.cause == "audit");
    let (mut batches, mut single) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    waiting.iter().for_each(|item| {
        if item.batched { batches.entry(&item.cause).or_default().push(*item) } else { single.push(*item) }
    });
    let cards = |items: &[&ReviewItem]| {
        html! {
            @for item in items.iter().take(ROWS) { article.panel.card id=(item.proposal_id) { (summary(&desk, item, true)) } }
            @if items.len() > ROWS { p.quiet { (items.len() - ROWS) " more follow these." } }
        }
    };
    let start = html! { @if let Some(first) = queue.first() { a.button.primary href=(card_at(&desk, first.proposal_id)) data-key="j" { "Start with the oldest " kbd { "j" } } } };
    Ok(Answer::live(
        "Review",
        html! {
            (heading("Review", format!("{} for a person, oldest first.", counted(waiting.len(), "change")), start))
            @if queue.is_empty() { (empty("Nothing waits for you.", "A change comes here when the policy does not let it land alone. A webhook can tell you when one does.")) }
            @for (cause, items) in batches { (batch(&desk, cause, &items)) }
            (cards(&single))
            @if !audits.is_empty() { h2 { "Audits" } (cards(&audits)) }
            div.columns {
                (panel("Regions", html! {
                    @if immunity.regions.is_empty() { p.quiet { "A region earns autonomy as landings there are confirmed. None has begun to." } }
                    ul.rows { @for it in immunity.regions.iter().take(ROWS) { li {
                        div.grow { code { (line(&it.region.to_string())) "/" } @if let Some(revoked) = &it.trust.revoked { p.quiet { "Lost " (ago(revoked.at)) ": " (line(&revoked.why)) } } }
                        span.quiet { (it.trust.confirmed) " confirmed" } @if it.autonomous { (badge("autonomous")) }
                    } } }
                }))
                (panel("What audits have found", html! {
                    @if decides.audits.is_empty() { p.quiet { "A share of what lands without a person is drawn for an audit. None has been decided." } }
                    ul.rows { @for (layer, it) in &decides.audits { li {
                        span.grow { (layer.name()) } (it.score.wrong) " of " (it.score.wrong + it.score.right) " unsound"
                        span.quiet { (format!("{:.0} to {:.0}%", it.interval[0] * 100.0, it.interval[1] * 100.0)) }
                    } } }
                }))
            }
        },
    ))
}

pub async fn card(desk: Arc<Desk>, _: Blank) -> Reply {
    let id = desk.id()?;
    let ((item, diff), queue) = match tokio::try_join!(desk.access.card(id), desk.access.review_queue()) {
        Err(decided) if decided.kind == colony::ProblemKind::Conflict => {
            return Ok(Answer::done(desk.at("/review"), decided.message));
        }
        found => found?,
    };
    let (ids, is_audit) = (queue.iter().map(|item| item.proposal_id), item.cause == "audit");
    let fields = html! {
        input type="hidden" name="version" value=(item.version);
        article.panel.card {
            (summary(&desk, &item, false))
            (facts([("Why", plain(&item.why)), ("Not verified", plain(&item.not_verified)), ("Read", (!item.reads.is_empty()).then(|| paths(&item.reads)))]))
        }
        (source::diff(&diff, !is_audit, &format!("ft review {} --show {id}", desk.colony())))
        div.verdict {
            textarea name="why" rows="1" aria-label="Reason" placeholder=(if is_audit { "Why it should not have landed" } else { "Reason, to return or reject" }) {}
            button.primary name="decision" value="approve" data-key="a" { "Approve " kbd { "a" } }
            @if !is_audit { button name="decision" value="return" data-key="r" data-needs="why" { "Return " kbd { "r" } } }
            button.danger name="decision" value="reject" data-key="x" data-needs="why" { "Reject " kbd { "x" } }
        }
    };
    let steps = [
        ("Previous ", "k", ids.clone().rfind(|other| *other < id)),
        ("Next ", "j", ids.clone().find(|other| *other > id)),
    ];
    Ok(Answer::page(
        format!("Review {id}"),
        html! {
            (heading(format!("Review {id}"), format!("{} in the queue. A line's number opens a comment.", queue.len()), html! {
                @for (label, key, other) in steps { @if let Some(other) = other { a.button href=(card_at(&desk, other)) data-key=(key) { (label) kbd { (key) } } } }
            }))
            (desk.form(&card_at(&desk, id), fields))
        },
    ))
}

pub async fn decide(desk: Arc<Desk>, fields: Fields) -> Reply {
    let comment = |(name, text): &(String, String)| {
        let (line, path) =
            name.strip_prefix("comment:")?.split_once(':').filter(|_| given(text).is_some())?;
        Some(RepoPath::parse(path).map(|path| Comment {
            path,
            line: line.parse().unwrap_or(1),
            text: text.clone(),
        }))
    };
    let (id, comments) = (desk.id()?, fields.iter().filter_map(comment).collect::<Result<_, _>>()?);
    let decision = Decision { comments, ..decision(&fields, value(&fields, "version"))? };
    let is_objection = decision.decision != Judgement::Approve;
    let standing = desk.access.decide(id, decision).await?;
    if is_objection && standing.commit.is_some() {
        return Ok(Answer::done(
            desk.at(format!("/landings/{id}")),
            "That is recorded. It stays on trunk until an owner reverts it, below.",
        ));
    }
    let queue = desk.access.review_queue().await?;
    let next = queue.iter().find(|item| item.proposal_id > id).or(queue.first());
    Ok(Answer::done(
        next.map_or(desk.at("/review"), |next| card_at(&desk, next.proposal_id)),
        told(&standing),
    ))
}

/// One that has changed, or has been decided meanwhile, is left as it is.
pub async fn decide_batch(desk: Arc<Desk>, fields: Fields) -> Reply {
    let mut decided = Vec::new();
    for (id, version) in fields
        .iter()
        .filter(|(name, _)| name == "card")
        .filter_map(|(_, card)| card.split_once(' '))
        .take(ROWS)
    {
        decided.push(desk.access.decide(id.parse()?, decision(&fields, version)?));
    }
    let decided = futures_util::future::join_all(decided).await;
    let (count, failure) = (decided.iter().flatten().count(), decided.into_iter().find_map(Result::err));
    match failure {
        Some(problem) if count == 0 => Err(problem),
        _ => Ok(Answer::done(
            desk.at("/review"),
            format!(
                "Your decision to {} {} is made.{}",
                value(&fields, "decision"),
                counted(count, "change"),
                failure.map(|it| format!(" Not the rest: {it}.")).unwrap_or_default()
            ),
        )),
    }
}

pub fn told(Standing { proposal_id, status, reason, .. }: &Standing) -> String {
    format!(
        "{proposal_id}: {status}{}",
        reason.as_ref().map(|reason| format!(" ({})", reason.message)).unwrap_or_default()
    )
}

fn decision(fields: &Fields, version: &str) -> Result<Decision, Problem> {
    let decision: Judgement = serde_json::from_value(value(fields, "decision").into())
        .map_err(|_| Problem::validation("approve, return or reject it"))?;
    Ok(Decision {
        decision,
        why: value(fields, "why").into(),
        comments: Vec::new(),
        version: Some(version.into()),
    })
}

fn value<'a>(fields: &'a Fields, wanted: &str) -> &'a str {
    fields.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value)
}

fn card_at(desk: &Desk, id: ProposalId) -> String {
    desk.at(format!("/review/{id}"))
}

fn summary(desk: &Desk, item: &ReviewItem, is_link: bool) -> Html {
    html! {
        p.reason { span.badge.warn { (item.cause.replace('_', " ")) } " " (sentence(&item.reason)) }
        @if item.cause != "audit" { (desk.test_result(item.tests.as_deref())) }
        h3 { @if is_link { a href=(card_at(desk, item.proposal_id)) { (line(&item.title)) } } @else { (line(&item.title)) } }
        p.quiet { (item.proposal_id) " by " (item.agent) @if let Some(model) = &item.model { " (" (line(model)) ")" } ", " (ago(item.proposed_at)) }
        (paths(&item.writes))
    }
}

fn batch(desk: &Desk, cause: &str, items: &[&ReviewItem]) -> Html {
    let fields = html! {
        ul.rows { @for item in items.iter().take(ROWS) { li {
            input type="checkbox" name="card" value={ (item.proposal_id) " " (item.version) } checked aria-label=(item.proposal_id);
            div.grow { a href=(card_at(desk, item.proposal_id)) { (line(&item.title)) } p.quiet { (item.agent) ": " (line(&item.reason)) } }
            @if let Some(run) = &item.tests { (badge(&word(&run.result))) }
        } } }
        (area("Reason, to return or reject them", "why", "", ""))
        div.actions { button.primary name="decision" value="approve" { "Approve these" } button name="decision" value="return" { "Return these" } button.danger name="decision" value="reject" { "Reject these" } }
    };
    drawer(
        &format!("A batch of {}: {}", counted(items.len(), "change"), cause.replace('_', " ")),
        desk.form(&desk.at("/review"), fields),
    )
}
