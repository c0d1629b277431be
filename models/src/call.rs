//! One question to one model, with its retries and its hedge.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use genai::chat::{ChatOptions, ChatRequest, ChatResponse, JsonSpec, StopReason};
use genai::webc;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::{Answer, Bill, Conversation, Failure, Form, Model, Money, Prompt, Reply, Source, Turn, yes_no};

const TRIES: u32 = 4;
/// The longest `Retry-After` that is waited out.
const PATIENCE: Duration = Duration::from_secs(120);
/// Room for the schema, and for what the provider wraps a prompt in.
const FRAME_BYTES: usize = 2048;

struct Call<'a> {
    model: &'a Model,
    /// Of what it is sent.
    bytes: usize,
    /// One for each request. Each counts in full until its answer says otherwise, so one that is abandoned does too.
    bills: Mutex<Vec<Bill>>,
}

enum Fault {
    /// With how long to wait, if the provider says.
    Passing(String, Option<Duration>),
    /// The provider does not take such a request.
    Refused(String),
    Final(Failure),
}

impl Model {
    pub async fn ask(&self, prompt: &Prompt) -> Reply {
        let call = Call { model: self, bytes: prompt.bytes(), bills: Mutex::default() };
        let answer = call.answer(prompt).await.map_err(Failure::from);
        Reply { answer, bill: call.bills.into_inner().into_iter().sum() }
    }

    pub async fn converse(&self, conversation: &Conversation) -> (Result<Turn, Failure>, Bill) {
        let call = Call { model: self, bytes: conversation.bytes(), bills: Mutex::default() };
        let options = ChatOptions::default().with_max_tokens(self.settings.output_tokens);
        let turn = call.whole(&conversation.request(), &options).await.map(Turn::from).map_err(Failure::from);
        (turn, call.bills.into_inner().into_iter().sum())
    }

    /// What [`Self::ask`] can cost at worst.
    pub fn most_cost(&self, prompt: &Prompt) -> Money {
        let may_ask_twice =
            matches!(prompt.form, Form::YesNo(_)) && self.gives_logprobs.load(Ordering::Relaxed);
        Money((1 + u64::from(may_ask_twice)) * self.most_cost_of(prompt.bytes()).0)
    }

    /// What one request of this size can cost at worst, with its hedge.
    pub fn most_cost_of(&self, bytes: usize) -> Money {
        let requests = 1 + u64::from(self.settings.hedge_seconds > 0);
        Money(requests * Bill::at_most(&self.settings, bytes + FRAME_BYTES).usd.0)
    }
}

impl Call<'_> {
    async fn answer(&self, prompt: &Prompt) -> Result<Answer, Fault> {
        let count = match &prompt.form {
            Form::Object(schema) => {
                return Ok(Answer::Object(self.object(prompt, ("", schema.clone()), false).await?.0));
            }
            Form::YesNo(count) => *count,
        };
        let mut has_none = false;
        if self.model.gives_logprobs.load(Ordering::Relaxed) {
            match self.object(prompt, yes_no::request(count, Source::Logprobs), true).await {
                Ok((object, Value::Array(tokens))) => {
                    if let Some(odds) = yes_no::measured(count, &object, &tokens) {
                        return Ok(Answer::YesNo(odds, Source::Logprobs));
                    }
                }
                Ok(_) | Err(Fault::Refused(_)) => has_none = true,
                Err(fault) => return Err(fault),
            }
        }
        let (object, _) = self.object(prompt, yes_no::request(count, Source::Stated), false).await?;
        self.model.gives_logprobs.fetch_and(!has_none, Ordering::Relaxed);
        let odds = yes_no::stated(count, &object).ok_or_else(|| unusable("did not answer each question"))?;
        Ok(Answer::YesNo(odds, Source::Stated))
    }

    /// The object that the model answers with, and the odds of its tokens.
    async fn object(
        &self,
        prompt: &Prompt,
        (form, schema): (&str, Value),
        wants_logprobs: bool,
    ) -> Result<(Value, Value), Fault> {
        let request = ChatRequest::from_user(prompt.data.as_str())
            .with_system(format!("{}\n{form}", prompt.instructions));
        let mut options = ChatOptions::default()
            .with_max_tokens(self.model.settings.output_tokens)
            .with_response_format(JsonSpec::new("answer", schema))
            .with_capture_raw_body(true);
        if wants_logprobs {
            options = options.with_extra_body(json!({ "logprobs": true, "top_logprobs": 10 }));
        }
        let response = self.whole(&request, &options).await?;
        // Models that ignore a schema tend to put a code fence around the object.
        let text =
            response.first_text().unwrap_or_default().trim().trim_start_matches("```json").trim_matches('`');
        let object = serde_json::from_str(text)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(|| unusable("gave no readable answer"))?;
        Ok((
            object,
            response.captured_raw_body.unwrap_or_default()["choices"][0]["logprobs"]["content"].clone(),
        ))
    }

    /// An answer to all of the request, that is not cut off.
    async fn whole(&self, request: &ChatRequest, options: &ChatOptions) -> Result<ChatResponse, Fault> {
        /// More than any text has. A server that counts fewer tokens has cut the prompt to fit.
        const BYTES_A_TOKEN: usize = 16;
        let response = self.retried(request, options).await?;
        let seen = response.usage.prompt_tokens.and_then(|tokens| usize::try_from(tokens).ok());
        match response.stop_reason {
            Some(StopReason::MaxTokens(_)) => Err(unusable("was cut off (output_tokens)")),
            Some(StopReason::ContentFilter(_)) => Err(unusable("refused to answer")),
            _ if seen.is_some_and(|tokens| tokens > 0 && tokens * BYTES_A_TOKEN < self.bytes) => {
                Err(unusable("read only part of the prompt (prompt_bytes)"))
            }
            _ => Ok(response),
        }
    }

    async fn retried(&self, request: &ChatRequest, options: &ChatOptions) -> Result<ChatResponse, Fault> {
        let mut pause = Duration::from_millis(250);
        for _ in 1..TRIES {
            match self.hedged(request, options).await {
                Err(Fault::Passing(_, wait)) if wait.is_none_or(|wait| wait <= PATIENCE) => {
                    sleep(wait.unwrap_or(pause)).await
                }
                outcome => return outcome,
            }
            pause *= 2;
        }
        self.hedged(request, options).await
    }

    async fn hedged(&self, request: &ChatRequest, options: &ChatOptions) -> Result<ChatResponse, Fault> {
        let (mut first, seconds) = (pin!(self.send(request, options)), self.model.settings.hedge_seconds);
        if seconds == 0 {
            return first.await;
        } else if let Ok(outcome) = timeout(Duration::from_secs(seconds.into()), &mut first).await {
            return outcome;
        }
        let mut second = pin!(self.send(request, options));
        tokio::select! {
            outcome = &mut first => if outcome.is_ok() { outcome } else { second.await },
            outcome = &mut second => if outcome.is_ok() { outcome } else { first.await },
        }
    }

    async fn send(&self, request: &ChatRequest, options: &ChatOptions) -> Result<ChatResponse, Fault> {
        let Model { settings, client, target, .. } = self.model;
        let place = {
            let mut bills = self.bills.lock();
            bills.push(Bill::at_most(settings, self.bytes + FRAME_BYTES));
            bills.len() - 1
        };
        let sent = client.exec_chat(target.clone(), request.clone(), Some(options));
        let Ok(outcome) = timeout(Duration::from_secs(settings.timeout_seconds.into()), sent).await else {
            return Err(Fault::Final(Failure::Outage(format!(
                "did not answer in {} s",
                settings.timeout_seconds
            ))));
        };
        let outcome = outcome.map_err(Fault::from);
        let bill = match &outcome {
            Ok(response) => Bill::counted(settings, &response.usage),
            Err(Fault::Final(Failure::Unusable(_))) => None,
            Err(_) => Some(Bill::default()),
        };
        bill.inspect(|bill| self.bills.lock()[place] = *bill);
        outcome
    }
}

impl From<genai::Error> for Fault {
    fn from(error: genai::Error) -> Self {
        const NO_MONEY: [&str; 4] =
            ["insufficient_quota", "credit balance", "billing", "daily free allocation"];
        let (status, body, headers) = match error {
            genai::Error::WebModelCall {
                webc_error: webc::Error::ResponseFailedStatus { status, body, headers },
                ..
            } => (status.as_u16(), body, headers),
            genai::Error::WebModelCall { webc_error: webc::Error::Reqwest(_), .. } => {
                return Self::Passing("cannot be reached".into(), None);
            }
            _ => return unusable("gave no readable answer"),
        };
        let wait = headers
            .get("retry-after")
            .and_then(|value| Duration::try_from_secs_f64(value.to_str().ok()?.parse().ok()?).ok());
        let outage = |cause: &str| Self::Final(Failure::Outage(format!("answered {status}{cause}")));
        match status {
            _ if status == 402 || (wait.is_none() && NO_MONEY.iter().any(|words| body.contains(words))) => {
                outage(": its quota is used up")
            }
            408 | 429 | 500.. => Self::Passing(format!("answered {status}"), wait),
            401 | 403 => outage(": its key is not accepted"),
            404 => outage(": its url or its model is wrong"),
            _ => Self::Refused(format!("answered {status}: it does not take the request")),
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Passing(cause, _) | Fault::Refused(cause) => Self::Outage(cause),
            Fault::Final(failure) => failure,
        }
    }
}

fn unusable(cause: &str) -> Fault {
    Fault::Final(Failure::Unusable(cause.into()))
}
