//! The leader's drain controller: it takes orders from the lifecycle, sends what [`Drainer`] decides, and reports back.

mod claims;
mod requests;

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use lazaret_kube::leader::Term;
use lazaret_lifecycle::drain::{Drainer, Orders, Reports};
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::claims::{ClaimWatch, Knowledge};
use self::requests::Requests;
use crate::controller::Context;

/// Runs for one term. `orders` is `None` while the lifecycle's own caches are stale.
pub(crate) async fn run(
    context: &Context,
    term: Term,
    mut orders: watch::Receiver<Option<Arc<Orders>>>,
    reports: watch::Sender<Reports>,
) -> anyhow::Result<()> {
    let requests = Requests::new(context, term.clone());
    let (mut drainer, mut claims) = (Drainer::default(), ClaimWatch::new(context.watches.clone()));
    let (mut current, mut in_flight) = (Arc::<Orders>::default(), JoinSet::new());
    orders.mark_changed();
    loop {
        let mut next = None;
        // While a list is under way the last reports stand, so that a routine list changes no record.
        if let Some(known) = claims.knowledge() {
            let known = match &known {
                Knowledge::Synced(claims) => Ok(*claims),
                Knowledge::Stale(why) => Err(why.as_str()),
            };
            let step = drainer.step(&current, known, Instant::now(), Timestamp::now());
            for action in step.actions {
                let requests = requests.clone();
                in_flight.spawn(async move { (requests.send(&action).await, action) });
            }
            if step.relist {
                claims.relist();
            }
            requests::show_blocked(&step.reports);
            reports.send_if_modified(|old| std::mem::replace(old, step.reports) != *old);
            next = step.next;
        }
        tokio::select! {
            // New orders come before answers, so that no eviction follows an order that has been withdrawn.
            biased;
            () = term.ended() => break,
            Ok(()) = orders.changed() => {
                match orders.borrow_and_update().as_ref() {
                    Some(new) => current.clone_from(new),
                    None => {
                        let orders = Arc::make_mut(&mut current).values_mut();
                        orders.for_each(|order| (order.may_evict_until, order.check) = (None, None));
                    }
                }
                if !context.allow_eviction && current.values().any(|it| it.evict_at.or(it.force_at).is_some()) {
                    let orders = Arc::make_mut(&mut current).values_mut();
                    orders.for_each(|order| (order.evict_at, order.force_at) = (None, None));
                }
                claims.follow(&current)?;
            }
            () = claims.changed() => {}
            Some(Ok((outcome, action))) = in_flight.join_next() => drainer.finish(&action, outcome, Instant::now()),
            Some(()) = async { tokio::time::sleep_until(next?.into()).await; Some(()) } => {}
        }
        while let Some(Ok((outcome, action))) = in_flight.try_join_next() {
            drainer.finish(&action, outcome, Instant::now());
        }
    }
    requests::show_blocked(&Reports::new());
    while in_flight.join_next().await.is_some() {}
    Ok(())
}
