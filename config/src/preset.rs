use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A named answer to "what lands without a person?".
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    Local,
    #[default]
    Central,
    Preproduction,
    Production,
}

impl Preset {
    const ALL: [Self; 4] = [Self::Local, Self::Central, Self::Preproduction, Self::Production];

    fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Central => "central",
            Self::Preproduction => "preproduction",
            Self::Production => "production",
        }
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl FromStr for Preset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|preset| preset.name() == name).ok_or_else(|| {
            Error(format!("{name:?} is not a preset; choose from {}", Self::ALL.map(Self::name).join(", ")))
        })
    }
}
