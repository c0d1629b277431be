//! Builds the router and its OpenAPI description together, from the types of the handlers.

use axum::extract::{Request, State};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use axum::{Json, Router};
use colony::{ErrorBody, Problem};
use config::limits;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use service::Service;

use crate::call::{Call, refusal};

pub struct Api {
    router: Router<Service>,
    paths: Value,
    pub schemas: SchemaGenerator,
    /// The most bytes that the bodies of routes added from now on may hold.
    pub body_limit: usize,
}

/// The input of a route that takes none.
#[derive(serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(serde::Deserialize, JsonSchema)]
pub struct Skip {
    /// How many the pages before have had.
    #[serde(default)]
    pub skip: usize,
}

/// What the description says of one route.
pub struct Described<'a> {
    /// Such as `POST /colonies/{colony}/pause`.
    pub route: &'a str,
    pub summary: &'a str,
    pub input: Value,
    /// A media type and a schema.
    pub output: (&'a str, Value),
}

impl Api {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            router: Router::new(),
            paths: json!({}),
            schemas: settings.into_generator(),
            body_limit: limits::API_REQUEST_BYTES,
        }
    }

    /// Adds a route that takes and answers JSON.
    pub fn add<I, O, F>(
        &mut self,
        route: &str,
        summary: &str,
        handler: impl Fn(Call, I) -> F + Clone + Send + Sync + 'static,
    ) where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema,
        F: Future<Output = Result<O, Problem>> + Send,
    {
        let (input, output) =
            (I::json_schema(&mut self.schemas).to_value(), self.schemas.subschema_for::<O>().to_value());
        let described = Described { route, summary, input, output: ("application/json", output) };
        self.add_described(described, move |call, input| {
            let answer = handler(call, input);
            async { answer.await.map(|output| Json(output).into_response()) }
        });
    }

    pub fn add_described<I, F>(
        &mut self,
        described: Described<'_>,
        handler: impl Fn(Call, I) -> F + Clone + Send + Sync + 'static,
    ) where
        I: DeserializeOwned + Send + 'static,
        F: Future<Output = Result<Response, Problem>> + Send,
    {
        let (method, path) = described.route.split_once(' ').expect("a route is a method and a path");
        let (method, limit) =
            (method.parse::<Method>().expect("a route starts with a method"), self.body_limit);
        self.paths[format!("/api{path}")][method.as_str().to_lowercase()] =
            self.operation(&method, path, described);
        let serve = move |State(service), request: Request| async move {
            let answer = async {
                Call::read(service, request, limit).await.map(|(call, input)| handler(call, input))?.await
            };
            answer.await.unwrap_or_else(refusal)
        };
        let filter = MethodFilter::try_from(method).expect("a route starts with a usual method");
        self.router = std::mem::take(&mut self.router).route(path, on(filter, serve));
    }

    pub fn into_router(mut self) -> Router<Service> {
        let description = json!({
            "openapi": "3.1.0",
            "info": { "title": "FireTrident", "version": env!("CARGO_PKG_VERSION") },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
                "schemas": self.schemas.take_definitions(true),
            },
        });
        let missing =
            async || refusal(Problem::not_found("there is no such route").then("see /api/openapi.json"));
        let description =
            ([("content-type", "application/json")], axum::body::Bytes::from(description.to_string()));
        self.router
            .route("/openapi.json", get(async || description))
            .fallback(missing)
            .method_not_allowed_fallback(missing)
    }

    fn operation(
        &mut self,
        method: &Method,
        path: &str,
        Described { summary, input, output, .. }: Described<'_>,
    ) -> Value {
        let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<_> = in_path.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })).collect();
        let fields = input["properties"].as_object().cloned().unwrap_or_default();
        let mut operation = json!({
            "summary": summary,
            "responses": {
                "200": { "description": "Done", "content": { output.0: { "schema": output.1 } } },
                "default": { "description": "Refused", "content": { "application/json": { "schema": self.schemas.subschema_for::<ErrorBody>() } } },
            },
        });
        if method == Method::GET {
            parameters.extend(
                fields
                    .into_iter()
                    .map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })),
            );
        } else if !fields.is_empty() {
            operation["requestBody"] = json!({ "content": { "application/json": { "schema": input } } });
        }
        operation["parameters"] = parameters.into();
        operation
    }
}
