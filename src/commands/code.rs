use colony::Problem;
use colony::text::counted;
use service::ops::CodeReport;

use super::Named;
use crate::client::Client;
use crate::output::Output;

pub async fn run(colony: Named, output: Output) -> Result<(), Problem> {
    output.show(&Client::connect()?.get(&colony.path("/code")).await?, |report: &CodeReport| {
        let gaps: String = report
            .gaps
            .iter()
            .map(|gap| format!("  {} {}\n", gap.path, colony::text::line(&gap.cause)))
            .collect();
        let more = ((report.totals.unread_files + report.totals.unresolved_imports) as usize)
            .saturating_sub(report.gaps.len());
        format!(
            "{}\n{gaps}{}",
            summary(report),
            if more > 0 { format!("  and {more} more") } else { String::new() }
        )
    })
}

fn summary(CodeReport { totals, .. }: &CodeReport) -> String {
    let [sources, unread, unresolved] = [
        (totals.source_files, "source file"),
        (totals.unread_files, "unread file"),
        (totals.unresolved_imports, "unresolved import"),
    ]
    .map(|(count, noun)| counted(count as usize, noun));
    format!("{sources}, {unread}, {unresolved}")
}
