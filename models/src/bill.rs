//! What calls cost.

use std::fmt;
use std::ops::AddAssign;

use config::ModelSettings;
use genai::chat::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In billionths of a dollar, and written in dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "f64", into = "f64")]
pub struct Money(pub u64);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bill {
    pub usd: Money,
    pub calls: u64,
    /// Those that gave no count of tokens. Each is priced at the most that it could have cost.
    pub uncounted_calls: u64,
    /// With the cached ones.
    pub input_tokens: u64,
    /// With the reasoning.
    pub output_tokens: u64,
}

impl Bill {
    /// No token is shorter than a byte.
    pub(crate) fn at_most(model: &ModelSettings, prompt_bytes: usize) -> Self {
        let usd =
            price(prompt_bytes as u64, model.input_usd) + price(model.output_tokens.into(), model.output_usd);
        Self { usd: Money(usd), calls: 1, uncounted_calls: 1, ..Self::default() }
    }

    pub(crate) fn counted(model: &ModelSettings, usage: &Usage) -> Option<Self> {
        let count = |tokens: Option<i32>| u64::try_from(tokens?).ok();
        let input_tokens = count(usage.prompt_tokens).filter(|tokens| *tokens > 0)?;
        // Some servers count reasoning only in the total.
        let output_tokens = count(usage.completion_tokens)
            .max(count(usage.total_tokens).and_then(|all| all.checked_sub(input_tokens)))?;
        let cached = count(usage.prompt_tokens_details.as_ref().and_then(|it| it.cached_tokens))
            .unwrap_or(0)
            .min(input_tokens);
        let usd = price(input_tokens - cached, model.input_usd)
            + price(cached, model.cached_input_usd.unwrap_or(model.input_usd))
            + price(output_tokens, model.output_usd);
        Some(Self { usd: Money(usd), calls: 1, uncounted_calls: 0, input_tokens, output_tokens })
    }
}

fn price(tokens: u64, usd_a_million: f64) -> u64 {
    Money::from(tokens as f64 * usd_a_million / 1e6).0
}

impl AddAssign for Bill {
    fn add_assign(&mut self, other: Self) {
        self.usd.0 += other.usd.0;
        self.calls += other.calls;
        self.uncounted_calls += other.uncounted_calls;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
    }
}

impl std::iter::Sum for Bill {
    fn sum<I: Iterator<Item = Self>>(bills: I) -> Self {
        let mut total = Self::default();
        bills.for_each(|bill| total += bill);
        total
    }
}

impl From<f64> for Money {
    fn from(usd: f64) -> Self {
        Self((usd * 1e9).round() as u64)
    }
}

impl From<Money> for f64 {
    fn from(money: Money) -> Self {
        money.0 as f64 / 1e9
    }
}

impl fmt::Display for Money {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usd = f64::from(*self);
        write!(out, "${usd:.*}", if usd > 0.0 && usd < 0.1 { 4 } else { 2 })
    }
}
