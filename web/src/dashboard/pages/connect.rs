use axum::response::IntoResponse;
use colony::ColonyName;

use super::kit::*;
use crate::connect::{Program, Setup, file_text};

#[derive(Deserialize)]
pub struct Chosen {
    colony: Option<ColonyName>,
}

pub async fn show(desk: Arc<Desk>, _: Blank) -> Reply {
    Ok(page(&Setup::new(desk.service.url(), Some(&desk.colony().parse()?))))
}

/// It is the same for any name, so it tells a stranger nothing. Whoever is no browser gets it in Markdown.
pub async fn anywhere(visit: Arc<Visit>, Chosen { colony }: Chosen) -> Reply {
    let setup = Setup::new(visit.service.url(), colony.as_ref());
    let is_browser =
        visit.headers.get("accept").is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    Ok(if is_browser { page(&setup) } else { Answer::Raw(setup.guide(&Program::ALL).into_response()) })
}

fn page(setup: &Setup) -> Answer {
    Answer::page(
        "Connect",
        html! {
            (heading("Connect", html! { "Put agents to work. An agent can read all this at " a href="/start.md" { "/start.md" } "." }, html! {}))
            (panel("Unattended", html! { p.quiet { "Each gets its own clone and token, and works through the open intents." } (commands(&setup.run_command())) }))
            (panel("Beside you", html! {
                p.quiet { "Have an owner make a token. Keep it in the environment, and out of every file." }
                (commands(&setup.clone_commands()))
                @for program in Program::ALL {
                    @let files = setup.files(program);
                    (drawer(program.names().1, html! {
                        @if !files.is_empty() { (commands(&setup.connect_command(program))) p.quiet { "That merges these into the clone, and sets up its git." } }
                        @for (path, settings) in &files { h3 { code { (path) } } (commands(&file_text(path, settings).1)) }
                        p { (prose(&setup.next_step(program))) }
                    }))
                }
            }))
        },
    )
}
