//! How a plugin's recent calls went. Failures set the backoff, and successes are what a new version is tried on.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lazaret_core::backoff::Backoff;
use lazaret_core::report::Kind;

use crate::hooks::Request;
use crate::{CallError, FileAccess};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);

/// Each scope backs off alone, so a policy whose config breaks the plugin harms no other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Policy(String, FileAccess),
    Source,
    Discover,
    Convert(Kind),
    Render(Kind),
    Check,
}

impl Scope {
    fn of(request: &Request) -> Self {
        match request {
            Request::Judge { policy, files, .. } => Self::Policy(policy.current.clone(), *files),
            Request::Collect => Self::Source,
            Request::Discover => Self::Discover,
            Request::Convert(content) => Self::Convert(content.kind.clone()),
            Request::Render { kind, .. } => Self::Render(kind.clone()),
            Request::Check { .. } | Request::Describe | Request::Configure => Self::Check,
        }
    }
}

/// A hash of the input. A call with another input skips the backoff, since that input may be the fix.
fn input_of(request: &Request) -> u64 {
    let mut hasher = DefaultHasher::new();
    match request {
        Request::Judge { config, .. } | Request::Check { config } => config.hash(&mut hasher),
        Request::Convert(content) => {
            content.fields.iter().for_each(|field| (&field.name, &field.value).hash(&mut hasher))
        }
        _ => {}
    }
    hasher.finish()
}

struct Failure {
    export: &'static str,
    error: CallError,
    input: u64,
    backoff: Backoff,
    retry_at: Instant,
    asked_at: Instant,
}

#[derive(Default)]
pub(super) struct History {
    failures: BTreeMap<Scope, Failure>,
    successes: BTreeMap<Scope, (Arc<Request>, Instant)>,
}

impl History {
    /// The error to answer with, while `request` is backing off.
    pub fn backoff_error(&mut self, request: &Request, now: Instant) -> Option<CallError> {
        let failure =
            self.failures.get_mut(&Scope::of(request)).filter(|failure| failure.input == input_of(request))?;
        failure.asked_at = now;
        (now < failure.retry_at).then(|| failure.error.clone())
    }

    pub fn succeeded(&mut self, request: &Arc<Request>, now: Instant) {
        let scope = Scope::of(request);
        // Many callers share these scopes, and one's success says nothing about another's input.
        let is_shared = matches!(scope, Scope::Check | Scope::Convert(_));
        if self.failures.get(&scope).is_some_and(|failure| !is_shared || failure.input == input_of(request)) {
            self.failures.remove(&scope);
        }
        if scope != Scope::Check {
            self.successes.insert(scope, (request.clone(), now));
        }
    }

    pub fn failed(&mut self, request: &Request, error: &CallError, now: Instant) {
        let (scope, input) = (Scope::of(request), input_of(request));
        self.successes.remove(&scope);
        let earlier = self.failures.remove(&scope);
        // The first message is kept, or a message with a counter in it would be published at every call.
        let shown = earlier.as_ref().map(|earlier| &earlier.error).filter(|shown| shown.kind == error.kind);
        let error = shown.unwrap_or(error).clone();
        let earlier = earlier.filter(|earlier| earlier.input == input);
        let mut backoff = earlier.map_or_else(|| Backoff::new(FIRST_RETRY), |earlier| earlier.backoff);
        let retry_at = if error.kind.needs_backoff() { now + backoff.next(LAST_RETRY) } else { now };
        self.failures.insert(scope, Failure { export: request.name(), error, input, backoff, retry_at, asked_at: now });
    }

    /// Some devices trap, and `answered` holds the others. Those must still be evaluated, so there is no backoff.
    pub fn partly_failed(&mut self, answered: &Arc<Request>, trap: &CallError, now: Instant) {
        self.failed(answered, trap, now);
        let scope = Scope::of(answered);
        if let Some(failure) = self.failures.get_mut(&scope) {
            (failure.retry_at, failure.backoff) = (now, Backoff::new(FIRST_RETRY));
        }
        self.successes.insert(scope, (answered.clone(), now));
    }

    /// One of the failures, and always the same one.
    pub fn problem(&self) -> Option<String> {
        self.failures.values().next().map(|failure| format!("{}: {}", failure.export, failure.error))
    }

    pub fn samples(&self) -> Vec<Arc<Request>> {
        self.successes.values().map(|(request, _)| request.clone()).collect()
    }

    pub fn forget_failures(&mut self) {
        self.failures.clear();
    }

    /// Forgets the calls that no one makes any more.
    pub fn expire(&mut self, age: Duration, now: Instant) {
        self.failures.retain(|_, failure| now < failure.asked_at + age);
        self.successes.retain(|_, (_, asked_at)| now < *asked_at + age);
    }

    pub fn retain_policies(&mut self, keep: impl Fn(&str) -> bool) {
        let keep = |scope: &Scope| !matches!(scope, Scope::Policy(key, _) if !keep(key));
        self.failures.retain(|scope, _| keep(scope));
        self.successes.retain(|scope, _| keep(scope));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CallErrorKind;

    fn judge(policy: &str, config: &str) -> Arc<Request> {
        let (policy, config) = (policy.into(), config.into());
        Arc::new(Request::Judge {
            policy,
            config,
            devices: Vec::new(),
            standings: Arc::default(),
            log_end: None,
            files: FileAccess::Granted,
        })
    }

    #[test]
    fn a_trap_holds_back_only_the_same_policy_and_config_and_ever_longer() {
        let (mut history, now, trap) =
            (History::default(), Instant::now(), CallError::new(CallErrorKind::Trap, "boom"));
        history.failed(&judge("a", "1"), &trap, now);
        assert_eq!(history.backoff_error(&judge("a", "1"), now), Some(trap.clone()));
        assert_eq!(history.backoff_error(&judge("a", "1"), now + FIRST_RETRY), None);
        assert_eq!(history.backoff_error(&judge("a", "2"), now), None);
        assert_eq!(history.backoff_error(&judge("b", "1"), now), None);
        (0..20).for_each(|_| history.failed(&judge("a", "1"), &trap, now));
        assert!(history.backoff_error(&judge("a", "1"), now + LAST_RETRY / 2).is_some());
        assert_eq!(history.backoff_error(&judge("a", "1"), now + LAST_RETRY), None);
    }

    #[test]
    fn a_problem_keeps_its_wording_until_it_ends() {
        let (mut history, now) = (History::default(), Instant::now());
        for attempt in 1..3 {
            history.failed(
                &judge("a", ""),
                &CallError::new(CallErrorKind::Declined, format!("attempt {attempt}")),
                now,
            );
            assert_eq!(history.backoff_error(&judge("a", ""), now), None);
        }
        history.succeeded(&judge("b", ""), now);
        assert_eq!(history.problem().unwrap(), "judge: attempt 1");
        history.succeeded(&judge("a", ""), now);
        assert_eq!(history.problem(), None);
    }

    #[test]
    fn calls_that_no_one_makes_any_more_are_forgotten() {
        let (mut history, now) = (History::default(), Instant::now());
        history.failed(&judge("a", ""), &CallError::new(CallErrorKind::Trap, "boom"), now);
        history.succeeded(&judge("b", ""), now);
        history.succeeded(&judge("c", ""), now);
        history.retain_policies(|key| key != "c");
        assert_eq!((history.problem().is_some(), history.samples().len()), (true, 1));
        history.expire(LAST_RETRY, now + LAST_RETRY);
        assert_eq!((history.problem(), history.samples().len()), (None, 0));
    }
}
