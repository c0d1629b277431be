use service::ops::{AgentView, Roster};

use super::kit::*;

use crate::api::Skip;

pub async fn list(desk: Arc<Desk>, Skip { skip }: Skip) -> Reply {
    let Roster { agents, count, working } = desk.access.roster(skip, ROWS).await?;
    Ok(Answer::live(
        "Agents",
        html! {
            (heading("Agents", format!("{} of {} hold an intent. One that only pushes with git is seen among the landings.", grouped(working), grouped(count)), html! { a.button href=(desk.at("/connect")) { "Connect an agent" } }))
            @if count == 0 { (empty("No agent has come yet.", &format!("Put some to work with `ft run {} --agent claude -n 5`.", desk.colony()))) }
            ul.rows.boxed { @for AgentView { name, model, holds, reads, active_at } in &agents { li {
                div.grow {
                    strong { (name) } @if let Some(model) = model { span.quiet { " " (line(model)) } }
                    @if let Some((id, title, since)) = holds {
                        p { (desk.intent_link(&id.to_string())) " " (line(title)) span.quiet { " · taken " (ago(*since)) " · " (counted(*reads, "read")) } }
                    } @else {
                        p.quiet { "Last active " (ago(*active_at)) }
                    }
                }
                (badge(if holds.is_some() { "running" } else { "idle" }))
            } } }
            @if skip.saturating_add(ROWS) < count { a.button href={ "?skip=" (skip + ROWS) } { "More" } }
        },
    ))
}
