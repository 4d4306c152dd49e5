//! The certificates that replicas share, and which of them to serve. Pure but for making a key.
//!
//! Each signs itself. A new one is first only trusted, and served an hour later; the old one is trusted until it
//! expires. So no replica ever shows a certificate that an API server has yet to learn of, or has forgotten.

use color_eyre::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, DnType, KeyPair};
use serde::{Deserialize, Serialize};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const LIFE: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEW_BEFORE: SignedDuration = SignedDuration::from_hours(90 * 24);
const SETTLING: SignedDuration = SignedDuration::from_hours(1);

/// A certificate and its key, as PEM.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) certificate: String,
    pub(super) key: String,
    made: Timestamp,
    pub(super) expires: Timestamp,
}

impl Identity {
    pub(super) fn generate(host: &str, now: Timestamp) -> Result<Identity> {
        let midnight = |time: Timestamp| {
            let date = time.to_zoned(TimeZone::UTC).date();
            rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
        };
        let expires = now.checked_add(LIFE)?;
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, format!("rollscope {now:.0}"));
        // A day more at each end, for clocks that differ.
        params.not_before = midnight(now.checked_sub(DAY)?);
        params.not_after = midnight(expires.checked_add(DAY * 2)?);
        let key = KeyPair::generate()?;
        Ok(Identity { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem(), made: now, expires })
    }
}

/// Oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Certificates(Vec<Identity>);

impl Certificates {
    /// Without the expired ones, and with a new one if it is time.
    pub(super) fn renewed(&self, host: &str, now: Timestamp) -> Result<Certificates> {
        let mut valid: Vec<_> = self.0.iter().filter(|identity| identity.expires > now).cloned().collect();
        if valid.iter().all(|identity| identity.expires.duration_since(now) < RENEW_BEFORE) {
            valid.push(Identity::generate(host, now)?);
        }
        Ok(Certificates(valid))
    }

    pub(super) fn bundle(&self) -> String {
        self.0.iter().map(|identity| identity.certificate.as_str()).collect()
    }

    pub(super) fn serving(&self, now: Timestamp) -> Option<&Identity> {
        self.0.iter().rfind(|identity| now.duration_since(identity.made) >= SETTLING).or(self.0.first())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn over_the_years_what_is_served_was_trusted_before_and_stays_trusted() {
        let mut now: Timestamp = "2027-01-01T00:00:00Z".parse().unwrap();
        let mut certificates = Certificates::default().renewed("host", now).unwrap();
        let mut changes = 0;
        for _ in 0..3 * 365 * 48 {
            let (before, served_before) = (certificates.clone(), certificates.serving(now).unwrap().clone());
            now += SignedDuration::from_mins(30);
            certificates = certificates.renewed("host", now).unwrap();
            let served = certificates.serving(now).unwrap();
            assert!(before.0.contains(served) && certificates.0.contains(&served_before), "{now}");
            assert!(served.expires > now && certificates.0.len() <= 2, "{now}");
            changes += usize::from(*served != served_before);
        }
        assert_eq!(changes, 3);
    }
}
