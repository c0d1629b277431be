//! Every policy key, as a form that sends only what was edited.

use std::collections::BTreeMap;

use config::PolicyChange;
use serde_json::Value;

use super::kit::*;

/// Starts the name of the field that has what a key was when the page was made.
const WAS: &str = "was:";

pub async fn show(desk: Arc<Desk>, _: Blank) -> Reply {
    let (policy, is_owner) = (desk.access.policy().await?, desk.may(Right::Manage));
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    policy.keys.iter().for_each(|(key, value)| {
        sections.entry(key.split('.').next().unwrap_or_default()).or_default().push((key, value))
    });
    let preset = policy.preset.to_string();
    let fields = html! {
        fieldset disabled[!is_owner] {
            section.panel { input type="hidden" name={ (WAS) "preset" } value=(preset); (choice("Preset", "preset", &PRESETS, &preset)) p { (policy.sentence) } }
            @for (name, keys) in &sections { (drawer(name, html! { div.keys { @for (key, value) in keys { (setting(key, value)) } } })) }
            @if is_owner { div.verdict { span.quiet.grow { "Only what you have edited is changed." } button.primary { "Save policy" } } }
        }
    };
    Ok(Answer::page(
        "Policy",
        html! { (heading("Policy", "What lands alone, and how the colony works.", html! {})) (desk.form(&desk.at("/policy"), fields)) },
    ))
}

pub async fn change(desk: Arc<Desk>, fields: BTreeMap<String, String>) -> Reply {
    let edited = fields
        .iter()
        .filter(|(key, value)| fields.get(&format!("{WAS}{key}")).is_some_and(|was| was != *value));
    let mut set: BTreeMap<_, _> =
        edited.map(|(key, value)| (key.clone(), value.replace("\r\n", "\n").trim().to_owned())).collect();
    let (count, preset) = (set.len(), set.remove("preset").map(|name| name.parse()).transpose()?);
    desk.access.change_policy(PolicyChange { preset, set, ..PolicyChange::default() }).await?;
    Ok(Answer::done(desk.at("/policy"), format!("Changed {}.", counted(count, "key"))))
}

fn setting(key: &str, value: &Value) -> Html {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    html! {
        input type="hidden" name={ (WAS) (key) } value=(text);
        @if value.is_boolean() { (choice(key, key, &["true", "false"], &text)) }
        @else if text.len() > 48 || text.contains('\n') { (area(key, key, &text, "")) }
        @else { (field(key, key, &text, "")) }
    }
}
