//! Trunk's files, with the landing that wrote each line, and why.

use colony::Outcome;
use config::limits;
use githost::RepoPath;
use notes::why;
use service::ops::Content;

use super::kit::*;
use crate::dashboard::source::Colours;

#[derive(Deserialize)]
pub struct Spot {
    #[serde(default)]
    path: String,
    line: Option<usize>,
}

pub async fn show(desk: Arc<Desk>, Spot { path, line: asked }: Spot) -> Reply {
    let path = path_or_root(&path)?;
    let why = futures_util::future::OptionFuture::from(asked.map(|line| desk.access.why(path.clone(), line)));
    let (content, why) = tokio::join!(desk.access.browse(path.clone()), why);
    let (lead, body) = match content? {
        Content::Folder(children) if children.is_empty() => ("", desk.unseeded()),
        Content::Folder(mut children) => {
            children.sort_by_key(|(_, entry)| !entry.is_folder());
            (
                "Trunk's tip. Open a file to see why each line is there.",
                html! {
                    ul.rows.boxed.listing { @for (child, entry) in children.iter().take(limits::PAGE_LINES) {
                        li.folder[entry.is_folder()] { a.grow href=(desk.file_at("/code", child)) { (name_of(child)) @if entry.is_folder() { "/" } } }
                    } }
                    (cut(children.len(), "entries"))
                },
            )
        }
        Content::Opaque => (
            "",
            empty(
                "This is not text, or is too large to show.",
                "Look at it in a clone, and ask `ft why` about a line.",
            ),
        ),
        Content::Text { text, writers, landings } => {
            let writers = Vec::from_iter(writers.iter().map(|writer| writer.map(|at| &landings[at])));
            (
                "Choose a line's number to see why it is there.",
                file(&desk, &path, &text, &writers, asked.zip(why.transpose()?)),
            )
        }
    };
    let title = if path.is_root() { "Code".into() } else { name_of(&path) };
    Ok(Answer::page(title, html! { (heading(desk.crumbs("/code", &path), lead, html! {})) (body) }))
}

pub fn path_or_root(text: &str) -> Result<RepoPath, Problem> {
    Ok(if text.is_empty() { RepoPath::default() } else { RepoPath::parse(text)? })
}

fn file(
    desk: &Desk,
    path: &RepoPath,
    text: &str,
    writers: &[Option<&Outcome>],
    why: Option<(usize, why::Answer)>,
) -> Html {
    let (colours, here) = (Colours::of(&path.to_string()), query(&[("path", &path.to_string())]));
    let writer = |at: usize| writers.get(at).copied().flatten();
    html! {
        section.file { table.source.gutter { tbody { @for (at, code) in text.lines().take(limits::PAGE_LINES).enumerate() {
            @let why = why.as_ref().filter(|(asked, _)| *asked == at + 1);
            @let is_first = at == 0 || writer(at - 1).map(|it| it.proposal) != writer(at).map(|it| it.proposal);
            tr.first[is_first].asked[why.is_some()] id={ "L" (at + 1) } {
                td.written-by[writer(at).is_some()] {
                    @if let Some(it) = writer(at).filter(|_| is_first) {
                        a href=(desk.at(format!("/landings/{}", it.proposal))) title={ (line(&it.title)) ", by " (it.agent) } { b { (it.proposal) } span.wide { " " (line(&it.title)) } }
                    }
                }
                th { a href={ (here) "&line=" (at + 1) "#L" (at + 1) } { (at + 1) } }
                td { (colours.line(code)) }
            }
            @if let Some((_, answer)) = why { tr.aside { td colspan="3" { (reasons(desk, answer)) } } }
        } } } }
        (cut(writers.len(), "lines"))
    }
}

fn reasons(desk: &Desk, answer: &why::Answer) -> Html {
    html! {
        div.why {
            h3 { "Why: " a href=(desk.at(format!("/landings/{}", answer.commit))) { (line(&answer.subject)) } }
            @if let Some(note) = &answer.note { (super::landings::lineage(desk, note)) } @else { p.quiet { "By " (line(&answer.author)) ", in a commit that has no note." } }
            @if let Some(revert) = &answer.reverted_by { p.problem { "That has been reverted by " (desk.landing_link(revert)) "." } }
            @if !answer.stale_reads.is_empty() { p.problem { "What it read has changed since: " (paths(&answer.stale_reads)) } }
        }
    }
}

fn cut(count: usize, what: &str) -> Html {
    html! { @if count > limits::PAGE_LINES { p.problem { "Only the first " (grouped(limits::PAGE_LINES)) " of " (grouped(count)) " " (what) " are shown. The rest are in a clone." } } }
}
