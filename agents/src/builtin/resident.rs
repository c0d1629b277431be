//! The built-in agents that the server itself keeps at work, as each colony's policy asks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use colony::{ColonyName, Problem};
use futures_util::future::{BoxFuture, join_all};
use serde_json::Value;
use service::ops::Status;
use service::tools::{LAUNCHER_TOOLS, Tool};
use service::{Access, Service};
use tokio::sync::oneshot;

use crate::crew::{Crew, Ending, Step};
use crate::{Door, Session};

/// How long a colony's agents rest after they have had to stop, as at the spend cap.
const REST: Duration = Duration::from_mins(5);

struct Running {
    count: u32,
    /// Dropping it stops them.
    _dismissal: oneshot::Sender<()>,
    task: tokio::task::JoinHandle<()>,
}

/// Runs for as long as the server does.
pub async fn keep_residents(service: Service) {
    let (mut wanted, mut running) = (service.residents(), BTreeMap::<ColonyName, Running>::new());
    loop {
        let counts = wanted.borrow_and_update().clone();
        // Their successors have the same names, so these must first have given their intents back.
        let outdated = running.extract_if(.., |colony, it| counts.get(colony) != Some(&it.count));
        join_all(outdated.map(|(_, Running { task, .. })| task)).await;
        for (colony, count) in counts {
            running.entry(colony.clone()).or_insert_with(|| {
                let (_dismissal, dismissed) = oneshot::channel();
                Running {
                    count,
                    _dismissal,
                    task: tokio::spawn(reside(service.clone(), colony, count, dismissed)),
                }
            });
        }
        if wanted.changed().await.is_err() {
            return;
        }
    }
}

async fn reside(service: Service, colony: ColonyName, count: u32, mut dismissed: oneshot::Receiver<()>) {
    loop {
        let (crew, mut reports) = Crew::new(count as usize, None, true);
        let crew = Arc::new(crew);
        let agents =
            (1..=count).map(|number| service.enter_as_resident(&colony, number)).map(|(name, access)| {
                tokio::spawn(super::work(crew.clone(), Session::new(Arc::new(access), name)))
            });
        let mut agents = join_all(agents);
        loop {
            tokio::select! {
                _ = &mut dismissed => {
                    crew.stop(Ending::Interrupted);
                    return drop(agents.await);
                }
                _ = &mut agents => break,
                Some(report) = reports.recv() => if let Step::Trouble(trouble) = report.step {
                    tracing::warn!(%colony, agent = %report.agent, trouble);
                },
            }
        }
        if let Some(Ending::Failed(problem)) = crew.ending() {
            tracing::warn!(%colony, "the built-in agents rest: {problem}");
        }
        if tokio::time::timeout(REST, &mut dismissed).await.is_ok() {
            return;
        }
    }
}

impl Door for Access {
    fn call<'a>(&'a self, tool: &'a str, arguments: &'a Value) -> BoxFuture<'a, Result<Value, Problem>> {
        Box::pin(async move {
            let tool =
                LAUNCHER_TOOLS.iter().find(|it| it.name == tool).map_or_else(|| Tool::named(tool), Ok)?;
            self.call_tool(tool, arguments.as_object().cloned().unwrap_or_default()).await
        })
    }

    fn status(&self) -> BoxFuture<'_, Result<Status, Problem>> {
        Box::pin(Access::status(self))
    }
}
