//! The arithmetic of a rule's `route`.

use serde_json::Value;

use super::target::RuleError;

/// Istio's weights are 32-bit.
const MAX_WEIGHT: u64 = i32::MAX as u64;

/// The weight as written; a missing one is 0.
pub(super) fn written(entry: &Value) -> u64 {
    entry["weight"].as_u64().unwrap_or(0).min(MAX_WEIGHT)
}

/// The weights that count: a lone destination takes everything, whatever its weight says.
pub(super) fn effective(route: &[Value]) -> Vec<u64> {
    if route.len() == 1 { vec![written(&route[0]).max(1)] } else { route.iter().map(written).collect() }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The smallest whole numbers in the same proportion.
pub(super) fn reduced(parts: &[u64]) -> Vec<u64> {
    let divisor = parts.iter().copied().fold(0, gcd).max(1);
    parts.iter().map(|part| part / divisor).collect()
}

/// Weights in exactly the proportion of `parts`, totalling 100 if they can, else 1,000 or 10,000, else more.
pub(super) fn exact(parts: &[u64]) -> Result<Vec<u64>, RuleError> {
    let parts = reduced(parts);
    let sum: u64 = parts.iter().sum();
    if sum > MAX_WEIGHT {
        return Err(RuleError {
            cause: "its weights are too large to divide exactly".into(),
            remedy: "use smaller ones in the same proportion",
        });
    }
    let round_total = [100u64, 1_000, 10_000].into_iter().find(|total| total.is_multiple_of(sum));
    let factor = round_total.unwrap_or(100).div_ceil(sum.max(1));
    Ok(parts.iter().map(|part| part * factor).collect())
}
