//! The work that is wanted.

use colony::{Amendment, Draft, Intent, IntentId, IntentStatus, Origin};
use service::ops::{IntentView, NewIntents, Withdrawal};

use super::kit::*;

#[derive(Deserialize)]
pub struct Filter {
    status: Option<IntentStatus>,
    before: Option<IntentId>,
}

#[derive(Deserialize)]
pub struct Wording {
    title: String,
    why: String,
    footprint: String,
    acceptance: String,
    priority: String,
    after: String,
    /// The intent as it was when the form was made, as JSON.
    was: Option<String>,
}

pub async fn list(desk: Arc<Desk>, Filter { status: shown, before }: Filter) -> Reply {
    let (status, intents) = tokio::try_join!(desk.status(), desk.access.board(shown, before, ROWS))?;
    let address = |status: Option<IntentStatus>, before: &str| {
        desk.at("/intents") + &query(&[("status", &word(&status)), ("before", before)])
    };
    let filters = status
        .intents
        .iter()
        .map(|(status, count)| (Some(*status), format!("{} {}", word(status), grouped(count))));
    let filters = [(None, "unfinished".into())]
        .into_iter()
        .chain(filters)
        .chain([(Some(IntentStatus::Done), "finished".into())]);
    Ok(Answer::live(
        "Intents",
        html! {
            (heading("Intents", "The work that is wanted, newest first.", html! {}))
            @if desk.may(Right::Manage) { (drawer("Add an intent", desk.form(&desk.at("/intents"), fields(None, "Add intent")))) }
            nav.filters { @for (status, label) in filters { a href=(address(status, "")) aria-current=[(status == shown).then_some("page")] { (label) } } }
            @if intents.is_empty() { (empty("There are none.", &format!("An owner adds one here, or many with `ft intent add {} --file FILE`.", desk.colony()))) }
            ul.rows.boxed { @for IntentView { intent, status, by, returns, .. } in &intents { li id=(intent.id) {
                div.grow {
                    a href=(desk.at(format!("/intents/{}", intent.id))) { (line(&intent.title)) }
                    p.quiet {
                        (intent.id) " · priority " (intent.priority) @if let Some(by) = by { " · " (by) } @if *returns > 0 { " · " (counted(*returns as usize, "return")) }
                        @if !intent.after.is_empty() { " · after " (colony::text::listed(&intent.after)) } " " (paths(&intent.footprint[..intent.footprint.len().min(3)]))
                    }
                }
                (badge(&word(status)))
            } } }
            @if let Some(last) = intents.get(ROWS - 1) { a.button href=(address(shown, &last.intent.id.to_string())) { "Older" } }
        },
    ))
}

pub async fn show(desk: Arc<Desk>, _: Blank) -> Reply {
    let id = desk.id()?;
    let (view, spend) = tokio::try_join!(desk.access.intent(id), desk.access.intent_spend(id))?;
    let (intent, here) = (&view.intent, desk.at(format!("/intents/{id}")));
    let after =
        futures_util::future::try_join_all(intent.after.iter().map(|id| desk.access.intent(*id))).await?;
    let change = view.commit.map(|commit| desk.landing_link(commit)).or(view.proposal_id.map(|id| html! {
        @if view.status == IntentStatus::Waiting && desk.may(Right::Decide) { a href=(desk.at(format!("/review/{id}"))) { "Review " (id) } } @else { (id) }
    }));
    let rows = [
        ("Why", plain(&intent.why)),
        ("Accepted when", plain(intent.acceptance.join("\n"))),
        ("Footprint", (!intent.footprint.is_empty()).then(|| paths(&intent.footprint))),
        ("Priority", plain(intent.priority)),
        ("Part of", intent.parent.map(|parent| desk.intent_link(&parent.to_string()))),
        ("Comes after", (!after.is_empty()).then(|| html! { @for it in &after { p { (desk.intent_link(&it.intent.id.to_string())) " " (line(&it.intent.title)) " " (badge(&word(&it.status))) } } })),
        ("Agent", view.by.as_ref().and_then(plain)),
        ("Change", change),
        ("Returns", plain(view.returns)),
        ("Withdrawn because", view.withdrawn_because.as_ref().and_then(plain)),
        ("Spend", Some(html! { (spend.total.usd) @for (expense, bill) in &spend.by_layer { span.quiet { " · " (word(expense)) " " (bill.usd) } } })),
    ];
    Ok(Answer::live(
        id.to_string(),
        html! {
            (heading(line(&intent.title), html! { (badge(&word(&view.status))) " " (id) ", from " (origin(&intent.declared_by)) ", " (ago(intent.declared_at)) }, html! {}))
            @if let Some(report) = &view.report {
                section.needs { h2 { (report.by) " reports" } (written(&report.text)) @if desk.may(Right::Decide) { (desk.form(&format!("{here}/dismiss"), html! { button { "Offer it again as it is" } })) } }
            }
            section.panel { (facts(rows)) }
            @if desk.may(Right::Manage) && view.status < IntentStatus::Done {
                (drawer("Amend", desk.form(&here, fields(Some(intent), "Save, and stop any change in flight"))))
                (drawer("Withdraw", desk.form(&format!("{here}/withdraw"), html! { (field("Why", "why", "", "")) button.danger { "Withdraw intent" } })))
            }
        },
    ))
}

pub async fn add(desk: Arc<Desk>, wording: Wording) -> Reply {
    let Amendment { title, why, footprint, acceptance, priority, after } = wording.parse()?;
    let (title, footprint, acceptance) =
        (title.unwrap_or_default(), footprint.unwrap_or_default(), acceptance.unwrap_or_default());
    let draft = Draft {
        title,
        why,
        footprint,
        acceptance,
        priority,
        after: after.iter().flatten().map(ToString::to_string).collect(),
        ..Draft::default()
    };
    let added =
        desk.access.add_intents(NewIntents { intents: vec![draft], lines: Vec::new(), force: false }).await?;
    let said = added.iter().map(|it| {
        if it.created { format!("Added {}.", it.id) } else { format!("{} says that already.", it.id) }
    });
    Ok(Answer::done(desk.at("/intents"), String::from_iter(said)))
}

/// Only what was edited is sent, so that it undoes nobody else's amendment.
pub async fn amend(desk: Arc<Desk>, mut wording: Wording) -> Reply {
    let was: Option<Intent> = wording.was.take().and_then(|was| serde_json::from_str(&was).ok());
    let mut edit = wording.parse()?;
    if let Some(was) = was {
        edit.title.take_if(|it| *it == was.title);
        edit.why.take_if(|it| *it == was.why.replace("\r\n", "\n"));
        edit.footprint.take_if(|it| *it == Vec::from_iter(was.footprint.iter().map(ToString::to_string)));
        edit.acceptance.take_if(|it| *it == was.acceptance);
        edit.priority.take_if(|it| *it == was.priority);
        edit.after.take_if(|it| *it == was.after);
    }
    desk.access.amend(desk.id()?, edit).await.map(|view| back_to(&desk, &view, "Amended."))
}

pub async fn withdraw(desk: Arc<Desk>, fields: std::collections::HashMap<String, String>) -> Reply {
    let why = fields.get("why").cloned().unwrap_or_default();
    desk.access.withdraw(desk.id()?, Withdrawal { why }).await.map(|view| back_to(&desk, &view, "Withdrawn."))
}

pub async fn dismiss(desk: Arc<Desk>, _: Blank) -> Reply {
    desk.access.dismiss(desk.id()?).await.map(|view| back_to(&desk, &view, "It is offered again."))
}

impl Wording {
    fn parse(self) -> Result<Amendment, Problem> {
        Ok(Amendment {
            title: Some(self.title),
            why: Some(self.why.replace("\r\n", "\n")),
            footprint: Some(lines(&self.footprint)),
            acceptance: Some(lines(&self.acceptance)),
            priority: number("priority", &self.priority)?,
            after: Some(
                self.after.split([' ', ',']).filter_map(given).map(str::parse).collect::<Result<_, _>>()?,
            ),
        })
    }
}

fn back_to(desk: &Desk, view: &IntentView, notice: &str) -> Answer {
    Answer::done(desk.at(format!("/intents/{}", view.intent.id)), notice)
}

fn fields(intent: Option<&Intent>, button: &str) -> Html {
    fn joined(items: &[impl ToString], by: &str) -> String {
        Vec::from_iter(items.iter().map(ToString::to_string)).join(by)
    }
    let was = |text: fn(&Intent) -> String| intent.map(text).unwrap_or_default();
    html! {
        @if let Some(intent) = intent { input type="hidden" name="was" value=(serde_json::json!(intent)); }
        (field("Title", "title", &was(|it| it.title.clone()), "What is wanted, in one line"))
        (area("Why", "why", &was(|it| it.why.clone()), ""))
        div.pair {
            (area("Footprint", "footprint", &was(|it| joined(&it.footprint, "\n")), "Files, folders or globs, a line each"))
            (area("Accepted when", "acceptance", &was(|it| it.acceptance.join("\n")), "What must be true, a line each"))
        }
        div.pair { (field("Priority, from 0 to 10", "priority", &was(|it| it.priority.to_string()), "3")) (field("Comes after", "after", &was(|it| joined(&it.after, " ")), "i4 i7")) }
        button.primary { (button) }
    }
}

fn origin(origin: &Origin) -> String {
    match origin {
        Origin::Person(name) => name.to_string(),
        Origin::Agent { name, .. } => format!("the agent {name}"),
        Origin::Megafile => "a file that grows too fast".into(),
        Origin::Repair => "failing tests".into(),
        Origin::Upstream => "a conflict with upstream".into(),
        Origin::Issue { url, .. } => format!("a stranger's issue, {url}"),
        Origin::Rule { rule, .. } => format!("the rule {rule}"),
    }
}
