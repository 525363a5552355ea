//! Leader election between real agents.

use lazaret_tests::objects::LEASES;
use lazaret_tests::{Agent, Cluster, Proxy, eventually_eq, paths};
use serde_json::json;

const CONTROLLER: [&str; 4] =
    ["--role=controller", "--lease-duration=4s", "--lease-renew-deadline=3s", "--lease-retry-period=200ms"];

async fn leads(agent: &Agent) -> bool {
    agent.metric("lazaret_leader", &[]).await == 1.0
}

#[tokio::test]
async fn a_leader_that_is_cut_off_steps_down_first_and_leads_again_after_a_release() {
    let cluster = Cluster::with_crds().await;
    let (link, other_link) = (Proxy::start(&cluster).await, Proxy::start(&cluster).await);
    let mut first = Agent::run(&link.kubeconfig(), &CONTROLLER).await;
    eventually_eq("the first leads", true, async || leads(&first).await).await;
    let mut second = Agent::run(&other_link.kubeconfig(), &CONTROLLER).await;

    link.cut();
    eventually_eq("the second leads", true, async || leads(&second).await).await;
    assert!(!leads(&first).await);

    assert!(second.stop().await.success());
    let released = cluster.get(LEASES, "lazaret").await.unwrap();
    assert!(released["spec"]["holderIdentity"].is_null(), "{released}");
    link.heal();
    link.disconnect();
    eventually_eq("the first leads again", true, async || leads(&first).await).await;
    assert!(first.metric("lazaret_leader_terms_total", &[]).await >= 2.0);
    assert!(first.stop().await.success());
}

#[tokio::test]
async fn a_missing_permission_or_namespace_ends_the_start_with_one_clear_message() {
    let cluster = Cluster::with_crds().await;
    let no_update = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch", "create", "patch", "delete"]}]);
    for (kubeconfig, namespace, complaint) in [
        (
            cluster.kubeconfig_with_rules(no_update).await,
            "default",
            "needs get, create and update on the Lease default/lazaret",
        ),
        (cluster.kubeconfig(), "absent", "the namespace absent does not exist"),
    ] {
        let place = ["--kubeconfig", paths::text(&kubeconfig), "--namespace", namespace];
        let output =
            lazaret_tests::lazaret(&[&["run", "--role=controller", "--listen=127.0.0.1:0"], &place[..]].concat()).await;
        assert!(output.code == Some(1) && output.stderr.matches(complaint).count() == 1, "{output:?}");
    }
}
