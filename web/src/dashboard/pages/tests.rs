//! How trunk stands with its tests, and each run.

use service::ops::{Rerun, RunView};

use super::kit::*;

static STYLING: std::sync::LazyLock<regex::Regex> =
    std::sync::LazyLock::new(|| regex::Regex::new("\x1b\\[[0-9;]*m").expect("this is a valid pattern"));

pub async fn list(desk: Arc<Desk>, _: Blank) -> Reply {
    let view = desk.access.tests().await?;
    let (health, is_on) = (&view.health, view.health.state != "off");
    let rows = [
        ("Certified", health.certified.map(|commit| html! { (desk.landing_link(commit)) ", " (counted(health.uncertified as usize, "landing")) " behind trunk" })),
        ("Repair", health.repair.map(|id| desk.intent_link(&id.to_string()))),
        ("First failed with", view.first_bad.as_ref().map(|it| desk.landing_link(it.proposal_id))),
        ("Suspects", (!view.culprits.is_empty()).then(|| html! { @for it in &view.culprits { (desk.landing_link(it.proposal_id)) " " } })),
        ("Flaky", plain(colony::text::listed(view.flaky.keys()))),
        ("Outside CI", plain(colony::text::listed(view.outside.iter().map(|(commit, it)| format!("{} {} {commit:.10}", it.name, if it.passed { "passed" } else { "failed" }))))),
    ];
    Ok(Answer::live(
        "Tests",
        html! {
            (heading("Tests", html! { (badge(&health.state)) " " (line(health.summary.as_deref().unwrap_or_default())) }, html! {
                @if is_on && desk.may(Right::Decide) { (desk.form(&desk.at("/tests"), html! { button { "Test trunk again" } })) }
            }))
            @if !is_on {
                (empty("This colony runs no tests.", "Set `tests.command` in its policy. Trunk is then tested after landings, and `certified` follows what passes."))
            } @else if let Some(cause) = &view.no_jail { p.problem { "This server can run no test command: " (cause) } }
            @if let Some(runners) = view.describe_runners() { p.quiet { "Runners: " (runners) } }
            @if rows.iter().any(|(_, value)| value.is_some()) { section.panel { (facts(rows)) } }
            ul.rows.boxed {
                @for (id, kind) in view.running.iter().rev() { li { span.grow { (id) " · " (word(kind)) } (badge("running")) } }
                @for run in view.runs.iter().take(ROWS) { li {
                    div.grow {
                        a href=(desk.at(format!("/tests/{}", run.id))) { (line(&run.summary)) }
                        p.quiet { (run.id) " · " (word(&run.kind)) " · " (lasting(std::time::Duration::from_millis(run.milliseconds))) " · " (ago(run.started_at)) }
                    }
                    (badge(&word(&run.result)))
                } }
            }
        },
    ))
}

pub async fn show(desk: Arc<Desk>, _: Blank) -> Reply {
    let RunView { run, log } = desk.access.run(desk.id()?).await?;
    let rows = [
        ("On", Some(desk.landing_link(run.commit))),
        (
            "With",
            plain(colony::text::listed(run.proposals.iter().map(|(id, agent)| format!("{id} by {agent}")))),
        ),
        ("Files", (!run.files.is_empty()).then(|| paths(&run.files))),
        ("Failures", plain(run.detail().trim_end())),
        ("Flaky", plain(run.flaky.join("\n"))),
    ];
    Ok(Answer::page(
        format!("Run {}", run.id),
        html! {
            (heading(format!("Run {}", run.id), html! { (badge(&word(&run.result))) " " (line(&run.summary)) ", " (ago(run.started_at)) }, html! {}))
            section.panel { (facts(rows)) }
            (panel("Log", html! { pre { (colony::text::printable(&log.map_or("It is no longer kept.".into(), |log| STYLING.replace_all(&log, "").replace("\r\n", "\n")))) } }))
        },
    ))
}

pub async fn rerun(desk: Arc<Desk>, _: Blank) -> Reply {
    desk.access
        .rerun(Rerun::default())
        .await
        .map(|_| Answer::done(desk.at("/tests"), "Trunk is being tested again."))
}
