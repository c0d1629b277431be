//! Tokens and keys, the upstream, and deleting the colony.

use colony::Role;
use jiff::Timestamp;
use service::ops::{CredentialKind, Credentials, NewKey, NewToken};

use super::kit::*;

#[derive(Deserialize)]
pub struct Grant {
    name: String,
    role: Role,
    #[serde(default)]
    days: String,
    key: Option<String>,
}

#[derive(Deserialize)]
pub struct Kind {
    kind: CredentialKind,
}

#[derive(Deserialize)]
pub struct Confirmation {
    name: String,
}

pub async fn show(desk: Arc<Desk>, _: Blank) -> Reply {
    let (status, tokens, keys) = tokio::try_join!(
        desk.status(),
        desk.access.credentials(CredentialKind::Token),
        desk.access.credentials(CredentialKind::Key)
    )?;
    let key_roles = &["reader", "agent", "reviewer", "owner"];
    let token_roles = &[&key_roles[..], &["runner"]].concat();
    let form = |roles: &[&str], more: Html, button: &str| {
        desk.form(&desk.at("/access"), html! {
        div.pair { (field("Name, as lineage records it", "name", "", "")) (choice("Role", "role", roles, "agent")) } (more) button.primary { (button) }
    })
    };
    Ok(Answer::page(
        "Access",
        html! {
            (heading("Access", "Who may enter this colony, and as what.", html! {}))
            (panel("Tokens", html! {
                (drawer("Create a token", form(token_roles, field("Days that it lasts", "days", "", "As long as it may"), "Create token")))
            (rows(&desk, CredentialKind::Token, &tokens))
            }))
            (panel("SSH keys", html! { (drawer("Add a key", form(key_roles, area("Public key", "key", "", "ssh-ed25519 AAAA…"), "Add key"))) (rows(&desk, CredentialKind::Key, &keys)) }))
            (panel("Upstream", html! {
                @if let Some(it) = &status.upstream {
                    (facts([("Address", plain(&it.url)), ("It lacks", plain(counted(it.ahead as usize, "landing"))), ("Trunk lacks", plain(counted(it.behind, "commit"))), ("Why", plain(it.why.join("\n"))), ("Trouble", it.trouble.as_ref().and_then(plain))]))
                } @else {
                    p.quiet { (prose(&format!("To sync with GitHub or another host, run `ft upstream {} URL`.", desk.colony()))) }
                }
            }))
            (drawer("Delete this colony", desk.form(&desk.at("/delete"), html! {
                p { "Its repository, notes, tokens and keys go for good, and its agents stop." }
                (field("Type its name", "name", "", "")) button.danger { "Delete for good" }
            })))
        },
    ))
}

pub async fn grant(desk: Arc<Desk>, Grant { name, role, days, key }: Grant) -> Reply {
    let name = name.trim().parse()?;
    if let Some(key) = key {
        return desk
            .access
            .add_key(NewKey { name, role, key })
            .await
            .map(|it| Answer::done(desk.at("/access"), format!("Added {}'s key.", it.name)));
    }
    let created = desk.access.create_token(NewToken { name, role, days: number("days", &days)? }).await?;
    Ok(shown_once("token", &created.token.unwrap_or_default(), created.expires, &desk.at("/access")))
}

pub async fn revoke(desk: Arc<Desk>, Kind { kind }: Kind) -> Reply {
    desk.access.revoke(kind, desk.id()?).await.map(|()| Answer::done(desk.at("/access"), "Revoked."))
}

pub async fn delete(desk: Arc<Desk>, Confirmation { name }: Confirmation) -> Reply {
    if name.trim() != desk.colony() {
        return Err(Problem::validation("that is not this colony's name"));
    }
    desk.access.clone().delete().await.map(|()| Answer::done("/", format!("Deleted {name}.")))
}

pub fn shown_once(what: &str, secret: &str, expires: Option<Timestamp>, back: &str) -> Answer {
    Answer::page(
        format!("Your {what}"),
        html! {
            (heading(format!("Your {what}"), html! { "Copy it now: it is not shown again." @if let Some(expires) = expires { " It lasts until " (moment(expires)) "." } }, html! {}))
            section.panel { (commands(secret)) a.button href=(back) { "Done" } }
        },
    )
}

fn rows(desk: &Desk, kind: CredentialKind, all: &[Credentials]) -> Html {
    const SHOWN: usize = 10 * ROWS;
    html! {
        @if all.is_empty() { p.quiet { "There are none. Each agent and each person needs a token or a key." } }
        ul.rows { @for Credentials { name, role, created_at, expires, fingerprint, .. } in all.iter().take(SHOWN) { li {
            div.grow {
                strong { (name) } " " (badge(&role.to_string()))
                p.quiet { "Made " (ago(*created_at)) @if let Some(at) = expires { " · lasts until " (at.strftime("%-d %b %Y")) } @if let Some(it) = fingerprint { " · " (it) } }
            }
            (desk.form(&desk.at(format!("/access/{name}/revoke")), html! { button.danger name="kind" value=(word(&kind)) { "Revoke" } }))
        } } }
        @if all.len() > SHOWN { p.quiet { (prose(&format!("`ft {} list {}` has the other {}.", word(&kind), desk.colony(), all.len() - SHOWN))) } }
    }
}
