use std::cell::Cell;

use serde::{Deserialize, Deserializer};

use super::fake::{Fake, thing};
use super::*;

thread_local! {
    static DECODED: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, PartialEq)]
struct Counted(Thing);

impl<'de> Deserialize<'de> for Counted {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DECODED.set(DECODED.get() + 1);
        Thing::deserialize(deserializer).map(Self)
    }
}

#[tokio::test(start_paused = true)]
async fn a_relist_decodes_only_what_has_changed_even_under_the_same_resource_version() {
    let (fake, manager) = Fake::with(vec![thing("a", 1), thing("b", 1), thing("c", 1), thing("unreadable", "text")]);
    let registrar = manager.registrar("test").unwrap();
    let subscription = registrar.add::<Counted>(things()).unwrap();
    let after_list = async || {
        tokio::time::sleep(SECOND).await;
        let values: Vec<_> = subscription.snapshot().iter().map(|it| it.0.value).collect();
        (DECODED.take(), values, subscription.health().undecodable)
    };
    assert_eq!(after_list().await, (4, vec![1, 1, 1], 1));

    fake.state().items[1] = thing("b", 2);
    fake.state().items.remove(2);
    subscription.relist();
    assert_eq!(after_list().await, (1, vec![1, 2], 1));

    fake.state().items[0]["other"] = true.into();
    for decoded in [1, 0] {
        subscription.relist();
        assert_eq!(after_list().await, (decoded, vec![1, 2], 1));
    }
}
