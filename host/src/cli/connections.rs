//! Keeps requests off pooled connections that may have died silently.
//!
//! A load balancer or NAT that forgets one connection has usually forgotten the others too. The pool cannot tell, so
//! each idle connection would cost one more request its whole deadline. When a caller gives up on an answer, later
//! requests therefore use a new pool. Requests and watches that are under way keep their connections.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use http::{Request, Response};
use hyper::body::{Bytes, Frame};
use kube::client::Body;
use kube::{Client, Config};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tower::BoxError;

use super::requests::count_requests;
use super::transport;

/// A request that is dropped sooner was cancelled, which says nothing of its connection.
const MIN_WAIT: Duration = Duration::from_secs(1);

/// A client that counts its requests, and replaces its pool after an answer has failed to come.
pub(super) fn client(config: Config) -> kube::Result<Client> {
    let namespace = config.default_namespace.clone();
    let first = Arc::new(OnceCell::from(transport::client(config.clone())?));
    let pools = Arc::new(Pools { config, current: Mutex::new(first) });
    let service = tower::service_fn(move |request| pools.clone().send(request));
    Ok(Client::new(count_requests(service), namespace))
}

/// kube gives no access to a client's pool, so each pool is a client. It is made when it is first needed.
type Pool = Arc<OnceCell<Client>>;

struct Pools {
    config: Config,
    current: Mutex<Pool>,
}

impl Pools {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<AwaitedBody>, BoxError> {
        let pool = self.current.lock().clone();
        let client = pool.get_or_try_init(|| self.new_client()).await?.clone();
        let awaited = Awaited { pools: self, pool, sent: Instant::now(), is_complete: false };
        Ok(client.send(request).await?.map(|body| AwaitedBody { body, awaited }))
    }

    async fn new_client(&self) -> Result<Client, BoxError> {
        let config = self.config.clone();
        // This reads files, and may run the kubeconfig's credential plugin.
        Ok(tokio::task::spawn_blocking(move || transport::client(config)).await??)
    }
}

/// Replaces its pool if it is dropped before the whole answer has come.
struct Awaited {
    pools: Arc<Pools>,
    pool: Pool,
    sent: Instant,
    is_complete: bool,
}

impl Drop for Awaited {
    fn drop(&mut self) {
        let mut current = self.pools.current.lock();
        if !self.is_complete && self.sent.elapsed() >= MIN_WAIT && Arc::ptr_eq(&current, &self.pool) {
            *current = Pool::default();
        }
    }
}

struct AwaitedBody {
    body: Body,
    awaited: Awaited,
}

impl hyper::body::Body for AwaitedBody {
    type Data = Bytes;
    type Error = kube::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<kube::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        self.awaited.is_complete |= frame.is_none();
        Poll::Ready(frame)
    }
}
