//! Signing in and out, and one's colonies.

use service::accounts::Admission;
use service::ops::NewColony;

use super::kit::*;
use crate::dashboard::visit::SESSION;

#[derive(Deserialize)]
pub struct Door {
    link: Option<String>,
    /// The colony to go on to.
    colony: Option<colony::ColonyName>,
}

#[derive(Deserialize)]
pub struct Token {
    token: String,
    back: String,
}

#[derive(Deserialize)]
pub struct Founding {
    name: String,
    source: String,
    preset: config::Preset,
}

pub async fn colonies(visit: Arc<Visit>, _: Blank) -> Reply {
    let (visitor, colonies) = (&visit.visitor, visit.visitor.colonies());
    let is_admitted = visitor.account().is_some_and(|account| account.admission == Admission::Admitted);
    if visitor.name().is_none() {
        return Ok(Answer::page("Sign in", ways_in(&visit, None)));
    } else if visitor.person().is_some() && !is_admitted {
        return Ok(Answer::with_cookies("/account", []));
    }
    let fields = html! {
        div.pair { (field("Name", "name", "", "shop")) (choice("Preset", "preset", &PRESETS, "central")) }
        (field("Public repository to import, if any", "source", "", "https://github.com/acme/shop.git"))
        button.primary { "Create colony" }
    };
    Ok(Answer::page(
        "Colonies",
        html! {
            (heading("Colonies", "Each is one repository, its trunk, and the agents that work on it.", html! {}))
            @if colonies.is_empty() { (empty("There is no colony yet.", "Create one below. Its agents' work will show here.")) }
            div.tiles { @for name in &colonies { a.tile href={ "/colonies/" (name) } { strong { (name) } span.quiet { (visit.service.url()) "/git/" (name) ".git" } } } }
            @if visitor.is_admin() || is_admitted { (panel("New colony", visit.form("/", fields))) }
        },
    ))
}

pub async fn create(visit: Arc<Visit>, Founding { name, source, preset }: Founding) -> Reply {
    let name: colony::ColonyName = name.trim().parse()?;
    visit
        .visitor
        .create_colony(
            NewColony { name: name.clone(), trunk: None, preset: Some(preset), reuse_empty: false },
            given(&source),
        )
        .await?;
    Ok(Answer::done(format!("/colonies/{name}"), format!("Created {name}.")))
}

pub async fn door(visit: Arc<Visit>, Door { link, colony }: Door) -> Reply {
    let Some(link) = link else { return Ok(Answer::page("Sign in", ways_in(&visit, None))) };
    let session = visit.new_cookie(SESSION, visit.service.sign_in_by_link(&link).await?);
    Ok(Answer::with_cookies(colony.map_or("/".into(), |colony| format!("/colonies/{colony}")), [session]))
}

pub async fn sign_in(visit: Arc<Visit>, Token { token, back }: Token) -> Reply {
    let session = visit.new_cookie(SESSION, visit.service.sign_in_by_token(&token)?);
    let back = back
        .parse::<axum::http::uri::PathAndQuery>()
        .ok()
        .filter(|back| back.path().starts_with("/colonies/"));
    Ok(Answer::with_cookies(back.map_or("/".into(), |back| back.to_string()), [session]))
}

pub async fn sign_out(visit: Arc<Visit>, _: Blank) -> Reply {
    visit.visitor.sign_out().await?;
    Ok(Answer::with_cookies("/", [visit.new_cookie(SESSION, String::new())]))
}

pub fn ways_in(visit: &Visit, problem: Option<Html>) -> Html {
    let providers =
        Vec::from_iter(visit.service.accounts().into_iter().flat_map(|settings| settings.providers.keys()));
    let back =
        visit.uri.path_and_query().filter(|back| !visit.is_form && back.path().starts_with("/colonies/"));
    let fields = html! {
        input type="hidden" name="back" value=[back];
        label { span { "Token" } input type="password" name="token" placeholder="ft_…" required; }
        button.primary[providers.is_empty()] { "Sign in" }
    };
    html! {
        section.panel.door {
            h1 { "Sign in" }
            @if let Some(problem) = problem { (problem) }
            @for name in &providers { a.button.primary href={ "/account/signin/" (name) } { "Continue with " (name) } }
            p.quiet { (prose("Run `ft open` for a link that signs this browser in, or give a token.")) }
            (visit.form("/signin", fields))
        }
    }
}
