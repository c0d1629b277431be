//! Recipes: mechanical changes that land once, and are then made to every change that was under way.

use std::fmt;
use std::sync::Arc;

use config::limits;
use githost::RepoPath;
use serde::{Deserialize, Serialize};

use crate::{Area, Colony, Problem, TrunkPoint, text};

/// Renames an identifier.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    pub old: String,
    pub new: String,
    pub scope: Vec<Area>,
    /// Whether it renames a field or a method, rather than a top-level declaration.
    pub is_member: bool,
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
        let scope = Area::expand_all(scope).map_err(|problem| problem.about("scope"))?;
        Ok(Self { old: old.into(), new: new.into(), scope, is_member: false })
    }

    pub fn covers(&self, file: &RepoPath) -> bool {
        self.scope.iter().any(|area| area.covers(file))
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "rename {} to {} in {}", self.old, self.new, text::listed(&self.scope))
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
