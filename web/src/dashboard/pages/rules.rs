//! What agents are held to, and what they pass on: architecture rules and lessons.

use colony::RuleDraft;

use super::kit::*;

const DEMANDS: [&str; 4] = [
    "may not import",
    "may not contain the pattern",
    "must end relative imports with",
    "may have at most so many lines",
];

#[derive(Deserialize)]
pub struct NewRule {
    from: String,
    except: String,
    demand: String,
    value: String,
    why: String,
}

#[derive(Deserialize)]
pub struct Judged {
    approves: bool,
}

pub async fn list(desk: Arc<Desk>, _: Blank) -> Reply {
    let rules = desk.access.rules().await?;
    let fields = html! {
        div.pair { (area("Files", "from", "", "src/ui/**, a line each")) (area("Except", "except", "", "")) }
        div.pair { (choice("Demand", "demand", &DEMANDS, "")) (field("What", "value", "", "src/db/**")) }
        (field("Why", "why", "", ""))
        button.primary { "Add rule" }
    };
    Ok(Answer::live(
        "Rules",
        html! {
            (heading("Rules", "No change may break one, and each file that does has an intent.", html! {}))
            @if desk.may(Right::Manage) { (drawer("Add a rule", desk.form(&desk.at("/rules"), fields))) }
            @if rules.is_empty() { (empty("There are no rules.", "An owner adds one here, such as that `src/ui/**` may not import `src/db/**`.")) }
            ul.rows.boxed { @for view in &rules { li {
                div.grow { (line(&view.text)) p.quiet { (view.rule.id) " by " (view.rule.approved_by) ", " (ago(view.rule.approved_at)) " · " (line(&view.rule.why)) } }
                @if view.violations > 0 { span.badge.warn { (counted(view.violations, "file")) " to mend" } }
                @if desk.may(Right::Manage) { (desk.form(&desk.at(format!("/rules/{}/retract", view.rule.id)), html! { button.danger { "Retract" } })) }
            } } }
        },
    ))
}

pub async fn add(desk: Arc<Desk>, NewRule { from, except, demand, value, why }: NewRule) -> Reply {
    let mut draft = RuleDraft { from: lines(&from), except: lines(&except), why, ..RuleDraft::default() };
    match DEMANDS.iter().position(|known| *known == demand) {
        Some(0) => draft.forbid_import = value.split_whitespace().map(String::from).collect(),
        Some(1) => draft.forbid_pattern = given(&value).map(String::from),
        Some(2) => draft.require_extension = Some(value),
        _ => draft.max_lines = number("the number of lines", &value)?,
    }
    let view = desk.access.add_rule(draft).await?;
    Ok(Answer::done(
        desk.at("/rules"),
        format!("Added {}. {}", view.rule.id, view.remark.unwrap_or_default()),
    ))
}

pub async fn retract(desk: Arc<Desk>, _: Blank) -> Reply {
    desk.access
        .retract_rule(desk.id()?)
        .await
        .map(|view| Answer::done(desk.at("/rules"), format!("Retracted: {}", view.text)))
}

pub async fn lessons(desk: Arc<Desk>, _: Blank) -> Reply {
    let lessons = desk.access.lessons().await?;
    Ok(Answer::live(
        "Lessons",
        html! {
            (heading("Lessons", "Facts that agents leave for later ones. Each is shown once its landing is certified, or a person approves it.", html! {}))
            @if lessons.is_empty() { (empty("There are no lessons.", "An agent leaves one by giving `lesson` when it proposes.")) }
            ul.rows.boxed { @for lesson in &lessons { li {
                div.grow { (line(&lesson.text)) p.quiet { (desk.landing_link(lesson.proposal_id)) " by " (lesson.agent) " " (paths(&lesson.files)) } }
                @if lesson.active { (badge("active")) }
                @if desk.may(Right::Decide) {
                    (desk.form(&desk.at(format!("/lessons/{}", lesson.proposal_id)), html! { div.actions {
                        @if !lesson.active { button name="approves" value="true" { "Approve" } }
                        button.danger name="approves" value="false" { "Drop" }
                    } }))
                }
            } } }
        },
    ))
}

pub async fn judge_lesson(desk: Arc<Desk>, Judged { approves }: Judged) -> Reply {
    desk.access.judge_lesson(desk.id()?, approves).await?;
    Ok(Answer::done(desk.at("/lessons"), if approves { "Agents are shown it now." } else { "Dropped." }))
}
