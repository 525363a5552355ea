//! Discovery, list and watch requests, each under a deadline.

use std::pin::Pin;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use kube::Client;
use kube::api::{ApiResource, DynamicObject, ListParams, WatchParams};
use kube::core::{GroupVersionKind, Request, Resource, Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::cache::Object;
use super::error::one_line;
use super::object::{Metadata, RawObject};
use super::view::Codec;
use super::{Error, Key};

/// Pages are sized to about this many bytes, which is all the JSON that a list holds at once.
const PAGE_BYTES: usize = 1 << 20;
const FIRST_PAGE_OBJECTS: u32 = 100;
const MAX_PAGE_OBJECTS: usize = 500;
/// An aggregated API may ignore the page size.
const MAX_RESPONSE_BYTES: u64 = 256 << 20;
/// etcd's default limit for one object is 1.5 MiB.
const MAX_EVENT_BYTES: usize = 32 << 20;
/// How long a request is sent again after a 429 before that counts as a failure.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(10);

/// Why a request ended, in the classes that call for different next steps.
pub(super) enum Failure {
    /// The path is unknown, so discovery has to be asked again.
    NotFound,
    /// The server cannot go on from our resourceVersion, so only a list helps.
    Expired,
    Other(Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NotFound => Self::Request("the API server no longer knows the kind".into()),
            Failure::Expired => Self::Request("the API server no longer has the changes that were missed".into()),
            Failure::Other(error) => error,
        }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        match status.code {
            404 => Self::NotFound,
            410 => Self::Expired,
            401 | 403 => Self::Other(Error::Forbidden(one_line(&status.message))),
            code => failed(format_args!("the API server answered {code}: {}", status.message)),
        }
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            error => broken(error),
        }
    }
}

pub(super) fn failed(message: impl std::fmt::Display) -> Failure {
    Failure::Other(Error::Request(one_line(&message.to_string())))
}

fn broken(error: impl Into<anyhow::Error>) -> Failure {
    failed(format_args!("no usable answer from the API server: {}", error.into().root_cause()))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(broken)
}

/// The requests for one key.
pub(super) struct Server {
    pub client: Client,
    pub key: Key,
    pub deadline: Duration,
}

#[derive(Deserialize)]
struct Discovery {
    resources: Option<Vec<Discovered>>,
}

#[derive(Deserialize)]
struct Discovered {
    name: String,
    kind: String,
    namespaced: bool,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    /// Required, so that no other answer can pass for an empty list.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

impl Server {
    /// The best version of the kind that is served, if any is.
    pub async fn discover(&self) -> Result<Option<ApiResource>, Failure> {
        let kind = self.key.kind();
        for version in kind.versions() {
            let path = match kind.group() {
                "" => format!("/api/{version}"),
                group => format!("/apis/{group}/{version}"),
            };
            let body = match self.fetch(http::Request::get(path).body(Vec::new()).map_err(broken)?, Vec::new()).await {
                Err(Failure::NotFound) => continue,
                body => body?,
            };
            let mut resources = parse::<Discovery>(&body)?.resources.into_iter().flatten();
            if let Some(found) = resources.find(|found| found.kind == kind.name() && !found.name.contains('/')) {
                if self.key.namespace.is_some() && !found.namespaced {
                    return Err(Failure::Other(Error::InvalidKey(format!("{kind} is not namespaced"))));
                }
                let served = GroupVersionKind::gvk(kind.group(), version, kind.name());
                return Ok(Some(ApiResource::from_gvk_with_plural(&served, &found.name)));
            }
        }
        Ok(None)
    }

    /// Lists consistently, page by page, and returns the list's resourceVersion.
    pub async fn list(
        &self,
        resource: &ApiResource,
        each: &mut (dyn FnMut(RawObject<'_>) -> serde_json::Result<()> + Send),
    ) -> Result<String, Failure> {
        let (mut limit, mut token, mut body) = (FIRST_PAGE_OBJECTS, None, Vec::new());
        loop {
            body = self.page(resource, limit, token, body).await?;
            let Page { metadata, items } = parse(&body)?;
            let items = items.unwrap_or_default();
            for item in &items {
                each(RawObject::new(item.get(), resource)).map_err(broken)?;
                tokio::task::consume_budget().await;
            }
            if metadata.r#continue.is_empty() {
                return Ok(metadata.resource_version);
            }
            limit = (PAGE_BYTES / (body.len() / items.len().max(1))).clamp(1, MAX_PAGE_OBJECTS) as u32;
            token = Some(metadata.r#continue);
        }
    }

    /// The server's present resourceVersion.
    pub async fn newest_version(&self, resource: &ApiResource) -> Result<String, Failure> {
        let body = self.page(resource, 1, None, Vec::new()).await?;
        Ok(parse::<Page>(&body)?.metadata.resource_version)
    }

    /// Opens a watch that the server is asked to end after `timeout`.
    pub async fn watch(&self, resource: &ApiResource, version: &str, timeout: Duration) -> Result<Events, Failure> {
        let params = WatchParams {
            label_selector: self.key.labels.clone(),
            field_selector: self.key.fields.clone(),
            timeout: Some(timeout.as_secs().clamp(1, u32::MAX.into()) as u32),
            ..WatchParams::default()
        };
        let mut request = self.collection(resource).watch(&params, version).map_err(broken)?;
        // Since 1.37 a watch may be compressed event by event, which the client cannot read.
        request.headers_mut().insert(http::header::ACCEPT_ENCODING, http::HeaderValue::from_static("identity"));
        Ok(Events { body: self.in_time(self.open(request)).await?, line: Vec::new() })
    }

    async fn page(
        &self,
        resource: &ApiResource,
        limit: u32,
        token: Option<String>,
        buffer: Vec<u8>,
    ) -> Result<Vec<u8>, Failure> {
        let params = ListParams {
            label_selector: self.key.labels.clone(),
            field_selector: self.key.fields.clone(),
            limit: Some(limit),
            continue_token: token,
            ..ListParams::default()
        };
        self.fetch(self.collection(resource).list(&params).map_err(broken)?, buffer).await
    }

    fn collection(&self, resource: &ApiResource) -> Request {
        Request::new(DynamicObject::url_path(resource, self.key.namespace.as_deref()))
    }

    /// Reads the answer into `bytes`. The pages of a list share one vector, since fresh memory is slow to fill.
    async fn fetch(&self, request: http::Request<Vec<u8>>, mut bytes: Vec<u8>) -> Result<Vec<u8>, Failure> {
        self.in_time(async {
            bytes.clear();
            let body = self.open(request).await?;
            // Unlike `read_to_end`, this does not first fill the vector's spare room with zeros.
            if futures::io::copy_buf(body.take(MAX_RESPONSE_BYTES), &mut bytes).await.map_err(broken)?
                == MAX_RESPONSE_BYTES
            {
                return Err(failed(format_args!("one page is larger than {} MiB", MAX_RESPONSE_BYTES >> 20)));
            }
            Ok(bytes)
        })
        .await
    }

    /// Waits out a short 429. A healthy server gives one while it fills its cache of a kind, as after a new CRD.
    async fn open(&self, request: http::Request<Vec<u8>>) -> Result<Body, Failure> {
        let give_up = Instant::now() + THROTTLE_PATIENCE;
        loop {
            let error = match self.client.request_stream(request.clone()).await {
                Ok(body) => return Ok(Box::pin(body)),
                Err(error) => error,
            };
            match retry_after(&error) {
                Some(delay) if Instant::now() + delay < give_up => sleep(delay).await,
                _ => return Err(error.into()),
            }
        }
    }

    async fn in_time<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let late = |_| failed(format_args!("no answer from the API server in {:?}", self.deadline));
        tokio::time::timeout(self.deadline, request).await.map_err(late)?
    }
}

/// How long a 429 asks us to wait, plus up to a fifth so that the nodes do not all return at once.
fn retry_after(error: &kube::Error) -> Option<Duration> {
    let kube::Error::Api(status) = error else { return None };
    let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
    (status.code == 429 && seconds > 0)
        .then(|| Duration::from_secs(seconds.into()).mul_f64(1.0 + fastrand::f64() / 5.0))
}

type Body = Pin<Box<dyn AsyncBufRead + Send>>;

pub(super) enum Update {
    Applied(Object),
    Deleted(Box<str>),
    Bookmark,
}

/// An open watch.
pub(super) struct Events {
    body: Body,
    line: Vec<u8>,
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Events {
    /// The next update and its resourceVersion, or `None` at a clean end. Cancel-safe.
    pub async fn next(&mut self, resource: &ApiResource, codec: &Codec) -> Result<Option<(Update, String)>, Failure> {
        while !self.line.ends_with(b"\n") {
            let room = (MAX_EVENT_BYTES - self.line.len()) as u64;
            match (&mut self.body).take(room).read_until(b'\n', &mut self.line).await.map_err(broken)? {
                0 if self.line.is_empty() => return Ok(None),
                0 => return Err(failed(format_args!("an event is cut short, or over {} MiB", MAX_EVENT_BYTES >> 20))),
                _ => {}
            }
        }
        let line = std::mem::take(&mut self.line);
        let Line { r#type, object } = parse(&line)?;
        let json = object.get();
        if r#type == "ERROR" {
            return Err(parse::<Status>(json.as_bytes())?.into());
        }
        let raw = RawObject::new(json, resource);
        let header = raw.header().map_err(broken)?;
        let update = match r#type {
            "ADDED" | "MODIFIED" => Update::Applied(raw.decode(&header, codec)),
            "DELETED" => Update::Deleted(header.name()),
            _ => Update::Bookmark,
        };
        Ok(Some((update, header.metadata.resource_version)))
    }
}
