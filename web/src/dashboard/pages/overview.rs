//! A colony at a glance: what needs a person first, and then what is happening.

use colony::{IntentStatus, Layer, StuckKind};
use service::ops::{Status, Trends};

use super::kit::*;
use crate::dashboard::charts::{Bar, bars};
use crate::dashboard::frame::Tab;

const LAYERS: [Layer; 6] =
    [Layer::Policy, Layer::Proof, Layer::Reproduction, Layer::Autonomy, Layer::Model, Layer::Person];

#[derive(Deserialize)]
pub struct Pause {
    paused: bool,
}

pub async fn show(desk: Arc<Desk>, _: Blank) -> Reply {
    let (status, trends, landings) =
        tokio::try_join!(desk.status(), desk.access.trends(), desk.access.landings(None, 8))?;
    let hour = trends.pulse.last_hour(jiff::Timestamp::now());
    let minutes = hour.iter().zip((0..hour.len()).rev()).map(|(tally, ago)| Bar {
        label: format!("{ago} min ago"),
        parts: vec![("landed", tally.landed), ("returned", tally.returned), ("rejected", tally.rejected)],
    });
    let days = Vec::from_iter(trends.days.iter().map(|(day, layers)| Bar {
        label: day.strftime("%-d %b").to_string(),
        parts: LAYERS.iter().map(|layer| (layer.name(), layers.get(layer).copied().unwrap_or(0))).collect(),
    }));
    let pause = html! { button name="paused" value=(!status.paused) { @if status.paused { "Resume landing" } @else { "Pause landing" } } };
    Ok(Answer::live(
        "Overview",
        html! {
            (heading("Overview", html! { (badge(&status.preset.to_string())) " " (status.sentence) }, html! { @if desk.may(Right::Manage) { (desk.form(&desk.at("/pause"), pause)) } }))
            (needs_you(&desk, status, &trends))
            @if status.tip.is_none() {
                (desk.unseeded())
            }
            (figures(status, &trends, &hour))
            div.columns {
                (panel("Landings a minute", bars(&Vec::from_iter(minutes), ["an hour ago", "now"])))
                (panel("30 days, by what confirmed them", bars(&days, [&days[0].label, "today"])))
            }
            (panel("Latest landings", html! {
                (super::landings::rows(&desk, &landings))
                @if status.tally.landed == 0 { p.quiet { "No agent has landed anything yet. " a href=(desk.at("/connect")) { "Connect one" } "." } }
            }))
        },
    ))
}

pub async fn pause(desk: Arc<Desk>, Pause { paused }: Pause) -> Reply {
    desk.access.set_paused(paused).await?;
    Ok(Answer::done(
        desk.at(""),
        if paused { "Paused. Changes are still taken, and none lands." } else { "Landing again." },
    ))
}

fn needs_you(desk: &Desk, status: &Status, trends: &Trends) -> Html {
    let stuck = status.stuck.iter().filter(|stuck| stuck.kind != StuckKind::AwaitsReview);
    let upstream = status.upstream.as_ref().and_then(|it| it.trouble.as_ref());
    let needs = [
        (trends.cards > 0).then(|| {
            (Tab::Review, "/review".into(), format!("{} to review", counted(trends.cards, "change")))
        }),
        (status.tests.state == "red")
            .then(|| (Tab::Tests, "/tests".into(), "The tests fail on trunk".into())),
        (status.tests.state == "error")
            .then(|| (Tab::Tests, "/tests".into(), "The tests cannot be run".into())),
        status.paused.then(|| (Tab::Overview, String::new(), "Landing is paused".into())),
        upstream.map(|trouble| (Tab::Access, "/access".into(), format!("Sync has stopped: {trouble}"))),
    ];
    let stuck = stuck.take(5).map(|stuck| {
        (Tab::Agents, format!("/intents/{}", stuck.id), format!("{} {}", stuck.id, stuck.message))
    });
    let needs: Vec<(Tab, String, String)> =
        needs.into_iter().flatten().chain(stuck).filter(|(tab, ..)| desk.sees(*tab)).collect();
    html! {
        @if desk.sees(Tab::Agents) {
            section.needs.calm[needs.is_empty()] {
                h2 { @if needs.is_empty() { "Nothing needs you" } @else { "Needs you" } }
                @for (_, path, words) in needs { a href=(desk.at(path)) { (line(&words)) } }
            }
        }
    }
}

fn figures(status: &Status, trends: &Trends, hour: &[colony::Tally]) -> Html {
    let figure = |name: &str, value: String, remark: String| html! { div.figure { span { (name) } b { (value) } small { (remark) } } };
    let intents = |wanted| grouped(status.intents.get(&wanted).copied().unwrap_or(0));
    let (landed, returned) =
        hour.iter().fold((0, 0), |(landed, returned), it| (landed + it.landed, returned + it.returned));
    let lately = hour.iter().rev().take(2).map(|it| it.landed).max().unwrap_or(0);
    let time = |percent| trends.pulse.time_to_land(percent).map_or("–".into(), lasting);
    let (certified, tests) = match (status.tests.certified, status.tests.uncertified) {
        (None, _) => (
            "–".into(),
            if status.tests.state == "off" {
                "no tests are set".into()
            } else {
                "nothing is certified yet".into()
            },
        ),
        (_, 0) => ("level".into(), "trunk is certified".into()),
        (_, ahead) => (format!("−{}", grouped(ahead)), "landings behind trunk".into()),
    };
    html! {
        div.figures {
            (figure("Landings a minute", grouped(lately), format!("{} in all", grouped(status.tally.landed))))
            (figure("Time to land", time(50), format!("95th percentile {}", time(95))))
            (figure("Returned", format!("{}%", 100 * returned / (landed + returned).max(1)), format!("{} in the last hour", grouped(returned))))
            (figure("Agents at work", intents(IntentStatus::Held), format!("{} intents open", intents(IntentStatus::Open))))
            (figure("Certified", certified, tests))
            (figure("Spend", status.spent_usd.to_string(), format!("of a {} cap", models::Money::from(status.cap_usd))))
        }
    }
}
