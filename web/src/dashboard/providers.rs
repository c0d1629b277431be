//! Signing in with an OpenID Connect provider or with GitHub: the authorization code flow, with PKCE.

use std::sync::Arc;

use colony::{Problem, ProblemKind, text};
use config::{SignInSettings, limits};
use oauth2::basic::BasicClient;
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    Scope, TokenResponse as _, TokenUrl,
};
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata};
use openidconnect::{IssuerUrl, Nonce, TokenResponse as _};
use serde::{Deserialize, Serialize};
use service::accounts::Person;

use super::answer::Answer;
use super::visit::{Blank, SESSION, Visit};

const FLOW: &str = "signing-in";

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What the browser holds while it is away.
#[derive(Serialize, Deserialize)]
struct Flow {
    provider: String,
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

#[derive(Deserialize)]
pub struct Return {
    state: Option<String>,
    code: Option<AuthorizationCode>,
}

struct Provider {
    name: String,
    settings: SignInSettings,
    secret: ClientSecret,
    back: RedirectUrl,
    http: reqwest::Client,
}

pub async fn start(visit: Arc<Visit>, _: Blank) -> Result<Answer, Problem> {
    let (provider, (challenge, verifier)) =
        (Provider::named(&visit)?, PkceCodeChallenge::new_random_sha256());
    let (url, state, nonce) = provider.address(challenge).await.map_err(|cause| provider.failed(&*cause))?;
    let flow =
        visit.service.seal(FLOW, &Flow { provider: provider.name, state, nonce, verifier }, limits::SIGN_IN);
    Ok(Answer::with_cookies(url, [visit.new_cookie(FLOW, flow)]))
}

pub async fn finish(visit: Arc<Visit>, Return { state, code }: Return) -> Result<Answer, Problem> {
    let (provider, flow) = (
        Provider::named(&visit)?,
        visit.cookie(FLOW).and_then(|sealed| visit.service.unseal::<Flow>(FLOW, &sealed)),
    );
    let flow =
        flow.filter(|flow| flow.provider == provider.name && Some(flow.state.secret()) == state.as_ref());
    let broken = || {
        Problem::new(
            ProblemKind::Auth,
            "that sign-in was refused, has expired, or was not started in this browser",
        )
        .then("start again")
    };
    let (flow, code) = flow.zip(code).ok_or_else(broken)?;
    let person = provider.person(code, flow).await.map_err(|cause| provider.failed(&*cause))?;
    Ok(Answer::with_cookies(
        "/",
        [visit.new_cookie(SESSION, visit.service.sign_in_as(person)), visit.new_cookie(FLOW, String::new())],
    ))
}

impl Provider {
    fn named(visit: &Visit) -> Result<Self, Problem> {
        let name = visit.parameter("id").to_owned();
        let settings = visit
            .service
            .accounts()?
            .providers
            .get(&name)
            .cloned()
            .ok_or_else(|| Problem::not_found("there is no such provider"))?;
        let back = RedirectUrl::new(format!("{}/account/callback/{name}", visit.service.url()))
            .map_err(|cause| Problem::server(format!("public_url: {cause}")))?;
        Ok(Self {
            secret: ClientSecret::new(settings.secret(&name)?),
            name,
            settings,
            back,
            http: visit.service.http()?,
        })
    }

    async fn address(&self, challenge: PkceCodeChallenge) -> Result<(String, CsrfToken, Nonce), Failure> {
        if let Some(root) = &self.settings.github {
            let (url, state) =
                self.github(root)?.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge).url();
            return Ok((url.into(), state, Nonce::new_random()));
        }
        let (client, scopes) =
            (self.discover().await?, ["profile", "email"].map(|scope| Scope::new(scope.into())));
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((url.into(), state, nonce))
    }

    async fn person(
        &self,
        code: AuthorizationCode,
        Flow { nonce, verifier, provider, .. }: Flow,
    ) -> Result<Person, Failure> {
        #[derive(Deserialize)]
        struct User {
            id: u64,
            login: String,
            email: Option<String>,
        }
        let http = self.carrier();
        if let Some(root) = self.settings.github.as_deref().map(|root| root.trim_end_matches('/')) {
            let token = self
                .github(root)?
                .exchange_code(code)
                .set_pkce_verifier(verifier)
                .request_async(&http)
                .await?;
            let api = if root == "https://github.com" {
                "https://api.github.com".into()
            } else {
                format!("{root}/api/v3")
            };
            let answer = self
                .http
                .get(format!("{api}/user"))
                .bearer_auth(token.access_token().secret())
                .send()
                .await?;
            let User { id, login, email } = answer.error_for_status()?.json().await?;
            return Ok(Person { provider, subject: id.to_string(), login, email });
        }
        let client = self.discover().await?;
        let token = client.exchange_code(code)?.set_pkce_verifier(verifier).request_async(&http).await?;
        let claims =
            token.id_token().ok_or("it has sent no ID token")?.claims(&client.id_token_verifier(), &nonce)?;
        // Some providers keep names out of the ID token.
        let profile: Option<openidconnect::core::CoreUserInfoClaims> = match client
            .user_info(token.access_token().clone(), Some(claims.subject().clone()))
        {
            Ok(request) if claims.preferred_username().is_none() => Some(request.request_async(&http).await?),
            _ => None,
        };
        let (login, email) = profile.as_ref().map_or((claims.preferred_username(), claims.email()), |it| {
            (it.preferred_username(), it.email())
        });
        let login = login
            .map(|it| it.as_str())
            .or(email.map(|it| it.as_str()))
            .and_then(|it| it.split('@').next())
            .unwrap_or(claims.subject());
        Ok(Person {
            provider,
            subject: claims.subject().to_string(),
            login: text::line(login),
            email: email.map(|it| text::line(it)),
        })
    }

    fn github(
        &self,
        root: &str,
    ) -> Result<BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>, Failure>
    {
        let at = |path| format!("{}/login/oauth/{path}", root.trim_end_matches('/'));
        let client = BasicClient::new(ClientId::new(self.settings.client_id.clone()))
            .set_client_secret(self.secret.clone())
            .set_auth_type(AuthType::RequestBody);
        Ok(client
            .set_redirect_uri(self.back.clone())
            .set_auth_uri(AuthUrl::new(at("authorize"))?)
            .set_token_uri(TokenUrl::new(at("access_token"))?))
    }

    async fn discover(
        &self,
    ) -> Result<
        CoreClient<
            EndpointSet,
            EndpointNotSet,
            EndpointNotSet,
            EndpointNotSet,
            EndpointMaybeSet,
            EndpointMaybeSet,
        >,
        Failure,
    > {
        let metadata = CoreProviderMetadata::discover_async(
            IssuerUrl::new(self.settings.issuer.clone().unwrap_or_default())?,
            &self.carrier(),
        )
        .await?;
        Ok(CoreClient::from_provider_metadata(
            metadata,
            ClientId::new(self.settings.client_id.clone()),
            Some(self.secret.clone()),
        )
        .set_redirect_uri(self.back.clone()))
    }

    fn carrier(
        &self,
    ) -> impl Fn(HttpRequest) -> futures_util::future::BoxFuture<'static, reqwest::Result<HttpResponse>>
    + Sync
    + use<> {
        let http = self.http.clone();
        move |request| {
            let http = http.clone();
            Box::pin(async move {
                let (answer, mut response) =
                    (http.execute(request.try_into()?).await?, HttpResponse::default());
                (*response.status_mut(), *response.headers_mut()) =
                    (answer.status(), answer.headers().clone());
                *response.body_mut() = answer.bytes().await?.into();
                Ok(response)
            })
        }
    }

    fn failed(&self, cause: &dyn std::error::Error) -> Problem {
        Problem::new(
            ProblemKind::Unavailable,
            format!("signing in with {} failed: {}", self.name, text::line(&cause.to_string())),
        )
        .then("try again, or tell the operator")
    }
}
