//! From an HTTP request to a job for the session, and from its reply to a response.

use std::borrow::Cow;
use std::sync::mpsc;
use std::time::Instant;

use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, StatusCode};
use regretta_data::strict_json;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use super::access::Access;
use super::connections::Deadline;
use super::queue::{Batch, Job, Reply, Wanted};
use crate::Code;
use crate::serve::protocol;

const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_BATCH: usize = 100_000;
/// What all bodies may hold together, beyond the first [`FREE_BYTES`] of each.
const SHARED_BYTES: usize = 256 << 20;
const FREE_BYTES: usize = 64 << 10;
/// A report is styles and inline pictures. Were a user's text ever to become a script, it would not run.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; frame-ancestors 'none'";

type Response = hyper::Response<Full<Bytes>>;
/// A refusal's status, its code and its words.
type Refusal = (StatusCode, &'static str, Cow<'static, str>);

fn with(mut response: Response, name: HeaderName, value: &'static str) -> Response {
    response.headers_mut().append(name, HeaderValue::from_static(value));
    response
}

fn response(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    let response = with(with(response, header::CONTENT_TYPE, kind), header::CACHE_CONTROL, "no-store");
    with(response, header::X_CONTENT_TYPE_OPTIONS, "nosniff")
}

fn bad_request(problem: impl std::fmt::Display) -> Refusal {
    (StatusCode::BAD_REQUEST, Code::BadRequest.name(), problem.to_string().into())
}

fn too_large(what: String) -> Refusal {
    (StatusCode::PAYLOAD_TOO_LARGE, "too_large", format!("{what}; send smaller batches").into())
}

fn unavailable(why: &'static str) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, "unavailable", why.into())
}

/// Finds the requests in a body: one, or an array of them.
fn batch(body: Vec<u8>) -> Result<Batch, Refusal> {
    let text =
        String::from_utf8(body).map_err(|error| bad_request(format!("the body is not UTF-8: {error}")))?;
    if !text.trim_ascii_start().starts_with('[') {
        let end = text.trim_ascii_end().len();
        let whole = end - text.trim_ascii().len()..end;
        return Ok(Batch::new(text, vec![whole], false));
    }
    let text = strict_json(&text).into_owned();
    let requests: Vec<&RawValue> = serde_json::from_str(&text)
        .map_err(|error| bad_request(format!("this is not an array of requests: {error}")))?;
    if requests.len() > MAX_BATCH {
        return Err(too_large(format!("an array holds at most {MAX_BATCH} requests")));
    }
    let places = requests.into_iter().map(|request| protocol::place(request, &text)).collect();
    Ok(Batch::new(text, places, true))
}

pub(super) struct Routes {
    access: Access,
    jobs: mpsc::Sender<Job>,
    room: Semaphore,
}

impl Routes {
    pub(super) fn new(access: Access, jobs: mpsc::Sender<Job>) -> Self {
        Self { access, jobs, room: Semaphore::new(SHARED_BYTES) }
    }

    /// A body, and the room that it takes. Only bytes that have come take any.
    async fn read(&self, mut body: Incoming) -> Result<(Vec<u8>, SemaphorePermit<'_>), Refusal> {
        let take = |count: usize| {
            let busy = |_| unavailable("too many large requests are under way; try again");
            self.room.try_acquire_many(count as u32).map_err(busy)
        };
        let (mut bytes, mut room) = (Vec::new(), take(0)?);
        while body.size_hint().lower().saturating_add(bytes.len() as u64) <= MAX_BODY_BYTES as u64 {
            let Some(frame) = body.frame().await else { return Ok((bytes, room)) };
            let frame = frame.map_err(|error| bad_request(format!("the body is not whole: {error}")))?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            room.merge(take(bytes.len().saturating_sub(FREE_BYTES + room.num_permits()))?);
        }
        Err(too_large(format!("a body holds at most {} MiB", MAX_BODY_BYTES >> 20)))
    }

    async fn route(&self, request: Request<Incoming>, deadline: &Deadline) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        if let Some(why) = self.access.foreign(&head.headers) {
            return Err((StatusCode::FORBIDDEN, "forbidden", why.into()));
        } else if head.uri.path() != "/healthz" && !self.access.admits(&head.method, &head.headers) {
            let why = "send the service's token as `Authorization: Bearer TOKEN`";
            return Err((StatusCode::UNAUTHORIZED, "unauthorized", why.into()));
        }
        let reads = matches!(head.method, Method::GET | Method::HEAD);
        let (wanted, _room) = match head.uri.path() {
            "/v1/requests" if head.method == Method::POST => {
                let (bytes, room) = self.read(body).await?;
                (Wanted::Answers(batch(bytes)?), Some(room))
            }
            "/v1/report" if reads => (Wanted::Report, None),
            "/" if reads => (Wanted::Page, None),
            "/metrics" if reads => (Wanted::Metrics, None),
            "/healthz" if reads => return Ok(response(StatusCode::OK, "text/plain", "ok\n")),
            "/v1/requests" | "/v1/report" | "/" | "/metrics" | "/healthz" => {
                let why = "POST to /v1/requests, and GET the other paths";
                return Err((StatusCode::METHOD_NOT_ALLOWED, "wrong_method", why.into()));
            }
            _ => {
                let why = "the paths are /v1/requests, /v1/report, /, /metrics and /healthz";
                return Err((StatusCode::NOT_FOUND, "not_found", why.into()));
            }
        };
        deadline.lift();
        let (reply, replied) = oneshot::channel();
        let _ = self.jobs.send(Job { wanted, reply, since: Instant::now() });
        let stopping = || unavailable("the service is stopping; send this again once it is back");
        Ok(match replied.await.map_err(|_| stopping())? {
            Reply::Json(refusal, json) => {
                let status = match refusal {
                    None => StatusCode::OK,
                    Some(Code::BadRequest | Code::BadInput) => StatusCode::BAD_REQUEST,
                    Some(_) => StatusCode::CONFLICT,
                };
                response(status, "application/json", json)
            }
            Reply::Metrics(text) => {
                response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text)
            }
            Reply::Page(page) => {
                let html =
                    tokio::task::spawn_blocking(move || page.to_string()).await.map_err(|_| stopping())?;
                let page = response(StatusCode::OK, "text/html; charset=utf-8", html);
                with(
                    with(page, header::CONTENT_SECURITY_POLICY, POLICY),
                    HeaderName::from_static("refresh"),
                    "30",
                )
            }
        })
    }

    pub(super) async fn respond(&self, request: Request<Incoming>, deadline: &Deadline) -> Response {
        let (is_page, takes_posts) = (request.uri().path() == "/", request.uri().path() == "/v1/requests");
        self.route(request, deadline).await.unwrap_or_else(|(status, code, why)| {
            let json = serde_json::json!({"error": why, "code": code}).to_string();
            // Its body may be unread, and a client that is refused should not keep a place.
            let refusal = with(response(status, "application/json", json), header::CONNECTION, "close");
            match status {
                StatusCode::UNAUTHORIZED if is_page => {
                    with(refusal, header::WWW_AUTHENTICATE, r#"Basic realm="regretta""#)
                }
                StatusCode::UNAUTHORIZED => with(refusal, header::WWW_AUTHENTICATE, "Bearer"),
                StatusCode::METHOD_NOT_ALLOWED => {
                    with(refusal, header::ALLOW, if takes_posts { "POST" } else { "GET, HEAD" })
                }
                _ => refusal,
            }
        })
    }
}
