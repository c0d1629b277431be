//! Runs an owner's check and recipe modules.

use std::time::Duration;

use bytes::Bytes;
use colony::{Module, Proposal};
use config::{ModulePolicy, limits};
use githost::tree::Change;
use githost::{ObjectId, Objects, Result};
use sandbox::wasi::{self, Input, Output};
use sandbox::{Bound, Bounds, Ending};
use serde_json::json;

use crate::text;

pub enum Ruling {
    Pass,
    Objection(String),
    /// Why it gave no answer, as the rest of a sentence.
    Silence(String),
}

pub fn check(
    objects: &dyn Objects,
    policy: &ModulePolicy,
    module: &Module,
    proposal: &Proposal,
    writes: &[Change],
) -> Result<Ruling> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for Change { path, before, after } in
        writes.iter().filter(|write| module.scope.iter().any(|area| area.covers(&write.path)))
    {
        let [old, new] =
            [before, after].map(|side| side.map(|entry| text::content(objects, Some(entry))).transpose());
        let [old, new] = [old?, new?]
            .map(|side| side.map(|content| content.map(|it| String::from_utf8_lossy(&it).into_owned())));
        bytes += [&old, &new].into_iter().flatten().flatten().map(|text| text.len() as u64).sum::<u64>();
        if bytes > limits::MODULE_TEXT_BYTES {
            return Ok(Ruling::Silence(format!(
                "cannot be given over {} bytes of files",
                limits::MODULE_TEXT_BYTES
            )));
        }
        files.push(json!({ "path": path, "isText": old != Some(None) && new != Some(None), "before": old, "after": new }));
    }
    if files.is_empty() {
        return Ok(Ruling::Pass);
    }
    let input =
        json!({ "version": 1, "agent": proposal.agent, "title": proposal.intent.title, "files": files });
    Ok(match run(objects, policy, module.blob, &[], input.to_string().into()) {
        Ok(Output { ending: Ending::Exited(0), .. }) => Ruling::Pass,
        Ok(Output { ending: Ending::Exited(1), standard_output, .. }) => {
            Ruling::Objection(String::from_utf8_lossy(standard_output.trim_ascii()).into())
        }
        other => Ruling::Silence(failure(other)),
    })
}

/// The new content of one file, or why there is none, as the rest of a sentence.
pub fn rewrite(
    objects: &dyn Objects,
    policy: &ModulePolicy,
    module: ObjectId,
    path: String,
    content: Bytes,
) -> Result<Bytes, String> {
    match run(objects, policy, module, &[path], content) {
        Ok(Output { ending: Ending::Exited(0), standard_output, .. }) => Ok(standard_output),
        other => Err(failure(other)),
    }
}

fn run(
    objects: &dyn Objects,
    policy: &ModulePolicy,
    module: ObjectId,
    arguments: &[String],
    standard_input: Bytes,
) -> Result<Output, sandbox::Error> {
    let (time, memory_bytes) =
        (Duration::from_millis(policy.milliseconds.into()), u64::from(policy.memory_megabytes) << 20);
    let bounds =
        Bounds { time, memory_bytes, output_bytes: limits::MODULE_TEXT_BYTES, disk_bytes: 0, processes: 0 };
    wasi::Module::load(objects, module)?.run(Input { arguments, standard_input, ..Input::default() }, bounds)
}

fn failure(outcome: Result<Output, sandbox::Error>) -> String {
    let said = |log: &[u8]| {
        String::from_utf8_lossy(log)
            .lines()
            .find(|line| !line.is_empty())
            .map(|line| format!(": {line}"))
            .unwrap_or_default()
    };
    match outcome {
        Err(error) => format!("could not be run: {error}"),
        Ok(Output { ending: Ending::Exited(code), log, .. }) => format!("exited with {code}{}", said(&log)),
        Ok(Output { ending: Ending::Crashed, .. }) => "crashed".into(),
        Ok(Output { ending: Ending::Exceeded(Bound::Time), .. }) => {
            "ran out of time (modules.milliseconds)".into()
        }
        Ok(Output { ending: Ending::Exceeded(Bound::Memory), .. }) => {
            "ran out of memory (modules.memory_megabytes)".into()
        }
        Ok(_) => format!("printed {} bytes or more", limits::MODULE_TEXT_BYTES),
    }
}
