//! The WASI modules that an owner has installed.

use std::sync::Arc;

use config::limits;
use githost::ObjectId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Area, Caller, Colony, Event, Problem, Right, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Module {
    pub name: String,
    pub kind: ModuleKind,
    /// The files on which a check is run.
    pub scope: Vec<Area>,
    /// Its code, which is stored with the repository's objects.
    pub blob: ObjectId,
    pub installed_by: AgentName,
    #[schemars(with = "String")]
    pub installed_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModuleKind {
    Check,
    Recipe,
    Test,
}

impl Module {
    pub fn new(
        caller: &Caller,
        name: &str,
        kind: ModuleKind,
        scope: &[String],
        blob: ObjectId,
        now: Timestamp,
    ) -> Result<Self, Problem> {
        caller.require(Right::Manage)?;
        crate::names::check_word(name, "a module", ("letters", char::is_ascii_alphabetic))?;
        let scope = match (kind, scope) {
            (ModuleKind::Check, []) => Area::expand_all(&["**".into()])?,
            (ModuleKind::Check, _) => Area::expand_all(scope).map_err(|problem| problem.about("scope"))?,
            (_, []) => Vec::new(),
            _ => return Err(Problem::validation("only a check has a scope of its own")),
        };
        Ok(Self {
            name: name.into(),
            kind,
            scope,
            blob,
            installed_by: caller.name.clone(),
            installed_at: now,
        })
    }
}

impl Colony {
    /// By name.
    pub fn modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        self.modules.values()
    }

    pub fn module(&self, name: &str, kind: Option<ModuleKind>) -> Result<&Arc<Module>, Problem> {
        let found = self.modules.get(name).filter(|module| kind.is_none_or(|kind| kind == module.kind));
        found.ok_or_else(|| {
            Problem::not_found(format!("there is no module of that kind called {:?}", text::line(name)))
                .then("see `ft module list`")
        })
    }

    /// It takes the place of one with its name.
    pub fn install(&self, module: Module) -> Result<Event, Problem> {
        match self.modules.get(&module.name) {
            Some(known) if known.kind != module.kind => {
                Err(Problem::conflict("a module of another kind has that name").then("remove it first"))
            }
            None if self.modules.len() >= limits::MODULES => {
                Err(Problem::validation(format!("a colony has at most {} modules", limits::MODULES)))
            }
            _ => Ok(Event::Installed(Arc::new(module))),
        }
    }

    pub fn uninstall(&self, caller: &Caller, name: &str) -> Result<Event, Problem> {
        caller.require(Right::Manage)?;
        if self.module(name, None)?.name == self.policy.tests.module {
            return Err(Problem::conflict("it is the colony's tests.module").then("change that key first"));
        }
        Ok(Event::Uninstalled { name: name.into(), by: caller.name.clone() })
    }

    /// The blobs of all the modules that may yet be run.
    pub fn module_blobs(&self) -> impl Iterator<Item = ObjectId> {
        let recipes = self
            .recipes
            .iter()
            .map(|landed| &landed.recipe)
            .chain(self.undecided().filter_map(|open| open.proposal.recipe.as_ref()));
        self.modules().map(|module| module.blob).chain(recipes.filter_map(|recipe| recipe.module()))
    }
}
