//! What a colony gets of the server if it is an account's: nothing that is the operator's.

use std::sync::Arc;

use colony::Problem;
use config::AccountSettings;
use githost::remote::Reach;
use models::Models;

use super::{Account, Admission};
use crate::keys::Keys;
use crate::runner::{Commons, Webhooks};

pub fn reach(settings: &AccountSettings) -> Reach {
    if settings.private_urls { Reach::Anywhere } else { Reach::Public }
}

pub fn webhook_secret(keys: &Keys, account: &Account) -> String {
    const_hex::encode(keys.vault.derive("account webhook", account.name.as_str()))
}

/// While accounts are off, or this one is shut out, its colonies have no models at all.
pub fn commons_of(account: &Account, server: &Commons) -> Result<Commons, Problem> {
    let quotas = server.settings.accounts.clone().unwrap_or_default();
    let is_active = server.settings.accounts.is_some() && account.admission == Admission::Admitted;
    let open = |sealed: &String| server.keys.vault.open(account.name.as_str(), sealed).filter(|_| is_active);
    let mut commons = Commons { models: Arc::default(), webhooks: Webhooks::default(), ..server.clone() };
    let models = Vec::from_iter(
        account.models.iter().filter_map(|(name, (settings, key))| Some((name, settings, open(key)?))),
    );
    if !models.is_empty() {
        commons.models =
            Models::with_keys(models, &server.clients.of(reach(&quotas))?).map_err(Problem::server)?.into();
    }
    if let Some(url) = account.webhook.as_ref().and_then(open) {
        commons.webhooks =
            Webhooks::one(server.clients.of(reach(&quotas))?, url, webhook_secret(&server.keys, account));
    }
    Ok(Commons { quotas: Some(Arc::new(quotas)), ..commons })
}
