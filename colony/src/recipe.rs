//! Recipes: mechanical changes that land once, and are then made to every change that was under way.

use std::fmt;
use std::sync::Arc;

use config::limits;
use githost::{ObjectId, RepoPath};
use serde::{Deserialize, Serialize};

use crate::{Area, Colony, Problem, TrunkPoint, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub scope: Vec<Area>,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    Rename {
        old: String,
        new: String,
        /// Whether it renames a field or a method, rather than a top-level declaration.
        is_member: bool,
    },
    /// Passes each text file through a module, as that was when the recipe was run.
    Module { name: String, blob: ObjectId },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LandedRecipe {
    pub at: TrunkPoint,
    pub recipe: Arc<Recipe>,
}

impl Recipe {
    pub fn rename(old: &str, new: &str, scope: &[String]) -> Result<Self, Problem> {
        for name in [old, new] {
            let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$');
            if !is_word
                || name.starts_with(char::is_numeric)
                || !(1..=limits::TITLE_BYTES / 3).contains(&name.len())
            {
                return Err(Problem::validation(format!("{:?} is not an identifier", text::line(name)))
                    .then("give one name, without dots or spaces"));
            }
        }
        if old == new {
            return Err(Problem::validation("the two names are the same"));
        }
        Self::new(Action::Rename { old: old.into(), new: new.into(), is_member: false }, scope)
    }

    pub fn new(action: Action, scope: &[String]) -> Result<Self, Problem> {
        Ok(Self { scope: Area::expand_all(scope).map_err(|problem| problem.about("scope"))?, action })
    }

    pub fn module(&self) -> Option<ObjectId> {
        if let Action::Module { blob, .. } = self.action { Some(blob) } else { None }
    }

    pub fn covers(&self, file: &RepoPath) -> bool {
        self.scope.iter().any(|area| area.covers(file))
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} in {}", self.action, text::listed(&self.scope))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rename { old, new, .. } => write!(out, "rename {old} to {new}"),
            Self::Module { name, blob } => write!(out, "apply {name} ({blob:.12})"),
        }
    }
}

impl Colony {
    /// Oldest first.
    pub fn recipes_since(&self, base: TrunkPoint) -> impl Iterator<Item = &LandedRecipe> {
        self.recipes.iter().filter(move |landed| landed.at.position > base.position)
    }

    /// The position at which the last one landed.
    pub fn last_recipe(&self) -> Option<u64> {
        self.recipes.back().map(|landed| landed.at.position)
    }
}
