//! `make demo`: the main job on a real local control plane.

mod stage;
mod story;

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

use self::stage::Stage;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let keep = std::env::args().any(|arg| arg == "--keep");
    let [mut interrupt, mut terminate] =
        [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| signal(kind).unwrap());
    let mut is_told = false;
    let show = async {
        let stage = Stage::set().await;
        story::tell(&stage).await;
        is_told = true;
        if keep {
            stage.print_things_to_try();
            std::future::pending::<()>().await;
        }
    };
    // Dropping the stage stops every process and removes every file.
    tokio::select! {
        () = show => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    println!("\nStopped Lazaret and the control plane.");
    if is_told { ExitCode::SUCCESS } else { ExitCode::from(130) }
}
