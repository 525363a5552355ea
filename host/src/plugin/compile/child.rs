//! What runs in the child process: it reads a component on standard input, and writes native code
//! to standard output. Compiling cannot be cancelled or limited from within the agent.

use std::io::{Read, Write};
use std::path::Path;

use rustix::process::{Resource, Rlimit, Signal};
use wasmtime::Engine;

use super::MAX_WASM_BYTES;
use crate::error::bad_input;
use crate::plugin::Digest;
use crate::plugin::guest::engine;

/// What the agent may still need while the compiler runs.
const AGENT_RESERVE: u64 = 16 << 20;

/// The parent may be an older release that was replaced on disk, but it always runs its own binary.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long)]
    sha256: String,
    #[arg(long)]
    memory: u64,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    confine(args.memory)?;
    let mut wasm = Vec::new();
    std::io::stdin().take(MAX_WASM_BYTES).read_to_end(&mut wasm)?;
    // The code is cached under the digest, so it must come from these very bytes.
    anyhow::ensure!(Digest::of(&wasm[..])?.to_string() == args.sha256, "the file changed while it was being read");
    let code = compile(&wasm)?;
    let mut output = std::io::stdout().lock();
    output.write_all(&code)?;
    Ok(output.flush()?)
}

fn confine(memory: u64) -> anyhow::Result<()> {
    // When a container runs out of memory, the kubelet has all its processes killed together.
    let memory = room_in_cgroup(Path::new("/sys/fs/cgroup")).map_or(memory, |room| room.min(memory));
    for (resource, limit) in [(Resource::Data, memory), (Resource::Core, 0)] {
        let limit = Some(rustix::process::getrlimit(resource).maximum.map_or(limit, |maximum| maximum.min(limit)));
        rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    // These only help, and some sandboxed runtimes refuse them.
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    Ok(())
}

/// The memory that is left in a version 2 cgroup. Its page cache counts as free.
fn room_in_cgroup(cgroup: &Path) -> Option<u64> {
    let limit: u64 = std::fs::read_to_string(cgroup.join("memory.max")).ok()?.trim().parse().ok()?;
    let statistics = std::fs::read_to_string(cgroup.join("memory.stat")).ok()?;
    let used = statistics.lines().filter_map(|line| match line.split_once(' ')? {
        ("anon" | "shmem" | "kernel", bytes) => bytes.parse::<u64>().ok(),
        _ => None,
    });
    Some(limit.saturating_sub(used.sum::<u64>() + AGENT_RESERVE))
}

pub(super) fn compile(wasm: &[u8]) -> anyhow::Result<Vec<u8>> {
    let problem = if wasm.is_empty() {
        "the file is empty. Write a plugin under another name first, then rename it".into()
    } else if Engine::detect_precompiled(wasm).is_some() {
        "the file is precompiled, and native code would bypass the sandbox. Use the .wasm component that it came from"
            .into()
    } else if wasmparser::Parser::is_core_wasm(wasm) {
        "the file is a core module, not a component. Build it with `lazaret plugin build`".into()
    } else if !wasmparser::Parser::is_component(wasm) {
        "the file is not WebAssembly. Use the .wasm component that `lazaret plugin build` makes".into()
    } else {
        match engine()?.precompile_component(wasm) {
            Ok(code) => return Ok(code),
            Err(error) => {
                format!("the component is not valid ({}). If it was cut short, copy it again", error.root_cause())
            }
        }
    };
    Err(bad_input(problem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiler_gets_only_the_memory_that_the_container_has_left() {
        let cgroup = tempfile::tempdir().unwrap();
        std::fs::write(cgroup.path().join("memory.stat"), "anon 1000\nfile 9999999\nkernel 20\nshmem 3\n").unwrap();
        for (limit, room) in [("max\n", None), ("134217728\n", Some((112 << 20) - 1023)), ("4096\n", Some(0))] {
            std::fs::write(cgroup.path().join("memory.max"), limit).unwrap();
            assert_eq!(room_in_cgroup(cgroup.path()), room);
        }
    }

    #[test]
    fn precompiled_code_is_never_taken_for_a_plugin() {
        let code = compile(&wat::parse_str("(component)").unwrap()).unwrap();
        assert!(compile(&code).unwrap_err().to_string().contains("precompiled"));
    }
}
