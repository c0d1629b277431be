//! What an account has of its own: colonies, models and a webhook.

use colony::{AgentName, Problem};
use config::{ModelSettings, limits};
use githost::wire::offload;
use reqwest::Url;

use super::{Account, Visitor, tenancy};
use crate::ops::NewColony;
use crate::{Inner, Service};

impl Visitor {
    /// Empty, or with the default branch of the public repository at `source`. The admin's is the operator's.
    pub async fn create_colony(&self, mut new: NewColony, source: Option<&str>) -> Result<(), Problem> {
        let owner = if self.is_admin() {
            None
        } else {
            Some((self.admitted()?.name, self.service.accounts()?.colonies))
        };
        let reach = if self.is_admin() {
            githost::remote::Reach::Anywhere
        } else {
            tenancy::reach(self.service.accounts()?)
        };
        let source = match source {
            Some(url) => {
                Some(super::import::Source::find(&self.service, web_address(url, reach)?, reach).await?)
            }
            None => None,
        };
        new.trunk =
            source.as_ref().and_then(|source| source.trunk.branch_name()).map(String::from).or(new.trunk);
        let (service, issuer) = (self.service.clone(), self.issuer().unwrap_or_default());
        // It goes on if the browser leaves, so that no half-made colony stays.
        let made = tokio::spawn(async move {
            let access = service.found_colony(new, issuer, owner).await?;
            let Some(source) = source else { return Ok(()) };
            let imported = source.seed(&access).await;
            if imported.is_err() {
                access.delete().await?;
            }
            imported
        });
        made.await.map_err(|cause| Problem::server(cause.to_string()))?
    }

    /// Adds a model with its key, or with nothing removes it.
    pub async fn set_model(&self, name: &str, model: Option<(ModelSettings, &str)>) -> Result<(), Problem> {
        let (account, name) = (
            self.admitted()?,
            name.parse::<colony::ColonyName>()
                .map_err(|_| Problem::validation("name the model with lower-case letters, digits, - and _"))?
                .to_string(),
        );
        if let Some((settings, _)) = &model {
            settings.check(&name)?;
            settings.url.iter().try_for_each(|url| self.secret_address(url).map(drop))?;
        }
        let model = model.map(|(settings, key)| {
            (settings, self.service.0.keys.vault.seal(account.name.as_str(), key.trim()))
        });
        let edit = move |account: &mut Account| {
            account.models.remove(&name);
            account.models.extend(model.map(|model| (name, model)));
            let too_many = || {
                Problem::conflict(format!("an account has at most {} models", limits::ACCOUNT_MODELS))
                    .then("remove one first")
            };
            (account.models.len() <= limits::ACCOUNT_MODELS).then_some(()).ok_or_else(too_many)
        };
        self.service.edit_account(account.name, edit).await
    }

    pub async fn set_webhook(&self, url: Option<&str>) -> Result<(), Problem> {
        let name = self.admitted()?.name;
        let sealed = url
            .map(|url| self.secret_address(url))
            .transpose()?
            .map(|url| self.service.0.keys.vault.seal(name.as_str(), url.as_str()));
        self.service
            .edit_account(name, |account| {
                account.webhook = sealed;
                Ok(())
            })
            .await
    }

    /// The key with which its webhook's messages are signed.
    pub fn webhook_secret(&self) -> Result<String, Problem> {
        Ok(tenancy::webhook_secret(&self.service.0.keys, &self.admitted()?))
    }

    /// An address to which a key or a colony's news may be sent.
    fn secret_address(&self, text: &str) -> Result<Url, Problem> {
        let settings = self.service.accounts()?;
        let url = web_address(text, tenancy::reach(settings))?;
        (url.scheme() == "https" || settings.private_urls)
            .then_some(url)
            .ok_or_else(|| Problem::validation("that address must start with https://"))
    }
}

impl Service {
    /// Its colonies are started afresh, since each takes what it needs of its account as it starts.
    pub(super) async fn edit_account(
        &self,
        name: AgentName,
        edit: impl FnOnce(&mut Account) -> Result<(), Problem> + Send + 'static,
    ) -> Result<(), Problem> {
        let service = self.clone();
        offload(move || {
            service.0.directory.edit_account(&name, edit)?;
            let Inner { directory, colonies, .. } = &*service.0;
            let mut loaded =
                directory.colonies_of(&name).into_iter().filter(|colony| colonies.loaded(colony).is_some());
            loaded.try_for_each(|colony| colonies.load(&colony).map(drop))
        })
        .await
    }
}

/// A name is checked again each time that it is looked up.
fn web_address(text: &str, reach: githost::remote::Reach) -> Result<Url, Problem> {
    let url = Url::parse(text.trim()).ok().filter(|url| {
        ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none()
    });
    let url = url.ok_or_else(|| {
        Problem::validation("write an address that starts with https://, and has no password in it")
    })?;
    reach.check(&url).map(|()| url).map_err(|cause| Problem::forbidden(cause.to_string()))
}
