//! Trunk's history, and one landing's lineage.

use githost::ObjectId;
use notes::Note;
use service::ops::{Landed, Lineage, Revert};

use super::kit::*;
use crate::dashboard::source;

#[derive(Deserialize)]
pub struct Start {
    from: Option<ObjectId>,
}

pub async fn list(desk: Arc<Desk>, Start { from }: Start) -> Reply {
    let landings = desk.access.landings(from, ROWS as u64).await?;
    Ok(Answer::live(
        "Landings",
        html! {
            (heading("Landings", "Trunk, newest first.", html! {}))
            @if landings.is_empty() { (desk.unseeded()) } @else { section.panel { (rows(&desk, &landings)) } }
            @if let Some(next) = landings.last().and_then(|last| last.parent) { a.button href={ "?from=" (next) } { "Older" } }
        },
    ))
}

pub fn rows(desk: &Desk, landings: &[Landed]) -> Html {
    html! {
        ul.rows.arriving { @for Landed { commit, subject, author, at, note, .. } in landings { li id={ "c" (commit) } {
            div.grow {
                a href=(desk.at(format!("/landings/{commit}"))) { (line(subject)) }
                p.quiet {
                    @if let Some(note) = note { (note.proposal_id) " by " (note.agent.name) " · " (counted(note.writes.len(), "file")) } @else { (line(author)) } " · " (ago(*at))
                }
            }
            (badge(note.as_ref().map_or("imported", |note| &note.confirmed_by)))
        } } }
    }
}

pub async fn show(desk: Arc<Desk>, _: Blank) -> Reply {
    let Lineage { landed: Landed { commit, subject, author, at, note, .. }, verified, reverted_by, diff } =
        desk.access.lineage(desk.parameter("id")).await?;
    let (url, notes) = (desk.service.url(), notes::NOTES_REF);
    let repeat = format!(
        "git fetch origin HEAD {notes}:{notes}\ncurl -so signers {url}/.well-known/firetrident-allowed-signers\n\
         git -c gpg.ssh.allowedSignersFile=signers verify-commit {commit:.12}\n\
         git notes --ref=firetrident show {commit:.12} | sha256sum\ngit show -s --format='%(trailers:key={})' {commit:.12}",
        notes::SEAL_TRAILER
    );
    Ok(Answer::page(
        line(&subject),
        html! {
            (heading(line(&subject), html! { code { (format!("{commit:.12}")) } " by " (line(&author)) ", " (ago(at)) }, html! {}))
            @if let Some(revert) = reverted_by { p.problem { "It has been reverted by " (desk.landing_link(revert)) "." } }
            @if let Some(verified) = verified {
                div.columns {
                    (panel("Its note", html! { @if let Some(note) = &note { (lineage(&desk, note)) } }))
                    (panel("Verification", html! {
                        @match verified {
                            Ok(()) => p { (badge("verified")) " It is signed by this server, and its note is the one that it sealed." }
                            Err(fault) => p.problem { (sentence(&fault.to_string())) }
                        }
                        p.quiet { "To repeat that in a clone, with stock git. The last two give the same digest." }
                        (commands(&repeat))
                        @if let Some(note) = &note { (drawer("The note as JSON", html! { pre { (colony::text::printable(&format!("{:#}", serde_json::json!(note)))) } })) }
                    }))
                }
            } @else {
                p.quiet { "This commit was imported, so it has no note." }
            }
            (source::diff(&diff, false, &format!("git show {commit:.12}")))
            @if let Some(note) = note.filter(|_| desk.may(Right::Manage) && reverted_by.is_none()) {
                (drawer("Revert", desk.form(&desk.at(format!("/landings/{}/revert", note.proposal_id)), html! { (field("Why", "why", "", "")) button.danger { "Revert this landing" } })))
            }
        },
    ))
}

pub async fn revert(desk: Arc<Desk>, fields: std::collections::HashMap<String, String>) -> Reply {
    let standing = desk
        .access
        .revert(desk.id()?, Revert { why: fields.get("why").cloned().unwrap_or_default() })
        .await?;
    Ok(Answer::done(desk.at("/landings"), super::review::told(&standing)))
}

pub fn lineage(desk: &Desk, note: &Note) -> Html {
    let list = |items: Vec<String>| (!items.is_empty()).then(|| paths(&items));
    let decisions = note.decisions.iter().filter(|it| !it.why.is_empty());
    let decisions =
        decisions.map(|it| format!("{} {}: {}\n", it.by.as_ref().unwrap_or(&it.layer), it.outcome, it.why));
    let agent = &note.agent;
    facts([
        ("Intent", Some(html! { (desk.intent_link(&note.intent.id)) " " (line(&note.intent.title)) })),
        ("Why", plain(&note.intent.why)),
        (
            "Agent",
            Some(
                html! { (agent.name) @if let Some(model) = &agent.model { span.quiet { " with " (line(model)) ", " (word(&agent.model_known)) } } },
            ),
        ),
        ("Confirmed by", Some(html! { (badge(&note.confirmed_by)) " " (line(&note.confirmation)) })),
        ("Decisions", plain(String::from_iter(decisions).trim_end())),
        ("Tests", note.tests.as_ref().and_then(|run| plain(&run.summary))),
        ("Not verified", plain(&note.not_verified)),
        ("Read", list(note.reads.iter().map(|read| read.path.to_string()).collect())),
        (
            "Merged",
            list(note.merges.iter().map(|merge| format!("{} ({})", merge.path, word(&merge.rule))).collect()),
        ),
        ("Checks", plain(note.checks.join(", "))),
        ("Won a contest", note.contest.as_ref().and_then(|contest| plain(&contest.decided_by))),
        ("Reverts", note.reverts.as_ref().map(|id| desk.landing_link(id))),
        ("Lesson", note.lesson.as_ref().and_then(plain)),
    ])
}
