use colony::Problem;
use service::ops::Activity;

use super::Named;
use super::status::verdict_line;
use crate::cannot;
use crate::client::Client;
use crate::output::Output;

pub async fn run(colony: Named, output: Output) -> Result<(), Problem> {
    let client = Client::connect()?;
    let mut events = client.stream(&colony.path("/events")).await?;
    let mut unread = Vec::new();
    while let Some(chunk) = events.chunk().await.map_err(|error| client.unreachable(&error))? {
        unread.extend_from_slice(&chunk);
        let whole = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        for data in
            unread[..whole].split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"))
        {
            output.show(&serde_json::from_slice(data).map_err(cannot("read an event"))?, describe)?;
        }
        unread.drain(..whole);
    }
    Err(Problem::server("the server has ended the watch")
        .then("check that it runs and that the token holds, and watch again"))
}

fn describe(Activity { at, event, intent_id, by, proposal }: &Activity) -> String {
    let what = match (proposal, by) {
        (Some(proposal), _) => verdict_line(proposal),
        (None, Some(by)) => {
            format!("{event}{} by {by}", intent_id.map(|id| format!(" {id}")).unwrap_or_default())
        }
        (None, None) if event == "skipped" => {
            "some events were skipped, since they came faster than they were read".into()
        }
        (None, None) => event.clone(),
    };
    format!("{at:.0} {what}")
}
