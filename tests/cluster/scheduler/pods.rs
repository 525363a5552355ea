use lazaret::scheduler::Notification::{Deleted, Ready};
use lazaret_tests::{Fault, Proxy};

use super::*;

#[tokio::test]
async fn followers_track_one_pod_through_readiness_and_address_changes() {
    let cluster = Cluster::new().await;
    let watch = SchedulerWatch::start(&impatient(cluster.client()), options()).unwrap();
    let status = watch.settled().await;
    assert!(status.availability == Availability::Unknown && status.reason.contains("neither"), "{status:?}");
    let ((mut follower, initial), (mut stopped, _), _never_reads) = (watch.follow(), watch.follow(), watch.follow());
    stopped.stop();
    stopped.expecting_deleted();
    assert_eq!((initial, stopped.next().await), (None, None));

    create_pod(&cluster, "a", "n").await;
    set_status(&cluster, "a", "True", None).await;
    expect(&watch, "unavailable").await;
    assert_eq!(follower.try_next(), None);
    set_status(&cluster, "a", "True", Some("10.0.0.1")).await;
    let Ready(first) = notified(&mut follower).await else { panic!("expected a ready pod") };
    assert_eq!((first.ip.as_deref(), follower.try_next()), (Some("10.0.0.1"), None));

    follower.expecting_deleted();
    set_status(&cluster, "a", "False", Some("10.0.0.1")).await;
    expect(&watch, "unavailable").await;
    set_status(&cluster, "a", "True", Some("10.0.0.1")).await;
    expect(&watch, "available a").await;
    assert_eq!(follower.try_next(), None);

    set_status(&cluster, "a", "True", Some("10.0.0.2")).await;
    assert_eq!(notified(&mut follower).await, Deleted(first));
    follower.expecting_ready();
    assert!(matches!(notified(&mut follower).await, Ready(pod) if pod.ip.as_deref() == Some("10.0.0.2")));
    assert_eq!(stopped.next().await, None);
}

#[tokio::test]
async fn the_newest_active_pod_is_in_charge_through_rollouts_and_gaps() {
    let cluster = Cluster::new().await;
    // Creation times are in whole seconds.
    let start_newer = async |name| {
        tokio::time::sleep(Duration::from_millis(1050)).await;
        start_pod(&cluster, name, "n").await
    };
    start_pod(&cluster, "a", "n").await;
    start_newer("b").await;
    let proxy = Proxy::start(&cluster).await;
    let watch = SchedulerWatch::start(&impatient(proxy.client().await), options().without_lease()).unwrap();
    let b = watch.settled().await.pod.unwrap();
    assert_eq!(b.name, "b");
    let mut statuses = watch.subscribe();
    let gap = tokio::spawn(async move { statuses.wait_for(|status| status.pod.is_none()).await.is_ok() });

    let (mut follower, _) = watch.follow();
    start_newer("c").await;
    expect(&watch, "available c").await;
    // With no kubelet, the pod stays Ready while it terminates.
    cluster.request(http::Method::DELETE, &format!("{PODS}/c"), None).await.unwrap();
    expect(&watch, "available b").await;
    assert_eq!(follower.try_next(), None);
    cluster.delete(PODS, "b").await;
    expect(&watch, "available a").await;
    assert!(!gap.is_finished());

    let a = watch.current().pod.unwrap();
    follower.using(&a);
    assert_eq!(follower.try_next(), None);
    follower.expecting_deleted();
    proxy.inject(|_| Fault::Refuse(410));
    proxy.disconnect();
    expect(&watch, "unknown").await;
    assert!(watch.current().reason.contains("cannot watch") && follower.try_next().is_none());
    cluster.delete(PODS, "a").await;
    let new_uid = start_pod(&cluster, "a", "n").await;
    proxy.heal();
    assert_eq!(notified(&mut follower).await, Deleted(a));
    follower.expecting_ready();
    assert!(matches!(notified(&mut follower).await, Ready(pod) if pod.uid == new_uid));
}
