//! The canary's share of the traffic.

use std::fmt;

/// A share, or the reason why it is not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Share {
    /// 0 to 100.
    pub(crate) percent: Option<f64>,
    /// What the number leaves out, or why there is none: `plus x-tester=anna`. Shown beside it.
    pub(crate) note: Option<String>,
}

impl Share {
    pub(crate) fn of(percent: f64) -> Share {
        Share { percent: Some(percent), note: None }
    }

    pub(crate) fn unknown(reason: impl Into<String>) -> Share {
        Share::default().noting(reason)
    }

    pub(crate) fn noting(self, note: impl Into<String>) -> Share {
        Share { note: Some(note.into()), ..self }
    }
}

/// `20%`, `0.4%`. Only none reads as `0%`, and only all as `100%`.
pub(crate) fn percent_text(percent: f64) -> String {
    match percent {
        ..=0.0 => "0%".into(),
        ..0.05 => "<0.1%".into(),
        ..1.0 => format!("{}%", (percent * 10.0).round() / 10.0),
        ..99.5 => format!("{}%", percent.round()),
        ..100.0 => ">99%".into(),
        _ => "100%".into(),
    }
}

/// The number alone, or `-`.
impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.percent.map_or_else(|| "-".into(), percent_text))
    }
}
