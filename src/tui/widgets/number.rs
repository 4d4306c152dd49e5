//! Numbers in few cells. Rounding never turns a little into none, or nearly all into all.

use jiff::SignedDuration;

fn tenths(value: f64) -> String {
    if value > 0.0 && value < 0.05 {
        return "<0.1".into();
    }
    let text = format!("{value:.1}");
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}

pub(crate) fn percent(value: f64) -> String {
    if value > 99.9 && value < 100.0 { "99.9%".into() } else { tenths(value) + "%" }
}

pub(crate) fn rate(value: f64) -> String {
    match value {
        ..10.0 => tenths(value),
        ..10_000.0 => format!("{value:.0}"),
        _ => tenths(value / 1000.0) + "k",
    }
}

pub(crate) fn millis(value: f64) -> String {
    if value < 999.5 { rate(value) + " ms" } else { tenths(value / 1000.0) + " s" }
}

/// In its largest unit, so that an idle screen seldom changes.
pub(crate) fn age(age: SignedDuration) -> String {
    match age.as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_keeps_a_little_apart_from_none() {
        assert_eq!(
            [0.0, 0.01, 19.44, 20.0, 99.99, 100.0].map(percent),
            ["0%", "<0.1%", "19.4%", "20%", "99.9%", "100%"]
        );
        assert_eq!([0.0, 0.01, 2.5, 812.4, 12_340.0].map(rate), ["0", "<0.1", "2.5", "812", "12.3k"]);
        assert_eq!([48.2, 999.7, 2500.0].map(millis), ["48 ms", "1 s", "2.5 s"]);
    }
}
