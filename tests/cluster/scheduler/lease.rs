use jiff::{SignedDuration, Timestamp};
use lazaret_tests::{Fault, Proxy, Seen, stays};

use super::*;

/// The holder's clock is an hour behind.
async fn renew(cluster: &Cluster, holder: &str, seconds: u32) {
    let time = format!("{:.6}", Timestamp::now() - SignedDuration::from_hours(1));
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"name": "kube-scheduler", "namespace": "default"},
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": time},
    });
    cluster.apply(&lease).await;
}

#[tokio::test]
async fn the_lease_decides_and_is_timed_by_our_own_clock() {
    let cluster = Cluster::new().await;
    let proxy = Proxy::start(&cluster).await;
    let manager = impatient(proxy.client().await);
    let [watch, twin] = [(); 2].map(|()| SchedulerWatch::start(&manager, options()).unwrap());
    renew(&cluster, "cp2_1f", 600).await;
    expect(&watch, "available").await;

    for node in ["cp1", "cp2", "cp3"] {
        start_pod(&cluster, &format!("kube-scheduler-{node}"), node).await;
    }
    expect(&watch, "available kube-scheduler-cp2").await;
    let statuses = watch.subscribe();
    renew(&cluster, "cp2_1f", 600).await;
    stays("the notifications", false, Duration::from_millis(300), async || statuses.has_changed().unwrap()).await;
    renew(&cluster, "cp1_2e", 600).await;
    expect(&twin, "available kube-scheduler-cp1").await;
    assert_eq!(proxy.seen(Seen::is_watch).len(), 2);

    let renewed = std::time::Instant::now();
    renew(&cluster, "cp1_2e", 1).await;
    expect(&watch, "unavailable").await;
    assert!(renewed.elapsed() >= Duration::from_secs(1));
    renew(&cluster, "cp3_3d", 600).await;
    expect(&watch, "available kube-scheduler-cp3").await;
    renew(&cluster, "", 600).await;
    expect(&watch, "unavailable").await;

    proxy.inject(|seen| if seen.is_for("leases") { Fault::Refuse(403) } else { Fault::None });
    proxy.disconnect();
    expect(&watch, "unknown").await;
    assert!(watch.current().reason.contains("Lease"));
}

#[tokio::test]
async fn a_real_scheduler_is_seen_to_start_and_to_die() {
    let mut cluster = Cluster::new().await;
    let watch = SchedulerWatch::start(&impatient(cluster.client()), Options::default()).unwrap();
    assert_eq!(watch.settled().await.availability, Availability::Unknown);
    cluster.start_scheduler(&[
        "--leader-elect=true",
        "--leader-elect-lease-duration=4s",
        "--leader-elect-renew-deadline=3s",
        "--leader-elect-retry-period=500ms",
    ]);
    expect(&watch, "available").await;
    cluster.stop_scheduler();
    expect(&watch, "unavailable").await;
}
