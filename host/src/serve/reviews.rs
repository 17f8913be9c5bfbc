//! The routes of the review port, with the status codes of Kubewarden's policy-server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http_body_util::BodyExt;
use podsane_engine::admission::{self, Disposition, Malformed, Route};
use podsane_engine::contract::Caller;
use podsane_objects::suggestion::unknown;
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::warn;

use super::bodies::BodyBudget;
use super::listener::MayBlock;
use super::logging::{self, Throttle};
use super::options::ServerLimits;
use super::server::{LoadedConfig, ServedPolicy, Server};

/// How long a review waits for its turn. With a policy's default limit, that fits the chart's 5 s.
const QUEUE_TIME: Duration = Duration::from_secs(2);

/// Bodies sent to no known policy get a small part of the memory. They are read so that the answer arrives.
const STRAY_PART: usize = 16;

struct ReviewHandler {
    server: Arc<Server>,
    limits: ServerLimits,
    /// It is the same for every request, because a port with client authorities accepts no other client.
    caller: Caller,
    running: Arc<Semaphore>,
    stray_bodies: Arc<BodyBudget>,
    log: Throttle,
}

struct Refusal(StatusCode, String);

pub fn routes(server: Arc<Server>, limits: ServerLimits, caller: Caller) -> Router {
    let handler = ReviewHandler {
        server,
        limits,
        caller,
        running: Arc::new(Semaphore::new(limits.max_reviews.into())),
        stray_bodies: Arc::new(BodyBudget::one_of(STRAY_PART)),
        log: Throttle::default(),
    };
    let post_to = |route| {
        post(
            move |State(handler): State<Arc<ReviewHandler>>,
                  Path(policy): Path<String>,
                  request: Request| async move {
                handler
                    .review(route, &policy, request)
                    .await
                    .unwrap_or_else(|refusal| handler.refuse(refusal))
            },
        )
    };
    Router::new()
        .route("/validate/{policy}", post_to(Route::Validate))
        .route("/audit/{policy}", post_to(Route::Audit))
        .with_state(Arc::new(handler))
}

impl ReviewHandler {
    async fn review(
        &self,
        route: Route,
        name: &str,
        request: Request,
    ) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let budget = self
            .server
            .config()
            .policies
            .get(name)
            .map(|served| served.bodies.clone());
        let (body, body_permit) = self
            .read(body, budget.as_ref().unwrap_or(&self.stray_bodies))
            .await?;
        let config = self.server.config();
        let Some(served) = config.policies.get(name).cloned() else {
            let known: Vec<_> = config.policies.keys().map(|name| &**name).collect();
            return Err(Refusal(
                StatusCode::NOT_FOUND,
                unknown("policy", &logging::shortened(name), &known),
            ));
        };
        if !head.headers.get(CONTENT_TYPE).is_some_and(is_json) {
            return Err(Refusal(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "the content type must be application/json".into(),
            ));
        }
        let permits = (
            body_permit,
            turn(&served.share).await?,
            turn(&self.running).await?,
        );
        let caller = self.caller;
        let answer = move || {
            let _permits = permits;
            answer(&config, &served, route, caller, &body)
        };
        if head.extensions.get::<MayBlock>().is_some() {
            return answer();
        }
        let answered = spawn_blocking(answer).await;
        answered.unwrap_or_else(|error| {
            Err(Refusal(
                StatusCode::INTERNAL_SERVER_ERROR,
                error.to_string(),
            ))
        })
    }

    async fn read(
        &self,
        mut body: Body,
        budget: &BodyBudget,
    ) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
        let limit = self.limits.max_review_size;
        let too_large = || {
            Refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the review is past the limit of {limit} (--max-review-size)"),
            )
        };
        let declared = body.size_hint().exact();
        let most = declared.unwrap_or(limit.as_u64());
        if most > limit.as_u64() {
            return Err(too_large());
        }
        let full = || {
            Refusal(
                StatusCode::SERVICE_UNAVAILABLE,
                "too many reviews are waiting".into(),
            )
        };
        let permit = budget.reserve(most, QUEUE_TIME).await.ok_or_else(full)?;
        // Each frame is copied as it comes, since a small frame can keep a much larger buffer alive.
        let collect = async {
            let mut bytes =
                Vec::with_capacity(declared.and_then(|size| size.try_into().ok()).unwrap_or(0));
            while let Some(frame) = body.frame().await {
                let frame =
                    frame.map_err(|error| Refusal(StatusCode::BAD_REQUEST, error.to_string()))?;
                let data = frame.into_data().unwrap_or_default();
                if (bytes.len() + data.len()) as u64 > most {
                    return Err(too_large());
                }
                bytes.extend_from_slice(&data);
            }
            Ok(bytes)
        };
        match timeout(self.limits.read_timeout, collect).await {
            Ok(bytes) => Ok((bytes?, permit)),
            Err(_) => Err(Refusal(
                StatusCode::REQUEST_TIMEOUT,
                "the body came too slowly (--read-timeout)".into(),
            )),
        }
    }

    fn refuse(&self, Refusal(status, message): Refusal) -> Response {
        self.server.metrics.count_refusal(status);
        self.log.pass(|| {
            warn!(
                status = status.as_u16(),
                reason = logging::shortened(&message),
                "request refused"
            )
        });
        error_page(status, &message)
    }
}

fn answer(
    config: &LoadedConfig,
    served: &ServedPolicy,
    route: Route,
    caller: Caller,
    body: &[u8],
) -> Result<Response, Refusal> {
    let started = Instant::now();
    let mut request =
        admission::Request::from_review(body).map_err(|malformed| match malformed {
            Malformed::NotJson(_) => Refusal(StatusCode::BAD_REQUEST, malformed.to_string()),
            Malformed::NotAReview(_) => {
                Refusal(StatusCode::UNPROCESSABLE_ENTITY, malformed.to_string())
            }
        })?;
    request.caller = caller;
    let ruling = admission::answer(
        &served.policy,
        &request,
        route,
        config.run(),
        config.lookups(),
    );
    served.metrics.record(route, &ruling, started.elapsed());
    if !matches!(ruling.disposition, Disposition::Allowed)
        || !ruling.findings.is_empty()
        || ruling.unchecked.is_some()
    {
        served
            .metrics
            .count_findings(&served.policy, &ruling.findings);
        served
            .log
            .pass(|| logging::review(&served.policy.name, route, &request, &ruling));
    }
    let policy = &served.policy.name;
    Ok(match (&ruling.response, &ruling.disposition) {
        (Some(response), _) => json(StatusCode::OK, response),
        // The cause may name objects that the requester may not see, so only the log has it.
        (None, Disposition::Unreadable(_)) => error_page(
            StatusCode::UNPROCESSABLE_ENTITY,
            &format!("policy `{policy}` cannot read the request"),
        ),
        (None, _) => error_page(
            StatusCode::INTERNAL_SERVER_ERROR,
            &format!("policy `{policy}` failed"),
        ),
    })
}

async fn turn(permits: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Refusal> {
    let permit = timeout(QUEUE_TIME, permits.clone().acquire_owned())
        .await
        .ok()
        .and_then(Result::ok);
    permit.ok_or_else(|| {
        Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            "too many reviews are running (--max-reviews)".into(),
        )
    })
}

fn is_json(content_type: &HeaderValue) -> bool {
    let essence = content_type
        .to_str()
        .ok()
        .and_then(|text| text.split(';').next());
    essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("application/json"))
}

fn error_page(status: StatusCode, message: &str) -> Response {
    json(
        status,
        &serde_json::json!({"message": message, "status": status.as_u16()}),
    )
}

fn json(status: StatusCode, value: &impl Serialize) -> Response {
    match serde_json::to_vec(value) {
        Ok(body) => (
            status,
            [(CONTENT_TYPE, HeaderValue::from_static("application/json"))],
            body,
        )
            .into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
