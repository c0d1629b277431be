use codemap::{Gap, Totals};
use colony::{Problem, Right};
use config::limits;
use githost::wire::offload;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Access;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CodeReport {
    #[serde(flatten)]
    pub totals: Totals,
    /// The first of the unread files and unresolved imports, by path.
    pub gaps: Vec<Gap>,
}

impl Access {
    pub async fn code(&self) -> Result<CodeReport, Problem> {
        self.caller.require(Right::Read)?;
        let runner = self.running().await?;
        offload(move || {
            let code = runner.index.code_map()?;
            Ok(CodeReport {
                totals: code.totals(),
                gaps: code.gaps()?.into_iter().take(limits::LISTED_FILES).collect(),
            })
        })
        .await
    }
}
