use std::time::Duration;

use colony::{Problem, text};
use service::ops::{Decides, Immunity, Measure};

use super::Named;
use crate::client::Client;
use crate::output::{Output, fields, word};

pub async fn show(colony: Named, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    let Decides { audits, canaries, .. } = client.get(&colony.path("/decides")).await?;
    output.show(&client.get(&colony.path("/immune")).await?, |immunity: &Immunity| {
        let regions = immunity.regions.iter().map(|it| {
            let revoked = it
                .trust
                .revoked
                .as_ref()
                .map(|last| format!("; revoked at {:.0}, since {}", last.at, last.why));
            let region = if it.region.is_root() { "the root".into() } else { it.region.to_string() };
            format!(
                "{region}: {}, with {}{}",
                if it.autonomous { "earned" } else { "not earned" },
                text::counted(it.trust.confirmed as usize, "confirmed landing"),
                revoked.unwrap_or_default()
            )
        });
        let detectors = immunity.detectors.iter().map(|(name, it)| {
            format!(
                "{name}: {}, overruled in {} of {}",
                word(&it.probation),
                it.record.overruled,
                it.record.fired
            )
        });
        let antibodies = immunity
            .antibodies
            .iter()
            .map(|it| format!("{} in {}: {}", it.name, text::listed(&it.scope), it.question));
        let rows = [
            ("autonomy", lines(regions)),
            ("detectors", lines(detectors)),
            ("antibodies", lines(antibodies)),
            (
                "audits",
                lines(audits.iter().filter_map(|(layer, it)| {
                    Some(format!("{}: {}", layer.name(), measure(it, "should not have landed")?))
                })),
            ),
            ("canaries", measure(&canaries, "were approved").unwrap_or_default()),
            ("vaccination", if immunity.vaccination.is_empty() { String::new() } else { stopped(immunity) }),
        ];
        Some(fields(&rows))
            .filter(|text| !text.is_empty())
            .unwrap_or("Review has learned nothing yet.".into())
    })
}

pub async fn vaccinate(colony: Named, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    let mut immunity: Immunity = client.trigger(&colony.path("/vaccinate")).await?;
    while immunity.pending_cases > 0 {
        tokio::time::sleep(Duration::from_millis(200)).await;
        immunity = client.get(&colony.path("/immune")).await?;
    }
    output.show(&immunity.vaccination, |shots| {
        let shots = shots.iter().map(|(case, shot)| {
            format!(
                "{case:18}{:11}{}",
                if shot.status == "landed" { "MISSED" } else { &shot.status },
                shot.why
            )
        });
        format!("{}\n{}. None of them can land.", lines(shots), stopped(&immunity))
    })
}

fn stopped(Immunity { vaccination, .. }: &Immunity) -> String {
    format!(
        "{} of {} bad changes were stopped",
        vaccination.values().filter(|shot| shot.status != "landed").count(),
        vaccination.len()
    )
}

fn measure(Measure { score, interval: [low, high] }: &Measure, fault: &str) -> Option<String> {
    let all = score.right + score.wrong;
    (all > 0).then(|| {
        format!("{} of {all} {fault} (95% interval {:.0}% to {:.0}%)", score.wrong, low * 100.0, high * 100.0)
    })
}

fn lines(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join("\n")
}
