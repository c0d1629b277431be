//! Stacked bars. A series is known by its class in the style sheet.

use maud::{Html, html};

use super::widgets::grouped;

pub struct Bar {
    pub label: String,
    /// From the bottom up.
    pub parts: Vec<(&'static str, u64)>,
}

pub fn bars(bars: &[Bar], ends: [&str; 2]) -> Html {
    let most =
        bars.iter().map(|bar| bar.parts.iter().map(|(_, count)| count).sum::<u64>()).max().unwrap_or(0);
    let mut totals: Vec<_> =
        bars.iter().take(1).flat_map(|bar| &bar.parts).map(|(series, _)| (*series, 0)).collect();
    bars.iter()
        .flat_map(|bar| bar.parts.iter().enumerate())
        .for_each(|(at, (_, count))| totals[at].1 += count);
    html! {
        figure.chart {
            span.peak { (grouped(most.max(1))) }
            svg viewBox={ "0 0 " (bars.len() * 10) " 100" } preserveAspectRatio="none" role="img" aria-label={ "From " (ends[0]) " to " (ends[1]) } {
                @for (at, bar) in bars.iter().enumerate() { (stack(at, bar, 100.0 / most.max(1) as f64)) }
            }
            div.ends { span { (ends[0]) } span { (ends[1]) } }
            figcaption.legend {
                @for (series, total) in totals.iter().filter(|(_, total)| *total > 0) { span { i class=(series) {} (series) " " b { (grouped(total)) } } }
                @if most == 0 { span { "Nothing has landed in this time." } }
            }
        }
    }
}

fn stack(at: usize, Bar { label, parts }: &Bar, scale: f64) -> Html {
    let parts = parts.iter().filter(|(_, count)| *count > 0).scan(100.0, |top, (series, count)| {
        *top -= *count as f64 * scale;
        Some((series, count, *top))
    });
    html! {
        g {
            rect.slot x=(at * 10 + 1) y="0" width="8" height="100" {}
            @for (series, count, top) in parts {
                rect class=(series) x=(at * 10 + 1) y=(format!("{top:.1}")) width="8" height=(format!("{:.1}", *count as f64 * scale)) {
                    title { (label) ": " (grouped(count)) " " (series) }
                }
            }
        }
    }
}
