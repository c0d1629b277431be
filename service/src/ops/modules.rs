use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use colony::{Module, ModuleKind, Problem, ProblemKind, Right};
use config::limits;
use githost::wire::offload;
use githost::{Kind, Overlay};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Access;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewModule {
    pub name: String,
    pub kind: ModuleKind,
    /// For a check: the files that it is run on. All, if not given.
    #[serde(default)]
    pub scope: Vec<String>,
    /// A WASI preview 1 command, in base64.
    pub code: String,
}

impl NewModule {
    pub fn new(name: String, kind: ModuleKind, scope: Vec<String>, code: &[u8]) -> Self {
        Self { name, kind, scope, code: STANDARD.encode(code) }
    }
}

impl Access {
    pub async fn modules(&self) -> Result<Vec<Arc<Module>>, Problem> {
        self.in_cycle(Right::Read, |cycle, _| Ok(cycle.colony().modules().cloned().collect())).await
    }

    pub async fn install(
        &self,
        NewModule { name, kind, scope, code }: NewModule,
    ) -> Result<Arc<Module>, Problem> {
        self.caller.require(Right::Manage)?;
        self.running().await?.require_room()?;
        let compiled = offload(move || {
            let code = STANDARD
                .decode(code)
                .map_err(|cause| Problem::validation(format!("code is not base64: {cause}")))?;
            if code.len() > limits::MODULE_BYTES {
                return Err(Problem::new(
                    ProblemKind::TooLarge,
                    format!("a module has at most {} bytes", limits::MODULE_BYTES),
                ));
            }
            let mut objects = Overlay::new(&());
            let blob = objects.write(Kind::Blob, code, None)?;
            sandbox::wasi::Module::load(&objects, blob).map_err(|cause| {
                Problem::validation(colony::text::line(&cause.0)).then("build it for wasm32-wasip1")
            })?;
            Ok((blob, objects.into_additions()))
        });
        let (blob, objects) = compiled.await?;
        self.in_cycle(Right::Manage, move |cycle, caller| {
            let installed =
                cycle.colony().install(Module::new(caller, &name, kind, &scope, blob, cycle.now())?)?;
            cycle.store(objects);
            cycle.record(installed)?;
            cycle.colony().module(&name, None).cloned()
        })
        .await
    }

    pub async fn uninstall(&self, name: String) -> Result<(), Problem> {
        self.in_cycle(Right::Manage, move |cycle, caller| {
            Ok(cycle.record(cycle.colony().uninstall(caller, &name)?)?)
        })
        .await
    }
}
