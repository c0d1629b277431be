//! How a person comes by an account: with an invite code, or by asking the operator.

use colony::{AgentName, Problem, ProblemKind, text};
use config::{MailSettings, limits};
use githost::wire::{Credential, offload};
use jiff::{SignedDuration, Timestamp};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Account, Admission, Person, Visitor};
use crate::Service;
use crate::keys::{digest, random};

const PETITION: &str = "a request for an account";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewInvite {
    /// How many accounts it opens, and for how many days.
    pub uses: u16,
    pub days: u16,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Invite {
    /// It is not shown again.
    pub code: String,
    #[schemars(with = "String")]
    pub expires: Timestamp,
}

#[derive(Clone)]
pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    to: Mailbox,
}

impl Service {
    pub async fn invite(&self, credential: &Credential, new: NewInvite) -> Result<Invite, Problem> {
        self.accounts().and(self.require_admin(credential))?;
        self.make_invite(new).await
    }

    /// Whom a link from [`Self::petition_link`] is about. Whoever has that link may decide.
    pub fn petitioner(&self, link: &str) -> Result<Account, Problem> {
        self.accounts()?;
        let account =
            self.unseal::<AgentName>(PETITION, link).and_then(|name| self.0.directory.account(&name));
        account.ok_or_else(|| {
            Problem::not_found("that link is wrong or has expired")
                .then("run `ft open` as the admin, and see /account")
        })
    }

    /// Denying an account that has colonies shuts everyone but the admin out of them, and stops their models.
    pub async fn decide_petition(&self, link: &str, is_admitted: bool) -> Result<(), Problem> {
        let admission = if is_admitted { Admission::Admitted } else { Admission::Denied };
        self.edit_account(self.petitioner(link)?.name, move |account| {
            account.admission = admission;
            Ok(())
        })
        .await
    }

    async fn make_invite(&self, NewInvite { uses, days }: NewInvite) -> Result<Invite, Problem> {
        if uses == 0 || days == 0 {
            return Err(Problem::validation("an invite has at least one use and one day"));
        }
        let (code, service) = (format!("fti_{}", const_hex::encode(random::<16>())), self.clone());
        let expires = Timestamp::now() + SignedDuration::from_hours(24 * i64::from(days));
        offload(move || {
            service.0.directory.invite(digest(&code), uses.into(), expires).map(|()| Invite { code, expires })
        })
        .await
    }

    fn petition_link(&self, account: &AgentName) -> String {
        format!("/account/requests/{}", self.seal(PETITION, account, limits::SESSION))
    }
}

impl Visitor {
    pub async fn invite(&self, new: NewInvite) -> Result<Invite, Problem> {
        self.require_admin()?;
        self.service.make_invite(new).await
    }

    /// Requests first, each with the path at which it is decided.
    pub fn all_accounts(&self) -> Result<Vec<(Account, String)>, Problem> {
        self.require_admin()?;
        let mut all = self.service.0.directory.accounts();
        all.sort_by_key(|account| account.admission);
        Ok(all
            .into_iter()
            .map(|account| (self.service.petition_link(&account.name), account))
            .map(|(link, account)| (account, link))
            .collect())
    }

    pub async fn redeem(&self, code: &str) -> Result<(), Problem> {
        let (person, service, digest) = (self.vouched()?, self.service.clone(), digest(code.trim()));
        offload(move || service.0.directory.redeem(&person, digest)).await
    }

    /// The request is kept, and listed for the admin, whether or not word of it gets out.
    pub async fn ask_for_account(&self, plea: &str) -> Result<(), Problem> {
        let (person, service, plea) = (self.vouched()?, self.service.clone(), text::line(plea));
        let an_hour = service.accounts()?.requests_per_hour;
        offload(move || service.0.directory.request(&person, plea, an_hour)).await?;
        let (Some(Account { name, .. }), service) = (self.account(), &self.service) else { return Ok(()) };
        // Nothing that the stranger has typed goes out, so the one link in it is ours.
        let subject = format!("{name} asks for an account");
        let notice =
            format!("{subject}. Approve or deny it: {}{}", service.url(), service.petition_link(&name));
        service.0.colonies.commons.webhooks.tell_operator(name.to_string(), notice.clone());
        service
            .0
            .mailer
            .iter()
            .for_each(|mailer| drop(tokio::spawn(mailer.clone().send(subject.clone(), notice.clone()))));
        Ok(())
    }

    fn vouched(&self) -> Result<Person, Problem> {
        self.service.accounts()?;
        self.person().cloned().ok_or_else(|| Problem::new(ProblemKind::Auth, "sign in with a provider first"))
    }

    fn require_admin(&self) -> Result<(), Problem> {
        self.service.accounts()?;
        self.is_admin().then_some(()).ok_or_else(|| Problem::forbidden("this is for the server's admin"))
    }
}

impl Mailer {
    pub fn new(MailSettings { url_env, from, to }: &MailSettings) -> Result<Self, Problem> {
        let wrong = |key: &str, example: &str| {
            Problem::validation(format!("accounts.mail.{key} must give an address such as {example}"))
        };
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(&config::secret(
            "accounts.mail.url_env",
            url_env,
        )?);
        Ok(Self {
            transport: transport.map_err(|_| wrong("url_env", "smtps://user:password@host"))?.build(),
            from: from.parse().map_err(|_| wrong("from", "ft@example.com"))?,
            to: to.parse().map_err(|_| wrong("to", "ops@example.com"))?,
        })
    }

    async fn send(self, subject: String, text: String) {
        let message = Message::builder()
            .from(self.from)
            .to(self.to)
            .subject(subject)
            .header(ContentType::TEXT_PLAIN)
            .body(text);
        let sent =
            async { Ok::<_, Box<dyn std::error::Error + Send + Sync>>(self.transport.send(message?).await?) };
        if let Err(error) = sent.await {
            tracing::warn!(%error, "a request for an account was not mailed");
        }
    }
}
