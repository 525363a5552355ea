//! Records which registrar asks for which watch, and runs one task for each watch.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::ApiResource;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, RwLock, watch};
use tokio_util::task::AbortOnDropHandle;

use super::cache::{Cache, Object};
use super::driver::{Driver, Watch};
use super::error::one_line;
use super::registrar::Registration;
use super::server::Server;
use super::view::{AnyView, Codec, downcast};
use super::{Error, Health, Key, KindSet, Registrar, View};

/// The deadlines and delays of a [`Manager`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How long discovery, one page of a list, or opening a watch may take. 60 s by default.
    pub request_deadline: Duration,
    /// How long one watch request lasts at most. A watch that has gone silent is stale within this time plus 8 s.
    /// 35 s by default.
    pub watch_timeout: Duration,
    /// The delay after a first failure. Each further one doubles it. 500 ms by default.
    pub first_retry: Duration,
    /// The longest delay after a failure. 30 s by default.
    pub max_retry: Duration,
    /// The longest delay between two looks for a kind that is not served. 5 min by default.
    pub max_wait_for_kind: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            request_deadline: Duration::from_secs(60),
            watch_timeout: Duration::from_secs(35),
            first_retry: Duration::from_millis(500),
            max_retry: Duration::from_secs(30),
            max_wait_for_kind: Duration::from_secs(300),
        }
    }
}

/// Shares watches between [`Registrar`]s. Clones are handles to the same manager.
#[derive(Clone)]
pub struct Manager(Arc<Shared>);

struct Shared {
    client: Client,
    options: Options,
    runtime: Handle,
    server_changed: Arc<Notify>,
    tables: Mutex<Tables>,
}

#[derive(Default)]
struct Tables {
    registrars: BTreeMap<String, Arc<Registration>>,
    watches: BTreeMap<(Key, TypeId), Running>,
    last_id: u64,
}

struct Running {
    watch: Arc<Watch>,
    registrars: BTreeSet<u64>,
    _driver: AbortOnDropHandle<()>,
}

impl Manager {
    /// A manager with the default [`Options`]. It must be made inside a Tokio runtime, on which its watches run.
    pub fn new(client: Client) -> Self {
        Self::with_options(client, Options::default())
    }

    /// As [`Manager::new`], with other deadlines and delays.
    pub fn with_options(client: Client, options: Options) -> Self {
        let (runtime, server_changed, tables) = (Handle::current(), Arc::default(), Mutex::default());
        Self(Arc::new(Shared { client, options, runtime, server_changed, tables }))
    }

    /// The client that the watches use.
    pub fn client(&self) -> Client {
        self.0.client.clone()
    }

    /// Makes a registrar. Its name is taken until it is dropped or removed.
    pub fn registrar(&self, name: impl Into<String>) -> Result<Registrar, Error> {
        let (name, mut tables) = (name.into(), self.0.tables.lock());
        if tables.registrars.contains_key(&name) {
            return Err(Error::DuplicateRegistrar(name));
        }
        Ok(self.enrol(&mut tables, name))
    }

    /// Makes a registrar for a part that may run more than once, by adding a number to a name that is taken.
    #[doc(hidden)]
    pub fn numbered_registrar(&self, stem: &str) -> Registrar {
        let mut tables = self.0.tables.lock();
        let (mut name, mut number) = (stem.to_owned(), 1);
        while tables.registrars.contains_key(&name) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        self.enrol(&mut tables, name)
    }

    fn enrol(&self, tables: &mut Tables, name: String) -> Registrar {
        tables.last_id += 1;
        let registration = Arc::new(Registration { id: tables.last_id, name: name.clone(), busy: RwLock::new(()) });
        tables.registrars.insert(name, registration.clone());
        Registrar { manager: self.clone(), registration }
    }

    /// Drops a registrar's watches and frees its name, once its [`Registrar::if_watching`] calls have ended.
    /// Its handle is refused from then on. An unknown name is ignored.
    pub async fn remove_registrar(&self, name: &str) {
        let registration = self.0.tables.lock().registrars.get(name).cloned();
        if let Some(registration) = registration {
            let _idle = registration.busy.write().await;
            self.expel(&registration);
        }
    }

    /// The kinds that any registrar asks for, whether or not they are served.
    pub fn managed_kinds(&self) -> KindSet {
        self.0.tables.lock().watches.keys().map(|(key, _)| key.kind().clone()).collect()
    }

    /// The health of every watch, in the order of their keys.
    pub fn health(&self) -> Vec<(Key, Health)> {
        let tables = self.0.tables.lock();
        let watches = tables.watches.values().map(|running| &running.watch);
        watches.map(|watch| (watch.key.clone(), watch.cache.lock().health().clone())).collect()
    }

    /// Asks the server under which version and plural it serves a key's kind. `None` means that it does not.
    pub async fn resolve(&self, key: &Key) -> Result<Option<ApiResource>, Error> {
        Ok(server(&self.0.client, key, &self.0.options)?.discover().await?)
    }

    /// Starts the watch unless it is running, and returns it with the number of a new subscriber.
    pub(super) fn join(&self, registrar: &Registration, key: Key, codec: Codec) -> Result<(Arc<Watch>, u64), Error> {
        key.validate()?;
        let mut tables = self.0.tables.lock();
        tables.check(registrar)?;
        let running = tables.watches.entry((key, codec.view)).or_insert_with_key(|(key, _)| self.start(key, codec));
        running.registrars.insert(registrar.id);
        let subscriber = running.watch.cache.lock().subscribe(registrar.id);
        Ok((running.watch.clone(), subscriber))
    }

    fn start(&self, key: &Key, codec: Codec) -> Running {
        let cache = Mutex::new(Cache::new(key.kind(), codec));
        let (wanted_list, tried) = (watch::Sender::new(0), watch::Sender::new(false));
        let watch = Arc::new(Watch { key: key.clone(), codec, cache, wanted_list, tried });
        let driver = Driver::new(watch.clone(), self.client(), self.0.options.clone(), self.0.server_changed.clone());
        let driver = AbortOnDropHandle::new(self.0.runtime.spawn(driver.run()));
        Running { watch, registrars: BTreeSet::new(), _driver: driver }
    }

    pub(super) fn leave(&self, registrar: &Registration, leaves: &dyn Fn(&Key) -> bool) -> Result<(), Error> {
        let mut tables = self.0.tables.lock();
        tables.check(registrar)?;
        tables.leave(registrar, leaves);
        Ok(())
    }

    pub(super) fn expel(&self, registrar: &Registration) {
        let mut tables = self.0.tables.lock();
        if tables.check(registrar).is_ok() {
            tables.leave(registrar, &|_| true);
            tables.registrars.remove(&registrar.name);
        }
    }

    pub(super) fn watches_of(&self, registrar: &Registration) -> Vec<Arc<Watch>> {
        let tables = self.0.tables.lock();
        let joined = tables.watches.values().filter(|running| running.registrars.contains(&registrar.id));
        joined.map(|running| running.watch.clone()).collect()
    }
}

impl Tables {
    fn check(&self, registrar: &Registration) -> Result<(), Error> {
        match self.registrars.get(&registrar.name) {
            Some(current) if current.id == registrar.id => Ok(()),
            _ => Err(Error::RegistrarRemoved(registrar.name.clone())),
        }
    }

    fn leave(&mut self, registrar: &Registration, leaves: &dyn Fn(&Key) -> bool) {
        self.watches.retain(|(key, _), running| {
            if leaves(key) && running.registrars.remove(&registrar.id) {
                running.watch.cache.lock().subscribers.retain(|_, subscriber| subscriber.registrar != registrar.id);
            }
            !running.registrars.is_empty()
        });
    }
}

impl Drop for Running {
    /// Releases whoever waits for a first attempt that will now never end.
    fn drop(&mut self) {
        self.watch.tried.send_replace(true);
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Manager").field("options", &self.0.options).finish_non_exhaustive()
    }
}

fn server(client: &Client, key: &Key, options: &Options) -> Result<Server, Error> {
    key.validate()?;
    Ok(Server { client: client.clone(), key: key.clone(), deadline: options.request_deadline })
}

/// Lists the objects once, consistently and in pages, without watching them.
///
/// A kind that is not served is [`Error::NotServed`], never an empty list.
pub async fn list<T: View>(client: &Client, key: &Key) -> Result<Vec<T>, Error> {
    let views = list_views(client, key, Codec::of::<T>()).await?;
    Ok(views.into_iter().filter_map(|view| Arc::into_inner(downcast(view))).collect())
}

async fn list_views(client: &Client, key: &Key, codec: Codec) -> Result<Vec<AnyView>, Error> {
    let server = server(client, key, &Options::default())?;
    let resource = server.discover().await?.ok_or_else(|| Error::NotServed(key.kind().clone()))?;
    let mut objects = Vec::new();
    server.list(&resource, &mut |raw| raw.header().map(|header| objects.push(raw.decode(&header, &codec)))).await?;
    let view = |Object { name, view, .. }| {
        view.map_err(|cause| Error::Undecodable(one_line(&format!("cannot decode {} {name}: {cause}", resource.kind))))
    };
    objects.into_iter().map(view).collect()
}
