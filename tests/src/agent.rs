//! The real `lazaret` binary, as a command or as a running agent.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Process, eventually, free_port, paths, scratch};

/// The exit code and output of a finished command.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub async fn of(command: Command) -> Self {
        let output = tokio::process::Command::from(command).kill_on_drop(true).output().await.unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Asserts that the command succeeded, and returns its standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.success()).unwrap()
    }
}

/// Runs a command to its end. It finds a cluster only through `--kubeconfig`.
pub async fn lazaret(args: &[&str]) -> Output {
    let home = scratch();
    let mut command = isolated(&paths::binary(), home.path(), &[]);
    command.args(args);
    Output::of(command).await
}

fn isolated(binary: &Path, home: &Path, wrapper: &[&str]) -> Command {
    let words = [wrapper, &[paths::text(binary)]].concat();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    command.env_clear().env("HOME", home).envs(std::env::var_os("LAZARET_LOG").map(|level| ("LAZARET_LOG", level)));
    command
}

/// `lazaret run`, with plugin, state and host folders of its own that last across restarts.
/// It prints its log if the test fails.
pub struct Agent {
    binary: PathBuf,
    process: Option<Process>,
    args: Vec<String>,
    port: u16,
    folder: TempDir,
}

impl Agent {
    /// Prepares an agent, so that its folders can be filled before [`Self::start`].
    pub fn new(kubeconfig: &Path, args: &[&str]) -> Self {
        let folder = scratch();
        for name in ["plugins", "state", "host"] {
            std::fs::create_dir(folder.path().join(name)).unwrap();
        }
        let args = ["--kubeconfig", paths::text(kubeconfig)].iter().chain(args).map(|arg| arg.to_string()).collect();
        Self { binary: paths::binary(), process: None, args, port: free_port(), folder }
    }

    /// Runs another build, such as an earlier release's.
    #[must_use]
    pub fn with_binary(mut self, binary: &Path) -> Self {
        self.binary = binary.to_owned();
        self
    }

    /// Adds flags for the next start.
    pub fn add_args(&mut self, args: &[&str]) {
        self.args.extend(args.iter().map(|arg| arg.to_string()));
    }

    /// Starts an agent with no plugins, and waits until it is ready.
    pub async fn run(kubeconfig: &Path, args: &[&str]) -> Self {
        let mut agent = Self::new(kubeconfig, args);
        agent.start();
        agent.ready().await;
        agent
    }

    /// Starts the agent, killing it first if it is running. Flags given to [`Self::new`] replace the defaults.
    pub fn start(&mut self) {
        self.start_under(&[]);
    }

    /// As [`Self::start`], through a command such as `setpriv` that replaces itself with the rest of its arguments.
    pub fn start_under(&mut self, wrapper: &[&str]) {
        self.process = None;
        let mut command = isolated(&self.binary, self.folder.path(), wrapper);
        command
            .arg("run")
            .args(&self.args)
            .env("LAZARET_LISTEN", format!("127.0.0.1:{}", self.port))
            .env("LAZARET_PLUGINS", self.plugins())
            .env("LAZARET_STATE", self.state())
            .env("LAZARET_HOST_ROOT", self.host_root());
        self.process = Some(Process::spawn(command, &self.log_path()));
    }

    pub async fn ready(&mut self) {
        eventually("the agent is ready", async || {
            assert!(!self.process().has_exited(), "the agent exited");
            self.http("/readyz").await.filter(|(code, _)| *code == 200)
        })
        .await;
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("the agent was started")
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Sends SIGTERM and waits.
    pub async fn stop(&mut self) -> ExitStatus {
        self.process().terminate().await
    }

    pub fn plugins(&self) -> PathBuf {
        self.folder.path().join("plugins")
    }

    pub fn state(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    pub fn host_root(&self) -> PathBuf {
        self.folder.path().join("host")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.path().join("lazaret.log")
    }

    /// Everything that the agent has printed, earlier starts included.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log_path()).unwrap_or_default()
    }

    /// Writes a file into the plugin folder atomically.
    pub fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        let draft = self.folder.path().join("draft");
        std::fs::write(&draft, contents).unwrap();
        std::fs::rename(draft, self.plugins().join(name)).unwrap();
    }

    /// Installs a shipped plugin. `settings` is YAML whose top-level keys replace those of its settings file.
    pub fn install(&self, name: &str, settings: &str) {
        let plugin = paths::plugin(name);
        let shipped = std::fs::read_to_string(plugin.with_extension("yaml")).unwrap();
        let parts = [shipped.as_str(), settings].into_iter().flat_map(crate::objects::parse);
        let merged: serde_json::Map<_, _> = parts.filter_map(|part| part.as_object().cloned()).flatten().collect();
        self.put(&format!("{name}.yaml"), serde_json::to_string_pretty(&merged).unwrap());
        self.put(&format!("{name}.wasm"), std::fs::read(plugin).unwrap());
    }

    /// The status code and body of a GET, if the agent listens.
    pub async fn http(&self, path: &str) -> Option<(u16, String)> {
        let mut stream = tokio::net::TcpStream::connect(self.address()).await.ok()?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.ok()?;
        let mut response = String::new();
        stream.read_to_string(&mut response).await.ok()?;
        let (head, body) = response.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
    }

    /// The sum of a metric's samples whose labels hold each of `labels`, such as `verb="list"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let (_, text) = self.http("/metrics").await.expect("the agent serves metrics");
        text.lines()
            .filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' '])))
            .filter(|line| labels.iter().all(|label| line.contains(label)))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- lazaret run {}\n{}",
                self.args.join(" "),
                lines[lines.len().saturating_sub(40)..].join("\n")
            );
        }
    }
}
