//! The certificates that replicas share, and which of them to serve. Pure but for making a key.
//!
//! Each signs itself. A new one is first only trusted, and served an hour later; the old one is trusted until it
//! expires. So no replica ever shows a certificate that an API server has yet to learn of, or has forgotten.

use color_eyre::Result;
use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, DnType, KeyPair};
use serde::{Deserialize, Serialize};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEW_BEFORE: SignedDuration = SignedDuration::from_hours(90 * 24);
const SERVE_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// A certificate and its key, as PEM. The Secret stores them under these field names.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Certificate {
    #[serde(rename = "certificate")]
    pub(super) pem: String,
    pub(super) key: String,
    made: Timestamp,
    pub(super) expires: Timestamp,
}

impl Certificate {
    pub(super) fn generate(host: &str, now: Timestamp) -> Result<Certificate> {
        let epoch = rcgen::date_time_ymd(1970, 1, 1);
        let expires = now.checked_add(LIFETIME)?;
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, format!("rollscope {now:.0}"));
        // A day more at each end, for clocks that differ.
        params.not_before = epoch + now.checked_sub(DAY)?.as_duration().unsigned_abs();
        params.not_after = epoch + expires.checked_add(DAY)?.as_duration().unsigned_abs();
        let key = KeyPair::generate()?;
        Ok(Certificate { pem: params.self_signed(&key)?.pem(), key: key.serialize_pem(), made: now, expires })
    }
}

/// Oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Certificates(Vec<Certificate>);

impl Certificates {
    /// Without the expired ones, and with a new one if it is time.
    pub(super) fn renewed(&self, host: &str, now: Timestamp) -> Result<Certificates> {
        let mut valid: Vec<_> = self.0.iter().filter(|certificate| certificate.expires > now).cloned().collect();
        if valid.iter().all(|certificate| certificate.expires.duration_since(now) < RENEW_BEFORE) {
            valid.push(Certificate::generate(host, now)?);
        }
        Ok(Certificates(valid))
    }

    pub(super) fn bundle(&self) -> String {
        self.0.iter().map(|certificate| certificate.pem.as_str()).collect()
    }

    pub(super) fn serving(&self, now: Timestamp) -> Option<&Certificate> {
        self.0.iter().rfind(|certificate| now.duration_since(certificate.made) >= SERVE_AFTER).or(self.0.first())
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
