//! How long to wait before another try.

use std::time::Duration;

/// Doubles with each earlier try, up to `longest`. Up to a quarter is taken off at random, so that the clients of a
/// server that has restarted do not all come back at once.
pub fn backoff(earlier_tries: u32, first: Duration, longest: Duration) -> Duration {
    let full = first
        .saturating_mul(2_u32.saturating_pow(earlier_tries))
        .min(longest);
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn waits_double_up_to_the_limit_and_differ() {
        for (tries, most) in [(0, 4), (1, 8), (3, 32), (4, 60), (u32::MAX, 60)] {
            let wait = |_| backoff(tries, Duration::from_secs(4), Duration::from_secs(60));
            let (waits, most): (BTreeSet<_>, _) =
                ((0..20).map(wait).collect(), Duration::from_secs(most));
            assert!(
                waits.len() > 1
                    && waits
                        .iter()
                        .all(|wait| (most * 3 / 4..=most).contains(wait)),
                "{waits:?}"
            );
        }
    }
}
