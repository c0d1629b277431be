//! What each agent is doing: a live table on a terminal, under a line for each thing that has happened.

use std::collections::BTreeMap;
use std::time::Duration;

use agents::crew::{Report, Step, Summary};
use colony::{AgentName, text};
use console::{Term, truncate_str};
use tokio::time::{Instant, sleep_until};

use crate::output::Output;

pub struct Board {
    output: Output,
    terminal: Term,
    rows: BTreeMap<AgentName, Row>,
    /// How many lines of the table are on the screen.
    drawn: usize,
    due: Instant,
}

#[derive(Default)]
struct Row {
    landed: u32,
    /// What it is at, and since when.
    work: Option<(String, Instant)>,
}

impl Board {
    pub fn new(output: Output) -> Self {
        Self {
            output,
            terminal: Term::buffered_stderr(),
            rows: BTreeMap::new(),
            drawn: 0,
            due: Instant::now(),
        }
    }

    pub fn hear(&mut self, Report { agent, intent, step }: Report) {
        let row = self.rows.entry(agent.clone()).or_default();
        let Some((id, title)) = intent else { return row.work = None };
        let happened = match step {
            Step::Idle => return,
            Step::Working(number) => {
                row.work =
                    Some((format!("{id:<6} try {number}  {title}", id = id.to_string()), Instant::now()));
                if number > 1 || self.terminal.is_term() {
                    return;
                }
                format!("took {title:?}")
            }
            Step::Trouble(trouble) => trouble,
            Step::Verdict(verdict) => {
                row.landed += u32::from(verdict.commit.is_some());
                let more = verdict.reason.map(|reason| reason.to_string()).unwrap_or(title);
                format!("{} {} {more}", verdict.status, verdict.proposal_id)
            }
        };
        self.say(&text::line(&format!("{agent} {id}: {happened}")));
    }

    pub fn say(&mut self, line: &str) {
        self.clear();
        self.output.say(line);
        self.due = self.due.min(Instant::now() + Duration::from_millis(30));
    }

    pub async fn is_due(&self) {
        if self.terminal.is_term() { sleep_until(self.due).await } else { std::future::pending().await }
    }

    pub fn draw(&mut self, summary: &Summary) {
        let (height, width) = self.terminal.size();
        let names = self.rows.keys().map(|name| name.as_str().len()).max().unwrap_or(0);
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|(name, _)| (name.as_str().len(), *name));
        let rows = rows.into_iter().map(|(name, Row { landed, work })| match work {
            Some((work, since)) => {
                format!("{name:names$}  {landed:>6}  {:>5}s  {work}", since.elapsed().as_secs())
            }
            None => format!("{name:names$}  {landed:>6}  {:>6}  idle", ""),
        });
        let busy = self.rows.values().filter(|row| row.work.is_some()).count();
        let total = format!("{busy} of {} at work. {}", self.rows.len(), super::describe(summary));
        let heading = format!("{:names$}  LANDED     FOR  INTENT", "AGENT");
        let lines =
            [heading].into_iter().chain(rows.take(usize::from(height).saturating_sub(4))).chain([total]);
        let _ = self.terminal.clear_last_lines(std::mem::take(&mut self.drawn));
        for line in lines {
            let _ = self.terminal.write_line(&truncate_str(
                &text::line(&line),
                usize::from(width).saturating_sub(1),
                "…",
            ));
            self.drawn += 1;
        }
        let _ = self.terminal.flush();
        self.due = Instant::now() + Duration::from_secs(1);
    }

    pub fn clear(&mut self) {
        if self.drawn > 0 {
            let _ = self
                .terminal
                .clear_last_lines(std::mem::take(&mut self.drawn))
                .and_then(|()| self.terminal.flush());
        }
    }
}
