//! The Agent2Agent door, at `/a2a/<colony>`. A task is an intent, and its artifact is the landed commit.

use std::sync::Arc;

use a2a::*;
use a2a_server::{RequestHandler, ServiceParams};
use async_trait::async_trait;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use colony::{ColonyName, Draft, IntentId, IntentStatus, Problem, ProblemKind, text};
use futures_util::stream::{BoxStream, StreamExt};
use githost::wire::http::bearer;
use serde_json::json;
use service::ops::{IntentQuery, IntentView, NewIntents, Withdrawal};
use service::{Access, Service};
use tower::ServiceExt;

use crate::http::{check_hosts, refusal};

struct Tasks {
    access: Access,
    colony: String,
}

pub fn routes(service: Service) -> Router {
    let serve = async |State(service), Path(colony), request| {
        answer(service, colony, request).await.unwrap_or_else(refusal)
    };
    Router::new()
        .route("/a2a/{colony}", post(serve))
        .route("/a2a/{colony}/.well-known/agent-card.json", get(card))
        .with_state(service)
}

async fn answer(service: Service, colony: String, mut request: Request) -> Result<Response, Problem> {
    check_hosts(service.settings(), request.headers())?;
    let access = service.enter(&colony, &bearer(request.headers()))?;
    *request.uri_mut() =
        format!("/?{}", request.uri().query().unwrap_or_default()).parse().unwrap_or_default();
    Ok(a2a_server::jsonrpc::jsonrpc_router(Arc::new(Tasks { access, colony }))
        .oneshot(request)
        .await
        .into_response())
}

/// It is the same for any name, so it tells a stranger nothing.
async fn card(State(service): State<Service>, Path(colony): Path<String>) -> Result<Response, Response> {
    let colony: ColonyName = colony.parse().map_err(refusal)?;
    let card = json!({
        "name": format!("FireTrident colony {colony}"),
        "description": "Coding agents do the work that is asked for here, and land it on the repository's trunk.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [{ "url": format!("{}/a2a/{colony}", service.url()), "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        "capabilities": { "streaming": true, "pushNotifications": false },
        "securitySchemes": { "token": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "token": { "list": [] } } }],
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["application/json"],
        "skills": [{
            "id": "change",
            "name": "Change the code",
            "description": "Send text, whose first line is the title, or an object with title, why, footprint, acceptance, priority, after and contest.",
            "tags": ["code", "git"],
        }],
    });
    Ok(Json(card).into_response())
}

impl Tasks {
    async fn declare(&self, message: Message) -> Result<IntentId, A2AError> {
        if message.task_id.is_some() {
            return Err(A2AError::unsupported_operation(
                "a task takes no further message; cancel it, and send a new one",
            ));
        }
        let (mut words, mut fields) = (String::new(), serde_json::Map::new());
        for part in message.parts {
            match part.content {
                PartContent::Text(text) => words += &format!("{text}\n"),
                PartContent::Data(serde_json::Value::Object(data)) => fields.extend(data),
                _ => return Err(A2AError::content_type_not_supported()),
            }
        }
        let words = words.trim();
        let (title, why) = match words.split_once('\n').unwrap_or((words, "")) {
            _ if fields.contains_key("title") => ("", words),
            (long, _) if long.len() > config::limits::TITLE_BYTES => {
                (&long[..long.floor_char_boundary(config::limits::TITLE_BYTES / 2)], words)
            }
            lines => lines,
        };
        fields.entry("title").or_insert(title.into());
        fields.entry("why").or_insert(why.into());
        // The protocol carries every number as a fraction.
        for number in fields
            .values_mut()
            .filter(|value| value.as_f64().is_some_and(|it| it >= 0.0 && it.fract() == 0.0))
        {
            *number = json!(number.as_f64().map(|it| it as u64));
        }
        let draft: Draft = serde_json::from_value(fields.into())
            .map_err(|cause| A2AError::invalid_params(text::line(&cause.to_string())))?;
        let added = self
            .access
            .add_intents(NewIntents { intents: vec![draft], lines: Vec::new(), force: false })
            .await;
        Ok(added.map_err(error)?[0].id)
    }

    async fn find(&self, id: &str) -> Result<IntentView, A2AError> {
        match self.access.intent(id.parse().map_err(|_| A2AError::task_not_found(id))?).await {
            Err(problem) if problem.kind == ProblemKind::NotFound => Err(A2AError::task_not_found(id)),
            found => found.map_err(error),
        }
    }

    /// The task, then each change of it, until it is finished or needs a person.
    async fn follow(
        &self,
        id: IntentId,
    ) -> Result<BoxStream<'static, Result<StreamResponse, A2AError>>, A2AError> {
        let (colony, views) = (self.colony.clone(), self.access.follow_intent(id).await.map_err(error)?);
        let events = views.enumerate().flat_map(move |(number, view)| {
            let events = match view.map(|view| task(&colony, &view)) {
                Err(problem) => vec![Err(error(problem))],
                Ok(task) if number == 0 => vec![Ok(StreamResponse::Task(task))],
                Ok(task) => updates(task).map(Ok).collect(),
            };
            futures_util::stream::iter(events)
        });
        Ok(events.boxed())
    }
}

fn updates(Task { id, context_id, status, artifacts, .. }: Task) -> impl Iterator<Item = StreamResponse> {
    let last =
        TaskStatusUpdateEvent { task_id: id.clone(), context_id: context_id.clone(), status, metadata: None };
    let artifacts = artifacts.into_iter().flatten().map(move |artifact| {
        let (task_id, context_id) = (id.clone(), context_id.clone());
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id,
            context_id,
            artifact,
            append: None,
            last_chunk: Some(true),
            metadata: None,
        })
    });
    artifacts.chain([StreamResponse::StatusUpdate(last)])
}

fn task(colony: &str, view: &IntentView) -> Task {
    let state = match view.status {
        IntentStatus::Open | IntentStatus::Blocked => TaskState::Submitted,
        IntentStatus::Held | IntentStatus::Proposed | IntentStatus::Waiting | IntentStatus::Testing => {
            TaskState::Working
        }
        IntentStatus::Escalated => TaskState::InputRequired,
        IntentStatus::Done => TaskState::Completed,
        IntentStatus::Withdrawn => TaskState::Canceled,
    };
    let why = view.report.as_ref().map(|report| report.text.clone()).or(view.withdrawn_because.clone());
    let why = why.or((view.status == IntentStatus::Waiting).then(|| "Its change waits for a person.".into()));
    let landing = json!({ "commit": view.commit, "proposalId": view.proposal_id, "agent": view.by });
    let artifact = Artifact {
        artifact_id: "landing".into(),
        name: Some("landing".into()),
        description: None,
        parts: vec![Part::data(landing)],
        metadata: None,
        extensions: None,
    };
    let message =
        why.filter(|why| !why.is_empty()).map(|why| Message::new(Role::Agent, vec![Part::text(why)]));
    Task {
        id: view.intent.id.to_string(),
        context_id: colony.into(),
        status: TaskStatus { state, message, timestamp: None },
        artifacts: (view.status == IntentStatus::Done).then(|| vec![artifact]),
        history: None,
        metadata: Some([("intent".into(), json!(view))].into()),
    }
}

fn error(problem: Problem) -> A2AError {
    match problem.status() {
        400 | 404 | 409 | 413 => A2AError::invalid_params(problem.to_string()),
        401 | 403 => A2AError::invalid_request(problem.to_string()),
        _ => A2AError::internal(problem.to_string()),
    }
}

type Answer<T> = Result<T, A2AError>;
type Events = BoxStream<'static, Answer<StreamResponse>>;

#[async_trait]
impl RequestHandler for Tasks {
    async fn send_message(
        &self,
        _: &ServiceParams,
        request: SendMessageRequest,
    ) -> Answer<SendMessageResponse> {
        let id = self.declare(request.message).await?;
        if request.configuration.is_none_or(|it| it.return_immediately != Some(true)) {
            self.access.follow_intent(id).await.map_err(error)?.count().await;
        }
        Ok(SendMessageResponse::Task(task(&self.colony, &self.access.intent(id).await.map_err(error)?)))
    }

    async fn send_streaming_message(&self, _: &ServiceParams, request: SendMessageRequest) -> Answer<Events> {
        self.follow(self.declare(request.message).await?).await
    }

    async fn get_task(&self, _: &ServiceParams, request: GetTaskRequest) -> Answer<Task> {
        Ok(task(&self.colony, &self.find(&request.id).await?))
    }

    async fn list_tasks(&self, _: &ServiceParams, request: ListTasksRequest) -> Answer<ListTasksResponse> {
        if request.status_timestamp_after.is_some() {
            return Err(A2AError::unsupported_operation(
                "tasks cannot be listed by the time of their status",
            ));
        }
        let size = request.page_size.filter(|size| *size > 0).unwrap_or(50).min(100) as usize;
        let from = request
            .page_token
            .filter(|token| !token.is_empty())
            .map(|token| token.parse())
            .transpose()
            .map_err(error)?;
        let page = self.access.intents(IntentQuery { status: None, from }).await.map_err(error)?;
        let is_wanted = |task: &Task| {
            request
                .status
                .as_ref()
                .is_none_or(|state| *state == TaskState::Unspecified || *state == task.status.state)
                && request.context_id.as_ref().is_none_or(|id| id.is_empty() || *id == task.context_id)
        };
        let mut tasks: Vec<_> = page
            .intents
            .iter()
            .filter(|view| !view.intent.is_copy())
            .map(|view| task(&self.colony, view))
            .filter(is_wanted)
            .collect();
        let (total, next) =
            (tasks.len(), tasks.get(size).map(|task| task.id.clone()).or(page.next.map(|id| id.to_string())));
        tasks.truncate(size);
        tasks
            .iter_mut()
            .filter(|_| request.include_artifacts != Some(true))
            .for_each(|task| task.artifacts = None);
        Ok(ListTasksResponse {
            tasks,
            next_page_token: next.unwrap_or_default(),
            page_size: size as i32,
            total_size: total as i32,
        })
    }

    async fn cancel_task(&self, _: &ServiceParams, request: CancelTaskRequest) -> Answer<Task> {
        let withdrawal = Withdrawal { why: "its task was cancelled".into() };
        match self.access.withdraw(self.find(&request.id).await?.intent.id, withdrawal).await {
            Err(problem) if problem.kind == ProblemKind::Conflict => {
                Err(A2AError { message: problem.to_string(), ..A2AError::task_not_cancelable(&request.id) })
            }
            withdrawn => Ok(task(&self.colony, &withdrawn.map_err(error)?)),
        }
    }

    async fn subscribe_to_task(&self, _: &ServiceParams, request: SubscribeToTaskRequest) -> Answer<Events> {
        let view = self.find(&request.id).await?;
        if view.status >= IntentStatus::Done {
            return Err(A2AError::unsupported_operation("the task is finished; get it instead"));
        }
        self.follow(view.intent.id).await
    }

    async fn create_push_config(
        &self,
        _: &ServiceParams,
        _: TaskPushNotificationConfig,
    ) -> Answer<TaskPushNotificationConfig> {
        Err(A2AError::push_notification_not_supported())
    }

    async fn get_push_config(
        &self,
        _: &ServiceParams,
        _: GetTaskPushNotificationConfigRequest,
    ) -> Answer<TaskPushNotificationConfig> {
        Err(A2AError::push_notification_not_supported())
    }

    async fn list_push_configs(
        &self,
        _: &ServiceParams,
        _: ListTaskPushNotificationConfigsRequest,
    ) -> Answer<ListTaskPushNotificationConfigsResponse> {
        Err(A2AError::push_notification_not_supported())
    }

    async fn delete_push_config(
        &self,
        _: &ServiceParams,
        _: DeleteTaskPushNotificationConfigRequest,
    ) -> Answer<()> {
        Err(A2AError::push_notification_not_supported())
    }

    async fn get_extended_agent_card(
        &self,
        _: &ServiceParams,
        _: GetExtendedAgentCardRequest,
    ) -> Answer<AgentCard> {
        Err(A2AError::extended_card_not_configured())
    }
}
