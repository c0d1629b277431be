//! A model provider on loopback that answers from a script, and otherwise approves everything. It takes webhooks too.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Provider {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    scripts: HashMap<String, VecDeque<Canned>>,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub struct Request {
    /// The first part of its path.
    pub model: String,
    pub head: String,
    pub body: String,
}

pub enum Canned {
    Usual,
    /// The probability of yes for these questions, counted from 1.
    Odds(Vec<(usize, f64)>),
    /// Fields that replace those of an approval.
    Opinion(Value),
    /// A status with any headers, and a body.
    Raw(&'static str, Value),
    /// The usual, once the sender is dropped.
    After(mpsc::Receiver<()>),
}

impl Provider {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let provider =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let serving = provider.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let serving = serving.clone();
                std::thread::spawn(move || serving.answer(socket));
            }
        });
        provider
    }

    pub fn script(&self, model: &str, answers: impl IntoIterator<Item = Canned>) {
        self.state.lock().scripts.insert(model.into(), answers.into_iter().collect());
    }

    pub fn requests(&self, model: &str) -> Vec<Request> {
        self.state.lock().requests.iter().filter(|request| request.model == model).cloned().collect()
    }

    fn answer(&self, mut socket: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(&socket);
        let head =
            Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()))
                .join("\n");
        let mut body =
            vec![0; super::browser::after(&head, "content-length: ", &['\n']).parse().unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        let request = Request {
            model: head.split(['/', ' ']).nth(2)?.into(),
            head,
            body: String::from_utf8(body).ok()?,
        };
        let canned = {
            let mut state = self.state.lock();
            state.requests.push(request.clone());
            state.scripts.get_mut(&request.model).and_then(VecDeque::pop_front)
        };
        let (status, body) = match canned.unwrap_or(Canned::Usual) {
            Canned::Raw(status, body) => (status, body),
            Canned::Usual => ("200 OK", request.reply(&[], &json!({}))),
            Canned::Odds(odds) => ("200 OK", request.reply(&odds, &json!({}))),
            Canned::Opinion(fields) => ("200 OK", request.reply(&[], &fields)),
            Canned::After(release) => {
                ("200 OK", release.recv().map_or_else(|_| request.reply(&[], &json!({})), |()| Value::Null))
            }
        };
        write!(
            socket,
            "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{body}"
        )
        .ok()
    }
}

impl Request {
    fn reply(&self, odds: &[(usize, f64)], fields: &Value) -> Value {
        let questions = (1..).take_while(|number| self.body.contains(&format!("\\nq{number}: ")));
        let odds = questions
            .map(|number| (number, odds.iter().find(|(it, _)| *it == number).map_or(0.01, |(_, yes)| *yes)));
        let (mut object, mut tokens) = (json!({}), Vec::new());
        for (number, yes) in odds {
            let [said, other] =
                if yes > 0.5 { [("yes", yes), ("no", 1.0 - yes)] } else { [("no", 1.0 - yes), ("yes", yes)] };
            let token = |(text, odds): (&str, f64)| json!({ "token": text, "logprob": (odds / 2.0).ln() });
            object[format!("q{number}")] =
                if self.body.contains("\"logprobs\":true") { json!(said.0) } else { json!(yes) };
            tokens.push(json!({ "token": said.0, "logprob": token(said)["logprob"], "top_logprobs": [token(said), token(other)] }));
        }
        if tokens.is_empty() {
            object = json!({ "reason": "It is fine.", "acceptance": [], "needs_human": 0.02, "should_land": 0.98 });
            object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
        let text = object.to_string();
        // Each counts 1,000 tokens in, 400 of them cached, and 100 out, 60 of them reasoning.
        if self.head.contains("/messages ") {
            json!({ "content": [{ "type": "text", "text": text }], "stop_reason": "end_turn", "usage": { "input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 100 } })
        } else if self.head.contains(":generateContent") {
            let usage = json!({ "promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 40, "thoughtsTokenCount": 60, "totalTokenCount": 1100 });
            json!({ "candidates": [{ "content": { "parts": [{ "text": text }] }, "finishReason": "STOP" }], "usageMetadata": usage })
        } else {
            let usage = json!({ "prompt_tokens": 1000, "prompt_tokens_details": { "cached_tokens": 400 }, "completion_tokens": 100, "total_tokens": 1100 });
            json!({ "choices": [{ "message": { "content": text }, "finish_reason": "stop", "logprobs": { "content": tokens } }], "usage": usage })
        }
    }
}
