//! Bounds the bytes of the review bodies in flight, from their first byte until they are answered.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

const LARGEST_SMALL_BODY_KIB: u32 = 256;
const SMALL_BODIES_KIB: u32 = 32 * 1024;
const LARGE_BODIES_KIB: u32 = 128 * 1024;

/// A request costs memory even when its body is empty.
const LEAST_KIB: u32 = 16;

/// One policy's part of the memory. Large bodies have their own, so that they never hold up the usual ones.
pub struct BodyBudget {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
    large_kib: u32,
}

impl BodyBudget {
    pub fn one_of(parts: usize) -> Self {
        let parts = u32::try_from(parts.max(1)).unwrap_or(u32::MAX);
        let [small_kib, large_kib] = [SMALL_BODIES_KIB, LARGE_BODIES_KIB]
            .map(|all| (all / parts).max(LARGEST_SMALL_BODY_KIB));
        let permits = |kib: u32| Arc::new(Semaphore::new(kib as usize));
        Self {
            small: permits(small_kib),
            large: permits(large_kib),
            large_kib,
        }
    }

    /// None when the budget is used up. A body that is larger than the whole budget is let in alone.
    pub async fn reserve(&self, bytes: u64, patience: Duration) -> Option<OwnedSemaphorePermit> {
        let kib = u32::try_from(bytes.div_ceil(1024))
            .unwrap_or(u32::MAX)
            .max(LEAST_KIB);
        if kib <= LARGEST_SMALL_BODY_KIB {
            // The budget is a long queue already, and an unread body would stall others on its HTTP/2 connection.
            return self.small.clone().try_acquire_many_owned(kib).ok();
        }
        timeout(
            patience,
            self.large
                .clone()
                .acquire_many_owned(kib.min(self.large_kib)),
        )
        .await
        .ok()?
        .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_past_the_budget_comes_in_alone_and_holds_up_no_small_one() {
        let budget = BodyBudget::one_of(16);
        let reserve = |bytes| budget.reserve(bytes, Duration::ZERO);
        let first = reserve(16 << 20).await;
        assert!(
            first.is_some() && reserve(1 << 20).await.is_none() && reserve(14_000).await.is_some()
        );
        drop(first);
        assert!(reserve(1 << 20).await.is_some());
    }
}
