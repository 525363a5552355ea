//! What only a real shell, terminal, credential plugin or proxy shows.

use std::process::Command;

use lazaret_tests::{Cluster, Output, free_port, lazaret, objects, paths};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::support::run;

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let script = lazaret(&["completions", "bash"]).await.success();
    let folder = lazaret_tests::scratch();
    let file = folder.path().join("lazaret.bash");
    std::fs::write(&file, script).unwrap();
    let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _lazaret "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for (typed, expected) in
        [(&["lazaret", "dev"][..], "devices\n"), (&["lazaret", "run", "--allow"], "--allow-eviction --allow-repair\n")]
    {
        assert_eq!(run("bash", &[&["-c", complete, paths::text(&file)], typed].concat()).await.success(), expected);
    }
}

#[tokio::test]
async fn a_slow_command_shows_progress_on_a_terminal_and_nowhere_else() {
    let plugin = paths::plugin("pcie-link");
    let piped = lazaret(&["plugin", "inspect", paths::text(&plugin)]).await;
    assert_eq!((piped.code, piped.stderr.as_str()), (Some(0), ""));

    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--return", "--command", r#""$PROGRAM" plugin inspect "$PLUGIN""#, "/dev/null"]);
    terminal.env("TERM", "xterm").env("SHELL", "/bin/sh").env("PROGRAM", paths::binary()).env("PLUGIN", plugin);
    let screen = Output::of(terminal).await.success();
    let (progress, result) = screen.rsplit_once("\x1b[2K").expect("the progress line is erased");
    assert!(progress.contains("Compiling"), "{screen:?}");
    assert_eq!(result.replace('\r', ""), piped.stdout);
}

#[tokio::test]
async fn a_credential_plugin_impersonation_and_a_tls_server_name_take_effect() {
    let cluster = Cluster::new().await;
    cluster.apply(&objects::gpus("a", &[false])).await;
    let devices_as = async |user: &Value, server_name: &str| {
        let mut kubeconfig = kubeconfig_of(&cluster);
        kubeconfig["users"][0]["user"] = user.clone();
        kubeconfig["clusters"][0]["cluster"]["tls-server-name"] = server_name.into();
        devices_with(&cluster, &kubeconfig).await
    };

    let original = kubeconfig_of(&cluster);
    let (token, version) = (&original["users"][0]["user"]["token"], "client.authentication.k8s.io/v1");
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
    let plugin = json!({"exec": {"apiVersion": version, "command": "echo", "args": [credential.to_string()]}});
    assert!(devices_as(&plugin, "kubernetes").await.success().contains("gpu.example.com/a/gpu-0"));

    let impersonated = json!({"token": token, "as": "no-rights"});
    for (user, server_name, words) in
        [(&impersonated, "kubernetes", r#"User "no-rights""#), (&plugin, "other.example.com", "certificate")]
    {
        let Output { code, stderr, .. } = devices_as(user, server_name).await;
        assert!(code == Some(1) && stderr.contains(words), "{stderr}");
    }
}

#[tokio::test]
async fn a_socks5_proxy_is_used_and_a_bad_proxy_is_named_without_its_password() {
    let cluster = Cluster::new().await;
    cluster.apply(&objects::gpus("a", &[false])).await;
    let devices_through = async |proxy: String| {
        let mut kubeconfig = kubeconfig_of(&cluster);
        // Nothing listens there, so only the proxy leads to the API server.
        kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{}", free_port()).into();
        kubeconfig["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
        devices_with(&cluster, &kubeconfig).await
    };

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (proxy, server) = (listener.local_addr().unwrap(), cluster.address());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve_socks5(client, server.clone()));
        }
    });
    assert!(devices_through(format!("socks5://{proxy}")).await.success().contains("gpu.example.com/a/gpu-0"));

    let closed = format!("127.0.0.1:{}", free_port());
    for (scheme, code, words) in [("socks4", 2, "is not supported"), ("socks5", 1, "cannot reach")] {
        let Output { code: found, stderr, .. } = devices_through(format!("{scheme}://me:secret@{closed}")).await;
        assert!(found == Some(code) && stderr.contains(words), "{stderr}");
        assert!(stderr.contains(&format!("the proxy {scheme}://{closed}")), "{stderr}");
        assert!(!stderr.contains("secret") && !stderr.contains("credentials"), "{stderr}");
    }
}

fn kubeconfig_of(cluster: &Cluster) -> Value {
    serde_json::from_slice(&std::fs::read(cluster.kubeconfig()).unwrap()).unwrap()
}

async fn devices_with(cluster: &Cluster, kubeconfig: &Value) -> Output {
    let file = cluster.folder().join("edited-kubeconfig");
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    lazaret(&["devices", "--kubeconfig", paths::text(&file)]).await
}

/// Takes a request for an IPv4 address, without authentication, and connects it to `server` whatever it names.
async fn serve_socks5(mut client: TcpStream, server: String) -> std::io::Result<()> {
    let (mut greeting, mut request) = ([0; 3], [0; 10]);
    client.read_exact(&mut greeting).await?;
    client.write_all(&[5, 0]).await?;
    client.read_exact(&mut request).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await.map(drop)
}
