use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use config::limits;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The full name of a ref, such as `refs/heads/main`, valid by git's rules.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RefName(Arc<str>);

impl RefName {
    pub fn parse(name: &str) -> Result<Self> {
        let fault = if name.len() > limits::REF_NAME_BYTES {
            format!("it is longer than {} bytes", limits::REF_NAME_BYTES)
        } else if !name.starts_with("refs/") {
            "it does not start with refs/".to_owned()
        } else if let Err(cause) = gix_validate::reference::name(name.into()) {
            cause.to_string()
        } else {
            return Ok(Self(name.into()));
        };
        Err(Error::invalid(format!("{name:?} cannot name a ref: {fault}")))
    }

    pub fn branch(name: &str) -> Result<Self> {
        Self::parse(&format!("refs/heads/{name}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn branch_name(&self) -> Option<&str> {
        self.0.strip_prefix("refs/heads/")
    }

    pub fn is_tag(&self) -> bool {
        self.0.starts_with("refs/tags/")
    }
}

impl Borrow<str> for RefName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RefName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}
