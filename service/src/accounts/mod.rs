//! People in browsers: their sessions, and, if the server has accounts, their own colonies.

mod admission;
mod import;
mod own;
pub(crate) mod tenancy;
mod visitor;

pub(crate) use admission::Mailer;
pub use admission::{Invite, NewInvite};
use colony::Problem;
use config::AccountSettings;
pub use visitor::{SignInLink, Visitor};

use crate::Service;
pub use crate::directory::{Account, Admission, Person};

impl Service {
    /// Everything that has to do with accounts starts here, and so is not found while they are off.
    pub fn accounts(&self) -> Result<&AccountSettings, Problem> {
        self.0
            .settings
            .accounts
            .as_ref()
            .ok_or_else(|| Problem::not_found("this server has no accounts").then("sign in with `ft open`"))
    }
}
