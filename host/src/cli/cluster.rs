//! Finds the cluster as kubectl does, and says what to do when that fails.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use lazaret_core::error::bad_input;

use super::connections;

const CONNECT_DEADLINE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's ServiceAccount]
    #[arg(long, env = "LAZARET_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, env = "LAZARET_CONTEXT", value_name = "NAME")]
    pub context: Option<String>,
}

impl ClusterArgs {
    /// Returns a client that has reached its API server once.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        let config = self.config().await?;
        let url = config.cluster_url.clone();
        let proxy = config.proxy_url.as_ref().map(without_password).unwrap_or_default();
        let client = connections::client(config).map_err(|error| match error {
            kube::Error::ProxyProtocolUnsupported { .. } => bad_input(format!(
                "the proxy {proxy}, from the kubeconfig's proxy-url or from HTTPS_PROXY, is not supported: \
                 its URL must begin with http://, https:// or socks5://"
            )),
            error => bad_input(format!("the kubeconfig's credentials are not usable: {error}")),
        })?;
        let failure = match tokio::time::timeout(CONNECT_DEADLINE, client.apiserver_version()).await {
            Ok(Ok(_)) => return Ok(client),
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 401 | 403) => {
                return Err(anyhow!(
                    "the API server at {url} refused the credentials ({}). Log in again, or name another --kubeconfig or --context",
                    status.message
                ));
            }
            Ok(Err(error)) => anyhow::Error::new(error).root_cause().to_string(),
            Err(_) => format!("no answer in {} s", CONNECT_DEADLINE.as_secs()),
        };
        let route = if proxy.is_empty() { proxy } else { format!(" through the proxy {proxy}") };
        Err(anyhow!(
            "cannot reach the API server at {url}{route} ({failure}). Check that the cluster is up, or name another --kubeconfig or --context"
        ))
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let Some((origin, kubeconfig)) = self.read_kubeconfig()? else {
            if let Some(context) = &self.context {
                return Err(bad_input(format!("--context {context} needs a kubeconfig: pass --kubeconfig FILE")));
            }
            return Config::incluster().ok().context(
                "found no cluster: there is no kubeconfig, and this is not a pod. Pass --kubeconfig FILE or set KUBECONFIG",
            );
        };
        let contexts: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| {
            bad_input(format!(
                "cannot use {origin}: {error}. Name another --kubeconfig, or one of its contexts with --context: [{}]",
                contexts.join(", ")
            ))
        })
    }

    /// A kubeconfig that is named but broken is an error: falling back could reach another cluster.
    fn read_kubeconfig(&self) -> anyhow::Result<Option<(String, Kubeconfig)>> {
        let default = std::env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());
        let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let (origin, result) = match (&self.kubeconfig, listed, default) {
            (Some(path), _, _) => (path.display().to_string(), Kubeconfig::read_from(path)),
            (None, Some(list), _) => (format!("KUBECONFIG={}", list.display()), Kubeconfig::read()),
            (None, None, Some(path)) => (path.display().to_string(), Kubeconfig::read_from(&path)),
            (None, None, None) => return Ok(None),
        };
        match result {
            Ok(kubeconfig) => Ok(Some((origin, kubeconfig))),
            // The parser quotes the lines around a mistake, and those may hold a token.
            Err(error) => Err(bad_input(format!(
                "cannot read the kubeconfig {origin}: {}. Name a valid one with --kubeconfig",
                error.to_string().lines().next().unwrap_or_default()
            ))),
        }
    }
}

fn without_password(proxy: &http::Uri) -> String {
    let scheme = proxy.scheme_str().map(|scheme| format!("{scheme}://")).unwrap_or_default();
    let address = proxy.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    format!("{scheme}{}", address.unwrap_or_default())
}
