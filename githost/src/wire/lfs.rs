//! Git LFS: the batch API and basic transfers, under `/git/<name>.git/info/lfs`.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use config::limits;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{credential, text};
use super::visibility::hidden;
use super::{Credential, Denied, Direction, Hooks, Session, offload, repository_name};
use crate::store::{Oid, Pointer};
use crate::{Error, Result};

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";

pub(super) fn routes<H: Hooks>() -> Router<H> {
    let no_locks = async || {
        Refusal(StatusCode::NOT_IMPLEMENTED, "files are not locked here: landing checks them".into())
    };
    Router::new()
        .route("/objects/batch", post(batch::<H>))
        .route("/objects/{oid}", get(download::<H>).put(upload::<H>))
        .route("/locks", get(no_locks).post(no_locks))
        .route("/locks/verify", post(no_locks))
}

/// What `git-lfs-authenticate <path> <operation>` prints over SSH.
pub(super) async fn authenticate(
    hooks: &impl Hooks,
    credential: Credential,
    arguments: &str,
) -> Result<String, String> {
    let (path, operation) = arguments.split_once(' ').unwrap_or_default();
    let direction =
        direction(operation.split(' ').next().unwrap_or_default()).map_err(|refusal| refusal.1)?;
    let name = repository_name(path);
    let token = match hooks.relay(name, &credential).filter(|_| direction == Direction::Push) {
        Some(relay) => relay.token,
        None => hooks
            .open(name, credential, direction)
            .await
            .map_err(|denied| denied.message().to_owned())?
            .lfs_token(),
    };
    let header = json!({ "Authorization": format!("Bearer {token}") });
    let href = format!("{}/git/{name}.git/info/lfs", hooks.url());
    Ok(json!({ "href": href, "header": header, "expires_in": limits::LFS_TOKEN.as_secs() }).to_string())
}

#[derive(Deserialize)]
struct Batch {
    operation: String,
    objects: Vec<Pointer>,
}

async fn batch<H: Hooks>(
    State(hooks): State<H>,
    Path(repository): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let name = repository_name(&repository);
    let mut session = hooks.open(name, credential(&headers), Direction::Fetch).await?;
    let too_large = || {
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("a batch names at most {} objects", limits::LFS_BATCH))
    };
    let body = to_bytes(body, limits::API_REQUEST_BYTES).await.map_err(|_| too_large())?;
    let Batch { operation, objects } =
        serde_json::from_slice(&body).map_err(|cause| Error::invalid(cause.to_string()))?;
    if objects.len() > limits::LFS_BATCH {
        return Err(too_large());
    }
    let direction = direction(&operation)?;
    if direction == Direction::Push {
        session = hooks.open(name, credential(&headers), direction).await?;
    }

    // The client has reached this host, which may not be how the server knows itself.
    let root = match text(&headers, "host") {
        host if host.is_empty() || hooks.has_public_url() => hooks.url().to_owned(),
        host => format!("http://{host}"),
    };
    let (root, authorization) =
        (format!("{root}/git/{name}.git/info/lfs/objects"), text(&headers, "authorization").to_owned());
    let answer = move || {
        let answer = |(pointer, is_visible): (&Pointer, bool)| {
            let is_here = is_visible && session.repository().large_files().has(*pointer)?;
            let mut answer = json!({ "oid": pointer.oid, "size": pointer.size, "authenticated": true });
            match direction {
                Direction::Push if is_here => {}
                Direction::Push if let Err(refusal) = check_size(&session, pointer.size) => {
                    answer["error"] = json!({ "code": 422, "message": refusal.1 });
                }
                Direction::Fetch if !is_here => answer["error"] = json!({ "code": 404, "message": NOT_HERE }),
                _ => {
                    answer["actions"][&operation] = json!({ "href": format!("{root}/{}", pointer.oid), "header": { "Authorization": authorization } })
                }
            }
            Ok(answer)
        };
        objects.iter().zip(visible(&session, &objects)?).map(answer).collect::<Result<Vec<_>>>()
    };
    Ok(reply(StatusCode::OK, &json!({ "transfer": "basic", "objects": offload(answer).await? })))
}

const NOT_HERE: &str = "no file that you can see points at this object, or it was never uploaded";

async fn download<H: Hooks>(
    State(hooks): State<H>,
    Path((repository, oid)): Path<(String, Oid)>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let session = hooks.open(repository_name(&repository), credential(&headers), Direction::Fetch).await?;
    let open = move || {
        let files = session.repository().large_files();
        let Some(pointer) = files.size_of(oid)?.map(|size| Pointer { oid, size }) else { return Ok(None) };
        visible(&session, &[pointer])?[0]
            .then(|| Ok::<_, Error>((pointer.size, files.read(pointer, 0)?)))
            .transpose()
    };
    let (size, pieces) =
        offload(open).await?.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, NOT_HERE.into()))?;
    let pieces =
        stream::unfold(pieces, |mut pieces| offload(move || pieces.next().map(|piece| (piece, pieces))));
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}

async fn upload<H: Hooks>(
    State(hooks): State<H>,
    Path((repository, oid)): Path<(String, Oid)>,
    headers: HeaderMap,
    body: Body,
) -> Result<(), Refusal> {
    let session =
        Arc::new(hooks.open(repository_name(&repository), credential(&headers), Direction::Push).await?);
    check_size(&*session, text(&headers, "content-length").parse().unwrap_or(0))?;
    let files = session.repository().large_files().clone();
    let (mut upload, mut body) = (files.start_upload()?, body.into_data_stream());
    while let Some(bytes) = body.next().await {
        let bytes = bytes.map_err(|_| Error::Disconnected)?;
        check_size(&*session, upload.size() + bytes.len() as u64)?;
        upload = offload(move || upload.append(&bytes).map(|()| upload)).await?;
    }
    Ok(offload(move || files.finish_upload(upload, oid)).await?)
}

fn visible(session: &impl Session, pointers: &[Pointer]) -> Result<Vec<bool>> {
    let blobs = pointers.iter().map(|pointer| pointer.blobs()).collect::<Result<Vec<_>>>()?;
    let unseen = (!session.sees_all_refs())
        .then(|| hidden(session, blobs.iter().flatten().copied(), &[]))
        .transpose()?
        .unwrap_or_default();
    Ok(blobs.iter().map(|spellings| spellings.iter().any(|blob| !unseen.contains(blob))).collect())
}

fn check_size(session: &impl Session, size: u64) -> Result<(), Refusal> {
    let limit = session.push_rules().0.max_lfs_bytes;
    let message = || format!("a large file holds at most {limit} bytes (limits.max_lfs_bytes)");
    if size > limit { Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, message())) } else { Ok(()) }
}

fn direction(operation: &str) -> Result<Direction, Refusal> {
    match operation {
        "download" => Ok(Direction::Fetch),
        "upload" => Ok(Direction::Push),
        _ => Err(Error::invalid("the operation is download or upload").into()),
    }
}

fn reply(status: StatusCode, body: &Value) -> Response {
    (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], body.to_string()).into_response()
}

struct Refusal(StatusCode, String);

impl From<Denied> for Refusal {
    fn from(denied: Denied) -> Self {
        Self(denied.status(), denied.message().to_owned())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid(_) | Error::Disconnected => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Disk { .. } | Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.report())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge = (self.0 == StatusCode::UNAUTHORIZED)
            .then_some([("lfs-authenticate", "Basic realm=\"FireTrident\"")]);
        (challenge, reply(self.0, &json!({ "message": self.1 }))).into_response()
    }
}
