//! Getting an account, what it has of its own, and the admin's view of all.

use service::accounts::{Account, Admission, NewInvite};

use super::kit::*;

#[derive(Deserialize)]
pub struct Words {
    words: String,
}

#[derive(Deserialize)]
pub struct Ruling {
    admits: bool,
}

#[derive(Deserialize)]
pub struct NewModel {
    name: String,
    provider: String,
    model: String,
    url: String,
    key: String,
    input_usd: f64,
    output_usd: f64,
}

pub async fn show(visit: Arc<Visit>, _: Blank) -> Reply {
    let ask = |action, label, hint, button| {
        visit.form(action, html! { (field(label, "words", "", hint)) button.primary { (button) } })
    };
    let redeem = panel("With an invite", ask("/account/redeem", "Invite code", "fti_…", "Open my account"));
    let body = match visit.visitor.account() {
        _ if visit.visitor.is_admin() => everyone(&visit)?,
        _ if visit.visitor.person().is_none() => super::home::ways_in(&visit, None),
        None => html! {
            (heading("Welcome", "Accounts here are by invitation.", html! {}))
            div.columns { (redeem) (panel("Without one", ask("/account/requests", "What would you use it for?", "", "Ask for an account"))) }
        },
        Some(Account { admission: Admission::Requested, .. }) => html! {
            (heading("You have asked for an account", "It opens as soon as the operator approves. Look here again later.", html! {})) (redeem)
        },
        Some(Account { admission: Admission::Denied, .. }) => {
            heading("This account is closed", "Ask the server's operator about it.", html! {})
        }
        Some(account) => own(&visit, &account)?,
    };
    Ok(Answer::page("Account", body))
}

fn own(visit: &Visit, account: &Account) -> Result<Html, Problem> {
    let price = |label, name| html! { label { span { (label) } input type="number" name=(name) min="0" step="any" required; } };
    let model = html! {
        div.pair { (field("Name, for policies", "name", "", "second")) (choice("Provider", "provider", &["anthropic", "openai", "gemini"], "")) }
        div.pair { (field("The provider's name for it", "model", "", "")) label { span { "Key" } input type="password" name="key" autocomplete="off" required; } }
        div.pair { (price("Dollars for a million tokens in", "input_usd")) (price("And out", "output_usd")) }
        (field("Root of the API, unless it is the provider's own", "url", "", "https://…"))
        button.primary { "Save model" }
    };
    let used =
        format!("{} of {} colonies.", visit.visitor.colonies().len(), visit.service.accounts()?.colonies);
    Ok(html! {
        (heading(account.name.as_str(), html! { (used) " Your decisions are recorded as verified by " (account.person.provider) "." }, html! { a.button href="/" { "Your colonies" } }))
        (panel("Your models", html! {
            @if account.models.is_empty() { (empty("You have no models.", "Your colonies call only models that you add here, with your own keys. Until then, what a model would judge waits for you.")) }
            ul.rows { @for (name, (settings, _)) in &account.models {
                li { div.grow { strong { (name) } p.quiet { (word(&settings.provider)) " · " (line(&settings.model)) } } (visit.form(&format!("/account/models/{name}"), html! { button.danger { "Remove" } })) }
            } }
            (drawer("Add a model", visit.form("/account/models", model)))
        }))
        (panel("Your webhook", html! {
            p.quiet { "It hears when one of your colonies needs a person. " @if account.webhook.is_some() { "One is set, and its messages are signed with:" } @else { "None is set." } }
            @if account.webhook.is_some() { (commands(&visit.visitor.webhook_secret()?)) }
            (visit.form("/account/webhook", html! { (field("Address; empty for none", "words", "", "https://…")) button { "Save webhook" } }))
        }))
    })
}

fn everyone(visit: &Visit) -> Result<Html, Problem> {
    let all = visit.visitor.all_accounts()?;
    let invite = html! { div.pair { (field("Uses", "uses", "1", "")) (field("Days", "days", "7", "")) } button.primary { "Make a code" } };
    Ok(html! {
        (heading("Accounts", "Requests come first.", html! {}))
        @if all.is_empty() { (empty("Nobody has an account.", "Make an invite code below, or with `ft invite`.")) }
        ul.rows.boxed { @for (account, link) in all { li { a.grow href=(link) { (account.name) } (badge(&word(&account.admission))) (ago(account.at)) } } }
        (panel("Invite", visit.form("/account/invites", invite)))
    })
}

pub async fn redeem(visit: Arc<Visit>, Words { words }: Words) -> Reply {
    visit.visitor.redeem(&words).await.map(|()| Answer::done("/", "Your account is open."))
}

pub async fn ask(visit: Arc<Visit>, Words { words }: Words) -> Reply {
    visit
        .visitor
        .ask_for_account(&words)
        .await
        .map(|()| Answer::done("/account", "The operator has your request."))
}

/// Opening it decides nothing, since mail programs open links too.
pub async fn petition(visit: Arc<Visit>, _: Blank) -> Reply {
    let Account { name, person, admission, at, plea, .. } =
        visit.service.petitioner(visit.parameter("id"))?;
    let buttons = html! { div.actions { button.primary name="admits" value="true" { "Approve" } button.danger name="admits" value="false" { "Deny" } } };
    let rows = [
        ("Standing", Some(badge(&word(&admission)))),
        ("Since", Some(ago(at))),
        ("Email, as they give it", person.email.and_then(plain)),
        ("They write", plea.and_then(plain)),
    ];
    Ok(Answer::page(
        name.as_str(),
        html! { section.panel.door { h1 { (name) } (facts(rows)) (visit.form(visit.uri.path(), buttons)) } },
    ))
}

pub async fn decide(visit: Arc<Visit>, Ruling { admits }: Ruling) -> Reply {
    visit.service.decide_petition(visit.parameter("id"), admits).await?;
    Ok(Answer::done(visit.uri.path(), if admits { "Approved." } else { "Denied." }))
}

pub async fn invite(visit: Arc<Visit>, new: NewInvite) -> Reply {
    let invite = visit.visitor.invite(new).await?;
    Ok(super::access::shown_once("invite code", &invite.code, Some(invite.expires), "/account"))
}

pub async fn add_model(
    visit: Arc<Visit>,
    NewModel { name, provider, model, url, key, input_usd, output_usd }: NewModel,
) -> Reply {
    let settings = serde_json::json!({ "provider": provider, "model": model.trim(), "url": given(&url), "input_usd": input_usd, "output_usd": output_usd });
    let settings =
        serde_json::from_value(settings).map_err(|cause| Problem::validation(line(&cause.to_string())))?;
    visit
        .visitor
        .set_model(name.trim(), Some((settings, &key)))
        .await
        .map(|()| Answer::done("/account", "Saved. Name it in a colony's policy to use it."))
}

pub async fn remove_model(visit: Arc<Visit>, _: Blank) -> Reply {
    visit.visitor.set_model(visit.parameter("id"), None).await.map(|()| Answer::done("/account", "Removed."))
}

pub async fn set_webhook(visit: Arc<Visit>, Words { words }: Words) -> Reply {
    visit.visitor.set_webhook(given(&words)).await.map(|()| Answer::done("/account", "Saved."))
}
