//! The routes under `/api`.

use axum::Json;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use config::limits;
use futures_util::StreamExt;
use service::ops::{Activity, CredentialKind};
use service::tools::{LAUNCHER_TOOLS, TOOLS};

use crate::api::{Api, Described, Nothing, Skip};
use crate::call::Call;

pub fn api() -> Api {
    let mut api = Api::new();
    server(&mut api);
    colony(&mut api);
    credentials(&mut api);
    code(&mut api);
    tests(&mut api);
    oversight(&mut api);
    upstream(&mut api);
    intents(&mut api);
    tools(&mut api);
    api
}

fn server(api: &mut Api) {
    api.add(
        "GET /about",
        "What this server is and offers. Needs no token",
        async |call: Call, Nothing {}| Ok(call.service.about()),
    );
    api.add("GET /me", "Whose the token is", async |call: Call, Nothing {}| {
        call.service.identify(&call.credential)
    });
    api.add("GET /cluster", "The nodes, and which colonies each writes", async |call: Call, Nothing {}| {
        call.service.cluster(&call.credential)
    });
    api.add("POST /signing-keys", "Rotate the signing key", async |call: Call, Nothing {}| {
        call.service.rotate_signing_key(&call.credential).await
    });
    api.add("POST /colonies", "Create a colony", async |call: Call, new| {
        call.service.create_colony(&call.credential, new).await
    });
    api.add("GET /colonies", "The colonies that the token opens", async |call: Call, Nothing {}| {
        call.service.colonies(&call.credential)
    });
    api.add("DELETE /colonies/{colony}", "Delete a colony, for good", async |call: Call, Nothing {}| {
        call.access()?.delete().await
    });
    api.add(
        "POST /signin-links",
        "A link that signs a browser in with this token",
        async |call: Call, Nothing {}| call.service.sign_in_link(&call.credential),
    );
    api.add("POST /accounts/invites", "Make an invite code", async |call: Call, new| {
        call.service.invite(&call.credential, new).await
    });
    let output = ("application/x-tar", true.into());
    let backup = Described {
        route: "GET /backup",
        summary: "All the server's data, with its keys",
        input: ().into(),
        output,
    };
    api.add_described(backup, async |call: Call, Nothing {}| {
        let backup = call.service.backup(&call.credential).await?;
        Ok(([("content-type", "application/x-tar")], crate::download::body(|out| backup.write_to(out)))
            .into_response())
    });
}

fn colony(api: &mut Api) {
    api.add("GET /colonies/{colony}", "How the colony stands", async |call: Call, Nothing {}| {
        call.access()?.status().await
    });
    api.add(
        "GET /colonies/{colony}/agents",
        "A page of agents, those at work first",
        async |call: Call, Skip { skip }| call.access()?.roster(skip, limits::INTENT_PAGE).await,
    );
    api.add("POST /colonies/{colony}/pause", "Stop landing", async |call: Call, Nothing {}| {
        call.access()?.set_paused(true).await
    });
    api.add("POST /colonies/{colony}/resume", "Land again", async |call: Call, Nothing {}| {
        call.access()?.set_paused(false).await
    });
    api.add("POST /colonies/{colony}/repack", "Drop garbage now", async |call: Call, Nothing {}| {
        call.access()?.repack().await
    });
    api.add("GET /colonies/{colony}/verify", "Check every landing", async |call: Call, Nothing {}| {
        call.access()?.verify().await
    });
    api.add("GET /colonies/{colony}/decide/policy", "The policy", async |call: Call, Nothing {}| {
        call.access()?.policy().await
    });
    api.add("POST /colonies/{colony}/decide/policy", "Change the policy", async |call: Call, change| {
        call.access()?.change_policy(change).await
    });
    api.add("GET /colonies/{colony}/review", "What waits for a person", async |call: Call, Nothing {}| {
        call.access()?.review_queue().await
    });
    api.add(
        "GET /colonies/{colony}/review/{id}",
        "A proposal and its diff",
        async |call: Call, Nothing {}| call.access()?.show(call.id()?).await,
    );
    api.add("POST /colonies/{colony}/review/{id}", "Decide a proposal", async |call: Call, decision| {
        call.access()?.decide(call.id()?, decision).await
    });

    let output = ("text/markdown", true.into());
    let skill = Described {
        route: "GET /colonies/{colony}/skill",
        summary: "A SKILL.md for agents. Needs no token",
        input: ().into(),
        output,
    };
    api.add_described(skill, async |call: Call, Nothing {}| {
        let setup = crate::connect::Setup::new(call.service.url(), Some(&call.colony().parse()?));
        Ok(([("content-type", "text/markdown; charset=utf-8")], setup.skill()).into_response())
    });
    let output = ("text/event-stream", api.schemas.subschema_for::<Activity>().to_value());
    let events = Described {
        route: "GET /colonies/{colony}/events",
        summary: "Follow what happens",
        input: ().into(),
        output,
    };
    api.add_described(events, async |call: Call, Nothing {}| {
        let events = call.access()?.watch().await?.map(|activity| Event::default().json_data(activity));
        Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
    });
}

fn credentials(api: &mut Api) {
    api.add("POST /colonies/{colony}/tokens", "Create a token", async |call: Call, new| {
        call.access()?.create_token(new).await
    });
    api.add("POST /colonies/{colony}/keys", "Add an SSH key", async |call: Call, new| {
        call.access()?.add_key(new).await
    });
    for (kind, name) in [(CredentialKind::Token, "tokens"), (CredentialKind::Key, "keys")] {
        let list = move |call: Call, Nothing {}| async move { call.access()?.credentials(kind).await };
        let revoke =
            move |call: Call, Nothing {}| async move { call.access()?.revoke(kind, call.id()?).await };
        api.add(&format!("GET /colonies/{{colony}}/{name}"), &format!("List the {name}"), list);
        api.add(
            &format!("DELETE /colonies/{{colony}}/{name}/{{id}}"),
            &format!("Revoke the {name} of a name"),
            revoke,
        );
    }
}

fn code(api: &mut Api) {
    api.add(
        "GET /colonies/{colony}/code",
        "How much of the code is understood",
        async |call: Call, Nothing {}| call.access()?.code().await,
    );
    api.add("GET /colonies/{colony}/rules", "The architecture rules", async |call: Call, Nothing {}| {
        call.access()?.rules().await
    });
    api.add("POST /colonies/{colony}/rules", "Add a rule", async |call: Call, draft| {
        call.access()?.add_rule(draft).await
    });
    api.add("DELETE /colonies/{colony}/rules/{id}", "Retract a rule", async |call: Call, Nothing {}| {
        call.access()?.retract_rule(call.id()?).await
    });
    api.add("POST /colonies/{colony}/recipes/rename", "Rename an identifier", async |call: Call, request| {
        call.access()?.rename(request).await
    });
}

fn tests(api: &mut Api) {
    api.add(
        "GET /colonies/{colony}/tests",
        "Trunk's tests, and the latest runs",
        async |call: Call, Nothing {}| call.access()?.tests().await,
    );
    api.add("POST /colonies/{colony}/tests", "Test trunk again", async |call: Call, rerun| {
        call.access()?.rerun(rerun).await
    });
    api.add("GET /colonies/{colony}/tests/{id}", "One run, and its log", async |call: Call, Nothing {}| {
        call.access()?.run(call.id()?).await
    });
    api.add(
        "POST /colonies/{colony}/checks",
        "Report a result from outside CI",
        async |call: Call, result| call.access()?.report_result(result).await,
    );
    api.add(
        "POST /colonies/{colony}/review/{id}/retest",
        "Test a waiting proposal again",
        async |call: Call, Nothing {}| call.access()?.retest(call.id()?).await,
    );
    api.add("POST /colonies/{colony}/proposals/{id}/revert", "Undo a landing", async |call: Call, why| {
        call.access()?.revert(call.id()?, why).await
    });
    api.add("POST /colonies/{colony}/recipes/module", "Run a recipe module", async |call: Call, request| {
        call.access()?.apply_module(request).await
    });
    api.add("GET /colonies/{colony}/modules", "The modules", async |call: Call, Nothing {}| {
        call.access()?.modules().await
    });
    api.add("DELETE /colonies/{colony}/modules/{id}", "Remove a module", async |call: Call, Nothing {}| {
        call.access()?.uninstall(call.parameter("id").into()).await
    });
    let usual = std::mem::replace(&mut api.body_limit, 2 * limits::MODULE_BYTES);
    api.add("POST /colonies/{colony}/modules", "Install a module", async |call: Call, new| {
        call.access()?.install(new).await
    });
    api.body_limit = usual;
}

fn oversight(api: &mut Api) {
    api.add("GET /colonies/{colony}/lessons", "The lessons", async |call: Call, Nothing {}| {
        call.access()?.lessons().await
    });
    api.add(
        "POST /colonies/{colony}/lessons/{id}/approve",
        "Show a lesson to agents",
        async |call: Call, Nothing {}| call.access()?.judge_lesson(call.id()?, true).await,
    );
    api.add(
        "POST /colonies/{colony}/lessons/{id}/reject",
        "Drop a lesson",
        async |call: Call, Nothing {}| call.access()?.judge_lesson(call.id()?, false).await,
    );
    api.add(
        "GET /colonies/{colony}/decides",
        "What confirms landings, and how well",
        async |call: Call, Nothing {}| call.access()?.decides().await,
    );
    api.add(
        "GET /colonies/{colony}/metrics",
        "Verdicts, and what models have cost",
        async |call: Call, Nothing {}| call.access()?.colony_metrics().await,
    );
    api.add(
        "GET /colonies/{colony}/intents/{id}/spend",
        "What models have cost for one intent",
        async |call: Call, Nothing {}| call.access()?.intent_spend(call.id()?).await,
    );
    api.add(
        "GET /colonies/{colony}/immune",
        "Autonomy, detectors and antibodies",
        async |call: Call, Nothing {}| call.access()?.immunity().await,
    );
    api.add(
        "POST /colonies/{colony}/vaccinate",
        "Send sealed bad changes through review",
        async |call: Call, Nothing {}| call.access()?.vaccinate().await,
    );
}

fn upstream(api: &mut Api) {
    api.add(
        "GET /colonies/{colony}/upstream",
        "How trunk and its upstream stand",
        async |call: Call, Nothing {}| call.access()?.upstream().await,
    );
    api.add("POST /colonies/{colony}/upstream", "Set or change the upstream", async |call: Call, change| {
        call.access()?.change_upstream(change).await
    });
    api.add("DELETE /colonies/{colony}/upstream", "Stop syncing", async |call: Call, Nothing {}| {
        call.access()?.remove_upstream().await
    });
    api.add(
        "POST /colonies/{colony}/upstream/sync",
        "Make one round each way",
        async |call: Call, Nothing {}| call.access()?.sync_upstream().await,
    );
}

fn intents(api: &mut Api) {
    api.add("GET /colonies/{colony}/intents", "A page of intents", async |call: Call, query| {
        call.access()?.intents(query).await
    });
    api.add("GET /colonies/{colony}/intents/{id}", "One intent", async |call: Call, Nothing {}| {
        call.access()?.intent(call.id()?).await
    });
    api.add("POST /colonies/{colony}/intents/{id}/amend", "Amend an intent", async |call: Call, change| {
        call.access()?.amend(call.id()?, change).await
    });
    api.add(
        "POST /colonies/{colony}/intents/{id}/withdraw",
        "Withdraw an intent",
        async |call: Call, why| call.access()?.withdraw(call.id()?, why).await,
    );
    api.add(
        "POST /colonies/{colony}/intents/{id}/dismiss",
        "Dismiss an intent's report",
        async |call: Call, Nothing {}| call.access()?.dismiss(call.id()?).await,
    );
    api.body_limit = limits::INTENTS_REQUEST_BYTES;
    api.add("POST /colonies/{colony}/intents", "Add intents", async |call: Call, new| {
        call.access()?.add_intents(new).await
    });
}

/// Each MCP tool, with the same arguments and the same reply.
fn tools(api: &mut Api) {
    api.body_limit = limits::TOOL_REQUEST_BYTES;
    for tool in TOOLS.iter().chain(&*LAUNCHER_TOOLS) {
        let (route, output) = (
            format!("POST /colonies/{{colony}}/{}", tool.name),
            (tool.output_schema)(&mut api.schemas).to_value(),
        );
        let described = Described {
            route: &route,
            summary: &tool.description,
            input: tool.input_schema.clone().into(),
            output: ("application/json", output),
        };
        api.add_described(described, move |call: Call, arguments| async move {
            Ok(Json(call.service.call_tool(&call.credential, Some(call.colony()), tool, arguments).await?)
                .into_response())
        });
    }
}
