//! Gives each policy a bounded share of the time for expensive CEL, so that one policy cannot stall the others.
//!
//! An ordinary selector takes well under a microsecond and is never limited. Once a selector has been expensive for
//! some device, it runs only while the policy has credit, and its results are kept so that the work adds up.
//! Work is counted in the evaluator's own units, of about 10 ns each, so the outcome does not depend on the machine.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use lazaret_cel::{EvalError, Program};
use lazaret_core::devices::{Device, Name, Slice};

use crate::api::PolicyProblem;
use crate::problem;

/// An evaluation that takes more than this makes its selector expensive.
const EXPENSIVE: u64 = 500;
/// The most credit that a policy can save up. It bounds how long the policy can hold up one decision.
const MAX_CREDIT: i64 = 2_000_000;
/// How long it takes to earn `MAX_CREDIT`, which makes the share about a tenth of a core.
pub(crate) const REFILL_TIME: Duration = Duration::from_millis(200);
/// A policy that has had devices waiting for this long is reported as too slow.
const TOO_SLOW_AFTER: Duration = Duration::from_secs(10);

/// A policy's own selectors are numbered from zero, and those of its class from here.
pub(crate) const FIRST_CLASS_SELECTOR: usize = 32;

/// The selector has not run, because the policy is out of credit.
pub(crate) struct OutOfCredit;

#[derive(Default)]
pub(crate) struct CelBudget {
    is_unlimited: bool,
    /// One bit for each selector that has run and has always been cheap. Those need no lock.
    cheap: AtomicU64,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    /// How much of `MAX_CREDIT` is used up. The last evaluation may overdraw it.
    spent: i64,
    refilled_at: Option<Instant>,
    /// One bit for each selector that has been expensive.
    expensive: u64,
    /// By the slice's fingerprint, the selector and the device.
    results: HashMap<(u64, usize, Name), Result<bool, EvalError>>,
    results_after_pruning: usize,
    was_refused: bool,
    behind_since: Option<Instant>,
}

impl CelBudget {
    /// For commands, which nobody else waits for.
    pub fn unlimited() -> Self {
        Self { is_unlimited: true, ..Self::default() }
    }

    pub fn evaluate(
        &self,
        selector: usize,
        program: &Program,
        slice: &Slice,
        device: &Device,
    ) -> Result<Result<bool, EvalError>, OutOfCredit> {
        let bit = 1 << selector.min(63);
        let key = || (slice.fingerprint(), selector, Name::from(device.name()));
        let is_cheap = self.cheap.load(Relaxed) & bit != 0;
        if !is_cheap {
            let mut account = self.account();
            if let Some(result) = (account.expensive & bit != 0).then(|| account.results.get(&key())).flatten() {
                return Ok(result.clone());
            }
            if account.spent >= MAX_CREDIT && !self.is_unlimited {
                account.was_refused = true;
                return Err(OutOfCredit);
            }
        }
        let (result, work) = program.matches_with_work(slice, device);
        if is_cheap && work <= EXPENSIVE {
            return Ok(result);
        }
        let mut account = self.account();
        if work > EXPENSIVE || account.expensive & bit != 0 {
            self.cheap.fetch_and(!bit, Relaxed);
            account.expensive |= bit;
            account.spent = account.spent.saturating_add_unsigned(work);
            account.results.insert(key(), result.clone());
        } else {
            self.cheap.fetch_or(bit, Relaxed);
        }
        Ok(result)
    }

    /// Adds the credit earned since the last call. `sharers` policies are behind, and split one share between them.
    pub fn refill(&mut self, now: Instant, sharers: usize) {
        let mut account = self.account();
        let elapsed = account.refilled_at.replace(now).map_or(Duration::ZERO, |earlier| now - earlier);
        let earned = elapsed.div_duration_f64(REFILL_TIME) * MAX_CREDIT as f64 / sharers.max(1) as f64;
        account.spent = account.spent.saturating_sub(earned as i64).max(0);
    }

    pub fn has_credit(&self) -> bool {
        self.account().spent < MAX_CREDIT
    }

    /// Whether an evaluation was refused since the last call.
    pub fn take_refusal(&mut self) -> bool {
        std::mem::take(&mut self.account().was_refused)
    }

    /// Records whether any device is still waiting to be evaluated.
    pub fn set_behind(&mut self, is_behind: bool, now: Instant) {
        let mut account = self.account();
        account.behind_since = is_behind.then(|| account.behind_since.unwrap_or(now));
    }

    pub fn problem(&self, now: Instant) -> Option<PolicyProblem> {
        let message = "the CEL selectors are too expensive to keep up, so some devices are unknown: \
            simplify them, or put a cheap selector first";
        self.account().behind_since.filter(|since| now >= *since + TOO_SLOW_AFTER).map(|_| problem("TooSlow", message))
    }

    /// Forgets what the class's selectors gave, because the class has changed.
    pub fn forget_class(&mut self) {
        self.account().results.retain(|(_, selector, _), _| *selector < FIRST_CLASS_SELECTOR);
    }

    /// Drops the results for slices that have changed or gone, whenever the number of results has doubled.
    pub fn prune<'a>(&mut self, current: impl Iterator<Item = &'a Slice>) {
        let mut account = self.account();
        if account.results.len() > 2 * account.results_after_pruning + 1024 {
            let current: HashSet<_> = current.map(Slice::fingerprint).collect();
            account.results.retain(|(fingerprint, ..), _| current.contains(fingerprint));
            account.results_after_pruning = account.results.len();
        }
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
