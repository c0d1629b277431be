//! Gets the probability of a yes: from the odds that a model gave its tokens, or else by asking for it.

use serde_json::{Map, Value, json};

use crate::Source;

/// What to tell the model, and the schema of its answer.
pub fn request(count: usize, source: Source) -> (&'static str, Value) {
    let (instruction, answer) = match source {
        Source::Logprobs => (
            "Reply with one JSON object that answers each question in order, as in {\"q1\": \"yes\"} or {\"q1\": \"no\"}.",
            json!({ "type": "string", "enum": ["yes", "no"] }),
        ),
        Source::Stated => (
            "Reply with one JSON object that gives, for each question, the probability of yes from 0 to 1, as in {\"q1\": 0.25}.",
            json!({ "type": "number" }),
        ),
    };
    let properties: Map<_, _> = keys(count).map(|key| (key, answer.clone())).collect();
    (
        instruction,
        json!({ "type": "object", "properties": properties, "required": Vec::from_iter(keys(count)) }),
    )
}

pub fn stated(count: usize, object: &Value) -> Option<Vec<f64>> {
    keys(count).map(|key| object[key].as_f64().filter(|it| (0.0..=1.0).contains(it))).collect()
}

/// `tokens` are those of `object`. Their odds are from before the schema was applied, so all but yes and no are left out.
pub fn measured(count: usize, object: &Value, tokens: &[Value]) -> Option<Vec<f64>> {
    let is_yes = |text: &Value| match text
        .as_str()?
        .trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase()
        .as_str()
    {
        "yes" => Some(true),
        "no" => Some(false),
        _ => None,
    };
    let probability = |token: &Value| {
        let others =
            token["top_logprobs"].as_array()?.iter().filter(|other| other["token"] != token["token"]);
        let odds = |side| {
            let spellings = others.clone().chain([token]).filter(|it| is_yes(&it["token"]) == Some(side));
            spellings.filter_map(|it| Some(it["logprob"].as_f64()?.exp())).sum::<f64>()
        };
        // The side that is not listed is at most as likely as the last that is.
        let least = others.clone().filter_map(|it| it["logprob"].as_f64()).reduce(f64::min)?.exp();
        let [yes, no] = [true, false].map(odds).map(|odds| if odds > 0.0 { odds } else { least });
        Some(yes / (yes + no)).filter(|it| it.is_finite())
    };
    let answers: Vec<_> = tokens.iter().filter(|token| is_yes(&token["token"]).is_some()).collect();
    let written = object.as_object()?;
    let is_aligned = written.keys().cloned().eq(keys(count))
        && written.values().map(is_yes).eq(answers.iter().map(|token| is_yes(&token["token"])));
    is_aligned.then(|| answers.into_iter().map(probability).collect())?
}

fn keys(count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(|number| format!("q{number}"))
}

#[cfg(test)]
#[test]
fn odds_are_renormalised_over_every_spelling_of_yes_and_no() {
    let token = |text: &str, odds: f64| json!({ "token": text, "logprob": odds.ln() });
    let mut chosen = token("no", 0.2);
    chosen["top_logprobs"] =
        json!([token("The", 0.6), token("no", 0.2), token(" No", 0.1), token("Yes", 0.1)]);
    let tokens = [token("{\"q1\":\"", 1.0), chosen];
    assert!((measured(1, &json!({ "q1": "no" }), &tokens).unwrap()[0] - 0.25).abs() < 1e-9);
    assert_eq!(measured(1, &json!({ "q1": "yes" }), &tokens), None);
}
